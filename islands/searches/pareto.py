"""The usual search for several objectives.

Each child is offered to several pools (islands/pareto/pools.py), and later ones are bred from the
pools and in the ways that gain most (mating.py, variation.py). The island's members mirror the
elite. On real variables, a leader improves one point by line searches, and the rest of the front
takes over what it finds.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Hook, call, copy
from islands.core.population import BORN, GENERATION, MEMBERS, NUMBER, Individuals, Population
from islands.core.scores import VIOLATION
from islands.core.settings import Count
from islands.evaluation.amounts import COUNTS
from islands.genomes import Binary
from islands.pareto import effects, variation
from islands.pareto.archive import Archive
from islands.pareto.effects import Effects
from islands.pareto.elite import SCALE, reframe
from islands.pareto.incumbents import rescale
from islands.pareto.mating import POOL, WAY, Mating, breed, credit, leader_of, sector_of
from islands.pareto.pools import RELAXED_LEADER, SHOWN, Pools, enter, fetch, join_crowd, store
from islands.pareto.sorting import Sorting
from islands.pareto.variation import OWN, STEP, Variables
from islands.problem import Problem
from islands.searches import parallel
from islands.searches.archiving import Archiving, ArchivingSettings
from islands.searches.loop import slot_of
from islands.searches.sizing import POPULATION_GENES, Defaults, Effort
from islands.searches.stepwise import Steps

LAG = 8  # Learning trails breeding by this many children, so that a few can be scored at once.
LARGEST_ELITE = 300  # Each child is compared with all of it.
OPENING = 300  # The leader gets its full share for this many children for each variable.
GOLDEN_SECTION = 0.618  # Steps of this length go round a circle most evenly.
ONE_ISLAND = 1_000_000  # One island does most with up to this many evaluations.


class ParetoSettings(ArchivingSettings):
    lag: Count = LAG  # This many children may be out at once.
    sectors: Count = 1  # The islands share out this many parts of the front.


class Variation(NamedTuple):
    """How one kind of genome is varied."""

    vary: Hook  # It takes (way, child's number, leader), and makes a child.
    # It takes (slot, child's number, a leader's outcome), and updates `model`.
    learn: Hook = Hook()
    model: Any = None


class Pareto(Archiving):
    Settings = ParetoSettings
    settings: ParetoSettings

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        budget, quick = effort.evaluations, effort.compiled or problem.batch
        one = not effort.compiled or (budget or np.inf) <= ONE_ISLAND
        islands = effort.islands_or(1) if one else effort.islands
        size = min(100, budget // (25 * islands)) if budget else 100 if quick else 40
        size = effort.population or max(10, min(size, POPULATION_GENES // problem.genome.size))
        # Under its name, the search is the same however the fitness is called.
        whole = problem.batch and effort.search.get("type") != "pareto"
        defaults = cls.paced(problem, effort, size, islands)
        lag = size if whole else max(LAG, 4 * effort.parallel * parallel.is_wide(problem, effort))
        search = defaults.search | {"lag": lag, "sectors": islands}
        return defaults.but(search=search)

    def steps(self) -> Steps:
        hooks, population, problem = self.hooks, self.population, self.hooks.problem
        size, genome, width = self.size, problem.genome, problem.first_amount
        sectors, lag = self.settings.sectors, min(self.settings.lag, size)
        free = not (problem.crossover or problem.mutation)
        if free and genome.dtype.kind == "f" and not genome.has_groups:
            make, ways, opening = self._for_reals, variation.REAL_WAYS, OPENING * genome.size
        elif free and isinstance(genome, Binary):
            make, ways, opening = self._for_bits, effects.BIT_WAYS, 0
            width = min(problem.score_width, width + COUNTS + effects.INEQUALITIES)
        else:
            make, ways, opening = self._for_any, variation.ANY_WAYS, 0
        objectives, archive = problem.objective_count, self.settings.archive
        elite = min(size, LARGEST_ELITE)
        # The crowd pays on real variables, while the objectives are few enough to sort by fronts.
        crowd = elite // 2 if opening and objectives <= 3 else 0
        self._pools = pools = Pools.empty(self.take([]), objectives, elite, crowd, archive, width)
        sector = self.tally[NUMBER] % sectors
        self._mating = mating = Mating.new(size, width, ways, opening, sector, sectors)
        self.archive = pools.archive
        vary, learn, model = make()
        self.keep_until_restart(pools=pools, mating=mating, model=model)

        breeding = hooks.bind(breed, pools, mating, self.tally, vary, hooks.rng)
        rows = len(pools.archive.raw)
        work = hooks.private(f"crowd {rows}", Sorting.scratch(rows, objectives))
        absorb = hooks.bind(_absorb, population, pools, mating, learn, work)
        state = population, pools.archive, mating.family, self.parents
        survive = hooks.bind(_survive, population, pools, absorb, lag)
        propose = hooks.bind(_propose, *state, absorb, breeding, lag)
        return Steps(propose, begin=survive, survive=survive, welcome=absorb, ahead=lag)

    def _for_reals(self) -> Variation:
        hooks, mating, problem = self.hooks, self._mating, self.hooks.problem
        variables = Variables.new(problem.genome.size, self.size)
        genomes, scores = self.archive.raw.view(np.float64), self.population.scores
        state = genomes, mating.family, variables, problem.genome.bounds_of(slice(None)), hooks.rng
        ways, scales = mating.choices[:, WAY], self._pools.incumbents.frame[SCALE]
        learn = hooks.bind(
            variation.learn_variables, scores, mating.parents, ways, scales, variables
        )
        return Variation(hooks.bind(variation.vary_reals, *state), learn, variables)

    def _for_bits(self) -> Variation:
        hooks, mating, archive = self.hooks, self._mating, self.archive
        shape = self.size, hooks.problem.objective_count, archive.scores.shape[1]
        model = Effects.new(hooks.problem.genome.size, *shape)
        state = archive.raw.view(np.int8), archive.scores, mating.family, self._pools.elite.frame
        vary = hooks.bind(effects.vary_bits, *state, model, self._for_any().vary, hooks.rng)
        learn = hooks.bind(effects.learn_effects, self.population.scores, mating.parents, model)
        return Variation(vary, learn, model)

    def _for_any(self) -> Variation:
        """Neighbours on the front differ in few genes, which a uniform crossover mixes best."""
        hooks, genome, raw = self.hooks, self.hooks.problem.genome, self.archive.raw
        genomes, usual = raw.view(genome.dtype), genome.crossovers[genome.default_crossover]
        first, second = (
            hooks.crossover(hooks.own("crossover") or genome.operator(function), genomes)
            for function in (genome.crossovers.get("uniform", usual), usual)
        )
        usual = genome.mutations[genome.default_mutation]
        mutation = hooks.edit("mutation", hooks.own("mutation") or genome.operator(usual), genomes)
        operators = variation.Operators(first, second, mutation)
        return Variation(hooks.bind(variation.vary_any, raw, self._mating.family, operators))

    def member_count(self) -> int:
        return int(self._pools.counts[SHOWN])

    def emigrants(self, count: int) -> Individuals:
        """The leader goes, and an even sample of the island's sector, which shifts with time."""
        rows, leader, mating = self.archive.rows(), self._pools.incumbents.rows[:1], self._mating
        first, last = sector_of(len(rows), mating.sector, mating.sectors)
        shift = self.tally[GENERATION] * GOLDEN_SECTION % 1
        shares = (np.arange(count - 1) + shift) / max(1, count - 1)
        places = np.unique((first + shares * (last + 1 - first)).astype(int))[: len(rows)]
        leaving = self.archived(np.concatenate([leader, rows[places]])[:count])
        return leaving.take(np.flatnonzero(np.isfinite(leaving.scores[:, VIOLATION])))


