"""Turns typed columns into the matrix that a model is fitted on.

The matrix is the same for any unit, offset, name or order of the columns, up to rounding. The parts
(standard scores, ranks, level flags and level means) also serve the models that lay out their own
inputs. A block has a row for each column of the table.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.table import Table, Values
from fsconstraints.data.table import unit_of as unit_of
from fsconstraints.data.target import Target
from fsconstraints.runtime.jit import kernel

Style = Literal["boosting", "trees", "linear"]
"""The kind of model. They get bins, ranks and standard scores. The first two keep gaps."""

_KNOTS = 64
_KNOT_ROWS = 1024
_TAIL_BINS = 0.3
_TAIL_ROWS = 3
_MOST_FLAGS = {"boosting": 8, "trees": 8, "linear": 32}
_SMALL_LEVEL = 20
_CLASS_MEANS = 8
_CROSS_FITS = 5
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Ranks:
    """Maps each number to its place among the quantiles of the training rows."""

    knots: Floats

    @classmethod
    def fit(cls, block: Floats) -> Ranks:
        finite = np.where(np.isinf(block), np.nan, block)
        sample = finite[:, :: 1 + block.shape[1] // _KNOT_ROWS]
        ends = (reduce(finite, axis=1) for reduce in (np.fmin.reduce, np.fmax.reduce))
        ordered = np.sort(np.column_stack([sample, *ends]), axis=1)
        last = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1, 0)
        places = last * np.arange(_KNOTS) // (_KNOTS - 1)
        return cls(np.take_along_axis(ordered, places, axis=1))

    def __call__(self, block: Floats) -> Values:
        ranks = np.empty(block.shape, np.float32)
        _interpolate(block, self.knots, ranks)
        return ranks


@kernel
def _interpolate(block: Floats, knots: Floats, out: Values) -> None:
    for c in range(len(block)):
        own = knots[c]
        for i in range(block.shape[1]):
            x, k, step = block[c, i], 0, _KNOTS // 2
            while step:
                k += step * (own[k + step] <= x)
                step //= 2
            if x != x:
                out[c, i] = x
            elif x < own[0]:
                out[c, i] = 1
            elif k == _KNOTS - 1 or own[0] != own[0]:
                out[c, i] = _KNOTS + 1 + (x > own[k])
            else:
                out[c, i] = 2 + k + (x / 2 - own[k] / 2) / (own[k + 1] / 2 - own[k] / 2)


@dataclass(frozen=True, eq=False)
class Bins:
    """Maps each number to its bin. Bins narrow towards both ends, so a rare extreme stands apart.

    LightGBM's own bins hold equally many rows, but it keeps these, as they are few enough.
    """

    edges: Floats
    """For each column, where each bin but the first starts. NaN pads it to a power of two."""

    @classmethod
    def fit(cls, block: Floats, n_bins: int) -> Bins:
        # Most bins are spread evenly over the shares of rows, and the rest over their log odds.
        reach, grid = np.log1p(block.shape[1] / _TAIL_ROWS), np.linspace(0, 1, 256)
        shares = 0.5 + np.tanh(reach * (grid - 0.5)) / (2 * np.tanh(reach / 2))
        places = n_bins * (_TAIL_BINS * grid + (1 - _TAIL_BINS) * shares)
        starts = np.interp(np.arange(1, n_bins), places, shares)
        edges = np.full((len(block), 1 << (n_bins - 1).bit_length()), np.nan)
        _cut(np.sort(block, axis=1), starts, edges)
        return cls(edges)

    def __call__(self, block: Floats) -> Values:
        bins = np.empty(block.shape, np.float32)
        _find_bins(block, self.edges, bins)
        return bins


@kernel
def _cut(ordered: Floats, starts: Floats, edges: Floats) -> None:
    """A value's share is the mean of its places among the rows and among the distinct values."""
    firsts = np.empty(ordered.shape[1] + 1, np.int64)
    for c in range(len(ordered)):
        own, n, distinct = ordered[c], 0, 0
        while n < len(own) and own[n] == own[n]:
            firsts[distinct] = n
            distinct += n == 0 or own[n] != own[n - 1]
            n += 1
        firsts[distinct] = n
        passed, found = 0, 0
        for k in range(distinct):
            share, before = (
                (firsts[k] + firsts[k + 1]) / (4 * n) + (k + 0.5) / (2 * distinct),
                passed,
            )
            while passed < len(starts) and starts[passed] <= share:
                passed += 1
            if k and (passed > before or distinct <= len(starts) + 1):
                low, high = own[firsts[k] - 1], own[firsts[k]]
                middle = 0.5001 * low + 0.4999 * high  # Rounding would decide a value halfway.
                edges[c, found] = middle if low < middle < high else high
                found += 1


