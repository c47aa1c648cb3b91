"""Masks for agents that choose features: the solver decides which actions are legal.

Agents decide in turn. An action is legal if the decisions so far, with it, still extend to a
valid set. So no sequence of legal actions ends in a broken rule, and every valid set is reached
by one. Nothing here needs torch.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fsconstraints.arrays import Flags, Floats, Ints
from fsconstraints.clock import Clock
from fsconstraints.solvers.sat import Feasibility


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


def _decisions(decided: Mapping[int, bool]) -> list[int]:
    return [agent + 1 if joined else -agent - 1 for agent, joined in decided.items()]
