"""An island's individuals and counters, as plain arrays."""

import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import copy, inline, same
from islands.core.scores import COST, VIOLATION, WORST, Score, better

ROUNDING = 1e-14  # A smaller share of the cost is no progress, and puts off no restart.
IDLE_GENERATIONS = 1000  # After this many with nothing new to evaluate, an island has converged.

# These index the counters in `Population.tally`.
NUMBER = 0  # This is the island's number.
KEY = 1  # It seeds the island's random streams.
MEMBERS = 2  # It is 0 until the first individuals have all been evaluated.
CURSOR = 3  # The search has been told the scores of this many of this generation's children.
BORN = 4  # This many children were finished in earlier generations.
GIVEN = 5  # The user supplied this many of the first individuals.
GENERATION = 6
EVALUATIONS = 7
HITS = 8  # This many evaluations met the target.
NANS = 9
IMPROVED = 10  # The record last fell in this generation.
EVALUATED = 11  # This was the last generation that had anything new to evaluate.
MADE = 12  # This many of this generation's children exist.
SENT = 13  # This many of them have been handed out to be evaluated.
WAITING = 14  # A search sets it when it needs scores before it can propose another child.
SCORING = 15  # It is set while the problem's code is running, and all else stands still.
COUNTERS = 16

# A child has one of these states in `Population.states`.
UNSCORED = 0
SCORED = 1
TWIN = 2  # It has taken the score of an identical individual, so it costs no evaluation.


class Individuals(NamedTuple):
    """Copies of individuals, on their way to another island or to a file."""

    genomes: np.ndarray
    scores: np.ndarray
    origins: np.ndarray  # Each one's line began on this island.

    @property
    def first_score(self) -> Score:
        """The first one's score, or the worst there is if the group is empty."""
        return Score.of(self.scores[0]) if len(self.scores) else WORST

    def take(self, rows: np.ndarray | slice | list[int]) -> "Individuals":
        return Individuals(self.genomes[rows], self.scores[rows], self.origins[rows])

    def save(self, group: str) -> dict[str, np.ndarray]:
        return {f"{group}_{name}": column for name, column in zip(self._fields, self, strict=True)}

    @staticmethod
    def restore(state: dict[str, np.ndarray], group: str) -> "Individuals":
        return Individuals(*(state[f"{group}_{name}"] for name in Individuals._fields))

    @staticmethod
    def join(groups: "list[Individuals]") -> "Individuals":
        if len(groups) == 1:
            return groups[0]
        return Individuals(*(np.concatenate(columns) for columns in zip(*groups, strict=True)))


class Population(NamedTuple):
    """Slots for members, for as many children, and last for the island's record.

    Individuals stay in their slots. `ranking` lists the members' slots, best first, and then the
    children's. Genomes appear as bytes here, so this code is compiled once for all genomes.
    """

    raw: np.ndarray
    scores: np.ndarray
    origins: np.ndarray
    ranking: np.ndarray
    states: np.ndarray
    tally: np.ndarray
    spare: np.ndarray  # This is working space for `rank`.

    @staticmethod
    def around(genomes: np.ndarray, score_width: int = len(WORST)) -> "Population":
        """Return an empty population over `genomes`, which has 2 * size + 1 rows."""
        slots = len(genomes)
        scores = np.full((slots, score_width), math.nan)
        scores[:, VIOLATION] = math.inf
        return Population(
            raw=genomes.view(np.uint8),
            scores=scores,
            origins=np.zeros(slots, np.int32),
            ranking=np.arange(slots - 1, dtype=np.int32),
            states=np.zeros(slots, np.int8),
            # The padding keeps other threads' writes off its cache line.
            tally=np.zeros(COUNTERS + 8, np.int64)[:COUNTERS],
            spare=np.zeros(3 * slots, np.int32),
        )


def has_reached(tally: Any, generation: Any, evaluations: Any, hits: Any) -> Any:
    """Whether an island is at any of these totals; or which are, if each argument is an array."""
    return (
        ((tally[MEMBERS] > 0) & (tally[GENERATION] >= generation))
        | (tally[EVALUATIONS] >= evaluations)
        | (tally[HITS] >= hits)
    )


def is_idle(tally: Any) -> bool:
    return bool(tally[GENERATION] - tally[EVALUATED] >= IDLE_GENERATIONS)


def forget(population: Population, given: int) -> None:
    """Restart. The caller puts the `given` individuals into the first slots of the ranking."""
    tally, record = population.tally, population.scores[-1]
    tally[MEMBERS] = tally[CURSOR] = tally[MADE] = tally[SENT] = 0
    tally[IMPROVED] = tally[EVALUATED] = tally[GENERATION]
    tally[GIVEN] = given
    record[VIOLATION], record[COST] = math.inf, math.nan


@inline
def is_among(genome: np.ndarray, raw: np.ndarray, slots: np.ndarray) -> bool:
    for slot in slots:  # noqa: SIM110 (Numba compiles no generator expression)
        if same(genome, raw[slot]):
            return True
    return False


def note_record(population: Population, slot: int) -> None:
    """Keep a copy of `slot` if it is the best since the island last started."""
    raw, scores, origins, _, _, tally, _ = population
    record = len(raw) - 1
    if better(scores, slot, record):
        gain, size = scores[record, COST] - scores[slot, COST], abs(scores[slot, COST])
        if scores[slot, VIOLATION] < scores[record, VIOLATION] or not gain < ROUNDING * size:
            tally[IMPROVED] = tally[GENERATION]
        copy(raw[slot], raw[record])
        copy(scores[slot], scores[record])
        origins[record] = origins[slot]


@inline
def account(population: Population, slot: int, target: float) -> bool:
    """Count the evaluation just stored in `slot`; return whether it meets the target."""
    scores, tally = population.scores, population.tally
    tally[EVALUATIONS] += 1
    tally[EVALUATED] = tally[GENERATION]
    violation, cost = scores[slot, VIOLATION], scores[slot, COST]
    if math.isnan(cost) or math.isnan(violation):
        scores[slot, VIOLATION], scores[slot, COST] = math.inf, math.nan
        tally[NANS] += 1
        return False
    if better(scores, slot, len(scores) - 1):
        note_record(population, slot)
    hit = violation == 0 and cost <= target
    tally[HITS] += hit
    return hit
