"""Waiting for code that cannot hear a signal."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")
POLL_SECONDS = 0.1  # On Windows, an endless wait ignores Ctrl-C.


def interruptibly(function: Callable[[], T], give_up: Callable[[], bool] = bool) -> T | None:
    """Call on another thread, so that Ctrl-C works meanwhile. Return None upon `give_up()`."""
    outcome: Future[T] = Future()

    def call() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    while wait([outcome], POLL_SECONDS).not_done:
        if give_up():
            return None
    return outcome.result()
