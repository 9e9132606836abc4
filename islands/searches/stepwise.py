"""A search that asks for scores and is told them. It cannot tell who works them out."""

import functools
from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from islands.compiling import Hook, kernel
from islands.compiling.packing import Scratch, with_scratch
from islands.core.population import SCORED, Individuals
from islands.evaluation.evaluator import Evaluator, recall_for
from islands.evaluation.hooks import HookBuilder
from islands.operators import survival
from islands.searches import cache, loop, members, resampling
from islands.searches.base import Search

_ask, _tell = kernel(loop.ask), kernel(loop.tell)


class Steps(NamedTuple):
    """What a search supplies. A `number` counts the children of one generation."""

    #: (slot, number) fills the slot's genome, or calls `loop.wait`. It may name `parents`.
    propose: Hook
    #: (slot, number) sees the child's score. Children come in order of birth.
    learn: Hook = Hook()
    #: () follows the first generation, once that is ranked, at the start and after each restart.
    begin: Hook = Hook()
    #: (slot, number) makes the first generation, which by default is random.
    create: Hook | None = None
    #: (children) chooses the next members, by default the best that differ.
    survive: Hook | None = None
    #: (1) decides on the migrant placed after the members. By default it challenges the worst.
    welcome: Hook | None = None
    #: The children in a generation, by default as many as there are members.
    brood: int | None = None
    #: The most children that may be without a score at once, by default a whole generation.
    ahead: int | None = None


class Stepwise(Search):
    """`evolve` scores children itself. Whoever would rather do that calls `ask` and `tell`."""

    #: How many evaluations in a row get one seed for the global generators, and so the same luck.
    sharing_draws: ClassVar[int] = 1
    #: Whether it expects a score to be only a sample. Otherwise its members are scored again.
    copes_with_noise: ClassVar[bool] = False

    def __init__(self, settings: Any, hooks: HookBuilder, size: int, number: int, key: int) -> None:
        super().__init__(settings, hooks, size, number, key)
        genome, genomes, population = hooks.problem.genome, self.genomes, self.population
        self.parents = hooks.private("parents", Scratch(2, np.int32))
        steps = self.steps()
        if hooks.problem.noisy and not self.copes_with_noise:
            steps = resampling.resampled(self, steps)
        survive = steps.survive or hooks.bind(survival.keep_distinct, population)
        look_up, rows = Hook(), getattr(settings, "cache", 0)
        if rows and not hooks.problem.noisy:
            scored = cache.Cache.new(rows, hooks.problem)
            self.keep(cache=scored)
            look_up = hooks.bind(cache.look_up, population, genomes, scored)
            survive = hooks.bind(cache.store, population, genomes, scored, survive)
        improver = hooks.improver(getattr(settings, "local_search", True))
        self._plan = loop.Plan(
            create=steps.create
            or hooks.edit("create", genome.operator(type(genome).create), genomes),
            propose=steps.propose,
            repair=hooks.edit("repair", hooks.own("repair"), genomes),
            improve=hooks.edit("local_search", improver, genomes),
            look_up=look_up,
            learn=steps.learn,
            begin=steps.begin,
            survive=survive,
            brood=steps.brood or size,
            ahead=steps.ahead or size,
            parents=self.parents,
            queue=with_scratch(Scratch(size, np.int32)),
            hits=np.zeros(size, np.int32),
            rng=hooks.rng,
        )
        self._welcome = steps.welcome or hooks.bind(survival.displace_worst, population)

    @abstractmethod
    def steps(self) -> Steps:
        """Put the search's own arrays in `memory`, and return its hooks on them."""

    def ask(self, count: int) -> np.ndarray:
        """Return the slots of children to score: fewer, or none, while the search waits."""
        asked = _ask(self.population, self._plan, count, recall_for(self.hooks))
        return self._plan.queue[:asked].copy()

    def beyond(self, count: int, last_generation: float) -> np.ndarray:
        """Return genomes that are certain to follow this generation's, if any are known yet."""
        return self.genomes[:0]

    def being_scored(self) -> np.ndarray:
        """Return the genome that the generation loop last handed to the fitness."""
        return self.genomes[self._plan.queue[0]]

    def tell(self, slots: np.ndarray | list[int], target: float) -> np.ndarray:
        """Say that these slots' scores are in place. Return the slots that now meet the target."""
        self.population.states[slots] = SCORED
        return self._plan.hits[: _tell(self.population, self._plan, target)]

    @functools.cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator.of(self, self._plan.queue)

    def evolve(self, generation: int, evaluations: int, target: float) -> np.ndarray:
        population, plan = self.population, self._plan
        hits = loop.evolve(population, plan, self._evaluator, generation, evaluations, target)
        return plan.hits[:hits]

    def admit(self, migrants: Individuals) -> np.ndarray:
        accepted = np.empty(len(migrants.genomes), bool)
        # Copies, because Ray's arrays are read-only and would be compiled for again.
        genomes, scores, origins = (column.copy() for column in migrants)
        arriving = genomes.view(np.uint8), scores, origins
        members.admit(self.population, self._welcome, arriving, accepted)
        return accepted
