"""Keeps the exceptions of signal handlers out of a native solver's callbacks."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = tuple(map(int, signal.Signals))


@contextmanager
def exceptions_deferred(stop: Callable[[], None]) -> Iterator[None]:
    """If a signal handler raises within the block, call `stop`, and raise when the block ends.

    Python runs handlers in whatever code is running, and an exception in a solver's callback
    crashes the process. Ctrl-C raises one, and so do the time limits of Celery and pytest.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {n: handler for n in _SIGNALS if callable(handler := signal.getsignal(n))}
    raised: list[BaseException] = []
    deferring = True

    def guarded(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            if not deferring:
                raise
            raised.append(error)
            stop()

    try:
        for number in handlers:
            signal.signal(number, guarded)
        yield
    finally:
        try:
            for number, handler in handlers.items():
                if (current := signal.signal(number, handler)) is not guarded:
                    signal.signal(number, current)  # A handler has installed another one.
        finally:
            deferring = False
        if raised:
            raise raised[0]
