"""Numba's side of kernels and hooks. Importing this module loads the compiler."""

import contextlib
import warnings
from typing import Any

import filelock
import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaWarning
from numba.core.registry import CPUDispatcher
from numba.extending import overload_method

from islands import jit, population, rng
from islands.jit import Function, cache, intrinsics
from islands.jit.source import is_built_in, package_of
from islands.jit.translate import Translator, unique_name

_INTRINSICS = {
    jit.call: intrinsics.call,
    jit.frozen: intrinsics.frozen,
    jit.Apart: intrinsics.by_address,
    population.copy: intrinsics.copy,
    population.same: intrinsics.same,
}
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def _jit(function: Any) -> Any:
    """Users' code is checked and may allocate. Ours is neither, unless it wraps theirs."""
    options = {"boundscheck": package_of(function) != "islands", **_INNER}
    options["_nrt"] = not is_built_in(function.original)
    return numba.njit(**options | getattr(function, "jit_options", {}))(function)


_built_ins = Translator(_jit, _INTRINSICS)


def _add_rng_method(name: str, function: Any) -> None:
    @overload_method(numba.types.BaseNamedTuple, name, strict=False)
    def method(self: Any, *args: Any) -> Any:
        if self.instance_class is not rng.Rng:
            return None
        compiled = _built_ins(function)
        return lambda self, *args: compiled(self, *args)


for _method in rng.METHODS.items():
    _add_rng_method(*_method)


def _cached(function: Any, **options: Any) -> Any:
    """Return a dispatcher that keeps its machine code in our cache folder."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache.folder())
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    finally:
        numba.config.CACHE_DIR = usual
    dispatcher.__class__ = _SharedDispatcher
    return dispatcher


class _SharedDispatcher(CPUDispatcher):
    """Compiles under a file lock, so that the processes on a machine do the work once."""

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # a read-only cache is still worth reading
                stack.enter_context(filelock.FileLock(cache.folder() / f"{self.__name__}.lock"))
            with numba.core.event.install_listener("numba:compile", _Announcer()):
                return super().compile(signature)


class _Announcer(numba.core.event.Listener):
    def on_start(self, event: Any) -> None:
        cache.missed()

    def on_end(self, event: Any) -> None:
        pass


def compile_kernel(function: Any) -> Function:
    with global_compiler_lock:
        options = {"_nrt": False, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        options |= getattr(function, "jit_options", {})
        return _cached(_built_ins(function).py_func, **options)


def _entry(name: str, step: Any, kind: Any) -> Any:
    """Return `(a, b, c, address)` calling the step. Numba merges no call made with a star."""
    scope = {"__name__": __name__, "step": step, "unpack": intrinsics.unpacker(kind)}
    spelled = "".join(f", bound[{i}]" for i in range(len(kind)))
    source = f"def {name}(a, b, c, address):\n bound = unpack(address)\n step(a, b, c{spelled})"
    exec(compile(source, __file__, "exec"), scope)
    return scope[name]


class Compiler:
    """Compiles steps into hooks. Ours last as long as the process; users' as long as this."""

    _ours: dict[str, Any] = {}  # noqa: RUF012

    def __init__(self) -> None:
        self._translate = Translator(_jit, _INTRINSICS)
        self._theirs: dict[str, Any] = {}

    def address(self, step: Any, arguments: tuple[Any, ...], role: str) -> int:
        """Return the address of `step`, compiled for arguments of these types."""
        kind = numba.typeof(arguments)
        ours = is_built_in(step)
        name = unique_name(step, str(kind), "" if ours else role)
        known = self._ours if ours else self._theirs
        with global_compiler_lock:
            if name not in known:
                translate = _built_ins if ours else self._translate
                entry = _entry(name, translate(step if ours else jit.merged(step)), kind)
                dispatcher = (
                    _cached(entry, _nrt=False, **_INNER) if ours else numba.njit(**_INNER)(entry)
                )
                with warnings.catch_warnings(action="ignore", category=NumbaWarning):
                    dispatcher.compile(intrinsics.STEP)
                known[name] = dispatcher.overloads[intrinsics.STEP.args]
            code = known[name]
            return code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
