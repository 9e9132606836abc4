"""Bringing back the islands of a lost worker, and finding out whether their own code killed it."""

import collections
import math
import time
from collections.abc import Callable
from typing import Any

from islands.core.errors import FitnessError
from islands.tasks import UNLIMITED, Report, State, Task
from migration.executors.base import WorkerLost
from migration.worker import Worker

NARROWING = 64  # Each crash narrows the search for its cause this many times.


class Journal:
    """The tasks that a worker's islands have carried out since their states were last saved.

    With those states it brings the islands back, exactly as last reported, and no others need to
    go back with them (Johnson and Zwaenepoel, sender-based message logging, 1987).
    """

    def __init__(self, islands: list[int]) -> None:
        self.islands = islands
        self.saved_at = time.monotonic()
        self._tasks: dict[int, list[Task]] = {}  # They are keyed by epoch.

    @property
    def empty(self) -> bool:
        return not self._tasks

    def add(self, tasks: list[Task]) -> None:
        self._tasks[tasks[0].epoch] = tasks

    def clear(self) -> None:
        self._tasks, self.saved_at = {}, time.monotonic()

    def tasks(self, reports: dict[int, Report]) -> list[list[Task]]:
        """Return the tasks to repeat. The last of them end where the reports stand."""
        *earlier, last = [
            [task._replace(evaluations=UNLIMITED, hits=UNLIMITED, then=None) for task in tasks]
            for tasks in self._tasks.values()
        ]
        for place, (task, island) in enumerate(zip(last, self.islands, strict=True)):
            if not reports[island].reached(task.generation):
                last[place] = task._replace(evaluations=reports[island].evaluations)
        return [*earlier, last]


def host(worker: Worker, islands: list[int], states: list[State | None]) -> None:
    """An island without a state has not begun."""
    if not all(states):
        worker.host(islands, None)
    if any(states):
        new: list[Any] = states if all(states) else worker.save()
        worker.host(islands, [old or fresh for old, fresh in zip(states, new, strict=True)])


def replay(
    worker: Worker, islands: list[int], states: list[State | None], epochs: list[list[Task]]
) -> list[State]:
    host(worker, islands, states)
    for tasks in epochs:
        worker.advance(tasks, math.inf)
    return worker.save()


class Crashes:
    """Counts workers that died on living nodes. Once may be bad luck; twice is looked into."""

    def __init__(self) -> None:
        self._counts = collections.Counter[tuple[int, int]]()  # They are keyed by epoch and island.

    def note(self, epoch: int, islands: list[int]) -> None:
        self._counts.update((epoch, island) for island in islands)

    def take_suspects(self) -> list[int]:
        repeated = [key for key, count in self._counts.items() if count > 1]
        for key in repeated:
            del self._counts[key]
        return sorted({island for _, island in repeated})


def probe(
    call: Callable[..., Any], island: int, state: State | None, task: Task, seconds: float
) -> None:
    """Repeat an island's next `seconds` in ever smaller steps, until one genome crashes twice.

    `call(function, *arguments)` runs on any worker, and may return a WorkerLost.
    """
    steps = strikes = 0  # They count evaluations since the last crash, and crashes on the next one.
    while seconds > 0:
        count = 1 + steps // NARROWING
        answer = call(_step, island, state, task, count)
        if not isinstance(answer, WorkerLost):
            state, done, spent = answer
            steps, strikes, seconds = steps + count, 0, 0 if done else seconds - spent
        elif answer.crashed:
            steps, strikes = 0, strikes + (count == 1)
            if strikes == 2:
                genome = call(_next_genome, island, state, task)
                where = "as it made a genome" if isinstance(genome, WorkerLost) else genome
                raise FitnessError(
                    f"the problem's code crashed its process, or ran out of memory, twice {where}"
                    f"\nRay said: {answer}"
                )


def _step(
    worker: Worker, island: int, state: State | None, task: Task, count: int
) -> tuple[State, bool, float]:
    host(worker, [island], [state])
    (report,), _ = worker.advance([task._replace(evaluations=0, then=None)], 0.0)
    limit, started = min(task.evaluations, report.evaluations + count), time.perf_counter()
    (report,), _ = worker.advance([task._replace(evaluations=limit, then=None)], math.inf)
    done = report.evaluations < limit or limit == task.evaluations
    return worker.save()[0], done, time.perf_counter() - started


def _next_genome(worker: Worker, island: int, state: State | None, task: Task) -> str:
    host(worker, [island], [state])
    genome = worker.next_genome(task)
    return f"on island {island}" if genome is None else f"on genome {genome}"
