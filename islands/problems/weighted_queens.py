"""Weighted queens: no attacks, and the largest total of the weights under the queens."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from islands.compiling import frozen, inline
from islands.compiling.packing import Scratch
from islands.core.errors import InputError
from islands.core.rng import Rng, below
from islands.genomes import Permutation
from islands.improvers import Moves
from islands.problem import Problem
from islands.problems import queens
from islands.searches.sizing import Effort

MAX_SIZE = 5000
FAVOURITES = 16  # The moves mostly aim at so many columns in each row.

#: Swap the queens of rows i and j, then those of j and k, unless j == k.
Move = tuple[int, int, int]


class Board(NamedTuple):
    weights: np.ndarray
    favourites: np.ndarray  # These are each row's best columns, best first.
    row_of: Any  # This is the inverse of x.
    on_diagonal: Any


def random_weights(size: int, seed: int = 0) -> np.ndarray:
    """Return a board of whole weights from 1 to 100."""
    _check_size(size)
    return np.random.default_rng(seed).integers(1, 101, (size, size))


def weighted_queens(weights: ArrayLike) -> Problem:
    """Maximise the weight under the queens. The violation counts attacking pairs."""
    weights = np.asarray(weights)
    if weights.ndim != 2 or weights.shape != weights.T.shape:
        raise InputError(
            f"the weights should be a square, not {' x '.join(map(str, weights.shape))}"
        )
    size = len(weights)
    _check_size(size)
    if weights.dtype.kind not in "biuf" or not (np.abs(weights) < 2**53 / size).all():
        raise InputError(f"the weights should be numbers smaller than {2**53 / size:.1e}")
    weights = frozen(weights.astype(np.float64, order="C"))
    # Every row and column holds one queen, so only what is left after their means matters.
    merit = weights - weights.mean(0) - weights.mean(1, keepdims=True)
    favourites = np.argsort(-merit, kind="stable")[:, :FAVOURITES].astype(np.int32)
    board = Board(weights, frozen(favourites), Scratch(size, np.int32), Scratch(4 * size, np.int32))
    schedule = _schedule(np.take_along_axis(merit, favourites, 1), float(np.ptp(merit)))
    return Problem(
        Permutation(size),
        total_weight,
        board,
        maximize=True,
        constraint=attacks,
        local_search=Moves(
            propose, added_weight, apply, start=start, violation=added_attacks, defaults=schedule
        ),
        check=functools.partial(weigh, weights),
        name="weighted_queens",
        defaults=functools.partial(_defaults, schedule["steps"]),
        display={"weights": weights},
    )


def _check_size(size: int) -> None:
    if not 4 <= size <= MAX_SIZE:
        raise InputError(f"size: should be 4 to {MAX_SIZE}; 2 and 3 queens have no solution")


def _schedule(best_merits: np.ndarray, spread: float) -> dict[str, Any]:
    size, count = best_merits.shape
    # What a queen loses by taking its next best column.
    scale = max(np.ptp(best_merits, axis=1).mean() / count, spread / size / 10) or 1.0
    return {
        "type": "annealing",
        "steps": min(100 * size**2, 5_000_000),
        "temperature": {"start": float(3 * scale), "end": float(2 * scale)},
        # In the end no weight is worth an attack.
        "penalty": {"start": float(4 * scale), "end": float(max(3 * spread, 4 * scale))},
    }


def _defaults(steps: int, effort: Effort) -> dict[str, Any]:
    if not effort.improving:
        return {"search": {"crossover": "cycle", "mutation": "swap"}}
    return {
        "population": 6,
        "search": {"crossover": "uniform", "mutation": "swap"},
        "stop": {"stall": max(10, min(100, 5_000_000 // steps))},
    }


def total_weight(x: np.ndarray, board: Board) -> float:
    total = 0.0
    for row in range(len(x)):
        total += board.weights[row, np.uint32(x[row])]
    return total


def attacks(x: np.ndarray, board: Board) -> int:
    return queens.attacking_pairs(x, board.on_diagonal)


def weigh(weights: np.ndarray, columns: np.ndarray) -> tuple[float, int]:
    """Return the total weight and the attacking pairs with NumPy alone."""
    return float(weights[np.arange(len(columns)), columns].sum()), queens.count_attacks(columns)


def start(x: np.ndarray, board: Board) -> None:
    queens.start(x, board.on_diagonal)
    for row in range(len(x)):
        board.row_of[x[row]] = row


@inline
def _holder(row: int, rng: Rng, board: Board) -> int:
    """Return the row whose queen holds a column that `row` would like."""
    count = board.favourites.shape[1]
    column = board.favourites[np.uint32(row), np.uint32(min(below(rng, count), below(rng, count)))]
    return np.int64(board.row_of[np.uint32(column)])  # type: ignore[return-value]


@inline
def propose(x: np.ndarray, rng: Rng, board: Board) -> Move:
    """Send one or two queens to favourite columns, and the last one displaced to the gap."""
    size = len(x)
    i = queens.next_attacked(x, rng, 2, board.on_diagonal) if below(rng, 2) else below(rng, size)
    kind = below(rng, 8)
    # Now and then any column at all, since the favourites alone may allow no solution.
    j = _holder(i, rng, board) if kind else below(rng, size)
    if j == i:
        j = i + 1 if i + 1 < size else 0
    k = _holder(j, rng, board) if kind > 2 else j
    return i, j, j if k == i else k


@inline
def added_weight(x: np.ndarray, move: Move, board: Board) -> float:
    i, j, k, weights = np.uint32(move[0]), np.uint32(move[1]), np.uint32(move[2]), board.weights
    a, b, c = np.uint32(x[i]), np.uint32(x[j]), np.uint32(x[k])
    return (
        weights[i, b]
        - weights[i, a]
        + weights[j, c]
        - weights[j, b]
        + weights[k, a]
        - weights[k, c]
    )


@inline
def added_attacks(x: np.ndarray, move: Move, board: Board) -> int:
    i, j, k = move
    change = queens.added_attacks(x, (i, j), board.on_diagonal)
    if j != k:
        queens.swap(x, (i, j), board.on_diagonal)
        change += queens.added_attacks(x, (j, k), board.on_diagonal)
        queens.swap(x, (i, j), board.on_diagonal)
    return change


@inline
def apply(x: np.ndarray, move: Move, board: Board) -> None:
    i, j, k = move
    queens.swap(x, (i, j), board.on_diagonal)
    if j != k:
        queens.swap(x, (j, k), board.on_diagonal)
    for row in move:
        board.row_of[x[row]] = row
