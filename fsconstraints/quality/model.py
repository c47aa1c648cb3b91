"""The model evaluator: fit some features on some rows, and score them on others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fsconstraints.arrays import Flags, Floats, Ints, Numbers
from fsconstraints.data.dataset import Dataset
from fsconstraints.errors import Error
from fsconstraints.quality.boosting import boost


@dataclass(frozen=True, slots=True)
class Metric:
    """A score of predictions against a target's values. Higher is better."""

    name: str
    score: Callable[[Floats, Floats], float]


@dataclass(frozen=True, eq=False)
class Evaluation:
    predictions: Floats
    """For each test row the quantity, or a probability for each of the target's classes."""
    metric: str
    score: float


def holdout_scores(dataset: Dataset, sets: Sequence[Numbers]) -> tuple[str, list[float]]:
    """The metric's name, and each set's score on the held-out rows."""
    if not len(dataset.test):
        raise Error("No rows are held out. Give a holdout share, such as 0.25.")
    scores = [evaluate(dataset, features, dataset.train, dataset.test).score for features in sets]
    return metric_for(dataset, dataset.test).name, scores


def evaluate(dataset: Dataset, features: Numbers, train: Ints, test: Ints) -> Evaluation:
    """LightGBM on these features of the `train` rows, judged on the `test` rows."""
    chosen = np.array(sorted(set(features) - set(dataset.left_out)), np.int64)
    if len(chosen):
        predictions = boost(dataset, chosen, train, 100, num_leaves=31).predict(test)
    else:
        predictions = _without_features(dataset, train, len(test))
    metric = metric_for(dataset, test)
    return Evaluation(
        predictions, metric.name, metric.score(dataset.target.values[test], predictions)
    )


def bootstrap(
    dataset: Dataset, predictions: Sequence[Floats], units: Ints, rng: np.random.Generator
) -> Iterator[list[float] | None]:
    """Endless draws of the held-out rows' units, with every model's score on each draw.

    A draw is None if the metric is undefined on it.
    """
    metric, truth = metric_for(dataset, dataset.test), dataset.target.values[dataset.test]
    n = int(units.max()) + 1
    while True:
        copies = np.bincount(rng.integers(n, size=n), minlength=n)
        rows = np.repeat(np.arange(len(units)), copies[units])
        defined = metric_for(dataset, dataset.test[rows]) == metric
        yield [metric.score(truth[rows], each[rows]) for each in predictions] if defined else None


def metric_for(dataset: Dataset, test: Ints) -> Metric:
    """ROC AUC or R², unless the target is constant in these rows and both are undefined."""
    varies = np.ptp(dataset.target.values[test]) > 0
    if dataset.target.classes is None:
        return Metric("R2", _r2) if varies else Metric("negative mean absolute error", _closeness)
    if not varies:
        return Metric("accuracy", _accuracy)
    return Metric("ROC AUC" if len(dataset.target.classes) == 2 else "macro ROC AUC", _macro_auc)


def _without_features(dataset: Dataset, train: Ints, n_rows: int) -> Floats:
    values, classes = dataset.target.values[train], dataset.target.classes
    if classes is None:
        return np.full(n_rows, values.mean())
    shares = np.bincount(values.astype(np.int64), minlength=len(classes)) / len(values)
    return np.tile(shares, (n_rows, 1))


def _r2(truth: Floats, predicted: Floats) -> float:
    return float(1 - np.mean((truth - predicted) ** 2) / truth.var())


def _closeness(truth: Floats, predicted: Floats) -> float:
    return -float(np.abs(truth - predicted).mean())


def _accuracy(truth: Floats, probabilities: Floats) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == truth))


def _macro_auc(truth: Floats, probabilities: Floats) -> float:
    """The mean, over the classes that occur, of each one's AUC against the rest."""
    return float(np.mean([_auc(truth == k, probabilities[:, int(k)]) for k in np.unique(truth)]))


def _auc(positive: Flags, scores: Floats) -> float:
    others, own = np.sort(scores[~positive]), scores[positive]
    beaten = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
    return float(beaten.mean() / (2 * len(others)))
