"""The roster as a gaisland problem: its genome, fitness, constraint, crossover and local search.

A person short costs far more than a request, so a search that only ever lowers the cost is soon
stuck. Instead, each shift on each day has a price, which rises while it is short of people and
falls while it has too many, and people take turns to plan the row that pays them best (an augmented
Lagrangian). The genome holds the prices after the rows, so children inherit what was learnt.
"""

import numpy as np
from arrays import FORBIDDEN, Tables, tabulate
from instance import Instance
from planning import open_weeks, plan_within_limits, starts_weekend
from rules import Roster

import gaisland
from gaisland import Rng

CENTS = 100  # genes are whole numbers, so prices are kept in hundredths
ILLEGAL = 10**9
RIGID = 1e12  # so firm that people are paid exactly what they save, whatever the price


def roster_problem(instance: Instance) -> gaisland.Problem:
    t = tabulate(instance)
    staff, days, shifts = t.requests.shape
    low = np.append(np.zeros(staff * days, int), -CENTS * t.over)
    high = np.append(np.full(staff * days, shifts - 1), CENTS * t.under)
    return gaisland.Problem(
        gaisland.Integer(len(low), low, high),
        cost,
        data=t,
        constraint=violation,
        crossover=mix_rows,
        local_search=negotiate,
        defaults={"population": 4, "search": {"mutation": "none"}},
        name="roster",
    )


def decode(instance: Instance, x: np.ndarray) -> Roster:
    names, days = ["", *instance.minutes], instance.days
    return {
        person: [names[shift] for shift in x[p * days : (p + 1) * days]]
        for p, person in enumerate(instance.staff)
    }


def row_of(x: np.ndarray, p: int, t: Tables) -> np.ndarray:
    days = len(t.wanted)
    return x[p * days : (p + 1) * days]


def count_missing(x: np.ndarray, t: Tables) -> np.ndarray:
    """Return the people missing on each day and shift; negative where there are too many."""
    staff, days, _ = t.requests.shape
    missing = t.wanted.copy()
    for p in range(staff):
        for day in range(days):
            missing[day, x[p * days + day]] -= 1
    return missing


def cost(x: np.ndarray, t: Tables) -> int:
    staff, days, shifts = t.requests.shape
    missing, total = count_missing(x, t), 0
    for day in range(days):
        for p in range(staff):
            total += t.requests[p, day, x[p * days + day]]
        for shift in range(shifts):
            gap = missing[day, shift]
            total += max(gap * t.under[day, shift], -gap * t.over[day, shift])
    return total


def violation(x: np.ndarray, t: Tables) -> int:
    total = 0
    for p in range(len(t.requests)):
        total += shortfall(row_of(x, p, t), p, t)
    return total


def shortfall(row: np.ndarray, p: int, t: Tables) -> int:
    """Return the time by which a row is too short, or ILLEGAL if it breaks any other rule."""
    left = t.most_shifts[p].copy()
    state = units = weekends = 0
    for day in range(len(row)):
        shift = row[day]
        state = t.next_state[p, state, shift]
        left[shift] -= 1
        if state < 0 or left[shift] < 0 or not t.available[p, day, shift]:
            return ILLEGAL
        units += t.length[shift]
        weekends += starts_weekend(day, shift, row[day - 1] > 0)
    if units > t.most_units[p] or weekends > t.most_weekends[p]:
        return ILLEGAL
    return max(t.fewest_units[p] - units, 0)


def mix_rows(a: np.ndarray, b: np.ndarray, rng: Rng, t: Tables) -> None:
    """Take some whole rows from `b`, which keeps them legal, and average the prices."""
    staff, days, _ = t.requests.shape
    share = rng.random() / 2
    for p in range(staff):
        if rng.random() < share:
            for i in range(p * days, (p + 1) * days):
                a[i] = b[i]
    for i in range(staff * days, len(a)):
        a[i] = (a[i] + b[i]) // 2


def negotiate(x: np.ndarray, rng: Rng, t: Tables) -> np.ndarray:
    """Replan rows and adjust prices in turn. Return the best roster seen, with the last prices."""
    staff, days, _ = t.requests.shape
    if violation(x, t) >= ILLEGAL:  # a random genome: start from a blank roster and no prices
        x[:] = 0
    missing = count_missing(x, t)
    for p in range(staff):
        for _ in range(days):
            if not shortfall(row_of(x, p, t), p, t):
                break
            replan(x, p, open_weeks(days, rng), missing, RIGID, 0.0, rng, t)

    # How hard pay and prices react to a person missing: `firmness + growth * price`. No one
    # choice suits every instance, so each child draws its own.
    firmness = CENTS * t.small_weight * 0.3 * 6.0 ** rng.random()
    growth = 0.03 + 0.15 * rng.random()
    best, least = x.copy(), np.inf
    for rounds_left in range(t.rounds, 0, -1):
        is_open, first = open_weeks(days, rng), rng.integers(staff)
        settling = rounds_left <= 2  # end on the true costs
        for turn in range(staff):
            p = (first + turn) % staff
            if replan(x, p, is_open, missing, RIGID if settling else firmness, growth, rng, t):
                now = cost(x, t)
                if now <= least:
                    best, least = x.copy(), now
        if not settling:
            adjust_prices(x, is_open, missing, firmness, growth, t)
    for i in range(staff * days, len(x)):
        best[i] = x[i]
    return best


def adjust_prices(
    x: np.ndarray,
    is_open: np.ndarray,
    missing: np.ndarray,
    firmness: float,
    growth: float,
    t: Tables,
) -> None:
    staff, days, shifts = t.requests.shape
    for day in range(days):
        for shift in range(shifts if is_open[day] else 0):
            i = staff * days + day * shifts + shift
            price = x[i] + round((firmness + growth * abs(x[i])) * missing[day, shift] / 2)
            x[i] = min(max(price, -CENTS * t.over[day, shift]), CENTS * t.under[day, shift])


def replan(
    x: np.ndarray,
    p: int,
    is_open: np.ndarray,
    missing: np.ndarray,
    firmness: float,
    growth: float,
    rng: Rng,
    t: Tables,
) -> bool:
    """Give person p the row that pays best. Return whether it changed."""
    staff, days, shifts = t.requests.shape
    row, costs = row_of(x, p, t), np.empty((days, shifts), np.float32)
    gain = 0.0
    for day in range(days):
        for shift in range(shifts):
            costs[day, shift] = FORBIDDEN
            if t.available[p, day, shift] and (is_open[day] or shift == row[day]):
                price = x[staff * days + day * shifts + shift]
                gap = missing[day, shift] + (shift == row[day])  # without this person
                pay = (price + (firmness + growth * abs(price)) * (gap - 0.5)) / CENTS
                pay = min(max(pay, -t.over[day, shift]), t.under[day, shift])
                noise = 0.1 * t.small_weight * rng.random()  # breaks ties
                costs[day, shift] = t.requests[p, day, shift] - pay + noise
        gain += costs[day, row[day]]
    new = plan_within_limits(row, is_open, costs, p, rng, t)
    for day in range(days):
        gain -= costs[day, new[day]]
    shorter = shortfall(new, p, t) - shortfall(row, p, t)
    if shorter > 0 or (shorter == 0 and gain <= 0):
        return False
    for day in range(days):
        missing[day, row[day]] += 1
        missing[day, new[day]] -= 1
        row[day] = new[day]
    return True
