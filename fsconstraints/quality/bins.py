"""Columns as a few levels each, for counting."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.sparse_table import SparseTable
from fsconstraints.data.table import Table, level_codes, level_places, shifted_codes
from fsconstraints.runtime.jit import kernel
from fsconstraints.runtime.parallel import by_blocks

Codes = NDArray[np.uint16]

_MOST_BINS = 32
_FEWEST_IN_A_BIN = 15


class BinnedColumns(NamedTuple):
    """Binned columns. It is a tuple so that kernels can take it."""

    codes: Codes
    """A row for each column."""
    starts: Ints
    """Column j's levels have the sizes `sizes[starts[j]:starts[j + 1]]`."""
    sizes: Ints


def make_bins(table: Table, columns: Ints, n_jobs: int) -> BinnedColumns:
    """Bin these columns of the table. Every other column gets one level, like a constant."""
    n_bins, few = _limits(n := table.n_rows)
    codes = np.zeros((len(table.values), n), np.uint16)
    sizes = [np.array([n])] * len(codes)

    def bin_numbers(block: Ints) -> None:
        values, counts = table.block(block), np.zeros((len(block), _MOST_BINS + 1), np.int64)
        _bin(values, np.sort(values, axis=1), n_bins, few, block, codes, counts)
        for j, row, used in zip(block.tolist(), counts, (counts > 0).sum(axis=1), strict=True):
            sizes[j] = row[:used]

    by_blocks(bin_numbers, columns[table.levels[columns] == 0], n, n_jobs)
    for j in columns[table.levels[columns] > 0].tolist():
        codes[j] = level_codes(table.block([j])[0])
        sizes[j] = np.bincount(codes[j])
    return BinnedColumns(codes, np.cumsum([0, *map(len, sizes)]), np.concatenate(sizes))


@dataclass(frozen=True, eq=False)
class Binning:
    """One column's bins, as `make_bins` makes them, in a form that can code any of its rows."""

    sizes: Ints
    edges: Floats | None = None
    """For a number, where each bin starts. A missing value gets the next code."""
    places: Ints | None = None
    """For a category, the code of a missing value and then of each level."""

    def __call__(self, values: Floats) -> Codes:
        codes = np.zeros(len(values), np.uint16)
        if self.places is not None:
            codes[:] = self.places[shifted_codes(values)]
        elif self.edges is not None:
            _assign(values, self.edges, True, codes)
        return codes


def binnings_of(table: Table, columns: Ints) -> list[Binning]:
    """The bins of a sparse or partitioned table. Other columns get one level, like a constant.

    Quantiles are no sums over rows, so a partitioned table reads a few whole columns at a time.
    """
    n, numbers = table.n_rows, columns[table.levels[columns] == 0]
    found = [Binning(np.array([n]))] * len(table.values)
    for j, counts in table.level_counts(columns[table.levels[columns] > 0]).items():
        places = level_places(counts)
        found[j] = Binning(np.bincount(places, counts).astype(np.int64), places=places)
    picked = table.pick(numbers.tolist())
    stored = picked.stored() if isinstance(picked, SparseTable) else None
    for at, j in enumerate(numbers.tolist()):
        values, fill = picked.block([at])[0] if stored is None else np.zeros(0), np.nan
        if stored is not None:
            values, fill = (
                stored.values[stored.starts[at] : stored.starts[at + 1]],
                stored.fills[at],
            )
            values = np.append(values, [fill] * (len(values) < n))
        values.sort()
        edges, counts = np.empty(_MOST_BINS), np.zeros(_MOST_BINS + 1, np.int64)
        used = _cut(values, fill, n, *_limits(n), edges, counts)
        found[j] = Binning(counts[counts > 0], edges[:used])
    return found


def _limits(n_rows: int) -> tuple[int, int]:
    """The number of quantile bins, and the most distinct values that each get a bin."""
    n_bins = min(max(round(n_rows ** (1 / 3)), 4), _MOST_BINS)
    return n_bins, max(n_bins, min(n_rows // 10, _MOST_BINS))


@kernel
def _bin(
    values: Floats, ordered: Floats, n_bins: int, few: int, places: Ints, codes: Codes, counts: Ints
) -> None:
    edges = np.empty(_MOST_BINS)
    for c in range(len(values)):
        used = _cut(ordered[c], np.nan, values.shape[1], n_bins, few, edges, counts[c])
        _assign(values[c], edges[:used], counts[c, used] > 0, codes[places[c]])


@kernel
def _cut(x: Floats, fill: float, n: int, n_bins: int, few: int, edges: Floats, counts: Ints) -> int:
    """Quantile bins that never split a tie, and one more level for missing values.

    `x` is sorted. If it has fewer than `n` values, the others equal `fill`, which it has once or
    more. The bins' `edges` and `counts` are filled in, and their number is returned.

    Up to `few` distinct values each get a bin. Otherwise a value that fills a bin on its own is
    set aside first, so that a spike of zeros does not use up the bins of the other values.
    """
    end, extra = len(x), (n - len(x)) * (fill == fill)
    while end and x[end - 1] != x[end - 1]:
        end -= 1
    present = end + extra
    distinct, start, light_rows, light_bins = 0, 0, present, n_bins
    for stop in range(1, end + 1):
        if stop == end or x[stop] != x[start]:
            size = stop - start + extra * (x[start] == fill)
            if size * n_bins >= present:
                light_rows -= size
                light_bins -= 1
            distinct, start = distinct + 1, stop
    pooled = distinct > few
    if 2 * light_rows < present:  # Rare values, cut any finer, would tell no more than chance.
        pooled |= 2 * distinct > light_rows
        light_bins = min(light_bins, 1 + light_rows // _FEWEST_IN_A_BIN)
    used, start, seen, last = 0, 0, 0, -1
    for stop in range(1, end + 1):
        if stop == end or x[stop] != x[start]:
            size, slot = stop - start + extra * (x[start] == fill), -1
            if pooled and size * n_bins < present:
                slot = int((seen + size / 2) * light_bins / light_rows)
                seen += size
            if (slot < 0 or slot != last) and used < len(edges):
                edges[used] = x[start]
                used += 1
            counts[used - 1] += size
            start, last = stop, slot
    counts[used] = n - present
    return used


@kernel
def _assign(values: Floats, edges: Floats, has_gaps: bool, out: Codes) -> None:
    """Add each value's bin to `out`, which comes all zero."""
    for k in range(1, len(edges)):
        edge = edges[k]
        for i in range(len(values)):
            out[i] += values[i] >= edge
    if has_gaps:
        for i in range(len(values)):
            if values[i] != values[i]:
                out[i] = len(edges)
