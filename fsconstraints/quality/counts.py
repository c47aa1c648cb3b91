"""Cross tables of binned columns, counted over partitions or over a sparse table's stored cells."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Ints
from fsconstraints.data.sparse_table import SparseTable
from fsconstraints.data.table import Table
from fsconstraints.quality.bins import Binning, Codes, binnings_of
from fsconstraints.runtime.jit import kernel

Counts = NDArray[np.int32]


class CrossTables:
    """Counts the rows of each level of one feature, with each level of another, in each class."""

    def __init__(self, table: Table, used: Ints) -> None:
        self._table, self.binnings = table, binnings_of(table, used)
        self.widths = np.array([len(binning.sizes) for binning in self.binnings])

    def starts(self, features: Ints) -> Ints:
        """Where each feature's levels start along an axis of the counts, and where they all end."""
        return np.append(0, np.cumsum(self.widths[features]))

    def count(self, rows: Ints, columns: Ints, classes: Codes | None = None) -> Counts:
        """The counts by class, by level of each of `rows`, and by level of each of `columns`.

        Without `rows`, that axis has one entry. Without `classes`, all rows are of one class.
        If `rows` and `columns` are the same features, only pairs above the diagonal need be right.
        """
        table, n_classes = self._table, 1 if classes is None else int(classes.max()) + 1
        by_row = () if classes is None else (classes,)
        if isinstance(table, SparseTable):
            left = _coded([self.binnings[j] for j in rows], table, rows)
            out, labels = _room(n_classes, left[1], self.starts(columns), table.n_rows, *by_row)
            _count_stored(*left, labels, self._stored, columns, self.starts(columns), out)
            return out
        read = np.union1d(rows, columns)
        sides = [
            ([self.binnings[j] for j in own], read.searchsorted(own)) for own in (rows, columns)
        ]
        work = functools.partial(_in_block, n_classes, sides, np.array_equal(rows, columns))
        return table.pick(read.tolist()).summed(work, *by_row)

    @functools.cached_property
    def _stored(self) -> tuple[Ints, Ints, Codes, Codes]:
        """A sparse table's cells as in `Stored`: their starts, rows and codes, and the fills'."""
        assert isinstance(self._table, SparseTable)
        stored = self._table.stored()
        codes, fills = (
            np.empty(len(stored.values), np.uint16),
            np.empty(len(self.widths), np.uint16),
        )
        for j, binning in enumerate(self.binnings):
            own = slice(stored.starts[j], stored.starts[j + 1])
            found = binning(np.append(stored.values[own], stored.fills[j]))
            codes[own], fills[j] = found[:-1], min(found[-1], self.widths[j] - 1)
        return stored.starts.astype(np.int64), stored.rows.astype(np.int64), codes, fills


def _coded(binnings: Sequence[Binning], table: Table, columns: Ints) -> tuple[Codes, Ints]:
    """The codes of these columns and the starts of their levels. No columns give one constant."""
    codes = np.zeros((max(len(columns), 1), table.n_rows), np.uint16)
    for i, (binning, j) in enumerate(zip(binnings, columns.tolist(), strict=True)):
        codes[i] = binning(table.block([j])[0])
    return codes, np.cumsum([0, *([len(binning.sizes) for binning in binnings] or [1])])


def _room(
    n_classes: int, down: Ints, across: Ints, n_rows: int, classes: Codes | None = None
) -> tuple[Counts, Codes]:
    labels = np.zeros(n_rows, np.uint16) if classes is None else np.ascontiguousarray(classes)
    return np.zeros((n_classes, down[-1], across[-1]), np.int32), labels


def _in_block(
    n_classes: int,
    sides: Sequence[tuple[Sequence[Binning], Ints]],
    same: bool,
    table: Table,
    classes: Codes | None = None,
) -> Counts:
    left = _coded(sides[0][0], table, sides[0][1])
    right = left if same else _coded(sides[1][0], table, sides[1][1])
    out, labels = _room(n_classes, left[1], right[1], table.n_rows, classes)
    _count(*left, *right, labels, same, out)
    return out


@kernel
def _count(
    left: Codes, down: Ints, right: Codes, across: Ints, classes: Codes, upper: bool, out: Counts
) -> None:
    for a in range(len(left)):
        for b in range(a + 1 if upper else 0, len(right)):
            x, y, cells = left[a], right[b], out[:, down[a] :, across[b] :]
            for i in range(len(x)):
                cells[classes[i], x[i], y[i]] += 1


@kernel
def _count_stored(
    left: Codes,
    down: Ints,
    classes: Codes,
    stored: tuple[Ints, Ints, Codes, Codes],
    columns: Ints,
    across: Ints,
    out: Counts,
) -> None:
    """Put every row in the level of a column's fill, and then move those that are stored."""
    starts, rows, codes, fills = stored
    for a in range(len(left)):
        x, sizes = left[a], np.zeros((len(out), down[a + 1] - down[a]), np.int32)
        for i in range(len(x)):
            sizes[classes[i], x[i]] += 1
        for b in range(len(columns)):
            j, cells = columns[b], out[:, down[a] :, across[b] :]
            for k in range(len(sizes)):
                for level in range(sizes.shape[1]):
                    cells[k, level, fills[j]] = sizes[k, level]
            for at in range(starts[j], starts[j + 1]):
                i = rows[at]
                cells[classes[i], x[i], fills[j]] -= 1
                cells[classes[i], x[i], codes[at]] += 1
