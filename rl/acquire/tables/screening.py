"""Quick estimates of what each field would add to a set, for each of a few groups of cases."""

from __future__ import annotations

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.quick.trees import BINS, Bytes
from fsconstraints.rl.acquire.tables.sets import FittedSet, SetModels
from fsconstraints.runtime.jit import numeric_kernel

_MOST_GROUPS, _ROWS_IN_A_GROUP = 8, 100
_MOST_ROWS = 4000
_SPLIT_BY_CHANCE = 5.0
"""The best split of a useless column gains about so many times the variance of one row."""


class GainScreen:
    """Measures how much of a set's held-out error each column explains, beyond chance."""

    def __init__(self, models: SetModels) -> None:
        self.models = models

    def gains(self, own: FittedSet, rows: Ints, grouped: bool) -> tuple[Floats, Ints]:
        """Return the fall in the summed loss for each group and field, and the groups' sizes.

        A column's gain is that of a straight line or of one split, whichever is larger.
        """
        models, binned = self.models, self.models.binned
        weights = models.stakes[models.data.labels[rows]]
        errors = models.flags[rows] - own.weighted[rows]
        errors = errors[:, 1:] * 2**0.5 if errors.shape[1] == 2 else errors
        groups = self._groups(own, rows, weights) if grouped else np.zeros_like(rows)
        values = np.column_stack([weights, weights[:, None] * errors])
        sums = np.zeros((groups.max() + 1, len(binned.owners), BINS, values.shape[1]))
        _add_up(binned.bins, rows, groups, values, sums)
        total = sums[:, :1].sum(axis=2, keepdims=True)
        mass, whole = sums[..., 0], total[..., 0]
        centred = sums[..., 1:] - mass[..., None] * total[..., 1:] / whole[..., None]
        noise = np.bincount(groups, (values[:, 1:] ** 2).sum(axis=1))[:, None] / whole[:, 0]
        left = mass.cumsum(axis=2)
        splits = (centred.cumsum(axis=2) ** 2).sum(axis=3) / (left * (1 - left / whole) + 1)
        tried = np.minimum((mass > 0).sum(axis=2) - 1, _SPLIT_BY_CHANCE)
        line = (
            binned.curves[:, :, 0] - (mass * binned.curves[:, :, 0]).sum(2, keepdims=True) / whole
        )
        slopes = ((line[..., None] * centred).sum(axis=2) ** 2).sum(axis=2)
        straight = slopes / ((mass * line**2).sum(axis=2) + 1)
        by_column = np.maximum(splits.max(axis=2) - tried * noise, straight - noise)
        gains = np.full((len(own.fields), len(sums)), -np.inf)
        np.maximum.at(gains, binned.owners, by_column.T)
        return gains.T, np.bincount(groups)

    def _groups(self, own: FittedSet, rows: Ints, weights: Floats) -> Ints:
        """Part the cases by their known values, with a small tree that mimics the set's model."""
        bins = self.models.bins(own.fields)[rows]
        if not bins.shape[1] or len(rows) < 2 * _ROWS_IN_A_GROUP:
            return np.zeros_like(rows)
        some = slice(None, None, 1 + len(rows) // _MOST_ROWS)
        tree = DecisionTreeRegressor(
            max_leaf_nodes=_MOST_GROUPS, min_samples_leaf=_ROWS_IN_A_GROUP // 2, random_state=0
        ).fit(bins[some], own.weighted[rows[some]], weights[some])
        return np.asarray(np.unique(tree.apply(bins), return_inverse=True)[1])


@numeric_kernel
def _add_up(bins: Bytes, rows: Ints, groups: Ints, values: Floats, sums: Floats) -> None:
    for i in range(len(rows)):
        own, row = sums[groups[i]], bins[rows[i]]
        for column in range(len(row)):
            for k in range(values.shape[1]):
                own[column, row[column], k] += values[i, k]
