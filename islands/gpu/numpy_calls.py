"""Common NumPy calls that numba-cuda would hand to BLAS, or cannot compile, written as loops."""

import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.extending import overload


def _inner(a: Any, b: Any) -> Any:
    if len(a) != len(b):
        raise ValueError
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


def _matrix_times_row(a: Any, b: Any) -> Any:
    products = a[:, 0] * b[0]  # It has the result's shape and type.
    for i in range(len(products)):
        products[i] = _dot(a[i], b)
    return products


def _row_times_matrix(a: Any, b: Any) -> Any:
    products = a[0] * b[0]
    for i in range(len(products)):
        products[i] = _dot(a, b[:, i])
    return products


def _dot(a: Any, b: Any) -> Any:
    raise NotImplementedError("only compiled code needs this")


@overload(_dot, strict=False)
def _dot_for(a: Any, b: Any) -> Any:
    forms = {(1, 1): _inner, (2, 1): _matrix_times_row, (1, 2): _row_times_matrix}
    return forms.get((a.ndim, b.ndim))


def product_for(*_: Any) -> Any:
    """Return what compiled code runs for `@`."""
    return lambda left, right: _dot(left, right)


@overload(np.where, strict=False)
def _where_for(condition: Any, x: Any, y: Any) -> Any:
    dtype = np.result_type(*(str(types.unliteral(getattr(v, "dtype", v))) for v in (x, y))).type

    def chosen(condition: Any, x: Any, y: Any) -> Any:
        shape = condition.shape
        first, second = np.broadcast_to(np.asarray(x), shape), np.broadcast_to(np.asarray(y), shape)
        result = np.empty(shape, dtype)
        for index in np.ndindex(shape):
            result[index] = first[index] if condition[index] else second[index]
        return result

    return chosen if isinstance(condition, types.Array) else None


def _norm(x: Any) -> float:
    return math.sqrt(np.sum(x * x))


def _sorted(a: Any) -> Any:
    """Shell's sort (1959), which needs neither recursion nor more room. NaN comes last."""
    row, gap = a.copy(), len(a)
    while gap > 1:
        gap = gap // 3 + 1
        for start in range(gap, len(row)):
            item, i = row[start], start
            while i >= gap and (item < row[i - gap] or row[i - gap] != row[i - gap]):
                row[i] = row[i - gap]
                i -= gap
            row[i] = item
    return row


def at_pairs(table: Any, places: Any) -> Any:
    """`table[rows, columns]`, where each is a row of indices."""
    rows, columns = places
    if len(rows) != len(columns):
        raise IndexError
    items = np.empty(len(rows), table.dtype)
    for i in range(len(rows)):
        items[i] = table[rows[i], columns[i]]
    return items


def are_pairs(table: Any, places: Any) -> bool:
    """Whether these are the types of arguments for `at_pairs`."""
    axes = places.types if isinstance(places, types.BaseTuple) else ()
    rows = [a for a in axes if isinstance(a, types.Array) and isinstance(a.dtype, types.Integer)]
    return [row.ndim for row in rows] == [1, 1] and len(axes) == getattr(table, "ndim", 0) == 2


#: What compiled code calls in place of each of NumPy's functions.
OURS: dict[Any, Any] = {
    np.dot: _dot,
    np.linalg.norm: cuda.jit(_norm, device=True),
    np.sort: cuda.jit(_sorted, device=True),
}
