"""The numeric limits within rules: what has a slack, and what a repair can move."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from fsconstraints.core.featureset import FeatureSet
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import (
    MIRRORED,
    And,
    Compare,
    Condition,
    DistanceLimit,
    PairLimit,
    PValueLimit,
    Relation,
    RevealLimit,
    Rule,
    Sum,
    VifLimit,
    conjuncts,
)
from fsconstraints.dsl.quoting import spell
from fsconstraints.search.question import Question

Limit = Compare | PairLimit | VifLimit | PValueLimit | RevealLimit


def parts_of(condition: Condition) -> Iterator[Condition]:
    """Yield the conditions that must all hold, each comparison with its limit on the right."""
    for part in conjuncts(condition):
        if isinstance(part, Compare) and is_number(part.left):
            part = Compare(part.right, MIRRORED[part.relation], part.left)
        yield part


def is_number(side: Sum) -> bool:
    """Whether a side was written as a number. Being constant is not enough, as the count of an
    empty group is constant too.
    """
    return side.is_constant and not re.search("[a-z]{2}", side.text)


def name_of(limit: Limit) -> str:
    if isinstance(limit, Compare):
        return " ".join(limit.left.text.split())
    if isinstance(limit, PValueLimit):
        return "pvalue"
    if isinstance(limit, RevealLimit):
        return f"reveals({spell(limit.column)})"
    if isinstance(limit, DistanceLimit):
        return limit.text
    return "correlation" if isinstance(limit, PairLimit) else "vif"


def written_limit(limit: Limit) -> tuple[Relation, Fraction]:
    """The relation and the number. A strict limit on a measure is kept as the float below it."""
    if isinstance(limit, Compare):
        return limit.relation, Fraction(limit.right.constant)
    if isinstance(limit, DistanceLimit):
        return limit.relation, limit.least
    number = Fraction(f"{limit.limit:.12g}")
    return "<=" if float(number) <= limit.limit else "<", number


def use_of(limit: Limit, features: FeatureSet) -> Fraction | float:
    """What the set measures against this limit."""
    if isinstance(limit, Compare):
        return evaluate.value(limit.left, features)
    if isinstance(limit, PValueLimit):
        return max((used for _, used in limit.measures(features.numbers)), default=0.0)
    if isinstance(limit, RevealLimit):
        return max((part.score for part in limit.measure(features.numbers)), default=0.0)
    inside = [j for j in features.numbers if j in limit.members]
    if isinstance(limit, PairLimit):
        closest = float(limit.measure.among(inside).max(initial=0))
        return limit.distance(closest) if isinstance(limit, DistanceLimit) else closest
    return float(limit.measure(inside)) if len(inside) > 1 else 1.0


def is_idle(limit: Limit, features: FeatureSet) -> bool:
    """Whether there is nothing to measure, as for a least distance without two members."""
    return isinstance(limit, DistanceLimit) and use_of(limit, features) == limit.distance(0)


def as_written(question: Question, rule: Rule) -> Rule:
    """Return the rule, with the size as one comparison or chain such as a user would write."""
    if rule is not question.size_rule:
        return rule
    low, high = rule.conditions
    assert isinstance(low, Compare) and isinstance(high, Compare)
    size = And((low, high)) if question.size is None else replace(low, relation="==")
    return Rule(rule.source, (size,))
