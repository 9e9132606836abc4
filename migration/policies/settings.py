"""The config sections that the coordinator follows."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from islands.core.settings import Count, Natural, Number, Settings
from migration.policies.topology import TOPOLOGIES

BUDGETS = ("generations", "seconds", "evaluations")
MAX_ISLANDS = 65_536
MAX_FULLY_CONNECTED = 256
FULL_HISTORY_EPOCHS = 16_384
RUN_PER_EPOCH = 8  # The run so far is this many times as long as a widening epoch.


def _known_topology(name: Any) -> str:
    name = "none" if name in (None, False) else name
    if not isinstance(name, str) or name not in TOPOLOGIES:
        raise ValueError(f"should be one of {', '.join(TOPOLOGIES)}")
    return name


class Widening(Settings):
    """Epochs that grow with the run, so that short runs migrate and long ones do not wait."""

    start: Count
    end: Count


class Migration(Settings):
    topology: Annotated[str, BeforeValidator(_known_topology)] = "ring"
    every: Count | Widening = 10
    migrants: Natural = 2
    # Migrants and restarts take effect an epoch later, so nobody waits for them.
    late: bool = False

    def epoch_length(self, generation: int) -> int:
        if isinstance(self.every, Widening):
            return max(self.every.start, min(generation // RUN_PER_EPOCH, self.every.end))
        return self.every


class Restart(Settings):
    after: Count | None = None
    shelter: Natural = 5  # A restarted island has no immigrants for this many epochs.


class Stop(Settings):
    target: Number | None = None
    generations: Natural | None = None
    seconds: Annotated[Number, Field(gt=0)] | None = None
    evaluations: Count | None = None
    stall: Count | None = None
    solutions: Count = 1

    @model_validator(mode="after")
    def _solutions_need_a_target(self) -> "Stop":
        if self.solutions > 1 and self.target is None:
            raise ValueError("solutions needs a target, which says what counts as a solution")
        return self


class Snapshots(Settings):
    # It counts epochs. By default each snapshot is `growth` times further into the run.
    every: Count | None = None
    growth: Annotated[Number, Field(gt=1)] = 1.25

    def keeps_population(self, epoch: int) -> bool:
        if self.every:
            return epoch % self.every == 0
        return epoch < 2 or int(math.log(epoch, self.growth)) > int(
            math.log(epoch - 1, self.growth)
        )

    def keeps_history(self, epoch: int) -> bool:
        """By default, each doubling of a long run adds the same number of rows."""
        stride = 1 << (epoch // FULL_HISTORY_EPOCHS).bit_length()
        return bool(self.every) or epoch % stride == 0 or self.keeps_population(epoch)


class Policy(Settings):
    islands: Annotated[Count, Field(le=MAX_ISLANDS)]
    seed: Natural
    search: dict[str, Any] = Field(default_factory=dict)  # The search that it names checks it.
    migration: Migration = Field(default_factory=Migration)
    restart: Restart = Field(default_factory=Restart)
    stop: Stop = Field(default_factory=Stop)
    snapshots: Snapshots = Field(default_factory=Snapshots)

    @property
    def archive(self) -> int:
        """With several objectives, the most points on the run's front."""
        return self.search["archive"]

    @property
    def searches(self) -> list[str]:
        """The types of the searches that are dealt round the islands."""
        variants = self.search.get("per_island") or [{}]
        return [variant.get("type", self.search.get("type")) for variant in variants]
