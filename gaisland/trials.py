"""A run's trials as a table, from memory or from its folder."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from islands.core.errors import InputError
from islands.core.scores import COST, VIOLATION
from islands.evaluation.trials import SAMPLED, STATUSES, TrialLog, in_order
from islands.problem import Problem
from migration.store import trials as store
from migration.store.history import objective_columns

if TYPE_CHECKING:
    import pandas as pd


def described(problem: Problem) -> dict[str, Any]:
    """Return what it takes to read a problem's trials. `signs` turn costs into values."""
    signs = {"value": problem.sign}
    if problem.several:
        signs = dict(
            zip(objective_columns(problem.several), problem.several.signs.tolist(), strict=True)
        )
    return {"genome": problem.genome.describe(), "signs": signs}


def open_log(problem: Problem, run: Path | None, stack: contextlib.ExitStack) -> TrialLog:
    """Return a log that holds the trials in the folder, if there is one, and adds to it."""
    trials = TrialLog(problem)
    if run:
        if stored := store.read(run):
            if stored[1].dtype != trials.type:
                raise InputError(f"{run / store.NAME} is from another run; delete it to go on")
            trials.add(stored[1])
        file = store.TrialFile(run, trials.type, described(problem))
        trials.write = stack.enter_context(contextlib.closing(file)).write
    return trials


def to_frame(about: dict[str, Any], rows: np.ndarray) -> "pd.DataFrame":
    """A parameter whose name another column has is called `parameter_` and that name."""
    import pandas as pd

    from gaisland.analysis.decoding import decoded

    rows = in_order(rows)
    # Samples repeat a leader, so among the first rows they would show it before it was found.
    rows = rows[np.lexsort((rows["island"] == SAMPLED, rows["noisy"]))]
    scores, signs = rows["score"], about["signs"].items()
    columns = {name: sign * scores[:, COST + i] + 0.0 for i, (name, sign) in enumerate(signs)} | {
        "violation": np.where(np.isnan(scores[:, COST]), np.nan, scores[:, VIOLATION]),
        "status": np.array(STATUSES)[rows["status"]],
        "seconds": rows["seconds"],
        "island": rows["island"],
    }
    genes = decoded(about["genome"], np.ascontiguousarray(rows["genes"]))
    if not isinstance(genes, pd.DataFrame):
        genes = pd.DataFrame({"solution": pd.Series(list(genes), dtype=object)})
    return genes.rename(columns={name: f"parameter_{name}" for name in columns}).assign(**columns)
