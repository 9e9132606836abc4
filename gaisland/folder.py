"""The folder of a run, while it is written."""

import contextlib
import io
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gaisland import catalog, recorded
from gaisland.config import model
from gaisland.config.reading import to_yaml
from gaisland.results import Result
from islands.core.errors import InputError, RunError
from islands.problem import Problem
from migration.coordinator import Epoch
from migration.store import checkpoints, files
from migration.store.checkpoints import Checkpoint

if TYPE_CHECKING:
    from gaisland.request import Request
    from migration.store.tables import Timed

BUFFER_BYTES = 32_000_000
REPORT_BYTES = 2_000
# Rows are written often at first, for those who watch, and later after this share of the time so
# far, so that files stay few.
FLUSH_SECONDS, FLUSH_SHARE = 1.0, 0.1


class RunFolder:
    """Writes on a thread of its own, so that the search does not wait for the disk.

    Nothing changes before `begin`. If the run then ends without a checkpoint, what it found in the
    folder is put back.
    """

    def __init__(self, path: Path, request: "Request", stack: contextlib.ExitStack) -> None:
        from migration.store.tables import Tables  # A run without a folder need not load Arrow.

        self.path, self._problem, self._stack = path, request.problem, stack
        self._tables, self._thread = Tables(request.problem), ThreadPoolExecutor(1)
        self._job: Future[None] | None = None
        self._buffer: Timed = []
        self._buffered_bytes = 0
        self._started = self._flushed = time.monotonic()
        # A resumed run keeps what it replaces until its first checkpoint.
        self._set_aside: list[Path] = []
        self._written: list[Path] = []  # These files of epochs were written meanwhile.
        #: Where a resumed run goes on from.
        self.checkpoint = self._reopen(request) if request.resuming else None
        # Taken now, before any call of the problem's code can change what it covers.
        section = request.given.get("problem")
        self._manifest = b"" if request.resuming else _manifest(request.problem, section, path)

    def begin(self, resolved: model.Resolved, start: Checkpoint) -> None:
        """Make the folder, or take it back to `start`."""
        with writing_to(self.path):
            if self._manifest:
                self._create(resolved, start)
            else:
                self._rewind(resolved, start)

    def add(self, epoch: Epoch, seconds: float) -> None:
        self._buffer.append((epoch, seconds))
        genome = self._problem.genome
        copies = 2 * len(epoch.transfers.sources) + 1
        copies += sum(len(r.members.origins) for r in epoch.reports if r.members is not None)
        copies += len(epoch.frontier.costs) if epoch.frontier else 0
        self._buffered_bytes += copies * genome.size * genome.dtype.itemsize
        self._buffered_bytes += REPORT_BYTES * len(epoch.reports)
        now = time.monotonic()
        overdue = now - self._flushed > max(FLUSH_SECONDS, FLUSH_SHARE * (now - self._started))
        if overdue or self._buffered_bytes > BUFFER_BYTES:
            self._flush()

    def save(self, checkpoint: Checkpoint) -> None:
        self._flush()  # This comes first, so that a checkpoint is never ahead of the tables.
        self._later(self._write_checkpoint, checkpoint)

    def end(self, checkpoint: Checkpoint, last: Epoch | None, result: Result) -> None:
        """The last epoch stays open in the checkpoint, so a resumed run writes its rows anew."""
        self._flush()
        self._later(self._write_end, checkpoint, last, result)
        self._wait()

    def _lock(self) -> None:
        from migration.store.lock import locked

        self._stack.enter_context(locked(self.path))
        self._stack.callback(self._close)

    def _reopen(self, request: "Request") -> Checkpoint:
        with writing_to(self.path):
            self._lock()
            policy = model.check(recorded.read_config(self.path))
            start = checkpoints.read(self.path, policy, self._problem.score_width)
        recorded.check_belongs(start, self.path)
        if request.new_stop:
            start.ledger["rations"][:] = 0  # They were shares of the old budget.
        return start

    def _create(self, resolved: model.Resolved, start: Checkpoint) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock()
        check_unused(self.path)
        _clear(self.path)
        try:
            (self.path / files.CHECKPOINTS).mkdir()
            checkpoints.write(self.path, start)
            self._begin_tables()
            if self._problem.display:
                files.write_bytes(self.path / files.DISPLAY, display_of(self._problem))
            self._write_config(resolved, start)
            # This comes last, since it makes the folder a run.
            files.write_bytes(self.path / files.MANIFEST, self._manifest)
        except BaseException:
            _clear(self.path)
            raise
        self._manifest = b""

    def _rewind(self, resolved: model.Resolved, start: Checkpoint) -> None:
        """Forget the outcome, and the rows from the checkpoint's epoch on."""
        self._wait()
        self._buffer, self._buffered_bytes = [], 0
        self._write_config(resolved, start)
        own = dict(catalog.PROBLEMS[catalog.type_of(self._problem)].files)
        stale = [self.path / name for name in (files.RESULT, files.FRONT, files.SURVEY, *own)]
        for table in self._tables.names:
            parts = reversed(files.parts(self.path / table))
            stale += [file for first, _, file in parts if first >= start.epoch]
        for leftover in [*self.path.glob("*/.*.tmp"), *self.path.glob("*/.*.arrow.old")]:
            files.remove(leftover)
        files.remove(self.path / files.INDEX)
        for file in filter(Path.exists, stale):
            files.rename(file, _aside(file))
            self._set_aside.append(file)
        self._begin_tables()  # One may have been deleted to save space.
        if start.islands is None:  # The run may have begun again.
            self._write_checkpoint(start)

    def _write_config(self, resolved: model.Resolved, start: Checkpoint) -> None:
        config, given = resolved.as_dict(), start.ledger["given"]
        if len(given):  # They are copied, since an earlier run may change or go.
            with files.atomic(self.path / files.INITIAL) as file:
                np.save(file, given, allow_pickle=False)
            config["initial"] = files.INITIAL
        files.write_bytes(self.path / files.CONFIG, to_yaml(config))

    def _begin_tables(self) -> None:
        """An empty file gives each table its schema from the first moment."""
        for table in self._tables.names:
            if not (schema := self.path / table / files.SCHEMA).exists():
                schema.parent.mkdir(exist_ok=True)
                with files.atomic(schema) as file:
                    self._tables.write(table, [], file)
        files.write_index(self.path)

    def _close(self) -> None:
        """Putting files back takes no room, except for the index, which a run can do without."""
        self._thread.shutdown()
        if not self._set_aside:
            return
        with contextlib.suppress(OSError):
            for file in [self.path / files.INDEX, *self._written]:
                files.remove(file)
            while self._set_aside:
                file = self._set_aside.pop()
                files.rename(_aside(file), file)
            files.write_index(self.path)

    def _flush(self) -> None:
        if self._buffer:
            self._later(self._write_epochs, self._buffer)
        self._buffer, self._buffered_bytes, self._flushed = [], 0, time.monotonic()

    def _later(self, job: Callable[..., None], *arguments: Any) -> None:
        self._wait()  # A slow disk slows the run instead of filling memory.
        self._job = self._thread.submit(job, *arguments)

    def _wait(self) -> None:
        """Return once all is written. After a failure nothing more is, so no table gets a gap."""
        try:
            if self._job:
                self._job.result()
        except OSError as error:
            raise RunError(
                f"cannot write to {self.path}: {error.strerror or error}. "
                "What was saved is readable, and the run can be resumed."
            ) from None

    def _write_epochs(self, epochs: "Timed") -> None:
        name = files.part_name(epochs[0][0].number, epochs[-1][0].number)
        for table in self._tables.names:
            if batches := list(getattr(self._tables, table)(epochs)):
                with files.atomic(path := self.path / table / name) as file:
                    self._tables.write(table, batches, file)
                self._written += [path] if self._set_aside else []
                files.extend_index(path)

    def _write_checkpoint(self, checkpoint: Checkpoint) -> None:
        checkpoints.write(self.path, checkpoint)
        replaced, self._set_aside = self._set_aside, []
        for file in replaced:
            files.remove(_aside(file))

    def _write_end(self, checkpoint: Checkpoint, last: Epoch | None, result: Result) -> None:
        # The result gets its room first, and its name last, since that means finished.
        with files.atomic(self.path / files.RESULT) as file:
            file.write(result.to_json().encode())
            file.flush()
            self._write_checkpoint(checkpoint)
            if last:
                self._write_epochs([(last, checkpoint.seconds)])
            for name, content in catalog.result_files(result).items():
                files.write_bytes(self.path / name, content)
        # The run is whole without its survey, so that comes after, and may find the disk full.
        if survey := result._survey:
            with contextlib.suppress(OSError):
                files.write_bytes(self.path / files.SURVEY, survey.to_bytes())


