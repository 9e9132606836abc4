"""Machine code: how it is put together, and how it is turned into bytes and back."""

import contextlib
import functools
import io
import itertools
import os
import pickle
import uuid
import weakref
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import compiler, environment, serialize
from numba.core.bytecode import FunctionIdentity
from numba.core.codegen import JITCodeLibrary, RuntimeLinker
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_FIRST_NUMBER = 2**32


def _number_functions_uniquely() -> None:
    """Code is linked by names that hold a serial number, which every process would start at 1."""
    FunctionIdentity._unique_ids = itertools.count(_FIRST_NUMBER + (uuid.uuid4().int >> 64))


_number_functions_uniquely()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_number_functions_uniquely)


class _Part(JITCodeLibrary):
    """A callee. Numba would optimise and assemble it alone, then again within each caller."""

    codegen = SimpleNamespace(set_env=lambda name, env: None)

    def _optimize_functions(self, module: Any) -> None:
        """Numba would set up LLVM's passes even for each function that is only declared."""
        defined = [function for function in module.functions if not function.is_declaration]
        module.data_layout = self._codegen._data_layout
        super()._optimize_functions(SimpleNamespace(functions=defined))

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Whole(JITCodeLibrary):
    """An entry point with all its parts."""

    def _optimize_final_module(self) -> None:
        # Functions that call each other do so through pointers, which a load would leave unset.
        module = self._final_module
        while pointer := next(filter(_is_unset_pointer, module.global_variables), None):
            name = pointer.name.removeprefix(RuntimeLinker.PREFIX)
            module.link_in(_pointer_to(name))
            module.link_in(_parts[name]._get_module_for_linking(), preserve=True)
        super()._optimize_final_module()


def _is_unset_pointer(variable: Any) -> bool:
    return variable.is_declaration and variable.name.startswith(RuntimeLinker.PREFIX)


def _pointer_to(name: str) -> Any:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), ()), name)
    pointer = ir.GlobalVariable(module, function.type, RuntimeLinker.PREFIX + name)
    pointer.initializer = function
    return llvm.parse_assembly(str(module))


_parts: weakref.WeakValueDictionary[str, _Part] = weakref.WeakValueDictionary()


class _Pipeline(compiler.Compiler):
    """Built-in code gets fewer passes than Numba's own, and users' code gets more."""

    def define_pipelines(self) -> list[Any]:
        if not self.state.flags.nrt:
            from islands.compiling.lean import lean_passes

            return [lean_passes(self.state)]
        (manager,) = super().define_pipelines()
        if self.state.flags.boundscheck:  # That flag marks a user's code.
            from islands.compiling.faithful.pipeline import make_faithful

            make_faithful(manager)
            self.state.typingctx.refresh()  # That import has added to what Numba knows.
        return [manager]


class AsPart(_Pipeline):
    """The pipeline for a function that only compiled code calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Part(self.state.targetctx.codegen(), function.__name__)
        code = super().compile_extra(function)
        _parts[code.fndesc.llvm_func_name] = code.library
        return code


class AsWhole(_Pipeline):
    """The pipeline for a kernel or a hook."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        code = super().compile_extra(function)
        environments = code._find_referenced_environments()  # A call of `print` needs its caller's.
        for env in environments:
            code.codegen.set_env(env.env_name, env)
        return code._replace(referenced_envs=environments)  # They must outlive the parts.


class _Pickler(serialize.NumbaPickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, environment.Environment):
            # Unpickling it would import its module, even a user's.
            return environment._rebuild_env, (__name__, value.consts, value.env_name)
        return super().reducer_override(value)


@functools.cache
def can_store() -> bool:
    """Whether this Numba numbers functions as we set it to. If not, loaded code could collide.

    Any other difference makes `dumps` or `loads` fail, and the code is then compiled afresh.
    """
    with contextlib.suppress(AttributeError, TypeError):
        return FunctionIdentity.from_function(dumps).unique_id >= _FIRST_NUMBER
    return False


def dumps(code: Any) -> bytes:
    _Pickler(stream := io.BytesIO()).dump(code._replace(type_annotation=None)._reduce())
    return stream.getvalue()


def loads(stored: bytes) -> Any:
    """Load code without importing Numba's implementations, which takes longer than all the rest."""
    context = cpu_target.target_context
    rtsys.initialize(context)
    if b"_numba_hashsecret" in stored:  # Those imports define no other symbols.
        context.refresh()
    return compiler.CompileResult._rebuild(context, *pickle.loads(stored))
