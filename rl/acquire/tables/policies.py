"""Policies over a graph of sets: the fixed set, the greedy policy and the learnt one.

A move leads from a set to a larger one. Its gain for a case is the fall in the log loss, which for
calibrated models is on average the Kullback-Leibler divergence between their probabilities. The
models of the gain learn that divergence, as it has far less noise than the label. It is scaled to
the mean fall that the labels show, so that random changes of the probabilities get no credit.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.evaluation.quick.trees import Growth
from fsconstraints.rl.acquire.tables.boosting import boost_in_folds
from fsconstraints.rl.acquire.tables.sets import FittedSet, SetModels
from fsconstraints.rl.acquire.tables.stages import (
    STOP,
    BuyingStage,
    GainModel,
    NextMoves,
    StagedPolicy,
    expected_gains,
    losses_of,
)
from fsconstraints.runtime.clock import Clock

_GAIN_TREES = Growth(24, 3, 0.25, 20.0, 0)
_BISECTIONS = 12


@dataclass(frozen=True, eq=False)
class Estimate:
    """The models of the gains of one set's moves, and each case's held-out estimates."""

    own: FittedSet
    models: tuple[GainModel, ...]
    gains: Floats

    @functools.cached_property
    def in_use(self) -> Floats:
        """The estimates that the stored policy makes for the cases that rehearse it."""
        return expected_gains(self.models, *self.own.in_use)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A policy, with the set at which it stops for each case, by held-out estimates."""

    graph: Graph
    method: str
    cost_weight: float
    moves: list[NextMoves]
    estimates: list[Estimate]
    ends: Ints
    visitors: list[Ints]
    """For each set, the cases that come to it."""

    @functools.cached_property
    def in_use(self) -> tuple[Ints, list[Ints]]:
        """The ends and visitors in a rehearsal of the stored policy, the mean over the folds.

        The folds may part a group of equal cases that the stored policy has to treat alike, so
        the held-out figures alone could promise a cost and a score that it does not have.
        """
        n = len(self.estimates[0].own.models.rehearsal)
        return _walk(self.moves, lambda number: self.estimates[number].in_use, n)


