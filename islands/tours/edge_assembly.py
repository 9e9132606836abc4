"""Edge assembly crossover with edge-entropy survival (Nagata and Kobayashi, 2013).

The edges in which tours A and B differ fall into AB-cycles, which alternate between the two. A
child is A with one cycle's A-edges swapped for its B-edges, and the subtours that this leaves
joined up. Of each brood, the child that saves most length for the diversity it costs replaces A.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import inline
from islands.core.rng import Rng, below
from islands.tours.graph import ONE_WAY, Graph, cost
from islands.tours.splice import (
    Splice,
    Tour,
    beside,
    commit,
    discard,
    join,
    span,
    trace_subtours,
    wrap,
)

#: Each node has so many counters. Two edges that share one only blur the entropy a little.
SLOTS = 32
REACH = 40  # Subtours are joined within this many places of a cut.
#: These are the early and late limits. A child with more is slow to mend and costs diversity.
MOST_SUBTOURS = 5, 12
FEW_CYCLES = 60

#: How many members have each edge, and what an edge adds to the entropy by that count.
Frequencies = tuple[np.ndarray, np.ndarray]


class Cycles(NamedTuple):
    """Scratch space for a mating."""

    #: For each node and parent, these are the far nodes of its edges that are in no cycle yet.
    unused: np.ndarray
    degree: np.ndarray  # This counts those edges.
    starts: np.ndarray
    path: np.ndarray
    #: For each node and parent, this is the index in `path` that leaves by that parent, or -1.
    seen: np.ndarray
    nodes: np.ndarray  # The cycles follow each other here, and each begins with an edge of A.
    bounds: np.ndarray
    gain: np.ndarray
    ends: np.ndarray
    chosen: np.ndarray  # The best child joins these pairs of ends.


def new_cycles(n: int) -> Cycles:
    return Cycles(
        unused=np.zeros((n, 2, 2), np.uint32),
        degree=np.zeros((n, 2), np.uint8),
        starts=np.zeros(n, np.uint32),
        path=np.zeros(2 * n + 1, np.uint32),
        seen=np.full((n, 2), -1, np.int32),
        nodes=np.zeros(2 * n, np.uint32),
        bounds=np.zeros(n + 1, np.int64),
        gain=np.zeros(n, np.int64),
        ends=np.zeros(2 * n, np.int64),
        chosen=np.zeros((2 * n, 2), np.int64),
    )


@inline
def _slot(a: int, b: int) -> np.uint64:
    """Where the population's count of an edge is kept."""
    low, high = np.int64(min(a, b)), np.int64(max(a, b))
    return np.uint64(low * SLOTS + (high & (SLOTS - 1)))


def count_edges(order: np.ndarray, counts: np.ndarray, change: int) -> None:
    """Add a tour to the edge counts, or with -1 take it out."""
    a = order[-1]
    for b in order:
        counts[_slot(a, b)] += change
        a = b


def _note_edges(order: np.ndarray, other: np.ndarray, cycles: Cycles, parent: int) -> int:
    """Note the edges of `order` that the tour with the places `other` lacks. Return how many."""
    n, count, starts = len(order), 0, cycles.starts
    before = np.int64(other[order[n - 1]])
    for p in range(n):
        here = np.int64(other[order[np.uint64(p)]])
        starts[np.uint64(count)] = p
        apart = abs(here - before)
        count += (apart != 1) & (apart != n - 1)
        before = here
    for i in range(count):
        a, b = order[starts[i]], order[np.int64(starts[i]) - 1]
        cycles.unused[a, parent, cycles.degree[a, parent]] = b
        cycles.unused[b, parent, cycles.degree[b, parent]] = a
        cycles.degree[a, parent] += 1
        cycles.degree[b, parent] += 1
        starts[i] = a
    return count


