"""The digest of a problem that run folders of format 1 hold. What it returns must not change."""

import hashlib
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from islands.compiling.source import closure_of, codes_of, globals_of, is_local, names_in, plain
from islands.problem import Problem

MAX_DEPTH = 40
ROLES = "fitness", "constraint", "crossover", "mutation", "repair", "local_search"


def fingerprint(problem: Problem) -> str:
    """Cover the genome, the data, and the user's code with the values it refers to."""
    functions = [getattr(problem, role) for role in ROLES]
    shape = problem.genome.describe(), problem.genome.limits, problem.maximize, problem.batch
    digest = hashlib.blake2b(digest_size=16)
    for piece in _pieces((shape, problem.data, functions), (), {}):
        digest.update(piece.data if isinstance(piece, np.ndarray) else f"{piece!r},".encode())
    return digest.hexdigest()


def _pieces(
    value: Any, names: tuple[str, ...], seen: dict[int, Any], depth: int = 0
) -> Iterator[Any]:
    """Yield what defines a value. `names` are those that the code in question mentions."""
    value = plain(value)
    if value is None or isinstance(value, int | float | complex | str | bytes | range | np.generic):
        yield value
        return
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (
            value.shape,
            value.dtype.str,
            np.ascontiguousarray(value).ravel().view(np.uint8),
        )
        return
    yield getattr(value, "__name__", None) if isinstance(value, type) else type(value).__name__
    if isinstance(value, FunctionType | ModuleType) and not is_local(value):
        # It is ours or a library's, and an upgrade does not change the problem.
        yield value.__name__
        return
    if depth > MAX_DEPTH or (id(value) in seen and not isinstance(value, tuple | ModuleType)):
        return
    seen[id(value)] = value  # Holding it keeps its id from being used again.
    if isinstance(value, FunctionType):
        names = tuple(names_in(value))
        for code in codes_of(value.__code__):
            yield from (code.co_code, code.co_names)
    for part in _parts(value, names):
        yield from _pieces(part, names, seen, depth + 1)


def _parts(value: Any, names: tuple[str, ...]) -> Any:
    if isinstance(value, FunctionType):
        constants = [
            c
            for code in codes_of(value.__code__)
            for c in code.co_consts
            if not isinstance(c, CodeType)
        ]
        return (
            constants,
            value.__defaults__,
            value.__kwdefaults__,
            closure_of(value),
            globals_of(value),
        )
    if isinstance(value, ModuleType):
        return [
            vars(value)[name]
            for name in names
            if name in vars(value) and vars(value)[name] is not value
        ]
    if isinstance(value, Mapping):
        return [part for item in value.items() for part in item]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if hasattr(value, "to_numpy") and not isinstance(value, type):
        return [value.to_numpy()]
    kind = value if isinstance(value, type) else type(value)
    if not is_local(kind):
        # A library's object may hold caches; its public attributes are what was asked of it.
        state = {} if isinstance(value, type) else getattr(value, "__dict__", {})
        return [
            item
            for key, item in state.items()
            if key[0] != "_" and isinstance(item, int | float | str | np.ndarray | FunctionType)
        ]
    methods = [item for item in vars(kind).values() if isinstance(item, FunctionType)]
    return methods if value is kind else [methods, getattr(value, "__dict__", None)]
