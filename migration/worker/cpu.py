"""A worker whose islands take turns on one core."""

import contextlib
import functools
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from islands.core.errors import FitnessError
from islands.core.population import SCORING
from islands.evaluation import global_random
from islands.evaluation.hooks import HookBuilder
from islands.evaluation.notices import SKIP_ADVICE
from islands.evaluation.recorder import Recorder
from islands.evaluation.scorer import Call, Scorer
from islands.evaluation.trials import TrialLog
from islands.island import Blueprint, Island
from islands.searches.stepwise import Stepwise
from islands.tasks import Report, State, Task

if TYPE_CHECKING:
    from islands.compiling.compiler import Compiler


RESCUE_ATTEMPTS = 10


class Worker:
    """If it `falls_back`, plain Python takes over a call of which compiled code is unsure."""

    def __init__(self, blueprint: Blueprint, compiler: "Compiler", falls_back: bool = True) -> None:
        self.blueprint, self._compiler, self._falls_back = blueprint, compiler, falls_back
        problem = blueprint.problem
        self.recorder = Recorder(problem, TrialLog(problem)) if blueprint.uncompiled else None
        self._hooks: HookBuilder | None = None
        self._islands: list[Island] = []
        self._turns: deque[int] = deque()
        self._searching = False
        self._free = False  # It is set while all its islands are at the end of their epoch.

    def host(self, numbers: list[int], states: list[State] | None) -> None:
        """Build these islands, new or from a checkpoint, and compile all that they will run."""
        if self._hooks:
            self._hooks.close()  # Islands may move many times a second.
        self._hooks = hooks = HookBuilder(self.blueprint.problem, self._compiler, self._falls_back)
        hooks.recorder = self.recorder
        self._islands = [Island(self.blueprint, hooks, number) for number in numbers]
        kinds = len(self.blueprint.searches)
        hosted = {
            number % kinds: island for number, island in zip(numbers, self._islands, strict=True)
        }
        for place in range(kinds):  # A restart may bring any of them.
            (hosted.get(place) or Island(self.blueprint, hooks, place)).search.warm_up()
        for island, state in zip(self._islands, states or (), strict=False):
            island.restore(state)
            island.take_back()
        self._turns.clear()
        self._free = False

    def advance(self, tasks: list[Task], seconds: float) -> tuple[list[Report], bool]:
        """Work on the tasks for about `seconds` at most. Return the reports, and whether done."""
        deadline = time.perf_counter() + seconds
        islands, turns = self._islands, self._turns
        for island, task in zip(islands, tasks, strict=True):
            island.take_task(task)
        # Turns carry over between calls, so that no island starves when the fitness is slow.
        waiting = dict.fromkeys([*turns, *range(len(islands))])
        turns.clear()
        turns.extend(i for i in waiting if not islands[i].is_done(tasks[i]))
        seeding = self.recorder and self.recorder.seeding
        while turns and time.perf_counter() < deadline:
            i = turns.popleft()
            self._searching = True
            try:
                with global_random.borrowed() if seeding else contextlib.nullcontext():
                    islands[i].stride(tasks[i])
            finally:
                self._searching = False
            if not islands[i].is_done(tasks[i]):
                turns.append(i)
        reports = [island.report(task) for island, task in zip(islands, tasks, strict=True)]
        self._free = all(report.reached(tasks[0].generation) for report in reports)
        return reports, not turns

    def work_ahead(self, unneeded: Callable[[], bool]) -> None:
        """Between calls, start on the next epoch, for as long as `unneeded()`."""
        for island in self._islands if self._free else ():
            while unneeded() and island.stride_ahead():
                pass

    @functools.cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.blueprint.problem, None if self.blueprint.uncompiled else self._compiler)

    def sample(self, calls: list[Call]) -> np.ndarray:
        """Return the scores of genomes that belong to no island."""
        scores = []
        for rows, failure, _ in map(self.scorer.score, calls):
            if failure:
                raise FitnessError(f"{failure}\n{SKIP_ADVICE}")
            if self.recorder:
                self.recorder.log.add(rows)
            scores.append(rows["score"])
        return np.concatenate(scores)

    def take_trials(self) -> np.ndarray | None:
        """Return the trials that were made since this was last asked."""
        return self.recorder.log.take() if self.recorder else None

    def save(self) -> list[State]:
        return [island.save() for island in self._islands]

    def rescue(self) -> list[State] | None:
        """Return what `save` would, from another thread, while a call of the fitness drags on.

        Every finished evaluation is in it. None means that the worker is busy with something else.
        """
        for _ in range(RESCUE_ATTEMPTS):
            before = [island.search.tally.tolist() for island in self._islands]
            states = self.save()
            after = [island.search.tally.tolist() for island in self._islands]
            if before == after and (not self._searching or any(tally[SCORING] for tally in after)):
                return states
            time.sleep(0.01)
        return None

    def twin(self) -> "Worker":
        """Return another worker for the same run, with no islands."""
        return type(self)(self.blueprint, self._compiler)

    def next_genome(self, task: Task) -> object:
        """Return what the first island would evaluate next, if its search can tell."""
        island = self._islands[0]
        island.take_task(task)
        if not isinstance(island.search, Stepwise) or not len(slots := island.ask(task, 1)):
            return None
        genome = self.blueprint.problem.genome.decode(island.search.take(slots).genomes[0])
        return genome.tolist() if isinstance(genome, np.ndarray) else genome

    def close(self) -> None:
        """Free whatever the garbage collector would be slow to."""
