"""Rows that are copies of each other, as opposed to rows that repeat by chance.

A model that has seen one copy knows the target of the others, so a split must keep them together.
Rows of a few coarse columns also repeat, but then new rows will too, and they are split as usual.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target

Hashes = NDArray[np.uint64]

_CELLS = 1 << 16
_FEWEST_DISTINCT = 10
_COMMON = 0.5
"""A row that independent columns would produce this many times is never taken for a copy."""

_IMPOSSIBLE = 1e-30
"""No dependence between columns explains the repeat of a row that is this unlikely."""


def find_copies(table: Table, target: Target) -> Ints | None:
    """A number for each row that only its copies share, or None if no row has a copy."""
    rows, hashes = _repeated_rows(table, target.values)
    if not len(rows):
        return None
    original = np.arange(table.n_rows)
    _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
    original[rows] = rows[first][which]
    counts = np.bincount(original, minlength=table.n_rows)
    distinct = np.flatnonzero(counts)
    if len(distinct) < _FEWEST_DISTINCT:
        return None
    copied = np.zeros(table.n_rows, bool)
    copied[distinct] = _are_copied(table.take(distinct), counts[distinct], target)
    return np.where(copied[original], original, np.arange(table.n_rows)) if copied.any() else None


def _repeated_rows(table: Table, target: Floats) -> tuple[Ints, Hashes]:
    """The rows that equal another, and their hashes. Most tables need only two columns read."""
    rows, width = np.arange(table.n_rows), len(table.values)
    hashes, start = _hashed(target[None], np.array([width])), 0
    while start < width and len(rows):
        stop = min(2 * start + 2, width)
        hashes += _row_hashes(table if len(rows) == table.n_rows else table.take(rows), start, stop)
        repeated = _repeats(hashes)
        rows, hashes, start = rows[repeated], hashes[repeated], stop
    return rows, hashes


def _are_copied(table: Table, counts: Ints, target: Target) -> Flags:
    """Which of these distinct rows, each of which occurs `counts` times, were copied."""
    n_rows, repeated, width = counts.sum(), counts > 1, len(table.values)
    expected = np.full(len(counts), float(n_rows))
    for j in range(width):
        codes = pd.factorize(table.block([j])[0], use_na_sentinel=False)[0]
        expected *= (np.bincount(codes, counts) / n_rows)[codes]
        if expected[repeated].max() < _IMPOSSIBLE * n_rows:
            return repeated
    if not (copied := _beyond_chance(repeated, expected, expected)).any():
        return copied

    # Where columns depend on each other, a row that repeats by chance has close neighbours too.
    hashes = _row_hashes(table, 0, width)
    twins = _repeats(hashes)  # The same features with another target.
    neighbours = np.zeros(len(counts))
    for j in range(width):
        neighbours += _repeats(hashes - _row_hashes(table, j, j + 1)) & ~twins
    chance = np.maximum(expected, neighbours / width) + twins * (target.classes is not None)
    return _beyond_chance(repeated, expected, chance)


def _beyond_chance(repeated: Flags, expected: Floats, chance: Floats) -> Flags:
    """The rarest rows, for as long as far more of them repeat than `chance` explains."""
    rarity, rank = np.unique(np.log(expected + 1e-300).round(6), return_inverse=True)
    seen = np.cumsum(np.bincount(rank, repeated))
    explained = np.cumsum(np.bincount(rank, -np.expm1(-chance)))
    rows = np.cumsum(np.bincount(rank))
    far_more = seen > 3 * explained + 10 * np.sqrt(explained)
    nearly_all = (seen > 0.95 * rows) & (seen > 1.5 * explained + 10 * np.sqrt(explained))
    beyond = (far_more | nearly_all & (rows >= _FEWEST_DISTINCT)) & (rarity < np.log(_COMMON))
    return np.asarray(repeated & (rank <= np.flatnonzero(beyond).max(initial=-1)))


def _repeats(hashes: Hashes) -> Flags:
    """Which hashes occur twice or more. Sorting shows fastest that none does."""
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return np.zeros(len(hashes), bool)
    return np.asarray(pd.Series(hashes).duplicated(keep=False))


def _row_hashes(table: Table, start: int, stop: int) -> Hashes:
    """A hash of each row's cells in this range of columns. Hashes of ranges add up."""
    blocks = np.array_split(np.arange(start, stop), 1 + (stop - start) * table.n_rows // _CELLS)
    return np.asarray(sum(_hashed(table.block(block), block) for block in blocks if len(block)))


def _hashed(block: Floats, features: Ints) -> Hashes:
    """For each row of the table, the sum of a hash of each cell's value and column."""
    bits = np.where(np.isnan(block), np.nan, block + 0.0).view(np.uint64)  # One NaN, and no -0.
    cells = pd.util.hash_array(bits.ravel()).reshape(bits.shape)
    cells ^= pd.util.hash_array(features + 1)[:, None]
    cells = pd.util.hash_array(cells.ravel()).reshape(bits.shape)
    return np.asarray(cells.sum(axis=0))
