"""Rejecting a solution, with clauses that keep it and its like from coming back."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import assert_never

import numpy as np

from fsconstraints.dsl.logic import PairLimit, Predicate, VifLimit
from fsconstraints.solvers.model import Check, Clause, Model, is_true


def long_row_cuts(model: Model, true: Collection[int]) -> list[Clause]:
    """Cuts for the rows that an engine saw only rounded, and that this assignment breaks."""
    return [
        Clause(tuple(-literal for literal in row.literals if is_true(literal, true)), row.rule)
        for row in model.rows
        if row.in_range() is not row and not row.holds(true)
    ]


def cuts_for(model: Model, checks: Sequence[Check], features: Sequence[int]) -> list[Clause]:
    """Cuts from the first check that the set fails, or none if it passes them all.

    Predicates come last, so a user's function sees only sets that obey the other rules.
    """
    for condition, rule in sorted(checks, key=lambda check: isinstance(check[0], Predicate)):
        if cuts := [Clause(literals, rule) for literals in _cuts(model, condition, features)]:
            return cuts
    return []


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
        case Predicate(accepts):
            if not accepts(model.catalog.numbered(features)):
                inside = set(features)
                yield tuple(-j - 1 if j in inside else j + 1 for j in range(model.n_features))
        case _:
            assert_never(condition)
