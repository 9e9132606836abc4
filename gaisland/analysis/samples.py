"""Every solution whose score a run has kept, from whichever records it has."""

from typing import NamedTuple

import numpy as np

from gaisland.analysis.run import Run
from gaisland.analysis.timeline import spread
from islands.core.errors import InputError
from islands.core.scores import COST, VIOLATION
from islands.evaluation import amounts
from islands.evaluation.trials import OK, STATUSES, in_order
from migration.store.history import objective_columns

MOST_GENES = 5_000_000  # Of more than these, an even sample is studied.
SNAPSHOTS = 40
STAGES, LEAST_PER_STAGE = 40, 30  # Trials are cut into stages, each made at about one time.
SURVEYED = "survey sample"
NAN = len(STATUSES)
#: This is what each status is called.
OUTCOMES = "succeeded", "raised an error", "timed out", "crashed", "gave NaN"


class Samples(NamedTuple):
    """The first stage is the nearest thing to a random sample that the run has."""

    noun: str  # This is what a plot calls one of them.
    genes: np.ndarray
    violation: np.ndarray
    costs: np.ndarray  # It has a column for each objective.
    status: np.ndarray  # Each is a place in `OUTCOMES`.
    stage: np.ndarray  # Only solutions of one stage are fit to be compared.
    inequalities: np.ndarray  # It has a column for each constraint, if the amounts were kept.
    equalities: np.ndarray

    @property
    def surveyed(self) -> bool:
        return self.noun == SURVEYED

    @property
    def failed(self) -> np.ndarray:
        return self.status != OK


def samples_of(run: Run) -> Samples:
    """Take the trials, or else the survey, or else the members in the snapshots."""
    size, count = run.manifest["genome"]["size"], len(run.signs)
    samples = _trials(run, size, count) or _survey(run) or _members(run, size)
    rows = len(samples.violation)
    if samples.genes.shape != (rows, size) or samples.costs.shape != (rows, count):
        raise InputError(f"{run.path}: its {samples.noun}s are from another run")
    is_nan = (samples.status == OK) & np.isnan(samples.costs).any(axis=1)
    return samples._replace(status=np.where(is_nan, NAN, samples.status))


def _trials(run: Run, size: int, objectives: int) -> Samples | None:
    rows = run.trial_rows()
    if rows is None or not len(rows):
        return None
    rows = in_order(rows)
    noun = "evaluation" if len(rows) <= MOST_GENES // size else "sampled evaluation"
    rows = rows[spread(len(rows), MOST_GENES // size)]
    scores, first = rows["score"], COST + objectives
    stage = np.arange(len(rows)) // max(LEAST_PER_STAGE, len(rows) // STAGES)
    outcomes = scores[:, VIOLATION], scores[:, COST:first], rows["status"]
    return Samples(noun, rows["genes"], *outcomes, stage, *amounts.split(scores, first))


def _survey(run: Run) -> Samples | None:
    if not (survey := run.survey):
        return None
    genes, scores, inequalities, equalities, is_spread = survey
    outcomes = scores[:, VIOLATION], scores[:, COST:], np.full(len(genes), OK)
    return Samples(SURVEYED, genes, *outcomes, 1 - is_spread, inequalities, equalities)


def _members(run: Run, size: int) -> Samples:
    saved, names = np.array(run.snapshots, int), objective_columns(run.objectives) or ["fitness"]
    epochs = saved[spread(len(saved), SNAPSHOTS, logarithmic=True)].tolist()
    most = max(2, MOST_GENES // size // max(1, len(epochs)))
    rows = run.individuals(
        ["epoch", "violation", "genome", *names],
        epochs,
        lambda batch: spread(len(batch["epoch"]), most),
    )
    kept = distinct(rows["genome"])  # A member may survive through many snapshots.
    costs = np.column_stack([rows[name][kept] for name in names]) * run.signs
    outcomes = rows["violation"][kept], costs, np.full(len(kept), OK)
    stage, nothing = np.searchsorted(epochs, rows["epoch"][kept]), np.zeros((len(kept), 0))
    return Samples("saved solution", rows["genome"][kept], *outcomes, stage, nothing, nothing)


def distinct(rows: np.ndarray) -> np.ndarray:
    """Return the position of the first of each set of equal rows."""
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")
    return np.sort(np.unique(whole_rows, return_index=True)[1])
