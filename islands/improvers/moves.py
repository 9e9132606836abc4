"""The hook through which a problem describes its moves."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from pydantic import ValidationError

from islands.compiling import Function
from islands.core.errors import InputError
from islands.genomes import Mixed, Permutation, Subset
from islands.improvers.annealing import annealing, descent
from islands.improvers.neighbourhood import neighbourhood_of
from islands.improvers.settings import LocalSearch, plan_of
from islands.improvers.tabu import best_of_sample, best_of_table, memory_for, tabu
from islands.operators import Operator
from islands.problem import Problem

#: The functions that moves can have, and their arguments before `data`.
ROLES = {
    "propose": ("x", "rng"),
    "delta": ("x", "move"),
    "apply": ("x", "move"),
    "start": ("x",),
    "violation": ("x", "move"),
    "table": (),
}
REQUIRED = "propose", "delta", "apply"
# This limits a child's default, since a run can pause only between children.
MOST_PROPOSALS = 5_000_000
PROPOSAL_WORK = 10  # It is in the unit of searches/sizing.py.
FEASIBILITY_FIRST = {"start": 1e9, "end": 1e9}  # No gain in cost outweighs this penalty.


@dataclass(frozen=True)
class Moves:
    """Small changes to a genome, from which the engine builds a local search.

    Every function also gets the problem's data last, if it has any. The moves only guide the
    search: each child is still scored by the fitness.

    Args:
        propose: `propose(x, rng)` returns a move: a tuple of numbers, a gene's position first.
        delta: `delta(x, move)` returns what the move would add to the fitness.
        apply: `apply(x, move)` makes the move, in `x` and in any counters.
        start: `start(x)` fills the counters for a new `x`, and may return its fitness.
        bound: the best possible fitness, at which the search stops. `start` must return one.
        violation: `violation(x, move)` returns what the move would add to the violation.
        table: `table(data)` returns a `swap_table` that `start` and `apply` keep up to date.
            Moves are then swaps `(i, j)`, and tabu search compares all of them in each step.
        defaults: the keys of `search.local_search` that suit these moves.
    """

    propose: Function
    delta: Function
    apply: Function
    _: KW_ONLY
    start: Function | None = None
    bound: float | None = None
    violation: Function | None = None
    table: Function | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)

    @property
    def usual(self) -> str:
        """The method that a run gets unless it names another."""
        return self.defaults.get("type") or "annealing"

    def check(self, problem: Problem) -> None:
        """Raise an InputError if these moves cannot serve the problem."""
        for role, names in ROLES.items():
            if (function := getattr(self, role)) is not None or role in REQUIRED:
                problem.check_function(f"moves' {role}", function, names)
        if isinstance(problem.genome, Mixed):
            raise InputError("moves cannot edit a mixed genome; give local_search a function")
        if problem.genome.coded or isinstance(problem.genome, Subset):
            raise InputError(
                f"moves cannot edit a {problem.genome!r}; give local_search a function"
            )
        if self.bound is not None and (self.start is None or self.violation):
            raise InputError(
                "the moves' bound needs a start that returns the fitness, and no violation"
            )
        if self.table and (self.violation or type(problem.genome) is not Permutation):
            raise InputError("the moves' table needs a Permutation(n), and no violation")
        try:
            LocalSearch(**self.defaults)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"the moves' defaults: {key}: {first['msg']}") from None

    def settings(self, problem: Problem, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Return every key of `search.local_search`, given those that a run chose."""
        size, method = problem.genome.size, chosen.get("type") or self.usual
        proposals = min(200 * size, MOST_PROPOSALS)
        keys: dict[str, Any] = {"type": method, "steps": proposals}
        if method == "descent":
            keys["patience"] = 20 * size
        elif method == "tabu" and self.table:
            keys |= {"steps": max(1, min(4 * size, 2 * 10**9 // size**2)), "tenure": size}
        elif method == "tabu":
            # With too few, even the best of them does harm.
            candidates = min(max(32, 4 * size), 2000)
            steps = min(4 * size, MOST_PROPOSALS // candidates)
            keys |= {"steps": steps, "tenure": max(2, size // 4), "candidates": candidates}
        if self.violation:
            keys["penalty"] = FEASIBILITY_FIRST
        # A step means something else to each method; a penalty is the same to all.
        keys |= {k: v for k, v in self.defaults.items() if method == self.usual or k == "penalty"}
        return keys | {key: value for key, value in chosen.items() if value is not None}

    def work(self, problem: Problem, chosen: Mapping[str, Any]) -> int:
        """Estimate one child's search, in the unit of `searches.sizing`."""
        plan, size = LocalSearch(**self.settings(problem, chosen)), problem.genome.size
        steps = plan.steps or 0
        if plan.patience is not None:
            steps = min(steps, plan.patience + size // 3)
        if plan.type == "tabu" and self.table:
            return steps * size * size // 2
        return steps * (plan.candidates or 1) * PROPOSAL_WORK

    def improver(self, problem: Problem, setting: LocalSearch | bool) -> Operator:
        """Return the local search that `search.local_search` asks for."""
        chosen = {} if isinstance(setting, bool) else setting.model_dump()
        settings = LocalSearch(**self.settings(problem, chosen))
        sign, genome = int(problem.sign), problem.genome
        neighbourhood = neighbourhood_of(
            self.propose, self.delta, self.apply, self.start, self.violation, sign
        )
        memory: Any = ()
        if settings.type == "tabu":
            advance = (
                best_of_table(neighbourhood, self.table, sign)
                if self.table
                else best_of_sample(neighbourhood)
            )
            improve = tabu(neighbourhood, advance)
            memory = memory_for(genome.size, genome.dtype, self.table is not None)
        else:
            improve = (annealing if settings.type == "annealing" else descent)(neighbourhood)
        plan = plan_of(settings, -math.inf if self.bound is None else sign * float(self.bound))
        return Operator(improve, (plan, memory, () if problem.data is None else (problem.data,)))
