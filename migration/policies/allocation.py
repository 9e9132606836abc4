"""Under `search.type: auto`, which search each island runs and how much of an epoch it works.

A search is credited with what it has lately taken off the run's best, and the work follows the
credit. Islands are handed over while there are more of them than searches. Where only some of them
may be busy, each also sits out a part of every epoch.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.core.scores import Score
from islands.tasks import Report, State
from migration.policies.settings import Policy

#: The share of the work that a search keeps without gaining. Annealing gains only as a cycle ends.
LEAST_SHARES = {"annealing": 0.25}
LEAST_SHARE = 0.08
TRIAL_SHARE = 0.6  # A search that is still preparing gets this share.
LONGEST_TRIAL = 0.6  # It may prepare for this share of the horizon.
FADING = 3  # Credit shrinks with this power of the run's age, which is faster than gains do.


class Allocation(NamedTuple):
    """An epoch's plan, with an entry for each island. A checkpoint holds all its fields."""

    searches: np.ndarray  # They are places in `search.per_island`, and change only at a restart.
    shares: np.ndarray  # An island works for this share of the epoch, and sits out the rest.
    warm: np.ndarray  # A warm restart begins with the run's best among its individuals.
    owed: np.ndarray  # An island's shares have left over this part of a generation.
    credits: np.ndarray  # Unlike the others, this has an entry for each search.

    @staticmethod
    def even(islands: int, searches: int) -> "Allocation":
        dealt, cold = np.arange(islands) % searches, np.zeros(islands, bool)
        return Allocation(dealt, np.ones(islands), cold, np.zeros(islands), np.zeros(searches))

    def save(self) -> State:
        return {f"allocation_{name}": array.copy() for name, array in self._asdict().items()}

    @staticmethod
    def restore(state: State) -> "Allocation":
        return Allocation(*(state[f"allocation_{name}"] for name in Allocation._fields))


def allocate(
    policy: Policy, before: Allocation, reports: list[Report], best: Score, epoch: range
) -> Allocation:
    """Plan the epoch of these generations. `best` is the run's before the reports came.

    An island whose search differs from `before` must restart.
    """
    if policy.search.get("type") != "auto" or len(policy.searches) == 1:
        return before
    credits = _credited(before, reports, best) * (epoch.start / epoch.stop) ** FADING
    wanted = _wanted(policy, before.searches, reports, credits)
    searches = _handed_over(before.searches, reports, wanted)
    each = wanted[searches] / np.bincount(searches)[searches]
    due = before.owed + len(epoch) * _filled(each, policy.search.get("busy") or len(reports))
    worked = np.minimum(np.floor(due + 0.5), len(epoch)).clip(0)
    return Allocation(
        searches, worked / len(epoch), searches != before.searches, due - worked, credits
    )


def _credited(before: Allocation, reports: list[Report], best: Score) -> np.ndarray:
    """Gains in violation and in cost are not alike, so the first feasible solution clears all."""
    gains = np.zeros(len(before.credits))
    for search, report in zip(before.searches.tolist(), reports, strict=True):
        violation, cost = report.record_score
        gain = best.violation - violation if best.violation or violation else best.cost - cost
        if gains[search] < gain < math.inf:
            gains[search] = gain
    if best.violation and any(report.record_score.violation == 0 for report in reports):
        return np.zeros_like(gains)
    return before.credits + gains


def _wanted(
    policy: Policy, searches: np.ndarray, reports: list[Report], credits: np.ndarray
) -> np.ndarray:
    """Return each search's due share of all the work."""
    least = np.array([LEAST_SHARES.get(name, LEAST_SHARE) for name in policy.searches])
    horizon = policy.search.get("horizon") or math.inf
    if sum(report.evaluations for report in reports) < LONGEST_TRIAL * horizon:
        least[searches[[bool(report.preparing) for report in reports]]] = TRIAL_SHARE
    least /= max(1.0, least.sum())
    weights = (credits / credits.max()) ** 2 if credits.any() else least
    return least + (1 - least.sum()) * weights / weights.sum()


def _handed_over(searches: np.ndarray, reports: list[Report], wanted: np.ndarray) -> np.ndarray:
    """Move the worst islands of searches that have too many. Each search keeps at least one."""
    searches, counts = searches.copy(), np.bincount(searches, minlength=len(wanted))
    for _ in range(1 + len(searches) // 8):
        excess = counts - wanted * len(searches)
        giver, taker = np.where(counts > 1, excess, -np.inf).argmax(), excess.argmin()
        # An island forgets what it has learned, so a small excess is no reason to move it.
        if counts[giver] < 2 or excess[giver] - excess[taker] < 1.5:
            break
        theirs = np.flatnonzero(searches == giver)[::-1].tolist()
        searches[max(theirs, key=lambda island: reports[island].record_score)] = taker
        counts[[giver, taker]] += -1, 1
    return searches


def _filled(weights: np.ndarray, busy: int) -> np.ndarray:
    """Return shares that follow the weights and add up to `busy`, with none above 1."""
    shares, free = np.ones(len(weights)), np.ones(len(weights), bool)
    while free.sum() > (left := busy - (~free).sum()):
        shares[free] = weights[free] * left / weights[free].sum()
        if shares.max() <= 1:
            break
        free &= shares < 1
        shares[~free] = 1
    return shares
