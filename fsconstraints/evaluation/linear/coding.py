"""The columns of a linear model: numbers, logarithms, flags, splines or weights of evidence."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import unit_of
from fsconstraints.data.table import Table
from fsconstraints.evaluation.linear.bins import WoeBins
from fsconstraints.evaluation.linear.logs import Logarithm
from fsconstraints.evaluation.linear.splines import Spline
from fsconstraints.evaluation.linear.weights import are_repeats

Curve = TypeVar("Curve", Spline, Logarithm)

_FEWEST_GAPS = 5
"""Fewer gaps only get the mean. A flag for so few rows would have no finite coefficient."""
MOST_LEVELS = 256
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Coding:
    """The fitted map from features to columns with mean 0 and variance 1.

    A number's first column holds its values, with the mean for a gap. A spline's curves follow,
    and a last column may flag the gaps. A category has a flag for each level but the commonest. A
    gap is a level, and unseen and very rare levels count as the commonest. A feature with bins has
    only one column, which holds their weights of evidence.
    """

    start: Ints
    """Feature j has the columns from `start[j]` up to `start[j + 1]`.

    An unused feature has one column of zeros."""
    numbers: Ints
    """The numeric features that are used, and have no bins."""
    flagged: dict[int, Floats]
    """For a feature with flags, the codes that they stand for. A gap is -1."""
    units: Floats
    centres: Floats
    spreads: Floats
    """A column is `(values / unit - centre) / spread`."""
    bins: dict[int, WoeBins] = field(default_factory=dict)
    splines: dict[int, Spline] = field(default_factory=dict)
    logs: dict[int, Logarithm] = field(default_factory=dict)
    """For a number whose first column holds its logarithm instead."""

    @classmethod
    def of_bins(
        cls, table: Table, bins: dict[int, WoeBins], weights: Floats
    ) -> tuple[Coding, Floats]:
        """Like `fit`, for the coding "woe". The features that are used have these bins."""
        start = np.arange(len(table.values) + 1)
        units, centres, spreads = np.ones((3, start[-1]))
        coding = cls(start, start[:0], {}, units, centres, spreads, bins=bins)
        return coding, coding._fit_scales(table, weights)

    @classmethod
    def fit(
        cls, table: Table, used: Ints, weights: Floats, kind: str = "plain"
    ) -> tuple[Coding, Floats]:
        """Fit the coding of this `kind` to the features in `used`.

        Also return the coded table. It has a row for each column, and a last row of ones for the
        intercept.
        """
        numbers, repeats = used[table.levels[used] == 0], are_repeats(weights)
        gaps = [np.zeros(0)]
        for block in _blocks(numbers, table.n_rows):
            flags = ~np.isfinite(table.block(block))
            gaps.append(flags @ weights if repeats and flags.any() else flags.sum(axis=1))
        levels = table.level_counts(used[table.levels[used] > 0], weights)
        splines = _fit_curves(Spline.fit, table, numbers, weights) if kind == "spline" else {}
        coding = cls.outline(len(table.values), numbers, np.concatenate(gaps), levels, splines)
        if kind == "log":
            coding.logs.update(_fit_curves(Logarithm.fit, table, numbers, weights))
        return coding, coding._fit_scales(table, weights)

    @classmethod
    def outline(
        cls,
        n_features: int,
        numbers: Ints,
        gaps: Floats,
        levels: Mapping[int, Floats],
        splines: dict[int, Spline] | None = None,
    ) -> Coding:
        """A coding whose scales are yet to be set.

        `gaps` counts the gaps of each of the `numbers`, and `levels` is from `Table.level_counts`.
        """
        widths = np.zeros(n_features, np.int64)
        widths[numbers] = 1
        flagged = dict.fromkeys(numbers[gaps >= _FEWEST_GAPS].tolist(), np.array([-1.0]))
        for j, totals in levels.items():
            common = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
            flagged[j] = (common[1:MOST_LEVELS] if len(common) > 1 else common).astype(float) - 1
        for j, codes in flagged.items():
            widths[j] += len(codes)
        for j, spline in (splines := splines or {}).items():
            widths[j] += len(spline.mix)
        start = np.append(0, np.maximum(widths, 1).cumsum())
        units, centres, spreads = np.ones((3, start[-1]))
        return cls(start, numbers, flagged, units, centres, spreads, splines=splines)

    def labels(self, feature: int, name: str, levels: Sequence[str] = ()) -> list[str]:
        """A name for each of a feature's columns. A category needs the text of its `levels`."""
        curves = len(self.splines[feature].mix) if feature in self.splines else 0
        codes = self.flagged[feature].astype(np.int64).tolist() if feature in self.flagged else []
        width = self.start[feature + 1] - self.start[feature]
        return [
            *[self.logs[feature].label(name) if feature in self.logs else name]
            * int(width - curves - len(codes)),
            *(f"{name} (curve {k + 1})" for k in range(curves)),
            *(f"{name} (missing)" if code < 0 else f"{name} = {levels[code]}" for code in codes),
        ]

    def __call__(self, table: Table) -> Floats:
        """The columns of other rows, as `fit` returns them."""
        X = self.unscaled(table)
        X[:-1] /= self.units[:, None]
        X[:-1] -= self.centres[:, None]
        X[:-1] /= self.spreads[:, None]
        X[~np.isfinite(X)] = 0
        return X

    def unscaled(self, table: Table) -> Floats:
        """The columns before they are standardised. A number's gaps are still NaN."""
        X = np.zeros((self.start[-1] + 1, table.n_rows))
        for block in _blocks(self.numbers, table.n_rows):
            X[self.start[block]] = table.block(block)
        for j, codes in self.flagged.items():
            X[self.start[j + 1] - len(codes) : self.start[j + 1]] = (
                _codes(table, j) == codes[:, None]
            )
        for j, log in self.logs.items():
            X[self.start[j]] = log(X[self.start[j]])
        for j, spline in self.splines.items():
            X[self.start[j] + 1 :][: len(spline.mix)] = spline(X[self.start[j]])
        for j, bins in self.bins.items():
            X[self.start[j]] = bins(table.block([j])[0])
        X[-1] = 1
        return X

    def _fit_scales(self, table: Table, weights: Floats) -> Floats:
        X, shares = self.unscaled(table), weights / weights.sum()
        for block in _blocks(np.arange(self.start[-1]), table.n_rows):
            self._standardise(X, slice(block[0], block[-1] + 1), shares)
        return X

    def _standardise(self, X: Floats, columns: slice, shares: Floats) -> None:
        block = X[columns]
        gaps = None if (known := np.isfinite(block)).all() else ~known
        if gaps is not None:
            block[gaps] = 0
        block /= (units := unit_of(block))
        centres, present = np.zeros(len(block)), 1 if gaps is None else known @ shares
        for _ in range(2):  # The second pass mends the rounding of a mean that is far from 0.
            shift = block @ shares / np.maximum(present, 1e-300)
            block -= shift[:, None]
            centres += shift
            if gaps is not None:
                block[gaps] = 0
        spreads = np.sqrt(np.square(block) @ shares)
        spreads[spreads < 1e-15] = np.inf
        block /= spreads[:, None]
        self.units[columns], self.centres[columns] = units[:, 0], centres
        self.spreads[columns] = spreads


def _fit_curves(
    fit: Callable[[Floats, Floats], Curve | None], table: Table, features: Ints, weights: Floats
) -> dict[int, Curve]:
    """Fit a spline or a logarithm to each of these features that suits one, without its gaps."""
    curves = {}
    for j in features.tolist():
        known = np.isfinite(values := table.block([j])[0])
        if (curve := fit(values[known], weights[known])) is not None:
            curves[j] = curve
    return curves


def _codes(table: Table, j: int) -> Floats:
    """Return each row's level code, or 0 for a number. A gap is -1."""
    values = table.block([j])[0]
    return np.where(np.isfinite(values), values if table.levels[j] else 0.0, -1.0)


def _blocks(items: Ints, n_rows: int) -> list[Ints]:
    step = max(1, _BLOCK_CELLS // n_rows)
    return [items[at : at + step] for at in range(0, len(items), step)]
