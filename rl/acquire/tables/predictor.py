"""The model of one set of fields: boosted trees and a linear model, blended and calibrated."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.splits import Split
from fsconstraints.evaluation.predictors import softmax
from fsconstraints.evaluation.quick.trees import BINS, Bytes, Growth
from fsconstraints.evaluation.trees import Trees
from fsconstraints.rl.acquire.tables.bins import CURVES
from fsconstraints.rl.acquire.tables.boosting import as_values, boost_in_folds
from fsconstraints.runtime.clock import Clock

_RIDGE_ROWS = (3, 30, 300)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Class probabilities from the bins of one set. Two classes share one logit."""

    bias: Floats
    effects: Floats
    """What each bin of each column adds to the logits."""
    trees: Trees
    shares: Floats
    """The weights of the trees' sum and of its signed square, which lets sure cases be surer."""

    def __call__(self, bins: Bytes) -> Floats:
        sums = self.trees(as_values(bins))
        logits = self.bias + sums * (self.shares[0] + self.shares[1] * np.abs(sums))
        for effects, column in zip(self.effects, bins.T, strict=True):
            logits += effects[column]
        return _probabilities(logits)


def fit_predictor(
    bins: Bytes, curves: Floats, flags: Floats, folds: Sequence[Split], clock: Clock
) -> tuple[Predictor, Floats]:
    """Fit to a flag for each class. Also return each row's probabilities out of fold.

    Both models are fitted in each fold. A logistic regression on their held-out predictions blends
    and calibrates them, and new cases get the mean over the folds.
    """
    n, prior = len(flags), np.log(flags.sum(axis=0) + 0.01)
    Y, start = (flags[:, 1:], np.diff(prior)) if len(prior) == 2 else (flags, prior - prior.max())
    depth = min(max(round(math.log2(n / 25)), 2), 6, 2 * bins.shape[1] + 1)
    growth = Growth(150, depth, 0.2, 100.0, bins.shape[1])
    trees, by_trees = boost_in_folds(bins, Y, np.ones(n), start, folds, growth, clock, True)
    effects, by_line = _linear(bins, curves, Y, folds)
    parts = np.stack([by_trees, by_trees * np.abs(by_trees), by_line])
    shares, bias = _blend(parts, Y, start)
    predictor = Predictor(bias, shares[2] * effects, trees, shares[:2])
    return predictor, _probabilities(bias + np.tensordot(shares, parts, 1))


def _linear(
    bins: Bytes, curves: Floats, Y: Floats, folds: Sequence[Split]
) -> tuple[Floats, Floats]:
    """Ridge regression on the curves, scaled to about logits, with the best of a few penalties."""
    width, mean = bins.shape[1], Y.mean(axis=0)
    places: Ints = bins + BINS * np.arange(width)
    X = curves.reshape(-1, CURVES).take(places, axis=0).reshape(len(Y), width * CURVES)
    Y = (Y - mean) / np.maximum(mean * (1 - mean), 0.01)
    gram, cross = X.T @ X, X.T @ Y
    predicted = np.zeros((len(_RIDGE_ROWS), *Y.shape))
    slopes = np.zeros((len(_RIDGE_ROWS), *cross.shape))
    for _, test in folds:
        held = X[test]
        own = gram - held.T @ held, cross - held.T @ Y[test]
        for k, rows in enumerate(_RIDGE_ROWS):
            fitted = np.linalg.solve(own[0] + rows * np.eye(len(gram)), own[1])
            predicted[k, test], slopes[k] = held @ fitted, slopes[k] + fitted / len(folds)
    best = ((predicted - Y) ** 2).sum(axis=(1, 2)).argmin()
    return curves @ slopes[best].reshape(width, CURVES, Y.shape[1]), predicted[best]


def _blend(parts: Floats, Y: Floats, start: Floats) -> tuple[Floats, Floats]:
    """Return the weights of the parts and the bias that give the least log loss."""
    usual, flat = np.concatenate([[0.5, 0, 0.5], start]), parts.reshape(3, -1)
    pull = np.concatenate([[2.0, 0.5, 2.0], np.full(len(start), 0.1)])

    def loss(values: Floats) -> tuple[float, Floats]:
        logits = (values[:3] @ flat).reshape(Y.shape) + values[3:]
        odds = np.exp(logits := logits.clip(-200, 200))
        total = odds.sum(axis=1, keepdims=True) + (Y.shape[1] == 1)
        errors, away = odds / total - Y, values - usual
        value = np.log(total).sum() - np.vdot(Y, logits) + pull @ away**2 / 2
        slope = np.concatenate([flat @ errors.ravel(), errors.sum(axis=0)]) + pull * away
        return value / len(Y), slope / len(Y)

    bounds = [(0, None)] * 3 + [(None, None)] * len(start)
    found = minimize(loss, usual, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
    return found[:3], found[3:]


def _probabilities(logits: Floats) -> Floats:
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    return softmax(logits)
