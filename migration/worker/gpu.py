"""A worker whose islands are on a GPU. It takes the same tasks and makes the same reports."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.cudadrv.driver import CudaAPIError

from islands.compiling import Unsure
from islands.core.errors import RunError
from islands.core.population import CURSOR, GENERATION, MEMBERS, Individuals, is_idle
from islands.core.scores import Score
from islands.gpu.device import DeviceIslands, free_unused_memory, require_memory
from islands.gpu.kernels import BEST, EMIGRANTS, RECORD
from islands.gpu.state import FAILED, LAST_GENERATION, group_of, is_done
from islands.gpu.support import ADVICE, heap_bytes
from islands.island import STRIDE_SECONDS, Blueprint
from islands.tasks import Outbox, Report, Standing, State, Task
from migration.worker.cpu import Worker


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """The driver's errors come through numba-cuda, or for a launch through cuda.core."""
    try:
        yield
    except Exception as error:
        if isinstance(error, CudaAPIError) or type(error).__name__ == "CUDAError":
            raise RunError(f"the GPU failed: {error}") from None
        raise


class _Group:
    """Those of a worker's islands that run one search. `rows` are their places among them all."""

    def __init__(
        self, blueprint: Blueprint, search: int, rows: list[int], numbers: list[int]
    ) -> None:
        self.search, self.rows = search, rows
        self.device = DeviceIslands(blueprint, blueprint.searches[search], self.own(numbers))
        self._stride = 1  # This many generations are queued before it waits for them.
        self._epoch, self._accepted = -1, [np.zeros(0, bool)] * len(rows)
        self._found: dict[int, Individuals] = {}

    def own(self, items: list[Any]) -> list[Any]:
        return [items[row] for row in self.rows]

    def open(self, states: list[State] | None) -> None:
        self.device.open(states and self.own(states))
        if states:
            boxes = [Outbox.restore(state) for state in self.own(states)]
            self._epoch, self._accepted = boxes[0].epoch, [box.accepted for box in boxes]
            self._found = {i: box.found for i, box in enumerate(boxes) if len(box.found.origins)}

    def take(self, tasks: list[Task]) -> None:
        self._tasks = tasks = self.own(tasks)
        self._limits = np.array([(task.generation, task.evaluations, task.hits) for task in tasks])
        if tasks[0].epoch != self._epoch:
            given = {i: task.given for i, task in enumerate(tasks) if task.restart}
            if self._epoch < 0:  # New islands are already as a restart would leave them.
                given = {i: rows for i, rows in given.items() if rows is not None and len(rows)}
            if given:
                self.device.restart(given)
            self._epoch, self._found = tasks[0].epoch, {}
            self._accepted = self.device.admit([task.immigrants for task in tasks])

    def is_done(self) -> bool:
        return bool(is_done(self.device.tally.T, self._limits.T).all())

    def stride(self) -> None:
        left = self._limits[:, LAST_GENERATION] - self.device.tally[:, GENERATION]
        generations, started = max(1, min(self._stride, int(left.max()))), time.perf_counter()
        for i, hits in self.device.run(self._limits, generations).items():
            self._found[i] = Individuals.join([self._found[i], hits]) if i in self._found else hits
        rate = generations / (time.perf_counter() - started + 1e-7)
        self._stride = max(1, min(4 * self._stride, int(rate * STRIDE_SECONDS)))

    def reports(self) -> list[Report]:
        device, program = self.device, self.device.program
        outbox, emigrants, means, entropies = device.summarise()
        members = functools.cache(device.members)

        def standing(i: int, tally: list[int]) -> Standing:
            alive = min(device.size, tally[MEMBERS] + tally[CURSOR])
            return Standing(
                search=program.search.settings.type,
                tally=tally,
                converged=is_idle(tally),
                best=Score.of(outbox.scores[i, BEST]),
                mean=means.item(i),
                diversity=program.entropy.share(entropies.item(i), alive) if alive else math.nan,
                record_score=Score.of(outbox.scores[i, RECORD]),
                record=lambda: group_of(outbox, (i, [RECORD])),
                emigrants=lambda: group_of(outbox, (i, slice(EMIGRANTS, EMIGRANTS + emigrants[i]))),
                members=lambda: group_of(members(), (i, slice(alive))),
            )

        return [
            Report.on(self._tasks[i], standing(i, tally), self._accepted[i], self._found.get(i))
            for i, tally in enumerate(device.tally.tolist())
        ]

    def save(self) -> list[State]:
        arrays, nobody = self.device.save(), self.device.program.search.take([])
        return [
            {name: array[i] for name, array in arrays.items()}
            | Outbox(self._epoch, accepted, self._found.get(i, nobody)).save()
            | {"search": np.array([self.search])}
            for i, accepted in enumerate(self._accepted)
        ]


