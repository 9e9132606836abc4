"""Gradients by finite differences, for a quasi-Newton descent."""

import math

from islands.compiling import copy
from islands.continuous.algebra import dot, fill, mix, orthonormalise
from islands.continuous.batch import AMOUNTS, FINEST, SPARE_ROWS, Batch
from islands.continuous.descent_memory import Memory, place
from islands.core.scores import COST

WIDEST = 1e-5  # A wider spacing would measure the curvature as well as the slope.
# The least spacing, after each time that a gradient has misled. A solver's tolerance or a rounded
# output swamps a narrow difference, and a wide one spans a kink (implicit filtering: Kelley, 2011).
BLURS = (0.0, 1e-5, 1e-3)


def _orient(batch: Batch, memory: Memory) -> None:
    """Choose the orthonormal directions of the differences, and the spacing along each.

    Along the axes, the stiffest direction of a narrow valley spoils every difference. Directions
    made from a full model keep clear of it, and allow a wider spacing. Near a bound only the axes
    will do. The spacing balances rounding against curvature (Stewart, 1967).
    """
    state, box, size = memory.state[0], batch.space.box, len(memory.step)
    free = batch.status[0].columns == AMOUNTS
    turned = free & (2 * state.iteration > size) & (len(memory.probes) > 0)
    blur = BLURS[min(state.misled, len(BLURS) - 1)]
    widest = max(WIDEST, blur)
    for k in range(size):
        turned &= min(memory.point[k] - box.low[k], box.high[k] - memory.point[k]) > widest
    usual = 2 * math.sqrt(state.noise / state.curvature) if state.curvature else 1e-8
    for k in range(size):
        spacing = max(usual, 1e-13 * abs(memory.point[k]) + (FINEST if free else 1e-9))
        if turned:
            copy(memory.model[k], memory.probes[k])
            reach = orthonormalise(memory.probes, k, memory.work)
            spacing = max(spacing, 2 * math.sqrt(state.noise) * reach)
        spacing = min(max(spacing * state.sides**2, blur), widest)
        memory.spacings[k] = spacing if memory.point[k] + spacing <= box.high[k] else -spacing
    state.turned = turned


def _load_probe(k: int, memory: Memory) -> None:
    """Put a difference's direction in `work`."""
    if memory.state[0].turned:
        copy(memory.probes[k], memory.work)
    else:
        fill(memory.work, 0.0)
        memory.work[k] = 1.0


def probe(batch: Batch, memory: Memory) -> int:
    """Ask for the neighbours in as many of the remaining directions as fit."""
    state = memory.state[0]
    if not state.probed:
        _orient(batch, memory)
    left, room = len(memory.step) - state.probed, (len(batch.points) - SPARE_ROWS) // 2
    for row in range(min(left, room) * state.sides):
        k = state.probed + row // state.sides
        _load_probe(k, memory)
        place(row, memory.work, memory.spacings[k] * (1 - 2 * (row % state.sides)), batch, memory)
    return min(left, room) * state.sides


def read_gradients(batch: Batch, memory: Memory) -> bool:
    """Return whether they are complete. A difference that is not finite counts as flat."""
    state, points, scores = memory.state[0], batch.points, batch.scores
    for row in range(0, batch.status[0].count, state.sides):
        other, score = memory.point, memory.score
        if state.sides == 2:
            other, score = points[row + 1], scores[row + 1]
        _load_probe(state.probed, memory)
        mix(points[row], 1.0, other, -1.0)
        run = dot(memory.work, points[row])
        for j in range(COST, batch.status[0].columns):
            slope = (scores[row, j] - score[j]) / run
            slope = slope if abs(slope) < 1e150 else 0.0
            mix(memory.gradients[j], 1.0 if state.probed else 0.0, memory.work, slope)
        state.probed += 1
    return state.probed == len(memory.step)
