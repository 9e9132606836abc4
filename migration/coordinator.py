"""Decides what every island does next. It does no I/O, and goes by island number alone."""

import hashlib
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from islands.core.population import Individuals
from islands.core.scores import Score
from islands.tasks import UNLIMITED, Report, Task
from migration.ledger import Ledger
from migration.policies import restarts
from migration.policies.allocation import allocate
from migration.policies.frontier import Frontier
from migration.policies.settings import Policy
from migration.policies.topology import TOPOLOGIES
from migration.transfers import Transfers


class Epoch(NamedTuple):
    """What happened in an epoch, or in as much of it as has run."""

    number: int
    reports: list[Report]
    complete: bool
    generation: int
    evaluations: int
    best: Individuals  # This is the whole run's, and is empty before the first evaluation.
    improved: int  # This was the last generation with a better best or a new solution.
    transfers: Transfers
    restarts: dict[int, Score]  # Islands gave up these records as the epoch started.
    solutions: list[tuple[int, Individuals]]  # Only the new ones are here, each with its island.
    solution_count: int  # It counts those of the whole run.
    frontier: Frontier | None = None  # Only several objectives have one.

    @property
    def best_score(self) -> Score:
        return self.best.first_score

    @property
    def members(self) -> list[Individuals]:
        """Those of each island that was asked for a snapshot."""
        return [report.members for report in self.reports if report.members is not None]


def _leader(reports: list[Report]) -> Individuals | None:
    """An island lists its leader first, among its members and among its emigrants."""
    groups = [report.members or report.emigrants for report in reports if report.seeded]
    firsts = [group.take([0]) for group in groups if group and len(group.scores)]
    return min(firsts, key=lambda first: first.first_score, default=None)


def _digest(genome: np.ndarray) -> bytes:
    return hashlib.blake2b(genome.tobytes(), digest_size=16).digest()


