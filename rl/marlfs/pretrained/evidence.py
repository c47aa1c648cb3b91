"""What quick models of the table say about each feature, alone and given a set.

Fits are measured against two targets: the true one, and a smoothed one, which is what models of
all features predict. The second carries less noise, so it helps most where rows are few.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.scorer import Features

ALONE = (
    "alone_significance", "alone", "smoothed_alone", "forest_significance", "forest",
    "trees_significance", "trees", "ridge", "distinct_values", "commonest_value",
)  # fmt: skip
GIVEN = ("added_significance", "added", "smoothed_added", "overlap", "freedom")
OF_A_SET = ("fit", "smoothed_fit", "significance", "idle", "overlap", "freedom", *ALONE)
OF_THE_TABLE = ("table", "rows", "effective_rows", "outputs", "bends")

_MOST_OUTPUTS, _MOST_IN_TREES, _MOST_IN_RIDGE = 6, 1500, 100
_MOST_CELLS = 500_000
"""For one tree, in rows times columns."""


class FeatureEvidence:
    """Knows nothing, as when the black box is a function without a table. Columns are named above.

    Gains are given in units of their noise, or as shares of the table's largest, so that the same
    networks can read any table.
    """

    def __init__(self, n_features: int) -> None:
        self.alone: Floats = np.zeros((n_features, len(ALONE)))
        self.of_the_table: Floats = np.zeros(len(OF_THE_TABLE))

    def given(self, features: Features, among: Ints) -> Floats:
        """A row for each feature. Those of the set and those `among` are filled in."""
        return np.zeros((len(self.alone), len(GIVEN)))

    def of_set(self, features: Features) -> Floats:
        return np.zeros(len(OF_A_SET))

    def explained(self, features: Features) -> float:
        """The share of the variance that the set's additive model explains."""
        return 0.0

    def changes(self, features: Ints, inside: Flags, flipped: Flags) -> Floats:
        """By how much each move changes the two fits. See `AdditiveModel.changes`."""
        return np.zeros((len(flipped), 2))


class _Fit(NamedTuple):
    explained: float
    row: Floats


class TableEvidence(FeatureEvidence):
    """Evidence from boosted trees and an additive model, neither of them cross-validated."""

    @classmethod
    def of(cls, scores: QuickScores) -> TableEvidence:
        """The evidence of these rows. It is worked out once for all searches."""
        if cls not in scores.derived:
            scores.derived[cls] = cls(scores)
        evidence: TableEvidence = scores.derived[cls]
        return evidence

    def __init__(self, scores: QuickScores) -> None:
        sample = scores.sample
        super().__init__(p := len(sample.slots))
        n, usable, Y = sample.n_rows, sample.features, sample.Y
        alone = np.zeros(p)
        alone[usable] = np.maximum(scores.additive.gains((), usable)[1], 0)
        tried = _best(usable, alone, _MOST_IN_TREES)
        widest = max(30, _MOST_CELLS // n)
        few = min(widest, max(2, math.ceil(len(tried) / 5)))
        by_forest, forest = scores.fitted(
            tried, scores.growth._replace(trees=60, rate=0.07, columns=few)
        )
        by_trees, trees = scores.fitted(tried, scores.growth._replace(columns=widest))
        forest, trees, ridge = forest * 0.14, trees * 0.36, np.zeros(p)
        strong = _best(usable, _share(alone) + _share(forest) + _share(trees), _MOST_IN_RIDGE)
        by_ridge, ridge[strong] = scores.additive.shrunk(strong, 2 * len(strong) / n)
        smoothed = (2 * by_ridge + by_forest + by_trees) / 4
        axes = np.linalg.eigh(smoothed.T @ smoothed)[1][:, -_MOST_OUTPUTS:]
        self._model = scores.additive.beside(np.hstack([Y @ axes, smoothed @ axes]))
        self._targets = np.repeat(np.eye(2), axes.shape[1], axis=0)
        """Sums the outputs of each of the two targets."""
        left, left_by_trees = (np.square(Y - fit).sum() / n for fit in (by_ridge, by_trees))
        self._chance = (float(np.square(Y - smoothed).sum()) / n + 0.02) / n
        """What one degree of freedom explains by chance."""
        self._unit = 0.4 * math.sqrt(self._chance)
        """About the standard error of the difference between two good sets."""
        smoothed_alone = np.zeros(p)
        smoothed_alone[usable] = (self._model.joining((), usable).changes @ self._targets)[:, 1]
        counts = np.array([np.bincount(own, minlength=32) for own in sample.numbers.bins])
        counts = counts[sample.slots]
        self.alone = np.column_stack([
            self._significance(alone), _share(alone), _share(smoothed_alone),
            self._significance(forest), _share(forest), self._significance(trees), _share(trees),
            _share(ridge), np.log(np.count_nonzero(counts, axis=1)) / 3, counts.max(axis=1) / n,
        ])  # fmt: skip
        effective = n / np.square(np.square(Y).sum(axis=1)).mean().clip(1)
        rows = [math.log10(min(count, 5000)) - 2.5 for count in (n, effective)]
        self.of_the_table = np.array(
            [1, *rows, math.log(axes.shape[1]), 3 * (left - left_by_trees)]
        )
        self._fits: dict[Features, _Fit] = {}

    def given(self, features: Features, among: Ints) -> Floats:
        model, members = self._model, np.array(features)
        added, overlaps = np.zeros((len(self.alone), 2)), np.zeros(len(self.alone))
        for own, effects in (
            (among, model.joining(features, among)),
            (members, model.leaving(features)),
        ):
            added[own], overlaps[own] = effects.changes @ self._targets, effects.overlaps
        added[:, 0] -= self._chance * model.freedom
        sizes = np.arcsinh(added / self._unit)
        return np.column_stack(
            [self._significance(added[:, 0]), sizes, overlaps, model.freedom / 3]
        )

    def of_set(self, features: Features) -> Floats:
        return self._fit(features).row

    def explained(self, features: Features) -> float:
        return self._fit(features).explained

    def changes(self, features: Ints, inside: Flags, flipped: Flags) -> Floats:
        changes = self._model.changes(features, inside, flipped) @ self._targets
        freedom = self._model.freedom[features] * np.where(inside, -1, 1)
        changes[:, 0] -= self._chance * (flipped @ freedom)
        return np.asarray(changes / self._unit)

    def _fit(self, features: Features) -> _Fit:
        if features not in self._fits:
            effects, members = self._model.leaving(features), list(features)
            fits, freedom = effects.explained @ self._targets, self._model.freedom[members]
            fits[0] -= self._chance * freedom.sum()
            each = self._significance(
                effects.changes @ self._targets[:, 0] - self._chance * freedom
            )
            sums = each.sum(), np.exp(-2 * each.clip(0)).sum(), effects.overlaps.sum()
            row = [*fits / self._unit, *sums, freedom.sum() / 3, *self.alone[members].sum(axis=0)]
            self._fits[features] = _Fit(float(fits[0]), np.array(row))
        return self._fits[features]

    def _significance(self, gains: Floats) -> Floats:
        return np.asarray(np.arcsinh(gains / self._chance / 6) / 2)


def _best(features: Ints, by: Floats, most: int) -> Ints:
    return features[np.sort(np.argsort(-by[features], kind="stable")[:most])]


def _share(gains: Floats) -> Floats:
    return np.asarray(np.sqrt(gains.clip(0) / max(gains.max(), 1e-12)))
