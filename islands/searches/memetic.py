"""A memetic search (Moscato, 1989): a few elites are crossed, and each child is briefly annealed.

It learns from its children's success which crossover suits the problem, and how far to heat them.
The annealing grows longer as the run goes on, so that the elites never stay stuck at one level.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function, Hook, call, copy, inline
from islands.compiling.packing import by_reference
from islands.core.population import GENERATION, KEY, MEMBERS, Population
from islands.core.rng import Rng, below, reseed, unit
from islands.core.scores import COST, VIOLATION, WORST, better, precedes
from islands.core.settings import Count
from islands.operators.survival import keep_best_child
from islands.problem import Problem
from islands.searches.sizing import Defaults, Effort
from islands.searches.walking import Walking, WalkSettings, scale_of
from islands.walks.cooling import PROGRESS, Cooling, is_frozen, reheat
from islands.walks.memory import GAINED, TRIED
from islands.walks.walk import PHASE, PLACED, Walk

ELITES = CHILD = 8  # There are this many elites, and the child has the row after theirs.
HEATS = -0.3, 0.2, 0.6  # A child may start at these places in the cooling schedule.
FIRST_CYCLE = 20  # The first children are annealed for this many evaluations for each gene.
CHILDREN = 40  # A child is annealed for the search's age divided by this.
# The elites are refreshed once this many children in a row do not beat their parents.
PATIENCE = 12
MINOR_GAIN = 0.3  # A child gets this credit if it joins the elites without beating both parents.
DECAY = 0.9  # An option's record fades at each use, so that about its last ten children count.
LEAST_WEIGHT = 0.02  # No option is ever ruled out.
# `Pool.child`. The first two also index `Pool.records`. Ages are in generations worked.
CROSSOVER, HEAT, FIRST, SECOND, AGE, BORN, LENGTH, FAILURES = range(8)


class MemeticSettings(WalkSettings):
    first_cycle: Count = 100  # The first children are annealed for this many generations.


@by_reference
class Pool(NamedTuple):
    genomes: np.ndarray  # It holds the elites, and last the best that the present child has been.
    scores: np.ndarray
    child: np.ndarray
    records: np.ndarray  # Each crossover has one, and so has each heat.


class Memetic(Walking):
    Settings = MemeticSettings
    settings: MemeticSettings

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        defaults = super().defaults(problem, effort)
        first = 1 + FIRST_CYCLE * scale_of(problem.genome) // defaults.population
        return defaults.but(
            islands=1 if effort.evaluations else None,
            search=defaults.search | {"first_cycle": first},
        )

    def survival_step(self, steer: Hook) -> Hook:
        genomes = np.zeros((ELITES + 1, self.genomes.shape[1]), self.genomes.dtype)
        records = np.ones((2, max(len(HEATS), len(self.moves.CROSSOVERS) + 1), 2))
        self.pool = Pool(genomes, np.full((ELITES + 1, 2), WORST), np.zeros(8, np.int64), records)
        self.keep(pool=self.pool)
        walking = self.walk, self.state, self.cooling, steer
        return self.hooks.bind(
            _next_child_with(self.moves),
            self.population,
            self.genomes,
            self.pool,
            *walking,
            self.hooks.rng,
            self.settings.first_cycle,
        )

    def restart(self, given: np.ndarray | None = None) -> None:
        super().restart(given)
        self.pool.scores[:], self.pool.child[:] = WORST, 0


def _next_child_with(kind: ModuleType) -> Function:
    cross, crossovers = kind.cross, len(kind.CROSSOVERS)

    def next_child(
        population: Population,
        genomes: np.ndarray,
        pool: Pool,
        walk: Walk,
        state: Any,
        cooling: Cooling,
        steer: Hook,
        rng: Rng,
        shortest: int,
    ) -> None:
        child, tally = pool.child, population.tally
        _keep_if_better(population, genomes, keep_best_child(population), pool, CHILD)
        for elite in range(0 if child[AGE] else ELITES):
            # They are random, unless the user gave them.
            copy(genomes[population.ranking[elite % tally[MEMBERS]]], pool.genomes[elite])
        if is_frozen(cooling) or not child[AGE]:
            if child[AGE]:
                _judge_child(population, genomes, pool)
            reseed(rng, tally[KEY], -1 - tally[GENERATION])
            _plan_child(pool, crossovers, rng)
            first, second = pool.genomes[child[FIRST]], pool.genomes[child[SECOND]]
            copy(first, walk.x)
            if child[CROSSOVER] < crossovers:
                cross(child[CROSSOVER], first, second, walk.x, state, rng)
            walk.counts[PHASE] = PLACED
            child[BORN], child[LENGTH] = child[AGE], max(shortest, child[AGE] // CHILDREN)
            reheat(cooling, walk.gauges, HEATS[child[HEAT]], float(child[LENGTH] * tally[MEMBERS]))
        child[AGE] += 1
        begun, done = HEATS[child[HEAT]], (child[AGE] - child[BORN]) / child[LENGTH]
        cooling.controls[PROGRESS] = begun + (1 - begun) * done
        call(steer)

    return next_child


@inline
def _plan_child(pool: Pool, crossovers: int, rng: Rng) -> None:
    """Choose the next child's parents, crossover and heat. One choice of crossover is none."""
    child = pool.child
    first, second = below(rng, ELITES), below(rng, ELITES - 1)
    for choice in (CROSSOVER, HEAT):
        options = crossovers + 1 if choice == CROSSOVER else len(HEATS)
        child[choice] = _choose(pool.records[choice], options, rng)
    for elite in range(ELITES):
        if pool.scores[elite, VIOLATION] == np.inf:  # It has yet to be annealed.
            first, child[CROSSOVER], child[HEAT] = elite, crossovers, 0
            break
    child[FIRST] = first
    child[SECOND] = second + (second >= first) if child[CROSSOVER] < crossovers else first


