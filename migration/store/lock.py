"""One process at a time writes a run folder."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from islands.core.errors import InputError
from migration.store import files

LOCK_SECONDS = 1.0  # `is_locked` holds the lock for an instant, so a writer waits.


@contextlib.contextmanager
def locked(run: Path) -> Iterator[None]:
    """Hold the right to write `run`. The system takes it back if the process dies."""
    lock = filelock.FileLock(run / files.LOCK, timeout=LOCK_SECONDS, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{run}: another process is writing this run") from None
    try:
        yield
    finally:
        lock.release()


def is_locked(run: Path) -> bool | None:
    """Whether a process is writing `run`; None if that cannot be told. It writes nothing."""
    try:
        with (run / files.LOCK).open("rb") as file:
            for _ in range(3):  # Another reader may be looking too.
                if filelock.lock_descriptor(file.fileno(), blocking=False):
                    filelock.unlock_descriptor(file.fileno())
                    return False
                time.sleep(0.01)
    except FileNotFoundError:
        return False
    except OSError:
        return None
    return True
