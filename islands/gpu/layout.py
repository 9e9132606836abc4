"""Where each of a search's arrays lies on a GPU.

There are four regions of memory. Offsets and shapes within them are fixed when a kernel is
compiled, so a hook needs only four addresses, and the compiler sees the length of every loop.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from islands.compiling import Function, Hook, integers_taken
from islands.compiling.packing import Fields, Scratch, as_words

WORD = 8  # A word has this many bytes.

ISLAND = 0  # An island's own block holds every array that a step may write to.
CONSTANTS = 1  # Read-only arrays and numbers are kept once for all islands.
ARENA = 2  # This is a thread's scratch space.
LOCAL = 3  # These few words of a thread's belong in registers.
REGIONS = 4


@dataclass(frozen=True)
class Array:
    region: int
    offset: int  # It counts bytes.
    shape: tuple[int, ...]  # It is empty for a number.
    dtype: np.dtype


@dataclass(eq=False)
class Group:
    """A tuple, named or not."""

    kind: Any
    fields: tuple[str, ...]
    items: tuple[Any, ...]


@dataclass(eq=False)
class Step:
    """A hook. The `repr` of these classes covers all that compiled code depends on."""

    function: Any = field(default=None, repr=False)
    digest: str = ""  # It identifies the function.
    taken: int = 0  # The function takes this many of `call`'s integers.
    arguments: tuple[Any, ...] = ()


class Region:
    """Contiguous arrays, one after another. A view lies within the array that it is part of."""

    def __init__(self, arrays: Iterable[np.ndarray] = ()) -> None:
        self.words = 0
        self._placed: list[tuple[np.ndarray, int]] = []
        for array in arrays:
            self.place(array)

    def find(self, array: np.ndarray) -> int | None:
        for known, offset in self._placed:
            ahead = array.ctypes.data - known.ctypes.data
            if 0 <= ahead <= known.nbytes - array.nbytes:
                return offset + ahead
            assert not np.may_share_memory(array, known) or not array.flags.writeable
        return None

    def place(self, array: np.ndarray) -> int:
        assert array.flags.c_contiguous
        if not array.size:
            return 0
        if (offset := self.find(array)) is None:
            self._placed.append((array, offset := self.words * WORD))
            self.words += -(-array.nbytes // WORD)
        return offset

    def view(self, blocks: np.ndarray, array: np.ndarray) -> np.ndarray:
        """Return where an array lies in each of these copies of the region."""
        offset, shape = self.place(array), (len(blocks), *array.shape)
        return np.ndarray(shape, array.dtype, blocks, offset, (blocks.strides[0], *array.strides))

    def contents(self) -> np.ndarray:
        block = np.zeros((1, max(1, self.words)), np.int64)
        for array, _ in self._placed:
            self.view(block, array)[0] = array
        return block[0]


class Layout:
    """`prepare` returns a step as a GPU will run it, and its digest."""

    def __init__(
        self,
        island: Region,
        local: Region,
        substitutes: dict[int, np.ndarray],
        prepare: Callable[[Function], tuple[Any, str]],
    ) -> None:
        self.island, self.local, self.constants = island, local, Region()
        self.arena_words = 0
        self._substitutes, self._prepare = substitutes, prepare
        self._steps: dict[Any, Step] = {None: Step()}
        # They mark where the arena's scratch space starts, and what is free.
        self._floor = self._next = 0

    def set_apart(self, hook: Hook) -> None:
        """Steps take turns, so their scratch spaces overlap. That of this one will not."""
        self._floor = self.arena_words
        self.describe(hook)
        self._floor = self.arena_words

    def describe(self, value: Any) -> Any:
        """Return the `Array`, `Group` or `Step` that stands for a hook's argument."""
        value = self._substitutes.get(id(value), value)
        if isinstance(value, Hook):
            return self._step(value.address or None)
        if isinstance(value, tuple):
            items = tuple(map(self.describe, value))
            return Group(type(value), getattr(value, "_fields", ()), items)
        if isinstance(value, Scratch):
            shape, dtype = tuple(np.atleast_1d(value.shape).tolist()), np.dtype(value.dtype)
            start = self._next
            self._next += -(-math.prod(shape) * dtype.itemsize // WORD)
            self.arena_words = max(self.arena_words, self._next)
            return Array(ARENA, start * WORD, shape, dtype)
        array = np.asarray(as_words(value))
        if array is not value or not array.flags.writeable:
            array = np.asarray(array, order="C")
            return Array(CONSTANTS, self.constants.place(array), array.shape, array.dtype)
        if array.size and (offset := self.local.find(array)) is not None:
            return Array(LOCAL, offset, array.shape, array.dtype)
        return Array(ISLAND, self.island.place(array), array.shape, array.dtype)

    def _step(self, bound: Any) -> Step:
        if bound not in self._steps:
            self._next = self._floor
            taken = integers_taken(bound.step, len(bound.arguments))
            arguments = tuple(map(self.describe, bound.arguments))
            self._steps[bound] = Step(*self._prepare(bound.step), taken, arguments)
        return self._steps[bound]


def interpreted(part: Any, *regions: Any) -> Any:
    """Return a part as NumPy's arrays and Python's functions, for the simulator."""
    if isinstance(part, Array):
        memory = getattr(regions[part.region], "_ary", regions[part.region])
        array = np.ndarray(part.shape, part.dtype, memory, part.offset)
        array.flags.writeable = part.region != CONSTANTS
        return array if part.shape else array.item()
    if isinstance(part, Group):
        items = [interpreted(item, *regions) for item in part.items]
        if issubclass(part.kind, Fields):
            return dict(zip(part.fields, items, strict=True))
        return part.kind(*items) if part.fields else tuple(items)
    if part.function is None:
        return Hook()
    bound = [interpreted(argument, *regions) for argument in part.arguments]
    return Hook(lambda *integers: part.function(*integers[: part.taken], *bound))
