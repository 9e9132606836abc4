"""The interface between an island and its search."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from islands.core.errors import InputError
from islands.core.population import (
    CURSOR,
    KEY,
    MEMBERS,
    NUMBER,
    Individuals,
    Population,
    forget,
    is_idle,
)
from islands.core.scores import best_first
from islands.core.settings import Settings
from islands.evaluation.hooks import HookBuilder
from islands.problem import Problem
from islands.searches import sizing
from islands.searches.diversity import Entropy
from islands.searches.members import best_distinct
from islands.searches.sizing import Defaults, Effort


class SearchSettings(Settings):
    """A config's `search` section. Each search adds its own keys."""

    type: str

    def check(self, problem: Problem, population: int) -> None:
        """Raise an InputError, starting with the key, if these do not suit the problem."""

    def refuse_own_operators(self, problem: Problem) -> None:
        """Raise an InputError if the problem has a crossover or a mutation, which would be lost."""
        if problem.mutation or problem.crossover:
            raise InputError(f"type: {self.type} would ignore the problem's own operators; use ga")


class Search(ABC):
    """The search on one island. All that it remembers is in `arrays`.

    Its results depend neither on a clock nor on where `evolve` was told to stop.
    """

    Settings: ClassVar[type[SearchSettings]]
    smallest_population: ClassVar[int] = 2

    def __init__(self, settings: Any, hooks: HookBuilder, size: int, number: int, key: int) -> None:
        genome = hooks.problem.genome
        self.settings, self.hooks, self.size = settings, hooks, size
        self.genomes = np.zeros((2 * size + 1, genome.size), genome.dtype)
        self.population = Population.around(self.genomes, hooks.problem.score_width)
        self.tally = self.population.tally
        self.tally[[NUMBER, KEY]] = number, key
        #: State that a subclass keeps besides the population. It is changed in place.
        self.memory: dict[str, np.ndarray] = {}
        self._initial: dict[str, np.ndarray | int] = {}  # A restart puts these back in `memory`.
        self._slots = Individuals(self.genomes, self.population.scores, self.population.origins)
        self._entropy: Entropy = hooks.shared("entropy", lambda: Entropy(genome))

    @classmethod
    @abstractmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        """Return the settings that suit this problem."""

    @classmethod
    def for_cluster(cls, problem: Problem, effort: Effort, defaults: Defaults) -> Defaults:
        """Return `defaults`, changed to keep many workers busy, one for each island."""
        return sizing.for_cluster(defaults, effort, sizing.plain_work(problem), most=0)

    def keep(self, **parts: Any) -> None:
        """Put the arrays in these tuples, however deeply nested, in `memory`."""
        self.memory |= _arrays_in(parts)

    def keep_until_restart(self, **parts: Any) -> None:
        """Like `keep`, but a restart gives each array the values that it has now."""
        self.keep(**parts)
        for name, array in _arrays_in(parts).items():
            self._initial[name] = array.copy() if np.count_nonzero(array) else 0

    @abstractmethod
    def evolve(self, generation: int, evaluations: int, target: float) -> np.ndarray:
        """Work until either total is reached, or return early the slots that met the target."""

    @abstractmethod
    def admit(self, migrants: Individuals) -> np.ndarray:
        """Take in migrants, between generations. Return whether each was accepted."""

    def emigrants(self, count: int) -> Individuals:
        """Return copies of those who leave after this generation. Changes nothing."""
        chosen = np.empty(count, np.int32)
        return self.take(chosen[: best_distinct(self.population, chosen)])

    def restart(self, given: np.ndarray | None = None) -> None:
        """Forget the population. The next `evolve` makes one, starting with `given`."""
        forget(self.population, 0 if given is None else len(given))
        for name, initial in self._initial.items():
            self.memory[name][...] = initial
        if given is not None:
            self.genomes[self.population.ranking[: len(given)]] = given

    def members(self) -> np.ndarray:
        """Return the population's slots, best first; in mid-generation, the best so far."""
        members, children = self.tally[MEMBERS], self.tally[CURSOR]
        slots = self.population.ranking[: members + children]
        if children:
            slots = slots[best_first(self.population.scores[slots])][: self.size]
        return slots

    def diversity(self, members: np.ndarray) -> float:
        return self._entropy(self.genomes, members)

    def converged(self) -> bool:
        """Whether going on is pointless. A run ends when this holds on every island."""
        return is_idle(self.tally)

    def warm_up(self) -> None:
        """Compile what an epoch calls, while the island is still empty and no clock runs."""
        self.evolve(0, 0, np.nan)
        self.admit(self.emigrants(0))
        self.diversity(self.population.ranking[:1])

    def rounds(self) -> tuple[int, bool]:
        """For a search that runs in rounds: which it is in, and whether that is spent."""
        return 0, False

    def preparing(self) -> bool:
        """Whether it is still learning what it needs, so that its results say little of it."""
        return False

    def news(self) -> Individuals | None:
        """For several objectives: what it has found since `forget_news` that may join the front."""
        return None

    def extremes(self, members: np.ndarray) -> np.ndarray | None:
        """For several objectives: a score with the feasible members' least cost in each."""
        return None

    def forget_news(self) -> None:  # noqa: B027 (most searches have none)
        pass

    def take(self, slots: np.ndarray | list[int]) -> Individuals:
        return self._slots.take(slots)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the state itself, to be copied into a checkpoint or out of one."""
        return {
            **self._slots._asdict(),
            "ranking": self.population.ranking,
            "states": self.population.states,
            "tally": self.tally,
        } | self.memory


def _arrays_in(parts: dict[str, Any]) -> dict[str, np.ndarray]:
    """Return each array under its path, such as `walk_moves`. Checkpoints use these names."""
    arrays = {}
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            arrays[name] = part
        elif isinstance(part, tuple):
            fields = zip(getattr(part, "_fields", range(len(part))), part, strict=True)
            arrays |= _arrays_in({f"{name}_{field}": item for field, item in fields})
    return arrays
