"""Mutual information for a partitioned or sparse table, from cross tables that are counted first.

The bins, the formulas and the corrections for chance are those of `Information`. Counts are whole
numbers, so the results are equal to those of the dense table in memory.
"""

from __future__ import annotations

import functools

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.table import Table
from fsconstraints.data.tiles import Tiles
from fsconstraints.quality.bins import BinnedColumns
from fsconstraints.quality.counts import CrossTables
from fsconstraints.quality.information import Information, by_chance, pair_sums

_TILE_CELLS = 8_000_000


class SummedInformation(Information):
    """Its `BinnedColumns` have no rows, so the kernels give only the sums by chance."""

    def redundancy(self, rows: Ints, columns: Ints) -> Floats:
        return self._redundancies(rows, columns)

    def joint(self, rows: Ints, columns: Ints) -> Floats:
        """As `JointInformation.joint`."""
        return self._joints(rows, columns) * (self._used[rows, None] & self._used[columns])

    def _binned(self, table: Table, used: Ints) -> BinnedColumns:
        self._table, self._tables = table, CrossTables(table, used)
        self._used = np.isin(every := np.arange(len(table.values)), used)
        sizes = np.concatenate([binning.sizes for binning in self._tables.binnings])
        return BinnedColumns(
            np.zeros((len(every), 0), np.uint16), self._tables.starts(every), sizes
        )

    def _sums_with_target(self) -> tuple[Ints, Ints]:
        every, classes = np.arange(len(self._used)), self._target.codes[0]
        n_parts = 1 + len(self._target.sizes) * len(self._bins.sizes) // _TILE_CELLS
        observed = [
            self._by_pair(
                self._n_log_n[self._tables.count(every[:0], own, classes)], every[:0], own
            )
            for own in np.array_split(every, min(n_parts, len(every)))
        ]
        target = self._target._replace(codes=np.zeros((1, 0), np.uint16))
        return np.hstack(observed), pair_sums(
            target, self._bins, self._logs, every[:1], every, False
        )[1]

    def _sums_of_pairs(self, rows: Ints, columns: Ints, upper: bool) -> tuple[Ints, Ints]:
        observed = self._by_pair(self._n_log_n[self._tables.count(rows, columns)], rows, columns)
        return observed, super()._sums_of_pairs(rows, columns, upper)[1]

    @functools.cached_property
    def _redundancies(self) -> Tiles:
        return Tiles(self._table, self._tables.widths, _TILE_CELLS, self._redundancy)

    @functools.cached_property
    def _joints(self) -> Tiles:
        most = _TILE_CELLS // len(self._target.sizes)
        return Tiles(self._table, self._tables.widths, most, self._joint)

    @functools.cached_property
    def _chances(self) -> Ints:
        """`by_chance` against the target for each size of a cell, or -1 until it is needed."""
        return np.append(0, np.full(self._n_rows, -1))

    def _redundancy(self, rows: Ints, columns: Ints) -> Floats:
        self._fill_redundancy(rows, columns, False, out := np.empty((len(rows), len(columns))))
        return out

    def _joint(self, rows: Ints, columns: Ints) -> Floats:
        counts = self._tables.count(rows, columns, self._target.codes[0])
        margins, chances = counts.sum(axis=0), self._chances
        for size in np.unique(margins[chances[margins] < 0]).tolist():
            chances[size] = by_chance(size, self._target.sizes, self._logs)
        beyond = self._n_log_n[counts].sum(axis=0) - chances[margins]
        totals = self._by_pair(beyond[None], rows, columns)
        return np.asarray(np.maximum(totals, 0) / (self._unit * self._n_rows))

    def _by_pair(self, cells: Ints, rows: Ints, columns: Ints) -> Ints:
        """Add up the cells of each pair's cross table, which are laid out as its counts are."""
        down = self._tables.starts(rows)[: max(len(rows), 1)]
        by_row = np.add.reduceat(cells.sum(axis=0), down, axis=0)
        return np.asarray(np.add.reduceat(by_row, self._tables.starts(columns)[:-1], axis=1))
