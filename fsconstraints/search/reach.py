"""Finds the features that no valid set can hold."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.dsl.logic import Members, PairLimit
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.clashes import clash_rows
from fsconstraints.solvers.cuts import cuts_for
from fsconstraints.solvers.kernel.tree import Matrix
from fsconstraints.solvers.kernel.walk import KernelSearch, true_variables
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective

# Effort is counted in the kernel's work and not by the clock, so a busy machine finds the same.
_WORK, _WORK_A_STEP, _WORK_AN_ENTRY = 100_000_000, 200_000, 300
_MOST_SWAPS = 12
_MOST_CHECKED = 500


def unreachable(model: Model) -> Members:
    """The features that are proven to be in no valid set, or none if no set is valid.

    Each round finds a valid set with a feature not seen yet. Swaps into that set then show many
    more features to be in one. Under very hard rules, those left undecided are not returned.
    """
    shape, n = shape_of(model), model.n_features
    unseen = np.isin(np.arange(n), shape.possible)
    impossible = frozenset(np.flatnonzero(~unseen).tolist())
    if not (shape.rows or model.checks or any(len(c.literals) > 1 for c in model.clauses)):
        required = {v - 1 for v in shape.units if 0 < v <= n}
        return frozenset(range(n)) - required if len(required) == shape.high else impossible
    model, matrix = model.copy(), Matrix.of(model.clauses, model.rows)
    left = _WORK
    while unseen.any() and left > 0:
        walk = KernelSearch(model, Objective.of_weights(unseen.astype(np.float64)), 1, climb=True)
        left -= _WORK_AN_ENTRY * len(matrix.variable)
        true = None
        while true is None and not walk.closed and walk.work < left:
            for found in walk.batches(Clock(), _WORK_A_STEP):
                true = true_variables(found, len(found.value) - 1)
        left -= walk.work + _WORK_A_STEP
        if true is None:
            impossible |= frozenset(np.flatnonzero(unseen & ~walk.possible()).tolist())
            break
        unseen[list(model.features_in(true))] = False
        for admitted in _swaps(model, matrix, true, unseen):
            unseen[admitted] = False
    return impossible if len(impossible) < n else frozenset()


def _swaps(model: Model, matrix: Matrix, true: set[int], wanted: Flags) -> Iterator[Ints]:
    """The wanted features that can join this solution, as it is or in place of one member."""
    features, n = model.features_in(true), model.n_features
    row = np.repeat(np.arange(len(matrix.bounds)), np.diff(matrix.start))
    clashes = clash_rows(model)
    checks = [check for check in model.checks if not isinstance(check[0], PairLimit)]
    for dropped in (-1, *features[:_MOST_SWAPS]):
        if not wanted.any():
            return
        kept = [j for j in features if j != dropped]
        held = np.isin(matrix.variable, [v - 1 for v in true if v - 1 != dropped])
        slack = matrix.bounds.copy()
        np.subtract.at(slack, row[held], matrix.coefficient[held])
        change = (slack[row] < matrix.coefficient).astype(np.int64) - (slack[row] < 0)
        broken = np.bincount(matrix.variable, change, n)[:n] + (slack < 0).sum()
        fits = wanted & (broken == 0)
        if clashes is not None and kept and fits.any():
            fits &= ~clashes.rows(kept).any(axis=0)
        admitted = np.flatnonzero(fits).tolist()
        if checks and len(admitted) <= _MOST_CHECKED:
            admitted = [j for j in admitted if not cuts_for(model, checks, sorted([*kept, j]))]
        yield np.array(admitted, np.int64)
