"""Arguments laid out in memory as compiled code expects them, so a hook needs only an address."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

T = TypeVar("T")


@dataclass(frozen=True)
class Scratch:
    """In a problem's data, stands for a writable array that each worker has to itself.

    It is working space: what one call leaves there means nothing to the next.
    """

    shape: int | tuple[int, ...]
    dtype: DTypeLike = np.int64
    gpu_dtype: DTypeLike | None = None  # This narrower type will do where fast memory is scarce.


class Listed(np.ndarray):
    """An array that stands in for a user's list in compiled code."""


class Fields:
    """Marks a named tuple that stands in for a user's dict in compiled code."""

    __slots__ = ()


def by_reference(kind: T) -> T:
    """Have hooks take this large named tuple by its address: see references.py."""
    kind.by_reference = True  # type: ignore[attr-defined]
    return kind


def map_leaves(convert: Callable[[Any], Any], data: Any) -> Any:
    """Rebuild nested tuples and dicts with `convert` applied to everything else."""
    if isinstance(data, tuple):
        items = [map_leaves(convert, item) for item in data]
        return type(data)(*items) if hasattr(data, "_fields") else tuple(items)
    if type(data) is dict:
        return {key: map_leaves(convert, item) for key, item in data.items()}
    return convert(data)


def with_scratch(data: Any) -> Any:
    """Return `data` with a new array in place of each `Scratch`."""
    return map_leaves(lambda leaf: _padded_zeros(leaf) if isinstance(leaf, Scratch) else leaf, data)


def _padded_zeros(scratch: Scratch) -> np.ndarray:
    # Two workers that write to one cache line slow each other several times over.
    size = int(np.prod(scratch.shape)) * np.dtype(scratch.dtype).itemsize
    block = np.zeros(size + 256, np.uint8)
    start = 128 - block.ctypes.data % 64
    return block[start : start + size].view(scratch.dtype).reshape(scratch.shape)


def as_words(data: Any) -> Any:
    """Return `data` with every number 64 bits wide, so that its layout has no padding."""

    def widen(leaf: Any) -> Any:
        if isinstance(leaf, int | np.integer | np.bool_):
            return np.int64(leaf)
        if isinstance(leaf, float | np.floating):
            return np.float64(leaf)
        if isinstance(leaf, np.ndarray):
            return leaf
        fault = f"its data holds a {type(leaf).__name__}, not only arrays and numbers"
        remedy = "; pass each column's .to_numpy(), in a dict" if hasattr(leaf, "to_numpy") else ""
        raise TypeError(fault + remedy)

    return map_leaves(widen, data)


def pack(data: Any) -> np.ndarray:
    """Return the native form of `as_words(data)`. The caller keeps the arrays alive."""
    return np.array([*_words(data), 0], np.int64)


def _words(data: Any) -> Iterator[int]:
    if isinstance(data, tuple):
        for item in data:
            yield from _words(item)
    elif isinstance(data, np.ndarray):
        # Numba's array struct. With no owner, threads that share it contend for no counter.
        owner = parent = 0
        yield from (owner, parent, data.size, data.itemsize, data.ctypes.data)
        yield from (*data.shape, *data.strides)
    else:
        yield int(data.view(np.int64))
