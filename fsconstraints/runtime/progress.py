"""Passes the package's progress messages to a listener, or shows them on one line."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fsconstraints.runtime.clock import Clock, progress

_WIDTH = 79
_QUIET_SECONDS = 2

Listener = Callable[[str], None]


class _Relay(logging.Handler):
    def __init__(self, on_step: Listener, on_warning: Listener) -> None:
        super().__init__()
        self._on_step, self._on_warning = on_step, on_warning

    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        (self._on_warning if is_warning else self._on_step)(record.getMessage())


@contextmanager
def listening(on_step: Listener, on_warning: Listener) -> Iterator[None]:
    """Pass the package's progress messages and warnings to these functions."""
    handler, level = _Relay(on_step, on_warning), progress.level
    progress.addHandler(handler)
    progress.setLevel(logging.INFO)
    try:
        yield
    finally:
        progress.setLevel(level)
        progress.removeHandler(handler)


class _Line:
    """A line on standard error that each step overwrites. Short work never shows it."""

    def __init__(self) -> None:
        self._clock, self._shown = Clock(), False

    def step(self, text: str) -> None:
        if self._clock.elapsed > _QUIET_SECONDS:
            self._show(f"{self._clock.elapsed:.0f} s: {text}")
            self._shown = True

    def warn(self, text: str) -> None:
        self.clear()
        print(text, file=sys.stderr)

    def clear(self) -> None:
        if self._shown:
            self._show("", end="\r")

    def _show(self, text: str, end: str = "") -> None:
        print(f"\r{text:{_WIDTH}.{_WIDTH}}", end=end, file=sys.stderr, flush=True)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show progress on a terminal or in a notebook, unless the user has set up logging."""
    if progress.level or progress.hasHandlers() or not _is_watched():
        yield
        return
    line = _Line()
    try:
        with listening(line.step, line.warn):
            yield
    finally:
        line.clear()


def _is_watched() -> bool:
    """Whether there is a screen, and this is no pool's worker, as those would overwrite it."""
    import multiprocessing

    main = threading.current_thread() is threading.main_thread()
    screen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return main and screen and multiprocessing.parent_process() is None
