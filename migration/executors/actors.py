"""Workers in Ray actors, which come and go with the cluster's nodes."""

import itertools
import logging
import pickle
import queue
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import ray

from islands.core.errors import RunError
from migration.executors import actor, cluster
from migration.executors.base import Answer, Executor, MakeResident, WorkerLost
from migration.executors.serialization import Serialized

log = logging.getLogger("gaisland")

DRAIN_SECONDS = 1.0  # Drain notices are looked for this often.
STRAGGLER_SECONDS = 3.0  # After the first worker, the others that have room get this long.
MOST_PENDING = 512  # The cluster's head has to keep track of each actor that waits for room.
CRASHES_AT_START = 3


class RayExecutor(Executor):
    """Asks for `wanted` actors. Those that wait for room are what an autoscaler sees."""

    name = "ray"
    elastic = True

    def __init__(
        self,
        make_resident: MakeResident,
        blueprint: Serialized,
        wanted: int,
        resource: str,
        wait_seconds: float | None,
    ) -> None:
        super().__init__()
        self._wanted, self._resource, self._wait_seconds = wanted, resource, wait_seconds
        try:
            self._packed = ray.put((pickle.dumps(make_resident), *blueprint))
        except ray.exceptions.RayError as error:
            raise RunError(f"Ray has no room for the problem's data: {_gist(error)}") from None
        self._actor_class = ray.remote(concurrency_groups={"aside": 1})(actor.actor_class())
        self._actors: dict[int, Any] = {}
        self._numbers = itertools.count()
        #: From Ray's threads: an actor's node once it is ready, its complaint, or its loss.
        self._news = queue.SimpleQueue[tuple[int, str | Exception]]()
        self._started = False  # It is set once any actor has been ready.
        self._crashes = 0
        self._refused: set[int] = set()  # They are kept, or Ray would put the next actor there too.
        self._looked, self._room = 0.0, cluster.free(resource)

    def start(self) -> None:
        """Wait for a first worker, and briefly for others."""
        expected = min(self._wanted, self._room)
        self.wait_for_workers(lambda: False)
        deadline = time.monotonic() + STRAGGLER_SECONDS
        while len(self.workers) < expected and time.monotonic() < deadline:
            time.sleep(0.01)
            self.refresh()

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        self._send(worker, self._actors[worker].call, function, arguments)

    def submit_aside(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        method = self._actors[worker].call_aside.options(concurrency_group="aside")
        self._send(worker, method, function, arguments)

    def _send(self, worker: int, method: Any, function: Any, arguments: tuple[Any, ...]) -> None:
        def deliver(future: "Future[bytes]") -> None:
            try:
                value, seconds, printed = pickle.loads(future.result())
                print(printed, end="")
            except ray.exceptions.RayError as error:
                value, seconds = _loss(error), 0.0
                self._news.put((worker, value))
            except Exception as error:  # A callback's exception is dropped, and the run would hang.
                value, seconds = RunError(f"cannot pass on a worker's answer: {error}"), 0.0
            self._answers.put(Answer(worker, value, seconds))

        # Plain pickle is several times faster than Ray's for many small arrays.
        method.remote(pickle.dumps((function, arguments), 5)).future().add_done_callback(deliver)

    def refresh(self) -> None:
        while not self._news.empty():
            worker, news = self._news.get()
            if worker in self._actors:
                self._note(worker, news)
        if time.monotonic() > self._looked + DRAIN_SECONDS:
            self.draining, self._looked = cluster.draining_nodes(), time.monotonic()
        room = max(self._room, len(self.workers)) + MOST_PENDING
        # A refused actor is replaced only so often, lest an autoscaler add bad nodes without end.
        while len(self._actors) < min(self._wanted, room) + min(len(self._refused), self._wanted):
            self._request()

    def _note(self, worker: int, news: str | Exception) -> None:
        if isinstance(news, str):
            self.workers[worker], self._started = news, True
        elif isinstance(news, WorkerLost):
            self.dismiss(worker)
            self._crashes += news.crashed
            if not self._started and self._crashes >= CRASHES_AT_START * self._wanted:
                raise RunError(f"Ray workers keep dying as they load the problem. Ray said: {news}")
        elif self._started:
            log.warning(f"Going on without a new worker: {news}")
            self._refused.add(worker)
        else:
            raise RunError(str(news))

    def _request(self) -> None:
        def deliver(future: "Future[str | Exception]") -> None:
            try:
                news = future.result()
            except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
                news = _loss(error)
            except Exception as error:  # For example, a runtime environment cannot be built.
                news = RunError(f"a Ray worker cannot start: {error!s:.1000}")
            self._news.put((worker, news))

        worker = next(self._numbers)
        self._actors[worker] = new = self._actor_class.options(
            **cluster.needs(self._resource), scheduling_strategy="SPREAD", enable_task_events=False
        ).remote()
        loading = new.load.remote(actor.versions(), sys.path, self._packed)
        loading.future().add_done_callback(deliver)

    def wait_for_workers(self, give_up: Callable[[], bool]) -> None:
        def ready() -> bool:
            self.refresh()
            return give_up() or not self.draining.issuperset(self.workers.values())

        cluster.wait_until(ready, self._resource, self._wait_seconds)

    def dismiss(self, worker: int) -> None:
        self.workers.pop(worker, None)
        ray.kill(self._actors.pop(worker))

    def close(self) -> None:
        for worker in list(self._actors):
            self.dismiss(worker)


def _loss(error: Exception) -> WorkerLost:
    """Ray tells a dead process from a dead node only in its message."""
    out_of_memory = isinstance(error, ray.exceptions.OutOfMemoryError)
    return WorkerLost(_gist(error), out_of_memory or "worker process has died" in str(error))


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
