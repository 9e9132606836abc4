"""CMA-ES (Hansen and Ostermeier, 2001) on the ordered coordinates.

Samples are `mean + sigma * scales * shape(z)`, for normal `z`. The shape is adapted directly, with
no covariance matrix to decompose (Beyer and Sendhoff, 2017), and the worst samples shrink it as
the best stretch it. The learning rates are those of Akimoto and Hansen (2020). For many variables
the shape is a few directions (Loshchilov, Glasmachers and Beyer, 2019), and `scales` adapts too.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function, call, copy
from islands.compiling.packing import by_reference
from islands.continuous.algebra import add_rows, dot, fill, mix, set_diagonal
from islands.continuous.batch import (
    AMOUNTS,
    DONOR,
    FINEST,
    FOUND,
    NEAR,
    SPARE_ROWS,
    WIDE,
    Batch,
    Method,
    lag,
    record,
)
from islands.continuous.space import cell
from islands.core.rng import below, unit
from islands.core.scores import COST, VIOLATION

SETTLED = 1.5  # A whole number has settled once it must be scaled up this much to keep moving.
# The first step sizes are these shares of each variable's range.
WIDE_SIGMA, NEAR_SIGMA = 0.2, 1e-3
# Up to this many variables, a few directions would be no cheaper than a full shape.
ALWAYS_FULL = 20
IDLE_WINDOWS = 3  # After this many in a row without a gain, a run has stalled.
# Drawing from a table of quantiles is much quicker than computing a normal number.
NORMALS = np.array([NormalDist().inv_cdf((i + 0.5) / 1024) for i in range(1024)])
NORMALS /= math.sqrt(math.fsum(NORMALS**2) / len(NORMALS))


@by_reference
class Memory(NamedTuple):
    state: np.ndarray
    mean: np.ndarray
    scales: np.ndarray
    spreads: np.ndarray  # Each coordinate of `shape(z)` has lately been sampled with this variance.
    shape: np.ndarray
    path: np.ndarray
    normals: np.ndarray  # It holds each sample's `z`, and then the path.
    steps: np.ndarray  # These are their shapes.
    weights: np.ndarray  # They go by rank.
    penalties: np.ndarray  # Each constraint has one, in units of the costs' spread.
    parents: np.ndarray  # The next samples inherit the labels of these best ones.


@by_reference
class Work(NamedTuple):
    merits: np.ndarray
    ranks: np.ndarray
    factors: np.ndarray  # Each sample has a weight here.
    column: np.ndarray
    vector: np.ndarray
    table: np.ndarray


def usual_size(variables: int) -> int:
    """Return Hansen's default population."""
    return 4 + int(3 * math.log(max(variables, 2)))


