"""Applies a trained model to new cases: in batches, or one value at a time."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.core.errors import Error, whole
from fsconstraints.data.table import Values
from fsconstraints.rl.acquire.cost_model import CostModel
from fsconstraints.rl.acquire.episodes import Cells, Episodes, Recorder
from fsconstraints.rl.acquire.records import (
    Cases,
    Items,
    Path,
    check_present,
    flatten,
    paths_to,
    rows_of,
)
from fsconstraints.rl.acquire.schema import LISTS, is_missing
from fsconstraints.rl.acquire.tokens import TokenEncoder, tokenise
from fsconstraints.rl.acquire.trace import Acquisition, Purchase, Request, plain_value
from fsconstraints.runtime.clock import Clock

_CASES = 16_384
_ONE = np.zeros(1, np.int64)
_MOST_ITEMS = 1_000_000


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


class Session:
    """The purchases for one case, made step by step. `CostlyClassifier.start` returns it.

    Iterating gives each request in turn. Answer it with `give` before asking for the next. A
    session can be pickled, so a case can wait for a slow result in another process.

    Attributes
    ----------
    request : Request or None
        What to find out next.
    result : Acquisition
        The prediction, once nothing more is asked for.
    """

    def __init__(self, trained: TrainedModel) -> None:
        self._trained = trained
        self._record: dict[str, Any] = {}
        self._levels, self._pool = trained.start([self._record])
        self._waiting: deque[Purchase] = deque()
        self._purchases: list[Purchase] = []
        self._advance()

    @property
    def request(self) -> Request | None:
        """What to find out next, or None when the model knows enough."""
        if not self._waiting:
            return None
        first = self._waiting[0]
        return Request(first.field, first.path, first.cost, first.is_list)

    def give(self, value: Any) -> None:
        """Answer the current request.

        Parameters
        ----------
        value : object
            The value, or None if it is missing. For a list, give its number of items.
        """
        if not self._waiting:
            raise Error("Nothing more is asked for. Read the result.")
        wanted, value = self._waiting[0], plain_value(value)
        if wanted.is_list:
            value = _length(value, wanted)
        record = copy.deepcopy(self._record)
        _put(record, wanted.path, [None] * value if wanted.is_list else value)
        self._encode(record)
        self._purchases.append(replace(self._waiting.popleft(), value=value))
        self._advance()

    @property
    def result(self) -> Acquisition:
        """The prediction and the purchases. It raises an error while a request is open."""
        if self._waiting:
            raise Error(
                f"The model still asks for {self.request}. Give it, or None if it is missing."
            )
        trained, account = self._trained, self._pool.account
        with trained.agent.running():
            chances = trained.final_probabilities(self._pool)[0]
        cost = trained.costs.amounts(account.spent)[0]
        return trained.conclusion(chances, cost, account.bought[0], self._purchases)

    def __iter__(self) -> Iterator[Request]:
        while (request := self.request) is not None:
            n_answered = len(self._purchases)
            yield request
            if len(self._purchases) == n_answered:
                raise Error(f"Give the value of {request} before asking for the next.")

    def _encode(self, record: dict[str, Any]) -> None:
        """Carry the state over to the fuller record, in which a list may have gained items."""
        levels, pool = self._trained.start([record])
        old, rows = self._pool, [_ONE]
        for position, level in enumerate(pool.levels):
            if position:
                counts = np.diff(old.starts[position])
                shifts = pool.starts[position][rows[level.parent]] - old.starts[position][:-1]
                rows.append(np.arange(counts.sum()) + np.repeat(shifts, counts))
            pool.known[position][rows[position]] = old.known[position]
        pool.account = old.account
        self._record, self._levels, self._pool = record, levels, pool

    def _advance(self) -> None:
        """Let the policy act until it needs a value from the user, or stops."""
        trained, pool = self._trained, self._pool
        while not self._waiting:
            for shown in pool.reveal(_ONE):
                self._waiting += trained.purchases(self._levels, shown, np.zeros_like(shown.row))
            if self._waiting:
                return
            with trained.agent.running():
                going, cells = trained.agent.decide(pool, _ONE)
            if not len(going):
                return
            legal, prices = pool.buy(going, cells)
            if legal[0]:  # An empty list has no value to ask for.
                blank = pool.blank[cells.level[0]][cells.row[0]]
                queue = self._purchases if blank else self._waiting
                queue.extend(trained.purchases(self._levels, cells, prices))


def _length(value: Any, wanted: Request) -> int:
    if isinstance(value, LISTS):
        return len(value)
    length = 0 if is_missing(value) else whole(f"The number of items in {wanted}", value, 0)
    if length > _MOST_ITEMS:
        raise Error(f"{wanted} is a list. Give its number of items, at most {_MOST_ITEMS:,}.")
    return length


def _put(record: Any, path: Path, value: Any) -> None:
    for step in path[:-1]:
        if (record.get(step) if isinstance(step, str) else record[step]) is None:
            record[step] = {}
        record = record[step]
    record[path[-1]] = value
