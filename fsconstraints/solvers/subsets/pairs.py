"""Least squares: one vectorised pass that fills the last one or two places of a set."""

from __future__ import annotations

import math

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.linear.design import Regression
from fsconstraints.runtime.jit import numeric_step
from fsconstraints.solvers.subsets.levels import ROUNDING, gather, quadratic_form
from fsconstraints.solvers.subsets.state import (
    CROSS,
    ERROR,
    LOSS,
    PENDING,
    SOURCE,
    TARGET_ERROR,
    VARIANCE,
    Levels,
    NodeScratch,
)


@numeric_step
def gain_needed(levels: Levels, d: int, cutoff: float) -> float:
    """What the added features must explain for the loss to reach `cutoff`, less rounding."""
    numbers = levels.numbers[d]
    return float(numbers[LOSS] - cutoff - ROUNDING * numbers[TARGET_ERROR] ** 2 - 1e-13)


@numeric_step
def most_gain(
    design: Regression, levels: Levels, d: int, a: int, b: int, scratch: NodeScratch
) -> float:
    """What the features `a` and, unless it is -1, `b` explain at most. NaN if that is unclear."""
    vectors, count, outputs = levels.vectors[d], 0, len(design.Y)
    for j in (a, b):
        for column in range(design.start[j], design.start[j + 1] * (j >= 0)):
            scratch.positions[count], count = levels.place[d, column], count + 1
    positions, block = scratch.positions[:count], scratch.block
    gather(levels.covariance[levels.counts[d, SOURCE]], vectors, CROSS, outputs, positions, block)
    for i in range(count):
        for j in range(i):
            block[i, j] -= vectors[PENDING, positions[i]] * vectors[PENDING, positions[j]]
        error = vectors[ERROR, positions[i]]
        block[i, i] = vectors[VARIANCE, positions[i]] - count * ROUNDING * error * error
    return quadratic_form(block, count, outputs)


@numeric_step
def prepare(
    design: Regression, levels: Levels, d: int, width: int, gain: float, out: Floats
) -> None:
    """Set `out` to the candidates' variances and targets' covariances, scaled for `flagged`.

    Columns explain `gain` of one target exactly when their covariance, less the outer product of
    their covariances with the target over `gain`, is not positive definite. The first row of `out`
    gets the diagonal of that matrix.
    """
    vectors, scale = levels.vectors[d], 1 / math.sqrt(max(gain, 1e-300))
    for i in range(width):
        out[0, i] = out[1, i] = vectors[VARIANCE, i] - 2 * ROUNDING * vectors[ERROR, i] ** 2
    for k in range(len(design.Y)):
        for i in range(width):
            out[3 + k, i] = vectors[CROSS + k, i] * scale
            out[0, i] -= out[3 + k, i] * out[3 + k, i]
    for i in range(width):
        if not (out[0, i] > 0 and gain > 0):
            out[0, i] = -1.0


@numeric_step
def flagged(covariance: Floats, pending: Floats, scaled: Floats, a: int) -> int:
    """Count the earlier candidates that may explain enough together with candidate `a`.

    Row 2 of `scaled` gets a positive number for each of them.
    """
    left, variance, out, count = scaled[0], scaled[1], scaled[2], 0
    own, g = left[a], pending[a]
    if own < 0:
        for b in range(a):
            out[b] = 1.0
        return a
    if len(scaled) == 4:
        z, y = scaled[3], scaled[3, a]
        for b in range(a):
            entry = covariance[b] - g * pending[b] - y * z[b]
            out[b] = excess = entry * entry - own * left[b]
            count += excess > 0
        return count
    for b in range(a):
        out[b] = 0.0
    for k in range(3, len(scaled)):
        for b in range(a):
            out[b] += scaled[k, a] * scaled[k, b]
    for b in range(a):
        entry = covariance[b] - g * pending[b]
        excess = entry * (entry - 2 * out[b]) + variance[b] * (variance[a] - own)
        out[b] = excess = excess - variance[a] * left[b] if left[b] > 0 else 1.0
        count += excess > 0
    return count
