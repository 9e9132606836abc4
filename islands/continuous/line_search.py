"""How far a quasi-Newton descent should go along its direction."""

import math
from typing import Any

import numpy as np

from islands.compiling import copy
from islands.continuous.algebra import length, vertex
from islands.continuous.batch import AMOUNTS, Batch
from islands.continuous.descent_memory import EPSILON, LENGTHS, Memory, place
from islands.core.scores import COST

# The most tries to improve a step that gains, to shorten one that does not, and to cross a kink.
MOST_REFINEMENTS, MOST_BACKTRACKS, MOST_BISECTIONS = 6, 12, 16
WORTH_A_TRY = 0.02  # A further try must promise this share of the gain so far.
# Goldstein's conditions: a step should gain between these shares of what the slope promised.
LEAST_SHARE, MOST_SHARE = 1e-4, 0.8


def merit_of(score: np.ndarray, batch: Batch, memory: Memory) -> float:
    """Return the cost, with a penalty for each constraint that is broken."""
    merit = score[COST]
    for j in range(AMOUNTS, batch.status[0].columns):
        merit += memory.penalties[j] * max(score[j], 0.0)
    return merit if merit < math.inf else math.inf


def try_steps(guess: float, batch: Batch, memory: Memory) -> None:
    """Ask for the step of this length and, if several are scored at once, for others near it."""
    count = batch.status[0].count = min(batch.width, LENGTHS)
    memory.state[0].tries += 1
    for row in range(count):
        memory.lengths[row] = guess * math.pow(0.5 if row % 2 else 1.6, (row + 1) // 2)
        place(row, memory.direction, memory.lengths[row], batch, memory)


def try_retreat(batch: Batch, memory: Memory) -> None:
    """Add the retreat to the steps asked for. It may set a record, but the descent stays put."""
    if length(memory.retreat):
        row = max(1, batch.status[0].count - 1)
        batch.status[0].count, memory.lengths[row] = row + 1, 0.0
        place(row, memory.retreat, 1.0, batch, memory)


def _narrow(batch: Batch, memory: Memory) -> None:
    """Keep the best length so far, and the nearest that are shorter and longer."""
    state = memory.state[0]
    for row in range(batch.status[0].count):
        tried, merit = memory.lengths[row], merit_of(batch.scores[row], batch, memory)
        if (state.short < tried) & (tried < state.long):
            if merit < state.at_best:
                copy(batch.scores[row], memory.reached)
                tried, merit, state.best, state.at_best = state.best, state.at_best, tried, merit
            if tried > state.best:
                state.long, state.at_long = tried, merit
            else:
                state.short, state.at_short = tried, merit


def _parabola(state: Any) -> tuple[float, float]:
    """Return the length that looks best, and what it promises beyond the best so far."""
    best, tried, merit = state.best, state.best, state.at_best
    if not best:
        tried, merit = state.long, state.at_long
    elif state.long < math.inf:
        return vertex(state.short, state.at_short, best, merit, state.long, state.at_long)
    curvature = max((merit - state.start) / tried - state.slope, 1e-300) / tried
    guess = -state.slope / (2 * curvature)
    return guess, curvature * (guess - best) * (guess - best)


def search_line(batch: Batch, memory: Memory) -> bool:
    """Return whether another length was asked for.

    A try costs one evaluation and a gradient many, so it pays to search the line well.
    """
    _narrow(batch, memory)
    state = memory.state[0]
    guess, promised = _parabola(state)
    if state.best:
        guess, free = min(guess, 4 * state.best), batch.status[0].columns == AMOUNTS
        worthwhile = promised > WORTH_A_TRY * (state.start - state.at_best)
        again = free & (state.tries <= MOST_REFINEMENTS) & worthwhile
    else:
        guess = min(max(guess, 0.2 * state.long), 0.5 * state.long)
        measurable = -state.slope * guess > EPSILON * abs(state.start)
        again = (state.tries <= MOST_BACKTRACKS) & measurable
    if again:
        try_steps(guess, batch, memory)
    return again


def cross_kink(batch: Batch, memory: Memory) -> bool:
    """Bisect for a length that gains, but clearly less than the slope promised (Goldstein, 1965).

    The very best length lies on a kink, where a gradient says nothing. This one lies beyond it.
    """
    state, tried, merit = memory.state[0], memory.lengths[0], batch.scores[0, COST]
    share = (merit - state.start) / (state.slope * tried)
    if share > LEAST_SHARE:
        copy(batch.scores[0], memory.reached)
        state.short, state.best, state.at_best = tried, tried, merit
    else:
        state.long = tried
    again = (state.tries < MOST_BISECTIONS) & (not LEAST_SHARE < share < MOST_SHARE)
    if again:
        try_steps(min(4 * tried, (state.short + state.long) / 2), batch, memory)
    return again
