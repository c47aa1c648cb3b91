"""numba's compiler, with two changes that shorten the first run.

They override private methods, so `pyproject.toml` caps numba's version.
"""

from __future__ import annotations

import copy
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_STACK_SLOTS = 1 << 15


class KernelCompiler(Compiler):  # type: ignore[misc]
    """Compiles with room on Python's stack.

    CPython keeps its frames in chunks of 16 kB, and maps and unmaps one whenever a call crosses
    into it. If one of numba's inner loops lies on such a border, that takes seconds. A very large
    frame makes CPython map one chunk with room for all the calls below it.
    """

    def compile_extra(self, function: Any) -> Any:
        return super().compile_extra(function)

    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=_STACK_SLOTS)


class StepCompiler(Compiler):  # type: ignore[misc]
    """Compiles a step, a function that only kernels call, as far as LLVM's intermediate form.

    numba optimises every function and turns it into machine code, and does both again in each
    caller. This compiler leaves that work to the kernel at the top.
    """

    def compile_extra(self, function: Any) -> Any:
        codegen = copy.copy(self.state.targetctx.codegen())
        codegen.set_env = lambda *_: None  # It would write into the machine code.
        self.state.library = _LinkedOnly(codegen, function.__qualname__)
        return super().compile_extra(function)


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
