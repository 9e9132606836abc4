"""The best front seen: feasible individuals that dominate none of each other, evenly spread.

It takes all that come until it holds twice its size, and then drops the most crowded down to its
size. From then on a newcomer must improve on a neighbour, or be as far from all as those that stay.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy, inline, kernel
from islands.core.population import Individuals
from islands.core.scores import COST
from islands.pareto.dominance import covers, violation_of

# How much a neighbour's lead counts towards the distance, beside one's own lead. More spreads the
# points more evenly, but spares those that lag, which with many objectives are seldom dominated.
BEHIND, BEHIND_OF_MANY = 0.3, 0.02
WIDENING = 1.08  # The least distance grows by this factor in each pass that thins the archive.
COUNT, SIZE = 0, 1


class Archive(NamedTuple):
    """Individuals stay in their rows. The arrays of individuals may have further rows."""

    raw: np.ndarray
    scores: np.ndarray
    origins: np.ndarray
    order: np.ndarray  # It lists the rows in use, by their first cost, and then the free ones.
    news: np.ndarray  # It marks the rows that have yet to be reported.
    room: np.ndarray  # While thinning, it is at most each row's distance from the others.
    counts: np.ndarray
    ideal: np.ndarray  # This score has the least of each cost, as of the last thinning.
    scales: np.ndarray  # They are one over the range of each cost, as of then.
    spacing: np.ndarray  # Its one cell holds the least distance that was then left.

    @staticmethod
    def like(
        some: Individuals, objectives: int, size: int, further_rows: int = 0, width: int = 0
    ) -> "Archive":
        """Its scores end with the costs, unless it is given their `width`."""
        rows = 2 * size + further_rows
        return Archive(
            raw=np.zeros((rows, some.genomes.shape[1] * some.genomes.itemsize), np.uint8),
            scores=np.zeros((rows, width or COST + objectives)),
            origins=np.zeros(rows, np.int32),
            order=np.arange(2 * size, dtype=np.int32),
            news=np.zeros(rows, np.bool_),
            room=np.zeros(2 * size),
            counts=np.array([0, size]),
            ideal=np.zeros(COST + objectives),
            scales=np.zeros(objectives),
            spacing=np.zeros(1),
        )

    def rows(self) -> np.ndarray:
        return self.order[: self.counts[COUNT]]


def best_front(candidates: Individuals, objectives: int, size: int) -> Individuals:
    """Return at most `size` of the candidates' front, by first cost. Of equals, the first stays."""
    numbers = np.arange(len(candidates.scores), dtype=np.int32)
    stubs = Individuals(np.zeros((0, 0), np.uint8), candidates.scores, numbers)
    archive = Archive.like(stubs, objectives, size)
    _fill(archive, np.array(candidates.scores, order="C"), numbers)
    return candidates.take(archive.origins[archive.rows()])


@kernel
def _fill(archive: Archive, scores: np.ndarray, numbers: np.ndarray) -> None:
    for number in numbers:
        offer(archive, archive.raw[0], scores[number], number, np.bool_(True))
    _thin(archive)


def offer(archive: Archive, raw: np.ndarray, score: np.ndarray, origin: int, anyway: Any) -> bool:
    """Take an individual in if it belongs, and say so; with `anyway`, however crowded it is."""
    order, scores, objectives = archive.order, archive.scores, len(archive.scales)
    if violation_of(score, objectives) != 0:
        return False
    if archive.counts[COUNT] == len(order):
        _thin(archive)
    count = archive.counts[COUNT]
    place = _place_of(archive, score[COST])
    # With two objectives the second cost falls along the order, so only neighbours matter.
    if objectives == 2 and place and covers(scores[order[place - 1]], score, 2):
        return False
    if count >= archive.counts[SIZE] and not anyway and _is_crowded(archive, score, place):
        return False
    for before in range(place - 1 if objectives > 2 else -1, -1, -1):
        if covers(scores[np.uint32(order[np.uint32(before)])], score, objectives):
            return False
    while place and scores[order[place - 1], COST] == score[COST]:
        place -= 1
    kept = place
    for other in range(place, count):
        row = np.uint32(order[np.uint32(other)])
        if not covers(score, scores[row], objectives):
            if kept < other:
                order[other], order[kept] = order[kept], row
            elif objectives == 2:
                kept = count
                break
            kept += 1
    row, tail = order[kept], order[place : kept + 1]
    for i in range(len(tail) - 1, 0, -1):
        tail[np.uint64(i)] = tail[np.uint64(i - 1)]
    order[place], archive.counts[COUNT] = row, kept + 1
    copy(raw, archive.raw[row])
    copy(score[: scores.shape[1]], scores[row])
    archive.origins[row], archive.news[row] = origin, True
    return True


