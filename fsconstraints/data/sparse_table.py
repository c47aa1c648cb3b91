"""A `Table` that stores only the cells that differ from their column's usual value."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.core.errors import Error
from fsconstraints.data.table import MAX_SPARSE_CELLS, CellTest, Table, unit_of


class Stored(NamedTuple):
    """The stored cells of some columns, column after column. All other cells hold `fills`."""

    values: Floats
    rows: Ints
    starts: Ints
    """Column j has the cells from `starts[j]` up to `starts[j + 1]`."""
    fills: Floats

    @property
    def owners(self) -> Ints:
        """The column of each cell."""
        return np.repeat(np.arange(len(self.fills)), np.diff(self.starts))


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseTable(Table):
    """`values` has each column's number in `matrix`. Only `block` makes columns dense."""

    matrix: Any
    """A SciPy array in the format CSC. A stored zero is a zero, and not the column's fill."""
    fills: Floats
    """For each column of the matrix, the value of the cells that are not stored."""

    is_sparse = True

    @property
    def is_dense(self) -> bool:
        return False

    def pick(self, columns: Sequence[int]) -> Self:
        at = np.asarray(columns, np.int64)
        return replace(self, values=self.values[at], levels=self.levels[at])

    def stored(self, columns: Numbers | None = None) -> Stored:
        """The stored cells of these columns, or of all, in the rows in view."""
        at = slice(None) if columns is None else np.asarray(columns, np.int64)
        part = self._in_view if columns is None else self._in_view[:, at]
        return Stored(part.data, part.indices, part.indptr, self.fills[self.values[at]])

    def block(self, columns: Numbers) -> Floats:
        self.check_dense(len(columns))
        stored = self.stored(columns)
        out = np.repeat(stored.fills[:, None], self.n_rows, axis=1)
        out[stored.owners, stored.rows] = stored.values
        return out

    def count(self, test: CellTest, columns: Ints, n_jobs: int = 1) -> Ints:
        stored, each = self.stored(columns), np.arange(len(columns))
        owners, filled = stored.owners, self.n_rows - np.diff(stored.starts).astype(np.int64)
        passing = np.bincount(owners[test(stored.values, owners)], minlength=len(columns))
        return np.asarray(passing + filled * test(stored.fills, each))

    def rough_scales(self) -> tuple[Floats, Floats]:
        """A column is centred on its fill, which keeps it sparse, or else on a stored value."""
        stored = self.stored()
        finite = np.isfinite(stored.values)
        owners, values = stored.owners[finite], stored.values[finite]
        filled = np.isfinite(stored.fills) & (np.diff(stored.starts) < self.n_rows)
        centres = np.zeros(len(filled))
        centres[owners] = values
        centres[filled] = stored.fills[filled]
        largest = np.abs(centres)
        np.maximum.at(largest, owners, np.abs(values))
        return (units := unit_of(largest[:, None])[:, 0]), centres / units

    def ranked(self) -> SparseTable:
        """The rows in view, with each number replaced by its rank. Ties share their mean rank."""
        matrix, fills = self._in_view.copy(), self.fills[self.values]
        for j in np.flatnonzero(self.levels == 0).tolist():
            own = matrix.data[matrix.indptr[j] : matrix.indptr[j + 1]]
            ordered, asked = np.sort(own), np.append(own, fills[j])
            ranks = (ordered.searchsorted(asked) + ordered.searchsorted(asked, "right")) / 2
            ranks += (self.n_rows - len(own)) * ((asked > fills[j]) + (asked == fills[j]) / 2)
            own[:], fills[j] = ranks[:-1], ranks[-1]
        columns = np.arange(len(fills))
        return SparseTable(columns, self.levels, self.n_rows, matrix=matrix, fills=fills)

    def check_dense(self, n_columns: int) -> None:
        if (cells := n_columns * self.n_rows) > MAX_SPARSE_CELLS:
            raise Error(
                f"This needs {cells:,} cells of the sparse table as dense numbers, and at most "
                f"{MAX_SPARSE_CELLS:,} can be. Use the default quality or a filter quality, or "
                "drop the rarest columns first."
            )

    @functools.cached_property
    def _in_view(self) -> Any:
        whole = np.array_equal(self.values, np.arange(self.matrix.shape[1]))
        matrix = self.matrix if whole else self.matrix[:, self.values]
        return matrix if self.rows is None else matrix[self.rows]
