"""Choosing the few edges at each node that moves may add."""

import numpy as np

from islands.compiling import kernel
from islands.tours.assignment import cheapest_assignment
from islands.tours.graph import DENSE, FORCED, ONE_WAY, Graph, costs
from islands.tours.one_tree import alphas, ascending, lower_bound, penalties
from islands.tours.travel import GEO, HAVERSINE, MATRIX, NOBODY, unit_vectors

WIDTH = 8  # Each node has so many candidates.
NARROW, WIDE = 4, 14  # Rough first tours use fewer, and fine kicks use more.
BY_ALPHA_ALONE = 5  # The others lead in new directions, or a dense row would see only itself.
DIRECTIONS = 6
WIDEST_GAP = 2**10  # The triangulation sees no gap wider than so many neighbourhoods.

Edges = tuple[np.ndarray, np.ndarray]


def with_candidates(graph: Graph) -> Graph:
    """Return the graph with its penalties, candidates and edges filled in."""
    n, one_way = len(graph.penalty), graph.metric == ONE_WAY
    if one_way:
        a, b, outward, penalty = _priced_one_way(graph)
    else:
        a, b, outward = _pool(graph, *_neighbours(graph, WIDTH))
        penalty = penalties(a, b, costs(graph, a, b), n)
    weight = costs(graph._replace(penalty=penalty), a, b)
    by_weight = ascending(weight)
    by_weight = by_weight[weight[by_weight] != FORCED] if one_way else by_weight
    by_alpha = by_weight[ascending(alphas(a, b, weight, n)[by_weight])]

    width, filled = min(WIDTH, (n // 2 if one_way else n) - 1), np.zeros(n, np.int64)
    near, near_cost = np.zeros((n, width), np.uint32), np.zeros((n, width), np.int64)
    passes = (by_alpha, BY_ALPHA_ALONE), (by_alpha[outward[by_alpha]], width), (by_alpha, width)
    for edges, most in passes:
        _add_candidates(
            a[edges], b[edges], weight[edges], min(most, width), filled, near, near_cost
        )
    edges = np.stack([a[by_weight], b[by_weight]], axis=1)
    return graph._replace(penalty=penalty, near=near, near_cost=near_cost, edges=edges)


def with_nearest(graph: Graph) -> Graph:
    """Return a small symmetric graph whose candidates are simply each node's nearest."""
    n = len(graph.penalty)
    a, b = np.triu_indices(n, 1)
    weight = costs(graph, a, b)
    edges = ascending(weight)
    a, b = a[edges].astype(np.uint32), b[edges].astype(np.uint32)
    near, near_cost = np.zeros((n, WIDTH), np.uint32), np.zeros((n, WIDTH), np.int64)
    _add_candidates(a, b, weight[edges], WIDTH, np.zeros(n, np.int64), near, near_cost)
    return graph._replace(near=near, near_cost=near_cost, edges=np.stack([a, b], axis=1))


def with_every_edge(graph: Graph) -> Graph:
    """Return a small symmetric graph in which all other nodes are candidates."""
    n = len(graph.penalty)
    a, b = np.indices((n, n), np.uint32).reshape(2, -1)
    weight = np.where(a == b, -FORCED, costs(graph, a, b))
    near = weight.reshape(n, n).argsort(axis=1, kind="stable")[:, :-1]
    edges = weight.argsort(kind="stable")[:-n]
    return graph._replace(
        near=near.astype(np.uint32, order="C"),
        near_cost=np.take_along_axis(weight.reshape(n, n), near, axis=1),
        edges=np.stack([a[edges], b[edges]], axis=1),
    )


def narrowed(graph: Graph) -> Graph:
    """Return the graph with only the cheapest of its candidates."""
    near, near_cost = graph.near[:, :NARROW].copy(), graph.near_cost[:, :NARROW].copy()
    return graph._replace(near=near, near_cost=near_cost)


def widened(graph: Graph) -> Graph:
    """Return the graph with more candidates. Between rows of holes, many edges are as good."""
    n, width = graph.near.shape
    if graph.metric == ONE_WAY:
        a, b = np.ascontiguousarray(graph.edges.T)
    else:
        a, b, _ = _pool(graph, *_neighbours(graph._replace(penalty=0 * graph.penalty), WIDE))
    weight = costs(graph, a, b)
    edges, more = ascending(weight), ((0, 0), (0, WIDE - WIDTH))
    near = np.pad(graph.near, more, mode="edge")
    # The padding stays where a node has too few edges, and is too dear to be chosen.
    near_cost = np.pad(graph.near_cost, more, constant_values=-FORCED)
    _add_candidates(
        a[edges], b[edges], weight[edges], near.shape[1], np.full(n, width), near, near_cost
    )
    return graph._replace(near=near, near_cost=near_cost)


def _priced_one_way(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the pool, with the cheapest assignment first, and the penalties that bound best."""
    n, stops = len(graph.penalty), np.arange(len(graph.table))
    whole = (graph.table * graph.scale + 0.5).astype(np.int64)
    successor, leaving, arriving = cheapest_assignment(whole)
    whole -= leaving[:, None]
    whole -= arriving
    # Of equal roads, each stop prefers others, or a few stops would be the candidates of all.
    reduced = (stops - successor[:, None]) % len(stops) / len(stops) + whole
    neighbours = (
        (2 * np.r_[a, d] + 1, 2 * np.r_[b, c])
        for (a, b), (c, d) in zip(_from_all_pairs(reduced), _from_all_pairs(reduced.T), strict=True)
    )
    a, b, outward = _pool(graph, *neighbours)
    departure, arrival = np.where(a & 1, a, b) >> 1, np.where(a & 1, b, a) >> 1
    order = np.argsort(reduced[departure, arrival], kind="stable")
    a, b, outward = a[order], b[order], outward[order]
    prices = -np.column_stack([arriving, leaving]).ravel()
    weight = costs(graph._replace(penalty=prices), a, b)
    choices = np.zeros(n, np.int64), penalties(a, b, weight, n, tied=True)
    return a, b, outward, prices + max(choices, key=lambda more: lower_bound(a, b, weight, more))


def _neighbours(graph: Graph, count: int) -> tuple[Edges, Edges]:
    """Return each node's edges to its nearest in several directions, and to its nearest of all."""
    nodes = np.arange(len(graph.table))
    if graph.metric == MATRIX:
        return _from_all_pairs(graph.table, count)
    if len(nodes) > DENSE:
        return _from_coordinates(graph, count)
    pairs = costs(graph, nodes.repeat(len(nodes)), np.tile(nodes, len(nodes)))
    return _from_all_pairs(pairs.reshape(len(nodes), -1).astype(float), count)


def _pool(
    graph: Graph, outward: Edges, nearest: Edges
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return edges a < b, and which of them are `outward`."""
    n = len(graph.penalty)
    nodes = np.arange(n - (graph.hub != NOBODY))
    # The last group makes sure that the pool is connected.
    groups = [outward, nearest, (nodes[:-1], nodes[1:])]
    if graph.hub != NOBODY:
        groups.append((nodes, np.full_like(nodes, graph.hub)))
    a, b = (np.concatenate(ends).astype(np.int64) for ends in zip(*groups, strict=True))
    keys = 2 * (np.minimum(a, b) * n + np.maximum(a, b))
    keys[len(outward[0]) :] += 1
    keys = np.sort(keys[a != b])
    keys = keys[np.diff(keys >> 1, prepend=-1) > 0]
    a, b = np.divmod(keys >> 1, n)
    return a.astype(np.uint32), b.astype(np.uint32), keys & 1 == 0


def _from_all_pairs(distances: np.ndarray, count: int = WIDTH) -> tuple[Edges, Edges]:
    n = len(distances)
    nodes, count = np.arange(n), min(count, n - 1)
    outward, nearest = np.empty((n, DIRECTIONS), np.int64), np.empty((n, count), np.int64)
    for rows in np.array_split(nodes, n // 64 + 1):
        left, each = distances[rows], np.arange(len(rows))
        left[each, rows] = np.inf
        limit = np.partition(left, count - 1)[:, count - 1 : count]
        # Ties go to the lower number, which argpartition would leave to the processor.
        ranks = (left >= limit).view(np.int8) + (left > limit)
        nearest[rows] = np.argsort(ranks, kind="stable")[:, :count]
        # Each is the nearest that lies behind none taken so far.
        for direction in range(DIRECTIONS):
            outward[rows, direction] = taken = left.argmin(axis=1)
            left[distances[taken] < left] = np.inf
            left[each, taken] = np.inf
    return (nodes.repeat(DIRECTIONS), outward.ravel()), (nodes.repeat(count), nearest.ravel())


def _from_coordinates(graph: Graph, count: int) -> tuple[Edges, Edges]:
    from scipy.spatial import Delaunay, KDTree

    places = unit_vectors(*graph.table.T) if graph.metric == GEO else graph.table
    points = _centred(places)
    nearest = KDTree(points).query(points, count + 1)[1]
    widest = WIDEST_GAP * np.median(np.abs(places[nearest[:, -1]] - places).sum(axis=1))
    flat = _stereographic(places) if graph.metric in (GEO, HAVERSINE) else places
    flat = _centred(np.column_stack([_closed_up(x, widest) for x in flat.T]))
    # With QJ, the points may all lie in a line.
    triangles = Delaunay(flat, qhull_options="QJ Qbb").simplices
    return (
        (triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()),
        (np.arange(len(points)).repeat(count + 1), nearest.ravel()),
    )


def _centred(points: np.ndarray) -> np.ndarray:
    points = points - points.mean(axis=0)
    return points / np.abs(points).max()


def _stereographic(places: np.ndarray) -> np.ndarray:
    """Map the sphere onto a plane in a way that keeps circles, and so the Delaunay triangles."""
    mean = places.mean(axis=0)
    axis = np.abs(mean).argmax()
    height = places[:, axis] * np.copysign(1, mean[axis])
    return 2 * np.delete(places, axis, axis=1) / np.maximum(1 + height, 1e-12)[:, None]


def _closed_up(x: np.ndarray, widest: float) -> np.ndarray:
    """Narrow the huge gaps along an axis. One far point would leave the rest a mere blur."""
    values, place = np.unique(x, return_inverse=True)
    gaps = np.diff(values, prepend=values[0])
    return x if gaps.max() <= widest else np.minimum(gaps, widest).cumsum()[place]


@kernel
def _add_candidates(
    a: np.ndarray,
    b: np.ndarray,
    weight: np.ndarray,
    most: int,
    filled: np.ndarray,
    near: np.ndarray,
    near_cost: np.ndarray,
) -> None:
    """Give each node the first new edges that touch it, up to `most`, kept in order of weight."""
    for edge in range(len(weight)):
        for node, other in ((a[edge], b[edge]), (b[edge], a[edge])):
            k = filled[node]
            wanted = k < most
            for j in range(k):
                wanted &= near[node, j] != other
            if wanted:
                filled[node] += 1
                while k and near_cost[node, k - 1] > weight[edge]:
                    near[node, k], near_cost[node, k] = near[node, k - 1], near_cost[node, k - 1]
                    k -= 1
                near[node, k], near_cost[node, k] = other, weight[edge]
