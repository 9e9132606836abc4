"""Under noise, every third generation scores the members again, so that none survives on luck."""

from typing import TYPE_CHECKING

import numpy as np

from islands.compiling import Hook, call, copy, inline
from islands.core.population import GENERATION, MEMBERS, Population
from islands.core.ranking import rank
from islands.core.scores import COST, VIOLATION
from islands.operators import survival

if TYPE_CHECKING:
    from islands.searches.stepwise import Steps, Stepwise

EVERY = 3  # It counts generations.


def resampled(search: "Stepwise", steps: "Steps") -> "Steps":
    """Return a search's steps, changed so that some generations only score the members again."""
    hooks, population = search.hooks, search.population
    # This many lie behind the score in each slot.
    samples = np.zeros(len(population.scores), np.int64)
    search.keep_until_restart(samples=samples)
    survive = steps.survive or hooks.bind(survival.keep_distinct, population)
    return steps._replace(
        propose=hooks.bind(_propose, population, samples, steps.propose),
        learn=hooks.bind(_learn, population, steps.learn),
        survive=hooks.bind(_survive, population, samples, survive),
    )


@inline
def _is_due(population: Population) -> bool:
    return population.tally[GENERATION] % EVERY == EVERY - 1


def _propose(
    slot: int, number: int, population: Population, samples: np.ndarray, usual: Hook
) -> None:
    samples[slot] = 0
    if _is_due(population):
        copy(population.raw[population.ranking[number]], population.raw[slot])
    else:
        call(usual, slot, number)


def _learn(slot: int, number: int, population: Population, usual: Hook) -> None:
    if usual.address and not _is_due(population):
        call(usual, slot, number)


def _survive(brood: int, population: Population, samples: np.ndarray, usual: Hook) -> None:
    """A member's score becomes the mean of its fresh samples. The one that got it in is dropped."""
    if not _is_due(population):
        call(usual, brood)
        return
    scores, ranking, size = population.scores, population.ranking, population.tally[MEMBERS]
    for place in range(brood):
        member, child = ranking[place], ranking[size + place]
        if not np.isfinite(scores[member, COST] + scores[child, COST]):
            samples[member] = 0
        samples[member] += 1
        if samples[member] == 1:
            copy(population.raw[child], population.raw[member])  # A repair may have changed it.
            copy(scores[child], scores[member])
            continue
        for column in VIOLATION, COST:
            change = scores[child, column] - scores[member, column]
            scores[member, column] += change / samples[member]
    rank(scores, ranking[:size], size, population.spare)
