"""With several objectives: the run's front, and whether it still improves."""

import functools
from dataclasses import dataclass

import numpy as np

from islands.core.population import Individuals
from islands.core.scores import COST
from islands.pareto import indicators
from islands.pareto.archive import best_front
from islands.tasks import Report, State

# The share of the hypervolume that is progress: on a front that may be complete, and on any other.
ANY_GAIN, CLEAR_GAIN = 1e-10, 1e-4
ROUNDING = 1e-15  # This share of an objective's range is no difference.


@dataclass(frozen=True, eq=False)
class Frontier:
    """The best front that any island has seen. Each point's origin is the island that found it."""

    points: Individuals  # They are sorted by their first cost, and have no constraints' amounts.
    reference: np.ndarray  # It bounds the hypervolume, and moves out only when the front passes it.
    milestone: np.ndarray  # The front had these costs when it last made progress.

    @staticmethod
    def empty(genomes: np.ndarray, objectives: int) -> "Frontier":
        nobody = Individuals(genomes[:0], np.zeros((0, COST + objectives)), np.zeros(0, np.int32))
        return Frontier(nobody, np.full(objectives, -np.inf), np.zeros((0, objectives)))

    @property
    def costs(self) -> np.ndarray:
        return self.points.scores[:, COST:]

    @functools.cached_property
    def hypervolume(self) -> float:
        """Where it is an estimate, this one is quick enough for every epoch."""
        return indicators.hypervolume(self.costs, self.reference, indicators.ROUGH)

    def warm_up(self) -> None:
        """Compile and load what an epoch calls, while no clock runs."""
        best_front(self.points.take([]), len(self.reference), 1)
        indicators.hypervolume(np.zeros((1, 2)), np.ones(2))

    def knee(self) -> Individuals:
        return self.points.take([indicators.knee(self.costs)] if len(self.costs) else [])

    def joined(self, reports: list[Report], size: int) -> "Frontier":
        """Return the front with what the islands have found in this epoch."""
        news = [report.news for report in reports if report.news and len(report.news.origins)]
        return self.of(Individuals.join([self.points, *news]), size) if news else self

    def of(self, candidates: Individuals, size: int) -> "Frontier":
        """Return the front of these candidates instead."""
        points, reference = best_front(candidates, len(self.reference), size), self.reference
        points = _without_flukes(points)
        if len(costs := points.scores[:, COST:]):
            passed = costs.max(axis=0) >= reference
            reference = np.where(passed, indicators.reference_for(costs), reference)
        return Frontier(points, reference, self.milestone)

    def if_improved(self, size: int) -> "Frontier | None":
        """Return the front as its own milestone, if it is better enough than the last one."""
        if np.array_equal(self.costs, self.milestone):
            return None
        both = np.concatenate([self.costs, self.milestone])
        box = indicators.scaled(both)
        now, then = (
            indicators.hypervolume(part, np.full(both.shape[1], 1.1), indicators.ROUGH)
            for part in np.split(box, [len(self.costs)])
        )
        countable = len(self.costs) < size and self.points.genomes.dtype.kind != "f"
        gained = now > then * (1 + (ANY_GAIN if countable else CLEAR_GAIN))
        # A front that shrinks to a point gains in its own box for ever, if only by rounding.
        moved = not len(self.milestone) or (np.ptp(both, axis=0) > 1e-12 * np.abs(both[0])).any()
        return Frontier(self.points, self.reference, self.costs) if gained and moved else None

    def save(self) -> State:
        return self.points.save("front") | {
            "reference": self.reference,
            "milestone": self.milestone,
        }

    @staticmethod
    def restore(state: State) -> "Frontier | None":
        if "front_scores" not in state:
            return None
        return Frontier(Individuals.restore(state, "front"), state["reference"], state["milestone"])


def _without_flukes(points: Individuals) -> Individuals:
    """Drop those that only rounding keeps from being dominated, such as by a cosine of 1e-17."""
    costs, count = points.scores[:, COST:], len(points.scores)
    if not count:
        return points
    ideal = costs.min(axis=0)
    level = np.where(costs - ideal < ROUNDING * np.ptp(costs, axis=0), ideal, costs)
    if np.array_equal(level, costs):
        return points
    edge = np.flatnonzero((level == ideal).any(axis=1))
    levelled = Individuals(edge[:, None], np.pad(level[edge], ((0, 0), (COST, 0))), edge)
    flukes = np.setdiff1d(edge, best_front(levelled, len(ideal), count).origins)
    return points.take(np.delete(np.arange(count), flukes)) if len(flukes) else points
