"""Is it the same code? One walk over a function and all the values that it reaches.

The code cache, the GPU's kernels and a run's fingerprint all ask this. They differ only in how
far they look, which a subclass says by overriding `parts`.
"""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import hashlib
import inspect
from collections.abc import Iterable
from types import (
    CodeType,
    EllipsisType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from islands.compiling.source import closure_of, is_local, is_ours, plain, values_used_by

DEEPEST = 100
_ATOMS = {NoneType, EllipsisType, bool, float, complex, str, bytes}
_VALUES = tuple, frozenset, np.generic, CodeType  # Whether two are one object means nothing.
_SAID_BY_TEXT = range, slice, datetime.date, datetime.time, datetime.timedelta
_EXACT_NUMBERS = decimal.Decimal, fractions.Fraction
_IMMUTABLE = 1 << 8  # No class that is written in Python has this flag.
_CALLING = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR


class Digest:
    """Hashes values by what they hold, never by where they are, so every process agrees."""

    def __init__(self, *values: Any) -> None:
        #: Whether nothing was passed over.
        self.exact = True
        self._seen: dict[int, tuple[int, Any]] = {}  # Holding a value keeps its id from reuse.
        self._hash = hashlib.sha256()
        self._add(values, 0)
        self.text = self._hash.hexdigest()[:40]

    def _add(self, value: Any, depth: int) -> None:
        kind = type(value)
        if kind in _ATOMS or kind is int:
            self._hash.update(f"{hex(value) if kind is int else ascii(value)},".encode())
        elif id(value) in self._seen:
            self._add(("again", self._seen[id(value)][0]), 0)
        elif depth > DEEPEST:
            self.exact = False
        else:
            if not issubclass(kind, _VALUES):
                self._seen[id(value)] = len(self._seen), value
            try:
                parts = list(value if kind is tuple else self.parts(value))
            except Exception:  # Looking into an object can run any code.
                parts, self.exact = [], False
            self._hash.update(b"(")
            for part in parts:
                self._add(part, depth + 1)
            self._hash.update(b")")

    def parts(self, value: Any) -> Iterable[Any]:
        """Return the values that make up this one."""
        value = plain(value)
        if isinstance(value, FunctionType):
            return self.function(value)
        if isinstance(value, CodeType):
            count = value.co_argcount + value.co_kwonlyargcount
            calling = value.co_varnames[:count], value.co_argcount, value.co_flags & _CALLING
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, calling
        if isinstance(value, np.ndarray | np.generic):
            return _of_array(value)
        if isinstance(value, type):
            return _of_class(value)
        if isinstance(value, ModuleType):
            return "module", "" if is_ours(value) or is_local(value) else value.__name__
        if isinstance(value, set | frozenset):  # A set's order differs between processes.
            return "set", *sorted(map(self._alone, value))
        kind = type(value)
        own = (kind, _attributes(value)) if _is_users(kind) else ()
        return "" if is_ours(kind) else kind.__name__, *own, *_contents(value)

    def function(self, function: FunctionType) -> Iterable[Any]:
        """The user's code counts in full. An upgrade may change ours or a library's."""
        if is_local(function):
            return *self.body(function), *values_used_by(function, within=is_local)
        if is_ours(function):
            return closure_of(function)
        return function.__name__, getattr(function, "__wrapped__", None)

    def body(self, function: FunctionType) -> Iterable[Any]:
        return function.__code__, function.__defaults__, *(function.__kwdefaults__ or {}).values()

    def _alone(self, value: Any) -> str:
        """Return the digest of one member of a set, which the members before it do not affect."""
        outer, self._hash, seen = self._hash, hashlib.sha256(), len(self._seen)
        self._add(value, DEEPEST - 10)
        while len(self._seen) > seen:
            self._seen.popitem()
        inner, self._hash = self._hash, outer
        return inner.hexdigest()


class Identity(Digest):
    """Tells apart the functions of one program, quickly: it reads no code and no global."""

    def function(self, function: FunctionType) -> Iterable[Any]:
        ours = is_ours(function)
        name = function.__module__, function.__qualname__
        return (*name, *closure_of(function)) if ours else (*name, id(function))

    def parts(self, value: Any) -> Iterable[Any]:
        if isinstance(value, type):
            return value.__module__, value.__qualname__
        known = isinstance(plain(value), FunctionType | tuple | list | dict | np.generic | np.dtype)
        return super().parts(value) if known else (type(value).__name__,)


class Translated(Digest):
    """Covers all that compiling would fix in a `Translator`'s copy of a function."""

    def function(self, function: FunctionType) -> Iterable[Any]:
        if not hasattr(function, "original"):
            return function.__module__, *super().function(function)
        options = getattr(function, "jit_options", {})
        return *self.body(function), *values_used_by(function), *options.items()


def _is_users(kind: type) -> bool:
    """A compiled type, such as a Cython function's, may name a module that has no file."""
    return not kind.__flags__ & _IMMUTABLE and is_local(kind)


def _of_array(value: Any) -> Iterable[Any]:
    array = np.asarray(value)
    mask = getattr(value, "mask", None) if type(value) is not np.ndarray else None
    if array.dtype.hasobject:
        return "objects", array.shape, *array.ravel().tolist()
    contents = hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()
    return isinstance(value, np.generic), str(array.dtype), array.shape, contents, mask


def _of_class(kind: type) -> Iterable[Any]:
    if not _is_users(kind):
        return "class", "" if is_ours(kind) else kind.__name__, getattr(kind, "_fields", None)
    members = [
        (name, member)
        for name, member in vars(kind).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_", "_value2"))
    ]
    return "class", kind.__name__, kind.__bases__, *members


def _attributes(value: Any) -> tuple[Any, ...]:
    slots = {
        name: getattr(value, name, None)
        for base in type(value).__mro__
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType) and _is_users(base)
    }
    return tuple((slots | getattr(value, "__dict__", {})).items())


