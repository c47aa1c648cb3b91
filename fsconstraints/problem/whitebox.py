"""The searches for a quality that is a formula, which the solvers maximise exactly."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

from fsconstraints.core.errors import Error
from fsconstraints.explain import diagnosis
from fsconstraints.explain.cheapest import Cheapest
from fsconstraints.explain.cost import Cost
from fsconstraints.explain.frontier import Frontier, frontier_of
from fsconstraints.explain.near import Within, share_of
from fsconstraints.problem import notices
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock
from fsconstraints.search import heuristics
from fsconstraints.search.question import Question
from fsconstraints.search.request import Outcome, SearchRequest
from fsconstraints.search.sequential import sequential
from fsconstraints.search.simultaneous import simultaneous

SEARCHES: dict[str, Callable[[SearchRequest, Clock], Outcome]] = {
    "sequential": sequential,
    "sum": functools.partial(simultaneous, summed=True),
    "min": functools.partial(simultaneous, summed=False),
    "replace": heuristics.replace,
    "balance": heuristics.balance,
}
_DEFAULT_SECONDS = 60
_OUT_OF_REACH = (
    "A proof would take far longer than the time limit, so the search ended when its sets stopped "
    "improving. Better sets may exist, within the gap."
)


class WhiteBoxSearcher:
    """One call's search of a formula. Its clock starts when it is made."""

    def __init__(self, prepared: Prepared, options: SearchOptions) -> None:
        self.prepared, self.options = prepared, options
        self.clock = Clock(_DEFAULT_SECONDS if options.time_limit == "auto" else options.time_limit)
        idle = {"method": ("auto", "marlfs"), "evaluations": (None,), "checkpoint": (None,)}
        for name, values in idle.items():
            if getattr(options, name) not in values:
                given = "method (or --agents)" if name == "method" else name
                raise Error(
                    f'{given} is for a black-box quality, such as quality="model" '
                    "(--quality model), or for the default one. "
                    f"Here {prepared.quality.name} is searched exactly."
                )

    def alternatives(self, request: SearchRequest) -> Result:
        return self._result(request, SEARCHES[self.options.search](request, self.clock))

    def cheapest(self, request: SearchRequest, cost: Cost, within: Within) -> Result:
        search = Cheapest(request, cost, share_of(within))
        outcome = search.run(self.clock)
        none = f"valid set {search.range} is far enough from"
        advice = "Raise within or lower tau."
        if outcome.stop == "exhausted" and not outcome.sets and search.top is not None:
            raise Error(f"No {none} the given sets. {advice}")
        found = f"Found {len(outcome.sets)} of the {request.n_sets} sets asked for"
        why = f"{found}: no other {none} the rest. {advice}"
        return search.priced(self._result(request, outcome, why))

    def frontier(self, question: Question, cost: Cost) -> Frontier:
        return frontier_of(question, cost, self.clock)

    def _result(self, request: SearchRequest, outcome: Outcome, why_no_more: str = "") -> Result:
        question, found, stop, clock = request.question, outcome.sets, outcome.stop, self.clock
        to_explain = clock.share(at_most=notices.SECONDS_TO_EXPLAIN)
        if not found:
            raise diagnosis.empty_handed(request, stop, clock)
        request.check_apart([each.features for each in found])
        sets = tuple(question.selection(each.features, each.gap) for each in found)
        catalog, quality = question.catalog, question.quality
        told = [*self.prepared.notices, *question.notices]
        early = outcome.out_of_reach and stop == "time_limit"
        told += [_OUT_OF_REACH] * early
        told += notices.on_sets(sets, quality, "complete" if early else stop, request.n_sets)
        for number, each in enumerate(found, 1):
            told += [
                f"Set {number} {text}" for text in quality.warnings(each.features, catalog.names)
            ]
        metric = question.formula.metric
        used = catalog.in_table_order({j for each in found for j in each.features})
        scores = {name: float(quality.scores[catalog.index[name]]) for name in used}
        result = Result(sets, stop, told, quality.name, scores, self.prepared.task, metric=metric)
        try:
            if stop == "exhausted":
                told.append(why_no_more or diagnosis.why_no_more(request, found, to_explain))
        except KeyboardInterrupt:
            return replace(result, stop="interrupted")
        return replace(result, seconds=clock.elapsed)
