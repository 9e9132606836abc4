"""Searches for real and mixed genomes: CMA-ES, SQP, and the relay, in which all take turns.

No method wins everywhere, and which will is soon seen. They share an island, rather than have one
each, because the best moment to hand over may come after twenty evaluations.
"""

import dataclasses
import math
from abc import abstractmethod

from islands.continuous import climb, cmaes, differential, scan, sqp
from islands.continuous.batch import FAR, NEAR, WIDE
from islands.continuous.schedule import ANYWHERE, AT_BEST, AT_FOUND, KICKED, Turn
from islands.continuous.space import Space
from islands.core.errors import InputError
from islands.core.population import NUMBER
from islands.core.settings import Count
from islands.problem import Problem
from islands.searches import sizing
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Steps
from islands.searches.turns import InTurns, InTurnsSettings

ISLAND_BUDGET = 100_000  # A budget needs this much for each variable to be worth a second island.
SMALL_BUDGET = 1000  # Within this much for each variable, arithmetic is spent to save evaluations.
MOST_SHARING = 8  # No more islands share a budget.
LEAST_POPULATION = 6  # The members only record the best, so few are needed.
WIDEST = 4096  # It limits `width` and `full_matrix`, for the sake of memory.
# The variables up to which a full matrix is worth its arithmetic, with and without a small budget.
FRUGAL_MATRIX, USUAL_MATRIX = 250, 100


class RelaySettings(InTurnsSettings):
    width: Count = 1  # This many evaluations can run at once, so that no batch need be smaller.
    full_matrix: Count = USUAL_MATRIX  # A method keeps one for up to this many variables.

    def check(self, problem: Problem, population: int) -> None:
        super().check(problem, population)
        if self.type == "sqp" and not Space.of(problem.genome).reals:
            raise InputError("type: sqp needs a real variable; use relay")
        if self.type == "cmaes" and not Space.of(problem.genome).ordered:
            raise InputError("type: cmaes needs a number to vary; use relay")
        for key in "width", "full_matrix":
            if getattr(self, key) > WIDEST:
                raise InputError(f"{key}: should be at most {WIDEST}")


