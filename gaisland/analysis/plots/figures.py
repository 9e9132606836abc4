"""Puts plots on figures, and figures into files."""

import io
import math
import os
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gaisland.analysis import comparison, output
from gaisland.analysis.comparison import Sources
from gaisland.analysis.plots import several
from gaisland.analysis.plots.fonts import fonts_for
from gaisland.analysis.plots.kinds import KINDS, OF_BUILT_INS, kinds_for, why_not
from gaisland.analysis.run import Source, load
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import CLOCKS
from gaisland.analysis.wording import printable
from gaisland.config.messages import one_of
from islands.core.errors import InputError

MAKER = "gaisland plot"
#: Each format has metadata that names the maker, and the bytes that it becomes in the file.
FORMATS = {
    "png": ({"Software": MAKER}, f"tEXtSoftware\0{MAKER}"),
    "svg": ({"Creator": MAKER, "Date": None}, f"<dc:title>{MAKER}</dc:title>"),
}
DOTS_PER_INCH = 150
WIDE, SQUARE, PANEL = (8.0, 5.0), (7.0, 7.0), (5.6, 4.5)
#: Each option of `plot` is for these plots.
OPTIONS = {
    "epoch": "plots of a solution",
    "against": "learning, diversity and growth",
    "within": "parameters, ranges and correlations",
    "parameters": "parameters, ranges, correlations and failures",
    "objective": "parameters",
    "by": "several runs",
}
#: Kinds get one of the overview's four places in this order.
OVERVIEW = (
    "front", "growth", "learning", "attacks", "square", "tour", "parameters", "ranges", "failures",
    "constraints", "correlations", "finders", "stages", "migration", "ancestry", "diversity",
)  # fmt: skip


def plot(run: Sources, kind: str = "overview", ax: Axes | None = None, **options: Any) -> Any:
    """Draw a plot on `ax`, or on a new pyplot figure, and return the axes.

    Args:
        run: a folder, a `Run` or a `Result`. Several, given as a list, a pattern or a dict of
            names, are drawn as the median and the quartiles of each setting.
        kind: the overview has several plots, and returns a list of their axes.
        epoch: for a plot of a solution, the snapshot whose best is drawn.
        against: for a curve, "epoch", "evaluations" or "seconds".
        parameters: the names of those to draw.
        within: how much worse than the best a solution may be, and still count as near-best.
        objective: of several, the one that is drawn against the parameters.
        by: the config keys that tell several runs' settings apart. By default, those that differ.
    """
    return _draw(run, kind, ax, None, options)


def overview(run: Source, figure: Figure | None = None, **options: Any) -> Figure:
    """Draw up to four plots of a run together, and return the figure."""
    options = _given(options)
    study = Study(load(run), **{name: options[name] for name in options.keys() - {"by"}})
    fitting = kinds_for(study) or ["learning"]
    kinds = [kind for kind in OVERVIEW if kind in fitting][:4] or fitting[:1]
    # The progress comes first, and a built-in problem's solution last.
    kinds.sort(key=lambda kind: (kind in OF_BUILT_INS, kind != "front", kind != "learning"))
    _check(options, {name for kind in kinds for name in KINDS[kind].options}, "this overview")
    rows, columns = (2, 2) if len(kinds) == 4 else (1, len(kinds))
    figure = _prepared(figure, _title(study), (columns * PANEL[0], rows * PANEL[1]))
    # Each has a subfigure, so that one plot's long labels do not squeeze its neighbours.
    for kind, part in zip(kinds, figure.subfigures(rows, columns, squeeze=False).flat, strict=True):
        KINDS[kind].draw(study, part.add_subplot())
    return figure


def save_plot(run: Sources, kind: str, file: str | os.PathLike[str], **options: Any) -> Path:
    """Write what `plot` draws to a PNG or SVG file. It needs no display."""
    form = Path(file).suffix.lower()[1:]
    if form not in FORMATS:
        raise InputError(f"{file}: a plot's name should end in .png or .svg")

    def make() -> bytes:
        _draw(run, kind, None, figure := Figure(), options)
        return encoded(figure, form)

    return output.save(file, "plot", FORMATS[form][1].encode(), make)


