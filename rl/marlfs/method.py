"""The search that learns from one table alone: by a Gaussian process, or by the published DQNs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.bayes import BayesianAgents
from fsconstraints.rl.marlfs.config import MarlfsConfig
from fsconstraints.rl.marlfs.moves import membership
from fsconstraints.rl.marlfs.nearby import Learner, Neighbourhood
from fsconstraints.rl.marlfs.priors import Priors, white_box_optima
from fsconstraints.rl.masking import Mask, exploring_turns, greedy_turns, literals
from fsconstraints.runtime.parallel import one_blas_thread
from fsconstraints.runtime.pytorch import isolated_torch
from fsconstraints.search.blackbox.stage import Setting, Stage
from fsconstraints.solvers.model import shape_of

_FIRST_SETS = 6
_NOISE = 0.4
"""The noise in the agents' beliefs when they start afresh, relative to their spread."""
_LEADERS = 8
"""A set is dropped after its first folds only if it cannot join this many of the best.
The agents need true scores of the near misses."""


def team_reward(setting: Setting, config: MarlfsConfig, features: Features, score: float) -> float:
    """The score, plus relevance, less redundancy. Without a table it is the score alone."""
    reward = config.accuracy * score if math.isfinite(score) else -math.inf
    if setting.dataset is not None and (config.relevance or config.redundancy):
        information = setting.white_box("mrmr")
        assert information.pairs is not None
        reward += config.relevance * float(information.scores[list(features)].mean())
        reward -= config.redundancy * float(information.pairs.among(features).mean())
    return reward


def _state_encoder(
    setting: Setting, config: MarlfsConfig, rng: np.random.Generator
) -> Callable[[Features], Floats]:
    """Without a table there are no columns to describe."""
    if setting.dataset is None or not config.states:
        return lambda _: np.zeros(0)
    from fsconstraints.rl.marlfs.states import encoder

    return encoder(config.states, setting.dataset, rng)


