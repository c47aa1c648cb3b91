"""A line of progress for a fit that a person is watching."""

from __future__ import annotations

import logging
import multiprocessing
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fsconstraints.clock import Clock, progress

_WIDTH = 79
_QUIET_SECONDS = 2


class _Line(logging.Handler):
    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock, self._shown = clock, False

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.clear()
            print(record.getMessage(), file=sys.stderr)
        elif self._clock.elapsed > _QUIET_SECONDS:
            self._show(f"{self._clock.elapsed:.0f} s: {record.getMessage()}")
            self._shown = True

    def clear(self) -> None:
        if self._shown:
            self._show("", end="\r")

    def _show(self, text: str, end: str = "") -> None:
        print(f"\r{text:{_WIDTH}.{_WIDTH}}", end=end, file=sys.stderr, flush=True)


@contextmanager
def showing(clock: Clock) -> Iterator[None]:
    """On a terminal or in a notebook, unless the user has set up logging themselves."""
    if progress.level or progress.hasHandlers() or not _is_watched():
        yield
        return
    line = _Line(clock)
    progress.addHandler(line)
    progress.setLevel(logging.INFO)
    try:
        yield
    finally:
        progress.setLevel(logging.NOTSET)
        progress.removeHandler(line)
        line.clear()


def _is_watched() -> bool:
    """Fits in a pool's workers would write over each other."""
    main = threading.current_thread() is threading.main_thread()
    screen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return main and screen and multiprocessing.parent_process() is None
