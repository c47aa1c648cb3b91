"""Trains a policy for a table: it starts from the best fixed set, and grows a graph around it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from fsconstraints.core.arrays import Flags, Floats
from fsconstraints.core.errors import OutOfTime
from fsconstraints.rl.acquire.inference import Fit, TrainedModel
from fsconstraints.rl.acquire.preparation import TableData
from fsconstraints.rl.acquire.tables.policies import Candidate, Graph
from fsconstraints.rl.acquire.tables.screening import GainScreen
from fsconstraints.rl.acquire.tables.sets import FittedSet, SetModels
from fsconstraints.runtime.clock import Clock, progress

_LEAST_GAIN = 0.005
"""By default, spending as much as the fixed set costs must lower the loss by this much."""
_LEAST_GAIN_TO_A_MEAN_COST = 0.001
"""The same for a mean cost, which the user is ready to spend."""
_THRIFT = 8
_LEVEL = 0.002
"""By default, no saving makes up for a loss that is this much above the fixed set's."""
_EVIDENCE = 0.5
"""A policy must lead the fixed set by so many standard errors."""
_REACH = 5
"""The line of sets ends at so many times the mean cost."""
_OPENING = 3
"""So many of the first fields may be bought in any order."""
_ROUNDS, _BRANCHES = 6, 4
_FEWEST_VISITORS = 40
_MOST_TRIES = 20
_MOST_WORK = 400_000
"""Beyond so many rows times classes, fewer rounds of branches are grown."""


