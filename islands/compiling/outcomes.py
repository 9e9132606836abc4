"""`Outcome` and amounts of constraints, in compiled code."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.errors import UnsupportedError
from numba.extending import overload

from islands.compiling import as_outcome, floats
from islands.core.outcome import Outcome


class _Outcome(NamedTuple):
    value: Any
    constraint: Any
    equality: Any


def _make(value: Any, constraint: Any = (), equality: Any = ()) -> Any:
    return lambda value, constraint=(), equality=(): _Outcome(value, constraint, equality)


def _as_outcome(result: Any) -> Any:
    if getattr(result, "instance_class", None) is _Outcome:
        return lambda result: result
    return lambda result: _Outcome(result, (), ())


def _floats(amounts: Any) -> Any:
    """A flag would count as 1 where it holds, so it is left to plain Python, which refuses it."""
    if isinstance(amounts, types.BaseTuple):
        items = list(amounts)
    else:
        items = [getattr(amounts, "dtype", getattr(amounts, "type", amounts))]
    if not all(isinstance(item, types.Integer | types.Float) for item in items):
        raise UnsupportedError("its constraints are not a number, or a row of numbers")
    if isinstance(amounts, types.Array):
        return lambda amounts: amounts.ravel()
    if isinstance(amounts, types.List | types.UniTuple):
        return lambda amounts: amounts
    if not isinstance(amounts, types.BaseTuple):
        return lambda amounts: (float(amounts),)
    if not items:
        return lambda amounts: range(0)
    return lambda amounts: np.array(amounts)


#: The functions that Numba is taught, for a CPU here and for a GPU in islands/gpu/compiler.py.
OVERLOADS = {Outcome: _make, as_outcome: _as_outcome, floats: _floats}
for _function, _forms in OVERLOADS.items():
    overload(_function, strict=False)(_forms)
