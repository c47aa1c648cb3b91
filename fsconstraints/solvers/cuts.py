"""Rejecting a solution, with clauses that keep it and its like from coming back."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import assert_never

import numpy as np

from fsconstraints.dsl.logic import (
    CoefficientRule,
    PairLimit,
    Predicate,
    Revealing,
    RevealLimit,
    VifLimit,
)
from fsconstraints.solvers.model import Check, Clause, Model, is_true

_EARLY_PARTS = 2


def long_row_cuts(model: Model, true: Collection[int]) -> list[Clause]:
    """Cuts for the rows that an engine saw only rounded, and that this assignment breaks."""
    return [
        Clause(tuple(-literal for literal in row.literals if is_true(literal, true)), row.rule)
        for row in model.rows
        if row.in_range() is not row and not row.holds(true)
    ]


def cuts_for(model: Model, checks: Sequence[Check], features: Sequence[int]) -> list[Clause]:
    """Cuts from the first check that the set fails, or none if it passes them all.

    Slow checks come late. A user's function comes last, and sees only sets that obey the rest.
    """
    for condition, rule in sorted(checks, key=lambda check: turn_of(check.condition)):
        if isinstance(condition, CoefficientRule) and (cuts := _early_cuts(checks, features)):
            return cuts
        if cuts := [Clause(literals, rule) for literals in _cuts(model, condition, features)]:
            return cuts
    return []


def _early_cuts(checks: Sequence[Check], features: Sequence[int]) -> list[Clause]:
    """A failed rule on coefficients cuts off only one set. A member or a small part that reveals
    too much cuts off many, and is seldom new, so those are tested first."""
    for condition, rule in checks:
        most = len(features) + _EARLY_PARTS
        if isinstance(condition, RevealLimit) and (part := condition.breach(features, most)):
            return [Clause(_without(part), rule)]
    return []


def _without(part: Revealing) -> tuple[int, ...]:
    return *(-j - 1 for j in part.having), *(j + 1 for j in part.lacking)


def turn_of(condition: object) -> int:
    """When to test a condition: the lower, the sooner."""
    if isinstance(condition, CoefficientRule | RevealLimit):
        return 1 + isinstance(condition, RevealLimit)
    return 3 * isinstance(condition, Predicate)


def _cuts(
    model: Model, condition: PairLimit | VifLimit | Predicate, features: Sequence[int]
) -> Iterator[tuple[int, ...]]:
    match condition:
        case PairLimit(members, limit, measure):
            chosen = [j for j in features if j in members]
            for a, b in np.argwhere(np.triu(measure.among(chosen) > limit, 1)).tolist():
                yield -chosen[a] - 1, -chosen[b] - 1
        case VifLimit(members, limit, measure):
            chosen = [j for j in features if j in members]
            if chosen and measure(chosen) > limit:
                for j in list(chosen):
                    fewer = [i for i in chosen if i != j]
                    if fewer and measure(fewer) > limit:
                        chosen = fewer
                yield tuple(-j - 1 for j in chosen)
        case RevealLimit():
            if part := condition.breach(features):
                yield _without(part)
        case Predicate(accepts):
            if not accepts(model.catalog.numbered(features)):
                inside = set(features)
                yield tuple(-j - 1 if j in inside else j + 1 for j in range(model.n_features))
        case _:
            assert_never(condition)
