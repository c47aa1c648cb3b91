"""What the queries need of a quality that is measured, and not a formula."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fsconstraints.core.result import Selection
from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.question import Question


class Loss(NamedTuple):
    """What the metric loses from one set to another, with a paired 95% interval."""

    value: float
    low: float
    high: float

    @property
    def level(self) -> bool:
        """Whether the data cannot tell the two sets apart."""
        return self.low <= 0 <= self.high


class Measure(Protocol):
    """Finds and compares sets by a metric. Every set that it scores is kept for later calls."""

    @property
    def metric(self) -> str:
        """The metric's name, such as "ROC AUC"."""

    def best(
        self, question: Question, clock: Clock, near: Sequence[Features] = ()
    ) -> Features | None:
        """The best valid set found, or None if there is proven to be none.

        Sets that are `near` need not be valid. The search also starts from the valid sets that are
        closest to them. It raises `OutOfTime` if it found no set.
        """

    def selection(self, question: Question, features: Features, clock: Clock) -> Selection:
        """A checked set with its score. `question` is the one whose search may have flattered it."""

    def loss(self, before: Features, after: Features) -> Loss:
        """Compare two sets on the same rows."""

    def scored(self) -> list[Features]:
        """Every set that has a complete score, whatever rules it obeys."""
