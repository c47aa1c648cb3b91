"""Applies a trained model to batches of new cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.table import Values
from fsconstraints.rl.acquire.cost_model import CostModel
from fsconstraints.rl.acquire.episodes import Cells, Episodes, Recorder
from fsconstraints.rl.acquire.records import (
    Cases,
    Items,
    check_present,
    flatten,
    paths_to,
    rows_of,
)
from fsconstraints.rl.acquire.tokens import TokenEncoder, tokenise
from fsconstraints.rl.acquire.trace import Acquisition, Purchase, plain_value
from fsconstraints.runtime.clock import Clock

_CASES = 16_384


class Buyer(Protocol):
    """What buys fields and predicts: the stages of a table, or the neural agent."""

    @property
    def method(self) -> str: ...

    def decide(self, pool: Episodes, episodes: Ints) -> tuple[Ints, Cells]:
        """Return the episodes that go on, and the cell that each buys next."""

    def probabilities(self, pool: Episodes) -> Floats:
        """Return the class probabilities of finished episodes."""

    def running(self) -> AbstractContextManager[None]:
        """Return the context in which the other methods must be called."""


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """All that prediction needs: the cost model, the encoders, the classes and the agent.

    A neural agent is on the CPU and in double precision, so that a case's purchases do not depend
    on the rounding in its batch.
    """

    costs: CostModel
    encoders: Sequence[Sequence[TokenEncoder]]
    classes: Values
    weights: Floats
    """How much each class counts."""
    agent: Buyer

    def outcomes(self, cases: Cases) -> tuple[Floats, Floats]:
        """Return each case's class probabilities, and its cost."""
        chances, spent = [np.zeros((0, len(self.classes)))], [np.zeros(0)]
        for _, pool in self._pools(cases):
            chances.append(self._play(pool, lambda cells, prices: None))
            spent.append(self.costs.amounts(pool.account.spent))
        return np.concatenate(chances), np.concatenate(spent)

    def acquire(self, cases: Cases) -> list[Acquisition]:
        """Return each case's prediction together with its purchases."""
        return [each for batch in self._pools(cases) for each in self._traced(*batch)]

    def start(self, cases: Cases) -> tuple[list[Items], Episodes]:
        """Flatten and encode the cases, and start an episode for each."""
        levels = flatten(self.costs.schema, cases, self.costs.unread)
        return levels, Episodes(self.costs, tokenise(self.encoders, levels), np.arange(len(cases)))

    def purchases(self, levels: Sequence[Items], cells: Cells, prices: Ints) -> list[Purchase]:
        """Describe these cells as purchases, each with its path, cost and value."""
        schema, spent = self.costs.schema, self.costs.amounts(prices).tolist()
        found: dict[int, Purchase] = {}
        for position, (level, items) in enumerate(zip(schema.levels, levels, strict=True)):
            here = np.flatnonzero(cells.level == position)
            for column in np.unique(cells.column[here]):
                at, field = here[cells.column[here] == column], level.fields[column]
                paths = paths_to(schema, levels, position, cells.row[at])
                values = map(plain_value, items.columns[field].iloc[cells.row[at]].tolist())
                for k, path, value in zip(at.tolist(), paths, values, strict=True):
                    way = (*path, *field.keys)
                    found[k] = Purchase(field.name, way, spent[k], field.kind == "list", value)
        return [found[k] for k in range(len(spent))]

    def conclusion(
        self, chances: Floats, cost: float, bought: Flags, purchases: Sequence[Purchase]
    ) -> Acquisition:
        """Put together the result for one case."""
        classes: list[Any] = self.classes.tolist()
        return Acquisition(
            classes[chances.argmax()],
            dict(zip(classes, chances.tolist(), strict=True)),
            float(cost),
            self.costs.schema.catalog.numbered(np.flatnonzero(bought).tolist()),
            tuple(purchases),
        )

    def final_probabilities(self, pool: Episodes) -> Floats:
        """Check the finished episodes against the rules, and return their class probabilities."""
        self.costs.check(pool.account.bought)
        return self.agent.probabilities(pool)

    def _pools(self, cases: Cases) -> Iterator[tuple[list[Items], Episodes]]:
        check_present(self.costs.schema, cases, self.costs.unread)
        for first in range(0, len(cases), _CASES):
            yield self.start(rows_of(cases, np.arange(first, min(len(cases), first + _CASES))))

    def _play(self, pool: Episodes, record: Recorder) -> Floats:
        with self.agent.running():
            pool.play(self.agent.decide, Clock(), record)
            return self.final_probabilities(pool)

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
        spent = self.costs.amounts(pool.account.spent)
        return map(self.conclusion, chances, spent, pool.account.bought, traces)


@dataclass(frozen=True)
class Fit:
    """A trained model with its cost weight, and its accuracy and mean cost in validation."""

    model: TrainedModel
    weight: float
    accuracy: float
    cost: float
    hurried: bool
    """Whether the time limit cut the training short."""
