"""The genes that are numbers or choices in their own right, each with its name and its bounds."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from islands.genomes import Genome

MOST = 10_000  # The parameters of a longer genome are not studied.
REAL, WHOLE, CHOICE, SHARE = "real", "whole", "choice", "share"
_KINDS = {"float": REAL, "real": REAL, "int": WHOLE, "integer": WHOLE, "shares": SHARE}
_KINDS |= {"choice": CHOICE, "binary": CHOICE}


class Parameter(NamedTuple):
    name: str
    field: str  # It names the part of a Mixed genome that this belongs to.
    gene: int
    kind: str
    log: bool
    options: list[Any]

    def value(self, gene: float) -> Any:
        """Return what the fitness sees."""
        whole = self.kind in (WHOLE, CHOICE)
        return self.options[int(gene)] if self.options else int(gene) if whole else float(gene)

    def text(self, gene: float, digits: int = 4) -> str:
        value = self.value(gene)
        return f"{value + 0.0:.{digits}g}" if isinstance(value, float) else str(value)


@dataclasses.dataclass(frozen=True)
class Parameters:
    """A value's *place* runs from 0 at its lower bound to 1 at its upper, on its own scale."""

    each: list[Parameter]
    low: np.ndarray  # A bound is NaN where an old run folder does not give it.
    high: np.ndarray

    @staticmethod
    def of(genome: dict[str, Any], bounds: list[Any] | None) -> "Parameters":
        """Return those of a genome as a run folder describes it, without any that are fixed."""
        if genome["size"] > MOST:
            return Parameters([], np.zeros(0), np.zeros(0))
        each, limits = [], []
        given = np.broadcast_arrays(np.zeros(genome["size"]), *bounds or (np.nan, np.nan))[1:]
        for parameter, part in _listed(genome):
            low, high = (float(bound[parameter.gene]) for bound in given)
            if parameter.options:
                low, high = 0, len(parameter.options) - 1
            if (limit := (part.get("low", low), part.get("high", high)))[0] != limit[1]:
                each.append(parameter)
                limits.append(limit)
        return Parameters(each, *np.array(limits, float).reshape(-1, 2).T)

    def __len__(self) -> int:
        return len(self.each)

    def __getitem__(self, column: Any) -> Parameter:
        return self.each[column]

    def column(self, field: str) -> np.ndarray:
        """Return one field of every parameter."""
        return np.array([getattr(parameter, field) for parameter in self.each])

    def places(self, values: np.ndarray) -> np.ndarray:
        low, high = self._ends
        return (self._scaled(values) - low) / np.where(low < high, high - low, 1)

    def values(self, places: np.ndarray) -> np.ndarray:
        (low, high), log = self._ends, self._log
        values = low + places.clip(0, 1) * (high - low)
        values[..., log] = np.exp(values[..., log])
        return values.clip(self.low, self.high)

    @functools.cached_property
    def _log(self) -> np.ndarray:
        return self.column("log").astype(bool)

    @functools.cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self._scaled(self.low), self._scaled(self.high)

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=values.astype(float), where=self._log & (values > 0))


def bounds_of(genome: Genome) -> list[Any]:
    """Return the lower and the upper bound, each one number or one per gene, as JSON."""
    if genome.size > MOST:
        return []
    return [np.asarray(bound).tolist() for bound in genome.limits[:2]]


def _listed(genome: dict[str, Any]) -> Iterator[tuple[Parameter, dict[str, Any]]]:
    """The genes of an order or a subset mean nothing singly, and are left out."""
    start = 0
    for field, part in genome.get("parameters", {"x": genome}).items():
        size, kind = part.get("size", 1), _KINDS.get(part["type"])
        logs = np.broadcast_to(part.get("log", False), size).tolist()
        options = [0, 1] if part["type"] == "binary" else part.get("options", [])
        for i in range(size if kind else 0):
            name = f"{field}[{i}]" if "size" in part else field
            yield Parameter(name, field, start + i, str(kind), logs[i], options), part
        start += size
