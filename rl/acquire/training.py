"""Trains an agent: the classifier on partly known cases, and then the policy by A2C."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.explain.wording import amount
from fsconstraints.rl.acquire.a2c import A2c, reward_of
from fsconstraints.rl.acquire.agent import Agent, probabilities
from fsconstraints.rl.acquire.episodes import Episodes
from fsconstraints.rl.acquire.inference import Fit, TrainedModel
from fsconstraints.rl.acquire.network import Classifier
from fsconstraints.rl.acquire.policy import Policy
from fsconstraints.rl.acquire.preparation import TrainingData
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.runtime.pytorch import isolated_torch

_RATE = 3e-3
_ADAPT_AT = 0.55
_CHECKS_AT: tuple[float, ...] = (0.4, 0.54, 0.7, 0.8, 0.9)
_LATE_CASES = 128
"""If no checkpoint could be validated in time, the last is validated on this many cases."""
_BATCH = 128
_POOL = 4096
_CHECKS = 30
_PATIENCE = 8
_DECAY = 0.1
_WEIGHTS_TRIED = 6

Fill = Callable[[Episodes], None]
"""Makes some cells of fresh episodes known."""


@dataclass(frozen=True)
class ValidationScore:
    """An agent's accuracy, mean cost and mean reward on the validation cases."""

    accuracy: float
    cost: float
    reward: float


class AgentTrainer:
    """Pretrains a classifier once, and then trains a policy for any number of cost weights."""

    def __init__(self, data: TrainingData, updates: int, device: str, seed: int) -> None:
        self.data, self.updates, self.device, self.seed = data, updates, _device(device), seed
        with isolated_torch(seed):
            self.classifier = Classifier(data.costs.schema, data.encoders, len(data.weights))
        self.classifier.to(self.device).eval()
        self._steps = round(updates * float(np.clip(len(data.train) / 4000, 1, 4)))
        """The length of pretraining, which grows with the number of cases."""
        self.hurried = False
        """Whether the last policy had fewer updates than were asked for."""

    def pretrain(self, clock: Clock, fill: Fill | None = None) -> None:
        """Train the classifier on cases of which `fill` reveals a part: by default a random one."""
        if clock.expired:
            return
        progress.info("Pretraining the classifier")
        data = self._reseeded()
        fill = fill or functools.partial(_reveal_at_random, rng=data.rng)
        with isolated_torch(self.seed):
            check, pools = _validation_states(data, fill), _training_states(data, fill)
            _fit_classifier(self.classifier, data, pools, check, self._steps, _RATE, clock)

    def fit(self, cost_weight: float, mean_cost: float | None, clock: Clock) -> Fit:
        """Train a policy. While its mean cost is too high, train another at a higher weight."""
        data = self.data
        for left in range(1 if mean_cost is None else _WEIGHTS_TRIED, 0, -1):
            agent, score = self.train(cost_weight, clock if left == 1 else clock.share(0.4))
            if mean_cost is None or score.cost <= mean_cost:
                parts = data.costs, data.encoders, data.classes, data.weights
                model = TrainedModel(*parts, agent.for_use())
                return Fit(model, cost_weight, score.accuracy, score.cost, self.hurried)
            cost_weight = max(3 * cost_weight, 0.02 / (mean_cost or score.cost))
        raise Error(
            f"The cheapest policy found has a mean cost of {amount(score.cost)}. "
            "Raise the mean cost, or set a budget."
        )

    def train(self, cost_weight: float, clock: Clock) -> tuple[Agent, ValidationScore]:
        """Train a policy, and return the checkpoint that is best on the validation cases."""
        data = self._reseeded()
        with isolated_torch(self.seed), data.costs.limited(clock):
            policy = Policy(data.costs.schema, len(data.weights)).to(self.device)
            agent = Agent(copy.deepcopy(self.classifier), policy)
            checked = []
            with suppress(OutOfTime):
                for _ in self._checkpoints(agent, data, cost_weight, clock.share(0.9)):
                    score = _validate(agent, data, cost_weight, clock)
                    checked.append((copy.deepcopy(agent), score))
            if not checked:
                few = data.rng.permutation(data.validation)[:_LATE_CASES]
                return agent, _validate(agent, replace(data, validation=few), cost_weight, Clock())
        return max(reversed(checked), key=lambda pair: pair[1].reward)

    def _checkpoints(
        self, agent: Agent, data: TrainingData, cost_weight: float, clock: Clock
    ) -> Iterator[None]:
        """Train the agent, and pause whenever it is to be validated."""
        self.hurried = True
        clock.check()
        learner, waiting, adapted = A2c(agent, data, cost_weight), _CHECKS_AT, False
        for step, share in enumerate(_paced(self.updates, clock)):
            self.hurried = step + 1 < self.updates
            if step % 50 == 0:
                progress.info("Learning what to buy at weight %.3g: %d%%", cost_weight, 100 * share)
            learner.update(share)
            if waiting and share >= waiting[0]:
                waiting = tuple(at for at in waiting if at > share)
                yield
            if share >= _ADAPT_AT and not adapted:
                with suppress(OutOfTime):
                    _fine_tune(agent, data, self._steps // 2, clock.share(0.35))
                adapted = True
                learner.restart()
        yield

    def _reseeded(self) -> TrainingData:
        """Restart the random stream, so that a point of a curve equals `fit` at its weight."""
        return replace(self.data, rng=np.random.default_rng(self.seed))


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).partition("\n")[0][:100]
        raise Error(
            f'The device {name!r} cannot be used ({reason}). Use "cpu" or "auto".'
        ) from None


