"""The best combination of alternatives found so far, and a bound on all combinations."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import Best
from fsconstraints.search.distance import Distance, Side
from fsconstraints.search.incumbent import Bounded
from fsconstraints.search.request import Found
from fsconstraints.search.swaps import swap
from fsconstraints.solvers.linear import MOST_LITERALS, check_size
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective


@dataclass
class JointSearch(Bounded):
    """The search for `n_sets` sets with the best sum of values or, unless `summed`, minimum."""

    model: Model
    objective: Objective
    side: Side
    distance: Distance
    n_sets: int
    summed: bool

    def __post_init__(self) -> None:
        self.sets: Sequence[Found] = ()
        self.value, self.least = -math.inf, self.together([self.objective.least] * self.n_sets)
        self.bound = self.together([self.objective.most] * self.n_sets)

    def check_size(self, most: int = MOST_LITERALS) -> None:
        """Raise `TooLarge` if one linear program for all the sets would not fit in memory."""
        n = len(shape_of(self.model).possible)
        check_size(self.model, self.n_sets, n, math.comb(n, 2) * self.objective.dense, most)

    def together(self, values: Iterable[float]) -> float:
        return float(sum(values) if self.summed else min(values))

    def offer(self, sets: Sequence[Found]) -> None:
        """Take these alternatives, if they are enough and the best so far."""
        if len(sets) == self.n_sets and self.together(found.value for found in sets) > self.value:
            self._take(sets)

    def _take(self, sets: Sequence[Found]) -> None:
        ranked = sorted(sets, key=lambda found: (-found.value, found.features))
        self.sets, self.value = ranked, self.together(found.value for found in sets)

    def beside(self, sets: Iterable[Found]) -> Best:
        """The search for one set that is an alternative to each of these."""
        model = self.model.copy()
        for found in sets:
            self.distance.separate(model, self.side, Side.known(model, found.features))
        return Best(model, self.objective)

    def polish(self, clock: Clock) -> None:
        """Swap features in one set at a time, the weakest first, for as long as that helps."""
        position = len(self.sets)
        while position and not self.proven and not clock.expired:
            position -= 1
            own, others = self.sets[position], [*self.sets[:position], *self.sets[position + 1 :]]
            best = self.beside(others)
            best.start_from(own.features)
            swap(best, clock)
            if best.features and best.value > own.value:
                self._take([*others, Found(best.features, best.value)])
                position = len(self.sets)
