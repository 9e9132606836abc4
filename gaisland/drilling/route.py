"""One path through a sequence of stretches. Points may change places only within their stretch.

Where a stretch ends decides how far the next must travel. So each stretch collects several paths
through its points, and dynamic programming picks the combination that is shortest as a whole. The
order given is always among them, so the result is never longer.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

NORMS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
ENUMERATED = 7  # Up to this many points, every order is tried.
SMALL = 300  # Up to this many, a quick search is cheap enough to try with several ends.
_SAMPLE = 500  # So many points stand for a larger stretch until it has been searched.

Point = tuple[float, float]
#: Finds a short order of points, between a start and an end that may each be None.
Search = Callable[[np.ndarray, Point | None, Point | None], np.ndarray]


class Paths(NamedTuple):
    """Ways to get through something: where each is entered, its length, and where it is left."""

    firsts: np.ndarray
    lengths: np.ndarray
    lasts: np.ndarray


def distances(a: np.ndarray, b: np.ndarray, metric: str) -> np.ndarray:
    return np.linalg.norm(a - b, NORMS[metric], axis=-1)


def shortest_order(
    starts: np.ndarray,
    ends: np.ndarray,
    sizes: list[int],
    origin: Point,
    metric: str,
    quick_search: Search,
    search: Search,
    short_of_time: Callable[[], bool] = lambda: False,
    on_interrupt: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """Order all moves, given the sizes of their stretches. Only a lone move may end elsewhere.

    `quick_search` is called often; `search` is called once for each stretch too large to
    enumerate, smallest first, when the ends are settled. Once `short_of_time`, no stretch gets a
    second quick search. Ctrl-C ends the searches, and the best order so far is returned.
    """
    if not sizes:
        return np.arange(0)
    offsets = np.cumsum([0, *sizes])
    stretches = [_Stretch(starts[a:b], ends[a:b], metric) for a, b in pairwise(offsets)]
    route = _Route(stretches, origin, metric)
    searched = [i for i in np.argsort(sizes, kind="stable") if sizes[i] > ENUMERATED]
    try:
        route.settle_ends([i for i in searched if sizes[i] <= SMALL], quick_search, short_of_time)
        for index in searched:
            route.add_path(index, search, *route.neighbours(index))
    except KeyboardInterrupt:
        on_interrupt()
    for stretch in stretches:  # After Ctrl-C, one that was never searched keeps its order.
        stretch.known = True
    route.choose()
    return np.concatenate(
        [
            stretch.orders[stretch.chosen] + a
            for stretch, a in zip(stretches, offsets[:-1], strict=True)
        ]
    )


class _Stretch:
    """Points to visit in any order, and the best path known between each pair of ends."""

    def __init__(self, points: np.ndarray, leaves: np.ndarray, metric: str) -> None:
        self.points, self.leaves, self.metric = points, leaves, metric
        self.known = len(points) <= ENUMERATED
        self.keep(_all_orders(len(points)) if self.known else np.arange(len(points))[None])
        self.chosen = 0
        self.first, self.last = points[0], leaves[-1]

    def keep(self, orders: np.ndarray) -> None:
        paths = self.points[orders]
        lengths = distances(paths[:, 1:], paths[:, :-1], self.metric).sum(axis=1)
        ranked = np.argsort(lengths, kind="stable")
        ends = orders[ranked, 0] * len(self.points) + orders[ranked, -1]
        kept = np.sort(ranked[np.unique(ends, return_index=True)[1]])
        options = Paths(paths[kept, 0], lengths[kept], self.leaves[orders[kept, -1]])
        self.orders, self.paths = orders[kept], options  # Ctrl-C must not come between these.

    def steps(self) -> list[Paths]:
        if self.known:
            return [self.paths]
        # A path through many points can start and end at any of them for little more. Two free
        # steps, joined at one point, say so without listing every pair.
        sample = self.points[:: len(self.points) // _SAMPLE + 1]
        free, joint = np.zeros(len(sample)), np.zeros_like(sample)
        return [Paths(sample, free, joint), Paths(joint, free, sample)]


class _Route:
    def __init__(self, stretches: list[_Stretch], origin: Point, metric: str) -> None:
        self.stretches, self.origin, self.metric = stretches, np.array(origin), metric
        self.tried: set[tuple[int, Search, Point | None, Point | None]] = set()
        self.choose()

    def neighbours(self, index: int) -> tuple[Point, Point | None]:
        """Where the machine comes from, and where it must go next."""
        x, y = self.stretches[index - 1].last if index else self.origin
        if index + 1 == len(self.stretches):
            return (x, y), None
        return (x, y), (self.stretches[index + 1].first[0], self.stretches[index + 1].first[1])

    def settle_ends(
        self, small: list[int], quick_search: Search, short_of_time: Callable[[], bool]
    ) -> None:
        # Freeing one end at a time lets the links move, and fixing both tightens them.
        for keep_start, keep_end in (True, False), (False, True), (True, True), (True, True):
            for index in sorted(small, reverse=not keep_start):
                if not (self.stretches[index].known and short_of_time()):
                    start, end = self.neighbours(index)
                    self.add_path(
                        index,
                        quick_search,
                        start if keep_start else None,
                        end if keep_end else None,
                    )
            self.choose()
            if short_of_time():
                break

    def add_path(self, index: int, search: Search, start: Point | None, end: Point | None) -> None:
        if (index, search, start, end) in self.tried:
            return
        self.tried.add((index, search, start, end))
        stretch = self.stretches[index]
        order = search(stretch.points, start, end)
        stretch.keep(np.vstack([stretch.orders, order, order[::-1]]))
        stretch.known, stretch.first, stretch.last = (
            True,
            stretch.points[order[0]],
            stretch.points[order[-1]],
        )

    def choose(self) -> None:
        """Give each stretch the path that makes the whole route shortest (Viterbi's algorithm)."""
        steps = [(stretch, options) for stretch in self.stretches for options in stretch.steps()]
        positions, totals, links = self.origin[None], np.zeros(1), []
        for _, options in steps:
            arrivals = totals[:, None] + distances(positions[:, None], options.firsts, self.metric)
            links.append(arrivals.argmin(axis=0))
            positions, totals = options.lasts, arrivals.min(axis=0) + options.lengths
        choice, later = int(totals.argmin()), None
        for (stretch, options), link in zip(reversed(steps), reversed(links), strict=True):
            if stretch is not later:
                stretch.chosen, stretch.last = choice, options.lasts[choice]
            stretch.first = options.firsts[choice]
            choice, later = int(link[choice]), stretch


@cache
def _all_orders(size: int) -> np.ndarray:
    return np.array(list(permutations(range(size))))
