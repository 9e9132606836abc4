"""Limited-memory BFGS (Nocedal, 1980), for more variables than a full matrix can serve.

A variable that the gradient presses against a bound is held there.
"""

import numpy as np

from islands.compiling import copy
from islands.continuous import descent
from islands.continuous.algebra import dot, fill, length, mix
from islands.continuous.batch import Batch, Method
from islands.continuous.descent_memory import Memory
from islands.core.scores import COST

PAIRS = 20  # The model's rows hold this many steps and their changes of gradient, newest first.


def method(batch: Batch) -> Method:
    memory = Memory.new(batch, 2 * PAIRS, probes=0)
    return Method(descent.step_with(_update, _plan), memory, (np.zeros((2, PAIRS)),))


def _update(batch: Batch, memory: Memory) -> None:
    state, model, change = memory.state[0], memory.model, memory.previous
    if not state.iteration:
        state.curvature = length(memory.gradients[COST])
        for row in model:
            fill(row, 0.0)
        return
    for k in range(len(change)):
        change[k] = memory.gradients[COST, k] - change[k] if memory.direction[k] else 0.0
    if dot(memory.direction, change) > 0:
        for k in range(len(model) - 1, 1, -1):
            copy(model[k - 2], model[k])
        copy(memory.direction, model[0])
        copy(change, model[1])
        state.curvature = dot(change, change) / dot(memory.direction, change)


def _hold(batch: Batch, memory: Memory) -> None:
    """Leave out each variable at a bound, unless both the gradient and the step lead inwards."""
    box, direction = batch.space.box, memory.direction
    for k in range(len(direction)):
        inwards = int(memory.point[k] <= box.low[k]) - int(memory.point[k] >= box.high[k])
        if min(inwards * direction[k], -inwards * memory.gradients[COST, k]) < 0:
            direction[k] = 0.0


def _plan(batch: Batch, memory: Memory, work: np.ndarray) -> bool:
    state, model, direction = memory.state[0], memory.model, memory.direction
    gradient, weights, shares = memory.gradients[COST], work[0], work[1]
    copy(gradient, memory.previous)
    fill(direction, 0.0)
    mix(direction, 0.0, gradient, -1.0)
    _hold(batch, memory)
    for i in range(PAIRS):
        product = dot(model[2 * i], model[2 * i + 1])
        weights[i] = 1 / product if product else 0.0
        shares[i] = weights[i] * dot(model[2 * i], direction)
        mix(direction, 1.0, model[2 * i + 1], -shares[i])
    mix(direction, 1 / max(state.curvature, 1e-300), direction, 0.0)
    for i in range(PAIRS - 1, -1, -1):
        mix(direction, 1.0, model[2 * i], shares[i] - weights[i] * dot(model[2 * i + 1], direction))
    _hold(batch, memory)
    state.slope = dot(gradient, direction)
    return state.slope < 0
