"""A few subproblems, each a weighting of the objectives, and the best so far for each.

This is MOEA/D's population (Zhang and Li, 2007). Being few, they close in on the front quickly,
and they keep some variety while one individual dominates all others.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import inline
from islands.compiling.packing import by_reference
from islands.core.scores import COST, VIOLATION, precedes
from islands.pareto.elite import LOW, SCALE, span

SUM = 0.02  # This part of every other cost is added to the weighted worst cost.
OFFSET = 0.5  # The leader nears a point this far beyond the best costs.
BEYOND = 100  # A corner lies this far out, so that its own cost is never the worst.


@by_reference
class Incumbents(NamedTuple):
    rows: np.ndarray
    directions: np.ndarray
    values: np.ndarray  # They hold each one's violation, and its weighted cost.
    frame: np.ndarray
    constrained: int  # At 0 they ignore the constraints, so as to cross infeasible regions.

    @staticmethod
    def empty(rows: np.ndarray, directions: np.ndarray, constrained: bool) -> "Incumbents":
        count, objectives = directions.shape
        frame = np.array([[0.0], [1.0]]).repeat(objectives, axis=1)
        return Incumbents(rows, directions, np.full((count, 2), math.inf), frame, int(constrained))


def directions(count: int, objectives: int) -> np.ndarray:
    """Return points of the simplex: the middle, the corners, and then each far from the rest.

    Costs are scaled to the incumbents' own range, so corners on the simplex would only hold the
    front to the width that it happens to have. They lie far beyond it, and so pull its ends apart.
    """
    sample = np.random.default_rng(0).dirichlet(np.full(objectives, 0.5), 50 * count)
    sample = np.concatenate([np.full((1, objectives), 1 / objectives), np.eye(objectives), sample])
    chosen, distances = [], np.full(len(sample), np.inf)
    for turn in range(count):
        chosen.append(turn if turn <= objectives else int(distances.argmax()))
        distances = np.minimum(distances, ((sample - sample[chosen[-1]]) ** 2).sum(axis=1))
    if objectives <= 3:  # With more, most incumbents are corners, and too few would close in.
        sample[1 : objectives + 1] *= BEYOND
    return sample[chosen]


@inline
def _value(incumbents: Incumbents, k: int, score: np.ndarray) -> float:
    """Return subproblem `k`'s cost. The leader's is smooth, or its line searches would stall."""
    worst, total, powers = -math.inf, 0.0, 0.0
    for j in range(incumbents.frame.shape[1]):
        cost = (score[COST + j] - incumbents.frame[LOW, j]) * incumbents.frame[SCALE, j]
        worst, total = max(worst, cost - incumbents.directions[k, j]), total + cost
        powers += (0.0 if k else min(max(cost + OFFSET, 0.0), 1e60)) ** 4
    return (worst if k else math.sqrt(math.sqrt(powers))) + SUM * total


def improve(incumbents: Incumbents, score: np.ndarray) -> int:
    """Return the row of the incumbent that a finite score is to replace, or -1.

    Of those that it beats, that is the first, or else the one whose direction suits it best.
    """
    violation = score[VIOLATION] if incumbents.constrained else 0.0
    chosen, least = -1, math.inf
    for k in range(len(incumbents.rows)):
        value = _value(incumbents, k, score)
        beats = precedes(violation, value, incumbents.values[k, 0], incumbents.values[k, 1])
        if beats & (value < least):
            chosen, least = k, value
            if not k:
                break
    if chosen < 0:
        return -1
    incumbents.values[chosen, 0], incumbents.values[chosen, 1] = violation, least
    return incumbents.rows[chosen]


def rescale(incumbents: Incumbents, scores: np.ndarray) -> None:
    """Scale the costs to the range of the incumbents' own."""
    frame = incumbents.frame
    for j in range(frame.shape[1]):
        frame[LOW, j], frame[SCALE, j] = span(scores, incumbents.rows, j, frame[SCALE, j])
    for k in range(len(incumbents.rows)):
        if incumbents.values[k, 0] < math.inf:
            incumbents.values[k, 1] = _value(incumbents, k, scores[incumbents.rows[k]])
