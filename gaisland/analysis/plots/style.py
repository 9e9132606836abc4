"""What the plots have in common."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import Locator, LogLocator, MaxNLocator, NullLocator

from gaisland.analysis.landscape import Landscape
from gaisland.analysis.plots.fonts import fonts_for
from gaisland.analysis.run import Best, Run
from gaisland.analysis.wording import printable
from gaisland.parameters import CHOICE, WHOLE
from islands.core.errors import InputError

INK, MUTED, FAINT, RED, BLUE = "#1f2933", "#56616c", "#e4e8ec", "#d62728", "#1f66a8"
GREY, GREEN, ORANGE = "#aab4be", "#2a7f46", "#e08a1e"
FEW_ISLANDS = 10  # Colours can tell this many apart.
MOST_ISLANDS = 64  # Of more than these, an even sample is drawn.
LONG_RUN = 1000  # Beyond these epochs time is logarithmic, so that the start stays visible.
LONG_RANGE = 100  # So are evaluations and seconds, once the last is this many times the first.
AXES_SHARE = 0.77  # By matplotlib's default margins, axes fill this share of their room.
RASTERIZED = 5000  # An SVG holds more marks than this as a picture.
ROW_INCHES = 0.2  # A row with a label needs this height.
NOTHING_FEASIBLE = "nothing feasible has been found"
COMMAS = "{x:,.0f}"
CENTRED: dict[str, Any] = {"ha": "center", "va": "center_baseline"}


def heading(ax: Axes, title: str, *notes: str) -> None:
    note = "; ".join(filter(None, notes))
    ax.set_title(title, loc="left", size=11, weight="bold", color=INK, pad=20 if note else 8)
    where: dict[str, Any] = {
        "xycoords": "axes fraction",
        "xytext": (0, 6),
        "textcoords": "offset points",
    }
    # It is left out of the layout, which would otherwise shrink the plot to fit a long note.
    ax.annotate(note, (0, 1), size=9, color=MUTED, in_layout=False, **where)


def say_only(ax: Axes, title: str, reason: str) -> None:
    heading(ax, title)
    reason = textwrap.fill(reason[0].upper() + reason[1:], 45)
    ax.text(0.5, 0.5, reason, ha="center", va="center", color=MUTED, transform=ax.transAxes)
    ax.set_axis_off()


def whole_ticks(most: int = 8) -> Locator:
    return MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def plain_frame(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)


def inches_of(ax: Axes) -> tuple[float, float]:
    """Return the room that the axes have, with that of their labels, before any layout is made."""
    box, per_inch = ax.get_window_extent(), AXES_SHARE * ax.figure.dpi
    return box.width / per_inch, box.height / per_inch


def plain(name: str, most: int = 40) -> str:
    """Matplotlib would read what stands between dollar signs as mathematics."""
    name = printable(name.replace("\n", " "))
    return (name if len(name) <= most else f"{name[: most - 1]}…").replace("$", r"\$")


def label(ax: Axes, axis: str, text: str, most: int = 70, **look: Any) -> None:
    """Label an axis with text that may be the user's."""
    getattr(ax, f"set_{axis}label")(plain(text, most), family=fonts_for(text), **look)


def name_ticks(
    ax: Axes, axis: str, places: Any, names: Sequence[str], slanted: bool = False, most: int = 22
) -> None:
    look: dict[str, Any] = {"rotation": 35, "ha": "right"} if slanted else {}
    labels, family = [plain(name, most) for name in names], fonts_for("".join(names))
    getattr(ax, f"set_{axis}ticks")(places, labels, size=9, family=family, **look)


def side_notes(ax: Axes, notes: Sequence[str], colours: Sequence[str]) -> None:
    """Write a note to the right of each row."""
    for row, (note, colour) in enumerate(zip(notes, colours, strict=True)):
        ax.annotate(
            plain(note, 26), (1, row), (6, 0), xycoords=ax.get_yaxis_transform(),
            textcoords="offset points", size=9, color=colour, va="center", family=fonts_for(note),
        )  # fmt: skip


def rows_that_fit(ax: Axes) -> float:
    """Return how many rows with a label there is room for, between a heading and a key."""
    return max(1.0, inches_of(ax)[1] - 1.5) / ROW_INCHES


def colour_key(labels: dict[str, str]) -> list[Line2D]:
    """Return a dot for each label, in its colour."""
    return [Line2D([], [], marker="o", ls="", c=c, label=text) for text, c in labels.items()]


def bare_rows(ax: Axes, count: int) -> None:
    ax.set_ylim(count - 0.5, -0.5)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=9)


def time_axis(ax: Axes, against: str, times: np.ndarray) -> None:
    """Set up the x axis for these rising epochs, evaluations or seconds."""
    plain_frame(ax)
    last = times[-1] or 1
    if against == "epoch":
        first, logarithmic = 0, last > LONG_RUN
        if logarithmic:
            ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    elif logarithmic := 0 < LONG_RANGE * (first := times[0]) < last:
        ax.set_xscale("log")
    if logarithmic:
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6) if against == "seconds" else whole_ticks(6))
    ax.xaxis.set_major_formatter("{x:,.6g}" if against == "seconds" else COMMAS)
    ax.set_xlim(first if logarithmic else 0, last)
    ax.set_xlabel(f"{against}{' (log scale)' * bool(logarithmic)}")


