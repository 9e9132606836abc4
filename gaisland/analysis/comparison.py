"""Several runs, in one frame or grouped by their settings."""

import glob
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gaisland.analysis.run import Run, Source, load
from gaisland.config.messages import one_of
from islands.core.errors import InputError
from migration.store import files

Sources = Source | Iterable[Source] | Mapping[str, Any]
#: These settings do not make one run a different experiment from another.
INCIDENTAL = "seed", "snapshots", "address", "wait_seconds"
LONGEST_LABEL = 30


def compare(runs: Sources, table: str = "history", **which: Any) -> pd.DataFrame:
    """Stack a table of several runs, with columns for `run`, `seed` and the settings that differ.

    Args:
        runs: folders, a pattern such as "runs/q100*", or a dict that names each run.
        table: a table's name, or "results" for a row per run.
        which: for "populations", the arguments of `Run.populations`.
    """
    one_of("table", table, ["results", *files.TABLES])
    if which and table != "populations":
        raise InputError(f'{min(which)}: applies only to table="populations"')
    named = _named(runs)
    frames = [_table_of(run, table, which) for run in named.values()]
    owner = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    stacked = pd.concat(frames, ignore_index=True)
    labels = {"run": pd.Categorical.from_codes(owner, list(named))}
    for key in dict.fromkeys(["seed", *(key for run in named.values() for key in run.settings)]):
        values = [_plain(run.settings.get(key)) for run in named.values()]
        if (key == "seed" or len(set(values)) > 1) and key not in stacked:
            labels[key] = pd.Series(values).array.take(owner)
    return pd.concat([pd.DataFrame(labels), stacked], axis=1)


def are_several(runs: Sources) -> bool:
    """Whether this is a collection of runs or a pattern, even one that holds a single run."""
    if isinstance(runs, str | os.PathLike):
        return not os.path.exists(runs) and glob.escape(os.fspath(runs)) != os.fspath(runs)
    return isinstance(runs, Iterable)


def by_setting(runs: Sources, by: str | Iterable[str] | None) -> dict[str, list[Run]]:
    """Group runs by a dict's names, by some config keys, or by whatever tells them apart."""
    if isinstance(runs, Mapping) and by is None and runs:
        return {str(name): list(_named(group).values()) for name, group in runs.items()}
    loaded = list(_named(runs).values())
    settings = [run.settings | {"problem": run.problem} for run in loaded]
    keys = list(dict.fromkeys(key for each in settings for key in each))
    table = pd.DataFrame([{key: str(each.get(key)) for key in keys} for each in settings])
    if by is None:
        chosen = _telling(table[[key for key in keys if key.partition(".")[0] not in INCIDENTAL]])
    else:
        chosen = [one_of("by", key, keys) for key in ([by] if isinstance(by, str) else by)]
    groups: dict[str, list[Run]] = {}
    for run, row in zip(loaded, table.to_dict("records"), strict=True):
        label = ", ".join(f"{key}={row[key]}" for key in chosen)
        groups.setdefault(label or "one setting", []).append(run)
    return groups


def _telling(settings: pd.DataFrame) -> list[str]:
    """Return a few keys that tell all the settings apart. Many others only follow from those."""
    keys: list[str] = []

    def groups(*more: str) -> int:
        return len(set(map(tuple, settings[[*keys, *more]].to_numpy())))

    def merit(key: str) -> tuple:
        # A search's other keys mostly follow from its type, or from the keys outside it.
        brief = settings[key].str.len().max() <= LONGEST_LABEL
        return brief, key == "search.type", groups(key), not key.startswith("search.")

    while useful := [key for key in settings if groups(key) > groups()]:
        keys.append(max(useful, key=merit))
    return keys


def _named(runs: Sources) -> dict[str, Run]:
    given: Any = runs if are_several(runs) else [runs]
    if isinstance(given, str | os.PathLike):
        given = sorted(filter(os.path.isdir, glob.glob(os.fspath(given))))
    if isinstance(given, Mapping):
        named = {name: load(run) for name, run in given.items()}
    else:
        loaded = [load(run) for run in given]
        names = [run.name for run in loaded]
        if len(set(names)) < len(names):
            names = [str(run.path) if run.has_folder else str(i) for i, run in enumerate(loaded)]
        named = dict(zip(names, loaded, strict=True))
    if not named:
        raise InputError(f"there are no runs to compare in {runs!r}")
    return named


def _table_of(run: Run, table: str, which: dict[str, Any]) -> pd.DataFrame:
    if table == "results":
        result = run.result or {}
        skipped = "solution", "genes", "seed", "run_dir"
        return pd.DataFrame([{key: value for key, value in result.items() if key not in skipped}])
    return run.populations(**which) if table == "populations" else getattr(run, table)


def _plain(setting: Any) -> Any:
    """Lists become text, so that one can group by them."""
    return str(setting) if isinstance(setting, list | set) else setting
