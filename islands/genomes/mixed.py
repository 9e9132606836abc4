"""A genome of named parameters of different types."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from islands.compiling import allocates, frozen
from islands.compiling.packing import Scratch
from islands.core.errors import InputError
from islands.genomes.base import Genome
from islands.genomes.permutation import Permutation
from islands.genomes.shares import Grouped, Shares
from islands.genomes.subset import Subset
from islands.genomes.vectors import checked_bounds, checked_scales
from islands.operators import Operator
from islands.operators.groups import PERMUTATION, SHARES, SUBSET
from islands.operators.vectors import LOGARITHMIC, UNORDERED, WHOLE


class Float:
    """A real parameter. With `log`, each factor of ten is as likely as any other."""

    kind = 0

    def __init__(self, low: float, high: float, log: bool = False) -> None:
        name = type(self).__name__
        bounds = checked_bounds(name, low, high, 0, whole=bool(self.kind & WHOLE))
        self.low, self.high = map(float, bounds)
        self.kind |= checked_scales(name, self.low, bool(log), 0)

    def decode(self, gene: float) -> Any:
        return int(gene) if self.kind & WHOLE else gene

    def encode(self, value: Any) -> Any:
        return value

    def describe(self) -> dict[str, Any]:
        low, high, log = self.decode(self.low), self.decode(self.high), self.kind & LOGARITHMIC
        return {"type": type(self).__name__.lower(), "low": low, "high": high, "log": bool(log)}


class Int(Float):
    """A whole parameter from `low` to `high`, both included."""

    kind = WHOLE


class Choice(Float):
    """One of some options, which have no order."""

    kind = WHOLE | UNORDERED

    def __init__(self, options: Iterable[Any]) -> None:
        # A set's order changes between processes, and a seed would not repeat.
        self.options = [] if isinstance(options, str | set | frozenset) else list(options)
        if not self.options:
            raise InputError('Choice needs a list of options, such as Choice(["a", "b"])')
        super().__init__(0, len(self.options) - 1)

    def decode(self, gene: float) -> Any:
        return self.options[int(gene)]

    def encode(self, value: Any) -> int:
        if value not in self.options:
            raise InputError(f"has {value!r} where it should have one of {self.options}")
        return self.options.index(value)

    def describe(self) -> dict[str, Any]:
        simple = str | int | float | None
        options = [item if isinstance(item, simple) else str(item) for item in self.options]
        return {"type": "choice", "options": options}


class Mixed(Grouped):
    """`Float`, `Int`, `Choice` or whole genomes, by name. The fitness reads `x["name"]`."""

    coded = True

    def __init__(
        self, named: Mapping[str, Float | Genome] | None = None, /, **parameters: Float | Genome
    ) -> None:
        self.parameters = {**(named or {}), **parameters}
        parts = self.parameters.values()
        strays = [n for n, part in self.parameters.items() if not isinstance(part, Float | Genome)]
        if strays or not parts:
            example = 'Mixed(rate=Float(0, 1), depth=Int(1, 9), kernel=Choice(["a", "b"]))'
            fault = f", but {strays[0]} is {self.parameters[strays[0]]!r:.60}" if strays else ""
            raise InputError(f"Mixed needs named parameters, such as {example}{fault}")
        if any(isinstance(part, Mixed) for part in parts):
            raise InputError("Mixed cannot hold another Mixed; list all the parameters in one")
        limits = [_limits(part) for part in parts]
        edges = np.cumsum([0, *(len(low) for low, _, _ in limits)]).tolist()
        super().__init__(edges[-1], np.float64, *map(_joined, zip(*limits, strict=True)))
        #: Where each parameter's genes are: an index, or a slice for a whole genome.
        self.places = {
            name: slice(start, end) if isinstance(part, Genome) else start
            for (name, part), (start, end) in zip(
                self.parameters.items(), itertools.pairwise(edges), strict=True
            )
        }

    def grouping(self) -> tuple[list[tuple[int, int, int, int]], np.ndarray]:
        """A subset's partner is the first `Shares` of its size that no other subset has."""
        parts: list[Any] = list(zip(self.parameters.values(), self.places.values(), strict=True))
        free = [place for part, place in parts if isinstance(part, Shares)]
        rows, items = [(SHARES, place.start, place.stop, -1) for place in free], np.zeros(self.size)
        for part, place in parts:
            if isinstance(part, Permutation):
                items[place] = getattr(part, "rising", range(part.size))
                rows.append((PERMUTATION, place.start, place.stop, -1))
            elif isinstance(part, Subset):
                partner = next((p for p in free if p.stop - p.start == part.size), None)
                free = [p for p in free if p != partner]
                rows.append((SUBSET, place.start, place.stop, partner.start if partner else -1))
        return rows, items

    def decode(self, genes: np.ndarray) -> dict[str, Any]:
        values = genes.tolist()
        return {
            name: part.decode(genes[place].astype(part.dtype))
            if isinstance(part, Genome)
            else part.decode(values[place])
            for (name, part), place in zip(
                self.parameters.items(), self.places.values(), strict=True
            )
        }

    def encode(self, solution: Any) -> np.ndarray:
        if not isinstance(solution, Mapping) or solution.keys() != self.parameters.keys():
            raise InputError(f"should be a dict with the keys {', '.join(self.parameters)}")
        parts = [self._part(name, solution[name]) for name in self.places]
        genes = super().encode(np.hstack(parts))
        if (genes[self.data.bounds.kinds & WHOLE != 0] % 1).any():
            raise InputError("should have whole numbers for its Int parameters")
        # Encoding sorted each subset, and its shares must follow.
        names = {place.start: n for n, place in self.places.items() if isinstance(place, slice)}
        for _, start, end, partner in self.data.groups:
            if partner >= 0:
                shares = genes[partner : partner + end - start]
                shares[:] = shares[np.argsort(solution[names[start]])]
        return genes

    def _part(self, name: str, value: Any) -> Any:
        part = self.parameters[name]
        if isinstance(part, Float):
            return part.encode(value)
        try:
            return part.encode(value)
        except InputError as error:
            raise InputError(f"has a {name!r} that {error}") from None

    def describe(self) -> dict[str, Any]:
        parameters = {name: parameter.describe() for name, parameter in self.parameters.items()}
        return super().describe() | {"parameters": parameters}

    def presenter(self) -> Operator:
        """Compiled code gets a record, each field filled with numbers' or options' bytes."""
        values = {name: _field_values(name, part) for name, part in self.parameters.items()}
        shapes = [
            (part.size,) if isinstance(part, Genome) else () for part in self.parameters.values()
        ]
        fields = [
            (name, v.dtype, shape) for (name, v), shape in zip(values.items(), shapes, strict=True)
        ]
        record, layout, start = np.dtype(fields, align=True), [], 0
        for name, v in values.items():
            kind = UNORDERED if len(v) else WHOLE if v.dtype.kind == "i" else 0
            field, offset = record.fields[name][:2]  # type: ignore[index]
            offsets = range(offset, offset + field.itemsize, v.itemsize)
            layout += [(offset, v.itemsize, start, kind) for offset in offsets]
            start += v.nbytes
        options = np.concatenate([v.view(np.uint8) for v in values.values()])
        return Operator(_as_record, (Scratch(1, record), frozen(np.array(layout)), frozen(options)))