def encoded(figure: Figure, form: str) -> bytes:
    stream = io.BytesIO()
    # Letters as outlines need no fonts of the viewer's, and a fixed salt makes the bytes repeat.
    with mpl.rc_context({"svg.fonttype": "path", "svg.hashsalt": MAKER, "svg.image_inline": True}):
        figure.savefig(stream, format=form, dpi=DOTS_PER_INCH, metadata=FORMATS[form][0])
    return stream.getvalue()


def _draw(
    run: Sources, kind: str, ax: Axes | None, figure: Figure | None, options: dict[str, Any]
) -> Any:
    one_of("kind", kind, ["overview", *KINDS])
    options = _given(options)
    if comparison.are_several(run):
        return _draw_several(run, kind, ax, figure, options)
    only: Any = run
    if kind == "overview":
        if ax is not None:
            raise InputError("ax: the overview needs a whole figure; name one kind of plot")
        return overview(only, figure, **options).axes
    _check(options, KINDS[kind].options, kind)
    study = Study(load(only), **options)
    if reason := why_not(study, kind):
        fitting = ", ".join(kinds_for(study)) or "learning"
        raise InputError(f"kind: {kind} does not apply, since {reason}; use one of {fitting}")
    ax = ax or _prepared(figure, _title(study), _inches(study, kind)).add_subplot()
    KINDS[kind].draw(study, ax)
    return ax


def _draw_several(
    runs: Sources, kind: str, ax: Axes | None, figure: Figure | None, options: dict[str, Any]
) -> Axes:
    if kind not in ("overview", *several.KINDS):
        raise InputError(f"kind: {kind} draws one run; for several, use {', '.join(several.KINDS)}")
    _check(options, ("against", "by"), "several runs")
    against = one_of("against", options.get("against", "evaluations"), CLOCKS)
    groups = comparison.by_setting(runs, options.get("by"))
    problems = dict.fromkeys(run.problem for group in groups.values() for run in group)
    ax = ax or _prepared(figure, ", ".join(problems), WIDE).add_subplot()
    several.several(groups, kind, against, ax)
    return ax


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {one_of("option", name, OPTIONS): v for name, v in options.items() if v is not None}


def _check(options: dict[str, Any], followed: Iterable[str], subject: str) -> None:
    for name in sorted(options.keys() - followed):
        raise InputError(f"{name}: applies to {OPTIONS[name]}, and not to {subject}")


def _title(study: Study) -> str:
    run = study.run
    return f"{run.name} · {run.problem}" if run.has_folder else run.problem


def _inches(study: Study, kind: str) -> tuple[float, float]:
    if kind == "parameters":
        count = len(study.chosen(12, study.landscape.by_influence))
        rows = math.ceil(count / max(4, math.isqrt(count)))
        return (10.0 if count > 2 else WIDE[0]), max(4.5, 1.4 + 1.9 * rows)
    if kind == "ranges":
        count = len(study.chosen(len(study.run.parameter_list), study.landscape.by_influence))
        return WIDE[0], max(3.5, 2.4 + 0.25 * count) if count <= 50 else 7.0
    if kind == "constraints":
        count = len((study.run.result or {}).get("constraints", []))
        return WIDE[0], min(16.0, max(3.5, 2.4 + 0.25 * count))
    return SQUARE if kind in (*OF_BUILT_INS, "migration") else WIDE


def _prepared(figure: Figure | None, title: str, inches: tuple[float, float]) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_size_inches(inches)
    figure.set_layout_engine("constrained", h_pad=0.1, w_pad=0.1, hspace=0.05)
    title = printable(title)
    wide = any(ord(letter) > 0x2E7F for letter in title)  # East Asian letters take twice the room.
    lines = textwrap.fill(title, int(inches[0] * (5 if wide else 8)), max_lines=2, placeholder="…")
    figure.suptitle(lines, size=13, family=fonts_for(lines), parse_math=False, usetex=False)
    return figure
