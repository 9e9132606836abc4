"""What numba-cuda has the code for but no option, turned on while our kernels compile."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from numba.cuda import cgutils, dispatcher, ufuncs
from numba.cuda.codegen import CUDACodeLibrary
from numba.cuda.core.compiler_lock import global_compiler_lock
from numba.cuda.np import arrayobj, ufunc_db
from numba.cuda.target import CUDATargetContext

from islands.core import rng
from islands.gpu import loops
from islands.gpu.heap import Heaps

_reshape_in_c = arrayobj._attempt_nocopy_reshape
_usual_function, _compile = CUDATargetContext.get_function, dispatcher.compile_cuda


@contextlib.contextmanager
def widened() -> Iterator[None]:
    """Check the indices in users' code, and let it make arrays and compute with them."""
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
        patch.object(cgutils, "do_boundscheck", loops.check_index),
        patch.object(dispatcher, "compile_cuda", _compile_unfused),
        patch.object(arrayobj, "_attempt_nocopy_reshape", _reshape),
        patch.object(CUDACodeLibrary, "modules", property(_distinct_modules)),
    ):
        yield


def _is_theirs(context: Any) -> bool:
    """Whether the function being compiled is a user's, or is handed their arrays to index."""
    module = getattr(context.fndesc, "modname", None) or ""
    return module.partition(".")[0] not in ("islands", "numba") or module == rng.__name__


def _function(context: Any, function: Any, signature: Any, *more: Any, **keys: Any) -> Any:
    if function == "iternext" and (advance := loops.next_for(signature.args[0])):
        return lambda builder, values: advance(context, builder, signature, values)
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
