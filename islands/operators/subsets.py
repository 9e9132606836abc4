"""Operators for subsets, stored as indices in rising order. Their data is how many there are."""

import numpy as np

from islands.compiling import inline
from islands.core.rng import Rng, below

SPARSE = 16  # Below one in this many, drawing the members is quicker than passing every index.


def _sort(x: np.ndarray) -> None:
    """Shell's sort, which needs no working space."""
    gap = len(x)
    while gap > 1:
        gap = gap // 3 + 1
        for i in range(gap, len(x)):
            value, at = x[i], i
            while at >= gap and x[at - gap] > value:
                x[at] = x[at - gap]
                at -= gap
            if at < i:  # With this test, a sorted genome may be read-only.
                x[at] = value


def is_valid(x: np.ndarray, among: int) -> bool:
    """Users may give the indices in any order, so this also sorts them."""
    _sort(x)
    valid = x[0] >= 0 and x[-1] < among
    for i in range(1, len(x)):
        valid &= x[i - 1] < x[i]
    return valid


def create(x: np.ndarray, rng: Rng, among: int) -> None:
    if among <= SPARSE * len(x):
        taken = 0
        for index in range(among):
            if below(rng, among - index) < len(x) - taken:
                x[taken] = index
                taken += 1
        return
    for i in range(len(x)):
        x[i] = below(rng, among)
    while not is_valid(x, among):
        for i in range(1, len(x)):
            if x[i - 1] == x[i]:
                x[i - 1] = below(rng, among)


@inline
def outsider(x: np.ndarray, rng: Rng, among: int) -> int:
    """Return a random index that `x` lacks. There must be one."""
    index = below(rng, among - len(x))
    for member in x:
        index += member <= index
    return index


@inline
def put(x: np.ndarray, place: int, index: int) -> None:
    """Replace the member at `place`, keeping the order."""
    while place > 0 and x[place - 1] > index:
        x[place] = x[place - 1]
        place -= 1
    while place + 1 < len(x) and x[place + 1] < index:
        x[place] = x[place + 1]
        place += 1
    x[place] = index


def exchange(x: np.ndarray, rng: Rng, among: int) -> None:
    """Replace one member by an outsider."""
    if len(x) < among:
        put(x, below(rng, len(x)), outsider(x, rng, among))


def count_shared(a: np.ndarray, b: np.ndarray) -> int:
    shared = j = 0
    for member in a:
        while j < len(b) - 1 and b[j] < member:
            j += 1
        shared += b[j] == member
    return shared


def uniform(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, among: int) -> None:
    """Keep the members that the parents share, and a random half of their others."""
    size, wanted = len(a), len(a) - count_shared(a, b)
    others, i, j, taken = 2 * wanted, 0, 0, 0
    while taken < size:
        first, second = a[i] if i < size else among, b[j] if j < size else among
        keep = first == second
        if not keep:
            keep = below(rng, others) < wanted
            others, wanted = others - 1, wanted - keep
        child[taken] = min(first, second)
        i, j, taken = i + (first <= second), j + (second <= first), taken + keep
