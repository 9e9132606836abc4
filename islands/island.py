"""An island's epoch: take a task, search, and report."""

import copy
import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from islands.core.errors import InputError
from islands.core.population import (
    CURSOR,
    EVALUATED,
    EVALUATIONS,
    GENERATION,
    HITS,
    IMPROVED,
    MEMBERS,
    SCORING,
    SENT,
    TWIN,
    Individuals,
)
from islands.core.scores import WORST, Score
from islands.evaluation.hooks import HookBuilder
from islands.problem import Problem
from islands.searches import search_named
from islands.searches.base import Search, SearchSettings
from islands.searches.members import mean_cost
from islands.searches.stepwise import Stepwise
from islands.tasks import Outbox, Report, Standing, State, Task

STRIDE_SECONDS = 0.02  # Compiled code cannot be interrupted, so it returns about this often.
STRIDE_GENERATIONS = 1000


class SearchSpec(NamedTuple):
    settings: SearchSettings
    population: int


@dataclass(frozen=True)
class Blueprint:
    """All that a worker needs to build any island of a run."""

    problem: Problem
    # They are dealt round the islands, and a restart may bring another.
    searches: tuple[SearchSpec, ...]
    migrants: int
    seed: int
    target: float  # It is a cost, or NaN for none.
    gpu: bool = False
    uncompiled: bool = False  # It is set if the fitness runs as plain Python.

    @property
    def population(self) -> int:
        """That of the smallest island."""
        return min(spec.population for spec in self.searches)

    def key_of(self, island: int) -> int:
        return int(np.random.SeedSequence([self.seed, island]).generate_state(1, np.uint64)[0] >> 1)


