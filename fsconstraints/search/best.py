"""The search for one best set, and the choice of engine for it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fsconstraints.clock import Clock
from fsconstraints.dsl.logic import Predicate
from fsconstraints.errors import OutOfTime
from fsconstraints.search.swaps import swap_candidates
from fsconstraints.solvers.kernel.concave import concave_diagonal
from fsconstraints.solvers.kernel.walk import Walk, load_kernel, true_variables
from fsconstraints.solvers.linear import Linearised, Sets, engine_named
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import WHOLE, Objective
from fsconstraints.solvers.presolve import dominated

SOLVERS = ("auto", "kernel", "cpsat", "z3")

# Engines take turns by the kernel's count of work, about a nanosecond each, and never by the
# clock: a busy machine must give the same sets.
FIRST_WORK = 30_000_000
_SWAP_WORK = 50_000_000
_SWAPS_AT_ONCE = (1, 4)
_RANDOM_TRIES = 300
_MOST_FOR_TANGENTS = 1000
_LAST_SWAPS = 0.1
"""The share of the time that is kept for improving a set that cannot be proven."""


def load_solver(solver: str) -> None:
    """Load what the solver always needs, before any clock starts."""
    load_kernel()
    if solver in ("cpsat", "z3"):
        engine_named(solver)


class Best:
    """The best set found so far and a bound on all. Both stay right if Ctrl-C cuts in."""

    def __init__(self, model: Model, objective: Objective) -> None:
        self.model, self.objective = model, objective
        self.features: tuple[int, ...] | None = None
        self.value = -math.inf
        self.bound = objective.most

    @property
    def proven(self) -> bool:
        """Whether `features` is optimal or, if it is None, no set exists."""
        return self.bound < self._need

    @property
    def _need(self) -> float:
        return max(self.value + 1, self.objective.least)

    def run(self, solver: str, clock: Clock) -> Best:
        exact = clock.share(1 - _LAST_SWAPS)
        if solver in ("cpsat", "z3"):
            try:
                self._by_engine(solver, self.model.copy(), exact)
            finally:
                if self.features is None and not self.proven:  # Any set is better than none.
                    self._walk(Clock(), FIRST_WORK)
        else:
            self._by_kernel(solver == "auto", exact)
        if not self.proven:
            self.tighten_bound()
            self._wander(clock)
        return self

    def tighten_bound(self) -> None:
        """Bound all sets by the kernel's first node, which takes no search."""
        self._walk(Clock(), 1)

    def _by_kernel(self, may_hand_over: bool, clock: Clock) -> None:
        walk = Walk(self.model, self.objective, self._need, climb=True)
        terms, n = self.objective.pairs, self.model.n_features
        dense = self.objective.dense
        if terms and dense and not len(terms.diagonal) and n <= _MOST_FOR_TANGENTS:
            # For about as long as the diagonal would take.
            self._walk(clock, min(FIRST_WORK, 3 * n**3 + FIRST_WORK // 10), walk)
            if n > WHOLE:
                self.swap(clock)
                self._walk(clock, 3 * n**3, walk)
            if not self.proven and not clock.expired:
                terms.diagonal = concave_diagonal(terms.store.rows(range(n)), clock)
        self._walk(clock, FIRST_WORK * (1 if dense else max(1, n // 200)), walk)
        if self.proven or clock.expired:
            return
        if self.features is None and any(isinstance(c, Predicate) for c, _ in self.model.checks):
            self._try_at_random(clock)
            self.swap(clock)
        if may_hand_over and not dense:
            possible = walk.possible()
            possible[list(self.features or ())] = True
            model = self.model.copy()
            model.exclude(np.flatnonzero(~possible).tolist())
            self._by_engine("cpsat", model, clock)
            return
        if self.features is None and may_hand_over:
            self.repair((), clock)
        self.swap(clock)
        # Among thousands of dense features a proof comes early or never, and swaps do more.
        self._walk(clock.share(0.4) if dense and n > _MOST_FOR_TANGENTS else clock, math.inf, walk)
        if self.features is None:
            self._walk(clock, math.inf, walk)

    def _try_at_random(self, clock: Clock) -> None:
        """A predicate's cut removes one set, so a search can stick among those it rejects."""
        checks = self.model.checks
        model = self.model.copy([rule for c, rule in checks if isinstance(c, Predicate)])
        rng, shape = np.random.default_rng(0), shape_of(model)
        for _ in range(_RANDOM_TRIES):
            if self.features is not None or clock.expired:
                return
            size = int(rng.integers(min(shape.low, shape.high), shape.high + 1))
            weights = rng.permutation(model.n_features) - (model.n_features - size - 0.5)
            drawn = Best(model, Objective.of_weights(2 * weights))
            drawn._walk(clock, FIRST_WORK // 10)
            if drawn.features is not None:
                self.start_from(drawn.features)

    def _walk(self, clock: Clock, work: float, walk: Walk | None = None) -> None:
        if not self.proven:
            walk = walk or Walk(self.model, self.objective, self._need, climb=True)
            self._climb(walk, clock, work)
            self._limit(walk.bound)

    def _climb(self, walk: Walk, clock: Clock, work: float) -> None:
        walk.need = self._need
        for found in walk.batches(clock, work):
            true = true_variables(found, len(found.value) - 1)
            self._offer([self.model.features_in(true)], [found.value[-1]])
            if self.proven:
                return

    def _by_engine(self, name: str, model: Model, clock: Clock) -> None:
        model.exclude(dominated(model, self.objective))
        linear = Linearised(model, self.objective)
        start = [self.features] if self.features else []
        self._limit(linear.optimise(engine_named(name), linear.goals, start, clock, self._offer))

    def _offer(self, sets: Sets, values: Sequence[float]) -> None:
        if values[0] > self.value:
            self.features, self.value = sets[0], float(values[0])

    def _limit(self, bound_on_the_rest: float) -> None:
        self.bound = min(self.bound, max(self.value, bound_on_the_rest))

    def repair(self, wishes: Sequence[int], clock: Clock) -> None:
        """Take the valid set that grants the most of these literals, in their order."""
        from fsconstraints.solvers.sat import Feasibility

        try:
            features = Feasibility(self.model).keep(wishes, clock)
        except OutOfTime:
            return
        if features is None:
            self._limit(-math.inf)
        else:
            self.start_from(features)

    def start_from(self, features: Sequence[int]) -> None:
        """Take this set, if it is valid and the best so far."""
        self._search_near(features, features, features, 0, Clock())

    def swap(self, clock: Clock, keep: Sequence[int] = (), avoid: Sequence[int] = ()) -> None:
        """Exchange a few features at a time, within the rules, for as long as that helps."""
        while self.features and not self.proven and not clock.expired:
            features, before = self.features, self.value
            allowed = [*features, *swap_candidates(self.model, self.objective, features, avoid)]
            for swaps in _SWAPS_AT_ONCE:
                if self.value == before:
                    self._search_near(features, keep, allowed, swaps, clock)
            if self.value == before:
                return

    def _wander(self, clock: Clock) -> None:
        """Until time is up: force a few members out, swap without them, and swap on freely."""
        rng = np.random.default_rng(0)
        self.swap(clock)
        while self.features and not self.proven and not clock.expired:
            kicked = Best(self.model.copy(), self.objective)
            kicked.model.exclude(rng.permutation(self.features)[: rng.integers(1, 5)].tolist())
            kicked.features = self.features
            kicked.swap(clock)
            if kicked.value > -math.inf:
                kicked.model, kicked.bound = self.model, self.bound
                kicked.swap(clock)
                self._offer([kicked.features], [kicked.value])

    def _search_near(
        self,
        features: Sequence[int],
        keep: Sequence[int],
        allowed: Sequence[int],
        swaps: int,
        clock: Clock,
    ) -> None:
        model = self.model.copy()
        model.exclude(sorted(set(range(model.n_features)).difference(allowed)))
        model.add_at_most({-j - 1: 1 for j in features}, swaps)
        for j in keep:
            model.add_clause((j + 1,))
        work = math.inf if len(keep) == len(allowed) else _SWAP_WORK
        self._climb(Walk(model, self.objective, self._need, climb=True), clock, work)
