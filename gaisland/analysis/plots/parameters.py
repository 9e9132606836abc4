"""Fitness against each parameter."""

import math

import numpy as np
from matplotlib.axes import Axes

from gaisland.analysis.landscape import Landscape
from gaisland.analysis.plots import style
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import spread
from gaisland.analysis.wording import counted
from islands.core.errors import InputError

TITLE = "Fitness against each parameter"
DOTS = 2500  # A panel has about this many of each colour at most.
MOST_PANELS = 48
PANEL_INCHES, GAP_INCHES = (1.55, 1.9), (0.2, 0.55)
WIDE_RANGE = 30  # A typical fitness this many times the best asks for a log scale.
SHOWN = 0.95  # The axis reaches this share of the worse solutions.


def parameters(study: Study, ax: Axes) -> None:
    landscape, run = study.landscape, study.run
    samples = landscape.samples
    names = run.objectives.names if run.objectives else ("fitness",)
    objective = names.index(study.objective or names[0])
    costs, sign = samples.costs[:, objective], run.signs[objective]
    scored = np.isfinite(costs) & ~samples.failed
    if not scored.any():
        return style.say_only(ax, TITLE, "No fitness has been recorded yet")
    width, height = style.inches_of(ax)
    across = int(np.clip(width // PANEL_INCHES[0], 1, 4))
    columns = study.chosen(across * max(1, int(height // PANEL_INCHES[1])), landscape.by_influence)
    if len(columns) > MOST_PANELS:
        raise InputError(f"parameters: at most {MOST_PANELS} fit in one plot, not {len(columns):,}")
    feasible = samples.violation == 0
    groups = {
        "infeasible": (scored & ~feasible, style.ORANGE),
        "worse": (scored & feasible & ~landscape.is_near, style.GREY),
        "front" if run.objectives else "near-best": (scored & landscape.is_near, style.BLUE),
    }
    panels = _panels(ax, len(columns), across, height)
    size = float(np.clip(200 / len(costs) ** 0.5, 4, 16))
    for panel, column in zip(panels, columns, strict=True):
        x = style.jittered(landscape, column)
        for label, (members, colour) in groups.items():
            if len(rows := _thinned(members, x)):
                style.dots(panel, x[rows], sign * costs[rows], size, colour, label)
        if len(rows := _thinned(samples.failed, x)):
            panel.plot(
                x[rows], np.full(len(rows), 0.98 if sign > 0 else 0.02), "|", color=style.RED,
                transform=panel.get_xaxis_transform(), label="failed", rasterized=True,
            )  # fmt: skip
        best = landscape.best[column], sign * landscape.best_costs[objective]
        style.mark_best(panel, best, "knee" if run.objectives else "best")
        style.parameter_axis(panel, "x", landscape, column)
    logarithmic = _fitness_axis(panels[0], landscape, costs[scored], objective)
    better = f"{'lower' if sign > 0 else 'higher'} is better{', log scale' * logarithmic}"
    style.label(ax, "y", f"{names[objective]} ({better})", labelpad=38)
    total = len(landscape.parameters)
    near = f"near-best is within {landscape.margin:.2g}" * (
        landscape.feasible and not run.objectives
    )
    title = f"Fitness against {len(columns)} of the {total:,} parameters"
    style.heading(
        ax, title if len(columns) < total else TITLE, counted(len(costs), samples.noun), near
    )
    style.legend(ax, panels[0].get_legend_handles_labels()[0])


def _panels(ax: Axes, count: int, across: int, height: float) -> list[Axes]:
    """Fill the axes with a grid of small ones, which share their fitness axis."""
    down = math.ceil(count / max(across, math.isqrt(count)))
    across = math.ceil(count / down)
    gap_x, gap_y = GAP_INCHES[0] / style.inches_of(ax)[0], GAP_INCHES[1] / max(1.0, height - 1.3)
    gap_y = min(gap_y, 0.6 / down)
    step_x, step_y = (1 + gap_x) / across, (1 + gap_y) / down
    panels: list[Axes] = []
    for row, place in (divmod(i, across) for i in range(count)):
        box = place * step_x, 1 + gap_y - (row + 1) * step_y, step_x - gap_x, step_y - gap_y
        panels.append(panel := ax.inset_axes(box, sharey=panels[0] if panels else None))
        style.plain_frame(panel)
        panel.tick_params(labelsize=8, labelleft=not place)
    ax.spines[:].set_visible(False)
    ax.set(xticks=[], yticks=[])
    return panels


def _thinned(members: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return some of the members' rows, and with them those that lie furthest out."""
    rows = np.flatnonzero(members)
    if len(rows) <= DOTS:
        return rows
    rising, end = rows[x[rows].argsort()], DOTS // 10
    return np.unique([*rows[spread(len(rows), DOTS)], *rising[:end], *rising[-end:]])


def _fitness_axis(ax: Axes, landscape: Landscape, costs: np.ndarray, objective: int) -> bool:
    """Leave out the very worst, which would flatten the rest. Return whether the scale is log."""
    best, sign = landscape.best_costs[objective], landscape.run.signs[objective]
    # An infeasible solution may be far better than the best, and is of little interest then.
    worse = costs[costs > best + landscape.margin]
    far = np.quantile(worse, SHOWN) if len(worse) else costs.max()
    near = max(costs.min(), best - (far - best) / 2) if far > best else costs.min()
    near, scale = min(near, best), abs(best) + landscape.margin
    logarithmic = bool(0 < WIDE_RANGE * scale < abs(far) and not landscape.run.objectives)
    if logarithmic:
        least = 10 ** np.floor(np.log10(scale))
        near = max(near, best - 3 * scale, min(0, best) if costs.min() >= 0 else -np.inf)
        ax.set_yscale("symlog", linthresh=least, linscale=0.5)
        ax.yaxis.get_major_locator().set_params(numticks=6)  # type: ignore[call-arg]
        ax.yaxis.minorticks_off()
    else:
        ax.locator_params(axis="y", nbins=5)
    ax.yaxis.set_major_formatter("{x:.6g}")
    transform = ax.yaxis.get_transform()
    ends = np.sort(transform.transform(sign * np.array([near, far])))
    room = 0.06 * (np.ptp(ends) or abs(ends[0]) or 1)
    ax.set_ylim(*transform.inverted().transform(ends + np.array([-room, room])))
    return logarithmic
