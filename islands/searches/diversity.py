"""Diversity as entropy: 0 when all individuals are alike, 1 when they are random."""

import functools
import math

import numpy as np

from islands.compiling import kernel
from islands.genomes import Genome
from islands.operators.vectors import WHOLE, Bounds, to_share

SAMPLE = 256  # This many evenly spaced genes and individuals are looked at.
REAL_BINS = 16  # The range of a real gene is cut into this many.
MOST_BINS = 4096  # Whole numbers with more values than this share bins.
#: c * log(c) for each count c, so that the kernel takes no logarithm for each gene's value.
C_LOG_C = np.arange(SAMPLE + 1) * np.log(np.arange(SAMPLE + 1).clip(1))


class Entropy:
    """The genes' summed entropy, over what as many random individuals would have."""

    def __init__(self, genome: Genome) -> None:
        genes = np.linspace(0, genome.size - 1, min(genome.size, SAMPLE)).astype(np.int64)
        self.bounds = low, high, kinds = genome.bounds_of(genes)
        self._bins = np.where(kinds & WHOLE, high - low + 1, np.where(high > low, REAL_BINS, 1))
        self._bins = self._bins.clip(max=MOST_BINS).astype(np.int64)
        direct = genome.dtype.kind == "i" and bool((high - low < MOST_BINS).all())
        self.columns = genes, self._bins, direct
        self._work = np.zeros(MOST_BINS, np.int32), np.zeros(SAMPLE, np.uint32), C_LOG_C
        self._of_random = functools.cache(self._expected)

    def __call__(self, genomes: np.ndarray, slots: np.ndarray) -> float:
        sample = np.ascontiguousarray(slots[:: spacing(len(slots))])
        total = summed_entropy(genomes, sample, self.bounds, self.columns, self._work)
        return self.share(total, len(slots))

    def share(self, total: float, members: int) -> float:
        """Return the diversity of a population whose sample has this summed entropy."""
        sampled = -(-members // spacing(members))
        return min(1.0, total / self._of_random(sampled)) if total > 1e-9 else 0.0

    def _expected(self, count: int) -> float:
        """Return the mean summed entropy of `count` random individuals, by the binomial law."""
        total, seen = 0.0, np.arange(1, count + 1)
        ways = np.cumsum(np.log((count - seen + 1) / seen))
        kinds, counts = np.unique(self._bins[self._bins > 1], return_counts=True)
        for bins, genes in zip(kinds, counts, strict=True):
            chance = np.exp(ways - seen * np.log(bins) + (count - seen) * np.log1p(-1 / bins))
            total -= genes * bins * (chance * seen / count * np.log(seen / count)).sum()
        return float(total)


def spacing(members: int) -> int:
    """Return the step with which to go through the members, to see at most `SAMPLE` of them."""
    return -(-members // SAMPLE)


@kernel
def summed_entropy(
    genomes: np.ndarray, slots: np.ndarray, bounds: Bounds, columns: tuple, work: tuple
) -> float:
    genes, bins, direct = columns
    counts, symbols, c_log_c = work
    total = 0.0
    for k in range(len(genes)):
        column = genomes[:, genes[k]]
        for i in range(len(slots)):
            value = column[np.uint32(slots[i])]
            symbol = value - bounds.low[k] if direct else int(to_share(value, bounds, k) * bins[k])
            symbols[i] = max(0, min(symbol, bins[k] - 1))  # An empty slot may be out of bounds.
            counts[symbols[i]] += 1
        concentration = 0.0
        for i in range(len(slots)):
            concentration += c_log_c[np.uint32(counts[symbols[i]])]
            counts[symbols[i]] = 0
        total += math.log(len(slots)) - concentration / len(slots)
    return total
