"""The `gaisland` command. It parses, calls gaisland and prints; imports wait until needed."""

import contextlib
import itertools
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from islands.core.errors import InputError, RunError

if TYPE_CHECKING:
    from gaisland.request import Request

FAILED, BAD_INPUT, FELL_SHORT, INTERRUPTED = 1, 2, 3, 130
PATH = click.Path(path_type=Path)


class Commands(click.Group):
    """Turns the errors that users are meant to read into a message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, RunError, MemoryError) as error:
            click.echo(f"Error: {error or 'out of memory'}", err=True)
            sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gaisland")
def main() -> None:
    """An island-model genetic solver.

    Exit status: 0 done, 1 failed, 2 bad input, 3 short of the target or infeasible,
    130 interrupted.
    """


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


executor_options = options(
    click.option("--workers", type=int, help="Threads or Ray actors. Default: one per CPU."),
    click.option("--executor", type=click.Choice(["auto", "ray", "threads"], case_sensitive=False)),
    click.option("--address", metavar="HOST:PORT", help="A Ray cluster to join."),
)
search_options = options(
    click.option("--seed", type=int, help="Repeats a run. Default: drawn, and recorded."),
    click.option("--islands", type=int, help="Default: one per CPU, at least 4."),
    executor_options,
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print only the result, as JSON."
)
within_option = click.option(
    "--within", type=float, help="How much worse than the best still counts as near-best."
)
run_options = options(
    search_options,
    click.option("--use-gpu", is_flag=True, default=None, help="Run whole generations on a GPU."),
    click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="Any config key, such as stop.seconds=10.",
    ),
    json_option,
)


@main.command()
@click.argument("config", type=PATH)
@click.option("--out", type=PATH, help="A new folder for the run. Default: runs/<config name>.")
@run_options
def run(config: Path, out: Path | None, as_json: bool, **given: Any) -> None:
    """Solve the problem in a YAML config."""
    from gaisland import request

    names = itertools.chain([config.stem], (f"{config.stem}-{n}" for n in itertools.count(2)))
    out = out or next(path for name in names if not (path := Path("runs", name)).exists())
    _execute(lambda: request.to_start(config, out, _config_keys(**given)), as_json)


@main.command()
@click.argument("folder", metavar="RUN", type=PATH)
@run_options
def resume(folder: Path, as_json: bool, **given: Any) -> None:
    """Continue a run exactly where it stopped.

    A budget given with --set is a total, and replaces the old ones.
    """
    from gaisland import request

    _execute(lambda: request.to_resume(folder, None, _config_keys(**given)), as_json)


@main.command()
@click.argument("folder", metavar="RUN", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@within_option
def show(folder: Path, within: float | None, as_json: bool) -> None:
    """Print a run's result, the state of its islands, and findings. It may still be running."""
    from gaisland.analysis.run import load
    from gaisland.analysis.summary import Summary

    summary = Summary(load(folder), within)
    click.echo(summary.to_json() if as_json else summary.to_text())


@main.command()
@click.argument("folders", metavar="RUN...", type=PATH, nargs=-1, required=True)
@click.option("--kind", default="overview", metavar="KIND", help="Default: overview.")
@click.option("--epoch", type=int, help="Draw this snapshot's best; -1 is the last snapshot.")
@click.option("--against", metavar="AXIS", help="For curves: epoch, evaluations or seconds.")
@click.option("--parameters", metavar="NAME,...", help="Draw only these parameters.")
@within_option
@click.option("--objective", metavar="NAME", help="The one to draw against the parameters.")
@click.option("--by", metavar="KEY,...", help="Group several runs by these config keys.")
@click.option("-o", "--out", type=PATH, metavar="FILE", help="PNG or SVG. Default: RUN-KIND.png.")
def plot(folders: tuple[Path, ...], kind: str, out: Path | None, **given: Any) -> None:
    """Draw a run, or several as the median and the quartiles of each setting.

    It replaces an earlier plot, but no other file.

    \b
    KIND, for any run:  overview, learning, diversity, migration, ancestry
    for your problem:   parameters, ranges, correlations, failures, constraints
    for a front:        front, finders, growth, stages
    for queens:         board, attacks, heatmap
    for a magic square: square
    for a tour or path: tour
    for several runs:   learning, diversity, growth
    """
    from gaisland.analysis.comparison import are_several
    from gaisland.analysis.plots import save_plot

    for key in "parameters", "by":
        given[key] = given[key] and [name.strip() for name in given[key].split(",")]
    runs: Any = folders if len(folders) > 1 else folders[0]
    out = out or Path(f"{'runs' if are_several(runs) else runs.resolve().name}-{kind.lower()}.png")
    click.echo(f"Wrote {save_plot(runs, kind.lower(), out, **given)}")


