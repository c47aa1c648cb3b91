"""Masks for agents that choose features: the solver decides which actions are legal.

Agents decide in turn. An action is legal if the decisions so far, with it, still extend to a
valid set. So no sequence of legal actions ends in a broken rule, and every valid set is reached
by one. Nothing here needs torch.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fsconstraints.arrays import Flags, Floats, Ints
from fsconstraints.clock import Clock
from fsconstraints.solvers.model import Model, Row
from fsconstraints.solvers.sat import Feasibility

_ANSWERS_KEPT = 200_000


def literals(order: Ints, wanted: Flags) -> list[int]:
    """What the agents in `order` wish for, as the solver reads it. `wanted` is by feature."""
    wishes: list[int] = np.where(wanted[order], order + 1, -order - 1).tolist()
    return wishes


def greedy_turns(advantages: Floats) -> tuple[Ints, Flags]:
    """An order and the wishes for greedy play: the agent with the most at stake decides first."""
    return np.argsort(-np.abs(advantages), kind="stable"), advantages > 0


def exploring_turns(
    advantages: Floats, epsilon: float, rng: np.random.Generator
) -> tuple[Ints, Flags]:
    """As `greedy_turns`, but each agent has this chance of a random wish at a random turn."""
    n = len(advantages)
    stakes = rng.permutation(np.abs(advantages)) + np.finfo(float).tiny
    at_random = np.where(rng.random(n) < 0.5, stakes, -stakes)
    return greedy_turns(np.where(rng.random(n) < epsilon, at_random, advantages))


class Mask:
    """Each answer is None, or all False, only if the decisions made before have no valid set."""

    def __init__(self, engine: Feasibility, clock: Clock) -> None:
        self._engine, self._clock = engine, clock

    def legal(self, agent: int, decided: Mapping[int, bool]) -> tuple[bool, bool]:
        """Whether the agent may stay out, and whether it may join, after these decisions."""
        before = _decisions(decided)
        out, join = (
            self._engine.complete([*before, literal], self._clock) is not None
            for literal in (-agent - 1, agent + 1)
        )
        return out, join

    def joint_action(
        self, order: Ints, wanted: Flags, decided: Mapping[int, bool] | None = None
    ) -> tuple[int, ...] | None:
        """The set that results when each agent in turn does as it wishes, if that is legal.

        It equals asking `legal` at every turn, at the cost of about one solver call in all.
        """
        return self._engine.keep(literals(order, wanted), self._clock, _decisions(decided or {}))


class Outlook(NamedTuple):
    """For each of many sets that are still growing."""

    excluded: Flags
    """Features that plainly cannot join. `extendable` may refuse others too."""
    valid: Flags
    """Whether the set obeys the rules as it is."""
    bonus: Floats
    """The weight of the preferences that hold for it."""


class BatchMask(Mask):
    """The same answers for many sets at once, which grow by one feature at a time.

    Each set is a row of flags: the features that have joined, then any `extra` variables.
    Unit propagation on all rows together settles most, and the solver is asked about the rest.
    """

    def __init__(self, model: Model, extra: Sequence[int] = ()) -> None:
        super().__init__(Feasibility(model), Clock())
        self._model, self._n = model, model.n_variables + 1
        self._variables = np.array([*range(1, model.n_features + 1), *extra])
        rows = [Row(tuple(-v for v in c), (1,) * len(c), len(c) - 1) for c, _ in model.clauses]
        rows += [row.in_range() for row in model.rows]
        self._is_exact = not model.checks and all(row.in_range() is row for row in model.rows)
        self._bounds = np.array([row.bound for row in rows], np.int64)[:, None]
        self._row = np.repeat(np.arange(len(rows)), [len(row.literals) for row in rows])
        self._literal = np.array([v for row in rows for v in row.literals], np.int64)
        self._weight = np.array([w for row in rows for w in row.weights], np.int64)
        # Literal v is row v of an assignment, which puts the negative ones at its end.
        size, entries = 2 * self._n, np.arange(len(self._row))
        self._totals = _sparse(self._weight, self._row, self._literal % size, len(rows), size)
        self._denials = _sparse(entries >= 0, -self._literal % size, entries, size, len(entries))
        self._given = self._propagated(np.zeros((size, 1), bool))[0]
        self._answers: dict[tuple[bytes, bool], bool] = {}

    def outlook(self, joined: Flags) -> Outlook:
        true, _ = self._assume(joined)
        features = self._variables[: self._model.n_features]
        excluded = true[-features].T
        true[-self._variables] |= ~joined.T
        true, valid = self._propagated(true)
        if not self._is_exact:
            valid[valid] = self._ask(joined[valid], as_it_is=True)
        held = (float(weight) * true[literal] for literal, weight in self._model.bonuses)
        return Outlook(excluded, valid, sum(held, np.zeros(len(joined))))

    def extendable(self, joined: Flags) -> Flags:
        """Whether each set is part of a valid one."""
        true, possible = self._assume(joined)
        true[-self._variables] = ~true[self._variables]
        unsure = possible & ~(self._is_exact & self._propagated(true)[1])
        possible[unsure] = self._ask(joined[unsure], as_it_is=False)
        return possible

    def _assume(self, joined: Flags) -> tuple[Flags, Flags]:
        true = np.repeat(self._given, len(joined), axis=1)
        true[self._variables] |= joined.T
        return self._propagated(true)

    def _propagated(self, true: Flags) -> tuple[Flags, Flags]:
        """With all that the rows imply, and whether each assignment is free of conflict."""
        while True:
            slack = self._bounds - self._totals @ true
            sound = (slack >= 0).all(axis=0)
            too_heavy = (slack[self._row] < self._weight[:, None]) & ~true[self._literal] & sound
            implied = (self._denials @ too_heavy) & ~true
            if not implied.any():
                return true, sound & ~(true[1:] & true[:0:-1]).any(axis=0)
            true = true | implied

    def _ask(self, joined: Flags, as_it_is: bool) -> list[bool]:
        if len(self._answers) > _ANSWERS_KEPT:
            self._answers.clear()
        keys = [(row.tobytes(), as_it_is) for row in np.packbits(joined, axis=1)]
        for key, flags in zip(keys, joined, strict=True):
            if key not in self._answers:
                decided = np.where(flags, self._variables, -self._variables)[flags | as_it_is]
                found = self._engine.complete(decided.tolist(), self._clock)
                self._answers[key] = found is not None
        return [self._answers[key] for key in keys]


def _sparse(values: Any, rows: Ints, columns: Ints, *shape: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape=shape)


def _decisions(decided: Mapping[int, bool]) -> list[int]:
    return [agent + 1 if joined else -agent - 1 for agent, joined in decided.items()]
