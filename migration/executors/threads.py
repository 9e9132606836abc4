"""Workers on threads of this process. Compiled code releases the GIL, so they run in parallel."""

import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any

from migration.executors.base import Answer, Executor, Resident

Job = tuple[Callable[..., Any], tuple[Any, ...]]


class ThreadExecutor(Executor):
    """Even one worker has its own thread, since compiled code cannot hear Ctrl-C."""

    name = "threads"

    def __init__(self, residents: Sequence[Resident]) -> None:
        super().__init__()
        self._residents = residents
        self._inboxes = [queue.SimpleQueue[Job | None]() for _ in residents]
        self.workers = dict.fromkeys(range(len(residents)), "")
        for worker, (resident, inbox) in enumerate(zip(residents, self._inboxes, strict=True)):
            # Daemons, because Ctrl-C must not wait for a fitness that takes minutes.
            threading.Thread(
                target=self._serve, args=(worker, resident, inbox), daemon=True
            ).start()

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        self._inboxes[worker].put((function, arguments))

    def submit_aside(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        self._answer(worker, self._residents[worker], (function, arguments))

    def close(self) -> None:
        for inbox, resident in zip(self._inboxes, self._residents, strict=True):
            inbox.put(None)
            resident.close()
        self._inboxes, self._residents = [], []

    def _serve(
        self, worker: int, resident: Resident, inbox: "queue.SimpleQueue[Job | None]"
    ) -> None:
        while call := inbox.get():
            self._answer(worker, resident, call)
            resident.work_ahead(inbox.empty)

    def _answer(self, worker: int, resident: Resident, call: Job) -> None:
        function, arguments = call
        try:
            value = function(resident, *arguments)
        except Exception as error:
            value = error
        self._answers.put(Answer(worker, value))
