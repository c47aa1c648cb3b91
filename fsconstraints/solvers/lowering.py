"""From bound logic to a model's clauses and rows."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import assert_never

from fsconstraints.core.featureset import Catalog
from fsconstraints.dsl.logic import (
    AllOf,
    And,
    AnyOf,
    Compare,
    Exact,
    Iff,
    Members,
    Needs,
    Not,
    Or,
    PairLimit,
    Predicate,
    Preference,
    RevealLimit,
    Rule,
    Truth,
    VifLimit,
)
from fsconstraints.solvers.model import Check, Model

AtMost = tuple[dict[int, int], int]


def lower(catalog: Catalog, rules: Iterable[Rule], preferences: Iterable[Preference] = ()) -> Model:
    model = Model(catalog)
    for rule in rules:
        add_rule(model, rule)
    model.bonuses = [(literal(model, wish.truth), wish.weight) for wish in preferences]
    return model


def add_rule(model: Model, rule: Rule) -> None:
    for condition in rule.conditions:
        if isinstance(condition, PairLimit | VifLimit | Predicate):
            model.checks.append(Check(condition, rule))
        else:
            _assert(model, condition, True, rule)
        if isinstance(condition, RevealLimit):  # No search need find the plain proxies out.
            proxies = frozenset(j for j in condition.measure.leading if condition.breach([j]))
            _assert(model, AnyOf(proxies), False, rule)


def breach(model: Model, rule: Rule) -> int | None:
    """A literal that is true exactly when the rule is broken. None if only a check can tell."""
    truths = [c for c in rule.conditions if not isinstance(c, PairLimit | VifLimit | Predicate)]
    return -literal(model, And(tuple(truths))) if len(truths) == len(rule.conditions) else None


def literal(model: Model, truth: Truth) -> int:
    """A literal that is true exactly when the truth holds."""
    match truth:
        case AnyOf() | Or():
            return model.either(_disjuncts(model, truth, True))
        case AllOf() | And():
            return -model.either(_disjuncts(model, truth, False))
        case Not(operand):
            return -literal(model, operand)
        case Needs(wanting, needed):
            return literal(model, Or((Not(AnyOf(wanting)), AllOf(needed))))
        case Iff(left, right):
            a, b = literal(model, left), literal(model, right)
            return model.both((model.either((-a, b)), model.either((a, -b))))
        case Compare():
            sides = model.both([model.at_most(*side) for side in _inequalities(model, truth)])
            return -sides if truth.relation == "!=" else sides
        case _:
            assert_never(truth)


def _assert(model: Model, truth: Truth, value: bool, rule: Rule) -> None:
    """Make the truth have this value, with as few new variables as is easy."""
    match truth, value:
        case Not(operand), _:
            _assert(model, operand, not value, rule)
        case (And(operands), True) | (Or(operands), False):
            for operand in operands:
                _assert(model, operand, value, rule)
        case (AllOf(members), True) | (AnyOf(members), False):
            for member in _literals(members, value):
                model.add_clause((member,), rule)
        case Needs(wanting, needed), True:
            wanted = literal(model, AnyOf(wanting))
            for member in _literals(needed, True):
                model.add_clause((-wanted, member), rule)
        case Iff(left, right), _:
            a, b = literal(model, left), literal(model, right if value else Not(right))
            model.add_clause((-a, b), rule)
            model.add_clause((a, -b), rule)
        case Compare() as comparison, True if comparison.relation != "!=":
            for side in _inequalities(model, comparison):
                model.add_at_most(*side, rule)
        case _:
            model.add_clause(_disjuncts(model, truth, value), rule)


def _disjuncts(model: Model, truth: Truth, value: bool) -> list[int]:
    """Literals of which one is true exactly when the truth has this value."""
    match truth, value:
        case Not(operand), _:
            return _disjuncts(model, operand, not value)
        case (Or(operands), True) | (And(operands), False):
            return [part for operand in operands for part in _disjuncts(model, operand, value)]
        case (AnyOf(members), True) | (AllOf(members), False):
            return _literals(members, value)
        case _:
            return [literal(model, truth if value else Not(truth))]


def _literals(members: Members, value: bool) -> list[int]:
    return [j + 1 if value else -j - 1 for j in sorted(members)]


def _inequalities(model: Model, comparison: Compare) -> list[AtMost]:
    """The comparison in exact integers. `!=` gives the two sides of `==`."""
    terms: dict[int, Exact] = {}
    for sign, side in ((1, comparison.left), (-1, comparison.right)):
        weighted = [(j + 1, weight) for j, weight in side.weights.items()]
        weighted += [(literal(model, term.truth), term.weight) for term in side.terms]
        for variable, weight in weighted:
            signed = weight if sign > 0 else -weight
            terms[variable] = terms[variable] + signed if variable in terms else signed
    scale = math.lcm(*{weight.denominator for weight in terms.values()})
    below = {v: w.numerator * (scale // w.denominator) for v, w in terms.items()}
    limit = (comparison.right.constant - comparison.left.constant) * scale
    relation = comparison.relation
    sides = []
    if relation not in (">", ">="):
        sides.append((below, math.ceil(limit) - 1 if relation == "<" else math.floor(limit)))
    if relation not in ("<", "<="):
        above = {v: -w for v, w in below.items()}
        sides.append((above, math.ceil(-limit) - 1 if relation == ">" else math.floor(-limit)))
    return sides
