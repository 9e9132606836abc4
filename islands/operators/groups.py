"""Operators for float genomes in which some genes belong together.

A group is shares that sum to 1, or the items of a subset or a permutation. Its genes are adjacent.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import Function, copy
from islands.core.rng import Rng, below, shuffle, unit
from islands.operators import permutations, subsets, vectors
from islands.operators.vectors import UNORDERED, Bounds

SHARES, SUBSET, PERMUTATION = range(3)
KIND, START, END, PARTNER = range(4)  # These are the columns of `Layout.groups`.
ROUNDING = 1e-9  # The shares that a user gives may sum to this far from 1.


class Layout(NamedTuple):
    bounds: Bounds
    #: A subset's partner is the start of the shares that go with its items, or -1.
    groups: np.ndarray
    items: np.ndarray  # In this genome, each permutation is in order.
    work: permutations.Workspace


def is_valid(x: np.ndarray, layout: Layout) -> bool:
    """Subsets and permutations are not checked: users can change them only through `encode`."""
    valid = vectors.is_valid(x, layout.bounds)
    for group in layout.groups:
        if group[KIND] == SHARES:
            valid &= abs(_total(x[group[START] : group[END]]) - 1) <= ROUNDING
    return valid


def _total(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


def settle(x: np.ndarray, rng: Rng, layout: Layout) -> None:
    """Scale shares to sum to 1, and sort subsets. An item that moves takes its share along."""
    for group in layout.groups:
        genes, partner = x[group[START] : group[END]], group[PARTNER]
        if group[KIND] == SHARES:
            total = _total(genes)
            for i in range(len(genes)):
                genes[i] = genes[i] / total if total else 1 / len(genes)
        elif group[KIND] == SUBSET:
            for i in range(1, len(genes)):
                while i and genes[i - 1] > genes[i]:
                    genes[i - 1], genes[i] = genes[i], genes[i - 1]
                    if partner >= 0:
                        x[partner + i - 1], x[partner + i] = x[partner + i], x[partner + i - 1]
                    i -= 1


def create(x: np.ndarray, rng: Rng, layout: Layout) -> None:
    vectors.create_reals(x, rng, layout.bounds)
    for group in layout.groups:
        genes = x[group[START] : group[END]]
        if group[KIND] == SHARES:
            for i in range(len(genes)):
                genes[i] = -math.log(1 - unit(rng))  # This makes all splits equally likely.
        elif group[KIND] == SUBSET:
            subsets.create(genes, rng, int(layout.bounds.high[group[START]]) + 1)
        else:
            copy(layout.items[group[START] : group[END]], genes)
            shuffle(rng, genes)
    settle(x, rng, layout)


def relabel(x: np.ndarray, i: int, rng: Rng, layout: Layout) -> None:
    """Change an unordered gene: a choice, a subset's item, or the permutation that holds it."""
    low, high = layout.bounds.low[i], layout.bounds.high[i]
    for group in layout.groups:
        if group[START] <= i < group[END]:
            genes = x[group[START] : group[END]]
            if group[KIND] == PERMUTATION:
                permutations.any_move(genes, rng, layout.work)
                return
            value = x[i]
            while len(genes) <= high and _holds(genes, value):
                value = below(rng, int(high) + 1)
            x[i] = value
            return
    x[i] = vectors.another(x[i], low, high, rng)


def _holds(genes: np.ndarray, value: float) -> bool:
    found = False
    for gene in genes:
        found |= gene == value
    return found


def gaussian(x: np.ndarray, rng: Rng, layout: Layout) -> None:
    more = True
    while more:
        i = below(rng, len(x))
        if layout.bounds.kinds[i] & UNORDERED:
            relabel(x, i, rng, layout)
        else:
            vectors.step_normally(x, i, rng, layout.bounds)
        more = vectors.once_more(rng)
    settle(x, rng, layout)


def take_whole(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, layout: Layout) -> None:
    """Give the child each subset and permutation of one parent."""
    for group in layout.groups:
        if group[KIND] != SHARES:
            parent = a if below(rng, 2) else b
            copy(parent[group[START] : group[END]], child[group[START] :])


def _keeping_groups(cross: Function) -> Function:
    def crossover(
        a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, layout: Layout
    ) -> None:
        cross(a, b, child, rng, layout.bounds)
        take_whole(a, b, child, rng, layout)
        settle(child, rng, layout)

    return crossover


CROSSOVERS = {
    name: _keeping_groups(cross)
    for name, cross in {"blend": vectors.blend, **vectors.CROSSOVERS}.items()
}
