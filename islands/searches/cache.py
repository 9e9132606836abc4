"""The latest genomes that were scored, so that an expensive fitness is not asked for them again.

A walk that sits on an optimum keeps trying the same few moves. The cache takes in children only
when their generation is complete, so what it holds does not depend on how far ahead they were made.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from islands.compiling import Hook, call, copy, inline, same
from islands.compiling.packing import by_reference
from islands.core.population import MEMBERS, TWIN, Population
from islands.core.settings import Natural
from islands.problem import Problem
from islands.searches.base import SearchSettings
from islands.searches.sizing import Effort

USUAL_ROWS = 1024  # Looking through this many takes less time than any call to Python.
USUAL_BYTES = 1_000_000  # The genomes may take this much, since each checkpoint holds the cache.
MOST_ROWS = 100_000
FNV_PRIME = np.uint64(0x100000001B3)


class CacheSettings(SearchSettings):
    cache: Annotated[Natural, Field(le=MOST_ROWS)] = 0  # It counts genomes.


def usual_rows(problem: Problem, effort: Effort) -> int:
    """Return the default size. A compiled fitness is often quicker than a look-up."""
    fitting = USUAL_BYTES // (problem.genome.size * problem.genome.dtype.itemsize)
    return 0 if effort.compiled else min(USUAL_ROWS, fitting)


@by_reference
class Cache(NamedTuple):
    """A ring of rows, in which the newest takes the place of the oldest."""

    hashes: np.ndarray
    genomes: np.ndarray
    scores: np.ndarray
    stored: np.ndarray  # Its one cell counts all that were ever stored.

    @staticmethod
    def new(rows: int, problem: Problem) -> "Cache":
        genomes = np.zeros((rows, problem.genome.size), problem.genome.dtype)
        scores = np.zeros((rows, problem.score_width))
        return Cache(np.zeros(rows, np.uint64), genomes, scores, np.zeros(1, np.int64))


def look_up(slot: int, population: Population, genomes: np.ndarray, cache: Cache) -> None:
    """Give a child the score that the cache has for its genome, if it has one."""
    wanted = _hash_of(genomes[slot])
    for row in range(min(cache.stored[0], len(cache.hashes))):
        if cache.hashes[row] == wanted and same(cache.genomes[row], genomes[slot]):
            copy(cache.scores[row], population.scores[slot])
            population.states[slot] = TWIN
            return


def store(
    brood: int, population: Population, genomes: np.ndarray, cache: Cache, survive: Hook
) -> None:
    """Take in the children that were evaluated, and then let the search choose its survivors."""
    first = population.tally[MEMBERS]
    for slot in population.ranking[first : first + brood]:
        if population.states[slot] != TWIN:
            row = cache.stored[0] % len(cache.hashes)
            cache.hashes[row] = _hash_of(genomes[slot])
            copy(genomes[slot], cache.genomes[row])
            copy(population.scores[slot], cache.scores[row])
            cache.stored[0] += 1
    call(survive, brood)


@inline
def _hash_of(genes: np.ndarray) -> Any:
    """Hash whole numbers as FNV-1a hashes bytes."""
    hashed = FNV_PRIME
    for gene in genes:
        hashed = (hashed ^ np.uint64(gene)) * FNV_PRIME
    return hashed