def _aside(file: Path) -> Path:
    return file.with_name(f".{file.name}.old")


def check_unused(path: Path) -> None:
    with writing_to(path):
        if not path.exists() or (path.is_dir() and _holds_no_work(path)):
            return
    again = f", or continue it with: gaisland resume {path}" * _command_can_resume(path)
    raise InputError(
        f"{path} already exists and is never overwritten; choose another folder{again}"
    )


def _holds_no_work(path: Path) -> bool:
    """Whether a folder is empty, or was left by a run that was killed as it made it."""
    found = set(os.listdir(path)) - {files.LOCK}
    if not found:
        return True
    if not ((path / files.LOCK).exists() and (path / files.CHECKPOINTS).is_dir()):
        return False
    first = [files.CONFIG, files.DISPLAY, files.INDEX, files.INITIAL, f"{0:09d}.npz", files.SCHEMA]
    ours = {*first, *(f".{name}.tmp" for name in [*first, files.MANIFEST])}
    inner = {file.name for file in path.glob("*/*")}
    return (found - {files.CHECKPOINTS, files.FRONTS, *files.TABLES}) | inner <= ours


def _clear(path: Path) -> None:
    for item in path.iterdir():
        if item.is_dir():
            shutil.rmtree(item)
        elif item.name != files.LOCK:
            files.remove(item)


def _command_can_resume(run: Path) -> bool:
    """It cannot rebuild a problem made in Python, nor go on once a failing one is mended."""
    try:
        recorded.read_manifest(run)
        failed = (recorded.read_result(run) or {}).get("stopped_by") == "error"
        return bool(recorded.read_config(run).get("problem")) and not failed
    except InputError:
        return False


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror or error}") from None


def _manifest(problem: Problem, section: dict[str, Any] | None, run: Path) -> bytes:
    from gaisland.fingerprint import fingerprint

    inputs = {}
    for key, value in (section or {}).items():
        if isinstance(value, str) and os.path.isabs(value):
            with contextlib.suppress(ValueError):  # It may be on another Windows drive.
                inputs[key] = Path(os.path.relpath(value, run.resolve())).as_posix()
    manifest = {
        "format": files.FORMAT,
        **recorded.description(problem),
        "fingerprint": fingerprint(problem, files.FORMAT),
        "inputs": inputs,  # They are relative to the run folder, in case both move together.
    }
    return json.dumps(manifest, indent=1).encode()


def display_of(problem: Problem) -> bytes:
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **problem.display)
    return stream.getvalue()
