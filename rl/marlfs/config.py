"""Every setting of the agents. This module needs no torch."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import Literal

from fsconstraints.core.errors import Error, one_of, whole

State = Literal["statistics", "autoencoder", "graph"]
STATES = ("statistics", "autoencoder", "graph")


@dataclass(frozen=True)
class MarlfsConfig:
    """How the agents, one for each feature, value sets, explore and learn."""

    agents: Literal["bayesian", "dqn"] = "bayesian"
    """A Bayesian last layer whose values add up to the team's reward, or a DQN for each feature."""
    exploration: Literal["uncertainty", "epsilon"] = "uncertainty"
    """Try the most promising moves from the best sets, or let each agent act epsilon-greedily."""
    priors: bool = True
    """Start from the white-box optima, and from their opinion of each feature."""
    learn: bool = True
    """With False the agents stay untrained, and the rest of the search is the same."""
    states: tuple[State, ...] = ()
    """What the agents see of the selected columns, besides which they are. These need a table."""
    accuracy: float = 1.0
    """The weight of the black box's score in the reward."""
    relevance: float = 0.0
    """The weight of the set's mean information about the target."""
    redundancy: float = 0.0
    """The weight, subtracted, of the mean information that the set's features share."""
    replay: Literal["plain", "gmm"] = "plain"
    """Learn from what happened, or from the best of it and a Gaussian mixture's draws like it."""
    elite: float = 0.2
    """The share of the memory that GMM replay keeps."""
    components: int = 2
    """The number of Gaussians in GMM replay."""
    memory: int = 300
    """The most evaluations that the agents learn from at a time."""
    epsilon: float = 0.1
    """The chance that an epsilon-greedy agent acts at random."""
    credit: Literal["shared", "additive"] = "additive"
    """DQNs split the reward evenly among the participants, or learn values that add up to it."""
    hidden: tuple[int, ...] = (64, 8)
    """The widths of each DQN's ReLU layers."""
    learning_rate: float = 0.01
    """Adam's step size for the DQNs."""
    minibatch: int = 32
    """The transitions in one gradient step of a DQN."""
    discount: float = 0.95
    """What the next state's value counts for in a DQN's target."""
    target_every: int = 100
    """The gradient steps between copies to the DQNs' target networks."""

    @classmethod
    def paper(cls) -> MarlfsConfig:
        """The published method. Its reward weights are not known, so each is 1."""
        return cls(
            agents="dqn",
            exploration="epsilon",
            priors=False,
            states=("statistics",),
            relevance=1.0,
            redundancy=1.0,
            replay="gmm",
            memory=200,
            credit="shared",
        )

    def __post_init__(self) -> None:
        one_of("kind of agents", self.agents, ("bayesian", "dqn"))
        one_of("exploration", self.exploration, ("uncertainty", "epsilon"))
        one_of("replay", self.replay, ("plain", "gmm"))
        one_of("credit", self.credit, ("shared", "additive"))
        for name in ("states", "hidden"):
            if not isinstance(given := getattr(self, name), tuple | list):
                raise Error(f"{name} must be a tuple, such as ({given!r},).")
            object.__setattr__(self, name, tuple(given))
        for state in self.states:
            one_of("state", state, STATES)
        for name in ("components", "memory", "minibatch", "target_every"):
            whole(name, getattr(self, name))
        for width in self.hidden:
            whole("Each width in hidden", width)
        for name in ("accuracy", "relevance", "redundancy", "learning_rate"):
            _check_number(name, getattr(self, name), math.inf)
        for name in ("elite", "epsilon", "discount"):
            _check_number(name, getattr(self, name), 1)
        if self.credit == "shared" and self.agents != "dqn":
            raise Error('Only DQNs can share the reward evenly. Add agents="dqn".')


def _check_number(name: str, value: object, most: float) -> None:
    if not (isinstance(value, numbers.Real) and math.isfinite(value) and 0 <= float(value) <= most):
        span = "from 0" if most == math.inf else f"from 0 to {most}"
        raise Error(f"{name} must be a number {span}, not {value!r}.")
