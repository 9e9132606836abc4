"""How much of which local search each child gets."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from islands.core.errors import InputError
from islands.core.settings import Count, Natural, Number, Settings

Positive = Annotated[Number, Field(gt=0)]
MAX_STEPS = 10**9  # Tabu search keeps step numbers in 32 bits.
Steps = Annotated[Count, Field(le=MAX_STEPS)]
USED_BY = {
    "patience": ("descent", "tabu"),
    "temperature": ("annealing",),
    "tenure": ("tabu",),
    "candidates": ("tabu",),
}


class Ramp(Settings):
    """A value that moves geometrically from `start` to `end` over one child's steps."""

    start: Positive
    end: Positive


class LocalSearch(Settings):
    """`search.local_search`. A key that is left out takes the value that the moves suggest."""

    type: Literal["descent", "annealing", "tabu"] | None = None
    steps: Steps | None = None  # Each child takes this many.
    patience: Natural | None = None  # Descent and tabu allow this many steps without a new best.
    temperature: Ramp | None = None  # By default, annealing takes it from a sample of moves.
    penalty: Ramp | None = None  # This is the price of one unit of violation.
    tenure: Steps | None = None  # Tabu forbids a move for at most this many steps.
    # Tabu without a table compares this many proposals in each step.
    candidates: Count | None = None

    def check(self, method: str) -> None:
        """Refuse a key that `method` would ignore."""
        for key, methods in USED_BY.items():
            if getattr(self, key) is not None and method not in methods:
                users = " and ".join(methods)
                raise InputError(f"local_search: {key} is for {users}, but the type is {method}")


class Plan(NamedTuple):
    """Complete settings, as compiled code reads them. Costs are minimised."""

    steps: int
    patience: int
    hot: float  # At 0, it is taken from a sample.
    cold: float
    first_penalty: float
    last_penalty: float
    tenure: int
    candidates: int
    floor: float  # No cost is lower.


def plan_of(settings: LocalSearch, floor: float) -> Plan:
    heat, penalty = settings.temperature, settings.penalty
    return Plan(
        settings.steps or 0,
        MAX_STEPS if settings.patience is None else settings.patience,
        *((heat.start, heat.end) if heat else (0.0, 0.0)),
        *((penalty.start, penalty.end) if penalty else (0.0, 0.0)),
        settings.tenure or 0,
        settings.candidates or 0,
        floor,
    )
