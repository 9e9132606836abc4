"""How far the machine travels with its drill raised, before and after."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from gaisland.drilling.jobs import Job
from gaisland.drilling.route import Point, distances


@dataclass(frozen=True)
class Travel:
    """One drill's share, which includes the way to its first hole."""

    drill: str
    diameter: str | None  # It is spelled as in the file.
    holes: int
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class Drilled:
    """What `drill` did. Printing it gives the command's table."""

    before: float
    after: float
    drills: list[Travel]
    unit: str  # It is mm, inch, or "file units" where the file states no scale.
    assumed_digits: str | None  # This number format was assumed, if the file states none.
    metric: str
    start: Point
    seed: int
    interrupted: bool
    out: Path | None
    path_before: np.ndarray = field(repr=False)  # Each row is the x and y at which a move begins.
    path_after: np.ndarray = field(repr=False)

    def to_json(self) -> str:
        values = {name: value for name, value in asdict(self).items() if "path_" not in name}
        return json.dumps(values, default=str)

    def __str__(self) -> str:
        holes = sum(row.holes for row in self.drills)
        lines = [f"{'Drill':<9} {'Size':>8} {'Holes':>9} {'Before':>15} {'After':>15} {'Saved':>7}"]
        for row in [*self.drills, Travel("Total", None, holes, self.before, self.after)]:
            saved = round(100 * (1 - row.after / row.before), 1) + 0.0 if row.before else 0.0
            lines.append(
                f"{row.drill:<9} {row.diameter or '':>8} {row.holes:>9,}"
                f" {row.before:>15,.2f} {row.after:>15,.2f} {saved:>6.1f}%"
            )
        lines.append(
            f"{self.metric.capitalize()} travel in {self.unit} on an open path from"
            f" ({self.start[0]:g}, {self.start[1]:g}); each drill starts where the last ended."
        )
        if any(round(row.after - row.before, 2) > 0 for row in self.drills):
            lines.append("A drill's share grows where that makes the total shorter.")
        if self.assumed_digits:
            lines.append(
                f"The file states no scale, so these figures assume --digits {self.assumed_digits}."
            )
        if self.interrupted:
            lines.append("Interrupted: this is the best order found so far.")
        lines.append(f"Seed {self.seed}." + (f" Saved in {self.out}" if self.out else ""))
        return "\n".join(lines)


@contextlib.contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """Yield what to call with each line of progress. Only a terminal shows it, beside a clock."""
    if not sys.stderr.isatty():
        yield lambda line: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Reading", total=None)
        yield lambda line: display.update(task, description=line)


def hops(job: Job, start: Point, metric: str) -> np.ndarray:
    """The travel that leads to each move."""
    return distances(job.starts, np.vstack([start, job.ends])[:-1], metric)


def per_drill(job: Job, before: np.ndarray, after: np.ndarray) -> list[Travel]:
    """Each drill's travel, in order of first use."""
    names, first, drill = np.unique(job.drills, return_index=True, return_inverse=True)
    holes, old, new = (np.bincount(drill, values) for values in (job.is_hole, before, after))
    return [
        Travel(
            str(names[i]), job.diameters.get(names[i]), int(holes[i]), *map(float, (old[i], new[i]))
        )
        for i in np.argsort(first)
    ]
