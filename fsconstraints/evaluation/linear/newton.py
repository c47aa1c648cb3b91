"""Newton's method, run to convergence or only until it is known on which side of a loss it ends."""

from __future__ import annotations

import math

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.linear.algebra import (
    add_multiple,
    add_products,
    backward,
    cholesky,
    combine,
    copy,
    dot,
    fill,
    forward,
    weighted_dot,
)
from fsconstraints.evaluation.linear.design import ALIASED, COX, LOGISTIC, Regression, Workspace
from fsconstraints.evaluation.linear.families import (
    count_beyond,
    dual_gap,
    evaluate,
    logistic_gap,
    set_hessian,
)
from fsconstraints.runtime.jit import numeric_kernel, numeric_step

CONVERGED = 1e-11
"""The Newton decrement at convergence, as a share of the null loss."""

_DAMPING = 1e-13
_MOST_STEPS = 100
_PINNING_ROUNDS = 6
_NEARLY_ALL = 0.8


@numeric_step
def predict(design: Regression, X: Floats, columns: Ints, beta: Floats, out: Floats) -> None:
    """Set `out` to the linear predictor of these coefficients."""
    for k in range(len(design.Y)):
        combine(out[k], X, columns, beta[k:], len(design.Y))


@numeric_step
def minimise(
    design: Regression,
    X: Floats,
    columns: Ints,
    cutoff: float,
    tolerance: float,
    work: Workspace,
) -> tuple[float, float, bool]:
    """Improve `work.beta` for these rows of X, of which the first is the intercept if there is one.

    It stops once the least loss is known to be above or below `cutoff`, which may be NaN, or the
    decrement is within `tolerance`. It returns a lower bound, the loss, and whether the workspace
    holds the gradient, Hessian, factor and step at these coefficients.
    """
    outputs, n = design.Y.shape
    size, free = len(columns) * outputs, outputs * (design.family != COX)
    predict(design, X, columns, work.beta, work.eta)
    loss, lower = _penalised(design, size, free, work), 0.0
    for share in (0.3, 0.0):  # A warm start from a separated fit can be far worse than none.
        if not loss < 1.2 * design.null:
            for i in range(size):
                work.beta[i] *= share
            add_multiple(work.beta, 1 - share, design.intercepts, free)
            predict(design, X, columns, work.beta, work.eta)
            loss = _penalised(design, size, free, work)
    for _ in range(_MOST_STEPS):
        if loss < cutoff:
            return lower, loss, False
        work.counter[0] += size * n // 3 + size * size * size // 20
        set_hessian(design, X, columns, work)
        for i in range(size):
            ridge = design.ridge * (i >= free)
            score = dot(X[columns[i // outputs]], work.residual[i % outputs], n)
            work.gradient[i] = score - ridge * work.beta[i]
            work.hessian[i, i] += ridge
        cholesky(work.hessian, size, _DAMPING * design.total_weight, work.factor)
        copy(work.step, work.gradient, size)
        decrement = forward(work.factor, work.step, size)
        backward(work.factor, work.step, size)
        predict(design, X, columns, work.step, work.change)
        if decrement <= CONVERGED * design.null:
            return loss - 10 * decrement, loss, True
        if decrement <= tolerance:
            return lower, loss, True
        if loss - decrement / 2 > cutoff:
            gap = dual_gap(design, work.change, decrement, work)
            if gap == math.inf and design.family == LOGISTIC:
                for i in range(size):
                    copy(work.pinned[0, i], work.hessian[i], i + 1)
                copy(work.pinned[0, size], work.gradient, size)
                copy(work.pinned_change[0], work.change[0], n)
                gap = pinned_gap(design, X, columns, loss - cutoff, work)
            lower = max(lower, loss - gap)
            if lower > cutoff:
                return lower, loss, False
        before, done, length = loss, 0.0, 1.0
        while length > 1e-12:
            add_multiple(work.beta, length - done, work.step, size)
            if done:  # Taking a long step back would lose digits.
                predict(design, X, columns, work.beta, work.eta)
            for k in range(0 if done else outputs):
                add_multiple(work.eta[k], 1.0, work.change[k], n)
            loss, done = _penalised(design, size, free, work), length
            if loss <= before - 1e-4 * length * decrement:
                break
            length /= 4
        if not loss < before:
            settled = decrement <= 100 * CONVERGED * design.null
            return before - decrement if settled else lower, min(loss, before), False
    return lower, loss, False


@numeric_step
def _penalised(design: Regression, size: int, free: int, work: Workspace) -> float:
    penalised = work.beta[free:size]
    return evaluate(design, work) + design.ridge / 2 * dot(penalised, penalised, size - free)


@numeric_step
def pinned_gap(design: Regression, X: Floats, columns: Ints, room: float, work: Workspace) -> float:
    """The dual gap of a logistic fit whose step would take some probabilities past 0 or 1.

    Those rows get the dual value 0 or 1, pay for it, and leave the Hessian. The caller puts the
    Hessian, the gradient below it, and the step's change into the arrays that are named `pinned`.
    It gives up once the gap is sure to exceed `room`.
    """
    size, charge, mean, moves = len(columns), 0.0, work.mean[0], work.pinned_change[0]
    hessian, gradient, curvature = work.pinned[0], work.pinned[0, size], work.pinned_curvature
    copy(curvature, work.curvature, len(moves))
    for _ in range(_PINNING_ROUNDS):
        count = 0
        for first in range(0, len(moves), 32):
            means, curved, moved = mean[first : first + 32], curvature[first:], moves[first:]
            for i in range(len(means) if count_beyond(means, curved, moved, _NEARLY_ALL) else 0):
                work.listed[count] = first + i
                taken = means[i] * moved[i] - min(moved[i], 0.0)
                count += (taken > _NEARLY_ALL) & (curved[i] > 0)
        for i in work.listed[:count]:
            kept = mean[i] if moves[i] > 0 else 1 - mean[i]
            charge += design.weights[i] * ((1 - kept) / kept if kept > 0.99 else -math.log(kept))
        if charge > room:
            return math.inf
        for first in range(0, count, work.gathered.shape[1]):
            rows = work.listed[first : min(first + work.gathered.shape[1], count)]
            _pin(design, X, columns, rows, work)
        work.counter[0] += (size + 4) * len(moves) // 10 + size * size * size // 20
        cholesky(hessian, size, _DAMPING * design.total_weight, work.pinned[1])
        copy(work.spare, gradient, size)
        decrement = forward(work.pinned[1], work.spare, size)
        if charge + decrement / 2 > room:
            return math.inf
        backward(work.pinned[1], work.spare, size)
        predict(design, X, columns, work.spare, work.pinned_change)
        gap = logistic_gap(mean, curvature, moves, decrement)
        if gap < math.inf:
            return charge + gap
    return math.inf


@numeric_step
def _pin(design: Regression, X: Floats, columns: Ints, rows: Ints, work: Workspace) -> None:
    """Take these rows out of the pinned Hessian, and put their dual values into its gradient."""
    size, count, gathered = len(columns), len(rows), work.gathered
    curvature, pulls = gathered[size], gathered[size + 1]
    for k in range(count):
        i = rows[k]
        pulls[k] = design.weights[i] * (work.mean[0, i] - (work.pinned_change[0, i] > 0))
        curvature[k], work.pinned_curvature[i] = work.pinned_curvature[i], 0.0
    for a in range(size):
        x, row = X[columns[a]], gathered[a]
        for k in range(count):
            row[k] = x[rows[k]]
        work.pinned[0, size, a] += dot(row, pulls, count)
    each = work.counting[:size]
    add_products(gathered, each, each, curvature[:count], -1.0, True, work.pinned[0])
    work.counter[0] += count * (10 + size) + size * size * (count + 32) // 24


@numeric_kernel
def fit(design: Regression, columns: Ints, work: Workspace) -> tuple[float, float, int]:
    """Fit these columns from the start, on an orthonormal basis unless there is a ridge.

    It returns a lower bound, the loss and the size of the basis. The coefficients in `work.beta`
    are those of `work.basis`, whose rows come from the columns in `work.kept`.
    """
    n, intercept = design.X.shape[1], int(design.family != COX)
    count = 0
    for k in range(-intercept, len(columns)):
        work.kept[count] = columns[k] if k >= 0 else len(design.X) - 1
        row = work.basis[count]
        copy(row, design.X[work.kept[count]], n)
        if design.ridge == 0:
            for other in range(2 * count):  # A second pass removes what rounding left.
                earlier = work.basis[other % count]
                overlap = weighted_dot(row, earlier, design.weights) / design.total_weight
                add_multiple(row, -overlap, earlier, n)
            left = weighted_dot(row, row, design.weights) / design.total_weight
            if left < ALIASED:
                continue
            for i in range(n):
                row[i] /= math.sqrt(left)
        work.columns[count] = count
        count += 1
    work.counter[0] += count * count * n // 4
    fill(work.beta, 0.0, count * len(design.Y))
    copy(work.beta, design.intercepts, len(design.intercepts))
    lower, loss, _ = minimise(design, work.basis, work.columns[:count], math.nan, 0.0, work)
    return lower, loss, count


@numeric_kernel
def fit_each(
    design: Regression, features: Ints, columns: Ints, work: Workspace, out: Floats
) -> None:
    """Set `out` to the loss of each of these features alone. `columns` counts from 0."""
    for j in features:
        out[j] = fit(design, columns[design.start[j] : design.start[j + 1]], work)[1]


@numeric_kernel
def loss_at(design: Regression, work: Workspace) -> float:
    """The loss at the linear predictor in `work.eta`, without the ridge."""
    return evaluate(design, work)
