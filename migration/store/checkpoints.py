"""Everything needed to go on exactly, as a zip of arrays. Its checksums reveal damage."""

import contextlib
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from islands.core.errors import InputError
from islands.tasks import State
from migration.policies.settings import Policy
from migration.store import format_1
from migration.store.files import CHECKPOINTS, CONFIG, MANIFEST, atomic, remove, rename

log = logging.getLogger("gaisland")
KEPT = 2


class Checkpoint(NamedTuple):
    ledger: State
    islands: list[State] | None  # It is None before the run has started.
    seconds: float
    #: In one that was read: by name, the files that described its run when it was written.
    copies: State | None = None

    @property
    def epoch(self) -> int:
        """The epoch under way. Rows of it, or of any later one, will be written again."""
        return int(self.ledger["epoch"])


def write(run: Path, checkpoint: Checkpoint) -> None:
    arrays = {f"ledger/{name}": array for name, array in checkpoint.ledger.items()}
    arrays |= _joined(checkpoint.islands or [])
    for name in MANIFEST, CONFIG:
        with contextlib.suppress(FileNotFoundError):  # The first checkpoint comes before them.
            arrays[f"copies/{name}"] = np.fromfile(run / name, np.uint8)
    earlier = _files(run)
    serial = int(earlier[-1].stem) + 1 if earlier else 0
    with atomic(run / CHECKPOINTS / f"{serial:09d}.npz") as file:
        np.savez(file, allow_pickle=False, seconds=checkpoint.seconds, **arrays)
    for old in earlier[: 1 - KEPT]:
        remove(old)


def _joined(islands: list[State]) -> State:
    """Return an entry for each search and array, since there may be thousands of islands."""
    places = np.array([state["search"][0] for state in islands], np.int64)
    arrays = {"searches": places}
    for place in np.unique(places):
        alike = [islands[i] for i in np.flatnonzero(places == place)]
        for name in alike[0]:
            arrays[f"islands/{place}/{name}"] = np.concatenate([state[name] for state in alike])
            arrays[f"ends/{place}/{name}"] = np.cumsum([len(state[name]) for state in alike])
    return arrays


def _split(arrays: State) -> list[State]:
    islands: list[State] = [{} for _ in arrays["searches"]]
    for key, ends in _under("ends/", arrays).items():
        place, name = key.split("/")
        owners = np.flatnonzero(arrays["searches"] == int(place))
        for i, piece in zip(owners, np.split(arrays[f"islands/{key}"], ends[:-1]), strict=True):
            islands[i][name] = piece
    return islands


def _under(prefix: str, arrays: State) -> State:
    return {
        key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)
    }


def read(run: Path, policy: Policy, score_width: int) -> Checkpoint:
    """Return the newest sound checkpoint, and discard any damaged one after it."""
    damaged: list[Path] = []
    for file in reversed(_files(run)):
        try:
            checkpoint = _read(file, policy, score_width)
        except Exception:  # Damage is reported in a dozen ways by zipfile and NumPy.
            damaged.append(file)
            continue
        for newer in damaged:
            log.warning(f"{newer} is damaged; going on from {file.name}, the checkpoint before it.")
            rename(newer, newer.with_suffix(".damaged"))
        return checkpoint
    raise InputError(f"{run}: cannot be resumed: it has no undamaged checkpoint")


def _files(run: Path) -> list[Path]:
    return sorted((run / CHECKPOINTS).glob("[0-9]" * 9 + ".npz"))


def _read(file: Path, policy: Policy, score_width: int) -> Checkpoint:
    with file.open("rb") as stream, np.load(stream) as archive:
        arrays = dict(archive)
    if "searches" not in arrays:
        arrays = format_1.checkpoint(arrays, policy, score_width)
    ledger, copies = _under("ledger/", arrays), _under("copies/", arrays)
    return Checkpoint(ledger, _split(arrays) or None, float(arrays["seconds"]), copies)