class TableTrainer:
    """Finds the fixed set and a line of sets through it, and then a policy for any cost weight."""

    def __init__(
        self, data: TableData, stakes: Floats, mean_cost: float | None, method: str, clock: Clock
    ) -> None:
        self.models = models = SetModels(data, stakes)
        self.costs, self.mean_cost, self.method = data.costs, mean_cost, method
        progress.info("Searching for the best fixed set")
        search = clock.share(0.4)
        fields = models.best_fixed(mean_cost, search)
        self.hurried = search.expired
        """Whether the time limit has cut any step short."""
        self.fixed = models.fitted(fields, clock)
        self._screen, self._line, growing = GainScreen(models), [self.fixed], clock.share(0.6)
        if method != "fixed":
            with suppress(OutOfTime), self.costs.limited(growing):
                self._line.extend(self._lined_up(growing))
        self.hurried |= growing.expired

    def train(self, cost_weight: float | None, clock: Clock) -> Fit:
        """Return the best policy by validation. None stands for the default weight."""
        least = _LEAST_GAIN if self.mean_cost is None else _LEAST_GAIN_TO_A_MEAN_COST
        usual = least / (self.mean_cost or self.fixed.cost or 1.0)
        weight = usual if cost_weight is None else cost_weight
        line, rivals = Graph(self.models, self._line), list[Candidate]()
        if self.method != "fixed":
            branched = self._branched(line, weight, growing := clock.share(0.7))
            self.hurried |= growing.expired
            progress.info("Learning what to buy")
            rivals += self._rivals(branched, weight)
            if cost_weight is None and self.mean_cost is None and not clock.expired:
                # So small a price can drown in the errors of the estimates, which wastes money.
                rivals += self._rivals(branched, _THRIFT * weight)
        best = self._chosen(line.fixed(self.fixed, weight), rivals, cost_weight is None)
        data, encoders, graph = self.models.data, [self.models.binned.encoders], best.graph
        model = TrainedModel(self.costs, encoders, data.classes, data.weights, graph.policy(best))
        figures = best.cost_weight, graph.accuracy(best), graph.mean_cost(best)
        return Fit(model, *figures, self.hurried)

    def _rivals(self, graph: Graph, weight: float) -> Iterator[Candidate]:
        """Yield the greedy policy and the one learnt from it, if they keep the mean cost."""
        found = [graph.greedy(weight, self.mean_cost)]
        if self.method != "greedy":
            found.append(graph.learnt(found[0], weight, self.mean_cost))
        for candidate in found:
            if self.method in ("auto", candidate.method):
                rival = graph.rehearsed(candidate, self.mean_cost)
                if self.mean_cost is None or graph.mean_cost(rival) <= self.mean_cost:
                    yield rival

    def _chosen(self, fixed: Candidate, rivals: list[Candidate], keep_level: bool) -> Candidate:
        """The fixed set, unless the best rival leads it. A method that was named need not lead."""
        rows, scores = self.models.data.validation, {c: c.graph.scores(c) for c in (fixed, *rivals)}
        rewards = {
            c: own - fixed.cost_weight * c.graph.costs[c.ends[rows]] for c, own in scores.items()
        }
        if self.method == "auto" and keep_level:
            rivals = [c for c in rivals if scores[c].mean() >= scores[fixed].mean() - _LEVEL]
        best = max(rivals, key=lambda rival: rewards[rival].mean(), default=fixed)
        leads = rewards[best] - rewards[fixed]
        error = np.linalg.norm(np.bincount(self.models.units[rows], leads - leads.mean()))
        return best if self.method != "auto" or leads.sum() > _EVIDENCE * error else fixed

    def _lined_up(self, clock: Clock) -> Iterator[FittedSet]:
        """Yield ever larger sets: up to the fixed set, and past it for as long as that helps.

        Last come the other orders in which the first few fields can be bought.
        """
        models, fixed, own = self.models, self.fixed, self.models.first
        order: list[int] = []
        while own.within(fixed):
            if (fields := self._extended(own, fixed.fields)) is None:
                break
            order += np.flatnonzero(fields & ~own.fields).tolist()
            yield (own := self._fitted(fields, clock))
        own, misses, best = fixed, 0, fixed.losses[: models.n].mean()
        while misses < 2 and (self.mean_cost is None or own.cost < _REACH * self.mean_cost):
            if (fields := self._extended(own, None)) is None:
                break
            order += np.flatnonzero(fields & ~own.fields).tolist()
            yield (own := self._fitted(fields, clock))
            loss = own.losses[: models.n].mean()
            misses, best = (0, loss) if loss < best * 0.995 else (misses + 1, best)
        for size in range(1, _OPENING):
            for opening in itertools.combinations(order[:_OPENING], size):
                fields = models.completed(_plus(models.first.fields, *opening), fixed.fields)
                if fields is not None:
                    yield self._fitted(fields, clock)

    def _extended(self, own: FittedSet, among: Flags | None) -> Flags | None:
        """Add the fields with the most gain per cost: one to a small set, more to a large one."""
        rows = np.arange(self.models.n)
        whole, parts = (self._screen.gains(own, rows, g)[0].sum(axis=0) for g in (False, True))
        gains = np.maximum(whole, parts)
        worth = np.where(gains > 0, gains / self._prices(own), gains)
        allowed = ~own.fields & (~self.costs.banned & (gains > 0) if among is None else among)
        fields, wanted = own.fields, 1 + (own.fields & ~self.models.first.fields).sum() // 5
        ranked = np.argsort(-worth, kind="stable")
        for j in ranked[allowed[ranked]][: wanted + _MOST_TRIES]:
            larger = self.models.completed(_plus(fields, j), among)
            if larger is not None and (among is None or not (larger & ~among).any()):
                fields = larger
            if fields.sum() >= own.fields.sum() + wanted:
                break
        return None if fields is own.fields else fields

    def _branched(self, graph: Graph, weight: float, clock: Clock) -> Graph:
        """Play the greedy policy, add the moves that its cases lack most, and repeat."""
        work = self.models.flags.size
        with suppress(OutOfTime), self.costs.limited(clock):
            for _ in range(round(_ROUNDS * min(1, _MOST_WORK / work))):
                clock.check()
                progress.info("Looking for better purchases, with %d sets so far", len(graph.sets))
                wanted = self._wanted(graph, graph.greedy(weight, self.mean_cost))
                new = [self._fitted(f, clock) for f in itertools.islice(wanted, _BRANCHES)]
                if not new:
                    break
                graph = Graph(self.models, [*graph.sets, *new], graph)
        return graph

    def _wanted(self, graph: Graph, played: Candidate) -> Iterator[Flags]:
        """Yield new sets, by how much more they promise some cases than the present moves do."""
        offers = []
        for own, nexts, rows in zip(graph.sets, graph.nexts, played.visitors, strict=True):
            if len(rows := rows[rows < self.models.n]) < _FEWEST_VISITORS:
                continue
            gains, sizes = self._screen.gains(own, rows, grouped=True)
            net = gains - played.cost_weight * sizes[:, None] * self._prices(own)
            net[:, own.fields | self.costs.banned] = 0
            steps = [graph.sets[k].fields & ~own.fields for k in nexts]
            offered = np.any(
                [np.zeros_like(own.fields), *(s for s in steps if s.sum() == 1)], axis=0
            )
            for _ in range(3):
                better = np.maximum(net - net[:, offered].max(axis=1, initial=0)[:, None], 0).sum(0)
                if better[j := better.argmax()] > 0:
                    offers.append((better[j], _plus(own.fields, j)))
                    offered[j] = True
        seen = {own.fields.tobytes() for own in graph.sets}
        for _, least in sorted(offers, key=lambda offer: -offer[0]):
            fields = self.models.completed(least)
            if fields is not None and fields.tobytes() not in seen:
                seen.add(fields.tobytes())
                yield fields

    def _prices(self, own: FittedSet) -> Floats:
        """What each field would add to the cost of a set, and a little so that none is 0."""
        costs = self.costs
        return costs.amounts(costs.prices + costs.fees_due(own.fields[None])[0]) + 1e-12

    def _fitted(self, fields: Flags, clock: Clock) -> FittedSet:
        clock.check()
        return self.models.fitted(fields, clock)


def _plus(fields: Flags, *numbers: int) -> Flags:
    larger = fields.copy()
    larger[list(numbers)] = True
    return larger
