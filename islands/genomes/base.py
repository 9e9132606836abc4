"""What the engine needs to know of any genome."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from islands.compiling import Function, copy, frozen, merged
from islands.compiling.packing import Scratch, with_scratch
from islands.core.errors import InputError
from islands.operators import Operator
from islands.operators.vectors import Bounds

MAX_GENES = 100_000_000


class Genome:
    """A genome is stored as `size` genes of `dtype`, and shown to users as 64-bit numbers."""

    crossovers: ClassVar[Mapping[str, Function]]
    mutations: ClassVar[Mapping[str, Function]]
    default_crossover: ClassVar[str]
    default_mutation: ClassVar[str]
    default_search: ClassVar[str] = "ga"
    create: ClassVar[Function]
    is_valid: ClassVar[Function]
    rule: ClassVar[str] = "have every gene within its bounds"
    coded = False  # It is set if stored genes only stand for what users see.

    def __init__(self, size: int, dtype: type, low: Any, high: Any, kinds: Any) -> None:
        if not isinstance(size, int | np.integer) or not 1 <= size <= MAX_GENES:
            name = type(self).__name__
            raise InputError(f"{name} needs a whole size from 1 to {MAX_GENES:,}, not {size!r}")
        self.size = int(size)
        self.dtype: np.dtype = np.dtype(dtype)
        self.wide: np.dtype = np.dtype(np.float64 if self.dtype.kind == "f" else np.int64)
        self.limits = low, high, kinds

    def bounds_of(self, genes: np.ndarray | slice) -> Bounds:
        columns = zip(self.limits, (self.wide, self.wide, np.dtype(np.int8)), strict=True)
        return Bounds(*(frozen(np.broadcast_to(v, self.size)[genes].astype(t)) for v, t in columns))

    @functools.cached_property
    def data(self) -> Any:
        """What this genome's operators are given."""
        return self.bounds_of(slice(None))

    @property
    def has_groups(self) -> bool:
        """Whether some genes of a float genome belong together, as shares do."""
        return False

    def operator(self, function: Function) -> Operator:
        return Operator(function, self.data)

    def presenter(self) -> Operator:
        """Return `decode` for compiled code."""
        return Operator(widen, Scratch(self.size, self.wide))

    def decode(self, genes: np.ndarray) -> Any:
        """Return a copy of stored genes in the form that users see."""
        return genes.astype(self.wide)

    def encode(self, solution: Any) -> np.ndarray:
        """Return a user's solution as stored genes, or say what is wrong with it."""
        genes = np.asarray(solution)
        if genes.shape != (self.size,) or genes.dtype.kind not in "biuf":
            raise InputError(f"should be {self.size} numbers in one row")
        with np.errstate(invalid="ignore"):
            wide = genes.astype(self.wide)
        if self.wide.kind == "i" and not np.array_equal(wide, genes):
            raise InputError("should hold whole numbers")
        if not type(self).is_valid(wide, with_scratch(self.data)):
            raise InputError(f"should {self.rule}")
        return wide.astype(self.dtype)

    def describe(self) -> dict[str, Any]:
        """Return what a reader of the run folder needs, as JSON."""
        return {"type": type(self).__name__.lower(), "size": self.size}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.size})"


@merged
def widen(genes: np.ndarray, wide: np.ndarray) -> np.ndarray:
    copy(genes, wide)
    return frozen(wide)
