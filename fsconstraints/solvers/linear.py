"""A search as a purely linear program, for the general engines and for export."""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np

from fsconstraints.core.errors import Error, TooLarge
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.clashes import clash_rows, cliques
from fsconstraints.solvers.cuts import cuts_for, long_row_cuts
from fsconstraints.solvers.model import Clause, Model, Row, is_true, shape_of
from fsconstraints.solvers.objective import WHOLE, Objective, PairTerms
from fsconstraints.solvers.registry import ENGINES, FALLBACK

MOST_PAIRS = 150_000
"""The most pair terms that a general engine is given, as each becomes a variable."""

MOST_LITERALS = 1_000_000
"""A general engine needs up to a gigabyte for a model of this size."""
_LITERALS_PER_PRODUCT = 8

Goal = dict[int, int]
"""The coefficient of each literal."""


class LinearProgram(NamedTuple):
    """Maximise the least of the goals. With none, any solution will do. Checks are not read."""

    model: Model
    goals: Sequence[Goal] = ()
    hint: Sequence[int] = ()
    """Literals of a good solution."""


Report = Callable[[set[int]], None]
"""Takes the true variables of a solution."""

Engine = Callable[[LinearProgram, Clock, Report], float]
"""Reports solutions, and returns a value that no solution better than those can exceed.

Minus infinity is a proof: the best one reported is optimal or, if none was, there is none.
"""

Sets = list[tuple[int, ...]]
Accept = Callable[[Sets, Sequence[int]], None]
"""Takes valid sets and their values."""


def engine_named(name: str) -> Engine:
    try:
        engine: Engine = import_module(ENGINES[name]).maximise
    except (ImportError, OSError) as error:
        advice = "Use the solver 'auto'."
        if name == "cpsat" and "highspy" in sys.modules:
            advice = (
                "highspy was imported first, and its copy of HiGHS clashes with that of OR-Tools. "
                "Upgrade highspy, or use the solver 'auto'."
            )
        raise Error(f"The solver {name} could not be loaded ({error}). {advice}") from error
    return engine


def fallback_engine() -> Engine | None:
    """The engine to which "auto" hands over, or None if it cannot be loaded."""
    try:
        return engine_named(FALLBACK)
    except Error:
        return None


def check_size(
    model: Model, copies: int, n_features: int, n_pairs: int = 0, most: int = MOST_LITERALS
) -> None:
    """Refuse copies of a model that would fill memory.

    Each copy has `n_pairs` pair terms, and each two copies can share `n_features` features.
    """
    if copies > 1:
        parts: list[Clause | Row] = [*model.clauses, *model.rows]
        products = copies * n_pairs + math.comb(copies, 2) * n_features
        if copies * sum(len(p.literals) for p in parts) + _LITERALS_PER_PRODUCT * products > most:
            raise TooLarge(
                f"One model of {copies:,} sets of these features would not fit in memory. "
                "Ask for fewer sets, or forbid more features."
            )


