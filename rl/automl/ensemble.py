"""Ensemble selection after Caruana et al., with a stacked model as one more candidate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.rl.automl.combining import combined, fit_weights, row_losses
from fsconstraints.rl.automl.trials import Member
from fsconstraints.runtime.clock import Clock

HOPELESS = 2
"""A pipeline with this many times the least loss is of no use even to the ensemble."""

_ROUNDS, _BAGS = 25, 12
_MOST_SELECTED, _LEAST_WEIGHT = 10, 0.025
_STACK_PENALTY, _STACK_FOLDS = 40, 4


@dataclass(frozen=True, eq=False)
class Blend:
    """How the members' predictions are joined: a weighted mean of them and of their stack."""

    weights: Floats
    """For each member and, last, the stack."""
    stack: Floats
    """The stack's weight on each member's quantity or log probabilities."""

    @classmethod
    def of_one(cls) -> Blend:
        """The blend of a single member."""
        return cls(np.array([1.0, 0]), np.ones(1))

    def __call__(self, predictions: Floats) -> Floats:
        stacked = combined(_scores(predictions), self.stack)
        mean = np.tensordot(self.weights[:-1], predictions, 1)
        return np.asarray(mean + self.weights[-1] * stacked)

    @property
    def shares(self) -> Floats:
        """Each member's share of the whole, with the stack's weight divided among them."""
        stacked: Floats = self.weights[-1] * np.abs(self.stack) / np.abs(self.stack).sum()
        return self.weights[:-1] + stacked


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Fitted pipelines, and the blend of their predictions."""

    members: tuple[Member, ...]
    blend: Blend

    def __call__(self, X: Floats) -> Floats:
        return self.blend(np.stack([member(X) for member in self.members]))


def select(
    library: Sequence[Floats], kinds: Sequence[str], truth: Floats, clock: Clock
) -> tuple[Ints, Blend, Floats]:
    """The members among these validation predictions, their blend, and its own predictions.

    Its validation loss is never above that of the best single one.
    """
    predictions, rng = np.stack(library), np.random.default_rng(0)
    losses = np.array([row_losses(truth, each).mean() for each in library])
    weights = _bagged(predictions, truth, rng, clock.share(0.3))
    weights[weights < weights.max() / 20] = 0
    weights[np.argsort(-weights, kind="stable")[_MOST_SELECTED:]] = 0
    weights /= weights.sum()
    members = np.flatnonzero(weights)
    if not clock.expired:  # The stack may use the best of any kind, if only to subtract it.
        best = {kinds[i]: i for i in np.argsort(-losses) if losses[i] < HOPELESS * losses.min()}
        offered = np.array(sorted({*members, *best.values()}))
        scores, start = _scores(predictions[offered]), weights[offered]
        stack = fit_weights(scores, truth, start, _STACK_PENALTY, clock)
        members = offered[(start > 0) | (np.abs(stack) > _LEAST_WEIGHT)]
    weights, predictions = weights[members], predictions[members]
    mean = np.tensordot(weights, predictions, 1)
    stack, stacked = _stacked(predictions, truth, weights, rng, clock) or (weights, mean)
    earned = _greedy(_outcomes(np.stack([mean, stacked]), truth), mean.shape[1] == 1)[1]
    # The stack is cross-validated and the mean is not, so it deserves more than it earns.
    for share in (0.0,) if stacked is mean else (0.75 + earned / 4, earned):
        predicted = (1 - share) * mean + share * stacked
        if row_losses(truth, predicted).mean() <= losses.min():
            kept = (weights > 0) | (share > 0)
            blend = Blend(np.append(weights[kept] * (1 - share), share), stack[kept])
            return members[kept], blend, predicted
    single = int(losses.argmin())
    return np.array([single]), Blend.of_one(), library[single]


def _bagged(predictions: Floats, truth: Floats, rng: np.random.Generator, clock: Clock) -> Floats:
    """The sum of selections on resamples of the rows, which overfits less than one."""
    outcomes, squared = _outcomes(predictions, truth), predictions.shape[2] == 1
    weights = _greedy(outcomes, squared)
    for _ in range(_BAGS):
        if not clock.expired:
            weights += _greedy(outcomes[:, rng.integers(len(truth), size=len(truth))], squared)
    return weights


def _outcomes(predictions: Floats, truth: Floats) -> Floats:
    """All that the loss needs of each row: the error, or the true class's probability."""
    if predictions.shape[2] == 1:
        return predictions[..., 0] - truth
    own = predictions[:, np.arange(len(truth)), truth.astype(np.int64)]
    return np.maximum(own, 1e-15).astype(np.float32)


def _greedy(own: Floats, squared: bool) -> Floats:
    """Adds, again and again, whichever model helps most. The best round's weights are kept."""
    counts, total = np.zeros(len(own)), np.zeros_like(own[0])
    least, best = np.inf, counts
    for size in range(1, _ROUNDS + 1):
        means = (total + own) / size
        losses = (means**2 if squared else -np.log(means)).mean(axis=1)
        chosen = losses.argmin()
        counts[chosen] += 1
        total += own[chosen]
        if losses[chosen] < least:
            least, best = losses[chosen], counts / size
    return best


def _stacked(
    predictions: Floats, truth: Floats, start: Floats, rng: np.random.Generator, clock: Clock
) -> tuple[Floats, Floats] | None:
    """The combiner's weights and its cross-validated predictions, if there is time for them."""
    scores, parts = _scores(predictions), rng.permutation(len(truth)) % _STACK_FOLDS
    stacked, weights = np.empty_like(predictions[0]), []
    for part in (parts == k for k in np.unique(parts)):
        if clock.expired:
            return None
        weights.append(fit_weights(scores[:, ~part], truth[~part], start, _STACK_PENALTY, clock))
        stacked[part] = combined(scores[:, part], weights[-1])
    return np.mean(weights, axis=0), stacked


def _scores(predictions: Floats) -> Floats:
    return predictions if predictions.shape[2] == 1 else np.log(np.maximum(predictions, 1e-6))
