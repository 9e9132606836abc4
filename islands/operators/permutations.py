"""Operators that keep a genome a permutation. Their data is a `Workspace`."""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy, inline, same
from islands.core.rng import Rng, below, bits, shuffle
from islands.operators.vectors import cut_points


class Workspace(NamedTuple):
    marks: Any  # It has a uint8 for each value.
    values: Any  # It has the genome's type, and is one longer.


def create(x: np.ndarray, rng: Rng, work: Workspace) -> None:
    for i in range(len(x)):
        j = below(rng, i + 1)
        x[i] = x[j]
        x[j] = i


@inline
def _clear(marks: np.ndarray) -> None:
    for i in range(len(marks)):
        marks[i] = 0


def is_valid(x: np.ndarray, work: Workspace) -> bool:
    _clear(work.marks)
    for value in x:
        if not 0 <= value < len(x) or work.marks[value]:
            return False
        work.marks[value] = 1
    return True


@inline
def _gather_marked(source: np.ndarray, work: Workspace) -> Any:
    # Always write, and advance only past marked values: a branch here would be unpredictable.
    count = np.uint64(0)
    for i in range(len(source)):
        value = source[i]
        work.values[count] = value
        count += np.uint64(work.marks[np.uint32(value)])
    return count


def order_crossover(
    a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, work: Workspace
) -> None:
    """OX (Davis, 1985): a segment of `a`, then the other values in the order `b` has them."""
    start, end = cut_points(rng, len(a))
    segment = a[start:end]
    if same(segment, b[start:end]):  # This is usual once a population has converged.
        copy(b, child)
        return
    for i in range(len(a)):
        work.marks[i] = 1
    for i in range(len(segment)):
        work.marks[np.uint32(segment[i])] = 0
    tail = len(a) - end
    copy(b[end:], child)  # It is turned first, since one loop of fixed length is predicted well.
    copy(b[:end], child[tail:])
    _gather_marked(child, work)
    copy(segment, child[start:])
    copy(work.values[:tail], child[end:])
    copy(work.values[tail : tail + start], child)


def mapped_crossover(
    a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, work: Workspace
) -> None:
    """PMX (Goldberg and Lingle, 1985): `b`, with a segment of `a` swapped into place."""
    start, end = cut_points(rng, len(a))
    place = work.values
    copy(b, child)
    for i in range(len(b)):
        place[np.uint32(b[i])] = i
    for i in range(start, end):
        wanted, displaced = np.uint32(a[i]), np.uint32(child[i])
        j = np.uint32(place[wanted])
        child[j], place[displaced] = displaced, j
        child[i] = wanted


def cycle_crossover(
    a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, work: Workspace
) -> None:
    """CX (Oliver, Smith and Holland, 1987): every value stays where one parent has it."""
    place, done = work.values, work.marks
    _clear(done)
    for i in range(len(a)):
        place[np.uint32(a[i])] = i
    copy(a, child)
    for first in range(len(a)):
        if a[first] != b[first] and not done[first]:
            parent = a if below(rng, 2) else b
            at = np.uint32(first)
            while not done[at]:
                child[at], done[at] = parent[at], 1
                at = np.uint32(place[np.uint32(b[at])])


def uniform_crossover(
    a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, work: Workspace
) -> None:
    """Keep what the parents share and half of the rest of `a`; fill from `b`, then at random."""
    # A hole is -1, which is all ones. Masks stand in for branches, which would be unpredictable.
    free = work.marks
    for start in range(0, len(a), 64):
        coins, left, right, block = bits(rng), a[start:], b[start:], child[start : start + 64]
        for i in range(len(block)):
            kept = np.int64(coins >> np.uint64(i)) & 1 | (left[i] == right[i])
            block[i], free[np.uint32(left[i])] = left[i] | (kept - 1), 1 - kept
    for i in range(len(a)):
        value = np.uint32(b[i])
        fits = (child[i] >> 31) & -np.int64(free[value])
        child[i] &= b[i] | ~fits
        free[value] += fits
    shuffle(rng, work.values[: _gather_marked(a, work)])
    used = 0
    for i in range(len(a)):
        hole = child[i] >> 31
        child[i] &= work.values[np.uint32(used)] | ~hole
        used -= hole


@inline
def two_places(rng: Rng, n: int) -> tuple[int, int]:
    i, j = below(rng, n), below(rng, n - 1)
    return i, min(j + (j >= i), n - 1)


def swap(x: np.ndarray, rng: Rng, work: Workspace) -> None:
    i, j = two_places(rng, len(x))
    x[i], x[j] = x[j], x[i]


def insert(x: np.ndarray, rng: Rng, work: Workspace) -> None:
    """Take one value out and put it back elsewhere."""
    i, j = two_places(rng, len(x))
    value = x[i]
    if i < j:
        copy(x[i + 1 : j + 1], work.values)
        copy(work.values[: j - i], x[i:])
    else:
        copy(x[j:i], work.values)
        copy(work.values[: i - j], x[j + 1 :])
    x[j] = value


def reverse(x: np.ndarray, rng: Rng, work: Workspace) -> None:
    i, j = two_places(rng, len(x))
    segment = x[min(i, j) : max(i, j) + 1]
    last = len(segment) - 1
    for k in range(len(segment) // 2):
        segment[k], segment[last - k] = segment[last - k], segment[k]


def any_move(x: np.ndarray, rng: Rng, work: Workspace) -> None:
    """Swap, insert or reverse: one of them suits assignments, schedules and routes each."""
    choice = below(rng, 3)
    if choice == 0:
        swap(x, rng, work)
    elif choice == 1:
        insert(x, rng, work)
    else:
        reverse(x, rng, work)


CROSSOVERS = {
    "ox": order_crossover,
    "pmx": mapped_crossover,
    "cycle": cycle_crossover,
    "uniform": uniform_crossover,
}
MUTATIONS = {"swap": swap, "insert": insert, "reverse": reverse, "any": any_move}
