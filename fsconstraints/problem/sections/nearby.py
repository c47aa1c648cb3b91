"""Short searches for the report on a large table, where each full one takes seconds."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.measured.for_queries import DefaultMeasure
from fsconstraints.search.question import Question

_STARTS = 2


class NearbyMeasure(DefaultMeasure):
    """Scores only the few valid sets that are closest to the given ones."""

    def best(
        self, question: Question, clock: Clock, near: Sequence[Features] = ()
    ) -> Features | None:
        search = self.auto.search(question, clock)
        closest = [s for each in near for s in itertools.islice(search.closest(each), _STARTS)]
        if not closest:
            return super().best(question, clock, near)
        return max(closest, key=lambda s: search.scores.score(s) + search.bonus(s))
