"""Builds the cost model from the user's rules, attributes and budget."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from fsconstraints import dsl
from fsconstraints.core.checks import non_negative
from fsconstraints.core.errors import Error, Source, suggest
from fsconstraints.core.featureset import Catalog, Value
from fsconstraints.core.text import listed
from fsconstraints.data.attributes import as_fraction, attribute_values
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.vif import Inflation
from fsconstraints.dsl.logic import (
    AllOf,
    AnyOf,
    Condition,
    Not,
    PairLimit,
    RevealLimit,
    Rule,
    RuleSet,
    Sum,
    VifLimit,
)
from fsconstraints.explain.cost import cost_named, upper_limits
from fsconstraints.explain.diagnosis import no_valid_set
from fsconstraints.explain.wording import amount
from fsconstraints.problem import notices
from fsconstraints.problem.facts import LearnerFacts
from fsconstraints.problem.lineage import Sources, all_sources
from fsconstraints.quality import Quality
from fsconstraints.rl.acquire.cost_model import CostModel
from fsconstraints.rl.acquire.schema import Schema
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.question import Added, Question
from fsconstraints.solvers.lowering import lower
from fsconstraints.solvers.sat import Feasibility

_COST = "cost"
_SECONDS_TO_EXPLAIN, _LEAST_SECONDS = 30, 0.5

Attributes = dict[str, dict[str, Value]]


@dataclass
class CostModelBuilder:
    """The user's rules, prices and budget, before they are bound to the fields.

    `notices` collects what the user should be told on the way.
    """

    program: dsl.Program
    attributes: Any
    cost: object
    budget: Any
    schema_costs: Mapping[str, Any]
    clock: Clock
    notices: list[str] = field(default_factory=list)
    sources: Sources = field(default_factory=dict)
    """For each derived field, the fields that rules and prices see in its place."""

    def build(
        self, schema: Schema, given: Attributes, dataset: Dataset, left_out: Mapping[str, str]
    ) -> CostModel:
        """Bind the rules and the prices, and check that some purchases can meet them.

        `dataset` has a row for each case, and `left_out` gives the reason for each field to avoid.
        """
        catalog = Catalog(schema.catalog.columns, self._with_costs(schema, given), self.sources)
        facts = LearnerFacts(catalog, dataset, "gain")
        reasons = {catalog.index[name]: reason for name, reason in left_out.items()}
        facts.left_out = frozenset(reasons)
        bound = dsl.bind(self.program, facts)
        rules = [_storable(rule, Inflation(dataset.table)) for rule in bound.rules]
        self.notices += [*dataset.notices, *notices.on_columns(catalog, dataset, bound, reasons)]
        if out := facts.left_out - bound.named:
            self.notices += notices.on_left_out(catalog, {j: reasons[j] for j in out}, frozenset())
            text = f"left out unless a rule names them: {listed(catalog.in_table_order(out))}"
            rules.append(Added(Source(text), (Not(AnyOf(out)),)))
        schema = replace(schema, attributes=catalog.attributes)
        banned = CostModel(schema, tuple(rules), (), Sum(), None).banned
        cost = self._cost(facts, bound, frozenset(np.flatnonzero(banned).tolist()))
        if limited := self.budget is not None and self.budget != np.inf:
            non_negative("The budget", self.budget)
        budget = as_fraction(self.budget) if limited else None
        costs = CostModel(schema, tuple(rules), bound.preferences, cost, budget)
        costs.check_order()
        self._check_feasible(costs)
        return self._with_limits_of_rules(costs)

    def read_attributes(self, dataset: Dataset, names: Sequence[str]) -> Attributes:
        """Find the derived fields' sources, and return the attributes of the fields."""
        self.sources = all_sources(dataset._frame, self.program, self.attributes, self.sources)
        values, found = attribute_values(self.attributes, names, self.sources)
        self.notices += found
        return values

    def _with_costs(self, schema: Schema, attributes: Attributes) -> Attributes:
        """Add the schema's costs to the attributes, or costs of 1 if there are none at all."""
        names, values = schema.catalog.columns, dict(attributes)
        if self.schema_costs:
            given = {name: cost for name, cost in values.get(_COST, {}).items() if cost is not None}
            values[_COST] = attribute_values({_COST: self.schema_costs}, names)[0][_COST] | given
        if _COST not in values and self.cost is None:
            if hint := suggest(_COST, values):
                raise Error(
                    f"No attribute is named 'cost'.{hint} Rename it, or give it as the cost."
                )
            self.notices.append("No costs were given, so every purchase costs 1.")
            values[_COST] = {name: Fraction(1) for name in names if name not in self.sources}
        return values

    def _cost(self, facts: LearnerFacts, bound: RuleSet, banned: frozenset[int]) -> Sum:
        catalog = facts.catalog
        if self.cost is not None:
            cost = cost_named(self.cost, self.program, facts, bound).number
        elif catalog.sources:
            cost = dsl.bind_number(f"sum({_COST})", self.program, facts)
        else:
            prices = {j: p for j, p in enumerate(catalog.attributes[_COST]) if j not in banned}
            weights = {j: price for j, price in prices.items() if isinstance(price, Fraction)}
            if blank := catalog.in_table_order(prices.keys() - weights.keys()):
                raise Error(
                    f"The cost is blank or no number for {listed(blank)}. "
                    "Give each a cost, which may be 0, or forbid it in the rules."
                )
            cost = Sum(weights, has_attribute=True, text=_COST)
        if negative := catalog.in_table_order(j for j, w in cost.weights.items() if w < 0):
            raise Error(f"The cost is negative for {listed(negative)}. Make it 0 or more.")
        if cost.constant < 0 or any(t.weight < 0 or type(t.truth) is not AnyOf for t in cost.terms):
            raise Error(
                "A purchase cannot lower the cost. Write it as prices and fees of 0 or more, such "
                "as sum(cost) + sum(fee, by(group))."
            )
        return _payable(cost, banned)

    def _with_limits_of_rules(self, costs: CostModel) -> CostModel:
        """A rule that limits the cost is a budget, and so counts every item."""
        banned, budget = frozenset(np.flatnonzero(costs.banned).tolist()), costs.budget
        for rule in costs.rules:
            for used, (relation, limit) in upper_limits(rule):
                if (used := _payable(used, banned)) == costs.cost:
                    limit -= (relation == "<") / costs.scale / 1000
                    budget = limit if budget is None else min(budget, limit)
                elif _prices_in(used, costs) & _prices_in(costs.cost, costs):
                    self._note_other_cost(rule, used, costs)
        return replace(costs, budget=budget)

    def _note_other_cost(self, rule: Rule, used: Sum, costs: CostModel) -> None:
        advice = "To price purchases by it, label it and give that label as the cost."
        if not used.weights.keys() <= set(costs.schema.levels[0].numbers.tolist()):
            raise Error(
                "This rule limits another sum than the cost of purchases, so it would count a "
                f"field of a list once, however many items are bought: {rule.source}. {advice}"
            )
        if used.terms and self.cost is None:
            self.notices.append(f"Costs are without the fees in {rule.source}. {advice}")

    def _check_feasible(self, costs: CostModel) -> None:
        rules = [*costs.rules, *(Added(rule.source, rule.conditions) for rule in costs.nesting())]
        catalog = costs.schema.catalog
        if costs.budget is not None:
            rules.append(costs.at_most(costs.budget, f"budget {amount(costs.budget)}"))
        model = lower(catalog, rules)
        clock = Clock(max(self.clock.remaining, _LEAST_SECONDS))
        if Feasibility(model).complete([], clock) is None:
            question = Question(tuple(rules), (), Quality("", np.zeros(len(catalog))), model, 1)
            raise no_valid_set(question, clock.share(at_most=_SECONDS_TO_EXPLAIN))
        if costs.banned.all():
            raise Error("No field is left to buy. Check the rules and the fields left out.")