class Marlfs:
    """One team of agents serves all stages, so later alternatives start from what it has learnt."""

    def __init__(self, setting: Setting, config: MarlfsConfig) -> None:
        self._setting, self._config = setting, config
        self._isolated: Any = isolated_torch if config.needs_torch else one_blas_thread
        self._rng = np.random.default_rng(setting.random_state)
        self._n = len(setting.question.catalog)
        self._informed = self._config.priors and setting.dataset is not None
        priors = Priors.of_table(setting) if self._informed else Priors.flat(self._n)
        self._merit = priors.merit
        self._rewards: dict[Features, float] = {}
        """The reward of every set that the agents have seen, with -inf for a failed fit."""
        self._agents: Learner
        with self._isolated():
            encode = _state_encoder(setting, config, self._rng)
            if self._config.agents == "dqn":
                from fsconstraints.rl.marlfs.dqn import DqnAgents

                self._agents = DqnAgents(self._config, self._merit, encode, self._play, self._rng)
            else:
                self._agents = BayesianAgents(self._config, priors, encode, self._rng)

    def explore(self, stage: Stage, evaluations: int) -> None:
        self._stage, self._mask = stage, Mask(stage.engine, stage.clock)
        self._end = stage.cache.spent + evaluations
        if self._left < 1 or (anywhere := stage.unscored()) is None:
            return
        self._neighbourhood = Neighbourhood(
            stage, self._agents, self._merit, bool(self._config.states), self._rng
        )
        for features, reward in self._rewards.items():
            self._neighbourhood.note(features, reward)
        self._learn(None, [s for s in stage.cache.entries if s not in self._rewards])
        self._leaders = [entry.value for entry in stage.known().values() if entry.complete]
        self._score(None, self._first_sets())
        if self._config.exploration == "epsilon":
            self._play_epsilon_greedy(best[0] if (best := stage.best()) else anywhere)
        else:
            self._climb()

    @property
    def _left(self) -> int:
        return self._end - self._stage.cache.spent

    def _first_sets(self) -> list[Features]:
        """The sets to start from: the white-box optima, and random sets that the agents favour.

        Agents that have been through a stage go first, and keep more evaluations for moves.
        """
        low, high = self._sizes()
        count, sets = min(self._left, _FIRST_SETS + int(math.log2(high / low))), list[Features]()
        if self._rewards:
            count = min(count, 1 + self._left // 8)
            sets += filter(None, [self._fresh()])
        optima = white_box_optima(self._setting, self._stage) if self._informed else iter(())
        while len(sets) < count and (features := next(optima, None)) is not None:
            if features not in self._rewards and features not in sets:
                sets.append(features)
        if self._config.exploration == "epsilon":
            count = 1
        while len(sets) < count and (features := self._fresh(sets)) is not None:
            sets.append(features)
        return sets

    def _fresh(self, besides: Sequence[Features] = ()) -> Features | None:
        """A new set of a random size, drawn in favour of features with a high advantage."""
        beliefs = self._merit
        if self._rewards:
            beliefs = self._advantages(max(self._rewards, key=self._rewards.__getitem__))
        low, high = self._sizes()
        size = int(low * ((high + 1) / low) ** self._rng.random())
        spread = np.sort(beliefs)[-3 * size :].std() or 1
        ranked = np.argsort(-beliefs - _NOISE * spread * self._rng.gumbel(size=self._n))
        ranked = ranked[membership(shape_of(self._stage.model).possible, self._n)[ranked]]
        order = np.concatenate([ranked[:size], ranked[size:][::-1]])
        return self._stage.unscored(literals(order, membership(ranked[:size], self._n)), besides)

    def _sizes(self) -> tuple[int, int]:
        shape = shape_of(self._stage.model)
        return max(1, shape.low), max(1, shape.low, shape.high)

    def _climb(self) -> None:
        while self._left > 0 and not self._stage.clock.expired:
            count = min(self._stage.batch_size, self._left)
            with self._isolated():
                centre, sets = self._neighbourhood.propose(count)
            if sets:
                self._score(centre, sets)
            elif (restart := self._fresh()) is not None:
                self._score(None, [restart])
            else:
                return

    def _play_epsilon_greedy(self, state: Features) -> None:
        """Epsilon-greedy play. An action that leads to a scored set gives way to the nearest."""
        while self._left > 0 and not self._stage.clock.expired:
            turns = exploring_turns(self._advantages(state), self._config.epsilon, self._rng)
            if (action := self._stage.unscored(literals(*turns))) is None:
                return
            self._score(state, [action])
            state = action

    def _score(self, before: Features | None, sets: Sequence[Features]) -> None:
        cache = self._stage.cache
        leaders = sorted(self._leaders, reverse=True)[:_LEADERS]
        cache.score(sets, leaders[-1] if len(leaders) == _LEADERS else None)
        complete = (cache.entries[s].value for s in sets if cache.entries[s].complete)
        self._leaders = [*leaders, *complete]
        self._learn(before, sets)

    def _learn(self, before: Features | None, sets: Sequence[Features]) -> None:
        for features in sets:
            value = self._stage.cache.entries[features].value
            reward = team_reward(self._setting, self._config, features, value)
            self._rewards[features] = reward
            self._neighbourhood.note(features, reward)
        if not self._config.learn or not sets:
            return
        with self._isolated():
            for features in sets:
                if math.isfinite(reward := self._rewards[features]):
                    self._agents.observe(before or features, features, reward)
                elif finite := [r for r in self._rewards.values() if math.isfinite(r)]:
                    self._agents.observe(before or features, features, min(finite))
            self._agents.train(len(sets))

    def _advantages(self, features: Features) -> Floats:
        with self._isolated():
            return self._agents.advantages(features, np.arange(self._n))

    def _play(self, advantages: Floats) -> Features:
        features = self._mask.joint_action(*greedy_turns(advantages))
        assert features is not None, "A stage with no valid set ends before the agents act."
        return features
