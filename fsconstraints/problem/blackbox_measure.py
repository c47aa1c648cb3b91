"""A model's score or a function as a `Measure`, so that the queries work for a black box."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.result import Selection
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Rule
from fsconstraints.evaluation.scorer import Features
from fsconstraints.explain.wording import counted
from fsconstraints.problem.blackbox import BlackBoxSearcher
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.score_cache import ScoreCache
from fsconstraints.search.measured.measure import Loss, loss_over_folds
from fsconstraints.search.question import Question

_FOR_THE_BEST, _NEARBY = 100, 25
"""How many sets are scored to find the best one, and to find the best near a known one."""
_BLIND = 4
"""Without a table nothing says which newcomers are promising, so this many times more are tried."""


class BlackBoxMeasure:
    """Answers one query by greedy swaps of features. Its methods are described in `Measure`.

    The scores are kept in `prepared.trials`, so later calls reuse them.
    """

    def __init__(self, prepared: Prepared) -> None:
        assert prepared.facts.scorer is not None
        self.prepared, self.scorer, self.trials = prepared, prepared.facts.scorer, prepared.trials
        self.metric = self.scorer.name if prepared.dataset else "score"
        self._failed: set[Features] = set()

    def best(
        self, question: Question, clock: Clock, near: Sequence[Features] = ()
    ) -> Features | None:
        """The search starts from the best valid set scored so far. `near` only shortens it."""
        searcher = BlackBoxSearcher(self.prepared, SearchOptions(method="greedy"))
        searcher.clock = clock
        in_all, more = (0, _NEARBY) if near else (_FOR_THE_BEST, 0)
        found, failed = searcher.continued(question, in_all, more)
        self._failed.update(failed)
        return found

    def selection(self, question: Question, features: Features, clock: Clock) -> Selection:
        chosen, score = question.checked(features), statistics.fmean(self.trials[features].folds)
        objective = score + float(evaluate.bonus(question.preferences, chosen))
        return Selection(chosen, score, objective, "feasible", math.inf, question.budgets(chosen))

    def loss(self, before: Features, after: Features) -> Loss:
        return loss_over_folds(self.trials[before].folds, self.trials[after].folds)

    def scored(self) -> list[Features]:
        return list(self.trials)

    def rank(self, question: Question, features: Features, clock: Clock) -> float:
        if features not in self.trials and features not in self._failed:
            cache = ScoreCache(question, self.scorer, clock)
            cache.score([features])
            if (entry := cache.entries[features]).complete:
                self.trials[features] = entry.trial
            else:
                self._failed.add(features)
        if features not in self.trials:
            return -math.inf
        return self.selection(question, features, clock).objective

    def pruned(self, question: Question, features: Features, clock: Clock) -> Features:
        """Return the set unchanged, because the swaps already try dropping each feature."""
        return features

    def likeness(self, feature: int) -> Floats:
        dataset, n = self.prepared.dataset, len(self.prepared.catalog)
        if dataset is None:
            return np.zeros(n)
        row: Floats = dataset.association("spearman").block([feature], np.arange(n))[0]
        return row

    def newcomers(self, rest: Features, most: int) -> list[int]:
        """Rank the other features by gain or, without a table, by their best scored set."""
        prepared = self.prepared
        if prepared.dataset is not None:
            promise = prepared.facts.white_box("gain", prepared.bound.unfitted).scores
        else:
            promise, most = np.full(len(prepared.catalog), -math.inf), most * _BLIND
            for features, trial in self.trials.items():
                promise[list(features)] = np.maximum(promise[list(features)], trial.folds[0])
        return [j for j in np.argsort(-promise, kind="stable").tolist() if j not in rest][:most]

    def may_bind(self, looser: Question, rule: Rule, clock: Clock) -> bool:
        return True

    def caveats(self, question: Question) -> Iterator[str]:
        if self._failed:
            yield f"{counted(len(self._failed), 'set')} could not be scored, and took no part."
