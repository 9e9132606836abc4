"""A few non-dominated individuals, of which the one that adds least gives way to a newcomer.

With two or three objectives, what one adds is its exact hypervolume contribution, as in SMS-EMOA
(Beume, Naujoks and Emmerich, 2007). With more it is its shift-based distance from the nearest
other (Li, Yang and Liu, 2014). To remove one only raises the others' worths, so the stored worths
are lower bounds, and only the least needs to be checked.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import inline
from islands.compiling.packing import by_reference
from islands.core.scores import COST
from islands.pareto.volumes import contribution

MARGIN = 0.1  # The reference point lies this share of the range beyond the worst values.
LOW, SCALE, REFERENCE = range(3)  # These are the rows of `Elite.frame`.


@by_reference
class Elite(NamedTuple):
    """Indexed by place. The first `filled[0]` places are in use, and the next is a newcomer's."""

    rows: np.ndarray  # Each one's genome and score are kept there.
    points: np.ndarray  # Each scaled cost has a row. Two objectives get a third that is 0.
    worths: np.ndarray
    filled: np.ndarray
    frame: np.ndarray
    near: np.ndarray  # This working space holds three lists of places.
    objectives: int

    @staticmethod
    def empty(rows: np.ndarray, objectives: int) -> "Elite":
        size, width = len(rows) - 1, max(3, objectives)
        frame = np.array([[0.0], [1.0], [1.0]]).repeat(width, axis=1)
        points, near = np.zeros((width, size + 1)), np.zeros((3, size + 4), np.int32)
        return Elite(rows, points, np.zeros(size + 1), np.zeros(1, int), frame, near, objectives)


def challenge(elite: Elite, score: np.ndarray) -> tuple[int, float]:
    """Offer a feasible score. Return the row to keep it in, or -1, and what the elite gained."""
    points, worths, new = elite.points, elite.worths, elite.filled[0]
    _put(elite, new, score)
    ahead, behind = _count_covers(points, new)
    for other in range(new if ahead else 0):
        if elite.objectives <= 3 or _covers(points, other, new):
            return -1, 0.0
    for j in range(elite.objectives):
        elite.frame[REFERENCE, j] = max(elite.frame[REFERENCE, j], points[j, new] * (1 + MARGIN))
    row, elite.filled[0] = elite.rows[new], new + 1
    gain = worths[new] = _worth(elite, new, elite.near[2])
    if elite.objectives > 3:
        for other in range(new):
            worths[other] = min(worths[other], _lead(points, other, new))
    else:
        for other in elite.near[2, 1 : elite.near[2, 0]]:
            worths[other] = _worth(elite, other, elite.near[1])
    for other in range(new - 1 if behind else -1, -1, -1):
        if _covers(points, new, other):
            new = other if new == elite.filled[0] - 1 else new
            _remove(elite, other)
    if elite.filled[0] < len(worths):
        return row, gain
    least = _least(elite)
    lost = worths[least]
    _remove(elite, least)
    return (-1, 0.0) if least == new else (row, gain - lost)


def reframe(elite: Elite, scores: np.ndarray, rows: np.ndarray) -> None:
    """Scale the costs to their range in these rows, and weigh each member afresh."""
    count, frame = elite.filled[0], elite.frame
    for j in range(elite.objectives if len(rows) else 0):
        frame[LOW, j], frame[SCALE, j] = span(scores, rows, j, frame[SCALE, j])
        frame[REFERENCE, j] = 1 + MARGIN
    for place in range(count):
        _put(elite, place, scores[elite.rows[place]])
    for place in range(count):
        elite.worths[place] = _worth(elite, place, elite.near[1])


def span(scores: np.ndarray, rows: np.ndarray, j: int, scale: float) -> tuple[float, float]:
    """Return the least of cost `j` in these rows, and one over its range, or else `scale`."""
    low, high = math.inf, -math.inf
    for row in rows:
        if math.isfinite(scores[row, COST + j]):
            low, high = min(low, scores[row, COST + j]), max(high, scores[row, COST + j])
    if 1e-200 < high - low < math.inf:
        scale = 1 / (high - low)
    return (low if low <= high else 0.0), scale


@inline
def _put(elite: Elite, place: int, score: np.ndarray) -> None:
    for j in range(elite.objectives):
        scaled = (score[COST + j] - elite.frame[LOW, j]) * elite.frame[SCALE, j]
        elite.points[j, place] = min(max(scaled, -1e100), 1e100)


@inline
def _covers(points: np.ndarray, a: int, b: int) -> bool:
    covered = True
    for j in range(len(points)):
        covered &= points[j, np.uint32(a)] <= points[j, np.uint32(b)]
    return covered


@inline
def _count_covers(points: np.ndarray, new: int) -> tuple[int, int]:
    """Return how many before it cover a point, and how many it covers, in the first three costs."""
    us, vs, ws, ahead, behind = points[0], points[1], points[2], 0, 0
    x, y, z = us[new], vs[new], ws[new]
    for i in range(new):
        ahead += (us[i] <= x) & (vs[i] <= y) & (ws[i] <= z)
        behind += (us[i] >= x) & (vs[i] >= y) & (ws[i] >= z)
    return ahead, behind


@inline
def _remove(elite: Elite, place: int) -> None:
    last, rows = elite.filled[0] - 1, elite.rows
    rows[place], rows[last], elite.filled[0] = rows[last], rows[place], last
    elite.worths[place] = elite.worths[last]
    for row in elite.points:
        row[place] = row[last]


@inline
def _least(elite: Elite) -> int:
    worths = elite.worths
    while True:
        least, bound = 0, worths[0]
        for place in range(len(worths)):
            if worths[place] < bound:
                least, bound = place, worths[place]
        worths[least] = _worth(elite, least, elite.near[1])
        if not worths[least] > bound:
            return least


@inline
def _lead(points: np.ndarray, place: int, other: int) -> float:
    total = 0.0
    for j in range(len(points)):
        total += max(0.0, points[j, np.uint32(other)] - points[j, np.uint32(place)]) ** 2
    return total


@inline
def _worth(elite: Elite, place: int, touching: np.ndarray) -> float:
    points, count = elite.points, elite.filled[0]
    if elite.objectives <= 3:
        return contribution(points, count, place, elite.frame[REFERENCE], elite.near[0], touching)
    least = 1e300
    for other in range(count):
        least = min(least, _lead(points, place, other)) if other != place else least
    return least
