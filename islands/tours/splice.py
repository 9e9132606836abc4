"""Exchanging any number of a tour's edges: describe the change, look at it, then make it.

Each place p in a tour has two ends: 2p faces the place before it and 2p + 1 the place after.
A change joins ends anew, which cuts the tour into segments that may form several subtours. Only
`commit` touches the tour, so a move that is turned down costs nothing that grows with the tour.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import inline


class Tour(NamedTuple):
    order: np.ndarray  # The nodes are visited in this order.
    place: np.ndarray  # This is each node's index in `order`.


def new_tour(n: int) -> Tour:
    return Tour(np.zeros(n, np.uint32), np.zeros(n, np.int32))


class Splice(NamedTuple):
    """A pending change. Scratch space: it is empty between moves."""

    length: np.ndarray  # Its one number counts the cuts.
    mate: np.ndarray  # Each end is joined to this one.
    is_cut: np.ndarray  # It says for each place whether the edge after it is cut.
    cuts: np.ndarray  # These are those places. Once they are sorted, segment s ends at cuts[s].
    segment: np.ndarray  # Each end beside a cut belongs to this segment.
    subtour: np.ndarray  # Each segment belongs to this subtour.
    route: np.ndarray  # The segments are entered by these ends, subtour by subtour.
    buffer: np.ndarray
    written: np.ndarray  # Commits have changed this range of places.


def new_splice(n: int) -> Splice:
    mate = (((np.arange(2 * n) - 1) ^ 1) + 1) % (2 * n)
    return Splice(
        length=np.zeros(1, np.int64),
        mate=mate.astype(np.uint32),
        is_cut=np.zeros(n, np.bool_),
        cuts=np.zeros(n, np.int32),
        segment=np.zeros(2 * n, np.int32),
        subtour=np.zeros(n, np.int32),
        route=np.zeros(n, np.int32),
        buffer=np.zeros(n, np.uint32),
        written=np.zeros(2, np.int64),
    )


@inline
def wrap(p: int, n: int) -> int:
    """p modulo n, for p from -n to 2n - 1."""
    return p + n if p < 0 else (p - n if p >= n else p)


@inline
def beside(order: np.ndarray, end: int) -> int:
    """The node that an end faces in the unchanged tour."""
    return order[np.uint32(wrap((end >> 1) + 2 * (end & 1) - 1, len(order)))]


def join(splice: Splice, e: Any, f: Any) -> None:
    """Join two ends. Their former mates must be joined to something too."""
    for end in (e, f):
        p = wrap((end - 1) >> 1, len(splice.cuts))
        if not splice.is_cut[p]:
            splice.is_cut[p] = True
            splice.cuts[splice.length[0]] = p
            splice.length[0] += 1
    splice.mate[e], splice.mate[f] = f, e


def discard(splice: Splice) -> None:
    """Forget the pending change."""
    for s in range(splice.length[0]):
        p = splice.cuts[s]
        e, f = 2 * p + 1, 2 * wrap(p + 1, len(splice.cuts))
        splice.mate[e], splice.mate[f] = f, e
        splice.is_cut[p] = False
    splice.length[0] = 0


@inline
def span(splice: Splice, s: Any) -> tuple[int, int]:
    """A segment's first place and its size. Segment 0 may run over the end of the array."""
    cuts, n = splice.cuts, len(splice.cuts)
    before = cuts[s - 1] if s else cuts[splice.length[0] - 1] - n
    return wrap(before + 1, n), cuts[s] - before


def trace_subtours(splice: Splice) -> tuple[int, int]:
    """Fill in `subtour` and `route`. Return how many subtours there are, and the smallest."""
    cuts, count, n = splice.cuts, splice.length[0], len(splice.cuts)
    gap = count
    while gap > 1:  # Shell sort suits both a handful of cuts, as is usual, and thousands.
        gap = gap // 5 + 1 if gap > 20 else 1
        for i in range(gap, count):
            p, j = cuts[i], i
            while j >= gap and cuts[j - gap] > p:
                cuts[j] = cuts[j - gap]
                j -= gap
            cuts[j] = p
    for s in range(count):
        splice.segment[2 * cuts[s] + 1] = s
        splice.segment[2 * wrap(cuts[s] + 1, n)] = wrap(s + 1, count)
        splice.subtour[s] = -1
    subtours, steps, smallest, least = 0, 0, 0, n + 1
    for start in range(count):
        s, end, nodes = start, 2 * cuts[start] + 1, 0
        while splice.subtour[s] < 0:
            splice.subtour[s] = subtours
            splice.route[steps] = end
            steps += 1
            first, size = span(splice, s)
            nodes += size
            end = np.int64(splice.mate[2 * first if end & 1 else 2 * cuts[s] + 1])
            s = splice.segment[end]
        if nodes:
            if nodes < least:
                smallest, least = subtours, nodes
            subtours += 1
    return subtours, smallest


def commit(splice: Splice, tour: Tour) -> None:
    """Make a change that leaves one subtour. Its longest segment stays where it is."""
    trace_subtours(splice)
    count, order, buffer = splice.length[0], tour.order, splice.buffer
    n, kept, longest, filled = len(order), 0, 0, 0
    for i in range(count):
        size = span(splice, np.int64(splice.segment[splice.route[i]]))[1]
        if size > longest:
            kept, longest = i, size
    backwards = splice.route[kept] & 1
    for i in range(1, count):
        end = splice.route[wrap(kept - i if backwards else kept + i, count)]
        first, size = span(splice, np.int64(splice.segment[end]))
        head = min(size, n - first)
        for source, offset, length in ((first, 0, head), (0, head, size - head)):
            if end & 1 == backwards:
                for k in range(length):
                    buffer[np.uint64(filled + offset + k)] = order[np.uint64(source + k)]
            else:
                last = filled + size - 1 - offset
                for k in range(length):
                    buffer[np.uint64(last - k)] = order[np.uint64(source + k)]
        filled += size
    first = wrap(splice.cuts[splice.segment[splice.route[kept]]] + 1, n)
    head = min(filled, n - first)
    write(buffer[:head], tour, first)
    write(buffer[head:filled], tour, wrap(first + head, n))
    splice.written[0] = min(splice.written[0], first if head == filled else 0)
    splice.written[1] = max(splice.written[1], first + head)
    discard(splice)


def write(nodes: np.ndarray, tour: Tour, first: int) -> None:
    """Put nodes in a tour's places from `first` on."""
    order, place = tour
    for i in range(len(nodes)):
        order[np.uint64(first + i)], place[nodes[i]] = nodes[i], first + i
