"""Whose descendants live on each island."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from gaisland.analysis.plots import style
from gaisland.analysis.run import Run
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import spread

SNAPSHOTS = 200
MARKED_RESTARTS = 500  # More would hide the bands.
BAND = 0.88  # A band fills this share of its island's row.


def ancestry(study: Study, ax: Axes) -> None:
    run = study.run
    saved, title = np.array(run.snapshots), "Ancestry of each island"
    if not len(saved):
        return style.say_only(ax, title, "No population has been saved yet")
    wanted = spread(saved[-1] + 1, SNAPSHOTS, logarithmic=saved[-1] > style.LONG_RUN)
    epochs = saved if len(saved) <= SNAPSHOTS else saved[np.unique(saved.searchsorted(wanted))]
    shown = spread(run.islands, style.MOST_ISLANDS)
    shares, colours = _shares(run, epochs, shown), style.island_colours(run.islands)[shown]
    # A slope across a gap would pass for a trend, so each snapshot holds until half way.
    halves = (epochs[:-1] + epochs[1:]) / 2
    x = np.concatenate([[0], np.add.outer(halves, [-0.5, 0.5]).ravel(), [max(1, epochs[-1])]])
    shares = shares.repeat(2, axis=2)
    # Each origin is painted from the top of the band, over those that reach further down.
    outlines, fills = [], []
    depths = BAND * shares.cumsum(1)
    for row, origin in np.argwhere(shares.any(2))[::-1]:
        present = np.flatnonzero(shares[row, origin])
        span, top = slice(max(0, present[0] - 1), present[-1] + 2), row - BAND / 2
        edge = np.column_stack([x[span], top + depths[row, origin, span]])
        outlines.append(np.vstack([edge, (x[span][-1], top), (x[span][0], top)]))
        fills.append(colours[origin])
    bands = PolyCollection(outlines, facecolors=fills, linewidths=0)
    bands.set_rasterized(sum(map(len, outlines)) > style.RASTERIZED)
    ax.add_collection(bands)
    keys, restarts = [], run.restarts.query("island in @shown and epoch <= @x[-1]")
    if len(restarts) <= MARKED_RESTARTS:
        places = restarts.epoch.to_numpy(), shown.searchsorted(restarts.island)
        keys += style.mark_restarts(ax, *places)
    if len(epochs) <= epochs[-1]:
        ticks = epochs, np.full(len(epochs), -0.5)
        keys += ax.plot(*ticks, "|", color=style.INK, mew=0.7, clip_on=False, label="snapshot")
    style.time_axis(ax, "epoch", epochs)
    style.island_rows(ax, shown)
    style.island_key(ax, run.islands, "line began on island")
    style.legend(ax, keys)
    style.heading(ax, title, "members by origin", style.sampled(shown, run.islands))


def _shares(run: Run, epochs: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Return shares by island, origin and snapshot. An origin counts as the next island shown."""
    members = run.populations(epochs, shown, ["island", "origin", "epoch"])
    counts = np.zeros((len(shown), len(shown), len(epochs)))
    places = shown.searchsorted(members.island), shown.searchsorted(members.origin)
    np.add.at(counts, (*places, epochs.searchsorted(members.epoch)), 1)
    return counts / counts.sum(1, keepdims=True).clip(1)
