"""One run, from a checked request to its result."""

import contextlib
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gaisland import folder
from gaisland.config import model
from gaisland.config.initial import starting_genomes
from gaisland.config.messages import prefixed
from gaisland.config.reading import to_yaml
from gaisland.formats.tsplib import tour_text
from gaisland.request import CHANGEABLE, Request
from gaisland.results import Progress, Result
from islands import trial
from islands.errors import FitnessError, RunError
from islands.gpu.support import require_compiled
from islands.jit import cache
from islands.population import Individuals
from islands.tours.travel import Travel
from migration.archipelago import Archipelago
from migration.coordinator import Ledger
from migration.executors.placement import Placement
from migration.store import checkpoints, files
from migration.store.checkpoints import Checkpoint

if TYPE_CHECKING:
    from migration.store.writer import Writer

log = logging.getLogger("gaisland")


class Session:
    """Starts what the run needs, on `stack`. Call `step` until its progress has a result."""

    def __init__(self, request: Request, stack: contextlib.ExitStack) -> None:
        self._out = request.out
        start = self._reopen(request, stack) if request.resuming else None
        stack.enter_context(
            cache.announcing(lambda: log.warning("Compiling for this machine; this is done once."))
        )
        self.problem, self._interpreted, compiler = trial.try_compiling(request.problem)
        chosen = model.check(request.given)
        if chosen.use_gpu:
            require_compiled(self._interpreted)
        for role, reason in self._interpreted.items():
            if reason:
                log.warning(f"The {role.replace('_', ' ')} runs as plain Python: {reason}")
        placement = Placement(chosen, chosen.use_gpu, stack)
        with prefixed(request.source):
            resolved = model.resolve(
                request.given, self.problem, placement.cpus, "fitness" not in self._interpreted
            )
            config, blueprint = self.config, _ = resolved
            if start is None:
                given = starting_genomes(
                    config.initial, self.problem.genome, config.islands * blueprint.population
                )
                start = Checkpoint(Ledger.new(config.islands, given).save(), None, 0.0)
        manifest = None
        if request.out and not request.resuming:  # before any call can change what it covers
            manifest = folder.manifest_of(request.problem, config.problem, request.out)
        placement.open(blueprint, config.islands, not self._interpreted, compiler)
        self._run = Archipelago(config, placement, start)
        if request.out:
            self._run.writer = self._open_folder(
                request.out, manifest, start, to_yaml(resolved.as_dict()), stack
            )

    def watch(self, show: Callable[[Progress], None]) -> None:
        """Have `show` called within long epochs too."""
        self._run.watch = lambda epoch: show(Progress(epoch, self._run.clock.seconds, self.problem))

    def step(self) -> Progress:
        run = self._run
        run.step()
        progress = Progress(
            run.peak if run.stopped_by else run.latest, run.clock.seconds, self.problem
        )
        if run.stopped_by:
            progress.result = self._conclude(progress)
        return progress

    def interrupt(self, *_: object) -> None:
        self._run.interrupt()

    @contextlib.contextmanager
    def interrupted_by(self, *signals: int) -> Iterator[None]:
        """Within this, these signals end the run in good order, with its best so far."""
        main = threading.current_thread() is threading.main_thread()
        before = {number: signal.signal(number, self.interrupt) for number in signals if main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)

    @staticmethod
    def _reopen(request: Request, stack: contextlib.ExitStack) -> Checkpoint:
        from migration.store.writer import locked

        assert request.out is not None
        with folder.writing_to(request.out):
            stack.enter_context(locked(request.out))
            start = checkpoints.read(request.out)
        folder.check_belongs(start, request.out, CHANGEABLE)
        if request.new_stop:
            start.ledger["rations"][:] = 0  # they were shares of the old budget
        return start

    def _open_folder(
        self,
        out: Path,
        manifest: bytes | None,
        start: Checkpoint,
        config: bytes,
        stack: contextlib.ExitStack,
    ) -> "Writer":
        from migration.store.writer import Writer, locked

        writer = Writer(out, self.problem, self.config.snapshots)
        with folder.writing_to(out):
            if manifest:
                out.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(out))
                folder.check_unused(out)
                writer.create(start)
                if self.problem.display:
                    files.write_bytes(out / files.DISPLAY, folder.display_of(self.problem))
            else:
                writer.rewind(start.epoch)
            files.write_bytes(out / files.CONFIG, config)
            if manifest:  # last: with it, the folder is a run
                files.write_bytes(out / files.MANIFEST, manifest)
        stack.callback(writer.close)
        return writer

    def _conclude(self, progress: Progress) -> Result:
        run, stop = self._run, self.config.stop
        last, solutions = run.latest, run.solutions()
        failure: RunError | None = run.failure or self._confirm(run.peak.best, solutions)
        nans = sum(report.nans for report in last.reports)
        if nans and nans == last.evaluations and not failure:
            failure = FitnessError(f"the fitness or constraint was NaN for all {nans:,} genomes")
        elif nans:
            log.warning(
                f"{nans:,} of {last.evaluations:,} evaluations gave NaN, and counted as worst."
            )
        result = Result(
            best=progress.best,
            solution=progress.solution,
            feasible=progress.feasible,
            violation=progress.violation,
            solved=None
            if stop.target is None
            else not failure and last.solution_count >= stop.solutions,
            stopped_by="error" if failure else str(run.stopped_by),
            generations=last.generation,
            epochs=last.number,
            evaluations=last.evaluations,
            nan_evaluations=nans,
            search_seconds=progress.seconds,
            seed=self.config.seed,
            executor=run.placement.pool.name,
            workers=run.placement.pool.size,
            run_dir=self._out,
            problem=self.problem,
            _genes=next(iter(run.peak.best.genomes), None),
            _members=[report.members for report in last.reports if report.members is not None],
            _solutions=list(solutions.genomes),
        )
        if run.writer:
            if isinstance(self.problem.data, Travel) and result.solution is not None:
                run.writer.put(files.TOUR, tour_text(result.solution).encode())
            run.writer.put(files.RESULT, result.to_json().encode())  # last: it means finished
        if failure:
            failure.result = result
            raise failure
        return result

    def _confirm(self, best: Individuals, solutions: Individuals) -> RunError | None:
        """Score again, without compiled code, all that the run is about to claim."""
        if "fitness" in self._interpreted and not self.problem.check:
            return None  # it ran as written, and a further call may be dear
        genomes, scores, _ = Individuals.join([best, solutions])
        distinct = {genes.tobytes(): row for row, genes in enumerate(genomes)}
        for row in distinct.values():
            if objection := trial.disagreement(self.problem, genomes[row], tuple(scores[row])):
                return RunError(f"the result failed its check: {objection}; try compile=False")
        return None
