"""What quasi-Newton methods share: the round of a gradient, a line search and a move.

They work on the real coordinates. A method supplies `update`, which learns from the last step,
and `plan`, which sets the next `direction` and the merit's `slope` along it.
"""

import math
from typing import Any

from islands.compiling import Function, copy
from islands.continuous.algebra import fill, length, mix
from islands.continuous.batch import AMOUNTS, FINEST, FOUND, NEAR, Batch, lag
from islands.continuous.descent_memory import EPSILON, Memory
from islands.continuous.differences import BLURS, probe, read_gradients
from islands.continuous.line_search import (
    MOST_BACKTRACKS,
    cross_kink,
    merit_of,
    search_line,
    try_retreat,
    try_steps,
)
from islands.continuous.space import clipped
from islands.core.scores import COST, VIOLATION

# Each raises the price tenfold. A constraint that still breaks cannot be met here.
MOST_RAISES = 12
NEARBY = 0.01  # With this first step, a run keeps to the basin in which it starts.
FRESH_STEP = 0.1  # No first step is longer after the model has been thrown away.
LONG_SEARCH = 7  # If a line takes more tries, its direction was a poor one.
# Shares of the merit. To be denied the smaller is to be misled, and the larger shows rough ground.
SOME_GAIN, LARGE_GAIN = 1e-7, 1e-2


def step_with(update: Function, plan: Function) -> Function:
    """Return a method's step. The scores in the batch belong to a line search or to a gradient."""

    def step(start: int, batch: Batch, memory: Memory, extra: Any) -> None:
        state, going = memory.state[0], True
        for row in range(batch.status[0].count if state.price and not start else 0):
            batch.scores[row, COST] += state.price * batch.scores[row, VIOLATION]
        if start:
            state.reach = NEARBY if start == NEAR else math.inf
            going = _begin(batch, memory)
        elif state.tries:
            if cross_kink(batch, memory) if state.price else search_line(batch, memory):
                return
            going = _move(batch, memory)
        elif read_gradients(batch, memory):
            update(batch, memory)
            state.best = state.short = 0.0
            state.long = state.at_long = math.inf
            planned = plan(batch, memory, extra)
            state.start = state.at_best = state.at_short = merit_of(memory.score, batch, memory)
            promising = -state.slope > 4 * EPSILON * abs(state.start)
            if planned & (promising | (memory.score[VIOLATION] > 0)):
                try_steps(min(1.0, state.reach / length(memory.direction)), batch, memory)
                try_retreat(batch, memory)
                return
            going = _move(batch, memory)
        going = going or (not start and _raise_price(batch, memory))
        batch.status[0].count = probe(batch, memory) if going else 0

    return step


def _begin(batch: Batch, memory: Memory) -> bool:
    """Constraints are modelled, unless they never show their slack or the model is not full.

    Then the violation is given a price and added to the cost. BFGS copes with the kinks that this
    makes (Lewis and Overton, 2013).
    """
    state, status = memory.state[0], batch.status[0]
    copy(batch.points[FOUND], memory.point)
    copy(batch.scores[FOUND], memory.score)
    fill(memory.penalties, 0.0)
    state.price, state.raised, state.misled, status.rough = 0.0, 0, 0, 0
    if (status.columns > AMOUNTS) & ((status.least == 0) | (len(memory.probes) == 0)):
        status.columns = AMOUNTS
        state.price = state.enough or (abs(memory.score[COST]) or 1.0) / (status.most or 1.0)
        memory.score[COST] += state.price * memory.score[VIOLATION]
    _forget(state)
    return math.isfinite(memory.score[COST])


def _forget(state: Any) -> None:
    state.iteration = state.probed = state.tries = 0
    state.sides, state.curvature, state.pace = 1, 0.0, 0.0


def _raise_price(batch: Batch, memory: Memory) -> bool:
    """Go on at a higher price from an optimum that is infeasible, and might yet set a record."""
    state, score = memory.state[0], memory.score
    paid = state.price * score[VIOLATION]
    if paid <= 1e-6 * abs(score[COST]):
        state.enough = state.price or state.enough
        return False
    if (state.raised == MOST_RAISES) | (lag(batch.scores, score[COST]) > 0):
        return False
    score[COST] += 9 * paid
    state.price, state.raised = 10 * state.price, state.raised + 1
    _forget(state)
    return True


def _was_misled(batch: Batch, memory: Memory) -> bool:
    """Count a gradient that promised a gain in vain, or that shows no slope at all.

    A first step has no model to set its length, so only its failure counts. Without constraints
    the cause is more often a narrow valley, so central differences are tried first.
    """
    state = memory.state[0]
    flat = (state.tries == 0) & (length(memory.gradients[COST]) == 0)
    futile = state.tries > (LONG_SEARCH if state.iteration else MOST_BACKTRACKS)
    futile &= (batch.status[0].columns > AMOUNTS) | (state.sides == 2) | (state.misled > 0)
    futile &= (-state.slope > SOME_GAIN * abs(state.start)) & (not state.price)
    if (flat | futile) & (state.misled == 0):
        batch.status[0].rough = flat | (-state.slope > LARGE_GAIN * abs(state.start))
    state.misled += flat | futile
    return flat | futile


def _move(batch: Batch, memory: Memory) -> bool:
    """Take the best step found. Return whether to go on."""
    state, point, direction = memory.state[0], memory.point, memory.direction
    gain, size = state.start - state.at_best, abs(memory.score[COST])
    for k in range(len(direction)):
        size += abs(memory.gradients[COST, k] * point[k])
        moved = clipped(point[k] + state.best * direction[k], batch.space, k)
        point[k], direction[k] = moved, moved - point[k]
    mix(memory.step, state.best, memory.step, 0.0)
    if state.best:
        copy(memory.reached, memory.score)
    if _was_misled(batch, memory):
        if state.misled < len(BLURS):  # The model was built from such gradients, so it goes too.
            _forget(state)
            state.reach = min(state.reach, FRESH_STEP)
            return True
        if state.misled > len(BLURS):
            return False
    state.probed = state.tries = 0
    state.iteration, state.reach = state.iteration + 1, max(state.reach, 4 * length(direction))
    state.noise, state.pace = EPSILON * size, max(gain, state.pace / 2)
    settled = (state.iteration > 1) & (abs(state.slope) < 1000 * state.noise)
    going = state.iteration < 100 + 10 * len(direction)
    if (gain <= 10 * state.noise) | (length(direction) < FINEST):
        # Forward differences may have become too coarse. Central ones cost twice as much.
        going &= (state.sides == 1) & (not settled) & (state.slope < 0)
        state.sides = 2
    # Among kinks the gains shrink only slowly, so the last digits are not worth their cost.
    least = 1e-9 * size if state.price else 0.0
    return going & (state.pace >= max(least, 1e-3 * lag(batch.scores, state.at_best)))
