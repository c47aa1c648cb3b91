"""Runs a search from its options to a checked result, whatever the kind of quality."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fsconstraints import dsl
from fsconstraints.core.checks import one_of, whole
from fsconstraints.core.errors import Error
from fsconstraints.core.result import Holdout
from fsconstraints.explain import diagnosis
from fsconstraints.explain.cost import cost_named
from fsconstraints.explain.frontier import Frontier
from fsconstraints.explain.joint import one_set
from fsconstraints.explain.near import within_of
from fsconstraints.problem.blackbox import BlackBoxSearcher
from fsconstraints.problem.measured_costs import MeasuredCostSearcher
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.origin import deferred_origin
from fsconstraints.problem.prepared import Prepared
from fsconstraints.problem.whitebox import SEARCHES, WhiteBoxSearcher
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.backbone import required_features
from fsconstraints.search.best import load_solver
from fsconstraints.search.distance import DISTANCES, Distance, exact_tau
from fsconstraints.search.request import SearchRequest
from fsconstraints.solvers.registry import SOLVERS

_FEW_ROWS = 20
_UNSETTLED = (
    "There was no time to find all the features that every valid set has, so some of them may "
    "count in the distance."
)


def searcher_for(
    prepared: Prepared, options: SearchOptions
) -> WhiteBoxSearcher | BlackBoxSearcher | MeasuredCostSearcher:
    """Choose the search by the kind of quality.

    Each searcher has a `clock` and the methods `alternatives`, `cheapest` and `frontier`.
    """
    if prepared.auto is not None:
        return MeasuredCostSearcher(prepared, options)
    return (BlackBoxSearcher if prepared.is_black_box else WhiteBoxSearcher)(prepared, options)


def alternatives(prepared: Prepared, options: SearchOptions) -> Result:
    """The best sets that differ or, with `cheapest`, the cheapest of the good ones."""
    one_of("search", options.search, tuple(SEARCHES))
    prepared = prepared.for_search(options.search, options.solver)
    searcher = searcher_for(prepared, options)
    request = request_of(prepared, options, searcher.clock)
    if options.cheapest is not None:
        one_of("search for the cheapest sets", options.search, ("sequential",))
        cost = cost_named(options.cheapest, prepared.program, prepared.facts, prepared.bound)
        result = searcher.cheapest(request, cost, within_of(options.within))
    elif options.within is not None:
        raise Error("within needs a cost to lower. Name one with cheapest (--cheapest).")
    else:
        result = searcher.alternatives(request)
    result = _scored_on_holdout(prepared, result)
    classes = prepared.dataset.class_names if prepared.dataset else ()
    return replace(result, origin=deferred_origin(prepared, options), classes=classes)


def frontier(prepared: Prepared, attribute: object, options: SearchOptions) -> Frontier:
    """The best set at each cost. A budget that is named by its label is lifted."""
    searcher = searcher_for(prepared, options)
    cost = cost_named(attribute, prepared.program, prepared.facts, prepared.bound)
    if options.evaluations == 0:  # No set beyond the budget will be looked for.
        cost = replace(cost, budget=None)
    lifting = cost.budget is not None
    question = cost.lifted(prepared.at(options.size, searcher.clock, lifting=lifting))
    if not (found := searcher.frontier(question, cost)):
        raise diagnosis.empty_handed(one_set(question), found.stop, searcher.clock)
    told = [*question.notices, *found.notices]
    if cost.budget is not None:
        told.append(f"This limit is lifted, to show what more would buy: {cost.budget.source}")
    elif options.evaluations != 0 and (budgets := found[0].budgets):
        told.append(
            f"The frontier stays within {budgets[0].rule}. To see beyond a budget, give its "
            "label as the cost."
        )
    return replace(found, notices=tuple(told))


def request_of(prepared: Prepared, options: SearchOptions, clock: Clock) -> SearchRequest:
    """Check the options, and turn them into the question at its size and a distance."""
    n_sets, solver, over = whole("The number of sets", options.n_sets), options.solver, options.over
    automatic = isinstance(options.tau, str) and options.tau == "auto"
    if automatic and not prepared.facts.is_auto:
        raise Error('tau="auto" needs the default quality and search, and at least 50 rows.')
    measure = Distance(
        exact_tau(0 if automatic else options.tau), one_of("distance", options.distance, DISTANCES)
    )
    given = [features.numbers for features in options.away_from]
    if one_of("solver", solver, SOLVERS) != "auto":
        refuse = prepared.needs_white_box if solver == "kernel" else prepared.needs_sum
        refuse(f"The solver {solver}")
        with clock.stopped():
            load_solver(solver)
    question = prepared.at(options.size, clock)
    if over is None or (isinstance(over, str) and over == "optional"):
        if n_sets > 1 or given:
            required, settled = required_features(question.model, clock)
            measure = replace(measure, required=required, over_optional=True)
            if not settled:
                question = replace(question, notices=(*question.notices, _UNSETTLED))
    elif not (isinstance(over, str) and over == "all"):
        measure = replace(measure, groups=dsl.bind_units(over, prepared.program, prepared.facts))
    if question.size is None:
        floor = 0 if question.quality.shape == "jmi" else question.quality.negligible
        valued = np.flatnonzero((question.quality.scores > floor) | (not prepared.facts.is_formula))
        measure = replace(measure, valued=frozenset(valued.tolist()))
    return SearchRequest(question, n_sets, measure, given, solver)


def _scored_on_holdout(prepared: Prepared, result: Result) -> Result:
    dataset = prepared.dataset
    if dataset is None or not len(dataset.test) or result.stop == "interrupted":
        return result
    progress.info("Scoring the sets on the held-out rows")
    chosen = [*(selection.features.numbers for selection in result), prepared.usable]
    if (rows := len(dataset.test)) < _FEW_ROWS:
        result.notices.append(f"Held-out scores on so few rows ({rows}) say very little.")
    try:
        *scores, baseline = (prepared.facts.on_holdout(each).score for each in chosen)
    except KeyboardInterrupt:
        return replace(result, stop="interrupted")
    if any(map(math.isnan, [*scores, baseline])):
        result.notices.append("Where a held-out score is missing, the model or scorer failed.")
    metric = prepared.facts.judge.metric(dataset.test).name
    sets = (replace(s, holdout=score) for s, score in zip(result, scores, strict=True))
    return replace(result, sets=tuple(sets), holdout=Holdout(metric, rows, baseline))
