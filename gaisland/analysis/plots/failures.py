"""Where evaluations failed."""

import numpy as np
from matplotlib.axes import Axes

from gaisland.analysis.failures import Region
from gaisland.analysis.plots import style
from gaisland.analysis.samples import OUTCOMES
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import spread
from gaisland.analysis.wording import counted
from islands.core.errors import InputError

TITLE = "Where evaluations failed"
DOTS = 4000  # At most this many are drawn of each outcome.
LOOKS = (style.GREY, "o"), (style.RED, "X"), (style.ORANGE, "s"), (style.INK, "D"), ("#8e44ad", "^")


def why_no_failures(study: Study) -> str:
    if study.landscape.samples.failed.any():
        return ""
    if count := (study.run.result or {}).get("nan_evaluations"):
        return f"{counted(count, 'evaluation')} failed, but the run's samples hold none of those"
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
    for axis, column in zip("xy", columns, strict=False):
        style.parameter_axis(ax, axis, landscape, column, ticks=6)
    outlined = [_outline(ax, region, columns.tolist()) for region in study.regions]
    if not others:
        ax.set_ylabel(f"{samples.noun}, in order")
    elif landscape.feasible:
        style.mark_best(ax, landscape.best[columns], "best")
    style.plain_frame(ax)
    pattern = "dashed: where they gather" * any(outlined) if limits else "no clear pattern"
    style.heading(
        ax, TITLE, f"{samples.failed.sum():,} of {counted(len(x), samples.noun)}", pattern
    )
    style.legend(ax, ax.get_legend_handles_labels()[0], columns=3)


def _outline(ax: Axes, region: Region, columns: list[int]) -> bool:
    """Draw a box round the region, unless a parameter that is not shown is part of it."""
    box = np.array([ax.get_xlim(), ax.get_ylim()])
    for column, side, value in region.limits:
        if column not in columns:
            return False
        if side:
            box[columns.index(column), int(side < 0)] = value
        else:
            box[columns.index(column)] = value - 0.4, value + 0.4
    corners = box[0, [0, 1, 1, 0, 0]], box[1, [0, 0, 1, 1, 0]]
    ax.plot(*corners, "--", color=style.INK, lw=0.9, scalex=False, scaley=False, clip_on=False)
    return True
