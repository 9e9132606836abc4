"""From the input file to the output file."""

import contextlib
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gaisland.config import model
from gaisland.drilling import report, route
from gaisland.drilling.jobs import read_job
from gaisland.drilling.report import Drilled
from gaisland.drilling.searches import Searches
from gaisland.folder import writing_to
from gaisland.formats.text import LARGEST_NUMBER, FilePath
from islands.core.errors import InputError
from migration.store import files


def drill(
    file: FilePath,
    out: FilePath | None = None,
    *,
    seconds: float | None = None,
    metric: str = "euclidean",
    start: ArrayLike = (0.0, 0.0),
    seed: int | None = None,
    zeros: str | None = None,
    digits: str | None = None,
    overwrite: bool = False,
    islands: int | None = None,
    workers: int | None = None,
    executor: str | None = None,
    address: str | None = None,
    progress: Callable[[str], None] = lambda line: None,
) -> Drilled:
    """Reorder the holes of an Excellon file, or the rows of a CSV point list, for less travel.

    Nothing changes but the order, and the total travel never grows. Ctrl-C during a search
    writes the best order found so far.

    Args:
        out: the file to write. Without it, the travel is only reported.
        seconds: search time for all drills together. By default, a fixed amount of work.
        metric: euclidean, manhattan, or chebyshev for axes that move at the same time.
        start: where the machine stands at first, in the unit that the travel is reported in.
        zeros: LZ or TZ, the zeros that the file keeps, for a file that leaves this in doubt.
        digits: whole and decimal digits of numbers without a point, such as "2.4".
        overwrite: whether `out` may replace an existing file. It never replaces `file`.
        seed, islands, workers, executor, address: as in a config.
        progress: called now and then with a line that says how far the search has come.
    """
    metric, origin = str(metric).lower(), _point(start)
    if metric not in route.NORMS:
        raise InputError(f"metric: should be one of {', '.join(route.NORMS)} (got {metric!r})")
    seed = secrets.randbelow(10**9) if seed is None else seed
    keys = {"islands": islands, "workers": workers, "executor": executor, "address": address}
    config = {key: value for key, value in keys.items() if value is not None} | {"seed": seed}
    checked = model.check(config | {"stop": {"seconds": seconds}})
    job = read_job(file, zeros, digits)
    if out is not None:
        _check_output(Path(file), Path(out), overwrite)

    with contextlib.ExitStack() as stack:
        searches = Searches(job.stretches, metric, checked.stop.seconds, config, progress, stack)
        ways = searches.quick_search, searches.search, searches.short_of_time, searches.interrupt
        order = route.shortest_order(job.starts, job.ends, job.stretches, origin, metric, *ways)
    result = job.reordered(order.tolist())
    before, after = report.hops(job, origin, metric), report.hops(result, origin, metric)
    # A gain within rounding is no reason to change the file.
    if after.sum() >= before.sum() * (1 - 1e-12):
        result, after = job, before
    if out is not None:
        _write(Path(out), result.text.encoded(), overwrite)
    return Drilled(
        before=float(before.sum()),
        after=float(after.sum()),
        drills=report.per_drill(job, before, after),
        unit=job.unit,
        assumed_digits=job.assumed_digits,
        metric=metric,
        start=origin,
        seed=checked.seed,
        interrupted=searches.interrupted,
        out=None if out is None else Path(out),
        path_before=job.starts,
        path_after=result.starts,
    )


def _point(start: Any) -> route.Point:
    with contextlib.suppress(TypeError, ValueError):
        x, y = np.array(start, float).tolist()
        if abs(x) <= LARGEST_NUMBER and abs(y) <= LARGEST_NUMBER:
            return x, y
    raise InputError(f"start: should be two numbers, x and y (got {start!r})")


def _check_output(file: Path, out: Path, overwrite: bool) -> None:
    """Refuse now what would otherwise fail after the search."""
    with writing_to(out):
        if out.exists() and out.samefile(file):
            raise InputError(f"{out} is the input, which is never overwritten; choose another name")
        if out.exists() and not out.is_file():
            raise InputError(f"{out} is not a regular file; name the file to write")
        if os.path.lexists(out) and not overwrite:
            raise InputError(f"{out} already exists; choose another name, or give --overwrite")
        # Not `tempfile`, which on Windows tries name after name in a folder that refuses them all.
        trial = out.with_name(f".{secrets.token_hex(8)}.tmp")
        trial.touch(exist_ok=False)
        files.remove(trial)


def _write(out: Path, content: bytes, overwrite: bool) -> None:
    """A machine must never be given half a file, so it gets its name only when whole."""
    with writing_to(out), files.atomic(out) as file:
        file.write(content)
        file.flush()  # A full disk shows here, before the name is taken.
        out.touch(exist_ok=overwrite)  # A file of that name may have appeared during the search.