class Island:
    """Either `stride` does a task's work, or the caller does, through `ask` and `tell`."""

    search: Search

    def __init__(self, blueprint: Blueprint, hooks: HookBuilder, number: int) -> None:
        self._blueprint, self._hooks, self._number = blueprint, hooks, number
        # All that it has run are kept, since their hooks stay bound.
        self._searches: dict[int, Search] = {}
        self._first_memories: dict[int, State] = {}
        self._switch_to(number % len(blueprint.searches))
        self._epoch = -1
        self._accepted = np.zeros(0, bool)
        self._found: list[Individuals] = []
        self._guess: Task | None = None  # This is the next task, once it may be started on.
        self._before_guess: State | None = None  # This is the island as it was before that.

    def _switch_to(self, place: int) -> None:
        if place not in self._searches:
            (settings, size), number = self._blueprint.searches[place], self._number
            kind, key = search_named(settings.type), self._blueprint.key_of(number)
            self._searches[place] = search = kind(settings, self._hooks, size, number, key)
            if len(self._blueprint.searches) > 1:  # Only then can it be handed over.
                self._first_memories[place] = copy.deepcopy(search.memory)
        self._place, self.search = place, self._searches[place]
        self._stride = 1  # One call into the search makes this many evaluations.

    def take_task(self, task: Task) -> None:
        """Keep what was done ahead if `task` would have led to it; otherwise undo it."""
        if self._before_guess and not self._guessed(task):
            self.restore(self._before_guess)
        self._guess, self._before_guess = task.then, None
        self._begin(task)

    def _guessed(self, task: Task) -> bool:
        guess, tally = self._guess, self.search.tally
        return (
            guess is not None
            and _outline(guess) == _outline(task)
            and tally[EVALUATIONS] < task.evaluations
            and tally[HITS] < task.hits
        )

    def _begin(self, task: Task) -> None:
        if task.epoch != self._epoch:
            self._epoch, self._accepted, self._found = task.epoch, np.zeros(0, bool), []
            if task.restart:
                self._restart(task)
            if task.immigrants is not None:
                self._accepted = self.search.admit(task.immigrants)
            self.search.forget_news()
        self._rest(task)

    def _restart(self, task: Task) -> None:
        if task.search is not None and task.search != self._place:
            tally = self.search.tally
            self._switch_to(task.search)
            # A checkpoint holds only the search that is running, so no other may remember anything.
            for name, array in self._first_memories[task.search].items():
                self.search.memory[name][...] = array
            self.search.tally[:] = tally
        self.search.restart(task.given)

    def _rest(self, task: Task) -> None:
        """Skip the generations that the island sits out. They bring no stall nearer."""
        tally = self.search.tally
        if task.rest_from <= tally[GENERATION] < task.generation and tally[MEMBERS]:
            tally[[GENERATION, IMPROVED, EVALUATED]] += task.generation - tally[GENERATION]

    def is_done(self, task: Task) -> bool:
        return task.is_done(self.search.tally.tolist())

    def stride(self, task: Task) -> None:
        """Search for a moment. The clock sets only where it pauses, never what it finds."""
        search, tally, batch = self.search, self.search.tally, self._blueprint.problem.batch
        before, started = int(tally[EVALUATIONS]), time.perf_counter()
        # A batch is never split for the clock's sake.
        generations = 1 if batch else STRIDE_GENERATIONS
        generation = min(task.generation, task.rest_from, int(tally[GENERATION]) + generations)
        evaluations = task.evaluations if batch else min(task.evaluations, before + self._stride)
        try:
            hits = search.evolve(generation, evaluations, self._blueprint.target)
        except Exception as error:
            self.take_back()
            raise self._hooks.explain(error) from None
        self._note(hits, task)
        rate = (int(tally[EVALUATIONS]) - before) / (time.perf_counter() - started + 1e-7)
        self._stride = max(1, min(16 * self._stride, int(rate * STRIDE_SECONDS)))

    def stride_ahead(self) -> bool:
        """Search for a moment on the next task, before it comes. Return whether there was any."""
        guess = self._guess
        if guess is None or self.is_done(guess):
            return False
        self._before_guess = self.save()
        try:
            self._begin(guess)
            self.stride(guess)
        except Exception:  # It is no failure unless the run gets that far.
            self._guess = None
        return True

    def ask(self, task: Task, count: int) -> np.ndarray:
        """Return up to `count` slots of `search` to be scored: none if it is done or must wait."""
        search = self.search
        assert isinstance(search, Stepwise)
        while not self.is_done(task):
            tally, children = search.tally, search.population.ranking[search.tally[MEMBERS] :]
            uncounted = search.population.states[children[tally[CURSOR] : tally[SENT]]] != TWIN
            room = task.evaluations - int(tally[EVALUATIONS] + uncounted.sum())
            slots, before = search.ask(min(count, room)), tally.copy()
            if len(slots):
                return slots
            self.tell(task, [])  # Twins need no scores.
            if np.array_equal(before, tally):
                break
        return np.zeros(0, np.int32)

    def tell(self, task: Task, slots: np.ndarray | list[int]) -> None:
        """Go on from these slots, whose scores the caller has put in place, in any order."""
        assert isinstance(self.search, Stepwise)
        self._note(self.search.tell(slots, self._blueprint.target), task)

    def take_back(self) -> None:
        """Give up on the scores that are outstanding. Those children will be handed out again."""
        tally = self.search.tally
        tally[SENT], tally[SCORING] = min(tally[SENT], tally[CURSOR]), 0

    def _note(self, hits: np.ndarray, task: Task) -> None:
        if len(hits):
            self._found.append(self.search.take(hits))
        self._rest(task)

    def report(self, task: Task) -> Report:
        search, scores, members = self.search, self.search.population.scores, self.search.members()
        standing = Standing(
            search=search.settings.type,
            tally=search.tally.tolist(),
            converged=search.converged(),
            best=Score.of(scores[members[0]]) if len(members) else WORST,
            mean=mean_cost(scores, members),
            diversity=search.diversity(members) if len(members) else math.nan,
            record_score=Score.of(scores[-1]),
            record=lambda: search.take([-1]),
            emigrants=lambda: search.emigrants(min(self._blueprint.migrants, search.size)),
            members=lambda: search.take(members),
            rounds=search.rounds(),
            preparing=search.preparing(),
            news=search.news(),
            extremes=search.extremes(members),
        )
        self._found = [Individuals.join(self._found)] if self._found else []
        return Report.on(task, standing, self._accepted, self._found[0] if self._found else None)

    def save(self) -> State:
        """Return the state as last reported, without any work done ahead."""
        if self._before_guess:
            return self._before_guess
        found = Individuals.join(self._found or [self.search.take([])])
        arrays = {name: array.copy() for name, array in self.search.arrays().items()}
        outbox = Outbox(self._epoch, self._accepted, found)
        return arrays | outbox.save() | {"search": np.array([self._place])}

    def restore(self, state: State) -> None:
        self._switch_to(int(state["search"][0]) % len(self._blueprint.searches))
        for name, array in self.search.arrays().items():
            if name not in state or state[name].shape != array.shape:
                raise InputError("the checkpoint does not fit the config's population or search")
            array[...] = state[name]
        self._epoch, self._accepted, found = Outbox.restore(state)
        self._found = [found] if len(found.genomes) else []


def _outline(task: Task) -> tuple[object, ...]:
    """All in which a task can differ from the guess at it, apart from its limits."""
    arrivals = task.given is None, task.immigrants is None
    return task.epoch, task.rest_from, task.restart, task.search, arrivals
