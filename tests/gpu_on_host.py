"""Runs the LLVM code that numba-cuda makes for a GPU on this CPU, one thread after another.

The simulator runs Python source, so it never meets the compiled forms of hooks, layouts and heaps.
This does, but says nothing of races or of NVIDIA's compiler. A kernel with barriers gets blocks of
one thread.
"""

import contextlib
import ctypes
import functools
import itertools
import re
from types import SimpleNamespace
from unittest.mock import patch

import llvmlite.binding as llvm
import numpy as np
from numba import cuda

from islands.gpu import assembly, compiler, device, program

REGISTERS = "tid", "ntid", "ctaid", "nctaid"
WHERE = np.zeros(len(REGISTERS), np.int32)
LIBM = {"isnand": "isnan", "isinfd": "isinf", "isfinited": "finite", "signbitd": "__signbit"}


class DeviceArray(np.ndarray):
    def copy_to_host(self):
        return np.array(self)

    def copy_to_device(self, values):
        self[...] = values


def junk(shape, dtype):
    return np.full(shape, 0x5A5A5A5A, dtype).view(DeviceArray)


def for_host(ir):
    ir = re.sub(r"(?m)^target .*", "", ir).replace("llvm.nvvm.", "nvvm.")
    ir = re.sub(r"__nv_(\w+)", lambda match: LIBM.get(match[1], match[1]), ir)
    return llvm.parse_assembly(ir)


def stand_ins():
    lines = ["define void @nvvm.barrier0() { ret void }"]
    for i, name in enumerate(REGISTERS):
        read = f"%v = load volatile i32, ptr inttoptr (i64 {WHERE[i:].ctypes.data} to ptr)"
        lines.append(f"define i32 @nvvm.read.ptx.sreg.{name}.x() {{ {read}\n ret i32 %v }}")
        lines += [
            f"define i32 @nvvm.read.ptx.sreg.{name}.{a}() {{ ret i32 {i % 2} }}" for a in "yz"
        ]
    return llvm.parse_assembly("\n".join(lines))


@functools.cache
def machine_code(kernel):
    whole = stand_ins()
    for ir in kernel.library.llvm_strs:
        whole.link_in(for_host(ir))
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    declared = [f.name for f in whole.functions if f.is_declaration and "llvm." not in f.name]
    missing = [name for name in declared if not hasattr(ctypes.CDLL("libm.so.6"), name)]
    assert not missing, missing
    engine = llvm.create_mcjit_compiler(whole, machine)
    engine.finalize_object()
    return engine, ctypes.CFUNCTYPE(None)(engine.get_function_address(kernel.entry_name))


def flattened(value):
    if isinstance(value, tuple):
        return [word for item in value for word in flattened(item)]
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous and isinstance(value, DeviceArray)
        words = 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        return [ctypes.c_int64(word) for word in words]
    return [ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)]


def launch(kernel, blocks, threads, *arguments):
    assert tuple(map(cuda.typing.typeof.typeof, arguments)) == kernel.compiled.argument_types
    (_, function), words = machine_code(kernel.compiled), flattened(arguments)
    for block, thread in itertools.product(range(blocks), range(threads)):
        WHERE[:] = thread, threads, block, blocks
        function(*words)


@contextlib.contextmanager
def on_host():
    memory = SimpleNamespace(get_memory_info=lambda: SimpleNamespace(free=2**40))
    memory.memory_manager, memory.deallocations = memory, []
    with (
        assembly.without_device(),
        patch.multiple(
            cuda,
            to_device=lambda array: array.copy().view(DeviceArray),
            device_array=junk,
            current_context=lambda: memory,
            is_available=lambda: True,
            gpus=[None],
        ),
        patch.object(compiler.Kernel, "launcher", lambda *given: functools.partial(launch, *given)),
        patch.multiple(program, SETTLE_THREADS=1, CHAIN_THREADS=1),
        patch.multiple(device, SUMMARY_THREADS=1, TRANSFER_THREADS=1),
    ):
        yield
