"""Who stays in the population. Each function is a hook's step."""

import numpy as np

from islands.population import MEMBERS, Population, better, copy, rank, sift_up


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
    """Each newcomer challenges its nearest member within `radius` genes, or else the worst."""
    order, size = population.order, population.tally[MEMBERS]
    for newcomer in range(size, size + count):
        if better(population.scores, order[size - 1], order[newcomer]):
            continue
        x = genomes[order[newcomer]]
        rival, nearest = size - 1, radius + 1
        for place in range(size):
            member, distance = genomes[order[place]], 0
            for i in range(len(x)):
                distance += x[i] != member[i]
            if distance < nearest:
                rival, nearest = place, distance
        challenge(population, rival, newcomer)
