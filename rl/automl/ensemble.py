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
        return cls(np.array([1.0, 0]), np.ones(1))

    def __call__(self, predictions: Floats) -> Floats:
        stacked = combined(_scores(predictions), self.stack)
        mean = np.tensordot(self.weights[:-1], predictions, 1)
        return np.asarray(mean + self.weights[-1] * stacked)

    @property
    def shares(self) -> Floats:
        """Each member's part in the whole, for people."""
        stacked: Floats = self.weights[-1] * np.abs(self.stack) / np.abs(self.stack).sum()
        return self.weights[:-1] + stacked


@dataclass(frozen=True, eq=False)
class Ensemble:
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
    members = _with_correctors(predictions, truth, weights, kinds, losses, clock)
    weights, predictions = weights[members], predictions[members]
    mean = np.tensordot(weights, predictions, 1)
    stack, stacked = _stacked(predictions, truth, weights, rng, clock) or (weights, mean)
    earned = _greedy(_own(np.stack([mean, stacked]), truth), _wanted(predictions, truth))[1]
    # The stack is cross-validated and the mean is not, so it deserves more than it earns.
    for share in (0.0,) if stacked is mean else (0.75 + earned / 4, earned):
        predicted = (1 - share) * mean + share * stacked
        if row_losses(truth, predicted).mean() <= losses.min():
            kept = (weights > 0) | (share > 0)
            blend = Blend(np.append(weights[kept] * (1 - share), share), stack[kept])
            return members[kept], blend, predicted
    best = int(losses.argmin())
    return np.array([best]), Blend.of_one(), library[best]


def _with_correctors(
    predictions: Floats,
    truth: Floats,
    weights: Floats,
    kinds: Sequence[str],
    losses: Floats,
    clock: Clock,
) -> Ints:
    """The selected, and the best of any kind that a stack can use, if only to subtract it."""
    best = {kinds[i]: i for i in np.argsort(-losses) if losses[i] < HOPELESS * losses.min()}
    offered = np.union1d(np.flatnonzero(weights), np.array(list(best.values()), np.int64))
    if clock.expired:
        return np.flatnonzero(weights)
    stack = fit_weights(
        _scores(predictions[offered]), truth, weights[offered], _STACK_PENALTY, clock
    )
    return offered[(weights[offered] > 0) | (np.abs(stack) > _LEAST_WEIGHT)]


def _wanted(predictions: Floats, truth: Floats) -> Floats | None:
    return None if predictions.shape[2] > 1 else truth


def _bagged(predictions: Floats, truth: Floats, rng: np.random.Generator, clock: Clock) -> Floats:
    """The mean of selections on resamples of the rows, which overfits less than one."""
    own, weights = _own(predictions, truth), np.zeros(len(predictions))
    wanted = _wanted(predictions, truth)
    weights += _greedy(own, wanted)
    for _ in range(_BAGS):
        if clock.expired:
            break
        rows = rng.integers(len(truth), size=len(truth))
        weights += _greedy(own[:, rows], None if wanted is None else wanted[rows])
    return weights


def _own(predictions: Floats, truth: Floats) -> Floats:
    """All that the loss needs of each row: the quantity, or the true class's probability."""
    if predictions.shape[2] == 1:
        return predictions[..., 0]
    own = predictions[:, np.arange(len(truth)), truth.astype(np.int64)]
    return np.maximum(own, 1e-15).astype(np.float32)


def _greedy(own: Floats, wanted: Floats | None) -> Floats:
    """Adds, again and again, whichever model helps most. The best round's weights are kept."""
    counts, total = np.zeros(len(own)), np.zeros_like(own[0])
    least, best = np.inf, counts
    for size in range(1, _ROUNDS + 1):
        means = (total + own) / size
        losses = (-np.log(means) if wanted is None else (means - wanted) ** 2).mean(axis=1)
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
