"""A tour, or an open path such as a drill's."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gaisland.analysis.plots import style
from gaisland.analysis.run import Run
from gaisland.terminal import number
from islands.core.errors import InputError

DOTTED = 20_000  # The dots of more points than this would hide the route.


def tour(run: Run, ax: Axes, epoch: int | None = None) -> None:
    order, best, source = style.best_order(run, epoch)
    display = run.display
    points, closed = display.get("points"), bool(display.get("closed", True))
    if points is None:
        raise InputError(f"{run.path} has distances but no coordinates, so it has no map to draw")
    if points.shape != (len(order), 2) or points.dtype.kind not in "iuf":
        raise InputError(f"{run.path}: its coordinates do not fit a tour of {len(order):,} points")
    start, end = ([display[name]] if name in display else [] for name in ("start", "end"))
    route = np.vstack([*start, points[order], *end])
    route = np.vstack([route, route[0]]) if closed else route
    ax.set_aspect("equal", "datalim")
    ax.ticklabel_format(useOffset=False, scilimits=(-5, 8))
    if "geographic" in display:
        points, route = _on_a_map(ax, points, route)
    weight = float(np.clip(25 / len(order) ** 0.45, 0.15, 1.5))
    ax.plot(*route.T, color=style.BLUE, linewidth=weight)
    if len(order) <= DOTTED:
        many = len(order) > style.RASTERIZED
        ax.plot(*points.T, "o", ms=2.4 * weight, mew=0, color=style.INK, rasterized=many)
    keys = []
    if start or not closed:
        keys += ax.plot(*route[0], "o", ms=8, mec="white", color=style.GREEN, label="start")
    if not closed:
        keys += ax.plot(*route[-1], "s", ms=7, mec="white", color=style.RED, label="end")
    ax.locator_params(nbins=5)
    style.plain_frame(ax)
    style.legend(ax, keys)
    title = f"{'Tour' if closed else 'Path'} of length {number(best.fitness)}"
    style.heading(ax, title, f"{len(order):,} points; {source}")


def _on_a_map(ax: Axes, points: np.ndarray, route: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn latitude and longitude into x and y, with north up, and label the axes to match."""
    # The map's edge goes through the widest stretch without a stop, which may not be the date line.
    longitudes = np.sort(_east_of(-180, route[:, 1]))
    west = longitudes[np.diff(longitudes, prepend=longitudes[-1] - 360).argmax()] - 1e-6
    points, route = (np.c_[_east_of(west, rows[:, 1]), rows[:, 0]] for rows in (points, route))
    # A leg that crosses the edge leaves on one side, and comes back on the other.
    crossing = np.flatnonzero(np.abs(np.diff(route[:, 0])) > 180)
    before, after = route[crossing], route[crossing + 1]
    turn = np.sign(after - before) * [360, 0]
    middle = (before + after - turn) / 2
    breaks = np.stack([middle, np.full_like(middle, np.nan), middle + turn], axis=1)
    route = np.insert(route, (crossing + 1).repeat(3), breaks.reshape(-1, 2), axis=0)

    latitude = (points[:, 1].min() + points[:, 1].max()) / 2
    ax.set_aspect(1 / max(np.cos(np.radians(latitude)), 0.01), "datalim")
    ax.xaxis.set_major_formatter(lambda x, _: f"{round(_east_of(-180, x), 6):.9g}°")
    ax.yaxis.set_major_formatter(lambda y, _: f"{round(y, 6):.9g}°" if abs(y) <= 90 else "")
    ax.set(xlabel="longitude", ylabel="latitude")
    return points, route


def _east_of(west: float, longitudes: Any) -> Any:
    """The same meridians, numbered from `west` up to a full turn beyond it."""
    return longitudes - 360 * np.floor((longitudes - west) / 360)
