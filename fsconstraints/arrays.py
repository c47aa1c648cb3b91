"""Array types, and pair measures that are computed only as far as they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Numbers = Sequence[int] | Ints
"""Feature numbers."""

Block = Callable[[Ints, Ints], Floats]


class Pairwise:
    """A symmetric measure on pairs of features. A feature with itself measures 0.

    `compute(rows, columns)` returns one block, and must give a pair the same value in every
    block. Whole rows are remembered, so a wide table pays only for the rows that a search reads.
    """

    def __init__(self, n: int, compute: Block, span: tuple[float, float] = (0.0, 1.0)) -> None:
        self.n = n
        self.span = span
        """No value lies outside this range."""
        self._compute = compute
        self._rows: dict[int, Floats] = {}

    @classmethod
    def of_matrix(cls, matrix: Floats) -> Pairwise:
        return cls(len(matrix), _Lookup(matrix), (float(matrix.min()), float(matrix.max())))

    def block(self, rows: Numbers, columns: Numbers) -> Floats:
        """The measure of each of `rows` with each of `columns`. Nothing new is remembered."""
        rows, columns = np.asarray(rows, np.int64), np.asarray(columns, np.int64)
        if not len(rows) or not len(columns):
            return np.zeros((len(rows), len(columns)))
        if all(j in self._rows for j in rows.tolist()):
            return np.array([self._rows[j][columns] for j in rows.tolist()])
        return np.where(rows[:, None] == columns, 0.0, self._compute(rows, columns))

    def among(self, features: Numbers) -> Floats:
        """The square matrix of these features."""
        return self.block(features, features)

    def rows(self, features: Numbers) -> Floats:
        """The measure of each of these features with every feature."""
        wanted = [int(j) for j in features]
        new = [j for j in dict.fromkeys(wanted) if j not in self._rows]
        self._rows.update(zip(new, self.block(new, np.arange(self.n)), strict=True))
        return np.array([self._rows[j] for j in wanted]).reshape(len(wanted), self.n)


class _Lookup:
    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix

    def __call__(self, rows: Ints, columns: Ints) -> Floats:
        return self.matrix[np.ix_(rows, columns)]
