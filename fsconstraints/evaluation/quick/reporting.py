"""Out-of-fold predictions in the metric that users know, with bootstrap intervals."""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation import metrics
from fsconstraints.evaluation.intervals import bootstrap_rows
from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.scorer import Features

_DRAWN_CELLS = 400_000
_DRAWS = 30, 200
_FEW = 8


class MetricScores:
    """Each set's metric on all tested rows, and then its metric on the same bootstrap samples."""

    def __init__(self, scores: QuickScores) -> None:
        self.scores, self.sample = scores, scores.sample
        target = self.sample.target
        self.metric, self.chance = metrics.R2 if target.several is None else metrics.MEAN_R2, 0.0
        if target.task == "survival":
            self.metric, self.chance = metrics.CONCORDANCE, 0.5
        elif target.classes is not None:
            self.metric = metrics.AUC if len(target.classes) == 2 else metrics.MACRO_AUC
            self.chance = 0.5
        self._draws: dict[Features, Floats] = {}

    def draws(self, features: Features) -> Floats:
        """Repeated cross-validations are averaged."""
        if features not in self._draws:
            self._draws[features] = self._averaged(features, None)
        return self._draws[features]

    def value(self, features: Features) -> float:
        """The first of the `draws`, without the work of the others."""
        return float(self._averaged(features, 1)[0])

    def _averaged(self, features: Features, n_draws: int | None) -> Floats:
        folds, step, runs = self.sample.folds, self.sample.n_folds, []
        for first in range(0, len(folds), step):
            run = range(len(folds))[first : first + step]
            predicted = np.vstack([self.scores.out_of_fold(features, fold) for fold in run])
            runs.append(self.of(np.concatenate([folds[at][1] for at in run]), predicted, n_draws))
        return np.asarray(np.mean(runs, axis=0))

    def of(self, rows: Ints, predicted: Floats, n_draws: int | None = None) -> Floats:
        """The same for any predictions of the sample's outputs."""
        sample, target = self.sample, self.sample.target
        predicted = predicted * sample.spread + sample.centre
        truth = target.labels(rows) if target.is_compound else target.values[rows]
        weights = sample.weights[rows] * self._copies[:n_draws, rows]
        if target.classes is not None:
            rest = np.zeros((len(rows), len(target.classes))) + 1 - predicted.sum(axis=1)[:, None]
            rest[:, sample.classes] = predicted
            return metrics.macro_aucs(truth, rest, weights)
        if target.several is None:
            predicted = predicted[:, 0]
        scores = np.full(len(weights), np.nan)
        with np.errstate(all="ignore"):
            for at, w in enumerate(weights):
                if (drawn := w > 0).any():
                    scores[at] = self.metric.score(truth[drawn], predicted[drawn], w[drawn])
        return scores

    def half_width(self, draws: Floats) -> float:
        """The `margin` of a score, or that of an AUC by chance if there are too few cases to draw.

        The bootstrap cannot see how much the few rows of a rare class, or few events, could vary.
        """
        target = self.sample.target
        few = 0 if target.events is None else int(target.events.sum())
        if target.classes is not None:
            few = len(target.values) - int(np.bincount(target.values.astype(np.int64)).max())
        return max(margin(draws), 1.96 / math.sqrt(12 * few)) if 0 < few < _FEW else margin(draws)

    @functools.cached_property
    def _copies(self) -> Ints:
        """How often each draw has each row. The first has every row once."""
        sample = self.sample
        count = min(
            max(_DRAWN_CELLS // (sample.Y.size * len(sample.folds) // 4 + 1), _DRAWS[0]), _DRAWS[1]
        )
        drawn = bootstrap_rows(sample.units, np.random.default_rng(sample.seed))
        rows = [np.arange(sample.n_rows), *itertools.islice(drawn, count)]
        return np.array([np.bincount(each, minlength=sample.n_rows) for each in rows])


def margin(draws: Floats) -> float:
    """Half the width of the 95% interval around the first of these."""
    finite = draws[1:][np.isfinite(draws[1:])]
    return 1.96 * float(finite.std()) if len(finite) > 1 else np.inf
