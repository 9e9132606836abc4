"""A result that has no folder, read as if it had one."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gaisland import recorded
from gaisland.analysis.run import Run
from gaisland.results import Result
from gaisland.survey import Survey
from islands.core.population import Individuals
from islands.core.scores import COST, VIOLATION
from migration.store.history import objective_columns
from migration.store.tables import COLUMNS, Columns


class RunInMemory(Run):
    """It has the history and the last members, but no earlier snapshot, migrant or restart."""

    has_folder = False

    def __init__(self, result: Result) -> None:
        self._result, self._outcome = result, json.loads(result.to_json())
        self.path, self.name = Path("the result"), result.problem.name
        config = result._config.model_dump(mode="json", exclude={"initial"})
        self._describe(recorded.description(result.problem), config)

    def __repr__(self) -> str:
        return f"Run(problem={self.problem!r}, islands={self.islands})"

    @property
    def result(self) -> dict[str, Any]:
        return self._outcome

    @property
    def running(self) -> bool:
        return False

    @property
    def display(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(array) for name, array in self._result.problem.display.items()}

    @property
    def stop_names(self) -> list[str]:
        problem, solution = self._result.problem, self._result.solution
        named = self.type == "tsp" and solution is not None
        return problem.route(solution).get("name", []) if named else []  # type: ignore[attr-defined]

    @property
    def trials(self) -> Any:
        return self._result.trials

    @property
    def survey(self) -> Survey | None:
        return self._result._survey

    def trial_rows(self) -> np.ndarray:
        return self._result._trials

    def _table(self, name: str) -> Any:
        result = self._result
        if name == "history":
            return _Table({name: column.to_numpy() for name, column in result.history.items()})
        genome = result.problem.genome
        scores = np.zeros((0, result.problem.score_width))
        nobody = Individuals(np.zeros((0, genome.size), genome.dtype), scores, np.zeros(0, int))
        groups, islands = [nobody], nobody.origins
        if name == "populations" and result._members:
            groups = result._members
            islands = np.repeat(range(len(groups)), [len(group.origins) for group in groups])
        elif name == "solutions" and result._solutions:  # Only their genomes were kept.
            islands = np.zeros(len(result._solutions), int)
            unknown = np.full((len(islands), scores.shape[1]), np.nan)
            groups = [Individuals(np.array(result._solutions), unknown, islands)]
        elif name == "fronts" and result._frontier:
            groups, islands = [result._frontier.points], result._frontier.points.origins
        genomes, scores, origins = Individuals.join(groups)
        columns = {"island": islands, "origin": origins, "genome": genomes}
        columns |= {"fitness": self.sign * scores[:, COST], "violation": scores[:, VIOLATION]}
        columns |= {"accepted": origins > 0, "epoch": np.full(len(origins), result.epochs)}
        columns |= {"generation": np.full(len(origins), result.generations)}
        objectives = objective_columns(self.objectives)
        columns |= {n: self.signs[j] * scores[:, COST + j] for j, n in enumerate(objectives)}
        return _Table({n: columns.get(n, origins) for n in [*COLUMNS[name].split(), *objectives]})


class _Table:
    """Answers as a `Table` of one batch does."""

    def __init__(self, columns: Columns) -> None:
        self._columns, self.names = columns, list(columns)

    def read(
        self,
        names: Sequence[str],
        epochs: Sequence[int] | None = None,
        choose: Callable[[Columns], np.ndarray] | None = None,
    ) -> Columns:
        wanted = epochs is None or set(epochs) & set(self.first_epochs())
        rows = (choose(self._columns) if choose else slice(None)) if wanted else slice(0)
        return {name: self._columns[name][rows].copy() for name in names}

    def first_epochs(self, at_least: int | None = None) -> list[int]:
        return self._columns["epoch"][:1].tolist()
