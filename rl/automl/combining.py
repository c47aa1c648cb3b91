"""Losses, and the weighted sums of scores that calibrate one model or stack several."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation import metrics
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
    """One model's scores and the classes' shares, as two models to combine."""
    return np.stack([scores, np.broadcast_to(log_prior, scores.shape)])


def fit_weights(
    scores: Floats, truth: Floats, start: Floats, penalty: float, clock: Clock | None = None
) -> Floats:
    """The weights of least loss, held towards `start` as firmly as by `penalty` rows."""
    if scores.shape[2] == 1:
        errors, spread = (
            truth - start @ scores[..., 0],
            scores[..., 0] - scores[..., 0].mean(axis=0),
        )
        gram = spread @ spread.T + (penalty * errors.var() + 1e-12) * np.eye(len(start))
        return np.asarray(start + np.linalg.solve(gram, spread @ errors))

    def judged(weights: Floats) -> tuple[float, Floats]:
        chances = combined(scores, weights)
        held = penalty * ((weights - start) ** 2).sum() / 2
        return float(row_losses(truth, chances).sum() + held), chances

    actual = scores[:, np.arange(len(truth)), truth.astype(np.int64)].sum(axis=1)
    weights, (loss, chances) = start, judged(start)
    for _ in range(_NEWTON_STEPS):
        if clock and clock.expired:
            break
        weighted = scores * chances
        expected = weighted.sum(axis=2)
        slope = expected.sum(axis=1) - actual + penalty * (weights - start)
        curve = np.tensordot(weighted, scores, ((1, 2), (1, 2))) - expected @ expected.T
        step = np.linalg.lstsq(curve + penalty * np.eye(len(start)), slope)[0]
        if step @ slope < 0.02:
            break
        for _ in range(_HALVINGS):
            if (tried := judged(weights - step))[0] < loss:
                weights, (loss, chances) = weights - step, tried
                break
            step /= 2
    return weights
