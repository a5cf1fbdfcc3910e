"""numba's compiler, without the work that it would repeat or that kernels do not need.

numba would optimise a function and make machine code of it, and do both again within each caller,
at every level. Here that happens once, in the kernel. This relies on numba's internals.
"""

from typing import Any

from numba.core import codegen, compiler, registry
from numba.core.types.misc import unliteral


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Optimized(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class StepCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        return super().compile_extra(function)


class StepDispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """A constant argument would get a version of its own, which LLVM can make for less."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)

    def add_overload(self, compiled: Any) -> None:
        """Python cannot call it, but callers find its code by its entry point."""
        key = object()
        self.targetctx.insert_user_function(key, compiled.fndesc, [compiled.library])
        self.overloads[tuple(compiled.signature.args)] = compiled._replace(entry_point=key)


class _Optimized(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """Without the first round, which is for the reference counts that kernels do not have."""
        passes, builder = self._codegen._module_pass_manager(opt=2)  # 3 is no faster to run
        passes.run(self._final_module, builder)


class _LinkedOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """The kernel's own optimisation covers it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
