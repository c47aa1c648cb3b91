"""Fits the agents' networks to experience, with PyTorch.

The value network learns each set's score on held-out rows. Its estimate is the reward of the
others, which has the same mean as the held-out score and far less noise. The promise of a set is
what further moves from it will add, by fitted value iteration. A move is worth the gain in value
and promise together, so it counts for what it opens up as well as for what it brings.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from fsconstraints.rl.marlfs.pretrained.experience import Choices, Transitions
from fsconstraints.rl.marlfs.pretrained.networks import Agents, corrections, run
from fsconstraints.rl.marlfs.pretrained.standing import SETS
from fsconstraints.runtime.pytorch import generator, isolated_torch

_DISCOUNT = 0.8
_NEAR_MISS = 0.15
"""A move that loses about so many units still earns a little."""
_MOST_GAIN, _MOST_ERROR = 4.0, 2.0
_BATCH, _RATE, _DECAY = 256, 0.003, 1.0
_SWEEPS, _FEWEST_STEPS = 8, 300


def fitted(
    start: Agents, choices: Choices, transitions: Transitions, seed: int, pace: float = 1.0
) -> Agents:
    """Train on from `start`. A `pace` below 1 takes smaller steps, and so stays nearer to it."""
    with isolated_torch(seed):
        agents = Agents({name: torch.tensor(w).float() for name, w in start.weights.items()})
        choices = Choices(*map(torch.from_numpy, choices))
        steps = Transitions(*map(torch.from_numpy, transitions))
        _descend(agents, ("value",), _value_loss, choices, 3, pace)
        for _ in range(_SWEEPS):
            promises, gains = _targets(agents, steps)
            data = steps.before, steps.context, promises, steps.weight
            _descend(agents, ("promise",), _promise_loss, data, 1, pace)
        moves = steps.agent_rows, steps.flipped, steps.move_rows, steps.context, gains
        weights = steps.tried * steps.weight[:, None]
        _descend(agents, ("bid", "move"), _move_loss, (*moves, weights), 4, pace)
        return Agents({name: w.detach().double().numpy() for name, w in agents.weights.items()})


def _values(agents: Agents, rows: Tensor, context: Tensor) -> Tensor:
    values: Tensor = rows[..., SETS.index("score")] + corrections(agents, rows, context[:, None])
    return values


def _value_loss(agents: Agents, *batch: Tensor) -> Tensor:
    """Only differences within a choice matter, and most of all those among its best sets."""
    choices = Choices(*batch)
    values = _values(agents, choices.rows, choices.context)
    shares = torch.softmax(values.detach() - 50 * (1 - choices.present), dim=1)
    errors = values - choices.held_out
    errors = errors - (shares * errors).sum(dim=1, keepdim=True)
    losses = functional.huber_loss(errors, torch.zeros_like(errors), "none", _MOST_ERROR)
    loss: Tensor = ((shares * losses).sum(dim=1) * choices.weight).mean()
    return loss


@torch.no_grad()
def _targets(agents: Agents, steps: Transitions) -> tuple[Tensor, Tensor]:
    """What each step shows of its set's promise, and of each of its moves' gain."""
    values = _values(agents, steps.after, steps.context_after)
    promises = run(agents, "promise", steps.after, steps.context_after[:, None])[..., 0]
    rescaling = steps.rescaling[:, None]
    promises = _DISCOUNT * rescaling * promises.exp().clamp(max=_MOST_GAIN)
    gains = (values[:, 1:] - values[:, :1]) * rescaling + promises[:, 1:] - promises[:, :1]
    gains = torch.where(steps.complete > 0, gains, steps.leads.clamp(max=0) - 0.5)
    best = gains.clamp(0, _MOST_GAIN).amax(dim=1)
    softened = functional.softplus(gains, 1 / _NEAR_MISS).clamp(max=_MOST_GAIN)
    return promises[:, 0] + best, softened


def _promise_loss(
    agents: Agents, rows: Tensor, context: Tensor, promises: Tensor, weights: Tensor
) -> Tensor:
    return (weights * _poisson(run(agents, "promise", rows, context)[:, 0], promises)).mean()


def _move_loss(agents: Agents, *batch: Tensor) -> Tensor:
    """The bids alone should already add up to the gain, as they choose which moves are listed."""
    agent_rows, flipped, move_rows, context, gains, weights = batch
    bids = run(agents, "bid", agent_rows, context[:, None, None])
    summed = (bids * flipped[..., None]).sum(dim=2)
    inputs = torch.cat([move_rows, summed[..., 1:]], dim=-1)
    whole = summed[..., 0] + run(agents, "move", inputs, context[:, None])[..., 0]
    return (weights * (_poisson(whole, gains) + _poisson(summed[..., 0], gains) / 2)).mean()


def _poisson(logarithms: Tensor, targets: Tensor) -> Tensor:
    """Least where the prediction is the logarithm of the targets' mean. Its slope is bounded."""
    capped = logarithms.clamp(max=2)
    return capped.exp() * (1 + logarithms - capped) - targets * logarithms


def _descend(
    agents: Agents,
    networks: Sequence[str],
    loss: Callable[..., Tensor],
    data: Sequence[Any],
    epochs: int,
    pace: float,
) -> None:
    """Run AdamW on these networks, with a step size that falls to zero."""
    own = [w.requires_grad_() for name, w in agents.weights.items() if name.startswith(networks)]  # type: ignore[arg-type]
    optimiser = torch.optim.AdamW(own, _RATE * pace, weight_decay=_DECAY, fused=True)
    epochs = max(epochs, round(_FEWEST_STEPS * pace * _BATCH / len(data[0])))
    orders = (torch.randperm(len(data[0]), generator=generator()) for _ in range(epochs))
    batches = [batch for order in orders for batch in torch.split(order, _BATCH)]
    for done, batch in enumerate(batches):
        optimiser.param_groups[0]["lr"] = _RATE * pace * (1 - done / len(batches))
        optimiser.zero_grad()
        loss(agents, *(part[batch] for part in data)).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(own, 1.0)
        optimiser.step()
