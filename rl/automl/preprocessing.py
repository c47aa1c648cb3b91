"""Preprocessing: from columns with categories, gaps and any scale to a matrix for a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import (
    Standard,
    level_means,
    one_hot,
    quantile_ranks,
    standard_outputs,
)
from fsconstraints.data.target import Target

_KNOTS = 64
_FLAGGED_LEVELS = 24
_ROWS_A_LEVEL = 100
"""Levels of fewer rows are cross-fitted, or their means would leak each row's own target."""
_FARTHEST = 8
"""Standardised numbers are clipped to this many standard deviations."""
_CLEAR = 5
"""A correlation of this many standard errors is no chance."""
_CURVE_ROWS, _MEDIAN_ROWS = 20_000, 500
_LARGEST = 1e200


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """The fitted first step of a pipeline. Saved models hold these fields.

    `numbers` and `categories` are positions among the columns of the matrix that it is given.
    """

    numbers: Ints
    centres: Floats
    spreads: Floats
    categories: Ints
    lookups: tuple[Floats, ...]
    """For each category a row for each level, and a last row for a gap or an unknown level."""
    keeps_gaps: bool
    gappy: Ints
    """Which of the numbers get a flag for a gap."""
    curved: Ints
    """Which of the numbers go through a curve, which is linear between its knots."""
    knots: tuple[Floats, ...] = ()
    heights: tuple[Floats, ...] = ()
    """For each curve, a row for each output."""
    rotation: Floats | None = None

    def __call__(self, X: Floats, categories: list[Floats] | None = None) -> Floats:
        """Encode these rows. Training rows bring their own, cross-fitted `categories`."""
        numbers = (X[:, self.numbers] - self.centres) / self.spreads
        if categories is None:
            pairs = zip(self.categories, self.lookups, strict=True)
            categories = [lookup[_codes(X[:, j], -1)] for j, lookup in pairs]
        if self.keeps_gaps:
            return np.hstack([np.clip(numbers, -1e30, 1e30), *categories])
        gaps = np.isnan(numbers)
        numbers[gaps] = 0
        curves = [
            np.interp(numbers[:, j], knots, output)[:, None]
            for j, knots, heights in zip(self.curved, self.knots, self.heights, strict=True)
            for output in heights
        ]
        straight = np.clip(np.delete(numbers, self.curved, axis=1), -_FARTHEST, _FARTHEST)
        encoded = np.hstack([straight, *curves, gaps[:, self.gappy], *categories])
        return encoded if self.rotation is None else encoded @ self.rotation

    @property
    def columns(self) -> Ints:
        """The columns that it reads."""
        return np.union1d(self.numbers, self.categories)


