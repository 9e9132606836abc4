"""Moves on bits and whole numbers. Which of them pay shows whether those are labels or quantities.

A gene takes a new value, swaps values with a partner, or passes an amount to it. The moves of two
genes get past limits on a total, which bar the way to any move of one.
"""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import inline
from islands.compiling.packing import by_reference
from islands.core.rng import Rng, below, unit
from islands.walks.memory import (
    ARM,
    ENTRY,
    LONGEST_REST,
    LOT,
    NOWHERE,
    ROW,
    TARGET,
    UNTRIED,
    Arms,
    Lists,
    draw_arm,
    next_due,
    remember,
    rest,
    spread,
)

LISTED_VALUE, LISTED_SWAP, LISTED_TRANSFER, SWAP, BUSY_SWAP, TRANSFER, STEP, RESET = range(8)
VALUE, OTHER, OTHER_VALUE = 5, 6, 7  # These are further columns of a move.
FEW = 16  # Up to this many values are all listed.
SOME = 8  # Where there are more, this many are listed.
RECENT = 64  # This many changed genes are remembered, since changes tend to make room for others.
# A crossover matches no more, since that takes time with the cube of their number.
MOST_LABELS = 256
ATTEMPTS = 10  # After this many with one arm, the sweep of values stands in for it.
UNTIL_CHANGED = 255  # The value that a gene already has rests for this long.
# A useless move of two genes rests as if it lost this many temperatures. At 20 that would be 36
# sweeps exactly, or 35 where the temperature's last bit differs, as on a GPU.
USELESS_LOSS = 20.1
MERGES = True

CROSSOVERS = UNIFORM, SEGMENT, LABELS, MEAN = range(4)


@by_reference
class State(NamedTuple):
    values: Lists
    partners: Lists
    arms: Arms
    low: np.ndarray
    high: np.ndarray
    recent: np.ndarray  # These genes have lately changed.
    earlier: np.ndarray  # This was the genome at the last look.
    overlaps: np.ndarray  # This is working space to match two parents' labels.


def state_for(genome: Any) -> State:
    size, (low, high, _) = genome.size, genome.data
    most = int((high - low).max()) + 1
    steps = np.arange(most) if most <= FEW else np.outer(high - low, range(SOME)) // (SOME - 1)
    values = np.minimum(low[:, None] + steps, high[:, None])
    partners = (np.arange(size)[:, None] + np.array([1, -1, 2, -2, 3, -3, 4, -4])) % size
    arms = Arms.of(TRANSFER if most <= 2 else RESET if most <= FEW else RESET + 1, SWAP, 0.05)
    recent = np.arange(RECENT) * size // RECENT
    alike = low.min() == low.max() and high.min() == high.max() and most <= MOST_LABELS
    overlaps = np.zeros((most + 1, most) if alike else (0, 0), np.int64)
    return State(
        Lists.of(values),
        Lists.of(partners),
        arms,
        low.copy(),
        high.copy(),
        recent,
        low.copy(),
        overlaps,
    )


@inline
def start(x: np.ndarray, state: State) -> None:
    lists, listed = state.values, state.values.targets.shape[1]
    for gene in range(len(x)):
        for entry in range(listed):
            was_current = lists.rests[gene * listed + entry] > LONGEST_REST
            if was_current and lists.targets[gene, entry] != x[gene]:
                rest(lists, gene, entry, 0)


