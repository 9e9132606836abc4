"""Defaults that follow from a problem's size and the run's budget, never from a timing."""

import dataclasses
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
CHILD_OVERHEAD = 20  # This is the work of a child apart from its genes.
POPULATION_GENES = 2_000_000  # By default an island holds no more, for the sake of memory.
MOST_UNCOMPILED = 24  # With no more members, a slow fitness still gets through some generations.


@dataclass(frozen=True)
class Effort:
    """What a search may size its defaults from."""

    islands: int
    compiled: bool  # Otherwise, an evaluation may take seconds.
    evaluations: int | None  # This is the run's budget.
    population: int | None  # It is None unless the user chose it.
    search: dict[str, Any]  # The user chose these keys.
    budgeted: bool = False  # It is set if the user said how long to search.
    # It is set if the user numbered them. Otherwise they follow the CPUs.
    islands_chosen: bool = False
    cpus: int = 1
    parallel: int = 1  # This many calls of an uncompiled fitness may run at once.
    parallel_chosen: bool = False
    given: int = 0  # The user starts the run with this many individuals.

    def islands_or(self, usual: int) -> int:
        """Return the number of islands that the user chose, or else `usual`."""
        return self.islands if self.islands_chosen else usual

    @property
    def many_islands(self) -> bool:
        return self.islands > FEW_ISLANDS

    @property
    def improving(self) -> bool:
        """Whether the problem's local search, if it has one, is left on."""
        return self.search.get("local_search", True) is not False


@dataclass(frozen=True)
class Defaults:
    """What a search suggests for the keys that a config leaves out."""

    population: int
    shortest_epoch: int  # It counts generations.
    longest_epoch: int
    restart_after: int | None
    stall: int | None
    late: bool = False
    migrants: int = 2
    shelter: int = 5
    islands: int | None = None  # By default there are `Effort.islands`.
    looks_ahead: bool = False  # It is set if the search's calls go on past the end of a generation.
    # These are the search's own keys.
    search: dict[str, Any] = dataclasses.field(default_factory=dict)

    def but(self, **changes: Any) -> "Defaults":
        return dataclasses.replace(self, **changes)


def population_for(problem: Problem, effort: Effort, usual: int, least: int) -> int:
    """Return `usual`, or fewer where genomes are huge or evaluations are expensive."""
    if effort.population:
        return effort.population
    size = min(usual, POPULATION_GENES // problem.genome.size)
    if not effort.compiled and not problem.batch:
        size = min(size, MOST_UNCOMPILED)
    if effort.evaluations:
        size = min(size, math.isqrt(effort.evaluations // effort.islands))
    return max(size, least)


def plain_work(problem: Problem) -> int:
    """Return the work of making and scoring a child, without a local search."""
    return problem.genome.size + CHILD_OVERHEAD


def _round(islands: int) -> int:
    """Return the work that an island can do while the driver goes once round all the others."""
    return DRIVER_WORK_PER_ISLAND * max(0, islands - FEW_ISLANDS)


def pacing(problem: Problem, effort: Effort, population: int, patience: int) -> Defaults:
    """Return epoch lengths, and stalls for a search that may need `patience` generations."""
    if not effort.compiled:
        patience = max(10, min(patience, 5 * problem.genome.size))
        return Defaults(population, 1, 50, restart_after=patience, stall=3 * patience)
    work = EPOCH_WORK_PER_ISLAND * min(effort.islands, FEW_ISLANDS) + _round(effort.islands)
    longest = max(1, work // (population * plain_work(problem)))
    shortest = min(max(1, longest // 100), 10)
    return Defaults(
        population, shortest, longest, patience, stall=10 * patience, late=effort.many_islands
    )


def for_cluster(defaults: Defaults, effort: Effort, child: int, most: int) -> Defaults:
    """Fill the driver's round with work: up to `most` members, and then more generations."""
    children = _round(effort.islands) // child
    population = effort.population or defaults.population
    if not effort.population and not effort.evaluations:
        population = max(population, min(most, children // defaults.shortest_epoch))
    shortest = max(defaults.shortest_epoch, children // population)
    return defaults.but(population=population, shortest_epoch=shortest)


def for_puzzle(effort: Effort) -> dict[str, Any]:
    """Return defaults for a problem whose local search, given time, solves it alone.

    A child goes on from where its parent stopped, so crossover would only undo that work.
    """
    search = {"crossover": "none", "mutation": "swap", "mutation_rate": 1.0, "elites": 1}
    every = {"start": 1, "end": 64}  # Near the end, a child is quick, and migrants matter little.
    return {"population": effort.population or 2, "search": search, "migration": {"every": every}}


def for_collecting(defaults: Defaults) -> Defaults:
    """New solutions come from restarts, so keep epochs short and wait longer for the next."""
    longest, after = defaults.longest_epoch, defaults.restart_after
    longest = min(longest, after // 10) if after else longest
    return defaults.but(longest_epoch=longest, stall=defaults.stall and 20 * defaults.stall)
