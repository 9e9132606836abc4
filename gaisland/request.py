"""What the user asked for, read and checked. Nothing here loads Ray or the compiler."""

import dataclasses
import os
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from gaisland import catalog, folder, recorded
from gaisland.config import model
from gaisland.config.messages import prefixed
from gaisland.config.reading import read_config, tidy
from islands.compiling.source import is_built_in
from islands.core.errors import InputError
from islands.core.settings import layered
from islands.problem import Problem
from migration.policies.settings import BUDGETS
from migration.store import files

Source = Problem | Mapping[str, Any] | str | os.PathLike[str]


class Request(NamedTuple):
    problem: Problem
    given: dict[str, Any]  # These are the config's keys.
    source: Path | None  # Messages name this config file.
    out: Path | None
    resuming: bool = False
    new_stop: bool = False


def to_start(source: Source, out: str | os.PathLike[str] | None, keys: dict[str, Any]) -> Request:
    keys, file = _tidy(keys), None
    if isinstance(keys.get("initial"), str | os.PathLike):
        keys["initial"] = os.path.abspath(keys["initial"])
    if isinstance(source, Problem):
        given = keys
    elif isinstance(source, Mapping):
        given = layered(_tidy({"problem": source} if "type" in source else source), keys)
    elif isinstance(source, str | os.PathLike):
        file = Path(source)
        with prefixed(file):
            given = layered(read_config(file), keys)
    else:
        raise InputError(f"expected a Problem or a config, not a {type(source).__name__}")
    base = file.parent if file else Path()
    if isinstance(given.get("initial"), str):
        given["initial"] = os.path.abspath(base / given["initial"])
    with prefixed(file):
        problem = _problem(given, source if isinstance(source, Problem) else None, base)
    if out is not None:
        folder.check_unused(Path(out))
    return Request(problem, given, file, None if out is None else Path(out))


def to_resume(run: Path, problem: Problem | None, keys: dict[str, Any]) -> Request:
    from gaisland.fingerprint import fingerprint

    manifest, keys, file = recorded.read_manifest(run), tidy(keys), run / files.CONFIG
    with prefixed(file):
        stored = read_config(file)
        before = model.check(stored)
    given = layered(stored, {"address": None, "workers": None}, _in_place_of_old_budgets(keys))
    after = model.check(given)
    for key, relative in manifest["inputs"].items():
        named = (given.get("problem") or {}).get(key)
        if named and not os.path.exists(str(named)) and (run / relative).exists():
            given["problem"] = given["problem"] | {key: os.path.abspath(run / relative)}
    if before.problem is None and problem is None:
        raise InputError(f"{run} was started from Python: use gaisland.resume(run, problem)")
    fixed = ["evaluation.parallel" if key == "evaluation" else key for key in keys]
    for key in set(fixed) - recorded.CHANGEABLE:
        if attrgetter(key)(before) != attrgetter(key)(after):
            raise InputError(f"{key}: cannot change on resume; start a new run with initial: {run}")
    problem = _problem(given, problem, Path())
    if fingerprint(problem, manifest["format"]) != manifest["fingerprint"]:
        raise InputError(
            f"{run}: the problem, its data or its input file has changed since the run began; "
            f"restore it, or start a new run with initial: {run}"
        )
    return Request(problem, given, None, run, resuming=True, new_stop=before.stop != after.stop)


def _tidy(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A starting population from Python may be far larger than any config."""
    initial = {key: value for key, value in keys.items() if key == "initial"}
    return tidy({key: value for key, value in keys.items() if key != "initial"}) | initial


def _in_place_of_old_budgets(keys: dict[str, Any]) -> dict[str, Any]:
    """A new budget replaces all the old ones, since one of those has probably been spent."""
    stop, limits = keys.get("stop"), (*BUDGETS, "stall")
    if isinstance(stop, dict) and stop.keys() & set(limits):
        return keys | {"stop": dict.fromkeys(limits) | stop}
    return keys


def _problem(given: dict[str, Any], problem: Problem | None, base: Path) -> Problem:
    """Return the problem, having checked the config against it. Fills in `given["problem"]`."""
    chosen = model.check(given)
    if problem is None:
        problem, given["problem"] = catalog.build(given.get("problem"), base)
    if chosen.compile is not None:
        problem = dataclasses.replace(problem, compile=chosen.compile)
    if chosen.evaluation.isolated and problem.compile is None and not is_built_in(problem.fitness):
        problem = dataclasses.replace(problem, compile=False)  # A check's calls could not be ended.
    model.resolve(given, problem, cpus=1, compiled=True)
    return problem
