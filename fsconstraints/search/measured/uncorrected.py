"""The default quality for selections whose scores nobody reads."""

from __future__ import annotations

from fsconstraints.runtime.clock import Clock
from fsconstraints.search.measured.auto import AutoMeasure, Optimism
from fsconstraints.search.question import Question


class UncorrectedMeasure(AutoMeasure):
    """Finds the same sets sooner, as it does not search again inside the folds for their scores."""

    def optimism(self, question: Question, clock: Clock) -> Optimism:
        return Optimism(unmeasured="time")
