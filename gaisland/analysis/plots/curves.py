"""Fitness and diversity over time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import PowerNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator, SymmetricalLogLocator

from gaisland.analysis.plots import style
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import Timeline, spread

POINTS = 600  # A line has at most this many.
VISIBLE = 0.03  # Progress after the first epoch is worth a close look from this share of it all.
WIDE_RANGE = 30  # A start this many times larger than the typical best asks for a log scale.


def learning(study: Study, ax: Axes) -> None:
    run, timeline, title = study.run, study.timeline, "Learning curves"
    if not np.isfinite(timeline.best).any():
        return style.say_only(ax, title, "No fitness has been recorded yet")
    (rows, shown), against = _sample(timeline), study.against or "epoch"
    times = timeline.clock(against)
    feasible = (timeline.violation == 0).any(axis=1)
    # Until something is feasible, the search lowers the violation, whatever that costs in fitness.
    grid = timeline.best if feasible.any() else timeline.violation
    best, few = grid[rows][:, shown], len(shown) <= style.FEW_ISLANDS
    keys = [Line2D([], [], color=style.MUTED, label="island's best")]
    mean = timeline.grid("mean")[rows][:, shown] if feasible.any() else best
    if feasible.any():
        look = {"linestyle": ":", "linewidth": 1.1 if few else 0.5, "alpha": 0.7}
        _lines(ax, run.islands, times[rows], shown, mean, **look)
        keys += [Line2D([], [], color=style.MUTED, linestyle=":", label="mean")]
    _lines(ax, run.islands, times[rows], shown, best, linewidth=1.4 if few else 0.6)
    keys += _record(ax, timeline, times)
    keys += style.mark_restarts(ax, *_given_up(timeline, times, shown, grid))
    style.time_axis(ax, against, times)
    logarithmic = fitness_axis(ax, best, mean)
    _zoom(ax, best, mean)
    name = run.objectives.names[0] if run.objectives else "fitness"
    notes = [f"{'higher' if run.maximize else 'lower'} is better"]
    if not feasible.any():
        name, notes = "violation", ["nothing is feasible yet; 0 would be"]
    elif not feasible[0]:
        ax.axvspan(ax.get_xlim()[0], times[feasible][0], color=style.RED, alpha=0.07, lw=0)
        notes.append("shaded while nothing is feasible")
    style.label(ax, "y", f"{name} (log scale)" if logarithmic else name)
    style.heading(ax, title, *notes, style.sampled(shown, run.islands))
    style.island_key(ax, run.islands)
    style.legend(ax, keys)


def diversity(study: Study, ax: Axes) -> None:
    run, timeline, title = study.run, study.timeline, "Diversity within each island"
    if not len(timeline.epochs):
        return style.say_only(ax, title, "No epoch has been recorded yet")
    (rows, shown), grid = _sample(timeline), timeline.grid("diversity")
    times = timeline.clock(against := study.against or "epoch")
    style.time_axis(ax, against, times)
    if len(shown) <= style.FEW_ISLANDS and len(timeline.restarts) <= 2 * style.FEW_ISLANDS:
        _lines(ax, run.islands, times[rows], shown, grid[rows], linewidth=1.4)
        style.legend(ax, style.mark_restarts(ax, *_given_up(timeline, times, shown, grid)))
        ax.set(ylim=(0, 1.02), ylabel="diversity")
        style.island_key(ax, run.islands)
    else:  # Lines would be a tangle.
        means = np.add.reduceat(grid[:, shown], rows) / np.diff(rows, append=len(grid))[:, None]
        left, right = ax.get_xlim()
        halves = (times[rows][:-1] + times[rows][1:]) / 2
        edges = [left, *halves, right], np.arange(len(shown) + 1) - 0.5
        mesh = ax.pcolormesh(
            *edges, means.T, cmap="viridis", norm=PowerNorm(0.5, 0, 1), rasterized=True
        )
        style.island_rows(ax, shown)
        style.colour_bar(ax, mesh, "diversity")
    style.heading(ax, title, "0 is clones, 1 is random", style.sampled(shown, run.islands))


def _sample(timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the grids that are drawn."""
    epochs = timeline.epochs
    wanted = spread(epochs[-1] + 1, POINTS, logarithmic=epochs[-1] > style.LONG_RUN)
    return np.unique(epochs.searchsorted(wanted)), spread(timeline.run.islands, style.MOST_ISLANDS)


