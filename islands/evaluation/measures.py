"""The steps `(slot, count, _, arrays, data)` that turn what a measure returns into scores.

The fitness comes first, and starts a score afresh. Each constraint then adds to it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function
from islands.core.scores import COST, VIOLATION
from islands.evaluation.amounts import COUNTS, EQUALITIES, INEQUALITIES, clear, note, note_rows
from islands.problem import Problem


class Scoring(NamedTuple):
    genomes: np.ndarray
    scores: np.ndarray
    queue: np.ndarray
    sign: float
    signs: np.ndarray  # Each objective has one.
    first: int  # The amounts start at this column.
    kind: int  # A constraint gives INEQUALITIES or EQUALITIES.
    tolerance: float

    @staticmethod
    def of(problem: Problem, role: str, *arrays: np.ndarray) -> "Scoring":
        kind = EQUALITIES if role == "equality" else INEQUALITIES
        signs = problem.several.signs if problem.several else np.array([problem.sign])
        return Scoring(*arrays, problem.sign, signs, problem.first_amount, kind, problem.tolerance)  # type: ignore[call-arg, arg-type]


def value(measure: Function) -> Function:
    """For a fitness that returns one number, where there are no constraints."""

    def step(slot: int, _count: int, _c: int, arrays: Scoring, data: Any) -> None:
        arrays.scores[slot, COST] = arrays.sign * measure(arrays.genomes[slot], data)

    return step


def outcome(measure: Function) -> Function:
    """For a fitness that returns its number, its inequalities and its equalities."""

    def step(slot: int, _count: int, _c: int, arrays: Scoring, data: Any) -> None:
        fitness, inequalities, equalities = measure(arrays.genomes[slot], data)
        scores, first = arrays.scores, arrays.first
        scores[slot, COST] = arrays.sign * fitness
        if len(inequalities) or len(equalities) or first < scores.shape[1]:
            clear(scores[slot], first)
            note(scores[slot], first, INEQUALITIES, inequalities, arrays.tolerance)
            note(scores[slot], first, EQUALITIES, equalities, arrays.tolerance)

    return step


def several(measure: Function) -> Function:
    """For a fitness that returns its objectives, its inequalities and its equalities."""

    def step(slot: int, _count: int, _c: int, arrays: Scoring, data: Any) -> None:
        values, inequalities, equalities = measure(arrays.genomes[slot], data)
        score, first, signs = arrays.scores[slot], arrays.first, arrays.signs
        if len(values) != len(signs):  # Plain Python then says what is wrong.
            raise ValueError("it returned the wrong number of objectives")
        for j, value in enumerate(values):
            score[COST + j] = signs[j] * value
        for j in range(COST, first):
            score[COST] = math.nan if math.isnan(score[j]) else score[COST]
        clear(score, first)
        note(score, first, INEQUALITIES, inequalities, arrays.tolerance)
        note(score, first, EQUALITIES, equalities, arrays.tolerance)

    return step


def amounts(measure: Function) -> Function:
    """For a constraint that returns a row of amounts."""

    def step(slot: int, _count: int, _c: int, arrays: Scoring, data: Any) -> None:
        found = measure(arrays.genomes[slot], data)
        note(arrays.scores[slot], arrays.first, arrays.kind, found, arrays.tolerance)

    return step


def amount(measure: Function) -> Function:
    """For a built-in constraint, which returns one."""

    def step(slot: int, _count: int, _c: int, arrays: Scoring, data: Any) -> None:
        found = (float(measure(arrays.genomes[slot], data)),)
        note(arrays.scores[slot], arrays.first, arrays.kind, found, arrays.tolerance)

    return step


def batch_outcome(measure: Function) -> Function:
    def step(_slot: int, count: int, _c: int, arrays: Scoring, data: Any) -> None:
        scores, slots, first = arrays.scores, arrays.queue[:count], arrays.first
        fitness, *constraints = measure(arrays.genomes[slots], data)
        scores[slots, COST:first] = costs = arrays.signs * fitness.reshape(count, -1)
        if first > COST + 1:
            scores[slots[np.isnan(costs).any(axis=1)], COST] = math.nan
        scores[slots, VIOLATION] = scores[slots, first : first + COUNTS] = 0.0
        for kind, rows in enumerate(constraints):
            if rows.size:
                note_rows(scores, slots, first, kind, rows, arrays.tolerance)

    return step


def batch_amounts(measure: Function) -> Function:
    def step(_slot: int, count: int, _c: int, arrays: Scoring, data: Any) -> None:
        slots = arrays.queue[:count]
        rows = measure(arrays.genomes[slots], data)
        note_rows(arrays.scores, slots, arrays.first, arrays.kind, rows, arrays.tolerance)

    return step


def adapter_for(problem: Problem, role: str, compiled: bool) -> Function:
    """Return the wrapper for a user's function in this role, as user_code.py presents it."""
    if problem.batch:
        return batch_outcome if role == "fitness" else batch_amounts
    if role != "fitness":
        return amounts
    if problem.several:
        return several
    return outcome if problem.constrained or not compiled else value
