"""Decorators that compile numba kernels into a cache, with a message when they do."""

from __future__ import annotations

import functools
import hashlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from fsconstraints.core import __version__
from fsconstraints.runtime.clock import progress
from fsconstraints.runtime.steps import StepCompiler

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use. Kernels release the GIL, so threads run them side by side."""
    return _compile(function)


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be added in any fixed order, so that they use vector instructions."""
    return _compile(function, fastmath={"reassoc"})


def lean_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to its many arrays."""
    return _compile(function, _nrt=False, no_cfunc_wrapper=True)


def lean_step(function: F) -> F:
    """A lean kernel that only other kernels call, and which is compiled as a part of them."""
    return _step(function, forceinline=True)


def numeric_kernel(function: F) -> F:
    """A lean kernel whose sums may be added in any fixed order, and fused with their products."""
    return _compile(function, _nrt=False, no_cfunc_wrapper=True, fastmath={"reassoc", "contract"})


def numeric_step(function: F) -> F:
    """A numeric kernel that only other kernels call."""
    return _step(function, fastmath={"reassoc", "contract"})


def inlined_step(function: F) -> F:
    """A step that is pasted into its caller.

    Each function is optimised again with everything that it calls, so flat kernels compile faster.
    """
    return cast(F, numba.njit(inline="always")(function))


def _step(function: F, **options: object) -> F:
    lean = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiler = numba.njit(error_model="numpy", pipeline_class=StepCompiler, **lean, **options)
    return cast(F, compiler(function))


@functools.cache
def _source_digest(name: str) -> str:
    """A digest of a module's source, and of the constants, tuples and kernels that it imports."""
    module: Any = sys.modules[name]
    digest = hashlib.sha256(__version__.encode() + module.__loader__.get_data(module.__file__))
    for key, value in list(vars(module).items()):
        is_tuple = isinstance(value, type) and issubclass(value, tuple)
        if isinstance(value, int | float) and key.isupper():
            digest.update(repr(value).encode())
        elif isinstance(value, ModuleType) and value.__name__.startswith("fsconstraints."):
            digest.update(_source_digest(value.__name__).encode())
        elif (is_tuple or numba.extending.is_jitted(value)) and value.__module__ != name:
            digest.update(_source_digest(value.__module__).encode())
    return digest.hexdigest()[:10]


def _compile(function: F, **options: object) -> F:
    # numba names the cache after the function. It would unpickle an old index before checking it,
    # and it does not notice a change in another file.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    compiler = functools.partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return cast(F, compiler(cache=True)(function))
    except RuntimeError:  # No folder is writable, so there can be no cache.
        _SayCompiling.outlook = "No folder is writable, so every run has to. Set NUMBA_CACHE_DIR."
        return cast(F, compiler()(function))


class _SayCompiling(event.Listener):  # type: ignore[misc]
    said = False
    outlook = "Each is compiled once, when it is first needed."

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("fsconstraints") and not self.said:
            self.said = True
            progress.warning("Compiling kernels for this machine. %s", self.outlook)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _SayCompiling())
