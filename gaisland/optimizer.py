"""Ask and tell, for those who run their own evaluations."""

import dataclasses
import math
import operator
import os
import pickle
import time
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from gaisland import beginnings, folder, request
from gaisland.config import model
from gaisland.history import History
from gaisland.noise import planning
from gaisland.noise.estimates import Estimate
from gaisland.results import Result
from islands.core.errors import InputError
from islands.core.population import Individuals
from islands.core.scores import COST
from islands.evaluation.compile_check import plain_score
from islands.evaluation.hooks import HookBuilder
from islands.evaluation.scorer import Call, Finished
from islands.evaluation.trials import ERROR, OK, SAMPLED, TrialLog
from islands.genomes import Genome
from islands.island import Island
from islands.problem import Problem
from islands.searches import AUTO
from islands.searches.parallel import WIDEST
from islands.searches.stepwise import Stepwise
from islands.tasks import State
from migration.coordinator import Coordinator
from migration.ledger import Ledger
from migration.store import files

#: The keywords that are about calling a fitness, which an Optimizer never does.
NOT_FOR_US = ("fitness", "batch", "check", "compile", "out", "use_gpu", "address", "problem")
_MARK = b"gaisland optimizer 1\n"


class Trial(NamedTuple):
    """A solution to be evaluated. `x` is what a fitness would get."""

    number: int
    x: Any


class _Pending(NamedTuple):
    island: int
    slot: int | None
    genes: np.ndarray
    asked_at: float  # It goes by the wall clock, which outlasts a process.


class _Answer:
    """Stands in for the fitness, so that what is told is read as a fitness's answer is."""

    value: Any = None

    def __call__(self, x: Any, *data: Any) -> Any:
        return self.value


