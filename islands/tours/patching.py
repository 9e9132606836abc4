"""A tour that keeps to the roads, where so many are missing that local search finds none.

Each stop first gets a successor along a road, which covers the stops with cycles. A random walk
then exchanges successors along short alternating paths, and favours fewer cycles, until only one is
left. This is Karp's patching (1979), with Metropolis's rule to get out of dead ends. It ignores
lengths, but changes few legs of the tour that it starts from.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy, kernel
from islands.core.rng import Rng, below, unit
from islands.tours.splice import wrap
from islands.tours.travel import NOBODY, Travel, is_one_way

SPLIT = 0.2  # This is the chance of accepting one more cycle.
HOPS = 12  # An exchange starts within so many roads of a cycle.
#: The work after which the walk gives up, in stops and roads looked at.
WORK_PER_PAIR, LEAST_WORK, MOST_WORK = 100, 10**6, 3 * 10**8


class Roads(NamedTuple):
    """Stop i has roads to `to[first[i] : first[i + 1]]`. One more stop closes an open path."""

    first: np.ndarray
    to: np.ndarray
    two_way: bool

    @staticmethod
    def of(travel: Travel) -> "Roads":
        exists = np.isfinite(travel.table)
        if not travel.closed:
            exists = np.pad(exists, (0, 1))
            exists[-1, slice(None) if travel.start == NOBODY else travel.start] = True
            exists[slice(None) if travel.end == NOBODY else travel.end, -1] = True
        np.fill_diagonal(exists, False)
        stops = np.broadcast_to(np.arange(len(exists), dtype=np.int32), exists.shape)
        return Roads(np.r_[0, exists.sum(axis=1).cumsum()], stops[exists], not is_one_way(travel))


class _Cover(NamedTuple):
    successor: np.ndarray
    predecessor: np.ndarray
    accepted: np.ndarray  # The walk goes back to these successors when it rejects an exchange.
    order: np.ndarray  # Cycle c is `order[bounds[c] : bounds[c + 1]]`.
    bounds: np.ndarray
    queue: np.ndarray
    via: np.ndarray  # The search for a path reached each stop from this one, or from NOBODY.
    work_left: np.ndarray


def patch(roads: Roads, x: np.ndarray, rng: Rng) -> bool:
    """Reorder `x` so that every leg has a road. Return False, and leave it, if none was found."""
    n = len(roads.first) - 1
    cover = _Cover(*np.full((len(_Cover._fields), n + 1), NOBODY))
    stops = np.r_[x, len(x) : n]
    cover.successor[stops] = np.roll(stops, -1)
    cover.work_left[0] = min(LEAST_WORK + WORK_PER_PAIR * n * n, MOST_WORK)
    if found := _walk(roads, cover, rng):
        x[:] = cover.order[n - len(x) : n]
    return found


@kernel
def _walk(roads: Roads, cover: _Cover, rng: Rng) -> bool:
    (first, to, two_way), n = roads, len(roads.first) - 1
    successor, predecessor, accepted, order, bounds = cover[:5]
    if not _keep_to_roads(roads, cover, rng):
        return False
    copy(successor, accepted)
    cycles = _trace(cover, n)
    while cycles > 1 and cover.work_left[0] > 0:
        # Cycles are drawn alike, so that most of the effort goes to the small ones.
        cycle = below(rng, cycles)
        low, high = bounds[cycle], bounds[cycle + 1]
        if two_way and cycle and below(rng, 2):  # The first cycle holds a path's fixed ends.
            for stop in order[low:high]:
                successor[stop], predecessor[stop] = predecessor[stop], successor[stop]
                accepted[stop] = successor[stop]
        stop = order[low + below(rng, high - low)]
        for _ in range(below(rng, HOPS)):
            stop = predecessor[stop] if below(rng, 2) else to[_any_road(first, stop, rng)]
        road, old = _any_road(first, stop, rng), successor[stop]
        cover.work_left[0] -= HOPS + (high - low) * (two_way and cycle > 0)
        predecessor[old] = NOBODY
        if to[road] == old or not _augment(roads, cover, stop, road, road + 1, rng):
            predecessor[old] = stop
            continue
        before, cycles = cycles, _trace(cover, n)
        if unit(rng) < SPLIT ** float(cycles - before):
            copy(successor, accepted)
        else:
            copy(accepted, successor)
            cycles = _trace(cover, n)
    return cycles == 1


def _any_road(first: np.ndarray, stop: Any, rng: Rng) -> int:
    return first[stop] + below(rng, first[stop + 1] - first[stop])


def _keep_to_roads(roads: Roads, cover: _Cover, rng: Rng) -> bool:
    """Replace the legs that have no road. If that fails, no tour exists."""
    (first, to, _), n = roads, len(roads.first) - 1
    for stop in range(n):
        for road in range(first[stop], first[stop + 1]):
            if to[road] == cover.successor[stop]:
                cover.predecessor[to[road]] = stop
        if cover.predecessor[cover.successor[stop]] != stop:
            cover.successor[stop] = NOBODY
    for stop in range(n):
        stranded = cover.successor[stop] == NOBODY
        if stranded and not _augment(roads, cover, stop, first[stop], first[stop + 1], rng):
            return False
    return True


def _augment(roads: Roads, cover: _Cover, start: Any, low: Any, high: Any, rng: Rng) -> bool:
    """Give a stop one of the roads `low` to `high`, by a shortest augmenting path.

    Whoever led to that road's end takes another road, and so on, up to a stop that none leads to.
    """
    successor, predecessor, _, _, _, queue, via, work_left = cover
    stop, head, tail, free = start, 0, 0, NOBODY
    while True:
        turn = below(rng, max(1, high - low))
        for k in range(high - low):
            end = roads.to[low + wrap(k + turn, high - low)]
            if via[end] == NOBODY:
                via[end], queue[tail] = stop, end
                tail += 1
                free = end if predecessor[end] == NOBODY else free
        work_left[0] -= high - low
        if free != NOBODY or head == tail:
            break
        stop = predecessor[queue[head]]
        low, high, head = roads.first[stop], roads.first[stop + 1], head + 1
    end = free
    while end != NOBODY:
        stop, after = via[end], successor[via[end]]
        successor[stop], predecessor[end] = end, stop
        end = NOBODY if stop == start else after
    for end in queue[:tail]:
        via[end] = NOBODY
    return free != NOBODY


def _trace(cover: _Cover, n: int) -> int:
    """Fill in the cycles and the predecessors, from the last stop on. Return how many cycles."""
    successor, predecessor, _, order, bounds = cover[:5]
    for stop in range(n):
        predecessor[stop] = NOBODY
    cycles = filled = bounds[0] = 0
    for stop in range(n - 1, -1, -1):
        while predecessor[successor[stop]] == NOBODY:
            order[filled], predecessor[successor[stop]] = stop, stop
            stop, filled = successor[stop], filled + 1
        if filled > bounds[cycles]:
            cycles += 1
            bounds[cycles] = filled
    cover.work_left[0] -= n
    return cycles
