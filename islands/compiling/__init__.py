"""How plain Python functions become machine code.

Compiled code is written as undecorated functions. Numba is imported when one is first run, so
importing a module of kernels costs nothing, and the same source serves the CPU and the GPU.

- `kernel` marks a function that Python calls. Whatever it calls is compiled with it.
- `Hook` is the address of a compiled step and of its arguments, and `call` runs one. The engine
  reaches operators and fitness through hooks alone, so a new fitness never recompiles it.

Built-in code allocates nothing, and keeps to the plain loops that lean.py can compile.
"""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

#: Numba's own switch. With it, kernels and hooks run as Python, where a debugger can follow them.
UNCOMPILED = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"


def _with(function: F, **options: Any) -> F:
    function.__dict__["jit_options"] = getattr(function, "jit_options", {}) | options
    return function


def inline(function: F) -> F:
    """Always inline `function`. A call passes each array as seven words or more."""
    return _with(function, forceinline=True)


def merged(function: F) -> F:
    """Compile `function` as part of its caller, which is quicker for a thin wrapper."""
    return _with(function, inline="always")


def allocates(function: F) -> F:
    """Let `function` create or return arrays. Other built-in code counts no references."""
    return _with(function, _nrt=True)


#: For a named tuple's class, the functions that compiled code runs in place of its methods.
COMPILED_METHODS: dict[type, dict[str, Function]] = {}


class Kernel:
    """A function that is compiled on its first call, cached on disk, and run without the GIL."""

    def __init__(self, function: Function) -> None:
        self.function = function

    @functools.cached_property
    def _compiled(self) -> Function:
        if UNCOMPILED:
            return np.errstate(all="ignore")(self.function)
        from islands.compiling.compiler import compile_kernel

        return compile_kernel(self.function)

    def __call__(self, *args: Any) -> Any:
        return self._compiled(*args)


kernel = Kernel


class Hook(NamedTuple):
    """A step whose arguments are bound, all but up to three integers. `Hook()` is no step."""

    address: Any = 0  # It is that of machine code or, when UNCOMPILED, a Python function.
    arguments: Any = 0


def call(hook: Hook, first: int = 0, second: int = 0, third: int = 0) -> None:
    """Run a hook's step on its integers, which are usually slots of the population."""
    hook.address(first, second, third)


def succeeds(hook: Hook, first: int, second: int, third: int) -> bool:
    """Like `call`, but return whether the step ended without an error, which is dropped."""
    raise NotImplementedError("only compiled code needs this")


class Unsure(Exception):
    """Compiled code met a case in which Python might answer otherwise. The text says which."""


def integers_taken(step: Function, bound: int) -> int:
    """Return how many of `call`'s integers a step takes before its `bound` arguments."""
    return getattr(step, "py_func", step).__code__.co_argcount - bound


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only view."""
    view = array.view()
    view.flags.writeable = False
    return view


def number(value: Any) -> float:
    """Return a float. Compiled for a CPU, this also takes a tuple, list or array of one number."""
    return float(value)


def floats(amounts: Any) -> Any:
    """Return a number, or a tuple, list or array of them, as something to loop over."""
    raise NotImplementedError("only compiled code needs this")


def as_outcome(result: Any) -> Any:
    """Return what a fitness gave as an `Outcome`, if it is not one."""
    raise NotImplementedError("only compiled code needs this")


@inline
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


def same(a: np.ndarray, b: np.ndarray) -> bool:
    for i in range(len(a)):  # noqa: SIM110 (Numba compiles no generator expression)
        if a[i] != b[i]:
            return False
    return True
