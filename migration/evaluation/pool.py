"""Keeps an executor's workers supplied with calls, and turns each one's outcome into trials."""

import collections
import functools
import logging
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from islands.evaluation.notices import subject_of
from islands.evaluation.scorer import Call, Finished
from islands.evaluation.trials import CRASHED, ERROR, SAMPLED, TIMEOUT, Key
from islands.island import Blueprint
from migration.evaluation.settings import Evaluation
from migration.executors.base import POLL_SECONDS, Executor, TimedOut, WorkerLost
from migration.executors.processes import ProcessExecutor
from migration.executors.serialization import serialize
from migration.worker.calls import Caller, score

log = logging.getLogger("gaisland")

RECENT = 64  # The usual length of a call is judged from this many.
# A call is pointed out once it has taken this long, and this many times as long as any other.
ODD_SECONDS, ODD_TIMES = 60.0, 10


class Pool:
    """`executor` may be replaced at any time. Calls under way on an earlier one still count."""

    def __init__(self, executor: Executor, blueprint: Blueprint, evaluation: Evaluation) -> None:
        self.executor, self._problem, self._evaluation = executor, blueprint.problem, evaluation
        #: By executor and worker, each call under way and when it started.
        self.running: dict[tuple[Executor, int], tuple[Call, float]] = {}
        self.recent = collections.deque[float](maxlen=RECENT)  # It holds the seconds of each call.
        self.longest, self.finished, self.batch = 0.0, 0, 1
        self._again = collections.deque[Call]()  # The workers of these calls were lost.
        self._crashed: set[Key] = set()
        self._odd: set[Key] = set()
        self.busy_seconds = self._waited = self._computed = 0.0

    @property
    def idle(self) -> bool:
        return not self.running and not self._again

    @property
    def usual_seconds(self) -> float:
        """How long a call takes. The first may load libraries, so it counts only until the next."""
        if self.recent:
            return statistics.fmean(self.recent)
        return max([self.longest, *(time.monotonic() - at for _, at in self.running.values())])

    @property
    def load(self) -> float:
        """The CPUs that calls in this process have used, on average."""
        return self._computed / (self._waited + 1e-9)

    def supply(self, next_call: Callable[[], Call | None]) -> None:
        """Give each free worker a call."""
        executor = self.executor
        executor.refresh()
        free = [worker for worker in executor.workers if (executor, worker) not in self.running]
        for worker in [w for w in free if executor.workers[w] in executor.draining]:
            free.remove(worker)
            executor.dismiss(worker)
        del free[: sum(earlier is not executor for earlier, _ in self.running)]
        while free and (call := self._again.popleft() if self._again else next_call()):
            worker, self.batch = free.pop(0), len(call.genomes)
            self.running[executor, worker] = call, time.monotonic()
            if executor.elastic and self._evaluation.isolated:
                executor.submit(worker, _score_in_a_process, call, self._evaluation.timeout)
            else:
                executor.submit(worker, score, call)

    def collect(self, seconds: float) -> list[Finished]:
        """Return the calls that have ended, waiting for a moment if there are none."""
        executors, ended = {executor for executor, _ in self.running}, []
        started, computed = time.monotonic(), time.process_time()
        for executor in executors or [self.executor]:
            patience = max(0.0, min(seconds, POLL_SECONDS if len(executors) < 2 else 0.002))
            while self.running and (answer := executor.next_answer(patience)):
                if (executor, answer.worker) in self.running:
                    call, began = self.running.pop((executor, answer.worker))
                    ended += self._read(call, answer.value, time.monotonic() - began, executor)
                patience = 0.0
        if not executors:
            time.sleep(max(0.0, min(seconds, POLL_SECONDS)))
        self._waited += time.monotonic() - started
        self._computed += time.process_time() - computed
        if not ended:
            self._point_out_odd_calls()
        return ended

    def score_aside(self, genes: np.ndarray) -> np.ndarray:
        """Score a genome while nothing else is under way. It becomes no trial."""
        self._again.append(Call((False, SAMPLED, 0), genes[None], 0))
        while not (ended := self.collect(POLL_SECONDS if self.running else 0.0)):
            if not self.executor.workers:
                self.executor.wait_for_workers(lambda: False)
            self.supply(lambda: None)
        return ended[0].rows["score"][0]

    def _read(self, call: Call, value: Any, seconds: float, executor: Executor) -> list[Finished]:
        def failed(status: int, what: str) -> list[Finished]:
            failure = what.format(subject_of(self._problem, call.genomes[0]))
            return [Finished.of(call, self._problem, status, seconds, failure)]

        self.busy_seconds += seconds
        if isinstance(value, TimedOut):
            limit = f"evaluation.timeout of {self._evaluation.timeout:g} s"
            return failed(TIMEOUT, f"the fitness passed its {limit} on {{}}")
        if isinstance(value, WorkerLost):
            # On a cluster others may end a worker too, so only a second death is the genome's.
            doubted = executor.elastic and not self._evaluation.isolated
            if not value.crashed or (doubted and call.key not in self._crashed):
                self._crashed |= {call.key} if value.crashed else set()
                self._again.append(call)
                return []
            cause = str(value).replace("{", "{{").replace("}", "}}")
            return failed(CRASHED, f"the fitness crashed its process on {{}}\n{cause}")
        if isinstance(value, Exception):
            raise value
        if value.rows["status"][0] != ERROR:
            seconds = float(value.rows["seconds"].sum())
            self.recent.extend([seconds] * bool(self.finished))
            self.longest, self.finished = max(self.longest, seconds), self.finished + 1
        return [value]

    def _point_out_odd_calls(self) -> None:
        for call, started in self.running.values():
            age = time.monotonic() - started
            odd = self.finished and age > max(ODD_SECONDS, ODD_TIMES * self.longest)
            if odd and call.key not in self._odd and not self._evaluation.timeout:
                self._odd.add(call.key)
                log.warning(
                    f"The fitness has taken {age:.0f} s so far on "
                    f"{subject_of(self._problem, call.genomes[0])}; see evaluation.timeout."
                )


def _score_in_a_process(resident: Any, call: Call, timeout: float | None) -> Any:
    """For a Ray actor. Its process outlives the call's, and so can end all that the call began."""
    executor = _process_of(resident, timeout)
    executor.submit(0, score, call)
    while not (answer := executor.next_answer()):
        pass
    return answer.value


@functools.cache
def _process_of(resident: Any, timeout: float | None) -> Executor:
    return ProcessExecutor(Caller, serialize(resident.blueprint), 1, timeout)
