"""Fitted trees as plain arrays, so that a saved model depends on no library's version."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Floats
from fsconstraints.runtime.jit import kernel

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of trees. A root or child from 0 is a split, and one below 0 is the leaf `~child`."""

    roots: Array
    outputs: Array
    """For each tree, the first of the outputs that its leaves add to."""
    n_outputs: int
    features: Array
    thresholds: Floats
    gap_goes_left: Flags
    children: Array
    """Left and right for each split. Children come after their parents."""
    leaves: Array

    def __call__(self, X: Floats) -> Floats:
        totals = np.zeros((len(X), self.n_outputs))
        splits = self.features, self.thresholds, self.gap_goes_left, self.children
        rows = np.ascontiguousarray(X, np.float32)
        _add_leaves(rows, self.roots, self.outputs, splits, self.leaves, totals)
        return totals

    def is_sound(self, width: int) -> bool:
        """Whether every walk ends within the arrays. The kernel itself checks nothing."""
        n, links = len(self.features), np.concatenate([self.roots, self.children.ravel()])
        last_output = self.n_outputs - self.leaves.shape[1]
        return bool(
            all(a.dtype == np.int32 for a in (links, self.features, self.outputs))
            and self.children.shape == (n, 2)
            and self.thresholds.shape == self.gap_goes_left.shape == (n,)
            and self.outputs.shape == self.roots.shape
            and ((self.features >= 0) & (self.features < width)).all()
            and ((self.outputs >= 0) & (self.outputs <= last_output)).all()
            and ((links >= -len(self.leaves)) & (links < n)).all()
            and ((self.children < 0) | (self.children > np.arange(n)[:, None])).all()
        )


@kernel
def _add_leaves(
    X: Array, roots: Array, outputs: Array, splits: tuple[Array, ...], leaves: Array, totals: Floats
) -> None:
    features, thresholds, gap_goes_left, children = splits
    for tree in range(len(roots)):
        for row in range(len(X)):
            node = roots[tree]
            while node >= 0:
                value = X[row, features[node]]
                left = gap_goes_left[node] if np.isnan(value) else value <= thresholds[node]
                node = children[node, 1 - left]
            for k in range(leaves.shape[1]):
                totals[row, outputs[tree] + k] += leaves[~node, k]


def of_sklearn(grown: list[Any]) -> Trees:
    """The mean of scikit-learn's trees, each given as its `tree_`."""
    sizes = [tree.node_count for tree in grown]
    firsts = np.cumsum(sizes) - sizes
    children = np.vstack([np.column_stack([t.children_left, t.children_right]) for t in grown])
    splits = children[:, 0] >= 0
    places = np.where(splits, np.cumsum(splits) - 1, np.cumsum(splits - 1)).astype(np.int32)
    leaves = np.vstack([tree.value[tree.children_left < 0, 0] for tree in grown])
    return Trees(
        places[firsts],
        np.zeros(len(grown), np.int32),
        leaves.shape[1],
        np.concatenate([tree.feature for tree in grown])[splits].astype(np.int32),
        np.concatenate([tree.threshold for tree in grown])[splits],
        np.concatenate([tree.missing_go_to_left for tree in grown])[splits].astype(bool),
        places[(children + np.repeat(firsts, sizes)[:, None])[splits]],
        leaves / len(grown),
    )
