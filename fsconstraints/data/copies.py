"""Rows that are copies of each other, as opposed to rows that repeat by chance.

A model that has seen one copy knows the target of the others, so a split must keep them together.
Rows of a few coarse columns also repeat, but then new rows will too, and they are split as usual.
Copies need not be exact: they may differ in a batch or a time of loading, or have been rounded.
"""

from __future__ import annotations

import functools
import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.sparse_table import SparseTable, Stored
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target

Hashes = NDArray[np.uint64]

_CELLS = 1 << 16
_FEWEST_DISTINCT = 10
_COMMON = 0.5
"""A row that independent columns would produce this many times is never taken for a copy."""

_IMPOSSIBLE = 1e-30
"""No dependence between columns explains the repeat of a row that is this unlikely."""

_SAMPLE, _SHORT_SAMPLE = 2048, 128
_MOST_COLUMNS, _KEY_COLUMNS, _FEWEST_AGREEING = 64, 8, 3
_RARE = 0.05
"""Agreeing on a value is evidence only if at most this share of the rows hold it."""


def find_copies(table: Table, target: Target) -> Ints | None:
    """A number for each row that only its copies share, or None if no row has a copy."""
    exact, pairs = _exact_copies(table, target), _near_copies(table, target)
    if not pairs.size:
        return exact
    from scipy.sparse import coo_array, csgraph

    if exact is not None:
        pairs = np.hstack([pairs, [np.arange(table.n_rows), exact]])
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(table.n_rows,) * 2)
    sets = csgraph.connected_components(links, directed=False)[1]
    return np.asarray(np.unique(sets, return_index=True)[1][sets])


