"""Where compiled code is kept between processes. A fault here may cost time, and nothing else."""

import contextlib
import functools
import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

MOST_ENTRIES, MOST_BYTES = 1000, 200_000_000  # These limit users' code, and ours apart from it.
MOST_VERSIONS = 4  # This many versions of gaisland are kept, besides any used within a day.
_DAY = 24 * 3600
_LONGEST_WAIT = 300  # Another process that is compiling the same code gets this many seconds.

_announcements: list[Callable[[], None]] = []


@contextlib.contextmanager
def announcing(announce: Callable[[], None]) -> Iterator[None]:
    """Within this, call `announce` the first time that the cache lacks some built-in code."""
    _announcements.append(announce)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            _announcements.remove(announce)


def missed() -> None:
    while _announcements:
        _announcements.pop()()


@functools.cache
def folder() -> Path:
    """One folder per version of the source, which no key then needs to cover."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("gaisland")
    return Path(root, f"gaisland-{digest.hexdigest()[:16]}")


class Entry:
    """A file of compiled code. A private one, which may hold a user's data, is theirs alone."""

    def __init__(self, key: str, private: bool) -> None:
        self._key, self._private = key, private
        self._path = folder() / ("own" if private else "built-in") / key

    def read(self) -> bytes | None:
        """Return the code, unless it is missing or damaged."""
        try:
            stored = self._path.read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):  # Times decide only what is removed first.
            os.utime(folder())
            os.utime(self._path)
        return stored[32:] if stored[:32] == self._checksum(stored[32:]) else None

    def write(self, code: bytes) -> None:
        draft = self._path.with_suffix(f".{uuid.uuid4().hex[:8]}")
        with contextlib.suppress(OSError):
            try:
                draft.touch(0o600 if self._private else 0o666, exist_ok=False)
                draft.write_bytes(self._checksum(code) + code)
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)
                _remove_old_entries(self._path.parent)
                _remove_old_versions()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Compile and write within this, so that the processes on a machine do the work once."""
        import filelock

        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, NotImplementedError):
                locks = self._path.with_name("locks")
                locks.parent.mkdir(0o700 if self._private else 0o777, parents=True, exist_ok=True)
                locks.mkdir(exist_ok=True)
                # Keys share 256 locks, since one that is in use cannot safely be removed.
                stack.enter_context(filelock.FileLock(locks / self._key[:2], _LONGEST_WAIT))
            yield

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._key.encode() + code).digest()


def _newest_first(paths: Iterator[Path]) -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in paths:
        with contextlib.suppress(OSError):  # Another process is tidying too.
            found.append((path, path.stat()))
    return sorted(found, key=lambda item: -item[1].st_mtime)


def _remove_old_entries(shelf: Path) -> None:
    size = 0
    for count, (path, status) in enumerate(_newest_first(shelf.glob("[0-9a-f]*")), 1):
        size += status.st_size
        if count > MOST_ENTRIES or size > MOST_BYTES:
            path.unlink(missing_ok=True)


def _remove_old_versions() -> None:
    versions = folder().parent.glob("gaisland-" + "[0-9a-f]" * 16)
    for path, status in _newest_first(versions)[MOST_VERSIONS:]:
        if path != folder() and status.st_mtime < time.time() - _DAY:
            shutil.rmtree(path, ignore_errors=True)
