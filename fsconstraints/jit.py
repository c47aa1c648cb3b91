"""How numba kernels are compiled: once, into a cache, and never silently."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from fsconstraints.clock import progress

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use. Kernels release the GIL, so threads run them side by side."""
    try:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:  # No folder is writable, so there can be no cache.
        return cast(F, numba.njit(nogil=True, error_model="numpy")(function))


class _SayCompiling(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("fsconstraints") and not self.said:
            self.said = True
            progress.warning("Compiling kernels for this machine. Later runs skip this step.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _SayCompiling())
