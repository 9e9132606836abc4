"""The few things that compiled code needs and Numba does not offer."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import UnsupportedError
from numba.extending import intrinsic, models, overload, register_model, typeof_impl

from islands import compiling
from islands.compiling.packing import Listed
from islands.compiling.references import as_passed, read_field

STEP = types.none(types.int64, types.int64, types.int64, types.int64)


def _call(context: Any, builder: Any, hook: Any, integers: list[Any]) -> Any:
    """Call by Numba's own convention, and return the status."""
    address, arguments = cgutils.unpack_tuple(builder, hook)
    convention, shape = context.call_conv, (STEP.return_type, STEP.args)
    step = builder.inttoptr(address, convention.get_function_type(*shape).as_pointer())
    padded = [*integers, *[context.get_constant(types.int64, 0)] * (3 - len(integers))]
    return convention.call_function(builder, step, *shape, [*padded, arguments])[0]


@intrinsic
def call(typing: Any, hook: Any, *integers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        status = _call(context, builder, values[0], cgutils.unpack_tuple(builder, values[1]))
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(hook, types.StarArgTuple.from_types([types.int64] * len(integers))), generate


@intrinsic
def succeeds(typing: Any, hook: Any, first: Any, second: Any, third: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.not_(_call(context, builder, values[0], values[1:]).is_error)

    return types.boolean(hook, *[types.int64] * 3), generate


@intrinsic
def frozen(typing: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, array, values[0])
        return values[0]

    return array.copy(readonly=True)(array), generate


def _alike(a: Any, b: Any) -> bool:
    return a.dtype == b.dtype and a.ndim == b.ndim == 1 and a.layout == b.layout == "C"


def _extent(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """Return the addresses of two arrays, and the length of the first in bytes."""
    a, b = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, values, strict=True)
    )
    width = context.get_abi_sizeof(context.get_data_type(signature.args[0].dtype))
    first, second = (builder.bitcast(array.data, cgutils.voidptr_t) for array in (a, b))
    return first, second, builder.mul(a.nitems, a.nitems.type(width))


def _copy_items(context: Any, builder: Any, kinds: Any, values: Any) -> None:
    """Written in LLVM's terms, the loop takes no time to compile and counts no references."""
    source, target = kinds
    arrays = [
        context.make_array(k)(context, builder, v) for k, v in zip(kinds, values, strict=True)
    ]
    with cgutils.for_range(builder, arrays[0].nitems) as loop:
        here, there = (
            cgutils.get_item_pointer(context, builder, kind, array, [loop.index])
            for kind, array in zip(kinds, arrays, strict=True)
        )
        item = context.unpack_value(builder, source.dtype, here)
        item = context.cast(builder, item, source.dtype, target.dtype)
        context.pack_value(builder, target.dtype, item, there)


@intrinsic
def copy(typing: Any, source: Any, target: Any) -> Any:
    """`memmove`. A compiled loop handles up to a hundred bytes of a genome one gene at a time."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if source.ndim != 1:
            return context.compile_internal(builder, compiling.copy, signature, values)
        if not _alike(source, target):
            _copy_items(context, builder, signature.args, values)
            return context.get_dummy_value()
        start, destination, length = _extent(context, builder, signature, values)
        cgutils.raw_memmove(builder, destination, start, length, 1)
        return context.get_dummy_value()

    return types.none(source, target), generate


@intrinsic
def same(typing: Any, a: Any, b: Any) -> Any:
    """`memcmp`, for the same reason."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        extent = _extent(context, builder, signature, values)
        kind = ir.FunctionType(cgutils.int32_t, [value.type for value in extent])
        memcmp = cgutils.get_or_insert_function(builder.module, kind, "memcmp")
        return cgutils.is_null(builder, builder.call(memcmp, extent))

    return (types.boolean(a, b), generate) if _alike(a, b) else None


@intrinsic
def number(typing: Any, value: Any) -> Any:
    if isinstance(value, types.Optional):
        value = value.type  # Numba raises where it is None.
    if isinstance(value, types.Integer | types.Float | types.Boolean):
        return types.float64(types.float64), lambda context, builder, signature, values: values[0]
    single = isinstance(value, types.BaseTuple) and len(value) == 1
    if not (single or isinstance(value, types.Array | types.List)):
        raise UnsupportedError("it does not return one number")
    unwrap: Any = _array_item if isinstance(value, types.Array) else _only_item

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.compile_internal(builder, unwrap, signature, values)

    return types.float64(value), generate


def _array_item(array: Any) -> Any:
    return array.item()


def _only_item(items: Any) -> Any:
    if len(items) != 1:
        raise ValueError("it should return one number")
    return items[0]


def unpacker(kind: Any) -> Any:
    """Return a function that reads a value of type `kind` from where `pack` put it."""

    @intrinsic
    def unpack(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = builder.inttoptr(values[0], cgutils.voidptr_t)
            fields = [read_field(context, builder, kind, address, i) for i in range(len(kind))]
            bound = context.make_tuple(builder, signature.return_type, fields)
            return _ownerless(context, builder, signature.return_type, bound)

        return types.Tuple([as_passed(field) for field in kind])(types.int64), generate

    return unpack


def _ownerless(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Packed arrays have no owner. Told so, LLVM drops the calls that count references to them."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, cgutils.voidptr_t(None), 0)
    for i, part in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
        item = _ownerless(context, builder, part, builder.extract_value(value, i))
        value = builder.insert_value(value, item, i)
    return value


@overload(operator.getitem, prefer_literal=True, strict=False)
def item_by_name(fields: Any, name: Any) -> Any:
    """Let `data["name"]` read the named tuple that stands in for a user's dict."""
    named = isinstance(fields, types.BaseNamedTuple) and isinstance(name, types.StringLiteral)
    if not named or name.literal_value not in fields.fields:
        return None
    index = fields.fields.index(name.literal_value)
    return lambda fields, name: fields[index]


class ListedType(types.Array):
    """The type of a list in a user's data, whose items would be Python's numbers."""

    def __init__(self, dtype: Any, ndim: int, layout: str, readonly: bool = True) -> None:
        name = f"listed({dtype}, {ndim}d, {layout}, {readonly})"
        super().__init__(dtype, ndim, layout, readonly, name)

    def copy(self, *args: Any, **changes: Any) -> Any:
        array = super().copy(*args, **changes)
        return array if array.mutable else ListedType(array.dtype, array.ndim, array.layout)


register_model(ListedType)(models.ArrayModel)


@typeof_impl.register(Listed)
def _type_of_list(value: Listed, context: Any) -> Any:
    array = typeof_impl(value.view(np.ndarray), context)
    return ListedType(array.dtype, array.ndim, array.layout)
