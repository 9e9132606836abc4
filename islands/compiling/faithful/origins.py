"""What each number would be in plain Python. Numba types `int` and `np.int64` alike."""

import math
import operator
import sys
from collections import defaultdict
from typing import Any

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype

from islands.compiling.faithful.sums import total
from islands.compiling.source import package_of

#: Python's own numbers: a bool, a count or a short constant, a long constant, and any other.
TRUTH, SMALL, HUGE, PYTHON = "truth", "small", "huge", "python"
#: All that a number may be: those above, and NumPy's scalar types. A tuple has one for each item.
Origin = frozenset[Any] | tuple[Any, ...]
NUMBERS = types.Integer, types.Float, types.Boolean
_NUMPY = "numpy"  # It stands for NumPy's number of whichever type Numba gives it.
_TESTS = operator.contains, operator.is_, operator.is_not, operator.not_
_PYTHON_FROM_NUMPY = "item", "tolist", "shape", "size", "ndim", "array_equal", "allclose"


def is_numpys(origin: Origin) -> bool:
    return not any(isinstance(tag, str) for tag in origin)


def promotes(function: Any) -> bool:
    """Whether a function gives its result the type that an operator on its two arguments would."""
    binary = isinstance(function, np.ufunc) and function.nin == 2
    return binary or function in (divmod, pow, operator.add, operator.sub, operator.mul)


def combined(left: Origin, right: Origin, result: Any) -> frozenset[Any]:
    """Return the origin of an operator's result. A NumPy scalar on either side imposes its type."""
    if not isinstance(result, NUMBERS):
        return _unknown(result)

    def promote(*tags: Any) -> Any:
        scalars = [tag for tag in tags if isinstance(tag, type)]
        if not scalars:
            return TRUTH if isinstance(result, types.Boolean) else PYTHON
        common = np.result_type(*scalars)
        narrow = common.kind in "iu" or {*tags} <= {np.bool_, TRUTH}
        return common.type if narrow and isinstance(result, types.Integer) else _scalar(result)

    return frozenset(promote(a, b) for a in left for b in right)


def origins_in(function: Any, typemap: Any) -> dict[str, Origin]:
    """Return each variable's origin: all that any assignment to it can give."""
    found: dict[str, Origin] = defaultdict(frozenset)
    ir = _ir_of(function)
    steps = [step for block in function.blocks.values() for step in block.find_insts(ir.Assign)]
    changed = True
    while changed:
        changed = False
        for step in steps:
            name, kind = step.target.name, typemap[step.target.name]
            origin = _join(found[name], _fitted(_origin_of(step.value, kind, found, typemap), kind))
            changed |= origin != found[name]
            found[name] = origin
    return found


def _ir_of(node: Any) -> Any:
    """numba-cuda has its own copy of the module that defines Numba's nodes."""
    return sys.modules[type(node).__module__]


def _origin_of(value: Any, kind: Any, found: dict[str, Origin], typemap: Any) -> Any:
    """Return an origin, one tag, or None if anything is possible."""
    ir = _ir_of(value)
    if isinstance(value, ir.Var):
        return found[value.name]
    if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
        return _of_constant(value.value)
    match getattr(value, "op", None):
        case "binop" | "inplace_binop" | "unary" if value.fn in _TESTS:
            return SMALL
        case "binop" | "inplace_binop":
            return combined(found[value.lhs.name], found[value.rhs.name], kind)
        case "unary" | "cast" | "pair_first":
            return found[value.value.name]
        case "build_tuple":
            return tuple(found[item.name] for item in value.items)
        case "iternext":
            return _of_items(typemap[value.value.name])
        case "getitem" | "static_getitem" | "exhaust_iter":
            if not isinstance(typemap[value.value.name], types.BaseTuple):
                return _of_items(typemap[value.value.name])
            items = found[value.value.name]
            if value.op == "exhaust_iter" or not isinstance(items, tuple):
                return items
            return items[value.index] if isinstance(value.index, int) else None
        case "getattr" if value.attr in ("shape", "size", "ndim"):
            return SMALL if isinstance(typemap[value.value.name], types.Array) else None
        case "call":
            callee = typemap[value.func.name]
            if _promotes_whole_numbers(callee, value.args, typemap):
                left, right = (found[argument.name] for argument in value.args)
                return _promoted(callee.typing_key, left, right, kind)
            return _of_call(callee, value.args, found, typemap)
        case "undef" | "null":
            return frozenset()
    return None