def _prices_in(number: Sum, costs: CostModel) -> set[str]:
    """The numeric attributes that a sum is written with."""
    attributes = costs.schema.attributes.items()
    numeric = (name for name, values in attributes if any(type(v) is Fraction for v in values))
    return {name for name in numeric if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", number.text)}


def _payable(cost: Sum, banned: frozenset[int]) -> Sum:
    """Drop the prices and fees that are never paid, so that equal costs compare equal."""
    weights = {j: w for j, w in cost.weights.items() if w and j not in banned}
    fees = (t for t in cost.terms if not (isinstance(t.truth, AnyOf) and t.truth.members <= banned))
    return replace(cost, weights=weights, terms=tuple(fees))


def _storable(rule: Rule, inflation: Inflation) -> Rule:
    """Return the rule in a form that can be saved without the training table.

    A correlation limit or a least distance becomes the pairs that it keeps apart. A VIF limit gets
    a measure whose inner products can be stored.
    """
    conditions: list[Condition] = []
    for condition in rule.conditions:
        if isinstance(condition, PairLimit):
            members = np.array(sorted(condition.members), np.int64)
            pairs = np.argwhere(np.triu(condition.measure.among(members) > condition.limit, 1))
            conditions += (Not(AllOf(frozenset(pair))) for pair in members[pairs].tolist())
        elif isinstance(condition, RevealLimit):
            raise Error(
                "This rule fits a model on the training table for each set, which a costly "
                f"classifier cannot do for each case: {rule.source}. Select the fields with "
                "Problem first, or write: forbid where(corr(column) > 0.3)"
            )
        elif isinstance(condition, VifLimit):
            conditions.append(replace(condition, measure=inflation))
        else:
            conditions.append(condition)
    return Rule(rule.source, tuple(conditions))
