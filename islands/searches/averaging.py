"""The search for the best mean of a noisy fitness. modelling/distribution.py has the method."""

import math

import numpy as np

from islands.core.population import GIVEN
from islands.core.scores import COST, VIOLATION
from islands.modelling.distribution import LEVEL, MOST_PAIRS, Distribution
from islands.problem import Problem
from islands.searches import loop, parallel
from islands.searches.modelled import Modelled, ModelledSettings, one_thread
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Steps

MADE, TOLD = 0, 1  # They index the counts of the sample under way.


class Averaging(Modelled):
    Settings = ModelledSettings
    smallest_population = 4
    sharing_draws = 2  # A mirrored pair meets the same luck, which cancels from its difference.

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        # It is even, for the sake of the pairs.
        population = max(20, 2 * math.ceil(effort.given / 2))
        if parallel.is_wide(problem, effort):
            population = min(4 * MOST_PAIRS, max(population, 8 * effort.parallel))
        population, islands = effort.population or population, effort.islands_or(1)
        stall = (200_000 if effort.compiled else 5_000) // population
        return Defaults(population, 1, 50, None, stall, migrants=0, islands=islands)

    def steps(self) -> Steps:
        self._distribution, callback = Distribution(self.cube), self.hooks.callback
        self._sample = np.zeros((2 * MOST_PAIRS, self.genomes.shape[1]), self.genomes.dtype)
        self._scores, self._counts = np.zeros((2 * MOST_PAIRS, 2)), np.zeros(2, np.int64)
        self.keep(cloud=self._distribution.state, sample=self._sample)
        self.keep(sample_scores=self._scores, counts=self._counts)
        return Steps(
            callback(self._propose),
            learn=callback(self._learn),
            begin=callback(self._begin),
            survive=callback(self._survive) if self.hooks.problem.noisy else None,
        )

    def _begin(self, *_: int) -> None:
        """Start amid the best quarter, or at the best of all if the user gave a start."""
        best = self.population.ranking[: 1 if self.tally[GIVEN] else self.size // 4]
        self._distribution.start_at(self.cube.points(self.genomes[best]).mean(axis=0))
        self._counts[:] = 0

    def _propose(self, slot: int, number: int, _: int) -> None:
        counts, size = self._counts, self._distribution.sample_size
        if counts[MADE] == size:
            if counts[TOLD] < size:
                return loop.wait(self.population)
            with one_thread(), np.errstate(all="ignore"):
                if size:
                    self._distribution.learn(
                        self._scores[:size, VIOLATION], self._scores[:size, COST]
                    )
                points = self._distribution.draw(
                    self.generator(self.serial(number)), self.size // 2
                )
            self._sample[: len(points)], counts[:] = self.cube.genomes(points), 0
        self.genomes[slot] = self._sample[counts[MADE]]
        counts[MADE] += 1

    def _learn(self, slot: int, *_: int) -> None:
        self._scores[self._counts[TOLD]] = self.population.scores[slot, :2]
        self._counts[TOLD] += 1

    def _survive(self, *_: int) -> None:
        repaired = self.hooks.problem.repair or self.hooks.problem.local_search
        answers = self._distribution.answers()[: 0 if repaired else None]
        self.lead_with(answers, self._distribution.state.gauges[LEVEL])
