"""Short searches for the report on a large table, where each full one takes seconds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fsconstraints.dsl import evaluate
from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.measured.for_queries import DefaultMeasure
from fsconstraints.search.question import Question

_NEWCOMERS = 5
"""Promises overlap, so only the best few count, by their size and for their price."""


class NearbyMeasure(DefaultMeasure):
    """Proposes one valid set near each given one, and ranks sets on one fold.

    The losses that are shown still come from all folds.
    """

    def best(
        self, question: Question, clock: Clock, near: Sequence[Features] = ()
    ) -> Features | None:
        if not near:
            return super().best(question, clock)
        search, scores, found = self.auto.search(question, clock), self.auto.scores, []
        for features in near:
            # A member is worth its share of the set's score, and a newcomer what it promises.
            gains = search.proposers.additive_gains(features)[1] - search.proposers.floor
            weights = np.minimum(gains, -1e-9)
            for promise in (gains, gains / search.valid.prices):
                newcomers = np.argsort(-promise, kind="stable")[:_NEWCOMERS]
                weights[newcomers] = gains[newcomers]
            weights[list(features)] = scores.shares(features) * max(scores.score(features), 1e-6)
            found += filter(None, [search.valid.best(weights)])
        if not found:
            return super().best(question, clock, near)
        return max(found, key=lambda features: self.rank(question, features, clock))

    def rank(self, question: Question, features: Features, clock: Clock) -> float:
        bonus = evaluate.bonus(question.preferences, question.catalog.numbered(features))
        return self.auto.scores.lead(features, (), 1).value + float(bonus)

    def pruned(self, question: Question, features: Features, clock: Clock) -> Features:
        return features

    def caveats(self, question: Question) -> Iterator[str]:
        """The report has those of its result, and other questions' would cost a search."""
        return iter(())
