"""The arrays that users' code makes on a GPU.

CUDA's own allocator serves all threads from one small pool, under a lock. Here each thread has a
heap to itself. Its first word is its length. Then come blocks, each a count of references, a
length and that many words, up to a block of length 0.
"""

from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import cgutils, types
from numba.cuda.core.errors import UnsupportedError
from numba.cuda.extending import intrinsic
from numba.cuda.memory_management.nrt_context import NRTContext

from islands.gpu.layout import WORD
from islands.gpu.state import THREADS

REFERENCES, LENGTH, HEADER = 0, 1, 2
# Of our own modules, only these pass users' arrays on. The rest need count no references.
COUNTING = (
    "islands.evaluation",
    "islands.core.rng",
    "islands.compiling.outcomes",
    "islands.gpu.numpy_calls",
)


def first_fit(heap: Any, words: int) -> int:
    """Take a block with room for this many words, and return where it starts."""
    at = 1
    while heap[at + LENGTH] and (heap[at + REFERENCES] or heap[at + LENGTH] < words):
        at += HEADER + heap[at + LENGTH]
    if not heap[at + LENGTH]:
        length = 4
        while length < min(words, 64):  # Small arrays of many sizes then share blocks.
            length *= 2
        length = max(length, words)
        if at + length + 2 * HEADER > heap[0]:
            raise MemoryError
        heap[at + LENGTH], heap[at + HEADER + length + LENGTH] = length, 0
    heap[at + REFERENCES] = 1
    return at


@cuda.jit(device=True, forceinline=True)
def _addresses() -> np.ndarray:
    """Code that allocates is handed no heap, so each thread leaves the address of its own here."""
    return cuda.shared.array(THREADS, np.uint64)


@cuda.jit(device=True, forceinline=True)
def use_heap(heap: np.ndarray) -> None:
    """Empty a heap, and make it this thread's."""
    heap[0], heap[1 + LENGTH] = len(heap), 0
    _addresses()[cuda.threadIdx.x] = heap.ctypes.data


@intrinsic
def _words_at(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.intp_t.as_pointer())

    return types.CPointer(types.int64)(address), generate


_first_fit = cuda.jit(first_fit, device=True)


def _allocate(size: int) -> Any:
    address = _addresses()[cuda.threadIdx.x]
    return np.int64(address) + WORD * _first_fit(_words_at(address), (size + WORD - 1) // WORD)


def allocates(kernel: Any) -> bool:
    return any(first_fit.__name__ in module for module in kernel.library.llvm_strs)


class Heaps(NRTContext):
    """Numba's runtime, as far as arrays need it. An array's owner is the address of its block."""

    def meminfo_alloc_aligned(self, builder: Any, size: Any, align: Any) -> Any:
        block = self._context.compile_internal(builder, _allocate, types.int64(types.int64), [size])
        return builder.inttoptr(block, cgutils.voidptr_t)

    def meminfo_data(self, builder: Any, meminfo: Any) -> Any:
        return builder.gep(meminfo, [cgutils.intp_t(HEADER * WORD)])

    def allocate(self, builder: Any, size: Any) -> Any:
        """An assignment to a slice copies its source here, if the two overlap."""
        return self.meminfo_data(builder, self.meminfo_alloc_aligned(builder, size, WORD))

    def free(self, builder: Any, data: Any) -> None:
        words = builder.bitcast(data, cgutils.intp_t.as_pointer())
        builder.store(cgutils.intp_t(0), builder.gep(words, [cgutils.intp_t(REFERENCES - HEADER)]))

    def _call_incref_decref(self, builder: Any, kind: Any, value: Any, name: str) -> None:
        module = self._context.fndesc.modname or ""
        if module.startswith("islands.") and not module.startswith(COUNTING):
            return
        change = cgutils.intp_t(1 if name == "NRT_incref" else -1)
        for _, block in self.get_meminfos(builder, kind, value):
            with builder.if_then(cgutils.is_not_null(builder, block)):
                count = builder.bitcast(block, cgutils.intp_t.as_pointer())
                builder.store(builder.add(builder.load(count), change), count)

    def _require_nrt(self) -> None:
        """Every other method begins here."""
        raise UnsupportedError("it makes a list, a set, a dict or text")
