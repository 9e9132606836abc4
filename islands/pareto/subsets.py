"""Choosing a few points of a front that dominate as much as they can."""

import heapq

import numpy as np

from islands.compiling import kernel
from islands.core.scores import COST
from islands.pareto.elite import MARGIN, Elite, challenge, reframe
from islands.pareto.indicators import scaled

PASSES = 10  # With three objectives, every point is offered up to this many times.
# With more objectives, volumes are estimated along directions; a large front has fewer, to fit.
DIRECTIONS, MOST_CELLS = 8192, 10_000_000


def fittest(costs: np.ndarray, size: int) -> np.ndarray:
    """Return the rows of `size` of these costs, which should dominate none of each other."""
    if len(costs) <= size:
        return np.arange(len(costs))
    points = scaled(costs)
    if costs.shape[1] == 2:
        order, chosen = np.argsort(points[:, 0]), np.zeros(size, int)
        gains = np.ascontiguousarray(1 + MARGIN - points[order].T)
        links, hull = np.zeros((size, len(costs)), np.int32), np.zeros(len(costs), np.int32)
        _staircase(gains[0], gains[1], np.zeros((2, len(costs))), links, hull, chosen)
        return np.sort(order[chosen])
    if costs.shape[1] > 3:
        return _greedily(points, size)
    elite = Elite.empty(np.zeros(size + 1, np.int32), costs.shape[1])
    scores = np.pad(points, ((0, 0), (COST, 0)))
    rows = np.random.default_rng(0).permutation(len(costs)).astype(np.int32)
    for _ in range(PASSES):
        if not _exchange(elite, np.ascontiguousarray(scores), rows):
            break
    return np.sort(elite.rows[: elite.filled[0]])


def _greedily(points: np.ndarray, size: int) -> np.ndarray:
    """Add what adds most, by its reach from the reference point (Deng and Zhang, 2019)."""
    count, objectives = points.shape
    shape = objectives, min(DIRECTIONS, max(256, MOST_CELLS // count))
    directions = np.abs(np.random.default_rng(0).normal(size=shape))
    directions /= np.linalg.norm(directions, axis=0)
    volumes = np.full((count, shape[1]), np.inf, np.float32)
    boxes = (1 + MARGIN - points.T).astype("f4")
    for sides, along in zip(boxes, directions.astype("f4"), strict=True):
        np.minimum(volumes, sides[:, None] / along, out=volumes)
    volumes **= objectives
    covered, chosen = np.zeros(shape[1], np.float32), list[int]()
    queue = [(-np.inf, row) for row in range(count)]  # Gains only fall, so old ones are bounds.
    while len(chosen) < size:
        row = heapq.heappop(queue)[1]
        entry = -np.maximum(volumes[row] - covered, 0).sum(), row
        if entry <= queue[0]:
            chosen.append(row)
            np.maximum(covered, volumes[row], out=covered)
        else:
            heapq.heappush(queue, entry)
    return np.sort(chosen)


@kernel
def _exchange(elite: Elite, scores: np.ndarray, rows: np.ndarray) -> bool:
    """Offer every row to the elite, and return whether any got in."""
    changed = False
    reframe(elite, scores, rows)
    for row in rows:
        elite.rows[elite.filled[0]] = row
        changed |= challenge(elite, scores[row])[0] >= 0
    return changed


@kernel
def _staircase(
    widths: np.ndarray,
    heights: np.ndarray,
    areas: np.ndarray,
    links: np.ndarray,
    hull: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Choose the rectangles with the greatest union (Bringmann, Friedrich and Klitzke, 2014).

    Widths fall and heights rise. After each step, `area[i]` is the most that a staircase which
    ends with rectangle `i` can cover. Its best predecessor lies on an upper hull.
    """
    count = len(widths)
    for i in range(count):
        areas[0, i] = widths[i] * heights[i]
    for step in range(1, len(chosen)):
        before, area, first, end = areas[1 - step % 2], areas[step % 2], 0, 0
        for i in range(step, count):
            while end - first > 1:
                a, b = hull[end - 2], hull[end - 1]
                rise = (before[b] - before[a]) * (heights[i - 1] - heights[a])
                if rise > (before[i - 1] - before[a]) * (heights[b] - heights[a]):
                    break
                end -= 1
            hull[end], end = i - 1, end + 1
            while end - first > 1:
                a, b = hull[first], hull[first + 1]
                if before[b] - before[a] < widths[i] * (heights[b] - heights[a]):
                    break
                first += 1
            links[step, i] = hull[first]
            area[i] = before[hull[first]] + widths[i] * (heights[i] - heights[hull[first]])
    area, last = areas[1 - len(chosen) % 2], count - 1
    for i in range(len(chosen) - 1, count):
        last = i if area[i] > area[last] else last
    for step in range(len(chosen) - 1, -1, -1):
        chosen[step], last = last, links[step, last]
