"""Exploration by uncertainty: the most promising one or two swaps from one of the best sets."""

from __future__ import annotations

from collections import Counter
from typing import Protocol

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.moves import Moves, membership
from fsconstraints.rl.masking import Mask
from fsconstraints.search.blackbox.stage import Stage
from fsconstraints.search.screen import Screen
from fsconstraints.solvers.model import shape_of

_OPTIMISM = 1.0
"""A move's upper confidence bound is its expected value plus this many standard deviations."""
_BEST_FIRST = 0.8
"""The chance of starting from the best set, and failing that from the next, and so on."""
_PATIENCE = 150
"""The moves from one set after which its neighbourhood counts as used up."""
_POOL, _JOINERS, _LEAVERS = 400, 30, 16
_SELDOM_TRIED = 0.15
_COMBINED = 20
"""The best single swaps, which are also tried in pairs."""
_CLOSE_LOOK = 24
_REJECTIONS = 50
_MENDING = 0.25
"""The share of steps that ask the solver to mend a swap, though others need no mending."""


class Learner(Protocol):
    """What the search asks of the agents, whichever way they learn."""

    def observe(self, before: Features, after: Features, reward: float) -> None:
        """Remember that the team went from one set to another, and what it earned."""

    def train(self, steps: int) -> None:
        """Learn from what is remembered."""

    def advantages(self, features: Features, agents: Ints) -> Floats:
        """From this set, how much each of these agents prefers being in to being out."""

    def predict(self, moves: Moves, closely: bool = False) -> tuple[Floats, Floats]:
        """The team's value after each move, up to a constant, and its standard deviation.

        With `closely`, each result's own state is encoded. Otherwise the centre's stands in.
        """


