"""Masks for agents that choose features: the solver decides which actions are legal.

Agents decide in turn. An action is legal if the decisions so far, with it, still extend to a
valid set. So no sequence of legal actions ends in a broken rule, and every valid set is reached
by one. Nothing here needs torch.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.screen import probing_tree, rows_are_exact
from fsconstraints.solvers.kernel import probing
from fsconstraints.solvers.kernel.tree import Matrix
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.sat import Feasibility

_ANSWERS_KEPT = 200_000
_OVERTIME, _OVERTIME_SHARE = 0.7, 0.15
"""The solver may overrun a deadline by these seconds plus this share of the time limit."""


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
    """Says which actions still lead to a valid set. Agent `j` decides on feature `j`.

    Parameters
    ----------
    engine : Feasibility
        A SAT solver for the rules.
    clock : Clock
        The deadline, after which a question raises `OutOfTime`.
    """

    def __init__(self, engine: Feasibility, clock: Clock) -> None:
        self._engine, self._clock = engine, clock

    def legal(self, agent: int, decided: Mapping[int, bool]) -> tuple[bool, bool]:
        """Give one agent's mask.

        Parameters
        ----------
        agent : int
            The agent whose turn it is.
        decided : mapping of int to bool
            Whether each agent that has decided has joined.

        Returns
        -------
        tuple of two bools
            Whether it may stay out, and whether it may join.
        """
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

        Parameters
        ----------
        order : array of int
            The agents, in the order of their turns.
        wanted : array of bool
            For each feature, whether its agent wishes to join.
        decided : mapping of int to bool, default=None
            Decisions that were made before.

        Returns
        -------
        tuple of int or None
            The set's feature numbers, or None if no valid set agrees with `decided`.
        """
        return self._engine.keep(literals(order, wanted), self._clock, _decisions(decided or {}))


class Outlook(NamedTuple):
    """What the rules say about each of many sets that are still growing."""

    excluded: Flags
    """Features that plainly cannot join. `extendable` may refuse others too."""
    valid: Flags
    """Whether the set obeys the rules as it is."""
    bonus: Floats
    """The weight of the preferences that hold for it."""


class BatchMask(Mask):
    """The same answers for many sets at once, which grow by one feature at a time.

    Each set is a row of flags: the features that have joined, then any `extra` variables.
    The kernel's propagation settles most, and the solver is asked about the rest.
    """

    def __init__(self, model: Model, extra: Sequence[int] = ()) -> None:
        super().__init__(Feasibility(model), Clock())
        self._model, n = model, model.n_features
        self._variables = np.array([*range(1, n + 1), *extra])
        self._is_exact = not model.checks and rows_are_exact(model)
        self._tree = probing_tree(Matrix.of(model.clauses, model.rows), n, model.n_variables)
        self._answers: dict[tuple[bytes, bool], bool] = {}
        self._lock = threading.Lock()
        """A trained model may serve several threads, and both engines have state."""
        self._overtime = 0.0

    @contextmanager
    def limited(self, clock: Clock) -> Iterator[None]:
        """Within the block, questions that the solver cannot settle in time raise `OutOfTime`.

        After the deadline the solver may still work briefly, so that a learner can finish up.
        """
        self._clock, self._overtime = clock, _OVERTIME + _OVERTIME_SHARE * clock.remaining
        try:
            yield
        finally:
            self._clock = Clock()

    def outlook(self, joined: Flags) -> Outlook:
        with self._lock:
            verdicts, excluded, true = self._tree.probe(self._variables - 1, joined)
            valid = verdicts == probing.VALID
            if not self._is_exact:
                valid[valid] = self._ask(joined[valid], as_it_is=True)
        held = (
            float(weight) * (true[:, abs(v) - 1] == (v > 0)) for v, weight in self._model.bonuses
        )
        return Outlook(
            excluded[:, : self._model.n_features], valid, sum(held, np.zeros(len(joined)))
        )

    def extendable(self, joined: Flags) -> Flags:
        """Whether each set is part of a valid one."""
        with self._lock:
            verdicts = self._tree.probe(self._variables - 1, joined)[0]
            possible: Flags = verdicts != probing.IMPOSSIBLE
            unsure = verdicts == probing.UNSURE if self._is_exact else possible.copy()
            possible[unsure] = self._ask(joined[unsure], as_it_is=False)
        return possible

    def _ask(self, joined: Flags, as_it_is: bool) -> list[bool]:
        if len(self._answers) > _ANSWERS_KEPT:
            self._answers.clear()
        keys = [(row.tobytes(), as_it_is) for row in np.packbits(joined, axis=1)]
        for key, flags in zip(keys, joined, strict=True):
            if key not in self._answers:
                decided = np.where(flags, self._variables, -self._variables)[flags | as_it_is]
                self._answers[key] = self._completes(decided.tolist())
        return [self._answers[key] for key in keys]

    def _completes(self, decisions: Sequence[int]) -> bool:
        in_time = self._clock.remaining
        clock = Clock().share(at_most=in_time + self._overtime)
        try:
            return self._engine.complete(decisions, clock) is not None
        finally:
            self._overtime -= max(0.0, clock.elapsed - in_time)


def _decisions(decided: Mapping[int, bool]) -> list[int]:
    return [agent + 1 if joined else -agent - 1 for agent, joined in decided.items()]
