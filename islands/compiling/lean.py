"""A shorter way through Numba for built-in code, which is most of what a first run waits for.

That code is plain loops over arrays and numbers, and counts no references. It therefore needs only
some of Numba's passes, and its commonest operations can be lowered without a search through every
overload. It may not define inner functions or use comprehensions.
"""

import functools
import operator
from typing import Any

from numba import types
from numba.core import cgutils, ir, lowering, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import cpu_target
from numba.cpython import slicing


@functools.cache
def _signature_of(function: Any, kinds: tuple[Any, ...]) -> Any:
    return cpu_target.typing_context.resolve_function_type(function, kinds, {})


class _Typing:
    """Numba's typing context, with a memory. Numba would try every overload of `+` at each use."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(self, function: Any, kinds: Any, keywords: Any) -> Any:
        if type(function) is types.Function and not keywords:
            return _signature_of(function, tuple(kinds))
        return cpu_target.typing_context.resolve_function_type(function, kinds, keywords)


class _Lower(lowering.Lower):
    """Numba's last step, from typed code to LLVM's, with less to write for the same result."""

    def init(self) -> None:
        """An argument that is never assigned to needs no place on the stack."""
        super().init()
        steps = [step for block in self.blocks.values() for step in block.find_insts(ir.Assign)]
        arguments = {step.target.name for step in steps if isinstance(step.value, ir.Arg)}
        assigned = {step.target.name for step in steps if not isinstance(step.value, ir.Arg)}
        self._singly_assigned_vars |= arguments - assigned

    def alloca(self, name: str, kind: Any) -> Any:
        """Numba would have LLVM measure the type, for a debugger's sake."""
        return cgutils.alloca_once(self.builder, self.context.get_value_type(kind), name=name)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        if op in (operator.pow, operator.ipow):  # Numba treats a constant exponent specially.
            return super().lower_binop(resty, expr, op)
        return self._apply(op, self.fndesc.calltypes[expr], [expr.lhs, expr.rhs], resty)

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if not self._is_number(value, index):
            return self._apply(operator.getitem, signature, [value, index], resty)
        item = self.builder.load(self._address(value, index))
        return self.context.cast(self.builder, item, signature.return_type, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_number(target, index):
            return super().lower_setitem(target, index, value, signature)
        item = self._cast_var(value, self.typeof(target.name).dtype)
        self.builder.store(item, self._address(target, index))

    def _apply(self, op: Any, signature: Any, operands: list[Any], resty: Any) -> Any:
        context, function = self.context, self.context.typing_context.resolve_value_type(op)
        generate = context.get_function(function, _signature_of(function, signature.args))
        result = generate(self.builder, list(map(self._cast_var, operands, signature.args)))
        return context.cast(self.builder, result, signature.return_type, resty)

    def _is_number(self, array: Any, index: Any) -> bool:
        """Whether this index selects one number of an array."""
        kind, axes = self.typeof(array.name), _members(self.typeof(index.name))
        whole = all(isinstance(axis, types.Integer) for axis in axes)
        numbers = isinstance(kind, types.Array) and isinstance(kind.dtype, types.Number)
        return numbers and kind.aligned and len(axes) == kind.ndim and whole

    def _address(self, array: Any, index: Any) -> Any:
        """Return an item's address. Numba would first copy the array's struct to the stack."""
        context, builder = self.context, self.builder
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        model, struct = context.data_model_manager[kind], self.loadvar(array.name)
        shape = cgutils.unpack_tuple(builder, model.get(builder, struct, "shape"))
        strides = []
        if kind.layout == "A":
            strides = cgutils.unpack_tuple(builder, model.get(builder, struct, "strides"))
        given = [self.loadvar(index.name)]
        if isinstance(index_kind, types.BaseTuple):
            given = cgutils.unpack_tuple(builder, given[0])
        places = []
        for axis, place, length in zip(_members(index_kind), given, shape, strict=True):
            place = context.cast(builder, place, axis, types.intp if axis.signed else types.uintp)
            places.append(slicing.fix_index(builder, place, length) if axis.signed else place)
        data = model.get(builder, struct, "data")
        return cgutils.get_item_pointer2(
            context, builder, data, shape, strides, kind.layout, places
        )


def _members(kind: Any) -> list[Any]:
    return list(kind) if isinstance(kind, types.BaseTuple) else [kind]


@register_pass(mutates_CFG=False, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "gaisland_lean_lowering"
    lowering_class = _Lower


#: With no references to count, no pass need work out where each variable dies.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.InlineInlinables,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    _Lowering,
    typed_passes.NoPythonBackend,
)


def lean_passes(state: Any) -> PassManager:
    """Return the passes for a compiler's state, and give it the typing context that remembers."""
    state.typingctx = _Typing()
    manager = PassManager("nopython")
    for kind in _PASSES:
        manager.add_pass(kind)
    manager.finalize()
    return manager
