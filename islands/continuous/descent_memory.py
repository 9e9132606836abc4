"""What a quasi-Newton descent remembers between two batches."""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy
from islands.compiling.packing import by_reference
from islands.continuous.batch import Batch, record
from islands.continuous.space import clipped

EPSILON = 2.0**-52  # This is the relative rounding error of a float.
LENGTHS = 8  # Up to this many steps along one line are tried at once.


@by_reference
class Memory(NamedTuple):
    state: np.ndarray
    point: np.ndarray
    score: np.ndarray
    gradients: np.ndarray  # Each column of the score has a row.
    model: np.ndarray  # It holds what the method knows of the curvature.
    direction: np.ndarray  # It holds the step to be tried, and then the one that was taken.
    step: np.ndarray  # This is the same, in the method's own terms.
    previous: np.ndarray  # The Lagrangian had this gradient before the step.
    multipliers: np.ndarray  # Each column of the score has one, and the cost's is 1.
    penalties: np.ndarray  # They weigh each constraint in the merit.
    probes: np.ndarray  # The differences take these directions, unless they take the axes.
    spacings: np.ndarray
    lengths: np.ndarray  # The steps being tried have these.
    reached: np.ndarray  # The best of them has this score.
    retreat: np.ndarray  # It holds a step back inside the constraints, if one is to be tried.
    work: np.ndarray

    @staticmethod
    def new(batch: Batch, rows: int, probes: int) -> "Memory":
        size, columns = batch.space.reals, batch.scores.shape[1]
        line = "slope start best at_best short at_short long at_long"
        state = record(
            "iteration probed sides tries turned raised misled",
            f"reach price enough noise curvature pace {line}",
        )
        shapes: list[Any] = [len(batch.space.axes), columns, (columns, size), (rows, size)]
        shapes += [size, size, size, columns, columns, (probes, size), size, LENGTHS, columns]
        shapes += [size, size]
        return Memory(state, *map(np.zeros, shapes))


def place(row: int, direction: np.ndarray, distance: float, batch: Batch, memory: Memory) -> None:
    """Write to a row of the batch the point that lies this far along a direction."""
    point = batch.points[row]
    copy(memory.point, point)
    for k in range(len(direction)):
        point[k] = clipped(point[k] + distance * direction[k], batch.space, k)
