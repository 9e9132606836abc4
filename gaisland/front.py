"""A Pareto front as a table, and ways to choose from it."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gaisland import front_text
from gaisland.config.messages import one_of
from islands.core.errors import InputError
from islands.core.objectives import Objectives
from islands.pareto import indicators, subsets

PerObjective = Mapping[str, float] | Sequence[float]


class Front(pd.DataFrame):
    """A row per point: each objective, the `island` that found it, and its `solution`.

    Rows that are selected from it are a `Front` too: `front[front.cost < 5].knee()`.
    """

    _metadata = ["_objectives"]  # noqa: RUF012 (pandas passes these attributes on)
    _objectives: Objectives

    @property
    def _constructor(self) -> type["Front"]:
        return Front

    def __repr__(self) -> str:
        """To fit in the long solutions, pandas would leave out objectives."""
        options = "display.max_columns", None, "display.expand_frame_repr", False
        with pd.option_context(*options, "display.max_colwidth", 40):
            return super().__repr__()

    @staticmethod
    def of(
        objectives: Objectives, values: np.ndarray, islands: np.ndarray, solutions: Iterable[Any]
    ) -> "Front":
        columns = dict(zip(objectives.names, values.T, strict=True))
        solution = pd.Series(np.fromiter(solutions, object, len(values)), dtype=object)
        front = Front(columns | {"island": islands, "solution": solution})
        front._objectives = objectives
        return front

    def knee(self) -> pd.Series:
        """Return the point beyond which a small gain in one objective costs much in another."""
        return self.iloc[indicators.knee(self._costs_of_some())]

    def by_weights(self, weights: PerObjective) -> pd.Series:
        """Return the point with the best weighted sum, each objective scaled to its range here."""
        shares = self._per_objective("weights", weights, missing=0.0)
        if (shares < 0).any() or not shares.any():
            raise InputError("weights: should be 0 or more, and not all 0")
        return self.iloc[int((indicators.scaled(self._costs_of_some()) @ shares).argmin())]

    def thinned(self, points: int) -> "Front":
        """Return this many points at most, chosen to dominate as much as they can."""
        if not isinstance(points, int | np.integer) or points < 1:
            raise InputError(f"points: should be a whole number, 1 or more, not {points!r}")
        return self.iloc[subsets.fittest(self.costs(), points)]

    def hypervolume(self, reference: PerObjective) -> float:
        """Return the volume that the points dominate, out to a point that is worse than them."""
        corner = self._per_objective("reference", reference, missing=np.nan)
        return indicators.hypervolume(self.costs(), corner * self._objectives.signs)

    def to_csv(self, *args: Any, **options: Any) -> Any:
        """Write as pandas does, with a column for each gene, and by default without the index."""
        names, *rows = front_text.flat_rows({name: self[name].tolist() for name in self.columns})
        flat = pd.DataFrame(rows, index=self.index, columns=names)
        return flat.to_csv(*args, **{"index": False} | options)

    def costs(self) -> np.ndarray:
        """Return the objectives as an array, with those that are maximised negated."""
        objectives = getattr(self, "_objectives", None)
        if objectives is None or not set(objectives.names) <= set(self.columns):
            raise InputError("this table is no longer a front: it needs all its objectives")
        return self[list(objectives.names)].to_numpy(float) * objectives.signs

    def _costs_of_some(self) -> np.ndarray:
        if not len(self):
            raise InputError("the front is empty, so there is no point to choose")
        return self.costs()

    def _per_objective(self, what: str, given: Any, missing: float) -> np.ndarray:
        self.costs()
        names = self._objectives.names
        if isinstance(given, Mapping):
            known = {one_of(what, name, names): value for name, value in given.items()}
            given = [known.get(name, missing) for name in names]
        values = list(given) if isinstance(given, Iterable) else []
        real = all(isinstance(value, numbers.Real) and math.isfinite(value) for value in values)
        if len(values) != len(names) or not real:
            raise InputError(f"{what}: should be a number for each of {', '.join(names)}")
        return np.array(values, float)
