"""The search for one best set: which engine gets a turn, and for how long."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from fsconstraints.core.errors import OutOfTime
from fsconstraints.dsl.logic import RevealLimit
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import Incumbent, search_for
from fsconstraints.search.neighbourhoods import forward_selection
from fsconstraints.search.offenders import drop_offenders
from fsconstraints.search.swaps import iterated_swaps, swap
from fsconstraints.solvers.kernel.concave import concave_diagonal
from fsconstraints.solvers.kernel.search import KernelSearch, load_kernel
from fsconstraints.solvers.linear import Linearised, engine_named, fallback_engine
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import WHOLE, Objective
from fsconstraints.solvers.presolve import dominated
from fsconstraints.solvers.registry import ENGINES, FALLBACK

# Engines take turns by the kernel's count of work, about a nanosecond each, and never by the
# clock: a busy machine must give the same sets.
FIRST_WORK = 30_000_000
_RANDOM_TRIES = 300
_MOST_FOR_TANGENTS = 1000
_LAST_SWAPS = 0.1
"""The share of the time that is kept for improving a set that cannot be proven."""
_TRIAL_WORK_A_SECOND = 20_000_000
_PASS_WORK, _TRIALS_A_PASS = 25, 5
"""A pass takes this much work for each pair and member, and may take as much as so many trials."""
_PATIENCE = 0.015
"""Where a proof is out of reach, swaps end once this share of the time has gained nothing."""


def load_solver(solver: str) -> None:
    """Load what the solver always needs, before any clock starts."""
    load_kernel()
    if solver in ENGINES:
        engine_named(solver)


def load_subset_search() -> None:
    """Compile or load the search for linear models, so that no time limit pays for it."""
    from fsconstraints.solvers.subsets.search import load_kernel

    load_kernel()


def any_set(model: Model) -> Best:
    """Return a search for which every valid set is as good as any other."""
    return Best(model, Objective.of_weights(np.zeros(model.n_features)))


class Best(Incumbent):
    """An incumbent that the engines improve and prove."""

    out_of_reach = False
    """Whether a proof, of this set or of one before it, would take far more than the time limit."""
    follows_a_proof = False
    """Whether the set before this one was proven best."""

    def run(self, solver: str, clock: Clock) -> Best:
        exact = clock.share(1 - _LAST_SWAPS)
        drop_offenders(self, exact.share(0.5))
        if self.objective.fit is not None:
            if self._by_subset_search(exact):
                return self
        elif solver in ENGINES:
            try:
                self.by_engine(solver, self.model.copy(), exact)
            finally:
                if self.features is None and not self.proven:  # Any set is better than none.
                    self.branch(Clock(), FIRST_WORK)
            if self.features is None:
                self.branch(clock, FIRST_WORK * (self.model.n_features // 200))
        elif self.objective.dense and self.model.n_features > _MOST_FOR_TANGENTS:
            self._among_thousands(solver == "auto", exact)
        else:
            self._by_kernel(solver == "auto", exact)
        if not self.proven:
            self.tighten_bound()
            if not self.out_of_reach:  # That search has just swapped.
                swap(self, clock)
            iterated_swaps(self, clock, _PATIENCE if self.out_of_reach else 1)
        return self

    def _by_subset_search(self, clock: Clock) -> bool:
        """Search exactly, with a good start if that takes long. Say whether the search ended."""
        search = search_for(self.model, self.objective, self.need, climb=True)
        assert self.objective.fit is not None
        like_heuristics = 3 * shape_of(self.model).high ** 2 * self.objective.fit.design.gram.size
        self.branch(clock.share(0.5), FIRST_WORK // 10 + like_heuristics, search)
        if not (self.proven or search.closed):
            # Each small improvement would have to be tested for what it reveals, which is slow.
            reveals = any(isinstance(check.condition, RevealLimit) for check in self.model.checks)
            if self.features is None or not reveals:
                forward_selection(self, clock)
                swap(self, clock.share(0.5))
            if self.features is None and self.model.predicates():
                self._try_at_random(clock.share(0.2))
            self.branch(clock, math.inf, search)
        return self.proven or search.closed

    def _by_kernel(self, may_hand_over: bool, clock: Clock) -> None:
        search = KernelSearch(self.model, self.objective, self.need, climb=True)
        terms, n = self.objective.pairs, self.model.n_features
        dense = self.objective.dense
        if terms and dense and not len(terms.diagonal):
            # For about as long as the diagonal would take.
            self.branch(clock, min(FIRST_WORK, 3 * n**3 + FIRST_WORK // 10), search)
            if n > WHOLE:
                swap(self, clock)
                self.branch(clock, 3 * n**3, search)
            if not self.proven and not clock.expired:
                terms.diagonal = concave_diagonal(terms.store.rows(range(n)), clock)
        self.branch(clock, FIRST_WORK * (1 if dense else max(1, n // 200)), search)
        if self.proven or clock.expired:
            return
        if self.features is None and self.model.predicates():
            self._try_at_random(clock)
            swap(self, clock)
        if may_hand_over and not dense and fallback_engine():
            possible = search.possible()
            possible[list(self.features or ())] = True
            model = self.model.copy()
            model.exclude(np.flatnonzero(~possible).tolist())
            self.by_engine(FALLBACK, model, clock)
            return
        if self.features is None and may_hand_over:
            self.repair((), clock)
        swap(self, clock)
        self.branch(clock, math.inf, search)

    def _among_thousands(self, may_repair: bool, clock: Clock) -> None:
        """Find a good set among few features, and try for a proof only if that looks possible.

        With dense pair terms, each further quarter of the gap takes about ten times the work to
        close. So a proof is out of reach if half of the gap takes more than a little of the time.
        That does not hold for the narrow gap that the proof of the set before has left.
        """
        self.branch(clock, FIRST_WORK // 10)
        if self.proven:
            return
        shape, alone = shape_of(self.model), self.objective.alone
        strongest = sorted(shape.possible, key=lambda j: -alone[j])[:WHOLE]
        self.climb_among(self.model.copy(), [*shape.required, *strongest], clock, FIRST_WORK // 10)
        if self.features is None:
            self.branch(clock, FIRST_WORK)
        if self.features is None and not self.proven and self.model.predicates():
            self._try_at_random(clock)
        if self.features is None and not self.proven and may_repair:
            self.repair((), clock)
        swap(self, clock)
        if self.features is None:
            self.branch(clock, math.inf)
        elif not self.out_of_reach:
            top, work = self.bound, self._trial_work(clock)
            for part in () if self.follows_a_proof else (1 / 4, 3 / 8, 1 / 2):
                if work > 0 and not self.proven and not clock.expired:
                    work = self.bound_by(top - part * (top - self.value) // 1, clock, work)
            self.out_of_reach = work <= 0
            if not self.out_of_reach:
                self.branch(clock.share(0.8), math.inf)

    def _trial_work(self, clock: Clock) -> float:
        """Where pairs add to the value, the bound falls only after one pass over all of them."""
        work, terms = _TRIAL_WORK_A_SECOND * clock.remaining, self.objective.pairs
        one_pass = _PASS_WORK * shape_of(self.model).high * self.model.n_features**2
        if terms and terms.ceiling.max() > 0 and one_pass <= _TRIALS_A_PASS * work:
            return work + one_pass
        return work

    def _try_at_random(self, clock: Clock) -> None:
        """A predicate's cut removes one set, so a search can stick among those it rejects."""
        model = self.model.copy(self.model.predicates())
        rng, shape = np.random.default_rng(0), shape_of(model)
        for _ in range(_RANDOM_TRIES):
            if self.features is not None or clock.expired:
                return
            size = int(rng.integers(min(shape.low, shape.high), shape.high + 1))
            weights = rng.permutation(model.n_features) - (model.n_features - size - 0.5)
            drawn = Incumbent(model, Objective.of_weights(2 * weights))
            drawn.branch(clock, FIRST_WORK // 10)
            if drawn.features is not None:
                self.start_from(drawn.features)

    def by_engine(self, name: str, model: Model, clock: Clock) -> None:
        """Let a general engine search `model`, a copy of the own one that it may change."""
        engine, start = engine_named(name), [self.features] if self.features else []
        with suppress(OutOfTime):
            model.exclude(dominated(model, self.objective, clock=clock))
            linear = Linearised(model, self.objective, clock=clock)
            self.limit(linear.optimise(engine, linear.goals, start, clock, self.offer))
