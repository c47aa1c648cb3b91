"""The moves from one set that the agents bid for and the solver allows."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.moves import membership
from fsconstraints.rl.marlfs.pretrained.evidence import ALONE, GIVEN, FeatureEvidence
from fsconstraints.rl.marlfs.pretrained.opening import PROPOSED, Opening
from fsconstraints.rl.marlfs.pretrained.standing import LEARNT, Standing
from fsconstraints.search.screen import Screen

AGENTS = (*ALONE, *PROPOSED, *GIVEN, "price", *LEARNT, "member", "open")
"""Evidence in a feature's favour has its sign turned if the feature would leave."""
MOVES = ("fit", "smoothed_fit", "predicted_score", "joining", "leaving", "slack")

_SIGNED = AGENTS.index("own_effect") + 1
_JOINERS, _LEAVERS, _LUCKY = 24, 8, 3
_JOINING_IN_PAIRS, _LEAVING_IN_PAIRS, _COMPOUND, _LEADING = 8, 4, 32, 2


class Options:
    """The agents' evidence given the set `centre`, and the legal moves of those that bid most.

    In a move up to two members leave and up to two others join. If a strong bidder has no such
    move, as when it needs its whole group, the solver finds the nearest valid set that grants it.
    """

    def __init__(
        self, centre: Features, evidence: FeatureEvidence, opening: Opening, screen: Screen
    ) -> None:
        self.centre, self._evidence, self._opening, self._screen = centre, evidence, opening, screen
        valid, prices = opening.valid, opening.prices
        self._inside = inside = membership(centre, len(prices))
        self.everyone: Ints = np.union1d(valid.possible, centre)
        given = evidence.given(centre, valid.possible[~inside[valid.possible]])
        prices = np.arcsinh(prices / prices[inside].mean()) - np.arcsinh(1)
        self._fixed = np.column_stack([evidence.alone, opening.proposed, given, prices])
        self._open = np.ones(len(prices))
        """The share of each agent's last moves that were legal."""
        self._free = ~membership(valid.shape.required, len(prices))
        self.agents: Ints = self.everyone[:0]
        self.flipped: Flags = np.zeros((0, 0), bool)
        """For each move, which of the `agents` join or leave."""

    def agent_rows(self, standing: Standing, agents: Ints) -> Floats:
        """The columns of `AGENTS` for these agents."""
        inside = self._inside[agents]
        learnt = standing.learnt(self.centre, agents)
        rows = np.column_stack([self._fixed[agents], learnt, inside, self._open[agents]])
        rows[inside, :_SIGNED] *= -1
        return rows

    def move_rows(self, standing: Standing, agent_rows: Floats) -> Floats:
        """The columns of `MOVES` for each move. `agent_rows` are those of the `agents`."""
        own = self.flipped @ agent_rows[:, _SIGNED - 1]
        predicted = own + self._traits @ standing.worths
        return np.column_stack([self._traits[:, :2], predicted, self._shapes])

    def result(self, move: int) -> Features:
        return tuple(self.agents[self.flipped[move] != self._inside[self.agents]].tolist())

    def renew(self, offers: Floats, rng: np.random.Generator) -> None:
        """List the moves again. `offers` are the bids of `everyone`."""
        bids = np.full(len(self._inside), -np.inf)
        bids[self.everyone] = offers + 1e-6 * rng.random(len(offers))
        ranked = self.everyone[np.argsort(-bids[self.everyone])]
        ranked = ranked[self._free[ranked]]
        leavers = ranked[self._inside[ranked]][:_LEAVERS]
        joiners = self._joiners(ranked[~self._inside[ranked]], rng)
        agents = np.union1d(self.centre, joiners)
        inside, shape = self._inside[agents], self._opening.valid.shape
        leaving = _subsets(agents, leavers, _LEAVING_IN_PAIRS)
        joining = _subsets(agents, joiners, _JOINING_IN_PAIRS)
        counts = leaving.sum(axis=1)[:, None], joining.sum(axis=1)
        sizes = len(self.centre) - counts[0] + counts[1]
        out, join = np.nonzero((max(shape.low, 1) <= sizes) & (sizes <= shape.high))
        flipped = (leaving[out] | joining[join])[1:]
        simple = np.maximum(*counts)[out, join][1:] < 2
        legal = self._screen.passes(agents, flipped != inside)
        moved = flipped[simple].sum(axis=0)
        shares = flipped[simple & legal].sum(axis=0) / np.maximum(moved, 1)
        self._open[agents] = np.where(moved, shares, 1)
        compound = np.flatnonzero(legal & ~simple)
        compound = compound[np.argsort(-(flipped[compound] @ bids[agents]))[:_COMPOUND]]
        flipped = np.vstack([flipped[legal & simple], flipped[compound]])
        served = agents[flipped.any(axis=0)]
        mended = self._mend(joiners, served, bids) or self._mend(leavers, served, bids)
        self.agents = np.unique(np.concatenate([agents, *mended]))
        self.flipped = np.zeros((len(flipped) + len(mended), len(self.agents)), bool)
        self.flipped[: len(flipped), np.searchsorted(self.agents, agents)] = flipped
        for row, features in enumerate(mended, len(flipped)):
            self.flipped[row] = np.isin(self.agents, features) != self._inside[self.agents]
        self._describe()

    def _joiners(self, outsiders: Ints, rng: np.random.Generator) -> Ints:
        """The highest bidders, the highest of the cheap ones, and a few by lot."""
        if len(outsiders) <= _JOINERS:
            return outsiders
        outsiders = outsiders[np.argsort(self._open[outsiders] == 0, kind="stable")]
        prices = self._opening.prices
        cheap = outsiders[prices[outsiders] <= np.median(prices[self._inside])][:_JOINERS]
        in_turn = np.column_stack([outsiders[: len(cheap)], cheap]).ravel().tolist()
        best = list(dict.fromkeys([*in_turn, *outsiders[:_JOINERS].tolist()]))[: _JOINERS - _LUCKY]
        return np.array(list(dict.fromkeys([*best, *rng.choice(outsiders, _LUCKY).tolist()])))

    def _mend(self, movers: Ints, served: Ints, bids: Floats) -> list[Features]:
        """If a leading bidder has no move yet, a valid set that grants it and changes little else.

        The solver is slow beside the rest, so an agent's claim to it falls with each use.
        """
        claims = bids[movers] - self._opening.mended[movers]
        leading = movers[np.argsort(-claims)[:_LEADING]]
        if not len(shut := leading[~np.isin(leading, served)]):
            return []
        self._opening.mended[j := int(shut[0])] += 1
        reluctance = 1 + np.logaddexp(0, -bids).clip(max=50)
        weights = np.where(self._inside, 2 * reluctance, -reluctance)
        found = self._opening.valid.best(weights, *(((), (j,)) if self._inside[j] else ((j,), ())))
        return [found] if found else []

    def _describe(self) -> None:
        agents, flipped = self.agents, self.flipped
        inside = self._inside[agents]
        after, signed = flipped != inside, flipped * np.where(inside, -1, 1)
        forest = signed @ self._evidence.alone[agents, ALONE.index("forest")]
        changes = self._evidence.changes(agents, inside, flipped)
        self._traits = np.arcsinh(np.column_stack([changes, forest, signed.sum(axis=1)]))
        spent = after @ self._opening.prices[agents]
        slack = np.arcsinh((1 - spent).clip(0) * after.sum(axis=1) / spent)
        counts = [np.log1p((signed == sign).sum(axis=1)) for sign in (1, -1)]
        self._shapes = np.column_stack([*counts, slack])


def _subsets(agents: Ints, movers: Ints, in_pairs: int) -> Flags:
    """Flags over `agents` for none of the movers, for each alone, and for pairs of the first."""
    singles = agents == movers[:, None]
    pairs = np.array(list(combinations(range(min(len(movers), in_pairs)), 2)), int).reshape(-1, 2)
    return np.vstack([np.zeros((1, len(agents)), bool), singles, singles[pairs].any(axis=1)])
