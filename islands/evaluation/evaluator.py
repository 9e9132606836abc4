"""Scoring the children that a search asks for, without leaving compiled code."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from islands.compiling import Hook, call, inline
from islands.compiling.source import is_built_in
from islands.core.population import SCORED, SCORING, Population
from islands.evaluation import global_random
from islands.evaluation.hooks import HookBuilder

if TYPE_CHECKING:
    from islands.searches.stepwise import Stepwise

RECALL, NO_TWINS = 32, -1


def recall_for(hooks: HookBuilder) -> int:
    """Return how many members and siblings to search for a child's twin, besides its parents."""
    if hooks.problem.noisy:
        return NO_TWINS  # A twin would inherit its parent's luck.
    dear = hooks.recorder.uncompiled if hooks.recorder else hooks.problem.compile is False
    return RECALL if dear else 0


class Evaluator(NamedTuple):
    fitness: Hook  # It takes the first slot in the queue, and the number of slots there.
    constraint: Hook
    batch: int  # This many children are scored in one call.
    recall: int

    @staticmethod
    def of(search: "Stepwise", queue: np.ndarray) -> "Evaluator":
        hooks, arrays = search.hooks, (search.genomes, search.population.scores, queue)
        problem = hooks.problem
        sizes = len(queue) if problem.batch else 1, recall_for(hooks)
        if hooks.recorder:
            return Evaluator(hooks.recorder.hook(search, queue), Hook(), *sizes)
        fitness = hooks.measure("fitness", *arrays)
        if not is_built_in(problem.fitness) and global_random.may_draw(problem):
            fitness = hooks.bind(global_random.seeded, fitness, search.tally, search.sharing_draws)
        return Evaluator(fitness, hooks.measure("constraint", *arrays), *sizes)


@inline
def score_slots(fitness: Hook, constraint: Hook, slot: int, count: int) -> None:
    """Run the hooks of `HookBuilder.measure`, in the order that they need."""
    call(fitness, slot, count)
    if constraint.address:
        call(constraint, slot, count)


@inline
def evaluate(evaluator: Evaluator, population: Population, queue: np.ndarray, count: int) -> None:
    """Score the first `count` slots in the queue."""
    population.tally[SCORING] = 1
    score_slots(evaluator.fitness, evaluator.constraint, queue[0], count)
    population.tally[SCORING] = 0
    for i in range(count):
        population.states[np.uint32(queue[i])] = SCORED
