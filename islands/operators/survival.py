"""Who stays in the population. Each function is a hook's step."""

import numpy as np

from islands.compiling import copy, inline
from islands.core.population import MEMBERS, Population, is_among
from islands.core.ranking import rank, sift_up
from islands.core.scores import better

BLOCK = 64  # This many genes are compared at once.


def keep_best(brood: int, population: Population, elites: int, rivals: int) -> None:
    """Keep the best of the first `rivals` among elites, children and other parents.

    Between equals that order decides, so elites are kept and the rest drift over plateaus.
    """
    ranking, spare = population.ranking, population.spare
    size = population.tally[MEMBERS]
    copy(ranking[elites:size], spare)
    copy(ranking[size : size + brood], spare[size:])
    copy(spare[size : size + brood], ranking[elites:])
    copy(spare[: size - elites], ranking[elites + brood :])
    rank(population.scores, ranking[:rivals], size, spare)


def challenge(population: Population, holder: int, challenger: int) -> None:
    """Give place `holder` in the order to `challenger` unless that is worse."""
    ranking = population.ranking
    if not better(population.scores, ranking[holder], ranking[challenger]):
        ranking[holder], ranking[challenger] = ranking[challenger], ranking[holder]
        sift_up(population.scores, ranking, 0, holder)


def displace_worst(count: int, population: Population) -> None:
    size = population.tally[MEMBERS]
    for newcomer in range(size, size + count):
        challenge(population, size - 1, newcomer)


def keep_distinct(count: int, population: Population) -> None:
    """Keep the best individuals that differ, for a search that has no use for the members."""
    raw, ranking, size = population.raw, population.ranking, population.tally[MEMBERS]
    for newcomer in range(size, size + count):
        slot = ranking[newcomer]
        gains = better(population.scores, slot, ranking[size - 1])
        if gains and not is_among(raw[slot], raw, ranking[:size]):
            challenge(population, size - 1, newcomer)


def keep_best_child(population: Population) -> int:
    """Let the generation's best child challenge the worst member, and return that child's slot.

    A walk's children are all alike, so one is enough to show where it has been.
    """
    raw, ranking, scores = population.raw, population.ranking, population.scores
    size = best = population.tally[MEMBERS]
    for child in range(size + 1, 2 * size):
        if better(scores, ranking[child], ranking[best]):
            best = child
    slot = ranking[best]
    if better(scores, slot, ranking[size - 1]) and not is_among(raw[slot], raw, ranking[:size]):
        challenge(population, size - 1, best)
    return slot


def crowd(count: int, population: Population, genomes: np.ndarray, radius: int) -> None:
    """Each newcomer challenges the best member within `radius` genes, or else the worst.

    So a valley holds about one member, however many children fall into it.
    """
    ranking, size = population.ranking, population.tally[MEMBERS]
    for newcomer in range(size, size + count):
        if better(population.scores, ranking[size - 1], ranking[newcomer]):
            continue
        x, rival = genomes[ranking[newcomer]], 0
        while rival < size - 1 and _apart(x, genomes[ranking[rival]], radius):
            rival += 1
        challenge(population, rival, newcomer)


@inline
def _apart(a: np.ndarray, b: np.ndarray, radius: int) -> bool:
    """Whether more than `radius` genes differ. Between strangers, the first few blocks tell."""
    count = np.int32(0)
    for start in range(0, len(a), BLOCK):
        left, right = a[start : start + BLOCK], b[start:]
        for i in range(len(left)):
            count = np.int32(count + (left[i] != right[i]))
        if count > radius:
            return True
    return False
