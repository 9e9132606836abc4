"""First tours: the greedy edge heuristic, with edges passed over at random for variety."""

from typing import Any

import numpy as np

from islands.compiling import inline, kernel
from islands.core.rng import Rng, below
from islands.tours.graph import ONE_WAY, Graph, cost
from islands.tours.splice import Tour

#: So many loose ends are compared on either side, since nodes are numbered by where they lie.
WINDOW = 48


@inline
def _link(links: np.ndarray, tail: np.ndarray, a: Any, b: Any) -> None:
    """Add an edge if it joins the ends of two different paths."""
    if links[a, 1] < 0 and links[b, 1] < 0 and tail[a] != b:
        links[a, int(links[a, 0] >= 0)] = b
        links[b, int(links[b, 0] >= 0)] = a
        far_a, far_b = tail[a], tail[b]
        tail[far_a], tail[far_b] = far_b, far_a


@kernel
def greedy_tour(graph: Graph, tour: Tour, work: np.ndarray, rng: Rng, skip: int) -> None:
    """Build a tour, putting off `skip` percent of the edges. `work` has four columns."""
    order, place = tour
    n, links, tail, nearest, loose = len(order), work[:, :2], work[:, 2], work[:, 3], place
    for node in range(n):
        links[node, 0], links[node, 1], tail[node], loose[node] = -1, -1, node, node
    for anchor in range(graph.anchors, graph.hub):
        _link(links, tail, np.uint32(anchor), np.uint32(graph.hub))
    one_way = graph.metric == ONE_WAY
    for arrival in range(0, n * one_way, 2):
        _link(links, tail, np.uint32(arrival), np.uint32(arrival + 1))
    for chance in (skip, 0):
        for i in range(len(graph.edges)):
            if below(rng, 100) >= chance:
                _link(links, tail, graph.edges[i, 0], graph.edges[i, 1])

    count = n
    while True:  # Join the loose ends that are each other's nearest.
        before, count = count, 0
        for node in loose[:before]:
            if links[node, 1] < 0:
                loose[count] = node
                count += 1
        if count == 2 and tail[loose[0]] == loose[1]:
            break
        for i in range(count):
            a, least = loose[i], np.iinfo(np.int64).max
            nearest[a] = a
            for b in loose[max(0, i - WINDOW) : min(count, i + WINDOW + 1)]:
                if b != a and b != tail[a] and ((a ^ b) & 1 or not one_way):
                    length = cost(graph, np.uint32(a), np.uint32(b))
                    if length < least:
                        least, nearest[a] = length, b
        for a in loose[:count]:
            if a < nearest[a] and nearest[nearest[a]] == a:
                _link(links, tail, np.uint32(a), np.uint32(nearest[a]))

    previous, node = -1, loose[0]
    for p in range(n):
        order[p], place[node] = node, p
        previous, node = node, links[node, int(links[node, 0] == previous)]
