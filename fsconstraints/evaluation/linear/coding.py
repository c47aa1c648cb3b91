"""The columns of a linear model: one for a number, and one for each level but the commonest."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import unit_of
from fsconstraints.data.table import Table

_FEWEST_GAPS = 5
"""Fewer gaps only get the mean. A flag for so few rows would have no finite coefficient."""
_MOST_LEVELS = 256
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Coding:
    """The fitted map from features to columns with mean 0 and variance 1.

    A number's first column holds its values, with the mean for a gap, and a second may flag the
    gaps. A gap in a category is a level. Unseen and very rare levels count as the commonest.
    """

    start: Ints
    """Feature j has the columns from `start[j]` up to `start[j + 1]`.

    An unused feature has one column of zeros."""
    numbers: Ints
    """The numeric features that are used."""
    flagged: dict[int, Floats]
    """For a feature with flags, the codes that they stand for. A gap is -1."""
    units: Floats
    centres: Floats
    spreads: Floats
    """A column is `(values / unit - centre) / spread`."""

    @classmethod
    def fit(cls, table: Table, used: Ints, weights: Floats) -> tuple[Coding, Floats]:
        """Fit to these rows. Also return their columns as rows, and a last row of ones."""
        widths, flagged = np.zeros(len(table.values), np.int64), dict[int, Floats]()
        repeats = (weights == np.floor(weights)).all()
        widths[used] = table.levels[used] == 0
        for block in _blocks(numbers := used[table.levels[used] == 0], table.n_rows):
            gaps = ~np.isfinite(table.block(block))
            gaps = gaps @ weights if repeats and gaps.any() else gaps.sum(axis=1)
            flagged |= dict.fromkeys(block[gaps >= _FEWEST_GAPS].tolist(), np.array([-1.0]))
        for j in used[table.levels[used] > 0].tolist():
            totals = np.bincount(_codes(table, j).astype(np.int64) + 1, weights)
            common = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
            flagged[j] = (common[1:_MOST_LEVELS] if len(common) > 1 else common).astype(float) - 1
        for j, codes in flagged.items():
            widths[j] += len(codes)
        start = np.append(0, np.maximum(widths, 1).cumsum())
        coding = cls(start, numbers, flagged, *np.ones((3, start[-1])))
        X, shares = coding._raw(table), weights / weights.sum()
        for block in _blocks(np.arange(start[-1]), table.n_rows):
            coding._standardise(X, slice(block[0], block[-1] + 1), shares)
        return coding, X

    def __call__(self, table: Table) -> Floats:
        """The columns of other rows, as `fit` returns them."""
        X = self._raw(table)
        X[:-1] = (X[:-1] / self.units[:, None] - self.centres[:, None]) / self.spreads[:, None]
        X[~np.isfinite(X)] = 0
        return X

    def _raw(self, table: Table) -> Floats:
        X = np.zeros((self.start[-1] + 1, table.n_rows))
        for block in _blocks(self.numbers, table.n_rows):
            X[self.start[block]] = table.block(block)
        for j, codes in self.flagged.items():
            X[self.start[j + 1] - len(codes) : self.start[j + 1]] = (
                _codes(table, j) == codes[:, None]
            )
        X[-1] = 1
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


def _codes(table: Table, j: int) -> Floats:
    values = table.block([j])[0]
    return np.where(np.isfinite(values), values * bool(table.levels[j]), -1.0)


def _blocks(items: Ints, n_rows: int) -> list[Ints]:
    step = max(1, _BLOCK_CELLS // n_rows)
    return [items[at : at + step] for at in range(0, len(items), step)]
