"""Each constraint's amount, as a score keeps it.

A score's tail, from `Problem.first_amount` on, starts with the counts of inequalities and of
equalities. Inequalities then fill it from the left, and equalities from the right. Its length is
fixed beforehand, since only a call could tell the counts, and a call may be dear. Amounts beyond
it still add to the violation.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import allocates, kernel
from islands.core.scores import VIOLATION

INEQUALITIES, EQUALITIES, COUNTS = 0, 1, 2
LARGEST = sys.float_info.max  # Infinite violation is kept for NaN.
# A constraint binds if a move of this share of the way across the bounds could break it.
BINDING = 1e-5


class Constraint(NamedTuple):
    """How a solution stands to one constraint."""

    name: str  # An example is "constraint[2]", or "equality[0]".
    amount: float
    met: bool
    binds: bool  # It is met with next to nothing to spare.


def clear(score: np.ndarray, first: int) -> None:
    score[VIOLATION] = 0.0
    if first < len(score):
        score[first + INEQUALITIES] = score[first + EQUALITIES] = 0.0


@allocates
def note(score: np.ndarray, first: int, kind: int, amounts: Any, tolerance: float) -> None:
    """Add some amounts of one kind to a score."""
    for amount in amounts:
        excess = abs(amount) - tolerance if kind == EQUALITIES else amount
        if not excess <= 0:
            total = score[VIOLATION] + excess
            score[VIOLATION] = LARGEST if total > LARGEST else total
        if first < len(score):
            left, right = int(score[first + INEQUALITIES]), int(score[first + EQUALITIES])
            if first + COUNTS + left + right < len(score):
                score[-1 - right if kind == EQUALITIES else first + COUNTS + left] = amount
                score[first + kind] += 1


@kernel
def note_rows(
    scores: np.ndarray, slots: np.ndarray, first: int, kind: int, rows: np.ndarray, tolerance: float
) -> None:
    for i in range(len(slots)):
        note(scores[slots[i]], first, kind, rows[i], tolerance)


def split(scores: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the inequalities and the equalities of one score, or of rows of them."""
    tails = scores[..., first:]
    # A failure has no counts, so among rows it takes the others'.
    counts = np.nan_to_num(np.atleast_2d(tails)[:, :COUNTS]).max(axis=0, initial=0).astype(int)
    left, right = counts if len(counts) else (0, 0)
    return tails[..., COUNTS : COUNTS + left], tails[..., ::-1][..., :right]


def slopes_of(
    score: np.ndarray, first: int, others: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """Return how fast each inequality changes, given other scores and how far off they are."""
    inequalities = split(score, first)[0]
    slopes = np.zeros(len(inequalities))
    for other, distance in zip(others, distances, strict=True):
        theirs = split(other, first)[0]
        if distance > 0 and len(theirs) == len(slopes) and np.isfinite(theirs).all():
            slopes = np.fmax(slopes, np.abs(theirs - inequalities) / distance)
    return slopes


def constraints_of(
    score: np.ndarray, first: int, tolerance: float, near: np.ndarray, far: np.ndarray
) -> list[Constraint]:
    """Describe a solution's constraints, given their slopes near it and from further away.

    What is next to nothing depends on a constraint's units, which its slope shows. Neighbours may
    all lie along the limit, and so show too little. A far point may have blown up, and so show
    too much, which `tolerance` caps.
    """
    inequalities, equalities = split(score, first)
    slacks = np.fmax(BINDING * near, np.fmin(BINDING * far, tolerance))
    slacks = np.where(slacks > 0, slacks, tolerance).tolist()
    return [
        Constraint(f"constraint[{i}]", amount, amount <= 0, -slack <= amount <= 0)
        for i, (amount, slack) in enumerate(zip(inequalities.tolist(), slacks, strict=True))
    ] + [
        Constraint(f"equality[{i}]", amount, abs(amount) <= tolerance, abs(amount) <= tolerance)
        for i, amount in enumerate(equalities.tolist())
    ]
