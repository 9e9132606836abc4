"""Moves on a subset: an outsider takes the place of a member."""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy, inline
from islands.compiling.packing import by_reference
from islands.core.rng import Rng, below
from islands.operators.subsets import count_shared, outsider, put, uniform
from islands.walks.memory import (
    ARM,
    ENTRY,
    LOSS_PACE,
    ROW,
    TARGET,
    UNTRIED,
    Arms,
    Lists,
    draw_arm,
    next_due,
    remember,
)

RIVAL, WEAK, ANY = range(3)  # They say which member leaves.
MERGES = False  # Two moves may bring in the same index.
CROSSOVERS = range(1)


@by_reference
class State(NamedTuple):
    rivals: Lists  # Each index lists the member whose place it came nearest to taking.
    arms: Arms
    worth: np.ndarray  # It says how much more than usual each member's leaving has lately lost.
    earlier: np.ndarray  # These were the members at the last look.


def state_for(genome: Any) -> State:
    return State(
        Lists.of(np.zeros((genome.among, 1))),
        Arms.of(3, 3),
        np.zeros(genome.among),
        np.zeros(genome.size, genome.dtype),
    )


@inline
def start(x: np.ndarray, state: State) -> None:
    pass


@inline
def _place_of(x: np.ndarray, index: int, otherwise: int) -> int:
    for place in range(len(x)):
        otherwise = place if x[place] == index else otherwise
    return otherwise


@inline
def draw(x: np.ndarray, y: np.ndarray, state: State, rng: Rng, move: np.ndarray) -> None:
    arm = move[ARM] = draw_arm(state.arms, rng)
    place, among = below(rng, len(x)), len(state.worth)
    next_due(state.rivals, move)
    if len(x) == among:
        return
    if _place_of(x, move[ROW], -1) >= 0:
        move[ROW] = outsider(x, rng, among)
    if arm == RIVAL:
        place = _place_of(x, state.rivals.targets[move[ROW], 0], place)
    for _ in range(3 if arm == WEAK else 0):
        other = below(rng, len(x))
        place = other if state.worth[x[other]] < state.worth[x[place]] else place
    move[TARGET], move[ENTRY] = x[place], 0
    put(y, place, move[ROW])


@inline
def note(state: State, move: np.ndarray, loss: float, beta: float) -> tuple[int, bool]:
    index, member, known = move[ROW], move[TARGET], state.rivals.losses[move[ROW], 0]
    if loss < known:
        state.rivals.targets[index, 0] = member
    if known < UNTRIED:
        state.worth[member] += LOSS_PACE * (loss - known - state.worth[member])
    return remember(state.rivals, move, loss, beta), True


@inline
def take(x: np.ndarray, state: State, move: np.ndarray) -> None:
    index, member, rivals = move[ROW], move[TARGET], state.rivals
    rivals.targets[member, 0], rivals.losses[member, 0], rivals.rests[member] = index, 0.0, 0
    state.worth[index] = state.worth[member]


@inline
def travelled(x: np.ndarray, state: State) -> float:
    """Return the share of members that have joined since the last look."""
    stayed = count_shared(x, state.earlier)
    copy(x, state.earlier)
    return 1 - stayed / len(x)


@inline
def cross(kind: int, a: np.ndarray, b: np.ndarray, x: np.ndarray, state: State, rng: Rng) -> None:
    uniform(a, b, x, rng, len(state.worth))
