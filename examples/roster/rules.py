"""The rules and the cost in plain Python, sharing nothing with the search that they check."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from instance import Instance

#: Each person's shift on each day; "" is a day off.
Roster = dict[str, list[str]]


def cost(instance: Instance, roster: Roster) -> int:
    total = 0
    for name, person in instance.staff.items():
        row = roster[name]
        total += sum(weight for day, shift, weight in person.on_requests if row[day] != shift)
        total += sum(weight for day, shift, weight in person.off_requests if row[day] == shift)
    present = Counter(slot for row in roster.values() for slot in enumerate(row))
    for slot, (wanted, under, over) in instance.cover.items():
        total += under * max(wanted - present[slot], 0) + over * max(present[slot] - wanted, 0)
    return total


def broken_rules(instance: Instance, roster: Roster) -> list[str]:
    return [
        f"{name} {fault}" for name in instance.staff for fault in _faults(instance, name, roster)
    ]


def _faults(instance: Instance, name: str, roster: Roster) -> Iterator[str]:
    person, row = instance.staff[name], roster[name]
    worked = [day for day, shift in enumerate(row) if shift]
    for day in person.days_off.intersection(worked):
        yield f"works on day {day}, a day off"
    for day, (shift, following) in enumerate(pairwise(row)):
        if shift and following in instance.cannot_follow[shift]:
            yield f"works {following} after {shift} on day {day}"
    for shift, most in person.most_shifts.items():
        if row.count(shift) > most:
            yield f"works {shift} more than {most} times"
    minutes = sum(instance.minutes[row[day]] for day in worked)
    if not person.fewest_minutes <= minutes <= person.most_minutes:
        yield f"works {minutes} minutes, not {person.fewest_minutes} to {person.most_minutes}"
    if len({day // 7 for day in worked if day % 7 >= 5}) > person.most_weekends:
        yield f"works more than {person.most_weekends} weekends"
    for working, group in groupby(range(instance.days), lambda day: bool(row[day])):
        run = list(group)
        inside = run[0] > 0 and run[-1] < instance.days - 1
        if working and len(run) > person.longest_run:
            yield f"works too long from day {run[0]}"
        if inside and len(run) < (person.shortest_run if working else person.shortest_rest):
            yield f"{'works' if working else 'rests'} too briefly from day {run[0]}"