def _trace_cycles(cycles: Cycles, edges: Any, rng: Rng) -> int:
    """Split the noted edges into AB-cycles by random alternating walks. Return how many."""
    unused, degree, path, seen = cycles.unused, cycles.degree, cycles.path, cycles.seen
    count, filled, offset = 0, 0, below(rng, edges)
    for i in range(edges):
        a, top = cycles.starts[wrap(i + offset, edges)], 0
        while top or degree[a, 0]:
            parent = top & 1
            path[top], seen[a, parent] = a, top
            pick = below(rng, 2) if degree[a, parent] == 2 else 0
            b = unused[a, parent, pick]
            unused[a, parent, 0] = unused[a, parent, 1 - pick]
            if unused[b, parent, 0] == a:
                unused[b, parent, 0] = unused[b, parent, 1]
            degree[a, parent] -= 1
            degree[b, parent] -= 1
            a, top = b, top + 1
            first = seen[a, top & 1]
            if first >= 0:
                path[top] = a
                for j in range(first, top):
                    seen[path[j], j & 1] = -1
                    cycles.nodes[filled] = path[j + (first & 1)]
                    filled += 1
                count += 1
                cycles.bounds[count] = filled
                top = first
    return count


def _price_cycles(graph: Graph, cycles: Cycles, count: int) -> None:
    nodes = cycles.nodes
    for c in range(count):
        gain, before = 0, nodes[cycles.bounds[c + 1] - 1]
        for i in range(cycles.bounds[c], cycles.bounds[c + 1], 2):
            gain += cost(graph, nodes[i], nodes[i + 1]) - cost(graph, before, nodes[i])
            before = nodes[i + 1]
        cycles.gain[c] = gain


def _find_ends(tour: Tour, cycles: Cycles, c: int, splice: Splice) -> bool:
    """Fill in `ends` for cycle c. Return whether the child still has all its edges of A."""
    (order, place), first, nodes = tour, cycles.bounds[c], cycles.nodes
    for i in range(cycles.bounds[c + 1] - first):
        end, other = 2 * place[nodes[first + i]], nodes[first + (i ^ 1)]
        end += beside(order, end) != other
        if beside(order, end) != other or splice.is_cut[wrap((end - 1) >> 1, len(order))]:
            return False
        cycles.ends[i] = end
    return True


@inline
def _subtour_at(splice: Splice, p: int) -> int:
    low, size = 0, splice.length[0]
    while size > 1:
        half = size >> 1
        low = low + half if splice.cuts[np.uint64(low + half - 1)] < p else low
        size -= half
    return splice.subtour[0 if splice.cuts[low] < p else low]


def _cheapest_cycle(
    tour: Tour, cycles: Cycles, count: int, splice: Splice, subtour: int, limit: int
) -> tuple[int, int]:
    """Return the cheapest cycle under `limit` that leads out of a subtour, and its cost."""
    best = -1
    for c in range(count):
        if -cycles.gain[c] < limit:
            first, last, inside = cycles.bounds[c], cycles.bounds[c + 1], 0
            for i in range(first, last, 2):
                inside += 2 * (_subtour_at(splice, tour.place[cycles.nodes[i]]) == subtour)
            if 0 < inside < last - first and _find_ends(tour, cycles, c, splice):
                best, limit = c, -cycles.gain[c]
    return best, limit


def _join_subtour(graph: Graph, tour: Tour, splice: Splice, subtour: int, limit: int) -> int:
    """Join a subtour to another by the cheapest 2-exchange, if under `limit`. Return the lesser."""
    (order, place), mate, near = tour, splice.mate, graph.near
    n, best, best_a, best_c = len(order), limit, -1, -1
    for s in range(splice.length[0]):
        if splice.subtour[s] != subtour:
            continue
        first, size = span(splice, s)
        inside, wrapped = np.uint64(size), first + size - n
        for i in range(min(size, 2 * REACH)):
            p = wrap(first + (i if i < REACH else size + REACH - 1 - i), n)
            a = order[np.uint32(p)]
            b, cost_ab = (a, a), (0, 0)
            for k in range(near.shape[1]):
                c = near[a, k]
                q = place[c]
                # Most candidates are in a's own segment.
                if np.uint64(q - first) < inside or q < wrapped:
                    continue
                if b[0] == a:
                    b = order[mate[2 * p] >> 1], order[mate[2 * p + 1] >> 1]
                    cost_ab = cost(graph, a, b[0]), cost(graph, a, b[1])
                # One half of a better exchange costs under half the best, so look for that half.
                if 2 * (graph.near_cost[a, k] - max(cost_ab[0], cost_ab[1])) >= best:
                    break
                if _subtour_at(splice, q) == subtour:
                    continue
                for end_c in range(2 * q, 2 * q + 2):
                    d = order[mate[end_c] >> 1]
                    opened = graph.near_cost[a, k] - cost(graph, c, d)
                    for side in range(2):
                        total = opened + cost(graph, b[side], d) - cost_ab[side]
                        if total < best:
                            best, best_a, best_c = total, 2 * p + side, end_c
    if best < limit:
        end_b, end_d = np.int64(mate[best_a]), np.int64(mate[best_c])
        join(splice, np.int64(best_a), np.int64(best_c))
        join(splice, end_b, end_d)
    return best


