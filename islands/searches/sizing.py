"""Defaults that follow from a problem's size and the run's budget, never from a timing."""

import math
from typing import Any

from islands.problem import Problem
from islands.searches.base import Effort

# Work is counted in genes handled, each a few nanoseconds when compiled.
# Each island adds this to the longest epoch, which keeps its share of the driver's time as noise.
EPOCH_WORK_PER_ISLAND = 10_000_000
CHILD_OVERHEAD = 20
POPULATION_GENES = 2_000_000


def population_for(problem: Problem, effort: Effort, usual: int, least: int) -> int:
    """Return `usual`, or fewer where genomes are huge or evaluations are dear."""
    if effort.population:
        return effort.population
    size = min(usual, POPULATION_GENES // problem.genome.size)
    if not effort.compiled and not problem.batch:
        size = min(size, 24)
    if effort.evaluations:
        size = min(size, math.isqrt(effort.evaluations // effort.islands))
    return max(size, least)


def pacing(problem: Problem, effort: Effort, population: int, patience: int) -> dict[str, Any]:
    """Return epoch lengths, and stalls for a search that may need `patience` generations."""
    if effort.compiled:
        work = EPOCH_WORK_PER_ISLAND * effort.islands
        longest = max(1, work // (population * (problem.genome.size + CHILD_OVERHEAD)))
        every = {"start": min(max(1, longest // 100), 10), "end": longest}
    else:
        every = {"start": 1, "end": 50}
        patience = max(10, min(patience, 5 * problem.genome.size))
    return {
        "population": population,
        "migration": {"every": every},
        "restart": {"after": patience},
        "stop": {"stall": (10 if effort.compiled else 3) * patience},
    }


def for_puzzle(effort: Effort) -> dict[str, Any]:
    """Return defaults for a problem whose local search, given time, solves it alone.

    A child goes on from where its parent stopped, so crossover would only undo that work.
    """
    search = {"crossover": "none", "mutation": "swap", "mutation_rate": 1.0, "elites": 1}
    return {"population": effort.population or 2, "search": search}


def for_collecting(defaults: dict[str, Any]) -> dict[str, Any]:
    """New solutions come from restarts, so keep epochs short and wait longer for the next."""
    every, after = defaults["migration"]["every"], defaults["restart"]["after"]
    if isinstance(every, dict) and after:
        every = every | {"end": max(every["start"], min(every["end"], after // 10))}
    stall = defaults["stop"].get("stall")
    return {"migration": {"every": every}, "stop": {"stall": stall and 20 * stall}}
