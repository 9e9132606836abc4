"""Moves on a permutation. Each exchanges an item and a partner, or brings the two together.

Swaps suit assignments, insertions schedules, and reversals and splices routes. An item's list holds
the partners with which any of these did well, so on a route it becomes a list of neighbours.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy, inline
from islands.compiling.packing import by_reference
from islands.core.rng import Rng, below
from islands.operators.arrangements import number
from islands.walks.memory import (
    ARM,
    ENTRY,
    NOWHERE,
    ROW,
    TARGET,
    Arms,
    Lists,
    draw_arm,
    next_due,
    offer,
    remember,
    spread,
)

SWAP, REVERSE, INSERT, SHIFT, SPLICE = range(5)  # The last three exchange two adjoining blocks.
KINDS = 5
# They say where the partner is. BESIDE is next to a listed one.
LISTED, ANY, NEAR, BESIDE = range(4)
KIND, START, MIDDLE, END = 5, 6, 7, 8  # These are further columns of a move.
PARTNERS = 10  # Each item lists about as many as a tour search keeps neighbours.
TENURE = 2  # A move is not undone for this many sweeps.
ATTEMPTS = 20  # After this many with one arm, a random swap stands in for it.
MERGES = True

CROSSOVERS = POSITION, ORDER, ADJACENCY = range(3)


@by_reference
class State(NamedTuple):
    partners: Lists
    arms: Arms
    rising: np.ndarray  # It holds the genes in order.
    items: np.ndarray  # This is the walk's genome, with the copies of an item told apart.
    places: np.ndarray  # It says where each item is.
    earlier: np.ndarray  # These were the items at the last look.
    spare: np.ndarray


def state_for(genome: Any) -> State:
    size = genome.size
    listed = max(1, min(PARTNERS, size - 1))
    partners = (np.arange(size)[:, None] + 1 + np.arange(listed) * (size - 1) // listed) % size
    rising = np.array(getattr(genome, "rising", np.arange(size)), genome.dtype)
    rows = np.zeros((8, size), np.int32)
    return State(
        Lists.of(partners), Arms.of(4 * KINDS, KINDS), rising, rows[0], rows[1], rows[2], rows[3:]
    )


@inline
def start(x: np.ndarray, state: State) -> None:
    number(x, state.rising, state.items, state.places)
    for place in range(len(x)):
        state.places[state.items[place]] = place


@inline
def draw(x: np.ndarray, y: np.ndarray, state: State, rng: Rng, move: np.ndarray) -> None:
    size, lists, places = len(x), state.partners, state.places
    arm = move[ARM] = draw_arm(state.arms, rng)
    source, kind = arm // KINDS, arm % KINDS
    for attempt in range(2 * ATTEMPTS):
        if attempt == ATTEMPTS:
            source, kind = ANY, SWAP
        if source == LISTED:
            next_due(lists, move)
            j = places[move[TARGET]]
        else:
            item, j = below(rng, size), below(rng, size)
            if source != ANY:
                anchor = item if source == NEAR else _partner(lists, item, rng)
                step = spread(rng, size // 4 if source == NEAR else 2)
                j = places[anchor] + (step if j & 1 else -step)
                j = min(max(j, 0), size - 1)
            move[ROW], move[TARGET], move[ENTRY] = item, state.items[j], NOWHERE
        i, side = places[move[ROW]], below(rng, 2)
        first, middle, end = min(i, j), 0, max(i, j) + 1
        # No kind makes a simpler kind's moves, or it would be credited with them.
        if kind == SWAP:
            fits = x[i] != x[j]
        elif kind == REVERSE:
            fits, first, end = end - first > 4, first + side, end + side - 1
        else:
            # Three cuts, after which j follows i. In a splice, the item that j leaves behind is
            # also followed by a partner of its own.
            length = spread(rng, 7) + 1 if kind == SHIFT else 1
            third = j + length if side else i + 1 - length
            if kind == SPLICE:
                third = places[_partner(lists, state.items[j - 1], rng)]
            fits = int(i + 1 < j) + (j < third) + (third < i + 1) == 2 and 0 <= third <= size
            first, end = min(i + 1, j, third), max(i + 1, j, third)
            middle = i + 1 + j + third - first - end
            fits &= end - first > 2 if kind == INSERT else min(middle - first, end - middle) > 1
        if fits and i != j:
            break
    else:
        kind, first, end = REVERSE, below(rng, size), size
    move[KIND], move[START], move[MIDDLE], move[END] = kind, first, middle, end
    _make(x, move, y)


@inline
def _partner(lists: Lists, item: int, rng: Rng) -> int:
    return lists.targets[item, below(rng, lists.targets.shape[1])]


@inline
def _make(x: np.ndarray, move: np.ndarray, y: np.ndarray) -> None:
    """Write into `y` what the move makes of `x`, between its ends."""
    first, middle, end = move[START], move[MIDDLE], move[END]
    if move[KIND] == SWAP:
        y[first], y[end - 1] = x[end - 1], x[first]
    elif move[KIND] == REVERSE:
        for k in range(end - first):
            y[np.uint64(first + k)] = x[np.uint64(end - 1 - k)]
    else:
        copy(x[middle:end], y[first:])
        copy(x[first:middle], y[first + end - middle :])


@inline
def note(state: State, move: np.ndarray, loss: float, beta: float) -> tuple[int, bool]:
    if move[ENTRY] == NOWHERE and move[KIND] <= REVERSE:
        offer(state.partners, move[TARGET], move[ROW], loss, 0)
    return remember(state.partners, move, loss, beta), True


@inline
def take(x: np.ndarray, state: State, move: np.ndarray) -> None:
    """List the way back, and follow the items to their new places."""
    items, places, first, end = state.items, state.places, move[START], move[END]
    if move[KIND] == SWAP:
        left, right = items[first], items[end - 1]
        items[first], items[end - 1], places[right], places[left] = right, left, first, end - 1
        offer(state.partners, move[ROW], move[TARGET], 0.0, TENURE)
        return
    for cut in (first, move[MIDDLE], end):
        if 0 < cut < len(x):
            offer(state.partners, items[cut - 1], items[cut], 0.0, TENURE)
    before = state.spare[0]
    copy(items[first:end], before[first:])
    _make(before, move, items)
    for place in range(first, end):
        places[np.uint32(items[np.uint64(place)])] = place


@inline
def travelled(x: np.ndarray, state: State) -> float:
    """Return the share of positions, or of links if that is less, changed since the last look."""
    earlier, places, moved, parted = state.earlier, state.places, 0, 0
    for place in range(len(x)):
        moved += places[earlier[place]] != place
        parted += abs(places[earlier[place]] - places[earlier[place - 1]]) != 1
    copy(state.items, earlier)
    return min(moved, parted - 1) / len(x)


@inline
def cross(kind: int, a: np.ndarray, b: np.ndarray, x: np.ndarray, state: State, rng: Rng) -> None:
    """Build `x` from stretches of each parent in turn, keeping their positions, order or links."""
    size, rows, placed = len(x), state.spare, state.spare[4]
    for parent in range(2):
        number(b if parent else a, state.rising, rows[parent], placed)
        for place in range(size):
            rows[2 + parent, rows[parent, place]] = place
    for place in range(size):
        placed[place], state.items[place] = 0, NOWHERE
    parent, item, stretch = 0, rows[0, 0], spread(rng, size // 4)
    next_a = next_b = 0  # Each parent's first free item may be here.
    for turn in range(2 * size):  # The first pass fixes positions, and the second fills the rest.
        place = turn % size
        parent ^= below(rng, stretch + 1) == 0
        choice = NOWHERE
        if turn < size:
            choice = rows[parent, place] if kind == POSITION else NOWHERE
        elif state.items[place] == NOWHERE:
            while placed[rows[0, next_a]]:
                next_a += 1
            while placed[rows[1, next_b]]:
                next_b += 1
            choice = rows[parent, next_b if parent else next_a]
            for option in range(4 if kind == ADJACENCY else 0):  # The last that is free wins.
                donor = parent ^ (option < 2)
                beside = rows[donor, (rows[2 + donor, item] + 2 * (option & 1) - 1) % size]
                choice = choice if placed[beside] else beside
        if choice != NOWHERE and not placed[choice]:
            item = state.items[place] = choice
            x[place], placed[choice] = state.rising[choice], 1
