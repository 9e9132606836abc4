"""The few things that compiled code needs and Numba does not offer."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

STEP = types.none(types.int64, types.int64, types.int64, types.int64)


@intrinsic
def call(typing: Any, hook: Any, a: Any, b: Any, c: Any) -> Any:
    """Call a hook by Numba's own convention, under which exceptions reach Python."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        address, arguments = cgutils.unpack_tuple(builder, values[0])
        kind = convention.get_function_type(STEP.return_type, STEP.args)
        step = builder.inttoptr(address, kind.as_pointer())
        status, _ = convention.call_function(
            builder, step, STEP.return_type, STEP.args, [*values[1:], arguments]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(hook, types.int64, types.int64, types.int64), generate


@intrinsic
def frozen(typing: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, array, values[0])
        return values[0]

    return array.copy(readonly=True)(array), generate


def unpacker(kind: Any) -> Any:
    """Return a function that reads a value of type `kind` from where `pack` put it."""

    @intrinsic
    def unpack(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointer = builder.inttoptr(values[0], context.get_data_type(kind).as_pointer())
            return context.unpack_value(builder, kind, pointer)

        return kind(types.int64), generate

    return unpack


@overload(operator.getitem, prefer_literal=True, strict=False)
def _item_by_name(fields: Any, name: Any) -> Any:
    """Let `data["name"]` read the named tuple that stands in for a user's dict."""
    named = isinstance(fields, types.BaseNamedTuple) and isinstance(name, types.StringLiteral)
    if not named or name.literal_value not in fields.fields:
        return None
    index = fields.fields.index(name.literal_value)
    return lambda fields, name: fields[index]
