"""What the sections of one report share, so that no search or fit is done twice."""

from __future__ import annotations

import functools
from collections import Counter

import pandas as pd

from fsconstraints.core.arrays import Ints
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.result import Selection
from fsconstraints.evaluation.spec import Linear
from fsconstraints.explain.cost import Cost, cost_named
from fsconstraints.explain.exchange import loses_nothing
from fsconstraints.explain.finder import Finder
from fsconstraints.explain.frontier import Frontier
from fsconstraints.explain.measured import MeasuredFinder
from fsconstraints.explain.measured_costs import CostSearch
from fsconstraints.fitted.model import FittedModel
from fsconstraints.problem import queries, searching
from fsconstraints.problem.models import fitted_model
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared
from fsconstraints.problem.sections.nearby import NearbyMeasure
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.question import Question
from fsconstraints.solvers.model import shape_of

_MOST_CELLS_FOR_FULL_SEARCHES = 500_000


class ReportEvidence:
    """A result with its problem. The recommendation is the search's first set, whatever the
    held-out rows say. `seconds` is the time limit of each section.
    """

    def __init__(
        self,
        prepared: Prepared,
        result: Result,
        options: SearchOptions,
        seconds: float | None,
        table_name: str = "",
    ) -> None:
        self.table_name, self._models = table_name, dict[int, FittedModel]()
        self.prepared, self.result, self.options, self.seconds = prepared, result, options, seconds
        self.frontier: Frontier | None = None
        """The frontier, if the caller has searched for it already."""
        self.compared: list[FeatureSet] = []
        """The other sets that the page has shown beside set 1 so far."""
        self.first, self.dataset = result[0], prepared.dataset
        self.is_best = (
            options.search == "sequential" and options.cheapest is None and not options.away_from
        )
        """Whether the first set was chosen for its score alone."""
        quality = prepared.facts.asked_quality
        self.coding = quality.coding if isinstance(quality, Linear) else None
        self.is_scorecard = self.coding == "woe" and len(result.classes) == 2
        self.is_large = (
            prepared.auto is not None
            and prepared.auto.scores.sample.n_rows * len(prepared.usable)
            > _MOST_CELLS_FOR_FULL_SEARCHES
        )
        """Whether further measured searches stay near the recommended set, to save time."""

    def name(self, position: int) -> str:
        """What the page calls the set at this position of the result."""
        if self.is_scorecard:
            return f"Set {position + 1}, {'challenger' if position else 'champion'}"
        return ("Set 1, recommended", "Set 2, runner-up", f"Set {position + 1}")[min(position, 2)]

    def model(self, position: int) -> FittedModel:
        """The model of the set at this position of the result."""
        if position not in self._models:
            self._models[position] = fitted_model(self.prepared, self.result[position].features)
        return self._models[position]

    def rows(self, rows: Ints, model: FittedModel) -> pd.DataFrame:
        """These rows as the user gave them, with the columns that the model reads."""
        given = self.prepared.facts.table("A model").original(model.columns, rows)
        return pd.DataFrame(given).set_axis(list(model.columns), axis=1)

    @functools.cached_property
    def question(self) -> Question:
        return self.prepared.at(self.options.size, Clock(), lifting=True)

    @functools.cached_property
    def required(self) -> FeatureSet | None:
        """The features that the rules demand outright, if the recommended set adds to them."""
        required = self.prepared.catalog.numbered(shape_of(self.prepared.question.model).required)
        return required if required and required != self.first.features else None

    @functools.cached_property
    def cost_name(self) -> str:
        """What the search lowered, or else what the first budget outside a `for` limits."""
        if self.options.cheapest is not None:
            return str(self.options.cheapest)
        limits = Counter(budget.rule for budget in self.first.budgets)
        labels = Counter(rule.source.label for rule in self.prepared.bound.rules)
        for budget in self.first.budgets:
            label, text = budget.rule.label, budget.rule.text
            if limits[budget.rule] == 1 and (
                labels[budget.name] == 1 if label else budget.name in text
            ):
                return budget.name
        return "size"

    @functools.cached_property
    def cost(self) -> Cost:
        prepared = self.prepared
        try:
            return cost_named(self.cost_name, prepared.program, prepared.facts, prepared.bound)
        except Error:  # A rule with several upper limits names no one cost.
            self.cost_name = "size"
            return cost_named("size", prepared.program, prepared.facts, prepared.bound)

    @property
    def is_priced(self) -> bool:
        return self.cost.name != "size"

    @functools.cached_property
    def best(self) -> Selection:
        """The set with the highest search score, which is set 1 unless more was asked of that."""
        if self.is_best:
            return self.first
        finder = queries.finder_for(self.prepared, self.question, Clock())
        return finder.best(Clock(self.seconds), 1)

    def finder(self, question: Question | None = None, top: Selection | None = None) -> Finder:
        """What searches for other sets, and compares them with `top`, by default set 1."""
        question, top, auto = question or self.question, top or self.first, self.prepared.auto
        if self.is_large and auto is not None:
            finder: Finder = MeasuredFinder(question, NearbyMeasure(auto))
        else:
            finder = queries.finder_for(self.prepared, question, Clock())
        finder.earlier_best = top
        if isinstance(finder, MeasuredFinder):
            finder.top = top
            finder.measure.rank(question, top.features.numbers, Clock())
        return finder

    @functools.cached_property
    def cheaper(self) -> FeatureSet | None:
        """The cheapest set found that costs less than the recommended one, and is level with it."""
        if not (self.is_best and self.is_priced and self.prepared.auto):
            return None
        prepared, finder, clock = self.prepared, self.finder(), Clock(self.seconds)
        assert isinstance(finder, MeasuredFinder)
        request = searching.request_of(prepared, SearchOptions(1, self.options.size), Clock())
        found = CostSearch(finder, self.cost).cheapest(request, "level", [], clock)
        others = [*self.compared, *(each.features for each in self.result[1:])]
        steps = (finder.exchange(self.first, finder.selection(each.numbers)) for each in others)
        level = [step.after.features for step in steps if loses_nothing(step)]
        level += [prepared.catalog.numbered(found)] if found else []
        cheapest = min([self.first.features, *level], key=self.cost.of)
        return None if cheapest == self.first.features else cheapest
