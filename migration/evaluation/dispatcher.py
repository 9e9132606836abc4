"""Chooses where a fitness is called, from how its first calls go. That changes no result."""

import contextlib
import logging
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from islands.compiling.source import is_built_in
from islands.core.errors import InputError
from islands.core.population import Individuals
from islands.evaluation.recorder import Recorder
from islands.evaluation.scorer import Call
from islands.evaluation.trials import OK, SLOW_SECONDS, TrialLog, in_order, keys_of
from islands.island import Blueprint
from migration.clock import Clock
from migration.coordinator import Epoch
from migration.evaluation.pool import Pool
from migration.evaluation.settings import Evaluation
from migration.executors import launcher
from migration.executors.base import Executor
from migration.executors.launcher import Launcher
from migration.executors.processes import ProcessExecutor
from migration.executors.serialization import serialize
from migration.executors.threads import ThreadExecutor
from migration.policies.settings import Stop
from migration.worker.calls import Caller
from migration.worker.pooled import CHECKS_AHEAD, PooledWorker

if TYPE_CHECKING:
    from islands.evaluation.compile_check import CompileCheck

log = logging.getLogger("gaisland")

WAITING_LOAD = 0.15  # A fitness that uses less of a CPU only waits.
# What must be left of the run for a move to processes, if the user asked for parallel calls or not.
LEFT_IF_ASKED, LEFT_UNASKED = 1.0, 3.0
FIRST_CALL_SECONDS = 1.0  # A shorter first call may be slow only because it loads libraries.
GRACE_SECONDS, IDLING_SECONDS = 1.0, 10.0


