"""Fitted models as plain arrays, so that a saved one depends on no library's version.

Each maps a matrix of encoded rows to a matrix with a column for each output.
"""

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


@dataclass(frozen=True, eq=False)
class Network:
    """Linear layers with a rectifier between them. A linear model has one layer."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def __call__(self, X: Floats) -> Floats:
        for layer, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            X = (np.maximum(X, 0) if layer else X) @ weights + bias
        return X


@dataclass(frozen=True, eq=False)
class Kernel:
    """A weighted sum of a kernel's values at some training rows."""

    stretch: Floats
    centres: Array
    smooth: bool
    coefficients: Floats
    level: Floats

    def __call__(self, X: Floats) -> Floats:
        alike = kernel_matrix(X * self.stretch, self.centres.astype(np.float64), self.smooth)
        return np.asarray(alike @ self.coefficients + self.level)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """A mean of targets, with weights that fade out past the `count` nearest, so ties are fair."""

    stretch: Floats
    rows: Array
    targets: Array
    count: int

    def __call__(self, X: Floats) -> Floats:
        squares = squared_distances(X * self.stretch, self.rows.astype(np.float64))
        reach = np.partition(squares, self.count - 1, axis=1)[:, [self.count - 1]] * 1.05 + 1e-4
        weights = np.maximum(1 - squares / reach, 0) ** 2
        return np.asarray(weights @ self.targets / weights.sum(axis=1, keepdims=True))


Predictor = Trees | Network | Kernel | Neighbours


def squared_distances(rows: Array, others: Array) -> Array:
    """The squared distance of each of `rows` from each of `others`."""
    squares: Array = rows @ (-2 * others.T)
    squares += (rows**2).sum(axis=1)[:, None]
    squares += (others**2).sum(axis=1)
    return np.maximum(squares, 0, out=squares)


def kernel_matrix(rows: Array, others: Array, smooth: bool) -> Array:
    """The Gaussian kernel, or the rougher exponential one."""
    distances = squared_distances(rows, others)
    if not smooth:
        distances += 1e-5  # The root would magnify rounding errors near 0.
        np.sqrt(distances, out=distances)
    return np.asarray(np.exp(np.negative(distances, out=distances), out=distances))
