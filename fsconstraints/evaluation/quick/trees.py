"""Gradient boosting of squared error on binned columns, in one compiled call.

LightGBM would do the same job, but spends more time setting up a fit of a few columns than this
takes in all, and needs a tree for each class where one tree here serves all outputs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.runtime.jit import lean_kernel, lean_step

BINS = 32
"""Bin 0 holds the gaps."""

Bytes = NDArray[np.uint8]


class Growth(NamedTuple):
    """How the trees are grown."""

    trees: int
    depth: int
    rate: float
    penalty: float
    """Rows of weight that shrink each leaf towards 0."""
    columns: int
    """Each tree draws this many columns."""


class _Room(NamedTuple):
    drawn: Bytes
    """The bins of a tree's columns, by row."""
    node: Bytes
    residuals: Floats
    """By row, the weight and then the weighted residual of each output."""
    histograms: Floats
    splits: Ints
    """By node: the place of its column, the last bin that goes left, and whether gaps go right."""
    sums: Floats
    """By node, as `residuals`."""
    left: Floats


def boost(
    bins: Bytes,
    columns: Ints,
    rows: Ints,
    n_train: int,
    Y: Floats,
    weights: Floats,
    growth: Growth,
) -> tuple[Floats, Floats]:
    """Fit `Y`, which has a row for each of the first `n_train` of `rows`, on these rows of `bins`.

    Return the predictions for the remaining `rows`, and each column's gain.
    """
    width, outputs, nodes = min(growth.columns, len(columns)), Y.shape[1], 2**growth.depth
    draws = np.arange(len(columns))[None]
    if width < len(columns):
        rng, rounds = np.random.default_rng(0), -(-growth.trees * width // len(columns))
        dealt = np.concatenate([rng.permutation(len(columns)) for _ in range(rounds)])
        draws = dealt[: growth.trees * width].reshape(growth.trees, width)
    mean = weights @ Y / (weights.sum() or 1)
    room = _Room(
        np.empty((len(rows), width), np.uint8),
        np.empty(len(rows), np.uint8),
        np.column_stack([weights, (Y - mean) * weights[:, None]]),
        np.empty((nodes // 2, width * BINS * (outputs + 1))),
        np.empty((nodes // 2, 3), np.int64),
        np.empty((2 * nodes, outputs + 1)),
        np.empty(outputs + 1),
    )
    predicted, gains = np.tile(mean, (len(rows) - n_train, 1)), np.zeros(len(columns))
    _boost(bins, columns, rows, draws, growth, room, predicted, gains)
    return predicted, gains / (weights.sum() or 1)


@lean_kernel
def _boost(
    bins: Bytes,
    columns: Ints,
    rows: Ints,
    draws: Ints,
    growth: Growth,
    room: _Room,
    predicted: Floats,
    gains: Floats,
) -> None:
    drawn, node, residuals, sums = room.drawn, room.node, room.residuals, room.sums
    n_train, size = residuals.shape
    for tree in range(growth.trees):
        draw = draws[tree % len(draws)]
        for place in range(len(draw) if tree < len(draws) else 0):
            own = bins[columns[draw[place]]]
            for i in range(len(rows)):
                drawn[i, place] = own[rows[i]]
        for i in range(len(rows)):
            node[i] = 0
        for level in range(growth.depth):
            _count(room, 1 << level)
            for at in range(1 << level):
                gain = _split(room, at, (1 << level) + at, growth.penalty)
                gains[draw[room.splits[at, 0]]] += gain
            for i in range(len(rows)):
                place, last, gaps_right = (
                    room.splits[node[i], 0],
                    room.splits[node[i], 1],
                    room.splits[node[i], 2],
                )
                own_bin = drawn[i, np.uint32(place)]
                node[i] = 2 * node[i] + ((own_bin > last) | ((own_bin == 0) & (gaps_right == 1)))
        leaves = sums[1 << growth.depth :]
        for leaf in range(1 << growth.depth):
            for k in range(1, size):
                leaves[leaf, k] *= growth.rate / (leaves[leaf, 0] + growth.penalty)
        for k in range(1, size):
            for i in range(n_train):
                residuals[i, k] -= residuals[i, 0] * leaves[node[i], k]
            for i in range(len(predicted)):
                predicted[i, k - 1] += leaves[node[n_train + i], k]


@lean_step
def _count(room: _Room, n_nodes: int) -> None:
    """Sum the weights and residuals by node, column and bin."""
    (n_train, size), width = room.residuals.shape, room.drawn.shape[1]
    for at in range(n_nodes):
        for k in range(room.histograms.shape[1]):
            room.histograms[at, k] = 0
    for i in range(n_train):
        counts, own, row = room.histograms[room.node[i]], room.drawn[i], room.residuals[i]
        if size == 2:
            weight, residual = row[0], row[1]
            for place in range(width):
                cell = np.uint64(2 * (place * BINS + own[place]))
                old_weight, old_residual = counts[cell], counts[cell + np.uint64(1)]
                counts[cell], counts[cell + np.uint64(1)] = (
                    old_weight + weight,
                    old_residual + residual,
                )
        else:
            for place in range(width):
                cells = counts[size * (place * BINS + own[place]) :]
                for k in range(size):
                    cells[k] += row[k]


@lean_step
def _split(room: _Room, at: int, number: int, penalty: float) -> float:
    """Choose a node's best split, and return its gain. Nodes are numbered from 1, as in a heap."""
    counts, total, left, size = room.histograms[at], room.sums[number], room.left, len(room.left)
    for k in range(size):
        total[k] = 0
        for own in range(BINS):
            total[k] += counts[own * size + k]
        room.sums[2 * number, k], room.sums[2 * number + 1, k] = total[k], 0
    best = 1e-12
    for k in range(1, size):
        best += total[k] * total[k] / (total[0] + penalty)
    whole = best
    room.splits[at, 0], room.splits[at, 1], room.splits[at, 2] = 0, BINS, 0
    for place in range(room.drawn.shape[1] if total[0] > 4 else 0):
        first = place * BINS * size
        for gaps_right in range(1 + (counts[first] > 0)):
            for k in range(size):
                left[k] = 0
            for last in range(gaps_right, BINS - 1):
                cells = counts[first + last * size :]
                if cells[0] == 0:
                    continue
                on_left = on_right = 0.0
                left[0] += cells[0]
                for k in range(1, size):
                    left[k] += cells[k]
                    on_left += left[k] * left[k]
                    on_right += (total[k] - left[k]) ** 2
                low, high = left[0] + penalty, total[0] - left[0] + penalty
                if on_left * high + on_right * low > best * low * high * (1 + 1e-9):
                    best = on_left / low + on_right / high
                    room.splits[at, 0], room.splits[at, 1], room.splits[at, 2] = (
                        place,
                        last,
                        gaps_right,
                    )
                    for k in range(size):
                        room.sums[2 * number, k] = left[k]
                        room.sums[2 * number + 1, k] = total[k] - left[k]
    return best - whole
