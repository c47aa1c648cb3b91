"""The sums over rows from which correlations follow, for partitioned and sparse tables.

A number is one *term*, and a category has a term for each level, which flags its rows. For each
pair of terms `a` and `b`, six sums are taken over the rows in which both are finite: of 1, a, b,
a², b² and ab. They are products of matrices, which add up over any blocks of rows.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.sparse_table import SparseTable
from fsconstraints.data.table import MAX_LEVELS, Table, level_places, shifted_codes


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


class TermMatrices(NamedTuple):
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

    def matrices(self, table: Table, of_gaps: bool = False) -> TermMatrices:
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
        return TermMatrices(blocks, totals, squares, finite._replace(base=base), known)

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


def pair_sums(a: TermMatrices, b: TermMatrices) -> tuple[Floats, Floats]:
    """The six sums of each pair of terms, and the rows that each pair of features shares."""

    def over_rows_of(own: TermMatrices, other: _Presence) -> tuple[Floats, Floats]:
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


def _in_block(sides: list[tuple[Ints, Terms]], table: Table) -> tuple[Floats, Floats]:
    matrices = [terms.matrices(table.pick(own.tolist())) for own, terms in sides]
    return pair_sums(matrices[0], matrices[-1])


def _products(left: list[Any], right: list[Any]) -> Floats:
    """The inner products of the rows of two stacks of matrices, each dense or sparse."""
    parts = [[a @ b.T for b in right] for a in left]
    return np.block([[p.toarray() if hasattr(p, "toarray") else p for p in row] for row in parts])
