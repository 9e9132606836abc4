"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002)."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from islands.compiling import Function
from islands.core.population import MEMBERS, Population
from islands.core.settings import Number, Rate
from islands.operators import Operator, polynomial
from islands.pareto.archive import Archive, offer
from islands.pareto.sorting import Sorting, rank_by_fronts
from islands.problem import Problem
from islands.searches import ga, sizing
from islands.searches.archiving import Archiving, ArchivingSettings
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Steps

LONE_EPOCH = 5000  # A single island's epoch has this many children, so that reporting costs little.
Eta = Annotated[Number, Field(ge=0)]


class Nsga2Settings(ArchivingSettings):
    crossover: ga.OperatorName
    crossover_rate: Rate = 0.9
    crossover_eta: Eta = 15  # The larger it is, the nearer to its parents `sbx` puts a child.
    mutation: ga.OperatorName
    mutation_rate: Rate = 1.0
    mutation_eta: Eta = 20

    def check(self, problem: Problem, population: int) -> None:
        super().check(problem, population)
        for role in "crossover", "mutation":
            ga.check_operator(problem, role, getattr(self, role), _known(problem, role))


def _known(problem: Problem, role: str) -> Mapping[str, Function]:
    usual = getattr(problem.genome, f"{role}s")
    return {**polynomial.OPERATORS[role], **usual} if polynomial.suits(problem.genome) else usual


class Nsga2(Archiving):
    Settings = Nsga2Settings
    settings: Nsga2Settings

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        """It is there to be compared with, so it has one population of the usual size."""
        size = min(100, sizing.POPULATION_GENES // problem.genome.size)
        size = effort.population or max(4, min(size, (effort.evaluations or 1000) // 10))
        defaults = cls.paced(problem, effort, size, effort.islands_or(1))
        genome, search = problem.genome, dict(defaults.search)
        for role, classic in ("crossover", "sbx"), ("mutation", "polynomial"):
            usual = classic if polynomial.suits(genome) else getattr(genome, f"default_{role}")
            search[role] = "own" if getattr(problem, role) else usual
        if effort.compiled and defaults.islands == 1:  # Nobody migrates, so epochs only report.
            shortest = min(defaults.longest_epoch, LONE_EPOCH // size + 1)
            defaults = defaults.but(shortest_epoch=shortest)
        return defaults.but(search=search)

    def steps(self) -> Steps:
        settings, hooks, population = self.settings, self.hooks, self.population
        crossing = 0.0 if settings.crossover == "none" else settings.crossover_rate
        mutating = 0.0 if settings.mutation == "none" else settings.mutation_rate
        variation = ga.Variation(self.size, 2, crossing, mutating, mutating, 1)
        propose = ga.breeding(self, variation, *map(self._operator, ("crossover", "mutation")))
        objectives = hooks.problem.objective_count
        work = hooks.private(f"sorting {self.size}", Sorting.scratch(len(self.genomes), objectives))
        self.archive = Archive.like(self.take([]), objectives, settings.archive)
        self.keep_until_restart(archive=self.archive)
        survive = hooks.bind(_survive, population, self.archive, work)
        return Steps(propose, begin=survive, survive=survive, welcome=survive)

    def _operator(self, role: str) -> Operator | None:
        name, genome = getattr(self.settings, role), self.hooks.problem.genome
        if name in ("own", "none"):
            return self.hooks.own(role) if name == "own" else None
        function = _known(self.hooks.problem, role)[name]
        if name in polynomial.OPERATORS[role]:
            eta = getattr(self.settings, f"{role}_eta")
            return Operator(function, polynomial.Spread.of(genome.bounds_of(slice(None)), eta))
        return genome.operator(function)


def _survive(newcomers: int, population: Population, archive: Archive, work: Sorting) -> None:
    """Rank members and newcomers together. With no newcomers, the members are new themselves."""
    size, scores = population.tally[MEMBERS], population.scores
    slots = population.ranking[: size + newcomers]
    new = population.spare[: newcomers if newcomers else size]
    for i in range(len(new)):
        new[i] = slots[len(slots) - len(new) + i]
    rank_by_fronts(scores, slots, work)
    for slot in new:
        if work.fronts[slot] == 0:
            origin = population.origins[slot]
            offer(archive, population.raw[slot], scores[slot], origin, np.bool_(False))
