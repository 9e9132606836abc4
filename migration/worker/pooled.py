"""A worker that hosts all the islands, in the driver, and has a pool make their calls.

It looks ahead at an island's children, and has them scored in any order. The generation loop then
runs as always, and finds each score ready. So the pool changes nothing but the time.
"""

import collections
import contextlib
import logging
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from islands.core.errors import FitnessError, RunError
from islands.core.population import EVALUATIONS, KEY, SCORING
from islands.evaluation import global_random
from islands.evaluation.notices import SKIP_ADVICE, subject_of
from islands.evaluation.recorder import Recorder
from islands.evaluation.scorer import Call, Finished
from islands.evaluation.trials import OK, SLOW_SECONDS, Key, keys_of
from islands.island import Blueprint, Island
from islands.searches.stepwise import Stepwise
from islands.tasks import Report, State, Task
from migration.evaluation.pool import Pool
from migration.worker.cpu import Worker

if TYPE_CHECKING:
    from islands.compiling.compiler import Compiler

log = logging.getLogger("gaisland")

QUICK_CALLS = 8  # After this many, quick calls are made from the loop itself.
SEEDED_CALLS = 2  # This many show whether the fitness draws from a global generator.
SHOWN_FAILURES = 3
CHECKS_AHEAD = 3  # Checks for noise may yet take this many evaluations out of an island's ration.