def _islands(problem: Problem, effort: Effort) -> int:
    """Each island needs as many evaluations as one alone would, so no CPU count divides them."""
    if effort.islands_chosen:
        return effort.islands
    if not effort.compiled:
        return 1
    if not effort.evaluations:
        return effort.cpus
    return min(max(1, effort.evaluations // (ISLAND_BUDGET * problem.genome.size)), MOST_SHARING)


def _patience(problem: Problem, effort: Effort) -> int:
    """Return the evaluations without a gain after which a run with no budget ends."""
    genes = problem.genome.size
    if not effort.compiled:
        return 500 * (genes + 1)
    return max(min(20_000 * genes, 200_000_000 // sizing.plain_work(problem)), 100 * genes)


class SelfRestarting(InTurns):
    """It restarts its methods by itself. Its members are only the best that it has seen."""

    Settings = RelaySettings

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        genes, budget, islands = problem.genome.size, effort.evaluations, _islands(problem, effort)
        width = effort.search.get("width", cls.usual_width(problem, effort))
        width = width if type(width) is int and 0 < width <= WIDEST else 1
        population = effort.population or max(
            LEAST_POPULATION, width * (4 if problem.batch else 1), math.ceil(effort.given / islands)
        )
        pacing = sizing.pacing(
            problem, dataclasses.replace(effort, islands=islands), population, patience=1
        )
        shortest = min(1000 // population + 1, pacing.longest_epoch) if effort.compiled else 1
        frugal = not effort.compiled or (budget or math.inf) <= SMALL_BUDGET * genes
        return pacing.but(
            islands=None if islands == effort.islands and not budget else islands,
            shortest_epoch=shortest,
            restart_after=None,
            stall=_patience(problem, effort) // population + 1,
            migrants=1,
            search={"width": width, "full_matrix": FRUGAL_MATRIX if frugal else USUAL_MATRIX},
        )

    @classmethod
    def usual_width(cls, problem: Problem, effort: Effort) -> int:
        """A batch is cheap, unless its evaluations are counted."""
        return 16 if problem.batch and not effort.evaluations else 1

    @classmethod
    def for_cluster(cls, problem: Problem, effort: Effort, defaults: Defaults) -> Defaults:
        return sizing.for_cluster(defaults, effort, 10 * sizing.plain_work(problem), most=0)

    @abstractmethod
    def turns(self, space: Space) -> dict[str, Turn]:
        """Return the turns by name. Those whose method has nothing to vary are left out later."""

    def steps(self) -> Steps:
        space = Space.of(self.hooks.problem.genome)
        able: dict[object, object] = {
            sqp.method: space.reals,
            cmaes.method: space.ordered,
            scan.method: 1 < space.ordered <= scan.MOST_VARIABLES,
            climb.method: space.reals < len(space.axes),
        }
        chosen = {name: t for name, t in self.turns(space).items() if able.get(t.method, True)}
        return self.in_turns(chosen, self.settings.width, self.settings.full_matrix)


class CovarianceAdaptation(SelfRestarting):
    @classmethod
    def usual_width(cls, problem: Problem, effort: Effort) -> int:
        """Whoever gives this search a population means the number of samples."""
        return min(effort.population or super().usual_width(problem, effort), WIDEST)

    def turns(self, space: Space) -> dict[str, Turn]:
        turns = {
            "first": Turn(cmaes.method, AT_BEST, WIDE, opens=True, then="refine"),
            "wide": Turn(cmaes.method, ANYWHERE, WIDE, 1, then="refine"),
            "small": Turn(cmaes.method, ANYWHERE, FAR, 0.5, then="refine"),
        }
        # A wider run ends as soon as its whole numbers and labels have settled, so one must follow.
        if space.reals < len(space.axes):
            turns["refine"] = Turn(cmaes.method, AT_BEST, NEAR)
        return turns


class QuadraticProgramming(SelfRestarting):
    def turns(self, space: Space) -> dict[str, Turn]:
        return {
            "descend": Turn(sqp.method, AT_BEST, FAR, opens=True),
            "hop": Turn(sqp.method, KICKED, FAR, 1),
            "anywhere": Turn(sqp.method, ANYWHERE, FAR, 1),
        }


class Relay(SelfRestarting):
    def turns(self, space: Space) -> dict[str, Turn]:
        """The cheapest methods open. Of every four islands, three each favour one turn."""
        number, all_real = int(self.tally[NUMBER]) % 4, space.reals == len(space.axes)
        wide, de, hop = (4 if number == favoured else 1 for favoured in (1, 2, 3))
        # Another choice needs other reals, and a random one is seldom worth a descent.
        hop *= 3 if space.ordered < len(space.axes) else 1
        anywhere = 1 if all_real else 0.3
        return {
            "descend": Turn(sqp.method, AT_BEST, FAR, opens=all_real and number in (0, 3)),
            "scan": Turn(scan.method, AT_BEST, NEAR, opens=number in (0, 2), then="polish"),
            "climb": Turn(climb.method, AT_BEST, NEAR, opens=True, then="polish"),
            "finish": Turn(sqp.method, AT_BEST, FAR, opens=not all_real, then="climb"),
            "polish": Turn(sqp.method, AT_FOUND, FAR, then="climb"),
            "refine": Turn(cmaes.method, AT_BEST, NEAR, 0 if all_real else 0.5, then="polish"),
            "wide": Turn(cmaes.method, ANYWHERE, WIDE, 4 * wide, then="polish"),
            "hop": Turn(sqp.method, KICKED, FAR, hop, then="climb", steers=True),
            "anywhere": Turn(sqp.method, ANYWHERE, FAR, anywhere, then="climb", steers=True),
            "small": Turn(cmaes.method, AT_BEST, FAR, 1, then="polish"),
            # Large populations find the widest funnel, which need not be the deepest.
            "aside": Turn(cmaes.method, ANYWHERE, FAR, 1, then="polish"),
            "de": Turn(differential.method, ANYWHERE, WIDE, de**2, then="polish"),
            "kick": Turn(climb.method, KICKED, NEAR, 1, then="polish"),
        }
