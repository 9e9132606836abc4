"""The names and directions of a problem's objectives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from islands.core.errors import InputError
from islands.core.scores import COST

SIGNS = {"min": 1.0, "max": -1.0}
MOST_OBJECTIVES = 20
FRONT_COLUMNS = ("island", "solution")


class Objectives(NamedTuple):
    names: tuple[str, ...]
    signs: np.ndarray  # Each multiplies a value into a cost, and back.

    @staticmethod
    def of(given: Any) -> "Objectives":
        """Read a dict such as `Problem.objectives`, or say what is wrong with it."""
        if not isinstance(given, Mapping) or not given:
            example = '{"cost": "min", "stiffness": "max"}'
            raise InputError(f"objectives should be a dict such as {example}, not {given!r:.80}")
        if len(given) > MOST_OBJECTIVES:
            raise InputError(f"objectives: there may be {MOST_OBJECTIVES}, not {len(given):,}")
        for name, direction in given.items():
            if not isinstance(name, str) or not name.isprintable() or not name:
                raise InputError(f"objectives: a name should be one line of text, not {name!r}")
            if name in FRONT_COLUMNS:
                raise InputError(f"objectives: {name!r} is a column of the front; rename it")
            if not isinstance(direction, str) or direction not in SIGNS:
                raise InputError(f'objectives: {name} should be "min" or "max", not {direction!r}')
        return Objectives(tuple(given), np.array([SIGNS[word] for word in given.values()]))

    def values(self, scores: np.ndarray) -> np.ndarray:
        """Return the objectives in one score or in rows of them, in the user's signs."""
        return scores[..., COST : COST + len(self.names)] * self.signs + 0.0

    def named(self, costs: np.ndarray) -> dict[str, float]:
        """Return a cost for each objective, by name and in the user's signs."""
        return dict(zip(self.names, (costs * self.signs + 0.0).tolist(), strict=True))
