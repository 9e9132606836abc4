"""A walk's steps: propose moves, and take them by Metropolis's rule (Metropolis and others, 1953).

Moves come in rounds of `width`, all from one genome, so that they can be scored at once. Nothing
is learned until a round is complete, and so the walk does not depend on when scores arrive.

Each kind of genome has a module of moves, which supplies these functions:

- `state_for` makes what the moves remember, and `start` updates that for a genome from elsewhere.
- `draw` makes a move, `note` remembers what it lost, and `take` is told that the walk has taken it.
- `travelled` says how far the walk has come since it was last asked.
- `cross` makes a child of two genomes by one of its `CROSSOVERS`, for the memetic search.

Its `MERGES` says whether moves of one round that change different genes may be taken together.
"""

import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function, copy, inline
from islands.compiling.packing import by_reference
from islands.core.population import MEMBERS, Population
from islands.core.rng import Rng, below
from islands.core.scores import COST, VIOLATION
from islands.searches.loop import slot_of, wait
from islands.walks.memory import ARM, GAINED, LOT, MOVE_WIDTH, NEUTRAL_LOSS, TRIED

# `Walk.gauges`. The first two are the score of the walk's genome.
BETA = 2  # This is the inverse temperature, or 0 until a move has changed the score.
PENALTY = 3  # A unit of violation costs this much.
# They count this generation's losing moves, with those at rest, and how many would pass.
SWEPT, TAKEN = 4, 5
NEUTRAL = 6  # This many of this generation's moves changed nothing.
COSTS, VIOLATIONS = 7, 8  # They sum the changes in each, over the moves that changed the violation.
PROMISED = 9  # A merger may cost no more.
GAUGES = 10

# `Walk.counts`
FIRST = 0  # The round's first child has this number.
PHASE = 1
MERGERS = 2  # A round may take this many moves besides its best.
COUNTS = 3
# In all phases but the first, the round begins by scoring the walk's genome itself.
WALKING, PLACED, MERGED, FROM_BEST = range(4)

HOPELESS = 16.0  # A loss of this many temperatures would pass once in ten million tries.
MOST_GAIN = 4.0  # A move is credited with at most this many temperatures.


@by_reference
class Walk(NamedTuple):
    x: np.ndarray
    before: np.ndarray  # It has rows for where a round began, and for its best child.
    moves: np.ndarray  # These are this round's.
    losses: np.ndarray  # They are infinite for the moves that did not pass.
    gauges: np.ndarray
    counts: np.ndarray
    edited: bool  # It is set if a repair or a local search may change children.

    @staticmethod
    def of(genome: Any, width: int, edited: bool) -> "Walk":
        rows, gauges = np.zeros((3, genome.size), genome.dtype), np.zeros(GAUGES)
        gauges[PENALTY] = 1.0
        moves, counts = np.zeros((width, MOVE_WIDTH), np.int64), np.zeros(COUNTS, np.int64)
        return Walk(rows[0], rows[1:], moves, np.zeros(width), gauges, counts, edited)


def proposing(kind: ModuleType) -> Function:
    """Return the `propose` step for one of the modules of moves."""
    start, draw = kind.start, kind.draw

    def propose(
        slot: int,
        number: int,
        population: Population,
        genomes: np.ndarray,
        walk: Walk,
        state: Any,
        rng: Rng,
    ) -> None:
        turn, phase = number - walk.counts[FIRST], walk.counts[PHASE]
        if turn == len(walk.moves):
            wait(population)
            return
        if turn == 0 and (phase != WALKING or walk.edited):
            if phase == FROM_BEST:
                copy(genomes[population.ranking[0]], walk.x)
            start(walk.x, state)
        child, move = genomes[slot], walk.moves[turn]
        copy(walk.x, child)
        if turn or phase == WALKING:
            move[LOT] = below(rng, 1 << 32)
            draw(walk.x, child, state, rng, move)

    return propose


