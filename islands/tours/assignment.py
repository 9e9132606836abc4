"""The assignment relaxation of a one-way tour: each stop gets a successor, subtours allowed.

Where distances differ much by direction, its solution is nearly a tour, and its prices tell good
roads from bad far better than a 1-tree does. SciPy's solver does not return the prices.
"""

from typing import NamedTuple

import numpy as np

from islands.compiling import kernel


class Assignment(NamedTuple):
    """No road is cheaper than its two prices together, and those to successors cost just that."""

    successor: np.ndarray
    leaving: np.ndarray  # This and `arriving` are each stop's prices.
    arriving: np.ndarray


def cheapest_assignment(costs: np.ndarray) -> Assignment:
    """Solve a square table of whole numbers. No stop is its own successor."""
    n = len(costs)
    found = Assignment(np.full(n, -1), np.zeros(n, np.int64), np.zeros(n, np.int64))
    _augment(costs, found, np.full(n, -1), np.zeros((2, n), np.int64), np.zeros(n, np.uint32))
    return found


@kernel
def _augment(
    costs: np.ndarray,
    found: Assignment,
    predecessor: np.ndarray,
    work: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Add each stop by a shortest augmenting path (Jonker and Volgenant, 1987; Crouse, 2016)."""
    (successor, leaving, arriving), n = found, len(costs)
    reach, via = work[0], work[1]
    for stop in range(n):
        for j in range(n):
            reach[j], columns[j] = 2**62, j
        row, left, level, column = stop, n, 0, 0
        while row >= 0:
            offset, level, nearest = level - leaving[row], 2**62, 0
            for k in range(left):
                j = columns[k]
                length = offset + costs[row, j] - arriving[j]
                if length < reach[j] and j != row:
                    reach[j], via[j] = length, row
                if reach[j] < level or (reach[j] == level and predecessor[j] < 0):
                    level, nearest = reach[j], k
            left -= 1
            column = columns[nearest]
            columns[nearest], columns[left] = columns[left], column
            row = predecessor[column]
        leaving[stop] += level
        for j in columns[left + 1 :]:
            leaving[predecessor[j]] += level - reach[j]
            arriving[j] -= level - reach[j]
        while row != stop:
            row = predecessor[column] = via[column]
            successor[row], column = column, successor[row]
