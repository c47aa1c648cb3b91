"""Applies a trained model to one case, whose values are asked for one at a time."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error
from fsconstraints.rl.acquire.inference import TrainedModel
from fsconstraints.rl.acquire.records import Path
from fsconstraints.rl.acquire.schema import LISTS, is_missing
from fsconstraints.rl.acquire.trace import Acquisition, Purchase, Request, plain_value

_ONE = np.zeros(1, np.int64)
_MOST_ITEMS = 1_000_000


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
