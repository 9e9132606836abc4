"""How well each parameter is determined, and which of them vary together."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba

from gaisland.analysis import landscape as words
from gaisland.analysis.plots import style
from gaisland.analysis.problem_findings import extent, near_best
from gaisland.analysis.study import Study
from gaisland.analysis.wording import counted
from gaisland.parameters import CHOICE

COLOURS = dict(
    zip(words.VERDICTS, (style.RED, style.GREEN, style.BLUE, style.ORANGE, "#8a949e"), strict=True)
)
CORRELATED = 12  # The matrix has room for this many parameters.


def ranges(study: Study, ax: Axes) -> None:
    landscape, title = study.landscape, "How well each parameter is determined"
    if not landscape.feasible:
        return style.say_only(ax, title, style.NOTHING_FEASIBLE)
    parameters = landscape.parameters
    columns = study.chosen(len(parameters), landscape.by_influence)
    rows, verdicts = np.arange(len(columns)), landscape.verdicts[columns]
    colours = [COLOURS[verdict] for verdict in verdicts]
    room = style.rows_that_fit(ax)
    labelled, thickness = len(rows) <= room, np.clip(9 * room / len(rows), 0.5, 9)
    is_choice = landscape.kinds[columns] == CHOICE
    least, greatest = parameters.places(landscape.ranges)[:, columns]
    look = {"lw": thickness, "rasterized": len(rows) > style.RASTERIZED // 10}
    if labelled:
        ax.hlines(rows, 0, 1, style.FAINT, **look)
    ax.hlines(rows, least, np.where(is_choice, least, greatest), colours, alpha=0.55, **look)
    for row in rows[is_choice]:  # Options have no order, so each that is near-best gets a mark.
        column = columns[row]
        places = np.unique(landscape.near[:, column]) / parameters.high[column]
        ax.plot(
            places, np.full(len(places), row), "s", ms=thickness, mew=0, c=colours[row], alpha=0.55
        )
    size = np.clip(thickness, 2.5, 7) ** 2
    ax.scatter(landscape.best_place[columns], rows, size, colours, linewidths=0, zorder=3)
    named = rows if labelled else rows[:: -(-len(rows) // 10)]
    style.name_ticks(ax, "y", named, [parameters[columns[row]].name for row in named])
    if labelled:
        ranges = [extent(landscape, column) for column in columns]
        style.side_notes(ax, ranges, colours)
    ends = (
        ("lower bound", "upper bound") if landscape.bounded.all() else ("least tried", "greatest")
    )
    ax.set_xticks([0, 1], ends, size=9)
    ax.vlines([0, 1], -0.5, len(rows) - 0.5, style.GREY, lw=0.6, zorder=0)
    style.bare_rows(ax, len(rows))
    ax.set_xlim(-0.03, 1.03)
    best = "knee" if study.run.objectives else "best"
    style.heading(ax, title, f"bar: {near_best(landscape)}", f"dot: {best}")
    labels = {f"{v} ({n:,})": c for v, c in COLOURS.items() if (n := (verdicts == v).sum())}
    style.legend(ax, style.colour_key(labels), columns=3, below=2.4)


def why_no_correlations(study: Study) -> str:
    landscape = study.landscape
    columns, _, count = landscape.correlations
    if not landscape.feasible:
        return style.NOTHING_FEASIBLE
    if len(columns) < 2:
        return "fewer than two numbers vary among the near-best solutions"
    few = f"only {counted(count, 'near-best solution')} differ, which is too few"
    return few if count < words.ENOUGH else ""


def correlations(study: Study, ax: Axes) -> None:
    landscape, title = study.landscape, "Parameters that vary together"
    if reason := why_no_correlations(study):
        return style.say_only(ax, title, reason)
    varied, matrix, _ = landscape.correlations
    if study.parameters is None:
        strongest = np.abs(matrix - np.diag(matrix.diagonal())).max(axis=1)
        shown = np.sort(np.argsort(-strongest, kind="stable")[:CORRELATED])
    else:
        shown = np.flatnonzero(np.isin(varied, study.chosen(0, varied)))
    if len(shown) < 2:
        return style.say_only(ax, title, "Fewer than two of these vary near the best")
    # Each pair stands once, so the first row and the last column would be empty.
    cells = matrix[np.ix_(shown[1:], shown[:-1])]
    cells = np.where(np.tri(len(cells), dtype=bool), cells, np.nan)
    sure = np.zeros(matrix.shape, bool)
    for *pair, _ in landscape.pairs:
        sure[tuple(varied.searchsorted(pair)[::-1])] = True
    sure = sure[np.ix_(shown[1:], shown[:-1])]
    scale = ScalarMappable(Normalize(-1, 1), "RdBu_r")
    fills = np.where(sure[..., None], scale.to_rgba(cells), to_rgba(style.FAINT))
    fills[np.isnan(cells)] = 0
    ax.pcolormesh(*[np.arange(len(shown)) - 0.5] * 2, fills, edgecolor="white", linewidth=1)
    ax.invert_yaxis()
    for row, column in np.argwhere(~np.isnan(cells)) if len(shown) <= CORRELATED else ():
        text, size = f"{round(cells[row, column], 2) + 0.0:.2f}", 9 if len(shown) < 8 else 6
        colour = "white" if sure[row, column] else style.MUTED
        ax.text(column, row, text, color=colour, size=size, **style.CENTRED)
    names, places = landscape.parameters.column("name")[varied[shown]].tolist(), range(len(cells))
    style.name_ticks(ax, "x", places, names[:-1], slanted=len("".join(names)) > 30)
    style.name_ticks(ax, "y", places, names[1:])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    style.colour_bar(ax, scale, "rank correlation")
    part = f"{len(shown)} of {len(varied):,} parameters" * (len(shown) < len(varied))
    style.heading(ax, title, "near the best; grey is weak or uncertain", part)
