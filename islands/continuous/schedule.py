"""Which method runs next, and from where.

A turn is a method and a starting point. Evaluations are shared among the turns by weight, and one
that has lately set records weighs more (stride scheduling: Waldspurger and Weihl, 1995). A turn may
be followed by another, which refines what it found and is charged to it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Hook, call, copy
from islands.compiling.packing import by_reference
from islands.continuous.batch import AMOUNTS, BEST, FOUND, GO_ON, NEAR, Batch, Method, record
from islands.core.population import GIVEN, Population
from islands.core.scores import COST, VIOLATION

# Where a turn starts: at the best point, near it, anywhere, or at the best of the turn before.
AT_BEST, KICKED, ANYWHERE, AT_FOUND = range(4)
GAIN = 1e-12  # A smaller share of the cost is not worth refining.
NEWS = 1e-7  # A smaller share than this earns no credit.
BONUS = 4  # A turn with all the credit adds this many times its own weight.
STEERING = 4  # It multiplies the weight of a turn that steers by constraints, where it can.
HEAD_START = 100  # Heavier turns come first by this many evaluations for each variable.


class Turn(NamedTuple):
    method: Callable[[Batch], Method]
    origin: int
    breadth: int  # The method's `start` gets this.
    weight: float = 0.0  # With none, it runs only at the opening or to follow another.
    opens: bool = False  # If set, it runs once at the start.
    then: str = ""  # This turn follows a record. One `AT_FOUND` follows any turn with a weight.
    steers: bool = False  # It is set if the method models each constraint.


@by_reference
class Schedule(NamedTuple):
    #: The running `turn`, the `leader` that it is charged to, and the evaluations `spent` on that.
    state: np.ndarray
    clocks: np.ndarray  # They hold each turn's evaluations, over its weight at the time.
    credits: np.ndarray  # They hold each turn's share of the recent records.

    @staticmethod
    def new(turns: int) -> "Schedule":
        return Schedule(record("turn leader breadth opened running spent"), *np.zeros((2, turns)))


def table_of(turns: dict[str, Turn], methods: list[Any]) -> np.ndarray:
    """Return the turns as records for compiled code. A follower that is not among them is -1."""
    places = {name: place for place, name in enumerate(turns)}
    table = record("method origin breadth opens steers then", "weight").repeat(len(turns))
    for place, turn in enumerate(turns.values()):
        method, then = methods.index(turn.method), places.get(turn.then, -1)
        table[place] = method, turn.origin, turn.breadth, turn.opens, turn.steers, then, turn.weight
    return table


def refill(
    population: Population,
    batch: Batch,
    schedule: Schedule,
    turns: np.ndarray,
    methods: tuple[Hook, ...],
    read: Hook,
) -> None:
    """Have the running method fill the batch, or else hand over to the next until one does."""
    state, status, island_record = schedule.state[0], batch.status[0], len(population.scores) - 1
    state.spent += status.count
    while True:
        if status.count:
            turn = turns[state.turn]
            status.columns = status.columns if state.running else status.seen
            call(methods[turn.method], GO_ON if state.running else state.breadth)
            state.running = 1
            if status.count:
                return
        first = not state.running
        follower = -1 if first else _close(batch, schedule, turns)
        state.turn = follower if follower >= 0 else _choose(batch, schedule, turns)
        state.running, status.count, origin = 0, 1, turns[state.turn].origin
        given = first & (population.tally[GIVEN] > 0)  # The user knows where to look.
        state.breadth = NEAR if given else turns[state.turn].breadth
        call(read, island_record, BEST)
        if origin != AT_FOUND:
            call(read, _first_slot(population) if first else island_record, FOUND)
        if (origin == KICKED) | (origin == ANYWHERE):  # The new starting point needs a score.
            copy(batch.points[FOUND], batch.points[0])
            call(batch.kick if origin == KICKED else batch.scatter, 0)
            batch.scores[FOUND, VIOLATION], batch.scores[FOUND, COST] = math.inf, math.nan
            return


def _first_slot(population: Population) -> int:
    """Return the best of the individuals that the user gave, or else the best of all."""
    for slot in population.ranking:
        if slot < population.tally[GIVEN]:
            return slot
    return population.ranking[0]


def _can_steer(batch: Batch) -> bool:
    """Whether there are constraints, and gradients good enough to follow them by."""
    return (batch.status[0].seen > AMOUNTS) & (not batch.status[0].rough)


def _close(batch: Batch, schedule: Schedule, turns: np.ndarray) -> int:
    """Settle the account of the turn that has ended. Return the one that follows it, or -1."""
    state, found, best = schedule.state[0], batch.scores[FOUND], batch.scores[BEST]
    turn, weight, credits = turns[state.turn], turns[state.leader].weight, schedule.credits
    if turns[state.leader].steers & _can_steer(batch):
        weight *= STEERING
    column = COST if found[VIOLATION] == best[VIOLATION] else VIOLATION
    gain, size = best[column] - found[column], abs(found[column])
    if (gain > NEWS * size) & (weight > 0):
        for i in range(len(turns)):
            credits[i] = (credits[i] + (i == state.leader)) / 2
    weight *= 1 + BONUS * credits[state.leader]
    schedule.clocks[state.leader] += max(state.spent, 1) / weight
    state.spent, then = 0, turn.then
    always = (turn.weight > 0) & (turns[then].origin == AT_FOUND)
    return then if always | (gain > GAIN * size) else -1


def _choose(batch: Batch, schedule: Schedule, turns: np.ndarray) -> int:
    """Return the next of the opening turns, or else the turn that is furthest behind its share."""
    state = schedule.state[0]
    while state.opened < len(turns):
        state.leader, state.opened = state.opened, state.opened + 1
        if turns[state.leader].opens:
            return state.leader
    earliest, steering = math.inf, _can_steer(batch)
    for i in range(len(turns)):
        delay = 0 if turns[i].steers & steering else HEAD_START * len(batch.space.axes)
        clock = schedule.clocks[i] + delay / turns[i].weight
        if clock < earliest:
            state.leader, earliest = i, clock
    return state.leader
