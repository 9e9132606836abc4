"""Loops and index checks, in forms that NVIDIA's compiler can reason about.

Numba advances an iterator only if it has an item left. The compiler then cannot tell that the index
counts up, so each pass tests it for a negative value and against both bounds. These always advance.
"""

from typing import Any

from numba.cuda import cgutils, types
from numba.cuda.core.imputils import RefType, iternext_impl


@iternext_impl(RefType.UNTRACKED)
def _next_in_range(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    steps = context.make_helper(builder, signature.args[0], values[0])
    number, left = builder.load(steps.iter), builder.load(steps.count)
    result.set_valid(builder.icmp_signed(">", left, left.type(0)))
    result.yield_(number)
    builder.store(builder.add(number, steps.step, flags=["nsw"]), steps.iter)
    builder.store(builder.sub(left, left.type(1), flags=["nsw"]), steps.count)


@iternext_impl(RefType.UNTRACKED)
def _next_in_row(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    kind = signature.args[0].array_type
    items = context.make_helper(builder, signature.args[0], values[0])
    row, index = context.make_array(kind)(context, builder, items.array), builder.load(items.index)
    within = builder.icmp_signed("<", index, row.nitems)
    result.set_valid(within)
    with builder.if_then(within):
        address = cgutils.get_item_pointer(context, builder, kind, row, [index])
        result.yield_(context.unpack_value(builder, kind.dtype, address))
    builder.store(cgutils.increment_index(builder, index), items.index)


def next_for(iterator: Any) -> Any:
    """Return our way to advance an iterator of this type, or None if we have none."""
    item = iterator.yield_type
    if isinstance(iterator, types.RangeIteratorType) and item.signed:
        return _next_in_range
    if isinstance(iterator, types.ArrayIterator) and isinstance(item, types.Number):
        return _next_in_row
    return None


def check_index(context: Any, builder: Any, index: Any, length: Any, axis: Any = None) -> None:
    """Read without its sign, a negative index is too large, so one comparison is enough."""
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
        context.fndesc.call_conv.return_user_exc(builder, IndexError)
