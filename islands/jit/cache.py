"""Where compiled code is kept between processes."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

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
    """One folder per version of the source: Numba would miss an edit to a callee's file."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("gaisland")
    return Path(root, digest.hexdigest()[:16])
