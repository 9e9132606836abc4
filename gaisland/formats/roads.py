"""Distances in a CSV file that has a row for each pair of stops: from, to, value."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaisland.formats.headers import Header, header_at
from gaisland.formats.table import (
    SAMPLE,
    Table,
    cell_of,
    has_numbers,
    is_comment,
    is_numeric,
    is_quantity,
)
from gaisland.formats.text import quote
from gaisland.formats.totals import is_total

MAX_STOPS = 5_000  # Their distances take 200 MB.
NO_ROAD = {"-", "\u2013", "\u2014", "inf", "Inf", "INF", "Infinity", "infinity", "\u221e"}
_ONE_WAY = {
    "yes": True,
    "true": True,
    "1": True,
    "no": False,
    "false": False,
    "0": False,
    "": False,
}


class Distances(NamedTuple):
    #: From the row's stop to the column's. It is infinite where there is no road.
    matrix: np.ndarray
    names: list[str] | None


def composed(name: str) -> str:
    """An accent may be saved with its letter or after it."""
    return unicodedata.normalize("NFC", name)


def lengths(table: Table, cells: Sequence[str], per_row: int) -> np.ndarray:
    """The length in each cell: NaN for an empty one, and infinity for a mark of no road."""
    values = np.fromiter((np.inf if cell in NO_ROAD else cell != "" for cell in cells), float)
    given, values[values == 0] = values == 1, np.nan
    numbers = [cell for cell in cells if cell and cell not in NO_ROAD]
    values[given] = table.numbers(numbers, given.reshape(-1, per_row).sum(axis=1))
    if (negative := values < 0).any():
        cell = int(negative.argmax())
        cause = f"{quote(cells[cell])} is a negative distance; for no road, write inf"
        raise table.error(cause, cell // per_row)
    return values


def completed(listed: np.ndarray, directed: bool = False) -> np.ndarray:
    """Fill in the pairs that are NaN. Roads are two-way, unless `directed` or listed both ways."""
    np.fill_diagonal(listed, np.nan)
    absent = np.isnan(listed)
    matrix = np.fmin(listed, listed.T) if not directed and (absent | absent.T).all() else listed
    matrix[np.isnan(matrix)] = np.inf
    np.fill_diagonal(matrix, 0)
    return matrix


def check_stops(table: Table, count: int) -> None:
    if count > MAX_STOPS:
        raise table.text.error(
            f"has {count:,} stops, and the limit for a table of distances is {MAX_STOPS:,}"
        )


def lists_roads(table: Table, header: Header | None) -> bool:
    return header.names_roads() if header else bool(_columns_of_stops(table))


def roads_in(table: Table, header: Header | None, column: str | None) -> Distances:
    """Stops are numbered as they first appear. `column` chooses among several of values."""
    if header:
        origins, destinations = header.ends()
        ends, labels = [origins[0], destinations[0]], origins + destinations
        table = table[header.row + 1 :]
    else:
        ends = labels = _columns_of_stops(table)
        numeric = table.numeric_columns()
        first = next(i for i, row in enumerate(table.rows) if is_numeric(cell_of(row, numeric[0])))
        above = header_at(table, first - 1)
        if first and len(above.cells) == len(table.rows[first]) and all(above.cells[ends[0] :]):
            stops = {stop for end in ends for stop in table[first:].column(end)}
            header = None if stops.intersection(above.cells) else above
        # A row that names a pair is a road, whatever is wrong with its value.
        while first and not header and all(cell_of(table.rows[first - 1], end) for end in ends):
            first -= 1
        table = table[first:]
    table = table.without_comments(
        lambda row: any(map(is_quantity, row)) and all(cell_of(row, end) for end in ends)
    )
    table = table.where(lambda row: bool(cell_of(row, ends[1])) or not is_total(row[0]))
    if not table.rows:
        raise table.text.error("has no rows of distances")
    table.check_width(len(header.cells if header else table.rows[0]))
    if (one_way := header.one_way() if header else None) is not None:
        labels = [*labels, one_way]
    cells = table.column(_value_column(table, header, labels, column))

    numbers: dict[str, int] = {}
    stops_in_turn = (composed(cell_of(row, end)) for row in table.rows for end in ends)
    pairs = np.array([numbers.setdefault(stop, len(numbers)) for stop in stops_in_turn])
    if "" in numbers:
        raise table.error("a stop's name is missing", int((pairs == numbers[""]).argmax()) // 2)
    check_stops(table, len(numbers))
    a, b = pairs.reshape(-1, 2).T
    cells = [cell if moves else "-" for cell, moves in zip(cells, (a != b).tolist(), strict=True)]
    if "" in cells:
        raise table.error("a distance is missing; for no road, write inf", cells.index(""))
    values = lengths(table, cells, 1)
    listed = np.full((len(numbers), len(numbers)), np.nan)
    listed[a, b] = values
    if (differs := listed[a, b] != values).any():
        i, names = int(differs.argmax()), list(numbers)
        cause = f"{quote(names[a[i]])} to {quote(names[b[i]])} is {values[i]:g} here"
        raise table.error(f"{cause}, but {listed[a[i], b[i]]:g} in another row", i)
    _check_spellings(table, list(numbers), pairs, listed)
    if one_way is not None:
        back = ~_are_one_way(table, one_way) & np.isnan(listed[b, a])
        listed[b[back], a[back]] = values[back]
    return Distances(completed(listed, directed=one_way is not None), list(numbers))


def _are_one_way(table: Table, column: int) -> np.ndarray:
    answers = [_ONE_WAY.get(cell.lower()) for cell in table.column(column)]
    if None in answers:
        row = answers.index(None)
        cell = quote(table.rows[row][column])
        raise table.error(f"{cell} should be yes for a one-way road, or no", row)
    return np.array(answers)


def _check_spellings(table: Table, names: list[str], pairs: np.ndarray, listed: np.ndarray) -> None:
    """A stop that is spelled in two ways would be visited twice. Two stops may have a road."""
    first: dict[str, int] = {}
    for stop, name in enumerate(names):
        gist = re.sub(r"\s+|\.0*$", "", unicodedata.normalize("NFKC", name).casefold())
        other = first.setdefault(gist, stop)
        apart = np.isnan(listed[stop, other]) and np.isnan(listed[other, stop])
        if other != stop and apart and len(name + names[other]) > 2:
            cause = f"{quote(name)} may be the stop {quote(names[other])}; spell them alike"
            raise table.error(
                f"{cause}, or list a road between them", (pairs == stop).argmax() // 2
            )


def _columns_of_stops(table: Table) -> list[int]:
    """Two columns of text that name the same stops, whatever they are called; or none."""
    numeric = table.numeric_columns()
    rows = [row for row in table.rows[:SAMPLE] if has_numbers(row) and not is_comment(row)]
    columns = [i for i, cell in enumerate(rows[-1] if rows else ()) if cell and i not in numeric]
    if len(columns) < 2 or not numeric:
        return []
    first, second = (table.column(column) for column in columns[:2])
    origins = set(first)
    destinations = {b for a, b in zip(first, second, strict=True) if a != b and b}
    # Points may have a second label too, such as their depot, but each is listed once.
    repeated = len(numeric) == 1 or len(origins) < len(first)
    shared = len(origins & destinations)
    return columns[:2] if repeated and shared and 4 * shared >= len(destinations) else []


def _value_column(
    table: Table, header: Header | None, labels: list[int], column: str | None
) -> int:
    sample = table[:SAMPLE]
    columns = [
        i
        for i in range(len(header.cells if header else table.rows[0]))
        if i not in labels and (not header or header.cells[i])  # The index of pandas has no name.
        if any(map(is_quantity, sample.column(i)))
    ]
    if not columns:
        raise table.error("has no column of numbers beside the stops", 0)
    if len(columns) == 1 and column is None:
        return columns[0]
    if not header:
        raise table.error("needs a header row that names its columns: from, to, ...", 0)
    names = {i: header.cells[i] for i in columns}
    chosen = [i for i, name in names.items() if name == column] or [
        i for i, name in names.items() if name.casefold() == str(column).strip().casefold()
    ]
    if column is not None and len(chosen) == 1:
        return chosen[0]
    cause = "several columns of values" if column is None else f"no one column {quote(column)}"
    listing = ", ".join(map(quote, list(names.values())[:20]))
    raise table.text.error(f"has {cause}; set the problem's column to one of {listing}")
