"""The tour search: Lin-Kernighan makes and polishes tours, and edge assembly recombines them.

It runs in rounds, with all islands in step. A round makes a population and mates it until nothing
improves; the next begins afresh with a larger one. So a good tour comes early, and a better one for
as long as the run lasts. An island's record, the champion, lasts through the rounds. It takes edges
from the population but gives none, so that it cannot pull a new round into its own basin.

Small isolated populations lose the edges that recombination needs. Islands therefore swap a random
half of their members, which mixes them into one population and neither copies nor drops a tour.
"""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from islands.compiling import frozen, kernel
from islands.compiling.packing import Scratch, with_scratch
from islands.core.errors import InputError
from islands.core.population import (
    CURSOR,
    EVALUATIONS,
    GENERATION,
    GIVEN,
    MEMBERS,
    NUMBER,
    Individuals,
    Population,
)
from islands.core.rng import Rng, shuffle
from islands.core.scores import COST, best_first
from islands.core.settings import Count, Natural
from islands.evaluation.hooks import HookBuilder
from islands.problem import Problem
from islands.problems.tsp import TourProblem, measure
from islands.searches import sizing
from islands.searches.base import Search, SearchSettings
from islands.searches.sizing import Defaults, Effort
from islands.tours.candidates import narrowed
from islands.tours.edge_assembly import SLOTS, new_cycles
from islands.tours.graph import ONE_WAY, Graph, Spacing, decode, encode
from islands.tours.greedy import greedy_tour
from islands.tours.lin_kernighan import DESCENT, Kicks, improve, new_chain
from islands.tours.patching import Roads, patch
from islands.tours.splice import new_splice, new_tour
from islands.tours.travel import is_one_way, missing_roads, pin_ends
from islands.tours.turns import (
    COUNTERS,
    GAINED,
    GAINERS,
    IN_VAIN,
    LATE,
    ROUND,
    SIZE,
    TURN,
    MatingScratch,
    TourPopulation,
    count_members,
    store,
    take_turns,
)

FIRST_POPULATION, MOST_MEMBERS = 4, 256  # These are each island's defaults.
POPULATION_GENES = 2_500_000  # By default an island holds no more, for the sake of memory.
GROWTH = 4, 2  # The population grows by these factors, after the first round and after later ones.
IDLE = 3  # This many generations without a better member end a round.
THRIVING = 0.25  # Once no more than this share of members gains in a generation, it is late.
WORTHWHILE = 1e-4  # A round that shortens the best tour by a smaller share was in vain.
# This many legs of each node are usual. The rest of a length is the way to far points.
ORDINARY = 16
PUT_OFF = 40  # A first tour passes over this percentage of edges.
THOROUGH = 3  # In rows, one first tour in so many descends with all its candidates.
BUILD_DEPTH, POLISH_DEPTH, FINE_DEPTH = 1, 6, 2  # A Lin-Kernighan chain has this many steps.
FINE_WALK, FINE_DRAWS = 6, 96  # They shape a fine kick, as `Kicks` explains.
LEAST_ONE_WAY = 24  # One-way tours have fewer moves, so they need this many members for variety.
KICKS_PER_TURN = 256  # After this many, a run can pause.
MATING_WORK = 25  # It is for each node, in the unit of sizing.py.
# An island sends no more in an epoch, since all pass through the driver.
CLUSTER_MIGRANT_GENES = 30_000
GENES_PER_CALL = 200_000  # Compiled code returns once it has mated this many.


class AssemblySettings(SearchSettings):
    first_population: Count = FIRST_POPULATION  # The last round has `population`.
    brood: Count = 30  # Of this many children, one replaces the parent.
    # After a generation that gains nothing, the best gets this many for each member.
    kicks: Natural = 8
    patience: Count = 1  # After this many rounds in vain, the search has converged.

    def check(self, problem: Problem, population: int) -> None:
        if not isinstance(problem, TourProblem):
            raise InputError("type: eax solves only problems of type tsp")
        added = {problem.constraint, problem.repair} - {None, missing_roads, pin_ends}
        if problem.maximize or added or problem.local_search:
            raise InputError("type: eax only minimises a tour's length; for your changes, use ga")
        if population > np.iinfo(np.int16).max // 2:
            raise InputError("type: eax allows a population of at most 16,383 per island")


