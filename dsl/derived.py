"""Rules see the sources of derived features.

So they are bound to the table's own columns, and then each "this column is selected" is rewritten
as "some feature that uses it is". No engine needs to know.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, assert_never

import numpy as np

from fsconstraints.arrays import Floats, Ints, Pairwise
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.facts import Facts
from fsconstraints.dsl.logic import (
    AllOf,
    And,
    AnyOf,
    Compare,
    Condition,
    Iff,
    Members,
    Needs,
    Not,
    Or,
    PairLimit,
    Predicate,
    Rule,
    RuleSet,
    Sum,
    Term,
    Truth,
    VifLimit,
)
from fsconstraints.featureset import Catalog, FeatureSet


class SourceFacts:
    """The facts about the table's own columns, numbered among themselves."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self.whole = facts, facts.catalog
        columns = [name for name in self.whole.columns if name not in self.whole.sources]
        attributes = {
            attribute: dict(zip(self.whole.names, values, strict=True))
            for attribute, values in self.whole.attributes.items()
        }
        self.catalog = Catalog(columns, attributes)
        self._own: Ints = np.array([self.whole.index[name] for name in self.catalog.names])
        self.left_out = frozenset(np.flatnonzero(np.isin(self._own, [*facts.left_out])).tolist())
        self.other_columns: Mapping[str, str] = facts.other_columns

    def own(self, members: Iterable[int]) -> Members:
        """The same columns, by their numbers in the whole catalog."""
        return frozenset(self._own[list(members)].tolist())

    def users(self, members: Iterable[int]) -> Members:
        return self.whole.users(self.own(members))

    def sources(self, features: Iterable[int]) -> list[int]:
        return sorted(map(self.catalog.number, self.whole.numbered(features).sources))

    def quality(self, without: Members) -> Floats:
        return self._facts.quality(self.users(without))[self._own]

    def missing(self) -> Floats:
        return self._facts.missing()[self._own]

    def corr(self, column: str) -> Floats:
        return self._facts.corr(column)[self._own]

    def association(self, method: Literal["pearson", "spearman"]) -> Pairwise:
        pairs, own = self._facts.association(method), self._own
        return Pairwise(len(own), lambda rows, columns: pairs.block(own[rows], own[columns]))

    def vif(self, features: Sequence[int]) -> float:
        return self._facts.vif(sorted(self.own(features)))


def lifted_rules(bound: RuleSet, facts: SourceFacts) -> RuleSet:
    expansions = (
        replace(each, groups=tuple((name, facts.own(members)) for name, members in each.groups))
        for each in bound.expansions
    )
    return RuleSet(
        tuple(lifted for rule in bound.rules for lifted in _rules(rule, facts)),
        tuple(replace(wish, truth=_truth(wish.truth, facts)) for wish in bound.preferences),
        facts.users(bound.unfitted),
        facts.own(bound.named),
        tuple(expansions),
    )


def lifted_number(number: Sum, facts: SourceFacts) -> Sum:
    """A column that several features use becomes a fee, which is paid once."""
    if number.is_constant:
        return number
    weights, fees = {}, []
    for j, weight in number.weights.items():
        if len(users := facts.users([j])) == 1:
            weights[min(users)] = weight
        elif weight:
            fees.append(Term(weight, AnyOf(users), facts.catalog.names[j]))
    terms = (replace(term, truth=_truth(term.truth, facts)) for term in number.terms)
    return replace(number, weights=weights, terms=(*fees, *terms))


def _rules(rule: Rule, facts: SourceFacts) -> Iterator[Rule]:
    """A limit on pairs says nothing of one feature, whose own sources may already break it."""
    conditions = tuple(_condition(condition, facts) for condition in rule.conditions)
    yield Rule(rule.source, conditions, rule.groups)
    limits = [each for each in rule.conditions if isinstance(each, PairLimit | VifLimit)]
    barred = [
        facts.whole.index[name]
        for name, sources in facts.whole.sources.items()
        if not all(evaluate.holds(limit, facts.catalog.set(sources)) for limit in limits)
    ]
    if barred:
        source = replace(rule.source, text=f"{rule.source.text} (within a feature)", label=None)
        yield Rule(source, (Not(AnyOf(frozenset(barred))),))


def _condition(condition: Condition, facts: SourceFacts) -> Condition:
    match condition:
        case PairLimit(members, limit, _):
            pairs = Pairwise(len(facts.whole), _SourcePairs(condition, facts))
            return PairLimit(facts.users(members), limit, pairs)
        case VifLimit(members, limit, _):
            return VifLimit(facts.users(members), limit, _SourceVif(condition, facts))
        case Predicate():
            return Predicate(_SourcePredicate(condition, facts))
    return _truth(condition, facts)


def _truth(truth: Truth, facts: SourceFacts) -> Truth:
    match truth:
        case AnyOf(members):
            return AnyOf(facts.users(members))
        case AllOf(members) if len(facts.users(members)) == len(members):
            return AllOf(facts.own(members))
        case AllOf(members):
            return Not(Or(tuple(Not(AnyOf(facts.users([j]))) for j in sorted(members))))
        case Needs(wanting, needed) if len(facts.users(needed)) == len(needed):
            return Needs(facts.users(wanting), facts.own(needed))
        case Needs(wanting, needed):
            return _truth(Or((Not(AnyOf(wanting)), AllOf(needed))), facts)
        case Not(operand):
            return Not(_truth(operand, facts))
        case And(operands) | Or(operands):
            return type(truth)(tuple(_truth(operand, facts) for operand in operands))
        case Iff(first, second):
            return Iff(_truth(first, facts), _truth(second, facts))
        case Compare(left, relation, right):
            return Compare(lifted_number(left, facts), relation, lifted_number(right, facts))
    assert_never(truth)


@dataclass(frozen=True, eq=False)
class _SourcePairs:
    """For two features, the largest measure between a source of each."""

    limit: PairLimit
    facts: SourceFacts

    def __call__(self, rows: Ints, columns: Ints) -> Floats:
        (down, row_starts), (across, column_starts) = self._spread(rows), self._spread(columns)
        inside = [np.isin(side, list(self.limit.members)) for side in (down, across)]
        block = np.where(np.outer(*inside), self.limit.measure.block(down, across), 0.0)
        block = np.maximum.reduceat(block, row_starts, axis=0)
        return np.maximum.reduceat(block, column_starts, axis=1)

    def _spread(self, features: Ints) -> tuple[Ints, Ints]:
        lists = [self.facts.sources([j]) for j in features.tolist()]
        return np.concatenate(lists), np.cumsum([0, *map(len, lists[:-1])])


@dataclass(frozen=True, eq=False)
class _SourceVif:
    limit: VifLimit
    facts: SourceFacts

    def __call__(self, features: Sequence[int]) -> float:
        inside = [j for j in self.facts.sources(features) if j in self.limit.members]
        return self.limit.measure(inside) if len(inside) > 1 else 1.0


@dataclass(frozen=True, eq=False)
class _SourcePredicate:
    predicate: Predicate
    facts: SourceFacts

    def __call__(self, features: FeatureSet) -> bool:
        return self.predicate.accepts(self.facts.catalog.set(features.sources))