class Neighbourhood:
    """Proposes sets for one stage. It never proposes a set twice, or one that has a score."""

    def __init__(
        self, stage: Stage, agents: Learner, merit: Floats, closely: bool, rng: np.random.Generator
    ) -> None:
        self._stage, self._agents, self._closely, self._rng = stage, agents, closely, rng
        self._mask, self._screen = Mask(stage.engine, stage.clock), Screen(stage.model)
        self._n, self._merit = stage.model.n_features, merit
        shape = shape_of(stage.model)
        self._any_size = shape.low < shape.high
        self._free = membership(set(shape.possible) - shape.required, self._n)
        """The features that the rules do not simply forbid or require."""
        self._keys = rng.integers(0, 2**40, self._n)
        """A set's hash is the sum of its features' keys."""
        self._tried: set[int] = set()
        self._rewards: dict[Features, float] = {}
        self._visits: Counter[Features] = Counter()
        self._used = np.zeros(self._n)

    def note(self, features: Features, reward: float) -> None:
        """Record a scored set. If it is valid in this stage, moves may start from it."""
        self._tried.add(self._hash(features))
        self._used[list(features)] += 1
        if self._stage.allows(features):
            self._rewards[features] = reward

    def propose(self, count: int) -> tuple[Features, list[Features]]:
        """A good set and up to `count` near it, or none if it is time to start afresh."""
        if not self._rewards:
            return (), []
        centre = self._centre()
        sets = self._around(centre, count)
        self._visits[centre] += len(sets)
        if not sets or self._visits[centre] >= _PATIENCE:
            del self._rewards[centre]
        return centre, sets

    def _centre(self) -> Features:
        # Among equals the latest comes first, so that the search drifts across a plateau.
        ranked = sorted(self._rewards, key=self._rewards.__getitem__)
        return ranked[-min(self._rng.geometric(_BEST_FIRST), len(ranked))]

    def _around(self, centre: Features, count: int) -> list[Features]:
        inside = membership(centre, self._n)
        agents = np.concatenate([centre, self._pool(inside)])
        advantages = np.full(self._n, -np.inf)
        advantages[agents] = self._agents.advantages(centre, agents)
        joiners = self._some(agents[len(centre) :], advantages, _JOINERS)
        leavers = self._some(np.flatnonzero(inside & self._free), -advantages, _LEAVERS)
        swaps = _swaps(centre, leavers, joiners, self._any_size)
        passing = self._screen.passes(*swaps.as_flags())
        moves = swaps[passing]
        upper = self._upper_bounds(moves)
        if not passing.all() and (len(moves) < _COMBINED or self._rng.random() < _MENDING):
            mended, worth = self._beyond_swaps(swaps, passing, advantages)
            moves, upper = moves + mended, np.append(upper, worth)
        best = np.argsort(-upper, kind="stable")[:_COMBINED]
        first, second = np.triu_indices(len(best), 1)
        doubles = moves.combined(best[first], best[second])
        doubles = doubles[self._screen.passes(*doubles.as_flags())]
        moves, upper = moves + doubles, np.concatenate([upper, self._upper_bounds(doubles)])
        order = np.argsort(-upper, kind="stable")
        moves = moves[order[self._untried(moves)[order]]]
        if self._closely:
            first = np.argsort(
                -self._upper_bounds(moves[np.arange(len(moves))[:_CLOSE_LOOK]], True)
            )
            moves = moves[np.concatenate([first, np.arange(len(first), len(moves))])]
        return self._varied(moves, advantages, count)

    def _pool(self, inside: Flags) -> Ints:
        """The outsiders that are asked what they would add. Of thousands, only some are."""
        outside = np.flatnonzero(self._free & ~inside)
        return self._some(outside, self._merit + np.log1p(self._used), _POOL)

    def _some(self, agents: Ints, values: Floats, count: int) -> Ints:
        """The best of these agents, and a few others, above all those that were seldom tried."""
        if len(agents) <= count:
            return agents
        agents = self._rng.permutation(agents)
        agents = agents[np.argsort(-values[agents], kind="stable")]
        best, rest = np.split(agents, [round(count * (1 - _SELDOM_TRIED))])
        luck = self._rng.random(len(rest)) / (1 + self._used[rest])
        return np.concatenate([best, rest[np.argsort(-luck)[: count - len(best)]]])

    def _beyond_swaps(
        self, swaps: Moves, passing: Flags, advantages: Floats
    ) -> tuple[Moves, Floats]:
        """A swap that breaks a rule, mended by the mask, and its bound. So whole groups join.

        An agent that was never tried and that no plain swap lets in gets its turn regardless.
        """
        shut_out = self._used == 0
        shut_out[swaps.flips[passing]] = False
        due = (shut_out[swaps.flips] & (swaps.signs > 0)).any(axis=1)
        row = int(self._rng.choice(np.flatnonzero(due if due.any() else ~passing)))
        mended = Moves.to(tuple(swaps.centre.tolist()), [self._mended(swaps, row, advantages)])
        return mended, np.array([np.inf]) if due.any() else self._upper_bounds(mended)

    def _mended(self, moves: Moves, row: int, advantages: Floats) -> Features:
        """The move's agents decide first, then the best members, then the worst outsiders."""
        wanted = membership(moves.result(row), self._n)
        turn = np.where(wanted, 2, 3)
        turn[moves.flipped(row, -1)], turn[moves.flipped(row, 1)] = 1, 0
        order = np.lexsort((np.where(wanted, -advantages, advantages), turn))
        features = self._mask.joint_action(order, wanted)
        assert features is not None, "The centre is a valid set."
        return features

    def _upper_bounds(self, moves: Moves, closely: bool = False) -> Floats:
        if not len(moves):
            return np.zeros(0)
        value, doubt = self._agents.predict(moves, closely)
        return np.asarray(value + _OPTIMISM * doubt + 1e-9 * self._rng.random(len(moves)))

    def _varied(self, moves: Moves, advantages: Floats, count: int) -> list[Features]:
        """The first few valid results that each bring in different features."""
        sets: list[Features] = []
        joined, rejections = np.zeros(self._n, bool), 0
        waiting = np.ones(len(moves), bool)
        while len(sets) < count and rejections < _REJECTIONS and waiting.any():
            novel = waiting & ~(joined[moves.flips] & (moves.signs > 0)).any(axis=1)
            row = int((novel if novel.any() else waiting).argmax())
            waiting[row], features = False, moves.result(row)
            if not self._stage.allows(features):
                self._tried.add(self._hash(features))
                rejections += 1
                if rejections.bit_count() > 1:  # Mending is slow, so it grows ever rarer.
                    continue
                features = self._mended(moves, row, advantages)
            if self._hash(features) not in self._tried:
                self._tried.add(self._hash(features))
                sets.append(features)
                joined[moves.flipped(row, 1)] = True
        return sets

    def _untried(self, moves: Moves) -> Flags:
        hashes = moves.totals(self._keys).tolist()
        return np.array([key not in self._tried for key in hashes], bool)

    def _hash(self, features: Features) -> int:
        return int(self._keys[list(features)].sum())


def _swaps(centre: Features, leavers: Ints, joiners: Ints, any_size: bool) -> Moves:
    alone = Moves.each(centre, np.concatenate([leavers, joiners]))
    out, joining = np.indices((len(leavers), len(joiners))).reshape(2, -1)
    swaps = alone.combined(out, joining + len(leavers))
    return swaps + alone if any_size else swaps
