"""Chooses the executor and its number of workers, and starts it."""

import contextlib
import functools
import logging
import math
import sys
import threading
from typing import TYPE_CHECKING

from islands.compiling import cache
from islands.core.errors import InputError
from islands.gpu.support import require_gpus
from islands.island import Blueprint
from migration.coordinator import Epoch
from migration.executors.base import Executor
from migration.executors.settings import ExecutorSettings
from migration.executors.threads import ThreadExecutor
from migration.policies.settings import Stop
from migration.worker import Worker, worker_for

if TYPE_CHECKING:
    from islands.compiling.compiler import Compiler
    from islands.evaluation.compile_check import CompileCheck

log = logging.getLogger("gaisland")

# A fitness that takes less than this for a call first gets some time to finish where it is.
SLOW_CALL_SECONDS = 0.005
PATIENCE_SECONDS = 2.0
LEFT_FOR_RAY = 8.0  # This many seconds of work must be left, since Ray takes some to start.
LOOK_SECONDS = 0.05  # A run that may move is looked at this often.


def usable_cpus() -> int:
    """Count the CPUs that this process may use, under `taskset` or a container's quota."""
    from loky import cpu_count

    return cpu_count()


class Launcher:
    """Starts executors as the settings ask. Whatever it starts, `stack` ends."""

    def __init__(self, settings: ExecutorSettings, gpu: bool, stack: contextlib.ExitStack) -> None:
        self._settings, self._gpu, self._stack = settings, gpu, stack
        self._needs_ray, self._resource = settings.needs_ray(gpu), "GPU" if gpu else "CPU"
        #: What to start on Ray, should a run that began on a thread prove slow.
        self._reserve: tuple[Blueprint, int] | None = None

    @functools.cached_property
    def cpus(self) -> int:
        """Those of wherever the run will be. A cluster is joined, and waited for."""
        if not (self._needs_ray and self._on_cluster):
            return usable_cpus()
        self.keep_ray()
        from migration.executors import cluster

        return cluster.capacity(self._resource, self._settings.workers, self._settings.wait_seconds)

    @property
    def _on_cluster(self) -> bool:
        """Whether Ray would be somebody else's: a named cluster, or the caller's own."""
        running = "ray" in sys.modules and sys.modules["ray"].is_initialized()
        return running or bool(self._settings.cluster)

    def keep_ray(self) -> None:
        """If Ray is asked for, start or join it now, so that several runs can share it."""
        if self._needs_ray:
            from migration.executors import ray_start

            cpus = self._settings.workers or usable_cpus()
            self._stack.enter_context(ray_start.session(self._settings.cluster, cpus))

    def launch(self, blueprint: Blueprint, islands: int, check: "CompileCheck") -> Executor:
        """Return an executor whose workers host islands."""
        settings, self._reserve = self._settings, None
        workers = settings.workers or (1 if self._gpu and not self._on_cluster else self.cpus)
        if islands < workers and settings.workers:
            log.warning(
                f"Only {islands} of {workers} workers will be busy: add islands to use more."
            )
        workers = min(workers, islands)
        # Uncompiled code holds the GIL, so only processes can run it side by side.
        wants_processes = settings.executor == "auto" and bool(check.interpreted) and workers > 1
        if self._needs_ray or (wants_processes and self._on_cluster):
            if self._on_cluster and not self._gpu:
                # A cluster may grow, while one GPU hosts many islands.
                workers = min(settings.workers or islands, islands)
            elif self._gpu and not self._on_cluster:
                _try_gpus(blueprint, islands, workers)
            if executor := self.start_ray(blueprint, workers):
                return executor
        elif wants_processes:
            self._reserve = blueprint, workers
        compiler = check.compiler or new_compiler()
        residents = [
            worker_for(blueprint, compiler) for _ in range(1 if wants_processes else workers)
        ]
        return self._stack.enter_context(contextlib.closing(ThreadExecutor(residents)))

    def start_ray(self, blueprint: Blueprint, workers: int) -> Executor | None:
        """Return None if the problem cannot travel, and Ray was only our own idea."""
        from migration.executors import ray_start
        from migration.executors.serialization import serialize

        try:
            serialized = serialize(blueprint)
        except InputError as error:
            if self._needs_ray:
                remedy = "create it inside the function, or use executor: threads"
                raise InputError(f"{error}; {remedy}") from None
            log.warning(f"Staying in this process, on one CPU: {error}.")
            return None
        if not self._on_cluster and not self._needs_ray:
            log.warning("Starting Ray, to spread the work over more CPUs.")
        elif not (self._on_cluster or self._gpu or cache.folder().exists()):
            # The workers will only have to load what this compiles while Ray boots.
            threading.Thread(target=ready_worker, args=(blueprint,), daemon=True).start()
        address, gpus = self._settings.cluster, workers * self._gpu
        self._stack.enter_context(ray_start.session(address, workers, gpus))
        from migration.executors.actors import RayExecutor

        executor = RayExecutor(
            ready_worker, serialized, workers, self._resource, self._settings.wait_seconds
        )
        self._stack.callback(executor.close)
        executor.start()
        return executor

    @property
    def look_seconds(self) -> float | None:
        """How soon `should_move` wants to be asked again, if at all."""
        return LOOK_SECONDS if self._reserve else None

    def should_move(self, stop: Stop, epoch: Epoch, seconds: float, per_evaluation: float) -> bool:
        """Whether a run that began on a thread has enough work left to gain from Ray."""
        fast = per_evaluation < SLOW_CALL_SECONDS
        if not self._reserve or not epoch.evaluations or (fast and seconds < PATIENCE_SECONDS):
            return False
        population = self._reserve[0].population
        return seconds_left(stop, epoch, seconds, per_evaluation, population) > LEFT_FOR_RAY

    def move(self) -> Executor | None:
        assert self._reserve
        (blueprint, workers), self._reserve = self._reserve, None
        return self.start_ray(blueprint, workers)


def seconds_left(
    stop: Stop, epoch: Epoch, seconds: float, per_evaluation: float, population: int
) -> float:
    """Estimate how long the rest of a run would take on one worker."""
    per_generation = per_evaluation * len(epoch.reports) * population
    budgets = [
        (limit - used) * cost
        for limit, used, cost in [
            (stop.seconds, seconds, 1.0),
            (stop.evaluations, epoch.evaluations, per_evaluation),
            (stop.generations, epoch.generation - 1, per_generation),
        ]
        if limit is not None
    ]
    return min(budgets, default=max(seconds, (stop.stall or math.inf) * per_generation))


def ready_worker(blueprint: Blueprint) -> Worker:
    """Compile at once, so that no island waits for that on a node that has just joined."""
    worker = worker_for(blueprint, new_compiler())
    with contextlib.suppress(Exception):  # Hosting its real islands meets it too, and reports it.
        worker.host([0], None)
    return worker


def new_compiler() -> "Compiler":
    from islands.compiling.compiler import Compiler

    return Compiler()


def _try_gpus(blueprint: Blueprint, islands: int, workers: int) -> None:
    """Meet now, before a local Ray starts, what would stop its workers."""
    require_gpus(workers)
    from migration.worker.gpu import try_here

    try_here(blueprint, -(-islands // workers))
