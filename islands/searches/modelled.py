"""The base of the searches that fit a model. Their steps are plain NumPy, and are not compiled."""

import functools
from typing import Any

import numpy as np

from islands.core.errors import InputError
from islands.core.population import BORN, KEY, MEMBERS
from islands.core.scores import COST, VIOLATION, best_first
from islands.genomes import Binary, Integer, Mixed, Real
from islands.modelling.cube import Cube
from islands.problem import Problem
from islands.searches.base import SearchSettings
from islands.searches.stepwise import Stepwise

MOST_COLUMNS = 300  # They count parameters, with each option of a choice as one.


def suits(problem: Problem) -> bool:
    """Whether the genes are few and independent, and the problem has no operators to ignore."""
    genome = problem.genome
    plain = isinstance(genome, Real | Integer | Binary | Mixed) and not genome.has_groups
    small = plain and genome.size <= MOST_COLUMNS and Cube(genome).columns <= MOST_COLUMNS
    return small and problem.first_amount == 2 and not (problem.crossover or problem.mutation)


class ModelledSettings(SearchSettings):
    def check(self, problem: Problem, population: int) -> None:
        if not suits(problem):
            raise InputError(
                f"type: {self.type} needs one objective of at most {MOST_COLUMNS} numbers and "
                "options, with no crossover or mutation of the problem's own; use ga"
            )


class Modelled(Stepwise):
    copes_with_noise = True

    @functools.cached_property
    def cube(self) -> Cube:
        return Cube(self.hooks.problem.genome)

    def generator(self, serial: int) -> np.random.Generator:
        """Return the random stream of the child with this number since the run began."""
        return np.random.default_rng([self.tally[KEY], serial])

    def serial(self, number: int) -> int:
        return self.tally.item(BORN) + number

    def lead_with(self, points: np.ndarray, cost: float) -> None:
        """Under noise, the members are the model's answers, and then the latest children."""
        ranking, scores, size = self.population.ranking, self.population.scores, self.size
        children = ranking[size:][best_first(scores[ranking[size:]])]
        ranking[size:], ranking[:size] = ranking[:size], np.roll(children, len(points))
        for slot, genes in zip(ranking[: len(points)], self.cube.genomes(points), strict=True):
            self.genomes[slot], scores[slot] = genes, scores[children[0]]
            scores[slot, COST] = cost if np.isfinite(scores[slot, VIOLATION]) else np.nan

    def members(self) -> np.ndarray:
        if self.hooks.problem.noisy and self.tally[MEMBERS]:
            return self.population.ranking[: self.size]
        return super().members()


@functools.cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_thread() -> Any:
    """On small matrices, BLAS's threads only wait for each other, and change the rounding."""
    return _controller().limit(limits=1, user_api="blas")
