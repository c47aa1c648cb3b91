"""Features that an optimum can do without, because enough others are at least as good."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping

import numpy as np

from fsconstraints.dsl.logic import Predicate
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective


def dominated(
    model: Model, objective: Objective, n_sets: int = 1, kinds: Mapping[int, Hashable] | None = None
) -> list[int]:
    """Features with so many betters that in any `n_sets` sets one is unused and can step in.

    A better is in the same clauses, weighs no more in any row, adds at least as much, and has no
    pair term or check to its name. Only features of one of the caller's `kinds` are compared.
    """
    terms = objective.pairs
    if (terms and terms.dense) or any(isinstance(c, Predicate) for c, _ in model.checks):
        return []
    entangled = set(terms.paired.tolist() if terms else ())
    for condition, _ in model.checks:
        entangled |= getattr(condition, "members", set())
    shape = shape_of(model)
    weights: dict[int, dict[int, int]] = defaultdict(dict)
    for number, row in enumerate(shape.rows):
        for literal, weight in zip(row.literals, row.weights, strict=True):
            weights[abs(literal) - 1][number] = weight if literal > 0 else -weight
    roles = _clause_roles(model, objective)
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for j in sorted(shape.possible, key=lambda j: -objective.linear[j]):
        alike[frozenset(roles[j + 1]), kinds and kinds.get(j)].append(j)
    enough, needless = n_sets * shape.high, []
    for features in alike.values():
        if len(features) > enough:
            rows = sorted({row for j in features for row in weights[j]})
            vectors = np.array([[weights[j].get(row, 0) for row in rows] for j in features], object)
            for column in range(len(rows)):  # Ranks compare as the exact weights do.
                vectors[:, column] = np.unique(vectors[:, column], return_inverse=True)[1]
            ranks, n_betters = vectors.astype(np.int64), 0
            betters = np.empty_like(ranks)
            for j, rank in zip(features, ranks, strict=True):
                if (betters[:n_betters] <= rank).all(axis=1).sum() >= enough:
                    needless.append(j)
                elif j not in entangled:
                    betters[n_betters], n_betters = rank, n_betters + 1
    return needless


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
