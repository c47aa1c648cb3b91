"""A deep Q-network for each feature, all run as one batched network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.config import MarlfsConfig
from fsconstraints.rl.marlfs.moves import Moves, membership
from fsconstraints.rl.marlfs.replay import FEWEST, Mixtures, elite, generator_from
from fsconstraints.rl.marlfs.states import StateEncoder

_REFIT_EVERY = 25
_REPLAN_EVERY = 4
_PRIOR = 0.05


class QNetworks:
    """Independent perceptrons, stacked. Each maps its view of the state to Q(out) and Q(in)."""

    def __init__(self, n: int, widths: Sequence[int], generator: torch.Generator) -> None:
        self.parameters: list[Tensor] = []
        for inputs, outputs in pairwise([*widths, 2]):
            weights = (2 * torch.rand((n, inputs, outputs), generator=generator) - 1) / inputs**0.5
            self.parameters += [weights, torch.zeros((n, 1, outputs))]
        self.parameters[-2] *= 0.01
        self.copy_to_target()
        for parameter in self.parameters:
            parameter.requires_grad_()

    def __call__(self, views: Tensor, target: bool = False) -> Tensor:
        """Compute the Q-values. Inputs and outputs are indexed by agent and then by sample."""
        parameters = self.target if target else self.parameters
        for layer in range(0, len(parameters), 2):
            inputs = views.relu_() if layer else views
            views = torch.bmm(inputs, parameters[layer]).add_(parameters[layer + 1])
        return views

    def copy_to_target(self) -> None:
        self.target = [parameter.detach().clone() for parameter in self.parameters]


class Batch(NamedTuple):
    """Transitions, indexed by agent and then by sample."""

    states: Tensor
    """The state before, the agent's reward and the state after, end to end."""
    before: Tensor
    after: Tensor
    """Whether the agent's feature was selected. `after` is its action."""
    next_action: Tensor
    """What the agent does after that in masked greedy play, which the target bootstraps from."""


