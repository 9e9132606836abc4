"""Quadratic assignment. Gene i is the location of facility i."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from islands.compiling import allocates, frozen, inline
from islands.compiling.packing import Scratch
from islands.core.errors import InputError
from islands.core.rng import Rng
from islands.genomes import Permutation
from islands.improvers import Moves
from islands.improvers.tabu import fill, partners, swap_table
from islands.operators.permutations import two_places
from islands.problem import Problem
from islands.searches.sizing import Effort

MAX_FACILITIES = 2000
#: A few entries rule the cost if a matrix deviates by more than so many times its mean.
UNEVEN = 2.0


class Layout(NamedTuple):
    """The matrices as given, then as the moves use them: without diagonals, and in `layers`.

    A layer is a flow and a distance matrix, for traffic in one direction. Where either matrix is
    symmetric, one layer covers both directions.
    """

    flow: np.ndarray
    distance: np.ndarray
    flows: np.ndarray  # The axes are layer, other facility and facility.
    distances: np.ndarray  # The axes are layer, other location and location, which is padded.
    both_flows: np.ndarray  # This is the sum of both directions.
    both_distances: np.ndarray
    #: This holds each facility's cost at each location, with all others where they are.
    placing: Any
    deltas: Any
    changes: Any  # This is working space for what a swap does to each facility's flow and distance.


def qap(flow: ArrayLike, distance: ArrayLike) -> Problem:
    """Find the permutation p with the least sum of `flow[i, j] * distance[p[i], p[j]]`."""
    flow, distance = _checked(flow, distance)
    size = len(flow)
    patience = _patience(flow, distance)
    search = {
        "type": "tabu",
        "steps": max(1, min(10 * (size + patience), 10**9 // size**2)),
        "patience": patience,
        "tenure": size,
    }
    return Problem(
        Permutation(size),
        total_cost,
        _layout(flow, distance),
        local_search=Moves(any_swap, delta, apply, start=start, table=table, defaults=search),
        check=functools.partial(sum_products, flow, distance),
        name="qap",
        defaults=functools.partial(_defaults, size, patience),
    )


def _patience(*matrices: np.ndarray) -> int:
    """Return how long a child's tabu search goes on without a new best."""
    size = len(matrices[0])
    if any(m.std() > UNEVEN * np.abs(m).mean() for m in matrices):
        return 0  # A few entries rule, so it would seldom leave its valley, and more children pay.
    if any(map(_is_geometric, matrices)):
        return size // 2
    return 50 * size  # Good solutions have little in common, so crossover has little to pass on.


def _is_geometric(matrix: np.ndarray) -> bool:
    """Whether a few directions explain most of it, as with distances on a floor or a map."""
    sample = matrix[:200, :200].astype(float)
    sample -= sample.mean(0)
    sample -= sample.mean(1, keepdims=True)
    energy = np.linalg.svd(sample, compute_uv=False) ** 2
    return bool(energy[:4].sum() >= 0.6 * energy.sum())


