"""Where evaluations failed."""

import numpy as np
from matplotlib.axes import Axes

from gaisland.analysis.plots import style
from gaisland.analysis.samples import OUTCOMES
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import spread
from gaisland.analysis.wording import counted
from islands.core.errors import InputError

TITLE = "Where evaluations failed"
DOTS = 4000  # of each outcome
LOOKS = (style.GREY, "o"), (style.RED, "X"), (style.ORANGE, "s"), (style.INK, "D"), ("#8e44ad", "^")


def why_no_failures(study: Study) -> str:
    if study.landscape.samples.failed.any():
        return ""
    if count := (study.run.result or {}).get("nan_evaluations"):
        return f"{counted(count, 'evaluation')} failed, but the run kept none of those"
    return "no evaluation failed" if study.run.result else "no failure has been recorded"


def failures(study: Study, ax: Axes) -> None:
    """The axes are the two parameters that best tell the failures from the rest."""
    if reason := why_no_failures(study):
        return style.say_only(ax, TITLE, reason)
    landscape, samples = study.landscape, study.landscape.samples
    limits = [limit for region in study.regions for limit in region.limits]
    order = list(dict.fromkeys([*(limit.column for limit in limits), *landscape.by_influence]))
    columns = study.chosen(2, np.array(order))
    if len(columns) > 2:
        raise InputError(f"parameters: failures has room for two, not {len(columns):,}")
    x, *others = (style.jittered(landscape, column) for column in columns)
    y = others[0] if others else np.arange(1, len(x) + 1)
    size = float(np.clip(500 / len(x) ** 0.5, 6, 30))
    for status, (outcome, (colour, marker)) in enumerate(zip(OUTCOMES, LOOKS, strict=True)):
        if count := len(rows := np.flatnonzero(samples.status == status)):
            rows, label = rows[spread(count, DOTS)], f"{outcome} ({count:,})"
            style.dots(ax, x[rows], y[rows], size, colour, label, marker)
    for axis, column, line in zip("xy", columns, (ax.axvline, ax.axhline), strict=False):
        style.parameter_axis(ax, axis, landscape, column, ticks=6)
        for limit in limits:
            if limit.column == column and limit.side:
                line(limit.value, color=style.INK, lw=0.8, ls="--")
    if not others:
        ax.set_ylabel(f"{samples.noun}, in order")
    elif landscape.feasible:
        style.mark_best(ax, landscape.best[columns], "best")
    style.plain_frame(ax)
    pattern = "dashed: where failures begin" if any(limit.side for limit in limits) else ""
    pattern = pattern if limits else "no clear pattern"
    style.heading(
        ax, TITLE, f"{samples.failed.sum():,} of {counted(len(x), samples.noun)}", pattern
    )
    style.legend(ax, ax.get_legend_handles_labels()[0], columns=3)
