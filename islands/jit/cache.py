"""Where compiled code is kept between processes."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

#: Each is called when built-in code has to be compiled because the cache lacks it.
on_miss: list[Callable[[], None]] = []


@functools.cache
def folder() -> Path:
    """One folder per version of the source: Numba would miss an edit to a callee's file."""
    digest = hashlib.sha256()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("gaisland")
    return Path(root, digest.hexdigest()[:16])
