"""Questions about a Python function: whose is it, and what does it refer to?"""

import builtins
import dis
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from islands.compiling import Function, Kernel

_MISSING = object()
_OUR_PACKAGES = "islands", "migration", "gaisland"


def plain(function: Any) -> Any:
    """Return the Python function behind a kernel or a Numba dispatcher."""
    if isinstance(function, Kernel):
        return function.function
    jitted = package_of(type(function)) == "numba"
    return getattr(function, "py_func", function) if jitted else function


def package_of(thing: Any) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None)
    return name.partition(".")[0] if isinstance(name, str) else ""  # Cython's types have none.


def is_ours(thing: Any) -> bool:
    return package_of(thing) in _OUR_PACKAGES


def is_local(thing: FunctionType | ModuleType | type) -> bool:
    """Whether this is code in the user's own files, rather than ours or an installed library's."""
    package = package_of(thing)
    file = getattr(sys.modules.get(package), "__file__", None)
    if file is None:  # It is a namespace package or a notebook, or has travelled to a worker.
        module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
        file = getattr(module, "__file__", None)
    return is_local_file(package, file)


@functools.cache
def is_local_file(package: str, file: str | None) -> bool:
    if package in _OUR_PACKAGES or package in sys.stdlib_module_names:
        return False
    if package == "__main__" or file is None:
        return True
    # Even outside the usual folders, an installer puts a record beside the package.
    path = Path(file)
    top = next((part for part in path.parents if part.name == package), path)
    return not {"site-packages", "dist-packages"} & {*path.parts} and not _has_records(top.parent)


@functools.cache
def _has_records(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def is_built_in(function: Function) -> bool:
    """Whether this is our code throughout, which is trusted."""
    function = plain(function)
    return (
        isinstance(function, FunctionType)
        and package_of(function) == "islands"
        and all(
            is_built_in(value)
            for value in closure_of(function)
            if callable(value) and not isinstance(value, type)
        )
    )


def closure_of(function: FunctionType) -> list[Any]:
    """Return the values that the function closes over; None for one not yet assigned."""
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:
            values.append(None)
    return values


def codes_of(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object and those nested in it: inner functions and comprehensions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_of(constant)


def names_in(function: FunctionType) -> list[str]:
    """Return every global or attribute name that the function mentions."""
    return sorted({name for code in codes_of(function.__code__) for name in code.co_names})


def globals_of(function: FunctionType) -> dict[str, Any]:
    known = function.__globals__
    return {name: known[name] for name in names_in(function) if name in known}


def values_used_by(
    function: FunctionType, within: Callable[[ModuleType], bool] = lambda module: True
) -> Iterator[Any]:
    """Yield each global, built-in or enclosed value that the code reads.

    Of a module that we may look `within`, yield the part that is read.
    """
    enclosed = dict(zip(function.__code__.co_freevars, closure_of(function), strict=True))
    for is_global, name, *attributes in _paths_in(function.__code__):
        if is_global:
            value = function.__globals__.get(name, getattr(builtins, name, _MISSING))
        elif name in enclosed:
            value = enclosed[name]
        else:
            continue  # It is a local that an inner function shares.
        while attributes and isinstance(value, ModuleType) and within(value):
            value = getattr(value, attributes.pop(0), _MISSING)
        yield value


@functools.lru_cache(1024)
def _paths_in(code: CodeType) -> list[tuple[Any, ...]]:
    """Return each `name.attribute...` that is not plainly local, after whether it is a global."""
    paths: list[list[Any]] = []
    path: list[Any] = []
    for step in (step for inner in codes_of(code) for step in dis.get_instructions(inner)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            paths.append(path := [step.opname == "LOAD_GLOBAL", step.argval])
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(step.argval)
        elif step.opname != "EXTENDED_ARG":
            path = []
    return list(dict.fromkeys(map(tuple, paths)))


def uses_global_random(function: Function) -> bool:
    """Whether it, or a helper, draws from `random` or `numpy.random`, which no seed covers."""
    generators = _generators()
    methods = (f for f in callables_in(function) if isinstance(f, MethodType | BuiltinMethodType))
    return any(method.__self__ is generator for method in methods for generator in generators)


def callables_in(function: Function) -> Iterator[Any]:
    """Yield the function, and each function and class that it or the user's helpers mention."""
    waiting: list[Any] = [function]
    seen = {}
    while waiting:
        value = plain(waiting.pop())
        if id(value) in seen or not callable(value):
            continue
        seen[id(value)] = value
        yield value
        if isinstance(value, functools.partial):
            waiting += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, FunctionType):
            if value is plain(function) or is_local(value):
                waiting += [*values_used_by(value), *(value.__defaults__ or ())]
        elif isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
            siblings = [
                getattr(type(value.__self__), name, None) for name in names_in(value.__func__)
            ]
            waiting += [value.__func__, *siblings]
        elif is_local(type(value)) and not isinstance(value, type):
            waiting.append(value.__call__)


def _generators() -> list[object]:
    import random

    import numpy as np

    return [getattr(draw, "__self__", draw) for draw in (random.random, np.random.random)]
