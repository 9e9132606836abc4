"""Starting or joining Ray. Every departure from Ray's defaults is here, with its reason."""

import contextlib
import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from unittest.mock import patch
from urllib.parse import urlsplit

from islands.core.errors import RunError
from migration.executors import janitor

CONNECT_SECONDS = 5
_QUIET = {"logging_level": logging.CRITICAL, "log_to_driver": False}


_ours = contextlib.ExitStack()  # It ends the Ray that we started or joined.
_sessions: list[None] = []
_lock = threading.RLock()


@contextlib.contextmanager
def session(address: str | None, cpus: int, gpus: int = 0) -> Iterator[None]:
    """Use the Ray that this process has, or join `address`, or start a local one.

    It lasts until the last session ends: a call to an ended Ray starts one with Ray's defaults.
    """
    import ray

    with _lock:
        if not ray.is_initialized():
            _ours.enter_context(_connected(address, cpus, gpus))
        _sessions.append(None)
    try:
        yield
    finally:
        with _lock:
            _sessions.pop()
            if not _sessions:
                _ours.close()


@contextlib.contextmanager
def _connected(address: str | None, cpus: int, gpus: int) -> Iterator[None]:
    import ray

    with contextlib.ExitStack() as stack:
        try:
            # Under `uv run`, Ray would upload the working folder and rebuild the environment.
            stack.enter_context(
                patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
            )
            # Ray would replace the caller's SIGTERM handler with an exit that saves nothing.
            stack.enter_context(patch("ray._private.utils.set_sigterm_handler"))
            # Ray prints its own account of a lost worker; we report the loss in one line.
            stack.enter_context(patch("ray._private.worker.listen_error_messages"))
            # Some releases hide the GPUs from a fitness, and warn that later ones will not.
            stack.enter_context(_variables({"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}))
            if address:
                stack.callback(ray.shutdown)
                _join(address)
            else:
                folder = stack.enter_context(private_nodes())
                stack.callback(ray.shutdown)
                _start(cpus, gpus, folder)
        except (AttributeError, ImportError) as error:  # Ray has renamed one of its internals.
            raise RunError(
                f"this gaisland cannot use Ray {ray.__version__} ({error}); "
                "install gaisland again to get a Ray that it can, or use executor: threads"
            ) from None
        yield


@contextlib.contextmanager
def private_nodes() -> Iterator[str]:
    """Within this, Ray nodes listen on loopback, need a token, and contact no other host.

    It yields a folder for them. They and it are gone afterwards, even if this process is killed.
    """
    from ray._private.node import Node

    environment = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this makes Ray use 127.0.0.1.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # Otherwise Ray writes one to the home folder.
    }
    with (
        _variables(environment),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # The API server asks cloud metadata addresses even with usage statistics off.
        patch.object(Node, "start_api_server"),
    ):
        # Sockets go in the folder, and the usual one on macOS makes their paths too long.
        usual = "/tmp" if sys.platform == "darwin" else tempfile.gettempdir()
        folder = os.path.join(os.environ.get("RAY_TMPDIR", usual), f"ray-{secrets.token_hex(4)}")
        line = [sys.executable, "-P", janitor.__file__, folder]
        process = subprocess.Popen(line, stdin=subprocess.PIPE, start_new_session=True)
        try:
            yield folder
        finally:
            process.communicate(b"\n")


@contextlib.contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    """Unlike `patch.dict`, this keeps whatever else the caller sets meanwhile."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    try:
        os.environ.update(values)
        _reread_variables()
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
        _reread_variables()


def _reread_variables() -> None:
    """Ray's core keeps the RAY_AUTH_MODE that it saw on import, and the first token it saw."""
    import ray

    ray._config.initialize("")
    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()


def _start(cpus: int, gpus: int, folder: str) -> None:
    """Start a node as `ray start` does, and join it.

    Given that task, `ray.init` would on macOS take this process out of its process group, where a
    shell script's or make's Ctrl-C no longer reaches it.
    """
    import ray
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    parameters = RayParams(
        num_cpus=cpus,
        num_gpus=gpus,
        temp_dir=folder,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,  # The monitor is the autoscaler.
    )
    try:
        os.makedirs(folder, 0o700)
        node = Node(parameters, head=True, shutdown_at_exit=False, spawn_reaper=False)
        ray.init(node.address, _temp_dir=folder, **_QUIET)
    except Exception as error:  # A slow start is a bare Exception.
        raise RunError(
            f"cannot start Ray: {_cause(error):.400}; executor: threads needs no Ray"
        ) from None


def _cause(error: Exception) -> str:
    inner = error.__cause__ or (error if str(error) else error.__context__)
    return " ".join(str(inner).split())


def _join(address: str) -> None:
    import ray

    if address not in ("auto", "local"):
        _knock(address)
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        if "AuthenticationError" in f"{error!r} {_cause(error)}":  # Some releases only quote it.
            raise RunError(
                f"the Ray cluster at {address} needs its token: put it in RAY_AUTH_TOKEN or "
                "~/.ray/auth_token and set RAY_AUTH_MODE=token, or =disabled if it has none"
            ) from None
        raise RunError(f"cannot join the Ray cluster at {address}: {_cause(error):.400}") from None


def _speaks_grpc(connection: socket.socket) -> bool:
    """An HTTP/2 server answers the preface with a SETTINGS frame, whose type is 4."""
    connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
    with contextlib.suppress(TimeoutError):
        return connection.recv(9)[3:4] == b"\x04"
    return False


def _knock(address: str) -> None:
    """Ray retries an unreachable address for minutes."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        if not url.hostname or not url.port:
            raise ValueError("it should be HOST:PORT")
        with socket.create_connection((url.hostname, url.port), CONNECT_SECONDS) as connection:
            if not os.environ.get("RAY_USE_TLS") and not _speaks_grpc(connection):
                raise ValueError("something listens there, but not a Ray head (usually port 6379)")
    except (OSError, ValueError) as error:
        raise RunError(f"cannot reach a Ray cluster at {address}: {error}") from None