class EdgeAssembly(Search):
    """Each turn is an evaluation. In a generation, members mate, then the champion does."""

    Settings = AssemblySettings
    settings: AssemblySettings

    def __init__(self, settings: Any, hooks: HookBuilder, size: int, number: int, key: int) -> None:
        super().__init__(settings, hooks, size, number, key)
        assert isinstance(hooks.problem, TourProblem)
        self._graph, numbering = hooks.problem.prepared()
        self._spacing: Spacing = hooks.shared("spacing", lambda: Spacing.of(self._graph))
        self._widened = hooks.problem.widened
        self._nodes = n = len(self._graph.penalty)
        travel = hooks.problem.data._replace(table=frozen(hooks.problem.data.table))
        self._tours = TourPopulation(self.population, self.genomes, travel, numbering)
        self._scratch: MatingScratch = hooks.shared(
            "mating", lambda: MatingScratch(new_tour(n), new_tour(n), new_cycles(n), new_splice(n))
        )
        self._chain = hooks.shared("chain", lambda: new_chain(n))
        self._paths = hooks.private("paths", Scratch((n, 4), np.int32))
        self.counters = self.memory["counters"] = np.zeros(COUNTERS, np.int64)
        self.counts = self.memory["counts"] = np.zeros(n * SLOTS, np.int16)
        # This was the record before this round.
        self.to_beat = self.memory["to_beat"] = np.full(1, np.inf)
        self.rng = Rng(with_scratch(Scratch(1, np.uint64)))
        self.rng.state[0], self.memory["rng"] = key, self.rng.state

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        n = problem.genome.size
        one_way = isinstance(problem, TourProblem) and is_one_way(problem.data)
        least = LEAST_ONE_WAY if one_way else FIRST_POPULATION
        size = effort.population or max(least, min(MOST_MEMBERS, n // 6, POPULATION_GENES // n))
        return Defaults(
            size,
            shortest_epoch=2,
            longest_epoch=2,
            restart_after=None,
            stall=None,
            late=effort.many_islands,  # Tours in flight lengthen a round.
            migrants=size // 2,
            shelter=0,
            search={"patience": 10 if effort.budgeted else 1},
        )

    @classmethod
    def for_cluster(cls, problem: Problem, effort: Effort, defaults: Defaults) -> Defaults:
        """Skip the small rounds. Islands large enough to go longer alone also trade less."""
        n, largest = problem.genome.size, defaults.population
        first = defaults.but(population=min(largest, FIRST_POPULATION))
        unfixed = dataclasses.replace(effort, population=None)
        sized = sizing.for_cluster(first, unfixed, MATING_WORK * n, largest)
        if sized.population == largest:
            sized = sized.but(migrants=min(largest // 2, 1 + CLUSTER_MIGRANT_GENES // n))
        search = defaults.search | {"first_population": sized.population}
        return sized.but(population=largest, search=search)

    def warm_up(self) -> None:
        """Call each kernel on scratch space, leaving the island as it was."""
        kept, tour, slots = self.rng.state.copy(), self._scratch.tour, self.population.ranking[:0]
        genomes = np.zeros_like(self.genomes[:3])
        spare = self._tours._replace(population=Population.around(genomes), genomes=genomes)
        self._start_tour(self._graph, 0, PUT_OFF)
        store(spare, tour, 0, math.nan)
        _decode(spare.numbering, genomes[0], tour)
        if self.hooks.problem.constraint is missing_roads:
            _encode(spare.numbering, tour, genomes[0])
            patch(Roads(np.arange(3), np.array([1, 0], np.int32), False), genomes[0, :0], self.rng)
        _shuffle(self.rng, slots)
        self._recount(slots, 1)
        self._mate(0, math.nan)
        self.rng.state[:] = kept

    def restart(self, given: np.ndarray | None = None) -> None:
        """Begin a round. The record stays, for the champion to go on from."""
        counters, scores = self.counters, self.population.scores
        record, counters[IN_VAIN] = scores[-1].copy(), self._rounds_in_vain()
        self.population.ranking.sort()
        super().restart(given)
        if counters[ROUND]:
            scores[-1], self.to_beat[0] = record, record[COST]
        size = counters[SIZE] * GROWTH[int(counters[ROUND] > 1)]
        size = max(size, self.settings.first_population, self.tally[GIVEN], 2)
        counters[[ROUND, SIZE, TURN]] = counters[ROUND] + 1, min(size, self.size), 0
        counters[GAINED] = self.tally[GENERATION]
        self.counts[:] = 0

    def evolve(self, generation: int, evaluations: int, target: float) -> np.ndarray:
        counters, tally = self.counters, self.tally
        size, turn, building = int(counters[SIZE]), int(counters[TURN]), not tally[MEMBERS]
        if tally[EVALUATIONS] >= evaluations or (not building and tally[GENERATION] >= generation):
            return np.zeros(0, np.int32)
        matings, kicks = size + size // 8 + 1, self.settings.kicks * size
        if building:
            hit = self._build(turn, target)
        elif turn < matings:
            most = min(evaluations - int(tally[EVALUATIONS]), GENES_PER_CALL // self._nodes + 1)
            hit = self._mate(min(matings, turn + most), target)
        else:
            hit = self._polish(min(KICKS_PER_TURN, kicks), target)

        idle = counters[GAINED] <= tally[GENERATION] and self._nodes > 3
        if counters[TURN] == (size if building else matings + idle * -(-kicks // KICKS_PER_TURN)):
            tally[GENERATION] += not building
            flagging = counters[LATE] or counters[GAINERS] <= THRIVING * size
            counters[LATE] = not building and flagging
            counters[GAINERS] = 0
            tally[MEMBERS], tally[CURSOR], counters[TURN] = size, 0, 0
            _shuffle(self.rng, self.population.ranking[:size])
        return np.array([hit] if hit >= 0 else [], np.int32)

    def _build(self, slot: int, target: float) -> int:
        tour, tours = self._scratch.tour, self._tours
        if slot < self.tally[GIVEN]:
            _decode(tours.numbering, self.genomes[slot], tour)
        else:
            # The cheapest one-way edges are an assignment, which is often nearly the best tour.
            put_off = PUT_OFF if slot or self._graph.metric != ONE_WAY else 0
            # A full descent takes every tour through rows of holes in much the same way.
            rough = self._in_rows() and slot % THOROUGH
            graph = self._narrowed if rough else self._graph
            self._start_tour(graph, BUILD_DEPTH, put_off)
            if slot == self.tally[GIVEN]:  # Patching every tour takes longer and gains little.
                self._keep_to_roads(self.genomes[slot])
        self.population.origins[slot] = self.tally[NUMBER]
        self.tally[CURSOR] += 1
        self.counters[TURN] += 1
        hit = store(tours, tour, slot, target)
        self._recount(self.population.ranking[slot : slot + 1], 1)
        return slot if hit else -1

    def _keep_to_roads(self, x: np.ndarray) -> None:
        """Patch the new tour if it has legs without a road, with `x` as working space."""
        if self.hooks.problem.constraint is not missing_roads or self._nodes <= 3:
            return
        tour, (_, _, travel, numbering) = self._scratch.tour, self._tours
        _encode(numbering, tour, x)
        if measure(travel, x)[1] and patch(self._roads, x, self.rng):
            _decode(numbering, x, tour)
            self._improve(self._graph, BUILD_DEPTH, DESCENT)

    @functools.cached_property
    def _roads(self) -> Roads:
        return self.hooks.shared("roads", lambda: Roads.of(self._tours.travel))

    def _in_rows(self) -> bool:
        """Whether to allow for equally spaced points. The first round is only meant to be quick."""
        return self._spacing.regular and self.counters[ROUND] > 1

    @functools.cached_property
    def _narrowed(self) -> Graph:
        return self.hooks.shared("narrowed", lambda: narrowed(self._graph))

    def _start_tour(self, graph: Graph, depth: int, put_off: int) -> None:
        tour = self._scratch.tour
        if self._nodes <= 3:
            tour.order[:] = tour.place[:] = range(self._nodes)
        else:
            greedy_tour(self._graph, tour, self._paths, self.rng, put_off)
            self._improve(graph, depth, DESCENT)

    def _mate(self, until: int, target: float) -> int:
        frequencies = self.counts, _entropies(max(1, int(self.counters[SIZE])))
        limits = until, self.settings.brood, target
        return take_turns(
            self._tours, self._graph, self._scratch, self.counters, frequencies, self.rng, limits
        )

    def _polish(self, kicks: int, target: float) -> int:
        """Kick the best member. It may gain edges that the population lacks, and pass them on."""
        tour, best = self._scratch.tour, self.members()[:1]
        slot = int(best[0])
        self._recount(best, -1)
        _decode(self._tours.numbering, self.genomes[slot], tour)
        # Between rows of equally spaced holes, a flaw can move along at no cost until it meets
        # another. Mating takes only gains; many small kicks at the long edges push it along.
        in_rows = self._in_rows()
        self._improve(self._graph, POLISH_DEPTH, Kicks(-(-kicks // 2) if in_rows else kicks))
        if in_rows:
            fine = Kicks(min(2 * kicks, self._nodes // 4 + 1), FINE_WALK, FINE_DRAWS)
            self._improve(self._widened(), FINE_DEPTH, fine)
        hit = store(self._tours, tour, slot, target)
        self._recount(best, 1)
        self.counters[TURN] += 1
        return slot if hit else -1

    def _improve(self, graph: Graph, depth: int, kicks: Kicks) -> None:
        tour, spare, _, splice = self._scratch
        improve(graph, tour, self._chain, splice, spare.order, self.rng, depth, kicks)

    def emigrants(self, count: int) -> Individuals:
        return self.take(self._leaving(count))

    def admit(self, migrants: Individuals) -> np.ndarray:
        """Put migrants in the places of those who left."""
        offered = len(migrants.origins)
        slots, accepted = self._leaving(offered), np.zeros(offered, bool)
        accepted[np.arange(len(slots)) * offered // max(1, len(slots))] = True
        self._recount(slots, -1)
        for column, arriving in zip(self._slots, migrants, strict=True):
            column[slots] = arriving[accepted]
        self._recount(slots, 1)
        return accepted

    def _recount(self, slots: np.ndarray, change: int) -> None:
        count_members(self._tours, slots, self._scratch.tour, self.counts, change)

    def _leaving(self, count: int) -> np.ndarray:
        return self.population.ranking[: min(count, self.tally[MEMBERS] // 2)]

    def members(self) -> np.ndarray:
        slots = self.population.ranking[: self.tally[MEMBERS] + self.tally[CURSOR]]
        return slots[best_first(self.population.scores[slots])]

    def diversity(self, members: np.ndarray) -> float:
        """The entropy of the members' edges, at a sample of the nodes."""
        size = len(members)
        counts = self.counts.reshape(-1, SLOTS)[:: self._nodes // 256 + 1]
        counts = counts[counts > 0]
        entropy = _entropies(size).take(counts, mode="clip").clip(0).sum() * size / counts.sum()
        return min(1.0, entropy / math.log(size)) if size > 1 else 0.0

    def rounds(self) -> tuple[int, bool]:
        spent = self.tally[GENERATION] - self.counters[GAINED] >= IDLE
        return int(self.counters[ROUND]), bool(spent)

    def converged(self) -> bool:
        number, spent = self.rounds()
        grown = number >= 3 or self.counters[SIZE] == self.size
        done = grown and spent and self._rounds_in_vain() >= self.settings.patience
        return bool(done or self._nodes <= 3)

    def _rounds_in_vain(self) -> int:
        length, before = self.population.scores[-1, COST], self.to_beat[0]
        if length == np.inf:  # Only the largest population may give up on the missing roads.
            in_vain = self.counters[SIZE] == self.size
        else:
            ordinary = ORDINARY * self._nodes * self._spacing.usual
            in_vain = length >= before - WORTHWHILE * min(length, ordinary)
        return self.counters[IN_VAIN] + 1 if in_vain else 0


@functools.cache
def _entropies(size: int) -> np.ndarray:
    """What an edge adds to the entropy, by how many of `size` tours have it."""
    share = np.arange(size + 2) / size
    return -share * np.log(share.clip(1e-9))


_shuffle, _decode, _encode = kernel(shuffle), kernel(decode), kernel(encode)
