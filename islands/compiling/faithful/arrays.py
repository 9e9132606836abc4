"""Arrays in users' code: quick index checks, the checks that Numba lacks, and small allocations."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, ir_utils
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.extending import intrinsic
from numba.np import arrayobj
from numba.np.numpy_support import as_dtype, from_dtype

from islands.compiling.faithful.arithmetic import WORD, Arithmetic, is_whole
from islands.compiling.faithful.guards import RARELY, Guards
from islands.compiling.faithful.origins import NUMBERS, SMALL, is_numpys

#: For each place that makes an array; beyond this, filling it outweighs malloc. It is no multiple
#: of 4096, since a CPU takes addresses that far apart for the same one.
STACK_BYTES = 9 * 1024
# These calls go too deep, or let Python keep an array.
_NO_STACK = types.RecursiveCall, types.ObjModeDispatcher
OUTSIDE = "an index is out of bounds"
TIES = 'it sorts equal values with argsort, whose order may differ; pass kind="mergesort"'


class Arrays(Arithmetic, Guards):
    def init(self) -> None:
        super().init()
        loops = compute_cfg_from_blocks(self.func_ir.blocks).loops().values()
        self._repeated = [self.blocks[label] for loop in loops for label in loop.body]
        # An array cannot outlive a call that returns no array and is given nowhere to keep one.
        self._keeps_its_arrays = (
            _is_number(self.fndesc.restype)
            and not any(map(self._can_keep, self.fndesc.argtypes))
            and not any(isinstance(kind, _NO_STACK) for kind in self.fndesc.typemap.values())
        )

    def _can_keep(self, kind: Any) -> bool:
        if isinstance(kind, types.BaseTuple):
            return any(map(self._can_keep, kind))
        return not isinstance(kind, (*NUMBERS, types.Array, types.Record, types.Omitted))

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        # It holds addresses, by their array and index.
        self._checked: dict[tuple[str, str], Any] = {}
        self.builder.may_use_stack = self._keeps_its_arrays and block not in self._repeated

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        super().storevar(value, name, argidx)
        self._checked = {key: item for key, item in self._checked.items() if name not in key}

    def lower_getitem(self, resty: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        if (pointer := self._item(value, index)) is None:
            return super().lower_getitem(resty, expr, value, index, signature)
        kind = self.typeof(value.name)
        item = arrayobj.load_item(self.context, self.builder, kind, pointer)
        return self.context.cast(self.builder, item, kind.dtype, resty)

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        kind, given = self.typeof(target.name), self.typeof(value.name)
        pointer = self._item(target, index) if isinstance(given, NUMBERS) else None
        if pointer is None:
            self._check_other_index(target, index)
            return super().lower_setitem(target, index, value, signature)
        if is_whole(kind):
            limits, reason = np.iinfo(as_dtype(kind.dtype)), f"a number does not fit {kind.dtype}"
            if isinstance(given, types.Float):
                fits = self.within(self.value(value, types.float64), 2**63)
                self.fail_if(self.builder.not_(fits), reason)
            if given != kind.dtype and kind.dtype not in (types.int32, types.int64):
                self.guard_range(self.value(value), types.int64, limits.min, limits.max, reason)
        arrayobj.store_item(
            self.context, self.builder, kind, self.value(value, kind.dtype), pointer
        )

    def lower_call(self, resty: Any, expr: Any) -> Any:
        result, function = super().lower_call(resty, expr), self.callee(expr)
        if function in (np.argsort, "array.argsort") and not expr.kws:
            source = expr.args[0] if function is np.argsort else expr.func
            kind = getattr(self.typeof(source.name), "this", self.typeof(source.name))
            arguments = [self.loadvar(source.name), result]
            signature = types.boolean(kind, resty)
            self.fail_if(
                self.context.compile_internal(self.builder, _has_ties, signature, arguments), TIES
            )
        return result

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        if expr.op == "inplace_binop" and expr.fn is not expr.immutable_fn:
            kinds = [self.typeof(side.name) for side in (expr.lhs, expr.rhs)]
            if all(isinstance(kind, types.Array) and kind.mutable and kind.ndim for kind in kinds):
                self._guard_overlap(kinds, [expr.lhs, expr.rhs])
        return super().lower_binop(resty, expr, op)

    def _guard_overlap(self, kinds: list[Any], sides: list[Any]) -> None:
        """In `a[1:] += a[:-1]`, NumPy reads the old numbers and Numba the new."""
        context, builder, extents, starts, steps = self.context, self.builder, [], [], []
        for kind, side in zip(kinds, sides, strict=True):
            array = context.make_array(kind)(context, builder, self.loadvar(side.name))
            shape, strides = (
                cgutils.unpack_tuple(builder, v) for v in (array.shape, array.strides)
            )
            extents += arrayobj.get_array_memory_extents(
                context, builder, kind, array, shape, strides, array.data
            )
            starts.append(builder.ptrtoint(array.data, WORD))
            steps.append(strides[0])
        with builder.if_then(
            arrayobj.extents_may_overlap(context, builder, *extents), likely=False
        ):
            shared = cgutils.true_bit
            if kinds[0].ndim == kinds[1].ndim == 1:  # Two columns of a table only interleave.
                offset = builder.srem(builder.sub(*starts), steps[0])
                shared = builder.or_(
                    builder.icmp_signed("!=", *steps), cgutils.is_null(builder, offset)
                )
            self.fail_if(shared, "it changes an array by an overlapping part of it")

    def _item(self, array: Any, index: Any) -> Any:
        """Return the checked address of one number, or None if the index selects anything else."""
        if (key := (array.name, index.name)) in self._checked:
            return self._checked[key]
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        several = isinstance(index_kind, types.BaseTuple)
        kinds = list(index_kind) if several else [index_kind]
        if not (
            isinstance(kind, types.Array)
            and isinstance(kind.dtype, NUMBERS)
            and len(kinds) == kind.ndim
            and all(isinstance(each, types.Integer) for each in kinds)
        ):
            self._check_other_index(array, index)
            return None
        context, builder, given = self.context, self.builder, self.loadvar(index.name)
        struct = context.make_array(kind)(context, builder, self.loadvar(array.name))
        places = cgutils.unpack_tuple(builder, given) if several else [given]
        checked = [
            self._wrapped(context.cast(builder, place, each, types.int64), length, index)
            for place, each, length in zip(
                places, kinds, cgutils.unpack_tuple(builder, struct.shape), strict=True
            )
        ]
        self._checked[key] = cgutils.get_item_pointer(context, builder, kind, struct, checked)
        return self._checked[key]

    def _wrapped(self, place: Any, length: Any, index: Any) -> Any:
        """Check an index, and count it from the end if it is negative."""
        builder, source = self.builder, ir_utils.guard(ir_utils.get_definition, self.func_ir, index)
        function = source.fn if getattr(source, "op", None) == "binop" else None
        if function is operator.sub and self.origins[source.rhs.name] != {SMALL}:
            # A difference may be negative as often as not, so a branch would be mispredicted.
            negative = builder.icmp_signed("<", place, WORD(0))
            place = builder.select(negative, builder.add(place, length), place)
            self.fail_if(builder.icmp_unsigned(">=", place, length), OUTSIDE)
            return place
        if function is not None and is_numpys(self.origins[index.name]):
            # LLVM would work a sum out anew on each branch. Empty assembly hides that it is one.
            place = builder.asm(ir.FunctionType(WORD, [WORD]), "", "=r,0", [place], False)
            place.attributes.add("readnone")
            place.attributes.add("nounwind")
        # One unsigned comparison passes the usual index, and delays no load.
        usual = builder.block
        with builder.if_then(builder.icmp_unsigned(">=", place, length)):
            usual.terminator.set_weights(RARELY)
            from_end = builder.add(place, length)
            self.fail_if(builder.icmp_unsigned(">=", from_end, length), OUTSIDE)
            unusual = builder.block
        either = builder.phi(WORD)
        either.add_incoming(place, usual)
        either.add_incoming(from_end, unusual)
        return either

    def _check_other_index(self, array: Any, index: Any) -> None:
        """Numba checks neither an index into `flat` nor the length of a mask."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        if isinstance(kind, types.NumpyFlatType):
            self.refuse("it indexes .flat, which compiled code cannot check; use .ravel()")
        if not isinstance(kind, types.Array):
            return
        context, builder, given = self.context, self.builder, self.loadvar(index.name)
        parts = [(index_kind, given)]
        if isinstance(index_kind, types.BaseTuple):
            parts = list(zip(index_kind, cgutils.unpack_tuple(builder, given), strict=True))
        shape = context.make_array(kind)(context, builder, self.loadvar(array.name)).shape
        for (part, value), length in zip(parts, cgutils.unpack_tuple(builder, shape), strict=False):
            if isinstance(part, types.Array) and part.dtype == types.boolean and part.ndim == 1:
                count = context.make_array(part)(context, builder, value).nitems
                self.fail_if(builder.icmp_signed("!=", count, length), "a mask has another length")
            elif not isinstance(part, types.Integer | types.SliceType):
                break  # It may not stand for one axis.


