"""Optimal mixing (Thierens and Bosman, 2011), for genes that interact wherever they lie.

Each round climbs from a random genome, and probes which genes are linked. The local optimum is then
mixed with an earlier one of the same rank, that result with one of the next rank, and so on up a
pyramid (Goldman and Punch, 2014), and last with the elite. To mix is to offer the better of two
genomes linked groups of the other's genes, one group at a time, and keep those that do no harm.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import copy, inline
from islands.compiling.packing import by_reference
from islands.core.errors import InputError
from islands.core.population import Individuals, Population
from islands.core.rng import Rng, below, shuffle, unit
from islands.core.scores import VIOLATION, WORST, better
from islands.genomes import Binary, Integer
from islands.operators.survival import keep_best_child
from islands.problem import Problem
from islands.searches.cache import CacheSettings
from islands.searches.linkage import (
    DENSE,
    FOUND,
    PROBED,
    Linkage,
    next_probe,
    open_pass,
    take_probe,
)
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Steps, Stepwise
from islands.searches.walking import MOST_CHOICES, pacing
from islands.walks.memory import spread

# The rows of `Mixer.genomes`. The pyramid's follow, from the lowest rank.
CURRENT, TRIAL, SAVED, DONOR, ELITE, MIGRANT, PYRAMID = range(7)
RANKS = 24  # Each rank of the pyramid takes twice as many rounds to fill as the one below.
# `Mixer.counts`
STAGE, OUT = 0, 1  # They say what the round is doing, and what the evaluation that is out is for.
# They hold the climb's gene, the value it last tried, and how many more it will try.
GENE, VALUE, LEFT = 2, 3, 4
HEAD, TAIL = 5, 6  # These are the ends of the queue of genes to climb.
ROUNDS, PARTNER = 7, 8  # The partner is the row that is being mixed with.
# They hold the place in `order` of the gene that the group grew from, and its size.
SEED, SIZE = 9, 10
COUNTS = 11
STARTING, CLIMBING, PROBING, MIXING = range(4)
MOST_VALUES = 16  # A climb tries this many for one gene.
LARGEST_PART = 12  # A group that is not offered whole has parts of up to this many genes.
TRIAL_ROUNDS = 8  # After this many, its results are judged like any other search's.
FEW_LINKS = 5  # This is for each gene, counting a link once.
EMPTY = math.inf  # A row that holds no genome has this violation.


class MixingSettings(CacheSettings):
    local_search: bool = True

    def check(self, problem: Problem, population: int) -> None:
        genome = problem.genome
        if not isinstance(genome, Binary | Integer) or genome.size > MOST_CHOICES:
            raise InputError(
                f"type: mixing needs a Binary or Integer genome of up to {MOST_CHOICES:,} genes; "
                f"for {genome!r}, use auto"
            )
        self.refuse_own_operators(problem)


@by_reference
class Mixer(NamedTuple):
    genomes: np.ndarray
    scores: np.ndarray
    order: np.ndarray  # The genes get a new order in each round.
    queue: np.ndarray
    queued: np.ndarray
    group: np.ndarray
    offered: np.ndarray  # It holds the last pass that had each gene in a group.
    counts: np.ndarray


class Mixing(Stepwise):
    Settings = MixingSettings

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        return pacing(problem, effort)

    def steps(self) -> Steps:
        genome, rows = self.hooks.problem.genome, PYRAMID + RANKS
        order, queue, group = np.tile(np.arange(genome.size, dtype=np.int32), (3, 1))
        queued, offered = np.zeros((2, genome.size), np.int8)
        genomes, scores = np.zeros((rows, genome.size), genome.dtype), np.full((rows, 2), WORST)
        counts = np.zeros(COUNTS, np.int64)
        self.mixer = Mixer(genomes, scores, order, queue, queued, group, offered, counts)
        self.linkage = linkage = Linkage.of(genome.data.low.copy(), genome.data.high.copy())
        self.keep(mixer=self.mixer, linkage=linkage)
        bound = self.population, self.genomes, self.mixer, linkage
        return Steps(
            propose=self.hooks.bind(_propose, *bound, self.hooks.rng),
            learn=self.hooks.bind(_learn, *bound),
            survive=self.hooks.bind(keep_best_child, self.population),
            ahead=1,
        )

    def preparing(self) -> bool:
        """Among bits with few links it will most likely win, but not before it knows them."""
        counts, rounds = self.linkage.counts, self.mixer.counts[ROUNDS]
        many_found = counts[FOUND] > FEW_LINKS * (counts[PROBED] + 5)
        if rounds >= TRIAL_ROUNDS or counts[DENSE] or many_found:
            return False
        sparse = self.linkage.degrees.mean() < 2 * FEW_LINKS
        return isinstance(self.hooks.problem.genome, Binary) and sparse

    def admit(self, migrants: Individuals) -> np.ndarray:
        """Even a poor migrant may have good parts, so the elite is mixed with the first."""
        if len(migrants.genomes):
            self.mixer.genomes[MIGRANT] = migrants.genomes[0]
            self.mixer.scores[MIGRANT] = migrants.scores[0, :2]
        return super().admit(migrants)

    def restart(self, given: np.ndarray | None = None) -> None:
        super().restart(given)
        self.mixer.scores[:], self.mixer.counts[:], self.mixer.queued[:] = WORST, 0, 0


def _move(mixer: Mixer, source: int, target: int) -> None:
    copy(mixer.genomes[source], mixer.genomes[target])
    copy(mixer.scores[source], mixer.scores[target])


def _enqueue(mixer: Mixer, genes: np.ndarray) -> None:
    for gene in genes:
        if not mixer.queued[gene]:
            mixer.queued[gene], mixer.queue[mixer.counts[TAIL] % len(mixer.queue)] = 1, gene
            mixer.counts[TAIL] += 1


def _propose(
    slot: int, population: Population, genomes: np.ndarray, mixer: Mixer, linkage: Linkage, rng: Rng
) -> None:
    """Go on with the round until it needs a score. A climb comes before all else."""
    counts, x, y = mixer.counts, mixer.genomes[CURRENT], genomes[slot]
    while True:
        copy(x, y)
        counts[OUT] = CLIMBING
        if _next_climb(mixer, linkage, y, rng):
            return
        if better(mixer.scores, SAVED, CURRENT):  # The climb did not make up for a group's harm.
            _move(mixer, SAVED, CURRENT)
            continue
        mixer.scores[SAVED, VIOLATION] = EMPTY
        stage = counts[OUT] = counts[STAGE]
        if stage == STARTING:
            # The first round starts from it, since it may be given.
            copy(genomes[population.ranking[0]], y)
            for gene in range(len(y) if counts[ROUNDS] else 0):
                values = linkage.high[gene] - linkage.low[gene] + 1
                y[gene] = linkage.low[gene] + np.int64(unit(rng) * values)
            shuffle(rng, mixer.order)
            return
        if stage == CLIMBING:
            open_pass(linkage, x)
            counts[STAGE] = PROBING
        elif stage == PROBING:
            if next_probe(linkage, x, y, rng):
                return
            counts[STAGE], counts[PARTNER], counts[SEED] = MIXING, CURRENT, 2 * len(x)
        elif _next_group(mixer, linkage, y, rng):
            return
        else:
            _next_partner(mixer)


@inline
def _next_climb(mixer: Mixer, linkage: Linkage, y: np.ndarray, rng: Rng) -> bool:
    """Give the next queued gene of `y` another value. Return False once the queue is empty."""
    counts = mixer.counts
    while not counts[LEFT]:
        if counts[HEAD] == counts[TAIL]:
            return False
        gene = counts[GENE] = mixer.queue[counts[HEAD] % len(y)]
        mixer.queued[gene], counts[HEAD], counts[VALUE] = 0, counts[HEAD] + 1, y[gene]
        counts[LEFT] = min(linkage.high[gene] - linkage.low[gene], MOST_VALUES)
    gene = counts[GENE]
    low, high = linkage.low[gene], linkage.high[gene]
    value = counts[VALUE] + 1 if counts[VALUE] < high else low
    if high - low > MOST_VALUES:
        value = min(max(y[gene] + spread(rng, high - low) * (2 * below(rng, 2) - 1), low), high)
    y[gene], counts[VALUE], counts[LEFT] = value, value, counts[LEFT] - 1
    return True


@inline
def _next_group(mixer: Mixer, linkage: Linkage, y: np.ndarray, rng: Rng) -> bool:
    """Give `y` linked genes in which the donor differs: in one pass all such, in a second a few."""
    counts, donor, group, offered = mixer.counts, mixer.genomes[DONOR], mixer.group, mixer.offered
    while counts[SEED] < 2 * len(y):
        again = counts[SEED] >= len(y)
        seed = mixer.order[counts[SEED] - again * len(y)]
        counts[SEED] += 1
        if y[seed] == donor[seed] or offered[seed] > again:
            continue
        most = 2 + below(rng, LARGEST_PART - 1) if again else len(y)
        group[0], y[seed], size, grown = seed, donor[seed], 1, 0
        while grown < size:
            gene = group[grown]
            grown, offered[gene] = grown + 1, 1 + again
            for other in linkage.links[gene, : linkage.degrees[gene]]:
                if y[other] != donor[other] and size < most:
                    group[size], y[other] = other, donor[other]
                    size += 1
        counts[SIZE] = size
        if size > 1 or again:
            return True
        y[seed] = mixer.genomes[CURRENT, seed]
    return False


@inline
def _next_partner(mixer: Mixer) -> None:
    """Go up the pyramid to its first free rank, then to the elite, then to the latest migrant."""
    counts, scores, row = mixer.counts, mixer.scores, mixer.counts[PARTNER]
    if row in (ELITE, MIGRANT):
        _move(mixer, CURRENT, ELITE)
        if row == MIGRANT or scores[MIGRANT, VIOLATION] == EMPTY:
            counts[STAGE], counts[ROUNDS] = STARTING, counts[ROUNDS] + 1
            return
        row = MIGRANT
    else:
        row = max(row + 1, PYRAMID)
        if scores[row, VIOLATION] == EMPTY or row == len(scores) - 1:
            _move(mixer, CURRENT, row)
            row = ELITE
    counts[PARTNER] = row
    counts[SEED] = 0 if scores[row, VIOLATION] < EMPTY else 2 * len(mixer.order)
    swapped = better(scores, row, CURRENT)
    _move(mixer, CURRENT if swapped else row, DONOR)
    _move(mixer, row if swapped else CURRENT, CURRENT)
    scores[row, VIOLATION] = EMPTY
    for gene in range(len(mixer.offered)):
        mixer.offered[gene] = 0


def _learn(
    slot: int, population: Population, genomes: np.ndarray, mixer: Mixer, linkage: Linkage
) -> None:
    """Keep a trial that did no harm, and queue the genes that are linked to those it changed."""
    counts, scores, out = mixer.counts, mixer.scores, mixer.counts[OUT]
    if out == PROBING:
        take_probe(linkage, mixer.genomes[CURRENT], scores[CURRENT], population.scores[slot])
        return
    copy(population.scores[slot, :2], scores[TRIAL])
    harmful, changed = better(scores, CURRENT, TRIAL), mixer.group[: counts[SIZE]]
    if out == STARTING:
        counts[STAGE], changed = CLIMBING, mixer.group[:0]
        _enqueue(mixer, mixer.order)
    elif out == CLIMBING:
        if harmful:
            return
        mixer.group[0], changed = counts[GENE], mixer.group[: int(better(scores, TRIAL, CURRENT))]
    elif harmful and counts[SEED] <= len(mixer.order):
        for gene in changed:  # A small group is not offered again in parts.
            mixer.offered[gene] += len(changed) <= LARGEST_PART // 2
        return
    elif harmful:  # A part may need its neighbours to fit in, so they climb before it is judged.
        _move(mixer, CURRENT, SAVED)
    for gene in changed:
        _enqueue(mixer, linkage.links[gene, : linkage.degrees[gene]])
    copy(genomes[slot], mixer.genomes[CURRENT])
    copy(scores[TRIAL], scores[CURRENT])
