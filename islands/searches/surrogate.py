"""For a fitness so expensive that a model of it is worth fitting before each call.

Child n is chosen from the scores of the children up to n - `window`, with the later ones counted as
pending. A window's worth of calls can thus run at once, and how long each takes changes nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.core.population import CURSOR, GENERATION, MEMBERS
from islands.core.scores import COST, VIOLATION
from islands.core.settings import Count
from islands.evaluation import amounts
from islands.problem import Problem
from islands.searches import loop
from islands.searches.modelled import Modelled, ModelledSettings, one_thread
from islands.searches.sizing import Defaults, Effort
from islands.searches.stepwise import Steps

REMEMBERED = 2048  # A round ends before it has made half this many children.
MOST_AMOUNTS = 24  # With more constraints, only their total violation is modelled.
# A wider window keeps workers busier, and leaves each suggestion less to go on. A user who asks for
# parallel calls gets the first for each. Otherwise a budget must hold several windows, and small
# machines all get the least, so that they give the same run.
WINDOW_PER_CALL, LEAST_WINDOWS, LEAST_WINDOW = 2.5, 8, 4
# A round ends once its trust region, or the gain that its model expects, is smaller than these.
LEAST_RADIUS, LEAST_PROMISE = 1e-7, 1e-7
# Serial numbers of children: the first since the island's start and in this round, the next to be
# made, told and judged, and the leader. `STALE` counts suggestions that promised nothing.
FIRST, START, MADE, TOLD, JUDGED, LEADER, STALE = range(7)


class SurrogateSettings(ModelledSettings):
    window: Count | None = 1  # With null, it uses every score that has been told, and never waits.


class Memory(NamedTuple):
    """A child's row is its serial number modulo `REMEMBERED`."""

    proposed: np.ndarray
    genomes: np.ndarray  # These are their genomes.
    points: np.ndarray  # They are as they were evaluated, perhaps after a repair.
    scores: np.ndarray  # A row holds the violation, the cost, and the amounts.
    verdicts: np.ndarray  # They hold the leader and its estimated cost, as each child was proposed.
    design: np.ndarray
    kernel: np.ndarray
    radius: np.ndarray
    marks: np.ndarray


