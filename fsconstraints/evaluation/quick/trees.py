"""Gradient boosting of squared error on binned columns, in one compiled call.

LightGBM would do the same job, but spends more time setting up a fit of a few columns than this
takes in all, and needs a tree for each class where one tree here serves all outputs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.linear.algebra import fill
from fsconstraints.runtime.jit import numeric_kernel, numeric_step
from fsconstraints.runtime.vectors import add_pair

BINS = 32
"""Bin 0 holds the gaps."""

_FEWEST_TO_SPLIT = 10
_ROWS_COPIED = 256
"""So many rows of a tree's columns stay in the processor's fastest cache."""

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


class Room(NamedTuple):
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
    values: Floats
    """Rows of one number for each bin."""
    counted: Bytes
    """By node, whether its rows are counted."""
    listed: NDArray[np.uint32]


def room_for(n_rows: int, width: int, residuals: Floats, growth: Growth) -> Room:
    """Allocate all that a tree needs. `residuals` has the training rows, which come first."""
    (n_train, size), nodes = residuals.shape, 2**growth.depth
    return Room(
        np.empty((n_rows, width), np.uint8),
        np.empty(n_rows, np.uint8),
        residuals,
        np.empty((nodes, width * BINS * size)),
        np.empty((nodes // 2, 3), np.int64),
        np.zeros((2 * nodes, size)),
        np.empty((4, BINS)),
        np.empty(nodes, np.uint8),
        np.empty(n_train + 1, np.uint32),
    )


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
    width = min(growth.columns, len(columns))
    draws = np.arange(len(columns))[None]
    if width < len(columns):
        rng, rounds = np.random.default_rng(0), -(-growth.trees * width // len(columns))
        dealt = np.concatenate([rng.permutation(len(columns)) for _ in range(rounds)])
        draws = dealt[: growth.trees * width].reshape(growth.trees, width)
    mean = weights @ Y / (weights.sum() or 1)
    room = room_for(
        len(rows), width, np.column_stack([weights, (Y - mean) * weights[:, None]]), growth
    )
    predicted, gains = np.tile(mean, (len(rows) - n_train, 1)), np.zeros(len(columns))
    _boost(bins, columns, rows, draws, growth, room, predicted, gains)
    return predicted, gains / (weights.sum() or 1)


@numeric_kernel
def _boost(
    bins: Bytes,
    columns: Ints,
    rows: Ints,
    draws: Ints,
    growth: Growth,
    room: Room,
    predicted: Floats,
    gains: Floats,
) -> None:
    drawn, node, residuals, sums = room.drawn, room.node, room.residuals, room.sums
    n_train, size = residuals.shape
    for tree in range(growth.trees):
        draw = draws[tree % len(draws)]
        for first in range(0, len(rows) if tree < len(draws) else 0, _ROWS_COPIED):
            some, copies = rows[first : first + _ROWS_COPIED], drawn[first:]
            for place in range(len(draw)):
                own = bins[columns[draw[place]]]
                for i in range(len(some)):
                    copies[i, place] = own[np.uint64(some[i])]
        for i in range(len(rows)):
            node[i] = 0
        for level in range(growth.depth):
            split_level(room, level, growth.penalty, draw, gains)
        leaves = sums[1 << growth.depth :]
        for leaf in range(1 << growth.depth):
            for k in range(1, size):
                leaves[leaf, k] *= growth.rate / (leaves[leaf, 0] + growth.penalty)
        for k in range(1, size):
            for i in range(n_train):
                residuals[i, k] -= residuals[i, 0] * leaves[node[i], k]
            for i in range(len(predicted)):
                predicted[i, k - 1] += leaves[node[n_train + i], k]


@numeric_step
def split_level(room: Room, level: int, penalty: float, draw: Ints, gains: Floats) -> None:
    """Split each node of one level, move the rows down, and add to the drawn columns' gains."""
    drawn, node = room.drawn, room.node
    _count(room, 1 << level)
    for at in range(1 << level):
        gain = _split(room, at, (1 << level) + at, penalty)
        gains[draw[room.splits[at, 0]]] += gain
    for i in range(len(node)):
        place, last, gaps_right = (
            room.splits[node[i], 0],
            room.splits[node[i], 1],
            room.splits[node[i], 2],
        )
        own_bin = drawn[i, np.uint32(place)]
        node[i] = 2 * node[i] + ((own_bin > last) | ((own_bin == 0) & (gaps_right == 1)))


