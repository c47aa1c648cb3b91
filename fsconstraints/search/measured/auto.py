"""The default quality: how well quick models on a set predict rows that they have not seen."""

from __future__ import annotations

import functools
import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.core.result import Selection
from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.quick.reporting import MetricScores, margin
from fsconstraints.evaluation.quick.rows import quick_scores
from fsconstraints.evaluation.quick.scores import Lead, QuickScores, paired_lead
from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.measured.kernels import load_kernels
from fsconstraints.search.measured.measure import NOTHING_FOUND, Loss, bonus_of
from fsconstraints.search.measured.refining import Refiner
from fsconstraints.search.measured.search import SetSearch
from fsconstraints.search.measured.valid import ValidSets
from fsconstraints.search.question import Question

_FINAL_ROWS, _FINALISTS = 150_000, 4
_ROWS_TO_CHECK = 1500, 6000
"""Above these, the search is repeated in two folds and in one."""
_TOO_SMALL_TO_TELL = 1e-3
_CLEARLY_BETTER_RANKING = 0.01
_LARGE_CORRECTION = 0.02
"""One above this, and above the score's margin, is worth a full search in each fold."""


class Optimism(NamedTuple):
    """What repeating the search inside each fold says about the winner's cross-validated score."""

    amount: float = 0.0
    """By how much winning the search raised it."""
    margin: float = 0.0
    nothing_found: bool = False
    unmeasured: Literal["time", "rows"] | None = None
    """What there was too little of to tell."""

    @property
    def caveat(self) -> str | None:
        if not self.unmeasured:
            return NOTHING_FOUND if self.nothing_found else None
        cause = "was no time" if self.unmeasured == "time" else "are too few rows or groups"
        return f"There {cause} to correct the scores for the search, so they flatter the sets."


