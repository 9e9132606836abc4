"""What a walk remembers of its moves: short lists of those that lost little, and which kinds pay.

Most moves from a good solution are hopeless, and stay so. Each gene or item therefore has a list
of its most promising ones. Sweeps go round the lists, and a move rests for more of them the more
it has lately lost.
"""

from typing import NamedTuple

import numpy as np

from islands.compiling import inline
from islands.compiling.packing import by_reference
from islands.core.rng import Rng, below

# A move is a row of whole numbers. Each kind of genome adds its own to these.
ARM = 0  # It says how the move was drawn.
ROW, TARGET = 1, 2  # They say whose move it is, and give the new value or the partner.
ENTRY = 3  # This is its place in the row's list, or NOWHERE.
LOT = 4  # These 32 random bits are drawn with it, so that judging it needs no generator.
MOVE_WIDTH = 10
NOWHERE = -1

UNTRIED = 1e300  # A move has this loss until it is tried.
LOSS_PACE = 0.1  # A remembered loss falls at once, and rises by this share of the difference.
REST_SCALE = 0.3  # A move rests for the square of this times its loss in temperatures.
# No move rests for more sweeps, since a hopeless one may since have become good.
LONGEST_REST = 40.0
NEUTRAL_LOSS = 4.0  # A move that changes nothing also rests, as if it lost this many temperatures.

TRIED, GAINED = 0, 1
SECTORS = 512  # Arms are drawn on a roulette wheel with this many.
LEAST_LISTED = 0.1  # The arms that draw from lists always have this share of the wheel.
DECAY = 0.95  # An arm's record fades by this factor each time the wheel is filled.


@by_reference
class Lists(NamedTuple):
    targets: np.ndarray  # Each gene or item has a row.
    losses: np.ndarray
    rests: np.ndarray  # This flat array holds the sweeps that each has still to sit out.
    cursor: np.ndarray  # Its one cell says where the sweep has come to.

    @staticmethod
    def of(targets: np.ndarray) -> "Lists":
        losses, rests = np.full(targets.shape, UNTRIED), np.zeros(targets.size, np.uint8)
        return Lists(targets.astype(np.int64), losses, rests, np.zeros(1, np.int64))


@by_reference
class Arms(NamedTuple):
    """The ways to draw a move, as a bandit's arms. Those that lately gained are drawn most."""

    records: np.ndarray
    wheel: np.ndarray  # It names the arm that owns each sector.
    listed: int  # This many come first, and draw from lists.
    fresh: float  # The others hold at least this share of the wheel.

    @staticmethod
    def of(count: int, listed: int, fresh: float = 0.15) -> "Arms":
        wheel = (np.arange(SECTORS) % count).astype(np.uint8)
        return Arms(np.ones((count, 2)), wheel, listed, fresh)


@inline
def draw_arm(arms: Arms, rng: Rng) -> int:
    return np.int64(arms.wheel[below(rng, SECTORS)])  # type: ignore[return-value]


def fill_wheel(arms: Arms) -> None:
    """Every arm keeps two sectors, and those that find new moves for the lists keep a share."""
    records, count = arms.records, len(arms.records)
    listed = fresh = 1e-300
    for arm in range(count):
        rate = records[arm, GAINED] / records[arm, TRIED]
        listed += rate * rate * (arm < arms.listed)
        fresh += rate * rate * (arm >= arms.listed)
    share = min(max(listed / (listed + fresh), LEAST_LISTED), 1 - arms.fresh)
    share = share if arms.listed < count else 1.0
    filled, owed = 0, 0.5
    for arm in range(count):
        rate = records[arm, GAINED] / records[arm, TRIED]
        part = share / listed if arm < arms.listed else (1 - share) / fresh
        owed += 2 + (SECTORS - 2 * count) * rate * rate * part
        while filled + 1 <= owed and filled < SECTORS:
            arms.wheel[filled] = arm
            filled += 1
        records[arm, TRIED] = DECAY * records[arm, TRIED] + 1.0
        records[arm, GAINED] = DECAY * records[arm, GAINED] + 0.01


@inline
def next_due(lists: Lists, move: np.ndarray) -> None:
    """Name in `move` the next entry whose rest is over."""
    rests, at, zero, one = lists.rests, np.uint32(lists.cursor[0]), np.uint32(0), np.uint32(1)
    while True:
        at = at if at < len(rests) else zero
        if not rests[at]:
            break
        rests[at] -= 1
        at = np.uint32(at + one)
    lists.cursor[0] = at + one
    row = at // np.uint32(lists.targets.shape[1])
    entry = at - row * np.uint32(lists.targets.shape[1])
    move[ROW], move[ENTRY], move[TARGET] = row, entry, lists.targets[row, entry]


@inline
def rest(lists: Lists, row: int, entry: int, sweeps: int) -> None:
    lists.rests[np.uint64(row * lists.targets.shape[1] + entry)] = sweeps


@inline
def remember(lists: Lists, move: np.ndarray, loss: float, beta: float) -> int:
    """Note what a move lost. Return for how many sweeps its trial stands."""
    row, entry = move[ROW], move[ENTRY]
    if entry == NOWHERE:
        offer(lists, row, move[TARGET], loss, 0)
        return 1
    known = lists.losses[row, entry]
    known = lists.losses[row, entry] = min(loss, known + LOSS_PACE * (loss - known))
    scaled = REST_SCALE * known * beta
    sweeps = int(min(scaled * scaled, LONGEST_REST))
    rest(lists, row, entry, sweeps)
    return 1 + sweeps


@inline
def offer(lists: Lists, row: int, target: int, loss: float, sweeps: int) -> None:
    """Let a move take the place of its list's worst, if it lost less."""
    worst, most = 0, -1.0
    for entry in range(lists.targets.shape[1]):
        known = lists.losses[row, entry]
        if lists.targets[row, entry] == target:
            worst, most = entry, known
            break
        if known > most:
            worst, most = entry, known
    if loss <= most:
        lists.targets[row, worst], lists.losses[row, worst] = target, loss
        rest(lists, row, worst, sweeps)


@inline
def spread(rng: Rng, limit: int) -> int:
    """Return a number from 1 to about `limit`, with each doubling as likely as another."""
    doublings = 1
    while limit >> doublings:
        doublings += 1
    least = 1 << below(rng, doublings)
    return least + (below(rng, 1 << 31) * least >> 31 if least < 1 << 31 else 0)
