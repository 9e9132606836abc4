"""How a method asks for scores.

A method is one step, `step(start, batch, *its own arrays)`. Each call reads the scores of the
points that the last call asked for, writes the next points, and sets `count` to their number, or to
0 when its run is over. `start` is `GO_ON`, or else a new run begins from the row `FOUND`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function, Hook
from islands.compiling.packing import by_reference
from islands.continuous.space import Space
from islands.core.rng import Rng
from islands.core.scores import COST, VIOLATION

GO_ON, NEAR, FAR, WIDE = range(4)  # They say how widely a new run should look.
# The last rows hold the best of this run, the best of all before it, and a second parent.
FOUND, BEST, DONOR, SPARE_ROWS = -1, -2, -3, 3
AMOUNTS = 2  # The constraints start at this column. An equality has two, one for each side.
FINEST = 1e-18  # No step is smaller, even towards an optimum at zero.


def record(whole: str, real: str = "") -> np.ndarray:
    """Return one record of zeros, with these names for its integers and its floats."""
    fields = [(name, "i8") for name in whole.split()] + [(name, "f8") for name in real.split()]
    return np.zeros(1, np.dtype((np.record, fields)))


@by_reference
class Batch(NamedTuple):
    points: np.ndarray
    scores: np.ndarray  # A row holds the violation, the cost, and each constraint's amount.
    status: np.ndarray
    room: np.ndarray  # It says how far inside each column's constraint a point can be.
    space: Space
    rng: Rng
    width: int  # This many points are worth asking for at once.
    full_matrix: int  # A method keeps one for up to this many variables.
    # These change a row: see moves.py.
    scatter: Hook
    kick: Hook
    nudge: Hook
    breed_labels: Hook

    @staticmethod
    def new_status() -> np.ndarray:
        """Return a record of these.

        - `count`: the points asked for, of which some have been `sent`, and some `told`.
        - `seen`: the columns of scores that have ever been filled; `columns`, when the run began.
        - `least`: the lowest amount of any constraint so far; `most`, the highest violation.
        - `rough`: whether noise or a plateau misled the last descent far from an optimum.
        """
        status = record("count sent told seen columns rough", "least most")
        status["least"] = math.inf
        return status

    @property
    def capacity(self) -> int:
        return len(self.points) - SPARE_ROWS


class Method(NamedTuple):
    step: Function
    memory: Any  # Checkpoints keep this named tuple of arrays.
    extras: tuple[Any, ...] = ()  # These are constants and working space.


def lag(scores: np.ndarray, cost: float) -> float:
    """Return how far a cost is behind the earlier runs. Gains far smaller are not worth having."""
    behind = cost - scores[BEST, COST]
    return behind if (scores[BEST, VIOLATION] == 0) & (behind > 0) & (behind < math.inf) else 0.0
