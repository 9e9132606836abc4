"""What a Ray cluster has to offer, and waiting until it has anything."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import ray

from migration.executors.base import NoWorker

log = logging.getLogger("gaisland")

RELEASE_SECONDS = 3  # Ray is slow to show the resources of ended actors as free.
QUIET_SECONDS = 10  # While the cluster has room, a wait of this long needs no word.


def free(resource: str) -> int:
    """Count the free CPUs or GPUs. Fractions on different nodes make no whole one."""

    def per_node() -> Any:
        return ray._private.state.available_resources_per_node()

    return sum(int(node.get(resource, 0)) for node in _ask(per_node).values())


def draining_nodes() -> frozenset[str]:
    return frozenset(_ask(lambda: ray._private.state.state.get_draining_nodes()))


def _ask(question: Callable[[], Any]) -> Any:
    """Ray Client cannot read the cluster's state, so a task reads it there."""
    if ray.util.client.ray.is_connected():
        return ray.get(ray.remote(num_cpus=0)(question).remote())
    return question()


def capacity(resource: str, workers: int | None, wait_seconds: float | None) -> int:
    """Count what is free once a first worker could start, or the `workers` it may yet grow to."""
    total, deadline = ray.cluster_resources().get(resource, 0), time.monotonic() + RELEASE_SECONDS
    while (count := free(resource)) < min(workers or math.inf, int(total)):
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)
    if count or workers:
        return max(count, workers or 0)
    # A task that waits for its turn is a request that the autoscaler sees.
    request = ray.remote(lambda: None).options(**needs(resource)).remote()
    try:
        wait_until(lambda: bool(ray.wait([request], timeout=0)[0]), resource, wait_seconds)
    finally:
        ray.cancel(request)
    return capacity(resource, workers, wait_seconds)


def needs(resource: str) -> dict[str, int]:
    """Return the options with which a task or an actor asks for one CPU or GPU."""
    return {"num_cpus": int(resource == "CPU"), "num_gpus": int(resource == "GPU")}


def wait_until(ready: Callable[[], bool], resource: str, wait_seconds: float | None) -> None:
    """Wait for a first worker, and say what for."""
    started, said = time.monotonic(), False
    room = free(resource) > 0
    what = "a Ray worker to start" if room else f"a free {resource} in the Ray cluster"
    while not ready():
        waited = time.monotonic() - started
        if waited > (wait_seconds or math.inf):
            raise NoWorker(f"waited {wait_seconds:g} s for {what}; raise wait_seconds")
        if not said and waited > (QUIET_SECONDS if room else 1):
            limit = f"up to {wait_seconds:g} s" if wait_seconds else "wait_seconds would limit this"
            log.warning(f"Waiting for {what} ({limit}).")
            said = True
        time.sleep(0.01)
