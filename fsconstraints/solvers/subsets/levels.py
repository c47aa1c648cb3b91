"""Taking and dropping candidate columns, each by a rank-one update.

A level holds the candidates' covariance given the chosen columns, and its inverse. Taking a column
changes the covariance and only shortens the inverse. Dropping one does the reverse.
"""

from __future__ import annotations

import math

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.linear.algebra import (
    add_multiple,
    backward,
    cholesky,
    copy,
    fill,
    forward,
    invert_factored,
    subtract_outer,
    swap_with_last,
)
from fsconstraints.evaluation.linear.design import ALIASED, Regression
from fsconstraints.runtime.jit import numeric_kernel, numeric_step
from fsconstraints.solvers.subsets.state import (
    ANCHOR,
    CROSS,
    DROPPED,
    ERROR,
    FLOOR,
    FRESH,
    INVERTED,
    LOSS,
    N_NUMBERS,
    PEAK,
    PENDING,
    PHASE,
    SOURCE,
    STALE,
    TARGET_ERROR,
    TESTED,
    VARIANCE,
    WIDTH,
    Levels,
)

JITTER = 2e-14
"""Added to a covariance before it is inverted. Bounds allow for it by `jitter_allowance`."""
ROUNDING = 1e-15


@numeric_step
def move_last(design: Regression, levels: Levels, d: int, position: int) -> None:
    """Exchange this candidate column with the last one."""
    last = levels.counts[d, WIDTH] - 1
    if position == last:
        return
    column, vectors = levels.column[d], levels.vectors[d]
    column[position], column[last] = column[last], column[position]
    levels.place[d, column[position]], levels.place[d, column[last]] = position, last
    for row in range(len(vectors)):
        vectors[row, position], vectors[row, last] = vectors[row, last], vectors[row, position]
    if len(design.gram):
        swap_with_last(levels.covariance[d], position, last)
    if levels.counts[d, INVERTED]:
        swap_with_last(levels.inverse[d], position, last)


@numeric_step
def drop(design: Regression, levels: Levels, d: int, position: int) -> None:
    """Remove a candidate column for good, which raises the floor."""
    move_last(design, levels, d, position)
    levels.counts[d, WIDTH] = last = levels.counts[d, WIDTH] - 1
    levels.numbers[d, TESTED] = math.nan
    levels.counts[d, DROPPED] += 1
    if levels.counts[d, INVERTED]:
        inverse, vectors, outputs = levels.inverse[d], levels.vectors[d], len(design.Y)
        row = inverse[last]
        for k in range(CROSS + outputs, CROSS + 2 * outputs):
            levels.numbers[d, FLOOR] += vectors[k, last] ** 2 / row[last]
            add_multiple(vectors[k], -vectors[k, last] / row[last], row, last)
        for i in range(last):
            add_multiple(inverse[i], -row[i] / row[last], row, i + 1)
            if not inverse[i, i] > 1e-6 * vectors[PEAK, i]:  # Too many digits have cancelled.
                levels.counts[d, INVERTED] = 0


@numeric_step
def take(design: Regression, levels: Levels, d: int, feature: int) -> None:
    """Set up the next level, which has this feature. Its matrices are left to `materialise`."""
    first, end = design.start[feature], design.start[feature + 1]
    move_last(design, levels, d, levels.place[d, first])
    width, counts = levels.counts[d, WIDTH], levels.counts[d + 1]
    counts[WIDTH], counts[PHASE], counts[SOURCE], counts[INVERTED] = width, FRESH, d, 0
    counts[ANCHOR], counts[DROPPED] = levels.counts[d, ANCHOR], levels.counts[d, DROPPED]
    copy(levels.numbers[d + 1], levels.numbers[d], N_NUMBERS)
    for row in range(levels.vectors.shape[1]):
        copy(levels.vectors[d + 1, row], levels.vectors[d, row], width)
    fill(levels.vectors[d + 1, PENDING], 0.0, width)
    for i in range(width):
        levels.column[d + 1, i] = levels.column[d, i]
        levels.place[d + 1, levels.column[d, i]] = i
    for column in range(first, end):
        if column > first:
            materialise(design, levels, d + 1)
            move_last(design, levels, d + 1, levels.place[d + 1, column])
        counts[WIDTH] -= 1
        if len(design.gram):
            _condition(design, levels, d + 1)