def learning(kind: ModuleType, merge: Function) -> Function:
    """Return the `learn` step for one of the modules of moves."""
    note, take = kind.note, kind.take

    def learn(
        slot: int, number: int, population: Population, genomes: np.ndarray, walk: Walk, state: Any
    ) -> None:
        gauges, counts, first = walk.gauges, walk.counts, walk.counts[FIRST]
        size, last = number + 1 - first, number + 1 == population.tally[MEMBERS]
        if size < len(walk.moves) and not last:
            return
        counts[FIRST] = 0 if last else number + 1
        placed = counts[PHASE] != WALKING
        if placed and not _arrive(population, genomes, walk, slot_of(population, first)):
            return
        chosen, least, walk.losses[0] = -1, math.inf, math.inf
        for turn in range(int(placed), size):
            move = walk.moves[turn]
            loss = _loss(population.scores[slot_of(population, first + turn)], gauges)
            beta = gauges[BETA] or 1.0
            felt = max(loss, 0.0) if loss else NEUTRAL_LOSS / beta
            sweeps, useful = note(state, move, felt, beta)
            scaled, chance = loss * beta, 1.0
            if loss > 0:
                chance = math.exp(-scaled) if scaled < HOPELESS else 0.0
                gauges[SWEPT] += sweeps
                gauges[TAKEN] += chance
            gauges[NEUTRAL] += loss == 0
            state.arms.records[move[ARM], TRIED] += 1
            walk.losses[turn] = math.inf
            if move[LOT] < chance * 2.0**32:
                state.arms.records[move[ARM], GAINED] += min(abs(scaled), MOST_GAIN) * useful
                walk.losses[turn] = loss
                if loss < least:
                    chosen, least = turn, loss
        if chosen >= 0:
            winner = slot_of(population, first + chosen)
            take(walk.x, state, walk.moves[chosen])
            gauges[VIOLATION] = population.scores[winner, VIOLATION]
            gauges[COST] = population.scores[winner, COST]
            merge(population, genomes, walk, first, size, chosen)

    return learn


@inline
def _arrive(population: Population, genomes: np.ndarray, walk: Walk, slot: int) -> bool:
    """Take the score of the walk's own genome. Return False if it is a merger that failed."""
    gauges, counts, score = walk.gauges, walk.counts, population.scores[slot]
    if counts[PHASE] == MERGED:
        if _loss(score, gauges) > gauges[PROMISED]:
            copy(walk.before[1], walk.x)
            counts[PHASE], counts[MERGERS] = PLACED, counts[MERGERS] // 2
            return False
        counts[MERGERS] += 1
    copy(genomes[slot], walk.x)
    gauges[VIOLATION], gauges[COST], counts[PHASE] = score[VIOLATION], score[COST], WALKING
    return True


@inline
def _loss(score: np.ndarray, gauges: np.ndarray) -> float:
    """Return what a score loses against the walk's, with its violation at the going penalty."""
    loss, more = score[COST] - gauges[COST], score[VIOLATION] - gauges[VIOLATION]
    if not abs(loss) + abs(more) < 1e150:  # Some score is infinite, NaN, or as good as that.
        sign = more if abs(more) > 0 else loss
        return (int(sign > 0) - int(sign < 0)) * 4 * HOPELESS / (gauges[BETA] or 1.0)
    if more:
        gauges[COSTS] += abs(loss)
        gauges[VIOLATIONS] += abs(more)
        loss += gauges[PENALTY] * more
    if not gauges[BETA] and abs(loss) > 1e-250:
        gauges[BETA] = 10 / abs(loss)
    return loss


@inline
def take_best(
    population: Population, genomes: np.ndarray, walk: Walk, first: int, size: int, chosen: int
) -> None:
    copy(genomes[slot_of(population, first + chosen)], walk.x)


def take_several(
    population: Population, genomes: np.ndarray, walk: Walk, first: int, size: int, chosen: int
) -> None:
    """Add to the best move others that passed, where they change genes that it leaves alone.

    Otherwise a wide round would make a single step. The next round scores the merger, and goes
    back to the best move if they have hindered each other.
    """
    x, base, gauges, merged = walk.x, walk.before[0], walk.gauges, 0
    copy(x, base)
    take_best(population, genomes, walk, first, size, chosen)
    copy(x, walk.before[1])
    gauges[PROMISED] = 1 / (gauges[BETA] or 1.0)
    for turn in range(size):
        if turn == chosen or walk.losses[turn] == math.inf or merged > walk.counts[MERGERS]:
            continue
        child, clash = genomes[slot_of(population, first + turn)], False
        for gene in range(len(x)):
            clash |= (child[gene] != base[gene]) & (x[gene] != base[gene])
        if not clash:
            for gene in range(len(x)):
                x[gene] = child[gene] if child[gene] != base[gene] else x[gene]
            gauges[PROMISED] += max(walk.losses[turn], 0.0)
            walk.counts[PHASE], merged = MERGED, merged + 1
