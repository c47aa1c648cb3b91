"""Short searches for the report on a large table, where each full one takes seconds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.measured.for_queries import DefaultMeasure
from fsconstraints.search.measured.measure import bonus_of
from fsconstraints.search.measured.search import SetSearch
from fsconstraints.search.question import Question

_TINY, _ROUNDS = 1e-6, 3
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
        search = self.auto.search(question, clock)
        found = list(filter(None, (_closest(search, features) for features in near)))
        if not found:
            return super().best(question, clock, near)
        return max(found, key=lambda features: self.rank(question, features, clock))

    def rank(self, question: Question, features: Features, clock: Clock) -> float:
        return self.auto.scores.lead(features, (), 1).value + bonus_of(question, features)

    def pruned(self, question: Question, features: Features, clock: Clock) -> Features:
        return features

    def caveats(self, question: Question) -> Iterator[str]:
        """The report has those of its result, and other questions' would cost a search."""
        return iter(())


def _closest(search: SetSearch, features: Features, rounds: int = _ROUNDS) -> Features | None:
    """Keep the most of a set that the rules allow, and fill in what best explains the rest."""
    scores, proposers, valid = search.scores, search.proposers, search.valid
    members, weights = list(features), np.full(proposers.n, -_TINY)
    weights[members] = worth = scores.shares(features) * max(scores.score(features), 0) + _TINY
    if (trimmed := valid.best(weights)) is None:
        return None
    kept = tuple(j for j in features if j in trimmed)
    gains = proposers.additive_gains(kept)[1] - proposers.floor
    weights = np.minimum(gains, -_TINY)
    for promise in (gains, gains / valid.prices):
        newcomers = np.argsort(-promise, kind="stable")[:_NEWCOMERS]
        weights[newcomers] = gains[newcomers]
    weights[members] = worth
    found = valid.best(weights) or trimmed
    has_room = rounds > 1 and len(set(found).difference(features)) >= _NEWCOMERS
    return (_closest(search, found, rounds - 1) or found) if has_room else found
