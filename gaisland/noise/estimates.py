"""Means of samples, and a race that finds which of some rivals has the best mean."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from islands.core.population import Individuals
from islands.core.scores import COST, VIOLATION, WORST, best_first

MOST_RIVALS, SAMPLES_PER_RIVAL = 16, 12
SURE = 2.0  # A difference counts once it is this many standard errors.


class Estimate(NamedTuple):
    best: Individuals  # Its score is the mean of fresh samples.
    error: float

    @staticmethod
    def of(best: Individuals, samples: np.ndarray) -> "Estimate":
        return Estimate(best._replace(scores=_mean(samples)[None]), _error(samples[:, COST]))

    def meets(self, target: float, errors: float = SURE) -> bool:
        violation, cost = self.best.scores[0, [VIOLATION, COST]]
        return bool(violation == 0 and cost + errors * self.error <= target)


def race(
    rivals: Individuals, budget: int, sample: Callable[[np.ndarray, int], np.ndarray]
) -> Individuals:
    """Halve the field (Karnin and others, 2013). The first stays unless clearly beaten.

    `sample(genomes, rounds)` returns scores by round and genome, for fewer rounds if time is short.
    """
    field = np.arange(min(len(rivals.scores), MOST_RIVALS, max(1, budget // SAMPLES_PER_RIVAL)))
    rounds = max(1, math.ceil(math.log2(len(field))))
    while len(field) > 1:
        scores = sample(rivals.genomes[field], budget // rounds // len(field))
        if len(scores) < 2:
            break
        means = np.array([_mean(scores[:, i]) for i in range(len(field))])
        order = best_first(means)
        if len(field) == 2:
            margin = SURE * _error(scores[:, 0, COST] - scores[:, 1, COST])
            beaten = means[0, VIOLATION] > means[1, VIOLATION] or (
                order[0] == 1 and means[0, COST] - means[1, COST] > margin
            )
            return rivals.take(field[[int(beaten)]])
        field = field[[0, *order[order > 0][: (len(field) - 1) // 2]]]
    return rivals.take([0])


def rivals_of(leader: Individuals, members: list[Individuals]) -> Individuals:
    """Return the leader, and then each island's members in turn."""
    everyone = Individuals.join([leader, *members])
    places = np.concatenate([[-1], *(np.arange(len(group.scores)) for group in members)])
    rows = {everyone.genomes[row].tobytes(): row for row in np.argsort(places, kind="stable")[::-1]}
    return everyone.take(sorted(rows.values(), key=places.__getitem__))


def _mean(scores: np.ndarray) -> np.ndarray:
    """Failed samples are left out, unless they are the greater part."""
    sound = ~np.isnan(scores[:, [VIOLATION, COST]]).any(axis=1)
    if sound.mean() >= 0.5:
        return scores[sound].mean(axis=0)
    return np.r_[WORST, scores[0, len(WORST) :]]


def _error(values: np.ndarray) -> float:
    values = values[np.isfinite(values)]
    return float(values.std(ddof=1) / math.sqrt(len(values))) if len(values) > 1 else math.nan
