"""How strongly two columns are associated, from 0 to 1.

Two numbers: their absolute correlation. A number and a category: the correlation ratio. Two
categories: Cramér's V. All three agree on columns of two values. Rows where a number is missing
are skipped pair by pair; in a category, missing is a level.

What a category's further levels would explain by chance is taken off. A pair that gaps leave with
fewer than `FEWEST_SHARED` rows measures 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.table import MAX_LEVELS, Column, Table, level_codes
from fsconstraints.runtime.jit import inlined_step, kernel, summing_kernel
from fsconstraints.runtime.parallel import by_blocks, by_tiles

METHODS = ("pearson", "spearman")
DIGITS = 9
FEWEST_SHARED = 10

_LEAST_SPREAD = 1e-2
"""One pass is exact enough while this share of a sum of squares is about the mean."""
_LEAST_SUMMED_SPREAD = 1e-11
"""Sums over partitions cannot be taken again, and show a constant by a share below this."""


class _Prepared(NamedTuple):
    """Columns in the form that the kernels read."""

    values: Floats
    """A row for each column: centred numbers, doubled and centred ranks, or level codes."""
    levels: Ints
    norms: Floats
    """The length of each row of numbers that has no gaps, else NaN."""

    @classmethod
    def empty(cls, n: int, n_rows: int) -> _Prepared:
        return cls(np.empty((n, n_rows)), np.zeros(n, np.int64), np.zeros(n))

    def put(self, places: Ints, block: Floats, levels: Ints, ranked: bool) -> None:
        numbers = levels == 0
        for i in np.flatnonzero(levels):
            self.values[places[i]] = codes = level_codes(block[i])
            self.levels[places[i]], self.norms[places[i]] = codes.max() + 1, np.nan
        values = (_centred_ranks if ranked else centred)(block[numbers])
        self.values[places[numbers]] = values
        self.norms[places[numbers]] = np.sqrt((values * values).sum(axis=1))

    def measure(
        self, ranked: bool, adjusted: bool, rows: Ints, columns: Ints, upper: bool, out: Floats
    ) -> None:
        """Fill `out` with the association of each of `rows` with each of `columns`."""
        _whole_pairs(self.values, self.norms, rows, columns, upper, out)
        if np.isnan(out).any():
            most = max(self.levels[rows].max(), self.levels[columns].max())
            space = *np.empty((3, 2 * self.values.shape[1] + 1)), np.zeros(most * most)
            _other_pairs(self, ranked, adjusted, (rows, columns), space, out)


class Overlap:
    """Finds the pairs of features that gaps leave with too few shared rows to be measured."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._present = np.full(len(table.values), -1)
        self._bits = np.empty((len(table.values), (table.n_rows + 7) // 8), np.uint8)

    def put(self, features: Ints, block: Floats) -> None:
        """Note where these features are present, from a block that is at hand."""
        present = ~np.isnan(block)
        self._bits[features] = np.packbits(present, axis=1)
        self._present[features] = np.count_nonzero(present, axis=1)

    def too_few(self, rows: Ints, columns: Ints) -> Iterator[tuple[int, Ints]]:
        """Each place in `rows` that has such pairs, with their places in `columns`."""
        table, present, wanted = self._table, self._present, np.union1d(rows, columns)
        new = wanted[present[wanted] < 0]
        by_blocks(lambda block: self.put(block, table.block(block)), new, table.n_rows, 1)
        fewest = min(FEWEST_SHARED, table.n_rows)
        safe = fewest + table.n_rows - present[rows]  # So many values surely share enough rows.
        for r in np.flatnonzero(safe > present[columns].min(initial=table.n_rows)).tolist():
            unsure = np.flatnonzero(present[columns] < safe[r])
            shared = np.bitwise_count(self._bits[columns[unsure]] & self._bits[rows[r]]).sum(axis=1)
            if len(thin := unsure[shared < fewest]):
                yield r, thin


class Association:
    """Computes the blocks of a `Pairwise`. A column is prepared when a block first needs it."""

    def __init__(self, table: Table, method: str, n_jobs: int) -> None:
        self._table, self._ranked, self._n_jobs = table, method == "spearman", n_jobs
        self._prepared = _Prepared.empty(len(table.values), table.n_rows)
        self._ready = np.zeros(len(table.values), bool)
        self._overlap = Overlap(table)

    def __call__(self, rows: Ints, columns: Ints) -> Floats:
        wanted = np.concatenate([rows, columns])
        new = np.unique(wanted[~self._ready[wanted]])
        by_blocks(self._prepare, new, self._table.n_rows, self._n_jobs)
        out = by_tiles(self._fill, rows, columns, self._table.n_rows, self._n_jobs).round(DIGITS)
        for r, thin in self._overlap.too_few(rows, columns):
            out[r, thin] = 0
        return out

    def __reduce__(self) -> tuple[type[Association], tuple[Table, str, int]]:
        return Association, (self._table, METHODS[self._ranked], self._n_jobs)

    def _prepare(self, features: Ints) -> None:
        block = self._table.block(features)
        self._prepared.put(features, block, self._table.levels[features], self._ranked)
        self._overlap.put(features, block)
        self._ready[features] = True

    def _fill(self, rows: Ints, columns: Ints, upper: bool, out: Floats) -> None:
        self._prepared.measure(self._ranked, True, rows, columns, upper, out)


def with_column(
    table: Table, features: Ints, column: Column, n_jobs: int, *, adjusted: bool = False
) -> Floats:
    """Pearson's association of each of the features with another column. Keeps no copy.

    It is measured on however few rows, and corrected for chance only if `adjusted`.
    """
    first, other = np.zeros(1, np.int64), _Prepared.empty(1, table.n_rows)
    other.put(first, column.values[None].astype(np.float64), np.array([column.levels]), False)

    def measure(block: Ints) -> Floats:
        places, both = np.arange(1, len(block) + 1), _Prepared.empty(len(block) + 1, table.n_rows)
        for part, known in zip(both, other, strict=True):
            part[0] = known[0]
        both.put(places, table.block(block), table.levels[block], False)
        out = np.zeros((1, len(block)))
        both.measure(False, adjusted, first, places, False, out)
        return out.ravel()

    return np.concatenate([np.zeros(0), *by_blocks(measure, features, table.n_rows, n_jobs)])


def centred(block: Floats) -> Floats:
    """Each row about its mean, at a scale where squares are safe. Infinities become NaN."""
    finite: Flags = np.isfinite(block)
    values = np.where(finite, block, 0.0)
    values = np.ldexp(values, -np.frexp(np.abs(values).max(axis=1, keepdims=True))[1])
    # Taking off one of its own values first leaves a constant at exactly zero.
    values -= np.take_along_axis(values, finite.argmax(axis=1)[:, None], axis=1)
    values *= finite
    values -= values.sum(axis=1, keepdims=True) / np.maximum(finite.sum(axis=1, keepdims=True), 1)
    values[~finite] = np.nan
    return np.asarray(values)


def _centred_ranks(block: Floats) -> Floats:
    ranks = np.empty_like(block)
    gaps = np.isnan(block)
    _rank(block, np.argsort(block, axis=1), block.shape[1] - gaps.sum(axis=1), ranks)
    ranks[gaps] = np.nan
    return ranks


@kernel
def _rank(block: Floats, order: Ints, present: Ints, ranks: Floats) -> None:
    for c in range(len(block)):
        start = 0
        for stop in range(1, present[c] + 1):
            if stop == present[c] or block[c, order[c, stop]] != block[c, order[c, start]]:
                for i in range(start, stop):
                    ranks[c, order[c, i]] = start + stop - present[c]
                start = stop


@summing_kernel
def _whole_pairs(
    values: Floats, norms: Floats, rows: Ints, columns: Ints, upper: bool, out: Floats
) -> None:
    """Correlations of numbers without gaps; NaN for other pairs.

    BLAS would add in an order that depends on the block, and so could round a pair two ways.
    """
    for r in range(len(rows)):
        x = values[rows[r]]
        for c in range(r if upper else 0, len(columns)):
            scale = norms[rows[r]] * norms[columns[c]]
            if not scale > 0:
                out[r, c] = scale
                continue
            y, total = values[columns[c]], 0.0
            for i in range(len(x)):
                total += x[i] * y[i]
            out[r, c] = abs(total) / scale


@kernel
def _other_pairs(
    prepared: _Prepared,
    ranked: bool,
    adjusted: bool,
    block: tuple[Ints, Ints],
    space: tuple[Floats, ...],
    out: Floats,
) -> None:
    """Fills the NaNs of `out`: the pairs with a gap or a category."""
    (data, levels, _), (rows, columns), (x, y, tally, cells) = prepared, block, space
    for r in range(len(rows)):
        for c in range(len(columns)):
            if out[r, c] == out[r, c]:
                continue
            a, b, found = rows[r], columns[c], np.nan
            if levels[a] < levels[b] or (levels[a] == levels[b] and a > b):
                a, b = b, a
            if not (ranked or levels[b]):
                found = _with_number(data[a], data[b], levels[a], tally)
            if found != found:
                n = 0
                for i in range(data.shape[1]):
                    x[n], y[n] = data[a, i], data[b, i]
                    n += (x[n] == x[n]) & (y[n] == y[n])
                if levels[b]:
                    found = _cramer(x[:n], y[:n], levels[a], levels[b], tally, cells)
                else:
                    _centre(y[:n], ranked, tally)
                    if not levels[a]:
                        _centre(x[:n], ranked, tally)
                    found = _with_number(x[:n], y[:n], levels[a], tally)
            if adjusted and levels[a] > 2 and found > 0:
                found = _beyond_chance(found, tally[: levels[a]])
            out[r, c] = found if found == found else 0.0


@kernel
def _beyond_chance(strength: float, sizes: Floats) -> float:
    """Adjusts the strength as one does an R², for the levels beyond two. They have these sizes."""
    n, further = 0.0, -2
    for size in sizes:
        n, further = n + size, further + (size > 0)
    if further <= 0:
        return strength
    spare, explained = n - 2 - further, min(strength * strength, 1.0)
    return float(np.sqrt(max(explained - (1 - explained) * further / spare, 0))) if spare else 0.0


@summing_kernel
def _pearson(x: Floats, y: Floats) -> float:
    """The absolute correlation in one pass, or NaN where that would lose digits."""
    n = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    for i in range(len(x)):
        both = (x[i] == x[i]) & (y[i] == y[i])
        u, v = (x[i] if both else 0.0), (y[i] if both else 0.0)
        n += 1.0 if both else 0.0
        sum_x += u
        sum_y += v
        sum_xx += u * u
        sum_yy += v * v
        sum_xy += u * v
    return _correlation(n, sum_x, sum_y, sum_xx, sum_yy, sum_xy, _LEAST_SPREAD)


@inlined_step
def _correlation(
    n: float, sum_x: float, sum_y: float, sum_xx: float, sum_yy: float, sum_xy: float, least: float
) -> float:
    """The absolute correlation, or NaN if a spread is under the `least` share of its squares."""
    spread_x, spread_y = sum_xx - sum_x * sum_x / n, sum_yy - sum_y * sum_y / n
    if not (spread_x > least * sum_xx and spread_y > least * sum_yy):
        return np.nan
    return float(abs(sum_xy - sum_x * sum_y / n) / (np.sqrt(spread_x) * np.sqrt(spread_y)))


@kernel
def _with_number(x: Floats, y: Floats, levels: int, tally: Floats) -> float:
    """The correlation or, if `x` has levels, the correlation ratio. `tally` gets their sizes.

    It takes one pass, and gives NaN for a constant or where that would lose digits.
    """
    if not levels:
        return _pearson(x, y)
    tally[: 2 * levels] = 0.0
    squares = 0.0
    for i in range(len(y)):
        if y[i] == y[i]:
            tally[np.uint64(x[i])] += 1
            tally[np.uint64(levels + x[i])] += y[i]
            squares += y[i] * y[i]
    return _ratio(tally, levels, squares, _LEAST_SPREAD)


@inlined_step
def _ratio(tally: Floats, levels: int, squares: float, least: float) -> float:
    """The correlation ratio, from a `tally` of the levels' sizes and then of their sums."""
    n = total = explained = 0.0
    for k in range(levels):
        n, total = n + tally[k], total + tally[levels + k]
    for k in range(levels):
        if tally[k]:
            explained += tally[k] * (tally[levels + k] / tally[k] - total / n) ** 2
    spread = squares - total * total / n
    return float(np.sqrt(explained / spread)) if spread > least * squares else np.nan


@kernel
def _centre(x: Floats, ranked: bool, tally: Floats) -> None:
    """Shifts the values to a mean of 0. Ranks are first taken afresh among these rows."""
    if ranked:
        middle, below = len(tally) // 2, 0.0
        tally[:] = 0.0
        for value in x:
            tally[int(value) + middle] += 1
        for k in range(len(tally)):
            tally[k], below = below + tally[k] / 2, below + tally[k]
        for i in range(len(x)):
            x[i] = tally[int(x[i]) + middle]
    first, total = x[0] if len(x) else 0.0, 0.0
    for value in x:
        total += value - first
    for i in range(len(x)):
        x[i] -= first + total / len(x)


@kernel
def _cramer(x: Floats, y: Floats, more: int, fewer: int, tally: Floats, cells: Floats) -> float:
    """Cramér's V. `cells` comes and is left all zero, so a sparse table costs only its rows."""
    tally[: more + fewer] = 0.0
    for i in range(len(x)):
        tally[int(x[i])] += 1
        tally[more + int(y[i])] += 1
        cells[int(x[i] * fewer + y[i])] += 1
    total = -1.0
    for i in range(len(x)):
        k = int(x[i] * fewer + y[i])
        if cells[k]:
            total += cells[k] * cells[k] / (tally[int(x[i])] * tally[more + int(y[i])])
            cells[k] = 0.0
    return _cramer_of(total, fewer)


@inlined_step
def _cramer_of(total: float, fewer: int) -> float:
    """Cramér's V, from the chi-squared statistic over the number of rows."""
    return float(np.sqrt(total / (fewer - 1))) if fewer > 1 and total > 1e-14 else 0.0


@kernel
def strengths_from_sums(sums: Floats, left: Ints, right: Ints, adjusted: bool) -> Floats:
    """The association of each pair of features, from the sums that `data.products` describes.

    `left` and `right` have each feature's first term, and below that its number of levels.
    """
    out, tally = np.zeros((left.shape[1], right.shape[1])), np.empty(2 * MAX_LEVELS)
    for r in range(left.shape[1]):
        for c in range(right.shape[1]):
            a, b, more, fewer = left[0, r], right[0, c], left[1, r], right[1, c]
            flip = int(fewer > more)  # The feature with more levels leads, on either side.
            more, fewer = max(more, fewer), min(more, fewer)
            total = -1.0
            for k in range(more):
                i, j = a + k * (1 - flip), b + k * flip
                tally[k], tally[more + k] = sums[1 + flip, i, j], sums[5, i, j]
                for m in range(fewer):
                    u, v = i + m * flip, j + m * (1 - flip)
                    total += sums[5, u, v] ** 2 / (sums[1, u, v] * sums[2, u, v])
            if fewer:
                found = _cramer_of(total, fewer)
            elif more:
                found = _ratio(tally, more, sums[4 - flip, a, b], _LEAST_SUMMED_SPREAD)
            else:
                s = sums[:, a, b]
                found = _correlation(s[0], s[1], s[2], s[3], s[4], s[5], _LEAST_SUMMED_SPREAD)
            if adjusted and more > 2 and found > 0:
                found = _beyond_chance(found, tally[:more])
            out[r, c] = found if found == found else 0.0
    return out
