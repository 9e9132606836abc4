"""What a quasi-Newton descent remembers between two batches."""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy
from islands.compiling.packing import by_reference
from islands.continuous.batch import Batch, record
from islands.continuous.space import clipped

EPSILON = 2.0**-52  # the relative rounding error of a float
LENGTHS = 8  # the most steps along one line that are tried at once


@by_reference
class Memory(NamedTuple):
    state: np.ndarray
    point: np.ndarray
    score: np.ndarray
    gradients: np.ndarray  # a row for each column of the score
    model: np.ndarray  # what the method knows of the curvature
    direction: np.ndarray  # the step to be tried, and then the one that was taken
    step: np.ndarray  # the same, in the method's own terms
    previous: np.ndarray  # the gradient of the Lagrangian before the step
    multipliers: np.ndarray  # for each column of the score; the cost's is 1
    penalties: np.ndarray  # the weight of each constraint in the merit
    probes: np.ndarray  # the directions of the differences, unless they are the axes
    spacings: np.ndarray
    lengths: np.ndarray  # of the steps being tried
    reached: np.ndarray  # the score of the best of them
    retreat: np.ndarray  # a step back inside the constraints, if one is to be tried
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
