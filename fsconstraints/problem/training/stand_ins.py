"""Black boxes for the agents to practise on: quick models whose held-out scores are known."""

from __future__ import annotations

import functools
from collections.abc import Generator, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import make_folds
from fsconstraints.evaluation import metrics
from fsconstraints.evaluation.quick.scores import QuickScores
from fsconstraints.evaluation.ridge import least_squares
from fsconstraints.evaluation.scorer import Features, Job, Pace, Trial, continue_trial

_MODELS = {"default": 0.6, "trees": 0.25, "linear": 0.1, "neighbours": 0.05}
_FOLDS = {1: 0.07, 3: 0.15, 4: 0.43, 5: 0.35}
_MOST_FOR_NEIGHBOURS, _NEIGHBOURS = 400, 7


class StandIn:
    """A `Scorer` with a model, a metric and folds that are drawn at random.

    `whole` has all the dataset's rows. With `exact`, a set's score is its held-out score.
    """

    name, runs_user_code = "stand-in", False

    def __init__(
        self, dataset: Dataset, whole: QuickScores, exact: bool, rng: np.random.Generator
    ) -> None:
        self._whole, train, self._holdout = whole, dataset.train, (dataset.train, dataset.test)
        self._model = str(rng.choice(list(_MODELS), p=list(_MODELS.values())))
        if self._model == "neighbours" and len(train) > _MOST_FOR_NEIGHBOURS:
            self._model = "trees"
        count, repeats = int(rng.choice(list(_FOLDS), p=list(_FOLDS.values()))), 1
        if self._model == "default" and count == 4:
            repeats = min(max(round(900 / len(train)), 1), 3)
        design, seed = dataset.design.take(train), int(rng.integers(2**30))
        folds = [f for r in range(repeats) for f in make_folds(design, max(count, 3), seed + r)[0]]
        self._folds = [(train[a], train[b]) for a, b in folds[: count * repeats]]
        self._folds = [self._holdout] if exact else self._folds
        self.n_folds = len(self._folds)
        two_classes = len(whole.sample.classes) == 1
        self._ranks = two_classes and self._model != "default" and rng.random() < 0.6
        # The default quality's sets are meant for other models, which are mostly boosted trees.
        judge = "trees" if self._model == "default" and rng.random() < 0.6 else self._model
        self.held_out = functools.cache(lambda chosen: self._score(judge, chosen, *self._holdout))

    def run(self, jobs: Sequence[Job], pace: Pace) -> Generator[Trial]:
        for job in jobs:
            on_fold = functools.partial(self._on_fold, job[0].features)
            yield continue_trial(job, self.n_folds, on_fold, pace)

    def digest(self) -> str:
        return self._model

    def _on_fold(self, features: Features, fold: int) -> float:
        return self._score(self._model, features, *self._folds[fold])

    def _score(self, model: str, features: Features, train: Ints, test: Ints) -> float:
        """The share of the variance that is explained, or the ROC AUC."""
        predicted, truth = self._predict(model, features, train, test), self._whole.sample.Y[test]
        if not self._ranks:
            return 1 - float(np.square(predicted - truth).sum()) / len(test)
        score = metrics.AUC.score(truth[:, 0] > 0, np.hstack([-predicted, predicted]), None)
        return 0.5 if np.isnan(score) else score

    def _predict(self, model: str, features: Features, train: Ints, test: Ints) -> Floats:
        whole, Y = self._whole, self._whole.sample.Y[train]
        if model == "default":
            return whole.predict(features, train, test)
        if model == "trees":
            growth = whole.growth._replace(trees=25, depth=whole.growth.depth + 1, rate=0.2)
            return whole.by_trees(features, train, test, growth._replace(penalty=3.0))
        X = whole.sample.curves[list(features), 2].T.astype(np.float64)
        if model == "linear":
            slopes, intercepts = least_squares(X[train], Y, None, 1.0)
            return np.asarray(X[test] @ slopes + intercepts)
        distances = np.square(X[train]).sum(axis=1) - 2 * X[test] @ X[train].T
        nearest = np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        return np.asarray(Y[nearest].mean(axis=1))
