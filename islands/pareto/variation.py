"""Ways to make a child from a family of parents. The child goes in the last row."""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import Hook, call, copy, inline
from islands.compiling.packing import by_reference
from islands.core.rng import Rng, below, unit
from islands.core.scores import COST, VIOLATION
from islands.operators.vectors import WHOLE, Bounds, from_share, to_share
from islands.pareto import lines
from islands.pareto.dominance import covers

# The places in a family: the parent that is varied, two of its neighbours on the front, two others
# from its pool, an incumbent that has been replaced, and a leader.
OWN, NEAR, NEXT, FAR, OTHER, PAST, LEAD = range(7)
MUTATE, CROSS, CROSS_AND_MUTATE, CROSS_FAR, CROSS_OTHERWISE, ANY_WAYS = range(6)
JUMP, HOP, STEP, RUN, BORROW, MIX, DIFFER, ONWARD, ECHO, AGREE, SLIDE, GRAFT, REAL_WAYS = range(13)
ECHOES = 6  # This many successful moves are added up to make another.


class Operators(NamedTuple):
    crossover: Hook  # It takes (first, second, child).
    other_crossover: Hook
    mutation: Hook  # It takes (child).


@by_reference
class Variables(NamedTuple):
    """What changes to the variables have shown."""

    lines: np.ndarray
    accord: np.ndarray  # It says how often a change made all objectives better, or all worse.
    changed: np.ndarray  # It holds the one variable of each child of this generation, or -1.
    places: np.ndarray  # A hop went there.
    moves: np.ndarray  # It holds each child's difference from its parent.
    successes: np.ndarray  # These are the latest moves that led to a better child.
    succeeded: np.ndarray  # Its one cell counts all that ever did.

    @staticmethod
    def new(count: int, children: int) -> "Variables":
        alone = lines.new(count), np.full(count, 0.6), np.full(children, -1)
        successes = np.zeros((min(200, 20 + 4 * count), count))
        return Variables(
            *alone, np.zeros(children), np.zeros((children, count)), successes, np.zeros(1, int)
        )


def vary_any(way: int, raw: np.ndarray, family: np.ndarray, operators: Operators) -> None:
    """Use the genome's own operators, or the problem's."""
    child = len(raw) - 1
    if way == MUTATE:
        copy(raw[family[OWN]], raw[child])
    else:
        crossover = operators.other_crossover if way == CROSS_OTHERWISE else operators.crossover
        call(crossover, family[OWN], family[FAR if way == CROSS_FAR else NEAR], child)
    if way in (MUTATE, CROSS_AND_MUTATE):
        call(operators.mutation, child)


