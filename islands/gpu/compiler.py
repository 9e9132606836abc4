"""numba-cuda's side of kernels: plain functions become device functions, cached on disk."""

import contextlib
import functools
import importlib
import operator
import pickle
import uuid
from collections.abc import Callable
from types import FunctionType
from typing import Any
from unittest.mock import patch

import numba
import numba_cuda
import numpy as np
from numba import cuda

from islands import compiling
from islands.compiling import Function, cache, intrinsics, outcomes
from islands.compiling.compiler import translator as cpu_translator
from islands.compiling.digest import Digest, Identity
from islands.compiling.keys import Key, numba_is_altered
from islands.compiling.source import is_built_in, names_in
from islands.compiling.translate import Translator
from islands.core import rng
from islands.evaluation.user_code import parts_of

SIMULATED = bool(numba.config.ENABLE_CUDASIM)


def rebound(step: Any, **names: Any) -> Function:
    """Return a function, calling these in place of its globals of the same names."""
    function = FunctionType(step.__code__, step.__globals__ | names, None, step.__defaults__)
    function.__qualname__ += "_rebound"  # Its digest then differs from the original's.
    return function


def use_heap(heap: np.ndarray) -> None:
    """Stands for `heap.use_heap`. In the simulator, NumPy makes the arrays."""


def _device_function(function: Any) -> Any:
    if SIMULATED:
        return cuda.jit(function, device=True) if "cuda" in names_in(function) else function
    # Inlined, arrays have constant lengths and are known to be in shared memory.
    return cuda.jit(function, device=True, forceinline=True)


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    """A thread has no vectors to compare, so it leaves at the first word that differs."""
    i = 0
    while i < len(a) and a[i] == b[i]:
        i += 1
    return i == len(a)


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """A read may not pass a write, so it reads four items first, and waits once for them all."""
    whole = len(source) & -4
    for i in range(0, whole, 4):
        a, b, c, d = source[i], source[i + 1], source[i + 2], source[i + 3]
        target[i], target[i + 1], target[i + 2], target[i + 3] = a, b, c, d
    for i in range(whole, len(source)):
        target[i] = source[i]


def _unchanged(array: np.ndarray) -> np.ndarray:
    """For `frozen`: code that writes to the array has already failed to compile for the CPU."""
    return array


def _number(value: Any) -> float:
    return float(np.ravel(value)[0])


def _compiled_number(value: Any) -> Any:
    if isinstance(value, numba.types.Array):
        return lambda value: float(value.item())
    if isinstance(value, numba.types.BaseTuple):
        return lambda value: float(value[0])
    return lambda value: float(value)


def _add_rng_method(name: str, function: Any) -> None:
    @extending.overload_method(numba.types.BaseNamedTuple, name, strict=False, target="cuda")
    def method(self: Any, *args: Any) -> Any:
        if self.instance_class is not rng.Rng:
            return None
        compiled = _built_ins(function)
        return lambda self, *args: compiled(self, *args)


_simple: Any = Translator(_device_function)
_OWN: dict[Any, Any] = {
    compiling.copy: _simple(_copy),
    compiling.same: _simple(_same),
    compiling.frozen: _simple(_unchanged),
    compiling.number: _number,
}
if SIMULATED:  # The simulator runs everything as Python.
    _OWN |= {compiling.floats: np.ravel, compiling.as_outcome: parts_of}
else:
    # As it is imported, numba-cuda's code for arrays names an alias that NumPy 2.5 removed.
    with patch.object(np, "row_stack", np.vstack, create=True):
        importlib.import_module("numba.cuda.np.arrayobj")

    from cuda.core import LaunchConfig, launch
    from numba.cuda import extending

    from islands.gpu import heap, placed, target

    _OWN |= {
        compiling.call: placed.call,
        use_heap: heap.use_heap,
        **{function: function for function in outcomes.OVERLOADS},
    }
    for _function, _forms in {
        operator.getitem: intrinsics.item_by_name,
        _number: _compiled_number,
        **outcomes.OVERLOADS,
    }.items():
        _literal = _function is operator.getitem
        extending.overload(_function, prefer_literal=_literal, strict=False)(_forms)
    for _method in rng.METHODS.items():
        _add_rng_method(*_method)

