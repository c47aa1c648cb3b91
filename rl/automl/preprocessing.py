"""Preprocessing: from columns with categories, gaps and any scale to a matrix for a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.rl.automl.predictors import flags

_KNOTS = 64
_FLAGGED_LEVELS = 24
_ROWS_A_LEVEL = 100
"""With fewer, a row's own target would show through its level's mean."""
_PRIOR_ROWS = 10
_CLASS_MEANS = 6
_CROSS_FITS = 5
_FARTHEST = 8
"""In standard deviations."""
_SAMPLE = 20_000


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Positions count the columns of the matrix that it is given."""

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
        """`categories` stands in for the looked-up ones."""
        numbers = (X[:, self.numbers] - self.centres) / self.spreads
        if categories is None:
            pairs = zip(self.categories, self.lookups, strict=True)
            categories = [lookup[_codes(X[:, j])] for j, lookup in pairs]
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
        return np.union1d(self.numbers, self.categories)


def fit_preprocessor(
    kind: str, X: Floats, levels: Ints, columns: Ints, targets: Floats, pieces: int = 0
) -> tuple[Preprocessor, Floats]:
    """An encoder of these columns, and its training rows encoded.

    "plain" is for trees: a category becomes the mean of the targets. The others flag the common
    levels, fill gaps and standardise. "ranks" makes numbers normal, and "splines" cuts them up.
    """
    numbers, categories = columns[levels[columns] == 0], columns[levels[columns] > 0]
    sample, plain = X[:: 1 + len(X) // _SAMPLE, numbers], kind == "plain"
    centres, spreads = (_middles if plain else _moments)(sample)
    coded = [_category(_codes(X[:, j]), levels[j], targets, plain) for j in categories]
    lookups, gappy = tuple(pair[0] for pair in coded), np.flatnonzero(np.isnan(sample).any(axis=0))
    encoder = Preprocessor(numbers, centres, spreads, categories, lookups, plain, gappy, gappy[:0])
    if kind in ("ranks", "splines"):
        encoder = _with_curves(encoder, (sample - centres) / spreads, pieces)
    return encoder, encoder(X, [pair[1] for pair in coded])


def rotated(
    encoder: Preprocessor, Z: Floats, components: int, whiten: float
) -> tuple[Preprocessor, Floats]:
    """Onto the principal components. `whiten`, from 0 to 1, is how far they are evened out."""
    from sklearn.utils.extmath import randomized_svd

    _, sizes, axes = randomized_svd(Z - Z.mean(axis=0), components, n_iter=2, random_state=0)
    sizes = np.maximum(sizes / np.sqrt(len(Z)), 1e-6)
    scales = sizes**-whiten / np.sqrt(np.mean(sizes ** (2 - 2 * whiten)))
    rotation = axes.T * scales
    return replace(encoder, rotation=rotation), Z @ rotation


def _codes(values: Floats) -> Ints:
    return np.where(np.isnan(values), -1, values).astype(np.int64)


def _moments(X: Floats) -> tuple[Floats, Floats]:
    """Means and spreads. A rare flag is not blown up, as it would be by its own spread."""
    known = ~np.isnan(X)
    counts = np.maximum(known.sum(axis=0), 1)
    means = np.where(known, X, 0).sum(axis=0) / counts
    centred = np.where(known, X - means, 0)
    ranges = np.ptp(centred, axis=0)
    ranges[ranges == 0] = np.inf
    deviations = np.sqrt(((centred / ranges) ** 2).sum(axis=0) / counts)
    two_valued = ~((np.fmin.reduce(X) < X) & (np.fmax.reduce(X) > X)).any(axis=0)
    return means, ranges * np.where(two_valued, 0.5, deviations)


def _middles(X: Floats) -> tuple[Floats, Floats]:
    """Medians and typical distances from them, which let trees work in single precision."""

    def median(values: Floats) -> Floats:
        middle = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0) // 2
        return np.asarray(np.sort(values, axis=0)[middle, np.arange(values.shape[1])])

    sample = X[:: 1 + len(X) // 500]
    centres = np.nan_to_num(median(sample))
    distances = np.abs(sample - centres)
    return centres, np.nan_to_num(median(np.where(distances > 0, distances, np.nan)), nan=1)


def _with_curves(encoder: Preprocessor, X: Floats, pieces: int) -> Preprocessor:
    curves = {}
    ordered, counts = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0)
    for j, count in enumerate(counts.tolist()):
        values = ordered[:count, j]
        knots = np.unique(values[np.linspace(0, count - 1, min(count, _KNOTS)).astype(int)])
        if len(knots) > 2:
            ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / 2 / count
            cuts = np.arange(min(pieces, len(knots) - 1))[:, None]
            ramps = np.clip(ranks * len(cuts) - cuts, 0, 1) * 2 - 1
            curves[j] = knots, ramps if pieces else ndtri(ranks)[None]
    knots_of, heights = (tuple(curve[part] for curve in curves.values()) for part in (0, 1))
    return replace(
        encoder, curved=np.array(list(curves), np.int64), knots=knots_of, heights=heights
    )


def _category(codes: Ints, levels: int, targets: Floats, plain: bool) -> tuple[Floats, Floats]:
    """A row for each level, and the training rows' own."""
    codes = codes % (levels + 1)
    counts = np.bincount(codes, minlength=levels + 1)
    common = np.argsort(-counts, kind="stable")[: min(_FLAGGED_LEVELS, (counts > 1).sum())]
    lookup = np.asarray(np.arange(levels + 1)[:, None] == common, np.float64)
    lookup = (lookup - counts @ lookup / len(codes)) * 1.5
    if not plain and levels <= _FLAGGED_LEVELS:
        return lookup, lookup[codes]
    targets = targets[:, np.argsort(-targets.mean(axis=0), kind="stable")[:_CLASS_MEANS]]
    targets = (targets - targets.mean(axis=0)) / np.maximum(targets.std(axis=0), 1e-9)
    means = _level_means(codes, levels, targets)
    own = means[codes]
    if levels > 8 and len(codes) < _ROWS_A_LEVEL * levels:
        parts = flags(np.random.default_rng(0).permutation(len(codes)) % _CROSS_FITS, _CROSS_FITS)
        for part in parts.T > 0:
            own[part] = _level_means(codes[~part], levels, targets[~part])[codes[part]]
    return (means, own) if plain else (np.hstack([lookup, means]), np.hstack([lookup[codes], own]))


def _level_means(codes: Ints, levels: int, targets: Floats) -> Floats:
    totals = np.column_stack([np.bincount(codes, column, levels + 1) for column in targets.T])
    return totals / (np.bincount(codes, minlength=levels + 1)[:, None] + _PRIOR_ROWS)
