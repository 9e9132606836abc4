"""Operators for permutations of given items, which may repeat. Their data is an `Items`.

The k-th copy of an item is told from the others by a number, so that the genome reads as a plain
permutation and those crossovers apply (Bierwirth, 1995).
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function, copy
from islands.core.rng import Rng, shuffle
from islands.operators import permutations
from islands.operators.permutations import Workspace


class Items(NamedTuple):
    marks: Any  # It is as in a `Workspace`, so that the mutations of permutations serve here too.
    values: Any
    rising: np.ndarray  # It holds the items in order.
    # It has int32 rows for two parents, a child and counts, each as long as the genome.
    numbered: Any


def create(x: np.ndarray, rng: Rng, items: Items) -> None:
    copy(items.rising, x)
    shuffle(rng, x)


def number(x: np.ndarray, rising: np.ndarray, numbers: np.ndarray, counts: np.ndarray) -> bool:
    """Write each gene's own place in `rising` to `numbers`. Return whether each had one."""
    for i in range(len(x)):
        counts[i] = 0
    # Most often the items are consecutive and equally many, and so need no search.
    least = np.int64(rising[0])
    copies = len(x) // max(1, rising[-1] - least + 1)
    for i in range(len(x)):
        first = end = min(max((x[i] - least) * copies, 0), len(x) - 1)
        if rising[first] != x[i] or (first and rising[first - 1] == x[i]):
            first, end = 0, len(x) - 1
        while first < end:
            middle = (first + end) >> 1
            first, end = (middle + 1, end) if rising[middle] < x[i] else (first, middle)
        place = first + counts[first]
        if place == len(x) or rising[place] != x[i]:
            return False
        numbers[i] = place
        counts[first] += 1
    return True


def is_valid(x: np.ndarray, items: Items) -> bool:
    return number(x, items.rising, items.numbered[0], items.numbered[3])


def _by_number(cross: Function) -> Function:
    def crossover(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, items: Items) -> None:
        rows = items.numbered
        number(a, items.rising, rows[0], rows[3])
        number(b, items.rising, rows[1], rows[3])
        cross(rows[0], rows[1], rows[2], rng, Workspace(items.marks, items.values))
        for i in range(len(child)):
            child[i] = items.rising[rows[2, i]]

    return crossover


CROSSOVERS = {name: _by_number(cross) for name, cross in permutations.CROSSOVERS.items()}
