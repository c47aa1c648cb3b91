"""Features that an optimum can do without, because enough others are at least as good."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

import numpy as np

from fsconstraints.core.arrays import Ints
from fsconstraints.dsl.logic import Predicate
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective

Kinds = Mapping[int, Hashable]
"""Only features of one kind are compared."""


def dominated(
    model: Model,
    objective: Objective,
    n_sets: int = 1,
    kinds: Kinds | None = None,
    clock: Clock | None = None,
) -> list[int]:
    """The features that so many others dominate that `n_sets` sets cannot use all of those.

    A feature dominates another if it is in the same clauses, weighs no more in any row, adds at
    least as much, and is in no pair term or check. When time is up, those so far are returned.
    """
    enough, needless = n_sets * shape_of(model).high, list[int]()
    entangled = _entangled(model, objective)
    for features, ranks in _comparable(model, objective, kinds, enough + 1):
        betters, n_betters = np.empty_like(ranks), 0
        for j, rank in zip(features, ranks, strict=True):
            if clock and clock.expired:
                return needless
            if (betters[:n_betters] <= rank).all(axis=1).sum() >= enough:
                needless.append(j)
            elif j not in entangled:
                betters[n_betters], n_betters = rank, n_betters + 1
    return needless


def alike(model: Model, objective: Objective, kinds: Kinds | None = None) -> Iterator[list[int]]:
    """Groups of features that differ only in what they add, best first."""
    entangled = _entangled(model, objective)
    for features, ranks in _comparable(model, objective, kinds, 2):
        groups = defaultdict(list)
        for j, rank in zip(features, ranks, strict=True):
            if j not in entangled:
                groups[rank.tobytes()].append(j)
        yield from groups.values()


def _entangled(model: Model, objective: Objective) -> set[int]:
    entangled = set(objective.pairs.paired.tolist() if objective.pairs else ())
    return entangled.union(*(c.members for c, _ in model.checks if not isinstance(c, Predicate)))


def _comparable(
    model: Model, objective: Objective, kinds: Kinds | None, at_least: int
) -> Iterator[tuple[list[int], Ints]]:
    """Features with the same roles in the clauses, best first, and their ranks in each row."""
    if objective.dense or model.predicates():
        return
    shape = shape_of(model)
    weights: dict[int, dict[int, int]] = defaultdict(dict)
    for number, row in enumerate(shape.rows):
        for literal, weight in zip(row.literals, row.weights, strict=True):
            weights[abs(literal) - 1][number] = weight if literal > 0 else -weight
    roles = _clause_roles(model, objective)
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for j in sorted(shape.possible, key=lambda j: -objective.linear[j]):
        groups[frozenset(roles[j + 1]), kinds.get(j) if kinds else None].append(j)
    for features in groups.values():
        if len(features) >= at_least:
            rows = sorted({row for j in features for row in weights[j]})
            ranks = np.empty((len(features), len(rows)), np.int64)
            for column, number in enumerate(rows):  # Weights may be too long for an array.
                exact = [weights[j].get(number, 0) for j in features]
                rank = {weight: place for place, weight in enumerate(sorted(set(exact)))}
                ranks[:, column] = [rank[weight] for weight in exact]
            yield features, ranks


def _clause_roles(model: Model, objective: Objective) -> dict[int, list[Hashable]]:
    """What each variable does in the clauses. Two with the same roles can trade places."""
    roles: dict[int, list[Hashable]] = defaultdict(list)
    for number, (literals, _) in enumerate(model.clauses):
        for position, literal in enumerate(literals):
            if len(literals) == 2:
                roles[abs(literal)].append((literal > 0, "or", literals[1 - position]))
            else:
                roles[abs(literal)].append((literal > 0, number))
    for literal in objective.bonuses:
        roles[abs(literal)].append(("bonus", literal))
    return roles
