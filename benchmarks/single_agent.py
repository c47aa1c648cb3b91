"""Single-agent reinforcement learning, the paper's baseline, for which there is no library.

One network decides on each feature in turn. It sees the choices so far and whose turn it is, and
learns the standardised score of the finished set.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from benchmarks.trial import Trial
from benchmarks.wrapper_peers import Meter, metered

if TYPE_CHECKING:
    from torch import nn, optim

UPDATES, BATCH, LEAST_EXPLORATION = 20, 64, 0.05
Decision = tuple[np.ndarray, int, float]


@metered
def single_agent(trial: Trial, meter: Meter) -> None:
    import torch
    from torch import nn

    torch.manual_seed(trial.seed)
    rng, names = np.random.default_rng(trial.seed), trial.X.columns
    network = nn.Sequential(nn.Linear(2 * len(names), 64), nn.ReLU(), nn.Linear(64, 2))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.003)
    memory: list[Decision] = []
    while True:
        exploration = max(LEAST_EXPLORATION, 1 - 2 * len(meter.scores) / trial.evaluations)
        chosen, turns = _play(network, len(names), trial.size[1], exploration, rng)
        if chosen.any() and frozenset(names[chosen]) not in meter.scores:
            score = meter(names[chosen])
            memory += [(state, action, score) for state, action in turns]
            _learn(network, optimiser, memory, rng)


def _play(
    network: nn.Module, features: int, most: int, exploration: float, rng: np.random.Generator
) -> tuple[np.ndarray, list[tuple[np.ndarray, int]]]:
    import torch

    chosen, turns = np.zeros(features, dtype=bool), []
    for feature in rng.permutation(features):
        if chosen.sum() == most:
            break
        state = np.concatenate([chosen, np.arange(features) == feature], dtype=np.float32)
        if rng.random() < exploration:
            action = int(rng.random() < most / features)
        else:
            action = int(network(torch.from_numpy(state)).argmax())
        chosen[feature] = action
        turns.append((state, action))
    return chosen, turns


def _learn(
    network: nn.Module, optimiser: optim.Optimizer, memory: list[Decision], rng: np.random.Generator
) -> None:
    import torch

    states, actions, scores = (torch.tensor(np.array(part)) for part in zip(*memory, strict=True))
    returns = ((scores - scores.mean()) / (scores.std(correction=0) + 1e-9)).float()
    for batch in torch.from_numpy(rng.integers(len(memory), size=(UPDATES, BATCH))):
        values = network(states[batch]).gather(1, actions[batch, None])[:, 0]
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(values, returns[batch]).backward()
        optimiser.step()