def _is_number(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_number, kind))
    return isinstance(kind, (*NUMBERS, types.NoneType))


def _has_ties(values: np.ndarray, order: np.ndarray) -> bool:
    ties = False
    for i in range(1, len(order)):
        ties |= not values[order[i - 1]] < values[order[i]]
    return ties


def _allocation(shape: Any, dtype: Any, usual: Any, fill: Any, *arguments: Any) -> Any:
    """Type and generate a call that makes an array. `fill(values)` gives an item and its type."""
    if isinstance(dtype, types.Function) and dtype.typing_key in (int, float, bool):
        item = from_dtype(np.dtype(dtype.typing_key))  # Numba's own functions refuse such a type.
    else:
        item = usual if dtype in (None, types.none) else parse_dtype(dtype)
    if item is None or not (ndim := parse_shape(shape)):
        return None
    kind = types.Array(item, ndim, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _, lengths = arrayobj._parse_empty_args(context, builder, kind(shape), values)
        array = _new_array(context, builder, kind, lengths)
        if fill is None:
            cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)
        else:
            value = context.cast(builder, *fill(values), item)
            with cgutils.for_range(builder, array.nitems) as loop:
                context.pack_value(builder, item, value, builder.gep(array.data, [loop.index]))
        return array._getvalue()

    return kind(shape, *arguments, dtype or types.none), generate


