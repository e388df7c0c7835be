"""Compiling a function only as part of the kernels that call it.

numba would optimise each function and make machine code for it, along with all that it calls, at every level of
the call tree. Only the kernel's copy ever runs, and the rest is most of the time that a first run waits.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    codegen = SimpleNamespace(set_env=lambda _name, _environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, _name: str) -> int:
        self._ensure_finalized()
        return 0


class LinkOnlyCompiler(Compiler):  # type: ignore[misc]
    """numba's usual pipeline, stopping short of machine code."""

    def __init__(self, typing: Any, target: Any, _library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkOnlyLibrary(target.codegen(), "part of a kernel"), *rest)
