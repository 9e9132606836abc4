"""Migrants on their way between islands."""

import itertools
from typing import NamedTuple

import numpy as np

from islands.core.population import Individuals
from islands.tasks import State


class Transfers(NamedTuple):
    """The migrants that arrive as an epoch starts, in order of target."""

    sources: np.ndarray
    targets: np.ndarray
    admitted: np.ndarray  # It is False where a sheltered island turns them away.
    migrants: Individuals

    @staticmethod
    def empty(like: Individuals) -> "Transfers":
        return Transfers(np.zeros(0, int), np.zeros(0, int), np.zeros(0, bool), like.take([]))

    def arrivals(self, islands: int) -> list[Individuals | None]:
        edges = self.targets.searchsorted(np.arange(islands + 1)).tolist()
        return [
            self.migrants.take(slice(start, end)) if start < end and self.admitted[start] else None
            for start, end in itertools.pairwise(edges)
        ]

    def save(self, prefix: str) -> State:
        routes = {prefix + name: getattr(self, name) for name in self._fields[:3]}
        return routes | self.migrants.save(f"{prefix}migrants")

    @staticmethod
    def restore(state: State, prefix: str) -> "Transfers":
        sources, targets, admitted = (state[prefix + name] for name in Transfers._fields[:3])
        return Transfers(
            sources, targets, admitted, Individuals.restore(state, f"{prefix}migrants")
        )
