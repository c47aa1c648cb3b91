"""What the queries need of a quality that is measured, and not a formula."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.result import Selection
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Rule
from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.question import Question

NOTHING_FOUND = (
    "Nothing was found: on rows that the search did not see, its sets do not clearly beat "
    "chance. They only obey the rules."
)


class Loss(NamedTuple):
    """What the metric loses from one set to another, with a paired 95% interval."""

    value: float
    low: float
    high: float

    @property
    def level(self) -> bool:
        """Whether the data cannot tell the two sets apart."""
        return self.low <= 0 <= self.high


def loss_over_folds(before: Sequence[float], after: Sequence[float]) -> Loss:
    """The mean loss with Student's interval. A single fold's interval has no width."""
    losses, half = np.subtract(before, after), 0.0
    if (n := len(losses)) > 1:
        from scipy.special import stdtrit

        half = float(stdtrit(n - 1, 0.975) * losses.std(ddof=1)) / math.sqrt(n)
    value = float(losses.mean())
    return Loss(value, value - half, value + half)


def bonus_of(question: Question, features: Features) -> float:
    """What the preferences that hold for a set add to its score."""
    if not question.preferences:
        return 0.0
    return float(evaluate.bonus(question.preferences, question.catalog.numbered(features)))


class Measure(Protocol):
    """Finds and compares sets by a metric. Every set that it scores is kept for later calls."""

    @property
    def metric(self) -> str:
        """The metric's name, such as "ROC AUC"."""

    def best(
        self, question: Question, clock: Clock, near: Sequence[Features] = ()
    ) -> Features | None:
        """The best valid set found. The caller has made sure that there is one.

        Sets that are `near` need not be valid. The search also starts from the valid sets that are
        closest to them. It raises `OutOfTime` if it found no set.
        """

    def selection(self, question: Question, features: Features, clock: Clock) -> Selection:
        """A checked set with its score. The search of `question` may have flattered it."""

    def loss(self, before: Features, after: Features) -> Loss:
        """Compare two sets on the same rows."""

    def scored(self) -> list[Features]:
        """Every set that has a complete score, whatever rules it obeys."""

    def rank(self, question: Question, features: Features, clock: Clock) -> float:
        """Score a valid set as the search does, with its preferences. A failure is -inf."""

    def pruned(self, question: Question, features: Features, clock: Clock) -> Features:
        """A valid set less the features that add nothing, as far as the rules let them go."""

    def likeness(self, feature: int) -> Floats:
        """How strongly each feature is associated with this one, from 0 to 1."""

    def newcomers(self, rest: Features, most: int) -> list[int]:
        """About `most` other features that promise to add most to these, the likeliest first."""

    def may_bind(self, looser: Question, rule: Rule, clock: Clock) -> bool:
        """Whether a search without the rule is worth its time. This scores no set."""

    def caveats(self, question: Question) -> Iterator[str]:
        """What the user should know about the scores."""