class Coordinator:
    """If `noisy`, a score is only a sample. `sampled` counts the evaluations of no island."""

    def __init__(
        self,
        policy: Policy,
        ledger: Ledger,
        noisy: bool = False,
        sampled: Callable[[], int] = lambda: 0,
    ) -> None:
        self.policy, self.ledger, self.noisy, self._sampled = policy, ledger, noisy, sampled
        self._known = {_digest(x) for group in ledger.solutions for x in group.genomes}
        if ledger.frontier:
            ledger.frontier.warm_up()

    def tasks(self, snapshot: bool, ahead: bool) -> list[Task]:
        """With `ahead`, each also says what will follow it, where that is known."""
        ledger = self.ledger
        tasks = self._tasks_of(ledger.epoch, ledger.start, ledger.goal, ledger.transfers, snapshot)
        if not ahead or ledger.coming is None:
            return tasks
        # These are exact, unless this epoch's reports change the rations or the allocation.
        guesses = self._tasks_of(ledger.epoch + 1, ledger.goal, self._next_goal(), ledger.coming)
        return [task._replace(then=guess) for task, guess in zip(tasks, guesses, strict=True)]

    def _tasks_of(
        self, epoch: int, start: int, goal: int, transfers: Transfers, snapshot: bool = False
    ) -> list[Task]:
        ledger, islands, allocation = self.ledger, self.policy.islands, self.ledger.allocation
        generation, to_beat = self._capped(goal), ledger.best.first_score
        arrivals, rations = transfers.arrivals(islands), ledger.rations.tolist()
        tasks = [
            Task(epoch, generation, evaluations, hits, to_beat, snapshot, immigrants=immigrants)
            for (evaluations, hits), immigrants in zip(rations, arrivals, strict=True)
        ]
        if epoch == 0:
            return [
                task._replace(restart=True, given=ledger.given[i::islands])
                for i, task in enumerate(tasks)
            ]
        for i in self._restarting(epoch):
            given = ledger.best.genomes if allocation.warm[i] else None
            tasks[i] = tasks[i]._replace(
                restart=True, search=int(allocation.searches[i]), given=given
            )
        for i in np.flatnonzero(allocation.shares < 1).tolist():
            worked = math.floor(allocation.shares[i] * (goal - start) + 0.5)
            tasks[i] = tasks[i]._replace(rest_from=start + worked)
        return tasks

    def _next_goal(self) -> int:
        return self.ledger.goal + self.policy.migration.epoch_length(self.ledger.goal)

    def _capped(self, goal: int) -> int:
        last = self.policy.stop.generations
        return goal if last is None else min(goal, last)

    def _restarting(self, epoch: int) -> list[int]:
        return np.flatnonzero(self.ledger.restarted == epoch).tolist()

    def assess(self, reports: list[Report]) -> Epoch:
        """Sum up the epoch so far. Changes nothing, so a run can stop here and resume exactly."""
        ledger = self.ledger
        best, score, improved = ledger.best, ledger.best.first_score, ledger.improved
        for report in reports:
            if report.record is not None and report.record_score.beats(score):
                best, score, improved = report.record, report.record_score, report.improved
        improved = max(improved, ledger.improved)  # A record may fall by mere rounding.
        if self.noisy:  # A record is mostly luck, so the best is whoever leads now.
            best = _leader(reports) or (ledger.best if len(ledger.best.scores) else best)
            improved = max(report.improved for report in reports)
        solutions, seen = [], set[bytes]()
        room = self.policy.stop.solutions - len(self._known)
        for island, report in enumerate(reports):
            if report.found is None:
                continue
            new = []
            for row, digest in enumerate(map(_digest, report.found.genomes)):
                if len(seen) < room and digest not in seen and digest not in self._known:
                    seen.add(digest)
                    new.append(row)
            if new:
                solutions.append((island, report.found.take(new)))
        generation = max(report.generation for report in reports)
        epoch = Epoch(
            number=ledger.epoch,
            reports=reports,
            complete=all(report.reached(ledger.goal) for report in reports),
            generation=generation,
            evaluations=self._evaluations(reports),
            best=best,
            improved=generation if solutions else improved,
            transfers=ledger.transfers,
            restarts=ledger.restarts,
            solutions=solutions,
            solution_count=len(self._known) + len(seen),
        )
        return self._with_front(epoch, ledger.frontier) if ledger.frontier else epoch

    def _with_front(self, epoch: Epoch, before: Frontier) -> Epoch:
        """Once anything is feasible, only a better front is progress."""
        size = self.policy.archive
        frontier = before.joined(epoch.reports, size)
        if not len(frontier.costs):
            return epoch._replace(frontier=frontier)
        if epoch.complete and self.policy.stop.stall and (better := frontier.if_improved(size)):
            return epoch._replace(frontier=better, improved=epoch.generation)
        return epoch._replace(frontier=frontier, improved=self.ledger.improved)

    def solutions(self, epoch: Epoch) -> Individuals:
        """Return the distinct individuals that have met the target."""
        groups = [*self.ledger.solutions, *(new for _, new in epoch.solutions)]
        return Individuals.join([epoch.best.take([]), *groups])

    def _evaluations(self, reports: list[Report]) -> int:
        return self._sampled() + sum(report.evaluations for report in reports)

    def reason_to_stop(self, epoch: Epoch) -> str | None:
        stop, reports = self.policy.stop, epoch.reports
        if epoch.solution_count >= stop.solutions:
            return "target" if stop.solutions == 1 else "solutions"
        if stop.evaluations is not None and epoch.evaluations >= stop.evaluations:
            return "evaluations"
        if stop.generations is not None and all(r.reached(stop.generations) for r in reports):
            return "generations"
        if epoch.complete and stop.stall and epoch.generation - epoch.improved >= stop.stall:
            return "stall"
        if epoch.complete and all(report.converged for report in reports):
            return "converged"
        return None

    def plan_next(self, epoch: Epoch) -> None:
        """Follow on from tasks that are done, which a budget may have ended within the epoch."""
        if epoch.complete:
            self.close(epoch)
        self.ration(epoch)

    def close(self, epoch: Epoch) -> None:
        """Take a complete epoch into the ledger, and plan the next."""
        ledger, before = self.ledger, self.ledger.best.first_score
        ledger.best, ledger.improved = epoch.best, epoch.improved
        ledger.frontier = epoch.frontier
        ledger.solutions += [new for _, new in epoch.solutions]
        self._known.update(_digest(x) for _, new in epoch.solutions for x in new.genomes)
        ledger.epoch, ledger.start, ledger.goal = ledger.epoch + 1, ledger.goal, self._next_goal()

        reports = epoch.reports
        chosen = restarts.choose(self.policy, reports, ledger.restarted, ledger.epoch)
        ledger.restarted[chosen.now], ledger.restarted[chosen.next] = ledger.epoch, ledger.epoch + 1
        coming, searches = range(ledger.start, ledger.goal), ledger.allocation.searches
        ledger.allocation = allocate(self.policy, ledger.allocation, reports, before, coming)
        ledger.restarted[ledger.allocation.searches != searches] = ledger.epoch
        restarting = self._restarting(ledger.epoch)
        ledger.restarts = {island: reports[island].record_score for island in restarting}
        self._migrate(reports, chosen)

    def ration(self, epoch: Epoch) -> None:
        """Share what is left of the budget among the busy islands, so that it is kept exactly."""
        stop, rations, goal = self.policy.stop, self.ledger.rations, self._capped(self.ledger.goal)
        busy = [i for i, report in enumerate(epoch.reports) if not report.reached(goal)]
        left = (
            UNLIMITED
            if stop.evaluations is None
            else max(0, stop.evaluations - self._evaluations(epoch.reports))
        )
        hits = -((epoch.solution_count - stop.solutions) // len(busy))
        rations[busy] = [
            (
                epoch.reports[i].evaluations + (left + len(busy) - 1 - turn) // len(busy),
                epoch.reports[i].hits + hits,
            )
            for turn, i in enumerate(busy)
        ]

    def _migrate(self, reports: list[Report], chosen: restarts.Restarts) -> None:
        """Route migrants for this epoch or, if migration is late, for the next."""
        ledger, late = self.ledger, self.policy.migration.late
        nobody = Transfers.empty(ledger.best)
        if not chosen.migrating:
            ledger.transfers, ledger.coming = nobody, nobody if late or chosen.next else None
        elif late:
            ledger.transfers = ledger.coming or nobody
            ledger.coming = self._route(reports, ledger.epoch + 1)
        else:
            ledger.transfers, ledger.coming = self._route(reports, ledger.epoch), None

    def _route(self, reports: list[Report], arrival: int) -> Transfers:
        policy, ledger = self.policy, self.ledger
        routes = TOPOLOGIES[policy.migration.topology](policy.islands, policy.seed, ledger.epoch)
        groups, ends = [ledger.best.take(slice(0))], []
        for target, source in sorted((t, s) for s, t in routes if s != t):
            if (emigrants := reports[source].emigrants) is not None:
                groups.append(emigrants)
                ends += [(source, target)] * len(emigrants.origins)
        sources, targets = np.array(ends, int).reshape(-1, 2).T
        admitted = ~restarts.is_sheltered(policy, ledger.restarted[targets], arrival)
        return Transfers(sources, targets, admitted, Individuals.join(groups))
