"""The agent that proposes pipelines: from a portfolio, and by tabular Q-learning after Xu.

A state is the steps chosen so far. The only reward comes at the end: the least loss so far over
the pipeline's own. It runs from 0 to 1 on every table, so values carry over to another.
"""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.rl.automl.portfolio import Recommender
from fsconstraints.rl.automl.space import Pipeline, PipelineSpace, Preset, Steps
from fsconstraints.rl.automl.store import Run, WarmStart

DEFAULTS = (
    ("standard", "all", "ridge"),
    ("plain", "all", "lightgbm"),
    ("plain", "all", "extra_trees"),
    ("standard", "all", "kernel"),
    ("standard", "all", "logistic"),
    ("standard", "all", "network"),
)

_COLD, _WARM, _LEAST_EPSILON = 1.0, 0.3, 0.1
_FALLING = 0.7
"""The share of the budget over which exploration falls."""
_LEAST_RATE = 0.2
_TRIES = 30
_ONLY_PORTFOLIO = 12
"""After this many pipelines, the portfolio takes turns with Q-learning."""


class QTable:
    """The Q-values. `values[steps]` is the value of taking the last step after the others."""

    def __init__(self, paths: Sequence[Steps], start: Mapping[Steps, float]) -> None:
        self.open(paths)
        self.reset(start)

    def open(self, paths: Sequence[Steps]) -> None:
        """Allow only these paths, and mask every action that leads to none of them."""
        self.paths = list(paths)
        self.actions: dict[Steps, list[Steps]] = defaultdict(list)
        """For each state, those that its legal actions lead to."""
        for state in dict.fromkeys(p[: n + 1] for p in paths for n in range(len(p))):
            self.actions[state[:-1]].append(state)

    def reset(self, start: Mapping[Steps, float]) -> None:
        """Start from these values, each of which counts as one visit. Without any, all are 1."""
        unknown = statistics.median(start.values()) if start else 1.0
        self.values: dict[Steps, float] = defaultdict(lambda: unknown, start)
        self.visits = Counter(start.keys())

    def walk(self, epsilon: float, rng: np.random.Generator) -> Steps:
        """Choose a path, each step at random with probability `epsilon` and else greedily."""
        state: Steps = ()
        while actions := self.actions[state]:
            shuffled = [actions[i] for i in rng.permutation(len(actions))]
            explores = rng.random() < epsilon
            state = shuffled[0] if explores else max(shuffled, key=self.values.__getitem__)
        return state

    def learn(self, steps: Steps, reward: float) -> None:
        """Update the values from the last step to the first, so that one episode reaches all."""
        for state in (steps[:n] for n in range(len(steps), 0, -1)):
            following = (self.values[action] for action in self.actions[state])
            self.visits[state] += 1
            rate = max(_LEAST_RATE, 1 / self.visits[state])
            self.values[state] += rate * (max(following, default=reward) - self.values[state])


class PipelineAgent:
    """Proposes pipelines. It tries the `known` ones first, which did well on similar columns."""

    def __init__(
        self, space: PipelineSpace, seed: int, start: WarmStart, known: Sequence[Preset] = ()
    ) -> None:
        self.space, self.rng = space, np.random.default_rng(seed)
        self.table = QTable(space.paths(), {})
        self._start = start.values
        self.table.reset(self._adapted({}))
        self.losses: dict[Pipeline, float] = {}
        self.proposed: set[Pipeline] = set()
        self._seconds: dict[Pipeline, float] = {}
        self._presets = self._suited(start.presets)
        self._first_epsilon = _WARM if start.values else _COLD
        self.recommender = start.portfolio and Recommender(start.portfolio, start.weights, space)
        defaults: list[Preset] = [
            (steps, {}) for steps in (DEFAULTS[:2] if self.recommender else DEFAULTS)
        ]
        self._opening = self._suited([*known, *defaults, *start.own])

    def _suited(self, presets: Sequence[Preset]) -> list[Pipeline]:
        return [self.space.pipeline(*each) for each in presets if each[0] in self.table.paths]

    def run(self, meta: dict[str, float]) -> Run:
        """What this agent has learnt on a table with these meta-features."""
        earned = self.rewards().items()
        run = Run.of(meta, [((each.steps, dict(each.settings)), reward) for each, reward in earned])
        return replace(run, values={state: self.table.values[state] for state in run.values})

    def epsilon(self, used: float) -> float:
        """The chance of exploring, once this share of the time or evaluations has been used."""
        left = max(0.0, 1 - used / _FALLING)
        return _LEAST_EPSILON + (self._first_epsilon - _LEAST_EPSILON) * left

    def propose(self, used: float) -> Pipeline | None:
        """A pipeline that has not been tried, or None once every branch is exhausted."""
        pipeline = next((p for p in self._opening if p not in self.proposed), None)
        count = len(self.proposed)
        if pipeline is None and self.recommender and (count < _ONLY_PORTFOLIO or count % 2):
            pipeline = self.recommender.best(self.rewards(), self._seconds, self.proposed)
        while pipeline is None and self.table.paths:
            steps = self.table.walk(self.epsilon(used), self.rng)
            pipeline = next((p for p in self._settings(steps) if p not in self.proposed), None)
            if pipeline is None:
                self.table.open([path for path in self.table.paths if path != steps])
        if pipeline is not None:
            self.proposed.add(pipeline)
        return pipeline

    def observe(self, pipeline: Pipeline, loss: float, seconds: float = 0) -> None:
        """Record a loss. A new least loss changes every reward, so all episodes are replayed.

        `seconds` is 0 where no choice may depend on the clock.
        """
        self.proposed.add(pipeline)
        self.losses[pipeline], self._seconds[pipeline] = loss, seconds
        rewards = self.rewards()
        self.table.reset(self._adapted(rewards))
        for seen, reward in rewards.items():
            self.table.learn(seen.steps, reward)

    def _adapted(self, rewards: Mapping[Pipeline, float]) -> dict[Steps, float]:
        """Rescale the stored Q-values of each model by the rewards that it has earned here."""
        shown: dict[str, tuple[float, float]] = {}
        for pipeline, reward in rewards.items():
            if stored := self._start.get(pipeline.steps):
                shown[pipeline.model] = max(shown.get(pipeline.model, (0, 1)), (reward, stored))
        values: dict[Steps, float] = {}
        for steps in filter(self._start.__contains__, self.table.paths):
            reward, stored = shown.get(steps[-1], (1, 1))
            value = min(self._start[steps] * reward / stored, 1)
            for n in range(1, len(steps) + 1):
                values[steps[:n]] = max(values.get(steps[:n], 0), value)
        return values

    def rewards(self) -> dict[Pipeline, float]:
        """Each pipeline's reward: the least loss over its own, and 0 if it failed."""
        least = min(filter(math.isfinite, self.losses.values()), default=0) + 1e-300
        return {pipeline: least / (loss + 1e-300) for pipeline, loss in self.losses.items()}

    def _settings(self, steps: Steps) -> Iterator[Pipeline]:
        """What to try on this branch, in order of promise."""
        ranked = sorted(self.losses, key=self.losses.__getitem__)
        own = [pipeline for pipeline in ranked if pipeline.steps == steps]
        presets = [preset for preset in self._presets if preset.steps == steps]
        yield from presets[:2]
        if not own:
            alike = (dict(pipeline.settings) for pipeline in ranked if pipeline.model == steps[-1])
            yield self.space.pipeline(steps, next(alike, None))
        if self.rng.random() < 0.3:
            yield from presets
        centre = own[0] if own else self.space.pipeline(steps)
        yield from (self.space.near(centre, self.rng) for _ in range(_TRIES))
