"""The file of a run's trials: a line of JSON that describes a row, and then the rows.

It is no Arrow file, since each row must reach the disk by itself, the moment that it exists.
"""

import io
import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from islands.core.errors import InputError, RunError

NAME = "trials.bin"
SYNC_SECONDS = 5.0


def read(run: Path) -> tuple[dict[str, Any], np.ndarray] | None:
    """Return the description and the whole rows; a kill may have cut the last one short."""
    file = run / NAME
    try:
        head, line_end, body = file.read_bytes().partition(b"\n")
        if not line_end:
            return None
        about = json.loads(head)
        row = np.dtype([(name, kind, *map(tuple, shape)) for name, kind, *shape in about["row"]])
        rows = np.frombuffer(body, row, len(body) // row.itemsize)
        return about, rows[rows["seconds"] > 0]  # After a power cut, the end may be all zeros.
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError, ZeroDivisionError) as error:
        raise InputError(f"{file} is damaged ({error}); delete it to go on without it") from None


class TrialFile:
    """Adds rows to the file, which it makes with the first of them."""

    def __init__(self, run: Path, row: np.dtype, about: dict[str, Any]) -> None:
        self._path, self._size = run / NAME, row.itemsize
        self._head = json.dumps(about | {"row": row.descr}).encode() + b"\n"
        self._file: Any = None
        self._synced = time.monotonic()

    def write(self, rows: bytes) -> None:
        try:
            self._file = self._file or self._open()
            while rows:
                rows = rows[self._file.write(rows) :]
            if time.monotonic() > self._synced + SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise RunError(
                f"cannot write to {self._path.parent}: {error.strerror or error}. "
                "What was saved is readable, and the run can be resumed."
            ) from None

    def _open(self) -> Any:
        with self._path.open("a+b") as file:
            file.seek(0)
            head, size = file.readline(), file.seek(0, os.SEEK_END)
            whole = head.endswith(b"\n")
            file.truncate(size - (size - len(head)) % self._size if whole else 0)
            file.write(b"" if whole else self._head)
        return self._path.open("ab", buffering=0)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = io.BytesIO()  # A call that was given up may yet finish.