def fit_preprocessor(
    kind: str, X: Floats, levels: Ints, columns: Ints, target: Target, pieces: int = 0
) -> tuple[Preprocessor, Floats]:
    """A preprocessor of these columns, and its training rows encoded.

    "plain" is for trees: a category becomes the mean of the targets. The others flag the common
    levels, fill gaps and standardise. "ranks" makes numbers normal, and "splines" cuts them up.
    """
    numbers, categories = columns[levels[columns] == 0], columns[levels[columns] > 0]
    block, plain = X.T[numbers], kind == "plain"
    centres, spreads = _middles(block) if plain else _moments(block, target)
    coded = [_category(X[:, j], levels[j], target, plain) for j in categories]
    lookups, gappy = tuple(pair[0] for pair in coded), np.flatnonzero(np.isnan(block).any(axis=1))
    encoder = Preprocessor(numbers, centres, spreads, categories, lookups, plain, gappy, gappy[:0])
    if kind in ("ranks", "splines"):
        sample = block[:, :: 1 + len(X) // _CURVE_ROWS]
        encoder = _with_curves(encoder, (sample - centres[:, None]) / spreads[:, None], pieces)
    return encoder, encoder(X, [pair[1] for pair in coded])


def rotated(
    encoder: Preprocessor, Z: Floats, components: int, whiten: float
) -> tuple[Preprocessor, Floats]:
    """Add a projection onto principal components. `whiten`, from 0 to 1, evens their spreads."""
    from sklearn.utils.extmath import randomized_svd

    _, sizes, axes = randomized_svd(Z - Z.mean(axis=0), components, n_iter=2, random_state=0)
    sizes = np.maximum(sizes / np.sqrt(len(Z)), 1e-6)
    scales = sizes**-whiten / np.sqrt(np.mean(sizes ** (2 - 2 * whiten)))
    rotation = axes.T * scales
    return replace(encoder, rotation=rotation), Z @ rotation


def cleaned(values: Floats) -> Floats:
    """Turn infinities into gaps, and clip the rest so that sums cannot overflow. Works in place."""
    values[np.isinf(values)] = np.nan
    return np.clip(values, -_LARGEST, _LARGEST, out=values)


def _codes(values: Floats, gap: int) -> Ints:
    return np.where(np.isnan(values), gap, values).astype(np.int64)


def _moments(block: Floats, target: Target) -> tuple[Floats, Floats]:
    """Means and spreads. A column of two values is scaled by half their distance instead.

    Its own spread would blow a rare flag up. It gets that only if it clearly bears on the target,
    as a penalty would otherwise shrink its effect away.
    """
    standard = Standard.fit(block)
    means, spreads = (standard.units[:, 0] * x[:, 0] for x in (standard.means, standard.spreads))
    low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
    between = ((low[:, None] < block) & (block < high[:, None])).any(axis=1)
    flags, n = np.flatnonzero((low < high) & ~between), block.shape[1]
    products = Standard.fit(block[flags]).scores(block[flags]) @ standard_outputs(target).T
    clear = (np.abs(products) > _CLEAR * n**0.5).any(axis=1)
    ranges = (high - low)[flags]
    spreads[flags] = np.where(clear, np.maximum(spreads[flags], ranges / _FARTHEST), ranges / 2)
    return means, spreads


def _middles(block: Floats) -> tuple[Floats, Floats]:
    """Medians and typical distances from them, which let trees work in single precision."""

    def median(values: Floats) -> Floats:
        middle = np.maximum((~np.isnan(values)).sum(axis=1) - 1, 0) // 2
        return np.asarray(np.sort(values)[np.arange(len(values)), middle])

    sample = block[:, :: 1 + block.shape[1] // _MEDIAN_ROWS]
    centres = np.nan_to_num(median(sample))
    distances = np.abs(sample - centres[:, None])
    spreads = median(np.where(distances > 0, distances, np.nan))
    flat = np.isnan(spreads)  # The sample may have missed all that varies.
    spreads[flat] = np.fmax.reduce(np.abs(block[flat] - centres[flat, None]), axis=1)
    return centres, np.where(spreads > 0, spreads, 1)


def _with_curves(encoder: Preprocessor, block: Floats, pieces: int) -> Preprocessor:
    """Add a curve for each number: its normal score, or with `pieces` that many ramps."""
    curves = {}
    for j in np.flatnonzero(~np.isnan(block).all(axis=1)):
        knots, ranks = quantile_ranks(block[j, ~np.isnan(block[j])], _KNOTS)
        if len(knots) > 2:
            cuts = np.arange(min(pieces, len(knots) - 1))[:, None]
            ramps = np.clip(ranks * len(cuts) - cuts, 0, 1) * 2 - 1
            curves[j] = knots, ramps if pieces else ndtri(ranks)[None]
    knots_of, heights = (tuple(curve[part] for curve in curves.values()) for part in (0, 1))
    curved = np.array(list(curves), np.int64)
    return replace(encoder, curved=curved, knots=knots_of, heights=heights)


def _category(values: Floats, levels: int, target: Target, plain: bool) -> tuple[Floats, Floats]:
    """The encoding of each level, and that of each training row."""
    codes = _codes(values, levels)
    counts = np.bincount(codes, minlength=levels + 1)
    common = np.argsort(-counts, kind="stable")[: min(_FLAGGED_LEVELS, (counts > 1).sum())]
    lookup = one_hot(np.arange(levels + 1), common)
    lookup = (lookup - counts @ lookup / len(codes)) * 1.5
    if not plain and levels <= _FLAGGED_LEVELS:
        return lookup, lookup[codes]
    means, own = level_means(codes, levels + 1, target)
    if levels <= 8 or np.quantile(counts[codes], 0.1) >= _ROWS_A_LEVEL:
        own = means[codes]
    return (means, own) if plain else (np.hstack([lookup, means]), np.hstack([lookup[codes], own]))