def _propose(
    slot: int,
    number: int,
    population: Population,
    archive: Archive,
    family: np.ndarray,
    parents: np.ndarray,
    absorb: Hook,
    breeding: Hook,
    lag: int,
) -> None:
    """Learn only now from the child born `lag` ago, so that it never matters when it was scored."""
    if number >= lag:
        call(absorb, 0, slot_of(population, number - lag), number - lag)
    call(breeding, number)
    copy(archive.raw[-1], population.raw[slot])
    # The loop looks for a child's parent among the members, so the last makes way for it.
    parents[0] = parents[1] = population.ranking[population.tally[MEMBERS] - 1]
    fetch(archive, family[OWN], population, parents[0])


def _absorb(
    migrant: int,
    slot: int,
    number: int,
    population: Population,
    pools: Pools,
    mating: Mating,
    learn: Hook,
    work: Sorting,
) -> None:
    """Offer the pools a migrant, or else the individual in `slot`, which may be child `number`."""
    ranking, size = population.ranking, population.tally[MEMBERS]
    slot, number = (int(ranking[size]), -1) if migrant else (slot, number)
    pool = mating.choices[number, POOL] if number >= 0 else -1
    lead = pools.relaxed if pool == RELAXED_LEADER else pools.incumbents
    reward, leads = enter(pools, population, slot, lead)
    if len(pools.crowd):
        join_crowd(pools, population, slot, work)
    if migrant and reward:
        ranking[size - 1], ranking[size] = slot, ranking[size - 1]
    if number >= 0:
        credit(mating, number, reward)
    if number >= 0 and learn.address:
        leader = leader_of(pool)
        call(learn, slot, number, 2 * leader + leads if leader >= 0 else -1)
        if leader >= 0 and leads and mating.opening[0] and mating.choices[number, WAY] < STEP:
            # It has found a better valley, so there may be more.
            mating.opening[0] = max(mating.opening[0], 2 * population.tally[BORN])


def _survive(children: int, population: Population, pools: Pools, absorb: Hook, lag: int) -> None:
    """Learn from the last children, or with none, from the first members. Then show the elite."""
    ranking, size = population.ranking, population.tally[MEMBERS]
    archive, elite, scores = pools.archive, pools.elite, pools.archive.scores
    for i in range(0 if children else len(pools.incumbents.rows)):
        store(archive, pools.incumbents.rows[i], population, ranking[i % size])
        store(archive, pools.relaxed.rows[i], population, ranking[i % size])
    for number in range(max(0, children - lag), children):
        call(absorb, 0, slot_of(population, number), number)
    rescale(pools.incumbents, scores)
    rescale(pools.relaxed, scores)
    if not children:
        reframe(elite, scores, pools.incumbents.rows)
        for slot in ranking[:size]:
            call(absorb, 0, slot, -1)
    rows = elite.rows[: elite.filled[0]]
    reframe(elite, scores, rows if len(rows) else pools.incumbents.rows)
    rows = rows if len(rows) else pools.incumbents.rows[:1]
    pools.counts[SHOWN] = len(rows)
    for place in range(len(rows)):
        fetch(archive, rows[place], population, ranking[place])
