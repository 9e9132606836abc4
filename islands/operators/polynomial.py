"""NSGA-II's usual operators for real genes. Their data is a `Spread`.

They are simulated binary crossover (Deb and Agrawal, 1995) and polynomial mutation (Deb and Goyal,
1996). A gene that leaves its range is put on the bound.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import frozen
from islands.core.rng import Rng, bits, unit
from islands.operators.vectors import Bounds

QUANTILES = 1024  # The distribution from which `sbx` draws is tabled at this many.


class Spread(NamedTuple):
    bounds: Bounds
    weights: np.ndarray  # These weights of the second parent are all equally likely.
    power: float

    @staticmethod
    def of(bounds: Bounds, eta: float) -> "Spread":
        return Spread(bounds, _weights(eta), 1 / (eta + 1))


@functools.cache
def _weights(eta: float) -> np.ndarray:
    """A table saves a power for each gene. Half the genes are not crossed."""
    u = (np.arange(QUANTILES) + 0.5) / QUANTILES
    beta = np.where(u < 0.5, 2 * u, 0.5 / (1 - u)) ** (1 / (eta + 1))
    return frozen(np.concatenate([(1 - beta) / 2, (1 + beta) / 2, np.zeros(2 * QUANTILES)]))


def suits(genome: Any) -> bool:
    """Whether all of a genome's genes are free real numbers on a linear scale."""
    return genome.dtype.kind == "f" and not genome.has_groups and not np.any(genome.limits[2])


def sbx(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, spread: Spread) -> None:
    low, high, dice = spread.bounds.low, spread.bounds.high, np.uint64(0)
    for i in range(len(a)):
        dice = dice >> np.uint64(16) if i & 3 else bits(rng)
        weight = spread.weights[dice & np.uint64(4 * QUANTILES - 1)]
        child[i] = min(max(a[i] + weight * (b[i] - a[i]), low[i]), high[i])


def polynomial(x: np.ndarray, rng: Rng, spread: Spread) -> None:
    """Change each gene with a chance of one in their number, skipping to the next that is hit."""
    low, high = spread.bounds.low, spread.bounds.high
    stride, i = 1 / math.log(1 - 1 / max(2, len(x))), -1
    while True:
        i += 1 + int(math.log(1 - unit(rng)) * stride)
        if i >= len(x):
            return
        u = 2 * unit(rng) - 1
        step = math.copysign(1 - abs(u) ** spread.power, u) * (high[i] - low[i])
        x[i] = min(max(x[i] + step, low[i]), high[i])


OPERATORS: dict[str, dict[str, Any]] = {
    "crossover": {"sbx": sbx},
    "mutation": {"polynomial": polynomial},
}
