"""Which genes interact, learned from the fitness alone.

Two genes are linked if changing one alters what a change of the other is worth. A probe changes
many at once, and bisects to find the one that matters, which takes some 2 log2(n) evaluations a
link (after Munetomo and Goldberg, 1999). Where every gene proves to matter a little to every
other, probing stops, and links come only from genes that go together in local optima.
"""

from typing import NamedTuple

import numpy as np

from islands.compiling import copy, inline
from islands.compiling.packing import by_reference
from islands.core.rng import Rng, below, unit
from islands.operators.vectors import another

MOST_LINKS = 24  # With more links, a gene's group would be too large to be worth mixing.
LEAST_PROBED = 0.06  # This share of genes is still examined once no new links turn up.
LEAST_MINORITY = 5  # The chi-squared test needs this many optima with a gene's rarer value.
CROWDED = 3  # Once this many genes have that many links, probing may be given up.
WORDS = 4  # Genes are compared over this many words, each of 64 local optima.
SIGNIFICANT = 20.0  # Chance reaches this chi-squared once in 130,000 pairs.
ROUNDING = 1e-6  # A score that is not whole may be off by this share, if it was summed in float32.

# `Linkage.counts`
GENE = 0  # This gene is being probed.
TURN = 1  # The evaluation that is out has this turn.
# With this many genes disturbed, the gene's worth is the same, is being tried, or differs.
SAME, TRIED, DIFFERS = 2, 3, 4
PROBED, FOUND = 5, 6  # They count this pass alone.
FULL = 7  # This many genes have reached `MOST_LINKS`.
DENSE = 8  # It is set once probing has been given up.
OPTIMA = 9  # There have been this many local optima.
COUNTS = 10
# A probe scores the gene's change alone, the other genes' changes alone, and then both.
ALONE, DISTURBED, BOTH, DONE = range(4)


@by_reference
class Linkage(NamedTuple):
    links: np.ndarray  # Each gene has a row.
    degrees: np.ndarray
    # Each gene has a row of bits, which say whether it was odd in each local optimum.
    optima: np.ndarray
    disturbed: np.ndarray  # A probe gives the genes these other values.
    scores: np.ndarray  # The probe's first two evaluations each have a row.
    counts: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def of(low: np.ndarray, high: np.ndarray) -> "Linkage":
        size = len(low)
        links, degrees = np.zeros((size, MOST_LINKS), np.int32), np.zeros(size, np.int32)
        optima, disturbed = np.zeros((size, WORDS), np.uint64), np.zeros(size, np.int64)
        counts = np.zeros(COUNTS, np.int64)
        return Linkage(links, degrees, optima, disturbed, np.zeros((2, 2)), counts, low, high)


def _link(linkage: Linkage, gene: int, other: int) -> None:
    """List each of two genes with the other, where there is room."""
    for _ in range(2):
        degree, known = linkage.degrees[gene], False
        for k in range(degree):
            known |= linkage.links[gene, k] == other
        if not known and degree < MOST_LINKS:
            linkage.links[gene, degree], linkage.degrees[gene] = other, degree + 1
        gene, other = other, gene


@inline
def open_pass(linkage: Linkage, x: np.ndarray) -> None:
    """Begin to examine the genes around a new local optimum."""
    counts = linkage.counts
    word, bit = counts[OPTIMA] // 64 % WORDS, np.uint64(1 << counts[OPTIMA] % 64)
    for gene in range(len(x)):
        bits = linkage.optima[gene, word]
        linkage.optima[gene, word] = bits | bit if x[gene] & 1 else bits & ~bit
    counts[OPTIMA] += 1
    counts[GENE], counts[TURN] = -1, DONE


