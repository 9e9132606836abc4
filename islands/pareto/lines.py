"""A leader's searches along single variables. Lengths are shares of a variable's range.

A step refines the leader's value. A hop lands some way off, and goes downhill from there for a few
children, since a better valley seldom shows at the first try.
"""

import math

import numpy as np

from islands.compiling import inline
from islands.core.rng import Rng, below, unit

STEP, PLACE, LOSS, STRIDE, LEFT, START, LEAP = range(7)  # These are the cells of a line.
FINEST = 1e-6  # At this step, its search starts again.
SHORTEST_HOP = 0.02  # A shorter one would land in the valley that steps already search.
HOP_CHILDREN = 8  # This many go downhill from where a hop has landed.


def new(variables: int) -> np.ndarray:
    """Return a line for each of the two leaders and each variable."""
    lines = np.zeros((2, variables, LEAP + 1))
    lines[:, :, STEP] = 0.2
    return lines


@inline
def note_step(line: np.ndarray, gained: bool) -> None:
    """Double a step that gained, and otherwise turn back by half."""
    step = line[STEP] * (2.0 if gained else -0.5)
    line[STEP] = step if FINEST < abs(step) < 1 else math.copysign(0.3, step)


@inline
def next_hop(line: np.ndarray, other: np.ndarray, own: float, rng: Rng) -> float:
    """Return where to try a variable whose value is at `own`.

    Valleys are often evenly spaced, so a hop may be as long as one that gained on an `other` line.
    """
    if line[LEFT] > 0:
        return line[PLACE] + line[STRIDE]
    again = other[LEAP] > SHORTEST_HOP and below(rng, 2) == 0
    length = (other[LEAP] if again else SHORTEST_HOP ** unit(rng)) * (2 * below(rng, 2) - 1)
    length = length if 0 <= own + length <= 1 else -length
    line[PLACE], line[LOSS], line[LEFT] = own + length, math.inf, HOP_CHILDREN
    line[START], line[STRIDE] = own, (0.03 if again else 0.1) * length
    return line[PLACE]


@inline
def note_hop(line: np.ndarray, place: float, loss: float) -> None:
    """`loss` is how much worse than the leader the child at `place` was."""
    if loss < line[LOSS]:
        line[PLACE], line[LOSS] = place, loss
    else:
        line[STRIDE] *= -0.6
    line[LEFT] -= 1
    if loss < 0:  # The leader is there now, and steps take over.
        line[STEP], line[LEFT], line[LEAP] = line[STRIDE], 0, abs(place - line[START])
