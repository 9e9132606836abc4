"""Simulated annealing from the fitness alone (Kirkpatrick, Gelatt and Vecchi, 1983).

It cools in cycles, each longer than the last and each from the best known so far, so that it has a
good answer at any moment. Where the run's length is known, the longest cycle ends with it.
"""

from typing import NamedTuple

import numpy as np

from islands.compiling import Hook, call
from islands.core.population import GENERATION, MEMBERS, Population
from islands.core.settings import Count
from islands.operators.survival import keep_best_child
from islands.problem import Problem
from islands.searches.sizing import Defaults, Effort
from islands.searches.walking import Walking, WalkSettings, patience_for, scale_of
from islands.walks.cooling import PROGRESS, Cooling, is_frozen, reheat
from islands.walks.walk import FROM_BEST, PHASE, Walk

# Cycles double in length. Those that lead to a known end grow faster, since the last counts most.
GROWTH = 8
MARGIN = 0.9  # This share of the run goes to the cycles, and the rest to the last one's quench.
FIRST_CYCLE = 30  # This many evaluations for each gene are enough to reach a local optimum.
START, END = 0, 1  # They index the generations between which the present cycle runs.
FOREVER = 2**60


class AnnealingSettings(WalkSettings):
    first_cycle: Count = 100  # It counts generations, as do the next two.
    longest_cycle: Count | None = None
    cold_by: Count | None = None


class Schedule(NamedTuple):
    first: int
    longest: int
    cold_by: int  # It is 0 if unknown.


class Annealing(Walking):
    Settings = AnnealingSettings
    settings: AnnealingSettings

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        defaults = super().defaults(problem, effort)
        population, patience = defaults.population, patience_for(problem, effort)
        budget = effort.evaluations and max(1, effort.evaluations // effort.islands_or(1))
        cycles = {
            "first_cycle": 1 + FIRST_CYCLE * scale_of(problem.genome) // population,
            "longest_cycle": None if effort.budgeted else 1 + patience // population,
            "cold_by": budget and max(1, budget // population - 1),
        }
        return defaults.but(islands=1 if budget else None, search=defaults.search | cycles)

    def survival_step(self, steer: Hook) -> Hook:
        settings, cycle = self.settings, np.zeros(2, np.int64)
        self.keep(cycle=cycle)
        end = int(MARGIN * (settings.cold_by or 0))
        schedule = Schedule(settings.first_cycle, settings.longest_cycle or FOREVER, end)
        return self.hooks.bind(
            _next_cycle, self.population, self.walk, self.cooling, cycle, schedule, steer
        )


def _next_cycle(
    population: Population,
    walk: Walk,
    cooling: Cooling,
    cycle: np.ndarray,
    schedule: Schedule,
    steer: Hook,
) -> None:
    """Cycles go by generations, which an island that sits some out shares with all the others."""
    keep_best_child(population)
    now = population.tally[GENERATION] + 1
    if is_frozen(cooling) or not cycle[END]:
        end = schedule.cold_by
        while end // GROWTH >= now + schedule.first:
            end //= GROWTH
        if end <= now:
            end = now + min(max(now - schedule.cold_by, schedule.first), schedule.longest)
        if cycle[END]:
            walk.counts[PHASE] = FROM_BEST
        cycle[START], cycle[END] = now, end
        reheat(cooling, walk.gauges, 0.0, float((end - now) * population.tally[MEMBERS]))
    cooling.controls[PROGRESS] = (now - cycle[START]) / (cycle[END] - cycle[START])
    call(steer)
