"""Boosted trees on bins, grown in all folds together until their held-out loss stops falling.

The splits are those of the quick trees that score sets. Here they take Newton steps on the log
loss or the squared error, and are kept, so that the mean over the folds can predict new cases.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.splits import Split
from fsconstraints.evaluation.quick.trees import BINS, Bytes, Growth, Room, room_for, split_level
from fsconstraints.evaluation.trees import Trees
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.jit import numeric_kernel, numeric_step

_ROUND = 6
"""The loss is checked after every so many trees."""
_LEAST_PROGRESS = 0.001
_CURVATURE = 16.0
"""Scales the log loss, so that the least weight of a node that splits suits rare classes."""
_LONGEST_STEP = 4.0


def as_values(bins: Bytes) -> Floats:
    """Return bins as the input of `Trees`, for which a gap is NaN."""
    return np.where(bins == 0, np.nan, bins)


def boost_in_folds(
    bins: Bytes,
    Y: Floats,
    weights: Floats,
    start: Floats,
    folds: Sequence[Split],
    growth: Growth,
    clock: Clock,
    is_class: bool,
) -> tuple[Trees, Floats]:
    """Return the mean of the folds' trees, and what the trees add to `start` out of fold.

    For classes, `Y` has a flag for each class, or one for the second of two, and sums are logits.
    """
    width, outputs, nodes = bins.shape[1], Y.shape[1], 2**growth.depth
    most = growth.trees // _ROUND * _ROUND if width else 0
    splits = np.zeros((most, len(folds), nodes - 1, 3), np.int64)
    leaves, added = np.zeros((most, len(folds), nodes, outputs)), np.zeros(Y.shape)
    states = []
    for train, test in folds if most else ():
        rows = np.concatenate([train, test])
        room = room_for(len(rows), width, np.empty((len(train), outputs + 1)), growth)
        room.drawn[:] = bins[rows]
        sums, curvatures = np.tile(start, (len(rows), 1)), np.empty((len(rows), outputs))
        states.append((Y[rows], weights[rows], sums, curvatures, room))
    best, kept, draw, gains = np.inf, 0, np.arange(width), np.zeros(width)
    for first in range(0, most + 1 if most else 0, _ROUND):
        loss = sum(
            _held_out_loss(*state[:3], len(state[4].residuals), is_class) for state in states
        )
        if loss >= best:
            break
        for (train, test), state in zip(folds, states, strict=True):
            added[test] = state[2][len(train) :] - start
        slowed, best, kept = loss > best * (1 - _LEAST_PROGRESS), loss, first
        if slowed or first == most or (first and clock.expired):
            break
        for tree in range(first, first + _ROUND):
            for k, state in enumerate(states):
                _grow(*state, is_class, growth, draw, gains, splits[tree, k], leaves[tree, k])
    return _as_trees(splits[:kept], leaves[:kept] / len(folds)), added


def _held_out_loss(Y: Floats, weights: Floats, sums: Floats, n_train: int, is_class: bool) -> float:
    Y, weights, sums = Y[n_train:], weights[n_train:], sums[n_train:]
    if not is_class:
        return float((weights[:, None] * (Y - sums) ** 2).sum())
    odds = np.exp(sums).sum(axis=1) + (Y.shape[1] == 1)
    return float(weights @ np.log(odds) - (weights[:, None] * Y * sums).sum())


def _as_trees(splits: Ints, leaves: Floats) -> Trees:
    """Convert complete trees, whose nodes are numbered as in a heap, and skip their idle splits."""
    n_splits, outputs = splits.shape[2], leaves.shape[3]
    splits, leaves = splits.reshape(-1, n_splits, 3), leaves.reshape(-1, outputs)
    n, is_real = len(splits), splits[:, :, 1] < BINS
    links = np.empty((n, 2 * n_splits + 1), np.int64)
    links[:, n_splits:] = ~np.arange(len(leaves)).reshape(n, n_splits + 1)
    links[:, :n_splits] = np.cumsum(is_real).reshape(n, n_splits) - 1
    for node in reversed(range(n_splits)):  # An idle split sends every row to the left.
        np.copyto(links[:, node], links[:, 2 * node + 1], where=~is_real[:, node])
    links32: NDArray[np.int32] = links.astype(np.int32)
    column, last, gaps_right = splits[is_real].T
    return Trees(
        links32[:, 0].copy(),
        np.zeros(n, np.int32),
        outputs,
        column.astype(np.int32),
        last.astype(np.float64),
        gaps_right == 0,
        links32[:, 1:].reshape(n, n_splits, 2)[is_real],
        leaves.astype(np.float32),
    )


@numeric_kernel
def _grow(
    Y: Floats,
    weights: Floats,
    sums: Floats,
    curvatures: Floats,
    room: Room,
    is_class: bool,
    growth: Growth,
    draw: Ints,
    gains: Floats,
    splits: Ints,
    leaves: Floats,
) -> None:
    """Grow one tree, write it to `splits` and `leaves`, and add it to `sums`."""
    node, n_train, outputs = room.node, len(room.residuals), Y.shape[1]
    _derivatives(Y, weights, sums, is_class, room.residuals, curvatures)
    for i in range(len(node)):
        node[i] = 0
    for level in range(growth.depth):
        split_level(room, level, growth.penalty, draw, gains)
        for at in range(1 << level):
            for k in range(3):
                splits[(1 << level) - 1 + at, k] = room.splits[at, k]
    for i in range(n_train):
        for k in range(outputs):
            leaves[node[i], k] += curvatures[i, k]
    for leaf in range(len(leaves)):
        for k in range(outputs):
            step = room.sums[len(leaves) + leaf, k + 1] / (leaves[leaf, k] + growth.penalty)
            leaves[leaf, k] = growth.rate * min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
    for i in range(len(node)):
        for k in range(outputs):
            sums[i, k] += leaves[node[i], k]


@numeric_step
def _derivatives(
    Y: Floats, weights: Floats, sums: Floats, is_class: bool, residuals: Floats, curvatures: Floats
) -> None:
    """Set each output's gradient and curvature. The splits see only the mean curvature."""
    outputs = Y.shape[1]
    for i in range(len(residuals)):
        total, mean = 1.0 * (outputs == 1), 0.0
        weight = weights[i] * (_CURVATURE if is_class else 1.0)
        for k in range(outputs if is_class else 0):
            curvatures[i, k] = np.exp(sums[i, k])
            total += curvatures[i, k]
        for k in range(outputs):
            predicted = curvatures[i, k] / total if is_class else sums[i, k]
            curvatures[i, k] = weight * (predicted * (1 - predicted) if is_class else 1.0)
            residuals[i, k + 1] = weight * (Y[i, k] - predicted)
            mean += curvatures[i, k]
        residuals[i, 0] = mean / outputs
