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


def solve(
    problem: Source, *, out: Folder | None = None, progress: bool = False, **config: Any
) -> Result:
    """Run a Problem, a config file or a config dict to its end.

    Keywords are the config's keys. Nothing is written unless `out` names a new folder.
    `progress` shows a bar on standard error. Ctrl-C returns the best so far.
    """
    return _finish(request.to_start(problem, out, config), progress)


def resume(
    run: Folder, problem: Problem | None = None, *, progress: bool = False, **config: Any
) -> Result:
    """Continue the run in a folder. Give `problem` again if the run was started with one.

    `stop`, `snapshots`, `executor`, `workers`, `address` and `wait_seconds` may change. Budgets
    are totals.
    """
    return _finish(request.to_resume(Path(run), problem, config), progress)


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


def _finish(asked: Request, with_bar: bool) -> Result:
    with contextlib.ExitStack() as stack:
        bar = None
        session = Session(asked, stack, lambda progress: bar(progress) if bar else None)
        if with_bar:
            from gaisland.progress_bar import progress_bar

            bar = stack.enter_context(progress_bar(session.stop))
        with session.interruptible():
            while True:
                progress = session.step()
                if bar:
                    bar(progress)
                if progress.result:
                    return progress.result