@inline
def draw(x: np.ndarray, y: np.ndarray, state: State, rng: Rng, move: np.ndarray) -> None:
    size, low, high = len(x), state.low, state.high
    arm = draw_arm(state.arms, rng)
    for attempt in range(ATTEMPTS + len(state.values.rests)):
        if attempt == ATTEMPTS:
            arm = LISTED_VALUE
        if arm < SWAP:
            next_due(state.values if arm == LISTED_VALUE else state.partners, move)
        else:
            move[ROW], move[TARGET], move[ENTRY] = below(rng, size), below(rng, size), NOWHERE
        if arm == BUSY_SWAP:
            move[TARGET] = state.recent[below(rng, RECENT)]
            move[ROW] = state.recent[below(rng, RECENT)] if below(rng, 2) else move[ROW]
        gene, target = move[ROW], move[TARGET]
        old, span = np.int64(x[gene]), high[gene] - low[gene]
        if arm == STEP:
            target = old + spread(rng, span // 2) * (2 * below(rng, 2) - 1)
            target = min(max(target, low[gene]), high[gene])
        elif arm == RESET:
            target = low[gene] + np.int64(unit(rng) * (span + 1))
        other, value, other_value = gene, target, target
        if arm in (LISTED_TRANSFER, TRANSFER):
            amount = min(spread(rng, span), old - low[gene], high[target] - x[target])
            other, value, other_value = target, old - amount * (target != gene), x[target] + amount
        elif LISTED_VALUE < arm < STEP:
            other, value, other_value = target, np.int64(x[target]), old
        fits = (low[gene] <= value) & (value <= high[gene]) & (value != old)
        if fits & (low[other] <= other_value) & (other_value <= high[other]):
            break
        if arm == LISTED_VALUE:
            rest(state.values, gene, move[ENTRY], UNTIL_CHANGED)
    else:
        other, value, other_value = gene, old, old
    move[ARM], move[TARGET], move[VALUE] = arm, target, value
    move[OTHER], move[OTHER_VALUE] = other, other_value
    y[gene], y[other] = value, other_value


@inline
def note(state: State, move: np.ndarray, loss: float, beta: float) -> tuple[int, bool]:
    """A move of two genes is of use only if it loses clearly less than they would one by one."""
    single, useful = move[OTHER] == move[ROW], True
    if not single:
        first = _known(state.values, move[ROW], move[VALUE])
        second = _known(state.values, move[OTHER], move[OTHER_VALUE])
        useful = (first + second - loss) * beta > 1
        loss = loss if useful else max(loss, USELESS_LOSS / beta)
    return remember(state.values if single else state.partners, move, loss, beta), useful


@inline
def _known(lists: Lists, gene: int, value: int) -> float:
    known = UNTRIED
    for entry in range(lists.targets.shape[1]):
        known = lists.losses[gene, entry] if lists.targets[gene, entry] == value else known
    return known


@inline
def take(x: np.ndarray, state: State, move: np.ndarray) -> None:
    """A changed gene's other values wake one by one, or it would go back and forth between two."""
    lists, listed = state.values, state.values.targets.shape[1]
    for gene in (move[ROW], move[OTHER]):
        for entry in range(listed):
            sweeps = (move[LOT] >> entry & 1) * (listed > 2) + (move[LOT] >> 16 & 1)
            rest(lists, gene, entry, sweeps)
    if move[ARM] == LISTED_VALUE:
        lists.cursor[0] = (move[ROW] + 1) * listed
    state.recent[move[LOT] & (RECENT - 1)] = move[ROW]


@inline
def travelled(x: np.ndarray, state: State) -> float:
    """Return the share of genes that have changed since the last look. Of bits, half is all."""
    changed = 0
    for gene in range(len(x)):
        changed += x[gene] != state.earlier[gene]
        state.earlier[gene] = x[gene]
    return changed / len(x) * (2 if state.values.targets.shape[1] == 2 else 1)


@inline
def cross(kind: int, a: np.ndarray, b: np.ndarray, x: np.ndarray, state: State, rng: Rng) -> None:
    """Mix genes or segments, or mix after renaming `b`'s labels to match, or go between the two."""
    overlaps, least = state.overlaps, state.low[0]
    labels = overlaps.shape[1] * (kind == LABELS)
    for cell in range(labels * labels):
        overlaps[cell // labels, cell % labels] = 0
    for gene in range(len(x) if labels else 0):
        overlaps[b[gene] - least, a[gene] - least] += 1
    for _ in range(labels):  # The two labels that overlap most are matched first.
        old = new = 0
        for cell in range(labels * labels):
            if overlaps[cell // labels, cell % labels] > overlaps[old, new]:
                old, new = cell // labels, cell % labels
        overlaps[labels, old] = least + new
        for label in range(labels):
            overlaps[old, label] = overlaps[label, new] = -1
    first, last = below(rng, len(x)), below(rng, len(x))
    for gene in range(len(x)):
        given = overlaps[labels, b[gene] - least] if labels else b[gene]
        coin = (gene < first) ^ (gene <= last) if kind == SEGMENT else below(rng, 2)
        x[gene] = (a[gene] + given + coin) >> 1 if kind == MEAN else given if coin else a[gene]
