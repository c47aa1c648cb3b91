"""Bounds that need Newton's method: for all remaining columns, and for one more than the chosen."""

from __future__ import annotations

import math

from fsconstraints.evaluation.linear.algebra import (
    add_multiple,
    backward,
    cholesky,
    combine,
    copy,
    dot,
    fill,
    forward,
    invert_factored,
)
from fsconstraints.evaluation.linear.design import COX, LOGISTIC, Regression, Workspace
from fsconstraints.evaluation.linear.families import add_curvature, dual_gap, set_risk_means
from fsconstraints.evaluation.linear.newton import minimise, pinned_gap
from fsconstraints.runtime.jit import numeric_step
from fsconstraints.solvers.subsets.state import (
    ANCHOR,
    CERTAIN,
    CROSS,
    FEATURE,
    FLOOR,
    INVERTED,
    LOSS,
    PEAK,
    PENDING,
    REFITTED,
    TESTED,
    VARIANCE,
    WIDTH,
    Levels,
    NodeScratch,
)

_ROUGHLY = 0.02
"""A Newton decrement at which a fit is good enough to rank and bound its neighbours."""


@numeric_step
def chosen_columns(design: Regression, levels: Levels, d: int, work: Workspace) -> int:
    """List the intercept and the chosen columns in `work.columns`, and count them."""
    count = int(design.family != COX)
    work.columns[0] = len(design.X) - 1
    for level in range(d):
        j = levels.counts[level, FEATURE]
        for column in range(design.start[j], design.start[j + 1]):
            work.columns[count], count = column, count + 1
    return count


