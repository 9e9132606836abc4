"""The kernels that make and score children. A search runs in one of the two.

An exception ends a thread silently, so each has one job, counted from the launch's `first`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from islands.compiling import call, copy
from islands.core.population import CURSOR, Population
from islands.core.scores import COST, VIOLATION, better
from islands.evaluation.evaluator import Evaluator
from islands.gpu.compiler import use_heap
from islands.gpu.state import (
    FAILED,
    LAST_EVALUATION,
    LAST_GENERATION,
    NOTABLE,
    ORDINARY,
    THREADS,
    TWIN,
    Progress,
    export_hit,
    is_done,
)
from islands.searches.loop import Plan, brood_of, evolve, make_child, slot_of, twin_of

LOCAL_WORDS = 2  # They hold the generator's state, and a child's parents.

# `Program` fills these in for each kernel.
open_parts: Any = None
own_arena: Any = None
ARENA_WORDS = 0


class Parts(NamedTuple):
    population: Population
    plan: Plan
    evaluator: Evaluator


def in_shared_memory(arenas: np.ndarray) -> np.ndarray:
    return cuda.shared.array((THREADS, ARENA_WORDS), np.int64)[cuda.threadIdx.x]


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
    scores[slot, VIOLATION] = 0.0
    call(evaluator.fitness, slot, 1)
    if evaluator.constraint.address:
        call(evaluator.constraint, slot, 1)
    failed = math.isnan(scores[slot, COST]) or math.isnan(scores[slot, VIOLATION])
    notable = failed or scores[slot, COST] <= target or better(scores, slot, len(scores) - 1)
    return NOTABLE if notable else ORDINARY


def chains(
    islands: np.ndarray,
    constants: np.ndarray,
    progress: Progress,
    arenas: np.ndarray,
    heaps: np.ndarray,
    first: int,
) -> None:
    """Run the CPU's whole loop, an island per thread, where each child depends on the last."""
    arena, local = own_arena(arenas), cuda.local.array(LOCAL_WORDS, np.int64)
    island = first + cuda.grid(1)
    if island >= len(islands):
        return
    tally, rules = islands[island], progress.rules[island]
    population, plan, evaluator = open_parts(tally, constants, arena, local)
    _make_room(arena, heaps)
    while not is_done(tally, rules):
        tally[FAILED] = 1
        generation, evaluations = rules[LAST_GENERATION], rules[LAST_EVALUATION]
        if evolve(population, plan, evaluator, generation, evaluations, progress.target):
            export_hit(population, plan.hits[0], progress, island)
        tally[FAILED] = 0
