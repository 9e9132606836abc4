"""Genomes of floats in which some genes belong together."""

import functools
from types import MappingProxyType
from typing import Any

import numpy as np

from islands.compiling import frozen
from islands.compiling.packing import Scratch
from islands.genomes.base import Genome
from islands.operators import groups
from islands.operators.permutations import Workspace


class Grouped(Genome):
    crossovers = groups.CROSSOVERS
    mutations = MappingProxyType({"gaussian": groups.gaussian})
    default_crossover = "blend"
    default_mutation = "gaussian"
    create = groups.create
    is_valid = groups.is_valid

    def grouping(self) -> tuple[list[tuple[int, int, int, int]], np.ndarray]:
        """Return the rows of `Layout.groups`, and `Layout.items`."""
        raise NotImplementedError

    @property
    def has_groups(self) -> bool:
        return len(self.data.groups) > 0

    @functools.cached_property
    def data(self) -> Any:
        rows, items = self.grouping()
        table = frozen(np.array(rows, np.int64).reshape(-1, 4))
        work = Workspace(Scratch(0, np.uint8), Scratch(len(items), np.float64))
        return groups.Layout(self.bounds_of(slice(None)), table, frozen(items), work)


class Shares(Grouped):
    """`size` weights, each 0 or more, that sum to 1."""

    rule = "hold shares from 0 to 1 that sum to 1"

    def __init__(self, size: int) -> None:
        super().__init__(size, np.float64, 0.0, 1.0, 0)

    def grouping(self) -> tuple[list[tuple[int, int, int, int]], np.ndarray]:
        return [(groups.SHARES, 0, self.size, -1)], np.zeros(0)
