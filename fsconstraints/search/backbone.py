"""The backbone of the rules: the features that no valid set has, and those that every one has."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.core.errors import OutOfTime
from fsconstraints.dsl.logic import CoefficientRule, Members, PairLimit, RevealLimit
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.incumbent import Incumbent
from fsconstraints.solvers.clashes import clash_rows
from fsconstraints.solvers.cuts import cuts_for
from fsconstraints.solvers.kernel.search import KernelSearch
from fsconstraints.solvers.kernel.tree import Matrix
from fsconstraints.solvers.model import Model, is_plain, shape_of
from fsconstraints.solvers.narrowing import is_worth_narrowing
from fsconstraints.solvers.objective import Objective

# Effort is counted in the kernel's work and not by the clock, so a busy machine finds the same.
_WORK, _WORK_A_STEP, _WORK_AN_ENTRY = 100_000_000, 200_000, 300
_MOST_SWAPS = 12
_MOST_CHECKED = 500
_PART = 200
_FIRST_STEP, _WORK_A_SET = 20_000, 10_000_000
_TIME_SHARE, _MOST_SECONDS = 0.2, 12


def unreachable(model: Model) -> Members:
    """The features that are proven to be in no valid set, or none if no set is valid.

    Each round finds a valid set with a feature not seen yet. Swaps into that set then show many
    more features to be in one. Under very hard rules, those left undecided are not returned.
    Checks that fit a model have no say, as a proof would have to fit every set with the feature.
    """
    model = _without_fits(model)
    shape, n = shape_of(model), model.n_features
    unseen = np.isin(np.arange(n), shape.possible)
    impossible = frozenset(np.flatnonzero(~unseen).tolist())
    if is_plain(model):
        full = len(shape.required) == shape.high
        return frozenset(range(n)) - shape.required if full else impossible
    model, matrix = model.copy(), Matrix.of(model.clauses, model.rows)
    left = _WORK
    while unseen.any() and left > 0:
        search = KernelSearch(model, Objective.of_weights(unseen.astype(np.float64)), 1, climb=True)
        left -= _WORK_AN_ENTRY * len(matrix.variable)
        true = _good_solution(search, Clock(), _WORK_A_STEP, left)
        left -= search.work + _WORK_A_STEP
        if true is None:
            impossible |= frozenset(np.flatnonzero(unseen & ~search.possible()).tolist())
            break
        unseen[list(model.features_in(true))] = False
        for admitted in _swaps(model, matrix, true, unseen):
            unseen[admitted] = False
    return impossible if len(impossible) < n else frozenset()


def required_features(model: Model, clock: Clock) -> tuple[Members, bool]:
    """The features proven to be in every valid set, and whether it is proven that no others are.

    This takes a small share of the time, as the search for the sets is still to come.
    Checks that fit a model have no say.
    """
    model = _without_fits(model)
    shape, weights = shape_of(model), np.zeros(model.n_features)
    if is_plain(model):
        full = shape.low == len(shape.possible)
        return frozenset(shape.possible) if full else shape.required, True
    required, doubtful = set(shape.required), set(shape.possible) - shape.required
    clock, model, need = clock.share(_TIME_SHARE, _MOST_SECONDS), model.copy(), 0
    for features in _sets_in_parts(model, clock):
        doubtful.intersection_update(features)
    while doubtful:  # First any valid set, and then sets that lack some of what all so far have.
        search = KernelSearch(model, Objective.of_weights(weights), need, climb=True)
        if (true := _good_solution(search, clock, _FIRST_STEP, _WORK_A_SET)) is None:
            break
        doubtful.intersection_update(model.features_in(true))
        weights[:], weights[list(doubtful)], need = 0, -1, 1 - len(doubtful)
    if not doubtful or search.closed:  # If no set is valid, that says nothing about any feature.
        return frozenset(required | doubtful if weights.any() else required), True
    from fsconstraints.solvers.sat import Feasibility

    # A solver would have to try a predicate on every set, so those have no say from here on.
    engine = Feasibility(model.copy(model.predicates()))
    with suppress(OutOfTime):
        if engine.complete((), clock) is None:
            doubtful.clear()
        while doubtful:
            if (other := engine.complete([-(j := min(doubtful)) - 1], clock)) is None:
                required.add(j)
            doubtful.intersection_update(other or doubtful - {j})
    return frozenset(required), not doubtful


def _sets_in_parts(model: Model, clock: Clock) -> Iterator[tuple[int, ...]]:
    """Valid sets from two small parts of a wide table, where they are far quicker to find."""
    anything, shape = Objective.of_weights(np.zeros(model.n_features)), shape_of(model)
    for part in range(2 if is_worth_narrowing(model, anything) else 0):
        spread = shape.possible[part :: max(2, len(shape.possible) // _PART)]
        search = Incumbent(model, anything)
        search.climb_among(model.copy(), [*shape.required, *spread], clock, _WORK_A_SET)
        if search.features is not None:
            yield search.features


def _without_fits(model: Model) -> Model:
    if fitted := [c for c in model.checks if isinstance(c[0], CoefficientRule | RevealLimit)]:
        model = model.copy()
        model.checks = [check for check in model.checks if check not in fitted]
    return model


def _good_solution(search: KernelSearch, clock: Clock, step: int, work: int) -> set[int] | None:
    """The best solution from the first `step` of work that gives any, within `work` in all."""
    true = None
    while true is None and not search.closed and search.work < work and not clock.expired:
        for found in search.batches(clock, step):
            true = found.true_variables()
    return true


def _swaps(model: Model, matrix: Matrix, true: set[int], wanted: Flags) -> Iterator[Ints]:
    """The wanted features that can join this solution, as it is or in place of one member."""
    # One pass over the rows tests all features, where the kernel's probe takes a pass for each.
    features, n = model.features_in(true), model.n_features
    row = matrix.row_of_entries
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
