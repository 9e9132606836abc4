"""What the searches share that move one genome about: annealing, and the memetic search."""

import dataclasses
import math
from abc import abstractmethod
from types import ModuleType
from typing import Annotated

import numpy as np
from pydantic import Field

from islands.compiling import Hook
from islands.core.errors import InputError
from islands.core.settings import Count
from islands.genomes import Binary, Genome, Integer, Permutation, Subset
from islands.problem import Problem
from islands.searches import sizing
from islands.searches.cache import CacheSettings, usual_rows
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Steps, Stepwise
from islands.walks import cooling, orders, subsets, values, walk

MOVES = {Permutation: orders, Binary: values, Integer: values, Subset: subsets}
MOST_CHOICES = 1_000_000  # Each gene, or index to choose from, takes up to 400 bytes an island.
# A thorough cooling has this many evaluations for each gene. Calls to Python are given fewer.
COMPILED_COOLING, PLAIN_COOLING, LEAST_COOLING = 1000, 100, 50
# A budget has at least this many, so that the searches can share it by what they gain.
LEAST_EPOCHS = 30
LARGE = 300  # With more genes, a cooling has fewer evaluations for each.
WIDEST = 10_000  # A round has no more moves.
SHORTEST_EPOCH = 1000  # This many compiled evaluations take about as long as the driver's turn.


def moves_for(genome: Genome) -> ModuleType | None:
    """Return the module of moves for a genome, if a walk can search it."""
    suited = (moves for kind, moves in MOVES.items() if isinstance(genome, kind))
    return next(suited, None) if choices_of(genome) <= MOST_CHOICES else None


def choices_of(genome: Genome) -> int:
    return genome.among if isinstance(genome, Subset) else genome.size


def scale_of(genome: Genome) -> int:
    """Return the number that a search's length follows: for most genomes, about their genes."""
    return math.isqrt(genome.size * choices_of(genome)) + 2


def patience_for(problem: Problem, effort: Effort) -> int:
    """Return the evaluations for one thorough cooling, for a run that has no budget."""
    scale = scale_of(problem.genome)
    # An evaluation takes longer on a large genome, and the wait must not grow with the square.
    each = COMPILED_COOLING if effort.compiled else PLAIN_COOLING
    return int(scale * max(each * min(1.0, math.sqrt(LARGE / scale)), LEAST_COOLING))


def pacing(problem: Problem, effort: Effort) -> Defaults:
    """Return defaults for a search whose generations are only a measure of time."""
    if effort.evaluations and not effort.islands_chosen:  # The CPUs must not shape the search.
        effort = dataclasses.replace(effort, islands=1)
    size = 32 if effort.compiled or problem.batch else 8
    population = sizing.population_for(problem, effort, size, least=4)
    paced = sizing.pacing(problem, effort, population, patience=1)
    shortest = max(1, SHORTEST_EPOCH // population if effort.compiled else 1)
    longest = paced.longest_epoch
    patience = patience_for(problem, effort) // population + 1
    if effort.evaluations:
        longest = min(longest, effort.evaluations // (LEAST_EPOCHS * population))
    elif not effort.budgeted:
        longest = min(longest, patience // 2)
    return paced.but(
        shortest_epoch=max(1, min(shortest, longest)),
        longest_epoch=max(1, longest),
        restart_after=None,
        stall=3 * patience,
        migrants=1,
        search={"cache": usual_rows(problem, effort)},
    )


class WalkSettings(CacheSettings):
    width: Annotated[Count, Field(le=WIDEST)] = 1  # This many moves are scored at once.
    local_search: bool = True

    def check(self, problem: Problem, population: int) -> None:
        if not moves_for(problem.genome):
            raise InputError(
                f"type: {self.type} needs a Permutation, Subset, Binary or Integer genome of up "
                f"to {MOST_CHOICES:,} genes or indices; for {problem.genome!r}, use auto"
            )
        self.refuse_own_operators(problem)


class Walking(Stepwise):
    """A subclass says, between generations, where the walk goes on from and how hot it is."""

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        return pacing(problem, effort)

    def steps(self) -> Steps:
        hooks, problem, population = self.hooks, self.hooks.problem, self.population
        moves = moves_for(problem.genome)
        assert moves
        width = min(self.settings.width, self.size)
        edited = problem.repair is not None or problem.local_search is not None
        self.moves, self.state = moves, moves.state_for(problem.genome)
        self.walk, self.cooling = walk.Walk.of(problem.genome, width, edited), cooling.Cooling.new()
        self.keep(walk=self.walk, state=self.state, cooling=self.cooling)
        merge = walk.take_several if width > 2 and moves.MERGES else walk.take_best
        bound = population, self.genomes, self.walk, self.state
        steer = hooks.bind(cooling.steering(moves), population, self.walk, self.state, self.cooling)
        return Steps(
            propose=hooks.bind(walk.proposing(moves), *bound, hooks.rng),
            learn=hooks.bind(walk.learning(moves, merge), *bound),
            survive=self.survival_step(steer),
            ahead=width,
        )

    @abstractmethod
    def survival_step(self, steer: Hook) -> Hook:
        """Return the `survive` step, which sets the schedule's progress and then calls `steer`."""

    def converged(self) -> bool:
        """A quenched walk may try only moves that are in the cache, until it is reheated."""
        return super().converged() and not self.cooling.controls[cooling.QUENCHED]

    def restart(self, given: np.ndarray | None = None) -> None:
        super().restart(given)
        self.walk.counts[[walk.FIRST, walk.PHASE]] = 0, walk.FROM_BEST
