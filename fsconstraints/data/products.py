"""The sums over rows from which correlations follow, for partitioned and sparse tables.

A number is one *term*, and a category has a term for each level, which flags its rows. For each
pair of terms `a` and `b`, six sums are taken over the rows in which both are finite: of 1, a, b,
a², b² and ab. They are products of matrices, which add up over any blocks of rows.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.association import DIGITS, FEWEST_SHARED, strengths_from_sums, with_column
from fsconstraints.data.sparse_table import SparseTable
from fsconstraints.data.table import MAX_LEVELS, Column, Table, is_gap, level_places, shifted_codes
from fsconstraints.data.tiles import Tiles

_TILE_CELLS = 1_200_000
_SURE_DIGITS = 12
"""Further digits depend on the partitions, and would break the ties between equal columns."""
_TOO_FEW = -1.0


class _Presence(NamedTuple):
    """The rows in which each of some columns is present, as `base + sign * flags`."""

    base: Floats
    gappy: Ints
    """The columns that have a row in `flags`. The others have only their `base`."""
    flags: Any
    """They mark a column's gaps where its base is 1, and its values where its base is 0."""

    @classmethod
    def of(cls, flags: Any, marks_values: Flags) -> _Presence:
        gappy = np.flatnonzero(flags.sum(axis=1))
        return cls(np.where(marks_values, 0.0, 1.0), gappy, flags[gappy].astype(np.float64))

    def total(self, blocks: list[Any], totals: Floats) -> Floats:
        """The sum of each row of the `blocks`, over the rows where each column is present."""
        out = np.outer(totals, self.base)
        if len(self.gappy) and len(totals):
            out[:, self.gappy] += (1 - 2 * self.base[self.gappy]) * _products(blocks, [self.flags])
        return out

    def shared(self, other: _Presence) -> Floats:
        """In how many rows each of these columns is present with each of the other's."""
        counts = other.base * self.flags.shape[1]
        counts[other.gappy] += (1 - 2 * other.base[other.gappy]) * other.flags.sum(axis=1)
        out = np.outer(self.base, counts)
        both = other.total([self.flags], self.flags.sum(axis=1))
        out[self.gappy] += (1 - 2 * self.base[self.gappy])[:, None] * both
        return out


class _Matrices(NamedTuple):
    """Some rows of the terms: first those of the numbers, and then those of the levels."""

    blocks: list[Any]
    totals: Floats
    squares: Floats
    finite: _Presence
    """By term."""
    known: _Presence
    """By feature. Unlike in `finite`, an infinity is present and a category can be absent."""


