"""Pearson's association in a partitioned or sparse table, from the sums of `data.products`."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.association import DIGITS, FEWEST_SHARED, strengths_from_sums, with_column
from fsconstraints.data.products import TermMatrices, Terms, pair_sums, summed_pairs
from fsconstraints.data.table import Column, Table, is_gap
from fsconstraints.data.tiles import Tiles

_TILE_CELLS = 1_200_000
_SURE_DIGITS = 12
"""Further digits depend on the partitions, and would break the ties between equal columns."""
_TOO_FEW = -1.0


class SummedAssociation:
    """Computes the blocks of Pearson's association, as `Association` does for a dense table."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._wide: tuple[Ints, Terms, TermMatrices] | None = None

    def __call__(self, rows: Ints, columns: Ints) -> Floats:
        return np.asarray(np.maximum(self._tiles(rows, columns), 0))

    def too_few(self, rows: Ints, columns: Ints) -> Iterator[tuple[int, Ints]]:
        """As `Overlap.too_few`."""
        unsure = np.arange(len(rows))
        if self._table.is_sparse:  # Counting gaps is quick here, and measuring all pairs is not.
            gaps = self._table.count(is_gap, np.arange(len(self._table.values)))
            lost = gaps[rows] + gaps[columns].max(initial=0)
            unsure = np.flatnonzero(self._table.n_rows - lost < FEWEST_SHARED)
        for r in unsure.tolist():
            if len(thin := np.flatnonzero(self._tiles(rows[r : r + 1], columns) == _TOO_FEW)):
                yield r, thin

    @functools.cached_property
    def _terms(self) -> Terms:
        return Terms.of(self._table)

    @functools.cached_property
    def _tiles(self) -> Tiles:
        widths = np.maximum(self._terms.layout[1], 1)
        return Tiles(self._table, widths, _TILE_CELLS, self._measured)

    def _measured(self, rows: Ints, columns: Ints) -> Floats:
        table, left = self._table, self._terms.pick(rows)
        if table.is_sparse:
            right, matrices = self._columns(columns)
            sums, shared = pair_sums(left.matrices(table.pick(rows.tolist())), matrices)
        else:
            right = self._terms.pick(columns)
            sums, shared = summed_pairs(table, self._terms, rows, columns)
        found = strengths_from_sums(sums, left.layout, right.layout, True).round(DIGITS)
        return np.where(shared < min(FEWEST_SHARED, table.n_rows), _TOO_FEW, found)

    def _columns(self, columns: Ints) -> tuple[Terms, TermMatrices]:
        """A search asks for one row of pairs after another, so the widest side is kept."""
        if self._wide is not None and np.array_equal(self._wide[0], columns):
            return self._wide[1:]
        terms = self._terms.pick(columns)
        matrices = terms.matrices(self._table.pick(columns.tolist()))
        # Its transpose is multiplied, which is quick only in this format.
        matrices = matrices._replace(blocks=[block.tocsc() for block in matrices.blocks])
        if self._wide is None or 2 * len(columns) > len(self._wide[0]):
            self._wide = columns, terms, matrices
        return terms, matrices


def association_with(
    table: Table,
    features: Ints,
    column: Column,
    n_jobs: int,
    *,
    adjusted: bool = False,
    of_gaps: bool = False,
) -> Floats:
    """`with_column` for any table. With `of_gaps`, a number only tells whether it is finite."""
    if table.is_dense and of_gaps:
        flags = [np.isfinite(table.block([j])[0]) for j in features.tolist()]
        table = Table(flags, np.zeros(len(flags), np.int64), table.n_rows)
        features = np.arange(len(flags))
    if table.is_dense or not len(features):
        return with_column(table, features, column, n_jobs, adjusted=adjusted)
    table = table.pick(features.tolist())
    left = Terms.of(table)
    right = Terms.of(Table([column.values], np.array([column.levels]), table.n_rows))
    work = functools.partial(_with_column_in_block, left, right, column.levels, of_gaps)
    found = strengths_from_sums(
        table.summed(work, column.values), left.layout, right.layout, adjusted
    )
    return np.asarray(found[:, 0].round(_SURE_DIGITS))


def _with_column_in_block(
    left: Terms, right: Terms, levels: int, of_gaps: bool, table: Table, values: Floats
) -> Floats:
    other = right.matrices(Table([values], np.array([levels]), table.n_rows))
    return pair_sums(left.matrices(table, of_gaps), other)[0]
