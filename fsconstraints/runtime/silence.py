"""Silences libraries' warnings in one thread, and leaves the other threads' alone."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, cast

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
