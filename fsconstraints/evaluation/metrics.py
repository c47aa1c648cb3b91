"""The common metrics without input checks, which can take longer than a small model's fit."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Flags, Floats

Weights = Floats | None


@dataclass(frozen=True, slots=True)
class Metric:
    """A score of predictions against a target's values. Higher is better."""

    name: str
    score: Callable[[Any, Floats, Weights], float]
    """Takes the target's values, the quantity or a column for each class, and the weights."""

    def averaged(self) -> Metric:
        """The mean of this metric over several targets, which come as a column for each."""
        return Metric(f"mean {self.name}", functools.partial(_mean_of_columns, self))


def _mean_of_columns(metric: Metric, truth: Floats, predicted: Floats, weights: Weights) -> float:
    pairs = zip(truth.T, predicted.T, strict=True)
    return float(np.mean([metric.score(own, guess, weights) for own, guess in pairs]))


def _mean(values: Floats | Flags, weights: Weights) -> float:
    return float(values.mean() if weights is None else values @ weights / weights.sum())


def _r2(truth: Floats, predicted: Floats, weights: Weights) -> float:
    scale = 2.0 ** math.frexp(np.abs(truth).max())[1]  # Squares of extreme values would overflow.
    truth, predicted = truth / scale, predicted / scale
    error = _mean((truth - predicted) ** 2, weights)
    if np.ptp(truth) == 0:
        return float(error == 0) if len(truth) > 1 else math.nan
    return 1 - error / _mean((truth - _mean(truth, weights)) ** 2, weights)


def _squared(truth: Floats, predicted: Floats, weights: Weights) -> float:
    return -_mean((truth - predicted) ** 2, weights)


def _root_squared(truth: Floats, predicted: Floats, weights: Weights) -> float:
    return -math.sqrt(-_squared(truth, predicted, weights))


def _absolute(truth: Floats, predicted: Floats, weights: Weights) -> float:
    return -_mean(np.abs(truth - predicted), weights)


def _accuracy(truth: Floats, probabilities: Floats, weights: Weights) -> float:
    return _mean(probabilities.argmax(axis=1) == truth, weights)


def log_losses(truth: Floats, probabilities: Floats) -> Floats:
    """Each row's log loss."""
    own = probabilities[np.arange(len(truth)), truth.astype(np.int64)]
    return np.asarray(-np.log(np.maximum(own, 1e-15)))


def _macro_auc(truth: Floats, probabilities: Floats, weights: Weights) -> float:
    weights = np.ones(len(truth)) if weights is None else weights
    return float(macro_aucs(truth, probabilities, weights[None])[0])


def macro_aucs(truth: Floats, probabilities: Floats, weights: Floats) -> Floats:
    """For each row of `weights`, the mean AUC of each class that has weight against the rest.

    The predictions are sorted only once, which makes a bootstrap quick.
    """
    classes, by_row = np.unique(truth), np.ascontiguousarray(weights.T)
    aucs = np.empty((len(weights), len(classes)))
    occurs = np.empty(aucs.shape, bool)
    for at, k in enumerate(classes):
        aucs[:, at], occurs[:, at] = _aucs(truth == k, probabilities[:, int(k)], by_row)
    pairs = zip(aucs, occurs, strict=True)
    return np.array([own[some].mean() if some.sum() > 1 else math.nan for own, some in pairs])


def _aucs(positive: Flags, scores: Floats, weights: Floats) -> tuple[Floats, Flags]:
    """For each column of `weights`, the AUC, and whether any positive row has weight."""
    order = np.argsort(scores)
    own, others = order[positive[order]], order[~positive[order]]
    below = np.zeros((len(others) + 1, weights.shape[1]))
    np.cumsum(weights[others], axis=0, out=below[1:])
    place = functools.partial(scores[others].searchsorted, scores[own])
    beaten, own_weights = below[place("left")] + below[place("right")], weights[own]
    total = own_weights.sum(axis=0)
    with np.errstate(invalid="ignore"):
        aucs = np.einsum("ij,ij->j", beaten, own_weights) / total / (2 * below[-1])
    return np.where(np.isnan(scores).any(), math.nan, aucs), total > 0


def _concordance(truth: Any, risks: Floats, weights: Weights) -> float:
    from fsconstraints.evaluation.concordance import concordance

    return concordance(truth["time"], truth["event"], risks, weights)


CONCORDANCE = Metric("concordance", _concordance)
R2 = Metric("R2", _r2)
MEAN_R2 = R2.averaged()
NEGATIVE_MAE = Metric("negative mean absolute error", _absolute)
MEAN_NEGATIVE_MAE = NEGATIVE_MAE.averaged()
ACCURACY = Metric("accuracy", _accuracy)
AUC = Metric("ROC AUC", _macro_auc)
MACRO_AUC = Metric("macro ROC AUC", _macro_auc)

FOR_QUANTITIES = {
    "r2": R2,
    "neg_mean_absolute_error": NEGATIVE_MAE,
    "neg_mean_squared_error": Metric("negative mean squared error", _squared),
    "neg_root_mean_squared_error": Metric("negative root mean squared error", _root_squared),
}
"""The metrics for a numeric target, by scikit-learn's names for them."""