class Linearised:
    """One or more copies of a model side by side, each with its objective as a linear goal.

    Unless `eager`, the clashes of a wide table are added only when a solution meets them.
    Building raises `OutOfTime` once the `clock` has run out.
    """

    def __init__(
        self,
        model: Model,
        objective: Objective,
        copies: int = 1,
        eager: bool = False,
        clock: Clock | None = None,
    ) -> None:
        self._clock = clock or Clock()
        self._one, self.model = model, model.copy()
        self.shape = shape_of(model)
        self._possible = np.zeros(model.n_features, bool)
        self._possible[list(self.shape.possible)] = True
        goal = Counter({j + 1: int(objective.linear[j]) for j in self.shape.possible})
        goal.update(objective.bonuses)
        if objective.pairs is not None:
            goal.update(self._products(objective.pairs))
        self._width = self.model.n_variables
        self._copies = range(copies)
        self.goals: list[Goal] = [
            {self.literal(copy, v): weight for v, weight in goal.items() if weight}
            for copy in self._clock.watching(self._copies)
        ]
        self.model.n_variables *= copies
        self._add_to_each_copy(list(self.model.clauses), list(self.model.rows), first=1)
        self._covered: set[int] = set()
        if eager or len(self.shape.possible) <= WHOLE:
            self._add_cliques(self.shape.possible)
        self._clock = Clock()  # Cuts are small, and the solutions at hand must still be judged.

    def literal(self, copy: int, literal: int) -> int:
        """A literal of the original model, in one of the copies."""
        return literal + copy * self._width if literal > 0 else literal - copy * self._width

    def optimise(
        self,
        engine: Engine,
        goals: Sequence[Goal],
        start: Sequence[Sequence[int]],
        clock: Clock,
        accept: Accept,
    ) -> float:
        """Maximise the least of the goals, cutting off solutions until one passes the checks.

        The bound is returned as an `Engine` returns it.
        """
        hint = [
            self.literal(copy, j + 1 if j in features else -j - 1)
            for copy, features in enumerate(map(set, start))
            for j in self.shape.possible
        ]
        bound = math.inf
        while not clock.expired:
            solutions: list[set[int]] = []
            try:
                above = engine(LinearProgram(self.model, goals, hint), clock, solutions.append)
            finally:
                valued = sorted(((_least(goals, s), s) for s in solutions), key=lambda s: -s[0])
                rejected = self._judge(valued, accept)
            if not rejected:
                return min(bound, above)
            bound = min(bound, max(above, valued[0][0]))
        return bound

    def _judge(self, valued: Sequence[tuple[int, set[int]]], accept: Accept) -> bool:
        """Accept the best valid solution, and say whether a better one was cut off."""
        for position, (_, true) in enumerate(valued):
            sets = [
                self._one.features_in(v - start for v in true if v > start)
                for start in (copy * self._width for copy in self._copies)
            ]
            if cuts := long_row_cuts(self.model, true):
                self.model.clauses += cuts
            elif cuts := [cut for s in sets for cut in cuts_for(self._one, self._one.checks, s)]:
                self._add_to_each_copy(cuts, ())
                self._add_cliques(j for features in sets for j in features)
            else:
                accept(sets, [_least([goal], true) for goal in self.goals])
                return position > 0
        return bool(valued)

    def _products(self, terms: PairTerms) -> Goal:
        paired = terms.paired[self._possible[terms.paired]]
        if terms.dense and math.comb(len(paired), 2) > MOST_PAIRS:
            raise Error(
                f"This quality has a term for each pair of {len(paired):,} features, which is too "
                "many for a general solver. Use the solver 'auto', or forbid more features."
            )
        block, literals = terms.block(paired, paired), (paired + 1).tolist()
        goal: Goal = {}
        partners: list[Goal] = [{} for _ in literals]
        pairs = np.argwhere(np.triu((block != 0) | terms.dense, 1)).tolist()
        for a, b in self._clock.watching(pairs):
            product = self.model.both((literals[a], literals[b]))
            goal[product] = int(block[a, b])
            partners[a][product] = partners[b][product] = 1
        if terms.dense:  # A selected feature has as many partners as the size leaves.
            for literal, products in self._clock.watching(zip(literals, partners, strict=True)):
                self.model.add_at_most(products | {literal: 1 - self.shape.high}, 0)
                at_least = dict.fromkeys(products, -1) | {literal: self.shape.low - 1}
                self.model.add_at_most(at_least, 0)
        return goal

    def _add_cliques(self, features: Iterable[int]) -> None:
        new = sorted(set(features) - self._covered)
        self._covered.update(new)
        if store := clash_rows(self._one):
            found = self._clock.watching(cliques(store, new, self._possible))
            groups = (sorted(j + 1 for j in group) for group in found)
            self._add_to_each_copy((), [Row(tuple(g), (1,) * len(g), 1) for g in groups])

    def _add_to_each_copy(
        self, clauses: Sequence[Clause], rows: Sequence[Row], first: int = 0
    ) -> None:
        model, watching = self.model, self._clock.watching
        for copy in self._copies[first:]:
            model.clauses += [Clause(self._moved(copy, c), c.rule) for c in watching(clauses)]
            model.rows += [row._replace(literals=self._moved(copy, row)) for row in watching(rows)]

    def _moved(self, copy: int, constraint: Clause | Row) -> tuple[int, ...]:
        literals = constraint.literals
        return tuple(self.literal(copy, v) for v in literals) if copy else literals


def _least(goals: Sequence[Goal], true: set[int]) -> int:
    return min(sum(w for literal, w in goal.items() if is_true(literal, true)) for goal in goals)
