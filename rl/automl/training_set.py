"""What a learner is given, and when an iterative one stops."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.data.encoding import one_hot
from fsconstraints.rl.automl.space import Pipeline
from fsconstraints.runtime.clock import Clock


@dataclass
class Stopping:
    """Stops where the validation loss of all folds so far is least.

    Each fold's own best round would flatter its score, and is far less steady.
    """

    fixed: int | None = None
    """The number of rounds, where there are no validation rows."""
    rate_factor: float | None = None
    """What the learning rate is multiplied by, once the time for a round is known."""
    best: int = 1
    _earlier: list[float] = field(default_factory=list)
    _totals: list[float] = field(default_factory=list)

    def next_fold(self) -> None:
        """Start counting the rounds of another fold."""
        self._earlier, self._totals, self.best = self._totals, [], 1

    def is_over(self, loss: float, patience: int, clock: Clock) -> bool:
        """Record a round's validation loss, and say whether to stop."""
        earlier = self._earlier[min(len(self._totals), len(self._earlier) - 1) :][:1]
        self._totals.append(loss + sum(earlier))
        rounds = len(self._totals)
        if self.fixed or self._totals[-1] < self._totals[self.best - 1] * (1 - 1e-4):
            self.best = rounds
        return rounds >= (self.fixed or self.best + patience) or clock.expired


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded rows. `y` is a standardised quantity, or classes from 0 that all occur."""

    pipeline: Pipeline
    X: Floats
    y: Floats
    n_classes: int
    """0 for a quantity."""
    check: tuple[Floats, Floats] | None
    """Validation rows and their targets, for stopping."""
    stopping: Stopping
    clock: Clock
    seed: int

    @property
    def targets(self) -> Floats:
        """The target with a column for each output."""
        return targets_of(self.y, self.n_classes)


def targets_of(y: Floats, n_classes: int) -> Floats:
    """A column for each output: the quantity, the second of two classes, or each of more."""
    return one_hot(y, np.arange(n_classes)) if n_classes > 2 else np.asarray(y[:, None])
