"""Shows a line of progress, and silences libraries' warnings."""

from __future__ import annotations

import logging
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, cast

from fsconstraints.runtime.clock import Clock, progress

_WIDTH = 79
_QUIET_SECONDS = 2

Listener = Callable[[str], None]


_silenced: ContextVar[tuple[type[Warning], ...]] = ContextVar("silenced", default=())


class _InThisThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return issubclass(category, _silenced.get())


class _Silenced(Warning, metaclass=_InThisThread):
    """As a filter's category, it matches the warnings that the current thread has silenced."""


@contextmanager
def quietly(category: type[Warning] = Warning) -> Iterator[None]:
    """Ignore this thread's warnings.

    `warnings.catch_warnings` would silence every thread, and for good if two uses overlap.
    """
    entry, filters = ("ignore", None, _Silenced, None, 0), cast(list[Any], warnings.filters)
    token = _silenced.set((*_silenced.get(), category))
    filters.insert(0, entry)
    try:
        yield
    finally:
        _silenced.reset(token)
        with suppress(ValueError):
            filters.remove(entry)
        if warnings.filters is not filters:  # Another thread has put a copy in its place.
            with suppress(ValueError):
                cast(list[Any], warnings.filters).remove(entry)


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
