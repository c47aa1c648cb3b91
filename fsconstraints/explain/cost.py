"""What a set costs, however the user names it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from fsconstraints import dsl
from fsconstraints.core.errors import Error, Source, suggest
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.dsl import build, evaluate
from fsconstraints.dsl.logic import Compare, Condition, Rule, RuleSet, Sum, conjuncts
from fsconstraints.dsl.quoting import spell
from fsconstraints.search.question import Question
from fsconstraints.solvers.lowering import add_rule
from fsconstraints.solvers.model import Model

Cap = tuple[Literal["<", "<="], Fraction]
"""An upper limit on a cost."""


@dataclass(frozen=True)
class Cost:
    name: str
    number: Sum
    budget: Rule | None = None
    """The rule whose label named this cost."""

    def of(self, features: FeatureSet) -> Fraction:
        return evaluate.value(self.number, features)

    @property
    def least(self) -> Fraction:
        """No set costs less."""
        weights = [*self.number.weights.values(), *(term.weight for term in self.number.terms)]
        return Fraction(self.number.constant + sum(weight for weight in weights if weight < 0))

    def rule(self, limit: Cap) -> Rule:
        within = Compare(self.number, limit[0], Sum(constant=limit[1]))
        return Rule(Source(f"a limit on {self.name}"), (within,))

    def limited(self, model: Model, limit: Cap | None) -> Model:
        model = model.copy()
        if limit is not None:
            add_rule(model, self.rule(limit))
        return model

    def lifted(self, question: Question) -> Question:
        """The question without the budget's upper limit. The rest of its rule still holds."""
        if self.budget is None:
            return question
        rest = tuple(part for part in conjuncts(*self.budget.conditions) if _capped(part) is None)
        return question.without([self.budget]).adding([Rule(self.budget.source, rest)])


def cost_named(given: object, program: dsl.Program, facts: dsl.Facts, bound: RuleSet) -> Cost:
    """A budget's label, an attribute, "size" or a number in the rule language, in that order."""
    if not isinstance(given, str | build.Expression):
        raise Error(f'Name the cost with text, such as "cost" or "size", not {given!r}.')
    text, catalog = str(given).strip(), facts.catalog
    if labelled := [rule for rule in bound.rules if rule.source.label == text]:
        return _budget(text, labelled)
    if text in catalog.attributes or text == "missing":
        text = f"sum({spell(text)})"
    elif text == "size":
        return Cost("size", Sum(dict.fromkeys(range(len(catalog)), 1)))
    elif re.fullmatch(r"\w*", text):
        labels = [rule.source.label for rule in bound.rules if rule.source.label]
        hint = suggest(text, [*catalog.attributes, *labels, "size"])
        raise Error(
            f"No attribute or rule is named {text!r}.{hint} A cost is a column of the attributes "
            'table, "size", the label of a budget, or a number such as count(by(site)).'
        )
    number = dsl.bind_number(text, program, facts)
    if number.is_constant and not number.has_attribute:
        raise Error(f"{text!r} is the same for every set, so it cannot serve as a cost.")
    return Cost(text, replace(number, text=text))


def _budget(label: str, rules: list[Rule]) -> Cost:
    sums = [number for rule in rules for number, _ in upper_limits(rule)]
    if len(sums) != 1 or len(rules) != 1:
        raise Error(
            f"The label {label!r} must stand for one rule with one upper limit, such as "
            f"{label}: sum(cost) <= 100. Otherwise write out the sum to use as the cost."
        )
    return Cost(label, sums[0], rules[0])


def upper_limits(rule: Rule) -> list[tuple[Sum, Cap]]:
    """Each number that the rule always keeps below a constant."""
    return [found for part in conjuncts(*rule.conditions) if (found := _capped(part))]


def _capped(condition: Condition) -> tuple[Sum, Cap] | None:
    match condition:
        case Compare(used, "<" | "<=", limit) | Compare(limit, ">" | ">=", used):
            if limit.is_constant and not used.is_constant:
                return used, ("<=" if "=" in condition.relation else "<", Fraction(limit.constant))
    return None
