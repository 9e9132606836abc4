"""Where among the parameters evaluations failed, as a few simple rules."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from gaisland.analysis.landscape import Landscape
from gaisland.analysis.timeline import spread
from gaisland.parameters import CHOICE, WHOLE

MOST_REGIONS, MOST_LIMITS = 3, 2
MOST_VALUES = 1_000_000
ROUNDING = 0.002  # A limit may misplace this share of its samples, so that it is a round number.
EVIDENCE = 5.0  # A limit must gain this much log likelihood, and more where many were tried.


class Limit(NamedTuple):
    column: int
    side: int  # It is -1 for below the value, 1 for above it, and 0 for a choice that equals it.
    value: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return np.sign(values[:, self.column] - self.value) == self.side

    def words(self, landscape: Landscape) -> str:
        parameter = landscape.parameters[self.column]
        if not self.side:
            return f"{parameter.name} is {parameter.text(self.value)}"
        if parameter.kind == WHOLE:
            edge = parameter.text(self.value + self.side / 2)
            return f"{parameter.name} is {edge} or {'more' if self.side > 0 else 'less'}"
        return f"{parameter.name} is {'above' if self.side > 0 else 'below'} {self.value:.10g}"


class Region(NamedTuple):
    limits: list[Limit]
    failed: int
    total: int


def regions_of(landscape: Landscape) -> list[Region]:
    """Find the region in which failures stand out most, leave it out, and look again."""
    values, failed = landscape.values, landscape.samples.failed
    left, regions = np.ones(len(values), bool), []
    for _ in range(MOST_REGIONS):
        inside, limits = left.copy(), list[Limit]()
        while len(limits) < MOST_LIMITS and (limit := _best_limit(landscape, inside)):
            limits.append(limit)
            inside &= limit.holds(values)
        if not limits:
            break
        whole = np.all([limit.holds(values) for limit in limits], axis=0)
        regions.append(Region(limits, int(failed[whole].sum()), int(whole.sum())))
        left &= ~inside
    return regions


def _best_limit(landscape: Landscape, among: np.ndarray) -> Limit | None:
    rows = np.flatnonzero(among)
    rows = rows[spread(len(rows), MOST_VALUES // max(1, len(landscape.parameters)))]
    failed = landscape.samples.failed[rows]
    count, total = len(rows), failed.sum()
    if total in (0, count):
        return None
    best, most = None, EVIDENCE + np.log(max(1, len(landscape.parameters)) * count) / 2
    for column, values in enumerate(landscape.values[rows].T):
        levels, level = np.unique(values, return_inverse=True)
        counts, failures = np.bincount(level), np.bincount(level, failed)
        choice = landscape.kinds[column] == CHOICE
        if not choice:
            counts, failures = counts.cumsum()[:-1], failures.cumsum()[:-1]
        gains = _likelihood(failures, counts) + _likelihood(total - failures, count - counts)
        gains -= _likelihood(total, count)
        worse = failures * count > total * counts
        gains = np.where(worse | (not choice), gains, 0)
        if gains.max(initial=0) > most:
            i, most = gains.argmax(), gains.max()
            side = -1 if worse[i] else 1
            if choice:
                best = Limit(column, 0, levels[i])
            elif landscape.kinds[column] == WHOLE:
                best = Limit(column, side, levels[i + (side > 0)] - side / 2)
            else:
                best = Limit(column, side, _rounded(values, side, levels[i], levels[i + 1]))
    return best


def _likelihood(failures: np.ndarray, counts: np.ndarray | int) -> np.ndarray:
    """Return the log likelihood of this many failures, at the rate that explains them best."""
    successes = counts - failures
    return xlogy(failures, failures) + xlogy(successes, successes) - xlogy(counts, counts)


def _rounded(values: np.ndarray, side: int, low: float, high: float) -> float:
    """Return a number with few digits that parts the values much as the gap between two does."""
    exact = low if side > 0 else high
    inside = np.sum(side * values > side * exact)
    candidates = (0.0, *(float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 11)))
    fitting = (
        value
        for value in candidates
        if abs(np.sum(side * values > side * value) - inside) <= ROUNDING * inside
    )
    return next(fitting, exact)
