"""What every executor offers: numbered workers, each of which takes one call at a time."""

import queue
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

from islands.core.errors import RunError
from islands.core.waiting import POLL_SECONDS
from islands.island import Blueprint


class Resident(Protocol):
    """The object that a worker holds, and that every call gets as its first argument."""

    def work_ahead(self, unneeded: Callable[[], bool]) -> None:
        """Use the time between two calls, for as long as `unneeded()`."""

    def close(self) -> None: ...


#: Makes a resident, on the worker. Like the functions that are called, it travels by name.
MakeResident = Callable[[Blueprint], Resident]


class WorkerLost(Exception):
    """A worker has gone. It `crashed` if its process died while its node lived on."""

    def __init__(self, message: str, crashed: bool = False) -> None:
        super().__init__(message)
        self.crashed = crashed


class TimedOut(Exception):
    """A call was ended for taking too long."""


class NoWorker(RunError):
    """The cluster gave no worker within `wait_seconds`."""


class Answer(NamedTuple):
    worker: int
    value: Any  # This is what the call returned or raised, or a WorkerLost.
    busy_seconds: float = 0.0  # These include the time spent working ahead before the call.


class Executor(ABC):
    name: ClassVar[str]
    #: Whether workers may come and go.
    elastic: ClassVar[bool] = False

    def __init__(self) -> None:
        #: The node of each worker that takes calls. Only `refresh` and `dismiss` change it.
        self.workers: dict[int, str] = {}
        #: The nodes that are about to go. Their workers still answer.
        self.draining: frozenset[str] = frozenset()
        self._answers = queue.SimpleQueue[Answer]()

    @abstractmethod
    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        """Start `function(resident, *arguments)`. It leads to exactly one answer."""

    @abstractmethod
    def submit_aside(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        """Like `submit`, on a second thread of the worker, for when its first is stuck."""

    def next_answer(self, seconds: float = POLL_SECONDS) -> Answer | None:
        """Wait a moment for an answer."""
        try:
            return self._answers.get(timeout=seconds)
        except queue.Empty:
            return None

    def refresh(self) -> None:  # noqa: B027
        """Take note of workers that have come or gone, and ask for those that are missing."""

    def wait_for_workers(self, give_up: Callable[[], bool]) -> None:  # noqa: B027
        """Return once there is a worker on a node that stays, or `give_up()`."""

    def dismiss(self, worker: int) -> None:
        """End a worker at once. An elastic executor asks for another."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None: ...
