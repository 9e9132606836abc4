"""The samples that a run takes of its leaders, to detect noise and to end with a fresh mean.

Every sample counts as an evaluation. Samples fall at counts of evaluations, never at times.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gaisland.config import model
from gaisland.noise.estimates import SURE, Estimate, race, rivals_of
from gaisland.noise.planning import FRESH_SHARE, LEAST_FRESH, for_mean, for_race, reserve
from islands.compiling.source import is_built_in
from islands.core.population import Individuals
from islands.core.scores import COST, VIOLATION
from islands.evaluation import global_random
from islands.evaluation.compile_check import differ
from islands.evaluation.scorer import Call
from islands.evaluation.trials import SAMPLED
from islands.tasks import State
from migration.coordinator import Epoch

# A check scores the leader again. After the first two, checks take at most 1% of the calls.
LEAST_CHECKS, EVALUATIONS_PER_CHECK = 2, 100
CHECK_GROWTH, LEAST_GAP = 1.2, 50  # They grow further apart as the run goes on.
FEW_CALLS = 4
# These index the counts that a checkpoint holds.
SPENT, CHECKS, DUE, ISSUED, FOUND, SETTLED = range(6)


class Sampler(NamedTuple):
    """How a run makes calls that belong to no island."""

    score: Callable[[list[Call]], np.ndarray]
    #: Starts calls early, if it can, and is told whether more may follow within the budget.
    prepare: Callable[[list[Call], bool], None]
    has_time: Callable[[float], bool]  # It says whether less than this share of the time is spent.


class Noise:
    """A run's samples of its leaders. `spent` counts them."""

    def __init__(self, ledger: State, resolved: model.Resolved, sampler: Sampler) -> None:
        (config, blueprint), self._sampler = resolved, sampler
        self._blueprint, self._problem, self._stop = blueprint, blueprint.problem, config.stop
        self._key = blueprint.key_of(2**31)  # No island has this number.
        # Where many calls run at once, waiting for a check would idle the rest.
        self._waits = not blueprint.uncompiled or (config.evaluation.parallel or 0) <= FEW_CALLS
        self._counts = ledger.get("noise_counts", np.zeros(6, np.int64)).copy()
        saved = "noise_subject_scores" in ledger
        nobody = Individuals.restore(ledger, "best").take([])
        #: The leader that is being checked, or under noise, the last one with a fresh mean.
        self._subject = Individuals.restore(ledger, "noise_subject") if saved else nobody
        self._error = float(ledger.get("noise_error", math.nan))
        problem = blueprint.problem
        # Compiled code has no other source of chance than the global generators.
        may_vary = blueprint.uncompiled or global_random.may_draw(problem)
        own = not is_built_in(problem.fitness) and not blueprint.gpu
        self.watching = own and may_vary and problem.noisy is None and not problem.several
        #: Two values of one genome, once it has had them.
        self.evidence: tuple[float, ...] = tuple(ledger.get("noise_evidence", ()))

    @staticmethod
    def was_found(ledger: State) -> bool:
        return "noise_counts" in ledger and bool(ledger["noise_counts"][FOUND])

    @property
    def spent(self) -> int:
        return int(self._counts[SPENT])

    @property
    def first_unread(self) -> int:
        """The number from which an earlier start may have made samples that are still wanted."""
        return self.spent - bool(self.watching and len(self._subject.scores))

    def save(self) -> State:
        arrays = {"noise_counts": self._counts.copy(), "noise_error": np.array(self._error)}
        arrays["noise_evidence"] = np.array(self.evidence)
        return arrays | self._subject.save("noise_subject")

    def after_finding(self, evaluations: int) -> State:
        """Return the state with which the search begins again."""
        counts = np.zeros_like(self._counts)
        counts[SPENT], counts[FOUND] = evaluations, True
        return {"noise_counts": counts}

    def _call(self, genomes: np.ndarray, number: int, draw: int) -> Call:
        seed = global_random.seed_of(self._key, draw)
        return Call((bool(self._problem.noisy), SAMPLED, number), genomes, seed)

    def attend(self, epoch: Epoch, ended: bool, reason: str | None) -> str | None:
        """At a pause, take the samples that are due. Return why the search stops, if it does."""
        if self._problem.noisy:
            return reason or ("target" if ended and self._meets_target(epoch) else None)
        if not self.watching or reason == "interrupted" or not (ended or reason):
            return reason
        self._read_check(math.inf if reason else epoch.number)
        budget, at_target = self._stop.evaluations or math.inf, reason in ("target", "solutions")
        due = at_target or (not reason and epoch.evaluations >= self._counts[DUE])
        sound = len(epoch.best.scores) and not np.isnan(epoch.best.scores[0, COST])
        if sound and not len(self._subject.scores):
            if reason and not self._blueprint.uncompiled:
                self._subject = epoch.best  # Like any final check of compiled code, it is free.
            elif due and self._affordable_from(at_target) <= epoch.evaluations < budget:
                self._issue_check(epoch)
        if self._waits or reason:
            self._read_check(math.inf)
        more = max(self._counts[DUE], self._affordable_from(False)) < budget
        unread = len(self._subject.scores) and not self.evidence
        self._sampler.prepare([self._check()] if unread else [], more)
        return reason or ("noise" if self.evidence else None)

    def _affordable_from(self, at_target: bool) -> int:
        """Return the evaluations that pay for another check. One is kept for a target."""
        checks = self._counts[CHECKS] + 1 + (self._stop.target is not None and not at_target)
        return 0 if checks <= LEAST_CHECKS else EVALUATIONS_PER_CHECK * checks

    def _issue_check(self, epoch: Epoch) -> None:
        self._subject, self._counts[ISSUED] = epoch.best, epoch.number
        self._counts[[SPENT, CHECKS]] += 1
        self._counts[DUE] = max(CHECK_GROWTH * epoch.evaluations, epoch.evaluations + LEAST_GAP)

    def _check(self) -> Call:
        return self._call(self._subject.genomes, self.spent - 1, self.spent - 1)

    def _read_check(self, issued_before: float) -> None:
        unread = len(self._subject.scores) and not self.evidence
        if unread and self._counts[ISSUED] < issued_before:
            first, second = self._subject.scores[0], self._sampler.score([self._check()])[0]
            if differ(self._problem, first, second):
                column = VIOLATION if first[COST] == second[COST] else COST
                sign = self._problem.sign if column == COST else 1
                self.evidence = sign * first[column], sign * second[column]
                self._subject = self._subject._replace(scores=second[None])
            else:
                self._subject = self._subject.take([])

    @property
    def estimate(self) -> Estimate:
        return Estimate(self._subject, self._error)

    def _sample(self, genomes: np.ndarray, rounds: int, until: float = 1.0) -> np.ndarray:
        """Return scores by round and genome. Within a round, the global generators start alike."""
        scores = np.zeros((0, len(genomes), self._problem.score_width))
        while len(scores) < rounds and (self._sampler.has_time(until) or not len(scores)):
            # Steps start small, since time may be short, and end large enough to fill a pool.
            step, first = min(rounds - len(scores), max(8, len(scores)), 2000), self.spent
            if self._problem.batch:
                calls = [self._call(np.tile(genomes, (step, 1)), first, first)]
            else:
                numbers = first + np.arange(step * len(genomes)).reshape(step, -1)
                calls = [
                    self._call(genes[None], number, row[0])
                    for row in numbers.tolist()
                    for genes, number in zip(genomes, row, strict=True)
                ]
            scores = np.concatenate(
                [scores, self._sampler.score(calls).reshape(step, len(genomes), -1)]
            )
            self._counts[SPENT] += step * len(genomes)
        return scores

    def _meets_target(self, epoch: Epoch) -> bool:
        """Now and then, sample the leader. Looking often calls for a wider margin."""
        budget = self._stop.evaluations
        left = budget - reserve(budget) - epoch.evaluations if budget else math.inf
        target, count = self._blueprint.target, min(for_mean(epoch.evaluations), left)
        if math.isnan(target) or epoch.evaluations < self._counts[DUE] or count < LEAST_FRESH:
            return False
        self._counts[DUE] = 2 * epoch.evaluations
        self._take_mean(epoch.best, int(count))
        if met := self.estimate.meets(target, 2 * SURE):
            self._counts[SETTLED] = sum(report.evaluations for report in epoch.reports)
        return met

    def settle(self, epoch: Epoch) -> Estimate:
        """Race the leaders, and sample the winner afresh, since it won partly by luck."""
        searched = sum(report.evaluations for report in epoch.reports)
        budget = self._stop.evaluations or math.inf
        left = budget - epoch.evaluations
        # A run that ends early keeps back only its share of what it has used.
        budget = int(budget if left <= reserve(budget) else epoch.evaluations)
        if len(epoch.best.scores) and searched != self._counts[SETTLED] and left:
            fresh = int(min(left, max(2, for_mean(budget))))
            raced = int(min(left - fresh, for_race(budget)))
            if self.evidence and left < math.inf and self._sampler.has_time(1.0):
                fresh = int(left) - raced  # The search has no room for what is left.
            before = self.spent
            sample = functools.partial(self._sample, until=1 - FRESH_SHARE)
            winner = race(rivals_of(epoch.best, epoch.members), raced, sample)
            self._take_mean(winner, fresh + raced - (self.spent - before))
            self._counts[SETTLED] = searched
        fresh_enough = searched == self._counts[SETTLED] or self.evidence
        return self.estimate if fresh_enough else Estimate(epoch.best, math.nan)

    def _take_mean(self, best: Individuals, count: int) -> None:
        scores = self._sample(best.genomes, count)[:, 0]
        self._subject, self._error = Estimate.of(best, scores)
