"""Reading and checking what a run folder says about its run, besides the tables."""

import contextlib
import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gaisland import catalog, parameters
from gaisland.config import reading
from gaisland.config.messages import prefixed, validated
from gaisland.survey import Survey
from islands.core.errors import InputError
from islands.problem import Problem
from migration.executors.settings import ExecutorSettings
from migration.policies.settings import MAX_ISLANDS
from migration.store import files
from migration.store.checkpoints import Checkpoint

#: The config keys that a resume may change.
CHANGEABLE = {*ExecutorSettings.model_fields, "stop", "snapshots", "problem"}
CHANGEABLE |= {"evaluation.timeout", "evaluation.on_error"}


class _Needs(BaseModel):
    """Other keys pass, so that a folder stays readable when a release adds or drops one."""

    model_config = ConfigDict(strict=True, defer_build=True)


class _Parameter(_Needs):
    type: Literal[
        "float", "int", "choice", "real", "integer", "binary", "shares", "subset", "permutation"
    ]
    size: Annotated[int, Field(gt=0)] = 1
    options: list[str | bool | int | float | None] = Field(default_factory=list)


class _Genome(_Needs):
    type: str
    size: Annotated[int, Field(gt=0)]
    parameters: dict[str, _Parameter] = Field(default_factory=dict)


class _Manifest(_Needs):
    problem: str
    maximize: bool
    objectives: dict[str, Literal["min", "max"]] | None = None
    genome: _Genome
    fingerprint: str
    inputs: dict[str, str]


class _Config(_Needs):
    islands: Annotated[int, Field(gt=0, le=MAX_ISLANDS)]


class _Constraint(_Needs):
    name: str
    amount: float | None
    met: bool
    binds: bool


class _Front(_Needs):
    size: int
    hypervolume: float
    reference: dict[str, float]
    best: dict[str, float]
    worst: dict[str, float]


class _Result(_Needs):
    best: float | dict[str, float | None] | None
    front: _Front | None = None
    solution: list[Any] | dict[str, Any] | None
    genes: list[float] | None = None
    feasible: bool
    violation: float | None
    constraints: list[_Constraint] = Field(default_factory=list)
    solved: bool | None
    stopped_by: str
    generations: int
    epochs: int
    evaluations: int
    nan_evaluations: int
    search_seconds: float
    seed: int
    executor: str
    workers: int


def description(problem: Problem) -> dict[str, Any]:
    """Return what run.json says of the problem itself."""
    genome, bounds = problem.genome.describe(), parameters.bounds_of(problem.genome)
    return {
        "problem": problem.name,
        "type": catalog.type_of(problem),
        "maximize": problem.sign < 0,
        **({"objectives": problem.objectives} if problem.several else {}),
        "genome": genome,
        **({"bounds": bounds} if parameters.Parameters.of(genome, bounds) else {}),
    }


def read_manifest(run: Path) -> dict[str, Any]:
    file = run / files.MANIFEST
    if not os.path.exists(run):
        raise InputError(f"there is no folder {run}")
    if os.access(run, os.R_OK) and not os.path.isfile(file):
        raise InputError(f"{run} is not a run folder: it has no {file.name}")
    manifest = _read_json(file)
    if type(manifest.get("format")) is not int:
        raise InputError(f"{file} is damaged: it has no format number")
    if manifest["format"] > files.FORMAT:
        raise InputError(
            f"{run} has format {manifest['format']}, "
            f"and this gaisland reads format {files.FORMAT}; upgrade it"
        )
    return _checked(file, _Manifest, manifest)


def read_config(run: Path) -> dict[str, Any]:
    with prefixed(run / files.CONFIG):
        config = reading.read_config(run / files.CONFIG)
    return _checked(run / files.CONFIG, _Config, config)


def read_result(run: Path) -> dict[str, Any] | None:
    file = run / files.RESULT
    try:
        return _checked(file, _Result, _read_json(file))
    except InputError:
        if file.exists():  # This is asked afterwards, since a resume deletes it at any moment.
            raise
        return None


def read_display(run: Path) -> dict[str, np.ndarray]:
    return _read_arrays(run / files.DISPLAY)


def read_survey(run: Path) -> Survey | None:
    file = run / files.SURVEY
    if not (arrays := _read_arrays(file)):
        return None
    if arrays.keys() != set(Survey._fields) or len({a.shape[:1] for a in arrays.values()}) > 1:
        raise InputError(f"{file} is damaged; delete it to go on without it")
    return Survey(**arrays)


def _read_arrays(file: Path) -> dict[str, np.ndarray]:
    if not file.exists():
        return {}
    try:
        with file.open("rb") as stream, np.load(stream) as arrays:
            return dict(arrays)
    except Exception as error:  # Damage is reported in a dozen ways by zipfile and NumPy.
        raise InputError(f"{file} is damaged: it is not a NumPy archive") from error


def check_belongs(checkpoint: Checkpoint, run: Path) -> None:
    """Refuse to go on from a checkpoint that the rest of the folder does not describe."""
    now = reading.flattened(read_config(run)) | {"fingerprint": read_manifest(run)["fingerprint"]}
    then: dict[str, Any] = {"islands": len(checkpoint.ledger["rations"])}
    for name, copy in (checkpoint.copies or {}).items():
        # A copy made while somebody was editing the file says nothing.
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if name == files.MANIFEST:
                then["fingerprint"] = json.loads(copy.tobytes())["fingerprint"]
            else:
                then = reading.flattened(reading.parse_config(copy.tobytes())) | then
    for key, value in then.items():
        if not {key, key.partition(".")[0]} & {*CHANGEABLE, "initial"} and now.get(key) != value:
            raise InputError(
                f"{run}: {key} is {now.get(key, 'missing')}, but {value} in its checkpoint: the "
                "folder was edited, or the checkpoint is from another run; "
                f"undo that, or start a new run with initial: {run}"
            )
    for table in (*files.TABLES, files.FRONTS):
        if (run / table).exists():  # Otherwise it is begun anew.
            files.check_whole(run / table)
        for first, last, file in files.parts(run / table):
            if first < checkpoint.epoch <= last:  # A run ends its files at each checkpoint.
                raise InputError(f"{run}: its checkpoint and {file} are from different runs")


def _read_json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"{file} cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{file} is damaged: it should hold a JSON object")
    return content


def _checked(file: Path, needs: type[_Needs], content: dict[str, Any]) -> dict[str, Any]:
    with prefixed(f"{file} is damaged"):
        validated(needs, content)
    return content
