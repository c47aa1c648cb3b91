"""Every setting of the agents. This module needs no torch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from fsconstraints.core.errors import Error, non_negative, one_of, whole

State = Literal["statistics", "autoencoder", "graph"]


@dataclass(frozen=True)
class MarlfsConfig:
    """Settings of the multi-agent search, to pass as `method`. Each feature has one agent.

    Parameters
    ----------
    agents : {"bayesian", "dqn"}, default="bayesian"
        A Bayesian last layer whose values add up to the team's reward, or a DQN for each feature.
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
    """

    agents: Literal["bayesian", "dqn"] = "bayesian"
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
