"""The config's `evaluation` section."""

from typing import Annotated, Literal

from pydantic import Field

from islands.core.settings import Count, Number, Settings


class Evaluation(Settings):
    parallel: Annotated[Count, Field(le=65_536)] | None = None  # This many calls may run at once.
    timeout: Annotated[Number, Field(gt=0)] | None = None  # One call may take this many seconds.
    on_error: Literal["stop", "skip"] = "stop"

    @property
    def isolated(self) -> bool:
        """Whether a call needs a process that can be lost or ended."""
        return self.timeout is not None or self.on_error == "skip"


def usual_parallel(cpus: int) -> int:
    """Small machines all run the same search. So does any, if islands stand in for its CPUs."""
    return max(cpus, 4)