@main.command()
@click.argument("folder", metavar="RUN", type=PATH)
@within_option
@click.option("-o", "--out", type=PATH, metavar="FILE", help="An HTML file. Default: RUN.html.")
def report(folder: Path, within: float | None, out: Path | None) -> None:
    """Write a run's result, findings, plots and config as one self-contained page.

    It replaces an earlier report, but no other file.
    """
    from gaisland.analysis.report import report

    out = out or Path(f"{folder.resolve().name}.html")
    click.echo(f"Wrote {report(folder, out, within=within)}")


@main.command()
@click.argument("folder", metavar="RUN", type=PATH)
@click.option("--knee", is_flag=True, help="Only the point at which the front bulges most.")
@click.option("--weights", metavar="NAME=W,...", help="Only the best point by these weights.")
@click.option("--points", type=int, help="Only this many, which stand for the rest.")
@click.option("-o", "--out", type=PATH, metavar="FILE", help="A new file. Default: print it.")
def front(folder: Path, out: Path | None, **choice: Any) -> None:
    """Give the front of a run with several objectives, or a choice from it, as CSV."""
    from gaisland.analysis import fronts

    table = fronts.chosen(folder, **choice)
    click.echo(f"Wrote {fronts.save(table, out)}\n" if out else table.to_csv(), nl=False)


@main.command()
@click.argument("file", type=PATH)
@click.option("-o", "--out", type=PATH, required=True, metavar="FILE", help="The file to write.")
@click.option("--overwrite", is_flag=True, help="Replace an existing output, but never the input.")
@click.option("--seconds", type=float, help="Search time for all drills. Default: up to about 10.")
@click.option(
    "--metric",
    type=click.Choice(["euclidean", "manhattan", "chebyshev"], case_sensitive=False),
    default="euclidean",
    help="Default: euclidean. Take chebyshev if the axes move at the same time.",
)
@click.option("--start", default="0,0", metavar="X,Y", help="Where the path begins. Default: 0,0.")
@click.option("--zeros", metavar="LZ|TZ", help="The zeros that the file keeps, if in doubt.")
@click.option("--digits", metavar="W.D", help="Whole and decimal digits, such as 2.4, if in doubt.")
@search_options
@json_option
def drill(file: Path, out: Path, start: str, as_json: bool, **given: Any) -> None:
    """Reorder the holes of an Excellon FILE, or the rows of a CSV point list, for less travel.

    Nothing changes but the order, and the total travel never grows.
    """
    from gaisland.drilling import drill
    from gaisland.drilling.report import showing_progress

    signal.signal(signal.SIGTERM, _as_ctrl_c)
    with showing_progress() as show:
        result = drill(file, out, start=start.split(","), progress=show, **given)
    click.echo(result.to_json() if as_json else str(result))
    sys.exit(INTERRUPTED if result.interrupted else 0)


@main.command()
@click.argument("folder", type=PATH, default="configs")
def samples(folder: Path) -> None:
    """Copy the sample configs into a new FOLDER (default: configs)."""
    from gaisland.samples import copy_samples

    click.echo("\n".join(map(str, copy_samples(folder))))


def _config_keys(assignments: tuple[str, ...], **named: Any) -> dict[str, Any]:
    from gaisland.config.reading import parse_assignment
    from islands.core.settings import layered

    given = {key: value for key, value in named.items() if value is not None}
    return layered(*map(parse_assignment, assignments), given)


def _as_ctrl_c(number: int, frame: Any) -> None:
    handler = signal.getsignal(signal.SIGINT)  # A shell has its background jobs ignore it.
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def _execute(ask: "Callable[[], Request]", as_json: bool) -> None:
    from gaisland import terminal
    from gaisland.session import Session

    signal.signal(signal.SIGTERM, _as_ctrl_c)
    with contextlib.ExitStack() as stack:
        if as_json:  # The user's own code may print.
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        request = ask()
        show = stack.enter_context(terminal.showing_progress())
        session = Session(request, stack, show)
        with session.interruptible():
            result = None
            while result is None:
                show(progress := session.step())
                result = progress.result
    click.echo(result.to_json() if as_json else terminal.summary(result))
    if result.stopped_by == "interrupted":
        click.echo(f"Continue with: gaisland resume {result.run_dir}", err=True)
        sys.exit(INTERRUPTED)
    sys.exit(FELL_SHORT if result.solved is False or not result.feasible else 0)
