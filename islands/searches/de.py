"""Self-adapting differential evolution, for real and mixed genomes: see continuous/trials.py."""

import functools

from islands.continuous import differential, trials
from islands.continuous.batch import NEAR
from islands.continuous.schedule import ANYWHERE, AT_BEST, Turn
from islands.core.settings import Rate
from islands.genomes import Genome, Real
from islands.problem import Problem
from islands.searches import sizing
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Steps
from islands.searches.turns import InTurns, InTurnsSettings


class DifferentialSettings(InTurnsSettings):
    leaders: Rate = 0.2  # Trials are drawn towards this share of the population.
    adaptation: Rate = 0.1  # The learned parameters move this far in a generation.


class DifferentialEvolution(InTurns):
    Settings = DifferentialSettings
    smallest_population = 4

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        genes = problem.genome.size
        population = sizing.population_for(problem, effort, min(10 + genes // 6, 40), least=4)
        pacing = sizing.pacing(problem, effort, population, patience=max(100, 5 * genes))
        return pacing.but(shortest_epoch=40) if effort.compiled else pacing

    def steps(self) -> Steps:
        """The members are the population, unless the genes first need coordinates."""
        size, hooks, settings = self.size, self.hooks, self.settings
        if not is_linear(hooks.problem.genome):
            method = functools.partial(
                differential.method, size=size, leaders=settings.leaders, pace=settings.adaptation
            )
            first, again = Turn(method, AT_BEST, NEAR, opens=True), Turn(method, ANYWHERE, NEAR, 1)
            return self.in_turns({"first": first, "again": again}, width=size)
        memory = trials.Memory.new(size, self.genomes.shape[1])
        self.keep_until_restart(**memory._asdict())
        state, bounds = (self.population, self.genomes, memory), hooks.problem.genome.data
        leaders = max(2, int(settings.leaders * size))
        breed = hooks.bind(trials.breed, *state, bounds, self.parents, hooks.rng, leaders)
        return Steps(breed, survive=hooks.bind(trials.survive, *state, settings.adaptation))


def is_linear(genome: Genome) -> bool:
    return isinstance(genome, Real) and not genome.data.kinds.any()
