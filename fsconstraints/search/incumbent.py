"""The best set found so far, and the steps that improve it or bound all other sets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fsconstraints.core.errors import OutOfTime
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.kernel.search import KernelSearch
from fsconstraints.solvers.linear import Sets
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.narrowing import is_worth_narrowing, narrowed
from fsconstraints.solvers.objective import Objective

if TYPE_CHECKING:
    from fsconstraints.solvers.subsets.search import SubsetSearch

TreeSearch: TypeAlias = "KernelSearch | SubsetSearch"


def search_for(model: Model, objective: Objective, need: float, climb: bool) -> TreeSearch:
    """The compiled search that suits the objective: for a sum of terms, or for a model's fit."""
    if objective.fit is None:
        return KernelSearch(model, objective, need, climb)
    from fsconstraints.solvers.subsets.search import SubsetSearch

    return SubsetSearch(model, objective, need, climb)


class Bounded:
    """The best value that a search has found, and a bound on all. Values are whole numbers."""

    value: float
    bound: float
    least: float
    """No solution is worth less."""

    @property
    def need(self) -> float:
        """The lowest value that would be an improvement."""
        return max(self.value + 1, self.least)

    @property
    def proven(self) -> bool:
        """Whether the best solution so far is optimal or, if there is none, no solution exists."""
        return self.bound < self.need

    def limit(self, bound_on_the_rest: float) -> None:
        """Take a bound on all solutions that are better than the best so far."""
        self.bound = min(self.bound, max(self.value, bound_on_the_rest))


class Incumbent(Bounded):
    """The best set found so far and a bound on all. Both stay right if Ctrl-C cuts in."""

    def __init__(self, model: Model, objective: Objective) -> None:
        self.model, self.objective = model, objective
        self.features: tuple[int, ...] | None = None
        self.value, self.least, self.bound = -math.inf, objective.least, objective.most

    def offer(self, sets: Sets, values: Sequence[float]) -> None:
        if values[0] > self.value:
            self.features, self.value = sets[0], float(values[0])

    def tighten_bound(self) -> None:
        """Bound all sets by the kernel's first node, which takes no search."""
        self.branch(Clock(), 1)

    def repair(self, wishes: Sequence[int], clock: Clock) -> None:
        """Take the valid set that grants the most of these literals, in their order."""
        from fsconstraints.solvers.sat import Feasibility

        try:
            features = Feasibility(self.model).keep(wishes, clock)
        except OutOfTime:
            return
        if features is None:
            self.limit(-math.inf)
        else:
            self.start_from(features)

    def start_from(self, features: Sequence[int]) -> None:
        """Take this set, if it is valid and the best so far."""
        model = self.model.copy()
        model.require(features)
        self.climb_among(model, features, Clock(), math.inf)

    def climb_among(self, model: Model, allowed: Sequence[int], clock: Clock, work: float) -> None:
        """Look for better sets of only the `allowed` features, in a model that may be changed."""
        if not (len(allowed) and is_worth_narrowing(model, self.objective)):
            model.exclude(sorted(set(range(model.n_features)).difference(allowed)))
            self.climb_within(model, clock, work)
            return
        kept = np.unique(allowed)
        small = Incumbent(*narrowed(model, self.objective, kept))
        small.value = self.value
        small.climb_within(small.model, clock, work)
        if small.features is not None:
            self.offer([tuple(kept[list(small.features)].tolist())], [small.value])

    def climb_within(self, model: Model, clock: Clock, work: float) -> None:
        """Look for better sets in a narrower model, which says nothing about the bound."""
        self._climb(search_for(model, self.objective, self.need, climb=True), clock, work)

    def branch(self, clock: Clock, work: float, search: TreeSearch | None = None) -> None:
        """Let the kernel search for this much work, going on with `search` if one is given."""
        if not self.proven:
            search = search or search_for(self.model, self.objective, self.need, climb=True)
            self._climb(search, clock, work)
            self.limit(search.bound)

    def bound_by(self, top: float, clock: Clock, work: float) -> float:
        """Try to show that no better set is worth more than `top`. Return the work that is left."""
        search = search_for(self.model, self.objective, max(self.need, top + 1), climb=True)
        self._climb(search, clock, work)
        self.limit(max(top, search.bound))
        return work - search.work

    def _climb(self, search: TreeSearch, clock: Clock, work: float) -> None:
        search.need = max(search.need, self.need)
        for found in search.batches(clock, work):
            true = found.true_variables()
            self.offer([self.model.features_in(true)], [found.value[-1]])
            if self.proven:
                return
