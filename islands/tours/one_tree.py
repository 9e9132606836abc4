"""Held and Karp's 1-trees (1971) and Helsgaun's alpha-nearness (2000), on a sparse pool of edges.

A 1-tree is a spanning tree of all nodes but the last, plus that node's two cheapest edges. Node
penalties push the cheapest 1-tree towards being a tour, and an edge's alpha is what it then costs
to force the edge into that tree. Edges are given as their nodes `a` < `b` and their weights.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import inline, kernel

STEPS = np.geomspace(0.2, 0.003, 50)
MOMENTUM = 0.7
#: Gaps count as at most so many usual edges, or the penalties would drown the weights.
WIDEST_GAP = 2**10


class Tree(NamedTuple):
    """The cheapest 1-tree, as the union-find forest that Kruskal's algorithm leaves."""

    parent: np.ndarray
    joined_at: np.ndarray  # A node's cluster joined its parent's at this weight.
    merged: np.ndarray  # The nodes joined in this order.
    degree: np.ndarray


def penalties(
    a: np.ndarray, b: np.ndarray, weight: np.ndarray, n: int, tied: bool = False
) -> np.ndarray:
    """Return the nodes' penalties, found by subgradient ascent.

    Whole clusters take steps too, each sized by the gap around it. Nodes on their own would need
    thousands of steps to price the long edges of a clustered board. Nodes that are `tied` in pairs
    have no gap around them, and are given a usual one.
    """
    penalty, push = np.zeros(n), np.zeros(n)
    tree = _cheapest(a, b, weight, n)
    gaps = tree.joined_at[tree.merged]
    usual = int(np.median(gaps[gaps > 0] if (gaps > 0).any() else 0))
    clusters = tree._replace(
        joined_at=tree.joined_at.clip(0, min(WIDEST_GAP * usual, 2**62)) + tied * usual
    )
    for step in STEPS:
        shift = np.zeros(n)
        _cluster_steps(clusters, tree.degree - 2, np.zeros(n), np.zeros((n, 2)), shift)
        push = MOMENTUM * push + shift
        penalty += step * push
        whole = penalty.astype(np.int64)
        tree = _cheapest(a, b, weight + whole.take(a) + whole.take(b), n)
    whole[-1] = whole[-2]  # The tree is the same for any value, so take a neighbour's.
    return whole


def lower_bound(a: np.ndarray, b: np.ndarray, weight: np.ndarray, penalty: np.ndarray) -> float:
    """Held and Karp's bound under these penalties, for nodes that are tied in pairs."""
    ties = a ^ b == 1
    weight = np.where(ties, weight, weight + penalty.take(a) + penalty.take(b))
    paid = _cheapest(a, b, weight, len(penalty)).joined_at
    # A tie takes the place of one of each node's two edges. The root has joined nothing.
    return math.fsum(paid[np.abs(paid) < 2**59].tolist()) - math.fsum(penalty.tolist())


def alphas(a: np.ndarray, b: np.ndarray, weight: np.ndarray, n: int) -> np.ndarray:
    replaced = np.empty_like(weight)
    _dearest_on_paths(a, b, _cheapest(a, b, weight, n), replaced)
    return np.maximum(weight - replaced, 0)


def ascending(weight: np.ndarray) -> np.ndarray:
    """A stable argsort to seven digits. Sorting packed keys is several times quicker."""
    keys = weight.astype(np.float32).view(np.int32)
    keys = (keys ^ (keys >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(keys))
    keys.sort()
    return keys.astype(np.uint32)


def _cheapest(a: np.ndarray, b: np.ndarray, weight: np.ndarray, n: int) -> Tree:
    tree = Tree(
        np.arange(n, dtype=np.uint32),
        np.full(n, np.iinfo(np.int64).max),
        np.zeros(n - 2, np.uint32),
        np.zeros(n, np.int64),
    )
    _kruskal(a, b, weight, ascending(weight), np.ones(n, np.int32), tree)
    return tree


@inline
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        node = parent[node]
    return node


@kernel
def _kruskal(
    a: np.ndarray,
    b: np.ndarray,
    weight: np.ndarray,
    by_weight: np.ndarray,
    size: np.ndarray,
    tree: Tree,
) -> None:
    parent, joined_at, merged, degree = tree
    last, merges = len(parent) - 1, 0
    for edge in by_weight:
        if b[edge] == last:
            if degree[last] == 2:
                continue
            joined_at[last] = weight[edge]
        else:
            small, large = _root(parent, a[edge]), _root(parent, b[edge])
            if small == large:
                continue
            if size[small] > size[large]:
                small, large = large, small
            parent[small], joined_at[small], merged[merges] = large, weight[edge], small
            size[large] += size[small]
            merges += 1
        degree[a[edge]] += 1
        degree[b[edge]] += 1


@kernel
def _cluster_steps(
    clusters: Tree, excess: np.ndarray, height: np.ndarray, steps: np.ndarray, shift: np.ndarray
) -> None:
    """Give each node the sum, over the clusters that hold it, of excess degree times gap."""
    parent, joined_at, merged, _ = clusters
    for small in merged:
        large, level = parent[small], joined_at[small]
        # Unbounded, a large cluster's step would overshoot and the ascent diverge.
        steps[small, 0] = max(-2, min(2, excess[small])) * (level - height[small])
        steps[small, 1] = max(-2, min(2, excess[large])) * (level - height[large])
        excess[large] += excess[small]
        height[large] = level
    for small in merged[::-1]:
        shift[small] = shift[parent[small]] + steps[small, 0]
        shift[parent[small]] += steps[small, 1]


@kernel
def _dearest_on_paths(a: np.ndarray, b: np.ndarray, tree: Tree, out: np.ndarray) -> None:
    """For each edge, the weight at which its nodes became connected: the edge it would replace."""
    parent, joined_at, _, _ = tree
    last = len(parent) - 1
    for edge in range(len(out)):
        u, v = a[edge], b[edge]
        out[edge] = joined_at[last]
        while v != last and u != v:
            if joined_at[v] < joined_at[u]:
                u, v = v, u
            out[edge] = joined_at[u]
            u = parent[u]
