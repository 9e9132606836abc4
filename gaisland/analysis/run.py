"""A run folder as pandas tables."""

import contextlib
import functools
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gaisland import catalog, recorded, trials
from gaisland.analysis.decoding import decoded
from gaisland.analysis.tables import Table
from gaisland.config.messages import one_of
from gaisland.config.reading import flattened
from gaisland.front import Front
from gaisland.parameters import Parameters
from gaisland.results import Result
from gaisland.survey import Survey
from islands.core.errors import InputError
from islands.core.objectives import Objectives
from islands.core.scores import best_first
from migration.store import files
from migration.store import trials as trial_file
from migration.store.history import objective_columns
from migration.store.lock import is_locked
from migration.store.tables import Columns

Numbers = int | Iterable[int] | None


class Best(NamedTuple):
    solution: Any  # It is as the fitness sees it.
    fitness: Any  # With several objectives, it is a dict of the knee's values.
    violation: float
    epoch: int | None  # It is that of the snapshot, or None for the run's result.


class Run:
    """A run, finished or not. Tables are read afresh at each use, so they follow a live run."""

    has_folder = True

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, Path(os.path.abspath(path)).name
        self._describe(recorded.read_manifest(path), recorded.read_config(path))

    def _describe(self, manifest: dict[str, Any], config: dict[str, Any]) -> None:
        self.manifest, self.config, self.settings = manifest, config, flattened(config)
        self.problem: str = self.manifest["problem"]
        self.type = _type_in(self.manifest)
        self.maximize: bool = self.manifest["maximize"]
        self.islands: int = self.config["islands"]
        #: It multiplies a fitness into a cost, which is minimised, and back.
        self.sign = -1.0 if self.maximize else 1.0
        named = self.manifest.get("objectives")
        #: It is None for one. Of several, `fitness`, `best` and `mean` in tables are the first's.
        self.objectives = Objectives.of(named) if named else None
        self.signs = self.objectives.signs if self.objectives else np.array([self.sign])

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, problem={self.problem!r}, islands={self.islands})"

    def _repr_html_(self) -> str:
        from gaisland.analysis.notebook import table_of

        return table_of(self, self.path if self.has_folder else None)

    def plot(self, kind: str = "overview", ax: Any = None, **options: Any) -> Any:
        """Draw this run, as `gaisland.plot` does."""
        from gaisland.analysis.plots import plot

        return plot(self, kind, ax, **options)

    def parameters(self, within: float | None = None) -> pd.DataFrame:
        """Return each parameter's best value, near-best range, bounds and verdict."""
        from gaisland.analysis.study import Study

        study = Study(self, within=within)
        if reason := study.why_no_parameters():
            raise InputError(reason)
        if not study.landscape.feasible:
            raise InputError("nothing feasible has been found, so no parameter has a best value")
        return study.landscape.table()

    @functools.cached_property
    def parameter_list(self) -> Parameters:
        try:
            return Parameters.of(self.manifest["genome"], self.manifest.get("bounds"))
        except (TypeError, ValueError):
            raise InputError(f"{self.path / files.MANIFEST} is damaged: see its bounds") from None

    @property
    def result(self) -> dict[str, Any] | None:
        """What result.json holds; None while the run goes on, or if it was killed."""
        return recorded.read_result(self.path)

    @property
    def running(self) -> bool | None:
        """Whether a process is writing the run; None where its lock cannot be tried."""
        return is_locked(self.path)

    @property
    def display(self) -> dict[str, np.ndarray]:
        """The problem's arrays for plots, such as coordinates."""
        return recorded.read_display(self.path)

    @property
    def stop_names(self) -> list[str]:
        """The names of the stops along the result's route, if it is one and they have names."""
        from gaisland.formats.routes import names_in

        return names_in(self.path) if self.type == "tsp" else []

    @property
    def survey(self) -> Survey | None:
        """The samples that were taken round the best solution, once a compiled run was over."""
        return recorded.read_survey(self.path)

    @property
    def history(self) -> pd.DataFrame:
        """A row per island and epoch."""
        return self._whole("history")

    @property
    def migrations(self) -> pd.DataFrame:
        """A row per migrant, in the epoch at whose start it arrived."""
        return self._whole("migrations")

    @property
    def restarts(self) -> pd.DataFrame:
        """A row per restart, with the best that the island gave up."""
        return self._whole("restarts")

    @property
    def solutions(self) -> pd.DataFrame:
        """A row per distinct solution that met the target."""
        return self._whole("solutions")

    @property
    def trials(self) -> pd.DataFrame:
        """A row per evaluation of an uncompiled fitness; empty for a compiled one."""
        stored = trial_file.read(self.path)
        return trials.to_frame(*stored) if stored else pd.DataFrame()

    def trial_rows(self) -> np.ndarray | None:
        """Return the trials as they are stored."""
        stored = trial_file.read(self.path)
        return stored[1] if stored else None

    @property
    def snapshots(self) -> list[int]:
        """The epochs whose populations were saved."""
        return self._table("populations").first_epochs()

    @property
    def front(self) -> Front:
        """With several objectives, the front as it was last saved."""
        return self.front_at(-1)

    @property
    def front_snapshots(self) -> list[int]:
        """The epochs whose fronts were saved."""
        return self._table(files.FRONTS).first_epochs() if self.objectives else []

    def front_genes(self) -> np.ndarray:
        """Return the stored genes of the rows of `front`."""
        return self._table(files.FRONTS).read(["genome"], self.front_snapshots[-1:])["genome"]

    def front_at(self, epoch: int) -> Front:
        """Return the front as it was at a snapshot. Epoch -1 is the last."""
        if not self.objectives:
            raise InputError(f"{self.path} has no front, since its problem has one objective")
        table, names = self._table(files.FRONTS), objective_columns(self.objectives)
        if missing := set(names) - set(table.names):
            raise InputError(f"{self.path} is damaged: its fronts lack the column {min(missing)}")
        epochs = table.first_epochs(at_least=-epoch)[epoch:][:1] if epoch < 0 else [epoch]
        rows = table.read(table.names, epochs)
        if not len(rows["epoch"]) and epoch >= 0:
            self.populations(epoch, columns=["epoch"])  # This raises if there is no such snapshot.
        genes = self.decode(rows["genome"])
        solutions = genes if isinstance(genes, np.ndarray) else genes.to_dict("records")
        values = np.column_stack([rows[name] for name in names])
        return Front.of(self.objectives, values, rows["island"], solutions)

    def populations(
        self, epoch: Numbers = None, island: Numbers = None, columns: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Return a row per individual, reading only what is asked for.

        `epoch` and `island` are each a number or several. Epoch -1 is the last snapshot. A single
        epoch must have a snapshot; of several, those without one are passed over.
        """
        return _frame(self.individuals(columns, epoch, self._living_on(island)))

    def genomes(self, epoch: Numbers = None, island: Numbers = None) -> np.ndarray | pd.DataFrame:
        """Return the genomes of the rows of `populations`, as a 2-D array of 64-bit numbers.

        A Mixed genome gives a DataFrame, with a typed column for each parameter.
        """
        return self.decode(self.individuals(["genome"], epoch, self._living_on(island))["genome"])

    def decode(self, genomes: Iterable[np.ndarray]) -> np.ndarray | pd.DataFrame:
        """Return any table's `genome` column in the form that `genomes` gives."""
        genes = genomes if isinstance(genomes, np.ndarray) else np.array(list(genomes))
        try:
            return decoded(self.manifest["genome"], genes)
        except (IndexError, KeyError, ValueError):
            raise InputError(f"{self.path}: its genomes do not match {files.MANIFEST}") from None

    def leaders(self, epoch: Numbers = None) -> pd.DataFrame:
        """Return the rows of `populations` that are each island's best."""
        return _frame(self.individuals(None, epoch, self._first_of_each_island))

    def best(self, epoch: int | None = None) -> Best:
        """Return a snapshot's best. By default: the result, or else the last snapshot's."""
        if self.objectives and len(front := self.front_at(-1 if epoch is None else epoch)):
            knee = front.knee()
            return Best(
                knee.solution, {n: float(knee[n]) for n in self.objectives.names}, 0.0, epoch
            )
        result = self.result if epoch is None and not self.objectives else None
        if result and result["solution"] is not None:
            solution = result["solution"]
            scores = np.array([result["best"], result["violation"]], float).tolist()
            solution = solution if isinstance(solution, dict) else np.array(solution)
            return Best(solution, scores[0], scores[1], None)
        row = self.fittest(1, -1 if epoch is None else epoch)
        if not len(row["epoch"]):
            raise InputError(f"{self.path} has no population snapshot yet")
        genes = self.decode(row["genome"])
        solution = genes[0] if isinstance(genes, np.ndarray) else genes.to_dict("records")[0]
        return Best(solution, *(row[name].item() for name in ("fitness", "violation", "epoch")))

    def fittest(self, count: int, epoch: int = -1) -> Columns:
        """Return the columns of a snapshot's best individuals, best first."""
        return self.individuals(
            None, epoch, lambda batch: self.ranking(batch["violation"], batch["fitness"])[:count]
        )

    def ranking(self, violation: np.ndarray, fitness: np.ndarray) -> np.ndarray:
        """Return places, best first, in the engine's order. Of grids, each row is ranked."""
        return best_first(np.stack([violation, self.sign * fitness], axis=1))

    def _table(self, name: str) -> Table:
        return Table(
            self.path / name,
            self.islands,
            self.manifest["genome"]["size"],
            str(self.settings.get("search.type")),
        )

    def _whole(self, name: str) -> pd.DataFrame:
        table = self._table(name)
        return _frame(table.read(table.names))

    def individuals(
        self,
        columns: Sequence[str] | None,
        epoch: Numbers,
        choose: Callable[[Columns], np.ndarray] | None,
    ) -> Columns:
        """Return columns of the rows that `choose` picks from each snapshot."""
        table = self._table("populations")
        columns = [columns] if isinstance(columns, str) else columns or table.names
        names = [one_of("columns", name, table.names) for name in columns]
        if epoch is None:
            return table.read(names, None, choose)
        asked = _numbers("epoch", epoch)
        last = table.first_epochs(at_least=-asked[0]) if asked and asked[0] < 0 else []
        epochs = sorted(last[e] if e < 0 else e for e in asked if e >= -len(last))
        rows = table.read(names, epochs, choose)
        if not isinstance(epoch, Iterable) and not len(rows[names[0]]):
            saved = table.first_epochs()
            if (saved or asked != [-1]) and not set(epochs) & set(saved):
                nearest = sorted(sorted(saved, key=lambda e: abs(e - asked[0]))[:3])
                others = f"the nearest are {', '.join(map(str, nearest))}" if saved else "none yet"
                raise InputError(f"{self.path} has no snapshot of epoch {epoch}; {others}")
        return rows

    def _living_on(self, island: Numbers) -> Callable[[Columns], np.ndarray] | None:
        if island is None:
            return None
        wanted = _numbers("island", island)
        if strays := [number for number in wanted if not 0 <= number < self.islands]:
            raise InputError(f"island: should be from 0 to {self.islands - 1}, not {strays[0]}")
        is_wanted = np.isin(np.arange(self.islands), wanted)
        return lambda batch: is_wanted.take(batch["island"], mode="clip").nonzero()[0]

    def _first_of_each_island(self, batch: Columns) -> np.ndarray:
        ranking = self.ranking(batch["violation"], batch["fitness"])
        return ranking[np.unique(batch["island"][ranking], return_index=True)[1]]


Source = str | os.PathLike[str] | Run | Result


def load(path: Source) -> Run:
    """Open a run folder, which needs neither the problem's code nor Ray, or a `Result`."""
    if isinstance(path, Run):
        return path
    if isinstance(path, Result):
        return _run_of(path)
    if not isinstance(path, str | os.PathLike):
        several = "; for several runs, use gaisland.compare" * isinstance(path, Iterable)
        raise InputError(f"expected a run folder, not a {type(path).__name__}{several}")
    return Run(Path(path))


def _run_of(result: Result) -> Run:
    """A result's folder has more to tell, unless it has since been removed, resumed or replaced."""
    from gaisland.analysis.memory import RunInMemory

    with contextlib.suppress(InputError):
        run = Run(result.run_dir) if result.run_dir else None
        if run and (run.result or {}).get("search_seconds") == result.search_seconds:
            return run
    return RunInMemory(result)


def _type_in(manifest: dict[str, Any]) -> str:
    """Format 1 has only the problem's name, which a user's problem may share with a built-in."""
    named = manifest["problem"] if manifest["genome"]["type"] == "permutation" else catalog.OWN
    kind = str(manifest.get("type", named))
    return kind if kind in catalog.PROBLEMS else catalog.OWN


def _numbers(name: str, given: Any) -> list[int]:
    try:
        return sorted(set(map(operator.index, given if isinstance(given, Iterable) else [given])))
    except TypeError:
        raise InputError(f"{name}: should be a whole number or several, not {given!r}") from None


def _frame(columns: Columns) -> pd.DataFrame:
    if "genome" in columns:
        genomes = columns["genome"]
        columns = columns | {"genome": np.fromiter(genomes, object, len(genomes))}
    return pd.DataFrame(columns, copy=False)
