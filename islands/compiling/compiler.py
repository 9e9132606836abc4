"""Numba's side of kernels and hooks. Importing this module loads the compiler."""

import contextlib
import functools
import gc
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaWarning
from numba.core.registry import CPUDispatcher
from numba.extending import overload_method

from islands import compiling
from islands.compiling import Function, cache, intrinsics, linking, outcomes
from islands.compiling.digest import Identity
from islands.compiling.keys import Key, numba_is_altered
from islands.compiling.source import is_built_in, package_of
from islands.compiling.translate import Translator

_INTRINSICS = {
    compiling.call: intrinsics.call,
    compiling.succeeds: intrinsics.succeeds,
    compiling.frozen: intrinsics.frozen,
    compiling.number: intrinsics.number,
    compiling.copy: intrinsics.copy,
    compiling.same: intrinsics.same,
    **{function: function for function in outcomes.OVERLOADS},
}
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def _jit(function: Any) -> Any:
    """Users' code is checked and may allocate. Ours is neither, unless it wraps theirs."""
    options = {"boundscheck": package_of(function) != "islands", **_INNER}
    options["_nrt"] = not is_built_in(function.original)
    options |= getattr(function, "jit_options", {})
    return numba.njit(pipeline_class=linking.AsPart, **options)(function)


def translator() -> Translator:
    return Translator(_jit, _INTRINSICS)


_built_ins = translator()


@functools.cache
def _add_method(owner: type, name: str, function: Any) -> None:
    @overload_method(numba.types.BaseNamedTuple, name, strict=False)
    def method(self: Any, *args: Any) -> Any:
        if self.instance_class is not owner:
            return None
        compiled = _built_ins(function)
        return lambda self, *args: compiled(self, *args)


def _fetch(
    key: Key, build: Callable[[], Any], ours: bool, unchanged: Callable[[], bool] = lambda: True
) -> Any:
    """Return code from the cache, or build it. It is stored if its source is still `unchanged`."""
    if not (Key().exact and linking.can_store()):  # Numba's internals are not as we know them.
        return build()
    entry = cache.Entry(key.text, private=not ours)
    if code := _load(entry):
        return code
    with entry.locked():
        if code := _load(entry):  # Another process has just built it.
            return code
        if ours:
            cache.missed()
        code = build()
        if _is_portable(code) and unchanged():
            with contextlib.suppress(Exception):  # Pickling runs arbitrary code.
                entry.write(linking.dumps(code))
        return code


def _is_portable(code: Any) -> bool:
    """Whether it holds no address of a Python object."""
    return not getattr(code.library, "has_dynamic_globals", True)


def _load(entry: cache.Entry) -> Any:
    with contextlib.suppress(Exception):
        return (stored := entry.read()) and linking.loads(stored)


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and the garbage collector would keep going over them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _with_room_for_frames(function: Function, *arguments: Any) -> Any:
    """Call a function that recurses deeply, as Numba does through the functions that it compiles.

    CPython keeps frames in chunks of 16 kB, and maps and unmaps one at each call that crosses into
    the next. This frame claims just over half a megabyte, so it gets a chunk with as much to spare.
    """
    return function(*arguments)


_with_room_for_frames.__code__ = _with_room_for_frames.__code__.replace(co_stacksize=2**16)


def _build(function: Function, signature: Any, **options: Any) -> Any:
    for owner, methods in compiling.COMPILED_METHODS.items():
        for method in methods.items():
            _add_method(owner, *method)
    dispatcher = numba.njit(pipeline_class=linking.AsWhole, **options)(function)
    with warnings.catch_warnings(action="ignore", category=NumbaWarning), _no_collection():
        _with_room_for_frames(dispatcher.compile, signature)
    return next(iter(dispatcher.overloads.values()))


class _KernelDispatcher(CPUDispatcher):
    """Numba chooses among the versions of a kernel; they come from our cache."""

    def compile(self, arguments: Any) -> Any:
        function = self.py_func
        options = {"_nrt": False, "nogil": True, **_INNER, "no_cpython_wrapper": False}
        options |= getattr(function, "jit_options", {})

        def build() -> Any:
            return _build(_built_ins(function).py_func, arguments, **options)

        with global_compiler_lock:
            if arguments not in self.overloads:
                key = Key(Identity(function).text, arguments)
                self.add_overload(_fetch(key, build, ours=True))
            return self.overloads[arguments].entry_point


def compile_kernel(function: Any) -> Function:
    with global_compiler_lock:
        return _KernelDispatcher(function)


def _build_hook(step: Any, kind: Any, allocating: bool = False) -> Any:
    """Compile `(a, b, c, address)` calling the step. Numba merges no call made with a star."""
    scope = {"__name__": __name__, "step": step, "unpack": intrinsics.unpacker(kind)}
    integers = "abc"[: compiling.integers_taken(step, len(kind))]
    spelled = ", ".join([*integers, *(f"bound[{i}]" for i in range(len(kind)))])
    source = f"def hook(a, b, c, address):\n bound = unpack(address)\n step({spelled})"
    exec(compile(source, __file__, "exec"), scope)
    return _build(scope["hook"], intrinsics.STEP, _nrt=allocating, **_INNER)


def _outline(value: Any) -> object:
    """Tell types apart as `numba.typeof` does, which is too slow to ask for every island."""
    if isinstance(value, tuple):
        return type(value), *map(_outline, value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        return (
            type(value),
            value.dtype,
            value.ndim,
            flags.c_contiguous,
            flags.f_contiguous,
            flags.writeable,
        )
    return type(value)


def _type_of(arguments: tuple[Any, ...]) -> Any:
    if (outline := _outline(arguments)) not in _types:
        _types[outline] = numba.typeof(arguments)
    return _types[outline]


_types: dict[object, Any] = {}
_loaded: dict[str, Any] = {}  # By key. Numba never frees machine code, so none is loaded twice.


class Compiler:
    """Compiles one run's steps into hooks, or loads them."""

    def __init__(self) -> None:
        self._translate = translator()
        self._hooks: dict[Any, Any] = {}
        self._built: list[tuple[Any, Any, Key]] = []

    def address(self, step: Any, arguments: tuple[Any, ...], role: str) -> int:
        """Return the address of `step`, compiled for arguments of these types."""
        name = Identity(step).text, _outline(arguments), role
        with global_compiler_lock:
            if name not in self._hooks:
                fetch = self._ours if is_built_in(step) else self._theirs
                self._hooks[name] = fetch(step, _type_of(arguments))
            code = self._hooks[name]
            return code.library.get_pointer_to_function(code.fndesc.llvm_func_name)

    def _ours(self, step: Any, kind: Any) -> Any:
        key = Key(Identity(step).text, kind)
        if key.text not in _loaded:
            _loaded[key.text] = _fetch(key, lambda: _build_hook(_built_ins(step), kind), ours=True)
        return _loaded[key.text]

    def _theirs(self, step: Any, kind: Any) -> Any:
        step = self._translate(compiling.merged(step))
        key = Key(step, kind)

        def build() -> Any:
            self._built.append((step, kind, key))
            return _build_hook(step, kind, allocating=True)

        if not key.exact or numba_is_altered():
            return build()
        if key.text in _loaded:
            return _loaded[key.text]
        code = _fetch(key, build, ours=False, unchanged=self._unchanged)
        if _is_portable(code) and self._unchanged():
            _loaded[key.text] = code
        return code

    def _unchanged(self) -> bool:
        """Steps share compiled helpers, which hold each array as it was for the first of them."""
        return all(Key(step, kind).text == key.text for step, kind, key in self._built)
