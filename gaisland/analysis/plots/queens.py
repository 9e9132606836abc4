"""The queens on their board."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.ticker import PercentFormatter

from gaisland.analysis.plots import style
from gaisland.analysis.run import Run
from gaisland.analysis.timeline import spread
from gaisland.analysis.wording import counted
from gaisland.terminal import number
from islands.core.errors import InputError
from islands.problems.queens import count_attacks

CROWNED = 32  # On larger boards, a queen is a dot.
CHEQUERED = 64
JOINED = 150  # At most this many attacking pairs get a line.
HEAT_CELLS, HEAT_BLOCKS = 128, 40  # A board with more cells along its side is taken in blocks.
_HALF = np.array([(0, 8), (7, 8), (6, 5), (10, -5), (5, -1), (5, -8), (2, -2), (0, -9)]) / 24
CROWN = np.vstack([_HALF, _HALF[::-1] * (-1, 1)])


def board(run: Run, ax: Axes, epoch: int | None = None) -> None:
    _draw(run, ax, epoch)


def attacks(run: Run, ax: Axes, epoch: int | None = None) -> None:
    columns = _draw(run, ax, epoch)
    pairs = attacking_neighbours(columns)
    if len(pairs) > JOINED:
        ax.set_xlabel(f"{JOINED} of the pairs are joined", size=9, color=style.RED)
    pairs = pairs[spread(len(pairs), JOINED)]
    ends = np.dstack([columns[pairs], pairs])
    ax.add_collection(
        LineCollection(list(ends), colors=style.RED, linewidths=1.5 if len(pairs) < 30 else 0.7),
        autolim=False,
    )
    _queens(ax, ends.reshape(-1, 2), len(columns), style.RED, least=12)


def heatmap(run: Run, ax: Axes, epoch: int | None = None) -> None:
    """Count over the distinct solutions or, with an epoch or without several, a population."""
    rows, noun = run.solutions, "distinct solution"
    if epoch is not None or len(rows) < 2:
        rows = run.populations(-1 if epoch is None else epoch, columns=["epoch", "genome"])
        noun = "individual"
    if not len(rows):
        return style.say_only(ax, "Use of each cell", "No population has been saved yet")
    size = run.manifest["genome"]["size"]
    block = 1 if size <= HEAT_CELLS else -(-size // HEAT_BLOCKS)
    side, block_row = -(-size // block), np.arange(size) // block
    counts = np.zeros(side * side)
    for part in np.array_split(
        rows.genome.to_numpy(), min(len(rows), 1 + len(rows) * size // 10**6)
    ):
        columns = style.as_permutations(run, np.stack(list(part))).astype(np.int64)
        counts += np.bincount((block_row * side + columns // block).ravel(), minlength=side * side)
    cells = np.bincount(block_row)  # The last block may be smaller.
    use = counts.reshape(side, side) / np.outer(cells, cells) / len(rows)
    end = side * block - 0.5
    image = ax.imshow(use, "Blues", vmin=0, extent=(-0.5, end, end, -0.5), interpolation="nearest")
    _frame(ax, size)
    style.colour_bar(ax, image, "share with a queen there", format=PercentFormatter(1))
    note = counted(len(rows), noun) + f" of epoch {rows.epoch.iloc[0]:,}" * (noun == "individual")
    style.heading(ax, "Use of each cell", note + f"; in blocks of {block:,}" * (block > 1))


def attacking_neighbours(columns: np.ndarray) -> np.ndarray:
    """Return the rows of queens next to each other on a diagonal. Their lines join every pair."""
    rows, pairs = np.arange(len(columns)), []
    for diagonal in columns + rows, columns - rows:
        order = diagonal.argsort(kind="stable")
        shared = np.flatnonzero(np.diff(diagonal[order]) == 0)
        pairs.append(np.column_stack([order[shared], order[shared + 1]]))
    return np.concatenate(pairs)


def _draw(run: Run, ax: Axes, epoch: int | None) -> np.ndarray:
    columns, best, source = style.best_order(run, epoch)
    size, weights = len(columns), run.display.get("weights")
    if weights is not None:
        if weights.shape != (size, size) or weights.dtype.kind not in "iuf":
            raise InputError(f"{run.path}: its weights do not fit a board of {size:,} queens")
        image = ax.imshow(weights, ListedColormap(colormaps["YlGn"](np.linspace(0, 0.6, 64))))
        style.colour_bar(ax, image, "weight")
        source = f"weight {number(best.fitness)}; {source}"
    elif size <= CHEQUERED:
        dark = np.indices((size, size)).sum(0) % 2
        shade = "#cfd8e0" if size <= CROWNED else "#eef1f4"
        ax.imshow(dark, ListedColormap(["#f9fafb", shade]), interpolation="none")
    _queens(ax, np.column_stack([columns, np.arange(size)]), size, style.INK, min(12, 2e4 / size))
    _frame(ax, size)
    pairs = count_attacks(columns)
    state = counted(pairs, "attacking pair") if pairs else "no attacks"
    style.heading(ax, f"{size:,} queens, {state}", source)
    return columns


def _queens(ax: Axes, cells: np.ndarray, size: int, colour: str, least: float) -> None:
    """Draw crowns as large as their cells, or dots of area `least`."""
    layer = 3 if colour == style.RED else 1  # The lines of attack lie between the two.
    if size <= CROWNED:
        crowns = PolyCollection([CROWN + cell for cell in cells], color=colour, lw=0, zorder=3)
        ax.add_collection(crowns, autolim=False)
    else:
        many = len(cells) > style.RASTERIZED
        x, y = cells.T
        ax.scatter(x, y, least, colour, linewidths=0, zorder=layer, rasterized=many)


def _frame(ax: Axes, size: int) -> None:
    ax.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5), aspect="equal")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(style.whole_ticks(8 if size < 1000 else 5))
        axis.set_major_formatter(style.COMMAS)
    ax.tick_params(labelsize=8, length=0, colors=style.MUTED)
    ax.spines[:].set_color("#b8c1ca")