@numeric_step
def _count(room: Room, first: int) -> None:
    """Sum the weights and residuals by column and bin, for the nodes from `first` to twice that.

    Of two siblings only the lighter is counted. The other is what that leaves of their parent.
    """
    (n_train, size), width, histograms = room.residuals.shape, room.drawn.shape[1], room.histograms
    counted, listed, n_listed = room.counted, room.listed, 0
    for number in range(first, 2 * first):
        own, other = room.sums[number, 0], room.sums[number ^ 1, 0]
        counted[number - first] = first == 1 or own < other or (own == other and number % 2 == 0)
        fill(histograms[number], 0.0, histograms.shape[1] * counted[number - first])
    for i in range(n_train):
        listed[n_listed] = i
        n_listed += counted[room.node[i]]
    for i in listed[:n_listed]:
        counts, bins, row = histograms[first + room.node[i]], room.drawn[i], room.residuals[i]
        if size == 2:
            weight, residual = row[0], row[1]
            for place in range(width):
                add_pair(counts, 2 * (place * BINS + bins[place]), weight, residual)
        else:
            for place in range(width):
                cell = size * (place * BINS + bins[place])
                for k in range(size // 2):
                    add_pair(counts, cell + 2 * k, row[2 * k], row[2 * k + 1])
                if size % 2:
                    counts[np.uint64(cell + size - 1)] += row[np.uint64(size - 1)]
    for number in range(first, 2 * first):
        counts, parent, sibling = (
            histograms[number],
            histograms[number // 2],
            histograms[number ^ 1],
        )
        for k in range(0 if counted[number - first] else len(counts)):
            counts[k] = parent[k] - sibling[k]


@numeric_step
def _split(room: Room, at: int, number: int, penalty: float) -> float:
    """Choose a node's best split, and return its gain. Nodes are numbered from 1, as in a heap."""
    counts, total, size = room.histograms[number], room.sums[number], room.sums.shape[1]
    whole, chosen, left = 0.0, room.splits[at], room.sums[2 * number]
    for k in range(size):
        total[k] = 0
        for own in range(BINS):
            total[k] += counts[own * size + k]
        whole += (k > 0) * total[k] * total[k] / (total[0] + penalty)
    best, chosen[0], chosen[1], chosen[2] = whole + 1e-12, 0, BINS, 0
    for place in range(room.drawn.shape[1] if total[0] > _FEWEST_TO_SPLIT else 0):
        cells = counts[place * BINS * size :]
        for gaps_right in range(1 + (cells[0] > 1e-9)):
            _split_values(cells, total, gaps_right, penalty, room.values)
            values, needed, better = room.values[0], best * (1 + 1e-6), 0
            for last in range(BINS):
                better += values[last] > needed
            for last in range(BINS if better else 0):
                if values[last] > best * (1 + 1e-6):
                    best, chosen[0], chosen[1], chosen[2] = values[last], place, last, gaps_right
    for k in range(size):
        left[k] = 0
        for own in range(chosen[2], min(chosen[1] + 1, BINS)):
            left[k] += counts[(chosen[0] * BINS + own) * size + k]
        room.sums[2 * number + 1, k] = total[k] - left[k]
    return float(best - whole)


@numeric_step
def _split_values(cells: Floats, total: Floats, first: int, penalty: float, out: Floats) -> None:
    """Set `out[0]` to the worth of sending the bins from `first` up to each one to the left."""
    values, on_right, weights, sums, size = out[0], out[1], out[2], out[3], len(total)
    weight, running = -first * cells[0], -first * cells[1]
    for last in range(BINS):
        weight, running = weight + cells[last * size], running + cells[last * size + 1]
        weights[last], values[last] = weight, running * running
        on_right[last] = (total[1] - running) * (total[1] - running)
    for k in range(2, size):
        running = -first * cells[k]
        for last in range(BINS):
            sums[last] = running = running + cells[last * size + k]
        for last in range(BINS):
            values[last] += sums[last] * sums[last]
            on_right[last] += (total[k] - sums[last]) * (total[k] - sums[last])
    whole = total[0] + penalty
    for last in range(BINS):
        low, high = weights[last] + penalty, whole - weights[last]
        values[last] = (values[last] * high + on_right[last] * low) / (low * high)
