"""What the kernels share. Every array has one row per island."""

from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy
from islands.core.population import COUNTERS, HITS, Individuals, Population, has_reached

THREADS = 32  # Children are made in small blocks, which pack shared memory most tightly.

# An island's block of memory begins with its tally, and then with this further counter.
FAILED = COUNTERS  # It is set if one of the island's threads raised an exception.

# An island's rules: its limits, which are totals.
LAST_GENERATION, LAST_EVALUATION, LAST_HIT = 0, 1, 2
COLLECTED_HITS = 3  # The host has this many, and later ones wait in `found`.

# The verdict on a child.
UNBORN = 0  # An exception ends a thread silently, and leaves this.
TWIN = 1  # It has the score of an identical parent.
ORDINARY = 2  # Counting its evaluation is all that there is to do.
NOTABLE = 3  # It may be a record, meet the target, or be NaN.


class Progress(NamedTuple):
    """What the kernels that search go by, and what they leave for each other or for the host."""

    rules: np.ndarray
    target: float
    verdicts: np.ndarray
    found: Individuals


def is_at_limit(tally: np.ndarray, rules: np.ndarray) -> Any:
    return has_reached(tally, rules[LAST_GENERATION], rules[LAST_EVALUATION], rules[LAST_HIT])


def is_done(tally: np.ndarray, rules: np.ndarray) -> Any:
    """For one island, or for all at once if the arrays are transposed."""
    return is_at_limit(tally, rules) | (tally[FAILED] > 0)


def group_of(groups: Individuals, i: Any) -> Individuals:
    return Individuals(groups.genomes[i], groups.scores[i], groups.origins[i])


def export(population: Population, slot: int, group: Individuals, row: int) -> None:
    copy(population.raw[slot], group.genomes[row])
    copy(population.scores[slot], group.scores[row])
    group.origins[row] = population.origins[slot]


def export_hit(population: Population, slot: int, progress: Progress, island: int) -> None:
    """Keep the latest hit for the host."""
    row = population.tally[HITS] - progress.rules[island, COLLECTED_HITS] - 1
    export(population, slot, group_of(progress.found, island), row)
