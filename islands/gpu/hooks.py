"""Hooks that only record their step and its arguments, for `Layout` to place on a GPU."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from islands.compiling import Function, Hook, copy, frozen
from islands.compiling.packing import Scratch, map_leaves
from islands.compiling.source import is_built_in
from islands.evaluation import user_code
from islands.evaluation.hooks import Adapter, HookBuilder
from islands.operators import Operator
from islands.problem import Problem

STAGED_BYTES = 400  # Three genomes of this size and some scratch space fit in shared memory.


@dataclass(frozen=True, eq=False)
class Bound:
    """What such a hook has for an address."""

    step: Function
    arguments: tuple[Any, ...]


def word_for(row: np.ndarray) -> type:
    """Return the widest integer in which genomes like this one can be copied and compared."""
    return next(w for w in (np.int64, np.int32, np.int16, np.int8) if not row.nbytes % w().nbytes)


class GpuHooks(HookBuilder):
    """An operator's data keeps its `Scratch`, and its arrays are marked as read-only."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, None)
        #: The roles in which users' code runs.
        self.theirs: list[str] = []

    def bind(self, step: Function, *arguments: Any, role: str = "") -> Hook:
        return Hook(Bound(step, arguments))

    def _hook(
        self,
        role: str,
        operator: Operator | None,
        adapter: Adapter,
        arrays: Any,
        if_compiled: Adapter | None = None,
    ) -> Hook:
        if operator is None:
            return Hook()
        (function, data), problem, row = operator, self.problem, arrays[0][0]
        if is_built_in(function):
            data = () if data is None else data
            if row.nbytes <= STAGED_BYTES:
                function, data = _staged(role, Operator(function, data), row)
        else:
            self.theirs.append(role.replace("_", " "))
            extra, adapter = () if data is None else (data,), if_compiled or adapter
            function, data = user_code.compilable(
                role, function, extra, problem.genome, problem.constrained
            )

        def prepared(leaf: Any) -> Any:
            if isinstance(leaf, Scratch) and leaf.gpu_dtype and role == "fitness":
                return Scratch(leaf.shape, leaf.gpu_dtype)
            return frozen(leaf) if isinstance(leaf, np.ndarray) else leaf

        return self.bind(adapter(function), arrays, map_leaves(prepared, data))


def _staged(role: str, operator: Operator, row: np.ndarray) -> Operator:
    """Return the operator working on copies in scratch space, as users' code always does.

    Operators jump about in their genomes, which in global memory costs a transaction each time.
    """
    function, word, room = operator.function, word_for(row), Scratch(len(row), row.dtype)

    def move(source: np.ndarray, target: np.ndarray) -> None:
        copy(source.view(word), target.view(word))

    def measure(genes: np.ndarray, data: Any) -> Any:
        x, own = data
        move(genes, x)
        return function(x, own)

    def edit(genes: np.ndarray, rng: Any, data: Any) -> None:
        x, own = data
        move(genes, x)
        function(x, rng, own)
        move(x, genes)

    def cross(
        first: np.ndarray, second: np.ndarray, child: np.ndarray, rng: Any, data: Any
    ) -> None:
        a, b, x, own = data
        move(first, a)
        move(second, b)
        function(a, b, x, rng, own)
        move(x, child)

    if role == "crossover":
        return Operator(cross, (room, room, room, operator.data))
    return Operator(measure if role in user_code.MEASURES else edit, (room, operator.data))
