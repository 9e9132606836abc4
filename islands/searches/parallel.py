"""Defaults for an uncompiled fitness, whose calls may be slow and run side by side.

A search that waits for its last score idles every other worker. So where many calls can run, four
islands take turns to fill the gaps, and epochs, which end with such a wait, are long.
"""

import math
from typing import Any

from islands.problem import Problem
from islands.searches.sizing import Defaults, Effort

ISLANDS = 4
# For each call that can run at once: the children in one generation of all islands together, and
# the children in an epoch. With fewer, workers would often wait for the slowest call.
UNDER_WAY, EPOCH = 4, 32
MANY = 16  # A machine with more CPUs is taken to be there for parallel calls.
WIDEST = 4096  # A search proposes no more children at once.


def is_wide(problem: Problem, effort: Effort) -> bool:
    """Whether the defaults should keep many calls of the fitness running at once."""
    # Spread over many CPUs, a budget buys a worse answer, so the user must ask for that.
    if effort.evaluations and not (effort.parallel_chosen or problem.several or problem.noisy):
        return False
    many = effort.parallel > (1 if effort.parallel_chosen else MANY)
    return many and not effort.compiled and not problem.batch


def width(problem: Problem, effort: Effort) -> int:
    """Return how many children a search that could go one by one should propose at once."""
    if effort.compiled or problem.batch or effort.parallel_chosen:
        return min(effort.parallel, WIDEST) if is_wide(problem, effort) else 1
    # Twice the CPUs, so that a slow worker holds nobody up.
    return 4 if effort.cpus < 4 and not effort.islands_chosen else min(MANY, 2 * effort.parallel)


def _busy_population(effort: Effort, islands: int) -> int:
    """Return the population with which this many islands have a child ready for every call."""
    return math.ceil(UNDER_WAY * effort.parallel / islands)


def spread(kind: str, problem: Problem, effort: Effort, defaults: Defaults) -> Defaults:
    """Return `auto`'s defaults for a search with a `width`, on enough islands to fill the gaps."""
    islands = effort.islands_or(ISLANDS)
    each = min(WIDEST, _busy_population(effort, islands))
    population = effort.population or max(defaults.population, each)
    entry: dict[str, Any] = {"type": kind, "width": min(each, population), "population": population}
    search = {"horizon": effort.evaluations, "per_island": [entry]}
    stall = defaults.stall and max(10, defaults.stall * defaults.population // population)
    return defaults.but(islands=islands, population=population, search=search, stall=stall)


def lengthened(problem: Problem, effort: Effort, defaults: Defaults) -> Defaults:
    """Return any search's defaults, with generations and epochs that keep every call going."""
    if not is_wide(problem, effort) or effort.parallel <= ISLANDS or defaults.looks_ahead:
        return defaults
    islands = defaults.islands or effort.islands
    population = effort.population or max(defaults.population, _busy_population(effort, islands))
    generations = math.ceil(EPOCH * effort.parallel / (islands * population))
    shortest = max(defaults.shortest_epoch, generations)
    longest = max(shortest, defaults.longest_epoch)
    return defaults.but(population=population, shortest_epoch=shortest, longest_epoch=longest)
