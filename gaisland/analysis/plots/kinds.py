"""Every kind of plot, and which of them suit a run."""

from collections.abc import Callable
from typing import NamedTuple

from matplotlib.axes import Axes

from gaisland.analysis.plots import (
    ancestry,
    constraints,
    curves,
    failures,
    flow,
    front,
    parameters,
    queens,
    ranges,
    square,
    style,
    tour,
)
from gaisland.analysis.run import Run
from gaisland.analysis.study import Study
from gaisland.catalog import OWN, PROBLEMS


class Kind(NamedTuple):
    draw: Callable[[Study, Axes], None]
    caption: str
    options: tuple[str, ...] = ()  # It follows these fields of a Study.


def _of_solution(draw: Callable[[Run, Axes, int | None], None], caption: str) -> Kind:
    return Kind(lambda study, ax: draw(study.run, ax, study.epoch), caption, ("epoch",))


OF_PROBLEMS = {
    "parameters": Kind(
        parameters.parameters,
        "Each dot is a solution. A sharp V means that the parameter matters, and a flat edge "
        "that many of its values can do as well.",
        ("parameters", "within", "objective"),
    ),
    "ranges": Kind(
        ranges.ranges,
        "How far each parameter ranges among the solutions that are nearly as good as the best. "
        "The true range may be wider, since only solutions that were tried can show.",
        ("parameters", "within"),
    ),
    "correlations": Kind(
        ranges.correlations,
        "Near 1, two parameters rise together among the near-best solutions. Near -1, one falls "
        "as the other rises.",
        ("parameters", "within"),
    ),
    "failures": Kind(
        failures.failures,
        "Failures, against the parameters that best tell them from the rest.",
        ("parameters",),
    ),
    "constraints": Kind(
        constraints.constraints,
        "How much room each constraint has. One that binds has none, and holds the result back.",
    ),
}
OF_FRONTS = {
    "front": _of_solution(front.front, "The best trade-offs found, and the knee."),
    "growth": Kind(
        front.growth,
        "The front's hypervolume and size. Where flat, nothing improved.",
        ("against",),
    ),
    "finders": _of_solution(front.finders, "The island that found each point."),
    "stages": Kind(front.stages, "The front at several moments of the run."),
}
OF_SEARCHES = {
    "learning": Kind(
        curves.learning,
        "Each island's best and mean fitness. Where the black line is flat, nothing improved.",
        ("against",),
    ),
    "diversity": Kind(
        curves.diversity,
        "How much the members of each island differ. Near 0, they are copies of each other.",
        ("against",),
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
}
OF_BUILT_INS = {
    "board": _of_solution(queens.board, "The best placement of the queens."),
    "attacks": _of_solution(queens.attacks, "The best placement. Any attacks are in red."),
    "heatmap": _of_solution(queens.heatmap, "How often each cell holds a queen."),
    "square": _of_solution(square.square, "The best square, with the sum of each line."),
    "tour": _of_solution(tour.tour, "The shortest route found."),
}
#: These show how a front came about, which only a run folder records.
OF_FRONTS_PAST = "growth", "stages"
KINDS = OF_PROBLEMS | OF_FRONTS | OF_SEARCHES | OF_BUILT_INS


def why_not(study: Study, kind: str) -> str:
    """Return why a kind of plot can never be drawn of this run, if it cannot."""
    run = study.run
    if kind == "constraints":
        return study.why_no_constraints()
    if kind in OF_PROBLEMS:
        return study.why_no_parameters()
    if kind in OF_FRONTS and not run.objectives:
        return "it needs several objectives, and this run has one"
    if kind in OF_BUILT_INS and kind not in PROBLEMS[run.type].plots:
        owner = next(name for name, built_in in PROBLEMS.items() if kind in built_in.plots)
        return f"it draws a {owner} problem, and this is {run.problem!r}"
    if kind in ("migration", "ancestry", *OF_FRONTS_PAST) and not run.has_folder:
        return "it needs a run folder, which solve writes if it is given out="
    return ""


def left_out(study: Study) -> dict[str, str]:
    """Return the plots of a user's problem that have nothing to show, and why."""
    if study.run.type != OWN:
        return {}
    reasons = {kind: why_not(study, kind) for kind in OF_PROBLEMS}
    if study.is_about_parameters:
        reasons["correlations"] = ranges.why_no_correlations(study) or (
            "" if study.landscape.pairs else "no two parameters clearly vary together"
        )
        reasons["failures"] = failures.why_no_failures(study)
        reasons["ranges"] = "" if study.landscape.feasible else style.NOTHING_FEASIBLE
    return {kind: reason for kind, reason in reasons.items() if reason}


def kinds_for(study: Study) -> list[str]:
    """Return the kinds that have something to show, without repeats."""
    run = study.run
    if not run.snapshots:
        return []
    kinds = list(OF_PROBLEMS) if run.type == OWN else []
    curves = ["learning", "diversity"] if study.timeline.epochs.any() else []
    flow = ["migration", "ancestry"] if len(study.timeline.migrants) else []
    if run.objectives and run.front_snapshots:
        fronts = [kind for kind in OF_FRONTS if kind != "finders" or front.shows_finders(run)]
        kinds = [*fronts, *kinds, "diversity", *flow[:1]]
    else:
        kinds += [*curves, *flow, *PROBLEMS[run.type].plots]
    empty = {"board", *left_out(study)}  # The plot of attacks has the board too.
    empty |= {"tour"} if "tour" in kinds and "points" not in run.display else set()
    empty |= {"square"} if not square.order_of(run) else set()
    return [kind for kind in kinds if kind not in empty and not why_not(study, kind)]
