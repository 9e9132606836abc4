"""Ends a local Ray and removes its folder, once the driver says so or dies.

It is a script with a process of its own, so that it outlives a driver that is killed.
"""

import contextlib
import os
import shutil
import signal
import sys

import psutil


def end_trees(roots: list[psutil.Process]) -> None:
    """Kill these processes and their descendants."""
    doomed = []
    for root in roots:
        with contextlib.suppress(psutil.NoSuchProcess):
            root.suspend()  # Now it can start no more.
            doomed += [root, *root.children(recursive=True)]
    for process in doomed:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def _processes_of(folder: str, token: str) -> list[psutil.Process]:
    """Ray's processes are given the folder as an argument, and inherit the token."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            named = process.pid != os.getpid() and folder in " ".join(process.cmdline())
            if named and process.environ().get("RAY_AUTH_TOKEN") == token:
                found.append(process)
    return found


def main(folder: str) -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    sys.stdin.buffer.read(1)
    for _ in range(2):  # One may have been starting another.
        end_trees(_processes_of(folder, os.environ["RAY_AUTH_TOKEN"]))
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