class Optimizer:
    """A search that hands out trials, and is told their values in any order.

    It takes the keywords of `Problem` and `solve`, and goes on for as long as you ask, unless you
    give it a `stop`.
    """

    def __init__(self, genome: Genome, **keywords: Any) -> None:
        if strays := [name for name in NOT_FOR_US if name in keywords]:
            raise InputError(
                f"{strays[0]}: has no use in an Optimizer, since you evaluate its trials"
            )
        # Even with no constraint, the scores need room for the amounts in an Outcome.
        keywords["constraint"] = keywords.get("constraint") or ()
        names = {field.name for field in dataclasses.fields(Problem)} & keywords.keys()
        problem = Problem(
            genome, _Answer(), compile=False, **{name: keywords.pop(name) for name in names}
        )
        given = request.to_start(problem, None, keywords).given
        given["stop"] = {"stall": None} | (given.get("stop") or {})
        self._set_up(problem, given)

    def _set_up(self, problem: Problem, given: dict[str, Any]) -> None:
        self._given = given
        resolved = model.resolve(given, problem, cpus=1, compiled=False)
        resolved = planning.for_noise(resolved, cpus=1) if problem.noisy else resolved
        self._resolved = config, _ = _never_waiting(resolved)
        if config.stop.seconds:
            raise InputError(
                "stop.seconds: has no use in an Optimizer; stop asking when time is up"
            )
        ledger = beginnings.first(self._resolved)
        self._history = History(problem, config.islands, None)
        self._pending: dict[int, _Pending] = {}  # They are keyed by number.
        #: Trials of a generation that has not begun, each with its score once that is told.
        self._early: dict[int, np.ndarray | None] = {}
        # Under noise, there is one once the search has ended.
        self._leader: Individuals | None = None
        self._trials = TrialLog(problem)
        self._best = ledger.best  # The islands hear of a score only after all earlier ones.
        self._asked = self._turn = 0
        self._seconds = 0.0
        self._stopped_by: str | None = None
        self._host(ledger.save(), [])

    def ask(self, count: int = 1) -> list[Trial]:
        """Return `count` new trials, or fewer if the search first needs the values of others.

        With none pending there is at least one, unless the search has stopped.
        """
        if not isinstance(count, int | np.integer) or count < 0:
            raise InputError(f"ask takes a number of trials, not {count!r}")
        if count > 1 and not self._asked:
            self._plan_for(int(count))
        started, trials, refusals = time.perf_counter(), list[Trial](), 0
        while len(trials) < count and not self._stopped_by:
            if self._leader:
                if self._asked == self._resolved.config.stop.evaluations:
                    break
                trials.append(self._hand_out(SAMPLED, None, self._leader.genomes[0]))
            elif trial := self._from_next_island():
                trials.append(trial)
                refusals = 0
            elif (refusals := refusals + 1) % len(self._islands) == 0 and not self._end_epoch():
                break
        self._seconds += time.perf_counter() - started
        return trials

    def tell(self, trial: Trial | int, value: Any) -> None:
        """Give a trial, or its number, what a fitness would have returned. NaN says it failed."""
        started, number = time.perf_counter(), self._pending_number(trial)
        island, slot, genes, asked_at = self._pending[number]
        problem = self._resolved.blueprint.problem
        assert isinstance(problem.fitness, _Answer)
        problem.fitness.value = math.nan if value is None else value
        try:
            score = plain_score(problem, genes)
        except InputError as error:
            raise InputError(f"trial {number} is still pending: {error}") from None
        told = Individuals(genes[None], score[None], np.array([island], np.int32))
        if not len(self._best.scores) or told.first_score.beats(self._best.first_score):
            self._best = told
        del self._pending[number]
        call = Call((False, island, number), told.genomes, None)
        status = ERROR if np.isnan(score[COST]) else OK
        rows = Finished.of(call, problem, status, max(0.0, time.time() - asked_at), "").rows
        rows["score"] = score
        self._trials.add(rows)
        if slot is not None:
            self._pass_on(island, slot, score)
            while self._end_epoch() and self._is_epoch_over():
                pass
        elif island != SAMPLED:
            self._early[number] = score
        elif not self._pending and self._asked == self._resolved.config.stop.evaluations:
            self._stopped_by = "evaluations"
        self._seconds += time.perf_counter() - started

    def _pass_on(self, island: int, slot: int, score: np.ndarray) -> None:
        self._islands[island].search.population.scores[slot] = score
        self._islands[island].tell(self._tasks[island], [slot])

    @property
    def pending(self) -> list[Trial]:
        """The trials that have been asked for and not yet told."""
        return [self._trial(number) for number in self._pending]

    @property
    def result(self) -> Result:
        """The result of all that has been told."""
        config, blueprint = self._resolved
        tasks = [task._replace(snapshot=True, evaluations=0) for task in self._tasks]
        epoch = self._coordinator.assess(list(map(Island.report, self._islands, tasks)))
        best, error = (epoch.best, math.nan) if blueprint.problem.noisy else (self._best, None)
        solutions, rows = self._coordinator.solutions(epoch), self._trials.rows()
        if self._leader and len(samples := rows["score"][rows["island"] == SAMPLED]):
            best, error = estimate = Estimate.of(self._leader, samples)
            solutions = best if estimate.meets(blueprint.target) else solutions
        epoch = epoch._replace(best=best, evaluations=self._asked - len(self._pending))
        history = self._history.ended_by(epoch, self._seconds)
        return Result.of(
            epoch,
            solutions,
            blueprint.problem,
            config,
            history,
            self._trials,
            error,
            stopped_by=self._stopped_by,
            search_seconds=self._seconds,
            executor="none",
            workers=0,
            run_dir=None,
        )

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write everything, pending trials too. It replaces an earlier save, but no other file."""
        file = Path(file)
        with folder.writing_to(file):
            if file.exists() and not _is_saved_optimizer(file):
                raise InputError(f"{file} is not a saved Optimizer, and is never overwritten")
            files.write_bytes(file, _MARK + cloudpickle.dumps(self))

    @staticmethod
    def load(file: str | os.PathLike[str]) -> "Optimizer":
        """Take up what `save` wrote. It is a pickle, so load only files that you trust."""
        try:
            if not _is_saved_optimizer(Path(file)):
                raise ValueError("it was not written by Optimizer.save")
            return pickle.loads(Path(file).read_bytes()[len(_MARK) :])
        except Exception as error:  # Unpickling runs arbitrary code.
            raise InputError(f"{file} cannot be loaded: {error}") from None

    def __getstate__(self) -> dict[str, Any]:
        arrays = self._coordinator.ledger.save(), [island.save() for island in self._islands]
        return (
            vars(self) | dict.fromkeys(["_coordinator", "_islands", "_tasks"]) | {"arrays": arrays}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        arrays = state.pop("arrays")
        vars(self).update(state)
        self._host(*arrays)

    def _plan_for(self, count: int) -> None:
        """Unless told otherwise, `auto` takes the first ask as the number wanted at once."""
        config, blueprint = self._resolved
        evaluation = self._given.get("evaluation") or {}
        if config.search["type"] == AUTO and not evaluation.get("parallel"):
            evaluation = evaluation | {"parallel": min(count, WIDEST)}
            self._set_up(
                blueprint.problem, self._given | {"seed": config.seed, "evaluation": evaluation}
            )

    def _host(self, ledger: State, states: list[State]) -> None:
        from islands.compiling.compiler import Compiler

        config, blueprint = self._resolved
        hooks = HookBuilder(blueprint.problem, Compiler())
        noisy = bool(blueprint.problem.noisy)
        policy = planning.searching(config) if noisy else config
        self._coordinator = Coordinator(policy, Ledger.restore(ledger), noisy)
        blueprint = dataclasses.replace(blueprint, target=math.nan) if noisy else blueprint
        self._islands = [Island(blueprint, hooks, number) for number in range(config.islands)]
        for island, state in zip(self._islands, states, strict=False):
            island.restore(state)
        self._deal_tasks()

    def _deal_tasks(self) -> None:
        self._tasks = self._coordinator.tasks(snapshot=False, ahead=False)
        for island, task in zip(self._islands, self._tasks, strict=True):
            island.take_task(task)
        while self._early and len(slots := self._islands[0].ask(self._tasks[0], 1)):
            number, slot = next(iter(self._early)), int(slots[0])
            if (score := self._early.pop(number)) is None:
                self._pending[number] = self._pending[number]._replace(slot=slot)
            else:
                self._pass_on(0, slot, score)

    def _from_next_island(self) -> Trial | None:
        island, self._turn = self._turn, (self._turn + 1) % len(self._islands)
        slots = self._islands[island].ask(self._tasks[island], 1)
        search, stop = self._islands[island].search, self._coordinator.policy.stop
        if len(slots):
            return self._hand_out(island, int(slots[0]), search.genomes[slots[0]].copy())
        if len(self._islands) > 1 or not self._pending or self._asked == stop.evaluations:
            return None
        assert isinstance(search, Stepwise)
        last = math.inf if stop.generations is None else stop.generations
        for genes in search.beyond(len(self._early) + 1, last)[len(self._early) :]:
            self._early[self._asked] = None
            return self._hand_out(island, None, genes)
        return None

    def _hand_out(self, island: int, slot: int | None, genes: np.ndarray) -> Trial:
        self._pending[self._asked] = _Pending(island, slot, genes, time.time())
        self._asked += 1
        return self._trial(self._asked - 1)

    def _is_epoch_over(self) -> bool:
        ended = self._stopped_by or self._leader
        waiting = any(trial.slot is not None for trial in self._pending.values())
        return not (ended or waiting) and all(map(Island.is_done, self._islands, self._tasks))

    def _end_epoch(self) -> bool:
        """Once every island is done, migrate and deal new tasks. Return whether that was so."""
        if not self._is_epoch_over():
            return False
        tasks = [task._replace(snapshot=self._coordinator.noisy) for task in self._tasks]
        epoch = self._coordinator.assess(list(map(Island.report, self._islands, tasks)))
        self._stopped_by = self._coordinator.reason_to_stop(epoch)
        if self._coordinator.noisy and self._stopped_by == "evaluations":
            self._stopped_by, self._leader = None, epoch.best  # The rest gives it a fresh mean.
        elif not self._stopped_by:
            if epoch.complete:
                self._history.add(epoch, self._seconds)
            self._coordinator.plan_next(epoch)
            self._deal_tasks()
        return True

    def _trial(self, number: int) -> Trial:
        genome = self._resolved.blueprint.problem.genome
        return Trial(number, genome.decode(self._pending[number].genes))

    def _pending_number(self, trial: Trial | int) -> int:
        try:
            number = operator.index(getattr(trial, "number", trial))  # type: ignore[arg-type]
        except TypeError:
            raise InputError(
                "tell takes a trial from ask, or its number, and then its value"
            ) from None
        if number not in self._pending:
            fault = "has been told already" if 0 <= number < self._asked else "was never asked for"
            raise InputError(f"trial {number} {fault}")
        return number


def _never_waiting(resolved: model.Resolved) -> model.Resolved:
    """A surrogate should use all that has been told, however many trials are out."""
    specs = tuple(
        spec._replace(settings=spec.settings.model_copy(update={"window": None}))
        if spec.settings.type == "surrogate"
        else spec
        for spec in resolved.blueprint.searches
    )
    return resolved._replace(blueprint=dataclasses.replace(resolved.blueprint, searches=specs))


def _is_saved_optimizer(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_MARK)) == _MARK