class PooledWorker(Worker):
    recorder: Recorder

    def __init__(
        self,
        blueprint: Blueprint,
        compiler: "Compiler",
        recorder: Recorder,
        pool: Pool,
        skip: bool,
        last_generation: int | None,
    ) -> None:
        super().__init__(blueprint, compiler)
        self.recorder, self.pool, self._skip = recorder, pool, skip
        self._last_generation = math.inf if last_generation is None else last_generation
        self.own_seconds = 0.0  # This much processor time went into making children.
        self.first_failure = ""
        #: How far short of its ration an island stops looking beyond its generation.
        self.kept_back = CHECKS_AHEAD * (blueprint.problem.noisy is None)
        self._closed = False
        self._tasks: list[Task] = []
        self._sent: list[int] = []  # This many of each island's evaluations are known or under way.
        self._offers = collections.deque[int]()  # These islands may have a child to send.
        # These calls belong to no island, and have not started.
        self._samples = collections.deque[Call]()
        self._failures: dict[Key, str] = {}
        self._shown: set[str] = set()

    def host(self, numbers: list[int], states: list[State] | None) -> None:
        super().host(numbers, states)
        self._sent = [0] * len(numbers)
        _search_of(self._islands[0]).ask(0)  # This compiles it now, while no clock runs.
        _search_of(self._islands[0]).tell([], math.nan)

    def twin(self) -> Worker:
        return Worker(self.blueprint, self._compiler)

    def take_trials(self) -> None:
        """Its trials go straight into the run's log."""

    def advance(self, tasks: list[Task], seconds: float) -> tuple[list[Report], bool]:
        deadline, pool = time.monotonic() + seconds, self.pool
        for island, task in zip(self._islands, tasks, strict=True):
            island.take_task(task)
        self._tasks = tasks
        self._offers.extend(sorted(set(range(len(tasks))) - set(self._offers)))
        started = time.thread_time()
        try:
            self._tell(range(len(tasks)))
            while not self._done and (left := deadline - time.monotonic()) > 0:
                if self._quick:
                    return self._advance_in_the_loop(left)
                pool.supply(lambda: self._next_sample() or self._next_call())
                if not self._done and (
                    pool.running or not self._offers or not pool.executor.workers
                ):
                    self._tell(self._keep(pool.collect(left)))
        finally:
            self.own_seconds += time.thread_time() - started
        return super().advance(tasks, 0.0)

    @property
    def _done(self) -> bool:
        return all(i.is_done(task) for i, task in zip(self._islands, self._tasks, strict=True))

    @property
    def _quick(self) -> bool:
        pool = self.pool
        alone = pool.executor.name == "threads" and len(pool.executor.workers) == 1
        known = pool.finished >= QUICK_CALLS and not self._failures and not self._skip
        return alone and known and pool.idle and pool.usual_seconds < SLOW_SECONDS

    def _advance_in_the_loop(self, seconds: float) -> tuple[list[Report], bool]:
        trials = self.recorder.log
        count, spent = trials.count, trials.seconds
        answer = self._on_the_caller(lambda _: Worker.advance(self, self._tasks, seconds))
        if trials.count > count:
            each = (trials.seconds - spent) / (trials.count - count)
            self.pool.recent.append(each * self.pool.batch)
        return answer

    def _on_the_caller(self, errand: Callable[[Any], Any]) -> Any:
        """Run on the thread that made the first calls, since a fitness may be tied to it."""
        self.pool.executor.submit(0, errand)
        while not (answer := self.pool.executor.next_answer()):
            self._end_if_closed()
        if isinstance(answer.value, Exception):
            raise answer.value
        return answer.value

    def close(self) -> None:
        self._closed = True

    def _end_if_closed(self) -> None:
        if self._closed:
            raise RunError("the run has ended")

    def _key(self, island: int, number: int) -> Key:
        return bool(self.blueprint.problem.noisy), island, number

    def _next_call(self) -> Call | None:
        """Serve one island at a time, so that they do not all end a generation together."""
        batch, known = self.blueprint.problem.batch, self.recorder.known
        while self._offers and not self._failures:
            i = self._offers[0]
            island, task = self._islands[i], self._tasks[i]
            search, told = _search_of(island), int(island.search.tally[EVALUATIONS])
            out = max(0, self._sent[i] - told)
            # With others beside it, the next epoch may bring migrants, or another share of work.
            last = self._last_generation if len(self._islands) == 1 and not batch else 0
            count = search.size if batch else out + 1
            coming = _coming(island, task, count, last, self.kept_back)[out:]
            if not len(coming):
                self._offers.popleft()
                continue
            key, self._sent[i] = self._key(i, told + out), told + out + len(coming)
            rows = [known.get(self._key(i, key[2] + k)) for k in range(len(coming))]
            if all(
                r is not None and np.array_equal(r["genes"], x)
                for r, x in zip(rows, coming, strict=True)
            ):
                self._tell([i])
                continue
            for k in range(len(coming)):
                known.pop(self._key(i, key[2] + k), None)
            seed = global_random.seed_of(int(search.tally[KEY]), key[2] // search.sharing_draws)
            return self._seeded(Call(key, coming, seed))
        return None

    def _seeded(self, call: Call) -> Call:
        """Threads share the global generators with each other, and with the user."""
        executor = self.pool.executor
        if executor.name != "threads" or not self.blueprint.uncompiled:
            return call
        wanted = self.recorder.seeding or self.pool.finished < SEEDED_CALLS
        return call if wanted and len(executor.workers) == 1 else call._replace(seed=None)

    def _keep(self, ended: list[Finished]) -> set[int]:
        """Take in finished calls, and return their islands."""
        for rows, failure, drew in ended:
            self.recorder.log.add(rows)
            self.recorder.draws |= drew
            self.recorder.known.update(zip(keys_of(rows), rows, strict=True))
            self.first_failure = self.first_failure or failure
            if failure and self._skip:
                self._show(failure)
            elif failure:
                self._failures[keys_of(rows)[0]] = failure
        return {island for rows, _, _ in ended if (island := int(rows["island"][0])) >= 0}

    def _show(self, failure: str) -> None:
        lines = failure.splitlines()
        kind = lines[-1].partition(":")[0] if len(lines) > 1 else "timeout"
        if kind not in self._shown and len(self._shown) < SHOWN_FAILURES:
            self._shown.add(kind)
            log.warning(
                f"Going on, though {lines[0]:.300}"
                + f" ({lines[-1]:.200})" * (len(lines) > 1)
                + "."
            )

    def _tell(self, islands: Any) -> None:
        """Let each island go on for as long as its scores are ready."""
        for i in islands:
            island, task = self._islands[i], self._tasks[i]
            while not island.is_done(task):
                told = ready = int(island.search.tally[EVALUATIONS])
                self._raise_failure(self._key(i, told))
                while ready < self._sent[i] and self._is_ready(self._key(i, ready)):
                    ready += 1
                if ready == told:
                    break
                island.stride(task._replace(evaluations=min(task.evaluations, ready)))
            if i not in self._offers:
                self._offers.append(i)

    def _is_ready(self, key: Key) -> bool:
        return key in self.recorder.known and key not in self._failures

    def _raise_failure(self, key: Key) -> None:
        if failure := self._failures.get(key):
            raise FitnessError(f"{failure}\n{SKIP_ADVICE}")

    def prepare(self, calls: list[Call]) -> None:
        """Start these calls ahead of the islands' own, unless they are known or under way."""
        started = {call.key for call, _ in self.pool.running.values()}
        started |= {call.key for call in self._samples}
        for call in calls:
            if call.key not in started and not self._has(call):
                self.recorder.known.pop(call.key, None)
                self._samples.append(call)

    def sample(self, calls: list[Call]) -> np.ndarray:
        keys = [self._key(c.key[1], c.key[2] + k) for c in calls for k in range(len(c.genomes))]
        self.prepare(calls)
        if self._quick:  # The thread that makes every call takes them all at once.
            waiting, self._samples = list(map(self._seeded, self._samples)), collections.deque()
            self._keep(self._on_the_caller(lambda caller: list(map(caller.scorer.score, waiting))))
        for key in keys:
            while not self._is_ready(key):
                self._raise_failure(key)
                self._end_if_closed()
                self.pool.supply(self._next_sample)
                self._keep(self.pool.collect(math.inf))
        return np.array([self.recorder.known.pop(key)["score"] for key in keys])

    def _next_sample(self) -> Call | None:
        return self._seeded(self._samples.popleft()) if self._samples else None

    def _has(self, call: Call) -> bool:
        row = self.recorder.known.get(call.key)
        return row is not None and np.array_equal(row["genes"], call.genomes[0])

    def wind_up(self) -> bool:
        """Wait a moment for the calls under way, and start no more. Return whether any are left."""
        self._keep(self.pool.collect(math.inf) if self.pool.running else [])
        return bool(self.pool.running)

    def catch_up(self) -> None:
        """Tell the islands what has finished since they last searched."""
        with contextlib.suppress(FitnessError):  # A resumed run meets it again.
            self._tell(range(len(self._tasks)))

    def untold(self) -> np.ndarray:
        """Return the finished trials that wait behind an unfinished one."""
        rows = np.array(list(self.recorder.known.values()), self.recorder.log.type)
        return rows[(rows["island"] >= 0) & (self._skip | (rows["status"] == OK))]

    def unfinished(self) -> list[str]:
        """Say which genomes the fitness is at work on."""
        genomes = [call.genomes[0] for call, _ in list(self.pool.running.values())]
        searches = map(_search_of, self._islands)
        genomes += [search.being_scored() for search in searches if search.tally[SCORING]]
        return [subject_of(self.blueprint.problem, genes) for genes in genomes]


def _search_of(island: Island) -> Stepwise:
    assert isinstance(island.search, Stepwise)
    return island.search


def _coming(
    island: Island, task: Task, count: int, last_generation: float, kept_back: int
) -> np.ndarray:
    """Return the genomes of an island's next evaluations, as far as it can tell without scores."""
    search = _search_of(island)
    try:
        genomes = search.genomes[island.ask(task, count)]
    except Exception as error:
        raise search.hooks.explain(error) from None
    finally:
        island.take_back()
    room = task.evaluations - int(search.tally[EVALUATIONS]) - kept_back
    more = min(count, room) - len(genomes)
    if more <= 0 or not len(genomes):
        return genomes
    return np.concatenate([genomes, search.beyond(more, last_generation)])
