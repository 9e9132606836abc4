"""Workers on threads of this process. Compiled code releases the GIL, so they run in parallel."""

import queue
import threading
from typing import Any

from migration.executors.pool import Pool, Reply
from migration.worker import Worker

Call = tuple[str, tuple[Any, ...], Reply]


class ThreadPool(Pool):
    """With `inline`, the one worker runs on the calling thread, which saves two hand-overs."""

    name = "threads"

    def __init__(self, islands: int, workers: list[Worker], inline: bool = False) -> None:
        super().__init__(islands)
        self._workers = workers
        self._inboxes = [] if inline else [queue.SimpleQueue[Call | None]() for _ in workers]
        for worker, inbox in zip(workers, self._inboxes, strict=False):
            # Daemons, because Ctrl-C must not wait for a fitness that takes minutes.
            threading.Thread(target=_serve, args=(worker, inbox), daemon=True).start()

    @property
    def size(self) -> int:
        return len(self._workers)

    def submit(self, worker: int, method: str, arguments: tuple[Any, ...], reply: Reply) -> None:
        if self._inboxes:
            self._inboxes[worker].put((method, arguments, reply))
        else:
            _answer(self._workers[worker], method, arguments, reply)

    def close(self) -> None:
        for inbox in self._inboxes:
            inbox.put(None)


def _serve(worker: Worker, inbox: "queue.SimpleQueue[Call | None]") -> None:
    while call := inbox.get():
        _answer(worker, *call)
        worker.work_ahead(inbox.empty)


def _answer(worker: Worker, method: str, arguments: tuple[Any, ...], reply: Reply) -> None:
    try:
        answer = getattr(worker, method)(*arguments)
    except Exception as error:
        answer = error
    reply(answer)
