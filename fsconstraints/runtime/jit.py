"""Decorators that compile numba kernels into a cache, with a message when they do."""

from __future__ import annotations

import functools
import hashlib
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.types.misc import unliteral

from fsconstraints.core import __version__
from fsconstraints.core.errors import OutOfTime
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.runtime.compilers import KernelCompiler, StepCompiler
from fsconstraints.runtime.parallel import cores
from fsconstraints.runtime.processes import ChildProcess
from fsconstraints.runtime.references import by_reference, by_value

F = TypeVar("F", bound=Callable[..., Any])

_SECONDS_FOR_THE_CHILD = 20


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
    """A numeric kernel that only other kernels call. LLVM decides whether to inline it."""
    return _step(function, fastmath={"reassoc", "contract"}, forceinline=False)


def inlined_step(function: F) -> F:
    """A small step that is pasted into each caller, and so takes on that caller's options."""
    return cast(F, numba.njit(inline="always")(function))


def _step(function: F, **options: object) -> F:
    lean = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiler = numba.njit(error_model="numpy", pipeline_class=StepCompiler, **lean, **options)
    # Without `unliteral`, numba would compile the step again for each constant that it is passed.
    return cast(F, _taking(compiler(function), lambda kind: by_reference(unliteral(kind))))


def _taking(compiled: Any, convert: Callable[[Any], Any]) -> Any:
    """Make compiled callers convert the type of each argument."""
    if numba.extending.is_jitted(compiled):
        typed = compiled.get_call_template
        compiled.get_call_template = lambda kinds, named: typed(tuple(map(convert, kinds)), named)
    return compiled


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
    compiler = functools.partial(
        numba.njit, nogil=True, error_model="numpy", pipeline_class=KernelCompiler, **options
    )
    try:
        return cast(F, _taking(compiler(cache=True)(function), by_value))
    except RuntimeError:  # No folder is writable, so there can be no cache.
        _notice.has_cache = False
        return cast(F, _taking(compiler()(function), by_value))


@contextmanager
def child_compiling(module: str) -> Iterator[None]:
    """If the block compiles a kernel, let a child process compile others into the cache meanwhile.

    The child runs `serve` of `module`, which takes one message and replies when it is done. The
    block's end waits for that. Whatever the child fails to compile is compiled on first use.
    """
    starter = _ChildStarter(module)
    try:
        with event.install_listener("numba:compile", starter):
            yield
        if starter.child is not None:
            with suppress(EOFError, OutOfTime):
                starter.child.receive(Clock(_SECONDS_FOR_THE_CHILD))
    finally:
        if starter.child is not None:
            starter.child.kill()


class _OnFirstCompile(event.Listener):  # type: ignore[misc]
    """Calls `act` when numba first starts to compile one of this package's kernels."""

    _acted = False

    def act(self) -> None:
        raise NotImplementedError

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("fsconstraints") and not self._acted:
            self._acted = True
            self.act()

    def on_end(self, compilation: Any) -> None:
        pass


class _Notice(_OnFirstCompile):
    has_cache = True

    def act(self) -> None:
        outlook = "Each is compiled once, when it is first needed."
        if not self.has_cache:
            outlook = "No folder is writable, so every run has to. Set NUMBA_CACHE_DIR."
        progress.warning("Compiling kernels for this machine. %s", outlook)


class _ChildStarter(_OnFirstCompile):
    def __init__(self, module: str) -> None:
        self._module = module
        self.child: ChildProcess | None = None

    def act(self) -> None:
        in_a_pool = multiprocessing.parent_process() is not None  # Its workers fill the cores.
        if _notice.has_cache and cores() > 1 and not in_a_pool:
            with suppress(OSError):
                self.child = ChildProcess(self._module, NUMBA_CACHE_DIR=numba.config.CACHE_DIR)
                self.child.send(None)


_notice = _Notice()
event.register("numba:compile", _notice)
