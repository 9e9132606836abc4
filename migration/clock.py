"""Search time, and the limits that it sets. A clock decides where a run pauses, and no more."""

import contextlib
import math
import time
from collections.abc import Iterator


class Clock:
    """It leaves out start-up, compiling, waiting for a cluster, and the caller's own time."""

    def __init__(self, seconds: float, limit: float | None) -> None:
        self._banked, self._limit = seconds, limit or math.inf
        self._since: float | None = None
        #: The search time at which workers should next come to a halt, even within an epoch.
        self.pause_at = seconds
        # It is set once a call has finished, though no island may know of it.
        self.has_result = False
        self.interrupted_at = math.inf  # It goes by `time.perf_counter`.

    @property
    def seconds(self) -> float:
        return self._banked + (0.0 if self._since is None else time.perf_counter() - self._since)

    @property
    def interrupted(self) -> bool:
        return self.interrupted_at < math.inf

    def limit_to(self, limit: float | None) -> None:
        self._limit = limit or math.inf

    @property
    def overdue(self) -> float:
        """The seconds by which the search has passed its limit."""
        return max(0.0, self.seconds - self._limit)

    def interrupt(self) -> None:
        """Safe in a signal handler."""
        self.interrupted_at = min(self.interrupted_at, time.perf_counter())

    def reason_to_stop(self, evaluated: bool) -> str | None:
        if self.interrupted:
            return "interrupted"
        return "seconds" if self._left(evaluated) <= 0 else None

    def until_pause(self, evaluated: bool) -> float:
        if self.interrupted:
            return 0.0
        return max(0.0, min(self.pause_at - self.seconds, self._left(evaluated)))

    def _left(self, evaluated: bool) -> float:
        left = self._limit - self.seconds
        # A run goes on past its limit until it has something to return.
        return left if left > 0 or evaluated or self.has_result else 1e-3

    @contextlib.contextmanager
    def running(self, on: bool = True) -> Iterator[None]:
        was_on = self._since is not None
        self._switch(on)
        try:
            yield
        finally:
            self._switch(was_on)

    def paused(self) -> contextlib.AbstractContextManager[None]:
        return self.running(on=False)

    def _switch(self, on: bool) -> None:
        self._banked, self._since = self.seconds, time.perf_counter() if on else None
