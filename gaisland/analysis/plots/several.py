"""Several runs together, as the median and the quartiles of each setting."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from gaisland.analysis.plots import curves, front, style
from gaisland.analysis.run import Run
from gaisland.analysis.timeline import Timeline, spread
from gaisland.analysis.wording import counted
from islands.core.errors import InputError
from islands.pareto import indicators

KINDS = "learning", "diversity", "growth"
MOST_SETTINGS = 20
POINTS = 1000
NOTHING = 1e300  # As a cost, this stands for no feasible solution yet.

Curve = tuple[np.ndarray, np.ndarray]


def several(groups: dict[str, list[Run]], kind: str, against: str, ax: Axes) -> None:
    runs = [run for group in groups.values() for run in group]
    if len(groups) > MOST_SETTINGS:
        raise InputError(
            f"these runs have {len(groups):,} settings, and a plot has room for {MOST_SETTINGS}; "
            "give fewer runs, or name the key to group them by"
        )
    if len({(run.maximize, str(run.manifest.get("objectives"))) for run in runs}) > 1:
        raise InputError("these runs have different objectives, so they cannot share a plot")
    sign, title, name, traced = _traced(runs, kind, against)
    times = np.unique(np.concatenate([x for x, _ in traced]))
    if not len(times):
        return style.say_only(ax, title, "Nothing feasible has been recorded")
    colours = colormaps["tab10" if len(groups) <= 10 else "tab20"]
    keys, drawn, remaining = [], [], iter(traced)
    for i, (label, group) in enumerate(groups.items()):
        x, quartiles = _quartiles([next(remaining) for _ in group])
        drawn.append(quartiles := sign * quartiles)
        ax.fill_between(
            x, quartiles[0], quartiles[2], step="post", color=colours(i), alpha=0.2, lw=0
        )
        keys += ax.step(
            x, quartiles[1], where="post", color=colours(i), lw=1.8, marker="o", ms=4,
            markevery=[-1] * bool(len(x)),
            label=f"{style.plain(label, 70)} ({counted(len(group), 'run')})",
        )  # fmt: skip
    style.time_axis(ax, against, times)
    values = np.concatenate(drawn, axis=1)
    logarithmic = curves.fitness_axis(ax, values[1], values.ravel())
    style.label(ax, "y", f"{name}{' (log scale)' * logarithmic}")
    better = "" if kind == "diversity" else f"{'lower' if sign > 0 else 'higher'} is better"
    style.heading(ax, title, "line: median", "band: quartiles", better)
    longest = max(len(key.get_label()) for key in keys)  # type: ignore[arg-type]
    style.legend(ax, keys, columns=max(1, int(style.inches_of(ax)[0] * 12 // (longest + 6))))


def _traced(runs: list[Run], kind: str, against: str) -> tuple[float, str, str, list[Curve]]:
    """Return the sign of the values, their title and name, and each run's curve as costs."""
    timelines = [Timeline(run) for run in runs]
    if kind == "diversity":
        means = [(t.clock(against), t.history.groupby("epoch").diversity.mean()) for t in timelines]
        return 1.0, "Diversity", "mean of the islands", [(x, y.to_numpy()) for x, y in means]
    if runs[0].objectives:
        last = np.concatenate([run.front.costs() for run in runs])
        reference = indicators.reference_for(last) if len(last) else last
        measured = [front.volumes(timeline, against, reference) for timeline in timelines]
        return -1.0, "Growth of the fronts", "hypervolume", [(x, -y) for x, y, _ in measured]
    if kind == "growth":
        raise InputError("kind: growth needs several objectives, and these runs have one")
    traced = []
    for timeline in timelines:
        costs = np.where(timeline.violation == 0, timeline.cost, np.nan)
        best = np.fmin.accumulate(np.fmin.reduce(costs, axis=1, initial=NOTHING))
        traced.append((timeline.clock(against), best))
    return runs[0].sign, "Best so far", "fitness", traced


def _quartiles(traced: list[Curve]) -> Curve:
    """A run that has ended keeps its last value. One that has found nothing counts as the worst."""
    times = np.unique(np.concatenate([x for x, _ in traced]))
    times = times[spread(len(times), POINTS, logarithmic=True)]
    held = [np.append(NOTHING, y)[x.searchsorted(times, "right")] for x, y in traced]
    quartiles = np.quantile(np.clip(held, -NOTHING, NOTHING), [0.25, 0.5, 0.75], axis=0)
    return times, np.where(np.abs(quartiles) < NOTHING / 10, quartiles, np.nan)