def _new_array(context: Any, builder: Any, kind: Any, lengths: list[Any]) -> Any:
    item = context.get_data_type(kind.dtype)
    strides = [WORD(context.get_abi_sizeof(item))]
    for length in reversed(lengths):
        product = builder.smul_with_overflow(strides[0], length)
        with cgutils.if_unlikely(builder, builder.extract_value(product, 1)):
            context.call_conv.return_user_exc(builder, MemoryError)
        strides.insert(0, builder.extract_value(product, 0))
    size = strides.pop(0)
    owner = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
    data = cgutils.alloca_once(builder, cgutils.voidptr_t)
    large = cgutils.true_bit
    if getattr(builder, "may_use_stack", False):
        with builder.goto_entry_block():
            space = builder.alloca(cgutils.int8_t, STACK_BYTES)
        space.align = 64
        builder.store(space, data)
        large = builder.icmp_signed(">", size, WORD(STACK_BYTES))
    with builder.if_then(large, likely=False):
        builder.store(context.nrt.meminfo_alloc_aligned(builder, size, 32), owner)
        builder.store(context.nrt.meminfo_data(builder, builder.load(owner)), data)
    array = context.make_array(kind)(context, builder)
    start = builder.bitcast(builder.load(data), item.as_pointer())
    return arrayobj.populate_array(array, start, lengths, strides, strides[-1], builder.load(owner))


@intrinsic
def _zeros(typing: Any, shape: Any, dtype: Any = None) -> Any:
    return _allocation(shape, dtype, types.float64, None)


@intrinsic
def _ones(typing: Any, shape: Any, dtype: Any = None) -> Any:
    return _allocation(shape, dtype, types.float64, lambda _: (WORD(1), types.int64))


@intrinsic
def _full(typing: Any, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    usual = types.unliteral(fill_value)
    return _allocation(shape, dtype, usual, lambda values: (values[1], fill_value), fill_value)


#: Numba's versions take a fifth of a second each to compile, and always use the heap.
#: `empty` is zeroed too, so that a run repeats even if it reads what it never wrote.
ALLOCATORS = {np.zeros: _zeros, np.empty: _zeros, np.ones: _ones, np.full: _full}
