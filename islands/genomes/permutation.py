"""Genomes that put things in order."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from islands.compiling import frozen, merged
from islands.compiling.packing import Scratch
from islands.core.errors import InputError
from islands.genomes.base import Genome
from islands.operators import Operator, arrangements, permutations
from islands.operators.vectors import WHOLE

_SIMPLE = str, int, float, bool


class Permutation(Genome):
    """The numbers 0 to `size` - 1 in some order; or given items, repeats and all."""

    crossovers = permutations.CROSSOVERS
    mutations = permutations.MUTATIONS
    default_crossover = "pmx"
    default_mutation = "any"
    create = permutations.create
    is_valid = permutations.is_valid
    rule = "hold each number from 0 to its length - 1 once"

    def __new__(cls, size: Any = None) -> "Permutation":
        given = cls is Permutation and np.iterable(size)
        return super().__new__(Arrangement if given else cls)

    def __init__(self, size: int | Sequence[Any] | np.ndarray) -> None:
        super().__init__(size, np.int32, 0, 0, WHOLE)  # type: ignore[arg-type]
        self.limits = 0, self.size - 1, WHOLE
        if self.size < 2**15:
            self.dtype = np.dtype(np.int16)

    @functools.cached_property
    def data(self) -> Any:
        marks, values = Scratch(self.size, np.uint8), Scratch(self.size + 1, self.dtype)
        return permutations.Workspace(marks, values)


class Arrangement(Permutation):
    """What `Permutation(items)` makes.

    Whole numbers are stored as they are, and other items as their places in `options`.
    """

    crossovers = arrangements.CROSSOVERS
    create = arrangements.create  # type: ignore[assignment]
    is_valid = arrangements.is_valid  # type: ignore[assignment]
    rule = "hold each of the items as often as it was given"

    def __init__(self, size: Iterable[Any]) -> None:
        items = _listed(size)
        self.coded = not all(type(item) is int and abs(item) < 2**52 for item in items)
        if self.coded:
            distinct = sorted(dict.fromkeys(items), key=repr)
            self.options = _as_array(distinct)
            self._codes = {item: code for code, item in enumerate(distinct)}
            items = [self._codes[item] for item in items]
        largest = max(len(items), max(map(abs, items)))
        dtype = np.int16 if largest < 2**15 else np.int32 if largest < 2**31 else np.int64
        self.rising = frozen(np.sort(np.array(items, dtype)))
        Genome.__init__(self, len(items), dtype, min(items), max(items), WHOLE)

    @functools.cached_property
    def data(self) -> Any:
        marks, values = super().data
        return arrangements.Items(marks, values, self.rising, Scratch((4, self.size), np.int32))

    def presenter(self) -> Operator:
        if not self.coded:
            return super().presenter()
        if self.options.dtype.hasobject:
            raise TypeError("the items are not all text or all numbers")
        return Operator(_look_up, (Scratch(self.size, self.options.dtype), frozen(self.options)))

    def decode(self, genes: np.ndarray) -> Any:
        return self.options[genes] if self.coded else super().decode(genes)

    def encode(self, solution: Any) -> np.ndarray:
        if self.coded:
            try:
                solution = [self._codes[item] for item in solution]
            except (KeyError, TypeError):
                raise InputError(f"should {self.rule}") from None
            if len(solution) != self.size:
                raise InputError(f"should {self.rule}")
        return super().encode(solution)

    def describe(self) -> dict[str, Any]:
        described = {"type": "permutation", "size": self.size, "items": self.rising.tolist()}
        if self.coded:
            options = self.options.tolist()
            described["options"] = [o if type(o) in _SIMPLE else str(o) for o in options]
        return described

    def __repr__(self) -> str:
        return f"Permutation of {self.size} items"


def _listed(given: Iterable[Any]) -> list[Any]:
    # A set's order changes between processes, and a seed would not repeat.
    items = [] if isinstance(given, str | bytes | set | frozenset | Mapping) else list(given)
    if not items:
        raise InputError("Permutation needs a size or a list of items, such as [0, 0, 1, 2]")
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    try:
        comparable = all(item == item for item in set(items))
    except TypeError:
        comparable = False
    if not comparable:
        raise InputError(
            "Permutation's items should be numbers (not NaN), text or tuples; for others, use "
            "Permutation(len(items)), and look them up in the fitness"
        )
    return items


def _as_array(options: list[Any]) -> np.ndarray:
    if {type(option) for option in options} in ({str}, {float}, {int, float}, {bool}):
        return np.array(options)
    return np.fromiter(options, object, len(options))


@merged
def _look_up(genes: np.ndarray, data: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    shown, options = data
    for i in range(len(genes)):
        shown[i] = options[genes[i]]
    return frozen(shown)
