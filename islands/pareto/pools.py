"""The pools from which the usual search draws parents, and how a child joins them.

The incumbents close in on the front, and the first of them is the leader, which aims at its middle.
The relaxed incumbents do the same without regard to the constraints, as CCMO's second population
does (Tian, Zhang, Xiao, Zhang and Jin, 2021). The elite spreads along the front, and the archive
fills it in. All those soon descend from one individual, so the crowd, which is ranked as in
NSGA-II, also keeps dominated ones, which may lie in other valleys.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import copy, inline
from islands.compiling.packing import by_reference
from islands.core.population import Individuals, Population
from islands.core.scores import VIOLATION
from islands.pareto.archive import Archive, offer
from islands.pareto.dominance import is_finite
from islands.pareto.elite import Elite, challenge
from islands.pareto.incumbents import Incumbents, directions, improve
from islands.pareto.sorting import Sorting, rank_by_fronts

LEADER, INCUMBENTS, ELITE, ARCHIVE, RELAXED_LEADER, RELAXED, CROWD = range(7)
SUBPROBLEMS = 8  # Each has an incumbent. So few converge quickly, and the elite adds the spread.
REMEMBERED = 32  # Children are moved away from this many replaced incumbents.
REPLACED, OPEN, SHOWN, CROWDED = range(4)  # These are the cells of `Pools.counts`.

# A child's reward is about 1 for a usual gain in hypervolume, and these for lesser successes.
FOR_AN_INCUMBENT, FOR_THE_RELAXED, FOR_THE_ARCHIVE = 0.05, 0.01, 0.02
FOLLOWING = 0.3  # The whole front can expect to copy this share of the leader's gain.


@by_reference
class Pools(NamedTuple):
    """All keep their individuals in the archive's arrays. Their last row is for a new child."""

    archive: Archive
    elite: Elite
    incumbents: Incumbents
    relaxed: Incumbents
    past: np.ndarray  # These rows hold the latest incumbents to be replaced.
    # It lists its rows, best first, and then as many for newcomers. There may be none.
    crowd: np.ndarray
    # They count the replaced, the pools in use, the members, and the crowd's full rows.
    counts: np.ndarray
    usual_gain: np.ndarray  # Its one cell holds a logarithm.

    @staticmethod
    def empty(
        like: Individuals, objectives: int, elite: int, crowd: int, archive: int, width: int
    ) -> "Pools":
        aims = directions(max(SUBPROBLEMS, objectives + 1), objectives)
        sizes = [2 * archive, elite + 1, len(aims), len(aims), REMEMBERED, 2 * crowd]
        rows = np.split(np.arange(sum(sizes), dtype=np.int32), np.cumsum(sizes))
        return Pools(
            Archive.like(like, objectives, archive, sum(sizes[1:]) + 1, width),
            Elite.empty(rows[1], objectives),
            Incumbents.empty(rows[2], aims, constrained=True),
            Incumbents.empty(rows[3], aims, constrained=False),
            past=rows[4],
            crowd=rows[5],
            counts=np.array([0, RELAXED_LEADER, 0, 0]),
            usual_gain=np.array([-5.0]),
        )


def store(archive: Archive, row: int, population: Population, slot: int) -> None:
    copy(population.raw[slot], archive.raw[row])
    copy(population.scores[slot, : archive.scores.shape[1]], archive.scores[row])
    archive.origins[row] = population.origins[slot]


def fetch(archive: Archive, row: int, population: Population, slot: int) -> None:
    copy(archive.raw[row], population.raw[slot])
    copy(archive.scores[row], population.scores[slot])
    population.origins[slot] = archive.origins[row]


@inline
def join_crowd(pools: Pools, population: Population, slot: int, work: Sorting) -> None:
    """Add an individual to the crowd. Once its rows are full, the better half stays."""
    store(pools.archive, pools.crowd[pools.counts[CROWDED]], population, slot)
    pools.counts[CROWDED] += 1
    if pools.counts[CROWDED] == len(pools.crowd):
        rank_by_fronts(pools.archive.scores, pools.crowd, work)
        pools.counts[CROWDED] //= 2


@inline
def enter(pools: Pools, population: Population, slot: int, lead: Incumbents) -> tuple[float, bool]:
    """Offer an individual to every pool. Return its reward, and whether it now heads `lead`."""
    archive, score, reward, gain = pools.archive, population.scores[slot], 0.0, 0.0
    if not is_finite(score, pools.elite.objectives) or not score[VIOLATION] < math.inf:
        return 0.0, False
    if score[VIOLATION] > 0:
        pools.counts[OPEN] = RELAXED + 1
    violation, value = lead.values[0, 0], lead.values[0, 1]
    row = improve(pools.incumbents, score)
    if row >= 0:
        copy(archive.raw[row], archive.raw[pools.past[pools.counts[REPLACED] % REMEMBERED]])
        store(archive, row, population, slot)
        pools.counts[REPLACED] += 1
        reward += FOR_AN_INCUMBENT
    row = improve(pools.relaxed, score)
    if row >= 0:
        store(archive, row, population, slot)
        reward += FOR_THE_RELAXED
    if score[VIOLATION] == 0:
        row, gain = challenge(pools.elite, score)
        if row >= 0:
            store(archive, row, population, slot)
        if offer(archive, population.raw[slot], score, population.origins[slot], row >= 0):
            reward += FOR_THE_ARCHIVE
    if lead.values[0, 0] < violation:
        return reward + 1, True
    gain += FOLLOWING * (value - lead.values[0, 1])
    if 0 < gain < math.inf:
        surprise = math.log(gain) - pools.usual_gain[0]
        pools.usual_gain[0] += 0.03 * max(surprise, -3.0)
        reward += math.exp(min(surprise / 2, 2.0))
    return reward, lead.values[0, 1] < value
