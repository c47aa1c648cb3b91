"""Some rows of a table as the quick models read them: bins for trees, curves for least squares."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.encoding import Bins, Standard
from fsconstraints.data.splits import Design, Split, make_folds, resampling_units
from fsconstraints.data.table import DENSE_CELLS, Table, level_codes
from fsconstraints.data.target import Target
from fsconstraints.evaluation.quick.trees import BINS, Bytes

FOLDS = 4
CURVES = 3
"""How many columns each feature has in the additive model."""

_MOST_CLASSES = 32
_FEW_LEVELS = 4
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Numbers:
    """What needs no target: each feature's bins, and the curves of each number."""

    bins: Bytes
    curves: NDArray[np.float32]
    slots: Ints
    """Each feature's place in `bins` and `curves`.

    It is the feature's number, unless the table is too wide to keep room for unused features.
    Those then share the last place, which holds zeros."""

    @classmethod
    def of(cls, table: Table, features: Ints) -> Numbers:
        n, slots = table.n_rows, np.arange(len(table.values))
        if table.is_sparse and n * len(slots) > DENSE_CELLS and 2 * len(features) < len(slots):
            slots[:] = len(features)
            slots[features] = np.arange(len(features))
        bins = np.zeros((slots.max(initial=-1) + 1, n), np.uint8)
        curves = np.zeros((len(bins), CURVES, n), np.float32)
        numeric, step = features[table.levels[features] == 0], max(1, _BLOCK_CELLS // n)
        for first in range(0, len(numeric), step):
            block = table.block(at := numeric[first : first + step])
            bins[slots[at]] = own = _binned(block, min(BINS - 1, max(8, n // 12)))
            curves[slots[at]] = _curves(block, own)
        for j in features[table.levels[features] > 0].tolist():
            bins[slots[j]] = 1 + level_codes(table.block([j])[0], BINS - 1)
            curves[slots[j]] = bins[slots[j]] == np.arange(2, 2 + CURVES)[:, None]
        return cls(bins, curves, slots)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows with their folds. The outputs `Y` have a total variance of 1."""

    table: Table
    target: Target
    design: Design
    weights: Floats
    """Scaled to a mean of 1."""
    features: Ints
    """Those that may be used, in an order that their values decide."""
    folds: list[Split]
    n_folds: int
    """The folds come in runs of this many, each of which tests a row at most once."""
    Y: Floats
    centre: Floats
    spread: Floats
    """`Y` times `spread`, plus `centre`, is the target, or a flag for each of the `classes`."""
    classes: Ints
    bins: Bytes
    """A row for each of the `slots`, and then the rows of the categories' mean targets."""
    columns: dict[int, list[int]]
    """The rows of `bins` that stand for a category of more than a few levels."""
    curves: NDArray[np.float32]
    numbers: Numbers
    seed: int

    @classmethod
    def of(
        cls,
        table: Table,
        target: Target,
        design: Design,
        weights: Floats | None,
        features: Ints,
        seed: int,
        repeats: int = 1,
        numbers: Numbers | None = None,
    ) -> Sample:
        """Raise `Error` if the rows cannot be split."""
        weights = np.ones(table.n_rows) if weights is None else weights / weights.mean()
        folds, reason = make_folds(design, FOLDS, seed)
        if not (n_folds := len(folds)):
            raise Error(f"The rows cannot be split into folds: {reason}.")
        for repeat in range(1, repeats if design.time is None else 1):
            more = make_folds(design, FOLDS, seed + repeat)[0]
            folds += more if len(more) == n_folds else []
        numbers = numbers or Numbers.of(table, features)
        Y, centre, spread, classes = _outputs(target, weights)
        bins, curves, columns = [numbers.bins], numbers.curves, {}
        for j in features[table.levels[features] > _FEW_LEVELS].tolist():
            curves = curves.copy() if curves is numbers.curves else curves
            means = _level_means(
                level_codes(table.block([j])[0], 2**20), Y, weights, folds[:n_folds]
            )
            first, slot = sum(map(len, bins)), int(numbers.slots[j])
            columns[j] = [*range(first, first + len(means)), *[slot] * int(table.levels[j] < BINS)]
            bins.append(_binned(means, BINS - 1))
            curves[slot], curves[slot, : len(means)] = 0, means
        first_bins = numbers.bins[numbers.slots[features], :2000]
        order = first_bins @ np.random.default_rng(0).random(min(len(Y), 2000))
        features = features[np.argsort(order, kind="stable")]
        return cls(
            table, target, design, weights, features, folds, n_folds, Y, centre, spread, classes,
            np.vstack(bins) if columns else numbers.bins, columns, curves, numbers, seed,
        )  # fmt: skip

    def take(self, rows: Ints) -> Sample:
        """These rows alone. Nothing in the result depends on the target of any other row."""
        numbers = Numbers(self.numbers.bins[:, rows], self.numbers.curves[:, :, rows], self.slots)
        parts = self.table.take(rows), self.target.take(rows), self.design.take(rows)
        return Sample.of(*parts, self.weights[rows], self.features, self.seed, 1, numbers)

    @property
    def n_rows(self) -> int:
        return len(self.Y)

    @property
    def slots(self) -> Ints:
        """For each feature of the table, its place in `bins` and `curves`."""
        return self.numbers.slots

    @functools.cached_property
    def units(self) -> Ints:
        """Rows that are not independent of each other share a unit."""
        return resampling_units(self.design, np.random.default_rng(self.seed))

    @functools.cached_property
    def _places(self) -> Ints:
        places = np.zeros(len(self.slots), np.int64)
        places[self.features] = np.arange(len(self.features))
        return places

    def columns_of(self, features: Ints) -> tuple[Ints, Ints]:
        """The rows of `bins` that these features have, and the feature of each."""
        ordered = features[np.argsort(self._places[features])]
        if not self.columns:
            return self.slots[ordered], ordered
        pairs = [(c, j) for j in ordered.tolist() for c in self.columns.get(j, [self.slots[j]])]
        columns, owners = np.array(pairs, np.int64).reshape(-1, 2).T
        return np.ascontiguousarray(columns), owners


def _binned(block: Floats, n_bins: int) -> Bytes:
    return np.nan_to_num(Bins.fit(block, n_bins)(block)).astype(np.uint8)


def _curves(block: Floats, bins: Bytes) -> Floats:
    """The rank, its square, and the value itself or, where there are gaps, their flag."""
    cells = (bins + BINS * np.arange(len(bins))[:, None]).ravel()
    counts = np.bincount(cells, minlength=BINS * len(bins)).reshape(-1, BINS)
    gaps, counts[:, 0] = counts[:, 0].copy(), 0
    ranks = (2 * counts.cumsum(axis=1) - counts) / np.maximum(counts.sum(axis=1), 1)[:, None] - 1
    ranks[:, 0] = 0
    rank = ranks.ravel()[cells].reshape(bins.shape)
    third = np.clip(Standard.fit(block).scores(block), -6, 6)
    third[gaps >= 5] = bins[gaps >= 5] == 0
    return np.stack([rank, rank * rank, third], axis=1)


def _outputs(target: Target, weights: Floats) -> tuple[Floats, Floats, Floats, Ints]:
    classes = np.empty(0, np.int64)
    if target.classes is None:
        units = Standard.fit(target.outputs).units
        Y, units = (target.outputs / units).T, units[:, 0]
    else:
        sizes = np.bincount(target.values.astype(np.int64), minlength=len(target.classes))
        classes = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 else _MOST_CLASSES]
        Y, units = np.asarray(target.values[:, None] == classes, np.float64), np.ones(1)
    centre = weights @ Y / len(Y)
    variances = weights @ (Y - centre) ** 2 / len(Y)
    spread = np.sqrt(
        np.full(Y.shape[1], variances.sum()) if len(classes) else variances * Y.shape[1]
    )
    spread[spread == 0] = 1
    return np.ascontiguousarray((Y - centre) / spread), centre * units, spread * units, classes


def _level_means(codes: Ints, Y: Floats, weights: Floats, folds: list[Split]) -> Floats:
    """Each row's level's mean of the leading outputs, among the rows that its fold trains on."""
    if Y.shape[1] > CURVES:
        Y = Y @ np.linalg.eigh(Y.T @ Y)[1][:, -CURVES:]
    means, n_levels = np.zeros(Y.shape[::-1]), codes.max() + 1
    for train, test in folds:
        own, weight = codes[train], weights[train]
        counts = np.bincount(own, weight, n_levels)
        for row, output in zip(means, Y.T, strict=True):
            centred = output[train] - weight @ output[train] / (weight.sum() or 1)
            row[test] = (np.bincount(own, weight * centred, n_levels) / (counts + 2))[codes[test]]
    return means
