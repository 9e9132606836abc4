"""The kernels that make and score children. A search runs in one of the two.

An exception ends a thread silently, so each has one child or one island. They are counted from the
launch's `first`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from islands.compiling import copy
from islands.core.population import CURSOR, EVALUATIONS, SCORED, SENT, UNSCORED, Population
from islands.core.scores import COST, VIOLATION, better
from islands.evaluation.evaluator import Evaluator, score_slots
from islands.gpu.compiler import use_heap
from islands.gpu.state import (
    FAILED,
    LAST_EVALUATION,
    NOTABLE,
    ORDINARY,
    THREADS,
    TWIN,
    Progress,
    export_hit,
    is_at_limit,
    is_done,
)
from islands.searches.loop import Plan, ask, brood_of, make_child, slot_of, tell, twin_of

LOCAL_WORDS = 2  # They hold the generator's state, and a child's parents.

# `Program` fills these in for each kernel.
open_parts: Any = None
own_arena: Any = None
ARENA_WORDS, LANES = 0, 1


class Parts(NamedTuple):
    population: Population
    plan: Plan
    evaluator: Evaluator


def in_shared_memory(arenas: np.ndarray) -> np.ndarray:
    return cuda.shared.array((THREADS, ARENA_WORDS), np.int64)[cuda.threadIdx.x]


def in_local_memory(arenas: np.ndarray) -> np.ndarray:
    """The GPU interleaves these, so a warp whose threads use one index makes one request."""
    return cuda.local.array(ARENA_WORDS, np.int64)


def in_global_memory(arenas: np.ndarray) -> np.ndarray:
    return arenas[cuda.grid(1)]


def _make_room(arena: np.ndarray, heaps: np.ndarray) -> None:
    """Scratch space starts as zeros, as it does on the CPU."""
    for i in range(len(arena)):
        arena[i] = 0
    if len(heaps) >= cuda.gridsize(1):
        use_heap(heaps[cuda.grid(1)])


def breed(
    islands: np.ndarray,
    constants: np.ndarray,
    progress: Progress,
    arenas: np.ndarray,
    heaps: np.ndarray,
    first: int,
) -> None:
    """Make the rest of each island's brood, a child per thread. `settle` decides which count."""
    arena, local = own_arena(arenas), cuda.local.array(LOCAL_WORDS, np.int64)
    island, number = divmod(first + cuda.grid(1), progress.verdicts.shape[1])
    if island >= len(islands) or is_done(islands[island], progress.rules[island]):
        return
    population, plan, evaluator = open_parts(islands[island], constants, arena, local)
    if population.tally[CURSOR] <= number < brood_of(population, plan.brood):
        _make_room(arena, heaps)
        verdict = _verdict_on(number, population, plan, evaluator, progress.target)
        progress.verdicts[island, number] = verdict


def _verdict_on(
    number: int, population: Population, plan: Plan, evaluator: Evaluator, target: float
) -> int:
    """Make and score a child, writing to nothing that another child reads."""
    scores, slot = population.scores, slot_of(population, number)
    make_child(population, plan, slot, number)
    twin = twin_of(population, plan, slot, number, 0)
    if twin >= 0:
        copy(scores[twin], scores[slot])
        return TWIN
    _score(population, evaluator, slot)
    failed = math.isnan(scores[slot, COST]) or math.isnan(scores[slot, VIOLATION])
    notable = failed or scores[slot, COST] <= target or better(scores, slot, len(scores) - 1)
    return NOTABLE if notable else ORDINARY


def _score(population: Population, evaluator: Evaluator, slot: int) -> None:
    population.scores[slot, VIOLATION] = 0.0
    score_slots(evaluator.fitness, evaluator.constraint, slot, 1)


def chains(
    islands: np.ndarray,
    constants: np.ndarray,
    progress: Progress,
    arenas: np.ndarray,
    heaps: np.ndarray,
    first: int,
) -> None:
    """Run whole generations of a search whose children depend on the scores of earlier ones.

    An island has `LANES` threads. The first asks and tells, and all of them score in between.
    """
    arena, local = own_arena(arenas), cuda.local.array(LOCAL_WORDS, np.int64)
    island, lane = divmod(first + cuda.grid(1), LANES)
    if island >= len(islands):
        return
    tally, rules = islands[island], progress.rules[island]
    population, plan, evaluator = open_parts(tally, constants, arena, local)
    _make_room(arena, heaps)
    while not is_done(tally, rules):
        _meet(LANES)
        if lane == 0:
            tally[FAILED] = 1  # It stays set if this thread does not live to clear it.
            ask(population, plan, min(LANES, rules[LAST_EVALUATION] - tally[EVALUATIONS]), 0)
        _meet(LANES)
        for number in range(tally[CURSOR] + lane, tally[SENT], LANES):
            slot = slot_of(population, number)
            if population.states[slot] == UNSCORED:
                _score(population, evaluator, slot)
                population.states[slot] = SCORED
        _meet(LANES)
        if lane == 0:
            _tell_in_turn(population, plan, progress, tally, island)
        _meet(LANES)


def _meet(lanes: int) -> None:
    """Wait for the island's other threads, if it has any. None waits for one that has failed."""
    if lanes > 1:
        cuda.syncthreads()


def _tell_in_turn(
    population: Population, plan: Plan, progress: Progress, tally: np.ndarray, island: int
) -> None:
    """Tell the scores one by one, so as to stop at the very child where the CPU would."""
    for number in range(tally[CURSOR], tally[SENT]):
        if population.states[slot_of(population, number)] == UNSCORED:
            return
        tally[SENT] = number + 1
        if tell(population, plan, progress.target):
            export_hit(population, plan.hits[0], progress, island)
        if is_at_limit(tally, progress.rules[island]):
            break
    tally[FAILED] = 0
