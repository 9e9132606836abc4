"""Choosing a pool, parents from it and a way to vary them, each by what it has lately gained.

This is probability matching (Goldberg, 1990), with a separate choice of ways for each pool.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import Hook, call, copy, inline, same
from islands.compiling.packing import by_reference
from islands.core.population import BORN
from islands.core.rng import Rng, below, unit
from islands.core.scores import COST
from islands.pareto.archive import COUNT
from islands.pareto.elite import SCALE
from islands.pareto.pools import (
    ARCHIVE,
    CROWD,
    CROWDED,
    ELITE,
    INCUMBENTS,
    LEADER,
    OPEN,
    RELAXED,
    RELAXED_LEADER,
    REMEMBERED,
    REPLACED,
    Pools,
)
from islands.pareto.variation import FAR, HOP, JUMP, LEAD, NEAR, NEXT, OTHER, OWN, PAST, STEP

POOL, WAY = 0, 1
POOL_PACE, WAY_PACE = 0.02, 0.04  # One child moves a merit this far.
AT_RANDOM = 0.15  # This share of choices ignores merit.
# This share of children comes from the crowd, which pays too late to be chosen by merit.
EXPLORING = 0.3
LEADING = 0.35  # At first, this share of the others are line searches by a leader.
LATER = 0.3  # They keep this part of that share.
DRAWS = 8  # The nearest of this many is a neighbour.
ATTEMPTS = 4  # It tries this often for a child that differs from its parents.


@by_reference
class Mating(NamedTuple):
    pool_merits: np.ndarray
    way_merits: np.ndarray  # Each pool has a row.
    choices: np.ndarray  # It holds the pool and the way of each child of this generation.
    parents: np.ndarray  # It holds the score of each one's parent.
    family: np.ndarray  # The latest child's parents have these rows.
    # Its one cell holds the children after which line searches grow rarer, or 0.
    opening: np.ndarray
    sector: int  # This island works on this part of the front, by its first objective.
    sectors: int

    @staticmethod
    def new(size: int, width: int, ways: int, opening: int, *sector: int) -> "Mating":
        merits = np.full(CROWD + 1, 0.3), np.full((CROWD + 1, ways), 0.3)
        children = np.zeros((size, 2), np.int8), np.zeros((size, width))
        family = np.zeros(LEAD + 1, np.int32)
        return Mating(*merits, *children, family, np.array([opening]), *sector)


def breed(
    number: int, pools: Pools, mating: Mating, tally: np.ndarray, vary: Hook, rng: Rng
) -> None:
    """Make child `number` of this generation in the last row of the pools' arrays."""
    raw, family, constrained = pools.archive.raw, mating.family, pools.counts[OPEN] > RELAXED
    for _ in range(ATTEMPTS):
        relaxing = constrained and below(rng, 2) == 0
        share = min(1.0, max(LATER, mating.opening[0] / (1 + tally[BORN])))
        if len(pools.crowd) and unit(rng) < EXPLORING:
            pool, way = CROWD, _draw(mating.way_merits[CROWD], rng)
        elif mating.opening[0] and unit(rng) < LEADING * share:
            pool = RELAXED_LEADER if relaxing else LEADER
            way = (JUMP, HOP, HOP, STEP)[below(rng, 4)]
        else:
            pool = _draw(mating.pool_merits[: pools.counts[OPEN]], rng)
            if not pools.elite.filled[0] and ELITE <= pool <= ARCHIVE:
                pool = RELAXED if relaxing else INCUMBENTS
            way = _draw(mating.way_merits[pool], rng)
        relaxing = pool != LEADER and (relaxing or RELAXED_LEADER <= pool <= RELAXED)
        family[LEAD] = pools.relaxed.rows[0] if relaxing else pools.incumbents.rows[0]
        _gather(pools, pool, mating, rng)
        mating.choices[number, POOL], mating.choices[number, WAY] = pool, way
        copy(pools.archive.scores[family[OWN]], mating.parents[number])
        call(vary, way, number, leader_of(pool))
        if not (same(raw[-1], raw[family[OWN]]) or same(raw[-1], raw[family[NEAR]])):
            return
        mating.way_merits[pool, way] *= 1 - WAY_PACE