class Dispatcher(Launcher):
    """A launcher that can also keep the islands here, and spread their calls one by one."""

    worker: PooledWorker | None = None  # There is one while the islands are in the driver.
    _settled = True  # Once it is set, the calls stay where they are.
    _said_overdue = _said_idling = False
    _busy_since = math.inf, 0.0  # It holds a search time, and the pool's busy seconds then.

    def plan(
        self, evaluation: Evaluation, asked: bool, stop: Stop, trials: TrialLog, clock: Clock
    ) -> None:
        """`asked` is whether the user chose `evaluation.parallel`."""
        assert evaluation.parallel
        self._evaluation, self._asked, self._stop = evaluation, asked, stop
        self._trials, self._clock = trials, clock
        usual = evaluation.parallel if asked else self.cpus
        workers = self._settings.workers or usual
        self._width = min(workers, usual) if asked else workers
        if self._settings.cluster and self._needs_ray and not self._settings.workers:
            self._width = max(self._width, evaluation.parallel)  # It may grow to that.

    def launch(self, blueprint: Blueprint, islands: int, check: "CompileCheck") -> Executor:
        self._blueprint, self._islands, self._check = blueprint, islands, check
        self.worker, self._settled = None, self._width == 1
        own = not is_built_in(blueprint.problem.fitness) and not self._gpu
        if not own or not (blueprint.uncompiled or self._evaluation.isolated):
            # A compiled fitness goes to a pool only if it proves slow, and islands are few.
            self._settled |= not own or islands >= self._width or self._needs_ray
            return super().launch(blueprint, islands, check)
        executor = None
        if self._needs_ray or (self._automatic and self._on_cluster and not self._settled):
            executor = self.start_ray(blueprint, self._width)
        if not executor and self._needs_processes:
            executor = self._processes()
        self._settled |= executor is not None
        if self._automatic and not executor and min(islands, self._width) > 1:
            self._reserve = blueprint, min(islands, self._width)
        return self._host_here(executor or self._threads(1))

    @property
    def _automatic(self) -> bool:
        return self._settings.executor == "auto"

    @property
    def _needs_processes(self) -> bool:
        return self._evaluation.timeout is not None or (
            self._evaluation.isolated and self._automatic
        )

    def _host_here(self, executor: Executor) -> Executor:
        blueprint, skip = self._blueprint, self._evaluation.on_error == "skip"
        recorder = Recorder(blueprint.problem, self._trials, blueprint.uncompiled)
        self._trials.full |= not blueprint.uncompiled and not self._evaluation.isolated
        # Unless failures are skipped, a resumed run tries them again.
        rows = in_order(self._trials.rows())
        rows = rows[
            (rows["noisy"] == bool(blueprint.problem.noisy)) & (skip | (rows["status"] == OK))
        ]
        pool, compiler = Pool(executor, blueprint, self._evaluation), self._check.compiler
        self.worker = PooledWorker(
            blueprint,
            compiler or launcher.new_compiler(),
            recorder,
            pool,
            skip,
            self._stop.generations,
        )
        self._earlier = rows
        return self._closing(ThreadExecutor([self.worker]))

    def recall(self, evaluations: list[int], sampled_from: int) -> None:
        """Offer the trials of an earlier start that go beyond the islands' counts."""
        if self.worker:
            rows, self._earlier = self._earlier, self._earlier[:0]
            rows = rows[rows["number"] >= np.array([*evaluations, sampled_from])[rows["island"]]]
            self.worker.recorder.known.update(zip(keys_of(rows), rows, strict=True))

    def prepare(self, calls: list[Call], more: bool) -> None:
        """Let a pool start on samples whose scores will be asked for later. `more` may follow."""
        if self.worker:
            self.worker.kept_back = CHECKS_AHEAD * more
            self.worker.prepare(calls)

    def close(self, hosts: Executor) -> None:
        """End every worker, for a run that begins again."""
        for executor in {hosts, self.callers(hosts)}:
            executor.close()

    def _closing(self, executor: Executor) -> Executor:
        return self._stack.enter_context(contextlib.closing(executor))

    def _threads(self, count: int) -> Executor:
        callers = [Caller(self._blueprint, self._check.compiler) for _ in range(count)]
        return self._closing(ThreadExecutor(callers))

    def _processes(self) -> Executor | None:
        timeout = self._evaluation.timeout
        try:
            serialized = serialize(self._blueprint, "another process")
        except InputError as error:
            if timeout:
                remedy = "create it inside the function"
                raise InputError(
                    f"evaluation.timeout: needs processes, but {error}; {remedy}"
                ) from None
            log.warning(f"Staying in this process: {error}.")
            return None
        return self._closing(ProcessExecutor(Caller, serialized, self._width, timeout))

    def callers(self, hosts: Executor) -> Executor:
        """Return the executor on which the fitness runs, given the one that hosts the islands."""
        return self.worker.pool.executor if self.worker else hosts

    @property
    def look_seconds(self) -> float | None:
        """How soon `should_move` wants to be asked again, if at all."""
        if not self._settled:
            return launcher.LOOK_SECONDS / 2 if self._asked else launcher.LOOK_SECONDS
        return 0.5 if self.worker else super().look_seconds

    def should_move(self, stop: Stop, epoch: Epoch, seconds: float, per_evaluation: float) -> bool:
        """Also give the pool more workers, if its calls are slow."""
        if not (worker := self.worker):
            if self._settled or epoch.evaluations < 2:
                return super().should_move(stop, epoch, seconds, per_evaluation)
            self._settled = per_evaluation < SLOW_SECONDS and seconds > launcher.PATIENCE_SECONDS
            return self._compiled_is_slow(per_evaluation, seconds)
        pool = worker.pool
        self._clock.has_result |= pool.finished > 0
        if self._clock.overdue > GRACE_SECONDS and not self._said_overdue and pool.running:
            self._said_overdue = True
            log.warning(
                f"The time is up, but no call has finished yet, on {worker.unfinished()[0]:.500}; "
                "Ctrl-C gives it up, and evaluation.timeout sets a limit."
            )
        if not pool.executor.workers:
            with self._clock.paused():
                pool.executor.wait_for_workers(lambda: self._clock.interrupted)
        self._point_out_idling(pool, seconds)
        if self._suits_islands(worker, epoch):
            movable = pool.idle and not worker.recorder.known
            moves = pool.executor.elastic or super().should_move(
                stop, epoch, seconds, per_evaluation
            )
            return movable and moves
        if not self._settled and pool.usual_seconds >= SLOW_SECONDS:
            each = pool.usual_seconds / pool.batch
            left = launcher.seconds_left(stop, epoch, seconds, each, self._blueprint.population)
            if executor := self._wider(worker, left):
                pool.executor, self._settled, self._reserve = executor, True, None
        return False

    def _point_out_idling(self, pool: Pool, seconds: float) -> None:
        workers = len(pool.executor.workers)
        if (
            workers < 2
            or seconds < self._busy_since[0]
            or pool.usual_seconds < launcher.SLOW_CALL_SECONDS
        ):
            self._busy_since = seconds, pool.busy_seconds
        elif not self._said_idling and not self._asked:
            elapsed, busy = seconds - self._busy_since[0], pool.busy_seconds - self._busy_since[1]
            if elapsed > max(IDLING_SECONDS, 10 * pool.longest) and busy < workers * elapsed / 2:
                self._said_idling = True
                log.warning(
                    f"Only {busy / elapsed:.1f} of {workers} workers are busy. In a new run, "
                    f"evaluation.parallel: {workers} would choose a search that uses them all."
                )

    def _compiled_is_slow(self, per_evaluation: float, seconds: float) -> bool:
        return per_evaluation >= launcher.SLOW_CALL_SECONDS and seconds > launcher.LOOK_SECONDS

    def _suits_islands(self, worker: PooledWorker, epoch: Epoch) -> bool:
        """Whether calls are too quick to send one by one, or most of the work lies elsewhere."""
        pool = worker.pool
        if self._evaluation.isolated or not pool.recent or not self._blueprint.uncompiled:
            return False
        if pool.usual_seconds < SLOW_SECONDS:
            return True
        own = worker.own_seconds / max(1, pool.finished) if epoch.number else 0.0
        spreads = self._islands >= self._width and (self._automatic or pool.executor.elastic)
        waits = not pool.executor.elastic and pool.load < WAITING_LOAD
        return spreads and not waits and pool.usual_seconds < max(launcher.SLOW_CALL_SECONDS, own)

    def _wider(self, worker: PooledWorker, left: float) -> Executor | None:
        pool = worker.pool
        waits = pool.load < WAITING_LOAD
        draws = worker.recorder.draws and self._blueprint.uncompiled
        if not draws and (not self._automatic or (self._asked and waits)):
            return self._threads(self._width)
        if not (waits or pool.recent or pool.usual_seconds > FIRST_CALL_SECONDS):
            return None
        if left < (LEFT_IF_ASKED if self._asked or not self._automatic else LEFT_UNASKED):
            return None
        # Plain processes start ten times as quickly as a local Ray, and answer sooner.
        executor = self._processes()
        if executor and not self._asked:
            log.warning(f"Starting {self._width} processes, to make several calls at once.")
        # What cannot travel runs on threads if parallel calls were asked for, and else stays.
        return executor or (
            self._threads(self._width) if self._asked and not draws else pool.executor
        )

    def move(self) -> Executor | None:
        if not self.worker and not self._settled:
            self._settled, self._reserve = True, None
            return self._host_here(self._threads(self._width))
        pool = self.worker and self.worker.pool
        hosts = pool.executor if pool and pool.executor.elastic else super().move()
        self.worker, self._settled = None if hosts else self.worker, True
        return hosts

    def wind_up(self, reason: str, stuck: bool) -> None:
        """Give the calls under way a while to finish, since they have been paid for."""
        worker, started, said = self.worker, time.monotonic(), False
        while worker and not stuck and worker.wind_up():
            # The longest call so far tells a call that hangs from one that is merely slow.
            waited = time.monotonic() - started
            if waited > GRACE_SECONDS + (
                0.0 if self._clock.interrupted else 2 * worker.pool.longest
            ):
                break
            if waited > 3 * GRACE_SECONDS and not said:
                log.warning("Waiting for the calls under way; Ctrl-C gives them up.")
                said = True
        if worker and not stuck and reason in ("seconds", "interrupted"):
            worker.catch_up()
        genomes = worker.unfinished() if worker else []
        if reason == "seconds" and (genomes or stuck):
            where = f" on {genomes[0]:.500}" if genomes else ""
            log.warning(
                f"The time is up, so a call of the fitness{where} was given up; "
                "evaluation.timeout sets a limit for each call."
            )

    def untold(self) -> Individuals:
        """Return what has been evaluated, but waits behind a call that has not finished."""
        rows = self.worker.untold() if self.worker else np.zeros(0, self._trials.type)
        return Individuals(rows["genes"], rows["score"], rows["island"])

    @property
    def first_failure(self) -> str:
        return self.worker.first_failure if self.worker else ""

    @property
    def rescoring(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """How to score a genome outside the run, if that must not happen in this process."""
        pool = self.worker and self.worker.pool
        return (
            pool.score_aside
            if pool and (self._evaluation.isolated or pool.executor.elastic)
            else None
        )
