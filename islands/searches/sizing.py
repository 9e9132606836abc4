"""Defaults that follow from a problem's size and the run's budget, never from a timing."""

import math
from dataclasses import dataclass
from typing import Any

from islands.problem import Problem

# Work is counted in genes handled, each a few nanoseconds when compiled.
# Islands that wait for the driver each add this to the longest epoch, so that the wait is noise.
EPOCH_WORK_PER_ISLAND = 10_000_000
# Past a few, migration is late, and an epoch need only outlast the driver's round of calls.
FEW_ISLANDS = 16
DRIVER_WORK_PER_ISLAND = 3_000_000
CHILD_OVERHEAD = 20
POPULATION_GENES = 2_000_000


@dataclass(frozen=True)
class Effort:
    """What a search may size its defaults from."""

    islands: int
    compiled: bool  # otherwise, an evaluation may take seconds
    evaluations: int | None  # the run's budget
    population: int | None  # if the user chose it
    search: dict[str, Any]  # the keys that the user chose
    budgeted: bool = False  # whether the user said how long to search

    @property
    def many_islands(self) -> bool:
        return self.islands > FEW_ISLANDS

    @property
    def improving(self) -> bool:
        """Whether the problem's local search, if it has one, is left on."""
        return self.search.get("local_search", True) is not False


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


def plain_work(problem: Problem) -> int:
    """Return the work of making and scoring a child, without a local search."""
    return problem.genome.size + CHILD_OVERHEAD


def _round(islands: int) -> int:
    return DRIVER_WORK_PER_ISLAND * max(0, islands - FEW_ISLANDS)


def pacing(problem: Problem, effort: Effort, population: int, patience: int) -> dict[str, Any]:
    """Return epoch lengths, and stalls for a search that may need `patience` generations."""
    if effort.compiled:
        work = EPOCH_WORK_PER_ISLAND * min(effort.islands, FEW_ISLANDS) + _round(effort.islands)
        longest = max(1, work // (population * plain_work(problem)))
        every = {"start": min(max(1, longest // 100), 10), "end": longest}
    else:
        every = {"start": 1, "end": 50}
        patience = max(10, min(patience, 5 * problem.genome.size))
    return {
        "population": population,
        "migration": {"every": every, "late": effort.compiled and effort.many_islands},
        "restart": {"after": patience},
        "stop": {"stall": (10 if effort.compiled else 3) * patience},
    }


def for_cluster(defaults: dict[str, Any], effort: Effort, child: int, most: int) -> dict[str, Any]:
    """Fill the driver's round with work: up to `most` members, and then more generations."""
    children, every = _round(effort.islands) // child, defaults["migration"]["every"]
    start, end = (every["start"], every["end"]) if isinstance(every, dict) else (every, every)
    population = effort.population or defaults["population"]
    if not effort.population and not effort.evaluations:
        population = max(population, min(most, children // start))
    start = max(start, children // population)
    every = {"start": start, "end": end} if start < end else start
    return {"population": population, "migration": {"every": every}}


def for_puzzle(effort: Effort) -> dict[str, Any]:
    """Return defaults for a problem whose local search, given time, solves it alone.

    A child goes on from where its parent stopped, so crossover would only undo that work.
    """
    search = {"crossover": "none", "mutation": "swap", "mutation_rate": 1.0, "elites": 1}
    every = {"start": 1, "end": 64}  # near the end, a child is quick, and migrants matter little
    return {"population": effort.population or 2, "search": search, "migration": {"every": every}}


def for_collecting(defaults: dict[str, Any]) -> dict[str, Any]:
    """New solutions come from restarts, so keep epochs short and wait longer for the next."""
    every, after = defaults["migration"]["every"], defaults["restart"]["after"]
    if isinstance(every, dict) and after:
        every = every | {"end": max(every["start"], min(every["end"], after // 10))}
    stall = defaults["stop"].get("stall")
    return {"migration": {"every": every}, "stop": {"stall": stall and 20 * stall}}