def _near_copies(table: Table, target: Target) -> Ints:
    """Pairs of rows, as two arrays, that share their target and more rare values than chance would.

    Rows of one shop share its attributes too. They are no copies, which shows in their targets.
    """
    rng, n, none = np.random.default_rng(0), table.n_rows, np.zeros((2, 0), np.int64)
    drawn = rng.choice(n, min(n, _SAMPLE), replace=False)
    columns = np.arange(len(table.values))[:: 1 + len(table.values) // (8 * _MOST_COLUMNS)]
    few = np.sort(table.take(drawn[:_SHORT_SAMPLE]).block(columns), axis=1)
    distinct = (few[:, 1:] > few[:, :-1]).sum(axis=1) * np.isfinite(few).mean(axis=1)
    finest = np.argsort(-distinct, kind="stable")[:_MOST_COLUMNS]
    table = table.pick(columns[finest[distinct[finest] >= 1 / _RARE]].tolist())
    if (width := len(table.values)) < _FEWEST_AGREEING:
        return none
    sample, found = np.sort(table.take(drawn).block(np.arange(width)), axis=1), [none]
    for j in range(0, min(width, _KEY_COLUMNS), 2):
        keys = [j, (j + 1) % width]
        if n > 4 * _SAMPLE:  # Copies lie in one slice of a column's range, so try a slice first.
            middle, values = np.isfinite(sample[j]).sum() // 2, table.block([j])[0]
            low, high = sample[j, [middle, middle + 1 + _SAMPLE**2 // n]]
            part = table.take(np.flatnonzero((low <= values) & (values <= high))[: 4 * _SAMPLE])
            if not _alike(part, keys, sample, n).size:
                continue
        found.append(_alike(table, keys, sample, n))
    pairs = np.unique(np.sort(np.hstack(found), axis=0), axis=1)
    if not pairs.size:
        return none
    ours, theirs = target.values[pairs]
    same = _agree(ours, theirs)
    by_chance = _share(np.sort(target.values[drawn]), ours, theirs)
    beyond = np.log(by_chance[same]).sum() < np.log(1e-6)
    return pairs[:, same] if beyond and (~same).sum() <= 0.1 * (1 - by_chance[same]).sum() else none


def _alike(table: Table, keys: list[int], sample: Floats, n_rows: int) -> Ints:
    """Neighbours in a mix of two columns that agree on them, and on rare values of others."""
    block = table.block(keys)
    spreads = [np.ptp(own[np.isfinite(own)] / 2) for own in sample[keys]]
    with np.errstate(all="ignore"):
        order = np.argsort(block[0] / spreads[0] + np.pi * (block[1] / spreads[1]))
    pairs = np.array([order[:-1], order[1:]])
    for values in block:
        pairs = pairs[:, _agree(*values[pairs])]
    if not pairs.size:
        return pairs
    evidence, agreeing = np.zeros(pairs.shape[1]), np.zeros(pairs.shape[1], np.int64)
    both = table.take(pairs.ravel())
    for j, ordered in enumerate(sample):
        ours, theirs = both.block([j])[0].reshape(2, -1)
        shares = _share(ordered, ours, theirs)
        rare = _agree(ours, theirs) & (shares <= _RARE)
        evidence -= rare * np.log(shares)
        agreeing += rare
    # Chance has a try with every choice of that many columns.
    evidence -= np.log([float(math.comb(len(sample), k)) for k in range(len(sample) + 1)])[agreeing]
    return pairs[:, (agreeing >= _FEWEST_AGREEING) & (evidence > np.log(1000 * n_rows))]


def _agree(ours: Floats, theirs: Floats) -> Flags:
    """Whether two numbers are equal, but for single precision or the rounding of one of them."""
    with np.errstate(all="ignore"):
        single = 2e-7 * np.abs(ours) * ((ours != np.rint(ours)) | (theirs != np.rint(theirs)))
        excess = np.abs(ours - theirs) - single
        # The fewer decimals either has, the more they may differ. Take the most that this allows.
        scale = 10.0 ** np.clip(np.floor(-np.log10(2 * excess)), 1, 15)
        rounded = (np.rint(ours * scale) / scale == ours) | (
            np.rint(theirs * scale) / scale == theirs
        )
    return np.asarray((excess <= 0) | (rounded & (excess <= 0.05)))


def _share(ordered: Floats, ours: Floats, theirs: Floats) -> Floats:
    """The share of a sorted sample that lies from one number to the other, and never 0."""
    low, high = np.minimum(ours, theirs), np.maximum(ours, theirs)
    counts = ordered.searchsorted(high, "right") - ordered.searchsorted(low)
    return np.asarray(np.maximum(counts, 1) / len(ordered))


def _exact_copies(table: Table, target: Target) -> Ints | None:
    """For each row, the first that it copies in every column. None if no row has such a copy."""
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
    hashes, start = _cell_hashes(target, np.array([width])), 0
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
    if isinstance(table, SparseTable):
        expected *= _sparse_chances(table.stored(), counts)
    for j in range(0 if table.is_sparse else width):
        codes = pd.factorize(table.block([j])[0], use_na_sentinel=False)[0]
        expected *= (np.bincount(codes, counts) / n_rows)[codes]
        if expected[repeated].max() < _IMPOSSIBLE * n_rows:
            break
    if expected[repeated].max() < _IMPOSSIBLE * n_rows:
        return repeated
    if not (copied := _beyond_chance(repeated, expected, expected)).any():
        return copied

    # Where columns depend on each other, a row that repeats by chance has close neighbours too.
    hashes = _row_hashes(table, 0, width)
    twins = _repeats(hashes)  # The same features with another target.
    neighbours = np.zeros(len(counts))
    if isinstance(table, SparseTable):
        neighbours += _sparse_neighbours(table.stored(), hashes) * ~twins
    for j in range(0 if table.is_sparse else width):
        neighbours += _repeats(hashes - _cell_hashes(table.block([j])[0], np.array([j]))) & ~twins
    chance = np.maximum(expected, neighbours / width) + twins * (target.classes is not None)
    return _beyond_chance(repeated, expected, chance)


def _sparse_chances(stored: Stored, counts: Ints) -> Floats:
    """For each distinct row, the product of the shares of the rows that have each of its values."""
    own = (changes := _beyond_fills(stored, 0)) != 0  # A stored cell may equal the fill.
    rows, owners, n_rows = stored.rows[own], stored.owners[own], counts.sum()
    codes = pd.factorize(changes[own])[0]
    filled = n_rows - np.bincount(owners, counts[rows], len(stored.fills))
    of_fills = np.log(np.where(filled > 0, filled, n_rows) / n_rows)
    of_cells = np.log(np.bincount(codes, counts[rows]) / n_rows)[codes] - of_fills[owners]
    return np.asarray(np.exp(of_fills.sum() + np.bincount(rows, of_cells, len(counts))))


def _sparse_neighbours(stored: Stored, hashes: Hashes) -> Ints:
    """For each row, the number of columns without which it equals another row."""
    own = (changes := _beyond_fills(stored, 0)) != 0
    rows, owners = stored.rows[own], stored.owners[own]
    emptied, marks = hashes[rows] - changes[own], pd.util.hash_array(owners + 1)
    distinct, first = np.unique(hashes, return_index=True)
    places = np.minimum(distinct.searchsorted(emptied), len(distinct) - 1)
    meets_fill, keys = distinct[places] == emptied, emptied ^ marks
    with_fills = first[places[meets_fill]][np.unique(keys[meets_fill], return_index=True)[1]]
    return np.bincount(np.append(rows[meets_fill | _repeats(keys)], with_fills), None, len(hashes))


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
    return table.pick(range(start, stop)).by_rows(functools.partial(_hashes_from, start))


def _hashes_from(start: int, table: Table) -> Hashes:
    """The hashes of the rows of some columns, of which the first has the number `start`."""
    columns = np.arange(len(table.values))
    if isinstance(table, SparseTable):
        stored, hashes = table.stored(), np.zeros(table.n_rows, np.uint64)
        np.add.at(hashes, stored.rows, _beyond_fills(stored, start))
        return np.asarray(hashes + _cell_hashes(stored.fills, columns + start).sum(keepdims=True))
    blocks = np.array_split(columns, 1 + len(columns) * table.n_rows // _CELLS)
    parts = (_cell_hashes(table.block(b), b[:, None] + start).sum(axis=0) for b in blocks if len(b))
    return np.asarray(sum(parts))


def _beyond_fills(stored: Stored, start: int) -> Hashes:
    """What each stored cell adds to the hash that its row would have with the fill instead."""
    fills = _cell_hashes(stored.fills, np.arange(len(stored.fills)) + start)
    return np.asarray(_cell_hashes(stored.values, stored.owners + start) - fills[stored.owners])


def _cell_hashes(values: Floats, features: Ints) -> Hashes:
    """A hash of each cell's value and column. `features` is broadcast against the values."""
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)  # One NaN, and no -0.
    cells = pd.util.hash_array(bits.ravel()).reshape(bits.shape)
    cells ^= pd.util.hash_array(features.ravel() + 1).reshape(features.shape)
    return np.asarray(pd.util.hash_array(cells.ravel()).reshape(bits.shape))