class Surrogate(Modelled):
    Settings = SurrogateSettings
    settings: SurrogateSettings

    @classmethod
    def defaults(cls, problem: Problem, effort: Effort) -> Defaults:
        islands, budget = effort.islands_or(1), effort.evaluations or 1000
        window: int | None = math.ceil((int(WINDOW_PER_CALL * effort.parallel) - 1) / islands)
        if not effort.parallel_chosen:
            busy = min(2 * effort.parallel - 1, budget // LEAST_WINDOWS)
            window = max(LEAST_WINDOW, busy) if effort.parallel > LEAST_WINDOW else LEAST_WINDOW
            window = math.ceil(window / islands)
        population = min(10, max(2, budget // islands // 3))  # Checks for noise follow generations.
        if problem.batch:
            window, population = None, min(50, max(4, budget // islands // 15))
        window = window and min(window, REMEMBERED // 4)
        stall = 10 + 2 * problem.genome.size
        population = effort.population or max(population, math.ceil(effort.given / islands))
        search = {"window": window}
        return Defaults(
            population, 1, 1, None, stall, islands=islands, search=search, looks_ahead=True
        )

    def steps(self) -> Steps:
        from islands.modelling.gaussian_process import first_parameters

        size, callback = self.cube.size, self.hooks.callback
        self._memory = Memory(
            proposed=np.zeros((REMEMBERED, size)),
            genomes=np.zeros((REMEMBERED, self.genomes.shape[1]), self.genomes.dtype),
            points=np.zeros((REMEMBERED, size)),
            scores=np.zeros((REMEMBERED, 2 + MOST_AMOUNTS * self.hooks.problem.constrained)),
            verdicts=np.zeros((REMEMBERED, 2)),
            design=np.zeros((size + 3, size)),
            kernel=first_parameters(size),
            radius=np.zeros(1),
            marks=np.zeros(7, np.int64),
        )
        self.keep(model=self._memory, first_slots=np.zeros(self.size, np.int32))
        propose, noisy = callback(self._propose), self.hooks.problem.noisy
        return Steps(
            propose,
            create=propose,
            learn=callback(lambda slot, *_: self._learn(slot)),
            begin=callback(lambda *_: self._learn_first(self.size)),
            survive=callback(self._survive) if noisy else None,
        )

    def restart(self, given: np.ndarray | None = None) -> None:
        super().restart(given)
        given = self.genomes[:0] if given is None else given
        self.memory["first_slots"][:] = self.population.ranking[: self.size]
        self._memory.marks[:] = first = self.serial(0)
        self._begin_round()
        self._memory.proposed[self._rows(first, first + len(given))] = self.cube.points(given)
        self._memory.marks[MADE] += len(given)

    def _begin_round(self) -> None:
        """Start afresh, from a Latin hypercube."""
        from islands.modelling.gaussian_process import first_parameters
        from islands.modelling.trust_region import FIRST_RADIUS

        memory, marks = self._memory, self._memory.marks
        rng, shape = self.generator(-marks[MADE] % 2**62), memory.design.shape
        cells = np.argsort(rng.random(shape), axis=0) + rng.random(shape)
        memory.design[:] = self.cube.snapped(cells / shape[0])
        memory.kernel[:], memory.radius[:] = first_parameters(self.cube.size), FIRST_RADIUS
        marks[[START, JUDGED, LEADER]], marks[STALE] = marks[MADE], 0

    @staticmethod
    def _rows(first: int, end: int) -> np.ndarray:
        return np.arange(max(first, end - REMEMBERED), end) % REMEMBERED

    def _learn_first(self, told: int) -> None:
        """The generation loop shows a search none of its first scores until it has them all."""
        marks = self._memory.marks
        for slot in self.memory["first_slots"][marks[TOLD] - marks[FIRST] : told]:
            self._learn(slot)

    def _learn(self, slot: int) -> None:
        memory, problem, score = self._memory, self.hooks.problem, self.population.scores[slot]
        row, memory.marks[TOLD] = memory.marks[TOLD] % REMEMBERED, memory.marks[TOLD] + 1
        memory.points[row] = self.cube.points(self.genomes[slot])
        memory.scores[row], memory.scores[row, :2] = np.nan, score[:2]
        if problem.constrained and np.isfinite(score[COST]):
            inequalities, equalities = amounts.split(score, problem.first_amount)
            sides = np.r_[inequalities, np.r_[equalities, -equalities] - problem.tolerance]
            sides = sides if len(sides) <= MOST_AMOUNTS else score[[VIOLATION]] - 1e-12
            memory.scores[row, 2 : 2 + len(sides)] = sides.clip(-1e100, 1e100)

    def _propose(self, slot: int, number: int, _: int) -> None:
        if self._is_made(serial := self.serial(number)):
            self.genomes[slot] = self._genome(serial)
        else:
            loop.wait(self.population)

    def _genome(self, serial: int) -> np.ndarray:
        # If nothing is left to try, a twin costs no evaluation.
        if np.isnan(self._memory.proposed[serial % REMEMBERED, 0]):
            return self.genomes[self.population.ranking[0]]
        return self._memory.genomes[serial % REMEMBERED]

    def converged(self) -> bool:
        """Whether every genome has been tried."""
        return bool(np.isnan(self._memory.proposed[(self.serial(0) - 1) % REMEMBERED, 0]))

    def beyond(self, count: int, last_generation: float) -> np.ndarray:
        problem, memory, first = self.hooks.problem, self._memory, self.serial(self.size)
        if problem.repair or problem.local_search:
            return self.genomes[:0]
        generations = last_generation - self.tally[GENERATION] - bool(self.tally[MEMBERS])
        end = first + int(min(count, generations * self.size, REMEMBERED // 4))
        self._is_made(end - 1)
        rows = self._rows(first, min(end, memory.marks[MADE]))
        return memory.genomes[rows[~np.isnan(memory.proposed[rows, 0])]]

    def _is_made(self, serial: int) -> bool:
        """Choose the points up to this one, if the scores that they need have come."""
        marks, window = self._memory.marks, self.settings.window
        if not self.tally[MEMBERS]:
            self._learn_first(self.tally[CURSOR])
        while marks[MADE] <= serial:
            usable = max(marks[FIRST], marks[MADE] + 1 - window) if window else marks[TOLD]
            if usable > marks[TOLD]:
                return False
            with one_thread(), np.errstate(all="ignore"):
                row = marks[MADE] % REMEMBERED
                self._memory.proposed[row] = point = self._next_point(usable)
                self._memory.genomes[row] = self.cube.genomes(point)
            marks[MADE] += 1
        return True

    def _next_point(self, usable: int) -> np.ndarray:
        memory, marks = self._memory, self._memory.marks
        rng, made = self.generator(marks[MADE]), marks[MADE]
        memory.verdicts[made % REMEMBERED] = -1, np.nan
        tried = memory.proposed[self._rows(marks[FIRST], 0 if self.hooks.problem.noisy else made)]
        if len(tried) and np.isnan(tried[-1, 0]):
            return tried[-1]
        if memory.radius[0] < LEAST_RADIUS or made - marks[START] >= REMEMBERED // 2:
            self._begin_round()
        point = None
        if made - marks[START] < len(memory.design):
            point = memory.design[made - marks[START]]
        elif np.isfinite(memory.scores[self._rows(marks[START], usable), COST]).sum() >= 3:
            point = self._suggested(usable, tried, rng)
        if point is not None and not (tried == point).all(axis=1).any():
            return point
        for point in self.cube.snapped(rng.random((4 * len(tried) + 50, self.cube.size))):
            if not (tried == point).all(axis=1).any():
                return point
        return np.full(self.cube.size, np.nan)

    def _suggested(
        self, usable: int, tried: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray | None:
        from islands.modelling.trust_region import Evidence, TrustRegion, resized

        memory, marks, noisy = self._memory, self._memory.marks, bool(self.hooks.problem.noisy)
        start, rows = marks[START], self._rows(marks[START], usable)
        scores = memory.scores[rows]
        costs = np.where(np.isfinite(scores[:, COST]), scores[:, COST].clip(-1e100, 1e100), np.nan)
        violations = np.where(np.isnan(costs), np.inf, scores[:, VIOLATION])
        for new in range(marks[JUDGED] - start, len(rows)):
            old = marks[LEADER] - start
            improved = (violations[new], costs[new]) < (violations[old], costs[old])
            marks[LEADER] = start + new if improved and not noisy else marks[LEADER]
            if new >= len(memory.design) and not noisy:
                memory.radius[0] = resized(memory.radius[0], improved, self.cube.size)
        marks[JUDGED] = usable
        centre = marks[LEADER] - start
        if noisy and violations[centre] > violations.min():
            centre = np.lexsort((costs, violations))[0]
        listed = scores[:, 2:][:, ~np.isnan(scores[:, 2:]).all(axis=0)]
        pending = memory.proposed[self._rows(usable, marks[MADE])]
        evidence = Evidence(memory.points[rows], violations, costs, np.nan_to_num(listed), pending)
        region = TrustRegion(self.cube, evidence, centre, memory.kernel, noisy)
        point, leader, estimate, promise = region.suggest(memory.radius[0], tried, rng)
        marks[LEADER] = start + leader
        memory.verdicts[marks[MADE] % REMEMBERED] = rows[leader], estimate
        # The round is over once the model has long seen nothing to gain.
        marks[STALE] = marks[STALE] + 1 if promise < LEAST_PROMISE and not violations[leader] else 0
        if marks[STALE] > 10 + 2 * self.cube.size + len(pending) and not noisy:
            memory.radius[0] = 0.0
        return point

    def _survive(self, *_: int) -> None:
        memory = self._memory
        row, estimate = memory.verdicts[self.serial(self.size - 1) % REMEMBERED]
        self.lead_with(memory.points[[int(row)] if row >= 0 else []], estimate)
