"""The key of compiled code: a digest of all that Numba would fix in it.

Only the kinds of value that are listed here can be described. Code that refers to any other has
no exact key, and is never cached.
"""

import enum
import inspect
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba import types
from numba.core.registry import CPUDispatcher, cpu_target

from islands.compiling.digest import Translated
from islands.compiling.intrinsics import ListedType
from islands.compiling.source import package_of

#: What a function or class from one of these does is settled by the versions.
_LIBRARIES = {"builtins", "math", "cmath", "_operator", "_heapq", "numpy", "numba", "islands"}
_LARGEST_CONSTANT = 10**6  # Numba refers to an array of more bytes by its address.
_SETTINGS = (
    *("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "DEBUG_NRT", "OPT"),
    *("LOOP_VECTORIZE", "SLP_VECTORIZE", "USING_SVML"),
)
_PLAIN_DATA = frozenset, slice, np.dtype, np.generic, CodeType


class Key(Translated):
    """Covers translated functions and Numba types, and the compiler that will be given them."""

    def __init__(self, *parts: Any) -> None:
        super().__init__(_Compiler(), parts)

    def parts(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        if kind is _Compiler:
            versions = sys.version, numba.__version__, np.__version__, llvmlite.__version__
            settings = (repr(getattr(numba.config, name)) for name in _SETTINGS)
            # The last of these describes the CPU.
            return versions, *settings, cpu_target.target_context.codegen().magic_tuple()
        if isinstance(value, types.BaseTuple):  # Its own name leaves out the fields.
            return "tuple", getattr(value, "instance_class", None), *value
        if kind in (types.Array, ListedType) or isinstance(value, types.Number | types.Boolean):
            return "type", str(value)
        if kind is np.ndarray and value.nbytes <= _LARGEST_CONSTANT and value.flags.forc:
            self.exact &= not value.dtype.hasobject
            return *super().parts(value), value.strides, value.flags.aligned
        if kind is CPUDispatcher and hasattr(value.py_func, "original"):
            options = sorted(value.targetoptions.items())
            return *super().parts(value), *options, *_parameters(value.py_func)
        if _is_in_library(value):
            return "library", value.__module__, value.__name__
        if isinstance(value, enum.Enum | tuple):
            return kind, *(value if isinstance(value, tuple) else (value.name, value.value))
        if isinstance(value, type) and issubclass(value, enum.Enum):
            members = ((name, member.value) for name, member in value.__members__.items())
            return value.__module__, value.__qualname__, issubclass(value, enum.IntEnum), *members
        if isinstance(value, type) and issubclass(value, tuple):
            fields = value._fields  # type: ignore[attr-defined]
            return value.__module__, value.__qualname__, fields, *_parameters(value.__new__)
        if isinstance(value, _PLAIN_DATA):
            return super().parts(value)
        self.exact = False
        return (str(value),) if isinstance(value, types.Type) else ()


class _Compiler:
    """Stands for Numba as it is set up in this process."""


def _parameters(function: Any) -> list[Any]:
    """Numba binds calls by the signature, which a decorator may have taken from elsewhere."""
    return [
        (p.name, p.kind.name, () if p.default is p.empty else (p.default,))
        for p in inspect.signature(function).parameters.values()
    ]


def _is_in_library(value: Any) -> bool:
    if not callable(value) or package_of(value) not in _LIBRARIES:
        return False
    home = value.__globals__.get("__name__") if type(value) is FunctionType else value.__module__
    found = getattr(sys.modules.get(value.__module__), getattr(value, "__name__", ""), None)
    return found is value and str(home).partition(".")[0] in _LIBRARIES


def numba_is_altered() -> bool:
    """Whether other code has given Numba its own version of a library's function or method.

    No key would show that. Extensions for other functions and types are harmless here: code that
    refers to those has no exact key.
    """
    try:
        return _has_foreign_overloads()
    except (AttributeError, ImportError, TypeError):  # This Numba keeps them in some other way.
        return True


def _has_foreign_overloads() -> bool:
    from numba.core import entrypoints, imputils
    from numba.core.typing import templates

    entrypoints.init_all()
    typing, lowering = templates.builtin_registry, imputils.builtin_registry
    extensions = [
        (getattr(template, "_overload_func", template), getattr(template, "key", None))
        for template in typing.functions + typing.attributes
    ] + [entry[:2] for entry in lowering.functions + lowering.casts + lowering.constants]
    return any(
        not _is_familiar(author) and package_of(target) in {*_LIBRARIES, ""}
        for author, target in extensions
    )


def _is_familiar(author: Any) -> bool:
    """Numba makes some of its own through `abc`, and those for jitclasses through `exec`."""
    package = package_of(author)
    made_by_exec = not package and getattr(author, "__name__", "") == "func"
    return made_by_exec or package in ("numba", "islands", "abc")
