"""The agent, which plays episodes: it buys fields until its policy stops."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.rl.acquire.episodes import Cells, Episodes
from fsconstraints.rl.acquire.network import Classifier
from fsconstraints.rl.acquire.policy import Policy, observe
from fsconstraints.runtime.clock import Clock

BATCH = 2048

Recorder = Callable[[Cells, Ints], None]
"""Takes cells as they become known, and their prices."""


@dataclass(frozen=True, eq=False)
class Agent:
    """A classifier, and the policy that buys its inputs."""

    classifier: Classifier
    policy: Policy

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

    def play(
        self,
        pool: Episodes,
        clock: Clock,
        rng: np.random.Generator | None = None,
        record: Recorder = lambda cells, prices: None,
    ) -> None:
        """Play every episode to its end. `record` is told of each cell that becomes known."""
        for episodes in batches(len(pool)):
            while len(episodes):
                clock.check()
                for shown in pool.reveal(episodes):
                    record(shown, np.zeros_like(shown.row))
                episodes, cells = self.decide(pool, episodes, rng)
                legal, prices = pool.buy(episodes, cells)
                record(cells.take(legal), prices[legal])


@torch.no_grad()
def probabilities(classifier: Classifier, pool: Episodes) -> Floats:
    """Each episode's class probabilities, from what it knows by now."""
    parts = [classifier(pool.see(episodes)).logits for episodes in batches(len(pool))]
    return torch.cat(parts).double().softmax(dim=1).cpu().numpy()


def batches(n: int) -> Iterator[Ints]:
    return (np.arange(start, min(n, start + BATCH)) for start in range(0, n, BATCH))
