"""N-Queens. Gene i is the column of the queen in row i, so only diagonals can clash."""

from typing import Any

import numpy as np

from islands.compiling import inline
from islands.compiling.packing import Scratch
from islands.core.errors import InputError
from islands.core.rng import Rng, below
from islands.genomes import Permutation
from islands.improvers import Moves
from islands.problem import Problem
from islands.searches import sizing
from islands.searches.sizing import Effort

MOST_STEPS = 15_000_000  # This limit is for one child, since a run can pause only between children.
TRIES = 64  # One queen gets so many proposals, on average, before the next has its turn.
WINDOW = 64  # A queen's partner comes from a window of so many rows.
STAY = 512  # The window moves after so many proposals, on average.
FULL = 255  # A counter of one byte goes no higher.
LARGEST_DRAWN = 32
TURN, CORNER = -1, -2  # The moves keep here the row whose turn it is, and the window's first.


def queens(size: int) -> Problem:
    """Place `size` queens so that none attacks another. The fitness counts attacking pairs."""
    if size < 4:
        raise InputError(
            "size: should be 4 or more: 2 and 3 queens have no solution, 1 is no puzzle"
        )
    genome = Permutation(size)
    return Problem(
        genome,
        attacking_pairs,
        Scratch(4 * size, np.int32, gpu_dtype=genome.dtype),
        local_search=Moves(
            swap_attacked,
            added_attacks,
            swap,
            start=start,
            bound=0,
            defaults={"type": "descent", "steps": min(100 * size, MOST_STEPS)},
        ),
        target=0,
        check=count_attacks,
        name="queens",
        defaults=_defaults,
    )


def _defaults(effort: Effort) -> dict[str, Any]:
    if not effort.improving:
        return {"search": {"crossover": "ox", "mutation": "swap"}}
    return sizing.for_puzzle(effort) | {"stop": {"stall": 3000}}  # The last solutions are rare.


@inline
def diagonals(row: int, column: int, size: int) -> tuple[Any, Any]:
    return np.uint64(column + row), np.uint64(column + (3 * size - row))


def attacking_pairs(x: np.ndarray, space: np.ndarray) -> int:
    if len(x) <= FULL:  # Counters of one byte are quicker to clear and to sum.
        return _pairs(x, space.view(np.uint8)[: 4 * len(x)])
    return _pairs(x, space)


@inline
def _pairs(x: np.ndarray, on_diagonal: np.ndarray) -> int:
    """Count the queens on the rising diagonals, then on the falling ones, into `on_diagonal`."""
    for i in range(len(on_diagonal)):
        on_diagonal[i] = 0
    for row in range(len(x)):
        rising, falling = diagonals(row, x[row], len(x))
        on_diagonal[rising] += 1
        on_diagonal[falling] += 1
    # k queens on a line make (k * k - k) / 2 pairs. Summing afterwards is vectorised.
    if len(x) < 2**15:  # The sum then fits 32 bits, which take half the time.
        narrow = np.int32(0)
        for i in range(len(on_diagonal)):
            narrow = np.int32(narrow + np.int32(on_diagonal[i]) * np.int32(on_diagonal[i]))
        return int(narrow // 2) - len(x)
    squares = 0
    for i in range(len(on_diagonal)):
        squares += on_diagonal[i] * on_diagonal[i]
    return squares // 2 - len(x)


def start(x: np.ndarray, space: np.ndarray) -> int:
    """Set up the fitness's scratch space for the moves, and return the attacking pairs.

    They count in bytes, so that a million queens fit in the cache. Two rows are kept at the end.
    """
    for i in range(len(x)):
        space[i] = 0
    space[TURN] = space[CORNER] = pairs = 0
    for row in range(len(x)):
        pairs += _on_diagonals(row, x[row], len(x), space)
        _count(row, x[row], 1, len(x), space)
    return pairs


@inline
def _on_diagonals(row: int, column: int, size: int, space: np.ndarray) -> Any:
    (rising, falling), counts = diagonals(row, column, size), space.view(np.uint8)
    return np.int64(counts[rising]) + np.int64(counts[falling])


@inline
def _count(row: int, column: int, change: int, size: int, space: np.ndarray) -> None:
    counts = space.view(np.uint8)
    for diagonal in diagonals(row, column, size):
        # A full counter stays full: the moves go on emptying its diagonal, which does no harm.
        count = np.int64(counts[diagonal])
        counts[diagonal] = count + change * (count < FULL)


@inline
def next_attacked(x: np.ndarray, rng: Rng, reach: int, space: np.ndarray) -> int:
    """Return the row whose turn it is, passing over up to `reach` queens that are safe."""
    size = len(x)
    row = space[TURN] + (below(rng, TRIES) == 0)
    for _ in range(reach):
        row -= size * (row == size)
        if _on_diagonals(row, x[np.uint32(row)], size, space) > 2:
            break
        row += 1
    space[TURN] = row = row - size * (row == size)
    return row


@inline
def swap_attacked(x: np.ndarray, rng: Rng, space: np.ndarray) -> tuple[int, int]:
    """Pair an attacked queen with any other (after Sosic and Gu, 1994).

    The other comes from a window of rows that seldom moves, so its counters stay in the cache.
    """
    size = len(x)
    row = next_attacked(x, rng, size, space)
    if below(rng, STAY) == 0:
        space[CORNER] = below(rng, max(1, size - WINDOW))
    other = space[CORNER] + below(rng, min(WINDOW, size - 1))
    return row, other + (other >= row)


@inline
def added_attacks(x: np.ndarray, move: tuple[int, int], space: np.ndarray) -> int:
    (i, j), size = move, len(x)
    a, b = x[np.uint32(i)], x[np.uint32(j)]
    before = _on_diagonals(i, a, size, space) + _on_diagonals(j, b, size, space) - 4
    after = _on_diagonals(i, b, size, space) + _on_diagonals(j, a, size, space)
    # Two queens that attack each other still do: `before` counts that twice, `after` not at all.
    return after - before + 2 * (abs(i - j) == abs(a - b))


@inline
def swap(x: np.ndarray, move: tuple[int, int], space: np.ndarray) -> None:
    i, j = move
    a, b = x[np.uint32(i)], x[np.uint32(j)]
    _count(i, a, -1, len(x), space)
    _count(j, b, -1, len(x), space)
    _count(i, b, 1, len(x), space)
    _count(j, a, 1, len(x), space)
    x[np.uint32(i)], x[np.uint32(j)] = b, a


def count_attacks(columns: np.ndarray) -> int:
    """Count attacking pairs with NumPy alone, shared columns included."""
    rows = np.arange(len(columns))
    lines = columns, columns + rows, columns - rows + len(rows)
    return sum(int((count * (count - 1) // 2).sum()) for count in map(np.bincount, lines))


def draw(columns: np.ndarray) -> str | None:
    if len(columns) > LARGEST_DRAWN:
        return None
    return "\n".join(" ".join(".Q"[int(c == q)] for c in range(len(columns))) for q in columns)