def _keep_if_better(
    population: Population, genomes: np.ndarray, slot: int, pool: Pool, row: int
) -> None:
    """Copy an individual into a row of the pool, if it is better than what is there."""
    violation, cost = population.scores[slot, VIOLATION], population.scores[slot, COST]
    if precedes(violation, cost, pool.scores[row, VIOLATION], pool.scores[row, COST]):
        copy(genomes[slot], pool.genomes[row])
        pool.scores[row, VIOLATION], pool.scores[row, COST] = violation, cost


@inline
def _judge_child(population: Population, genomes: np.ndarray, pool: Pool) -> None:
    """Give the finished child a place among the elites if it earns one, and credit its making."""
    scores, child = pool.scores, pool.child
    first, second, worst, tied = child[FIRST], child[SECOND], 0, False
    for elite in range(ELITES):
        worst = elite if better(scores, worst, elite) else worst
        tied |= not (better(scores, CHILD, elite) | better(scores, elite, CHILD))
    founding = scores[first, VIOLATION] == np.inf
    # A child that ties with an elite may be its copy, and may only replace an equal parent.
    rival = first if tied or first == second else worst
    wins = better(scores, CHILD, rival)
    gain = 0.0
    if wins and not (tied or founding):
        beats_both = better(scores, CHILD, first) & better(scores, CHILD, second)
        gain = 1.0 if beats_both else MINOR_GAIN
    if gain or founding or not (wins or better(scores, rival, CHILD)):
        copy(pool.genomes[CHILD], pool.genomes[rival])
        copy(scores[CHILD], scores[rival])
    if not founding:
        child[FAILURES] = 0 if gain == 1 else child[FAILURES] + 1
        for choice in (CROSSOVER, HEAT):
            record = pool.records[choice, child[choice]]
            record[TRIED], record[GAINED] = DECAY * record[TRIED] + 1, DECAY * record[GAINED] + gain
    # Elites that have stopped gaining are first joined by the best known, which may be a migrant.
    # If that does not help either, they lose their scores, and each is annealed again from hot.
    if child[FAILURES] == PATIENCE:
        _keep_if_better(population, genomes, population.ranking[0], pool, worst)
    for row in range(0 if child[FAILURES] == 2 * PATIENCE else CHILD, CHILD + 1):
        scores[row, VIOLATION], scores[row, COST] = np.inf, np.nan
    child[FAILURES] %= 2 * PATIENCE


@inline
def _choose(records: np.ndarray, count: int, rng: Rng) -> int:
    """Draw one of `count` options, the more often the more it has lately gained."""
    chosen, total = 0, 0.0
    for option in range(count):
        weight = LEAST_WEIGHT + records[option, GAINED] / records[option, TRIED]
        total += weight * weight
        chosen = option if unit(rng) * total < weight * weight else chosen
    return chosen
