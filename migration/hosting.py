"""A run's islands, spread over an executor's workers, however those come and go."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from islands.core.errors import RunError
from islands.evaluation.scorer import Call
from islands.evaluation.trials import TrialLog
from islands.tasks import Report, State, Task
from migration import recovery
from migration.balancing import Balancer
from migration.clock import Clock
from migration.executors.base import Answer, Executor, WorkerLost
from migration.recovery import Journal
from migration.worker import requests

log = logging.getLogger("gaisland")

SLICE_SECONDS = 0.4  # A worker goes this long without reporting.
SLICE_PER_WORKER = 0.02  # On a large cluster, more reports than this allows would swamp the driver.
BACKUP_SECONDS = 0.3  # A worker that may be lost sends its state at most this often.
BACKUP_BYTES = 20e6  # All workers together send at most this many a second.
PLAN_SECONDS = 0.05  # The same workers get a new plan at most this often.
CRASHES_WHILE_HOSTING = 5  # They are counted in a row.
# After an interrupt, a search, a rescue and any other call are waited for this long.
GRACE_SECONDS, RESCUE_SECONDS, LONG_GRACE_SECONDS = 1.0, 5.0, 20.0
HANG_SECONDS = 3.0  # A call that is under way when the time is up gets at least this long.


class Stuck(Exception):
    """A worker stayed in a call after an interrupt or past the time limit, or there was none."""


class HostedIslands:
    """`states` are None before a run starts. `watch` is shown the reports within long epochs."""

    def __init__(
        self,
        executor: Executor,
        count: int,
        states: list[State] | None,
        clock: Clock,
        watch: Callable[[list[Report]], None],
        trials: TrialLog,
    ) -> None:
        self._trials = trials
        self._longest = 0.0  # No answer to a search has taken more seconds.
        self.executor, self._count, self._clock, self._watch = executor, count, clock, watch
        self._states = dict(enumerate(states or ()))  # Each island's is as it was last saved.
        self._reports: dict[int, Report] = {}
        self._hosted: dict[int, Journal] = {}  # Each worker has one.
        self._lost: list[Journal] = []  # These workers have gone, and left work to repeat.
        self._busy: set[int] = set()
        self._backup_seconds = BACKUP_SECONDS
        self._balancer, self._crashes = Balancer(count), recovery.Crashes()
        self._epoch = self._losses = self._hosting_crashes = 0
        # These were the executor's workers at the last plan.
        self._planned_for: dict[int, str] = {}
        self._shown_at, self._planned_at, self._plan_ends = 0.0, 0.0, math.inf

    @property
    def reports(self) -> list[Report]:
        """The latest from each island."""
        return [self._reports[island] for island in range(self._count)]

    @property
    def slice_seconds(self) -> float:
        return max(SLICE_SECONDS, SLICE_PER_WORKER * len(self._hosted))

    def carry_out(self, tasks: list[Task]) -> bool:
        """Work on the tasks. Return whether all are done, or else have been paused.

        An epoch that fits in one slice takes one call per worker.
        """
        self._epoch = tasks[0].epoch
        self._balancer.aim_at(tasks[0].generation)
        self._settle(replan=True)
        for island in self._crashes.take_suspects():
            state, seconds = self._states.get(island), 2 * self.slice_seconds
            recovery.probe(self._call_any, island, state, tasks[island], seconds)
            self._settle()
        return self._search(tasks, self._allowance, GRACE_SECONDS)

    def look(self, tasks: list[Task]) -> None:
        """Bring the reports up to date, without any search being done."""
        self._settle()
        while not self._search(_idle(tasks), lambda: 0.0, LONG_GRACE_SECONDS):
            self._settle()

    def save(self) -> list[State]:
        self._back_up(self._hosted)
        while self._lost:
            self._settle()
        return [self._states[island] for island in range(self._count)]

    def sample(self, calls: list[Call]) -> np.ndarray:
        """Have any worker score genomes that belong to no island."""
        while True:
            self._settle()
            self._submit(min(self._hosted), requests.sample, calls)
            ((_, value, _),) = self._answers(GRACE_SECONDS)
            if isinstance(value, WorkerLost):
                self._hosting_crashes += value.crashed
                if self._hosting_crashes > CRASHES_WHILE_HOSTING:
                    raise RunError(f"workers keep dying as they score a leader. Ray said: {value}")
            elif isinstance(value, Exception):
                raise value
            else:
                if value[1] is not None:
                    self._trials.add(value[1])
                return value[0]

    def move_to(self, executor: Executor) -> None:
        """Go on with other workers, and return once they are ready."""
        self._release(self._hosted)
        self.executor = executor
        self._settle()

    def rescue(self, tasks: list[Task]) -> list[State] | None:
        """Return what `save` would, without waiting for calls under way; None if that cannot be.

        Afterwards a report holds members only if it is up to date.
        """
        self._reports = {i: report._replace(members=None) for i, report in self._reports.items()}
        idle, waiting = _idle(tasks), self._hosted.keys() & self.executor.workers.keys()
        for worker in waiting:
            islands = self._hosted[worker].islands
            self.executor.submit_aside(worker, requests.rescue, islands, [idle[i] for i in islands])
        deadline = time.monotonic() + RESCUE_SECONDS
        while waiting and time.monotonic() < deadline:
            answer = self.executor.next_answer()
            if answer and isinstance(answer.value, dict | WorkerLost):
                # Any other answer is a stuck call's own.
                waiting.discard(answer.worker)
            if answer and isinstance(answer.value, dict) and answer.value:
                self._reports |= answer.value["reports"]
                self._keep(self._hosted[answer.worker], answer.value["states"])
        saved = all(journal.empty for journal in [*self._hosted.values(), *self._lost])
        whole = saved and len(self._states) == self._count
        return [self._states[island] for island in range(self._count)] if whole else None

    def _search(self, tasks: list[Task], allowance: Callable[[], float], grace: float) -> bool:
        elastic, sent_at = self.executor.elastic, {}

        def send(worker: int, seconds: float) -> None:
            journal, sent_at[worker] = self._hosted[worker], time.perf_counter()
            due = journal.saved_at + self._backup_seconds - time.monotonic()
            mine = [tasks[island] for island in journal.islands]
            self._submit(worker, requests.search, mine, seconds, due if elastic else math.inf)

        all_done, failures, seconds = True, {}, allowance()
        for worker in self._hosted:
            send(worker, seconds)
        for worker, value, busy_seconds in self._answers(grace):
            if isinstance(value, Exception):
                all_done = False
                if not isinstance(value, WorkerLost):
                    failures[self._hosted[worker].islands[0]] = value
                continue
            (reports, done, states, trials), journal = value, self._hosted[worker]
            if trials is not None:
                self._trials.add(trials)
            self._longest = max(self._longest, time.perf_counter() - sent_at[worker])
            if not elastic:
                journal.clear()  # It will never be replayed.
            elif seconds:
                before = [self._reports[island] for island in journal.islands]
                self._balancer.speeds.observe(
                    self._planned_for[worker], before, reports, busy_seconds
                )
            self._reports.update(zip(journal.islands, reports, strict=True))
            self._hosting_crashes = 0
            journal.add([tasks[island] for island in journal.islands])
            if states:
                self._keep(journal, states)
            if not done and not failures and (more := allowance()):
                send(worker, more)
                self._show()
            else:
                all_done &= done
        if failures:
            raise failures[min(failures)]
        return all_done

    def _show(self) -> None:
        if (now := time.monotonic()) > self._shown_at + SLICE_SECONDS:
            self._shown_at = now
            self._watch(self.reports)

    def _allowance(self) -> float:
        """Return the seconds that a worker may go on before it reports again; 0 to pause."""
        if self.executor.workers != self._planned_for or self._leaving():
            return 0.0
        evaluated = any(report.evaluations for report in self._reports.values())
        planned = max(0.0, self._plan_ends - self._clock.seconds)
        return min(self.slice_seconds, self._clock.until_pause(evaluated), planned)

    def _leaving(self) -> list[int]:
        draining = self.executor.draining
        return (
            [w for w, node in self.executor.workers.items() if node in draining] if draining else []
        )

    def _settle(self, replan: bool = False) -> None:
        """Return once every island is on a worker that is staying."""
        while True:
            self._await_worker()
            hosted = sum(len(journal.islands) for journal in self._hosted.values())
            if self._lost:
                self._replay()
            elif hosted < self._count or (replan and self._plan_is_old()):
                self._deal()
                replan = False
            else:
                return

    def _await_worker(self) -> None:
        executor = self.executor
        while True:
            executor.refresh()
            if leaving := self._leaving():
                log.warning("A node is being drained; its islands are saved, and go on elsewhere.")
                self._release(leaving)
                for worker in executor.workers.keys() & leaving:
                    executor.dismiss(worker)
            if self._losses:
                lost = f"{self._losses} workers" if self._losses > 1 else "a worker"
                log.warning(f"Lost {lost} in epoch {self._epoch}, leaving {len(executor.workers)}.")
                self._losses = 0
            if executor.workers:
                return
            if self._clock.interrupted:
                raise Stuck
            with self._clock.paused():
                executor.wait_for_workers(lambda: self._clock.interrupted)

    def _plan_is_old(self) -> bool:
        """The workers of one node are alike, so their deal holds for as long as they do."""
        if not self.executor.elastic:
            return False
        due = min(self._plan_ends, self._planned_at + PLAN_SECONDS) <= self._clock.seconds
        return (due and self._plan_ends < math.inf) or self.executor.workers != self._planned_for

    def _deal(self) -> None:
        self._planned_for = workers = dict(self.executor.workers)
        started = self._clock.seconds
        overrun = max(0.0, started - self._plan_ends)  # Waiting for a pause is part of its cost.
        old = {worker: journal.islands for worker, journal in self._hosted.items()}
        reports = self.reports if len(self._reports) == self._count else []
        new, seconds = self._balancer.plan(old, workers, reports)
        changed = [worker for worker in new if new[worker] != old.get(worker, [])]
        self._release(changed)
        if not self._lost:  # Otherwise some states are out of date.
            self._host({w: new[w] for w in changed if new[w] and w in self.executor.workers})
        self._planned_at = now = self._clock.seconds
        if changed and reports:
            self._balancer.note_move(now - started + overrun)
        several_nodes = len(set(workers.values())) > 1
        self._plan_ends = now + max(seconds, 10 * overrun) if several_nodes else math.inf

    def _host(self, deal: dict[int, list[int]]) -> None:
        calls = {
            w: (recovery.host, islands, self._states_of(islands)) for w, islands in deal.items()
        }
        for worker in self._call(calls):
            self._hosted[worker] = Journal(deal[worker])

    def _replay(self) -> None:
        """Have workers repeat what lost ones did after their last states, idle workers first."""
        workers = sorted(self.executor.workers, key=self._hosted.__contains__)
        self._release(workers := workers[: len(self._lost)])
        jobs = dict(zip(self.executor.workers.keys() & workers, self._lost, strict=False))
        calls = {
            w: (recovery.replay, j.islands, self._states_of(j.islands), j.tasks(self._reports))
            for w, j in jobs.items()
        }
        for worker, states in self._call(calls).items():
            self._keep(jobs[worker], states)
            self._lost.remove(jobs[worker])

    def _states_of(self, islands: list[int]) -> list[State | None]:
        return [self._states.get(island) for island in islands]

    def _keep(self, journal: Journal, states: list[State]) -> None:
        self._states.update(zip(journal.islands, states, strict=True))
        journal.clear()
        size = sum(array.nbytes for array in states[0].values()) * self._count
        self._backup_seconds = max(BACKUP_SECONDS, size / BACKUP_BYTES)

    def _back_up(self, workers: Iterable[int]) -> None:
        calls = {worker: (requests.save,) for worker in workers if worker in self._hosted}
        for worker, states in self._call(calls).items():
            self._keep(self._hosted[worker], states)

    def _release(self, workers: Iterable[int]) -> None:
        """Take these workers' islands from them."""
        self._back_up(workers := list(workers))
        for worker in workers:
            self._hosted.pop(worker, None)

    def _call(self, calls: dict[int, Any]) -> dict[int, Any]:
        """Give each worker its function and arguments. Return the answers of those not lost."""
        for worker, call in calls.items():
            self._submit(worker, *call)
        answers = {worker: value for worker, value, _ in self._answers(LONG_GRACE_SECONDS)}
        for value in answers.values():
            if isinstance(value, WorkerLost):
                self._hosting_crashes += value.crashed
                if self._hosting_crashes > CRASHES_WHILE_HOSTING * len(self._planned_for):
                    raise RunError(f"workers keep dying as they take up islands. Ray said: {value}")
            elif isinstance(value, Exception):
                raise value
        return {w: value for w, value in answers.items() if not isinstance(value, WorkerLost)}

    def _call_any(self, *call: Any) -> Any:
        """Return the answer, or the loss, of any one worker, which gives up its islands first."""
        while True:
            self._await_worker()
            self._release([worker := min(self.executor.workers, key=self._hosted.__contains__)])
            if worker in self.executor.workers:
                break
        self._submit(worker, *call)
        ((_, value, _),) = self._answers(GRACE_SECONDS)
        if isinstance(value, Exception) and not isinstance(value, WorkerLost):
            raise value
        return value

    def _submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        self._busy.add(worker)
        self.executor.submit(worker, function, *arguments)

    def _answers(self, grace: float) -> Iterator[Answer]:
        """Yield answers until no worker is busy, taking note of those that are lost."""
        started = time.perf_counter()
        while self._busy:
            answer = self.executor.next_answer()
            self.executor.refresh()
            if answer:
                self._busy.remove(answer.worker)
                if isinstance(answer.value, WorkerLost):
                    self._lose(answer.worker, answer.value)
                yield answer
            elif self._is_stuck(started, grace):
                raise Stuck

    def _is_stuck(self, started: float, grace: float) -> bool:
        """When the time is up, give up only on a search that is far later than any before it."""
        now, clock = time.perf_counter(), self._clock
        late = min(now - started, clock.overdue) > HANG_SECONDS + 2 * self._longest
        hangs = late and grace == GRACE_SECONDS and any(r.evaluations for r in self.reports)
        return hangs or now > max(started, clock.interrupted_at) + grace

    def _lose(self, worker: int, loss: WorkerLost) -> None:
        self._losses += 1
        if journal := self._hosted.pop(worker, None):
            self._lost += [] if journal.empty else [journal]
            if loss.crashed:
                self._crashes.note(self._epoch, journal.islands)


def _idle(tasks: list[Task]) -> list[Task]:
    return [task._replace(evaluations=0, then=None) for task in tasks]