@numeric_step
def fit_chosen(design: Regression, levels: Levels, d: int, work: Workspace) -> bool:
    """Roughly fit the chosen features. Say whether the workspace holds that fit's Newton step."""
    size = chosen_columns(design, levels, d, work) * len(design.Y)
    copy(work.beta, levels.own[d], size)
    columns = work.columns[: size // len(design.Y)]
    tolerance = 0.0 if levels.convexity else _ROUGHLY / design.total_rows
    _, loss, current = minimise(design, design.X, columns, math.nan, tolerance * design.null, work)
    levels.numbers[d, LOSS] = loss
    copy(levels.own[d], work.beta, size)
    return bool(current)


@numeric_step
def score_candidates(
    design: Regression, levels: Levels, d: int, cutoff: float, scratch: NodeScratch, work: Workspace
) -> None:
    """Fit the chosen features, and take one Newton step with each candidate column added.

    The row CROSS gets each column's score and VARIANCE its information. PENDING gets a lower
    bound on its loss where that exceeds `cutoff`, and otherwise 0.
    """
    current = fit_chosen(design, levels, d, work)
    (outputs, n), width, vectors = design.Y.shape, levels.counts[d, WIDTH], levels.vectors[d]
    count, candidates = chosen_columns(design, levels, d, work), levels.column[d, :width]
    work.counter[0] += width * n * outputs // 4
    for i in range(width):
        vectors[VARIANCE, i], vectors[PENDING, i] = design.total_weight, 0.0
        for k in range(outputs if outputs > 1 or not current else 0):
            vectors[CROSS + k, i] = dot(design.X[candidates[i]], work.residual[k], n)
    if outputs > 1 or not current:
        return
    chosen, borders = work.columns[:count], scratch.borders
    set_risk_means(design, design.X, candidates, work)
    for i in range(width):
        fill(borders[i], 0.0, count)
    add_curvature(design, design.X, candidates, chosen, False, work, borders)
    loss, decrement = levels.numbers[d, LOSS], dot(work.gradient, work.step, count)
    moved, curvature, residual, factors = 0.0, work.curvature, work.residual[0], work.spare
    for k in range(count):
        moved += abs(work.step[k]) * design.ranges[chosen[k]]
    for i in range(width):
        x, means, border = design.X[candidates[i]], work.risk_means[candidates[i]], borders[i]
        own, score = -dot(means, means, len(work.ones)), 0.0
        for row in range(n):
            own, score = own + x[row] * x[row] * curvature[row], score + x[row] * residual[row]
        copy(work.pinned[0, count], border, count)
        work.pinned[0, count, count] = own + design.ridge
        work.pinned[0, count + 1, count] = score
        score -= dot(border, work.step, count)
        information = own + design.ridge - forward(work.factor, border, count)
        information = max(information, 0.0) + 1e-13 * design.total_weight
        vectors[CROSS, i], vectors[VARIANCE, i] = score, information
        step = score / information
        total = decrement + score * step
        if loss - total / 2 > cutoff and information > 1e-9 * own:
            backward(work.factor, border, count)
            swing = moved + abs(step) * design.ranges[candidates[i]]
            for k in range(count):
                swing += abs(step * border[k]) * design.ranges[chosen[k]]
            if swing <= 1 and loss - total * (1 + swing) / 2 > cutoff:  # No row needs a look.
                vectors[PENDING, i] = loss - total * (1 + swing) / 2
                continue
            for k in range(count):
                factors[k] = work.step[k] - step * border[k]
            work.columns[count], factors[count] = candidates[i], step
            change, far = work.pinned_change[0], 0
            combine(change, design.X, work.columns[: count + 1], factors, 1)
            work.counter[0] += count * n // 12
            if design.family == COX and loss - total > cutoff:
                for row in range(n):
                    far += not abs(change[row]) <= 0.5
                if not far:  # No two rows move apart by more than 1.
                    vectors[PENDING, i] = loss - total
                    continue
            gap = dual_gap(design, work.pinned_change, total, work)
            if gap == math.inf and design.family == LOGISTIC:
                for k in range(count):
                    copy(work.pinned[0, k], work.hessian[k], k + 1)
                copy(work.pinned[0, count + 1], work.gradient, count)
                gap = pinned_gap(design, design.X, work.columns[: count + 1], loss - cutoff, work)
            vectors[PENDING, i] = loss - gap


@numeric_step
def may_reach(
    design: Regression, levels: Levels, d: int, feature: int, cutoff: float, work: Workspace
) -> bool:
    """Whether the chosen features and this one, unless it is -1, may have a loss of `cutoff`."""
    count, outputs = chosen_columns(design, levels, d, work), len(design.Y)
    copy(work.beta, levels.own[d], count * outputs)
    for column in range(design.start[feature], design.start[feature + 1] * (feature >= 0)):
        fill(work.beta[count * outputs :], 0.0, outputs)
        work.columns[count], count = column, count + 1
    return bool(minimise(design, design.X, work.columns[:count], cutoff, 0.0, work)[0] <= cutoff)


@numeric_step
def refit_all(design: Regression, levels: Levels, d: int, cutoff: float, work: Workspace) -> None:
    """Fit the chosen columns with all candidates, far enough to compare the loss with `cutoff`.

    If that does not rule the level out, its inverse and floor become those of the fit's quadratic
    approximation, which predicts when the next fit is worth making.
    """
    outputs, width, numbers = len(design.Y), levels.counts[d, WIDTH], levels.numbers[d]
    first = chosen_columns(design, levels, d, work)
    for i in range(width):
        work.columns[first + i] = levels.column[d, i]
    columns, size = work.columns[: first + width], (first + width) * outputs
    _warm_start(design, levels, levels.counts[d, ANCHOR], size, work)
    tolerance = _ROUGHLY / design.total_rows * design.null
    lower, loss, current = 0.0, 0.0, False
    if levels.counts[d, INVERTED]:
        lower, loss, current = minimise(design, design.X, columns, cutoff, 0.0, work)
        numbers[CERTAIN] = max(numbers[CERTAIN], lower)
        if lower > cutoff:
            return
    if not current:  # One more Hessian, or for the first fit as many as it takes.
        enough = math.inf if levels.counts[d, INVERTED] else tolerance
        lower, loss, current = minimise(design, design.X, columns, math.nan, enough, work)
    numbers[TESTED] = cutoff
    if not current:
        levels.counts[d, INVERTED] = 0
        return
    decrement = dot(work.gradient, work.step, size)
    lower = max(lower, loss - dual_gap(design, work.change, decrement, work))
    numbers[CERTAIN] = max(numbers[CERTAIN], lower)
    numbers[FLOOR] = numbers[REFITTED] = max(loss - decrement / 2, 0.0)
    add_multiple(work.beta, 1.0, work.step, size)
    _keep_anchor(design, levels, d, size, work)
    invert_factored(work.factor, size, work.spare)
    work.counter[0] += size * size * size // 8
    inverse, vectors = levels.inverse[d], levels.vectors[d]
    for i in range(width):
        at = (first + i) * outputs
        for j in range(i):  # With several outputs, each column is judged on its own.
            inverse[i, j] = 2 * work.factor[at, first + j] if outputs == 1 else 0.0
        vectors[PEAK, i] = inverse[i, i] = 2 * work.factor[at, at]
        for k in range(outputs):
            ratio = work.factor[at, at] / work.factor[at + k, at + k]
            vectors[CROSS + outputs + k, i] = work.beta[at + k] * math.sqrt(ratio)
    levels.counts[d, INVERTED] = 1


@numeric_step
def _keep_anchor(design: Regression, levels: Levels, d: int, size: int, work: Workspace) -> None:
    levels.counts[d, ANCHOR] = d
    hessian, score = levels.anchor_hessian[d], levels.anchor_score[d]
    for i in range(size // len(design.Y)):
        levels.anchor_place[d, work.columns[i]] = i
    for i in range(size):
        copy(hessian[i], work.hessian[i], i + 1)
        score[i] = dot(hessian[i], work.beta, i + 1)
        add_multiple(score, work.beta[i], hessian[i], i)


@numeric_step
def _warm_start(
    design: Regression, levels: Levels, anchor: int, size: int, work: Workspace
) -> None:
    """Minimise the anchor's quadratic approximation over the columns that are left."""
    outputs = len(design.Y)
    if anchor < 0:
        fill(work.beta, 0.0, size)
        copy(work.beta, design.intercepts, len(design.intercepts))
        return
    place, hessian = levels.anchor_place[anchor], levels.anchor_hessian[anchor]
    for i in range(size):
        a = work.listed[i] = place[work.columns[i // outputs]] * outputs + i % outputs
        work.beta[i] = levels.anchor_score[anchor, a]
        for j in range(i + 1):
            b = work.listed[j]
            work.factor[i, j] = hessian[max(a, b), min(a, b)]
    cholesky(work.factor, size, 1e-9 * design.total_weight, work.factor)
    forward(work.factor, work.beta, size)
    backward(work.factor, work.beta, size)
    work.counter[0] += size * size * (size + 60) // 20