def _promotes_whole_numbers(callee: Any, arguments: list[Any], typemap: Any) -> bool:
    whole = [isinstance(typemap[argument.name], types.Integer) for argument in arguments]
    return whole == [True, True] and promotes(getattr(callee, "typing_key", None))


def _promoted(function: Any, left: Origin, right: Origin, kind: Any) -> frozenset[Any]:
    """A ufunc gives one of NumPy's numbers, even if it is given two of Python's."""
    # The result of divmod is two of a kind.
    kind = kind[0] if isinstance(kind, types.BaseTuple) else kind
    origin = combined(left, right, kind)
    if isinstance(function, np.ufunc):
        return frozenset(_scalar(kind) if isinstance(tag, str) else tag for tag in origin)
    return origin


def _of_constant(value: Any) -> Any:
    if isinstance(value, np.generic):
        return _NUMPY
    if isinstance(value, int):
        return SMALL if abs(value) < 2**31 else HUGE
    return PYTHON if isinstance(value, float) else None


def _of_items(source: Any) -> Any:
    if isinstance(source, types.EnumerateType):
        return SMALL, _of_items(source.source_type)
    if isinstance(source, types.ZipType):
        return tuple(map(_of_items, source.source_types))
    if isinstance(source, types.RangeIteratorType):
        return SMALL
    array = getattr(source, "array_type", source)
    return _NUMPY if type(array) is types.Array else None


def _of_call(callee: Any, arguments: list[Any], found: dict[str, Origin], typemap: Any) -> Any:
    if isinstance(callee, types.NumberClass):
        return _NUMPY
    if isinstance(callee, types.BoundFunction):
        name = str(callee.typing_key)
        of_array = type(callee.this) is types.Array
        return _NUMPY if of_array and "item" not in name else None
    function: Any = getattr(callee, "typing_key", None)
    if function is total._defn:
        return _NUMPY
    if function in (len, bool):
        return SMALL
    if function in (int, float) or package_of(function) == math.__name__:
        return PYTHON
    if function in (abs, min, max) and all(isinstance(typemap[a.name], NUMBERS) for a in arguments):
        return frozenset().union(*(found[argument.name] for argument in arguments))
    from_numpy = isinstance(function, np.ufunc) or package_of(function) == "numpy"
    return _NUMPY if from_numpy and function.__name__ not in _PYTHON_FROM_NUMPY else None


def _fitted(origin: Any, kind: Any) -> Origin:
    """Return an origin in the shape of a Numba type."""
    if isinstance(kind, types.Pair):  # It holds an iterator's next item, and whether there was one.
        kind = kind.first_type
    if isinstance(kind, types.BaseTuple):
        items = origin if isinstance(origin, tuple) else [origin] * len(kind)
        return tuple(map(_fitted, items, kind))
    if origin is None or isinstance(origin, tuple) or not isinstance(kind, NUMBERS):
        return _unknown(kind)
    if isinstance(origin, frozenset):
        return origin
    if origin == _NUMPY:
        return frozenset({_scalar(kind)})
    return frozenset({TRUTH if isinstance(kind, types.Boolean) else origin})


def _join(one: Origin, other: Origin) -> Origin:
    if isinstance(other, frozenset):
        return other.union(one)
    return tuple(map(_join, one or [frozenset()] * len(other), other))


def _scalar(kind: Any) -> type:
    return as_dtype(types.unliteral(kind)).type


def _unknown(kind: Any) -> frozenset[Any]:
    python = TRUTH if isinstance(kind, types.Boolean) else PYTHON
    return frozenset({python, _scalar(kind)} if isinstance(kind, NUMBERS) else {python})
