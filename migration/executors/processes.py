"""Workers in processes on this machine, so that a call can be ended, or crash alone."""

import contextlib
import json
import math
import os
import pickle
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Client
from typing import Any

from islands.core.errors import RunError
from migration.executors.base import Answer, Executor, MakeResident
from migration.executors.serialization import Serialized

# Our own packages come first while they load, since the user's folder may hold an `islands`.
_START = """import json, sys
ours, theirs = json.loads(sys.argv[1])
sys.path[:] = [ours, *theirs]
from migration.executors.supervisor import main
del sys.path[0]
main()"""


class ProcessExecutor(Executor):
    """A worker that crashes or passes `timeout` is answered for, and then replaced."""

    name = "processes"

    def __init__(
        self, make: MakeResident, blueprint: Serialized, workers: int, timeout: float | None
    ) -> None:
        super().__init__()
        self.workers = dict.fromkeys(range(workers), "")
        ours = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        # They are shared out, or each worker's libraries would take them all.
        cpus = os.cpu_count() or 1
        paths, key = json.dumps([ours, list(map(str, sys.path))]), secrets.token_hex(32).encode()
        self._supervisor = process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OMP_NUM_THREADS": str(max(1, cpus // workers))} | dict(os.environ),
            start_new_session=True,  # Ctrl-C is the driver's to handle.
        )
        assert process.stdin and process.stdout
        try:
            with process.stdin, process.stdout:
                process.stdin.write(key + b"\n")
                process.stdin.flush()
                self._pipe = Client(process.stdout.readline().decode().strip(), authkey=key)
            self._pipe.send((make, blueprint, timeout or math.inf, sys.argv))
        except BaseException as error:
            process.kill()
            process.wait()
            if isinstance(error, OSError):
                raise RunError(f"cannot start worker processes: {error}") from None
            raise
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        with contextlib.suppress(OSError):  # The listener reports it.
            self._pipe.send((worker, pickle.dumps((function, arguments), 5)))

    def submit_aside(self, worker: int, function: Callable[..., Any], *arguments: Any) -> None:
        raise NotImplementedError("a worker process has one thread")

    def _listen(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                answer = self._pipe.recv()
                if isinstance(answer.value, bytes):
                    value, printed = pickle.loads(answer.value)
                    answer = answer._replace(value=value)
                    print(printed, end="")
                self._answers.put(answer)
        for worker in self.workers:
            self._answers.put(Answer(worker, RunError("the worker processes were ended")))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._pipe.send(None)
        self._supervisor.wait()
        self._listener.join()
        self._pipe.close()