@numeric_step
def _condition(design: Regression, levels: Levels, d: int) -> None:
    """Regress the candidates and the targets on the column just past the last candidate."""
    width, vectors = levels.counts[d, WIDTH], levels.vectors[d]
    pending, variance, error = vectors[PENDING], vectors[VARIANCE], vectors[ERROR]
    source, scale = levels.covariance[levels.counts[d, SOURCE], width], variance[width] ** -0.5
    amplified = scale * error[width]
    for i in range(width):
        pending[i] = source[i] * scale
        variance[i] -= pending[i] * pending[i]
        error[i] += abs(pending[i]) * amplified
    for k in range(CROSS, CROSS + len(design.Y)):
        explained = vectors[k, width] * scale
        add_multiple(vectors[k], -explained, pending, width)
        levels.numbers[d, LOSS] -= explained * explained
        levels.numbers[d, TARGET_ERROR] += abs(explained) * amplified
    levels.counts[d, STALE] = 1
    for i in range(width):
        if variance[i] < ALIASED / 2:
            materialise(design, levels, d)
            _blank(design, levels, d, i)


@numeric_step
def _blank(design: Regression, levels: Levels, d: int, position: int) -> None:
    """Make a column that the chosen ones span into one that is unrelated to everything."""
    matrix, vectors = levels.covariance[d], levels.vectors[d]
    fill(matrix[position], 0.0, position)
    for i in range(position + 1, levels.counts[d, WIDTH]):
        matrix[i, position] = 0
    matrix[position, position] = vectors[VARIANCE, position] = vectors[ERROR, position] = 1
    for k in range(CROSS, CROSS + len(design.Y)):
        vectors[k, position] = 0
    levels.counts[d, INVERTED] = 0


@numeric_step
def materialise(design: Regression, levels: Levels, d: int) -> None:
    """Compute the level's own matrices, which `take` put off. The last pass needs none."""
    counts = levels.counts[d]
    width, source, pending = counts[WIDTH], counts[SOURCE], levels.vectors[d, PENDING]
    if len(design.gram) and (source != d or counts[STALE]):
        subtract_outer(levels.covariance[source], pending, 1.0, width, levels.covariance[d])
        fill(pending, 0.0, width)
    if source != d and levels.counts[source, INVERTED]:
        counts[INVERTED] = 1
        for i in range(width):
            copy(levels.inverse[d, i], levels.inverse[source, i], i + 1)
    counts[SOURCE], counts[STALE] = d, 0


@numeric_kernel
def invert(design: Regression, levels: Levels, d: int, spare: Floats) -> None:
    """Fit all candidates by least squares, from the covariance."""
    width, vectors, outputs = levels.counts[d, WIDTH], levels.vectors[d], len(design.Y)
    inverse = levels.inverse[d]
    cholesky(levels.covariance[d], width, JITTER, inverse)
    levels.numbers[d, FLOOR] = levels.numbers[d, LOSS]
    for k in range(CROSS + outputs, CROSS + 2 * outputs):
        copy(vectors[k], vectors[k - outputs], width)
        levels.numbers[d, FLOOR] -= forward(inverse, vectors[k], width)
        backward(inverse, vectors[k], width)
    invert_factored(inverse, width, spare)
    for i in range(width):
        vectors[PEAK, i] = inverse[i, i]
    levels.counts[d, INVERTED] = 1


@numeric_step
def jitter_allowance(design: Regression, levels: Levels, d: int) -> float:
    """By how much jitter and rounding can have raised the floor."""
    width, vectors, outputs = levels.counts[d, WIDTH], levels.vectors[d], len(design.Y)
    total = 0.0
    for k in range(CROSS + outputs, CROSS + 2 * outputs):
        for i in range(width):
            total += vectors[k, i] ** 2 * (8 * JITTER + ROUNDING * vectors[ERROR, i] ** 2)
    return float(total + ROUNDING * levels.numbers[d, TARGET_ERROR] ** 2 + 1e-11)


@numeric_step
def quadratic_form(block: Floats, count: int, outputs: int) -> float:
    """Sum `v' M^-1 v` over the rows `v` that follow the matrix M, which is overwritten.

    It is NaN if M is not clearly positive definite.
    """
    for i in range(count):
        row = block[i]
        pivot = row[i] - forward(block, row, i)
        row[i] = math.sqrt(pivot) if pivot > 1e-9 * row[i] else math.nan
    total = 0.0
    for k in range(count, count + outputs):
        total += forward(block, block[k], count)
    return total


@numeric_step
def gather(
    matrix: Floats, vectors: Floats, first: int, outputs: int, positions: Ints, block: Floats
) -> None:
    """Copy the matrix at these positions into `block`, and below it some rows of `vectors`."""
    for a in range(len(positions)):
        i = positions[a]
        for b in range(a + 1):
            block[a, b] = matrix[max(i, positions[b]), min(i, positions[b])]
        for k in range(outputs):
            block[len(positions) + k, a] = vectors[first + k, i]
