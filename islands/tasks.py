"""What passes between the coordinator and an island: a task, and a report on it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from islands.core.population import (
    EVALUATIONS,
    GENERATION,
    HITS,
    IMPROVED,
    MEMBERS,
    NANS,
    Individuals,
    has_reached,
)
from islands.core.scores import WORST, Score

UNLIMITED = 2**62

State = dict[str, np.ndarray]


class Task(NamedTuple):
    """What an island is to do. The limits are totals, so a task can safely be sent again."""

    epoch: int
    generation: int
    evaluations: int = UNLIMITED
    hits: int = UNLIMITED
    to_beat: Score = WORST  # Only a better record is sent back.
    snapshot: bool = False
    rest_from: int = UNLIMITED  # From this generation on, the island sits the epoch out.
    # The rest is carried out once, as the epoch starts.
    restart: bool = False
    search: int | None = None  # It restarts with the search at this place in `Blueprint.searches`.
    given: np.ndarray | None = None
    immigrants: Individuals | None = None
    then: "Task | None" = None  # The next task will most likely be this one.

    def is_done(self, tally: list[int]) -> bool:
        return has_reached(tally, self.generation, self.evaluations, self.hits)


class Outbox(NamedTuple):
    """What an island has to report of the epoch under way, as a checkpoint holds it."""

    epoch: int
    accepted: np.ndarray
    found: Individuals

    def save(self) -> State:
        return self.found.save("found") | {
            "epoch": np.array([self.epoch]),
            "accepted": self.accepted,
        }

    @staticmethod
    def restore(state: State) -> "Outbox":
        found = Individuals.restore(state, "found")
        return Outbox(int(state["epoch"][0]), state["accepted"], found)


class Standing(NamedTuple):
    """An island as a CPU or a GPU sums it up. Individuals are copied only if they are wanted."""

    search: str
    tally: list[int]
    converged: bool
    best: Score
    mean: float
    diversity: float
    record_score: Score
    record: Callable[[], Individuals]
    emigrants: Callable[[], Individuals]
    members: Callable[[], Individuals]
    rounds: tuple[int, bool] = (0, False)
    preparing: bool = False
    news: Individuals | None = None
    extremes: np.ndarray | None = None


class Report(NamedTuple):
    """An island as it stands. Making one changes nothing."""

    search: str  # This is its type.
    generation: int
    seeded: bool
    evaluations: int
    hits: int
    nans: int
    improved: int  # Its record last fell in this generation.
    converged: bool
    rounds: tuple[int, bool]  # See `Search.rounds`.
    preparing: bool  # See `Search.preparing`.
    best: Score  # This is its best member's.
    mean: float
    diversity: float
    record_score: Score  # This is its best since it last started.
    record: Individuals | None
    emigrants: Individuals | None
    accepted: np.ndarray  # It says which of this epoch's immigrants were taken in.
    found: Individuals | None  # These individuals met the target in this epoch.
    members: Individuals | None
    news: Individuals | None = None  # See `Search.news`.
    extremes: np.ndarray | None = None  # See `Search.extremes`.

    @staticmethod
    def on(
        task: Task, island: Standing, accepted: np.ndarray, found: Individuals | None
    ) -> "Report":
        tally = island.tally
        seeded = tally[MEMBERS] > 0
        finished = seeded and tally[GENERATION] >= task.generation
        return Report(
            search=island.search,
            generation=tally[GENERATION],
            seeded=seeded,
            evaluations=tally[EVALUATIONS],
            hits=tally[HITS],
            nans=tally[NANS],
            improved=tally[IMPROVED],
            converged=island.converged,
            rounds=island.rounds,
            preparing=island.preparing,
            best=island.best,
            mean=island.mean,
            diversity=island.diversity,
            record_score=island.record_score,
            record=island.record() if island.record_score.beats(task.to_beat) else None,
            emigrants=island.emigrants() if finished else None,
            accepted=accepted,
            found=found,
            members=island.members() if task.snapshot and task.is_done(tally) else None,
            news=island.news,
            extremes=island.extremes,
        )

    def reached(self, generation: int) -> bool:
        return self.seeded and self.generation >= generation
