"""Advantage actor-critic for the policy.

The reward for stopping is known in every state, so that choice needs no sampling: its gradient is
exact, and episodes may go on where the policy would stop, which keeps it from stopping at once.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fsconstraints.core.arrays import Ints
from fsconstraints.rl.acquire.agent import Agent
from fsconstraints.rl.acquire.policy import Choice, State, observe
from fsconstraints.rl.acquire.preparation import TrainingData

_EPISODES = 192
_POOL = 8192
_STEPS = 2
_PULL = 0.1
_CRITIC = 3
_LAMBDA = 0.7
_RATE = 2e-3
_SHARPNESS = 2
_CONFIDENCE = 0.5
_ENTROPY_WEIGHT = 0.1
"""The weight of entropy at the start, against advantages of size 1."""


def reward_of(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Return a smooth stand-in for accuracy. Half of it is confidence, to damp label noise."""
    sharp = probabilities**_SHARPNESS
    sharp = sharp / sharp.sum(dim=1, keepdim=True)
    return (sharp * torch.lerp(labels, probabilities, _CONFIDENCE)).sum(dim=1)


@dataclass(frozen=True, eq=False)
class _Estimates:
    """The outputs of the actor and the critic for a batch of states."""

    actor: Tensor
    logit: Tensor
    """The log odds of stopping, or 0 where there is no choice."""
    stop: Tensor
    """The chance of stopping."""
    reward: Tensor
    gain: Tensor


@dataclass(frozen=True, eq=False)
class _Step:
    """One step of a batch of episodes."""

    estimates: _Estimates
    buyers: Tensor
    """The episodes that buy. They come first in the next state, in this order."""
    choice: Choice
    cost: Tensor


class A2c:
    """Trains an agent's policy on a batch of episodes, in which new ones replace those that end."""

    def __init__(self, agent: Agent, data: TrainingData, cost_weight: float) -> None:
        self.agent, self.data, self.cost_weight = agent, data, cost_weight
        self.optimiser = torch.optim.AdamW(
            agent.policy.parameters(), _RATE, betas=(0.9, 0.99), weight_decay=0.05, fused=True
        )
        self.n_updates = 0
        self.spread = 0.0
        """The running size of the advantages, which sets the scale of the actor's loss."""
        self.restart()

    def restart(self) -> None:
        """Draw new training cases, and start the batch on them."""
        self.pool = self.data.draw(_POOL)
        self.started = min(_EPISODES, len(self.pool) // 4)
        self.state = self._observe(np.arange(self.started))

    def update(self, share: float) -> None:
        """Step each episode a few times, and the optimiser once. `share` is the training done."""
        if self.started + _STEPS * len(self.state.episodes) > len(self.pool):
            self.restart()
        self.n_updates += 1
        mean = self.state.summary.mean(dim=0)
        self.agent.policy.centre.lerp_(mean, max(0.02, 1 / self.n_updates))
        steps = [self._step(share) for _ in range(_STEPS)]
        with torch.no_grad():
            last = self._estimate(self.state)
        self.optimiser.param_groups[0]["lr"] = _RATE * min(1, 0.1 + 2 * (1 - share))
        self.optimiser.zero_grad()
        torch.autograd.backward(self._loss(steps, last, share))
        torch.nn.utils.clip_grad_norm_(self.agent.policy.parameters(), 1.0, foreach=True)
        self.optimiser.step()

    def _observe(self, episodes: Ints) -> State:
        self.pool.reveal(episodes)
        return observe(self.agent.classifier, self.pool, episodes)

    def _labels(self, episodes: Ints) -> Ints:
        return self.data.labels[self.pool.source[0][episodes]]

    def _estimate(self, state: State) -> _Estimates:
        policy, options = self.agent.policy, state.options
        actor, critic, logit = policy(state)
        classes = np.arange(len(self.data.weights))
        labels = policy.tensor(self._labels(state.episodes)[:, None] == classes)
        reward = reward_of(state.probabilities, labels)
        free = policy.tensor(options.may_stop & state.may_buy)
        return _Estimates(
            actor,
            free * logit,
            free * logit.detach().sigmoid() + policy.tensor(~state.may_buy),
            reward + policy.tensor(options.bonus),
            policy.gain(critic, labels, reward),
        )

    def _step(self, share: float) -> _Step:
        state, policy, rng = self.state, self.agent.policy, self.data.rng
        estimates, n = self._estimate(state), len(state.episodes)
        chance = np.minimum(estimates.stop.cpu().numpy(), min(0.6, 0.15 + share))
        buyers = np.flatnonzero(state.may_buy & (rng.random(n) >= chance))
        choice = policy.choose(state, estimates.actor, buyers, rng)
        going = state.episodes[buyers]
        paid = self.pool.costs.amounts(self.pool.buy(going, choice.cells)[1])
        # Weighty classes are drawn more often, but their costs count no more than others'.
        weight = self.cost_weight * min(1, 0.2 + 4 * share)
        paid *= weight / self.data.weights[self._labels(going)]
        fresh = self.started + np.arange(n - len(going))
        self.started += len(fresh)
        self.state = self._observe(np.concatenate([going, fresh]))
        return _Step(estimates, policy.tensor(buyers), choice, policy.tensor(paid))

    def _loss(self, steps: list[_Step], after: _Estimates, share: float) -> Tensor:
        """Return the actor's and the critic's loss, with generalised advantage estimates."""
        advantages: list[Tensor] = []
        ahead = after.gain
        for step in reversed(steps):
            here = step.estimates
            with torch.no_grad():
                value = (after.reward + (1 - after.stop) * ahead)[: len(step.buyers)]
                advantage = value - step.cost - (here.reward + here.gain)[step.buyers]
                ahead = here.gain.index_add(0, step.buyers, _LAMBDA * advantage)
            advantages.insert(0, advantage)
            after = here
        advantage = torch.cat(advantages)
        size = float(advantage.square().sum() / (len(advantage) + 1)) ** 0.5 + 1e-6
        self.spread = 0.95 * self.spread + 0.05 * size if self.spread else size
        temperature = _ENTROPY_WEIGHT * max(0.05, 1 - 1.25 * share) ** 2
        total = advantage.new_zeros(())
        for step, advantage in zip(steps, advantages, strict=True):
            here, choice = step.estimates, step.choice
            gain, scaled = here.gain[step.buyers], advantage / self.spread
            buying = (
                -scaled * (choice.log_probability + _CRITIC * gain) - temperature * choice.entropy
            )
            total = total + buying.sum() + _stopping(here, self.spread, temperature).sum()
        return total / (_STEPS * _EPISODES)


def _stopping(here: _Estimates, spread: float, temperature: float) -> Tensor:
    """The policy gradient of stopping, and a logistic pull that lets a sure policy turn."""
    with torch.no_grad():
        gain, chance = here.gain / spread, here.stop
        gradient = chance * (1 - chance) * (gain + temperature * here.logit)
        gradient += _PULL * gain.abs() * (chance - (gain < 0).to(chance.dtype))
    return gradient * here.logit
