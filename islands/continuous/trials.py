"""The trials of self-adapting differential evolution, and who survives them.

Two kinds of trial compete. One moves most genes, by JADE's current-to-pbest rule with an archive
(Zhang and Sanderson, 2009), and follows valleys. The other moves a few neighbouring genes, and
solves separable landscapes. The share of each, their scale factors and the crossover rate drift
towards the values that have lately gained most, as in SHADE (Tanabe and Fukunaga, 2013).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy, inline
from islands.core.population import MEMBERS, Population
from islands.core.ranking import sift_up
from islands.core.rng import Rng, below, unit
from islands.core.scores import COST, VIOLATION, better
from islands.operators.vectors import Bounds

WIDE, NARROW = 0, 1  # These are the kinds of trial.
# These are columns of `Memory.learned`. A trial has its kind in the first.
SHARE, SCALE, CROSSOVER = 0, 1, 2
FIRST_GUESS = [[0.7, 0.6, 0.8], [0.3, 0.6, 0.4]]  # This is where `Memory.learned` starts.
LEAST_SHARE = 0.1  # Each kind keeps this share, so that it is noticed if it starts to gain.
ONE_MORE_GENE = 0.4  # A narrow trial goes on with this chance.
ARCHIVES = 2  # This many populations' worth of replaced members are kept.


class Memory(NamedTuple):
    learned: np.ndarray  # Each kind of trial has a row.
    trials: np.ndarray  # It holds what each child of this generation was made with.
    archive: np.ndarray
    archived: np.ndarray  # Its one cell counts all that were ever archived.

    @staticmethod
    def new(size: int, genes: int) -> "Memory":
        archive = np.zeros((ARCHIVES * size, genes))
        return Memory(np.array(FIRST_GUESS), np.zeros((size, 3)), archive, np.zeros(1, np.int64))


def breed(
    child: int,
    place: int,
    population: Population,
    genomes: np.ndarray,
    memory: Memory,
    bounds: Bounds,
    parents: np.ndarray,
    rng: Rng,
    leaders: int,
) -> None:
    """Make in slot `child` the trial that will challenge the member at `place`."""
    ranking, size = population.ranking, population.tally[MEMBERS]
    kind = NARROW if unit(rng) < memory.learned[NARROW, SHARE] else WIDE
    scale = _scale_near(memory.learned[kind, SCALE], rng)
    rate = min(1.0, max(0.0, memory.learned[kind, CROSSOVER] + 0.25 * (unit(rng) - unit(rng))))
    memory.trials[place, SHARE], memory.trials[place, SCALE] = kind, scale
    memory.trials[place, CROSSOVER] = rate

    parents[0] = parents[1] = ranking[place]
    first = below(rng, size - 1)
    first += first >= place
    second = below(rng, size - 1 + min(memory.archived[0], len(memory.archive)))
    second += second >= first
    x, trial, plus = genomes[ranking[place]], genomes[child], genomes[ranking[first]]
    minus = genomes[ranking[second]] if second < size else memory.archive[second - size]
    gene = below(rng, len(x))
    if kind == WIDE:
        leader = genomes[ranking[below(rng, leaders)]]
        threshold, dice = rate * 2**24, below(rng, 2**31)
        for i in range(len(x)):
            old = x[i]
            moved = _within(old + scale * (leader[i] - old + plus[i] - minus[i]), old, bounds, i)
            trial[i] = moved if (_die(dice + i) < threshold) | (i == gene) else old
    else:
        # A whole difference carries a gene from one regular local optimum to another.
        base, step = genomes[ranking[below(rng, size)]], scale if below(rng, 2) else 1.0
        copy(x, trial)
        for _ in range(len(x)):
            moved = base[gene] + step * (plus[gene] - minus[gene])
            trial[gene] = _within(moved, x[gene], bounds, gene)
            gene = gene + 1 if gene + 1 < len(x) else 0
            if unit(rng) >= ONE_MORE_GENE:
                break


@inline
def _die(serial: int) -> Any:
    """Hash to 24 bits. Unlike draws from the generator, many can be computed at once."""
    z = np.uint32(np.uint32(serial) * np.uint32(0x9E3779B1))
    z = np.uint32(np.uint32(z ^ (z >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    return np.int32(z >> np.uint32(8))


@inline
def _within(value: float, old: float, bounds: Bounds, gene: int) -> float:
    """A gene that would leave its range goes halfway to the bound."""
    inside = min(max(value, bounds.low[gene]), bounds.high[gene])
    return value if inside == value else (old + inside) * 0.5


@inline
def _scale_near(mean: float, rng: Rng) -> float:
    """Draw from a distribution with Cauchy's tails, cut to (0, 1]."""
    while True:
        u = unit(rng)
        scale = mean + 0.1 * (u - 0.5) / (math.pi * u * (1.0 - u) * 0.5 + 1e-12)
        if scale > 0.0:
            return min(scale, 1.0)


def survive(
    size: int, population: Population, genomes: np.ndarray, memory: Memory, pace: float
) -> None:
    """Learn from the trials, then let each replace its parent unless it is worse."""
    ranking, scores, learned = population.ranking, population.scores, memory.learned
    wide, narrow = _learn(population, memory, WIDE, pace), _learn(population, memory, NARROW, pace)
    if wide + narrow > 0:
        share = learned[NARROW, SHARE]
        share += pace / 2 * (narrow / (wide + narrow) - share)
        learned[NARROW, SHARE] = min(1 - LEAST_SHARE, max(LEAST_SHARE, share))
    for place in range(size):
        parent, trial = ranking[place], ranking[size + place]
        if better(scores, trial, parent):
            copy(genomes[parent], memory.archive[memory.archived[0] % len(memory.archive)])
            memory.archived[0] += 1
        if not better(scores, parent, trial):
            ranking[place], ranking[size + place] = trial, parent
            sift_up(scores, ranking, 0, place)


def _learn(population: Population, memory: Memory, kind: int, pace: float) -> float:
    """Move a kind's parameters towards its successful trials'. Return its mean gain."""
    ranking, scores, size = population.ranking, population.scores, population.tally[MEMBERS]
    tried = total = scales = squares = rates = 0.0
    for place in range(size):
        parent, trial = ranking[place], ranking[size + place]
        if memory.trials[place, SHARE] != kind:
            continue
        tried += 1
        column = COST if scores[parent, VIOLATION] == scores[trial, VIOLATION] else VIOLATION
        gain = scores[parent, column] - scores[trial, column]
        if 1e-290 < gain < 1e290:
            scale = memory.trials[place, SCALE]
            total += gain
            scales += gain * scale
            squares += gain * scale * scale
            rates += gain * memory.trials[place, CROSSOVER]
    if scales > 0:
        learned = memory.learned[kind]
        learned[SCALE] += pace * (squares / scales - learned[SCALE])
        learned[CROSSOVER] += pace * (rates / total - learned[CROSSOVER])
    return total / max(tried, 1.0)