def vary_reals(
    way: int,
    number: int,
    leader: int,
    genomes: np.ndarray,
    family: np.ndarray,
    variables: Variables,
    bounds: Bounds,
    rng: Rng,
) -> None:
    """Some ways suit variables that act alone, and others follow valleys in any direction."""
    x, own, size = genomes[-1], genomes[family[OWN]], genomes.shape[1]
    near, next_, far = genomes[family[NEAR]], genomes[family[NEXT]], genomes[family[FAR]]
    other, gene, scale = genomes[family[OTHER]], below(rng, size), unit(rng)
    low, high, sign = bounds.low, bounds.high, 2 * below(rng, 2) - 1
    variables.changed[number] = gene if way <= STEP else -1
    copy(own, x)
    if way == JUMP:
        x[gene] = from_share(1.1 * scale - 0.05, bounds, gene)
    elif way == HOP and leader >= 0:
        line, any_line = variables.lines[leader, gene], variables.lines[leader, below(rng, size)]
        place = lines.next_hop(line, any_line, to_share(own[gene], bounds, gene), rng)
        x[gene], variables.places[number] = from_share(place, bounds, gene), place
    elif way <= STEP:
        step = variables.lines[leader, gene, lines.STEP] if leader >= 0 else sign * _any_step(scale)
        x[gene] = from_share(to_share(own[gene], bounds, gene) + step, bounds, gene)
        if bounds.kinds[gene] & WHOLE and x[gene] == own[gene]:
            x[gene] += math.copysign(1.0, step)
    elif way == RUN:  # Adjacent variables move together.
        length, step = 1 + int(size ** (unit(rng) ** 2)), sign * _any_step(scale) * below(rng, 2)
        start = max(0, min(gene - length // 2, size - length))
        for i in range(start, min(size, start + length)):
            x[i] += (high[i] - low[i]) * step if step else scale * (far[i] - other[i])
    elif way == BORROW:  # A whole difference carries a variable between regular local optima.
        for _ in range(1 + below(rng, 3)):
            x[gene] = far[gene] + (scale if sign > 0 else 1.0) * (near[gene] - other[gene])
            gene = below(rng, size)
    elif way == MIX:
        for i in range(size):
            x[i] = far[i] if (unit(rng) < scale) | (i == gene) else own[i]
    elif way <= ONWARD:  # This is differential evolution, among neighbours or away from the past.
        plus, minus = (near, next_) if way == DIFFER else (own, genomes[family[PAST]])
        for i in range(size):
            x[i] += scale * (plus[i] - minus[i])
    elif way == ECHO:  # It draws with the covariance of the moves that have worked, as in CMA-ES.
        known, scale = min(len(variables.successes), variables.succeeded[0]), 0.25 * 4**scale
        for _ in range(ECHOES):
            move, weight = variables.successes[below(rng, known)], scale * (2 * below(rng, 2) - 1)
            for i in range(size):
                x[i] += weight * move[i]
    elif way == AGREE:
        # It takes the trimmed mean, in those variables on which the family nearly agrees.
        limit = math.exp(-4 * scale)
        for i in range(size):
            least = min(min(own[i], near[i]), min(min(next_[i], far[i]), other[i]))
            most = max(max(own[i], near[i]), max(max(next_[i], far[i]), other[i]))
            if most - least < limit * (high[i] - low[i]):
                x[i] = (own[i] + near[i] + next_[i] + far[i] + other[i] - least - most) / 3
    else:
        # Variables that trade one objective for another slide along the front. A graft takes the
        # others, which only bring the front nearer, from a leader (Zhang and others, 2018).
        donor, limit = genomes[family[LEAD if way == GRAFT else OWN]], 0.4 + 0.5 * unit(rng)
        for i in range(size):
            if variables.accord[i] < limit:
                x[i] += 2.5 * scale * scale * (unit(rng) - unit(rng)) * (near[i] - own[i])
            else:
                x[i] = donor[i]
    for i in range(size):
        x[i] = min(max(np.floor(x[i] + 0.5) if bounds.kinds[i] & WHOLE else x[i], low[i]), high[i])
        variables.moves[number, i] = x[i] - own[i]


@inline
def _any_step(share: float) -> float:
    """Each order of magnitude is as likely as any other."""
    return 0.3 * math.exp(-7 * share)


def learn_variables(
    slot: int,
    number: int,
    led: int,
    scores: np.ndarray,
    parents: np.ndarray,
    ways: np.ndarray,
    scales: np.ndarray,
    variables: Variables,
) -> None:
    """Compare a child with its parent.

    If that was a leader, `led` is twice its number, plus 1 if the child has taken its place.
    """
    gene, score, parent = variables.changed[number], scores[slot], parents[number]
    objectives = len(parent) - COST
    gains, loses = not covers(parent, score, objectives), not covers(score, parent, objectives)
    if gene >= 0 and (gains or loses):
        variables.accord[gene] += 0.25 * ((gains != loses) - variables.accord[gene])
    if gains and not loses and score[VIOLATION] <= parent[VIOLATION]:
        row = variables.succeeded[0] % len(variables.successes)
        copy(variables.moves[number], variables.successes[row])
        variables.succeeded[0] += 1
    if led >= 0 and ways[number] == STEP:
        lines.note_step(variables.lines[led >> 1, gene], led & 1 == 1)
    elif led >= 0 and ways[number] == HOP:
        loss = 0.0
        for j in range(objectives):
            loss += (score[COST + j] - parent[COST + j]) * scales[j]
        lines.note_hop(variables.lines[led >> 1, gene], variables.places[number], loss)
