"""A run as a person watches it: progress on standard error, the result on standard output."""

import collections
import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from gaisland import catalog, front_text
from gaisland.results import Progress, Result

if TYPE_CHECKING:
    from rich.console import RenderableType

SHOWN_ISLANDS = 16
SHOWN_CONSTRAINTS = 20
SHOWN_GENES = 200


def number(value: float) -> str:
    return f"{value + 0.0:,.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:,.8g}"


def give_or_take(error: float | None) -> str:
    """Say how sure a noisy best is."""
    return "" if error is None or math.isnan(error) else f" (standard error {error:.2g})"


def status(progress: Progress) -> str:
    rate = progress.evaluations / max(progress.seconds, 1e-9)
    return (
        f"{progress.seconds:.1f} s  generation {progress.generation:,}  {standing(progress)}  "
        f"{progress.evaluations:,} evaluations  {rate:,.{0 if rate > 99 else 1}f}/s"
    )


def standing(progress: Progress) -> str:
    """Return the best so far, in words."""
    if figures := progress.front_figures:
        if not figures["size"]:
            return f"no front yet (least violation {number(progress.violation)})"
        return "  ".join([front_text.headline(figures), *front_text.ranges(figures)])
    if math.isnan(progress.best):
        return "best none yet"
    violation = "" if progress.feasible else f" (violation {number(progress.violation)})"
    return f"best {number(progress.best)}{violation}"


@contextlib.contextmanager
def showing_progress() -> Iterator[Callable[[Progress], None]]:
    """Yield what to call with each step: a live table on a terminal, plain lines otherwise."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich.console import Console
    from rich.live import Live

    latest = collections.deque[Progress](maxlen=1)

    def draw() -> "RenderableType":
        return _table(latest[0]) if latest else ""

    with Live(get_renderable=draw, console=Console(stderr=True), refresh_per_second=5):
        yield latest.append


class _Lines:
    """Prints at widening intervals, so that a day's log stays short."""

    def __init__(self) -> None:
        self._due = 0.0

    def __call__(self, progress: Progress) -> None:
        if progress.evaluations and (progress.seconds >= self._due or progress.result):
            print(status(progress), file=sys.stderr, flush=True)
            self._due = progress.seconds + min(60.0, max(1.0, progress.seconds / 10))


def _table(progress: Progress) -> "RenderableType":
    from rich.console import Group
    from rich.markup import escape
    from rich.table import Column, Table

    first = f" {next(iter(progress.best))}" if isinstance(progress.best, dict) else ""
    names = "island", "generation", escape(f"best{first}"), escape(f"mean{first}"), "diversity"
    table = Table(*(Column(name, justify="right") for name in names), "", box=None)
    islands = progress.islands
    for i, island in enumerate(islands[:SHOWN_ISLANDS]):
        figures = number(island.best), f"{island.mean + 0.0:,.6g}", f"{island.diversity:.2f}"
        table.add_row(str(i), f"{island.generation:,}", *figures, "restarted" * island.restarted)
    more = [f"and {len(islands) - SHOWN_ISLANDS:,} more islands"] * (len(islands) > SHOWN_ISLANDS)
    return Group(escape(status(progress)), table, *more)


def summary(result: Result) -> str:
    verdict = {True: "Solved", False: "Target not reached", None: "Done"}[result.solved]
    endings = {"interrupted": "Interrupted", "error": "Failed", None: "So far"}
    verdict = endings.get(result.stopped_by, verdict)
    if result.solution is None:
        lines = ["Stopped before the first evaluation."]
    else:
        if not result.feasible:
            verdict = f"No feasible solution (least violation {number(result.violation)})"
        found = f", {len(result.solutions):,} distinct solutions" * (len(result.solutions) > 1)
        figures = result.front_figures
        best = best_in_words(figures, result.best)
        lines = [
            *front_text.introduction(figures, result.best),
            drawing(catalog.type_of(result.problem), result.solution),
            *catalog.remarks(result),
            *constraint_lines([each._asdict() for each in result.constraints]),
            f"{verdict}: {best}{give_or_take(result.best_error)}{found}, "
            f"after {result.generations:,} "
            f"generations and {result.evaluations:,} evaluations in {result.search_seconds:.3g} s",
        ]
    workers = f"{result.workers} worker{'s' * (result.workers > 1)}"
    if result.stopped_by:  # An Optimizer may not have stopped.
        where = f", {workers} on {result.executor}" * bool(result.workers)
        lines.append(f"Stopped by: {result.stopped_by}. Seed {result.seed}{where}.")
    return "\n".join(lines + [f"Saved in {result.run_dir}"] * bool(result.run_dir))


def best_in_words(figures: dict[str, Any] | None, best: Any) -> str:
    """`figures` describe the front, if there are several objectives."""
    if figures:
        return front_text.headline(figures) if figures["size"] else front_text.listed(best)
    return f"best {'infinite' if best is None else number(float(best))}"


def constraint_lines(constraints: list[dict[str, Any]]) -> list[str]:
    """Return a line for each constraint: the broken ones first, and then those that bind."""
    lines = []
    for each in sorted(constraints, key=lambda each: (each["met"], not each["binds"])):
        amount = (
            "an amount that is not finite"
            if each["amount"] is None
            else f"{abs(each['amount']):.6g}"
        )
        state = f"has a slack of {amount}" if each["met"] else f"is broken by {amount}"
        lines.append(f"{each['name']} {'binds' if each['binds'] else state}")
    more = len(lines) - SHOWN_CONSTRAINTS
    return lines[:SHOWN_CONSTRAINTS] + [f"and {more} more, all in result.json"] * (more > 0)


def drawing(kind: str, solution: Any) -> str:
    """Return a solution as this type of problem draws it, or else as a list."""
    return catalog.drawing(kind, solution) or _listed(solution)


def _listed(solution: Any) -> str:
    if isinstance(solution, dict):
        return "\n".join(
            f"{name}: {_listed(value) if isinstance(value, list | np.ndarray) else repr(value)}"
            for name, value in solution.items()
        )
    genes = solution[:SHOWN_GENES]
    rest = f" ... ({len(solution):,} genes; all are in result.json)" * (len(solution) > SHOWN_GENES)
    if any(isinstance(gene, str) for gene in genes):  # A name may have spaces of its own.
        return (
            ", ".join(repr(str(gene) if isinstance(gene, str) else gene) for gene in genes) + rest
        )
    shown = (f"{gene:.10g}" if isinstance(gene, float) else str(gene) for gene in genes)
    return " ".join(shown) + rest