def parameter_axis(ax: Axes, axis: str, landscape: Landscape, column: int, ticks: int = 3) -> None:
    """Make an axis span a parameter's bounds, on its own scale."""
    parameters, scale = landscape.parameters, getattr(ax, f"{axis}axis")
    parameter, low, high = parameters[column], parameters.low[column], parameters.high[column]
    if parameter.kind == CHOICE:
        options = np.arange(high + 1)[:: -(-int(high + 1) // (2 * ticks))]
        names = [parameter.text(option) for option in options]
        most = 22 if axis == "y" else max(3, 7 * ticks // len(names))
        name_ticks(ax, axis, options, names, most=most)
    elif parameter.log:
        ax.set(**{f"{axis}scale": "log"})
        few = high < 30 * low
        scale.set_major_locator(LogLocator(subs=(1, 2, 5) if few else (1,), numticks=ticks + 1))
        scale.set_minor_locator(NullLocator())
    else:
        scale.set_major_locator(MaxNLocator(ticks, integer=parameter.kind == WHOLE))
    if parameter.kind != CHOICE:
        scale.set_major_formatter("{x:.6g}")
    if parameter.log:
        room = (high / low) ** 0.04
        ax.set(**{f"{axis}lim": (low / room, high * room)})
    else:
        room = max(0.04 * (high - low), 0.5 * (parameter.kind in (CHOICE, WHOLE))) or 1
        ax.set(**{f"{axis}lim": (low - room, high + room)})
    label(ax, axis, parameter.name, 7 * ticks, size=9, labelpad=2)


def jittered(landscape: Landscape, column: int) -> np.ndarray:
    """Return a parameter's values, with whole ones scattered so that their dots stay apart."""
    values, parameter = landscape.values[:, column], landscape.parameters[column]
    if parameter.kind not in (CHOICE, WHOLE) or parameter.log:
        return values
    return values + np.random.default_rng(column).uniform(-0.2, 0.2, len(values))


def dots(
    ax: Axes, x: np.ndarray, y: np.ndarray, size: float, colour: str, label: str, marker: str = "o"
) -> None:
    """Draw a scatter in one colour. As a line without its joins, that is several times quicker."""
    many = len(x) > RASTERIZED // 25
    ax.plot(x, y, marker, ms=size**0.5, mew=0, c=colour, alpha=0.75, label=label, rasterized=many)


def mark_best(ax: Axes, place: Any, label: str) -> None:
    ax.plot(*place, "*", ms=9, mfc="#ffd23f", mec=INK, mew=0.7, label=label, zorder=5)


def island_rows(ax: Axes, shown: np.ndarray) -> None:
    """Label a plot whose row i, from the top, is island `shown[i]`."""
    ax.set(ylim=(len(shown) - 0.5, -0.5), ylabel="island")
    ax.yaxis.set_major_locator(whole_ticks(16))
    ax.yaxis.set_major_formatter(
        lambda row, _: f"{shown[int(row)]:,}" if 0 <= row < len(shown) else ""
    )


def sampled(shown: np.ndarray, islands: int) -> str:
    return f"{len(shown)} of {islands:,} islands shown" if len(shown) < islands else ""


def island_colours(islands: int) -> np.ndarray:
    if islands <= FEW_ISLANDS:
        return colormaps["tab10"](np.arange(islands))
    return colormaps["turbo"](np.linspace(0.04, 0.96, islands))


def colour_bar(ax: Axes, colours: ScalarMappable, label: str, **options: Any) -> Colorbar:
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.03, 1)), **options)
    bar.set_label(label, size=9)
    bar.ax.tick_params(labelsize=8, length=0)
    bar.ax.spines[:].set_visible(False)
    return bar


def island_key(ax: Axes, islands: int, label: str = "island") -> None:
    if islands > 1:
        scale = ScalarMappable(
            Normalize(-0.5, islands - 0.5), ListedColormap(island_colours(islands))
        )
        colour_bar(ax, scale, label, ticks=whole_ticks(FEW_ISLANDS + 1)).ax.invert_yaxis()


def mark_restarts(ax: Axes, x: np.ndarray, y: np.ndarray) -> list[Line2D]:
    if not len(x):
        return []
    size = float(np.clip(40 / len(x) ** 0.4, 2, 6.5))
    return ax.plot(
        x, y, "v", ms=size, mec=INK, mfc="white", mew=size / 7, zorder=4, clip_on=False,
        label="restart", rasterized=len(x) > RASTERIZED,
    )  # fmt: skip


def legend(ax: Axes, handles: list, columns: int = 5, below: float = 4.2) -> None:
    """Put a key under the axes, where it hides nothing."""
    if handles:
        labels = [handle.get_label() for handle in handles]
        key = ax.legend(
            handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=below,
            ncols=columns, prop={"size": 9, "family": fonts_for("".join(labels))}, frameon=False,
            handlelength=1.5, columnspacing=1.1, handletextpad=0.5, borderpad=0,
        )  # fmt: skip
        for sample in key.get_lines():
            sample.set(markersize=6.5, markeredgewidth=0.9)


def best_order(run: Run, epoch: int | None) -> tuple[np.ndarray, Best, str]:
    """Return the permutation to draw, its scores, and words for where it is from."""
    best = run.best(epoch)
    order = as_permutations(run, np.asarray(best.solution)[None])[0]
    return order, best, "best of the run" if best.epoch is None else f"best of epoch {best.epoch:,}"


def as_permutations(run: Run, genomes: np.ndarray) -> np.ndarray:
    size = run.manifest["genome"]["size"]
    shaped = genomes.dtype.kind == "i" and genomes.shape[1:] == (size,)
    if not shaped or (np.sort(genomes) != np.arange(size)).any():
        raise InputError(f"{run.path}: cannot be drawn: a genome is not a permutation of {size:,}")
    return genomes
