"""What the searches for several objectives share: an archive of the best front seen."""

import dataclasses
from typing import Annotated

import numpy as np
from pydantic import Field

from islands.core.errors import InputError
from islands.core.population import MEMBERS, NUMBER, SENT, UNSCORED, Individuals
from islands.core.scores import VIOLATION, best_first
from islands.core.settings import Count
from islands.pareto.archive import Archive
from islands.problem import Problem
from islands.searches import sizing
from islands.searches.base import SearchSettings
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Stepwise

# By default the archive has the first size. Long genomes get fewer places, to fit in these bytes.
ARCHIVE, LEAST_ARCHIVE = 1000, 20
ARCHIVE_BYTES = 10_000_000
MIGRANTS = 10  # There are more than for one objective, since they stand for a stretch of the front.


class ArchivingSettings(SearchSettings):
    # The run's front has up to this many points.
    archive: Annotated[Count, Field(le=100_000)] = ARCHIVE
    local_search: bool = True

    def check(self, problem: Problem, population: int) -> None:
        if self.archive < problem.objective_count:
            raise InputError("archive: should have room for the best in each objective")


class Archiving(Stepwise):
    archive: Archive

    @classmethod
    def paced(cls, problem: Problem, effort: Effort, population: int, islands: int) -> Defaults:
        """An island's record says little about its front, so none restarts for want of one."""
        genome, effort = problem.genome, dataclasses.replace(effort, islands=islands)
        fitting = ARCHIVE_BYTES // (genome.size * genome.dtype.itemsize)
        archive = max(problem.objective_count, LEAST_ARCHIVE, min(ARCHIVE, fitting))
        patience = max(20, genome.size // 2 if genome.dtype.kind == "f" else genome.size)
        pacing = sizing.pacing(problem, effort, population, patience)
        search = {"archive": archive}
        return pacing.but(islands=islands, restart_after=None, migrants=MIGRANTS, search=search)

    def member_count(self) -> int:
        return self.size

    def members(self) -> np.ndarray:
        """They are those of the last whole generation, and are shown by their first objective."""
        if not self.tally[MEMBERS]:
            return super().members()
        slots = self.population.ranking[: self.member_count()]
        return slots[best_first(self.population.scores[slots])]

    def archived(self, rows: np.ndarray) -> Individuals:
        """Return copies of the archive's rows. It keeps few constraints' amounts, or none."""
        archive = self.archive
        scores = np.zeros((len(rows), self.population.scores.shape[1]))
        scores[:, : archive.scores.shape[1]] = archive.scores[rows]
        return Individuals(
            archive.raw[rows].view(self.genomes.dtype), scores, archive.origins[rows]
        )

    def extremes(self, members: np.ndarray) -> np.ndarray:
        scores = self.population.scores[members, : self.hooks.problem.first_amount]
        return np.fmin.reduce(scores[scores[:, VIOLATION] == 0], axis=0, initial=np.nan)

    def forget_news(self) -> None:
        self.archive.news[:] = False

    def news(self) -> Individuals:
        """This generation's children count too, since the archive has yet to see some of them."""
        archive, first, rows = self.archive, self.tally[MEMBERS], self.archive.rows()
        rows = rows[archive.news[rows]]
        slots = self.population.ranking[first : first + self.tally[SENT]]
        slots = slots[self.population.states[slots] != UNSCORED]
        genomes = np.concatenate([archive.raw[rows].view(self.genomes.dtype), self.genomes[slots]])
        width = self.hooks.problem.first_amount
        scores = archive.scores[rows, :width], self.population.scores[slots, :width]
        finder = np.full(len(genomes), self.tally[NUMBER], np.int32)
        return Individuals(genomes, np.concatenate(scores), finder)
