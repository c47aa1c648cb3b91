"""The default quality as a `Measure`, with the short searches and evidence that queries need."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.result import Selection
from fsconstraints.data.association import Association
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Rule
from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.measured.measure import Loss, bonus_of
from fsconstraints.search.question import Question

if TYPE_CHECKING:
    from fsconstraints.search.measured.auto import AutoMeasure
    from fsconstraints.search.measured.refining import Refiner

_NEARBY = 16
"""The evaluations of a search that starts near known sets."""


class DefaultMeasure:
    """Serves one query from the problem's `AutoMeasure`, which keeps the scored sets."""

    def __init__(self, auto: AutoMeasure, refiner: Refiner | None = None) -> None:
        self.auto, self._scores, self._refiner = auto, auto.scores, refiner or auto.refiner
        self.metric = auto.metric

    def best(
        self, question: Question, clock: Clock, near: Sequence[Features] = ()
    ) -> Features | None:
        if near:
            given = self._refiner.evaluations
            count = _NEARBY if given is None else min(given, _NEARBY)
            return self.auto.best(question, clock, near, replace(self._refiner, evaluations=count))
        found = self.auto.best(question, clock, (), self._refiner)
        if found is not None and not clock.expired:
            self.auto.remember(question, found)
        return found

    def selection(self, question: Question, features: Features, clock: Clock) -> Selection:
        return self.auto.selection(question, features, clock)

    def loss(self, before: Features, after: Features) -> Loss:
        return self.auto.loss(before, after)

    def scored(self) -> list[Features]:
        return self.auto.scored()

    def rank(self, question: Question, features: Features, clock: Clock) -> float:
        return self.auto.reported.value(features) + bonus_of(question, features)

    def pruned(self, question: Question, features: Features, clock: Clock) -> Features:
        return self.auto.search(question, clock).pruned(features)

    def likeness(self, feature: int) -> Floats:
        everything = np.arange(len(self._scores.sample.table.values))
        return self._association(np.array([feature]), everything).ravel()

    def newcomers(self, rest: Features, most: int) -> list[int]:
        """Trees on the residuals and the additive model take turns to name one."""
        scores, usable = self._scores, self._scores.sample.features
        rows, residuals = scores.residuals(rest)
        by_trees = scores.gains(usable, residuals, scores.growth._replace(trees=10), rows)[usable]
        by_curves = scores.additive.gains(rest, usable)[1]
        orders = [usable[np.argsort(-gains, kind="stable")] for gains in (by_trees, by_curves)]
        in_turn = dict.fromkeys(np.column_stack(orders).ravel().tolist())
        return [j for j in in_turn if j not in rest][:most]

    def may_bind(self, looser: Question, rule: Rule, clock: Clock) -> bool:
        """A rule binds if the trees or the additive model would break it, given the chance."""
        search = self.auto.search(looser, clock)
        wanted = [search.valid.best(self._gains), *search.proposers.forward(0.0)]
        numbered = looser.catalog.numbered
        return clock.expired or any(not s or evaluate.broken([rule], numbered(s)) for s in wanted)

    def caveats(self, question: Question) -> Iterator[str]:
        optimism = self.auto.optimism(question, Clock(1).share(0))
        if caveat := optimism.caveat:
            yield caveat

    @functools.cached_property
    def _association(self) -> Association:
        return Association(self._scores.sample.table, "spearman", self._scores.n_jobs)

    @functools.cached_property
    def _gains(self) -> Floats:
        scores = self._scores
        return scores.gains(scores.sample.features, scores.sample.Y, scores.growth)