@kernel
def _find_bins(block: Floats, edges: Floats, out: Values) -> None:
    """Bins start at 1, because LightGBM treats 0 as a special value."""
    for c in range(len(block)):
        own = edges[c]
        for i in range(block.shape[1]):
            x, k, step = block[c, i], 0, len(own) // 2
            while step:
                k += step * (own[k + step - 1] <= x)
                step //= 2
            out[c, i] = k + 1 if x == x else x


def quantile_ranks(values: Floats, n_knots: int) -> tuple[Floats, Floats]:
    """Up to `n_knots` distinct quantiles of finite values, and their mid-ranks from 0 to 1."""
    ordered = np.sort(values)
    knots = np.unique(ordered[np.rint(np.linspace(0, len(ordered) - 1, n_knots)).astype(int)])
    ranks = ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")
    return knots, ranks / (2 * len(ordered))


@dataclass(frozen=True, eq=False)
class Standard:
    """Maps numbers to standard scores. A gap gets the mean, and a flag if training had gaps."""

    units: Floats
    means: Floats
    spreads: Floats
    flagged: Flags

    @classmethod
    def fit(cls, block: Floats) -> Standard:
        gaps = ~np.isfinite(block)
        values = np.where(gaps, 0, block)
        values /= (units := unit_of(values))
        counts = np.maximum(block.shape[1] - np.count_nonzero(gaps, axis=1, keepdims=True), 1)
        values -= (means := values.sum(axis=1, keepdims=True) / counts)
        values[gaps] = np.nan
        varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
        values[gaps] = 0
        spreads = np.sqrt(np.square(values, out=values).sum(axis=1, keepdims=True) / counts)
        spreads[~varies] = np.inf
        return cls(units, means, spreads, np.asarray(gaps.any(axis=1)))

    def __call__(self, block: Floats) -> Values:
        return np.vstack([self.scores(block), ~np.isfinite(block[self.flagged])])

    def scores(self, block: Floats) -> Floats:
        """The standard scores without the flags. Those of a constant are 0."""
        scores = block / self.units
        scores -= self.means
        scores[~np.isfinite(block)] = 0
        return np.divide(scores, self.spreads, out=scores)


@dataclass(frozen=True, eq=False)
class Encoder:
    """The fitted map from a table's columns to a model's."""

    numbers: tuple[tuple[Ints, Bins | Ranks | Standard], ...]
    """Blocks of numeric columns, each with its map."""
    lookups: dict[int, Floats]
    """For each category, a row for each level, then one for a gap and one for a new level."""
    owners: Ints
    """For each column of the matrix, the table's column that it comes from."""
    coded: Flags
    """For each column of the matrix, whether it holds a category's codes."""
    order: Ints
    """Sorts the columns of the matrix by their content."""

    def __call__(self, table: Table) -> Values:
        parts = [scale(table.block(columns)) for columns, scale in self.numbers]
        parts += [lookup[_codes(table, j)].T for j, lookup in self.lookups.items()]
        return np.vstack(parts, dtype=parts[0].dtype if self.numbers else None)[self.order].T


