"""Rewrites rules on a table's own columns so that they also govern derived features.

Each "this column is selected" becomes "some feature that uses it is selected", so no solver needs
to know about derived features.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import assert_never

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import (
    AllOf,
    And,
    AnyOf,
    CoefficientRule,
    Compare,
    Condition,
    Iff,
    Needs,
    Not,
    Or,
    PairLimit,
    Predicate,
    RevealLimit,
    Rule,
    RuleSet,
    Sum,
    Term,
    Truth,
    VifLimit,
)


def lifted_rules(bound: RuleSet, catalog: Catalog) -> RuleSet:
    return replace(
        bound,
        rules=tuple(lifted for rule in bound.rules for lifted in _rules(rule, catalog)),
        preferences=tuple(replace(p, truth=_truth(p.truth, catalog)) for p in bound.preferences),
        unfitted=catalog.users(bound.unfitted),
    )


def _with_sources(features: Iterable[int], catalog: Catalog) -> list[int]:
    chosen = catalog.numbered(features)
    return sorted({*chosen.numbers, *chosen.sources.numbers})


def lifted_number(number: Sum, catalog: Catalog) -> Sum:
    """Rewrite a sum. A column that several features use becomes a fee, which is paid once."""
    if number.is_constant:
        return number
    weights, fees = {}, []
    for j, weight in number.weights.items():
        if len(users := catalog.users([j])) == 1:
            weights[min(users)] = weight
        elif weight:
            fees.append(Term(weight, AnyOf(users), catalog.names[j]))
    terms = (replace(term, truth=_truth(term.truth, catalog)) for term in number.terms)
    return replace(number, weights=weights, terms=(*fees, *terms))


def _rules(rule: Rule, catalog: Catalog) -> Iterator[Rule]:
    """Rewrite one rule, and bar each feature whose own sources break a limit of it."""
    conditions = tuple(_condition(condition, catalog) for condition in rule.conditions)
    yield Rule(rule.source, conditions, rule.groups)
    limits = [each for each in rule.conditions if isinstance(each, PairLimit | VifLimit)]
    barred = [
        catalog.index[name]
        for name, sources in catalog.sources.items()
        if not all(evaluate.holds(limit, catalog.set(sources)) for limit in limits)
    ]
    if barred:
        source = replace(rule.source, text=f"{rule.source.text} (within a feature)", label=None)
        yield Rule(source, (Not(AnyOf(frozenset(barred))),))


def _condition(condition: Condition, catalog: Catalog) -> Condition:
    match condition:
        case PairLimit(members, _, measure):
            pairs = Pairwise(len(catalog), partial(_source_pairs, condition, catalog), measure.span)
            return replace(condition, members=catalog.users(members), measure=pairs)
        case VifLimit(members, limit, _):
            return VifLimit(catalog.users(members), limit, partial(_source_vif, condition, catalog))
        case CoefficientRule() | RevealLimit():  # Their models read the features, not the sources.
            return condition
        case Predicate():
            return Predicate(partial(_sources_accepted, condition, catalog))
    return _truth(condition, catalog)


def _truth(truth: Truth, catalog: Catalog) -> Truth:
    match truth:
        case AnyOf(members):
            return AnyOf(catalog.users(members))
        case AllOf(members) if len(catalog.users(members)) == len(members):
            return truth
        case AllOf(members):
            return Not(Or(tuple(Not(AnyOf(catalog.users([j]))) for j in sorted(members))))
        case Needs(wanting, needed) if len(catalog.users(needed)) == len(needed):
            return Needs(catalog.users(wanting), needed)
        case Needs(wanting, needed):
            return _truth(Or((Not(AnyOf(wanting)), AllOf(needed))), catalog)
        case Not(operand):
            return Not(_truth(operand, catalog))
        case And(operands) | Or(operands):
            return type(truth)(tuple(_truth(operand, catalog) for operand in operands))
        case Iff(first, second):
            return Iff(_truth(first, catalog), _truth(second, catalog))
        case Compare(left, relation, right):
            return Compare(lifted_number(left, catalog), relation, lifted_number(right, catalog))
    assert_never(truth)


def _source_pairs(limit: PairLimit, catalog: Catalog, rows: Ints, columns: Ints) -> Floats:
    """For each two features, return the largest measure between a source of each."""

    def spread(features: Ints) -> tuple[Ints, Ints]:
        lists = [_with_sources([j], catalog) for j in features.tolist()]
        return np.concatenate(lists), np.cumsum([0, *map(len, lists[:-1])])

    (down, row_starts), (across, column_starts) = spread(rows), spread(columns)
    inside = [np.isin(side, list(limit.members)) for side in (down, across)]
    block = np.where(np.outer(*inside), limit.measure.block(down, across), 0.0)
    block = np.maximum.reduceat(block, row_starts, axis=0)
    return np.maximum.reduceat(block, column_starts, axis=1)


def _source_vif(limit: VifLimit, catalog: Catalog, features: Sequence[int]) -> float:
    inside = [j for j in _with_sources(features, catalog) if j in limit.members]
    return limit.measure(inside) if len(inside) > 1 else 1.0


def _sources_accepted(predicate: Predicate, catalog: Catalog, features: FeatureSet) -> bool:
    return predicate.accepts(catalog.numbered(features.numbers).sources)
