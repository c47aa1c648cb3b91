"""The best combination of alternatives found so far, and a bound on all combinations."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import Best
from fsconstraints.search.distance import Distance, Side
from fsconstraints.search.request import Found
from fsconstraints.search.swaps import swap
from fsconstraints.solvers.linear import MOST_LITERALS, check_size
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective


@dataclass
class JointSearch:
    """The search for `n_sets` sets with the best sum of values or, unless `summed`, minimum."""

    model: Model
    objective: Objective
    side: Side
    distance: Distance
    n_sets: int
    summed: bool
    sets: Sequence[Found] = field(default=(), init=False)
    bound: float = field(default=math.inf, init=False)

    def __post_init__(self) -> None:
        self.bound = self.together([self.objective.most] * self.n_sets)

    def check_size(self, most: int = MOST_LITERALS) -> None:
        """Raise `TooLarge` if one linear program for all the sets would not fit in memory."""
        n = len(shape_of(self.model).possible)
        check_size(self.model, self.n_sets, n, math.comb(n, 2) * self.objective.dense, most)

    def together(self, values: Iterable[float]) -> float:
        return float(sum(values) if self.summed else min(values))

    @property
    def value(self) -> float:
        return self.together(found.value for found in self.sets) if self.sets else -math.inf

    @property
    def need(self) -> float:
        """The lowest value that would be an improvement."""
        return max(self.value + 1, self.together([self.objective.least] * self.n_sets))

    @property
    def proven(self) -> bool:
        return self.bound < self.need

    def offer(self, sets: Sequence[Found]) -> None:
        if len(sets) == self.n_sets and self.together(found.value for found in sets) > self.value:
            self.sets = sorted(sets, key=lambda found: (-found.value, found.features))

    def limit(self, bound_on_the_rest: float) -> None:
        self.bound = min(self.bound, max(self.value, bound_on_the_rest))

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
                improved = [*others, Found(best.features, best.value)]
                self.sets = sorted(improved, key=lambda found: (-found.value, found.features))
                position = len(self.sets)
