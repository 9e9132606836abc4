"""Compiling for a GPU that is not there, to see what each kernel would ask of it."""

import contextlib
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda

from islands.gpu.compiler import Kernel

OLDEST = 8, 0  # PTX for it assembles for later GPUs too.


class Needs(NamedTuple):
    """Of one kernel. Sizes are in bytes."""

    registers: int  # These, the stack and the spills are counted for each thread.
    stack: int
    spill_stores: int
    spill_loads: int
    shared: int  # It is counted for each block.
    arguments: int

    def excesses(self, threads: int) -> list[str]:
        """Name the limits of sm_80 and sm_90 that a block of this many threads would break."""
        # They are granted by eights, to whole warps.
        granted = -(-self.registers // 8) * 8 * -(-threads // 32) * 32
        limits = {
            "threads": (threads, 1024),
            "registers of a thread": (self.registers, 255),
            "registers of a block": (granted, 65_536),
            "stack": (self.stack, 512 * 1024),
            "shared memory": (self.shared, 48 * 1024),
            "arguments": (self.arguments, 4096),
        }
        return [name for name, (needed, limit) in limits.items() if needed > limit]


@contextlib.contextmanager
def without_device() -> Iterator[None]:
    """Within this, a `Kernel` is compiled as for a launch, but not loaded."""
    device = SimpleNamespace(compute_capability=OLDEST)
    with (
        patch.object(cuda.dispatcher, "get_current_device", lambda: device),
        patch.object(cuda.codegen.CUDACodeLibrary, "_ensure_cc", lambda _, cc: cc or OLDEST),
        patch.object(cuda.dispatcher._Kernel, "bind", lambda _: None),
        patch("islands.gpu.compiler._loaded", _unloaded),
    ):
        yield


_unloaded: dict[str, object] = {}


def needs_of(kernel: Kernel, capability: tuple[int, int]) -> Needs:
    """Assemble a kernel with the ptxas that numba-cuda would use, and read its report."""
    library = kernel.compiled.library
    ptx = library.get_asm_str(capability)
    options = LinkerOptions(
        arch="sm_{}{}".format(*capability),
        max_register_count=library._max_registers,
        ptxas_options=["-v"],
        verbose=True,
        no_cache=True,
    )
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    linker.link("cubin")
    log = linker.get_info_log()

    def most(pattern: str) -> int:
        return max(map(int, re.findall(pattern, log)))

    parameters = re.findall(r"(?s)\.entry \S+\((.*?)\)", ptx)[0].count(".param")
    return Needs(
        most(r"[Uu]sed (\d+) registers"),
        most(r"(\d+) (?:bytes )?stack"),
        most(r"(\d+) bytes spill stores"),
        most(r"(\d+) bytes spill loads"),
        most(r"(\d+) bytes smem"),
        8 * parameters,
    )
