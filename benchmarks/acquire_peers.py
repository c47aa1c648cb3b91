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
from fsconstraints.rl.acquire.lessons import Lessons
from fsconstraints.rl.acquire.records import take_apart
from fsconstraints.rl.acquire.tokens import tokenise
from fsconstraints.rl.acquire.training import Course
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
            prices = ~self.known[position][rows] @ self.shop.prices[level.numbers]
            np.add.at(self.account.spent, owner[rows], prices)
            self.known[position][rows] = True
            self.account.bought[np.ix_(np.unique(owner[rows]), level.numbers)] = True
        return legal, self.account.spent[episodes] - before


class FlatLessons(Lessons):
    def episodes(self, cases: Any) -> Episodes:
        return WholeLists(self.shop, self.tokens, cases)


class Bench:
    def __init__(self, data: Task, seed: int) -> None:
        model = fs.CostlyClassifier(**data.options)
        prepared = model._prepare(
            data.train, data.label, (data.validation, data.label), None, seed, Clock()
        )[0]
        self.lessons, self.coders = prepared.lessons, prepared.coders
        self.updates, self.seed = model.updates, seed
        test = labelled(data.test, data.label)
        self.tokens = tokenise(self.coders, take_apart(self.lessons.shop.schema, test.cases))
        self.labels = class_numbers(prepared.classes, test.y)

    def course(self, lessons: Lessons, fill: Any = None) -> Course:
        course = Course(lessons, self.coders, self.updates, "cpu", self.seed)
        course.pretrain(Clock(), fill)
        return course

    def tested(self, classifier: Any, fill: Any, kind: type[Episodes] = Episodes) -> Point:
        pool = kind(self.lessons.shop, self.tokens, np.arange(len(self.labels)))
        fill(pool)
        right = probabilities(classifier, pool).argmax(axis=1) == self.labels
        return float(pool.shop.amounts(pool.account.spent).mean()), float(right.mean())


def everything(pool: Episodes) -> None:
    for level, known, blank, owner in zip(
        pool.levels, pool.known, pool.blank, pool.owner, strict=True
    ):
        known[~blank] = True
        np.add.at(pool.account.spent, owner[~blank], pool.shop.prices[level.numbers].sum())


def full(data: Task, settings: Sequence[float], seed: int) -> Iterator[Point]:
    bench = Bench(data, seed)
    yield bench.tested(bench.course(bench.lessons, everything).classifier, everything)


def random(data: Task, shares: Sequence[float], seed: int) -> Iterator[Point]:
    bench, rng = Bench(data, seed), np.random.default_rng(seed)
    for share in shares:
        budget = share * bench.lessons.full_cost() * float(bench.lessons.shop.scale)

        def fill(pool: Episodes, budget: float = budget) -> None:
            buy_at_random(pool, budget, rng)

        yield bench.tested(bench.course(bench.lessons, fill).classifier, fill)


def buy_at_random(pool: Episodes, budget: float, rng: np.random.Generator) -> None:
    """Each cell is bought a random while after it comes into view, until the budget is reached."""
    times, prices, owners = [], [], []
    for position, level in enumerate(pool.levels):
        shape = pool.known[position].shape
        price = pool.shop.prices[level.numbers] * ~pool.blank[position][:, None]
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


def flat(data: Task, weights: Sequence[float], seed: int) -> Iterator[Point]:
    bench = Bench(data, seed)
    course = bench.course(FlatLessons(**vars(bench.lessons)))
    for weight in weights:
        agent, _ = course.train(weight, Clock())
        yield bench.tested(
            agent.classifier, lambda pool, a=agent: a.play(pool, Clock()), WholeLists
        )
