import contextlib
import time
from collections.abc import Iterator


class Clock:
    """Search time. It leaves out start-up, compiling, and what the caller does between epochs."""

    def __init__(self, seconds: float) -> None:
        self._banked = seconds
        self._since: float | None = None

    @property
    def seconds(self) -> float:
        return self._banked + (0.0 if self._since is None else time.perf_counter() - self._since)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._since = time.perf_counter()
        try:
            yield
        finally:
            self._banked, self._since = self.seconds, None

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._banked -= time.perf_counter() - started