@inline
def _place_of(archive: Archive, cost: float) -> int:
    """Return how many have a first cost that is no greater."""
    low, high = 0, archive.counts[COUNT]
    while low < high:
        middle = (low + high) >> 1
        after = archive.scores[np.uint32(archive.order[np.uint32(middle)]), COST] <= cost
        low, high = middle + 1 if after else low, high if after else middle
    return low


@inline
def _behind(scales: np.ndarray) -> float:
    return BEHIND if len(scales) <= 3 else BEHIND_OF_MANY


@inline
def _distance(score: np.ndarray, other: np.ndarray, scales: np.ndarray) -> float:
    """Return how far `score` stands out. Of two neighbours, the one further back has less."""
    distance = 0.0
    for j in range(len(scales)):
        lead = (other[COST + j] - score[COST + j]) * scales[j]
        distance = max(distance, lead, -_behind(scales) * lead)
    return distance


@inline
def _nearest(
    archive: Archive, score: np.ndarray, below: int, above: int, within: float, enough: float
) -> int:
    """Return the row of the nearest that is `within` reach, from these places outwards, or -1.

    Any that is near `enough` will do.
    """
    order, scores, scales, nearest = archive.order, archive.scores, archive.scales, -1
    for step in range(1, -2, -2):
        place, reach = (above, scales[0]) if step > 0 else (below, -_behind(scales) * scales[0])
        while 0 <= place < archive.counts[COUNT]:
            row = np.uint32(order[np.uint32(place)])
            if (scores[row, COST] - score[COST]) * reach >= within:
                break
            distance = _distance(score, scores[row], scales)
            if distance < within and archive.room[row] >= 0:
                if distance <= enough:
                    return int(row)
                nearest, within = int(row), distance
            place += step
    return nearest


@inline
def _is_crowded(archive: Archive, score: np.ndarray, place: int) -> bool:
    """One that may be the best in an objective never is."""
    nearest = _nearest(archive, score, place - 1, place, archive.spacing[0], archive.spacing[0])
    if nearest < 0 or covers(score, archive.scores[nearest], len(archive.scales)):
        return False
    return covers(archive.ideal, score, len(archive.scales))


def _thin(archive: Archive) -> None:
    """Drop the most crowded until the archive has its size, but never an objective's best."""
    order, scores, room = archive.order, archive.scores, archive.room
    count = archive.counts[COUNT]
    excess = count - archive.counts[SIZE]
    if excess <= 0:
        return
    for row in order[:count]:
        room[row] = 0.0
    for j in range(len(archive.scales)):
        best, worst = order[0], -math.inf
        for row in order[:count]:
            best = row if scores[row, COST + j] < scores[best, COST + j] else best
            worst = max(worst, scores[row, COST + j])
        archive.ideal[COST + j], room[best] = scores[best, COST + j], math.inf
        archive.scales[j] = min(1 / (worst - archive.ideal[COST + j]), 1e300)
    # To drop one only gives the others more room, so a distance that was ample still is.
    spacing, least = 0.0, 0.0
    while excess and least < math.inf:
        spacing, least = max(least, spacing * WIDENING, 0.02 / count if least else 0.0), math.inf
        for place in range(count):
            row = order[place]
            if 0 <= room[row] <= spacing and excess:
                nearest = _nearest(archive, scores[row], place - 1, place + 1, math.inf, spacing)
                room[row] = _distance(scores[row], scores[nearest], archive.scales)
                if room[row] <= spacing:
                    room[row], excess = -1.0, excess - 1
            least = min(least, room[row]) if room[row] >= 0 else least
    kept = 0
    for place in range(count):
        row = order[place]
        if room[row] >= 0:
            order[place], order[kept] = order[kept], row
            kept += 1
        room[row] = 0.0
    archive.counts[COUNT], archive.spacing[0] = kept, spacing
