"""Finished evaluations of an uncompiled fitness, as rows of one array."""

import functools
import logging
import math
import struct
from collections.abc import Callable

import numpy as np

from islands.problem import Problem

log = logging.getLogger("gaisland")

STATUSES = ("ok", "error", "timeout", "crashed")
OK, ERROR, TIMEOUT, CRASHED = range(4)
SAMPLED = -1  # It stands for the island of a trial that was made to find out about noise.
# Every trial is kept up to the first two limits, and then up to the last if calls are slow.
MOST_QUICK, MOST_QUICK_BYTES, MOST_BYTES = 100_000, 50_000_000, 1_000_000_000
SLOW_SECONDS = 0.001

#: Whether the run had found its fitness noisy, the island, and how many that had evaluated before.
Key = tuple[bool, int, int]
HEAD = struct.Struct("=?iqBd")  # A row starts with its key, status and seconds.


def row_type(problem: Problem) -> np.dtype:
    return _row_type(problem.score_width, problem.genome.dtype, problem.genome.size)


@functools.lru_cache(8)
def _row_type(score_width: int, gene: np.dtype, genes: int) -> np.dtype:
    head = [("noisy", "?"), ("island", "i4"), ("number", "i8"), ("status", "u1"), ("seconds", "f8")]
    return np.dtype([*head, ("score", "f8", (score_width,)), ("genes", gene, (genes,))])


def keys_of(rows: np.ndarray) -> list[Key]:
    return rows[["noisy", "island", "number"]].tolist()


def in_order(rows: np.ndarray) -> np.ndarray:
    """Sort rows by key, which no timing affects. Of a call that was made again, keep the last."""
    rows = rows[np.lexsort((rows["island"], rows["number"], rows["noisy"]))]
    keys = rows[["noisy", "island", "number"]]
    return rows[np.append(keys[1:] != keys[:-1], True)] if len(rows) else rows


class TrialLog:
    """Rows in the order in which their calls finished. `write` is given each at once."""

    def __init__(self, problem: Problem, write: Callable[[bytes], object] | None = None) -> None:
        self.type, self.write = row_type(problem), write
        self.full = False
        self.count, self.seconds = 0, 0.0  # These count the rows that were taken away too.
        self._bytes = bytearray()
        self._looks_at = min(MOST_QUICK, math.ceil(MOST_QUICK_BYTES / self.type.itemsize))

    def add(self, rows: np.ndarray) -> None:
        if not self.full:
            self.append(rows.tobytes(), len(rows), float(rows["seconds"].sum()))

    def append(self, rows: bytes, count: int, seconds: float) -> None:
        self._bytes += rows
        self.count += count
        self.seconds += seconds
        if self.write:
            self.write(rows)
        if self.count >= self._looks_at:
            slow = self.seconds >= SLOW_SECONDS * self.count
            self.full = not slow or self.count * self.type.itemsize >= MOST_BYTES
            if self.full and slow:
                log.warning(f"No more trials are kept: the first {self.count:,} take 1 GB.")

    def rows(self) -> np.ndarray:
        return np.frombuffer(bytes(self._bytes), self.type)

    def take(self) -> np.ndarray:
        """Return the rows, and forget them."""
        rows, self._bytes = self.rows(), bytearray()
        return rows
