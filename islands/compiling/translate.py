"""Compile a plain function together with the plain functions that it calls."""

import sys
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

from islands.compiling import Function
from islands.compiling.source import closure_of, globals_of, is_local, names_in, package_of, plain


class Translator:
    """Copies functions, with every function they refer to replaced by its compiled copy.

    The originals stay as they are. A copy sees globals as they are now, so a new translator
    never uses a value from an earlier run, even through a function that its author had jitted.
    Every other value that a copy refers to passes through `convert`.
    """

    def __init__(
        self,
        jit: Callable[[Function], Any] = lambda copy: copy,
        replacements: dict[Any, Any] | None = None,
        convert: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        self._jit, self._done, self._convert = jit, dict(replacements or {}), convert

    def __call__(self, function: FunctionType) -> Any:
        if function not in self._done:
            scope = {"__name__": function.__module__ or "__main__", "__builtins__": __builtins__}
            cells = tuple(CellType() for _ in function.__closure__ or ())
            copy = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
            if copy.__module__ not in sys.modules:  # Numba would lose track of a recursive call.
                copy.__module__ = "__main__"
            copy.__kwdefaults__ = function.__kwdefaults__
            copy.__dict__.update(function.__dict__, original=function)
            # It comes before its callees, one of which may be itself.
            self._done[function] = self._jit(copy)
            for name, value in globals_of(function).items():
                scope[name] = self._referent(value, function)
            for cell, value in zip(cells, closure_of(function), strict=True):
                cell.cell_contents = self._referent(value, function)
        return self._done[function]

    def _referent(self, value: Any, user: FunctionType, within: tuple[Any, ...] = ()) -> Any:
        inner = plain(value)
        if not isinstance(inner, FunctionType | ModuleType) or value in within:
            return self._convert(value)
        ours = package_of(inner) in ("islands", package_of(user))
        if not (ours or is_local(inner) or inner is not value):
            return value  # It is a library's, so Numba knows it or refuses it.
        if isinstance(inner, FunctionType):
            return self(inner)
        module = ModuleType(inner.__name__)
        for name in names_in(user):
            if name in vars(inner):
                setattr(module, name, self._referent(vars(inner)[name], user, (*within, value)))
        return module
