"""Who stays in the population. Each function is a hook's step."""

import numpy as np

from islands.jit import inline
from islands.population import MEMBERS, Population, better, copy, rank, sift_up

BLOCK = 64  # genes compared at once


def keep_best(
    brood: int, _b: int, _c: int, population: Population, elites: int, rivals: int
) -> None:
    """Keep the best of the first `rivals` among elites, children and other parents.

    Between equals that order decides, so elites are kept and the rest drift over plateaus.
    """
    order, spare = population.order, population.spare
    size = population.tally[MEMBERS]
    copy(order[elites:size], spare)
    copy(order[size : size + brood], spare[size:])
    copy(spare[size : size + brood], order[elites:])
    copy(spare[: size - elites], order[elites + brood :])
    rank(population.scores, order[:rivals], size, spare)


def challenge(population: Population, holder: int, challenger: int) -> None:
    """Give place `holder` in the order to `challenger` unless that is worse."""
    order = population.order
    if not better(population.scores, order[holder], order[challenger]):
        order[holder], order[challenger] = order[challenger], order[holder]
        sift_up(population.scores, order, 0, holder)


def displace_worst(count: int, _b: int, _c: int, population: Population) -> None:
    size = population.tally[MEMBERS]
    for newcomer in range(size, size + count):
        challenge(population, size - 1, newcomer)


def crowd(
    count: int, _b: int, _c: int, population: Population, genomes: np.ndarray, radius: int
) -> None:
    """Each newcomer challenges the best member within `radius` genes, or else the worst.

    So a valley holds about one member, however many children fall into it.
    """
    order, size = population.order, population.tally[MEMBERS]
    for newcomer in range(size, size + count):
        if better(population.scores, order[size - 1], order[newcomer]):
            continue
        x, rival = genomes[order[newcomer]], 0
        while rival < size - 1 and _apart(x, genomes[order[rival]], radius):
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