class DqnAgents:
    """`play` turns the agents' advantages into the masked greedy joint action."""

    def __init__(
        self,
        config: MarlfsConfig,
        merit: Floats,
        encode: StateEncoder,
        play: Callable[[Floats], Features],
        rng: np.random.Generator,
    ) -> None:
        self._config, self._encode, self._play = config, encode, play
        self._n, self._generator = len(merit), generator_from(rng)
        self._width = len(self._state((0,)))
        self._networks = QNetworks(self._n, [self._width + 1, *config.hidden], self._generator)
        with torch.no_grad():
            self._networks.parameters[-1][:, 0, 1] = torch.from_numpy(_PRIOR * merit)
        self._networks.copy_to_target()
        self._optimiser = torch.optim.Adam(
            self._networks.parameters, config.learning_rate, fused=True
        )
        self._states = torch.zeros((config.memory, 2 * self._width + 1))
        self._flags = torch.zeros((3, self._n, config.memory), dtype=torch.bool)
        """The replay memory of the flags `before`, `after` and `next_action` of a `Batch`."""
        self._sets: dict[int, Features] = {}
        self._rewards = torch.zeros(config.memory, dtype=torch.float64)
        self._changes = np.zeros(self._n)
        self._count = self._steps = 0
        self._mixtures: tuple[Mixtures, Tensor] | None = None

    def observe(self, before: Features, after: Features, reward: float) -> None:
        slot, width = self._count % self._config.memory, self._width
        self._states[slot, :width] = self._state(before)
        self._states[slot, width + 1 :] = self._state(after)
        self._flags[0, :, slot], self._flags[1, :, slot] = self._own(before), self._own(after)
        self._rewards[slot], self._sets[slot] = reward, after
        self._changes[list(set(before) ^ set(after))] += 1
        self._count += 1
        self._plan(slot)

    def train(self, steps: int) -> None:
        if len(self._sets) < 2:
            return
        for _ in range(steps):
            # A solver call for every sample would be too slow, so plans are renewed in passing.
            if self._steps % _REPLAN_EVERY == 0:
                self._plan(int(torch.randint(len(self._sets), (), generator=self._generator)))
            self._optimiser.zero_grad()
            torch.autograd.backward(self._loss(self._sample()))
            self._optimiser.step()
            self._steps += 1
            if self._steps % self._config.target_every == 0:
                self._networks.copy_to_target()

    def advantages(self, features: Features, agents: Ints) -> Floats:
        views = _views(self._state(features).expand(self._n, 1, -1), self._own(features)[:, None])
        with torch.no_grad():
            values = self._networks(views)[:, 0]
        return np.asarray((values[:, 1] - values[:, 0]).double().numpy()[agents])

    def predict(self, moves: Moves, closely: bool = False) -> tuple[Floats, Floats]:
        """A DQN has no error bars, so the doubt is larger about agents that seldom changed."""
        advantages = self.advantages(tuple(moves.centre.tolist()), np.arange(self._n))
        doubts = (moves.signs**2 / (1 + self._changes[moves.flips])).sum(axis=1)
        return moves.totals(advantages), advantages.std() * np.sqrt(doubts)

    def _plan(self, slot: int) -> None:
        advantages = self.advantages(self._sets[slot], np.arange(self._n))
        self._flags[2, :, slot] = self._own(self._play(advantages))

    def _loss(self, batch: Batch) -> Tensor:
        before, rewards, after = torch.split(batch.states, [self._width, 1, self._width], dim=2)
        values = _of(self._networks(_views(before, batch.before)), batch.after)
        future = _of(self._networks(_views(after, batch.after), target=True), batch.next_action)
        errors: Tensor = rewards[:, :, 0] + self._config.discount * future - values
        if self._config.credit == "additive":
            return errors.sum(dim=0).square().mean()
        return errors.square().mean(dim=1).sum()

    def _sample(self) -> Batch:
        """Each agent draws its own sample, but values that add up need one for all."""
        config, size = self._config, len(self._sets)
        shared = config.credit == "shared"
        rewards = self._rewards[:size]
        # Taking off the mean keeps agents from joining merely because rewards are positive.
        self._states[:size, self._width] = (rewards - rewards.mean()) / (rewards.std() + 1e-300)
        shape = self._n if shared else 1, config.minibatch
        slots = torch.randint(size, shape, generator=self._generator)
        states = self._states.index_select(0, slots.flatten()).view(*shape, -1)
        if config.replay == "gmm":
            self._rectify(states, slots)
        slots, states = slots.expand(self._n, -1), states.expand(self._n, -1, -1).contiguous()
        before, after, next_action = self._flags.gather(2, slots.expand(3, -1, -1))
        states[:, :, self._width] *= self._shares().gather(1, slots)
        return Batch(states, before, after, next_action)

    def _shares(self) -> Tensor:
        """Each agent's part of each reward. Participants are in the set before or after."""
        if self._config.credit == "additive":
            return torch.full(self._flags.shape[1:], 1 / self._n)
        participants = (self._flags[0] | self._flags[1]).float()
        return participants / participants.sum(dim=0).clamp(min=1)

    def _rectify(self, states: Tensor, slots: Tensor) -> None:
        """Replace each sample that is not among the best for its action by a mixture's draw.

        A draw is no real set and has no mask, so it takes the actions of a good transition.
        """
        config, size = self._config, len(self._sets)
        actions = self._flags[1, :, :size]
        if config.credit == "additive":
            actions = torch.ones((1, size), dtype=torch.bool)
        members = torch.cat([~actions, actions])
        if self._mixtures is None or self._steps % _REFIT_EVERY == 0:
            points = self._states[:size]
            rewards = (points[:, self._width] * self._shares()[: len(actions), :size]).repeat(2, 1)
            best = elite(rewards, members, config.elite)
            mixtures = Mixtures.fit(points, best, config.components, self._generator)
            self._mixtures = mixtures, best
        mixtures, best = self._mixtures
        groups = torch.arange(len(actions))[:, None] + len(actions) * actions.gather(1, slots)
        # Transitions newer than the fit are replayed as they are.
        age = (self._count - 1 - slots) % config.memory
        fitted = (age >= self._steps % _REFIT_EVERY) & (slots < best.shape[1])
        good = best[groups, slots.clamp(max=best.shape[1] - 1)]
        counts = best.sum(dim=1)
        replaced = fitted & ~good & (counts >= FEWEST)[groups]
        groups = groups[replaced]
        rows = replaced.flatten().nonzero()[:, 0]
        states.flatten(0, 1).index_copy_(0, rows, mixtures.draw(groups, self._generator))
        nth = (torch.rand(len(groups), generator=self._generator) * counts[groups]).long()
        slots[replaced] = best.nonzero()[:, 1][(counts.cumsum(0) - counts)[groups] + nth]

    def _state(self, features: Features) -> Tensor:
        return torch.from_numpy(np.append(self._encode(features), len(features) / self._n)).float()

    def _own(self, features: Features) -> Tensor:
        return torch.from_numpy(membership(features, self._n))


def _views(states: Tensor, selected: Tensor) -> Tensor:
    """The common state does not say which features are selected, so each agent sees its own."""
    return torch.cat([states, selected[:, :, None].to(states.dtype)], dim=2)


def _of(values: Tensor, actions: Tensor) -> Tensor:
    return torch.where(actions, values[:, :, 1], values[:, :, 0])
