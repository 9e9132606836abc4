"""What numba-cuda lacks, or has the code for but no option, added while our kernels compile."""

import contextlib
import operator
import re
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from llvmlite import ir
from numba.cuda import cgutils, dispatcher, libdevicefuncs, lowering, ufuncs
from numba.cuda.codegen import CUDACodeLibrary
from numba.cuda.compiler import CUDANativeLowering
from numba.cuda.core.compiler_lock import global_compiler_lock
from numba.cuda.np import arrayobj, linalg, npyfuncs, ufunc_db
from numba.cuda.target import CUDATargetContext, CUDATypingContext

from islands.compiling.faithful.arithmetic import Arithmetic
from islands.core import rng
from islands.gpu import loops, numpy_calls
from islands.gpu.heap import Heaps

_reshape_in_c, _declare = arrayobj._attempt_nocopy_reshape, cgutils.get_or_insert_function
_usual_function, _compile = CUDATargetContext.get_function, dispatcher.compile_cuda
_usual_type = CUDATypingContext.resolve_value_type


@contextlib.contextmanager
def widened() -> Iterator[None]:
    """Guard users' indices and arithmetic, and let their code make arrays and compute with them."""
    with (
        global_compiler_lock,
        patch.multiple(
            CUDATargetContext,
            enable_boundscheck=property(_is_theirs),
            enable_nrt=True,
            nrt=property(lambda context: Heaps(context, True)),
            get_ufunc_info=_ufunc_info,
            get_function=_function,
        ),
        patch.object(CUDATypingContext, "resolve_value_type", _type_of),
        patch.object(CUDANativeLowering, "lowering_class", staticmethod(_lowering)),
        patch.multiple(cgutils, do_boundscheck=loops.check_index, get_or_insert_function=_in_cuda),
        patch.object(npyfuncs.mathimpl, "call_fp_intrinsic", _call_math),
        patch.object(linalg, "dot_2_impl", numpy_calls.product_for),
        patch.object(dispatcher, "compile_cuda", _compile_unfused),
        patch.object(arrayobj, "_attempt_nocopy_reshape", _reshape),
        patch.object(CUDACodeLibrary, "modules", property(_distinct_modules)),
    ):
        yield


def _is_users(module: str | None) -> bool:
    return (module or "").partition(".")[0] not in ("islands", "numba")


def _is_theirs(context: Any) -> bool:
    """Whether the function being compiled is a user's, or is handed their arrays to index."""
    module = getattr(context.fndesc, "modname", None)
    return _is_users(module) or module in (rng.__name__, numpy_calls.__name__)


class _Guarded(Arithmetic, lowering.CUDALower):
    """No GPU can hand a call to Python, so a guard that fails ends its thread, and the run."""

    def _llvm(self, name: str, *reals: Any) -> Any:
        return _call_math(self.builder, f"llvm.{name}", reals)


def _lowering(context: Any, library: Any, function: Any, *more: Any, **keys: Any) -> Any:
    kind = _Guarded if _is_users(function.modname) else lowering.CUDALower
    return kind(context, library, function, *more, **keys)


def _call_math(builder: Any, name: str, reals: Any) -> Any:
    kind = ir.FunctionType(reals[0].type, [real.type for real in reals])
    function = _in_cuda(builder.module, kind, f"{name}.{reals[0].type.intrinsic_name}")
    return builder.call(function, reals)


def _in_cuda(module: Any, kind: Any, name: str) -> Any:
    """NumPy's functions call C's math library, or LLVM's. A GPU has each under another name."""
    short = re.sub(r"^llvm\.(\w+)\.f32$", r"\1f", re.sub(r"^llvm\.(\w+)\.f64$", r"\1", name))
    known = f"__nv_{short}" in libdevicefuncs.functions
    return _declare(module, kind, f"__nv_{short}" if known else name)


def _type_of(context: Any, value: Any) -> Any:
    ours = (ours for numpys, ours in numpy_calls.OURS.items() if value is numpys)
    return _usual_type(context, next(ours, value))


def _function(context: Any, function: Any, signature: Any, *more: Any, **keys: Any) -> Any:
    if function == "iternext" and (advance := loops.next_for(signature.args[0])):
        return lambda builder, values: advance(context, builder, signature, values)
    indexing = getattr(function, "typing_key", function) is operator.getitem
    if indexing and numpy_calls.are_pairs(*signature.args):
        ours = numpy_calls.at_pairs
        return lambda builder, values: context.compile_internal(builder, ours, signature, values)
    return _usual_function(context, function, signature, *more, **keys)


def _compile_unfused(*arguments: Any, nvvm_options: dict[str, Any], **keys: Any) -> Any:
    """A fused multiply and add rounds once, where Python and the CPU's code round twice."""
    return _compile(*arguments, nvvm_options=nvvm_options | {"fma": False}, **keys)


def _ufunc_info(context: Any, ufunc: Any) -> Any:
    """Its own table lacks even `+`, which the table that it took from Numba has."""
    return ufuncs.ufunc_db().get(ufunc) or ufunc_db.get_ufunc_info(ufunc)


def _reshape(
    context: Any, builder: Any, kind: Any, array: Any, axes: int, shape: Any, strides: Any
) -> Any:
    """Even `max` reshapes. Its own way links a C file, and such a kernel cannot be stored."""
    if kind.layout != "C":
        return _reshape_in_c(context, builder, kind, array, axes, shape, strides)
    stride = array.itemsize
    for axis in reversed(range(axes)):
        builder.store(stride, cgutils.gep_inbounds(builder, strides, 0, axis))
        stride = builder.mul(stride, builder.load(cgutils.gep_inbounds(builder, shape, 0, axis)))
    return cgutils.int32_t(1)


def _distinct_modules(library: Any) -> list[Any]:
    """It would hand NVVM a function's module once for each path of calls that reaches it."""
    found, waiting = {}, [library]
    while waiting:
        if (library := waiting.pop()) not in found:
            found[library] = library._module
            waiting += library._linking_libraries
    return list(found.values())
