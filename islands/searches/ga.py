"""The genetic algorithm."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from islands.compiling import Function, Hook, call, copy, inline
from islands.core.errors import InputError
from islands.core.population import GENERATION, Population
from islands.core.rng import Rng, below, unit
from islands.core.settings import Count, Natural, Rate, Settings
from islands.improvers import LocalSearch, Moves
from islands.operators import Operator, survival
from islands.problem import Problem
from islands.searches import sizing
from islands.searches.base import SearchSettings
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Steps, Stepwise

# By default there are no more members, since crowding compares a child with each.
MOST_IMPROVED = 500
UNKNOWN_IMPROVER_WORK = 2000  # For each gene, it is as much as the default for moves.

OperatorName = Annotated[
    str, BeforeValidator(lambda name: "none" if name in (None, False) else name)
]


def check_operator(problem: Problem, role: str, name: str, known: Iterable[str]) -> None:
    """Raise an InputError unless `name` is a crossover or a mutation that the problem can have."""
    names = [*known, *["own"] * (getattr(problem, role) is not None), "none"]
    if name not in names:
        raise InputError(f"{role}: for {problem.genome!r}, use one of {', '.join(names)}")


class FallingRate(Settings):
    """A rate that moves in a straight line from `start` to `end` over some generations."""

    start: Rate = 0.8
    end: Rate = 0.1
    over: Count = 4000


class GeneticSettings(SearchSettings):
    tournament: Annotated[Count, Field(le=10_000)] = 5
    parents: Count | None = None  # If given, parents are drawn evenly from this many best.
    elites: Natural = 2
    crossover: OperatorName
    crossover_rate: Rate = 1.0
    mutation: OperatorName
    mutation_rate: Rate | FallingRate = 0.8
    survival: Literal["best", "generational", "crowding"] = "best"
    crowding: Rate = 0.1  # Genomes that differ in at most this share of genes are near-clones.
    local_search: bool | LocalSearch = True

    def check(self, problem: Problem, population: int) -> None:
        if self.elites >= population:
            raise InputError(f"elites: should be fewer than the population of {population}")
        if self.parents and self.parents > population:
            raise InputError(f"parents: should be at most the population of {population}")
        if isinstance(self.local_search, LocalSearch):
            if not isinstance(problem.local_search, Moves):
                raise InputError("local_search: should be true or false; the problem has no moves")
            self.local_search.check(self.local_search.type or problem.local_search.usual)
        check_operator(problem, "crossover", self.crossover, problem.genome.crossovers)
        check_operator(problem, "mutation", self.mutation, problem.genome.mutations)

    def succession(self, size: int) -> tuple[int, int, int]:
        """Return the brood, and `keep_best`'s elites and rivals."""
        if self.survival == "generational":
            return size - self.elites, self.elites, size
        return size, self.elites, 2 * size


class Variation(NamedTuple):
    """`GeneticSettings`, as compiled code reads them."""

    pool: int  # Parents come from this many best.
    tournament: int
    crossover_rate: float
    first_mutation_rate: float
    last_mutation_rate: float
    falling_generations: int

    @staticmethod
    def of(settings: GeneticSettings, size: int) -> "Variation":
        rate = settings.mutation_rate
        fall = rate if isinstance(rate, FallingRate) else FallingRate(start=rate, end=rate, over=1)
        selection = (settings.parents, 1) if settings.parents else (size, settings.tournament)
        crossover_rate = 0.0 if settings.crossover == "none" else settings.crossover_rate
        first, last = (0.0, 0.0) if settings.mutation == "none" else (fall.start, fall.end)
        return Variation(*selection, crossover_rate, first, last, fall.over)


class Operators(NamedTuple):
    crossover: Hook  # It takes (first parent, second parent, child).
    clone: Hook  # It takes (parent, child).
    mutation: Hook  # It takes (child).


