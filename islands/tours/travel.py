"""True distances and lengths, in the user's units and numbering."""

import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import inline

# A run folder's digest of the problem covers these numbers, so a new metric goes last.
METRICS = (
    *("euclidean", "manhattan", "chebyshev", "EUC_2D", "CEIL_2D", "ATT", "GEO"),
    *("matrix", "haversine"),
)
EUCLIDEAN, MANHATTAN, CHEBYSHEV, EUC_2D, CEIL_2D, ATT, GEO, MATRIX, HAVERSINE = range(len(METRICS))
NOBODY = -1
EARTH_RADIUS = 6371.0  # This is the mean, in km.


class Travel(NamedTuple):
    """A path's fixed ends are rows of the table: either stops, or further places after those."""

    metric: int
    #: Coordinates: for GEO in radians, and for HAVERSINE as unit vectors. For MATRIX, the
    #: distances from each row to each column, which are infinite where there is no road.
    table: np.ndarray
    closed: int
    start: int  # Either end may be NOBODY.
    end: int


def is_one_way(travel: Travel) -> bool:
    return travel.metric == MATRIX and not np.array_equal(travel.table, travel.table.T)


def unit_vectors(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Places on the unit sphere, from radians. They know neither a date line nor poles."""
    radius = np.cos(latitude)
    return np.c_[radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]


@inline
def distance(metric: int, table: np.ndarray, i: Any, j: Any) -> float:
    """Between two rows, given as uint32: unsigned indices skip the test for negative ones."""
    if metric == MATRIX:
        return table[i, j]
    dx, dy = table[i, 0] - table[j, 0], table[i, 1] - table[j, 1]
    if metric == EUC_2D:
        return np.floor(math.sqrt(dx * dx + dy * dy) + 0.5)
    if metric == EUCLIDEAN:
        return math.sqrt(dx * dx + dy * dy)
    if metric == HAVERSINE:
        dz = table[i, 2] - table[j, 2]
        return _great_circle(dx * dx + dy * dy + dz * dz)
    return _rarer_distance(metric, dx, dy, table[i, 0] + table[j, 0])


def _great_circle(square: float) -> float:
    """The arc over a chord of the unit sphere, in km, from the square of the chord."""
    chord = math.sqrt(square)
    if square < 1e-3:  # Up to 200 km, the arcsine's series is exact to rounding, and quicker.
        series = 1 / 24 + square * (3 / 640 + square * (5 / 7168))
        return EARTH_RADIUS * chord * (1.0 + square * series)
    return 2 * EARTH_RADIUS * math.asin(chord / 2 if chord < 2 else 1.0)


def _rarer_distance(metric: int, dx: float, dy: float, x_sum: float) -> float:
    if metric == MANHATTAN:
        return abs(dx) + abs(dy)
    if metric == CHEBYSHEV:
        return max(abs(dx), abs(dy))
    if metric == GEO:
        across = math.cos(dy)
        cosine = 0.5 * ((1.0 + across) * math.cos(dx) - (1.0 - across) * math.cos(x_sum))
        return np.floor(6378.388 * math.acos(max(-1.0, min(1.0, cosine))) + 1.0)
    square = dx * dx + dy * dy
    return np.ceil(math.sqrt(square / 10.0 if metric == ATT else square))


def tour_length(x: np.ndarray, travel: Travel) -> float:
    metric, table, closed, start, end = travel
    here = np.uint32(x[0])
    before = x[-1] if closed else start
    total = 0.0
    if before != NOBODY and before != x[0]:
        total += distance(metric, table, np.uint32(before), here)
    for point in x[1:]:
        total += distance(metric, table, here, np.uint32(point))
        here = np.uint32(point)
    if end != NOBODY and end != x[-1]:
        total += distance(metric, table, here, np.uint32(end))
    return total


def missing_roads(x: np.ndarray, travel: Travel) -> float:
    """How many legs of a tour through a matrix have no road."""
    count = 0.0
    for i in range(1 - travel.closed, len(x)):
        count += travel.table[x[i - 1], x[i]] == np.inf
    return count


def pin_ends(x: np.ndarray, rng: Any, travel: Travel) -> None:
    """Swap the stops at which a path must start and end into their places."""
    for stop, place in ((travel.start, 0), (travel.end, len(x) - 1)):
        for i in range(len(x)):
            if x[i] == stop:
                x[i], x[place] = x[place], x[i]
