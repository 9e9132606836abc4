"""Which variables need no count of references, because the caller keeps what they point to."""

from typing import Any

from numba import types
from numba.core import ir

_BASIC = types.Integer, types.SliceType  # These indices give a view, never a copy.


def borrowed_in(function: Any, typemap: Any) -> set[str]:
    """Return the variables that only ever hold arguments, or parts of those."""
    steps = [step for block in function.blocks.values() for step in block.find_insts(ir.Assign)]
    borrowed = {step.target.name for step in steps}
    while owners := {
        step.target.name
        for step in steps
        if step.target.name in borrowed and not _is_part(step.value, borrowed, typemap)
    }:
        borrowed -= owners
    return borrowed


def _is_part(value: Any, borrowed: set[str], typemap: Any) -> bool:
    if isinstance(value, ir.Var):
        return value.name in borrowed
    if not isinstance(value, ir.Expr):
        return isinstance(value, ir.Arg)
    if value.op not in ("getattr", "getitem", "static_getitem", "exhaust_iter"):
        return False
    whole = typemap[value.value.name]
    if value.value.name not in borrowed:
        return False
    if isinstance(whole, types.Array) and value.op in ("getitem", "static_getitem"):
        variable = value.index if value.op == "getitem" else value.index_var
        index = typemap[variable.name] if variable else None
        parts = index if isinstance(index, types.BaseTuple) else [index]
        return all(isinstance(part, _BASIC) for part in parts)
    return isinstance(whole, types.BaseTuple)
