"""Differential evolution as one of the methods, with a population of its own."""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import call, copy, frozen
from islands.compiling.packing import by_reference
from islands.continuous import trials
from islands.continuous.batch import DONOR, FOUND, WIDE, Batch, Method, lag, record
from islands.core.population import MEMBERS, Population
from islands.core.ranking import sift_up
from islands.core.rng import below
from islands.core.scores import COST, VIOLATION

LARGEST = 256  # The population grows by half in each wide run, up to this.
PATIENCE = 30  # The median may go this many generations without a gain.


@by_reference
class Memory(NamedTuple):
    state: np.ndarray
    population: Population
    points: np.ndarray
    adapted: trials.Memory


def method(batch: Batch, size: int = 0, leaders: float = 0.2, pace: float = 0.1) -> Method:
    coordinates = len(batch.space.axes)
    most = size or min(batch.capacity, max(LARGEST, batch.width))
    points = np.zeros((2 * most + 1, coordinates))
    state = record("count generation idle", "violation cost")
    memory = Memory(state, Population.around(points), points, trials.Memory.new(most, coordinates))
    usual = size or max(min(16 + coordinates // 6, 40), batch.width)
    guess = frozen(np.array(trials.FIRST_GUESS))
    return Method(_step, memory, (guess, np.zeros(2, np.int32), usual, leaders, pace))


def _step(
    start: int,
    batch: Batch,
    memory: Memory,
    guess: np.ndarray,
    parents: np.ndarray,
    usual: int,
    leaders: float,
    pace: float,
) -> None:
    if start:
        _begin(start, batch, memory, guess, usual)
        return
    population, points, space = memory.population, memory.points, batch.space
    learned, made_with, archive, archived = memory.adapted
    size, ranking = memory.state[0].count, population.ranking
    adapted = trials.Memory(learned, made_with, archive[: trials.ARCHIVES * size], archived)
    if _take_scores(batch, memory):
        trials.survive(size, population, points, adapted, pace)
    if _is_spent(batch, memory):
        batch.status[0].count = 0
        return
    count = max(2, int(leaders * size))
    for row in range(size):
        slot = ranking[size + row]
        trials.breed(slot, row, population, points, adapted, space.box, parents, batch.rng, count)
        copy(points[slot], batch.points[row])
        if batch.breed_labels.address:
            copy(points[ranking[row], space.ordered :], batch.points[row, space.ordered :])
            copy(points[ranking[below(batch.rng, size)]], batch.points[DONOR])
            call(batch.breed_labels, row)


def _begin(start: int, batch: Batch, memory: Memory, guess: np.ndarray, usual: int) -> None:
    """Ask for a random population. Unless the run is wide, it includes the starting point."""
    state, adapted = memory.state[0], memory.adapted
    state.count = batch.status[0].count = min(max(usual, 3 * state.count // 2), len(adapted.trials))
    state.generation = state.idle = memory.population.tally[MEMBERS] = adapted.archived[0] = 0
    state.violation = state.cost = math.inf
    for kind in range(len(guess)):
        copy(guess[kind], adapted.learned[kind])
    for row in range(state.count):
        copy(batch.points[FOUND], batch.points[row])
        if row or start == WIDE:
            call(batch.scatter, row)


def _take_scores(batch: Batch, memory: Memory) -> int:
    """Copy the batch in, as trials or else as the first members. Return how many members had."""
    population = memory.population
    members, population.tally[MEMBERS] = population.tally[MEMBERS], memory.state[0].count
    for row in range(memory.state[0].count):
        slot = population.ranking[members + row]
        copy(batch.points[row], memory.points[slot])
        copy(batch.scores[row, : COST + 1], population.scores[slot])
        if not members:
            sift_up(population.scores, population.ranking, 0, row)
    return members


def _is_spent(batch: Batch, memory: Memory) -> bool:
    state, scores, ranking = memory.state[0], memory.population.scores, memory.population.ranking
    best, middle = scores[ranking[0]], scores[ranking[state.count // 2]]
    gaining = (middle[VIOLATION] < state.violation) | (middle[COST] < state.cost)
    state.idle, state.generation = 0 if gaining else state.idle + 1, state.generation + 1
    state.violation, state.cost = middle[VIOLATION], middle[COST]
    close = max(1e-12 * abs(best[COST]), 0.01 * lag(batch.scores, best[COST]))
    alike = (middle[VIOLATION] <= 1.000001 * best[VIOLATION]) & (middle[COST] - best[COST] <= close)
    long = state.generation > 50 * (10 + len(batch.space.axes))
    return (alike & (state.generation > 10)) | (state.idle > PATIENCE) | long
