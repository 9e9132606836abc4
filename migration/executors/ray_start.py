"""Starting or joining Ray. Every departure from Ray's defaults is here, with its reason."""

import contextlib
import logging
import os
import secrets
import socket
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import psutil

from islands.errors import RunError

CONNECT_SECONDS = 5
_QUIET = {"logging_level": logging.CRITICAL, "log_to_driver": False}


@contextlib.contextmanager
def session(address: str | None, cpus: int, gpus: int = 0) -> Iterator[None]:
    """Use the Ray that this process has, or join `address`, or start a local one."""
    import ray

    if ray.is_initialized():
        yield
        return
    with contextlib.ExitStack() as stack:
        # Under `uv run`, Ray would upload the working folder and rebuild the environment.
        stack.enter_context(
            patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        )
        # Ray would replace the caller's SIGTERM handler with an exit that saves nothing.
        stack.enter_context(patch("ray._private.utils.set_sigterm_handler"))
        # Ray prints its own account of a lost worker; we report the loss in one line.
        stack.enter_context(patch("ray._private.worker.listen_error_messages"))
        if address:
            stack.callback(ray.shutdown)
            _join(address)
        else:
            stack.enter_context(private_node())
            stack.callback(ray.shutdown)
            ray.init("local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False, **_QUIET)
        yield


@contextlib.contextmanager
def private_node() -> Iterator[None]:
    """Within this, Ray nodes listen on loopback, need a token, and contact no other host."""
    from ray._private.node import Node
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    environment = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name: use 127.0.0.1
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(
            32
        ),  # or Ray writes one to the home folder, and says so
    }
    kill_all = Node.kill_all_processes

    def end_now(node: Any, **options: Any) -> None:
        # Ray waits over a second for a graceful exit, and not at all for the workers.
        started = [info.process.pid for group in node.all_processes.values() for info in group]
        end_trees(started)
        kill_all(node, **options | {"check_alive": False, "allow_graceful": False})

    with (
        _variables(environment),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # The API server asks cloud metadata addresses even with usage statistics off.
        patch.object(Node, "start_api_server"),
        # Neither autoscaling nor log forwarding is used, and each slows the start.
        patch.object(Node, "start_monitor"),
        patch.object(Node, "start_log_monitor"),
        patch.object(Node, "kill_all_processes", end_now),
    ):
        AuthenticationTokenLoader.instance().reset_cache()
        try:
            yield
        finally:
            AuthenticationTokenLoader.instance().reset_cache()


@contextlib.contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    """Unlike `patch.dict`, this keeps whatever else the caller sets meanwhile."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def end_trees(pids: list[int]) -> None:
    """Kill these processes and their descendants."""
    doomed = []
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            root = psutil.Process(pid)
            root.suspend()  # so that it starts no more
            doomed += [*root.children(recursive=True), root]
    for process in doomed:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def _join(address: str) -> None:
    import ray

    if address not in ("auto", "local"):
        _knock(address)
    try:
        with patch("ray._private.ray_constants.NUM_REDIS_GET_RETRIES", 2):
            ray.init(address, **_QUIET)
    except ray.exceptions.AuthenticationError:
        raise RunError(
            f"the Ray cluster at {address} needs its token: put it in RAY_AUTH_TOKEN or "
            "~/.ray/auth_token, or set RAY_AUTH_MODE=disabled if the cluster has none"
        ) from None
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        cause = " ".join(str(error.__cause__ or error).split())[:400]
        raise RunError(f"cannot join the Ray cluster at {address}: {cause}") from None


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
