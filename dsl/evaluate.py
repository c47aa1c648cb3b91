"""The plain meaning of bound rules. It shares no code with any solver, and so can check them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import assert_never

from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.result import BudgetUse
from fsconstraints.dsl.logic import (
    RELATIONS,
    AllOf,
    And,
    AnyOf,
    Compare,
    Condition,
    Exact,
    Iff,
    Needs,
    Not,
    Or,
    PairLimit,
    Predicate,
    Preference,
    Rule,
    Sum,
    VifLimit,
    conjuncts,
)


def holds(condition: Condition, features: FeatureSet) -> bool:
    # A search may call this millions of times for a long rules file. Patterns that capture fields,
    # and generators, would make the commonest cases three times slower.
    selected = features.numbers
    match condition:
        case AnyOf():
            return not condition.members.isdisjoint(selected)
        case Not():
            return not holds(condition.operand, features)
        case Or():
            return _any_is(True, condition.operands, features)
        case And():
            return not _any_is(False, condition.operands, features)
        case Compare(left, relation, right):
            return RELATIONS[relation](_total(left, features), _total(right, features))
        case AllOf(members):
            return len(members) <= len(selected) and members.issubset(selected)
        case Iff(first, second):
            return holds(first, features) == holds(second, features)
        case Needs(wanting, needed):
            return wanting.isdisjoint(selected) or holds(AllOf(needed), features)
        case PairLimit(members, limit, measure):
            inside = [j for j in selected if j in members]
            return len(inside) < 2 or not (measure.among(inside) > limit).any()
        case VifLimit(members, limit, vif):
            inside = [j for j in selected if j in members]
            return len(inside) < 2 or bool(vif(inside) <= limit)
        case Predicate(accepts):
            return bool(accepts(features))
    assert_never(condition)


def value(number: Sum, features: FeatureSet) -> Fraction:
    return Fraction(_total(number, features))


def broken(rules: Iterable[Rule], features: FeatureSet) -> list[Rule]:
    return [rule for rule in rules if _any_is(False, rule.conditions, features)]


def bonus(preferences: Iterable[Preference], features: FeatureSet) -> Fraction:
    """The total weight of the preferences that hold."""
    return sum((p.weight for p in preferences if holds(p.truth, features)), Fraction(0))


def budgets(rules: Iterable[Rule], features: FeatureSet) -> list[BudgetUse]:
    """The use of each upper limit on a sum of attributes that must always hold."""
    found = []
    for rule in rules:
        for condition, group in itertools.zip_longest(rule.conditions, rule.groups):
            for used, limit in _upper_limits(condition):
                name = (rule.source.label or used.text) + (f" ({group})" if group else "")
                amounts = value(used, features), value(limit, features)
                found.append(BudgetUse(rule.source, name, *amounts))
    return found


def _any_is(truth: bool, conditions: Iterable[Condition], features: FeatureSet) -> bool:
    for condition in conditions:  # noqa: SIM110
        if holds(condition, features) == truth:
            return True
    return False


def _total(number: Sum, features: FeatureSet) -> Exact:
    total, weights = number.constant, number.weights
    for j in features.numbers:
        if j in weights:
            total += weights[j]
    for term in number.terms:
        if holds(term.truth, features):
            total += term.weight
    return total


def _upper_limits(condition: Condition) -> Iterator[tuple[Sum, Sum]]:
    for part in conjuncts(condition):
        match part:
            case Compare(used, "<" | "<=", limit) | Compare(limit, ">" | ">=", used):
                if used.has_attribute and not limit.has_attribute:
                    yield used, limit
