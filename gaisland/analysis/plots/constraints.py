"""How much room each constraint has."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gaisland.analysis.plots import style
from gaisland.analysis.study import Study

TITLE = "Slack of each constraint"
COLOURS = {"broken": style.RED, "binds": style.ORANGE, "met": style.GREEN, "has slack": style.BLUE}
ON_THE_EDGE = 1e-3  # Less slack than this share of a constraint's usual size is none.
DECADES = 4  # A log scale of slack spans at most these.


def constraints(study: Study, ax: Axes) -> None:
    recorded = (study.run.result or {}).get("constraints")
    table = _at_the_best(recorded) if recorded else _among_the_near_best(study)
    if table.empty:
        return style.say_only(ax, TITLE, "No constraint's amount is known near the best")
    total, room = len(table), int(style.rows_that_fit(ax))
    if total > room:
        urgency = table.state.map(list(COLOURS).index)
        table = table.assign(urgency=urgency).sort_values(["urgency", "least"]).head(room)
    rows, colours = np.arange(len(table)), table.state.map(COLOURS).tolist()
    start, end = (0.0 if recorded else table.least), table.most
    ax.hlines(rows, start, end, colours, lw=np.clip(100 / len(rows), 5, 12), alpha=0.55)
    ax.scatter(table.least, rows, 36, colours, linewidths=0, zorder=3)
    ax.axvline(0, color=style.INK, lw=0.8)
    sizes = np.abs(table.most[table.state.isin(["broken", "has slack"]) & (table.most != 0)])
    logarithmic = bool(sizes.max() > 100 * sizes.min())
    if logarithmic:
        least = 10 ** np.floor(np.log10(max(sizes.min(), sizes.max() / 10**DECADES)))
        ax.set_xscale("symlog", linthresh=least)
        ax.xaxis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
        ax.xaxis.minorticks_off()
        ax.set_xlim(min(-least / 10, 2 * table.least.min()), max(least / 10, 2 * table.most.max()))
    else:
        ax.locator_params(axis="x", nbins=4)
        if not sizes.max() > 0:  # What is left is rounding, and should not look like slack.
            ax.set_xlim(np.array([-1, 1]) * max(1, 10 * np.abs(table.most).max()))
    ax.xaxis.set_major_formatter("{x:.6g}")
    style.name_ticks(ax, "y", rows, table.name.tolist())
    style.side_notes(ax, table.note.tolist(), colours)
    style.bare_rows(ax, len(rows))
    ax.set_xlabel(f"slack, in each one's own units{' (log scale)' * logarithmic}")
    where = "along the front" if study.run.objectives else "among the best so far"
    shown = f"the {len(rows)} tightest of {total:,}" * (len(rows) < total)
    style.heading(ax, TITLE, "at the best solution" if recorded else where, shown)
    labels = {state: colour for state, colour in COLOURS.items() if (table.state == state).any()}
    style.legend(ax, style.colour_key(labels))


def _at_the_best(recorded: list[dict]) -> pd.DataFrame:
    rows = []
    for each in recorded:
        amount, equality = np.float64(each["amount"]), each["name"].startswith("equality")
        slack = (-abs(amount) * (not each["met"]) if equality else -amount) + 0.0
        state = "met" if equality else "binds" if each["binds"] else "has slack"
        note = f"{slack:.3g}" if np.isfinite(slack) else "not finite"
        rows.append((each["name"], slack, slack, state if each["met"] else "broken", note))
    return pd.DataFrame(rows, columns=["name", "least", "most", "state", "note"])


def _among_the_near_best(study: Study) -> pd.DataFrame:
    """A front has no single best, and a run that is still going has no result."""
    landscape, samples, rows = study.landscape, study.landscape.samples, []
    if landscape.is_near.any():
        for i, slacks in enumerate(0.0 - samples.inequalities.T):
            least, most = slacks[landscape.is_near].min(), slacks[landscape.is_near].max()
            binds = least <= ON_THE_EDGE * np.nanmedian(np.abs(slacks))
            state, note = (
                "binds" if binds else "has slack",
                " to ".join(dict.fromkeys([f"{least:.3g}", f"{most:.3g}"])),
            )
            rows.append((f"constraint[{i}]", least, most, state, note))
        rows += [(f"equality[{i}]", 0, 0, "met", "0") for i in range(samples.equalities.shape[1])]
    return pd.DataFrame(rows, columns=["name", "least", "most", "state", "note"])
