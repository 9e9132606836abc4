"""Non-dominated sorting and crowding distances, as NSGA-II ranks by them (Deb and others, 2002).

Individuals are taken in lexicographic order, and each finds its front by bisection (Zhang, Tian,
Cheng and Jin, 2015). To ask a front whether it dominates one takes a single comparison with two
objectives. With three it is a walk down a radix priority search tree (McCreight, 1985), so a sort
takes n log² n steps. With more, it is a scan. Of equal scores, each dominates the next.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import copy, inline
from islands.compiling.packing import Scratch, by_reference
from islands.core.scores import COST
from islands.pareto.dominance import covers, violation_of

NONE = -1


@by_reference
class Sorting(NamedTuple):
    """Working space. All but `orders`, `spare`, `heads` and `ends` are indexed by slot."""

    fronts: np.ndarray  # It holds the number of each one's front, or NONE if it is infeasible.
    keys: np.ndarray
    orders: np.ndarray  # They list the feasible slots, sorted by each objective.
    spare: np.ndarray
    heads: np.ndarray  # Each front's list or tree starts here.
    nodes: np.ndarray  # Each has two children and a slot. A list uses the first child.
    heights: np.ndarray  # These ranks by the second objective are a tree's radix.
    ends: np.ndarray  # It holds the least and the greatest value in each front.

    @staticmethod
    def scratch(slots: int, objectives: int) -> "Sorting":
        def whole(*shape: int) -> Scratch:
            return Scratch(shape, np.int32)

        keys, ends = Scratch(slots, np.float64), Scratch((slots, 2), np.float64)
        lists = whole(objectives, slots), whole(slots), whole(slots), whole(slots, 3), whole(slots)
        return Sorting(whole(slots), keys, *lists, ends)  # type: ignore[arg-type]


def sort_by(keys: np.ndarray, slots: np.ndarray, spare: np.ndarray) -> None:
    """Sort slots by their keys, keeping equals in order: a merge sort without branches."""
    count, width = len(slots), 1
    source, target = slots, spare[:count]
    while width < count:
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            while (left < middle) & (right < end):
                a, b = np.uint32(source[np.uint32(left)]), np.uint32(source[np.uint32(right)])
                later = keys[b] < keys[a]
                target[np.uint32(left + right - middle)] = b if later else a
                left, right = left + 1 - later, right + later
            rest = left if left < middle else right
            for place in range(left + right - middle, end):
                target[np.uint32(place)] = source[np.uint32(rest)]
                rest += 1
        source, target, width = target, source, 2 * width
    for place in range(count):
        slots[place] = source[place]


def rank_by_fronts(scores: np.ndarray, slots: np.ndarray, work: Sorting) -> None:
    """Sort slots by front and then by falling crowding distance, and the infeasible last."""
    objectives, keys, count = len(work.orders), work.keys, 0
    order = work.orders[0]
    for slot in slots:
        work.fronts[slot] = NONE
        if violation_of(scores[slot], objectives) == 0:
            order[count] = slot
            count += 1
    order = order[:count]
    for j in range(objectives - 1, -1, -1):
        for slot in order:
            keys[slot] = scores[slot, COST + j]
        sort_by(keys, order, work.spare)
        if j:
            copy(order, work.orders[j])
    fronts = _number_fronts(scores, order, work)
    _measure_crowding(scores, count, fronts, work)
    for slot in slots:
        if work.fronts[slot] == NONE:
            keys[slot] = violation_of(scores[slot], objectives)
        else:
            keys[slot] = work.fronts[slot] - fronts + 1 / (2 + keys[slot])
    sort_by(keys, slots, work.spare)


@inline
def _number_fronts(scores: np.ndarray, order: np.ndarray, work: Sorting) -> int:
    objectives, heads, nodes, fronts = len(work.orders), work.heads, work.nodes, 0
    height, last = -1, math.nan
    for slot in work.orders[1, : len(order) if objectives == 3 else 0]:
        height, last = height + (scores[slot, COST + 1] != last), scores[slot, COST + 1]
        work.heights[slot] = height
    for slot in order:
        low, high = 0, fronts
        while low < high:
            middle = (low + high) >> 1
            node = heads[middle]
            if objectives == 2:
                dominated = scores[node, COST + 1] <= scores[slot, COST + 1]
            elif objectives == 3:
                dominated = _tree_covers(scores, node, slot, height + 1, nodes, work.heights)
            else:
                while node != NONE and not covers(scores[node], scores[slot], objectives):
                    node = nodes[node, 0]
                dominated = node != NONE
            low, high = (middle + 1, high) if dominated else (low, middle)
        work.fronts[slot], head = low, heads[low] if low < fronts else NONE
        fronts = max(fronts, low + 1)
        nodes[slot, 0], nodes[slot, 1], nodes[slot, 2] = NONE, NONE, slot
        if objectives == 3 and head != NONE:
            _tree_insert(scores, head, slot, height + 1, nodes, work.heights)
        else:
            heads[low], nodes[slot, 0] = slot, head
    return fronts


@inline
def _tree_covers(
    scores: np.ndarray, node: int, slot: int, high: int, nodes: np.ndarray, heights: np.ndarray
) -> bool:
    """Each node holds the least third cost below it, and halves the range of heights."""
    low, third = 0, scores[slot, COST + 2]
    while node != NONE and scores[nodes[node, 2], COST + 2] <= third:
        if heights[nodes[node, 2]] <= heights[slot]:
            return True
        middle, left = (low + high) >> 1, nodes[node, 0]
        if heights[slot] < middle:
            node, high = left, middle
        elif left != NONE and scores[nodes[left, 2], COST + 2] <= third:
            return True
        else:
            node, low = nodes[node, 1], middle
    return False


@inline
def _tree_insert(
    scores: np.ndarray, node: int, slot: int, high: int, nodes: np.ndarray, heights: np.ndarray
) -> None:
    low, carried = 0, slot
    while True:
        if scores[carried, COST + 2] < scores[nodes[node, 2], COST + 2]:
            carried, nodes[node, 2] = nodes[node, 2], carried
        if high - low == 1:  # The two have one height, so the node's covers the other.
            return
        middle = (low + high) >> 1
        side = np.int64(heights[carried] >= middle)
        low, high = (middle, high) if side else (low, middle)
        if nodes[node, side] == NONE:
            nodes[node, side], nodes[slot, 2] = slot, carried
            return
        node = nodes[node, side]


@inline
def _measure_crowding(scores: np.ndarray, count: int, fronts: int, work: Sorting) -> None:
    """Put in `keys` the sides of the box between each one's neighbours in its front."""
    keys, ends, previous = work.keys, work.ends, work.heads
    for slot in work.orders[0, :count]:
        keys[slot] = 0.0
    for j in range(len(work.orders)):
        order = work.orders[j, :count]
        for front in range(fronts):
            previous[front] = NONE
        for slot in order:
            ends[work.fronts[slot], 1] = scores[slot, COST + j]
        for slot in order:
            front, value = work.fronts[slot], scores[slot, COST + j]
            before, previous[front] = previous[front], slot
            if before == NONE:
                ends[front, 0], keys[slot] = value, math.inf
            elif value > scores[before, COST + j]:
                gap = (value - scores[before, COST + j]) / (ends[front, 1] - ends[front, 0])
                keys[before] += gap
                keys[slot] += gap
        for front in range(fronts):
            keys[previous[front]] = math.inf
