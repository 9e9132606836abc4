"""Lin-Kernighan local search in steps of three edges, and its iteration with local kicks.

Lin and Kernighan (1973), with the 3-opt step of Helsgaun (2000), which includes Or-opt moves.
A chain is tried without touching the tour. It is seen as a path from t2 to t1, and each step is a
few reversals of that path, which are only noted: `_locate` replays them for the node in question.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import inline, kernel
from islands.core.rng import Rng, below
from islands.tours.graph import FORCED, ONE_WAY, Graph, cost
from islands.tours.splice import Splice, Tour, beside, commit, join, wrap, write

MOST_STEPS = 16  # No chain is longer.
HEAD, WAITING = range(2)  # These are the slots of `Chain.state`.


class Kicks(NamedTuple):
    """How often to kick a tour, and where."""

    times: int
    walk: int = 30  # A kick's edges are at most so many hops between candidates apart.
    draws: int = 0  # A kick starts at the dearest of so many random edges, or anywhere.


DESCENT = Kicks(0)


class Chain(NamedTuple):
    """Scratch space for chains, and the queue of nodes from which one may still gain."""

    ends: np.ndarray  # These are the ends t1, t2, t3 and so on. Each pair is a removed edge.
    removed: np.ndarray  # It says for each end whether the chain removed its edge.
    flips: np.ndarray  # Each row holds the first and last index of a reversal.
    queue: np.ndarray
    queued: np.ndarray
    state: np.ndarray


def new_chain(n: int) -> Chain:
    return Chain(
        ends=np.zeros(4 * MOST_STEPS + 6, np.int64),
        removed=np.zeros(2 * n, np.bool_),
        flips=np.zeros((3 * MOST_STEPS, 2), np.int64),
        queue=np.zeros(n, np.uint32),
        queued=np.zeros(n, np.bool_),
        state=np.zeros(2, np.int64),
    )


def _enqueue(chain: Chain, node: int) -> None:
    if not chain.queued[node]:
        chain.queued[node] = True
        chain.queue[wrap(chain.state[HEAD] + chain.state[WAITING], len(chain.queue))] = node
        chain.state[WAITING] += 1


@inline
def _facing(end: int, n: int) -> int:
    """The other end of an edge of the tour."""
    return wrap(end + 2 * (end & 1) - 1, 2 * n)


@inline
def _locate(flips: np.ndarray, count: Any, origin: int, p: int, n: int) -> tuple[int, int]:
    """The index in the path of place p, and its end that faces the path's start."""
    side: Any = origin & 1
    index = wrap((origin >> 1) - p if side else p - (origin >> 1), n)
    for i in range(count):
        first, last = flips[i, 0], flips[i, 1]
        inside = np.uint64(index - first) <= np.uint64(last - first)
        index = first + last - index if inside else index
        side ^= inside
    return index, 2 * p + side


def _find_chain(graph: Graph, tour: Tour, chain: Chain, e1: int, depth: int) -> tuple[int, int]:
    """Look for a gain that starts by removing the edge at `e1`. Return it and the ends used."""
    (order, place), near, near_cost = tour, graph.near, graph.near_cost
    n = len(order)
    ends, removed, flips = chain.ends, chain.removed, chain.flips
    origin = _facing(e1, n)
    t1, t2 = order[e1 >> 1], order[origin >> 1]
    ends[0], ends[1] = e1, origin
    used, flipped, g0 = 2, np.int64(0), cost(graph, t1, t2)
    for _ in range(depth):
        for i in range(max(0, used - 4), used):
            removed[ends[i]] = True
        best, best3, best5, i3, i5, onward3, onward5 = 0, 0, 0, 0, 0, 0, 0
        for k3 in range(near.shape[1]):
            g1 = g0 - near_cost[t2, k3]
            if g1 <= 0:
                break
            t3 = near[t2, k3]
            p, back3 = _locate(flips, flipped, origin, place[t3], n)
            if p == 1 or p == n - 1:
                continue
            # Either t4 is before t3, which leaves a path, or it is after it.
            for ahead3 in range(2):
                e3 = back3 ^ ahead3
                if removed[np.uint32(e3)]:
                    continue
                t4 = beside(order, e3)
                g2 = g1 + cost(graph, t3, t4)
                if not ahead3 and g2 > cost(graph, t4, t1):
                    ends[used], ends[used + 1] = e3, _facing(e3, n)
                    return g2 - cost(graph, t4, t1), used + 2
                for k5 in range(near.shape[1]):
                    g3 = g2 - near_cost[t4, k5]
                    if g3 <= 0:
                        break
                    t5 = near[t4, k5]
                    q, back5 = _locate(flips, flipped, origin, place[t5], n)
                    # From t2 to t3 is now a subtour, which may be opened on either side of t5.
                    if ahead3:
                        low, high = int(q == 0), 2 if q < p else 0
                    elif q == p or q == p - 2 or q == n - 1:
                        continue
                    else:
                        low = int(q < p)
                        high = low + 1
                    for ahead5 in range(low, high):
                        e5 = back5 ^ ahead5
                        if removed[np.uint32(e5)]:
                            continue
                        t6 = beside(order, e5)
                        g4 = g3 + cost(graph, t5, t6)
                        gain = g4 - cost(graph, t6, t1)
                        if gain > 0 and t6 != t1:
                            ends[used], ends[used + 1] = e3, _facing(e3, n)
                            ends[used + 2], ends[used + 3] = e5, _facing(e5, n)
                            return gain, used + 4
                        if g4 > best and g4 > near_cost[t6, 0]:
                            best, best3, best5 = g4, e3, e5
                            i3, i5, onward3, onward5 = p, q, ahead3, ahead5
        if best == 0:
            break
        ends[used], ends[used + 1] = best3, _facing(best3, n)
        ends[used + 2], ends[used + 3] = best5, _facing(best5, n)
        used += 4
        if not onward3:
            moves = (0, i3 - 1, 0, i3 - 2 - i5 if i5 < i3 else i5 - 1, 0, 0)
            count = 2
        elif onward5:
            moves, count = (0, i5, i5 + 1, i3, 0, i3), 3
        else:
            moves, count = (0, i5 - 1, i5, i3, 0, 0), 2
        for i in range(count):
            flips[flipped, 0], flips[flipped, 1] = moves[2 * i], moves[2 * i + 1]
            flipped += 1
        t2, g0 = beside(order, best5), best
    return 0, used