def _recount(order: np.ndarray, splice: Splice, frequencies: Frequencies, apply: Any) -> float:
    """Return the entropy that the pending change loses. If `apply`, change the counts too."""
    (counts, entropies), loss = frequencies, 0.0
    for p in splice.cuts[: splice.length[0]]:
        left, right = 2 * p + 1, 2 * wrap(p + 1, len(order))
        mates = np.int64(splice.mate[left]), np.int64(splice.mate[right])
        for e, f, change in ((left, right, -1), (left, mates[0], 1), (right, mates[1], 1)):
            if change < 0 or e < f:
                slot = _slot(order[e >> 1], order[f >> 1])
                count = min(counts[slot], len(entropies) - 2)
                loss += entropies[count] - entropies[max(0, count + change)]
                counts[slot] += change * apply
    return loss


def mate(
    graph: Graph,
    tour: Tour,
    donor: Tour,
    cycles: Cycles,
    splice: Splice,
    frequencies: Frequencies,
    rng: Rng,
    brood: int,
    late: bool,
    member: bool,
) -> bool:
    """Give a tour edges of the donor, by one child of each brood. Return whether it changed.

    When `late`, subtours may also be joined by further cycles, which finds gains that no cycle
    brings alone. A tour that is no member of the population takes the shortest child.
    """
    n, edges, changed = len(tour.order), 0, False
    for parent in range(1, -1, -1):
        own, other = (donor, tour) if parent else (tour, donor)
        edges = _note_edges(own.order, other.place, cycles, parent)
    count = _trace_cycles(cycles, np.int64(edges), rng)
    _price_cycles(graph, cycles, count)
    # One-way, no cycle can turn a stretch round, so each leaves more subtours.
    most_subtours = MOST_SUBTOURS[int(late)] * (4 if graph.metric == ONE_WAY else 1)
    broods = (count + brood - 1) // brood
    for b in range(broods):
        best_score, joins = 0.0, 0
        for c in range(b * count // broods, (b + 1) * count // broods):
            gain, adding = cycles.gain[c], c
            while gain > 0:
                if adding >= 0:
                    if not _find_ends(tour, cycles, adding, splice):
                        gain = 0
                        break
                    size = cycles.bounds[adding + 1] - cycles.bounds[adding]
                    for i in range(0, size, 2):
                        join(splice, cycles.ends[i], cycles.ends[i - 1 if i else size - 1])
                subtours, subtour = trace_subtours(splice)
                if subtours == 1:
                    break
                if subtours > most_subtours:
                    gain = 0
                    break
                offered = count if late and count <= FEW_CYCLES else 0
                adding, limit = _cheapest_cycle(tour, cycles, offered, splice, subtour, gain)
                price = _join_subtour(graph, tour, splice, subtour, limit)
                gain, adding = gain - price, adding if price == limit else -1
            if gain > 0:
                loss = _recount(tour.order, splice, frequencies, np.bool_(False)) if member else 1.0
                if gain / max(loss, 1e-9) > best_score:
                    best_score, joins = gain / max(loss, 1e-9), 2 * splice.length[0]
                    for i in range(joins):
                        end = wrap(2 * splice.cuts[i >> 1] + 1 + (i & 1), 2 * n)
                        cycles.chosen[i, 0], cycles.chosen[i, 1] = end, splice.mate[end]
            discard(splice)
        if joins:
            for i in range(joins):
                join(splice, cycles.chosen[i, 0], cycles.chosen[i, 1])
            _recount(tour.order, splice, frequencies, member)
            commit(splice, tour)
            changed = True
    return changed
