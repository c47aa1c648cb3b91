"""What the search asks of the agents, whichever way they learn."""

from __future__ import annotations

from typing import Protocol

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.moves import Moves


class Agents(Protocol):
    def observe(self, before: Features, after: Features, reward: float) -> None:
        """Remember that the team went from one set to another, and what it earned."""

    def train(self, steps: int) -> None:
        """Learn from what is remembered."""

    def advantages(self, features: Features, agents: Ints) -> Floats:
        """From this set, how much each of these agents prefers being in to being out."""

    def appraise(self, moves: Moves, closely: bool = False) -> tuple[Floats, Floats]:
        """The team's value after each move, up to a constant, and the doubt about it.

        Only a close look encodes each result's own state. Otherwise the centre's stands in.
        """
