"""Compiling must not change an answer: compare compiled code with the code as it was written."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from islands.compiling import Function, Hook, Unsure, call, kernel
from islands.compiling.packing import map_leaves, with_scratch
from islands.compiling.source import is_built_in, plain
from islands.compiling.translate import Translator
from islands.core.errors import InputError
from islands.core.scores import COST, VIOLATION, WORST
from islands.core.waiting import interruptibly
from islands.evaluation import amounts, global_random, user_code
from islands.evaluation.hooks import HookBuilder
from islands.genomes import Permutation
from islands.problem import CONSTRAINTS, ROLES, Problem

if TYPE_CHECKING:
    from islands.compiling.compiler import Compiler

SAMPLES = 3  # This many random genomes are compared.
TRIES = 20  # If compiled code is unsure of this many, compiling would gain nothing.
PATIENCE = 2.0  # After these seconds, a slow fitness is left to the checks during the run.
PROBES = 12  # This many plain calls with disturbed inputs are made where two scores are not close.
REPEATS = 3  # Each call is made this often where a fitness may be random.
ULPS = 8  # Each input is disturbed by this many units of its last place.


class CompileCheck(NamedTuple):
    problem: Problem
    # Each role has its reason, which is empty if that was the user's choice.
    interpreted: dict[str, str]
    compiler: "Compiler | None" = None  # It holds what was compiled, for workers in this process.


def try_compiling(problem: Problem) -> CompileCheck:
    """Compile the user's functions, and fall back to Python where that fails or disagrees."""
    own = [role for role in ROLES if problem.functions(role)]
    if is_built_in(problem.fitness) and all(
        is_built_in(f) for role in own for f in problem.functions(role) if callable(f)
    ):
        return CompileCheck(problem, {})
    if problem.compile is False:
        return CompileCheck(problem, dict.fromkeys(own, ""))
    from islands.compiling.compiler import Compiler

    compiler, genome = Compiler(), problem.genome
    hooks = HookBuilder(problem, compiler, falls_back=False)
    genomes, scores = np.zeros((1, genome.size), genome.dtype), np.zeros((1, problem.score_width))
    queue = np.zeros(1, np.int32)
    measures = [hooks.measure(role, genomes, scores, queue) for role in ("fitness", "constraint")]
    create = hooks.edit("create", genome.operator(type(genome).create), genomes)
    repair = hooks.edit("repair", hooks.own("repair"), genomes)
    hooks.edit("mutation", hooks.own("mutation"), genomes)
    hooks.edit("local_search", hooks.improver(True), genomes)
    hooks.crossover(hooks.own("crossover"), genomes)
    interpreted = hooks.not_compiled | ({"fitness": ""} if problem.batch else {})

    def score(genes: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        if genes is None:
            _run(create)
        else:
            genomes[0] = genes
        scores[0] = 0.0
        interruptibly(lambda: [_run(hook) for hook in (repair, *measures)])
        return genomes[0], scores[0]

    if "fitness" not in interpreted and (objection := _objection(problem, score)):
        if problem.compile:
            raise InputError(f"the fitness cannot be compiled safely: {objection}")
        reasons = dict.fromkeys(own, "") | {"fitness": objection}
        return CompileCheck(dataclasses.replace(problem, compile=False), reasons)
    return CompileCheck(problem, interpreted, compiler)


def _objection(problem: Problem, score: Function) -> str | None:
    """Score random genomes, then those at the bounds, both ways; say why compiling will not do."""
    compared, doubts, deadline = 0, [], time.monotonic() + PATIENCE
    for genes in [None] * TRIES + _extremes(problem):
        if compared >= SAMPLES and (genes is None or time.monotonic() > deadline):
            continue
        try:
            scored = score(genes)
        except Exception as error:  # In a run, plain Python would take this call.
            doubts += [str(error)] if isinstance(error, Unsure) and genes is None else []
            continue
        compared += 1
        if not global_random.may_draw(problem):
            if difference := compare(problem, *scored).difference:
                return difference
        elif difference := _difference_despite_draws(problem, scored[0].copy(), score):
            return difference
    return doubts[0] if len(doubts) == TRIES and not problem.compile else None


def _difference_despite_draws(problem: Problem, genes: np.ndarray, score: Function) -> str | None:
    """Numba has generators of its own, so compare only a score that chance does not move."""
    with global_random.borrowed():
        first, *others = (score(genes)[1].copy() for _ in range(REPEATS))
        if any(differ(problem, first, other) for other in others):
            return None
        differences = (compare(problem, genes, first).difference for _ in range(REPEATS))
        return difference if (difference := next(differences)) and all(differences) else None


def difference_on(problem: Problem, compiler: "Compiler | None", genes: np.ndarray) -> str | None:
    """Score a genome afresh both ways, and say how they differ, if by more than rounding."""
    assert compiler
    hooks, genomes = HookBuilder(problem, compiler, falls_back=False), genes[None].copy()
    scores, queue = np.zeros((1, problem.score_width)), np.zeros(1, np.int32)
    try:
        for role in "fitness", "constraint":
            _run(hooks.measure(role, genomes, scores, queue))
    except Exception:  # In a run, plain Python would take this call.
        return None
    return compare(problem, genes, scores[0]).difference


def _extremes(problem: Problem) -> list[np.ndarray]:
    """Return the valid genomes at the bounds, where random ones seldom fall."""
    genome = problem.genome
    low, high = genome.bounds_of(slice(None))[:2]
    places, rules = np.arange(genome.size), with_scratch(genome.data)
    corners = [low, high, np.where(places % 2, low, high), np.clip(0, low, high)]
    orders = [places, places[::-1]] if isinstance(genome, Permutation) else []
    return [genes for genes in corners + orders if type(genome).is_valid(genes, rules)]


@kernel
def _run(hook: Hook) -> None:
    if hook.address:
        call(hook, 0, 1, 0)


class Comparison(NamedTuple):
    """What plain Python makes of a genome that already has a score."""

    score: np.ndarray  # This is the plain row, or the worst there is if the user's code raises.
    difference: str | None  # It is put in words if the two differ by more than rounding.
    # It is false for a whole number beyond 2**53, which a score cannot tell from the next.
    exact: bool


def plain_score(problem: Problem, genes: np.ndarray) -> np.ndarray:
    """Return a genome's row of scores, by `check` or else by one plain call of each measure."""
    return score_of(problem, *_plainly(problem, genes))


def compare(
    problem: Problem, genes: np.ndarray, score: ArrayLike, probe: bool = True
) -> Comparison:
    """Score a genome in plain Python, and tell a real difference from rounding.

    No fixed tolerance can: a sum may nearly cancel, or land on a limit where the fitness jumps.
    So where the scores are not close, and `probe` allows more calls, the inputs' last digits are
    disturbed, to see how far rounding moves the result (Parker, Monte Carlo arithmetic, 1997).
    """
    score = np.array(score, float)[: problem.first_amount]  # The violation stands for the amounts.
    score = np.array(WORST) if np.isnan(score).any() else score
    try:
        values = _plainly(problem, genes)
    except Exception as error:
        return Comparison(score_of(problem, math.nan), f"in plain Python it raises {error!r}", True)
    whole = score_of(problem, *values)
    row = whole[: len(score)]
    exact = not (isinstance(values[0], int | np.integer) and abs(int(values[0])) > 2**53)
    apart = ~_close(score, row)
    if problem.check and score[VIOLATION] > 0 and row[VIOLATION] > 0:
        apart[VIOLATION] = False  # An independent check may measure it in its own way.
    if apart.any() and probe:
        apart &= ~(np.abs(score - row) <= _reach_of_rounding(problem, genes, row))
    if not apart.any():
        return Comparison(whole, None, exact)
    column = np.flatnonzero(apart)[-1]
    name, sign = problem.meaning_of(column)
    ours, theirs = sign * score[column], sign * row[column]
    return Comparison(whole, f"the {name} was {ours} compiled, but {theirs} in plain Python", exact)


def score_of(problem: Problem, fitness: Any, *constraints: Sequence[float]) -> np.ndarray:
    """Return the row of scores for a fitness, its inequalities and its equalities."""
    row, first = np.full(problem.score_width, math.nan), problem.first_amount
    amounts.clear(row, first)
    row[COST:first] = (
        problem.several.signs * fitness if problem.several else problem.sign * float(fitness)
    )
    for kind, found in enumerate(constraints):
        amounts.note(row, first, kind, found, problem.tolerance)
    if np.isnan(row[:first]).any():
        row[: len(WORST)] = WORST
    return row


def differ(problem: Problem, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two calls on one genome both gave scores, and these differ by more than rounding."""
    first, second = first[: problem.first_amount], second[: problem.first_amount]
    return not np.isnan([first, second]).any() and not _close(first, second).all()


def _close(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        whole = (ours % 1 == 0) & (theirs % 1 == 0) & (np.abs(theirs) < 2**53)
        return np.where(whole, ours == theirs, np.isclose(ours, theirs, 1e-6, 1e-7, True))


def _reach_of_rounding(problem: Problem, genes: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Return how far each column of `row` can move when every real input is slightly off."""
    signs, reach = np.random.default_rng(0), np.zeros_like(row)

    def disturb(leaf: Any) -> Any:
        if not isinstance(leaf, float | np.floating | np.ndarray | list):
            return leaf
        if isinstance(leaf, list):
            return list(map_leaves(disturb, tuple(leaf)))
        kind = np.result_type(leaf)
        if kind.kind != "f" or (kind.itemsize == 8 and np.all(leaf % 1 == 0)):
            return leaf  # Whole numbers add up exactly, and may be exponents or indices.
        return leaf * (1 + int(signs.choice([-ULPS, ULPS])) * float(np.finfo(kind).eps))

    for _ in range(PROBES):
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            near = np.where(genes % 1 == 0, genes, disturb(genes))
            values = _plainly(problem, near, lambda value: map_leaves(disturb, value))
            reach = np.fmax(reach, 2 * np.abs(score_of(problem, *values)[: len(row)] - row))
    return reach


def _plainly(
    problem: Problem, genes: np.ndarray, convert: Callable[[Any], Any] = lambda value: value
) -> tuple[Any, ...]:
    """Return the fitness, inequalities and equalities, with inputs passed to `convert`."""

    def measure(role: str, function: Function) -> Any:
        extra = () if problem.data is None else (problem.data,)
        if isinstance(plain(function), FunctionType) and problem.compile is not False:
            # Also undo the user's own jitting, which keeps the globals of its first call.
            function = Translator(convert=convert)(plain(function))
        wrapped, data = user_code.interpreted(role, function, convert(extra), problem)
        if not problem.batch:
            return wrapped(genes, with_scratch(data))
        found = wrapped(genes[None], with_scratch(data))
        return [part[0] for part in found] if role == "fitness" else found[0]

    with np.errstate(all="ignore"):
        if problem.check:
            checked = problem.check(problem.genome.decode(genes))
            if problem.several:
                return user_code.parts_of(checked, problem.several.names)
            return (checked[0], checked[1:]) if isinstance(checked, tuple) else (checked,)
        fitness, *given = measure("fitness", problem.fitness)
        return fitness, *(
            [*own, *(amount for f in problem.functions(role) for amount in measure(role, f))]
            for role, own in zip(CONSTRAINTS, given, strict=True)
        )