def _apply_chain(tour: Tour, chain: Chain, splice: Splice, used: int) -> None:
    """Join each odd one of `ends` to the next, and queue their nodes."""
    for i in range(used):
        if not i & 1:
            join(splice, chain.ends[i], chain.ends[i - 1 if i else used - 1])
        _enqueue(chain, tour.order[chain.ends[i] >> 1])
    commit(splice, tour)


def _find_kick(graph: Graph, tour: Tour, chain: Chain, kicks: Kicks, rng: Rng) -> tuple[int, int]:
    """Choose a double bridge of four edges near each other. Return its gain and the ends used."""
    (order, place), cuts = tour, chain.flips[0:4, 0]
    n = len(order)
    node, hops = below(rng, n), 2 + below(rng, kicks.walk)
    worst = FORCED
    for _ in range(kicks.draws):
        p = below(rng, n)
        a, b = order[p], order[wrap(p + 1, n)]
        excess = 2 * cost(graph, a, b) - graph.near_cost[a, 0] - graph.near_cost[b, 0]
        if excess > worst:
            node, worst = np.int64(a), excess
    for i in range(4):
        for _ in range(hops):
            node = graph.near[node, below(rng, graph.near.shape[1])]
        p, j = place[node], i
        if graph.metric == ONE_WAY and order[wrap(p + 1, n)] ^ node == 1:  # A tie must not be cut.
            p = wrap(p - 1, n)
        while j and cuts[j - 1] >= p:
            if cuts[j - 1] == p:
                return 0, 0
            cuts[j] = cuts[j - 1]
            j -= 1
        cuts[j] = p
    gain = 0
    for i in range(4):
        p, q = cuts[i], wrap(cuts[i ^ 2] + 1, n)
        old = cost(graph, order[p], order[wrap(p + 1, n)])
        if old == FORCED:
            return 0, 0
        gain += old - cost(graph, order[p], order[q])
        chain.ends[2 * i], chain.ends[2 * i - 1 if i else 7] = 2 * p + 1, 2 * q
    return gain, 8


@kernel
def improve(
    graph: Graph,
    tour: Tour,
    chain: Chain,
    splice: Splice,
    saved: np.ndarray,
    rng: Rng,
    depth: int,
    kicks: Kicks,
) -> None:
    """Descend to a local optimum; or kick and descend again and again, undoing each loss."""
    (order, place), written, state = tour, splice.written, chain.state
    n = len(order)
    written[0], written[1] = 0, n
    for _ in range(max(1, kicks.times)):
        total = 0
        if kicks.times:
            for p in range(written[0], written[1]):
                saved[np.uint64(p)] = order[np.uint64(p)]
            written[0], written[1] = n, 0
            total, used = _find_kick(graph, tour, chain, kicks, rng)
            if used:
                _apply_chain(tour, chain, splice, used)
        else:
            offset = below(rng, n)
            for p in range(n):
                _enqueue(chain, order[wrap(p + offset, n)])
        while state[WAITING]:
            node = chain.queue[state[HEAD]]
            state[HEAD], state[WAITING] = wrap(state[HEAD] + 1, n), state[WAITING] - 1
            chain.queued[node] = False
            for side in range(2):
                gain, used = _find_chain(graph, tour, chain, 2 * place[node] + side, depth)
                for i in range(used):
                    chain.removed[chain.ends[i]] = False
                if gain:
                    _apply_chain(tour, chain, splice, used)
                    total += gain
                    break
        if total < 0:
            write(saved[written[0] : written[1]], tour, written[0])
            written[0], written[1] = n, 0
