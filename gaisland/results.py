"""What a run gives back, in the user's sign and the user's form of the genome."""

import functools
import json
import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gaisland import front_text
from gaisland.history import History
from gaisland.trials import described, to_frame
from islands.core.population import Individuals
from islands.core.scores import COST, best_first
from islands.evaluation.amounts import Constraint, constraints_of, slopes_of
from islands.evaluation.trials import TrialLog
from islands.pareto import indicators
from islands.problem import Problem
from migration.coordinator import Epoch
from migration.policies.frontier import Frontier
from migration.policies.settings import Policy

if TYPE_CHECKING:
    import pandas as pd

    from gaisland.front import Front
    from gaisland.survey import Survey

NEIGHBOURS = 50  # This many members show how fast each constraint changes.


@dataclass(frozen=True, eq=False)
class Result:
    best: Any  # It is a number, or with several objectives, the knee's values in a dict.
    best_error: float | None  # Under noise `best` is a fresh mean, and this is its standard error.
    solution: Any
    feasible: bool
    violation: float
    constraints: list[Constraint]  # They say how the solution stands to each.
    # It says whether the target was met and confirmed, and is None without one.
    solved: bool | None
    stopped_by: str | None  # It is None for an Optimizer that can go on.
    generations: int
    epochs: int
    evaluations: int
    nan_evaluations: int
    search_seconds: float
    seed: int
    executor: str
    workers: int
    run_dir: Path | None
    problem: Problem = field(repr=False)
    _config: Policy = field(repr=False)
    _genes: np.ndarray | None = field(repr=False)
    _members: list[Individuals] = field(repr=False)
    _solutions: list[np.ndarray] = field(repr=False)
    _history: History = field(repr=False)
    _trials: np.ndarray = field(repr=False)
    _frontier: Frontier | None = field(repr=False)

    @staticmethod
    def of(
        epoch: Epoch,
        solutions: Individuals,
        problem: Problem,
        config: Policy,
        history: History,
        trials: TrialLog,
        best_error: float | None = None,
        earlier: Individuals | None = None,
        **how: Any,
    ) -> "Result":
        """Return the result of a run that has come as far as `epoch`. `how` is how it ran.

        `earlier` holds some former records, for a run that has no trials.
        """
        rows = trials.rows()
        if len(rows) or earlier is None:
            earlier = Individuals(rows["genes"], rows["score"], rows["island"])
        progress = Progress(epoch, how["search_seconds"], problem)
        solved = how["stopped_by"] != "error" and len(solutions.genomes) >= config.stop.solutions
        return Result(
            best=progress.best,
            best_error=best_error,
            solution=progress.solution,
            feasible=progress.feasible,
            violation=progress.violation,
            constraints=[] if progress.front_size else _constraints(epoch, problem, earlier),
            solved=None if config.stop.target is None else solved,
            generations=epoch.generation,
            epochs=epoch.number,
            evaluations=epoch.evaluations,
            nan_evaluations=sum(report.nans for report in epoch.reports),
            seed=config.seed,
            problem=problem,
            _config=config,
            _genes=next(iter(progress._chosen.genomes), None),
            _frontier=epoch.frontier,
            _members=epoch.members,
            _solutions=list(solutions.genomes),
            _history=history,
            _trials=rows,
            **how,
        )

    @functools.cached_property
    def history(self) -> "pd.DataFrame":
        """A row per island and epoch, as in a run folder. A long run's epochs are thinned."""
        return self._history.to_frame()

    @functools.cached_property
    def trials(self) -> "pd.DataFrame":
        """A row per evaluation of an uncompiled fitness."""
        return to_frame(described(self.problem), self._trials)

    @functools.cached_property
    def front(self) -> "Front":
        """With several objectives, the best front seen: a row for each of its points."""
        return _front(self._frontier, self.problem)

    @functools.cached_property
    def front_figures(self) -> dict[str, Any] | None:
        """The front's `size`, `hypervolume` and `reference`, and its `best` and `worst` values."""
        frontier, objectives = self._frontier, self.problem.several
        if not frontier or not objectives:
            return None
        volume = indicators.hypervolume(frontier.costs, frontier.reference)
        return front_text.figures_of(objectives, frontier.costs, frontier.reference, volume)

    def front_csv(self) -> bytes:
        assert self._frontier and self.problem.several
        (genomes, scores, islands), objectives = self._frontier.points, self.problem.several
        columns = dict(zip(objectives.names, objectives.values(scores).T.tolist(), strict=True))
        solutions = list(map(self.problem.genome.decode, genomes))
        return front_text.to_csv(columns | {"island": islands.tolist(), "solution": solutions})

    @functools.cached_property
    def population(self) -> list[Any]:
        """The last members of all islands, best first."""
        if not self._members:
            return []
        genomes, scores, _ = Individuals.join(self._members)
        return [self.problem.genome.decode(genes) for genes in genomes[best_first(scores)]]

    @functools.cached_property
    def solutions(self) -> list[Any]:
        """The distinct solutions that met the target."""
        return [self.problem.genome.decode(genes) for genes in self._solutions]

    @functools.cached_property
    def _survey(self) -> "Survey | None":
        from gaisland.survey import survey_of

        return survey_of(self)

    def plot(self, kind: str = "overview", ax: Any = None, **options: Any) -> Any:
        """Draw this run, as `gaisland.plot` does."""
        from gaisland.analysis.plots import plot

        return plot(self, kind, ax, **options)

    def __str__(self) -> str:
        from gaisland.terminal import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from gaisland.analysis.notebook import table_of
        from gaisland.analysis.run import load

        return table_of(load(self), self.run_dir)

    def to_json(self) -> str:
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.repr}
        if self.problem.genome.coded and self._genes is not None:
            values["genes"] = self._genes  # A choice may be an object that JSON cannot hold.
        values["constraints"] = [
            each._asdict() | {"amount": each.amount if math.isfinite(each.amount) else None}
            for each in self.constraints
        ]
        values |= {name: _finite(values[name]) for name in ("best", "best_error", "violation")}
        values |= {"front": self.front_figures} if self._frontier else {}
        return json.dumps(values, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def _finite(value: Any) -> Any:
    """JSON has no other numbers."""
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    return value if math.isfinite(value or 0) else None


def _front(frontier: Frontier | None, problem: Problem) -> "Front":
    from gaisland.front import Front

    if not frontier or not problem.several:
        raise AttributeError("only a problem with several objectives has a front")
    genomes, scores, islands = frontier.points
    solutions = map(problem.genome.decode, genomes)
    return Front.of(problem.several, problem.several.values(scores), islands, solutions)


def _constraints(epoch: Epoch, problem: Problem, earlier: Individuals) -> list[Constraint]:
    best, first = epoch.best, problem.first_amount
    if not len(best.scores) or problem.score_width == first:
        return []
    low, high, _ = problem.genome.bounds_of(slice(None))
    spans = np.where(low < high, high - low, 1)

    def slopes(group: Individuals) -> np.ndarray:
        genomes, scores, _ = group.take(slice(NEIGHBOURS))
        distances = np.abs((genomes - best.genomes[0].astype(float)) / spans).max(axis=1)
        return slopes_of(best.scores[0], first, scores, distances)

    near = slopes(Individuals.join([best, *epoch.members]))
    return constraints_of(best.scores[0], first, problem.tolerance, near, slopes(earlier))


class IslandProgress(NamedTuple):
    generation: int
    best: float
    mean: float
    diversity: float
    evaluations: int
    restarted: bool


class Progress:
    """A run after an epoch. `result` is None until the last."""

    def __init__(self, epoch: Epoch, seconds: float, problem: Problem) -> None:
        self._epoch, self._problem = epoch, problem
        self.epoch, self.generation = epoch.number, epoch.generation
        self.evaluations, self.seconds = epoch.evaluations, seconds
        self.front_size = len(epoch.frontier.costs) if epoch.frontier else 0
        self._chosen = epoch.frontier.knee() if epoch.frontier and self.front_size else epoch.best
        self.violation, cost = epoch._replace(best=self._chosen).best_score
        self.best: Any = problem.sign * cost + 0.0
        if problem.several:
            score = next(iter(self._chosen.scores), np.full(problem.first_amount, math.nan))
            self.best = problem.several.named(score[COST : problem.first_amount])
        self.feasible = self.violation == 0
        self.result: Result | None = None

    @property
    def front(self) -> "Front":
        return _front(self._epoch.frontier, self._problem)

    @property
    def front_figures(self) -> dict[str, Any] | None:
        """As in `Result`. Where the hypervolume is an estimate, this one is rougher."""
        frontier, objectives = self._epoch.frontier, self._problem.several
        if not frontier or not objectives:
            return None
        return front_text.figures_of(
            objectives, frontier.costs, frontier.reference, frontier.hypervolume
        )

    @property
    def solution(self) -> Any:
        genomes = self._chosen.genomes
        return self._problem.genome.decode(genomes[0]) if len(genomes) else None

    @property
    def islands(self) -> list[IslandProgress]:
        sign, restarts = self._problem.sign, self._epoch.restarts
        return [
            IslandProgress(
                r.generation,
                sign * r.best[COST],
                sign * r.mean,
                r.diversity,
                r.evaluations,
                i in restarts,
            )
            for i, r in enumerate(self._epoch.reports)
        ]

    def __repr__(self) -> str:
        shown = ("epoch", "generation", "evaluations", "best", "feasible")
        return f"Progress({', '.join(f'{name}={getattr(self, name)}' for name in shown)})"