@dataclass(frozen=True, eq=False)
class Terms:
    """How the columns of a table become terms. It is small enough to send to each partition."""

    units: Floats
    centres: Floats
    """A number's term is `values / unit - centre`, which keeps its squares small and exact."""
    places: Mapping[int, Ints]
    """For a category, the term of a gap and then that of each code."""

    @classmethod
    def of(cls, table: Table, most_levels: int = MAX_LEVELS) -> Terms:
        counts = table.level_counts(np.flatnonzero(table.levels))
        places = {j: level_places(own, most_levels) for j, own in counts.items()}
        return cls(*table.rough_scales(), places)

    def pick(self, features: Ints) -> Terms:
        """The terms of a table that has only these features."""
        at = np.flatnonzero(np.isin(features, list(self.places))).tolist()
        places = {i: self.places[features[i]] for i in at}
        return Terms(self.units[features], self.centres[features], places)

    @functools.cached_property
    def layout(self) -> Ints:
        """For each feature, its first term and its number of levels, which is 0 for a number."""
        levels = np.zeros(len(self.units), np.int64)
        levels[list(self.places)] = [own.max() + 1 for own in self.places.values()]
        first = np.cumsum(levels) - levels + np.count_nonzero(levels == 0)
        first[levels == 0] = np.arange(np.count_nonzero(levels == 0))
        return np.array([first, levels])

    def matrices(self, table: Table, of_gaps: bool = False) -> _Matrices:
        """With `of_gaps`, a number's term only flags whether it is finite."""
        from scipy.sparse import csr_array

        numbers, n = np.flatnonzero(table.levels == 0), table.n_rows
        read = self._sparse if isinstance(table, SparseTable) else self._dense
        values, odd, gaps, marks_values = read(table)
        if len(numbers) < len(table.levels):
            values, odd = values[numbers], odd[numbers]
        finite = _Presence.of(odd, marks_values[numbers])
        if of_gaps:
            values, finite = odd.astype(np.float64), _Presence.of(odd * 0, numbers < 0)
        blocks = [values]
        for j, places in sorted(self.places.items()):
            terms = places[shifted_codes(table.block([j])[0])]
            blocks.append(csr_array((np.ones(n), (terms, np.arange(n))), (places.max() + 1, n)))
        totals = np.concatenate([block.sum(axis=1) for block in blocks])
        own = (values * values).sum(axis=1) if table.is_sparse else np.vecdot(values, values)
        base = np.append(finite.base, np.ones(len(totals) - len(numbers)))
        squares, known = np.append(own, totals[len(numbers) :]), _Presence.of(gaps, marks_values)
        return _Matrices(blocks, totals, squares, finite._replace(base=base), known)

    def _dense(self, table: Table) -> tuple[Any, Any, Any, Flags]:
        """The numbers' terms, flags for the cells that are not finite, and flags for the gaps."""
        values = table.block(np.arange(len(table.values)))
        values /= self.units[:, None]
        values -= self.centres[:, None]
        odd = gaps = ~np.isfinite(values)
        if odd.any():
            gaps, values[odd] = np.isnan(values), 0
        return values, odd, gaps, np.zeros(len(values), bool)

    def _sparse(self, table: Any) -> tuple[Any, Any, Any, Flags]:
        """As `_dense`. The flags of a column that is filled with gaps mark its values instead."""
        from scipy.sparse import csr_array

        stored = table.stored()
        owners, marks_values = stored.owners, ~np.isfinite(stored.fills)
        values = stored.values / self.units[owners] - self.centres[owners]
        odd, flip = ~np.isfinite(values), marks_values[owners]

        def matrix(cells: Any) -> Any:
            shape = len(stored.fills), table.n_rows
            found = csr_array((cells, stored.rows, stored.starts), shape, copy=True)
            found.eliminate_zeros()
            return found

        flags = matrix(odd != flip), matrix(np.isnan(values) != flip)
        return matrix(np.where(odd, 0, values)), *flags, marks_values


def pair_sums(a: _Matrices, b: _Matrices) -> tuple[Floats, Floats]:
    """The six sums of each pair of terms, and the rows that each pair of features shares."""

    def over_rows_of(own: _Matrices, other: _Presence) -> tuple[Floats, Floats]:
        squared = [block * block for block in own.blocks] if len(other.gappy) else []
        return other.total(own.blocks, own.totals), other.total(squared, own.squares)

    of_a, squares_a = over_rows_of(a, b.finite)
    of_b, squares_b = (of_a, squares_a) if a is b else over_rows_of(b, a.finite)
    sums = a.finite.shared(b.finite), of_a, of_b.T, squares_a, squares_b.T
    return np.array([*sums, _products(a.blocks, b.blocks)]), a.known.shared(b.known)


def summed_pairs(table: Table, terms: Terms, rows: Ints, columns: Ints) -> tuple[Floats, Floats]:
    """`pair_sums` of these features over all rows in view, in one pass."""
    read = np.union1d(rows, columns)
    sides = [(read.searchsorted(own), terms.pick(own)) for own in (rows, columns)]
    work = functools.partial(_in_block, sides[: 1 if np.array_equal(rows, columns) else 2])
    return table.pick(read.tolist()).summed(work)


class SummedAssociation:
    """Computes the blocks of Pearson's association, as `Association` does for a dense table."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._wide: tuple[Ints, Terms, _Matrices] | None = None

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

    def _columns(self, columns: Ints) -> tuple[Terms, _Matrices]:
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


def _in_block(sides: list[tuple[Ints, Terms]], table: Table) -> tuple[Floats, Floats]:
    matrices = [terms.matrices(table.pick(own.tolist())) for own, terms in sides]
    return pair_sums(matrices[0], matrices[-1])


def _with_column_in_block(
    left: Terms, right: Terms, levels: int, of_gaps: bool, table: Table, values: Floats
) -> Floats:
    other = right.matrices(Table([values], np.array([levels]), table.n_rows))
    return pair_sums(left.matrices(table, of_gaps), other)[0]


def _products(left: list[Any], right: list[Any]) -> Floats:
    """The inner products of the rows of two stacks of matrices, each dense or sparse."""
    parts = [[a @ b.T for b in right] for a in left]
    return np.block([[p.toarray() if hasattr(p, "toarray") else p for p in row] for row in parts])
