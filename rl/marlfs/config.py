"""Every setting of the agents. This module needs no torch."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Literal, get_args

from fsconstraints.core.checks import non_negative, one_of, whole
from fsconstraints.core.errors import Error

if TYPE_CHECKING:
    from fsconstraints.rl.marlfs.pretrained.networks import Agents

State = Literal["statistics", "autoencoder", "graph"]


@dataclass(frozen=True)
class MarlfsConfig:
    """Settings of the multi-agent search, to pass as `method`. Each feature has one agent.

    Parameters
    ----------
    agents : {"pretrained", "bayesian", "dqn"}, default=None
        Shared networks that were trained on many tables, a Gaussian process, or a DQN for each
        feature. The pretrained agents read only `learn` and `weights`. None takes them, or the
        Gaussian process if any other setting is changed.
    exploration : {"uncertainty", "epsilon"}, default="uncertainty"
        Try the most promising moves from the best sets, or let each agent act epsilon-greedily.
    priors : bool, default=True
        Start from the white-box optima, and from their opinion of each feature.
    learn : bool, default=True
        With False the agents stay untrained, and the rest of the search is the same.
    states : tuple of {"statistics", "autoencoder", "graph"}, default=()
        What the agents see of the selected columns, besides which they are. These need a table.
    accuracy : float, default=1.0
        The weight of the black box's score in the reward.
    relevance : float, default=0.0
        The weight of the set's mean information about the target.
    redundancy : float, default=0.0
        The weight, subtracted, of the mean information that the set's features share.
    replay : {"plain", "gmm"}, default="plain"
        Learn from what happened, or from the best of it and a Gaussian mixture's draws like it.
    elite : float, default=0.2
        The share of the memory that GMM replay keeps.
    components : int, default=2
        The number of Gaussians in GMM replay.
    memory : int, default=300
        The most evaluations that the agents learn from at a time.
    epsilon : float, default=0.1
        The chance that an epsilon-greedy agent acts at random.
    credit : {"shared", "additive"}, default="additive"
        DQNs split the reward evenly among the participants, or learn values that add up to it.
    hidden : tuple of int, default=(64, 8)
        The widths of each DQN's ReLU layers.
    learning_rate : float, default=0.01
        Adam's step size for the DQNs.
    minibatch : int, default=32
        The transitions in one gradient step of a DQN.
    discount : float, default=0.95
        What the next state's value counts for in a DQN's target.
    target_every : int, default=100
        The gradient steps between copies to the DQNs' target networks.
    weights : Agents, str or Path, default=None
        Agents from `train_agents`, or their file, in place of the pretrained ones.
    """

    agents: Literal["pretrained", "bayesian", "dqn"] | None = None
    exploration: Literal["uncertainty", "epsilon"] = "uncertainty"
    priors: bool = True
    learn: bool = True
    states: tuple[State, ...] = ()
    accuracy: float = 1.0
    relevance: float = 0.0
    redundancy: float = 0.0
    replay: Literal["plain", "gmm"] = "plain"
    elite: float = 0.2
    components: int = 2
    memory: int = 300
    epsilon: float = 0.1
    credit: Literal["shared", "additive"] = "additive"
    hidden: tuple[int, ...] = (64, 8)
    learning_rate: float = 0.01
    minibatch: int = 32
    discount: float = 0.95
    target_every: int = 100
    weights: Agents | str | os.PathLike[str] | None = None

    @classmethod
    def paper(cls) -> MarlfsConfig:
        """Give the settings of the published method.

        Returns
        -------
        MarlfsConfig
            DQNs with epsilon-greedy play and GMM replay. Each reward weight is 1, as the
            paper's are not known.
        """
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

    @property
    def kind(self) -> str:
        """The kind of agents that these settings ask for."""
        return self.agents or ("bayesian" if self._changed else "pretrained")

    @property
    def needs_torch(self) -> bool:
        """Whether any part of the published method is used that is written with PyTorch."""
        return self.agents == "dqn" or bool(self.states) or self.replay == "gmm"

    @property
    def _changed(self) -> list[str]:
        """The settings that are not at their defaults, and that pretrained agents do not read."""
        others = (f for f in fields(self) if f.name not in ("agents", "learn", "weights"))
        return [each.name for each in others if getattr(self, each.name) != each.default]

    def __post_init__(self) -> None:
        one_of("kind of agents", self.kind, ("pretrained", "bayesian", "dqn"))
        one_of("exploration", self.exploration, ("uncertainty", "epsilon"))
        one_of("replay", self.replay, ("plain", "gmm"))
        one_of("credit", self.credit, ("shared", "additive"))
        for name in ("states", "hidden"):
            if not isinstance(given := getattr(self, name), tuple | list):
                raise Error(f"{name} must be a tuple, such as ({given!r},).")
            object.__setattr__(self, name, tuple(given))
        for state in self.states:
            one_of("state", state, get_args(State))
        for name in ("components", "memory", "minibatch", "target_every"):
            whole(name, getattr(self, name))
        for width in self.hidden:
            whole("Each width in hidden", width)
        for name in ("accuracy", "relevance", "redundancy", "learning_rate"):
            non_negative(name, getattr(self, name))
        for name in ("elite", "epsilon", "discount"):
            non_negative(name, getattr(self, name), 1)
        if self.credit == "shared" and self.agents != "dqn":
            raise Error('Only DQNs can share the reward evenly. Add agents="dqn".')
        if self.agents == "pretrained" and self._changed:
            raise Error(f"The pretrained agents have no setting {self._changed[0]}. Leave it out.")
        if self.weights is not None and not (self.kind == "pretrained" and self.learn):
            raise Error("weights are for the pretrained agents. Give no other setting with them.")
