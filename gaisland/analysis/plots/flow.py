"""Where migrants went, and whether they were of use."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Circle
from matplotlib.ticker import PercentFormatter

from gaisland.analysis.plots import style
from gaisland.analysis.study import Study

LABELS = 12
HELP = ListedColormap(colormaps["Blues"](np.linspace(0.3, 1, 64))).with_extremes(bad=style.FAINT)


def migration(study: Study, ax: Axes) -> None:
    run, migrants, title = study.run, study.timeline.migrants, "Migration"
    if not len(migrants):
        return style.say_only(ax, title, "No migrants have travelled")
    # Many islands are taken in groups of neighbours.
    group = -(-run.islands // style.MOST_ISLANDS)
    routes = migrants.groupby([migrants.source // group, migrants.target // group]).agg(
        sent=("accepted", "size"), accepted=("accepted", "sum"), helped=("helped", "mean")
    )
    scale = ScalarMappable(Normalize(0, routes.helped.fillna(0).max() or 1), HELP)
    if group == 1 and len(routes) <= 2 * run.islands:
        note = _ring(ax, routes, run.islands, scale)
    else:
        note = _matrix(ax, routes, run.islands, group, scale)
    helped = "their new island kept" if run.objectives else "beat their new island's best"
    style.colour_bar(ax, scale, f"migrants that {helped}", format=PercentFormatter(1))
    style.heading(ax, title, note)


def _ring(ax: Axes, routes: pd.DataFrame, islands: int, scale: ScalarMappable) -> str:
    angles = 2 * np.pi * np.arange(islands) / islands
    places = np.column_stack([np.sin(angles), np.cos(angles)])
    radius, colours = min(0.13, 0.9 / islands), style.island_colours(islands)
    # Among many islands arrows are short, and make up for it in width.
    most, widest = max(1, routes.accepted.max()), 0.07 if islands <= 2 * LABELS else 0.16
    for island, place in enumerate(places):
        ax.add_patch(Circle(tuple(place), radius, color=colours[island]))
        if islands <= style.FEW_ISLANDS:
            ax.annotate(str(island), place, color="white", weight="bold", **style.CENTRED)
        elif island % -(-islands // LABELS) == 0:
            ax.annotate(str(island), place * (1.06 + max(radius, widest)), size=9, **style.CENTRED)
    for (source, target), sent, accepted, helped in routes.itertuples():
        start, way = places[source], places[target] - places[source]
        along = way / np.linalg.norm(way)
        left = np.array([-along[1], along[0]])  # On the usual clockwise route, left is outwards.
        aside = left * 0.9 * widest * ((target, source) in routes.index)
        start, way = start + 1.3 * radius * along + aside, way - 2.6 * radius * along
        width = widest * (0.15 + 0.85 * accepted / most)
        head = min(0.14, float(np.linalg.norm(way)) / 2)
        ax.arrow(
            *start, *way, width=width, head_width=width + 0.03 + head / 2, head_length=head,
            length_includes_head=True, color=scale.to_rgba(helped), linewidth=0,
        )  # fmt: skip
        if len(routes) <= LABELS:
            middle, label = start + way / 2 + left * (0.26, 0.2), f"{accepted:,}\nof {sent:,}"
            ax.annotate(label, middle, size=8, color=style.MUTED, **style.CENTRED)
    ax.set(xlim=(-1.35, 1.35), ylim=(-1.3, 1.3), aspect="equal")
    ax.set_axis_off()
    return f"{routes.accepted.sum():,} of {routes.sent.sum():,} accepted; wider arrows carried more"


def _matrix(ax: Axes, routes: pd.DataFrame, islands: int, group: int, scale: ScalarMappable) -> str:
    side = -(-islands // group)
    grid = np.full((side, side), np.nan)
    grid[tuple(routes.index.to_frame().to_numpy().T)] = routes.helped
    end = side * group - 0.5
    ax.imshow(scale.to_rgba(grid), extent=(-0.5, end, end, -0.5), interpolation="nearest")
    ax.set(xlabel="to island", ylabel="from island")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(style.whole_ticks())
    style.plain_frame(ax)
    return f"{routes.accepted.sum():,} of {routes.sent.sum():,} accepted; grey is no route"
