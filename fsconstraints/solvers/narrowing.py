"""A model and an objective over a few of the features, whose search pays nothing for the rest."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.pairwise import Block, Pairwise
from fsconstraints.dsl.logic import PairLimit, Predicate, VifLimit
from fsconstraints.solvers.model import Check, Model
from fsconstraints.solvers.objective import WHOLE, Objective, PairTerms, RowStore


def is_worth_narrowing(model: Model, objective: Objective) -> bool:
    """Whether the table is wide, and nothing is fitted or tested on whole sets."""
    return model.n_features > WHOLE and objective.fit is None and not model.predicates()


def narrowed(model: Model, objective: Objective, kept: Ints) -> tuple[Model, Objective]:
    """The sets within the ascending features `kept`, each of which is numbered by its place there.

    A set is valid in the new model exactly if it is in the old, and has the same value.
    """
    small = Model(Catalog(model.catalog.names[j] for j in kept))
    small.n_variables += model.n_variables - model.true
    numbers = np.full(model.n_variables + 1, -small.true)
    numbers[kept + 1] = np.arange(1, small.true)
    numbers[model.true :] = np.arange(small.true, small.n_variables + 1)
    moved = np.concatenate([numbers, -numbers[:0:-1]])  # A negative literal counts from the end.

    def terms_of(literals: Sequence[int], weights: Sequence[int]) -> Counter[int]:
        own, terms = moved[np.array(literals, np.int64)], Counter[int]()
        terms[small.true] = sum(itertools.compress(weights, (own == small.true).tolist()))
        for i in np.flatnonzero(np.abs(own) != small.true).tolist():
            terms[int(own[i])] += weights[i]
        return terms

    for clause in model.clauses:
        small.add_clause(moved[np.array(clause.literals, np.int64)].tolist(), clause.rule)
    for row in model.rows:
        small.add_at_most(terms_of(row.literals, row.weights), row.bound, row.rule)
    small.checks = [Check(_condition(c, kept), rule) for c, rule in model.checks]
    return small, replace(
        objective,
        linear=objective.linear[kept],
        bonuses=terms_of(list(objective.bonuses), list(objective.bonuses.values())),
        pairs=objective.pairs and _terms(objective.pairs, kept),
    )


def _terms(terms: PairTerms, kept: Ints) -> PairTerms:
    n, block = len(kept), functools.partial(_part, terms.block, kept)
    matrix = terms.block(kept, kept)
    ceiling = terms.ceiling[kept]
    if terms.dense and n > 1:
        ceiling = matrix.max(axis=1, where=~np.eye(n, dtype=bool), initial=-np.inf)
    paired = np.flatnonzero(np.isin(kept, terms.paired))
    return PairTerms(RowStore(n, float, matrix.__getitem__), block, ceiling, paired, terms.dense)


def _part(block: Block, kept: Ints, rows: Ints, columns: Ints) -> Floats:
    return block(kept[rows], kept[columns])


def _condition(condition: PairLimit | VifLimit | Predicate, kept: Ints) -> PairLimit | VifLimit:
    assert not isinstance(condition, Predicate)
    members = frozenset(i for i, j in enumerate(kept.tolist()) if j in condition.members)
    if isinstance(condition, VifLimit):
        vif = condition.measure
        return VifLimit(members, condition.limit, lambda own: vif(kept[list(own)].tolist()))
    block = functools.partial(_part, condition.measure.block, kept)
    return PairLimit(members, condition.limit, Pairwise(len(kept), block))
