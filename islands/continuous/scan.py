"""A global search along every ordered coordinate, for a cost that is a sum of one term for each.

Three evaluations show whether it is. Each line through the starting point is then searched by
Brent-STEP (Baudis and Posik, 2015), and the best places on all the lines are put together.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import copy
from islands.compiling.packing import by_reference
from islands.continuous.algebra import vertex
from islands.continuous.batch import AMOUNTS, FOUND, Batch, Method, record
from islands.continuous.space import snapped
from islands.core.rng import below, unit
from islands.core.scores import COST

SAMPLES = 256  # No line has more.
PATIENCE = 35  # This many further samples follow the last real gain on any line.
MOST_VARIABLES = 2000  # With more, the lines' samples would take too much memory.
SEPARABLE = 1e-6  # Two changes must add up within this relative error.
REAL_GAIN = 1e-4  # It is a share of the range of a line's costs.
TESTING, SAMPLING, COMBINING = range(3)


@by_reference
class Memory(NamedTuple):
    state: np.ndarray
    base: np.ndarray
    combined: np.ndarray  # It holds the best place on each line.
    places: np.ndarray  # Each line's are in order.
    costs: np.ndarray
    lines: np.ndarray  # It counts each one's samples.
    asked: np.ndarray  # It names the line of each row of the batch.


def method(batch: Batch) -> Method:
    size = batch.space.ordered
    memory = Memory(
        record("phase next gained sampled useful", "cost"),
        np.zeros(len(batch.space.axes)),
        np.zeros(len(batch.space.axes)),
        np.zeros((size, SAMPLES)),
        np.zeros((size, SAMPLES)),
        np.zeros(size, np.int64),
        np.zeros(batch.capacity, np.int64),
    )
    return Method(_step, memory)


def _step(start: int, batch: Batch, memory: Memory) -> None:
    state, status, points, scores = memory.state[0], batch.status[0], batch.points, batch.scores
    count, status.count = status.count, 0
    if start:
        if status.columns == AMOUNTS:
            _begin(batch, memory)
        return
    if state.phase == TESTING:
        first, second = scores[1, COST] - state.cost, scores[2, COST] - state.cost
        error = abs(scores[0, COST] - state.cost - first - second)
        if not error < SEPARABLE * (abs(first) + abs(second)):
            return
    elif state.phase == SAMPLING:
        for row in range(count):
            k = memory.asked[row]
            _insert(k, points[row, k], scores[row, COST], memory)
    _sample(batch, memory)


def _begin(batch: Batch, memory: Memory) -> None:
    """Ask for a random point, and for two complementary mixtures of it and the start."""
    state, points = memory.state[0], batch.points
    state.phase, state.cost, batch.status[0].count = TESTING, batch.scores[FOUND, COST], 3
    state.next = state.gained = state.sampled = state.useful = 0
    copy(points[FOUND], memory.base)
    copy(memory.base, memory.combined)
    for row in range(3):
        copy(memory.base, points[row])
    for k in range(len(memory.lines)):
        side = 1 + (k if k < 2 else below(batch.rng, 2))
        points[0, k] = points[side, k] = batch.space.box.low[k] + unit(batch.rng)
        memory.places[k, 0] = memory.combined[k] = snapped(memory.base[k], batch.space, k)
        memory.costs[k, 0], memory.lines[k] = state.cost, 1


def _sample(batch: Batch, memory: Memory) -> None:
    """Go round the lines. After a round with a gain, ask for the best places put together."""
    state, status, points = memory.state[0], batch.status[0], batch.points
    state.phase = SAMPLING
    while not status.count:
        if state.next == len(memory.lines):
            gained, sampled = state.gained, state.sampled
            state.next = state.gained = state.sampled = 0
            if gained:
                copy(memory.combined, points[0])
                state.phase, status.count = COMBINING, 1
            if gained or not sampled:
                return
        while state.next < len(memory.lines) and status.count < len(memory.asked):
            k = state.next
            place = _next_place(k, batch, memory)
            if not math.isnan(place):
                copy(memory.base, points[status.count])
                points[status.count, k], memory.asked[status.count] = place, k
                status.count += 1
                state.sampled += 1
            state.next += 1


def _range(costs: np.ndarray, count: int) -> tuple[float, float]:
    """Return the least cost, and how far the largest finite one is above it."""
    least = most = math.nan
    for i in range(count):
        if costs[i] < math.inf:
            least, most = min(costs[i], least), max(costs[i], most)
    return least, most - least


def _insert(k: int, place: float, cost: float, memory: Memory) -> None:
    places, costs, i = memory.places[k], memory.costs[k], memory.lines[k]
    least, spread = _range(costs, i)
    if cost < least:
        memory.combined[k] = place
        memory.state[0].gained += 1
        if least - cost > REAL_GAIN * spread:
            memory.state[0].useful = i
    memory.lines[k] += 1
    while i and places[i - 1] > place:
        places[i], costs[i] = places[i - 1], costs[i - 1]
        i -= 1
    places[i], costs[i] = place, cost if cost < math.inf else math.inf


def _next_place(k: int, batch: Batch, memory: Memory) -> float:
    """Return where to sample a line next, or NaN if it is done."""
    space, places, costs = batch.space, memory.places[k], memory.costs[k]
    count = memory.lines[k]
    if count == SAMPLES or count > memory.state[0].useful + PATIENCE:
        return math.nan
    low, high = snapped(space.box.low[k], space, k), snapped(space.box.high[k], space, k)
    if low < places[0] or places[count - 1] < high:
        return low if low < places[0] else high
    least, spread = _range(costs, count)
    goal = least - 1e-5 * spread
    # A bracket whose parabola promises a gain comes first. Failing that, halve the interval in
    # which the least curvature would allow one.
    chosen, promised, easiest = math.nan, goal, math.inf
    for i in range(1, count):
        left, here = places[i - 1], places[i]
        if i + 1 < count and costs[i] < min(costs[i - 1], costs[i + 1]) and count % 8:
            place, gain = vertex(left, costs[i - 1], here, costs[i], places[i + 1], costs[i + 1])
            if costs[i] - gain < promised:
                place = snapped(place, space, k)
                if left < place < places[i + 1] and place != here:
                    chosen, promised, easiest = place, costs[i] - gain, -1.0
        depths = math.sqrt(min(costs[i - 1] - goal, 2 * spread))
        depths += math.sqrt(min(costs[i] - goal, 2 * spread))
        if depths / (here - left) < easiest:
            place = snapped((left + here) / 2, space, k)
            if left < place < here:
                chosen, easiest = place, depths / (here - left)
    return chosen
