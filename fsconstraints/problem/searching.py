"""A problem's searches, from their options to a checked result."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from fsconstraints import dsl
from fsconstraints.core.errors import Error, one_of, whole
from fsconstraints.core.result import Holdout, Result, Selection
from fsconstraints.explain import shortage
from fsconstraints.explain.cheapest import Cheapest
from fsconstraints.explain.cost import Cost, cost_named
from fsconstraints.explain.near import exact_share
from fsconstraints.problem import notices
from fsconstraints.problem.base import Names, TimeLimit
from fsconstraints.problem.blackbox import SECONDS_TO_EXPLAIN, BlackBox, Effort
from fsconstraints.problem.origin import deferred_origin
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search import heuristics
from fsconstraints.search.best import load_solver
from fsconstraints.search.distance import DISTANCES, Distance, exact_tau
from fsconstraints.search.question import Question, Size
from fsconstraints.search.request import Outcome, Request
from fsconstraints.search.required import required_features
from fsconstraints.search.sequential import sequential
from fsconstraints.search.simultaneous import simultaneous
from fsconstraints.solvers.registry import SOLVERS

_SEARCHES: dict[str, Callable[[Request, Clock], Outcome]] = {
    "sequential": sequential,
    "sum": functools.partial(simultaneous, summed=True),
    "min": functools.partial(simultaneous, summed=False),
    "replace": heuristics.replace,
    "balance": heuristics.balance,
}
_FEW_ROWS = 20
_UNSETTLED = (
    "There was no time to find all the features that every valid set has, so some of them may "
    "count in the distance."
)


class Searching(BlackBox):
    def alternatives(
        self,
        n_sets: int = 3,
        size: Size = None,
        tau: float = 0.5,
        *,
        search: str = "sequential",
        distance: str = "dice",
        over: Any = None,
        away_from: Iterable[Names | Selection] | None = (),
        solver: str = "auto",
        time_limit: TimeLimit = "auto",
        method: Any = "marlfs",
        evaluations: int | None = None,
        random_state: int = 0,
        checkpoint: str | os.PathLike[str] | None = None,
        cheapest: object = None,
        within: float | None = None,
    ) -> Result:
        """The best `n_sets` valid sets that are each at least `tau` apart.

        `size` is a number, a range (low, high) or None. `over` is what the distance counts: by
        default the "optional" features, which not every valid set has, or else "all", a group or a
        family. Sets also keep their distance from each of `away_from`.
        `time_limit` is for the whole search: by default 60 seconds, and none for a black box.
        `method`, `evaluations`, `random_state` and `checkpoint` are for black boxes.
        With `cheapest`, a cost as `frontier` takes it, the sets are the cheapest of those `within`
        a share (by default 0.05) of the best objective, and each has a `cost`.
        """
        search, clock = one_of("search", search, tuple(_SEARCHES)), self._clock(time_limit)
        effort, black_box = Effort(method, evaluations, checkpoint), self._facts.scorer is not None
        if not black_box:
            effort.refuse()
        request = self._request(n_sets, size, tau, distance, over, away_from, solver, clock)
        result = self._searched(request, search, effort, random_state, cheapest, within, clock)
        given = [self.catalog.in_table_order(features) for features in request.away_from]
        options: dict[str, object] = {"n_sets": n_sets, "size": size, "tau": tau, "search": search}
        options |= {"distance": distance, "over": over, "away_from": given, "solver": solver}
        options |= {"time_limit": time_limit, "cheapest": cheapest, "within": within}
        if black_box:
            options |= {"method": method, "evaluations": evaluations, "random_state": random_state}
        sources = self.catalog, self._program, self._facts.dataset, self._facts.asked_quality
        origin = deferred_origin(*sources, options)
        classes = self._facts.dataset.class_names if self._facts.dataset else ()
        return replace(result, origin=origin, classes=classes)

    def _searched(
        self,
        request: Request,
        search: str,
        effort: Effort,
        random_state: int,
        cheapest: object,
        within: float | None,
        clock: Clock,
    ) -> Result:
        black_box = self._facts.scorer is not None
        if cheapest is not None:
            one_of("search for the cheapest sets", search, ("sequential",))
            cost = cost_named(cheapest, self._program, self._facts, self._bound)
            share = exact_share(0.05 if within is None else within)
            if black_box:
                found = self._scored_cheapest(request, cost, share, effort, random_state, clock)
                return self._scored_on_holdout(found)
            return self._cheapest(request, cost, share, clock)
        if within is not None:
            raise Error("within needs a cost to lower. Name one with cheapest (--cheapest).")
        if black_box:
            found = self._scored_alternatives(request, search, effort, random_state, clock)
            return self._scored_on_holdout(found)
        return self._result(request, _SEARCHES[search](request, clock), clock)

    def best(self, size: Size = None, **options: Any) -> Selection:
        """The one best valid set. `alternatives(1)` gives it with notices, and after Ctrl-C."""
        result = self.alternatives(1, size, **options)
        if result.stop == "interrupted":
            raise KeyboardInterrupt
        return result[0]

    def export(
        self,
        format: str = "smtlib",
        n_sets: int = 1,
        size: Size = None,
        tau: float = 0.5,
        *,
        search: str = "sum",
        distance: str = "dice",
        over: Any = None,
        away_from: Iterable[Names | Selection] | None = (),
        time_limit: float | None = 60,
    ) -> str:
        """The search as "smtlib" or "lp" text. Several sets are searched for all at once."""
        from fsconstraints.search.export import FORMATS, exported

        self._needs_white_box("An export")
        one_of("format", format, tuple(FORMATS))
        summed = one_of("search for an export", search, ("sum", "min")) == "sum"
        clock = Clock(time_limit)
        request = self._request(n_sets, size, tau, distance, over, away_from, "auto", clock)
        return exported(request, summed, format, clock)

    def _request(
        self,
        n_sets: int,
        size: Size,
        tau: float,
        distance: str,
        over: Any,
        away_from: Any,
        solver: str,
        clock: Clock,
    ) -> Request:
        n_sets = whole("The number of sets", n_sets)
        measure = Distance(exact_tau(tau), one_of("distance", distance, DISTANCES))
        given = [features.numbers for features in self._sets(away_from)]
        if one_of("solver", solver, SOLVERS) != "auto":
            self._needs_white_box(f"The solver {solver}")
            with clock.stopped():
                load_solver(solver)
        question = self._at(size, clock)
        if over is None or (isinstance(over, str) and over == "optional"):
            if n_sets > 1 or given:
                required, settled = required_features(question.model, clock)
                measure = replace(measure, required=required, over_optional=True)
                if not settled:
                    question = replace(question, notices=(*question.notices, _UNSETTLED))
        elif not (isinstance(over, str) and over == "all"):
            measure = replace(measure, groups=dsl.bind_units(over, self._program, self._facts))
        measure = self._with_valued(measure, question)
        return Request(question, n_sets, measure, given, solver)

    def _with_valued(self, measure: Distance, question: Question) -> Distance:
        if question.size is None and self._facts.scorer is not None:
            measure = replace(measure, valued=frozenset(range(len(self.catalog))))
        elif question.size is None:
            floor = 0 if question.quality.shape == "jmi" else question.quality.negligible
            valued = np.flatnonzero(question.quality.scores > floor).tolist()
            measure = replace(measure, valued=frozenset(valued))
        return measure

    def _cheapest(self, request: Request, cost: Cost, share: Fraction, clock: Clock) -> Result:
        search = Cheapest(request, cost, share)
        outcome = search.run(clock)
        none = f"valid set {search.range} is far enough from"
        advice = "Raise within or lower tau."
        if outcome.stop == "exhausted" and not outcome.sets and search.top is not None:
            raise Error(f"No {none} the given sets. {advice}")
        found = f"Found {len(outcome.sets)} of the {request.n_sets} sets asked for"
        why = f"{found}: no other {none} the rest. {advice}"
        return search.priced(self._result(request, outcome, clock, why))

    def _result(
        self, request: Request, outcome: Outcome, clock: Clock, why_no_more: str = ""
    ) -> Result:
        question, found, stop = request.question, outcome.sets, outcome.stop
        to_explain = clock.share(at_most=SECONDS_TO_EXPLAIN)
        if not found:
            raise shortage.empty_handed(request, stop, clock)
        own = [each.features for each in found]
        request.check_apart(own)
        sets = [question.selection(each.features, each.gap) for each in found]
        told = [*self.notices, *question.notices]
        told += notices.on_sets(sets, question.quality, stop, request.n_sets)
        used = self.catalog.in_table_order(set().union(*own))
        scores = {name: float(question.quality.scores[self.catalog.index[name]]) for name in used}
        result = Result(tuple(sets), stop, told, question.quality.name, scores, self.task)
        try:
            if stop == "exhausted":
                told.append(why_no_more or shortage.why_no_more(request, found, to_explain))
        except KeyboardInterrupt:
            return replace(result, stop="interrupted")
        return self._scored_on_holdout(replace(result, seconds=clock.elapsed))

    def _scored_on_holdout(self, result: Result) -> Result:
        dataset = self._facts.dataset
        if dataset is None or not len(dataset.test) or result.stop == "interrupted":
            return result
        from fsconstraints.evaluation.model import holdout_scores

        progress.info("Scoring the sets on the held-out rows")
        chosen = [*(selection.features.numbers for selection in result), self._usable()]
        if len(dataset.test) < _FEW_ROWS:
            rows = len(dataset.test)
            result.notices.append(f"Held-out scores on so few rows ({rows}) say very little.")
        try:
            metric, (*scores, baseline) = holdout_scores(dataset, chosen, self._facts.judge)
        except KeyboardInterrupt:
            return replace(result, stop="interrupted")
        if any(map(math.isnan, [*scores, baseline])):
            result.notices.append("Where a held-out score is missing, the model or scorer failed.")
        sets = (replace(s, holdout=score) for s, score in zip(result, scores, strict=True))
        holdout = Holdout(metric, len(dataset.test), baseline)
        return replace(result, sets=tuple(sets), holdout=holdout)

    def _usable(self) -> list[int]:
        """The baseline's features."""
        unusable = self._bound.unfitted | self._facts.left_out
        return [j for j in range(len(self.catalog)) if j not in unusable]
