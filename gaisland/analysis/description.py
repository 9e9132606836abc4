"""The small files of a run folder, checked for what the analysis relies on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from gaisland import folder
from gaisland.config.messages import prefixed, validated
from gaisland.config.reading import read_config
from islands.errors import InputError
from migration.policy import MAX_ISLANDS
from migration.store import files


class _Needs(BaseModel):
    """Other keys pass, so that a folder stays readable when a release adds or drops one."""

    model_config = ConfigDict(strict=True, defer_build=True)


class _Parameter(_Needs):
    type: Literal["float", "int", "choice"]
    options: list[str | bool | int | float | None] = Field(default_factory=list)


class _Genome(_Needs):
    type: str
    size: Annotated[int, Field(gt=0)]
    parameters: dict[str, _Parameter] = Field(default_factory=dict)


class _Manifest(_Needs):
    problem: str
    maximize: bool
    genome: _Genome


class _Config(_Needs):
    islands: Annotated[int, Field(gt=0, le=MAX_ISLANDS)]


class _Result(_Needs):
    best: float | None
    solution: list[float] | dict[str, Any] | None
    feasible: bool
    violation: float | None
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


def manifest_of(run: Path) -> dict[str, Any]:
    if not run.exists():
        raise InputError(f"there is no folder {run}")
    return _checked(run / files.MANIFEST, _Manifest, folder.read_manifest(run))


def config_of(run: Path) -> dict[str, Any]:
    with prefixed(run / files.CONFIG):
        config = read_config(run / files.CONFIG)
    return _checked(run / files.CONFIG, _Config, config)


def result_of(run: Path) -> dict[str, Any] | None:
    file = run / files.RESULT
    try:
        return _checked(file, _Result, folder.read_json(file))
    except InputError:
        if file.exists():  # asked afterwards, since a resume deletes it at any moment
            raise
        return None


def display_of(run: Path) -> dict[str, np.ndarray]:
    file = run / files.DISPLAY
    if not file.exists():
        return {}
    try:
        with file.open("rb") as stream, np.load(stream) as arrays:
            return dict(arrays)
    except Exception as error:  # zipfile and NumPy report damage in a dozen ways
        raise InputError(f"{file} is damaged: it is not a NumPy archive") from error


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a config with the dotted keys that `--set` takes."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _checked(file: Path, needs: type[_Needs], content: dict[str, Any]) -> dict[str, Any]:
    with prefixed(f"{file} is damaged"):
        validated(needs, content)
    return content