@inline
def leader_of(pool: int) -> int:
    """Return 0 or 1 for the two pools that are a single leader, and otherwise -1."""
    return 0 if pool == LEADER else 1 if pool == RELAXED_LEADER else -1


@inline
def credit(mating: Mating, number: int, reward: float) -> None:
    pool, way = mating.choices[number, POOL], mating.choices[number, WAY]
    mating.pool_merits[pool] += POOL_PACE * (reward - mating.pool_merits[pool])
    mating.way_merits[pool, way] += WAY_PACE * (reward - mating.way_merits[pool, way])


def _draw(merits: np.ndarray, rng: Rng) -> int:
    """Return an option, most often in proportion to its merit."""
    total = 0.0
    for merit in merits:
        total += merit
    if unit(rng) < AT_RANDOM or total < 1e-12:
        return below(rng, len(merits))
    luck, option = total * unit(rng), 0
    while option < len(merits) - 1 and luck >= merits[option]:
        luck, option = luck - merits[option], option + 1
    return option


@inline
def sector_of(count: int, sector: int, sectors: int) -> tuple[int, int]:
    """Return the first and last place of a sector, among `count` in order."""
    first, last = count * sector // sectors, count * (sector + 1) // sectors
    return min(count - 1, first), min(count - 1, last)


@inline
def _gather(pools: Pools, pool: int, mating: Mating, rng: Rng) -> None:
    """Fill the family with parents from one pool."""
    scores, family = pools.archive.scores, mating.family
    rows = pools.relaxed.rows if pool >= RELAXED_LEADER else pools.incumbents.rows
    near, place = rows, 0 if leader_of(pool) >= 0 else below(rng, len(rows))
    if ELITE <= pool <= ARCHIVE:
        rows = pools.archive.order[: pools.archive.counts[COUNT]]
        first, last = sector_of(len(rows), mating.sector, mating.sectors)
        place, reach = first + below(rng, last + 1 - first), 3 + int(len(rows) * unit(rng) ** 4)
        near = rows[max(0, place - reach) : place + reach + 1]
        if pool == ELITE:
            low, high = scores[rows[first], COST], scores[rows[last], COST]
            rows = near = pools.elite.rows[: pools.elite.filled[0]]
            for _ in range(min(2 * mating.sectors, len(rows))):
                place = below(rng, len(rows))
                if low <= scores[rows[place], COST] <= high:
                    break
    elif pool == CROWD:
        rows = near = pools.crowd[: min(pools.counts[CROWDED], len(pools.crowd) // 2)]
        place = min(below(rng, len(rows)), below(rng, len(rows)))  # This is a tournament of two.
    family[OWN] = family[NEAR] = rows[place]
    family[FAR], family[OTHER] = rows[below(rng, len(rows))], rows[below(rng, len(rows))]
    family[PAST] = pools.past[below(rng, min(REMEMBERED, pools.counts[REPLACED]))]
    _find_neighbours(scores, near, pools.incumbents.frame[SCALE], family, rng)


@inline
def _find_neighbours(
    scores: np.ndarray, rows: np.ndarray, scales: np.ndarray, family: np.ndarray, rng: Rng
) -> None:
    own = np.uint32(family[OWN])
    for mate in range(NEAR, NEXT + 1):
        nearest, least = own, math.inf
        for _ in range(min(DRAWS, 1 + len(rows) // 4)):
            row, distance = np.uint32(rows[np.uint32(below(rng, len(rows)))]), 0.0
            for j in range(len(scales)):
                distance += abs(scores[row, COST + j] - scores[own, COST + j]) * scales[j]
            nearer = (distance < least) & (row != own) & (row != family[NEAR])
            nearest, least = row if nearer else nearest, distance if nearer else least
        family[mate] = nearest
