"""The labelled cases that are learnt from, and the pace of learning."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.rl.acquire.cost_model import Shop
from fsconstraints.rl.acquire.episodes import Episodes
from fsconstraints.rl.acquire.tokens import Tokens
from fsconstraints.runtime.clock import Clock

_POOL_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Lessons:
    shop: Shop
    tokens: Sequence[Tokens]
    labels: Ints
    weights: Floats
    """How much a right answer counts for each class. Their mean over the cases is 1."""
    train: Ints
    validation: Ints
    rng: np.random.Generator

    def episodes(self, cases: Ints) -> Episodes:
        return Episodes(self.shop, self.tokens, cases)

    def draw(self, n: int) -> Episodes:
        """Training cases, each as often as its weight says. Large records come fewer at a time."""
        chances = self.weights[self.labels[self.train]]
        return self.episodes(
            self.rng.choice(self.train, self.fitting(n), p=chances / chances.sum())
        )

    def fitting(self, n: int) -> int:
        cells = sum(len(level.cells) for level in self.tokens) / len(self.labels)
        return min(n, max(n // 16, int(_POOL_CELLS / cells)))

    def full_cost(self) -> float:
        """The mean cost of a training case if all that is not forbidden is bought."""
        shop, pool = self.shop, self.episodes(self.train)
        items = (np.count_nonzero(~blank) / len(pool) for blank in pool.blank)
        prices = (shop.amounts(shop.prices[level.numbers].sum()) for level in pool.levels)
        fees = shop.cost.constant + sum(term.weight for term in shop.cost.terms)
        return float(np.dot(list(items), list(prices)) + fees)

    def labels_of(self, pool: Episodes) -> Ints:
        return self.labels[pool.source[0]]


def paced(steps: int, clock: Clock) -> Iterator[float]:
    """The share done before each step. It counts steps alone, unless the time would not suffice."""
    start, seconds = clock.elapsed, clock.remaining
    for step in range(steps):
        late = 0 if math.isinf(seconds) else (clock.elapsed - start) / (seconds + 1e-9)
        share = max(step / steps, (late - 0.15) / 0.85)
        if share >= 1:
            return
        yield share
