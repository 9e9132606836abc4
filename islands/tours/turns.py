"""The compiled turns of the tour search: tours are stored as individuals, counted and mated."""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import kernel
from islands.core.population import GENERATION, Population, account
from islands.core.rng import Rng
from islands.core.scores import COST, VIOLATION
from islands.tours.edge_assembly import Cycles, Frequencies, count_edges, mate
from islands.tours.graph import Graph, Numbering, decode, encode
from islands.tours.splice import Splice, Tour
from islands.tours.travel import Travel, missing_roads, tour_length

# The tour search's counters.
ROUND = 0
SIZE = 1  # This round's population has so many members.
TURN = 2  # This generation has had so many turns.
GAINED = 3  # This generation was the last to make a member better.
GAINERS = 4  # This generation has made so many members better.
LATE = 5  # It is 1 once the round is in its second stage.
IN_VAIN = 6  # So many rounds in a row, before this one, gained nothing.
COUNTERS = 7


class TourPopulation(NamedTuple):
    """An island's individuals, with what turns a tour of nodes into one of them."""

    population: Population
    genomes: np.ndarray
    travel: Travel
    numbering: Numbering


class MatingScratch(NamedTuple):
    """The two parents of a mating and its working space. A worker's islands share them."""

    tour: Tour
    donor: Tour
    cycles: Cycles
    splice: Splice


@kernel
def store(tours: TourPopulation, tour: Tour, slot: int, target: float) -> bool:
    """Store and evaluate a tour. Return whether it meets the target."""
    population, genomes, travel, numbering = tours
    x = genomes[slot]
    encode(numbering, tour, x)
    population.scores[slot, COST] = length = tour_length(x, travel)
    population.scores[slot, VIOLATION] = missing_roads(x, travel) if length == np.inf else 0.0
    return account(population, slot, target)


@kernel
def count_members(
    tours: TourPopulation, slots: np.ndarray, tour: Tour, counts: np.ndarray, change: int
) -> None:
    for slot in slots:
        decode(tours.numbering, tours.genomes[slot], tour)
        count_edges(tour.order, counts, change)


@kernel
def take_turns(
    tours: TourPopulation,
    graph: Graph,
    scratch: MatingScratch,
    counters: np.ndarray,
    frequencies: Frequencies,
    rng: Rng,
    limits: tuple[int, int, float],
) -> int:
    """Mate each member with the next, then the champion with some. Return a slot on target."""
    population, genomes, _, numbering = tours
    (tour, donor, cycles, splice), (until, brood, target) = scratch, limits
    slots, size, late = population.ranking, counters[SIZE], counters[LATE] > 0
    while counters[TURN] < until:
        turn = counters[TURN]
        counters[TURN] += 1
        member = turn < size
        parent: Any = np.int64(slots[turn]) if member else len(slots)
        decode(numbering, genomes[parent], tour)
        decode(numbering, genomes[slots[(turn + 1) % size]], donor)
        slot = parent
        if mate(graph, tour, donor, cycles, splice, frequencies, rng, brood, late, member):
            slot = parent if member else slots[-1]  # The champion's child is kept in the last slot.
            population.origins[slot] = population.origins[parent]
            hit = store(tours, tour, slot, target)
            if member:
                counters[GAINERS] += 1
                counters[GAINED] = population.tally[GENERATION] + 1
        else:
            hit = account(population, slot, target)
        if hit:
            return slot
    return -1