def _defaults(size: int, patience: int, effort: Effort) -> dict[str, Any]:
    if not effort.improving:
        return {"search": {"crossover": "cycle", "mutation": "swap"}}
    search = {"crossover": "uniform", "mutation": "swap", "mutation_rate": 1.0}
    return {
        # Small islands that trade often do as well as large ones, and finish a generation sooner.
        "population": 6,
        "search": search | {"tournament": 1, "crowding": 0.35, "elites": 1},
        "migration": {"every": 3},
        "restart": {"after": 15, "shelter": 3},
        "stop": {"stall": max(30, min(20 * size, 2 * 10**9 // (size**2 * (size + patience))))},
    }


def _checked(*matrices: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    flow, distance = map(np.asarray, matrices)
    if flow.ndim != 2 or flow.shape != distance.shape or flow.shape != flow.T.shape:
        shapes = f"{flow.shape} and {distance.shape}"
        raise InputError(f"flow and distance should be square and of one size, not {shapes}")
    if not 2 <= len(flow) <= MAX_FACILITIES:
        raise InputError(f"there should be 2 to {MAX_FACILITIES} facilities, not {len(flow)}")
    if not all(m.dtype.kind in "biuf" and np.isfinite(m).all() for m in (flow, distance)):
        raise InputError("flow and distance should hold finite numbers")
    whole = flow.dtype.kind != "f" and distance.dtype.kind != "f"
    a, b = (np.sort(np.abs(m.astype(float)), axis=None) for m in (flow, distance))
    with np.errstate(over="ignore"):
        if a @ b >= 2**53:
            raise InputError("costs could pass 2**53 and be rounded; divide flows or distances")
    kind = np.int64 if whole else np.float64
    return frozen(flow.astype(kind, order="C")), frozen(distance.astype(kind, order="C"))


def _layout(flow: np.ndarray, distance: np.ndarray) -> Layout:
    size = len(flow)
    a, b = (m - np.diag(m.diagonal()) for m in (flow, distance))
    if np.array_equal(b, b.T):
        layers = [(a + a.T, b)]
    elif np.array_equal(a, a.T):
        layers = [(a, b + b.T)]
    else:
        layers = [(a, b), (a.T, b.T)]
    flows, distances = map(np.array, zip(*layers, strict=True))
    kind = flow.dtype.type
    if kind is np.int64 and _largest_delta(flow, distance) < 2**30:
        # This doubles the vector lanes. A sum that overflows on the way still ends right.
        kind = np.int32
    deltas = swap_table(size, kind)
    width = np.atleast_1d(deltas.shape)[1]
    distances = np.pad(distances, [(0, 0), (0, 0), (0, width - size)])
    matrices = (frozen(m.astype(kind, order="C")) for m in (flows, distances, a + a.T, b + b.T))
    placing, changes = Scratch((size, width), kind), Scratch((3, 2 * width), kind)
    return Layout(flow, distance, *matrices, placing, deltas, changes)  # type: ignore[call-arg]


def _largest_delta(flow: np.ndarray, distance: np.ndarray) -> float:
    """A swap changes two rows and two columns of one matrix, each entry by the other's range."""
    return min(
        2 * float((np.abs(a).sum(0) + np.abs(a).sum(1)).max()) * float(np.ptp(b))
        for a, b in ((flow, distance), (distance, flow))
    )


def total_cost(x: np.ndarray, layout: Layout) -> Any:
    cost = 0
    for i in range(len(x)):
        flow, distance = layout.flow[i], layout.distance[x[i]]
        for j in range(len(x)):
            cost += flow[j] * distance[np.uint32(x[j])]
    return cost


def sum_products(flow: np.ndarray, distance: np.ndarray, locations: np.ndarray) -> float:
    """Return the cost with NumPy alone."""
    return (flow * distance[np.ix_(locations, locations)]).sum().item()


@inline
def any_swap(x: np.ndarray, rng: Rng, layout: Layout) -> tuple[int, int]:
    return two_places(rng, len(x))


@allocates
def table(layout: Layout) -> np.ndarray:
    return layout.deltas


@inline
def delta(x: np.ndarray, move: tuple[Any, Any], layout: Layout) -> Any:
    i, j = np.uint32(move[0]), np.uint32(move[1])
    here, there, placing = np.uint32(x[i]), np.uint32(x[j]), layout.placing
    alone = placing[i, there] + placing[j, here] - placing[i, here] - placing[j, there]
    return placing.dtype.type(alone + layout.both_flows[i, j] * layout.both_distances[here, there])


def start(x: np.ndarray, layout: Layout) -> Any:
    size, placing = len(x), layout.placing
    fill(placing, 0)
    for i in range(size):
        if layout.flow[i, i]:
            for place in range(size):
                placing[i, place] = layout.flow[i, i] * layout.distance[place, place]
    for layer in range(len(layout.flows)):
        flows, distances = layout.flows[layer], layout.distances[layer]
        # Taking two at a time loads and stores `placing` half as often.
        for k in range(0, size, 2):
            other = min(k + 1, size - 1)
            first, second = distances[x[k]], distances[x[other]]
            for i in range(size):
                f, g = flows[k, i], flows[other, i] * (other > k)
                for place in range(placing.shape[1]):
                    placing[i, place] += f * first[place] + g * second[place]
    for k in range(size // 2):
        for i in range(size):
            layout.deltas[k, i] = delta(x, (i, partners(i, k, size)[1]), layout)
    return total_cost(x, layout)


@inline
def apply(x: np.ndarray, move: tuple[int, int], layout: Layout) -> None:
    """Swap, and update both tables by outer products, in O(n**2) vectorised steps."""
    (r, s), size = move, len(x)
    placing, deltas = layout.placing, layout.deltas
    x[r], x[s] = x[s], x[r]
    flow, distance, by_place = layout.changes[0], layout.changes[1], layout.changes[2]
    for layer in range(len(layout.flows)):
        flows, distances = layout.flows[layer], layout.distances[layer]
        _subtract(flows[r], flows[s], flow)
        _subtract(distances[x[r]], distances[x[s]], by_place)
        for i in range(size):
            weight, distance[i] = flow[i], by_place[np.uint32(x[i])]
            for place in range(placing.shape[1]):
                placing[i, place] += weight * by_place[place]
        # With the values repeated, a table row reads straight on past the end.
        for i in range(size):
            flow[np.uint64(size + i)], distance[np.uint64(size + i)] = flow[i], distance[i]
        for k in range(size // 2):
            for i in range(deltas.shape[1]):
                j = np.uint64(i + k + 1)
                deltas[k, i] -= (flow[i] - flow[j]) * (distance[i] - distance[j]) * (i < size)
    for moved in (r, s):
        for k in range(size // 2):
            before, after = partners(moved, k, size)
            deltas[k, before] = delta(x, (moved, before), layout)
            deltas[k, np.uint32(moved)] = delta(x, (moved, after), layout)


@inline
def _subtract(a: np.ndarray, b: np.ndarray, difference: np.ndarray) -> None:
    for i in range(len(a)):
        difference[i] = a[i] - b[i]
