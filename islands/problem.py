"""What is to be solved."""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from islands.compiling import Function, frozen
from islands.compiling.packing import map_leaves
from islands.compiling.source import callables_in, is_built_in, plain, uses_global_random
from islands.core.errors import InputError
from islands.core.objectives import SIGNS, Objectives
from islands.core.outcome import Outcome
from islands.genomes import Genome

#: The functions that a problem can have, and their arguments before `data`.
ROLES = {
    "fitness": ("x",),
    "constraint": ("x",),
    "equality": ("x",),
    "crossover": ("a", "b", "rng"),
    "mutation": ("x", "rng"),
    "repair": ("x", "rng"),
    "local_search": ("x", "rng"),
}
CONSTRAINTS = ("constraint", "equality")  # Each may be a list of functions.
# How many constraints a score lists. Searches for real genomes steer by each of them.
LISTED, LISTED_FOR_REALS = 61, 251


@dataclass(eq=False)
class Problem:
    """A genome and a fitness, which is `fitness(x)`, or `fitness(x, data)` when data is given.

    Args:
        data: arrays and numbers, alone or in tuples and dicts. Every function gets it last.
        maximize: whether a larger fitness is better.
        objectives: for several, {"cost": "min", "stiffness": "max"}, in the fitness's order.
        constraint: returns one amount or several, each met at 0 or less; or a list of functions.
            The fitness may also return amounts, in an `Outcome`.
        equality: the same, each met within `tolerance` of 0.
        batch: the fitness and constraints take many genomes, a row each, and return a value or a
            row for each.
        noisy: whether the fitness is random. By default, a run finds that out.
        compile: True or False forces the choice; by default, what Numba can compile is compiled.
        crossover: `crossover(a, b, rng)` turns `a` into the child, or returns the child.
        mutation: `mutation(x, rng)` changes `x`, or returns the new genome.
        repair: like `mutation`, applied to every new individual before its fitness.
        local_search: like `repair`, applied after it; or `Moves`.
        target: the fitness at which a run stops, unless its config says otherwise.
        defaults: config keys that suit this problem, used where a run leaves them out; or a
            function that returns them, given the run's `Effort`.
        check: returns a solution's fitness, or (fitness, violation), by independent means.
        name: what reports call the problem.
        display: arrays that plots need, such as coordinates. They are saved with a run.
    """

    genome: Genome
    fitness: Function
    data: Any = None
    maximize: bool = False
    _: KW_ONLY
    objectives: Mapping[str, str] | None = None
    constraint: Function | Sequence[Function] | None = None
    equality: Function | Sequence[Function] | None = None
    tolerance: float = 1e-6
    batch: bool = False
    noisy: bool | None = None
    compile: bool | None = None
    crossover: Function | None = None
    mutation: Function | None = None
    repair: Function | None = None
    local_search: Any = None
    target: float | None = None
    defaults: dict[str, Any] | Callable[..., dict[str, Any]] = field(default_factory=dict)
    check: Callable[[Any], Any] | None = None
    name: str = "custom"
    display: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.genome, Genome):
            raise InputError(
                "the genome should be a Permutation, Subset, Binary, Integer, Real, Shares or "
                "Mixed; "
                "for a list of bounds, write gaisland.Real([(0, 1), (2, 5)])"
            )
        if not isinstance(self.maximize, bool | np.bool_):
            raise InputError(f"maximize should be True or False, not {self.maximize!r}")
        if not isinstance(self.noisy, bool | np.bool_ | None):
            raise InputError(f"noisy should be True, False or None, not {self.noisy!r}")
        if not isinstance(self.tolerance, numbers.Real) or not 0 <= self.tolerance < math.inf:
            raise InputError(f"tolerance should be a number, 0 or more, not {self.tolerance!r}")
        self.tolerance = float(self.tolerance)
        if self.objectives is not None:
            self._check_objectives()
        for role in ROLES:
            for function in self.functions(role):
                if role == "local_search" and hasattr(function, "improver"):
                    function.check(self)
                else:
                    self.check_function(role, function, ROLES[role])
        if not is_built_in(self.fitness):
            self.data = map_leaves(_as_users_data, self.data)

    def _check_objectives(self) -> None:
        count = len(Objectives.of(self.objectives).names)
        self.objectives = dict(self.objectives or {})
        if self.maximize:
            raise InputError('with objectives, leave out maximize: each says "min" or "max" itself')
        if count > 1 and self.noisy:
            raise InputError("noisy=True needs one objective; return means of several calls")
        if count > 1 and hasattr(self.local_search, "improver"):
            raise InputError("Moves improve one objective; give a function as the local_search")

    @functools.cached_property
    def several(self) -> Objectives | None:
        """The objectives, if there is more than one."""
        return Objectives.of(self.objectives) if self.objective_count > 1 else None

    @property
    def objective_count(self) -> int:
        return len(self.objectives) if self.objectives else 1

    @property
    def sign(self) -> float:
        """Multiplies a fitness into a cost, and back. Of several objectives, it is the first's."""
        if self.objectives:
            return SIGNS[next(iter(self.objectives.values()))]
        return -1.0 if self.maximize else 1.0

    def meaning_of(self, column: int) -> tuple[str, float]:
        """Return what messages call a column of a score, and the sign in which users see it."""
        if column and self.several:
            return f"objective {self.several.names[column - 1]}", self.several.signs[column - 1]
        return ("fitness", self.sign) if column else ("violation", 1.0)

    def functions(self, role: str) -> list[Any]:
        """Return what was given for a role, as a list."""
        given = getattr(self, role)
        if role in CONSTRAINTS and isinstance(given, list | tuple):
            return list(given)
        return [] if given is None and role != "fitness" else [given]

    @functools.cached_property
    def constrained(self) -> bool:
        """Whether it was given constraints, or a fitness that mentions `Outcome`."""
        return any(getattr(self, role) is not None for role in CONSTRAINTS) or any(
            found is Outcome for found in callables_in(self.fitness)
        )

    @property
    def first_amount(self) -> int:
        """The column of a score after the violation and the costs: see evaluation/amounts.py."""
        return 1 + self.objective_count

    @property
    def score_width(self) -> int:
        """The floats in a score."""
        if not self.constrained or is_built_in(self.fitness):
            return self.first_amount
        return (
            self.first_amount + 2 + (LISTED_FOR_REALS if self.genome.wide.kind == "f" else LISTED)
        )

    def check_function(self, role: str, function: Any, names: tuple[str, ...]) -> None:
        """Raise an InputError unless `function` can be called with `names`, then the data."""
        names += () if self.data is None else ("data",)
        form = f"{role.split()[-1]}({', '.join(names)})"
        if not callable(function):
            raise InputError(f"the {role} should be a function, {form}")
        if is_built_in(function):
            return
        try:
            inspect.signature(plain(function)).bind(*names)
        except TypeError as error:
            raise InputError(f"the {role} will be called as {form}, but: {error}") from None
        except ValueError:
            pass  # A function written in C may publish no signature.
        if "rng" in names and uses_global_random(function):
            raise InputError(
                f"the {role} draws from a global random generator, so no seed could repeat the "
                "run; use its argument: rng.integers(n), rng.random(), rng.normal()"
            )


def _as_users_data(leaf: Any) -> Any:
    """Integers are int64, compiled or not. Arrays are read-only, since workers share them."""
    if type(leaf) is not np.ndarray:
        return int(leaf) if isinstance(leaf, np.integer) else leaf
    narrow = leaf.dtype.kind in "iu" and leaf.itemsize < 8
    return frozen(leaf.astype(np.int64) if narrow else leaf)
