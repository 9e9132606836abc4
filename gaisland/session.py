"""A run's life: it starts the workers, follows the epoch loop, saves, and makes the result."""

import contextlib
import dataclasses
import logging
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from typing import cast

import numpy as np

from gaisland import beginnings, trials
from gaisland.config import model
from gaisland.config.messages import prefixed
from gaisland.folder import RunFolder
from gaisland.history import History
from gaisland.noise import planning
from gaisland.noise.estimates import Estimate
from gaisland.noise.sampling import Noise, Sampler
from gaisland.request import Request
from gaisland.results import Progress, Result
from gaisland.verification import Records, Verdict, Verifier
from islands.compiling import cache
from islands.core.errors import FitnessError, InputError, RunError
from islands.core.population import Individuals
from islands.core.scores import VIOLATION, best_first
from islands.evaluation import compile_check
from islands.evaluation.compile_check import CompileCheck
from islands.evaluation.scorer import Call
from islands.gpu.support import require_compiled
from islands.tasks import Report, State
from migration.clock import Clock
from migration.coordinator import Coordinator, Epoch
from migration.epochs import run_epochs
from migration.evaluation.dispatcher import Dispatcher
from migration.evaluation.settings import usual_parallel
from migration.executors.base import NoWorker
from migration.hosting import HostedIslands, Stuck
from migration.ledger import Ledger
from migration.policies.settings import Policy, Stop
from migration.store.checkpoints import Checkpoint

log = logging.getLogger("gaisland")

# Checkpoints are this far apart. Early ones are closer, so that a short run loses little too.
CHECKPOINT_SECONDS, EARLY_CHECKPOINT_SECONDS = 20.0, 2.0

Watch = Callable[[Progress], None]