def _contents(value: Any) -> Iterable[Any]:
    """Return what defines an object whose class, or base class, is not the user's."""
    if isinstance(value, list | tuple | collections.deque):
        return getattr(value, "_fields", None), *value
    if isinstance(value, dict | MappingProxyType):
        named = all(isinstance(key, str) for key in value)  # If so, they may come from a set.
        return sorted(value.items(), key=lambda item: item[0]) if named else value.items()
    if isinstance(value, enum.Enum):
        return value.name, value.value
    if isinstance(value, (*_SAID_BY_TEXT, *_EXACT_NUMBERS, int, float, str, np.dtype)):
        return (str(value),)
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property | functools.cached_property):
        return (value.fget if isinstance(value, property) else value.func,)
    if isinstance(value, SimpleNamespace):
        return (vars(value),)
    if _is_users(type(value)):
        return ()
    if hasattr(value, "__wrapped__"):  # It may be a static method or a cached function.
        return (value.__wrapped__,)
    if hasattr(value, "to_numpy"):  # A table counts with its labels.
        return value.to_numpy(), *getattr(value, "axes", ())
    if is_ours(type(value)) and dataclasses.is_dataclass(value):
        return chosen_fields(value).items()
    # A library's object may hold caches; its public attributes are what was asked of it.
    simple = int | float | str | np.ndarray | FunctionType
    state = getattr(value, "__dict__", {}).items()
    public = [item for name, item in state if name[0] != "_" and isinstance(item, simple)]
    return getattr(value, "__name__", None), *public


def chosen_fields(value: Any) -> dict[str, Any]:
    """Return the fields of a dataclass that were given, so that a new option changes no digest."""
    chosen = {}
    for field in dataclasses.fields(value):
        given, usual = getattr(value, field.name), field.default
        if field.default_factory is not dataclasses.MISSING:
            usual = field.default_factory()
        if type(given) is not type(usual) or given != usual:
            chosen[field.name] = given
    return chosen