def fit_encoder(
    table: Table, target: Target, style: Style, n_bins: int = 253
) -> tuple[Encoder, Values]:
    """Fit an encoder to these rows, and return it with their matrix.

    A category with many small levels becomes the mean target of each level. In the returned matrix
    those means come from other rows, so that a model cannot read a row's own target from them.
    """
    numeric = np.flatnonzero(table.levels == 0)
    step = max(1, _BLOCK_CELLS // table.n_rows)
    numbers: list[tuple[Ints, Bins | Ranks | Standard]] = []
    parts, owners, lookups, coded = [], [], {}, []
    for start in range(0, len(numeric), step):
        block = table.block(columns := numeric[start : start + step])
        scale: Bins | Ranks | Standard
        if style == "boosting":
            scale = Bins.fit(block, n_bins)
        else:
            scale = Standard.fit(block) if style == "linear" else Ranks.fit(block)
        numbers.append((columns, scale))
        parts.append(scale(block))
        owners += [columns, columns[scale.flagged]] if isinstance(scale, Standard) else [columns]
    for j in np.flatnonzero(table.levels).tolist():
        codes = _codes(table, j)
        counts = np.bincount(codes, minlength=table.levels[j] + 2)
        small = counts[counts < _SMALL_LEVEL].sum() > table.n_rows / 5
        if np.count_nonzero(counts) > _MOST_FLAGS[style] and (small or style != "boosting"):
            lookups[j], own = level_means(codes, len(counts), target)
        else:
            coded += [j] * (style == "boosting")
            lookups[j] = _lookup(counts, style)
            own = lookups[j][codes]
        parts.append(own.T)
        owners.append(np.full(own.shape[1], j))
    matrix = np.vstack(parts, dtype=parts[0].dtype if numbers else None)
    parts.clear()  # Sorting the columns makes another copy.
    order = _by_content(matrix)
    owner = np.concatenate(owners)[order]
    return Encoder(tuple(numbers), lookups, owner, np.isin(owner, coded), order), matrix[order].T


def _codes(table: Table, j: int) -> Ints:
    return np.asarray(np.nan_to_num(table.block([j])[0], nan=table.levels[j]), np.int64)


def one_hot(codes: Values, levels: Values) -> Floats:
    """A row for each code, with a flag for each of these levels."""
    return np.asarray(codes[:, None] == levels, np.float64)


def _lookup(counts: Ints, style: Style) -> Floats:
    """A row for each level: its code for boosting, flags for trees, or standardised flags."""
    if style == "boosting":
        return np.arange(len(counts), dtype=np.float64)[:, None]
    seen = np.flatnonzero(counts)
    flags = one_hot(np.arange(len(counts)), seen)
    if style != "linear":
        return flags
    shares = counts[seen] / counts.sum()
    spreads = np.sqrt(np.where(shares < 1, shares * (1 - shares), np.inf))
    return np.asarray((flags - shares) / spreads)


def standard_outputs(target: Target) -> Floats:
    """A standardised row for the quantity, or for the flag of each of the commonest classes."""
    outputs = target.values[None]
    if target.classes is not None:
        sizes = np.bincount(target.values.astype(np.int64))
        common = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) <= 2 else _CLASS_MEANS]
        outputs = one_hot(common, target.values)
    return Standard.fit(outputs).scores(outputs)


def level_means(codes: Ints, n_levels: int, target: Target) -> tuple[Floats, Floats]:
    """Each level's mean target, shrunk to the overall mean, and each row's from the other rows."""
    outputs = standard_outputs(target)
    cells = codes * _CROSS_FITS + np.random.default_rng(0).permutation(len(codes)) % _CROSS_FITS
    shape, size = (n_levels, _CROSS_FITS, -1), n_levels * _CROSS_FITS
    counts = np.bincount(cells, minlength=size).reshape(shape)
    totals = np.column_stack([np.bincount(cells, row, size) for row in outputs]).reshape(shape)
    count, total = counts.sum(axis=1), totals.sum(axis=1)
    # The less the levels differ beyond chance, the more rows of the overall mean each one gets.
    spare = max(len(codes) - np.count_nonzero(count), 1)
    within = (len(codes) - (total**2 / np.maximum(count, 1)).sum(axis=0)) / spare
    prior = np.clip(within / np.maximum(1 - within, 1e-9), 0.1, _SMALL_LEVEL)
    others = (total[:, None] - totals) / (count[:, None] - counts + prior)
    return total / (count + prior), others.reshape(size, -1)[cells]


def _by_content(matrix: Values) -> Ints:
    """An order of the columns that their values decide, for models that draw columns at random."""
    weights = np.random.default_rng(0).normal(size=matrix.shape[1])
    step = max(1, _BLOCK_CELLS // matrix.shape[1])
    blocks = (matrix[start : start + step] for start in range(0, len(matrix), step))
    keys = [np.einsum("ij,j->i", np.fmax(block, -8), weights) for block in blocks]
    return np.argsort(np.concatenate(keys), kind="stable")
