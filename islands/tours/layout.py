"""Laying a travel out as a graph: which stops become which nodes, and the unit of their costs."""

import math

import numpy as np

from islands.compiling import frozen
from islands.tours.graph import DENSE, ONE_WAY, Graph, Numbering
from islands.tours.travel import (
    ATT,
    CEIL_2D,
    EARTH_RADIUS,
    EUC_2D,
    GEO,
    HAVERSINE,
    MATRIX,
    NOBODY,
    Travel,
    is_one_way,
)

#: The points' extent costs so many bits. More would tell equal distances apart by rounding errors.
EXTENT_BITS = 36
STEP_BITS = 20  # A short step costs so many bits, however far away some other point is.
HUGE = 2.0**22  # A distance of so many times a leg that no tour avoids is meant to forbid its road.
TOUR_BITS = 56  # A whole tour costs at most so many bits, which is well below a tie.


def bare_graph(travel: Travel, stops: int) -> tuple[Graph, Numbering]:
    """Return a graph that has no penalties and no candidates yet."""
    metric, table, closed, start, end = travel
    fixed = [row for row in (start, end) if row != NOBODY]
    free = np.setdiff1d(np.arange(stops), fixed)
    if is_one_way(travel):
        return _one_way_graph(travel, free)
    twin = np.arange(stops)  # Each stop maps to the first that coincides with it.
    if metric == MATRIX:
        rows = _by_nearest(table, free)
        table = table[np.ix_([*rows, *fixed], [*rows, *fixed])]
        scale = _limit_and_scale(table, travel.table)
    else:
        rows, twin[free] = _distinct(table, free)
        rows = rows[_by_region(table[rows])]
        table = table[[*rows.tolist(), *fixed]]
        scale = _scale(metric, table)
    nodes = len(table) + (not closed)
    node = np.full(stops, NOBODY, np.int32)
    node[rows] = np.arange(len(rows))
    homes = node[twin]
    for anchor, row in enumerate(fixed, len(rows)):
        homes[row : row + 1] = anchor  # The slice is empty if the end is not a stop.
    closing = [len(table) - 1] * (end != NOBODY) + [len(table)] + [len(rows)] * (start != NOBODY)
    numbering = _numbering(node, homes, nodes, [] if closed else closing, one_way=False)
    return _graph(
        metric, table, scale, nodes, len(rows), NOBODY if closed else nodes - 1
    ), numbering


def _one_way_graph(travel: Travel, free: np.ndarray) -> tuple[Graph, Numbering]:
    """An open path is a tour with one more stop, reached like its end and left like its start."""
    _, distances, closed, start, end = travel
    rows = _by_nearest(distances, free)
    node = np.full(len(distances), NOBODY, np.int32)
    node[rows] = 2 * np.arange(len(rows))
    homes, nodes = node.copy(), 2 * (len(rows) + (not closed))
    if closed:
        table = distances[np.ix_(rows, rows)]
    else:
        table = distances[np.ix_([*rows, start], [*rows, end])]
        if start == NOBODY:
            table[-1] = 0
        else:
            homes[start] = nodes - 1
        if end == NOBODY:
            table[:, -1] = 0
        else:
            homes[end] = nodes - 2
        table[-1, -1] = 0
    numbering = _numbering(node, homes, nodes, [] if closed else [nodes - 2, nodes - 1], True)
    scale = _limit_and_scale(table, distances)
    return _graph(ONE_WAY, table, scale, nodes, nodes, NOBODY), numbering


def _graph(
    metric: int, table: np.ndarray, scale: float, nodes: int, anchors: int, hub: int
) -> Graph:
    return Graph(
        metric,
        frozen(table),  # A travel's table is read-only too, so `distance` is compiled once.
        scale,
        anchors,
        hub,
        penalty=np.zeros(nodes, np.int64),
        near=np.zeros((nodes, 0), np.uint32),
        near_cost=np.zeros((nodes, 0), np.int64),
        edges=np.zeros((0, 2), np.uint32),
    )


def _numbering(
    node: np.ndarray, homes: np.ndarray, nodes: int, closing: list[int], one_way: bool
) -> Numbering:
    """`homes` holds the node at which each stop is visited."""
    return Numbering(
        node,
        np.argsort(homes, kind="stable").astype(np.int32),
        np.bincount(homes + 1, minlength=nodes + 1).cumsum().astype(np.int32),
        np.array(closing, np.int32),
        one_way,
        one_to_one=not one_way and bool((node != NOBODY).all()),
    )


def _distinct(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of `rows` at each place, by coordinates, and that first one for each row."""
    order = np.lexsort(points[rows].T[::-1])
    new = np.diff(points[rows[order]], axis=0, prepend=np.nan).any(axis=1)
    firsts, twins = rows[order[new]], np.empty_like(rows)
    twins[order] = firsts[new.cumsum() - 1]
    return firsts, twins


def _by_region(points: np.ndarray) -> np.ndarray:
    if len(points) <= DENSE:
        return np.arange(len(points))
    from scipy.spatial import KDTree

    return KDTree(points, leafsize=2).indices


def _by_nearest(distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rows in the order of a nearest-neighbour tour."""
    order, left = rows.copy(), rows[1:]
    for i in range(1, len(order)):
        order[i] = left[distances[order[i - 1], left].argmin()]
        left = left[left != order[i]]
    return order


def _scale(metric: int, points: np.ndarray) -> float:
    """The unit follows the points' extent, unless a far point would leave the rest no digits."""
    steps = np.abs(np.diff(points, axis=0)).sum(axis=1)
    extent = np.ptp(points, axis=0).sum() + (metric in (EUC_2D, CEIL_2D, ATT))
    if metric == GEO:
        return _power_of_two(EXTENT_BITS, 20_040)
    unit = EARTH_RADIUS if metric == HAVERSINE else 1.0
    scale, steps = _power_of_two(EXTENT_BITS, unit * extent), unit * steps[steps > 0]
    if not len(steps):
        return scale
    short, tour = np.quantile(steps, 0.25), steps.sum() + len(steps) * (metric in (CEIL_2D, ATT))
    return max(scale, min(_power_of_two(STEP_BITS, short), _power_of_two(TOUR_BITS, 2 * tour)))


def _limit_and_scale(table: np.ndarray, given: np.ndarray) -> float:
    """Cut a table's huge distances down, since they would leave the others no digits.

    A road that does not exist then costs more than any tour of those that do. Return the scale.
    """
    count, missing = len(table), np.isinf(table)
    longest = table.max(where=~missing, initial=0.0)
    shortest = table.min(where=table > 0, initial=np.inf)
    if longest > HUGE * shortest:
        longest = min(longest, HUGE * max(shortest, _bottleneck(given)))
        np.minimum(table, longest, out=table)
    if missing.any():
        table[missing] = longest = count * longest or 1.0
    return _power_of_two(TOUR_BITS + 1 - count.bit_length(), longest)


def _power_of_two(bits: int, length: float) -> float:
    """The scale at which the cost of a length has so many bits."""
    return 2.0 ** min(1000, bits - math.frexp(length)[1])


def _bottleneck(distances: np.ndarray) -> float:
    """The longest edge of a minimum spanning tree. Every tour has a leg at least as long."""
    reach, left = np.full(len(distances), np.inf), np.ones(len(distances), bool)
    stop = reach[0] = 0
    for _ in range(len(distances) - 1):
        left[stop] = False
        np.minimum(reach, np.minimum(distances[stop], distances[:, stop]), out=reach, where=left)
        stop = np.flatnonzero(left)[reach[left].argmin()]
    return float(reach.max())
