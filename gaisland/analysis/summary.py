"""What `show` and `report` say about a run."""

import functools
import json
import math
from typing import Any

import numpy as np
import pandas as pd

from gaisland import front_text
from gaisland.analysis import fronts, problem_findings
from gaisland.analysis.findings import findings_of
from gaisland.analysis.run import Run, Source, load
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import Timeline
from gaisland.analysis.wording import Finding, counted, percent, printable
from gaisland.terminal import best_in_words, constraint_lines, drawing, give_or_take, number
from migration.store.history import objective_columns

SHOWN_ISLANDS, SHOWN_STOPS = 64, 200
CUT_SHORT = {"error": "ended in an error", "interrupted": "was interrupted"}


class Summary:
    """A run's result or best so far, the state of its islands, and the findings."""

    def __init__(self, run: Run, within: float | None = None) -> None:
        # A run writes its tables, then its result, then lets go of its lock. So read backwards.
        self.run, self.running, self.result = run, run.running, run.result
        self.study = Study(run, within=within)
        self.outcome = self.result or _outcome_so_far(self.study.timeline)
        if run.objectives and not self.result:
            self.outcome |= fronts.outcome_so_far(run)

    @functools.cached_property
    def findings(self) -> list[Finding]:
        """The progress comes first, then the user's problem, and then the rest of the search."""
        of_search = fronts.findings_of if self.run.objectives else findings_of
        found = of_search(self.study.timeline, self.result)
        if ending := CUT_SHORT.get(self.outcome["stopped_by"]):  # No advice on the search holds.
            fact = f"The run {ending} after {counted(self.outcome['evaluations'], 'evaluation')}"
            found = [Finding("progress", fact), *(each._replace(advice="") for each in found)]
        return [*found[:1], *problem_findings.findings_of(self.study, self.result), *found[1:]]

    @functools.cached_property
    def islands(self) -> pd.DataFrame:
        return _islands(self.study.timeline)

    @functools.cached_property
    def searches(self) -> pd.DataFrame:
        return pd.DataFrame() if self.run.objectives else self.study.timeline.searches

    @property
    def verdict(self) -> str:
        outcome = self.outcome
        state = {True: "Solved", False: "Target not reached", None: "Done"}[outcome["solved"]]
        if not self.result:
            state = {True: "Running", False: "Killed", None: "Running, or killed"}[self.running]
        elif outcome["stopped_by"] in ("interrupted", "error"):
            state = "Failed" if outcome["stopped_by"] == "error" else "Interrupted"
        elif outcome["solved"] is False and len(self.run.solutions):
            state = "Too few solutions"
        if outcome["violation"] is None:
            return f"{state}: no result {'at all' if self.result else 'yet'}"
        if not outcome["feasible"]:
            return (
                f"{state}: nothing feasible (least violation {number(float(outcome['violation']))})"
            )
        best = best_in_words(outcome.get("front"), outcome["best"])
        best += give_or_take(outcome.get("best_error"))
        return f"{state}: {best}{'' if self.result else ' so far'}"

    @property
    def facts(self) -> dict[str, str]:
        run, outcome, genome = self.run, self.outcome, self.run.manifest["genome"]
        direction = "maximised" if run.maximize else "minimised"
        if named := run.manifest.get("objectives"):
            direction = ", ".join(f"{name} {word}imised" for name, word in named.items())
        facts = {
            "Problem": f"{run.problem}, {direction}",
            "Genome": f"{genome['type']}, {counted(genome['size'], 'gene')}",
            "Generations": f"{outcome['generations']:,} in {counted(outcome['epochs'], 'epoch')}",
            "Evaluations": f"{outcome['evaluations']:,}",
            "Search time": f"{number(float(format(outcome['search_seconds'], '.3g')))} s",
            "Seed": str(outcome["seed"]),
        }
        if self.result and outcome["stopped_by"]:  # An Optimizer may not have stopped.
            facts["Ran on"] = f"{outcome['executor']}, {counted(outcome['workers'], 'worker')}"
            facts["Stopped by"] = outcome["stopped_by"]
        elif not self.result and self.running is False:
            facts["Stopped by"] = "a kill or a crash"
        return facts

    @property
    def solution(self) -> str:
        if (solution := self.outcome["solution"]) is None:
            return ""
        front = front_text.introduction(self.outcome.get("front"), self.outcome["best"])
        constraints = constraint_lines(self.outcome.get("constraints", []))
        drawn = (
            _route(names) if (names := self.run.stop_names) else drawing(self.run.type, solution)
        )
        return "\n".join([*front, drawn, *constraints])

    @property
    def island_table(self) -> pd.DataFrame:
        """The first islands, as text."""
        table = self.islands.head(SHOWN_ISLANDS)
        if not table.violation.any():
            table = table.drop(columns="violation")
        formats = {"mean": "{:,.6g}".format, "diversity": "{:.2f}".format}
        numbers = table.drop(columns="search") + 0.0
        text = pd.DataFrame({n: numbers[n].map(formats.get(n, number)) for n in numbers})
        if table.search.nunique() > 1:
            text.insert(1, "search", table.search)
        return text

    @property
    def search_table(self) -> pd.DataFrame:
        """What each search did, as text. It is empty unless there were several."""
        if len(self.searches) < 2:
            return pd.DataFrame()
        table, led = self.searches, self.searches.records > 0
        best = (table.best + 0.0).map(number).where(table.violation == 0, "infeasible")
        return pd.DataFrame(
            {
                "search": table.search,
                "evaluations": table.evaluations.map("{:,}".format),
                "share": table.share.map(percent),
                "records": table.records.map("{:,}".format),
                "last record": best.where(led, "-"),
                "in epoch": table.epoch.map("{:,.0f}".format).where(led, "-"),
            }
        )

    @property
    def islands_left_out(self) -> str:
        more = len(self.islands) - SHOWN_ISLANDS
        return f"and {counted(more, 'more island')}, all in run.history" if more > 0 else ""

    def to_text(self) -> str:
        facts = "\n".join(f"{name:12} {value}" for name, value in self.facts.items())
        table = self.island_table.to_string(index=False) if len(self.islands) else ""
        parts = [
            f"{self.run.path}\n{self.verdict}",
            self.solution,
            facts,
            self.search_table.to_string(index=False) if len(self.search_table) else "",
            f"{table}\n{self.islands_left_out}".rstrip(),
            "\n".join(f"- {finding}" for finding in self.findings),
        ]
        return printable("\n\n".join(filter(None, parts)))

    def to_json(self) -> str:
        content = self.outcome | {
            "run_dir": str(self.run.path),
            "problem": self.run.problem,
            "finished": self.result is not None,
            "running": self.running,
            "searches": _records(self.searches),
            "islands": _records(self.islands),
            "findings": [finding._asdict() for finding in self.findings],
        }
        return json.dumps(content, default=np.ndarray.tolist)


