"""One call of the fitness and its constraints, away from any island."""

import time
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from islands.compiling import Hook, kernel
from islands.core.scores import VIOLATION, WORST
from islands.evaluation import global_random, trials
from islands.evaluation.evaluator import score_slots
from islands.evaluation.hooks import HookBuilder
from islands.evaluation.notices import SKIP_ADVICE
from islands.evaluation.trials import ERROR, OK, Key
from islands.problem import Problem

if TYPE_CHECKING:
    from islands.compiling.compiler import Compiler


class Call(NamedTuple):
    key: Key  # This is the first genome's, and the others are numbered on from it.
    genomes: np.ndarray  # There is one, unless the fitness takes a batch.
    seed: int | None  # It seeds the global generators, and None leaves them alone.


class Finished(NamedTuple):
    rows: np.ndarray  # Each genome has a trial.
    failure: str = ""
    drew: bool = False  # It says whether a call with a seed drew from a global generator.

    @staticmethod
    def of(call: Call, problem: Problem, status: int, seconds: float, failure: str) -> "Finished":
        """Return the call's trials, each with the worst score."""
        noisy, island, first = call.key
        rows = np.zeros(len(call.genomes), trials.row_type(problem))
        rows["noisy"], rows["island"], rows["number"] = noisy, island, first + np.arange(len(rows))
        rows["status"], rows["seconds"], rows["genes"] = status, seconds / len(rows), call.genomes
        rows["score"] = np.nan
        rows["score"][:, : len(WORST)] = WORST
        return Finished(rows, failure)


class Scorer:
    """Without a compiler it runs plain Python, and never loads Numba."""

    def __init__(self, problem: Problem, compiler: "Compiler | None") -> None:
        self._problem, self._compiled = problem, compiler is not None
        self._hooks = HookBuilder(problem, compiler)
        self._make_room(1)

    @property
    def is_all_compiled(self) -> bool:
        return self._compiled and not self._hooks.not_compiled

    def _make_room(self, count: int) -> None:
        genome = self._problem.genome
        self._genomes = np.zeros((count, genome.size), genome.dtype)
        self._scores = np.zeros((count, self._problem.score_width))
        arrays = self._genomes, self._scores, np.arange(count, dtype=np.int32)
        self._measures = [self._hooks.measure(role, *arrays) for role in ("fitness", "constraint")]

    def score(self, asked: Call) -> Finished:
        count = len(asked.genomes)
        if count > len(self._genomes):
            self._make_room(count)
        self._genomes[:count], self._scores[:] = asked.genomes, np.nan
        self._scores[:, VIOLATION] = 0.0
        if self._compiled or asked.seed is None:
            return self._call(asked)
        with global_random.borrowed():
            global_random.reseed(asked.seed)
            before = global_random.position()
            return self._call(asked)._replace(drew=global_random.position() != before)

    def score_compiled(self, genomes: np.ndarray, seed: int) -> np.ndarray:
        """Return many genomes' scores from one compiled loop. A call that raises gives NaN."""
        count, slot = len(genomes), np.zeros(1, np.int64)
        if count > len(self._genomes):
            self._make_room(count)
        self._genomes[:count], self._scores[:count] = genomes, 0.0
        while slot[0] < count:
            try:
                _run_compiled(*self._measures, seed + slot.item(), slot, count)
            except Exception:
                self._scores[slot[0]] = np.nan
                slot += 1
        return self._scores[:count].copy()

    def _call(self, asked: Call) -> Finished:
        count, started = len(asked.genomes), time.perf_counter()
        try:
            if self._compiled:
                _run_compiled(*self._measures, asked.seed, np.zeros(1, np.int64), 1)
            else:
                score_slots(self._measures[0], self._measures[1], 0, count)
        except Exception as error:
            failure = str(self._hooks.explain(error)).removesuffix(f"\n{SKIP_ADVICE}")
            return Finished.of(asked, self._problem, ERROR, time.perf_counter() - started, failure)
        finished = Finished.of(asked, self._problem, OK, time.perf_counter() - started, "")
        finished.rows["score"] = self._scores[:count]
        return finished


@kernel
def _run_compiled(fitness: Hook, constraint: Hook, seed: int, slot: np.ndarray, end: int) -> None:
    """`slot` holds the genome that is being scored, so the caller can tell which one raised."""
    global_random.reseed(seed)
    while slot[0] < end:
        score_slots(fitness, constraint, slot[0], 1)
        slot[0] += 1
