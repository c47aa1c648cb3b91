"""The cross-validated share of the variance that each set explains, worked out once."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.quick.additive import AdditiveModel
from fsconstraints.evaluation.quick.sample import Sample
from fsconstraints.evaluation.quick.trees import Growth, boost
from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.parallel import spread

_KEPT_CELLS = 4_000_000
_LOST = 2.5
"""A set leaves the race once it trails by this many standard errors."""


class Lead(NamedTuple):
    """By how much one set is ahead of another on the same rows, with its standard error."""

    value: float
    error: float


class QuickScores:
    """Scores sets by the out-of-fold squared error of boosted trees and of an additive model."""

    def __init__(self, sample: Sample, n_jobs: int = 1) -> None:
        self.sample, self.n_jobs = sample, n_jobs
        n = sample.n_rows
        depth = min(max(round(math.log2(n / 25)), 2), 6)
        self.growth = Growth(30, depth, 0.2, min(10.0, n / 20), 10**6)
        self._additive_share = min(0.5, 300 / n)
        self._losses: dict[Features, list[Floats]] = {}
        """For each fold so far, the loss of each of its test rows."""
        self._predicted: dict[tuple[Features, int], Floats] = {}

    @functools.cached_property
    def additive(self) -> AdditiveModel:
        return AdditiveModel(self.sample)

    @property
    def complete(self) -> list[Features]:
        """The sets that are scored on every fold."""
        folds = len(self.sample.folds)
        return [s for s, losses in self._losses.items() if s and len(losses) == folds]

    def __len__(self) -> int:
        return len(self._losses) - (() in self._losses)

    def __contains__(self, features: Features) -> bool:
        return features in self._losses

    def score(self, features: Features) -> float:
        """The share of the variance that the set explains, over all folds."""
        return self.lead(features, ()).value

    def lead(self, features: Features, other: Features, n_folds: int | None = None) -> Lead:
        """Compare two sets on the first folds, by default all."""
        sample, folds = self.sample, self.sample.folds[:n_folds]
        self._extend([features, other], len(folds))
        rows = np.concatenate([test for _, test in folds])
        own, theirs = (np.concatenate(self._losses[s][: len(folds)]) for s in (features, other))
        return paired_lead(sample, rows, theirs - own)

    def race(
        self, sets: Sequence[Features], rival: Features, handicaps: Sequence[float], clock: Clock
    ) -> list[Features]:
        """Score sets fold by fold, and return those that never fall hopelessly behind the rival.

        A set's handicap is what counts for it beside its score. None finishes out of time.
        """
        running = dict(zip(sets, handicaps, strict=True))
        total, done = len(self.sample.folds), 1
        while running and done < total:
            if not self._extend_in_time([rival, *running], done, clock):
                return []
            leads = {s: self.lead(s, rival, done) for s in running}
            left = math.sqrt(max(1 - done / total, 0))
            running = {
                s: h
                for s, h in running.items()
                if leads[s].value + h >= -_LOST * left * leads[s].error
            }
            done *= 2
        return list(running) if self._extend_in_time(list(running), total, clock) else []

    def predict(self, features: Features, train: Ints, test: Ints) -> Floats:
        """The outputs of the `test` rows, from both models together."""
        sample = self.sample
        columns, _ = sample.columns_of(np.array(features, np.int64))
        growth = self.growth if features else self.growth._replace(trees=0)
        rows, Y, weights = np.concatenate([train, test]), sample.Y[train], sample.weights[train]
        trees: Floats = boost(sample.bins, columns, rows, len(train), Y, weights, growth)[0]
        if not features or self._additive_share < 0.05:
            return trees
        return trees + self._additive_share * (self.additive.predict(features, train, test) - trees)

    def out_of_fold(self, features: Features, fold: int) -> Floats:
        """`predict` for one of the sample's folds. The latest answers are kept."""
        if (predicted := self._predicted.get((features, fold))) is None:
            predicted = self.predict(features, *self.sample.folds[fold])
            if len(self._predicted) * predicted.size > _KEPT_CELLS:
                self._predicted = {}
            self._predicted[features, fold] = predicted
        return predicted

    def gains(self, features: Ints, Y: Floats, growth: Growth, rows: Ints | None = None) -> Floats:
        """Each feature's gain in trees that are fitted to `Y`, which is for `rows` or for all."""
        sample = self.sample
        rows = np.arange(sample.n_rows) if rows is None else rows
        columns, owners = sample.columns_of(features)
        gains = boost(sample.bins, columns, rows, len(rows), Y, sample.weights[rows], growth)[1]
        return np.bincount(owners, gains, len(sample.curves)).astype(np.float64)

    def shares(self, features: Features) -> Floats:
        """Each member's share of the gain of the trees that are fitted to the set."""
        gains = self.gains(np.array(features), self.sample.Y, self.growth)[list(features)]
        return np.asarray(gains / (gains.sum() or 1))

    def residuals(self, features: Features) -> tuple[Ints, Floats]:
        """The tested rows, and what the set's out-of-fold predictions leave of their outputs."""
        sample, folds = self.sample, self.sample.folds[: self.sample.n_folds]
        rows = np.concatenate([test for _, test in folds])
        predicted = [self.out_of_fold(features, fold) for fold in range(len(folds))]
        return rows, sample.Y[rows] - np.vstack(predicted)

    def _extend_in_time(self, sets: Sequence[Features], n_folds: int, clock: Clock) -> bool:
        for first in range(0, len(sets), 2):
            if clock.expired:
                return False
            self._extend(sets[first : first + 2], n_folds)
        return True

    def _extend(self, sets: Iterable[Features], n_folds: int) -> None:
        known = {s: self._losses.setdefault(s, []) for s in sets}
        fits = [(s, fold) for s, losses in known.items() for fold in range(len(losses), n_folds)]
        work = 100 * self.sample.n_rows * sum(len(s) for s, _ in fits)
        if fits:
            _ = self.additive
            done = spread(self._fold_losses, fits, self.n_jobs, work)
            for (s, fold), losses in zip(fits, done, strict=True):
                known[s][fold : fold + 1] = [losses]  # Another thread may have got there first.

    def _fold_losses(self, fit: tuple[Features, int]) -> Floats:
        _, test = self.sample.folds[fit[1]]
        return np.asarray(((self.out_of_fold(*fit) - self.sample.Y[test]) ** 2).sum(1))


def paired_lead(sample: Sample, rows: Ints, differences: Floats) -> Lead:
    """The weighted mean of differences by row. Rows of one unit count as one observation."""
    weights, units = sample.weights[rows], sample.units[rows]
    total = weights.sum() or 1
    value = float(weights @ differences / total)
    by_unit = np.bincount(units, weights * (differences - value))
    return Lead(value, float(np.sqrt(by_unit @ by_unit) / total))
