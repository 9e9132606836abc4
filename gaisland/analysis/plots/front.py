"""A Pareto front: its points, the islands that found them, and its growth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from gaisland.analysis.plots import style
from gaisland.analysis.run import Run
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import Timeline, spread
from gaisland.analysis.wording import counted
from gaisland.front_text import short
from islands.pareto import indicators

STAGES, MEASURED = 6, 40  # At most these snapshots are drawn as fronts, and as hypervolumes.


def front(run: Run, ax: Axes, epoch: int | None = None) -> None:
    """Two objectives are a scatter, three a scatter coloured by the third, and more are lines."""
    if _count(run) != 3:
        return _by_island(run, ax, epoch, "Pareto front")
    values, _ = _points(run, epoch)
    if not len(values):
        return style.say_only(ax, "Pareto front", style.NOTHING_FEASIBLE)
    dots = _scatter(run, ax, values, c=values[:, 2], cmap="viridis")
    style.colour_bar(ax, dots, _label(run, 2))
    _finish(run, ax, values, "Pareto front", epoch)


def finders(run: Run, ax: Axes, epoch: int | None = None) -> None:
    _by_island(run, ax, epoch, "Which island found each point")


def shows_finders(run: Run) -> bool:
    """Otherwise `front` has the islands' colours already."""
    return run.islands > 1 and _count(run) == 3


def volumes(timeline: Timeline, against: str, reference: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the times of some snapshots, with the front's hypervolume and its size at each."""
    run, epochs = timeline.run, np.array(timeline.run.front_snapshots, int)
    epochs = epochs[spread(len(epochs), MEASURED)]
    fronts = [run.front_at(epoch).costs() for epoch in epochs.tolist()]
    measured = [indicators.hypervolume(costs, reference, 8 * indicators.ROUGH) for costs in fronts]
    return timeline.clock(against, epochs), np.array(measured), np.array(list(map(len, fronts)))


def growth(study: Study, ax: Axes) -> None:
    """The box is the last front's, since the run's own reference point may lie far out."""
    title, against = "Growth of the front", study.against or "evaluations"
    if not study.run.front_snapshots:
        return style.say_only(ax, title, style.NOTHING_FEASIBLE)
    reference = indicators.reference_for(study.run.front.costs())
    times, measured, points = volumes(study.timeline, against, reference)
    shares, sizes = 100 * measured / measured[-1], ax.twinx()
    keys = ax.plot(times, shares, "o-", ms=3, c=style.INK, clip_on=False, label="hypervolume")
    keys += sizes.plot(times, points, ":", c=style.BLUE, clip_on=False, label="points")
    style.time_axis(ax, against, times)
    ax.set(ylabel="% of the last hypervolume", ylim=(0, None))
    sizes.set_ylabel("points", color=style.BLUE)
    sizes.set_ylim(0, None)
    sizes.yaxis.set_major_locator(style.whole_ticks())
    sizes.spines["top"].set_visible(False)
    sizes.tick_params(labelsize=9)
    style.heading(ax, title, "within the last front's own range")
    style.legend(ax, keys)


def stages(study: Study, ax: Axes) -> None:
    run = study.run
    title, epochs = "The front at several stages", np.array(run.front_snapshots)
    if not len(epochs):
        return style.say_only(ax, title, style.NOTHING_FEASIBLE)
    epochs = epochs[spread(len(epochs), STAGES, logarithmic=True)]
    spent = study.timeline.clock("evaluations", epochs)
    shades = ScalarMappable(Normalize(-0.5, len(epochs) - 0.5), "viridis_r")
    shades.set_cmap(shades.cmap.resampled(len(epochs)))
    for stage, epoch in enumerate(epochs.tolist()):
        _scatter(run, ax, _points(run, epoch)[0], color=shades.to_rgba(np.array(stage)))
    bar = style.colour_bar(ax, shades, "evaluations", ticks=range(len(epochs)))
    bar.set_ticklabels([f"{count:,}" for count in spent])
    style.heading(ax, title, "in the first two objectives" * (_count(run) > 2))


def _by_island(run: Run, ax: Axes, epoch: int | None, title: str) -> None:
    values, islands = _points(run, epoch)
    if not len(values):
        return style.say_only(ax, title, style.NOTHING_FEASIBLE)
    colours = style.island_colours(run.islands)[islands]
    if _count(run) <= 3:
        _scatter(run, ax, values, color=colours)
    else:
        _parallel(run, ax, values, colours)
    style.island_key(ax, run.islands, "found by island")
    _finish(run, ax, values, title, epoch)


def _scatter(run: Run, ax: Axes, values: np.ndarray, **look: Any) -> ScalarMappable:
    style.plain_frame(ax)
    ax.set(xlabel=_label(run, 0), ylabel=_label(run, 1))
    ax.ticklabel_format(useOffset=False, scilimits=(-4, 7))
    ax.locator_params(axis="x", nbins=6)
    size = np.clip(300 / len(values) ** 0.5, 6, 30)
    crowded = len(values) > style.RASTERIZED
    return ax.scatter(values[:, 0], values[:, 1], size, linewidths=0, rasterized=crowded, **look)


def _parallel(run: Run, ax: Axes, values: np.ndarray, colours: np.ndarray) -> None:
    """Each objective has an axis of its own, with its best value at the top."""
    costs, places = values * run.signs, np.arange(_count(run))
    lines = np.dstack(np.broadcast_arrays(places, 1 - indicators.scaled(costs)))
    alpha = float(np.clip(5 / len(values) ** 0.5, 0.05, 0.8))
    ax.add_collection(LineCollection(list(lines), colors=colours, lw=0.6, alpha=alpha))
    ax.vlines(places, 0, 1, color=style.INK, lw=0.8)
    for height, end in (1.04, costs.min(axis=0)), (-0.04, costs.max(axis=0)):
        for place, value in enumerate(end * run.signs + 0.0):
            words = short(value) if len(places) <= 5 else f"{value:.2g}"
            ax.text(place, height, words, size=8 if len(places) <= 8 else 6, **style.CENTRED)
    assert run.objectives
    names = run.objectives.names
    style.name_ticks(ax, "x", places, names, slanted=len("".join(names)) > 40, most=40)
    ax.set(xlim=(-0.3, places[-1] + 0.3), ylim=(-0.08, 1.08), yticks=[], ylabel="worst to best")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def _finish(run: Run, ax: Axes, values: np.ndarray, title: str, epoch: int | None) -> None:
    costs = values * run.signs
    knee = indicators.knee(costs)
    keys: list[Line2D]
    if _count(run) <= 3:
        keys = ax.plot(*values[knee, :2], "o", ms=10, mfc="none", mec=style.INK, label="knee")
    else:
        keys = ax.plot(1 - indicators.scaled(costs)[knee], color=style.INK, lw=2, label="knee")
    when = "" if epoch is None else "the last snapshot" if epoch == -1 else f"epoch {epoch:,}"
    style.heading(ax, title, counted(len(values), "point"), when)
    style.legend(ax, keys)


def _points(run: Run, epoch: int | None) -> tuple[np.ndarray, np.ndarray]:
    table = run.front_at(-1 if epoch is None else epoch)
    return table.iloc[:, : _count(run)].to_numpy(float), table.island.to_numpy()


def _count(run: Run) -> int:
    return len(run.signs)


def _label(run: Run, j: int) -> str:
    assert run.objectives
    better = "lower" if run.signs[j] > 0 else "higher"
    return f"{style.plain(run.objectives.names[j])} ({better} is better)"
