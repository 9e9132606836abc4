"""Which islands start afresh, and when."""

from typing import NamedTuple

import numpy as np

from islands.tasks import Report
from migration.policies.settings import Policy

NEVER = -(2**62)  # It stands for the epoch of a restart that has not happened.


class Restarts(NamedTuple):
    now: list[int]  # These restart as the coming epoch starts.
    next: list[int]  # These restart an epoch later.
    migrating: bool = True  # It says whether migrants may leave meanwhile.


def choose(policy: Policy, reports: list[Report], restarted: np.ndarray, epoch: int) -> Restarts:
    """Plan from `epoch` on. `restarted` holds the epoch of each island's latest restart."""
    return _in_rounds(reports) or _when_stalled(
        policy, reports, is_sheltered(policy, restarted, epoch)
    )


def is_sheltered(policy: Policy, restarted: np.ndarray, epoch: int) -> np.ndarray:
    """Return which islands are too young in this epoch to take immigrants or restart again."""
    return epoch - restarted <= min(policy.restart.shelter, -NEVER // 2)


def _when_stalled(policy: Policy, reports: list[Report], sheltered: np.ndarray) -> Restarts:
    """Restart stalled islands, worst first, while at least half stay established."""
    after = policy.restart.after
    stalled = [
        island
        for island, report in enumerate(reports)
        if after and report.generation - report.improved >= after and not sheltered[island]
    ]
    worst_first = sorted(stalled, key=lambda island: reports[island].record_score)[::-1]
    chosen = worst_first[: max(0, len(reports) // 2 - int(sheltered.sum()))]
    return Restarts([], chosen) if policy.migration.late else Restarts(chosen, [])


def _in_rounds(reports: list[Report]) -> Restarts | None:
    """Once a round is spent everywhere, half the islands begin the next, and then the rest.

    Nobody migrates meanwhile, since the members of a spent round would take the next one over.
    """
    numbers, spent = zip(*(report.rounds for report in reports), strict=True)
    islands, latest, half = list(range(len(reports))), max(numbers), max(1, len(reports) // 2)
    if behind := [island for island in islands if 0 < numbers[island] < latest]:
        return Restarts(behind, [], migrating=False)
    return Restarts(islands[:half], islands[half:], migrating=False) if all(spent) else None
