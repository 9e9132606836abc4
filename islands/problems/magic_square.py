"""Magic squares. Gene i, plus one, is the number in cell i, counting along the rows."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from islands.compiling import frozen, inline
from islands.compiling.packing import Scratch
from islands.core.errors import InputError
from islands.core.rng import Rng, below
from islands.genomes import Permutation
from islands.genomes.base import MAX_GENES
from islands.improvers import Moves
from islands.problem import Problem
from islands.searches import sizing
from islands.searches.sizing import Effort

#: Two swaps of cells, `(a, b, c, d)`. With `c == d`, there is only the first.
Move = tuple[Any, Any, Any, Any]
LARGEST_DRAWN = 20
DIAGONAL_WEIGHT = 3  # The moves then pass a diagonal's error to rows, where it is easily mended.


class Square(NamedTuple):
    """Lines are numbered: the rows, the columns, the falling diagonal, the rising one."""

    order: int
    given: np.ndarray  # This holds each cell's gene, or -1 if it is free.
    free: np.ndarray  # These genes are not given. They are in order.
    rank: np.ndarray  # This holds each gene's place in `free`, or that of a near one.
    cell_of: Any  # This is the inverse of x.
    excess: Any  # Each line's sum is too large by this much.
    gaps: Any  # This and `seen` are working space for `_exchange`.
    seen: Any


def magic_square(size: int, given: ArrayLike | None = None) -> Problem:
    """Fill a square with 1 to `size`**2. The fitness sums the errors of all its lines.

    `given` is a square of the numbers that must stay where they are, with 0 in the free cells.
    """
    if size < 3:
        raise InputError("size: should be 3 or more: order 2 has no solution, order 1 is no puzzle")
    if size * size > MAX_GENES:
        raise InputError(f"size: should be at most {math.isqrt(MAX_GENES):,}")
    grid = np.zeros((size, size), np.int32) if given is None else _checked(np.asarray(given), size)
    square = _square(grid)
    moves = Moves(propose, delta, apply, start=start, bound=0, defaults=_schedule(square))
    return Problem(
        Permutation(size * size),
        line_errors,
        square,
        repair=place_given if grid.any() else None,
        local_search=moves if len(square.free) > 1 else None,
        target=0,
        check=sum_errors if given is None else functools.partial(_check_given, grid),
        name="magic_square",
        defaults=_defaults,
        display={} if given is None else {"given": grid},
    )


def _defaults(effort: Effort) -> dict[str, Any]:
    if not effort.improving:
        return {"search": {"crossover": "pmx", "mutation": "swap"}}
    return sizing.for_puzzle(effort)


def _schedule(square: Square) -> dict[str, Any]:
    order = square.order
    # The numbers left to place are this far apart.
    spacing = order * order / max(1, len(square.free))
    hot = (0.4 + 8 / order) * spacing  # A small square has few moves, and so deeper local optima.
    return {
        "type": "annealing",
        "steps": int(min(500 * order * spacing**6, 2 * 10**6, 10**8 // order)),
        "temperature": {"start": hot, "end": 0.4 * hot},
    }


def _checked(given: np.ndarray, size: int) -> np.ndarray:
    if given.shape != (size, size) or given.dtype.kind not in "iuf":
        raise InputError(f"the given cells should be {size} rows of {size} numbers")
    wrong = (given != np.round(given)) | (given < 0) | (given > size * size)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"row {row + 1}, column {column + 1} holds {given[row, column]:g}, "
            f"but the numbers are 1 to {size * size}"
        )
    grid = given.astype(np.int32)
    counts = np.bincount(grid.ravel(), minlength=size * size + 1)[1:]
    if counts.max() > 1:
        raise InputError(f"the number {counts.argmax() + 1} is given {counts.max()} times")
    unused, wanted = np.flatnonzero(counts == 0) + 1, size * (size * size + 1) // 2
    lines = {f"row {i}": line for i, line in enumerate(grid, 1)}
    lines |= {f"column {i}": line for i, line in enumerate(grid.T, 1)}
    lines |= {"the falling diagonal": grid.diagonal(), "the rising diagonal": grid[::-1].diagonal()}
    for name, line in lines.items():
        free = size - np.count_nonzero(line)
        if not unused[:free].sum() <= wanted - line.sum() <= unused[::-1][:free].sum():
            raise InputError(f"with the numbers given, {name} cannot add up to {wanted}")
    return grid


def _square(grid: np.ndarray) -> Square:
    order, given = len(grid), grid.ravel() - 1
    is_free = np.ones(order * order, bool)
    is_free[given[given >= 0]] = False
    rank = np.maximum(is_free.cumsum(dtype=np.int32) - 1, 0)
    return Square(
        order,
        frozen(given),
        frozen(np.flatnonzero(is_free).astype(np.int32)),
        frozen(rank),
        cell_of=Scratch(order * order, np.int32),
        excess=Scratch(2 * order + 2, np.int64),
        gaps=Scratch(order, np.int64),
        seen=Scratch(8 << order.bit_length(), np.int32),
    )


def line_errors(x: np.ndarray, square: Square) -> int:
    order = square.order
    wanted = order * (order * order - 1) // 2
    error = falling = rising = 0
    for i in range(order):
        row = column = 0
        for j in range(order):
            row += x[np.uint64(i * order + j)]
            column += x[np.uint64(j * order + i)]
        error += abs(row - wanted) + abs(column - wanted)
        falling += x[i * order + i]
        rising += x[i * order + order - 1 - i]
    return error + abs(falling - wanted) + abs(rising - wanted)


def sum_errors(cells: np.ndarray) -> int:
    """Sum the lines' errors with NumPy alone."""
    order = math.isqrt(len(cells))
    square = cells.reshape(order, order) + 1
    sums = [*square.sum(0), *square.sum(1), square.trace(), square[::-1].trace()]
    return int(np.abs(np.array(sums) - order * (order**2 + 1) // 2).sum())


def _check_given(grid: np.ndarray, cells: np.ndarray) -> tuple[int, int]:
    return sum_errors(cells), int(((grid > 0) & (grid != cells.reshape(grid.shape) + 1)).sum())


def place_given(x: np.ndarray, rng: Rng, square: Square) -> None:
    _locate(x, square)
    for cell in range(len(x)):
        if square.given[cell] >= 0:
            _swap(x, cell, square.cell_of[square.given[cell]], square)


def _locate(x: np.ndarray, square: Square) -> None:
    for cell in range(len(x)):
        square.cell_of[np.uint32(x[cell])] = cell


@inline
def _swap(x: np.ndarray, a: int, b: int, square: Square) -> None:
    x[a], x[b] = x[b], x[a]
    square.cell_of[x[a]], square.cell_of[x[b]] = a, b


def start(x: np.ndarray, square: Square) -> int:
    order = square.order
    _locate(x, square)
    for i in range(len(square.seen)):
        square.seen[i] = order
    wanted = order * (order * order - 1) // 2
    for line in range(len(square.excess)):
        square.excess[line] = -wanted
    cost = wanted * (2 * order + 2 * DIAGONAL_WEIGHT)
    for cell in range(len(x)):
        cost += _add(cell, x[cell], square)
    return cost


@inline
def _add(cell: int, amount: int, square: Square) -> int:
    """Add to the sums of a cell's lines, and return the change in their weighted errors."""
    order, excess = square.order, square.excess
    row: Any = np.int64(np.uint32(cell) // np.uint32(order))
    column = cell - row * order
    change = _shift(excess, row, amount) + _shift(excess, order + column, amount)
    if row == column:
        change += DIAGONAL_WEIGHT * _shift(excess, 2 * order, amount)
    if row + column == order - 1:
        change += DIAGONAL_WEIGHT * _shift(excess, 2 * order + 1, amount)
    return change


@inline
def _shift(excess: np.ndarray, line: int, amount: int) -> int:
    before = excess[np.uint32(line)]
    excess[np.uint32(line)] = before + amount
    return abs(before + amount) - abs(before)


@inline
def _shift_sums(x: np.ndarray, move: Move, direction: int, square: Square) -> int:
    change = 0
    for a, b in move[:2], move[2:]:
        if a != b:
            gap = direction * (x[np.uint32(b)] - x[np.uint32(a)])
            change += _add(a, gap, square) + _add(b, -gap, square)
    return change


@inline
def delta(x: np.ndarray, move: Move, square: Square) -> int:
    change = _shift_sums(x, move, 1, square)
    _shift_sums(x, move, -1, square)
    return change


@inline
def apply(x: np.ndarray, move: Move, square: Square) -> None:
    _shift_sums(x, move, 1, square)
    _swap(x, move[0], move[1], square)
    _swap(x, move[2], move[3], square)


@inline
def _cells(line: int, order: int) -> tuple[int, int]:
    """Return a line's first cell, and the step to its next."""
    if line < order:
        return line * order, 1
    if line < 2 * order:
        return line - order, order
    return (0, order + 1) if line == 2 * order else (order - 1, order - 1)


@inline
def propose(x: np.ndarray, rng: Rng, square: Square) -> Move:
    """Mostly, aim at cancelling the error of one line."""
    order, excess, free = square.order, square.excess, square.free
    kind = below(rng, 4)
    if kind == 0:  # Swapping two near numbers makes a small change anywhere.
        first = below(rng, len(free) - 1)
        second = min(first + 1 + below(rng, 3), len(free) - 1)
        return np.int64(square.cell_of[free[first]]), np.int64(square.cell_of[free[second]]), 0, 0
    line = below(rng, len(excess))
    for _ in range(len(excess)):
        if excess[line]:
            break
        line = line + 1 if line + 1 < len(excess) else 0
    if kind > 1 and line < 2 * order and abs(excess[line]) < len(x):
        return _exchange(x, line, rng, square)
    origin, step = _cells(line, order)
    cell = origin + step * below(rng, order)
    if square.given[cell] >= 0:
        return cell, cell, 0, 0
    wanted = x[cell] - excess[line]
    place = square.rank[wanted] if 0 <= wanted < len(x) else below(rng, len(free))
    return cell, np.int64(square.cell_of[free[place]]), 0, 0


@inline
def _exchange(x: np.ndarray, line: int, rng: Rng, square: Square) -> Move:
    """Pass a line's error to a parallel line, by one or two swaps that no crossing line feels.

    There are about as many pairs of swaps as amounts, so one often fits exactly, and a hash
    table finds it in one pass. Failing that, return the single swap that comes closest.
    """
    order, excess, gaps, seen = square.order, square.excess, square.gaps, square.seen
    error, base = excess[line], order * (line >= order)
    other = below(rng, order)
    for _ in range(order * below(rng, 2)):  # Half the time, seek a line that errs the other way.
        if excess[base + other] * error < 0:
            break
        other = other + 1 if other + 1 < order else 0
    (ours, step), (theirs, _) = _cells(line, order), _cells(base + other, order)
    mask, closest, miss = len(seen) - 1, 0, 2**62
    for k in range(order * (ours != theirs)):
        a, b = np.uint32(ours + k * step), np.uint32(theirs + k * step)
        if len(square.free) < len(x) and max(square.given[a], square.given[b]) >= 0:
            gaps[k] = 2**62
            continue
        gaps[k] = gap = x[a] - x[b]
        mate = seen[np.uint64((error - gap) & mask)]
        if mate < k and gaps[mate] + gap == error:
            return np.int64(a), np.int64(b), ours + mate * step, theirs + mate * step
        seen[np.uint64(gap & mask)] = k
        if abs(error - gap) < miss:
            closest, miss = k, abs(error - gap)
    if miss == 2**62:
        return ours, ours, 0, 0
    return ours + closest * step, theirs + closest * step, 0, 0


def draw(genes: np.ndarray) -> str | None:
    side, width = math.isqrt(len(genes)), len(str(len(genes)))
    if side > LARGEST_DRAWN:
        return None
    rows = (genes[start : start + side] for start in range(0, len(genes), side))
    return "\n".join(" ".join(f"{gene + 1:{width}}" for gene in row) for row in rows)