def _limits(part: Float | Genome) -> tuple[list[Any], ...]:
    if isinstance(part, Float):
        return [part.low], [part.high], [part.kind]
    low, high, kinds = part.bounds_of(slice(None))
    kinds = kinds | UNORDERED * isinstance(part, Permutation | Subset)
    return low.tolist(), high.tolist(), kinds.tolist()


def _joined(lists: Iterable[list[Any]]) -> tuple[Any, ...]:
    return tuple(itertools.chain.from_iterable(lists))


def _field_values(name: str, part: Float | Genome) -> np.ndarray:
    """Return the options that genes stand for; or none, with the type of their numbers."""
    if not hasattr(part, "options"):
        whole = part.wide.kind == "i" if isinstance(part, Genome) else part.kind & WHOLE
        return np.zeros(0, np.int64 if whole else np.float64)
    options = part.options.tolist() if isinstance(part, Genome) else part.options
    if isinstance(part, Genome) and str in map(type, options):
        raise TypeError(f"the items of {name!r} are text; numbers would compile")
    if {type(option) for option in options} not in ({str}, {int}, {float}, {bool}):
        raise TypeError(f"the options of {name!r} are not all text or all one type of number")
    return np.array(options)


@allocates
def _as_record(genes: np.ndarray, data: tuple[np.ndarray, np.ndarray, np.ndarray]) -> Any:
    records, layout, options = data
    raw = records.view(np.uint8)
    words = raw[: len(raw) // 8 * 8]
    integers, floats = words.view(np.int64), words.view(np.float64)
    for i in range(len(genes)):
        offset, width, start, kind = layout[i, 0], layout[i, 1], layout[i, 2], layout[i, 3]
        if kind & UNORDERED:
            for k in range(width):
                raw[offset + k] = options[start + int(genes[i]) * width + k]
        elif kind & WHOLE:
            integers[offset // 8] = genes[i]
        else:
            floats[offset // 8] = genes[i]
    return records[0]
