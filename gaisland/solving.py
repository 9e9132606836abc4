"""Running a problem from Python."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gaisland import request
from gaisland.request import Request, Source
from gaisland.results import Progress, Result
from gaisland.session import Session
from islands.problem import Problem

Folder = str | os.PathLike[str]


def solve(problem: Source, *, out: Folder | None = None, **config: Any) -> Result:
    """Run a Problem, a config file or a config dict to its end.

    Keywords are the config's keys. Nothing is written unless `out` names a new folder.
    Ctrl-C returns the best so far.
    """
    return _finish(request.to_start(problem, out, config))


def resume(run: Folder, problem: Problem | None = None, **config: Any) -> Result:
    """Continue the run in a folder. Give `problem` again if the run was started with one.

    `stop`, `snapshots`, `executor`, `workers`, `address` and `wait_seconds` may change. Budgets
    are totals.
    """
    return _finish(request.to_resume(Path(run), problem, config))


def evolve(problem: Source, *, out: Folder | None = None, **config: Any) -> Iterator[Progress]:
    """Run as `solve` does, yielding after each epoch. Leaving the loop saves and ends the run."""
    return _epochs(request.to_start(problem, out, config))


def _epochs(asked: Request) -> Iterator[Progress]:
    with contextlib.ExitStack() as stack:
        session = Session(asked, stack)
        while True:
            with session.interruptible():
                progress = session.step()
            if progress.result:
                break
            try:
                yield progress
            except GeneratorExit:
                if not sys.is_finalizing():  # By then the workers' threads have been stopped.
                    session.interrupt()
                    session.step()
                raise
    yield progress


def _finish(asked: Request) -> Result:
    with contextlib.ExitStack() as stack:
        session = Session(asked, stack)
        with session.interruptible():
            while not (result := session.step().result):
                pass
        return result
