"""For bits: a linear model of what each does to the objectives and to the constraints.

It is fitted to each child's difference from its parent by Kaczmarz's method (1937). With it, a
child can be given the bits that gain most for the room they take, and be mended before it is
scored, as a greedy repair does for knapsacks. Where the model is wrong, those children gain
little, and other ways of breeding take over.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import Hook, call, copy, inline
from islands.compiling.packing import by_reference
from islands.core.rng import Rng, below, unit
from islands.core.scores import COST
from islands.evaluation.amounts import COUNTS
from islands.pareto.elite import LOW, SCALE
from islands.pareto.variation import ANY_WAYS, CROSS, OWN

ADD, SHED, CROSS_AND_MEND, BIT_WAYS = range(ANY_WAYS, ANY_WAYS + 4)
FILL = -1  # This aim is the bit that gains most among those that fit.
INEQUALITIES = 8  # No more are modelled.
MOST_FLIPPED = 12  # If a child differs in more bits, it says too little about any one.
WIDEST = 200  # A bit is chosen among up to this many.
MENDS = 8  # The model changes a child by up to this many flips.


@by_reference
class Effects(NamedTuple):
    table: np.ndarray  # It says what setting each bit adds to each column of a score.
    flipped: np.ndarray  # Each child has a count, and then each bit + 1, negated if it was cleared.
    forecast: np.ndarray  # It predicts the score of the child that is being made.
    weights: np.ndarray
    first: int  # The first inequality has this column.

    @staticmethod
    def new(bits: int, children: int, objectives: int, width: int) -> "Effects":
        table, first = np.zeros((bits, width)), COST + objectives + COUNTS
        flipped = np.zeros((children, MOST_FLIPPED + 2), np.int32)
        return Effects(table, flipped, np.zeros(width), np.zeros(objectives), first)


def vary_bits(
    way: int,
    number: int,
    genomes: np.ndarray,
    scores: np.ndarray,
    family: np.ndarray,
    frame: np.ndarray,
    effects: Effects,
    usual: Hook,
    rng: Rng,
) -> None:
    x, own, flipped = genomes[-1], genomes[family[OWN]], effects.flipped[number]
    if way < ANY_WAYS or way == CROSS_AND_MEND:
        call(usual, way if way < ANY_WAYS else CROSS)
    else:
        copy(own, x)
    if way >= ANY_WAYS:
        _steer(way, x, own, scores[family[OWN]], frame, effects, rng)
    count = 0
    for bit in range(len(x)):
        if x[bit] != own[bit]:
            count += 1
            flipped[min(count, MOST_FLIPPED + 1)] = bit + 1 if x[bit] else -bit - 1
    flipped[0] = count if count <= MOST_FLIPPED else 0


@inline
def _steer(
    way: int,
    x: np.ndarray,
    own: np.ndarray,
    score: np.ndarray,
    frame: np.ndarray,
    effects: Effects,
    rng: Rng,
) -> None:
    """Flip a bit or two, then shed until the child should be feasible, and fill what is left."""
    forecast, table, first = effects.forecast, effects.table, effects.first
    for j in range(len(effects.weights)):
        standing = min(1.0, (score[COST + j] - frame[LOW, j]) * frame[SCALE, j])
        weight = max(0.01, 1 - standing + 0.3 * (unit(rng) - unit(rng)))
        effects.weights[j] = frame[SCALE, j] * weight
    end = _end_of(score, first)
    for column in range(first, end):
        forecast[column] = score[column]
    for bit in range(len(x) if way == CROSS_AND_MEND else 0):
        for column in range(first, end if x[bit] != own[bit] else first):
            forecast[column] += (x[bit] - own[bit]) * table[bit, column]
    forced, bit = 0 if way == CROSS_AND_MEND else 1 + below(rng, 3) // 2, -1
    for turn in range(MENDS):
        excess = 0.0
        for column in range(first, end):
            excess += max(0.0, forecast[column])
        aim = way if turn < forced else SHED if excess else FILL
        bit = _best_flip(aim, x, bit, excess * below(rng, 2), end, effects, rng)
        if bit < 0:
            return
        x[bit] ^= 1
        for column in range(first, end):
            forecast[column] += (2 * x[bit] - 1) * table[bit, column]


@inline
def _end_of(score: np.ndarray, first: int) -> int:
    """Return the column after a score's last inequality."""
    return min(len(score), first + int(score[first - COUNTS])) if first < len(score) else first


@inline
def _best_flip(
    aim: int, x: np.ndarray, last: int, enough: float, end: int, effects: Effects, rng: Rng
) -> int:
    """Return the best for this aim in a random stretch of bits, or -1.

    Relief beyond `enough`, if that is not 0, counts for nothing.
    """
    table, weights, first = effects.table, effects.weights, effects.first
    widest = min(len(x), WIDEST)
    bit, chosen, best = below(rng, len(x)), -1, -math.inf
    for _ in range(widest if aim == FILL else 1 + int(widest * (0.05 + 0.95 * unit(rng) ** 2))):
        bit = bit + 1 if bit + 1 < len(x) else 0
        row, sign = table[np.uint32(bit)], 1 - 2 * x[np.uint32(bit)]
        gain, load, fits = 0.0, 0.0, True
        for j in range(len(weights)):
            gain -= sign * row[COST + j] * weights[j]
        for column in range(first, end):
            load += sign * row[column]
            fits &= effects.forecast[column] + sign * row[column] <= 0
        room = min(abs(load), enough) if enough and aim == SHED else abs(load)
        merit = gain if aim == FILL else gain / (room + 1e-100)
        suits = load < 0 if aim == SHED else (gain > 0) & (fits | (aim == ADD))
        if suits & (merit > best) & (bit != last):
            chosen, best = bit, merit
    return chosen


def learn_effects(
    slot: int, number: int, scores: np.ndarray, parents: np.ndarray, effects: Effects
) -> None:
    """Share out what the model got wrong about a child among the bits that were flipped."""
    score, parent, first = scores[slot], parents[number], effects.first
    flipped = effects.flipped[number, 1 : 1 + effects.flipped[number, 0]]
    for column in range(COST, min(_end_of(score, first), _end_of(parent, first), len(parent))):
        error = score[column] - parent[column]
        for code in flipped:
            error -= np.sign(code) * effects.table[abs(code) - 1, column]
        for code in flipped[: len(flipped) if math.isfinite(error) else 0]:
            effects.table[abs(code) - 1, column] += np.sign(code) * error / len(flipped)
