"""Hill climbing on whole numbers and labels, by changes of one or a few at a time."""

from typing import NamedTuple

import numpy as np

from islands.compiling import call, copy
from islands.compiling.packing import by_reference
from islands.continuous.batch import FOUND, Batch, Method, record
from islands.core.scores import COST, VIOLATION
from islands.operators.vectors import once_more

PATIENCE = 3  # After this many failures in a row for each neighbour, nearly all have been tried.
MOST_OPTIONS = 10_000  # No more count as neighbours, so that a long permutation's climb still ends.


@by_reference
class Memory(NamedTuple):
    state: np.ndarray


def method(batch: Batch) -> Method:
    space = batch.space
    options = (space.box.high - space.box.low)[space.ordered :].sum()
    neighbours = 2 * (space.ordered - space.reals) + int(min(options, MOST_OPTIONS))
    return Method(_step, Memory(record("failures", "violation cost")), (PATIENCE * neighbours,))


def _step(start: int, batch: Batch, memory: Memory, patience: int) -> None:
    state, status, score = memory.state[0], batch.status[0], batch.scores[FOUND]
    if start or score[VIOLATION] < state.violation or score[COST] < state.cost:
        state.failures, state.violation, state.cost = 0, score[VIOLATION], score[COST]
    status.count = batch.width if state.failures < patience else 0
    state.failures += status.count
    for row in range(status.count):
        copy(batch.points[FOUND], batch.points[row])
        more = True
        while more:
            call(batch.nudge, row)
            more = once_more(batch.rng)
