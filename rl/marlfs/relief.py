"""A Relief filter: which features set a row further from other classes than from its own.

Unlike gain and mutual information, it looks at all features at once, close to each row.
"""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.association import centred
from fsconstraints.data.dataset import Dataset

_ROWS = 500
_NEIGHBOURS = 3
_ROUNDS = 4
_BINS = 4


def relief_weights(dataset: Dataset, features: Ints, start: Floats) -> Floats:
    """Each of these features' mean margin. A quantity is cut into four classes.

    Neighbours are found under the weights, from `start` on, and rows that are still close to
    another class count most.
    """
    rng = np.random.default_rng(dataset.random_state)
    rows = np.sort(rng.permutation(dataset.n_rows)[:_ROWS])
    values = np.nan_to_num(centred(dataset.table.take(rows).block(features))).T
    values = np.ascontiguousarray(values / (values.std(axis=0) + 1e-12), np.float32)
    categories, classes = dataset.table.levels[features] > 0, _classes(dataset, rows)
    same, count = classes[:, None] == classes, min(_NEIGHBOURS, len(rows) - 1)
    barred = [np.where(flags, np.inf, 0).astype(np.float32) for flags in (same, ~same)]

    def gaps(distances: Floats) -> Floats:
        nearest = np.argpartition(distances, count, axis=1)[:, :count]
        apart = np.abs(values[:, None] - values[nearest])
        apart[:, :, categories] = 2 * (apart[:, :, categories] > 0)
        return np.asarray(apart.mean(axis=1), np.float64)

    weights = _mean_one(start) + 0.3
    for _ in range(_ROUNDS):
        scaled = values * np.sqrt(weights, dtype=np.float32)
        distances = (scaled * scaled).sum(axis=1) - 2 * scaled @ scaled.T
        np.fill_diagonal(distances, np.inf)
        margins = gaps(distances + barred[0]) - gaps(distances + barred[1])
        total = margins @ weights
        difficulty = 1 - np.tanh(total / (2 * total.std() or 1))
        weights = (_mean_one(weights) + _mean_one(np.maximum(difficulty @ margins, 0))) / 2
    return weights


def _classes(dataset: Dataset, rows: Ints) -> Floats:
    target = dataset.target.values[rows]
    if dataset.target.classes is not None:
        return np.asarray(target)
    return np.asarray(np.digitize(target, np.quantile(target, np.arange(1, _BINS) / _BINS), True))


def _mean_one(weights: Floats) -> Floats:
    return np.asarray(weights / (weights.mean() or 1))