_built_ins = Translator(_device_function, _OWN)


class Steps:
    """Translates one run's steps, and gives each a digest."""

    def __init__(self) -> None:
        self._theirs, self._as_for_cpu = Translator(_device_function, _OWN), cpu_translator()
        #: Whether the digests cover all that the code depends on, so that it can be stored.
        self.exact = True

    def __call__(self, step: Any) -> tuple[Any, str]:
        if is_built_in(step):
            return _built_ins(step), Identity(step).text
        key = Key(self._as_for_cpu(step))
        self.exact &= key.exact and not numba_is_altered()
        return self._theirs(step), key.text if self.exact else uuid.uuid4().hex


class Kernel:
    """A function compiled for arguments like these, with `names` in place of its globals.

    `about` must describe all in `names` that the function's name leaves open.
    """

    def __init__(
        self,
        function: Function,
        arguments: tuple[Any, ...],
        names: dict[str, Any],
        about: str,
        stored: bool = True,
        registers: int | None = None,
    ) -> None:
        source = _source_of(rebound(function, **names))
        if SIMULATED:
            self._simulated, self.allocates = source, False
            return
        kinds = tuple(map(cuda.typing.typeof.typeof, arguments))
        versions = Key().text, numba_cuda.__version__, cuda.cudadrv.nvvm.NVVM().get_version()
        device = cuda.dispatcher.get_current_device().compute_capability
        key = Digest(function.__name__, about, str(kinds), registers, versions, tuple(device)).text
        # A context never unloads a kernel, so one that is unchanged must not be loaded again.
        if key not in _loaded:
            entry = cache.Entry(key, private=True) if stored else None
            _loaded[key] = _fetch(entry, source, kinds, registers)
        self.compiled = _loaded[key]
        self.allocates = heap.allocates(self.compiled)

    def launcher(self, blocks: int, threads: int, *arguments: Any) -> Callable[[], None]:
        """Return a function that queues a launch. It checks no types, and keeps no array alive.

        numba-cuda would take the arrays apart at each launch, which outlasts a quick kernel.
        """
        if SIMULATED:
            return functools.partial(cuda.jit(self._simulated)[blocks, threads], *arguments)
        stream, words = cuda.cudadrv.driver._to_core_stream(0), list[Any]()
        for kind, value in zip(self.compiled.argument_types, arguments, strict=True):
            self.compiled._prepare_args(kind, value, stream, [], words)
        shape, loaded = LaunchConfig(grid=blocks, block=threads), self.compiled.library.get_cufunc()
        return functools.partial(launch, stream, shape, loaded.kernel, *words)


_loaded: dict[str, Any] = {}


def _source_of(kernel: Any) -> Function:
    translated = _built_ins(kernel)
    return getattr(translated, "py_func", translated)


def _fetch(entry: cache.Entry | None, source: Function, kinds: Any, registers: int | None) -> Any:
    """Store what numba-cuda's own cache would, whose keys miss changes to the functions called."""
    with entry.locked() if entry else contextlib.nullcontext():
        kernel = None
        with contextlib.suppress(Exception):  # A fault here may cost time, and nothing else.
            if entry and (stored := entry.read()):
                kernel = pickle.loads(stored)
        if kernel:
            kernel.bind()
            return kernel
        cache.missed()
        with target.widened():
            # Without LTO, the PTX that tests see is what runs.
            kernel = cuda.dispatcher._Kernel(source, kinds, max_registers=registers, lto=False)
            kernel.bind()
        with contextlib.suppress(Exception):
            if entry:
                entry.write(cuda.serialize.dumps(kernel))
        return kernel
