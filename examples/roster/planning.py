"""The cheapest legal row for one person, by dynamic programming over the days.

`t.cheapest[day, state, total]` is the least cost of reaching that state as that day starts. A total
packs the time and the weekends worked on the open days: `units * stride + weekends`.
"""

import numpy as np
from arrays import FORBIDDEN, LANES, OPEN_WEEKS, Tables

from gaisland import Rng


def starts_weekend(day: int, shift: int, worked_yesterday: bool) -> bool:
    return (shift > 0) & ((day % 7 == 5) | ((day % 7 == 6) & (not worked_yesterday)))


def open_weeks(days: int, rng: Rng) -> np.ndarray:
    """Choose the days to replan: two stretches, so that work can move between distant weeks."""
    weeks, half = (days + 6) // 7, OPEN_WEEKS // 2
    first = rng.integers(weeks)
    second = first + half + rng.integers(max(weeks - OPEN_WEEKS, 0) + 1)
    is_open = np.empty(days, np.bool_)
    for day in range(days):
        is_open[day] = min((day // 7 - first) % weeks, (day // 7 - second) % weeks) < half
    return is_open


def plan_within_limits(
    old: np.ndarray, is_open: np.ndarray, costs: np.ndarray, p: int, rng: Rng, t: Tables
) -> np.ndarray:
    """Return a new row. A shift used too often is kept to a few of its days, for another try."""
    new, (days, shifts), again = old.copy(), costs.shape, True
    while again:
        plan_row(new, is_open, costs, p, t)
        again = False
        for shift in range(1, shifts):
            used, left = 0, t.most_shifts[p, shift]
            for day in range(days):
                used += new[day] == shift
                left -= new[day] == shift and not is_open[day]
            if used <= t.most_shifts[p, shift]:
                continue
            first = rng.integers(days)
            for turn in range(days):
                day = (first + turn) % days
                if is_open[day] and costs[day, shift] < FORBIDDEN:
                    if left > 0 and (new[day] == shift or old[day] == shift):
                        left -= 1
                    else:
                        costs[day, shift], again = FORBIDDEN, True
    return new


def plan_row(row: np.ndarray, is_open: np.ndarray, costs: np.ndarray, p: int, t: Tables) -> None:
    """Replan person p's open days, which are whole weeks, at the least `costs[day, shift]`.

    Every rule is kept but two: the limits for each shift are ignored, and the fewest minutes are
    met as nearly as can be. On other days, `costs` should forbid all but the present shift.
    """
    cheapest, next_state, working, length = t.cheapest, t.next_state[p], t.working[p], t.length
    (days, shifts), states = costs.shape, len(next_state)
    units = weekends = 0
    for day in range(days):
        if not is_open[day]:
            units += length[row[day]]
            weekends += starts_weekend(day, row[day], row[day - 1] > 0)
    stride = min(t.most_weekends[p] - weekends, OPEN_WEEKS) + 2  # the last is one too many
    totals = (min(t.most_units[p] - units, t.most_open_units) + 1) * stride
    padded = -(-totals // LANES) * LANES

    reached = np.zeros((days + 1, states), np.bool_)
    reached[0, 0] = True
    _forbid(cheapest[0, 0, :padded], 0, 1)
    cheapest[0, 0, 0] = 0
    for day in range(days):
        for state in range(states):
            if not reached[day, state]:
                continue
            before = cheapest[day, state, :padded]
            if day % 7 == 6 or day % 7 == 0:
                _forbid(before, stride - 1, stride)
            for shift in range(shifts):
                new, cost = next_state[state, shift], costs[day, shift]
                if new >= 0 and cost < FORBIDDEN:
                    if not reached[day + 1, new]:
                        reached[day + 1, new] = True
                        _forbid(cheapest[day + 1, new, :padded], 0, 1)
                    step = length[shift] * stride + starts_weekend(day, shift, working[state])
                    after = cheapest[day + 1, new, step * is_open[day] :]
                    for i in range(min(len(before), len(after))):  # needs no bounds checks
                        after[i] = min(after[i], before[i] + cost)

    # The best ending: the least short of time, and then the cheapest.
    least_short, least, state, total = t.fewest_units[p], FORBIDDEN, -1, 0
    for last in range(states):
        for i in range(totals * reached[days, last]):
            value = cheapest[days, last, i]
            if value < FORBIDDEN / 2 and i % stride < stride - 1:
                short = max(t.fewest_units[p] - units - i // stride, 0)
                if short < least_short or (short == least_short and value < least):
                    least_short, least, state, total = short, value, last, i
    if state < 0:
        return

    for day in range(days - 1, -1, -1):  # walk back from it
        least, new, after_total = FORBIDDEN, state, total
        for old in range(states):
            for shift in range(shifts * reached[day, old]):
                if next_state[old, shift] == new:
                    step = length[shift] * stride + starts_weekend(day, shift, working[old])
                    i = after_total - step * is_open[day]
                    value = cheapest[day, old, i] + costs[day, shift] if i >= 0 else FORBIDDEN
                    if value < least:
                        least, row[day], state, total = value, shift, old, i


def _forbid(values: np.ndarray, first: int, stride: int) -> None:
    for i in range(first, len(values), stride):
        values[i] = FORBIDDEN
