"""The course of training: pretraining, A2C, and the choice of a checkpoint on validation cases."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

import numpy as np
import torch

from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.rl.acquire.a2c import A2c, reward_of
from fsconstraints.rl.acquire.agent import Agent, probabilities
from fsconstraints.rl.acquire.lessons import Lessons, paced
from fsconstraints.rl.acquire.network import Classifier
from fsconstraints.rl.acquire.policy import Policy
from fsconstraints.rl.acquire.pretraining import (
    POOL,
    Fill,
    at_random,
    filled,
    teach,
    validation_states,
)
from fsconstraints.rl.acquire.tokens import Coder
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.runtime.pytorch import isolated_torch

_RATE = 3e-3
_ADAPT_AT = 0.55
_CHECKS_AT: tuple[float, ...] = (0.4, 0.54, 0.7, 0.8, 0.9)
_LATE_CASES = 128
"""If no checkpoint could be judged in time, the last is judged on this many cases."""


@dataclass(frozen=True)
class Standing:
    """How an agent does on the validation cases."""

    accuracy: float
    cost: float
    reward: float


class Course:
    """One pretraining, and then a policy for any number of cost weights."""

    def __init__(
        self,
        lessons: Lessons,
        coders: Sequence[Sequence[Coder]],
        updates: int,
        device: str,
        seed: int,
    ) -> None:
        self.lessons, self.updates, self.device, self.seed = lessons, updates, _device(device), seed
        with isolated_torch(seed):
            self.classifier = Classifier(lessons.shop.schema, coders, len(lessons.weights))
        self.classifier.to(self.device).eval()
        self.hurried = False
        """Whether the last policy had fewer updates than were asked for."""

    def pretrain(self, clock: Clock, fill: Fill | None = None) -> None:
        if clock.expired:
            return
        progress.info("Pretraining the classifier")
        lessons = self._fresh_lessons()
        fill = fill or functools.partial(at_random, rng=lessons.rng)
        with isolated_torch(self.seed):
            check, pools = validation_states(lessons, fill), filled(lessons, fill)
            teach(self.classifier, lessons, pools, check, self._teaching_steps(), _RATE, clock)

    def train(self, cost_weight: float, clock: Clock) -> tuple[Agent, Standing]:
        """The checkpoint that is best on the validation cases. The pretraining stays as it is."""
        lessons = self._fresh_lessons()
        limited = nullcontext() if lessons.shop.is_plain else lessons.shop.mask.limited(clock)
        with isolated_torch(self.seed), limited:
            policy = Policy(lessons.shop.schema, len(lessons.weights)).to(self.device)
            agent = Agent(copy.deepcopy(self.classifier), policy)
            checked = []
            with suppress(OutOfTime):
                for _ in self._checkpoints(agent, lessons, cost_weight, clock.share(0.9)):
                    checked.append(
                        (copy.deepcopy(agent), standing(agent, lessons, cost_weight, clock))
                    )
            if not checked:
                few = replace(
                    lessons, validation=lessons.rng.permutation(lessons.validation)[:_LATE_CASES]
                )
                return agent, standing(agent, few, cost_weight, Clock())
        return max(reversed(checked), key=lambda pair: pair[1].reward)

    def _checkpoints(
        self, agent: Agent, lessons: Lessons, cost_weight: float, clock: Clock
    ) -> Iterator[None]:
        """Train the agent, and pause whenever it is to be judged."""
        self.hurried = True
        clock.check()
        learner, waiting, adapted = A2c(agent, lessons, cost_weight), _CHECKS_AT, False
        for step, share in enumerate(paced(self.updates, clock)):
            self.hurried = step + 1 < self.updates
            if step % 50 == 0:
                progress.info("Learning what to buy at weight %.3g: %d%%", cost_weight, 100 * share)
            learner.update(share)
            if waiting and share >= waiting[0]:
                waiting = tuple(at for at in waiting if at > share)
                yield
            if share >= _ADAPT_AT and not adapted:
                with suppress(OutOfTime):
                    adapt(agent, lessons, self._teaching_steps() // 2, clock.share(0.35))
                adapted = True
                learner.restart()
        yield

    def _teaching_steps(self) -> int:
        return round(self.updates * float(np.clip(len(self.lessons.train) / 4000, 1, 4)))

    def _fresh_lessons(self) -> Lessons:
        """So that a point of a curve is the model that `fit` gives at its weight."""
        return replace(self.lessons, rng=np.random.default_rng(self.seed))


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


def adapt(agent: Agent, lessons: Lessons, updates: int, clock: Clock) -> None:
    """Train the classifier most where the policy stops, and keep it right elsewhere too."""

    stop = functools.partial(agent.play, clock=clock, rng=lessons.rng)
    scatter = functools.partial(at_random, rng=lessons.rng)
    n_pools = math.ceil(min(len(lessons.train), 32 * updates) / POOL)
    stops = itertools.cycle(itertools.islice(filled(lessons, stop), n_pools))
    pools = itertools.chain.from_iterable(zip(stops, filled(lessons, scatter), strict=True))
    check = validation_states(lessons, stop, 256)
    teach(agent.classifier, lessons, pools, check, updates, _RATE / 3, clock)


def standing(agent: Agent, lessons: Lessons, cost_weight: float, clock: Clock) -> Standing:
    pool = lessons.episodes(lessons.validation)
    agent.play(pool, clock)
    labels, found = lessons.labels_of(pool), probabilities(agent.classifier, pool)
    weights, shop, account = lessons.weights[labels], lessons.shop, pool.account
    smooth = reward_of(torch.from_numpy(found), torch.from_numpy(np.eye(found.shape[1])[labels]))
    cost = float(shop.amounts(account.spent).mean())
    reward = np.average(smooth.numpy(), weights=weights) - cost_weight * cost
    if shop.preferences:
        reward += shop.mask.outlook(shop.joined(account.bought, account.repeats)).bonus.mean()
    accuracy = np.average(found.argmax(axis=1) == labels, weights=weights)
    return Standing(float(accuracy), cost, float(reward))
