"""Losses, and the weighted sums of scores that calibrate one model or stack several."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation import metrics
from fsconstraints.evaluation.ridge import solve_ridge
from fsconstraints.runtime.clock import Clock

_NEWTON_STEPS, _HALVINGS = 12, 8


def row_losses(truth: Floats, predicted: Floats) -> Floats:
    """The log loss of probabilities, or the squared error of a single column."""
    if predicted.shape[1] == 1:
        return (truth - predicted[:, 0]) ** 2
    return metrics.log_losses(truth, predicted)


def combined(scores: Floats, weights: Floats) -> Floats:
    """`scores` is by model, row and class. Gives probabilities, or one column for a quantity."""
    total = np.tensordot(weights, scores, 1)
    return np.asarray(total if total.shape[1] == 1 else softmax(total, axis=1))


def with_prior(scores: Floats, log_prior: Floats) -> Floats:
    """Stack one model's scores with the log prior, so that `combined` can calibrate them."""
    return np.stack([scores, np.broadcast_to(log_prior, scores.shape)])


def fit_weights(
    scores: Floats, truth: Floats, start: Floats, penalty: float, clock: Clock | None = None
) -> Floats:
    """Return the weights of least loss, shrunk towards `start` as if by `penalty` rows."""
    if scores.shape[2] == 1:
        errors, spread = truth - start @ scores[..., 0], scores[..., 0] - scores[..., 0].mean(0)
        return start + solve_ridge(
            spread @ spread.T, spread @ errors, penalty * errors.var() + 1e-12
        )

    def objective(weights: Floats) -> tuple[float, Floats]:
        probabilities = combined(scores, weights)
        shrinkage = penalty * ((weights - start) ** 2).sum() / 2
        return float(row_losses(truth, probabilities).sum() + shrinkage), probabilities

    actual = scores[:, np.arange(len(truth)), truth.astype(np.int64)].sum(axis=1)
    weights, (loss, probabilities) = start, objective(start)
    for _ in range(_NEWTON_STEPS):
        if clock and clock.expired:
            break
        weighted = scores * probabilities
        expected = weighted.sum(axis=2)
        gradient = expected.sum(axis=1) - actual + penalty * (weights - start)
        hessian = np.tensordot(weighted, scores, ((1, 2), (1, 2))) - expected @ expected.T
        step = solve_ridge(hessian, gradient, penalty)
        if step @ gradient < 0.02:
            break
        for _ in range(_HALVINGS):
            if (tried := objective(weights - step))[0] < loss:
                weights, (loss, probabilities) = weights - step, tried
                break
            step /= 2
    return weights
