"""A model as a sequence of decisions, ordered so that few of its rows are half decided at once."""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsconstraints.core.arrays import Ints
from fsconstraints.dsl.logic import PairLimit, Rule
from fsconstraints.solvers.clashes import clash_rows, cliques
from fsconstraints.solvers.model import Check, Model, Row, shape_of
from fsconstraints.solvers.objective import WHOLE

_MOST_CLIQUES = 300
_MOST_ALIKE = 64
_OPENING_COST = 8


class Step(NamedTuple):
    """Decides how many are true of some variables that every row treats alike."""

    variables: tuple[int, ...]
    rows: Ints
    weights: NDArray[Any]
    """What each variable adds to each of the rows: if positive when true, else when false."""


@dataclass(frozen=True, eq=False)
class Plan:
    model: Model
    steps: list[Step]
    bounds: NDArray[Any]
    """The upper bound of each row. The first row limits the size."""
    totals: NDArray[Any]
    tags: Ints
    """For each row, its rule's place from 1 among those that may be broken, or else 0."""
    checks: list[Check]
    """The conditions that no row stands for."""


def plan_for(model: Model, breakable: Sequence[Rule] = ()) -> Plan:
    high = shape_of(model.copy(breakable)).high
    rows = [_at_most(range(1, model.n_features + 1), high, None), *model.rows, *_clause_rows(model)]
    checks = []
    for check in model.checks:
        if (apart := _clash_rows(model, check)) is None:
            checks.append(check)
        rows += apart or []
    largest = max(sum(row.weights) for row in rows)
    dtype = np.int16 if largest < 2**14 else np.int64 if largest < 2**55 else object
    tag = {rule: place for place, rule in enumerate(breakable, 1)}
    return Plan(
        model,
        list(_steps(model, rows, dtype)),
        np.array([row.bound for row in rows], dtype),
        np.array([sum(row.weights) for row in rows], dtype),
        np.array([tag.get(row.rule, 0) if row.rule else 0 for row in rows]),
        checks,
    )


def _at_most(literals: Sequence[int], bound: int, rule: Rule | None) -> Row:
    return Row(tuple(literals), (1,) * len(literals), bound, rule)


def _clause_rows(model: Model) -> Iterator[Row]:
    """A rule's unit clauses share a row, which leaves their features alike."""
    refused: dict[Rule | None, list[int]] = defaultdict(list)
    for literals, rule in model.clauses:
        if len(literals) == 1:
            refused[rule].append(-literals[0])
        elif literals:
            yield _at_most([-literal for literal in literals], len(literals) - 1, rule)
        else:
            refused[rule].append(model.true)
    for rule, literals_refused in refused.items():
        for side in ({v for v in literals_refused if (v > 0) == sign} for sign in (True, False)):
            if side:
                yield _at_most(sorted(side), 0, rule)


def _clash_rows(model: Model, check: Check) -> list[Row] | None:
    """A correlation limit as rows, if a few will do."""
    limit = check.condition
    if not isinstance(limit, PairLimit) or len(limit.members) > WHOLE:
        return None
    alone, members = model.copy(), sorted(limit.members)
    alone.checks = [check]
    store = clash_rows(alone)
    assert store is not None
    groups = cliques(store, members, np.isin(np.arange(model.n_features), members))
    found = list(itertools.islice(groups, _MOST_CLIQUES + 1))
    if len(found) > _MOST_CLIQUES:
        return None
    return [_at_most([j + 1 for j in group], 1, check.rule) for group in found]


def _steps(model: Model, rows: Sequence[Row], dtype: type) -> Iterator[Step]:
    columns: dict[int, list[tuple[int, int]]] = {v + 1: [] for v in range(model.n_variables)}
    for r, row in enumerate(rows):
        for literal, weight in zip(row.literals, row.weights, strict=True):
            columns[abs(literal)].append((r, weight if literal > 0 else -weight))
    alike = defaultdict(list)
    for variable, column in columns.items():
        alike[tuple(column)].append(variable)
    # Heavy weights come first, as what remains is then easier to foresee.
    kinds = sorted(alike, key=lambda column: -sum(abs(weight) for _, weight in column))
    for kind in _ordered([[r for r, _ in column] for column in kinds]):
        column_of_kind, variables = kinds[kind], alike[kinds[kind]]
        places = np.array([r for r, _ in column_of_kind], np.int64)
        weights: NDArray[Any] = np.array([weight for _, weight in column_of_kind], dtype)
        for start in range(0, len(variables), _MOST_ALIKE):
            yield Step(tuple(variables[start : start + _MOST_ALIKE]), places, weights)


def _ordered(rows_of: Sequence[Sequence[int]]) -> Iterator[int]:
    """Always finish the row that is nearest to its end, which keeps linked groups together."""
    waiting: dict[int, set[int]] = defaultdict(set)
    for kind, rows in enumerate(rows_of):
        for r in rows:
            waiting[r].add(kind)
    queue = sorted(
        (len(kinds) + _OPENING_COST * (len(kinds) > 1), r) for r, kinds in waiting.items()
    )
    while queue:
        for kind in sorted(waiting[heapq.heappop(queue)[1]]):
            yield kind
            for r in rows_of[kind]:
                waiting[r].remove(kind)
                heapq.heappush(queue, (len(waiting[r]), r))
    yield from (kind for kind, rows in enumerate(rows_of) if not rows)
