"""A `Layout`'s parts in compiled code.

A GPU calls no addresses. So a hook's type says which step it runs and where the arguments lie, and
its value is only the addresses of the regions. Large named tuples are passed in the same way.
"""

import itertools
import math
from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.cudadecl import registry as typing_registry
from numba.cuda.cudaimpl import registry as lowering_registry
from numba.cuda.extending import intrinsic, models, register_model
from numba.cuda.np.numpy_support import from_dtype
from numba.cuda.typing.templates import AttributeTemplate

from islands.evaluation.evaluator import Evaluator
from islands.gpu.layout import CONSTANTS, REGIONS, Array, Group, Step
from islands.searches.loop import Plan

_ADDRESSES = ir.ArrayType(cgutils.voidptr_t, REGIONS)
_serials = itertools.count()


class Placed(types.Type):
    def __init__(self, part: Group | Step) -> None:
        self.part = part
        super().__init__(f"Placed{next(_serials)}")

    @property
    def key(self) -> Any:
        return self.part


@register_model(Placed)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Placed) -> None:
        super().__init__(manager, kind, _ADDRESSES)


def _type_of(part: Any, nested: bool = False) -> Any:
    """A `nested` tuple is a plain one, since code may choose between two, which must be alike."""
    if isinstance(part, Array):
        item, constant = from_dtype(part.dtype), part.region == CONSTANTS
        return types.Array(item, len(part.shape), "C", readonly=constant) if part.shape else item
    if isinstance(part, Step) or part.kind in (Plan, Evaluator):
        return Placed(part)
    if hasattr(part.kind, "by_reference") and not nested:
        return Placed(part)
    return types.BaseTuple.from_types([_type_of(item, True) for item in part.items], part.kind)


def _value_of(context: Any, builder: Any, part: Any, addresses: Any, nested: bool = False) -> Any:
    kind = _type_of(part, nested)
    if isinstance(kind, Placed):
        return addresses
    if isinstance(part, Group):
        items = [_value_of(context, builder, item, addresses, True) for item in part.items]
        return context.make_tuple(builder, kind, items)
    start = builder.gep(
        builder.extract_value(addresses, part.region), [cgutils.intp_t(part.offset)]
    )
    item = from_dtype(part.dtype)
    data = builder.bitcast(start, context.get_data_type(item).as_pointer())
    if not part.shape:
        return context.unpack_value(builder, item, data)
    array, width = context.make_array(kind)(context, builder), part.dtype.itemsize
    strides = [width * math.prod(part.shape[axis + 1 :]) for axis in range(len(part.shape))]
    shape, strides = ([cgutils.intp_t(n) for n in numbers] for numbers in (part.shape, strides))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=cgutils.intp_t(width), meminfo=None
    )
    return array._getvalue()


def _field(part: Group, name: str) -> Any:
    return part.items[part.fields.index(name)]


@typing_registry.register_attr
class _Fields(AttributeTemplate):
    key = Placed

    def generic_resolve(self, placed: Placed, name: str) -> Any:
        if isinstance(placed.part, Step):
            return types.boolean if name == "address" else None
        return _type_of(_field(placed.part, name), True) if name in placed.part.fields else None


@lowering_registry.lower_getattr_generic(Placed)
def _read(context: Any, builder: Any, placed: Placed, addresses: Any, name: str) -> Any:
    if isinstance(placed.part, Step):
        return context.get_constant(types.boolean, placed.part.function is not None)
    return _value_of(context, builder, _field(placed.part, name), addresses, True)


@intrinsic
def call(typing: Any, hook: Any, *integers: Any) -> Any:
    step = hook.part
    if step.function is not None:
        callee = typing.resolve_value_type(step.function)
        kinds = *[types.int64] * step.taken, *map(_type_of, step.arguments)
        try:
            inner = typing.resolve_function_type(callee, kinds, {})
        except Exception as error:  # Numba would bury one of its own under a search for overloads.
            raise RuntimeError(str(error)) from None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if step.function is not None:
            given = [*cgutils.unpack_tuple(builder, values[1]), *[cgutils.intp_t(0)] * 3]
            bound = [_value_of(context, builder, part, values[0]) for part in step.arguments]
            context.get_function(callee, inner)(builder, [*given[: step.taken], *bound])
        return context.get_dummy_value()

    return types.none(hook, types.StarArgTuple.from_types([types.int64] * len(integers))), generate


def opener(part: Group) -> Any:
    """Return a function of up to four regions, as arrays, that gives the part that lies in them."""

    @intrinsic
    def open_parts(typing: Any, *regions: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            addresses = _ADDRESSES(None)
            for i, value in enumerate(cgutils.unpack_tuple(builder, values[0])):
                data = context.make_array(regions[i])(context, builder, value).data
                addresses = builder.insert_value(
                    addresses, builder.bitcast(data, cgutils.voidptr_t), i
                )
            return _value_of(context, builder, part, addresses)

        return _type_of(part)(types.StarArgTuple.from_types(regions)), generate

    return open_parts
