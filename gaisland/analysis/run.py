"""A run folder as pandas tables."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.dataset as ds

from gaisland import folder
from gaisland.config.reading import read_config
from migration.store import files


class Run:
    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, folder.read_manifest(path)
        self.maximize: bool = self.manifest["maximize"]
        self.config = read_config(path / files.CONFIG)

    @property
    def result(self) -> dict[str, Any] | None:
        file = self.path / files.RESULT
        return folder.read_json(file) if file.exists() else None

    history = property(lambda self: self._table("history"))
    migrations = property(lambda self: self._table("migrations"))
    restarts = property(lambda self: self._table("restarts"))
    solutions = property(lambda self: self._table("solutions"))

    def populations(self, epoch: int | None = None) -> pd.DataFrame:
        table = self._table("populations")
        if epoch is None:
            return table
        return table[table.epoch == (table.epoch.max() if epoch == -1 else epoch)]

    def _table(self, name: str) -> pd.DataFrame:
        return ds.dataset(self.path / name, format="arrow").to_table().to_pandas()


def load(path: str | os.PathLike[str]) -> Run:
    return Run(Path(path))
