"""The config keys that say where a run happens."""

import os
from typing import Annotated, Literal

from pydantic import Field

from islands.core.errors import InputError
from islands.core.settings import Count, Number, Settings


class ExecutorSettings(Settings):
    """None of these changes a run's result."""

    executor: Literal["auto", "ray", "threads"] = "auto"
    workers: Annotated[Count, Field(le=65_536)] | None = None
    address: str | None = None
    # A cluster has this long to give a worker.
    wait_seconds: Annotated[Number, Field(gt=0)] | None = None

    @property
    def cluster(self) -> str | None:
        """The address of the cluster to join, if one is named."""
        address = self.address or os.environ.get("RAY_ADDRESS")
        return None if address == "local" else address or None

    def needs_ray(self, gpu: bool) -> bool:
        several_gpus = gpu and (self.workers or 1) > 1
        if self.executor != "threads":
            named = self.address or os.environ.get("RAY_ADDRESS")
            return bool(self.executor == "ray" or named or several_gpus)
        if self.address:
            raise InputError("address: names a Ray cluster, so the executor cannot be threads")
        if several_gpus:
            raise InputError("workers: with use_gpu, each is a GPU, and several need executor ray")
        return False
