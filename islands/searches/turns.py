"""A search made of the methods in islands/continuous, which take turns on one island."""

import math

import numpy as np

from islands.compiling import Hook, call, copy
from islands.continuous import moves, schedule
from islands.continuous.batch import AMOUNTS, FOUND, SPARE_ROWS, Batch
from islands.continuous.schedule import Schedule, Turn
from islands.continuous.space import Space, to_coordinate, to_gene
from islands.core.errors import InputError
from islands.core.population import Population
from islands.core.scores import COST, VIOLATION, better
from islands.evaluation.amounts import COUNTS, EQUALITIES, INEQUALITIES
from islands.operators import groups
from islands.problem import Problem
from islands.searches.base import SearchSettings
from islands.searches.loop import outstanding, wait
from islands.searches.stepwise import Steps, Stepwise

# A batch's rows limit the populations of the methods, and all its cells go into each checkpoint.
LEAST_ROWS, MOST_ROWS, ROWS_PER_VARIABLE = 32, 2048, 100
BATCH_CELLS = 100_000
MOST_METHODS = 5  # Their hooks are padded to this many, so that `refill` is compiled only once.


class InTurnsSettings(SearchSettings):
    local_search: bool = True

    def check(self, problem: Problem, population: int) -> None:
        if problem.genome.dtype.kind != "f":
            raise InputError(
                f"type: {self.type} needs a Real genome, Shares or Mixed; for {problem.genome!r}, "
                "use ga"
            )
        self.refuse_own_operators(problem)


class InTurns(Stepwise):
    def in_turns(self, turns: dict[str, Turn], width: int, full_matrix: int = 0) -> Steps:
        """Return the steps that run these turns, and put their state in `memory`."""
        hooks, population, genomes = self.hooks, self.population, self.genomes
        problem = hooks.problem
        space, first = Space.of(problem.genome), problem.first_amount
        size, amounts = len(space.axes), max(0, problem.score_width - first - COUNTS)
        # Each amount has two sides, and one more column is for those not listed.
        columns = AMOUNTS + 2 * amounts + 1
        roomy = min(MOST_ROWS, ROWS_PER_VARIABLE * size, BATCH_CELLS // (size + columns))
        rows = SPARE_ROWS + max(LEAST_ROWS, width, roomy)
        points, status = np.zeros((rows, size)), Batch.new_status()
        arrays = points, np.zeros((rows, columns)), status, np.zeros(columns)
        changes = moves.hooks_for(hooks, points, space)
        batch = Batch(*arrays, space, hooks.rng, width, full_matrix, *changes)

        makers = list(dict.fromkeys(turn.method for turn in turns.values()))
        methods, plan = [make(batch) for make in makers], Schedule.new(len(turns))
        self.keep_until_restart(turns=(arrays, plan, tuple(each.memory for each in methods)))
        bound = [hooks.bind(each.step, batch, each.memory, *each.extras) for each in methods]
        padded = (*bound, *[Hook()] * (MOST_METHODS - len(bound)))
        read = hooks.bind(_read, population, genomes, batch, first, problem.tolerance)
        table = schedule.table_of(turns, makers)
        refill = hooks.bind(schedule.refill, population, batch, plan, table, padded, read)
        settling = problem.genome.operator(groups.settle) if problem.genome.has_groups else None
        settle = hooks.edit("settle", settling, genomes)
        return Steps(hooks.bind(_propose, population, genomes, batch, refill, settle), learn=read)


def _propose(
    slot: int, population: Population, genomes: np.ndarray, batch: Batch, refill: Hook, settle: Hook
) -> None:
    status, space, genes = batch.status[0], batch.space, genomes[slot]
    if status.sent == status.count:
        if outstanding(population):
            wait(population)
            return
        call(refill)
        status.sent = status.told = 0
    if len(space.axes) < len(genes):  # Some are fixed.
        copy(genomes[population.ranking[0]], genes)
    point = batch.points[status.sent]
    for k in range(len(point)):
        genes[space.axes[k].gene] = to_gene(point[k], space, k)
    if settle.address:
        call(settle, slot)
    status.sent += 1


def _read(
    slot: int,
    number: int,
    population: Population,
    genomes: np.ndarray,
    batch: Batch,
    first: int,
    tolerance: float,
) -> None:
    """Take in a child's score. A negative `number` is instead a row, to be set to the slot."""
    status, scores, space = batch.status[0], batch.scores, batch.space
    row = number if number < 0 else status.told
    _read_score(population.scores[slot], scores[row], batch, first, tolerance)
    if number >= 0:
        status.told += 1
        if better(scores, FOUND, row):
            return
        copy(scores[row], scores[FOUND])
        row = FOUND
    # The genome is read back, since it has been rounded, and perhaps repaired.
    for k in range(len(space.axes)):
        batch.points[row, k] = to_coordinate(genomes[slot, space.axes[k].gene], space, k)


def _read_score(
    score: np.ndarray, row: np.ndarray, batch: Batch, first: int, tolerance: float
) -> None:
    """Write every constraint as an inequality. The violation stands for any that are not listed."""
    status, left, right = batch.status[0], 0, 0
    row[VIOLATION], row[COST] = score[VIOLATION], score[COST]
    unlisted = (score[VIOLATION] > 0) & (score[VIOLATION] < math.inf)
    if first < len(score) and score[first + INEQUALITIES] >= 0:
        left, right = int(score[first + INEQUALITIES]), int(score[first + EQUALITIES])
        unlisted = first + COUNTS + left + right == len(score)
    count = AMOUNTS + left + 2 * right
    status.seen = max(status.seen, count + unlisted)
    for j in range(AMOUNTS, status.seen):
        i = j - AMOUNTS - left
        if j >= count:
            row[j], batch.room[j] = score[VIOLATION], math.inf
        elif i < 0:
            row[j], batch.room[j] = score[first + COUNTS + j - AMOUNTS], math.inf
        else:
            row[j] = score[-1 - i // 2] * (1 - 2 * (i % 2)) - tolerance
            batch.room[j] = tolerance / 2
        status.least = min(status.least, row[j])
    if score[VIOLATION] < math.inf:
        status.most = max(status.most, score[VIOLATION])
