"""The compiled branch and bound as a solver, with the checks that only Python can make."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from fsconstraints.core.arrays import Flags
from fsconstraints.core.featureset import Catalog
from fsconstraints.dsl.logic import PairLimit
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.clashes import clash_rows
from fsconstraints.solvers.cuts import cuts_for, long_row_cuts
from fsconstraints.solvers.kernel.state import Solutions
from fsconstraints.solvers.kernel.tree import Matrix, Tree
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective

_BATCH_WORK = 3_000_000
"""A few milliseconds."""
_RECHECK_WORK = 50_000
_BATCH_SETS = 16384, 512
"""When listing sets, and when climbing."""
_SEPARATE_SIZES = 64
"""Dense pair terms are bounded far better at a known size, so each size gets its own tree."""
_MOST_CELLS = 5_000_000
"""A tree has a cell of about 50 bytes for each feature at each depth."""


class KernelSearch:
    """Finds each valid set that is worth at least `need`, which the caller may raise at any time.

    With `climb`, each set found raises `need` past its own value.
    """

    def __init__(self, model: Model, objective: Objective, need: float, climb: bool) -> None:
        self.need = need
        self._rechecks = 0
        self._model, self._climb = model, climb
        self._checks = [check for check in model.checks if not isinstance(check[0], PairLimit)]
        self._recheck = bool(self._checks) or any(r.in_range() is not r for r in model.rows)
        shape = shape_of(model)
        matrix = matrix_of(model)
        sizes = [(shape.low, shape.high)]
        if objective.dense and shape.low < shape.high:
            affordable = math.isqrt(shape.low**2 + 2 * _MOST_CELLS // model.n_features)
            last = min(shape.high, shape.low + _SEPARATE_SIZES, affordable)
            sizes = [(last, shape.high), *((k, k) for k in range(last - 1, shape.low - 1, -1))]
        clashes, batch = clash_rows(model), 1 if self._recheck else _BATCH_SETS[climb]
        self._trees = [
            Tree(model.n_variables, matrix, shape.units, size, objective, clashes, batch)
            for size in sizes
            if size[0] <= size[1]
        ]

    @property
    def closed(self) -> bool:
        return all(tree.closed for tree in self._trees)

    @property
    def work(self) -> int:
        return sum(tree.work for tree in self._trees) + self._rechecks * _RECHECK_WORK

    @property
    def bound(self) -> float:
        """No set that is still to be found is worth more."""
        return max((tree.bound for tree in self._trees), default=-math.inf)

    def possible(self) -> Flags:
        """The features that a set still to be found can have."""
        return np.asarray(np.any([tree.possible() for tree in self._trees], axis=0))

    def batches(self, clock: Clock, work: float = math.inf) -> Iterator[Solutions]:
        """Search until the end, the clock or this much more work, and for at least one batch."""
        until = self.work + work
        while not self.closed:
            for tree in self._trees:
                if not tree.closed:
                    climbs = self._climb and not self._recheck
                    found = tree.advance(self.need, climbs, int(min(work, _BATCH_WORK)))
                    if len(found.value) and not (self._recheck and self._rejects(found)):
                        if self._climb:
                            self.need = found.value[-1] + 1
                        yield found
            if clock.expired or self.work >= until:
                return

    def _rejects(self, found: Solutions) -> bool:
        self._rechecks += 1
        model, true = self._model, found.true_variables(0)
        cuts = long_row_cuts(model, true) or cuts_for(model, self._checks, model.features_in(true))
        # A cut that excludes one set alone is of no use in a tree, which never meets it again.
        if useful := [cut for cut in cuts if len(cut.literals) < model.n_features]:
            model.clauses.extend(useful)
            for tree in self._trees:
                if not tree.closed:
                    tree.add(Matrix.of(useful, ()))
        return bool(cuts)


def matrix_of(model: Model) -> Matrix:
    """What the model says beyond its shape. Several searches in a row often share this."""
    parts = [c for c in model.clauses if len(c.literals) != 1], shape_of(model).rows
    if (last := model.derived.get(Matrix)) is None or last[0] != parts:
        last = model.derived[Matrix] = parts, Matrix.of(*parts)
    matrix: Matrix = last[1]
    return matrix


@functools.cache
def load_kernel() -> None:
    """Compile or load the kernel now, so that no time limit pays for it."""
    search = KernelSearch(Model(Catalog("x")), Objective.of_weights(np.zeros(1)), 0, climb=True)
    next(search.batches(Clock()))
