"""One search tree: a model and an objective as arrays, and the kernel's batches of work."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Ints
from fsconstraints.solvers.kernel import probing, state
from fsconstraints.solvers.kernel.branching import advance
from fsconstraints.solvers.kernel.propagation import install, over_variables
from fsconstraints.solvers.model import Clause, Row
from fsconstraints.solvers.objective import Objective, RowStore

_NO_SLOTS = np.empty(0, np.int64)
_NOTHING = np.empty(0)
_NO_TERMS = np.empty((0, 0))
_NO_CLASHES = np.empty((0, 0), bool)
_ROWS_AHEAD = 16


class Matrix(NamedTuple):
    """Clauses and rows, as the first three fields of `state.Rows` and their bounds."""

    start: Ints
    variable: Ints
    coefficient: Ints
    bounds: Ints

    @classmethod
    def of(cls, clauses: Sequence[Clause], rows: Sequence[Row]) -> Matrix:
        start, literals, weights, bounds = [0], list[int](), list[int](), []
        for clause in clauses:  # A clause allows all but one of its literals to be false.
            literals += map(operator.neg, clause.literals)
            weights += [1] * len(clause.literals)
            bounds.append(len(clause.literals) - 1)
            start.append(len(literals))
        for row in map(Row.in_range, rows):
            literals += row.literals
            weights += row.weights
            bounds.append(row.bound)
            start.append(len(literals))
        matrix = cls(*(np.array(part, np.int64) for part in (start, literals, weights, bounds)))
        if max(weights, default=1) > 1:
            order = np.lexsort((-matrix.coefficient, matrix.row_of_entries))
            matrix.variable[:], matrix.coefficient[:] = (part[order] for part in matrix[1:3])
        over_variables(*matrix)
        return matrix

    @property
    def row_of_entries(self) -> Ints:
        return np.arange(len(self.bounds)).repeat(self.start[1:] - self.start[:-1])

    def among(self, kept: Flags) -> Matrix:
        """The rows over only these variables, numbered anew, with all others false."""
        entries = kept[self.variable]
        start = np.append(0, entries.cumsum())[self.start]
        variable = kept.cumsum()[self.variable[entries]] - 1
        return Matrix(start, variable, self.coefficient[entries], self.bounds)

    def followed_by(self, other: Matrix) -> Matrix:
        shifted = other._replace(start=other.start[1:] + self.start[-1])
        return Matrix(*(np.concatenate(parts) for parts in zip(self, shifted, strict=True)))


class Tree:
    """The sets with `low` to `high` features, searched for those worth at least `need`."""

    def __init__(
        self,
        n_variables: int,
        matrix: Matrix,
        units: Sequence[int],
        size: tuple[int, int],
        objective: Objective,
        clashes: RowStore | None,
        batch: int,
    ) -> None:
        n, (low, high) = len(objective.linear), size
        self.closed = False
        self._terms, self._clashes = objective.pairs, clashes
        self._trail = trail = state.Trail(
            np.zeros(state.N_COUNTERS, np.int64),
            np.zeros(state.N_LEVELS),
            np.full(n_variables, state.FREE, np.int8),
            np.empty(n_variables, np.int64),
            np.arange(n, dtype=np.uint32),
            np.arange(n),
            np.empty(n_variables, np.int64),
            np.zeros(n_variables),
        )
        trail.gain[:n] = objective.linear
        for literal, bonus in objective.bonuses.items():
            trail.gain[abs(literal) - 1] += bonus if literal > 0 else -bonus
            trail.level[state.VALUE] += 0 if literal > 0 else bonus
        trail.at[state.N_FREE], trail.at[state.LOW], trail.at[state.HIGH] = n, low, high
        self._ceiling = _NOTHING
        if terms := objective.pairs:
            trail.at[state.DENSE] = terms.dense and low == high
            self._ceiling = terms.ceiling if low == high else np.maximum(terms.ceiling, 0)
        self._branches = state.Branches(
            np.empty(n_variables, np.int64), np.empty(n_variables), np.full(n_variables + 1, np.inf)
        )
        self._found = state.Solutions(
            np.empty(batch),
            np.zeros(batch + 1, np.int64),
            np.empty(n_variables + batch * min(n_variables, high + 8), np.int64),
        )
        self._scratch = state.Scratch(
            key=np.zeros(n_variables),
            net=np.zeros(n_variables),
            share=np.zeros(n),
            favour=np.zeros(n + 1),
            heap=np.empty(n, np.uint32),
            picked=np.empty(n, np.uint32),
            first=np.empty(n, np.int64),
            following=np.empty(n, np.int64),
            shift=np.empty(n),
            values=np.empty(n),
            price=_NOTHING,
            slope=_NOTHING,
        )
        self._install(matrix, units)

    def _install(self, matrix: Matrix, units: Sequence[int]) -> None:
        n_variables, n_rows = len(self._trail.value), len(matrix.bounds)
        self._matrix = matrix
        self._rows = state.Rows(
            matrix.start,
            matrix.variable,
            matrix.coefficient,
            np.zeros(n_variables + 1, np.int64),
            column_row=np.empty(len(matrix.variable), np.uint32),
            column_coefficient=np.empty(len(matrix.variable), np.int64),
            room=np.zeros(n_rows, np.int64),
            slack=np.zeros(n_rows, np.int64),
            excess=np.zeros(n_rows, np.int64),
            unit=np.zeros(n_rows),
            prices=np.zeros((state.SAVED_DEPTHS, n_rows)),
        )
        self._scratch = self._scratch._replace(price=np.empty(n_rows), slope=np.empty(n_rows))
        install(self._trail, self._rows, matrix.bounds, np.array(units, np.int64))

    def add(self, cuts: Matrix) -> None:
        """Obey these from now on, without starting again."""
        prices = self._rows.prices
        self._install(self._matrix.followed_by(cuts), ())
        self._rows.prices[:, : prices.shape[1]] = prices

    @property
    def work(self) -> int:
        return int(self._trail.at[state.WORK])

    @property
    def bound(self) -> float:
        """No set that is still to be found is worth more."""
        if self.closed:
            return -math.inf
        depth = self._trail.at[state.DEPTH]
        return float(self._branches.bound[:depth].max(initial=self._branches.inherited[depth]))

    def possible(self) -> Flags:
        """Flags for the features that a set still to be found can have."""
        trail = self._trail
        flags = np.full(len(trail.value), not self.closed)
        at_root = trail.order[
            : self._branches.mark[0] if trail.at[state.DEPTH] else trail.at[state.LENGTH]
        ]
        flags[at_root[trail.value[at_root] == 0]] = False
        return flags[: len(trail.free)]

    def advance(self, need: float, climb: bool, work: int) -> state.Solutions:
        """Search on for about this much work. What is returned is valid until the next call."""
        trail, terms, clashes = self._trail, self._terms, self._clashes
        trail.level[state.NEED] = need
        trail.at[state.N_FOUND] = 0
        self._load(None)
        status = advance(
            trail, self._rows, self._pairs(), self._scratch, self._branches, self._found, climb,
            self.work + work,
        )  # fmt: skip
        self.closed = status == state.CLOSED
        if status in (state.NEEDS_PAIRS, state.NEEDS_CLASHES):
            self._load(terms.store if terms and status == state.NEEDS_PAIRS else clashes)
        count = trail.at[state.N_FOUND]
        found = self._found
        return state.Solutions(found.value[:count], found.end[: count + 1], found.variables)

    def probe(self, variables: Ints, joined: Flags) -> tuple[Ints, Flags, Flags]:
        """The verdicts, exclusions and values of `probing.probe`, in a tree that has not moved."""
        verdicts = np.full(len(joined), probing.IMPOSSIBLE)
        excluded = np.ones(joined.shape, bool)
        true = np.zeros((len(joined), len(self._trail.value)), bool)
        given = variables, np.ascontiguousarray(joined)
        probing.probe(self._trail, self._rows, self._pairs(), *given, verdicts, excluded, true)
        return verdicts, excluded, true

    def _pairs(self) -> state.Pairs:
        terms, clashes = self._terms, self._clashes
        return state.Pairs(
            terms.store.slot if terms else _NO_SLOTS,
            terms.store.data if terms else _NO_TERMS,
            self._ceiling,
            terms.diagonal if terms else _NOTHING,
            clashes.slot if clashes else _NO_SLOTS,
            clashes.data if clashes else _NO_CLASHES,
        )

    def _load(self, store: RowStore | None) -> None:
        """Load the missing row and the likeliest next ones, and keep those of chosen features."""
        trail = self._trail
        if store is not None:
            free = trail.free[: trail.at[state.N_FREE]]
            free = free[store.slot[free] < 0]
            ahead = free[np.argsort(-self._scratch.net[free], kind="stable")[:_ROWS_AHEAD]]
            store.load(np.union1d(ahead, trail.at[state.MISSING]))
            trail.at[state.FRUGAL] |= store.overflowed
            trail.at[state.WORK] += _ROWS_AHEAD * len(trail.free)
        elif self._terms is not None and trail.at[state.N_CHOSEN]:
            chosen = trail.chosen[: trail.at[state.N_CHOSEN]]
            self._terms.store.load(chosen[chosen < len(trail.free)])
