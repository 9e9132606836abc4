"""Every kind of plot, and which of them suit a run."""

from collections.abc import Callable
from typing import NamedTuple

from gaisland.analysis.plots import ancestry, curves, flow, queens, square, tour
from gaisland.analysis.run import Run

QUEENS = "queens", "weighted_queens"


class Kind(NamedTuple):
    draw: Callable[..., None]  # (run, axes), and for a solution, (run, axes, epoch)
    caption: str
    problems: tuple[str, ...] = ()  # whose solutions it draws; none for a plot of the search


KINDS = {
    "learning": Kind(
        curves.learning,
        "Each island's best and mean fitness. Where the black line is flat, nothing improved.",
    ),
    "diversity": Kind(
        curves.diversity,
        "How much the members of each island differ. Near 0, crossover has little to work with.",
    ),
    "migration": Kind(
        flow.migration,
        "Where migrants went, and how often one was better than all that its new island had.",
    ),
    "ancestry": Kind(
        ancestry.ancestry,
        "A band per island, coloured by the island on which its members' lines began. "
        "A colour that spreads is a line taking over through migration.",
    ),
    "board": Kind(queens.board, "The best placement of the queens.", QUEENS),
    "attacks": Kind(queens.attacks, "The best placement. Any attacks are in red.", QUEENS),
    "heatmap": Kind(queens.heatmap, "How often each cell holds a queen.", QUEENS),
    "square": Kind(square.square, "The best square, with the sum of each line.", ("magic_square",)),
    "tour": Kind(tour.tour, "The shortest route found.", ("tsp",)),
}


def kinds_for(run: Run) -> list[str]:
    """Return the kinds that have something to show, without repeats."""
    last = run.populations(-1, columns=["epoch"]).epoch
    if last.empty:
        return []
    kinds = ["learning", "diversity"] if last.any() or run.history.epoch.any() else []
    if len(run.migrations):
        kinds += ["migration", "ancestry"]
    # A problem's name is the user's to choose, so it proves nothing about the genome.
    if run.manifest["genome"]["type"] != "permutation":
        return kinds
    if run.problem in QUEENS:
        kinds += ["attacks", "heatmap"]
    elif run.problem == "magic_square" and square.order_of(run):
        kinds.append("square")
    elif run.problem == "tsp" and "points" in run.display:
        kinds.append("tour")
    return kinds