class AutoMeasure:
    """A `Measure` by `QuickScores`, on a sample of the training rows if they are many.

    The answer to a question does not depend on which questions came before it.
    """

    def __init__(
        self, dataset: Dataset, features: Ints, weights: Floats | None, refiner: Refiner
    ) -> None:
        """`dataset` and `weights` have only training rows. Too few to split raise `Error`."""
        load_kernels()
        self._dataset, self._weights, self.refiner = dataset, weights, refiner
        self.scores = quick_scores(dataset, weights, features)
        self.scores.score(tuple(features[:1].tolist()))  # Sets up the models outside any clock.
        self.reported = MetricScores(self.scores)
        self._optimism: dict[object, Optimism] = {}
        self._firsts: dict[object, Features] = {}

    @property
    def metric(self) -> str:
        return self.reported.metric.name

    def scored(self) -> list[Features]:
        return self.scores.complete

    def best(
        self,
        question: Question,
        clock: Clock,
        near: Sequence[Features] = (),
        refiner: Refiner | None = None,
    ) -> Features | None:
        search = self.search(question, clock)
        if (first := search.valid.first(search.proposers.alone)) is None:
            return None
        starts = [first, *(start for each in near for start in search.closest(each))]
        best = (refiner or self.refiner).run(question, self._dataset, search, starts)
        if clock.expired:
            return best
        if self._dataset.n_rows >= 2 * self.scores.sample.n_rows:
            best = self._on_more_rows(search.finalists(best, _FINALISTS), search.bonus)
        return _better_ranking(best, search, self.reported)

    def search(
        self, question: Question, clock: Clock, scores: QuickScores | None = None, wary: float = 0.4
    ) -> SetSearch:
        bonus = functools.partial(bonus_of, question)
        return SetSearch(
            self.scores if scores is None else scores, ValidSets(question.model, clock), bonus, wary
        )

    def loss(self, before: Features, after: Features) -> Loss:
        draws = self.reported.draws(before) - self.reported.draws(after)
        value, half = float(draws[0]), max(margin(draws), _TOO_SMALL_TO_TELL)
        return Loss(value, value - half, value + half)

    def predicts(self, features: Features, margins: float = 1) -> bool:
        """Whether the set's cross-validated score is above chance by so many 95% margins."""
        draws, lead = self.reported.draws(features), self.scores.lead(features, ())
        return self._beats_chance(draws, lead, margins)

    def selection(self, question: Question, features: Features, clock: Clock) -> Selection:
        chosen, draws = question.checked(features), self.reported.draws(features)
        optimism = self.optimism(question, clock)
        score = float(draws[0]) - optimism.amount
        half = max(self.reported.half_width(draws), optimism.margin)
        score = max(score, self.reported.chance) if optimism.nothing_found else score
        objective = score + bonus_of(question, features)
        ends = (score - half, min(score + half, 1.0)) if 0 < half < math.inf else None
        budgets = question.budgets(chosen)
        return Selection(chosen, score, objective, "feasible", math.inf, budgets, interval=ends)

    def optimism(self, question: Question, clock: Clock) -> Optimism:
        """Search again on each fold's training rows, and test the winners on its other rows."""
        key = tuple(rule.source for rule in question.rules)
        if key in self._optimism:
            return self._optimism[key]
        first = None
        with suppress(OutOfTime):
            first = self._firsts.get(key) or self.best(question, clock)
        searches = {} if first is None else self._searches_in_folds(question, clock, first)
        if first is None or not searches:
            return Optimism(unmeasured="time" if first is None or clock.expired else "rows")
        winners = {fold: winner for fold, (_, winner) in searches.items()}
        found, is_large = self._tested(first, winners)
        if is_large and not clock.expired:
            # The drop may be no luck, but a gain that only the agents find, as from an interaction.
            for fold, (inner, winner) in searches.items():
                refined = self.refiner.run(question, self._dataset, inner, [winner, winner])
                winners[fold] = _better_ranking(refined, inner, MetricScores(inner.scores))
            found = found if clock.expired else self._tested(first, winners)[0]
        if not clock.expired:
            self._optimism[key] = found
        return found

    def _searches_in_folds(
        self, question: Question, clock: Clock, fallback: Features
    ) -> dict[int, tuple[SetSearch, Features]]:
        """For some folds, a search of their training rows and the best set that it proposes."""
        sample, searches = self.scores.sample, {}
        first_fold = (0, -2, -1)[bisect_left(_ROWS_TO_CHECK, sample.n_rows)]
        for fold in range(sample.n_folds)[first_fold:]:
            if clock.expired:
                break
            progress.info("Checking the score by searching again inside the folds")
            with suppress(Error):  # These rows may be too few to split again.
                scores = QuickScores(sample.take(sample.folds[fold][0]), self.scores.n_jobs)
                inner = self.search(question, clock, scores)
                best = inner.run([inner.valid.best(inner.proposers.alone) or fallback], 0)
                searches[fold] = inner, _better_ranking(best, inner, MetricScores(scores))
        return searches

    def _tested(self, first: Features, winners: Mapping[int, Features]) -> tuple[Optimism, bool]:
        """How far each fold's winner falls below `first`, and whether that is a large drop."""
        sample, predict = self.scores.sample, self.scores.out_of_fold
        tested = np.concatenate([sample.folds[fold][1] for fold in winners])
        own, blank = (np.vstack([predict(s, fold) for fold in winners]) for s in (first, ()))
        fresh = np.vstack([predict(winner, fold) for fold, winner in winners.items()])
        honest = self.reported.of(tested, fresh)
        half = self.reported.half_width(honest)
        products = (fresh - blank) * (sample.Y[tested] - blank)
        covariance = paired_lead(sample, tested, products.sum(axis=1))
        amount = max(float(self.reported.of(tested, own, 1)[0] - honest[0]), 0.0)
        # Each row also chose the other folds' sets, which under noise doubles the variance.
        wider = math.sqrt(2 - 1 / len(winners))
        nothing = not self._beats_chance(honest, covariance, 1.15 * wider)
        found = Optimism(amount, half * (wider if nothing else len(winners) > 2), nothing)
        return found, amount > max(half, _LARGE_CORRECTION)

    def remember(self, question: Question, best: Features) -> None:
        """Spare `optimism` the search for this question's best set."""
        self._firsts[tuple(rule.source for rule in question.rules)] = best

    def _beats_chance(self, draws: Floats, lead: Lead, margins: float) -> bool:
        """Whether a metric clears chance by so many margins, or a `lead` over the mean is clear.

        The lead sees what a mean over rare classes hides, and what drift between groups or times
        takes from R².
        """
        reported = self.reported
        errors = 4 if reported.chance else 1.96 * margins
        above = draws[0] - margins * reported.half_width(draws) > reported.chance
        return bool(above) or lead.value > max(errors * lead.error, _TOO_SMALL_TO_TELL)

    def _on_more_rows(
        self, sets: Sequence[Features], bonus: Callable[[Features], float]
    ) -> Features:
        """The first of these finalists, unless another leads it on a larger sample."""
        if len(sets) == 1:
            return sets[0]
        pool = sorted(set().union(*sets))
        scores = quick_scores(self._dataset, self._weights, np.arange(len(pool)), _FINAL_ROWS, pool)
        own = [tuple(pool.index(j) for j in each) for each in sets]
        leads = [scores.lead(each, own[0], 1) for each in own]
        values = [
            lead.value - lead.error / 2 + bonus(s) for lead, s in zip(leads, sets, strict=True)
        ]
        return sets[int(np.argmax(values))]


def _better_ranking(best: Features, search: SetSearch, reported: MetricScores) -> Features:
    """Among sets that are level in squared error, prefer one that clearly ranks rows better.

    A set that is sure of a few rows and blind to the rest has a low error and a poor AUC.
    """
    if not reported.chance:
        return best
    level = [
        rival
        for rival in search.finalists(best, 3 * _FINALISTS)[1:]
        if search.bonus(rival) >= search.bonus(best)
        and (lead := search.scores.lead(rival, best)).value > -lead.error
    ]
    rival = max(level, key=reported.value, default=best)
    if rival == best or reported.value(rival) < reported.value(best) + _CLEARLY_BETTER_RANKING:
        return best
    ahead = reported.draws(rival) - reported.draws(best)
    return rival if ahead[0] > margin(ahead) else best
