"""Plain Python has the last word: on a sample of a compiled run, on its result, and on a resume."""

import dataclasses
import logging
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from islands.compiling.source import is_built_in
from islands.core.errors import RunError
from islands.core.population import Individuals
from islands.core.scores import COST, VIOLATION, Score, best_first
from islands.core.waiting import interruptibly
from islands.evaluation import compile_check, global_random
from islands.evaluation.compile_check import Comparison, CompileCheck
from islands.gpu.support import ADVICE
from islands.island import Blueprint
from islands.pareto import indicators
from islands.tasks import State
from migration.clock import Clock
from migration.coordinator import Epoch
from migration.policies.frontier import Frontier

log = logging.getLogger("gaisland")

# These count evaluations. Samples are few, since plain Python may be 1000 times as slow.
FIRST_SAMPLE, EVALUATIONS_PER_SAMPLE, MOST_SAMPLES = 2_000, 200_000, 16
GRACE_SECONDS = 1.0  # After an interrupt, the final check gets this long.
MOST_CANDIDATES = 200  # The result is chosen from this many, and from the run's earlier records.
KEPT_RECORDS = 24
RESCORED = 3
FRONT_SAMPLE, EVALUATIONS_PER_POINT = 20, 5000  # They set how many points of a front are checked.
TOO_LARGE = "Whole numbers beyond 2**53 cannot be told apart, so subtract a constant."


class Records:
    """The best that a run has seen, which its islands may not hold after a resume.

    Some `earlier` ones are kept too, in case the best does not hold in plain Python.
    """

    def __init__(self, ledger: State) -> None:
        def stored(name: str) -> Individuals | None:
            return Individuals.restore(ledger, name) if f"{name}_scores" in ledger else None

        self.best = stored("peak") or Individuals.restore(ledger, "best")
        self.earlier = stored("earlier") or self.best.take([])

    def note(self, best: Individuals) -> None:
        if not self.best.first_score.beats(best.first_score):
            self.best = best

    def remember(self, best: Individuals) -> None:
        """Old records thin out, so that those kept span the run."""
        if len(best.scores) and not np.array_equal(best.genomes, self.earlier.genomes[-1:]):
            step = 2 if len(self.earlier.scores) == KEPT_RECORDS else 1
            self.earlier = Individuals.join([self.earlier.take(slice(None, None, step)), best])

    def save(self) -> State:
        return self.best.save("peak") | self.earlier.save("earlier")


class Verdict(NamedTuple):
    best: Individuals
    solutions: Individuals
    failure: RunError | None = None
    frontier: Frontier | None = None


