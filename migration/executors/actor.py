"""What runs inside a Ray actor."""

import contextlib
import functools
import hashlib
import importlib.metadata
import io
import pickle
import threading
import time
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from islands.core.errors import InputError, RunError
from migration.executors.base import Resident
from migration.executors.serialization import Serialized, deserialize


@functools.cache
def versions() -> dict[str, str]:
    """Return what must be equal on every node for a seed to repeat. Ray checks its own."""
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    files = [file for name in ("islands", "migration") for file in (root / name).rglob("*.py")]
    for file in sorted(files, key=Path.as_posix):
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))  # Git may change line ends.
    libraries = {name: importlib.metadata.version(name) for name in ("Numba", "NumPy")}
    return {"gaisland": digest.hexdigest()[:12]} | libraries


def actor_class() -> type:
    """Defined in here so that it travels by value: it must run before any import of ours."""

    class IslandWorker:
        def __init__(self) -> None:
            import signal

            # Ray's handler takes its time on another thread, while the call that raised the signal
            # goes on and answers. The crash would then be laid to the next call.
            for name in "SIGSEGV", "SIGABRT", "SIGFPE", "SIGILL":
                signal.signal(getattr(signal, name), signal.SIG_DFL)

        def load(self, expected: dict[str, str], path: list[str], packed: Any) -> Any:
            """Return the node's id once ready, or else a complaint, as an exception."""
            import importlib.util
            import os
            import socket
            import sys

            import ray

            node = f"the Ray node {socket.gethostname()}"
            sys.path += [folder for folder in path if folder not in sys.path]
            spec = importlib.util.find_spec("gaisland")
            if spec is None or spec.origin is None:
                return RuntimeError(f"gaisland is not installed on {node}")
            # Ray puts the user's folder first, and it may hold a `migration` or an `islands`.
            sys.path.insert(0, os.path.dirname(os.path.dirname(spec.origin)))
            try:
                try:
                    from migration.executors.actor import Server, versions

                    found = versions()
                except ImportError:  # Another release may keep them elsewhere.
                    found = {}
                for name, version in expected.items():
                    if found.get(name) != version:
                        return RuntimeError(
                            f"{node} has another version of {name} ({found.get(name, 'unknown')}, "
                            f"not {version}); install the same one"
                        )
                self.server = Server(*packed)
            except Exception as error:
                return RuntimeError(f"{node} cannot load the problem: {error!r}")
            finally:
                del sys.path[0]
            return ray.get_runtime_context().get_node_id()

        def call(self, call: bytes) -> bytes:
            return self.server.call(call)

        def call_aside(self, call: bytes) -> bytes:
            return self.server.call_aside(call)

    return IslandWorker


class Server:
    """Answers calls with (value, busy seconds, what was printed), and works ahead between them."""

    def __init__(self, make_resident: bytes, *blueprint: Any) -> None:
        self._resident: Resident = pickle.loads(make_resident)(deserialize(Serialized(*blueprint)))
        self._background, self._idle = ThreadPoolExecutor(1), threading.Event()
        self._ahead: Future[float] | None = None

    def call(self, call: bytes) -> bytes:
        self._idle.clear()
        ahead = self._ahead.result() if self._ahead else 0.0
        started = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            value = self._value(call)
        reply = pickle.dumps((value, ahead + time.perf_counter() - started, printed.getvalue()), 5)
        self._idle.set()
        self._ahead = self._background.submit(self._work_ahead)
        return reply

    def call_aside(self, call: bytes) -> bytes:
        return pickle.dumps((self._value(call), 0.0, ""), 5)

    def _value(self, call: bytes) -> Any:
        try:
            function, arguments = pickle.loads(call)
            return function(self._resident, *arguments)
        except (InputError, RunError) as error:
            return error
        except Exception:
            return RunError(f"a Ray worker failed:\n{traceback.format_exc()}")

    def _work_ahead(self) -> float:
        started = time.perf_counter()
        self._resident.work_ahead(self._idle.is_set)
        return time.perf_counter() - started
