"""An instance as arrays, which compiled code can read. Shift 0 is a day off."""

import math
from typing import Any, NamedTuple

import numpy as np
from instance import Instance, Person

from gaisland import InputError, Scratch

FORBIDDEN = np.float32(1e30)
MAX_TABLE = 250_000_000  # cells of four bytes, for each worker
OPEN_WEEKS = 4  # of a longer horizon, so many weeks are replanned at a time
LANES = 32  # loops of a multiple of this length run wholly on vector instructions
WORK = 1.5e9  # cells that one local search may visit, roughly: a second's worth


class Tables(NamedTuple):
    length: np.ndarray  # [shift], in the largest unit of time that divides them all
    fewest_units: np.ndarray  # [person]
    most_units: np.ndarray  # [person]
    most_weekends: np.ndarray  # [person]
    most_shifts: np.ndarray  # [person, shift]
    next_state: np.ndarray  # [person, state, shift]; -1 where the shift would break a rule
    working: np.ndarray  # [person, state]
    available: np.ndarray  # [person, day, shift]
    requests: np.ndarray  # [person, day, shift], the penalty for that choice
    wanted: np.ndarray  # [day, shift]
    under: np.ndarray  # [day, shift]
    over: np.ndarray  # [day, shift]
    most_open_units: int  # that anybody can work in the open weeks
    small_weight: float  # a typical penalty, other than for too few people
    rounds: int  # in one local search
    cheapest: Any  # working space for `plan_row`: a Scratch here, an array there


class State(NamedTuple):
    """All that the rules on sequences need to know about a person's days so far."""

    working: bool
    run: int  # days in a row of work, or of rest
    may_stop: bool
    cannot_follow: frozenset[str] = frozenset()


def automaton(instance: Instance, person: Person) -> tuple[list[State], list[list[int]]]:
    """Return a person's states, from that before day 0, and where each shift leads from each."""
    start = State(False, 0, True)

    def after(state: State, shift: str) -> State | None:
        working = bool(shift)
        goes_on = working == state.working or state == start
        run = state.run + 1 if goes_on else 1
        if shift in state.cannot_follow or not (goes_on or state.may_stop):
            return None
        if working and (run > person.longest_run or person.most_shifts.get(shift) == 0):
            return None
        shortest = person.shortest_run if working else person.shortest_rest
        may_stop = run >= min(shortest, instance.days) or (goes_on and state.may_stop)
        if may_stop and (not working or person.longest_run >= instance.days):
            run = 1  # its length no longer matters
        return State(working, run, may_stop, instance.cannot_follow.get(shift, frozenset()))

    states, leads_to = [start], []
    for state in states:  # which grows
        reached = [after(state, shift) for shift in ("", *instance.minutes)]
        states += [new for new in dict.fromkeys(reached) if new and new not in states]
        leads_to.append([states.index(new) if new else -1 for new in reached])
    return states, leads_to


def tabulate(instance: Instance) -> Tables:
    staff, days, shifts = list(instance.staff.values()), instance.days, ["", *instance.minutes]
    automata = [automaton(instance, person) for person in staff]
    size = max(len(states) for states, _ in automata)
    next_state = np.full((len(staff), size, len(shifts)), -1)
    working = np.zeros((len(staff), size), bool)
    available = np.ones((len(staff), days, len(shifts)), bool)
    requests = np.zeros(available.shape, int)
    for p, (person, (states, leads_to)) in enumerate(zip(staff, automata, strict=True)):
        next_state[p, : len(states)] = leads_to
        working[p, : len(states)] = [state.working for state in states]
        available[p, list(person.days_off), 1:] = False
        for day, shift, weight in person.on_requests:
            requests[p, day, np.array(shifts) != shift] += weight
        for day, shift, weight in person.off_requests:
            requests[p, day, shifts.index(shift)] += weight
    cover = np.zeros((3, days, len(shifts)), int)
    for (day, shift), numbers in instance.cover.items():
        cover[:, day, shifts.index(shift)] = numbers

    unit = math.gcd(*instance.minutes.values())
    length = np.array([0, *instance.minutes.values()]) // unit
    most_units = np.array([person.most_minutes // unit for person in staff])
    open_days = min(days, 7 * OPEN_WEEKS)
    most_open_units = min(most_units.max(), open_days * length.max())
    totals = (most_open_units + 1 + length.max()) * (OPEN_WEEKS + 2) + LANES
    round_work = open_days * (next_state >= 0).sum() * totals
    weights = np.concatenate([requests.ravel(), cover[2].ravel()])
    if (days + 1) * size * totals > MAX_TABLE:
        raise InputError("too large to plan: shorten the horizon, or round the shifts' minutes")
    return Tables(
        length,
        np.array([math.ceil(person.fewest_minutes / unit) for person in staff]),
        most_units,
        np.array([person.most_weekends for person in staff]),
        np.array([[person.most_shifts.get(shift, days) for shift in shifts] for person in staff]),
        next_state,
        working,
        available,
        requests,
        *cover,
        most_open_units,
        float(weights[weights > 0].mean()) if weights.any() else 1.0,
        int(np.clip(WORK // round_work, 8, 100 * days // open_days)),
        Scratch((days + 1, size, int(totals)), np.float32),
    )
