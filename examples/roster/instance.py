"""Read a rostering instance in the format of Curtois and Qu (schedulingbenchmarks.org)."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gaisland import InputError

MAX_DAYS = 1000
#: In the order in which they are read, with the fields of a row.
SECTIONS = {
    "HORIZON": "days",
    "SHIFTS": "id, minutes, shifts that cannot follow",
    "STAFF": "id, most of each shift, most minutes, fewest minutes, longest run, shortest run, "
    "shortest rest, most weekends",
    "DAYS_OFF": "person, day",
    "SHIFT_ON_REQUESTS": "person, day, shift, weight",
    "SHIFT_OFF_REQUESTS": "person, day, shift, weight",
    "COVER": "day, shift, people wanted, weight under, weight over",
}
REQUIRED = ("HORIZON", "SHIFTS", "STAFF", "COVER")


@dataclass
class Person:
    most_shifts: dict[str, int]  # a shift that is left out has no limit
    most_minutes: int
    fewest_minutes: int
    longest_run: int
    shortest_run: int
    shortest_rest: int
    most_weekends: int
    days_off: set[int] = field(default_factory=set)
    on_requests: list[tuple[int, str, int]] = field(default_factory=list)  # day, shift, weight
    off_requests: list[tuple[int, str, int]] = field(default_factory=list)


@dataclass
class Instance:
    days: int = 0  # day 0 is a Monday
    minutes: dict[str, int] = field(default_factory=dict)  # of each shift
    cannot_follow: dict[str, frozenset[str]] = field(default_factory=dict)
    staff: dict[str, Person] = field(default_factory=dict)
    #: (day, shift) -> people wanted, weight per person short, weight per person over
    cover: dict[tuple[int, str], tuple[int, int, int]] = field(default_factory=dict)


def read_instance(path: str | Path) -> Instance:
    try:
        lines = Path(path).read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 text: {error}") from None
    instance, rows = Instance(), list(_rows(path, lines))
    for section, form in SECTIONS.items():
        found = [(number, fields) for name, number, fields in rows if name == section]
        if section in REQUIRED and not found:
            raise InputError(f"{path}: SECTION_{section} is missing or empty")
        shifts = {fields[0] for _, fields in found} if section == "SHIFTS" else instance.minutes
        for number, fields in found:
            try:
                _add(instance, section, fields, set(shifts), form)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    return instance


def _rows(path: str | Path, lines: list[str]) -> Iterator[tuple[str, int, list[str]]]:
    """Yield the section, line number and fields of each row. Text above the first is a title."""
    section = None
    for number, line in enumerate(lines, 1):
        row = line.partition("#")[0].strip(' \t,;"')
        if row.upper().startswith("SECTION_"):
            section = row.upper().removeprefix("SECTION_")
            if section not in SECTIONS:
                known = ", ".join(SECTIONS)
                raise InputError(f"{path}, line {number}: SECTION_ is followed by one of {known}")
        elif row and section:
            yield section, number, [part.strip().strip('"') for part in re.split("[,;\t]", row)]


def _add(instance: Instance, section: str, fields: list[str], shifts: set[str], form: str) -> None:
    def day_of(text: str) -> int:
        return _number(text, "a day", 0, instance.days - 1)

    match section, fields:
        case "HORIZON", [days] if not instance.days:
            instance.days = _number(days, "the horizon", 1, MAX_DAYS)
        case "SHIFTS", [shift, minutes, *banned] if len(banned) <= 1:
            _new(shift, instance.minutes, "shift")
            instance.minutes[shift] = _number(minutes, "a shift's minutes", 1, 24 * 60)
            followers = (_known(name, shifts, "shift") for name in _parts("".join(banned)))
            instance.cannot_follow[shift] = frozenset(followers)
        case "STAFF", [name, limits, *numbers] if len(numbers) == 6:
            _new(name, instance.staff, "person")
            pairs = (part.partition("=") for part in _parts(limits))
            most = {_known(s.strip(), shifts, "shift"): _number(n, "a limit") for s, _, n in pairs}
            person = instance.staff[name] = Person(most, *(_number(n, "a limit") for n in numbers))
            if person.fewest_minutes > person.most_minutes:
                raise ValueError("the most minutes come first, and then the fewest")
        case "DAYS_OFF", [name, *days]:
            instance.staff[_known(name, instance.staff, "person")].days_off.update(
                map(day_of, days)
            )
        case "SHIFT_ON_REQUESTS" | "SHIFT_OFF_REQUESTS", [name, day, shift, weight]:
            person = instance.staff[_known(name, instance.staff, "person")]
            requests = person.on_requests if "_ON_" in section else person.off_requests
            requests.append((day_of(day), _known(shift, shifts, "shift"), _number(weight)))
        case "COVER", [day, shift, wanted, under, over]:
            slot = day_of(day), _known(shift, shifts, "shift")
            _new(slot, instance.cover, "the cover of")
            instance.cover[slot] = _number(wanted, "the cover"), _number(under), _number(over)
        case _:
            only = "the only row" if section == "HORIZON" else "a row"
            raise ValueError(f"{only} of SECTION_{section} should hold: {form}")


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split("|") if part.strip()]


def _number(text: str, what: str = "a weight", low: int = 0, high: int = 10**7) -> int:
    if not re.fullmatch(r"\s*[+-]?\d{1,18}(\.0*)?", text) or not low <= float(text) <= high:
        raise ValueError(f"{what} should be a whole number from {low} to {high}, not {text!r:.40}")
    return int(float(text))


def _known(name: str, names: Container[str], what: str) -> str:
    if name not in names:
        raise ValueError(f"there is no {what} {name!r:.40}")
    return name


def _new(key: object, seen: Container[object], what: str) -> None:
    if key in seen:
        raise ValueError(f"{what} {key!r:.40} is given twice")
