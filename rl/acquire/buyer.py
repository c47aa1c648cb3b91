"""A trained model at work on new cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.table import Values
from fsconstraints.rl.acquire.agent import Agent, Record, probabilities
from fsconstraints.rl.acquire.cost_model import Shop
from fsconstraints.rl.acquire.episodes import Cells, Episodes
from fsconstraints.rl.acquire.records import (
    Given,
    Items,
    check_present,
    paths_to,
    rows_of,
    take_apart,
)
from fsconstraints.rl.acquire.tokens import Coder, tokenise
from fsconstraints.rl.acquire.trace import Acquisition, Purchase, plain_value
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.pytorch import isolated_torch

_CASES = 16_384


@dataclass(frozen=True, eq=False)
class Buyer:
    """Its agent is on the CPU and in double precision, so that no batch's rounding sways it."""

    shop: Shop
    coders: Sequence[Sequence[Coder]]
    classes: Values
    weights: Floats
    """How much each class counts."""
    agent: Agent

    def outcomes(self, cases: Given) -> tuple[Floats, Floats]:
        """Each case's class probabilities, and its cost."""
        chances, costs = [np.zeros((0, len(self.classes)))], [np.zeros(0)]
        for _, pool in self._pools(cases):
            chances.append(self._play(pool, lambda cells, prices: None))
            costs.append(self.shop.amounts(pool.account.spent))
        return np.concatenate(chances), np.concatenate(costs)

    def acquire(self, cases: Given) -> Iterator[Acquisition]:
        for levels, pool in self._pools(cases):
            yield from self._traced(levels, pool)

    def start(self, cases: Given) -> tuple[list[Items], Episodes]:
        levels = take_apart(self.shop.schema, cases, self.shop.unread)
        return levels, Episodes(self.shop, tokenise(self.coders, levels), np.arange(len(cases)))

    def purchases(self, levels: Sequence[Items], cells: Cells, prices: Ints) -> list[Purchase]:
        schema, costs = self.shop.schema, self.shop.amounts(prices).tolist()
        found: dict[int, Purchase] = {}
        for position, (level, items) in enumerate(zip(schema.levels, levels, strict=True)):
            here = np.flatnonzero(cells.level == position)
            for column in np.unique(cells.column[here]):
                at, field = here[cells.column[here] == column], level.fields[column]
                paths = paths_to(schema, levels, position, cells.row[at])
                values = map(plain_value, items.columns[column].iloc[cells.row[at]].tolist())
                for k, path, value in zip(at.tolist(), paths, values, strict=True):
                    way = (*path, *field.keys)
                    found[k] = Purchase(field.name, way, costs[k], field.kind == "list", value)
        return [found[k] for k in range(len(costs))]

    def conclusion(
        self, chances: Floats, cost: float, bought: Flags, purchases: Sequence[Purchase]
    ) -> Acquisition:
        classes: list[Any] = self.classes.tolist()
        return Acquisition(
            classes[chances.argmax()],
            dict(zip(classes, chances.tolist(), strict=True)),
            float(cost),
            self.shop.schema.catalog.numbered(np.flatnonzero(bought).tolist()),
            tuple(purchases),
        )

    def judged(self, pool: Episodes) -> Floats:
        """The class probabilities of finished episodes, whose sets have passed the plain check."""
        self.shop.check(pool.account.bought)
        return probabilities(self.agent.classifier, pool)

    def _pools(self, cases: Given) -> Iterator[tuple[list[Items], Episodes]]:
        check_present(self.shop.schema, cases, self.shop.unread)
        for first in range(0, len(cases), _CASES):
            yield self.start(rows_of(cases, np.arange(first, min(len(cases), first + _CASES))))

    def _play(self, pool: Episodes, record: Record) -> Floats:
        with isolated_torch():
            self.agent.play(pool, Clock(), record=record)
            return self.judged(pool)

    def _traced(self, levels: Sequence[Items], pool: Episodes) -> Iterator[Acquisition]:
        log: list[Ints] = []
        chances = self._play(pool, lambda cells, prices: log.append(np.array([*cells, prices])))
        *where, prices = np.hstack(log)
        cells, owners = Cells(*where), np.zeros_like(prices)
        for position, owner in enumerate(pool.owner):
            owners[cells.level == position] = owner[cells.row[cells.level == position]]
        traces: list[list[Purchase]] = [[] for _ in range(len(pool))]
        for owner, purchase in zip(owners, self.purchases(levels, cells, prices), strict=True):
            traces[owner].append(purchase)
        costs = self.shop.amounts(pool.account.spent)
        return map(self.conclusion, chances, costs, pool.account.bought, traces)