class Graph:
    """Sets in order of size. Each leads to the smallest of the sets that contain it."""

    def __init__(
        self, models: SetModels, sets: Iterable[FittedSet], earlier: Graph | None = None
    ) -> None:
        self.models, self._halves = models, models.halves
        self.sets = sorted(dict.fromkeys([models.first, *sets]), key=lambda s: s.fields.sum())
        inside = np.array([[one.within(other) for other in self.sets] for one in self.sets])
        self.nexts = [np.flatnonzero(row) for row in inside & ~(inside @ inside)]
        self.costs = np.array([own.cost for own in self.sets])
        self.bonuses = np.array([own.bonus for own in self.sets])
        self._known: dict[tuple[FittedSet, ...], tuple[Floats, Estimate]] = (
            {} if earlier is None else earlier._known
        )

    def fixed(self, chosen: FittedSet, cost_weight: float) -> Candidate:
        """Buy this set for every case."""
        moves = [NextMoves(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), True)] * len(self.sets)
        if number := self.sets.index(chosen):
            moves[0] = NextMoves(np.array([number]), np.zeros(1), np.ones(1), False)
        none = np.zeros((len(chosen.losses), 1))
        return self._played("fixed", cost_weight, moves, [Estimate(s, (), none) for s in self.sets])

    def greedy(self, cost_weight: float, mean_cost: float | None) -> Candidate:
        """Make the move with the most expected gain per cost, while that beats the cost weight."""
        estimates = [self._one_step(number)[1] for number in range(len(self.sets))]
        return self._affordable("greedy", estimates, cost_weight, mean_cost, self._held_out_cost)

    def rehearsed(self, candidate: Candidate, mean_cost: float | None) -> Candidate:
        """Raise the cost weight, if need be, until the stored policy keeps the mean cost too."""
        method, estimates, weight = candidate.method, candidate.estimates, candidate.cost_weight
        return self._affordable(method, estimates, weight, mean_cost, self.mean_cost)

    def learnt(self, start: Candidate, cost_weight: float, mean_cost: float | None) -> Candidate:
        """Add to the greedy gains what the later moves bring, learnt from the largest sets back.

        This is fitted Q-iteration, of which one sweep is enough as no move leads back.
        """
        n, estimates = len(start.ends), list(start.estimates)
        all_moves = self._moves("learnt", start.cost_weight)
        returns, sure = np.zeros((len(self.sets), n)), self._sure_returns(start.cost_weight)
        for number, moves in reversed(list(enumerate(all_moves))):
            if not len(moves.stages):
                continue
            gains, estimate = self._one_step(number)
            later = returns[moves.stages].T - sure[moves.stages]
            if later.any():
                more = self._regress(self.sets[number], later)
                estimate = Estimate(
                    more.own, estimate.models + more.models, estimate.gains + more.gains
                )
            estimates[number], places = estimate, moves.choose(estimate.gains)
            net = (gains + later - moves.tolls)[np.arange(n), places]
            returns[number] = np.where(places == STOP, 0, net)
        return self._affordable("learnt", estimates, cost_weight, mean_cost, self._held_out_cost)

    def mean_cost(self, candidate: Candidate) -> float:
        """The mean cost of the validation cases, held out or in rehearsal, whichever is higher."""
        ends, rows = candidate.in_use[0], self.models.rehearsal
        excess = (self.costs[ends] - self.costs[candidate.ends[rows]]).mean()
        return self._held_out_cost(candidate) + max(float(excess), 0.0)

    def scores(self, candidate: Candidate) -> Floats:
        """Each validation case's preferences less its loss, and less any shortfall in rehearsal."""
        scores = self.bonuses[:, None] - np.array([own.losses for own in self.sets])
        rows, some = self.models.data.validation, self.models.rehearsal
        change = (scores[candidate.in_use[0], some] - scores[candidate.ends[some], some]).mean()
        return np.asarray(scores[candidate.ends[rows], rows] + min(change, 0))

    def accuracy(self, candidate: Candidate) -> float:
        """The class-weighted accuracy on the validation cases."""
        data = self.models.data
        rows, labels = data.validation, data.labels[data.validation]
        said = np.array([(own.chances[rows] * data.weights).argmax(axis=1) for own in self.sets])
        right = said[candidate.ends[rows], np.arange(len(rows))] == labels
        return float(np.average(right, weights=data.weights[labels]))

    def policy(self, candidate: Candidate) -> StagedPolicy:
        """Return the policy for new cases, without the sets that no known case comes to."""
        pairs = zip(candidate.visitors, candidate.in_use[1], strict=True)
        is_kept = np.array([len(held_out) + len(in_use) > 0 for held_out, in_use in pairs])
        numbers, stages = np.cumsum(is_kept) - 1, []
        for number in np.flatnonzero(is_kept):
            own, moves = self.sets[number], candidate.moves[number]
            kept = is_kept[moves.stages]
            moves = NextMoves(
                numbers[moves.stages[kept]], moves.tolls[kept], moves.units[kept], moves.may_stop
            )
            gains = [_outputs(model, kept) for model in candidate.estimates[number].models]
            stages.append(
                BuyingStage(own.fields, own.predictor, moves, gains if kept.any() else ())
            )
        models = self.models
        owners, weights = models.binned.owners, models.data.weights
        return StagedPolicy(candidate.method, stages, owners, models.stakes, weights)

    def _held_out_cost(self, candidate: Candidate) -> float:
        return float(self.costs[candidate.ends[self.models.data.validation]].mean())

    def _affordable(
        self,
        method: str,
        estimates: list[Estimate],
        least: float,
        mean_cost: float | None,
        cost_of: Callable[[Candidate], float],
    ) -> Candidate:
        """Raise the cost weight from `least` until the mean cost is as low as was asked."""

        def played(weight: float) -> Candidate:
            return self._played(method, weight, self._moves(method, weight), estimates)

        found = played(least)
        if mean_cost is None or cost_of(found) <= mean_cost:
            return found
        low = least or 1e-6 / self.costs.max()
        found = played(high := max(low, 10 / (mean_cost or 1e-6 * self.costs.max())))
        for _ in range(_BISECTIONS):
            trial = played(middle := (low * high) ** 0.5)
            if cost_of(trial) <= mean_cost:
                found, high = trial, middle
            else:
                low = middle
        return found

    def _moves(self, method: str, cost_weight: float) -> list[NextMoves]:
        worth, found = self.bonuses - cost_weight * self.costs, []
        ahead = worth + (self._sure_returns(cost_weight) if method == "learnt" else 0)
        for number, (own, nexts) in enumerate(zip(self.sets, self.nexts, strict=True)):
            prices = self.costs[nexts] - own.cost + 1e-9 * (self.costs.max() or 1)
            units = prices if method == "greedy" else np.ones(len(nexts))
            found.append(NextMoves(nexts, worth[number] - ahead[nexts], units, own.is_valid))
        return found

    def _sure_returns(self, cost_weight: float) -> Floats:
        """What going on from each set is worth for its preferences alone."""
        worth = self.bonuses - cost_weight * self.costs
        best = worth.copy()
        for number, nexts in reversed(list(enumerate(self.nexts))):
            best[number] = best[nexts].max(initial=best[number])
        return np.asarray(best - worth)

    def _played(
        self, method: str, weight: float, moves: list[NextMoves], estimates: list[Estimate]
    ) -> Candidate:
        walked = _walk(moves, lambda number: estimates[number].gains, len(self.models.flags))
        return Candidate(self, method, weight, moves, estimates, *walked)

    def _one_step(self, number: int) -> tuple[Floats, Estimate]:
        """Return each case's gain from each move of a set, and its estimate before the move."""
        own, nexts = self.sets[number], [self.sets[k] for k in self.nexts[number]]
        if not nexts:
            return (none := np.zeros((len(own.losses), 0))), Estimate(own, (), none)
        if (key := (own, *nexts)) not in self._known:
            gains = np.column_stack([self._gain(own, other) for other in nexts])
            self._known[key] = gains, self._regress(own, gains)
        return self._known[key]

    def _gain(self, own: FittedSet, other: FittedSet) -> Floats:
        n, stakes = self.models.n, other.chances * self.models.stakes
        change = (stakes * losses_of(own.weighted)).sum(axis=1) - other.doubt
        real = (own.losses - other.losses)[:n].sum() / (change[:n].sum() + 1e-12)
        return np.asarray(change * np.clip(real, -1, 1.5))

    def _regress(self, own: FittedSet, gains: Floats) -> Estimate:
        """Fit the gains as shares of the doubt, so that sure cases are known to gain little."""
        n, inputs, doubt = self.models.n, self.models.inputs(own), own.doubt[:, None]
        mean, weights = gains[:n].sum(axis=0) / doubt[:n].sum(), own.doubt[:n] / doubt[:n].mean()
        trees, added = boost_in_folds(
            inputs[:n],
            gains[:n] / doubt[:n],
            weights,
            mean,
            self._halves,
            _GAIN_TREES,
            Clock(),
            False,
        )
        model = GainModel(mean, trees)
        shares = np.vstack([mean + added, model(inputs[n:])]) if len(inputs) > n else mean + added
        return Estimate(own, (model,), doubt * shares)


def _walk(
    moves: list[NextMoves], gains: Callable[[int], Floats], n: int
) -> tuple[Ints, list[Ints]]:
    """Return the set at which each of `n` cases stops, and the cases that come to each set."""
    at, visitors = np.zeros(n, np.int64), []
    for number, own in enumerate(moves):
        visitors.append(rows := np.flatnonzero(at == number))
        if len(rows) and len(own.stages):
            at[rows] = np.append(own.stages, number)[own.choose(gains(number)[rows])]
    return at, visitors


def _outputs(model: GainModel, kept: Flags) -> GainModel:
    leaves = np.ascontiguousarray(model.trees.leaves[:, kept])
    return GainModel(
        model.mean[kept], replace(model.trees, leaves=leaves, n_outputs=leaves.shape[1])
    )
