"""A problem's moves as the improvers see them: always minimised, with nothing left optional."""

import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function, inline


class Neighbourhood(NamedTuple):
    """Each function ends with `own`, a tuple that holds the problem's data or is empty."""

    start: Function  # It takes (x, own), and returns the cost, or 0 if the moves do not say.
    # It takes (x, move, penalty, own), and returns what the move adds to the cost.
    change: Function
    propose: Function  # It takes (x, rng, *own), and returns a move.
    apply: Function  # It takes (x, move, *own).


def neighbourhood_of(
    propose: Function,
    delta: Function,
    apply: Function,
    begin: Function | None,
    violation: Function | None,
    sign: int,
) -> Neighbourhood:
    first, harm = begin or _nothing, violation or _harmless

    def start(x: np.ndarray, own: Any) -> float:
        return sign * _or_zero(first(x, *own))

    @inline
    def change(x: np.ndarray, move: Any, penalty: float, own: Any) -> float:
        total = float(sign * delta(x, move, *own))
        if penalty:
            total += penalty * harm(x, move, *own)
        return math.inf if math.isnan(total) else total

    return Neighbourhood(start, change, propose, apply)


def _nothing(x: np.ndarray, data: Any = None) -> None:
    pass


def _harmless(x: np.ndarray, move: Any, data: Any = None) -> int:
    return 0


def _or_zero(value: Any) -> float:
    if value is None:
        return 0.0
    return float(value)