def _lines(
    ax: Axes, islands: int, times: np.ndarray, shown: np.ndarray, values: np.ndarray, **look: Any
) -> None:
    colours = style.island_colours(islands)[shown]
    x, y = np.broadcast_arrays(times, np.where(np.isfinite(values), values, np.nan).T)
    if len(times) == 1:
        ax.scatter(x, y, 16, colours, clip_on=False, alpha=look.get("alpha"))
    else:
        lines = LineCollection(list(np.dstack([x, y])), colors=colours, **look)
        lines.set_rasterized(y.size > style.RASTERIZED)
        ax.add_collection(lines)


def _record(ax: Axes, timeline: Timeline, times: np.ndarray) -> list[Line2D]:
    records = timeline.records.query("violation == 0")
    if not len(records):
        return []
    # Each record holds until the epoch before the next, as on the islands' own lines.
    starts = timeline.epochs.searchsorted(records.epoch)
    ends = np.append(starts[1:], len(times)) - 1
    x, y = times[np.column_stack([starts, ends]).ravel()], records.best.repeat(2)
    return ax.plot(x, y, color=style.INK, linewidth=2, label="best so far", zorder=3)


def _given_up(
    timeline: Timeline, times: np.ndarray, shown: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the time of each restart, and the value on its island's line just before."""
    restarts = timeline.restarts[timeline.restarts.island.isin(shown)]
    rows = (timeline.epochs.searchsorted(restarts.epoch) - 1).clip(0)
    return np.interp(restarts.epoch, timeline.epochs, times), grid[rows, restarts.island]


def _zoom(ax: Axes, best: np.ndarray, mean: np.ndarray) -> None:
    """Cut off the means and the first bests where they would flatten the progress that follows."""
    scale = ax.yaxis.get_transform()

    def extent(values: np.ndarray) -> np.ndarray:
        scaled = scale.transform(values[np.isfinite(values)])
        return np.array([scaled.min(), scaled.max()]) if len(scaled) else np.zeros(2)

    bests, later, whole = extent(best), extent(best[1:]), extent(np.vstack([best, mean]))
    kept = later if np.ptp(later) > VISIBLE * np.ptp(bests) else bests
    if (span := np.ptp(kept)) > 0 and np.ptp(whole) > 2 * span:
        ends = whole.clip(kept[0] - span / 2, kept[1] + span / 2)
        ax.set_ylim(*scale.inverted().transform(ends + np.array([-0.05, 0.05]) * span))
        if ax.get_yscale() == "log" and np.ptp(ends) < 2.5:  # Powers of ten would be too few.
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def fitness_axis(ax: Axes, best: np.ndarray, mean: np.ndarray) -> bool:
    """Set the scale, and return whether it is logarithmic."""
    values = np.concatenate([best, mean], axis=None)
    values = values[np.isfinite(values)]
    bests = np.abs(best[np.isfinite(best) & (best != 0)])
    logarithmic = len(bests) > 0 and np.abs(values).max() > WIDE_RANGE * np.median(bests)
    if logarithmic and (values > 0).all():
        ax.set_yscale("log")
    elif logarithmic:
        least = 10 ** np.floor(np.log10(max(bests.min(), 1e-100)))
        decades = np.log10(np.abs(values).max()) - np.log10(least)
        ax.set_yscale("symlog", linthresh=least, linscale=max(0.5, decades / 8))
        ax.yaxis.set_major_locator(ticks := SymmetricalLogLocator(base=10, linthresh=least))
        ticks.set_params(numticks=7)
    else:
        ax.ticklabel_format(axis="y", useOffset=False, scilimits=(-5, 12))
    if logarithmic:
        ax.yaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_formatter("{x:,.7g}")
    ax.autoscale(axis="y")
    ax.grid(axis="y", color=style.FAINT)
    ax.set_axisbelow(True)
    return bool(logarithmic)