def method(batch: Batch) -> Method:
    size, coordinates = batch.space.ordered, len(batch.space.axes)
    full, most = size <= max(batch.full_matrix, ALWAYS_FULL), batch.capacity + 1
    rates = "sigma mass path_rate damping rank_one rank_many"
    watch = "lowest highest total least_total least_range"
    state = record("breadth count largest generation window idle", f"{rates} {watch}")
    shapes: list[Any] = [size, size, size, (size if full else usual_size(size), size), size]
    shapes += [(most, size), (most, size), most, batch.scores.shape[1]]
    shapes += [(most // 4 if size < coordinates else 0, coordinates)]
    memory = Memory(state, *map(np.zeros, shapes))
    merits, factors, column = np.zeros((3, most))
    work = Work(merits, np.zeros(most, np.int64), factors, column, np.zeros(size), NORMALS)
    step = _step_with(_shape_fully, _adapt_fully) if full else _step_with(_shape_few, _adapt_few)
    return Method(step, memory, (work, max(usual_size(size), min(batch.width, most - 1))))


def _step_with(shape: Function, adapt: Function) -> Function:
    def step(start: int, batch: Batch, memory: Memory, work: Work, usual: int) -> None:
        state, rng = memory.state[0], batch.rng
        if start:
            _begin(start, usual, batch, memory)
        else:
            _rank(batch, memory, work)
            if _is_spent(batch, memory, work):
                batch.status[0].count = 0
                return
            _recombine(batch, memory, work)
            adapt(memory, work)
        _keep_integers_moving(batch, memory)
        for row in range(state.count):
            z, step, point = memory.normals[row], memory.steps[row], batch.points[row]
            for k in range(len(z)):
                z[k] = work.table[below(rng, len(work.table))]
            shape(z, step, memory)
            if len(memory.parents):
                parents = min(len(memory.parents), state.count // 2)
                copy(memory.parents[int(parents * unit(rng) ** 2)], point)
                copy(memory.parents[int(parents * unit(rng) ** 2)], batch.points[DONOR])
                call(batch.breed_labels, row)
                if start == WIDE:
                    call(batch.scatter, row)
            for k in range(len(z)):
                point[k] = memory.mean[k] + state.sigma * memory.scales[k] * step[k]
        batch.status[0].count = state.count

    return step


def _begin(start: int, usual: int, batch: Batch, memory: Memory) -> None:
    """Wide runs double their population, and others are small, as in BIPOP (Hansen, 2009)."""
    state, n, rng = memory.state[0], len(memory.mean), batch.rng
    size, state.breadth = usual, start
    if start == WIDE:
        size = min(max(usual, 2 * state.largest), len(batch.points) - SPARE_ROWS)
        state.largest, state.sigma = size, WIDE_SIGMA
    elif start == NEAR:
        state.sigma = NEAR_SIGMA
    else:
        size = int(usual * max(1.0, state.largest / (2 * usual)) ** (unit(rng) ** 2))
        state.sigma = WIDE_SIGMA * 0.01 ** unit(rng)
    state.count, state.generation, state.idle = size, 0, 0
    state.window = 10 + 15 * n // size
    state.least_total = state.least_range = math.inf
    _set_rates(memory)
    copy(batch.points[FOUND, :n], memory.mean)
    fill(memory.scales, 1.0)
    fill(memory.spreads, 1.0)
    fill(memory.path, 0.0)
    fill(memory.penalties, 1.0)
    set_diagonal(memory.shape, 1.0 if len(memory.shape) == n else 0.0)
    for parent in memory.parents:
        copy(batch.points[FOUND], parent)


def _set_rates(memory: Memory) -> None:
    """Set the weight of each rank and the learning rates, which follow from the population."""
    state, n, weights = memory.state[0], len(memory.mean), memory.weights
    size, positive, negative, squares = state.count, 0.0, 0.0, 0.0
    for rank in range(size):
        weight = weights[rank] = math.log((size + 1) / (2 * rank + 2))
        positive += max(weight, 0.0)
        negative -= min(weight, 0.0)
        squares += max(weight, 0.0) ** 2
    mass = state.mass = positive * positive / squares
    state.path_rate = (mass + 2) / (n + mass + 5)
    state.damping = 1 + state.path_rate + 2 * max(0.0, math.sqrt((mass - 1) / (n + 1)) - 1)
    # Each variable has this many parameters.
    freedom = (n + 1) / 2 if len(memory.shape) == n else 1.0
    one = 1 / (2 * (freedom + 1) * (n + 1) ** 0.75 + mass / 2)
    many = min(1.3 * one * (mass + 1 / mass - 2 + size / (2 * size + 10)), 1 - one)
    state.rank_one, state.rank_many = one, many
    shrinking = min(1 + one / many, 0.7 / many)
    for rank in range(size):
        weights[rank] *= 1 / positive if weights[rank] > 0 else shrinking / negative


def _order(values: np.ndarray, count: int, ranks: np.ndarray) -> float:
    """Rank the first `count` values. Return the spread of the better ones, or 0 if it has none."""
    least = middle = 0.0
    for row in range(count):
        rank, value = 0, values[row]
        for other in range(count):
            rank += (values[other] < value) | ((values[other] == value) & (other < row))
        ranks[row] = rank
        least, middle = value if rank == 0 else least, value if rank == count // 2 else middle
    return middle - least if middle - least < math.inf else 0.0


def _rank(batch: Batch, memory: Memory, work: Work) -> None:
    """Rank the samples by cost, with penalties in units of the costs' spread."""
    size, scores, merits = memory.state[0].count, batch.scores, work.merits
    for row in range(size):
        merits[row] = scores[row, COST] if scores[row, VIOLATION] < math.inf else math.inf
    spread = _order(merits, size, work.ranks)
    _penalise_bounds(batch, memory, work)
    for j in range(AMOUNTS, batch.status[0].columns):
        _penalise_constraint(j, scores, memory, work.column)
    penalised = False
    for row in range(size):
        if work.column[row] > 0:
            merits[row] += work.column[row] * (spread or 1e-9 * abs(merits[row]) + 1e-100)
            penalised = True
    if penalised:
        _order(merits, size, work.ranks)


def _penalise_bounds(batch: Batch, memory: Memory, work: Work) -> None:
    """A sample outside the box is scored at the bound, and pays for the deviations between."""
    state, n, box = memory.state[0], len(memory.mean), batch.space.box
    for k in range(n):
        work.vector[k] = 2 / (n * (state.sigma * memory.scales[k]) ** 2 * memory.spreads[k])
    for row in range(state.count):
        point, total = batch.points[row], 0.0
        for k in range(n):
            if (point[k] < box.low[k]) | (point[k] > box.high[k]):
                total += max(box.low[k] - point[k], point[k] - box.high[k]) ** 2 * work.vector[k]
        work.column[row] = total


def _penalise_constraint(j: int, scores: np.ndarray, memory: Memory, totals: np.ndarray) -> None:
    """An amount is in units of its own spread, so its scale does not matter.

    Its weight grows while most samples break it, which holds the mean on the boundary.
    """
    size, lowest, highest, broken = memory.state[0].count, math.inf, -math.inf, 0
    for row in range(size):
        if abs(scores[row, j]) < math.inf:
            lowest, highest = min(lowest, scores[row, j]), max(highest, scores[row, j])
            broken += scores[row, j] > 0
    change = math.exp(2 * (broken / size - 0.5) / math.sqrt(len(memory.mean)))
    memory.penalties[j] = min(max(memory.penalties[j] * change, 1.0), 1e6)
    weight = memory.penalties[j] / (highest - lowest if highest > lowest else 1.0)
    for row in range(size):
        if scores[row, j] > 0:
            totals[row] += weight * scores[row, j]


def _is_spent(batch: Batch, memory: Memory, work: Work) -> bool:
    """Watch each generation's leader over a window, and end a run that has converged or stalled."""
    state, cost = memory.state[0], 0.0
    for row in range(state.count):
        if work.ranks[row] == 0:
            cost = work.merits[row]
    if state.generation % state.window == 0:
        state.lowest, state.highest, state.total = cost, cost, 0.0
    state.lowest, state.highest = min(state.lowest, cost), max(state.highest, cost)
    state.total += cost
    state.generation += 1
    frozen = (batch.space.reals < len(batch.space.axes)) & (state.breadth != NEAR)
    frozen &= (batch.space.reals < len(memory.mean)) | (state.sigma < 0.01)
    for k in range(batch.space.reals, len(memory.mean)):
        frozen &= memory.scales[k] > (2 * SETTLED if batch.space.reals else SETTLED)
    if frozen:
        return True
    if state.generation % state.window:
        return not FINEST < state.sigma < 1e100
    moved = state.highest - state.lowest
    gaining = state.total < state.least_total or moved < state.least_range / 2
    state.idle = 0 if gaining else state.idle + 1
    state.least_total = min(state.least_total, state.total)
    state.least_range = moved if moved < state.least_range / 2 else state.least_range
    enough = max(1e-13 * abs(cost), 0.02 * lag(batch.scores, state.lowest))
    return state.idle > IDLE_WINDOWS or not moved > enough


def _recombine(batch: Batch, memory: Memory, work: Work) -> None:
    """Move the mean, the path and the step size, and weigh the samples for the shape."""
    state, factors, vector = memory.state[0], work.factors, work.vector
    size, n, rate = state.count, len(memory.mean), state.path_rate
    for row in range(size):
        factors[row] = max(memory.weights[work.ranks[row]], 0.0)
        if work.ranks[row] < min(len(memory.parents), size // 2):
            copy(batch.points[row], memory.parents[work.ranks[row]])
    fill(vector, 0.0)
    add_rows(vector, memory.steps, factors, size)
    for k in range(n):
        memory.mean[k] += state.sigma * memory.scales[k] * vector[k]
    fill(vector, 0.0)
    add_rows(vector, memory.normals, factors, size)
    mix(memory.path, 1 - rate, vector, math.sqrt(state.mass * rate * (2 - rate)))
    # A whole number that has settled is neutral, and would only slow the step size down.
    squares = moving = 0.0
    for k in range(n):
        if k < batch.space.reals or memory.scales[k] <= SETTLED:
            squares, moving = squares + memory.path[k] ** 2, moving + 1
    if moving:
        expected = math.sqrt(moving) * (1 - 1 / (4 * moving) + 1 / (21 * moving**2))
        change = rate / state.damping * (math.sqrt(squares) / expected - 1)
        state.sigma *= math.exp(min(1.0, change))
    state.path_rate = (state.mass + 2) / (moving + state.mass + 5)
    for row in range(size):
        weight, z = memory.weights[work.ranks[row]], memory.normals[row]
        factors[row] = state.rank_many / 2 * (weight if weight > 0 else weight * n / dot(z, z))
    copy(memory.path, memory.normals[size])
    factors[size] = state.rank_one / 2 * min(1.0, 3 * n / dot(memory.path, memory.path))


def _kept(memory: Memory) -> float:
    """Return what the shape keeps of itself, so that random selection leaves it unchanged."""
    state, total = memory.state[0], 0.0
    for rank in range(state.count):
        total += memory.weights[rank]
    return 1 - (state.rank_one + state.rank_many * total) / 2


def _shape_fully(z: np.ndarray, step: np.ndarray, memory: Memory) -> None:
    fill(step, 0.0)
    add_rows(step, memory.shape, z, len(z))


def _adapt_fully(memory: Memory, work: Work) -> None:
    size, kept, shape = memory.state[0].count, _kept(memory), memory.shape
    _shape_fully(memory.normals[size], memory.steps[size], memory)
    fill(memory.spreads, 1e-300)
    for k in range(len(shape)):
        for row in range(size + 1):
            work.column[row] = work.factors[row] * memory.normals[row, k] / kept
        add_rows(shape[k], memory.steps, work.column, size + 1)
        for i in range(len(shape)):
            shape[k, i] *= kept
            memory.spreads[i] += shape[k, i] ** 2


def _shape_few(z: np.ndarray, step: np.ndarray, memory: Memory) -> None:
    copy(z, step)
    rate = 1 / len(z)
    for direction in memory.shape:
        mix(step, 1 - rate, direction, rate * dot(direction, step))
        rate /= 1.5


def _adapt_few(memory: Memory, work: Work) -> None:
    """Each direction is a path with its own memory, four times as long as the one before."""
    state, logarithms = memory.state[0], work.vector
    rate = min(0.5, state.count / len(logarithms))
    for direction in memory.shape:
        mix(direction, 1 - rate, work.vector, math.sqrt(state.mass * rate * (2 - rate)))
        rate /= 4
    fill(logarithms, _kept(memory) - 1)
    for row in range(state.count + 1):
        for k in range(len(logarithms)):
            logarithms[k] += work.factors[row] * memory.normals[row, k] ** 2
    for k in range(len(logarithms)):
        memory.scales[k] *= math.exp(logarithms[k])


def _keep_integers_moving(batch: Batch, memory: Memory) -> None:
    """Let each whole number change, however small the steps are (Marty and others, 2024)."""
    space, sigma = batch.space, memory.state[0].sigma
    least = 0.33 / math.sqrt(math.log(2 + space.ordered - space.reals))
    for k in range(space.ordered):
        deviation = sigma * math.sqrt(memory.spreads[k])
        if k >= space.reals:
            memory.scales[k] = max(1.0, least * cell(memory.mean[k], space, k) / deviation)
        memory.scales[k] = min(memory.scales[k], 0.6 / deviation)
