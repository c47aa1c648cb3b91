"""The neural agent, which plays episodes: it buys fields until its policy stops."""

from __future__ import annotations

import copy
import functools
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.rl.acquire.episodes import Cells, Episodes, batches
from fsconstraints.rl.acquire.network import Classifier
from fsconstraints.rl.acquire.policy import Policy, observe
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.pytorch import isolated_torch


@dataclass(frozen=True, eq=False)
class Agent:
    """A classifier, and the policy that buys its inputs."""

    classifier: Classifier
    policy: Policy
    method = "a2c"

    def for_use(self) -> Agent:
        """Return a copy for prediction: on the CPU, in double precision and without dropout."""
        classifier, policy = copy.deepcopy((self.classifier, self.policy))
        return Agent(classifier.cpu().double().eval(), policy.cpu().double())

    @torch.no_grad()
    def decide(
        self, pool: Episodes, episodes: Ints, rng: np.random.Generator | None = None
    ) -> tuple[Ints, Cells]:
        """Return the episodes that go on, and the cell that each buys next.

        With `rng` the actions are sampled. Without it, an episode stops once the policy would more
        likely than not have stopped.
        """
        state = observe(self.classifier, pool, episodes)
        actor, _, stop = self.policy(state)
        may_stop, survival = state.options.may_stop, pool.account.survival
        chance = may_stop * stop.sigmoid().cpu().numpy()
        survival[episodes] *= 1 - chance
        stops = survival[episodes] < 0.5 if rng is None else rng.random(len(episodes)) < chance
        buyers = np.flatnonzero(state.may_buy & ~(stops & may_stop))
        return episodes[buyers], self.policy.choose(state, actor, buyers, rng).cells

    def play(self, pool: Episodes, clock: Clock, rng: np.random.Generator | None = None) -> None:
        """Play every episode to its end."""
        pool.play(functools.partial(self.decide, rng=rng), clock)

    def probabilities(self, pool: Episodes) -> Floats:
        return probabilities(self.classifier, pool)

    def running(self) -> AbstractContextManager[None]:
        return isolated_torch()


@torch.no_grad()
def probabilities(classifier: Classifier, pool: Episodes) -> Floats:
    """Each episode's class probabilities, from what it knows by now."""
    parts = [classifier(pool.see(episodes)).logits for episodes in batches(len(pool))]
    return torch.cat(parts).double().softmax(dim=1).cpu().numpy()
