"""A numba compiler for steps, which are functions that only kernels call.

numba optimises every function and turns it into machine code, and does both again in each caller.
A step that is nested four deep would be compiled five times. This compiler leaves that work to the
kernel at the top. It overrides private methods, so `pyproject.toml` caps numba's version.
"""

from __future__ import annotations

import copy
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class StepCompiler(Compiler):  # type: ignore[misc]
    """Compiles a function as far as LLVM's intermediate form, which its callers link in."""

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
