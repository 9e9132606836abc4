"""The genome that chooses some of many things."""

import functools
from types import MappingProxyType
from typing import Any

import numpy as np

from islands.core.errors import InputError
from islands.genomes.base import MAX_GENES, Genome
from islands.operators import subsets
from islands.operators.vectors import WHOLE


class Subset(Genome):
    """`k` distinct indices from 0 to `n` - 1, in rising order."""

    crossovers = MappingProxyType({"uniform": subsets.uniform})
    mutations = MappingProxyType({"exchange": subsets.exchange})
    default_crossover = "uniform"
    default_mutation = "exchange"
    create = subsets.create
    is_valid = subsets.is_valid
    rule = "hold distinct indices, each from 0 to n - 1"

    def __init__(self, n: int, k: int) -> None:
        whole = all(isinstance(number, int | np.integer) for number in (n, k))
        if not whole or not 1 <= k <= n <= MAX_GENES:
            raise InputError(
                f"Subset(n, k) chooses k of n, and needs whole numbers with "
                f"1 <= k <= n <= {MAX_GENES:,}, not n={n!r:.40} and k={k!r:.40}"
            )
        super().__init__(k, np.int32, 0, int(n) - 1, WHOLE)
        self.among = int(n)

    @functools.cached_property
    def data(self) -> int:
        return self.among

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"among": self.among}

    def __repr__(self) -> str:
        return f"Subset({self.among}, {self.size})"
