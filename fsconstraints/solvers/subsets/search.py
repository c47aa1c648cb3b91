"""The subset search as a solver: a pool of trees that threads advance in rounds.

How the trees are split depends on counts of work alone, and the trees hear of each other's sets
only between rounds. So the answer is the same for any number of threads.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fsconstraints.core.featureset import Catalog
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target
from fsconstraints.dsl.logic import PairLimit
from fsconstraints.evaluation.linear.model import LinearModels
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.clashes import clash_rows
from fsconstraints.solvers.cuts import cuts_for, long_row_cuts
from fsconstraints.solvers.kernel.search import matrix_of
from fsconstraints.solvers.kernel.state import Solutions
from fsconstraints.solvers.kernel.tree import Matrix
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import FitTerm, Objective, ValueScale
from fsconstraints.solvers.subsets.tree import MOST_CELLS, SubsetTree

_ROUND_WORK = 10_000_000
_MOST_TREES = 32
_WORK_PER_TREE = 40_000_000
"""The pool may grow by one tree whenever this much more work has been done."""
_RECHECK_WORK = 300_000
_MOST_CLASH_ROWS = 4000
_LISTED = 4096
"""When sets are listed, a tree returns about this many at a time."""


class SubsetSearch:
    """Finds each valid set that is worth at least `need`, as `KernelSearch` does for sums."""

    def __init__(self, model: Model, objective: Objective, need: float, climb: bool) -> None:
        assert objective.fit is not None
        self.need, self._model, self._climb, self._fit = need, model, climb, objective.fit
        clashes = clash_rows(model) if model.n_features <= _MOST_CLASH_ROWS else None
        if clashes is not None:
            clashes.load(np.arange(model.n_features))
        self._checks = [c for c in model.checks if not (clashes and isinstance(c[0], PairLimit))]
        self._recheck = bool(self._checks) or any(r.in_range() is not r for r in model.rows)
        shape, batch = shape_of(model), 1 if climb or self._recheck else _LISTED
        rules = model.n_variables, matrix_of(model), shape.units, (shape.low, shape.high)
        self._trees = [SubsetTree(*rules, objective, clashes, batch)] * (shape.low <= shape.high)
        self._done, self._splits, self._doubt = 0, 0, -math.inf

    @property
    def closed(self) -> bool:
        return not self._trees

    @property
    def work(self) -> int:
        return self._done + sum(tree.work for tree in self._trees)

    @property
    def bound(self) -> float:
        """No set that is still to be found, or whose fit did not converge, is worth more."""
        return max([self._doubt, *(tree.bound for tree in self._trees)])

    def batches(self, clock: Clock, work: float = math.inf) -> Iterator[Solutions]:
        """Search until the end, the clock or this much more work, and for at least one round."""
        until, climbs = self.work + work, self._climb and not self._recheck

        def advance(tree: SubsetTree) -> Solutions | None:
            if clock.expired and tree is not self._trees[0]:
                return None
            return tree.advance(self.need, climbs, int(min(work, _ROUND_WORK)))

        with ThreadPoolExecutor(self._fit.threads) as pool:
            while self._trees:
                side_by_side = len(self._trees) > 1 and self._fit.threads > 1
                results = list((pool.map if side_by_side else map)(advance, self._trees))
                wanted = [kept for found in results if found for kept in self._wanted(found, clock)]
                self._renew_pool()
                yield from wanted
                if clock.expired or self.work >= until:
                    return

    def _wanted(self, found: Solutions, clock: Clock) -> Iterator[Solutions]:
        """Those of the sets that pass the checks in Python and, when climbing, improve."""
        if not (self._recheck or self._climb):
            yield from [found] * bool(len(found.value))
            return
        for i in np.argsort(-found.value, kind="stable").tolist():
            if found.value[i] < self.need:
                return
            start, end = found.end[i : i + 2]
            one = Solutions(
                found.value[i : i + 1], found.end[i : i + 2] - start, found.variables[start:end]
            )
            if self._recheck and clock.expired and self._done > _ROUND_WORK:
                self._doubt = max(self._doubt, found.value[i])
                return
            if not (self._recheck and self._rejects(one)):
                self.need = one.value[0] + 1 if self._climb else self.need
                yield one

    def _rejects(self, found: Solutions) -> bool:
        """Test a set against the rules that only Python can check, and learn cuts if it fails."""
        self._done += _RECHECK_WORK
        model, true = self._model, found.true_variables()
        cuts = long_row_cuts(model, true) or cuts_for(model, self._checks, model.features_in(true))
        if useful := [cut for cut in cuts if len(cut.literals) < model.n_features]:
            model.clauses.extend(useful)
            for tree in self._trees:
                if not tree.closed:
                    tree.add(Matrix.of(useful, ()))
        return bool(cuts)

    def _renew_pool(self) -> None:
        """Retire the closed trees, and split open ones as far as the work so far pays for it."""
        trees, work, design = self._trees, self.work, self._fit.design
        self._doubt = max([self._doubt, *(tree.doubt for tree in trees)])
        self._done += sum(tree.work for tree in trees if tree.closed)
        trees[:] = [tree for tree in trees if not tree.closed]
        if not trees:
            return
        cells = trees[0].cells if len(design.gram) else design.X.size
        most = min(_MOST_TREES, 1 + work // _WORK_PER_TREE, MOST_CELLS // 4 // max(cells, 1))
        setup = _ROUND_WORK + cells * min(len(design.X), 400) * (0.05 if len(design.gram) else 5)
        for tree in sorted(trees, key=lambda tree: -tree.work):
            paid_for = len(trees) < most and self._splits * setup < work - _WORK_PER_TREE
            if paid_for and (part := tree.split(self.need)):
                trees.append(part)
                self._splits += 1


@functools.cache
def load_kernel() -> None:
    """Compile or load the kernels, by a search among one feature."""
    x, none = np.arange(3.0), np.zeros(1, np.int64)
    design = LinearModels.of(Table([x], none, 3), Target(x**2), none, None).with_gram
    fit = FitTerm(design, ValueScale(1.0, 1.0, 0.0), np.zeros(1), 1)
    objective = Objective(np.zeros(1), {}, None, 0, 1, 1, fit)
    next(SubsetSearch(Model(Catalog("x")), objective, 0, climb=True).batches(Clock()))
