"""Tabu search: always take the best move, except those that would undo a recent one."""

import math
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function, copy, inline
from islands.compiling.packing import Scratch
from islands.core.rng import Rng
from islands.improvers.neighbourhood import Neighbourhood
from islands.improvers.settings import Plan

LANES = 8  # Table rows are padded to whole vector registers.
NEVER = 2**31 - 1  # The padding of a table is forbidden until this step.
STALE = 5  # An assignment unused for this many times n**2 steps is forced.


class Memory(NamedTuple):
    """`until` and `left` hold the last step at which something is forbidden."""

    best: Any
    until: Any  # Until this step, a gene may not change, or a table's swap may not be made.
    left: Any  # With a table, this governs putting a value back at a position.


def swap_table(size: int, dtype: type = np.int64) -> Scratch:
    """Return room for the deltas of all swaps in a permutation.

    Cell `[k, i]` is for positions `i` and `(i + k + 1) % size`. Unlike a triangle, this has rows
    of one length, which vectorise well. Columns from `size` on are padding, and must hold 0.
    """
    return Scratch((size // 2, -(-size // LANES) * LANES), dtype)


def memory_for(size: int, dtype: Any, has_table: bool) -> Memory:
    until = swap_table(size, np.int32) if has_table else Scratch((1, size), np.int32)
    return Memory(Scratch(size, dtype), until, Scratch((size * has_table, size), np.int32))


@inline
def fill(array: np.ndarray, value: Any) -> None:
    for i in range(array.shape[0]):
        for j in range(array.shape[1]):
            array[i, j] = value


@inline
def partners(position: int, k: int, size: int) -> tuple[Any, Any]:
    """Return the positions paired with `position` in row `k`: the one before, the one after."""
    before, after = position - k - 1, position + k + 1
    return np.uint32(before + size * (before < 0)), np.uint32(after - size * (after >= size))


def tabu(neighbourhood: Neighbourhood, advance: Function) -> Function:
    """Repeat `advance`, which makes one move and returns its loss, and keep the best genome."""
    start = neighbourhood.start

    def search(x: np.ndarray, rng: Rng, data: Any) -> None:
        plan, memory, own = data
        cost = lowest = start(x, own)
        fill(memory.left, 0)
        fill(memory.until, 0)
        fill(memory.until[:, len(x) :], NEVER)
        copy(x, memory.best)
        improved = 0
        for step in range(1, plan.steps + 1):
            if lowest <= plan.floor or step - improved > plan.patience + 1:
                break
            cost += advance(x, rng, step, lowest - cost, plan, memory, own)
            if cost < lowest:
                lowest, improved = cost, step
                copy(x, memory.best)
        copy(memory.best, x)

    return search


@inline
def _tenure(rng: Rng, plan: Plan) -> int:
    """Mostly short and now and then long, which suits more landscapes than any one length."""
    return 1 + int(rng.random() ** 3 * plan.tenure)


def best_of_sample(neighbourhood: Neighbourhood) -> Function:
    """Compare some proposals. A move's first item is a gene, which then rests for a while."""
    _, change, propose, apply = neighbourhood

    def advance(
        x: np.ndarray, rng: Rng, step: int, record: float, plan: Plan, memory: Memory, own: Any
    ) -> float:
        until = memory.until[0]
        chosen = move = propose(x, rng, *own)
        least = math.inf
        for candidate in range(plan.candidates):
            if candidate:
                move = propose(x, rng, *own)
            loss = change(x, move, plan.last_penalty, own)
            if loss < least and (loss < record or until[move[0] % len(x)] < step):
                chosen, least = move, loss
        if least == math.inf:
            return 0.0
        apply(x, chosen, *own)
        until[chosen[0] % len(x)] = step + _tenure(rng, plan)
        return least

    return advance


def best_of_table(neighbourhood: Neighbourhood, table: Function, sign: int) -> Function:
    """Robust tabu search (Taillard, 1991) over all the swaps in a permutation.

    A swap is forbidden while both values would return to positions that they lately left.
    """
    _, change, _, apply = neighbourhood

    @inline
    def best_swap(deltas: np.ndarray, until: np.ndarray, now: int, record: float) -> Any:
        # No branch and no widening inside the loops, so that they are vectorised.
        kind, step = deltas.dtype.type, np.int32(now)
        ceiling = kind(2 ** (8 * deltas.itemsize - 2))
        lowest, aspired = kind(-ceiling), kind(max(record, -ceiling))
        least, row = ceiling, -1
        for k in range(deltas.shape[0]):
            in_row = ceiling
            for i in range(deltas.shape[1]):
                loss = kind(sign * deltas[k, i])
                barred = (until[k, i] >= step) & (loss >= aspired)
                in_row = min(in_row, max(loss, ceiling if barred else lowest))
            if in_row < least:
                least, row = in_row, k
        column = np.int32(-1)
        for i in range(deltas.shape[1] * (row >= 0)):
            loss = kind(sign * deltas[row, i])
            found = (loss == least) & ((until[row, i] < step) | (loss < aspired))
            column = max(column, np.int32(i) if found else np.int32(-1))
        return np.int64(column), row

    @inline
    def advance(
        x: np.ndarray, rng: Rng, step: int, record: float, plan: Plan, memory: Memory, own: Any
    ) -> float:
        size, until, left = len(x), memory.until, memory.left
        i, j = step % size, step // size % size
        if i == j or left[i, x[j]] >= step - STALE * size * size:
            i, row = best_swap(table(*own), until, step, record)
            if not 0 <= i < size:
                return 0.0
            j = (i + row + 1) % size
        loss = change(x, (i, j), 0.0, own)
        left[i, x[i]] = step + _tenure(rng, plan)
        left[j, x[j]] = step + _tenure(rng, plan)
        apply(x, (i, j), *own)
        for moved in (i, j):
            at, value = np.uint32(moved), np.uint32(x[moved])
            for k in range(size // 2):
                before, after = partners(moved, k, size)
                until[k, before] = min(left[at, np.uint32(x[before])], left[before, value])
                until[k, at] = min(left[at, np.uint32(x[after])], left[after, value])
        return loss

    return advance
