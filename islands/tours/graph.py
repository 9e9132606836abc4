"""Any travel as a closed tour of nodes with integer costs, and the way back to genomes.

Coinciding points are one node, and nodes are numbered by where they lie, which keeps a move's
memory together. An open path is a tour through one more node, the hub, which is equally near to
all others. Its fixed start and end are nodes too, tied to the hub by edges that no move can afford
to remove.

With one-way distances a stop is two nodes, its arrival and its departure, tied in the same way
(Jonker and Volgenant, 1983). Only a departure and an arrival are ever joined, so no move can turn
a stretch of the tour round.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import inline, kernel
from islands.tours.splice import Tour
from islands.tours.travel import METRICS, NOBODY, distance

FORCED = -(2**60)  # This is the cost of a tie, an edge that every tour must have.
DENSE = 500  # Up to this many nodes, looking at all pairs is quicker than importing SciPy.
ONE_WAY = len(METRICS)  # In this metric, stop i is the nodes 2i and 2i + 1.


class Graph(NamedTuple):
    """Costs are integers, so that gains add up exactly and a search cannot go round in circles."""

    metric: int
    #: It is as in `Travel`, with a row for each node, or for each stop if ONE_WAY.
    table: np.ndarray
    scale: float  # This is the cost of a unit of distance, a power of two.
    anchors: int  # The nodes from this one up to the hub are a path's fixed ends.
    hub: int  # It is the last node, or NOBODY.
    #: It is added to a node's edges. Every tour pays it twice, so none is favoured.
    penalty: np.ndarray
    near: np.ndarray  # Each row holds the candidates for a node's neighbours, cheapest first.
    near_cost: np.ndarray
    edges: np.ndarray  # First tours are made of these pairs of nodes, cheapest first.


class Numbering(NamedTuple):
    """How nodes stand for a genome's points."""

    #: This is each point's node. Fixed ends, and all but one of coinciding points, have NOBODY.
    node: np.ndarray
    points: np.ndarray  # The points are listed node after node.
    first: np.ndarray  # Each node's points begin at this index.
    closing: np.ndarray  # These nodes lead from a path's last point back to its first.
    one_way: bool  # Each point's node is followed by its departure.
    one_to_one: bool  # Node i is simply `points[i]`, up to those of `closing`.


@inline
def cost(graph: Graph, i: Any, j: Any) -> int:
    """The cost of the edge between two nodes, given as uint32, with their penalties."""
    penalties = graph.penalty[i] + graph.penalty[j]
    if graph.metric == ONE_WAY:
        if i ^ j == 1:
            return FORCED
        departure, arrival = (i, j) if i & 1 else (j, i)
        length = graph.table[np.uint32(departure >> 1), np.uint32(arrival >> 1)]
    elif i == graph.hub or j == graph.hub:
        return FORCED if i >= graph.anchors and j >= graph.anchors else penalties
    else:
        length = distance(graph.metric, graph.table, i, j)
    return np.int64(length * graph.scale + 0.5) + penalties


def costs(graph: Graph, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The costs of the edges from the nodes `a` to the nodes `b`."""
    out = np.empty(len(a), np.int64)
    _fill_costs(graph, a.astype(np.uint32), b.astype(np.uint32), out)
    return out


@kernel
def _fill_costs(graph: Graph, a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = cost(graph, a[i], b[i])


class Spacing(NamedTuple):
    """How the nodes lie, judged by the candidates of a sample."""

    #: This is the median distance to a candidate, or infinite if that is 0 or there are none.
    usual: float
    regular: bool  # Many nodes have two equally near neighbours, as holes in rows have.

    @staticmethod
    def of(graph: Graph) -> "Spacing":
        if graph.near.shape[1] < 2:
            return Spacing(np.inf, False)
        sample = slice(None, None, len(graph.near) // 1000 + 1)
        penalties = graph.penalty[graph.near[sample]] + graph.penalty[sample, None]
        lengths = np.sort(graph.near_cost[sample] - penalties)
        tied = (np.diff(lengths[:, :3]) <= lengths[:, :1] >> 10).any(axis=1)
        return Spacing(float(np.median(lengths)) / graph.scale or np.inf, tied.mean() > 0.25)


def decode(numbering: Numbering, x: np.ndarray, tour: Tour) -> None:
    """Fill in the tour of nodes that the genome `x` stands for."""
    (order, place), p = tour, 0
    for point in x:
        node = numbering.node[np.uint32(point)]
        if node != NOBODY:
            order[np.uint64(p)], place[np.uint32(node)] = node, p
            p += 1
            if numbering.one_way:
                order[p], place[node + 1] = node + 1, p
                p += 1
    for node in numbering.closing:
        order[p], place[node] = node, p
        p += 1


def encode(numbering: Numbering, tour: Tour, x: np.ndarray) -> None:
    """Write a tour as a genome. Wherever it starts and whichever way it runs, it is the same."""
    (order, place), (node_of, points, first, closing, one_way, one_to_one) = tour, numbering
    n = len(order)
    p = np.int64(place[n - 1 if len(closing) else node_of[0]])
    behind, ahead = order[p - 1], order[(p + 1) % n]
    forward = ahead == node_of[0] + 1 if one_way else ahead < behind
    if len(closing) > 1:
        forward = behind == closing[0] if closing[-1] == n - 1 else ahead == closing[-1]
    step, filled = 1 if forward else n - 1, 0
    for _ in range(n):
        node = order[np.uint64(p)]
        if one_to_one and node < len(x):
            x[np.uint64(filled)] = points[node]
            filled += 1
        else:
            for i in range(first[node], first[node + 1]):
                x[filled] = points[i]
                filled += 1
        p = p + step - n if p + step >= n else p + step
