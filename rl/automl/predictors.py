"""Fitted models as plain arrays, so that a saved one depends on no library's version.

Each maps a matrix of encoded rows to a matrix with a column for each output.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.trees import Trees

Array = NDArray[Any]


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
