"""The baselines of Janisch et al., on our own network and training. Each gives (cost, accuracy)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import fsconstraints as fs
from benchmarks.acquire import Task
from fsconstraints.rl.acquire.agent import probabilities
from fsconstraints.rl.acquire.episodes import Episodes
from fsconstraints.rl.acquire.labels import class_numbers, labelled
from fsconstraints.rl.acquire.preparation import TrainingData
from fsconstraints.rl.acquire.records import flatten
from fsconstraints.rl.acquire.tokens import tokenise
from fsconstraints.rl.acquire.training import AgentTrainer
from fsconstraints.runtime.clock import Clock

Point = tuple[float, float]


class WholeLists(Episodes):
    """Buying a list, or anything in one, buys all that the record's own list holds."""

    def buy(self, episodes: Any, cells: Any) -> Any:
        top = [-1]
        for level in self.levels[1:]:
            top.append(top[level.parent] if level.parent else level.column)
        column = np.full(len(self), -1)
        column[episodes] = np.where(cells.level == 0, cells.column, np.array(top)[cells.level])
        before = self.account.spent[episodes]
        legal, _ = super().buy(episodes, cells)
        for position, level in enumerate(self.levels[1:], 1):
            owner = self.owner[position]
            rows = np.flatnonzero((column[owner] == top[position]) & ~self.blank[position])
            prices = ~self.known[position][rows] @ self.costs.prices[level.numbers]
            np.add.at(self.account.spent, owner[rows], prices)
            self.known[position][rows] = True
            self.account.bought[np.ix_(np.unique(owner[rows]), level.numbers)] = True
        return legal, self.account.spent[episodes] - before


class FlatData(TrainingData):
    def episodes(self, cases: Any) -> Episodes:
        return WholeLists(self.costs, self.tokens, cases)


class Bench:
    def __init__(self, task: Task, seed: int) -> None:
        model = fs.CostlyClassifier(**task.options)
        prepared = model._prepare(
            task.train, task.label, (task.validation, task.label), None, seed, Clock()
        )[0]
        self.data, self.encoders = prepared, prepared.encoders
        self.updates, self.seed = model.updates, seed
        test = labelled(task.test, task.label)
        self.tokens = tokenise(self.encoders, flatten(self.data.costs.schema, test.cases))
        self.labels = class_numbers(prepared.classes, test.y)

    def trainer(self, data: TrainingData, fill: Any = None) -> AgentTrainer:
        trainer = AgentTrainer(data, self.updates, "cpu", self.seed)
        trainer.pretrain(Clock(), fill)
        return trainer

    def tested(self, classifier: Any, fill: Any, kind: type[Episodes] = Episodes) -> Point:
        pool = kind(self.data.costs, self.tokens, np.arange(len(self.labels)))
        fill(pool)
        right = probabilities(classifier, pool).argmax(axis=1) == self.labels
        return float(pool.costs.amounts(pool.account.spent).mean()), float(right.mean())


def everything(pool: Episodes) -> None:
    for level, known, blank, owner in zip(
        pool.levels, pool.known, pool.blank, pool.owner, strict=True
    ):
        known[~blank] = True
        np.add.at(pool.account.spent, owner[~blank], pool.costs.prices[level.numbers].sum())


def full(task: Task, settings: Sequence[float], seed: int) -> Iterator[Point]:
    bench = Bench(task, seed)
    yield bench.tested(bench.trainer(bench.data, everything).classifier, everything)


def random(task: Task, shares: Sequence[float], seed: int) -> Iterator[Point]:
    bench, rng = Bench(task, seed), np.random.default_rng(seed)
    for share in shares:
        budget = share * bench.data.full_cost() * float(bench.data.costs.scale)

        def fill(pool: Episodes, budget: float = budget) -> None:
            buy_at_random(pool, budget, rng)

        yield bench.tested(bench.trainer(bench.data, fill).classifier, fill)


def buy_at_random(pool: Episodes, budget: float, rng: np.random.Generator) -> None:
    """Each cell is bought a random while after it comes into view, until the budget is reached."""
    times, prices, owners = [], [], []
    for position, level in enumerate(pool.levels):
        shape = pool.known[position].shape
        price = pool.costs.prices[level.numbers] * ~pool.blank[position][:, None]
        time = rng.exponential(size=shape) * (price > 0)
        if position:
            opened = times[level.parent][:, level.column]
            time += np.repeat(opened, np.diff(pool.starts[position]))[:, None]
        times.append(np.where(pool.blank[position][:, None], np.inf, time))
        prices.append(price.ravel())
        owners.append(np.repeat(pool.owner[position], shape[1]))
    time, price, owner = (np.concatenate([x.ravel() for x in xs]) for xs in (times, prices, owners))
    order = np.argsort(owner + np.minimum(time, 99) / 100, kind="stable")
    time, price, owner = time[order], price[order], owner[order]
    before = np.cumsum(price) - price
    bought = (before - before[np.searchsorted(owner, owner)] < budget) & (price > 0)
    last = np.zeros(len(pool))
    np.maximum.at(last, owner[bought], time[bought])
    np.add.at(pool.account.spent, owner[bought], price[bought])
    for known, own, episodes in zip(pool.known, times, pool.owner, strict=True):
        known[:] = own <= last[episodes, None]


def flat(task: Task, weights: Sequence[float], seed: int) -> Iterator[Point]:
    bench = Bench(task, seed)
    trainer = bench.trainer(FlatData(**vars(bench.data)))
    for weight in weights:
        agent, _ = trainer.train(weight, Clock())
        yield bench.tested(
            agent.classifier, lambda pool, a=agent: a.play(pool, Clock()), WholeLists
        )
