"""Looks after the worker processes of a `ProcessExecutor`, and ends them when the driver goes.

It has a process of its own and runs none of the user's code, so no call can hold it up. It has no
threads either, so on Linux a new worker is a fork, and is ready within milliseconds.
"""

import contextlib
import io
import math
import multiprocessing
import os
import pickle
import signal
import sys
import time
from multiprocessing.connection import Connection, Listener, wait
from typing import Any

import psutil

from islands.core.errors import RunError
from migration.executors.base import Answer, MakeResident, TimedOut, WorkerLost
from migration.executors.janitor import end_trees
from migration.executors.serialization import Serialized, deserialize

POLL_SECONDS = 0.1  # A dead worker's pipe stays open if a process that it started has a copy.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class _Child:
    def __init__(
        self, make_resident: MakeResident, blueprint: Serialized, driver: Connection
    ) -> None:
        self.pipe, theirs = CONTEXT.Pipe()
        arguments = theirs, make_resident, blueprint, [driver, self.pipe]
        self.process = CONTEXT.Process(target=_serve, args=arguments)
        self.process.start()
        theirs.close()
        self.ready = False  # It is set once the problem has loaded, which no timeout covers.
        self.called_at = math.inf

    def end(self) -> None:
        """Kill it and all that it started, whether that has lost its parent or left its group."""
        if self.pipe.closed:
            return
        if self.process.is_alive():
            end_trees([psutil.Process(self.process.pid)])
        if os.name == "posix":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()
        self.pipe.close()
        self.called_at = math.inf

    def answer(self, worker: int, timeout: float) -> Answer | None:
        """Return how its call has ended, if it has."""
        alive, seconds = self.process.is_alive(), time.monotonic() - self.called_at
        try:
            while self.pipe.poll():
                if message := self.pipe.recv_bytes():
                    self.called_at = math.inf
                    return Answer(worker, message, seconds)
                self.ready, self.called_at, seconds = True, time.monotonic(), 0.0
        except (EOFError, OSError):
            self.process.join(1.0)
            alive = False
        if alive and not (self.ready and seconds > timeout):
            return None
        self.end()
        code = self.process.exitcode
        cause = f"status {code}" if code >= 0 else f"signal {signal.strsignal(-code)!r}"
        if not self.ready:
            return Answer(
                worker, RunError(f"a worker process could not start: it ended with {cause}")
            )
        loss = TimedOut() if alive else WorkerLost(f"it ended with {cause}", crashed=True)
        return Answer(worker, loss, seconds)


def _serve(
    pipe: Connection, make_resident: MakeResident, blueprint: Serialized, inherited: Any
) -> None:
    if os.name == "posix":
        os.setpgid(0, 0)
    for connection in inherited:
        connection.close()
    try:
        resident, failure = make_resident(deserialize(blueprint)), None
    except Exception as error:  # Unpickling runs arbitrary code.
        failure = RunError(f"a worker process cannot load the problem: {error!r}")
    pipe.send_bytes(b"")
    with contextlib.suppress(EOFError):
        while True:
            function, arguments = pickle.loads(pipe.recv_bytes())
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                value = failure or function(resident, *arguments)
            pipe.send_bytes(pickle.dumps((value, printed.getvalue()), 5))


def _supervise(driver: Connection, children: dict[int, _Child]) -> None:
    # Receiving `make_resident` imports its module here, once for all the forks.
    make_resident, blueprint, timeout, sys.argv = driver.recv()
    while True:
        busy = {worker: child for worker, child in children.items() if child.called_at < math.inf}
        starts = [child.called_at for child in busy.values() if child.ready]
        left = min(starts, default=math.inf) + timeout - time.monotonic()
        pipes = [driver, *(child.pipe for child in busy.values())]
        readable = wait(pipes, min(POLL_SECONDS, max(0.0, left)))
        for worker, child in busy.items():
            due = child.pipe in readable or left <= 0 or not child.process.is_alive()
            if due and (answer := child.answer(worker, timeout)):
                driver.send(answer)
        if driver in readable:
            if not (request := driver.recv()):
                return
            worker, call = request
            if worker in children and not children[worker].process.is_alive():
                children.pop(worker).end()
            if worker not in children:
                children[worker] = _Child(make_resident, blueprint, driver)
            with contextlib.suppress(OSError):  # The next look finds it dead.
                children[worker].pipe.send_bytes(call)
            children[worker].called_at = time.monotonic()


def main() -> None:
    """Read a key from standard input, print an address, and serve whoever connects with the key."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The driver saves first, and then says so.
    with Listener(authkey=sys.stdin.buffer.readline().strip()) as listener:
        print(listener.address, flush=True)
        driver = listener.accept()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    children: dict[int, _Child] = {}
    try:
        with contextlib.suppress(EOFError, OSError):
            _supervise(driver, children)
    finally:
        for child in children.values():
            child.end()