class Genetic(Stepwise):
    Settings = GeneticSettings
    settings: GeneticSettings

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        genome = problem.genome
        improving = problem.local_search is not None and effort.improving
        population = sizing.population_for(problem, effort, 12 if improving else 100, least=4)
        search = {
            "crossover": "own" if problem.crossover else genome.default_crossover,
            "mutation": "own" if problem.mutation else genome.default_mutation,
            "elites": min(2, population - 1),
            "tournament": 5 if population >= 40 else 2,
        }
        if not improving:
            patience = max(300, 5 * genome.size)
            return sizing.pacing(problem, effort, population, patience).but(search=search)
        # A child costs a whole local search, so generations are few and long.
        chosen = effort.search.get("local_search", {})
        # Where islands differ, each fills in the keys that suit its own method.
        shared = isinstance(chosen, dict) and not effort.search.get("per_island")
        if isinstance(problem.local_search, Moves) and shared:
            search["local_search"] = problem.local_search.settings(problem, chosen)
        return sizing.pacing(problem, effort, population, 30).but(
            search=search | {"survival": "crowding"},
            shortest_epoch=1,
            longest_epoch=4,
            late=effort.compiled,
        )

    @classmethod
    def for_cluster(cls, problem: Problem, effort: Effort, defaults: Defaults) -> Defaults:
        """Small islands that improve their children soon stall, so they grow instead."""
        if problem.local_search is None or not effort.improving:
            return super().for_cluster(problem, effort, defaults)
        most = min(MOST_IMPROVED, sizing.POPULATION_GENES // problem.genome.size)
        return sizing.for_cluster(defaults, effort, _child_work(problem, effort), most)

    def steps(self) -> Steps:
        settings, hooks, genome = self.settings, self.hooks, self.hooks.problem.genome
        population, genomes = self.population, self.genomes
        crossover = self._operator("crossover", genome.crossovers)
        mutation = self._operator("mutation", genome.mutations)
        propose = breeding(self, Variation.of(settings, self.size), crossover, mutation)
        if settings.survival == "crowding":
            crowd = hooks.bind(
                survival.crowd, population, genomes, int(settings.crowding * genome.size)
            )
            return Steps(propose, survive=crowd, welcome=crowd)
        brood, elites, rivals = settings.succession(self.size)
        keep_best = hooks.bind(survival.keep_best, population, elites, rivals)
        return Steps(propose, survive=keep_best, brood=brood)

    def _operator(self, role: str, known: Mapping[str, Function]) -> Operator | None:
        name = getattr(self.settings, role)
        if name == "own":
            return self.hooks.own(role)
        return None if name == "none" else self.hooks.problem.genome.operator(known[name])


def breeding(
    search: Stepwise, variation: Variation, crossover: Operator | None, mutation: Operator | None
) -> Hook:
    """Return the step that makes each of a search's children from parents chosen by tournament."""
    hooks, population = search.hooks, search.population
    operators = Operators(
        crossover=hooks.crossover(crossover, search.genomes),
        clone=hooks.bind(clone, population.raw),
        mutation=hooks.edit("mutation", mutation, search.genomes),
    )
    return hooks.bind(breed, population, search.parents, hooks.rng, variation, operators)


def _child_work(problem: Problem, effort: Effort) -> int:
    moves, chosen = problem.local_search, effort.search.get("local_search")
    if not isinstance(moves, Moves):
        return UNKNOWN_IMPROVER_WORK * problem.genome.size
    chosen = chosen if isinstance(chosen, dict) else {}
    return sizing.plain_work(problem) + moves.work(problem, chosen)


@inline
def select(rng: Rng, variation: Variation) -> int:
    """Return a parent's place. Members are in order, so a tournament goes to the lowest place."""
    place = below(rng, variation.pool)
    for _ in range(1, variation.tournament):
        place = min(place, below(rng, variation.pool))
    return place


@inline
def mutation_rate(variation: Variation, generation: int) -> float:
    first, last = variation.first_mutation_rate, variation.last_mutation_rate
    return first + (last - first) * min(1.0, generation / variation.falling_generations)


def breed(
    child: int,
    population: Population,
    parents: np.ndarray,
    rng: Rng,
    variation: Variation,
    operators: Operators,
) -> None:
    parents[0] = parents[1] = population.ranking[select(rng, variation)]
    if unit(rng) < variation.crossover_rate:
        parents[1] = population.ranking[select(rng, variation)]
        call(operators.crossover, parents[0], parents[1], child)
    else:
        call(operators.clone, parents[0], child)
    if unit(rng) < mutation_rate(variation, population.tally[GENERATION]):
        call(operators.mutation, child)


def clone(parent: int, child: int, raw: np.ndarray) -> None:
    copy(raw[parent], raw[child])