@inline
def next_probe(linkage: Linkage, x: np.ndarray, y: np.ndarray, rng: Rng) -> bool:
    """Make `y`, a copy of `x`, the next genome to score. Return False once the pass is over."""
    counts, disturbed = linkage.counts, linkage.disturbed
    while counts[TURN] == DONE:
        gene = counts[GENE] = counts[GENE] + 1
        if gene == len(x):
            counts[PROBED], counts[FOUND] = counts[PROBED] // 2, counts[FOUND] // 2
            return False
        # As new links grow rare, only a few genes are examined.
        if unit(rng) > LEAST_PROBED + 3 * (counts[FOUND] + 1) / (counts[PROBED] + 1):
            continue
        counts[PROBED] += 1
        if counts[DENSE]:
            _compare(linkage, gene)
        elif linkage.degrees[gene] < MOST_LINKS:
            for other in range(len(x)):
                changes = other == gene or below(rng, 4)
                low, high = linkage.low[other], linkage.high[other]
                disturbed[other] = another(x[other], low, high, rng) if changes else x[other]
            for other in linkage.links[gene, : linkage.degrees[gene]]:
                disturbed[other] = x[other]
            counts[TURN], counts[SAME], counts[TRIED], counts[DIFFERS] = ALONE, 0, len(x), 0
    gene = counts[GENE]
    for other in range(0 if counts[TURN] == ALONE else counts[TRIED]):
        y[other] = disturbed[other]
    y[gene] = x[gene] if counts[TURN] == DISTURBED else disturbed[gene]
    return True


@inline
def take_probe(linkage: Linkage, x: np.ndarray, base: np.ndarray, score: np.ndarray) -> None:
    """Learn from a probe's score. `base` is that of `x`."""
    counts, gene, differs = linkage.counts, linkage.counts[GENE], False
    if counts[TURN] < BOTH:
        copy(score[:2], linkage.scores[counts[TURN]])
        counts[TURN] += 1
        return
    for column in range(2):
        alone, disturbed = linkage.scores[ALONE, column], linkage.scores[DISTURBED, column]
        change = abs(score[column] - disturbed - (alone - base[column]))
        differs |= change > (0.0 if change % 1 == 0 else ROUNDING * (abs(alone) + abs(disturbed)))
    counts[DIFFERS if differs else SAME], counts[TURN] = counts[TRIED], DISTURBED
    if counts[SAME] + 1 == counts[DIFFERS]:
        other = counts[SAME]
        if other != gene:
            _link(linkage, gene, other)
            linkage.disturbed[other] = x[other]
        counts[SAME], counts[DIFFERS], counts[FOUND] = other + 1, 0, counts[FOUND] + 1
    counts[TRIED] = (counts[SAME] + counts[DIFFERS]) // 2 if counts[DIFFERS] else len(x)
    full = linkage.degrees[gene] == MOST_LINKS
    if full or counts[SAME] == len(x):
        counts[TURN], counts[FULL] = DONE, counts[FULL] + full
    if full and counts[FULL] >= CROWDED and 4 * counts[FULL] > min(counts[PROBED], len(x)):
        counts[DENSE], counts[FOUND], counts[PROBED] = 1, 0, len(x)
        for other in range(len(x)):
            linkage.degrees[other] = 0


@inline
def _compare(linkage: Linkage, gene: int) -> None:
    """Link a gene to those that go with it in the local optima, by a chi-squared test."""
    optima, count = linkage.optima, min(linkage.counts[OPTIMA], 64 * WORDS)
    for other in range(len(optima) if count > SIGNIFICANT else 0):
        ours = theirs = both = 0
        for word in range(WORDS):
            ours, theirs = ours + _ones(optima[gene, word]), theirs + _ones(optima[other, word])
            both += _ones(optima[gene, word] & optima[other, word])
        excess = count * both - ours * theirs
        chance = ours * (count - ours) * theirs * (count - theirs)
        varied = min(ours, theirs, count - ours, count - theirs) >= LEAST_MINORITY
        if other != gene and varied and count * excess * excess > SIGNIFICANT * chance:
            _link(linkage, gene, other)


def _ones(bits: np.uint64) -> int:
    count = 0
    while bits:  # This loop compiles to one instruction.
        bits &= bits - np.uint64(1)
        count += 1
    return count
