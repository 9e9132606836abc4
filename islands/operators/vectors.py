"""Operators for genomes whose genes are independent. Their data is the genes' `Bounds`."""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import copy, inline
from islands.core.rng import Rng, below, bits, normal, unit

# How a gene stored as a float is read: flags in `Bounds.kinds`.
LOGARITHMIC, WHOLE, UNORDERED = 1, 2, 4


class Bounds(NamedTuple):
    low: np.ndarray
    high: np.ndarray  # The range includes it.
    kinds: np.ndarray


def is_valid(x: np.ndarray, bounds: Bounds) -> bool:
    valid = True
    for i in range(len(x)):
        valid &= (bounds.low[i] <= x[i]) & (x[i] <= bounds.high[i])
    return valid


@inline
def cut_points(rng: Rng, n: int) -> tuple[int, int]:
    """Return the ends of a random segment that is not empty."""
    i, j = below(rng, n), below(rng, n)
    return min(i, j), max(i, j) + 1


def one_point(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    cut = 1 + below(rng, len(a) - 1)
    copy(a[:cut], child)
    copy(b[cut:], child[cut:])


def two_point(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    start, end = cut_points(rng, len(a))
    copy(a, child)
    copy(b[start:end], child[start:])


def uniform(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    for start in range(0, len(a), 64):
        coins = bits(rng)
        left, right, block = a[start:], b[start:], child[start : start + 64]
        for i in range(len(block)):
            first, second = left[i], right[i]
            block[i] = first if (coins >> np.uint64(i)) & np.uint64(1) else second


@inline
def once_more(rng: Rng) -> bool:
    """Mutations change one gene, and after each a further one with chance 1/3."""
    return below(rng, 3) == 0


def create_bits(x: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    for start in range(0, len(x), 64):
        coins, block = bits(rng), x[start : start + 64]
        for i in range(len(block)):
            block[i] = (coins >> np.uint64(i)) & np.uint64(1)


def flip(x: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    x[below(rng, len(x))] ^= 1
    while once_more(rng):
        x[below(rng, len(x))] ^= 1


def create_integers(x: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    for i in range(len(x)):
        x[i] = bounds.low[i] + np.int64(unit(rng) * (bounds.high[i] - bounds.low[i] + 1))


@inline
def another(value: float, low: float, high: float, rng: Rng) -> float:
    other = low + np.int64(unit(rng) * (high - low))
    return min(other + (other >= value), high)


def reset(x: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    """Give a gene any other value: for genes that name things."""
    more = True
    while more:
        i = below(rng, len(x))
        x[i] = another(x[i], bounds.low[i], bounds.high[i], rng)
        more = once_more(rng)


def creep(x: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    """Move a gene by a step of any order of magnitude, from one to its whole range."""
    more = True
    while more:
        i = below(rng, len(x))
        span = bounds.high[i] - bounds.low[i] + 1
        step = np.int64(math.pow(float(span), unit(rng))) * (2 * below(rng, 2) - 1)
        x[i] = bounds.low[i] + (x[i] - bounds.low[i] + step) % span
        more = once_more(rng)


@inline
def _ends(bounds: Bounds, i: int) -> tuple[float, float]:
    """Return a gene's range on the scale where its values are evenly likely."""
    margin = 0.5 if bounds.kinds[i] & WHOLE else 0.0
    low, high = bounds.low[i] - margin, bounds.high[i] + margin
    return (math.log(low), math.log(high)) if bounds.kinds[i] & LOGARITHMIC else (low, high)


@inline
def to_share(value: float, bounds: Bounds, i: int) -> float:
    """Return how far along its range a value lies, from 0 to 1."""
    low, high = _ends(bounds, i)
    scaled = math.log(value) if bounds.kinds[i] & LOGARITHMIC else float(value)
    return (scaled - low) / (high - low) if high > low else 0.0


def from_share(share: float, bounds: Bounds, i: int) -> float:
    low, high = _ends(bounds, i)
    value = low + share * (high - low)
    if bounds.kinds[i] & LOGARITHMIC:
        value = math.exp(value)
    if bounds.kinds[i] & WHOLE:
        value = float(math.floor(value + 0.5))
    return min(max(value, bounds.low[i]), bounds.high[i])


def create_reals(x: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    for i in range(len(x)):
        x[i] = from_share(unit(rng), bounds, i)


def blend(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    """BLX-0.5 (Eshelman and Schaffer, 1993): around and between the parents' values."""
    for i in range(len(a)):
        weight = 2.0 * unit(rng) - 0.5
        if not bounds.kinds[i]:
            child[i] = min(max(a[i] + weight * (b[i] - a[i]), bounds.low[i]), bounds.high[i])
        elif bounds.kinds[i] & UNORDERED or a[i] == b[i]:
            child[i] = a[i] if weight < 0.5 else b[i]
        else:
            first, second = to_share(a[i], bounds, i), to_share(b[i], bounds, i)
            child[i] = from_share(first + weight * (second - first), bounds, i)


@inline
def step_normally(x: np.ndarray, i: int, rng: Rng, bounds: Bounds) -> None:
    """Move a gene by a normal step whose width is mostly large and sometimes very fine."""
    low, high, old = bounds.low[i], bounds.high[i], x[i]
    step = 0.3 * math.pow(1.0 - unit(rng), 3.0) * normal(rng)
    x[i] = from_share(to_share(old, bounds, i) + step, bounds, i)
    if bounds.kinds[i] & WHOLE and x[i] == old:
        x[i] = min(old + 1, high) if old == low or (step > 0 and old < high) else old - 1


def gaussian(x: np.ndarray, rng: Rng, bounds: Bounds) -> None:
    more = True
    while more:
        step_normally(x, below(rng, len(x)), rng, bounds)
        more = once_more(rng)


CROSSOVERS = {"uniform": uniform, "one_point": one_point, "two_point": two_point}
