"""Compile a plain function together with the plain functions that it calls."""

import hashlib
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

from islands.jit import Apart, Function
from islands.jit.source import closure_of, globals_of, is_local, names_in, package_of, plain


class Translator:
    """Copies functions, with every function they refer to replaced by its compiled copy.

    The originals stay as they are. A copy sees globals as they are now, so a new translator
    never uses a value from an earlier run, even through a function that its author had jitted.
    """

    def __init__(self, jit: Callable[[Function], Any], replacements: dict[Any, Any]) -> None:
        self._jit, self._apart = jit, replacements.get(Apart, lambda compiled: compiled)
        self._done = dict(replacements)

    def __call__(self, function: FunctionType) -> Any:
        if function not in self._done:
            scope = {"__name__": function.__module__ or "__main__", "__builtins__": __builtins__}
            cells = tuple(CellType() for _ in function.__closure__ or ())
            copy = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
            copy.__qualname__ = unique_name(function)
            copy.__kwdefaults__ = function.__kwdefaults__
            copy.__dict__.update(function.__dict__, original=function)
            self._done[function] = self._jit(copy)  # before its callees, one of which may be itself
            for name, value in globals_of(function).items():
                scope[name] = self._referent(value, function)
            for cell, value in zip(cells, closure_of(function), strict=True):
                cell.cell_contents = self._referent(value, function)
        return self._done[function]

    def _referent(self, value: Any, user: FunctionType, within: tuple[Any, ...] = ()) -> Any:
        inner = plain(value)
        if not isinstance(inner, FunctionType | ModuleType) or value in within:
            return value
        ours = package_of(inner) in ("islands", package_of(user))
        if not (ours or is_local(inner) or inner is not value):
            return value  # a library's: Numba knows it or refuses it
        if isinstance(inner, FunctionType):
            return self._apart(self(inner)) if isinstance(value, Apart) else self(inner)
        module = ModuleType(inner.__name__)
        for name in names_in(user):
            if name in vars(inner):
                setattr(module, name, self._referent(vars(inner)[name], user, (*within, value)))
        return module


def unique_name(function: Any, *extra: object) -> str:
    """Name a function after what it closes over, since cached code is linked by name."""
    if not function.__closure__ and not extra:
        return function.__qualname__
    digest = hashlib.sha256(repr((_identity(function), extra)).encode()).hexdigest()
    return f"{function.__name__.strip('<>')}_{digest[:16]}"


def _identity(value: Any, within: tuple[Any, ...] = ()) -> object:
    value = plain(value)
    if not isinstance(value, FunctionType):
        return value if package_of(type(value)) in ("builtins", "islands") else type(value)
    inner = [] if value in within else closure_of(value)
    return value.__module__, value.__qualname__, [_identity(v, (*within, value)) for v in inner]
