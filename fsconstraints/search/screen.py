"""Tests many whole sets against the rules at once."""

from __future__ import annotations

import numpy as np

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.dsl.logic import PairLimit
from fsconstraints.solvers.kernel import probing
from fsconstraints.solvers.kernel.tree import Matrix, Tree
from fsconstraints.solvers.model import Clause, Model, shape_of
from fsconstraints.solvers.objective import Objective


class Screen:
    """Tests many sets against the rules at once, far faster than a solver call for each.

    It never refuses a valid set. It may pass one that breaks `vif` or a predicate.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._shape = model, shape_of(model)
        plain, others = list[Clause](), list[Clause]()
        for clause in model.clauses:
            last = max(map(abs, clause.literals), default=model.true)
            (plain if last <= model.n_features else others).append(clause)
        self._literals = np.array([v for clause in plain for v in clause.literals], np.int64)
        self._starts = np.cumsum([0, *(len(clause.literals) for clause in plain)])[:-1]
        self._matrix = Matrix.of(others, self._shape.rows)
        only_pairs = all(isinstance(limit, PairLimit) for limit, _ in model.checks)
        self.is_exact = only_pairs and rows_are_exact(model)
        """Whether every set that passes is valid."""

    def passes(self, features: Ints, joined: Flags) -> Flags:
        """A verdict for each row of `joined`, which flags some of the sorted `features`."""
        kept = np.arange(self._model.n_variables) >= self._model.n_features
        kept[features] = True
        tree = probing_tree(self._matrix.among(kept), len(features), int(kept.sum()))
        passes: Flags = tree.probe(np.arange(len(features)), joined)[0] == probing.VALID
        passes &= self._obey_plain_clauses(features, joined)
        sizes = joined.sum(axis=1)
        passes &= (max(self._shape.low, 1) <= sizes) & (sizes <= self._shape.high)
        for limit, _ in self._model.checks:
            if isinstance(limit, PairLimit):
                limited = np.array([j in limit.members for j in features.tolist()], bool)
                close = np.triu(limit.measure.among(features[limited]) > limit.limit, 1)
                chosen = joined[:, limited].astype(np.float32)
                passes &= ~(chosen @ close * chosen).any(axis=1)
        return passes

    def _obey_plain_clauses(self, features: Ints, joined: Flags) -> Flags:
        """Clauses over features alone need no propagation, and are tested with one bit per set."""
        bits = np.zeros((self._model.n_features + 1, (len(joined) + 7) // 8), np.uint8)
        bits[features + 1] = np.packbits(joined.T, axis=1)
        true = bits[np.abs(self._literals)]
        true[self._literals < 0] ^= 255
        obey = np.bitwise_and.reduce(np.bitwise_or.reduceat(true, self._starts))
        return np.unpackbits(obey, count=len(joined)).astype(bool)


def probing_tree(matrix: Matrix, n_features: int, n_variables: int) -> Tree:
    """A tree of the kernel that is only probed, and so needs no objective."""
    nothing = Objective.of_weights(np.zeros(n_features))
    return Tree(n_variables, matrix, (), (0, n_features), nothing, None, 1)


def rows_are_exact(model: Model) -> bool:
    """Whether no row's weights must be rounded to fit the kernel's integers."""
    return all(row.in_range() is row for row in model.rows)