def findings(run: Source, *, within: float | None = None) -> list[Finding]:
    """Return what `gaisland show` concludes from a run. `within` is as in `plot`."""
    return Summary(load(run), within).findings


def _route(names: list[str]) -> str:
    shown = [" ".join(name.split()) for name in names[:SHOWN_STOPS]]
    rest = f" ... ({len(names):,} stops; all are in route.csv)" * (len(names) > SHOWN_STOPS)
    return " -> ".join(shown) + rest


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """JSON has no NaN and no infinity."""
    missing = table.isna() | table.isin([np.inf, -np.inf])
    return table.astype(object).where(~missing, None).to_dict("records")


def _islands(timeline: Timeline) -> pd.DataFrame:
    first, *rest = objective_columns(timeline.run.objectives) or ["best"]
    scores = [first, *rest, "violation"] if rest else [first, "violation", "mean"]
    names = ["island", "search", "generation", *scores, "diversity", "evaluations"]
    islands = timeline.history.tail(timeline.run.islands)[names].reset_index(drop=True)
    events = {
        "restarts": timeline.restarts.island,
        "immigrants": timeline.migrants.target[timeline.migrants.accepted],
    }
    counts = {n: at.value_counts().reindex(islands.index, fill_value=0) for n, at in events.items()}
    return islands.assign(**counts)


def _outcome_so_far(timeline: Timeline) -> dict[str, Any]:
    """Return the keys of result.json, as far as the tables give them."""
    run, now = timeline.run, timeline.history.tail(timeline.run.islands)
    outcome: dict[str, Any] = dict.fromkeys(["best", "solution", "violation", "solved"])
    for record in timeline.records.tail(1).itertuples():
        scores = {"best": record.best + 0.0, "violation": record.violation}
        outcome |= {name: value for name, value in scores.items() if math.isfinite(value)}
        # Between snapshots, the best is known only by its fitness.
        if (
            not run.objectives
            and run.snapshots
            and (saved := run.best(-1))[1:3] == (record.best, record.violation)
        ):
            named = isinstance(saved.solution, dict)
            outcome["solution"] = saved.solution if named else saved.solution.tolist()
    return outcome | {
        "feasible": outcome["violation"] == 0,
        "stopped_by": None,
        "generations": max(now.generation, default=0),
        "epochs": max(now.epoch, default=0),
        "evaluations": sum(now.evaluations),
        "search_seconds": max(now.seconds, default=0.0),
        "seed": run.settings.get("seed"),
        "executor": run.settings.get("executor"),
    }
