"""The cross-validated share of the variance that each set explains, worked out once."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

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

    def __init__(self, sample: Sample, n_jobs: int = 1, n_fitted: int | None = None) -> None:
        """The models suit fits of about `n_fitted` rows, by default all of the sample's."""
        self.sample, self.n_jobs = sample, n_jobs
        self._bins = np.ascontiguousarray(sample.bins)  # Another layout would be compiled anew.
        n = self._n_fitted = n_fitted or sample.n_rows
        depth = min(max(round(math.log2(n / 25)), 2), 6)
        self.growth = Growth(30, depth, 0.2, min(10.0, n / 20), 10**6)
        self._additive_share = min(0.5, 300 / n)
        self._losses: dict[Features, list[Floats]] = {}
        """For each fold so far, the loss of each of its test rows."""
        self._predicted: dict[tuple[Features, int], Floats] = {}
        self._gains: dict[tuple[bytes, Growth], Floats] = {}
        self.derived: dict[object, Any] = {}
        """A cache of what searches have worked out from these rows."""

    @functools.cached_property
    def additive(self) -> AdditiveModel:
        return AdditiveModel(self.sample, self._n_fitted)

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

    def by_trees(self, features: Features, train: Ints, test: Ints, growth: Growth) -> Floats:
        """The outputs of the `test` rows, from trees alone."""
        Y = self.sample.Y[train]
        return self._boosted(np.array(features, np.int64), Y, growth, train, test)[0]

    def predict(self, features: Features, train: Ints, test: Ints) -> Floats:
        """The outputs of the `test` rows, from both models together."""
        growth = self.growth if features else self.growth._replace(trees=0)
        trees = self.by_trees(features, train, test, growth)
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
        if rows is not None:
            return self._boosted(features, Y, growth, rows, rows[:0])[1]
        rows, key = np.arange(self.sample.n_rows), (features.tobytes(), growth)
        if Y is not self.sample.Y:
            return self.gains(features, Y, growth, rows)
        if (gains := self._gains.get(key)) is None:  # Eliminations share their first rounds.
            if len(self._gains) * len(self.sample.slots) > _KEPT_CELLS:
                self._gains = {}
            gains = self._gains[key] = self.gains(features, Y, growth, rows)
        return gains.copy()

    def fitted(self, features: Ints, growth: Growth) -> tuple[Floats, Floats]:
        """Fit trees to all rows. Return their predictions of those, and each feature's gain."""
        rows = np.arange(self.sample.n_rows)
        return self._boosted(features, self.sample.Y, growth, rows, rows)

    def fold_scores(self, sets: Sequence[Features], fold: int) -> list[float]:
        """The share of the variance that each set explains in one fold."""
        self._extend(sets, fold + 1)
        weights = self.sample.weights[self.sample.folds[fold][1]]
        return [1 - float(weights @ self._losses[s][fold] / (weights.sum() or 1)) for s in sets]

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

    def _boosted(
        self, features: Ints, Y: Floats, growth: Growth, train: Ints, test: Ints
    ) -> tuple[Floats, Floats]:
        sample, rows = self.sample, np.concatenate([train, test])
        columns, owners = sample.columns_of(features)
        found = boost(self._bins, columns, rows, len(train), Y, sample.weights[train], growth)
        return found[0], np.bincount(owners, found[1], len(sample.slots)).astype(np.float64)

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
