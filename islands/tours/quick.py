"""A short way through a few points in about a millisecond, where a whole run would take ten."""

import numpy as np

from islands.compiling import kernel
from islands.core.rng import Rng
from islands.tours.candidates import with_candidates, with_every_edge, with_nearest
from islands.tours.graph import encode
from islands.tours.greedy import greedy_tour
from islands.tours.layout import bare_graph
from islands.tours.lin_kernighan import DESCENT, Kicks, improve, new_chain
from islands.tours.splice import new_splice, new_tour
from islands.tours.travel import Travel

FEW = 24  # Among so few nodes, choosing candidates takes longer than trying every edge.
DEPTH = 2

_encode = kernel(encode)


def quick_order(
    travel: Travel, stops: int, kicks: int, rng: Rng, rough: bool = False
) -> np.ndarray:
    """Return the order that greedy edges and iterated Lin-Kernighan find.

    A `rough` search skips the node penalties, which take most of the time for a few hundred stops.
    """
    graph, numbering = bare_graph(travel, stops)
    n = len(graph.penalty)
    tour, order = new_tour(n), np.zeros(stops, np.int32)
    tour.order[:] = tour.place[:] = range(n)
    if n > 3:
        graph = (with_every_edge if n <= FEW else with_nearest if rough else with_candidates)(graph)
        greedy_tour(graph, tour, np.zeros((n, 4), np.int32), rng, 0)
        scratch = new_chain(n), new_splice(n), tour.order.copy()
        improve(graph, tour, *scratch, rng, DEPTH, DESCENT)
        if kicks:
            improve(graph, tour, *scratch, rng, DEPTH, Kicks(kicks))
    _encode(numbering, tour, order)
    return order
