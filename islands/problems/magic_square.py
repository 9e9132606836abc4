"""Magic squares. Gene i, plus one, is the number in cell i, counting along the rows."""

import math

import numpy as np

from islands.errors import InputError
from islands.genomes import Permutation
from islands.problem import Problem


def magic_square(size: int) -> Problem:
    """Fill a square with 1 to `size`**2. The fitness sums the errors of all its lines."""
    if size < 3:
        raise InputError("size: should be 3 or more: order 2 has no solution, order 1 is no puzzle")
    return Problem(
        Permutation(size * size),
        line_errors,
        size,
        target=0,
        check=sum_errors,
        name="magic_square",
        defaults={"search": {"crossover": "pmx", "mutation": "swap"}},
    )


def line_errors(x: np.ndarray, order: int) -> int:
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