def _groups_of(blueprint: Blueprint, numbers: list[int]) -> list[_Group]:
    """No island changes its search here, since `auto` gives a GPU only one."""
    rows: dict[int, list[int]] = {}
    for row, number in enumerate(numbers):
        rows.setdefault(number % len(blueprint.searches), []).append(row)
    groups = [_Group(blueprint, search, own, numbers) for search, own in rows.items()]
    require_memory([group.device for group in groups])
    return groups


class GpuWorker(Worker):
    """It may be closed from another thread than its own, even in the middle of a call."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._groups: list[_Group] = []
        self._busy, self._closed = threading.Lock(), False

    @contextlib.contextmanager
    def _on_gpu(self) -> Iterator[None]:
        try:
            with self._busy, _explained():
                cuda.current_context()  # Each thread must take it up, before it makes a stream.
                yield
        finally:
            if self._closed:
                self.close()

    def close(self) -> None:
        """Free the GPU's memory; or if a call is under way, have that do so as it ends."""
        self._closed = True
        if self._busy.acquire(blocking=False):
            try:
                self._free_memory()
            finally:
                self._busy.release()

    def _free_memory(self) -> None:
        groups, self._groups = self._groups, []
        if groups:
            with contextlib.suppress(CudaAPIError):  # After a fault, every call repeats it.
                cuda.current_context()  # Freeing needs it too, and this may be another thread.
                for group in groups:
                    group.device.close()
                free_unused_memory()

    def host(self, numbers: list[int], states: list[State] | None) -> None:
        with self._on_gpu():
            self._free_memory()
            self._numbers, self._groups = numbers, _groups_of(self.blueprint, numbers)
            for group in self._groups:
                group.open(states)

    def advance(self, tasks: list[Task], seconds: float) -> tuple[list[Report], bool]:
        deadline = time.perf_counter() + seconds
        with self._on_gpu():
            for group in self._groups:
                group.take(tasks)
            while busy := [group for group in self._groups if not group.is_done()]:
                if time.perf_counter() >= deadline or self._closed:
                    break
                for group in busy:
                    group.stride()
                    if group.device.tally[:, FAILED].any():
                        self._fail(group, tasks)
            return self._in_order(_Group.reports), not busy

    def _fail(self, group: _Group, tasks: list[Task]) -> None:
        """A GPU keeps no exception, so make that child again on the CPU, which explains it."""
        i = int(group.device.tally[:, FAILED].argmax())
        row, state = group.rows[i], group.save()[i]
        generation = min(tasks[row].generation, int(group.device.tally[i, GENERATION]) + 1)
        for falls_back in True, False:  # Python has the traceback, but only a guard its reason.
            cpu = Worker(self.blueprint, self._compiler, falls_back)
            cpu.host([self._numbers[row]], [state])
            try:
                cpu.advance([tasks[row]._replace(generation=generation)], math.inf)
            except Unsure as reason:
                raise RunError(
                    f"on a GPU the problem's code would not give Python's answer: {reason}. "
                    f"Change that, or {ADVICE}"
                ) from None
        failure = "the problem's code raised an exception on the GPU, but not on the CPU"
        if group.device.kernels[group.device.program.searching].allocates:
            failure += (
                f"; the arrays that it makes may have outgrown a thread's "
                f"{heap_bytes(self.blueprint.problem):,} bytes, so put a Scratch in its data"
            )
        raise RunError(failure)

    def _in_order(self, method: Any) -> list[Any]:
        items = {
            row: item
            for group in self._groups
            for row, item in zip(group.rows, method(group), strict=True)
        }
        return [items[row] for row in range(len(items))]

    def rescue(self) -> None:
        """A launch cannot be looked into."""

    def save(self) -> list[State]:
        """The states are a CPU island's, so that the CPU can go on where a thread failed."""
        with self._on_gpu():
            return self._in_order(_Group.save)


def try_here(blueprint: Blueprint, islands: int) -> None:
    """Meet now, before Ray starts, what would stop a worker with this many islands."""
    with _explained():
        _groups_of(blueprint, [*range(islands)])