class Session:
    """Starts what the run needs, on `stack`. Call `step` until its progress has a result.

    `watch` is shown the progress within long epochs.
    """

    def __init__(
        self, request: Request, stack: contextlib.ExitStack, watch: Watch = lambda _: None
    ) -> None:
        self._watch = watch
        self._best_error: float | None = None
        self._folder = folder = RunFolder(request.out, request, stack) if request.out else None
        stack.enter_context(
            cache.announcing(
                lambda: log.warning("Compiling what this run needs, for later runs too.")
            )
        )
        chosen, check = model.check(request.given), compile_check.try_compiling(request.problem)
        _report_uncompiled(check.interpreted, chosen.use_gpu)
        self._dispatcher = Dispatcher(chosen, chosen.use_gpu, stack)
        compiled, cpus = "fitness" not in check.interpreted, self._dispatcher.cpus
        with prefixed(request.source):
            resolved = model.resolve(request.given, check.problem, cpus, compiled)
            start = folder and folder.checkpoint
            start = start or Checkpoint(beginnings.first(resolved).save(), None, 0.0)
        self._clock = Clock(start.seconds, resolved.config.stop.seconds)
        self._trials = trials.open_log(check.problem, request.out, stack)
        # A recorded config names its `parallel`, whether or not the user did.
        unasked = None, *map(usual_parallel, (cpus, chosen.islands) * request.resuming)
        asked, config = chosen.evaluation.parallel not in unasked, resolved.config
        self._dispatcher.plan(config.evaluation, asked, config.stop, self._trials, self._clock)
        self._start(resolved, check, start, resuming=request.resuming)
        self._steps = stack.enter_context(contextlib.closing(self._run()))

    @property
    def stop(self) -> Stop:
        """What ends the run, with the defaults filled in."""
        return self._resolved.config.stop

    def step(self) -> Progress:
        """Run to the end of an epoch, or of the run."""
        return next(self._steps)

    def interrupt(self, *_: object) -> None:
        """Stop soon, keeping what has been found. Safe in a signal handler."""
        self._clock.interrupt()

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """Within this, Ctrl-C ends the run in good order, with its best so far."""
        main = threading.current_thread() is threading.main_thread()
        before = signal.signal(signal.SIGINT, self.interrupt) if main else None
        try:
            yield
        finally:
            if main:
                signal.signal(signal.SIGINT, before or signal.SIG_DFL)

    def _start(
        self, resolved: model.Resolved, check: CompileCheck, start: Checkpoint, resuming: bool
    ) -> None:
        self._recorded, policy = resolved, cast(Policy, resolved.config)
        if resolved.blueprint.problem.noisy or Noise.was_found(start.ledger):
            resolved = planning.for_noise(resolved, self._dispatcher.cpus)
            policy = planning.searching(resolved.config)
            check = check._replace(problem=resolved.blueprint.problem)
        self._resolved, (config, blueprint) = resolved, resolved
        self._clock.limit_to(policy.stop.seconds)
        sampler = Sampler(self._sample, self._dispatcher.prepare, self._has_time)
        self._noise = noise = Noise(start.ledger, resolved, sampler)
        self._check, self._verifier = check, Verifier(check, blueprint, self._clock)
        self._checkpoint, self._records = start, Records(start.ledger)
        self._coordinator = coordinator = Coordinator(
            policy, Ledger.restore(start.ledger), self._noisy, lambda: noise.spent
        )
        earlier = self._folder.path if self._folder and resuming else None
        self._history = History(check.problem, config.islands, earlier)
        clock, watch = self._clock, self._watch

        def show(reports: list[Report]) -> None:
            watch(Progress(coordinator.assess(reports), clock.seconds, check.problem))

        if self._noisy:  # No single score can meet a target.
            blueprint = dataclasses.replace(blueprint, target=np.nan)
        executor = self._dispatcher.launch(blueprint, config.islands, check)
        self._islands = HostedIslands(
            executor, config.islands, start.islands, clock, show, self._trials
        )
        self._islands.look(coordinator.tasks(snapshot=resuming, ahead=False))
        epoch = self._assess()
        self._dispatcher.recall(
            [report.evaluations for report in epoch.reports], self._noise.first_unread
        )
        self._began = clock.seconds, epoch.evaluations
        self._save_at, self._drains_met = clock.seconds + _save_interval(0.0), executor.draining
        if resuming and not self._noisy:
            self._refuse_a_changed_problem(epoch)
        if self._folder:
            self._folder.begin(self._recorded, start)
        self._tend(epoch)

    @property
    def _noisy(self) -> bool:
        return bool(self._resolved.blueprint.problem.noisy)

    def _refuse_a_changed_problem(self, epoch: Epoch) -> None:
        """A fingerprint cannot see every edit. These are the only calls outside the budget."""
        assert self._folder
        stored = Individuals.join([self._records.best, *epoch.members])
        if change := self._verifier.change_in(stored, self._dispatcher.rescoring):
            run = self._folder.path
            raise InputError(
                f"{run}: the problem has changed since the run began: {change}; "
                f"restore it, or start a new run with initial: {run}"
            )

    def _run(self) -> Generator[Progress, None, None]:
        while True:
            failure: RunError | None = None
            stuck = False
            try:
                with self._clock.running():
                    reason = yield from self._search()
            except (FitnessError, NoWorker) as error:
                reason, failure, stuck = "error", error, isinstance(error, NoWorker)
            except Stuck:
                reason, stuck = "interrupted" if self._clock.interrupted else "seconds", True
            self._dispatcher.wind_up(reason, stuck)
            epoch, states = self._halt(stuck)
            epoch = self._with_untold(epoch, reason)
            if self._noise.evidence and not stuck and self._start_again_noisy(epoch, reason):
                continue
            if self._noisy or self._noise.evidence:
                epoch, verdict = self._settle(epoch, sampling=not (stuck or failure))
                if reason == "noise":  # It was found too late to begin again.
                    reason = self._clock.reason_to_stop(True) or "evaluations"
                break
            verdict = self._verifier.confirm(
                epoch, self._records, self._coordinator.solutions(epoch)
            )
            if failure or not self._verifier.miscompiled:
                break
            self._start_again_uncompiled(epoch, verdict)
        yield self._conclude(epoch, states, verdict, reason, failure)

    def _search(self) -> Generator[Progress, None, str]:
        """Yield after each epoch, and return why the search stopped."""
        clock, islands = self._clock, self._islands
        # Work done ahead may be undone, and an uncompiled fitness is never called in vain.
        snapshots, ahead = bool(self._folder), not self._check.interpreted
        for epoch, ended, reason in run_epochs(self._coordinator, islands, clock, snapshots, ahead):
            self._note(epoch)
            reason = self._noise.attend(epoch, ended, reason)
            if reason:
                return reason
            self._tend(epoch)
            if ended:
                with clock.paused():
                    self._verifier.check_sample(epoch, self._records, islands.save)
                    if self._verifier.objects:
                        return "error"  # It may yet start again, uncompiled.
                    yield self._progress(epoch)
                if clock.interrupted:
                    return "interrupted"
                self._record(epoch)
        raise AssertionError("the epoch loop has no end of its own")

    def _sample(self, calls: list[Call]) -> np.ndarray:
        return self._islands.sample(calls)

    def _has_time(self, share: float = 1.0) -> bool:
        seconds = self._resolved.config.stop.seconds or np.inf
        return self._clock.seconds < share * seconds and not self._clock.interrupted

    def _record(self, epoch: Epoch) -> None:
        seconds, snapshots = self._clock.seconds, self._resolved.config.snapshots
        self._history.add(epoch, seconds)
        if self._folder and (epoch.solutions or snapshots.keeps_history(epoch.number)):
            self._folder.add(epoch, seconds)

    def _tend(self, epoch: Epoch) -> None:
        """While the workers are idle: take a checkpoint, move to Ray, and plan the next pause."""
        clock, islands, now = self._clock, self._islands, self._clock.seconds
        spent, overrun = now - self._began[0], max(0.0, now - clock.pause_at)
        per_evaluation = spent / max(1, epoch.evaluations - self._began[1])
        moving = self._dispatcher.should_move(
            self._resolved.config.stop, epoch, now, per_evaluation
        )
        draining = self._dispatcher.callers(islands.executor).draining
        if self._folder and (moving or now >= self._save_at or draining - self._drains_met):
            self._folder.save(self._take_checkpoint(islands.save()))
            self._save_at, self._drains_met = clock.seconds + _save_interval(spent), draining
        if moving:
            with clock.paused():
                islands.move_to(self._dispatcher.move() or islands.executor)
        if soon := self._dispatcher.look_seconds:
            clock.pause_at = clock.seconds + soon
        else:  # A long epoch pauses for its checkpoint, but seldom if that means long waits.
            wait = max(CHECKPOINT_SECONDS / 4, islands.slice_seconds, 20 * overrun)
            clock.pause_at = max(clock.seconds + wait, self._save_at) if self._folder else np.inf

    def _take_checkpoint(self, states: list[State] | None) -> Checkpoint:
        """Without the islands' states, only the records of the last one are brought up to date."""
        if states:
            ledger = self._coordinator.ledger.save() | self._noise.save()
            self._checkpoint = Checkpoint(ledger, states, self._clock.seconds)
        return self._checkpoint._replace(ledger=self._checkpoint.ledger | self._records.save())

    def _halt(self, stuck: bool) -> tuple[Epoch, list[State] | None]:
        """Return the last epoch with every island's members, and the states for a checkpoint."""
        tasks = self._coordinator.tasks(snapshot=True, ahead=False)
        if not stuck:
            with contextlib.suppress(Stuck, NoWorker):
                self._islands.look(tasks)
                states = self._islands.save() if self._folder else None
                return self._assess(), states
        states = self._islands.rescue(tasks)
        return self._assess(), states

    def _with_untold(self, epoch: Epoch, reason: str) -> Epoch:
        """Count the calls that finished behind one that did not. A resumed run takes them up."""
        untold = self._dispatcher.untold()
        if not len(untold.scores) or reason not in ("seconds", "interrupted", "error"):
            return epoch
        if np.isfinite(untold.scores[:, VIOLATION]).any():
            self._records.note(untold.take(best_first(untold.scores)[:1]))
        return epoch._replace(evaluations=epoch.evaluations + len(untold.scores))

    def _start_again_noisy(self, epoch: Epoch, reason: str) -> bool:
        """Its leaders were chosen for their luck, so the search begins anew, if there is room."""
        first, second = self._noise.evidence
        log.warning(
            f"The fitness is random: one genome gave {first:.6g}, and then {second:.6g}. The run "
            "searches for the best mean; noisy=True would say so from the start."
        )
        noisy = planning.for_noise(self._resolved, self._dispatcher.cpus)
        ledger = beginnings.under_noise(noisy, epoch, self._coordinator.ledger.given)
        if not ledger or not self._has_time() or reason == "error":
            return False
        ledger |= self._noise.after_finding(epoch.evaluations)
        self._start_again(self._recorded, self._check, ledger)
        return True

    def _start_again_uncompiled(self, epoch: Epoch, verdict: Verdict) -> None:
        """No score can be trusted, so the run begins anew, from its best genomes."""
        log.warning(f"The fitness runs as plain Python from here on: {self._verifier.miscompiled}.")
        plain, ledger = beginnings.uncompiled(self._resolved, epoch, verdict.best)
        self._start_again(plain, compile_check.try_compiling(plain.blueprint.problem), ledger)

    def _start_again(self, resolved: model.Resolved, check: CompileCheck, ledger: State) -> None:
        self._dispatcher.close(self._islands.executor)
        self._start(resolved, check, Checkpoint(ledger, None, self._clock.seconds), resuming=False)

    def _settle(self, epoch: Epoch, sampling: bool) -> tuple[Epoch, Verdict]:
        """Spend what was kept back on choosing among the leaders, and on a fresh mean."""
        stop, spent = self._resolved.config.stop, self._noise.spent
        self._clock.limit_to(stop.seconds)
        estimate, failure = Estimate(epoch.best, np.nan), None
        try:
            with contextlib.suppress(Stuck), self._clock.running():
                if sampling and not self._clock.interrupted:
                    estimate = self._noise.settle(epoch)
        except RunError as error:
            failure = error
        self._best_error, best = estimate.error, estimate.best
        if np.isnan(estimate.error) and len(best.scores):
            log.warning("The run ended without a fresh mean, so its best is only an estimate.")
        met = len(best.scores) and estimate.meets(self._resolved.blueprint.target)
        epoch = epoch._replace(evaluations=epoch.evaluations + self._noise.spent - spent)
        return epoch, Verdict(best, best if met else best.take([]), failure)

    def _conclude(
        self,
        epoch: Epoch,
        states: list[State] | None,
        verdict: Verdict,
        reason: str,
        failure: RunError | None,
    ) -> Progress:
        config, executor = self._resolved.config, self._dispatcher.callers(self._islands.executor)
        failure = failure or verdict.failure
        failure = _report_failed_calls(epoch, config, self._dispatcher.first_failure, failure)
        confirmed = epoch._replace(best=verdict.best, frontier=verdict.frontier)
        progress = self._progress(confirmed)
        progress.result = result = Result.of(
            confirmed,
            verdict.solutions,
            self._check.problem,
            config,
            self._history.ended_by(epoch, progress.seconds),
            self._trials,
            self._best_error,
            self._records.earlier,
            stopped_by="error" if failure else reason,
            search_seconds=progress.seconds,
            executor=executor.name,
            workers=len(executor.workers),
            run_dir=self._folder.path if self._folder else None,
        )
        if self._folder:
            whole = states and len(epoch.members) == config.islands
            last = epoch._replace(frontier=verdict.frontier) if whole else None
            self._folder.end(self._take_checkpoint(states), last, result)
        if failure:
            failure.result = result
            raise failure
        return progress

    def _assess(self) -> Epoch:
        epoch = self._coordinator.assess(self._islands.reports)
        self._note(epoch)
        return epoch

    def _note(self, epoch: Epoch) -> None:
        if self._noisy:
            self._records.best = epoch.best
        self._records.note(epoch.best)

    def _progress(self, epoch: Epoch) -> Progress:
        return Progress(epoch, self._clock.seconds, self._check.problem)


def _save_interval(spent: float) -> float:
    return min(CHECKPOINT_SECONDS, max(EARLY_CHECKPOINT_SECONDS, spent / 2))


def _report_uncompiled(reasons: dict[str, str], gpu: bool) -> None:
    if gpu:
        require_compiled(reasons)
    for role, reason in reasons.items():
        if reason:
            log.warning(f"The {role.replace('_', ' ')} runs as plain Python: {reason}")


def _report_failed_calls(
    epoch: Epoch, config: model.Config, first: str, failure: RunError | None
) -> RunError | None:
    """Return what the run fails with. Calls without a score fail it only if no call had one."""
    nans, evaluation = sum(report.nans for report in epoch.reports), config.evaluation
    if nans and nans == epoch.evaluations and not failure:
        if first and evaluation.on_error == "skip":
            return FitnessError(f"all {nans:,} evaluations failed; first, {first}")
        return FitnessError(f"the fitness or constraint was NaN for all {nans:,} genomes")
    if nans:
        what = "failed or gave NaN" if evaluation.isolated else "gave NaN"
        log.warning(f"{nans:,} of {epoch.evaluations:,} evaluations {what}, and counted as worst.")
    return failure
