"""Names in a run folder, and how a file gets there whole or not at all."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from islands.core.errors import InputError

FORMAT = 2
TABLES = ("history", "migrations", "restarts", "populations", "solutions")
FRONTS, FRONT = "fronts", "front.csv"  # Several objectives add this table and this file.
MANIFEST, CONFIG, RESULT, DISPLAY = "run.json", "config.yaml", "result.json", "display.npz"
INDEX, INITIAL, SURVEY = "tables.txt", "initial.npy", "survey.npz"
CHECKPOINTS, LOCK, SCHEMA = "checkpoints", ".lock", "schema.arrow"
_PART = re.compile(r"([0-9]{9,})-([0-9]{9,})\.arrow")
_RETRY_SECONDS = 0.01, 0.03, 0.1, 0.3, 1.0, 3.0


def rename(old: Path, new: Path) -> None:
    _patiently(lambda: old.replace(new))


def remove(file: Path) -> None:
    _patiently(lambda: file.unlink(missing_ok=True))


def _patiently(change: Callable[[], object]) -> None:
    """On Windows, a file cannot be renamed or deleted while a virus scanner or a reader has it."""
    for seconds in _RETRY_SECONDS:
        with contextlib.suppress(PermissionError):
            change()
            return
        time.sleep(seconds)
    change()


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Write under a hidden name, which Arrow's readers skip, and then rename."""
    hidden = path.with_name(f".{path.name}.tmp")
    try:
        with hidden.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        rename(hidden, path)
    finally:
        if os.path.lexists(hidden):
            remove(hidden)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as file:
        file.write(content)


def part_name(first_epoch: int, last_epoch: int) -> str:
    return f"{first_epoch:09d}-{last_epoch:09d}.arrow"


def parts(table: Path) -> list[tuple[int, int, Path]]:
    """Return a table's files in order, each after its first and last epoch."""
    named = ((_PART.fullmatch(file.name), file) for file in table.glob("*.arrow"))
    return sorted((int(name[1]), int(name[2]), file) for name, file in named if name)


def write_index(run: Path) -> None:
    """List the files of epochs, since their names alone cannot show that one is missing."""
    names = [
        f"{table}/{file.name}\n" for table in (*TABLES, FRONTS) for *_, file in parts(run / table)
    ]
    write_bytes(run / INDEX, "".join(names).encode())


def extend_index(file: Path) -> None:
    with (file.parents[1] / INDEX).open("ab") as index:
        index.write(f"{file.parent.name}/{file.name}\n".encode())


def check_whole(table: Path) -> None:
    def listed() -> set[str]:
        try:
            lines = (table.parent / INDEX).read_text("ascii", "replace").split()
        except OSError:  # Format 1 has none.
            return set()
        names = (line.removeprefix(f"{table.name}/") for line in lines)
        return set(filter(_PART.fullmatch, names))

    # It is read again, since a resume shortens it and then removes files.
    if missing := (listed() - {file.name for *_, file in parts(table)}) & listed():
        raise InputError(
            f"{table / min(missing)} is missing; restore it, or to go on without those epochs, "
            f"delete {table.parent / INDEX}"
        )
