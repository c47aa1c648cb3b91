"""Measures on pairs of features, which are computed only as far as they are asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from fsconstraints.core.arrays import Floats, Ints, Numbers

Block = Callable[[Ints, Ints], Floats]


class Pairwise:
    """A symmetric measure on pairs of features. A feature with itself measures 0.

    `compute(rows, columns)` returns one block, and must give a pair the same value in every
    block. A wide table pays only for the blocks that a search reads.
    """

    def __init__(self, n: int, compute: Block, span: tuple[float, float] = (0.0, 1.0)) -> None:
        self.n = n
        self.span = span
        """No value lies outside this range."""
        self._compute = compute
        self._matrix: Floats | None = None

    @classmethod
    def of_matrix(cls, matrix: Floats) -> Pairwise:
        """Wrap a symmetric matrix that has a zero diagonal."""
        return cls(len(matrix), functools.partial(_part, matrix)).whole()

    def whole(self) -> Pairwise:
        """Measure every pair now, which also makes `span` exact."""
        matrix = self._kept()
        self.span = float(matrix.min()), float(matrix.max())
        return self

    def block(self, rows: Numbers, columns: Numbers) -> Floats:
        """The measure of each of `rows` with each of `columns`."""
        rows, columns = np.asarray(rows, np.int64), np.asarray(columns, np.int64)
        if not len(rows) or not len(columns):
            return np.zeros((len(rows), len(columns)))
        if self._matrix is not None or 2 * len(rows) * len(columns) >= self.n**2:
            return _part(self._kept(), rows, columns)  # It costs no more, and serves all later.
        return self._measured(rows, columns)

    def among(self, features: Numbers) -> Floats:
        """The square matrix of these features."""
        return self.block(features, features)

    def _kept(self) -> Floats:
        if self._matrix is None:
            self._matrix = self._measured(np.arange(self.n), np.arange(self.n))
        return self._matrix

    def _measured(self, rows: Ints, columns: Ints) -> Floats:
        return np.where(rows[:, None] == columns, 0.0, self._compute(rows, columns))


def _part(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    return matrix.take(rows, axis=0).take(columns, axis=1)