def _fine_tune(agent: Agent, data: TrainingData, updates: int, clock: Clock) -> None:
    """Train the classifier most where the policy stops, and keep it right elsewhere too."""
    stop = functools.partial(agent.play, clock=clock, rng=data.rng)
    scatter = functools.partial(_reveal_at_random, rng=data.rng)
    n_pools = math.ceil(min(len(data.train), 32 * updates) / _POOL)
    stops = itertools.cycle(itertools.islice(_training_states(data, stop), n_pools))
    pools = itertools.chain.from_iterable(zip(stops, _training_states(data, scatter), strict=True))
    check = _validation_states(data, stop, 256)
    _fit_classifier(agent.classifier, data, pools, check, updates, _RATE / 3, clock)


def _validate(
    agent: Agent, data: TrainingData, cost_weight: float, clock: Clock
) -> ValidationScore:
    pool = data.episodes(data.validation)
    agent.play(pool, clock)
    labels, found = data.labels_of(pool), probabilities(agent.classifier, pool)
    weights, costs, account = data.weights[labels], data.costs, pool.account
    smooth = reward_of(torch.from_numpy(found), torch.from_numpy(np.eye(found.shape[1])[labels]))
    cost = float(costs.amounts(account.spent).mean())
    reward = np.average(smooth.numpy(), weights=weights) - cost_weight * cost
    if costs.preferences:
        reward += costs.mask.outlook(costs.joined(account.bought, account.repeats)).bonus.mean()
    accuracy = np.average(found.argmax(axis=1) == labels, weights=weights)
    return ValidationScore(float(accuracy), cost, float(reward))


def _reveal_at_random(pool: Episodes, rng: np.random.Generator) -> None:
    """Reveal random cells, as buying could: some fields, of some items, in open lists."""
    costs, n = pool.costs, len(pool)
    fields = rng.random((n, len(costs.prices))) < rng.uniform(0, 1.1, (n, 1))
    fields = (fields | costs.automatic) & ~costs.banned
    items = np.minimum(1, rng.uniform(0.1, 1.2, n) ** 2)
    for position, level in enumerate(pool.levels):
        owner, known = pool.owner[position], pool.known[position]
        known[:] = fields[:, level.numbers][owner]
        if position:
            some = rng.random(known.shape, np.float32) < items[owner, None]
            known &= (some | (costs.prices == 0)[level.numbers]) & ~pool.blank[position][:, None]


def _fit_classifier(
    classifier: Classifier,
    data: TrainingData,
    pools: Iterator[Episodes],
    check: Episodes,
    steps: int,
    rate: float,
    clock: Clock,
) -> None:
    """Train on the states in `pools`, and keep the weight average that is best on `check`."""
    student = copy.deepcopy(classifier).train()
    mean = copy.deepcopy(classifier)
    optimiser = torch.optim.AdamW(student.parameters(), rate, weight_decay=_DECAY, fused=True)
    gap = max(10, min(steps // _CHECKS, len(data.train) // 8))
    best, misses = _loss(classifier, data, check), 0
    batches = (
        (pool, episodes)
        for pool in pools
        for episodes in np.array_split(np.arange(len(pool)), max(1, len(pool) // _BATCH))
    )
    for step, share in enumerate(_paced(steps, clock), 1):
        pool, episodes = next(batches)
        optimiser.param_groups[0]["lr"] = rate * min(1, 2 * (1 - share))
        labels = student.tensor(data.labels[pool.source[0][episodes]])
        optimiser.zero_grad()
        loss = functional.cross_entropy(student(pool.see(episodes)).logits, labels)
        torch.autograd.backward(loss)
        optimiser.step()
        if step % 2 == 0:
            with torch.no_grad():
                for slow, fast in zip(mean.parameters(), student.parameters(), strict=True):
                    slow.lerp_(fast, min(1.0, 12 / step))
        if step % gap == 0:
            misses += 1
            if (checked := _loss(mean, data, check)) < best:
                best, misses = checked, 0
                classifier.load_state_dict(mean.state_dict())
            if misses >= _PATIENCE and misses * gap > step / 3:
                return
    if _loss(mean, data, check) < best:
        classifier.load_state_dict(mean.state_dict())


def _training_states(data: TrainingData, fill: Fill) -> Iterator[Episodes]:
    while True:
        fill(pool := data.draw(_POOL))
        yield pool


def _validation_states(data: TrainingData, fill: Fill, n: int = 1024) -> Episodes:
    """Return a state for each validation case, or several if there are few cases."""
    repeats = math.ceil(data.fitting(n) / len(data.validation))
    fill(pool := data.episodes(np.tile(data.validation, repeats)))
    return pool


def _loss(classifier: Classifier, data: TrainingData, pool: Episodes) -> float:
    labels = data.labels_of(pool)
    right = probabilities(classifier, pool)[np.arange(len(pool)), labels]
    return float(np.average(-np.log(right + 1e-3), weights=data.weights[labels]))


def _paced(steps: int, clock: Clock) -> Iterator[float]:
    """Yield the share of training done before each step. It runs faster if time is short."""
    start, seconds = clock.elapsed, clock.remaining
    for step in range(steps):
        late = 0 if math.isinf(seconds) else (clock.elapsed - start) / (seconds + 1e-9)
        share = max(step / steps, (late - 0.15) / 0.85)
        if share >= 1:
            return
        yield share
