"""The tour searches of one file: how they share its time, and one start of Ray."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from gaisland.drilling.route import ENUMERATED, SMALL, Point
from gaisland.solving import evolve
from islands.core.rng import seeded
from islands.problems.tsp import tsp
from islands.tours.quick import FEW, quick_order
from migration.executors.launcher import Launcher
from migration.executors.settings import ExecutorSettings

_IN_PROCESS = {"executor": "threads", "address": None}
_QUICK_KICKS, _FINAL_KICKS = 1, 10  # These are for each hole.
_KICKED = 30  # Up to this many holes, kicks find the best path before islands could start.
_RUN_SECONDS = 0.02  # A shorter share of the time would go on starting the islands.
# Without `seconds`, searches that have not converged share this much work. It is work and not
# time, so that a seed repeats. Evaluations of long paths cost more, hence the second limit.
_EVALUATIONS = 30_000
_POINTS_EVALUATED = 200_000_000
_LEAST_EVALUATIONS, _LEAST_SECONDS = 2_000, 0.01


class Searches:
    """The two searches for `route.shortest_order`. If they start Ray, `stack` ends it."""

    def __init__(
        self,
        sizes: list[int],
        metric: str,
        seconds: float | None,
        config: dict[str, Any],
        show: Callable[[str], None],
        stack: contextlib.ExitStack,
    ) -> None:
        self._metric, self._config = metric, config
        self._seconds = math.inf if seconds is None else seconds
        self._deadline = time.perf_counter() + self._seconds
        # Every stretch needs one path, so under a time limit the first of each is a rough one.
        small = sum(ENUMERATED < size <= SMALL for size in sizes)
        self._rough_left = 0 if seconds is None else small
        self._points = self._points_left = sum(size for size in sizes if size > ENUMERATED)
        where = {
            key: value for key, value in config.items() if key in ExecutorSettings.model_fields
        }
        self._launcher = Launcher(ExecutorSettings(**where), False, stack)
        self._show = show
        self._rng = seeded(config["seed"])
        self._started: set[object] = set()
        self.interrupted = False

    def short_of_time(self) -> bool:
        """Whether the quick searches have had their half of the time."""
        return self._seconds_left() < self._seconds / 2

    def interrupt(self) -> None:
        self.interrupted = True

    def quick_search(
        self, points: np.ndarray, start: Point | None, end: Point | None
    ) -> np.ndarray:
        self._show("Joining the drills' paths")
        rough, self._rough_left = self._rough_left > 0, self._rough_left - 1
        return self._kick(points, start, end, 0 if rough else _QUICK_KICKS, rough)

    def search(self, points: np.ndarray, start: Point | None, end: Point | None) -> np.ndarray:
        size, small = len(points), len(points) <= SMALL
        if self.interrupted:
            return np.arange(size)
        keys: dict[str, Any] = {"stop": (budget := self._budget(size))}
        done = self._points - self._points_left
        stage = f"Ordering holes {done + 1:,} to {done + size:,} of {self._points:,}"
        self._show(stage)
        self._points_left -= size
        if self._points_left and budget.get("seconds", 1) < _RUN_SECONDS:
            if self._seconds_left() > 0:
                return self._kick(points, start, end, _QUICK_KICKS)
            return np.arange(size) if small else self._kick(points, start, end, 0)
        if small and self._points_left and size <= _KICKED:
            return self._kick(points, start, end, _FINAL_KICKS)
        if small or self._seconds == math.inf:
            keys["search"] = {"patience": 1}
        if small and self._points_left:  # It is done before an actor would have started.
            keys |= _IN_PROCESS
        else:
            self._launcher.keep_ray()
        return self._evolve(points, start, end, keys, stage)

    def _seconds_left(self) -> float:
        return self._deadline - time.perf_counter()

    def _allow_for_start(self, what: object, seconds: float) -> None:
        """Compiling and starting Ray happen once, and are not search time."""
        if what not in self._started:
            self._started.add(what)
            self._deadline += seconds

    def _budget(self, size: int) -> dict[str, float]:
        if self._seconds < math.inf:  # What a search leaves goes to the larger ones after it.
            return {"seconds": max(self._seconds_left() * size / self._points_left, _LEAST_SECONDS)}
        share = min(_EVALUATIONS * size // self._points, _POINTS_EVALUATED // self._points)
        return {"evaluations": max(share, _LEAST_EVALUATIONS)}

    def _kick(
        self,
        points: np.ndarray,
        start: Point | None,
        end: Point | None,
        per_hole: int,
        rough: bool = False,
    ) -> np.ndarray:
        if quick_order not in self._started:
            began = time.perf_counter()
            quick_order(tsp(np.arange(2 * FEW + 2).reshape(-1, 2)).data, FEW + 1, 1, seeded(0))
            self._allow_for_start(quick_order, time.perf_counter() - began)
        travel = tsp(points, metric=self._metric, closed=False, start=start, end=end).data
        return quick_order(travel, len(points), per_hole * len(points), self._rng, rough)

    def _evolve(
        self,
        points: np.ndarray,
        start: Point | None,
        end: Point | None,
        keys: dict[str, Any],
        stage: str,
    ) -> np.ndarray:
        began = time.perf_counter()
        problem = tsp(points, metric=self._metric, closed=False, start=start, end=end)
        for progress in evolve(problem, **self._config | keys):
            if progress.feasible:  # Before the first path, there is no length to show.
                self._show(f"{stage}: travel {progress.best:,.2f}")
        result = progress.result
        assert result is not None
        self.interrupted = result.stopped_by == "interrupted"
        overhead = time.perf_counter() - began - result.search_seconds
        self._allow_for_start(keys.get("executor"), overhead)
        return np.arange(len(points)) if result.solution is None else np.asarray(result.solution)