class Verifier:
    def __init__(self, check: CompileCheck, blueprint: Blueprint, clock: Clock) -> None:
        self._problem, self._compiler, self._target = (
            check.problem,
            check.compiler,
            blueprint.target,
        )
        self._clock = clock
        self._compiled = "fitness" not in check.interpreted
        own = not is_built_in(check.problem.fitness)
        self._as_written = dataclasses.replace(check.problem, check=None) if own else check.problem
        # Plain Python would draw other numbers. The run's checks for noise take this one's place.
        self._compiled &= not (own and global_random.may_draw(check.problem))
        self._sampling = own and self._compiled and not blueprint.gpu
        self._remedy = ADVICE if blueprint.gpu else "try compile=False"
        self._compared: dict[bytes, Comparison] = {}
        self._difference: str | None = None  # This is the first that was more than rounding.
        #: How compiled code and plain Python differ, if the run should go on in plain Python.
        self.miscompiled: str | None = None

    @property
    def objects(self) -> bool:
        """Whether the search should stop, since its scores are wrong."""
        return self._difference is not None

    def check_sample(self, epoch: Epoch, records: Records, save: Callable[[], list[State]]) -> None:
        """After epochs 0, 1, 2, 4, 8 and so on, compare some of what the islands hold."""
        if not self._sampling:
            return
        records.remember(epoch.best)
        if epoch.number.bit_count() <= 1 and epoch.evaluations >= FIRST_SAMPLE:
            sample = _sample(save(), epoch)
            interruptibly(lambda: self._compare(sample), lambda: self._clock.interrupted)

    def _compare(self, sample: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for genes, score in sample:
            # A slot need not hold a score of its genome, so only fresh scores are evidence.
            if compile_check.compare(self._as_written, genes, score, probe=False).difference:
                self._blame_compiling(genes)

    def _blame_compiling(self, genes: np.ndarray) -> None:
        if self._sampling and not self.miscompiled:
            check = compile_check.difference_on(self._as_written, self._compiler, genes)
            self._difference = check or self._difference
            self.miscompiled = None if self._problem.compile else check

    def confirm(self, epoch: Epoch, records: Records, found: Individuals) -> Verdict:
        """Score in plain Python all that the run is about to claim, and keep what holds."""
        frontier = epoch.frontier and self._front_that_holds(epoch.frontier, epoch.evaluations)
        return self._confirm_best(epoch, records, found)._replace(frontier=frontier)

    def _front_that_holds(self, frontier: Frontier, evaluations: int) -> Frontier:
        """Check its ends, its knee and a sample. If rounding decided any of them, check all."""
        points, count = frontier.points, len(frontier.costs)
        if not count or not (self._compiled or self._problem.check):
            return frontier
        sample = np.linspace(
            0, count - 1, min(count, FRONT_SAMPLE + evaluations // EVALUATIONS_PER_POINT)
        ).astype(int)
        rows = {*frontier.costs.argmin(axis=0), indicators.knee(frontier.costs), *sample}

        def plain(rows: list[int]) -> np.ndarray:
            scores = [self._plain(points, row).scores[0] for row in rows]
            return np.array(scores)[:, : points.scores.shape[1]]

        if np.allclose(plain(list(rows)), points.scores[list(rows)], rtol=1e-12, atol=0):
            return frontier
        if self._difference:
            return frontier.of(points.take([]), count)
        return frontier.of(points._replace(scores=plain(list(range(count)))), count)

    def _confirm_best(self, epoch: Epoch, records: Records, found: Individuals) -> Verdict:
        if not self._compiled and not self._problem.check:  # A further call may be dear.
            return Verdict(records.best, self._beyond_doubt(found))
        if not self._sampling:
            return self._confirm(epoch, records, found)
        started = time.perf_counter()
        verdict = interruptibly(
            lambda: self._confirm(epoch, records, found),
            lambda: time.perf_counter() > max(started, self._clock.interrupted_at) + GRACE_SECONDS,
        )
        if not verdict:
            log.warning("Interrupted before the result was confirmed in plain Python.")
        return verdict or Verdict(records.best, found.take([]))

    def _confirm(self, epoch: Epoch, records: Records, found: Individuals) -> Verdict:
        members = [report.members for report in epoch.reports if report.members is not None]
        best = self._best_that_holds(Individuals.join([records.best, *members]), records.earlier)
        if self._sampling:
            records.remember(best)
        found = found if len(found.scores) else best.take(np.flatnonzero(self._meets_target(best)))
        plain = Individuals.join(
            [found.take([]), *(self._plain(found, i) for i in range(len(found.scores)))]
        )
        exact = [self._compared[genes.tobytes()].exact for genes in found.genomes]
        holds = self._meets_target(plain) & np.array(exact, bool)
        solutions = self._beyond_doubt(plain.take(np.flatnonzero(holds)))
        if self._difference:
            advice = f"; {self._remedy}" * self._compiled
            failure = RunError(f"the result failed its check: {self._difference}{advice}")
            return Verdict(best, solutions, failure)
        if not holds.all():
            log.warning("The target was met only by rounding." if all(exact) else TOO_LARGE)
        return Verdict(best, solutions)

    def _best_that_holds(self, leaders: Individuals, earlier: Individuals) -> Individuals:
        """Rounding may put a genome on the wrong side of a limit, so go on until one is not."""
        leaders = leaders.take(best_first(leaders.scores)[:MOST_CANDIDATES])
        candidates, best = Individuals.join([leaders, earlier]), earlier.take([])
        for row in best_first(candidates.scores):
            claimed = Score.of(candidates.scores[row])
            if len(best.scores) and not (claimed.beats(best.first_score) and self._sampling):
                break
            plain = self._plain(candidates, row)
            if not len(best.scores) or plain.first_score.beats(best.first_score):
                best = plain
            if np.allclose(claimed, plain.first_score, rtol=1e-9, atol=0, equal_nan=True):
                break
        return best

    def _plain(self, group: Individuals, row: int) -> Individuals:
        genes, score = group.genomes[row], group.scores[row]
        if (key := genes.tobytes()) not in self._compared:
            probe = self._compiled and not self._difference
            self._compared[key] = new = compile_check.compare(self._problem, genes, score, probe)
            if new.difference and not self._difference:
                self._difference = new.difference
                self._blame_compiling(genes)
        plain = self._compared[key].score.copy()
        if self._problem.check and min(plain[VIOLATION], score[VIOLATION]) > 0:
            plain[VIOLATION] = score[VIOLATION]  # A check may measure it in its own way.
        return group.take([row])._replace(scores=plain[None])

    def _meets_target(self, group: Individuals) -> np.ndarray:
        return (group.scores[:, VIOLATION] == 0) & (group.scores[:, COST] <= self._target)

    def _beyond_doubt(self, found: Individuals) -> Individuals:
        """Beyond 2**53, a score that equals the target may stand for a worse whole number."""
        sure = (found.scores[:, COST] != self._target) | (abs(self._target) < 2**53)
        if not sure.all():
            log.warning(TOO_LARGE)
        return found.take(np.flatnonzero(sure))

    def change_in(
        self, stored: Individuals, elsewhere: Callable[[np.ndarray], np.ndarray] | None
    ) -> str | None:
        """Score up to three stored individuals again; say how the problem has changed, if so.

        `elsewhere` scores a genome, where a call in this process could hang or crash.
        """
        problem = self._as_written

        def compare(genes: np.ndarray, score: np.ndarray, probe: bool) -> Comparison:
            if not elsewhere:
                return compile_check.compare(problem, genes, score, probe)
            row = elsewhere(genes)
            return Comparison(
                row, "differs" if compile_check.differ(problem, score, row) else None, True
            )

        scored = [
            row for row in best_first(stored.scores) if not np.isnan(stored.scores[row, COST])
        ]
        rows = list({stored.genomes[row].tobytes(): row for row in scored}.values())
        # The best, the worst, which is the likeliest to break a constraint, and one between.
        chosen = dict.fromkeys(rows[i] for i in (0, -1, len(rows) // 2)) if rows else {}
        for calls, row in enumerate(chosen, 1):
            genes, score = stored.genomes[row], stored.scores[row]
            now = compare(genes, score, self._compiled)
            if not now.difference:
                continue
            spare = calls < RESCORED and np.isfinite(now.score[VIOLATION])
            if spare and compare(genes, now.score, False).difference:
                return None  # The fitness is random, so another score proves nothing.
            if self._sampling and compile_check.difference_on(problem, self._compiler, genes):
                continue  # The run's own checks deal with that.
            column = int((score != now.score)[: problem.first_amount].argmax())
            name, sign = problem.meaning_of(column)
            was, is_now = sign * score[column], sign * now.score[column]
            return f"the {name} of a stored individual was {was:.10g}, and is now {is_now:.10g}"
        return None


def _sample(states: list[State], epoch: Epoch) -> list[tuple[np.ndarray, np.ndarray]]:
    """Lean to the worst, since that is where a fault that hides a good genome puts it."""
    count = min(MOST_SAMPLES, 2 + epoch.evaluations // EVALUATIONS_PER_SAMPLE)
    rng, drawn = np.random.default_rng(epoch.number), []
    for island in rng.integers(len(states), size=count):
        genomes, scores = states[island]["genomes"], states[island]["scores"]
        used = np.flatnonzero(genomes.any(axis=1))
        if len(used):
            worst_first = used[best_first(scores[used])[::-1]]
            row = worst_first[int(len(used) * rng.random() ** 2)]
            drawn.append((genomes[row], scores[row]))
    return drawn
