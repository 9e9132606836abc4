"""A magic square, with the sums of its lines."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import ListedColormap
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from gaisland.analysis.plots import style
from gaisland.analysis.run import Run
from gaisland.analysis.wording import counted
from islands.core.errors import InputError

NUMBERED = 16  # Larger squares are drawn in colour alone.
GIVEN = "#d5e3f1"


def order_of(run: Run) -> int:
    """Return the length of the square's side, or 0 if the genes make no square."""
    size = run.manifest["genome"]["size"]
    return math.isqrt(size) if math.isqrt(size) ** 2 == size else 0


def square(run: Run, ax: Axes, epoch: int | None = None) -> None:
    genes, _, source = style.best_order(run, epoch)
    order = order_of(run)
    given = run.display.get("given", np.zeros(len(genes))).ravel() != 0
    if not order or len(given) != len(genes):
        raise InputError(f"{run.path}: its {len(genes):,} genes do not fill its square")
    cells, wanted = genes.reshape(order, order) + 1, order * (order**2 + 1) // 2
    # Rows to the right, columns below, and each diagonal at the corner that it points to.
    sums = np.array([*cells.sum(1), *cells.sum(0), cells.trace(), cells[::-1].trace()])
    gap = 0.65 if order <= NUMBERED else order / 30
    lines, after, before = np.arange(order), order - 0.5 + gap, -0.5 - gap
    x = np.concatenate([np.full(order, after), lines, [after, after]])
    y = np.concatenate([lines, np.full(order, after), [after, before]])
    colours = np.where(sums == wanted, style.GREEN, style.RED)
    if order <= NUMBERED:
        edges = np.arange(order + 1) - 0.5
        shades = ListedColormap(["white", GIVEN])
        ax.pcolormesh(
            edges,
            edges,
            given.reshape(order, order),
            cmap=shades,
            vmin=0,
            vmax=1,
            edgecolors="#b8c1ca",
            linewidth=0.6,
        )
        width = max(3, len(str(sums.max())))
        rows, columns = np.indices(cells.shape).reshape(2, -1)
        _write(ax, cells.ravel(), columns, rows, [style.INK], width)
        _write(ax, sums, x, y, colours.tolist(), width)
        notes = source, "given cells shaded" * bool(given.any())
    else:
        notes = source, "a line is green if right, red if wrong"
        style.colour_bar(ax, ax.imshow(cells, colormaps["Blues"]), "number")
        for right, size in (True, 8), (False, 14):  # Wrong lines go on top, however few.
            chosen = (sums == wanted) == right
            ax.scatter(x[chosen], y[chosen], size, colours[chosen], marker="s", linewidths=0)
    ax.set(xlim=(-0.55, after + gap), ylim=(after + gap, before - gap / 2), aspect="equal")
    ax.set_axis_off()
    wrong = int((sums != wanted).sum())
    state = f"{counted(wrong, 'line')} not adding up" if wrong else "every line adds up"
    style.heading(ax, f"Task {order}: {state} to {wanted:,}", *notes)


def _write(
    ax: Axes, numbers: np.ndarray, x: np.ndarray, y: np.ndarray, colours: list[str], width: int
) -> None:
    """Write numbers as outlines in the cells' own units, so that they fit at any figure size."""
    outlines = []
    for value, centre in zip(numbers.tolist(), np.column_stack([x, y]), strict=True):
        text = TextPath((0, 0), str(value), size=1, usetex=False)
        drawn = np.asarray(text.vertices)[text.codes != text.CLOSEPOLY]
        middle = (drawn.min(0) + drawn.max(0)) / 2
        place = Affine2D().translate(*-middle).scale(1.2 / width, -1.2 / width).translate(*centre)
        outlines.append(text.transformed(place))
    ax.add_collection(PathCollection(outlines, facecolors=colours, linewidths=0), autolim=False)
