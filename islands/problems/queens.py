"""N-Queens. Gene i is the column of the queen in row i, so only diagonals can clash."""

import numpy as np

from islands.errors import InputError
from islands.genomes import Permutation
from islands.jit.packing import Scratch
from islands.problem import Problem


def queens(size: int) -> Problem:
    """Place `size` queens so that none attacks another. The fitness counts attacking pairs."""
    if size < 4:
        raise InputError(
            "size: should be 4 or more: 2 and 3 queens have no solution, 1 is no puzzle"
        )
    return Problem(
        Permutation(size),
        attacking_pairs,
        Scratch(4 * size, np.int32),
        target=0,
        check=count_attacks,
        name="queens",
        defaults={"search": {"crossover": "ox", "mutation": "swap"}},
    )


def attacking_pairs(x: np.ndarray, on_diagonal: np.ndarray) -> int:
    for i in range(len(on_diagonal)):
        on_diagonal[i] = 0
    pairs, falling_base = 0, 3 * len(x)
    for row in range(len(x)):
        rising, falling = np.uint64(x[row] + row), np.uint64(x[row] + (falling_base - row))
        above, below = on_diagonal[rising], on_diagonal[falling]
        on_diagonal[rising], on_diagonal[falling] = above + 1, below + 1
        pairs += above + below
    return pairs


def count_attacks(columns: np.ndarray) -> int:
    """Count attacking pairs with NumPy alone, shared columns included."""
    rows = np.arange(len(columns))
    lines = columns, columns + rows, columns - rows + len(rows)
    return sum(int((count * (count - 1) // 2).sum()) for count in map(np.bincount, lines))
