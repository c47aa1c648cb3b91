"""Columns as a few levels each, for counting."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.table import Table, level_codes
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
    n = table.n_rows
    n_bins = min(max(round(n ** (1 / 3)), 4), _MOST_BINS)
    few = max(n_bins, min(n // 10, _MOST_BINS))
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


@kernel
def _bin(
    values: Floats, ordered: Floats, n_bins: int, few: int, places: Ints, codes: Codes, counts: Ints
) -> None:
    """Quantile bins that never split a tie, and one more level for missing values.

    Up to `few` distinct values each get a bin. Otherwise a value that fills a bin on its own is
    set aside first, so that a spike of zeros does not use up the bins of the other values.
    """
    n, edges = values.shape[1], np.empty(_MOST_BINS)
    for c in range(len(values)):
        x, present = ordered[c], n
        while present and x[present - 1] != x[present - 1]:
            present -= 1
        distinct, start, light_rows, light_bins = 0, 0, present, n_bins
        for stop in range(1, present + 1):
            if stop == present or x[stop] != x[start]:
                if (stop - start) * n_bins >= present:
                    light_rows -= stop - start
                    light_bins -= 1
                distinct, start = distinct + 1, stop
        pooled = distinct > few
        if 2 * light_rows < present:  # Rare values, cut any finer, would tell no more than chance.
            pooled |= 2 * distinct > light_rows
            light_bins = min(light_bins, 1 + light_rows // _FEWEST_IN_A_BIN)
        used, start, seen, last = 0, 0, 0, -1
        for stop in range(1, present + 1):
            if stop == present or x[stop] != x[start]:
                size, slot = stop - start, -1
                if pooled and size * n_bins < present:
                    slot = int((seen + size / 2) * light_bins / light_rows)
                    seen += size
                if (slot < 0 or slot != last) and used < len(edges):
                    edges[used] = x[start]
                    used += 1
                counts[c, used - 1] += size
                start, last = stop, slot
        counts[c, used] = n - present
        row, out = values[c], codes[places[c]]
        for k in range(1, used):
            edge = edges[k]
            for i in range(n):
                out[i] += row[i] >= edge
        if present < n:
            for i in range(n):
                if row[i] != row[i]:
                    out[i] = used
