"""Time limits and progress messages."""

from __future__ import annotations

import logging
import math
import numbers
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from fsconstraints.core.errors import Error, OutOfTime

T = TypeVar("T")

progress = logging.getLogger("fsconstraints")
"""INFO says what is being worked on. WARNING says why a step takes unusually long."""


class Clock:
    """A deadline. `None` seconds means no limit."""

    def __init__(self, seconds: float | None = None) -> None:
        if seconds is not None and not (isinstance(seconds, numbers.Real) and seconds > 0):
            raise Error(f"The time limit must be a positive number of seconds, not {seconds!r}.")
        self._start = time.perf_counter()
        self._end = math.inf if seconds is None else self._start + seconds

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.perf_counter())

    @property
    def expired(self) -> bool:
        return time.perf_counter() >= self._end

    def share(self, fraction: float = 1.0, at_most: float = math.inf) -> Clock:
        """A clock that ends after this fraction of the remaining time, or `at_most` seconds."""
        part = Clock()
        part._end = part._start + min(max(0.0, self._end - part._start) * fraction, at_most)
        return part

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Pause the clock: the time spent in the block does not count against the limit."""
        start = time.perf_counter()
        yield
        self._end += time.perf_counter() - start

    def check(self) -> None:
        """Raise `OutOfTime` if the deadline has passed."""
        if self.expired:
            raise OutOfTime("The time limit passed before there was an answer. Allow more time.")

    def watching(self, items: Iterable[T]) -> Iterator[T]:
        """The items one by one. Raises `OutOfTime` as soon as the deadline has passed."""
        for item in items:
            if time.perf_counter() >= self._end:
                self.check()
            yield item
