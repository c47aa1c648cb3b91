"""The default quality's searches that weigh score against cost."""

from __future__ import annotations

from dataclasses import replace

from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.core.result import Priced, Stop
from fsconstraints.evaluation.scorer import Features
from fsconstraints.explain.cost import Cost
from fsconstraints.explain.exchange import legend, loss_shown
from fsconstraints.explain.frontier import Frontier
from fsconstraints.explain.measured import MeasuredFinder
from fsconstraints.explain.measured_costs import CostSearch
from fsconstraints.explain.near import Within, range_shown
from fsconstraints.explain.wording import amount
from fsconstraints.problem.measured import MeasuredSearcher
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import progress
from fsconstraints.search.measured.for_queries import DefaultMeasure
from fsconstraints.search.question import Question
from fsconstraints.search.request import SearchRequest


class MeasuredCostSearcher(MeasuredSearcher):
    """Adds the frontier and the cheapest good sets to the search for alternatives."""

    def frontier(self, question: Question, cost: Cost) -> Frontier:
        return self._cost_search(question, cost).frontier(self.clock)

    def cheapest(self, request: SearchRequest, cost: Cost, within: Within) -> Result:
        if self.options.tau == "auto":
            raise Error('tau="auto" does not go with cheapest. Give a number for tau.')
        search, sets = self._cost_search(request.question, cost), list[Features]()
        finder, near = search.finder, range_shown(within)
        try:
            for left in range(request.n_sets, 0, -1):
                progress.info("Searching for set %d of %d", len(sets) + 1, request.n_sets)
                found = search.cheapest(request, within, sets, self.clock.share(2 / (left + 1)))
                if found is None:
                    break
                sets.append(found)
            stop: Stop = search.stop
        except KeyboardInterrupt:
            if not sets:
                raise
            stop = "interrupted"
        none, advice = f"set {near} was found far enough from", "Raise within or lower tau."
        if not sets and stop == "time_limit":
            raise OutOfTime("The time limit passed before a set was found. Allow more time.")
        if not sets:
            raise Error(f"No {none} the given sets. {advice}")
        short = stop == "complete" and len(sets) < request.n_sets
        result = self.result(request, sets, "exhausted" if short else stop)
        priced = tuple(Priced.of(each, cost.of(each.features)) for each in result)
        top = finder.top
        steps = [finder.exchange(top, finder.selection(features)) for features in sets]
        told = [
            f"Chosen for the lowest {cost.name} ({', '.join(amount(s.cost) for s in priced)}) "
            f"{near}. The best set found scores {top.objective:.4g} at "
            f"{amount(cost.of(top.features))}.",
            *(f"Against it, set {i} loses {loss_shown(step)}." for i, step in enumerate(steps, 1)),
            *legend(*steps),
        ]
        if short:
            found_of = f"Found {len(sets)} of the {request.n_sets} sets asked for"
            told.append(f"{found_of}: no other {none} the rest. {advice}")
        return replace(result, sets=priced, notices=[*result.notices, *told])

    def _cost_search(self, question: Question, cost: Cost) -> CostSearch:
        finder = MeasuredFinder(question, DefaultMeasure(self.measure, self._refiner))
        finder.best(self.clock, 0.4)
        return CostSearch(finder, cost)
