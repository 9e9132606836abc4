"""Delimited text as spreadsheets save it: any usual separator, and either decimal mark."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice, repeat
from typing import Any

import numpy as np

from gaisland.formats.text import LARGEST_NUMBER, Text, not_a_number, quote
from islands.core.errors import InputError

MAX_COLUMNS = 16_384  # A spreadsheet has no more.
SAMPLE = 200  # So many rows, and cells of each, show how a table is laid out.
UNITS = "mm|cm|m|km|mil|in|ft|mi|min|°"
_SEPARATORS = ",;\t| "

_UNIT = re.compile(rf"(?<![^\W\d])(?:{UNITS})$")
# This matches whatever is meant as a number, so that a row with a bad one is not taken for a title.
_NUMERIC = re.compile(
    r"[-+\u2212]?(?:[.,]?[0-9][0-9.,'\u00a0\u202f]*(?:e[-+]?[0-9]+)?|nan|inf|infinity)"
    r"|#(?:N/A|[A-Z/0]+[!?])",
    re.IGNORECASE,
)
_GROUP_MARKS = {".": ",'\u00a0\u202f", ",": ".'\u00a0\u202f"}
_NUMBER = {
    point: rf"[-+\u2212]?(?:(?:[0-9]++|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+)"
    rf"(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for point, marks in _GROUP_MARKS.items()
}
_ANY_NUMBER = re.compile(rf"(?:{'|'.join(_NUMBER.values())})(?:\s?(?:{UNITS}))?")
# Cells are read all at once, joined by NULs, which no text holds.
_BAD_CELL = {point: re.compile(rf"\0(?!{number}\0)") for point, number in _NUMBER.items()}
_TO_NUMPY = {
    point: str.maketrans(point + "\u2212\0", ".- ", marks) for point, marks in _GROUP_MARKS.items()
}
_NAME = re.compile(r"[\W_]*+[^\W\d_]")
_NUMBERED = re.compile("#[0-9]")

Row = tuple[str, ...]


def is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


def is_quantity(cell: str) -> bool:
    """Whether it is a number, perhaps with a unit. In a title or a label, `5mm` is only text."""
    return is_numeric(cell) or _ANY_NUMBER.fullmatch(cell) is not None


def has_numbers(row: Row) -> bool:
    return any(map(is_numeric, row))


def is_name(cell: str) -> bool:
    """Whether a cell could head a column: `east` could, but `12x` is a mistyped number."""
    return _NAME.match(cell) is not None and not is_numeric(cell)


def is_comment(row: Row) -> bool:
    return row[0][:1] == "#" and not is_numeric(row[0])


def cell_of(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def has_numbers_in(row: Row, columns: list[int]) -> bool:
    return all(is_quantity(cell_of(row, column)) for column in columns)


def filled_width(row: Row) -> int:
    """How many cells a row has, up to its last that is not empty."""
    return next(width for width in range(len(row), 0, -1) if row[width - 1])


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether these are the whole numbers from 0 or from 1, in any order."""
    distinct = set(cells)
    return any(distinct == set(map(str, range(first, first + len(cells)))) for first in (0, 1))


@dataclass(frozen=True)
class Table:
    text: Text
    separator: str
    rows: list[Row]
    #: Each row's first and last line, from 1. They differ where a quoted cell holds a line break.
    lines: np.ndarray

    def __getitem__(self, part: slice) -> "Table":
        return replace(self, rows=self.rows[part], lines=self.lines[part])

    def where(self, keep: Callable[[Row], bool]) -> "Table":
        return self.only(np.fromiter(map(keep, self.rows), bool, len(self.rows)))

    def only(self, kept: np.ndarray) -> "Table":
        if kept.all():
            return self
        return replace(self, rows=list(compress(self.rows, kept.tolist())), lines=self.lines[kept])

    def column(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def numeric_columns(self, is_number: Callable[[str], bool] = is_numeric) -> list[int]:
        """The columns that hold a number in at least half of the first rows that have any."""
        sample = [row for row in self.rows[:SAMPLE] if any(map(is_number, row))]
        counts = Counter(i for row in sample for i, cell in enumerate(row) if is_number(cell))
        return sorted(column for column, count in counts.items() if 2 * count >= len(sample))

    def without_comments(self, is_data: Callable[[Row], bool]) -> "Table":
        """Drop the rows that start with `#`, except where that is part of a label, as in `#12`."""
        kept = np.ones(len(self.rows), bool)
        marked = [i for i, row in enumerate(self.rows) if row[0][:1] == "#" and is_comment(row)]
        kept[marked] = False
        # Among rows that are labelled 11 and 13, `#12` has been switched off.
        numbered = len(marked) < len(kept) and self.rows[kept.argmax()][0].isdigit()
        for index in marked:
            row = self.rows[index]
            if row[0] == "#" or not is_data(row):
                continue
            kept[index] = True
            if len(marked) == len(kept) or (_NUMBERED.match(row[0]) and not numbered):
                continue
            if not self._starts_with_quote(index):
                raise self.error(
                    f"{quote(row[0])} may start a comment or be a label; delete the line, or put"
                    " the label in double quotes",
                    index,
                )
        return self.only(kept)

    def _starts_with_quote(self, row: int) -> bool:
        return self._source[self.lines[row, 0] - 1].lstrip()[:1] == '"'

    @functools.cached_property
    def _source(self) -> list[str]:
        return self.text.lines()

    def check_width(self, width: int) -> None:
        """Refuse a row with cells beyond `width`, and a last row that breaks off before it."""
        for index, row in enumerate(self.rows):
            # One separator too many would shift the columns: an unquoted comma, say.
            if len(row) > width and any(row[width:]):
                raise self.error(f"has more cells than the {width} of the first row", index)
        ends_file = self.lines[-1, 1] == self.text.line_at(len(self.text.content))
        if len(self.rows[-1]) < width and ends_file:
            raise self.error(f"is truncated: the row has fewer than {width} cells", -1)

    def titles(self) -> int:
        """How many rows lie above the first that has a number."""
        return next((i for i, row in enumerate(self.rows) if has_numbers(row)), len(self.rows))

    def error(self, cause: str, row: int) -> InputError:
        return self.text.error(cause, int(self.lines[row, 0]))

    def numbers(
        self, cells: Sequence[str], per_row: int | np.ndarray, degrees: bool = False
    ) -> np.ndarray:
        """The values of some cells of each row, under the one decimal mark that all allow.

        A unit is dropped if every cell has it. Only `degrees` may have a degree sign, and they
        have no thousands to group.
        """
        unit, bare = _unit(cells[0]) if cells else "", cells
        if unit and (unit == "°") == degrees:
            bare = [cell[: -len(unit)].rstrip() if cell.endswith(unit) else "" for cell in cells]
        joined = "\0".join(["", *bare, ""])
        commas = self.separator == ";" or "," in joined
        readings = {point: _read(joined, point) for point in (".," if commas else ".")}
        whole = [point for point, values in readings.items() if len(values) == len(cells)]
        if len(whole) == 1 or (whole and np.array_equal(readings["."], readings[","])):
            return readings[whole[0]]
        if whole:
            differs = readings["."] != readings[","]
            bad = int(differs.argmax())
            mark = "," if "," in cells[bad] else "."
            if degrees or self._marks_decimals(mark, np.abs(readings[mark][~differs])):
                return readings[mark]
            cause = (
                f"the {mark!r} in {quote(cells[bad])} may mark decimals or thousands; save the"
                " numbers without thousands marks, or with a fourth decimal"
            )
        else:
            bad = max(map(len, readings.values()))
            cause = not_a_number(cells[bad])
            if any(len(_read(f"\0{bare[bad]}\0", point)) for point in ".,"):
                cause = f"{quote(cells[bad])} has another decimal mark than the numbers before it"
            elif _ANY_NUMBER.fullmatch(cells[bad]) and _unit(cells[bad]) != unit:
                cause = f"{quote(cells[bad])} is not in the unit of {quote(cells[0])}"
            elif degrees and re.search("[0-9].*[NSEW]$|^[NSEW].*[0-9]|°", cells[bad]):
                cause += "; write decimal degrees, with a minus sign for south and west"
            elif "°" in cells[bad]:
                cause += "; name columns of degrees latitude and longitude, in a header row"
        index = np.arange(len(self.rows)).repeat(per_row)[bad]
        raise self.error(cause + self.if_a_note(index), index)

    def if_a_note(self, index: int) -> str:
        """What to add to an error about a row, if it could be a footnote."""
        first, *others = self.rows[index]
        if any(others) or not is_name(first):
            return ""
        return f"; if {quote(first)} is a note, start it with #"

    def _marks_decimals(self, mark: str, unmarked: np.ndarray) -> bool:
        """Judge a mark that always has three digits after it, by the numbers that lack it."""
        if mark == self.separator:
            return False
        # Semicolons go with decimal commas, but 950 beside 1,250 looks like thousands.
        return not unmarked.size or (mark + self.separator == ",;" and unmarked.max() < 100)


def parse_table(text: Text) -> Table:
    """The rows without empty lines, but with rows of empty cells."""
    lines = text.lines()
    separator = max(_SEPARATORS, key=lambda separator: _fit(lines, separator))
    reader, rows, ends = _reader(lines, separator, strict=True), [], [0]
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise text.error(f"has over {MAX_COLUMNS:,} cells, the limit", ends[-1] + 1)
            rows.append(tuple(map(str.strip, cells)))
            ends.append(reader.line_num)
    except csv.Error as error:
        raise text.error(f"is truncated or has a stray quote ({error})", ends[-1] + 1) from None
    edges = np.array(ends)
    table = Table(text, separator, rows, np.column_stack([edges[:-1] + 1, edges[1:]]))
    return table.where(_is_row)


def _reader(lines: list[str], separator: str, *, strict: bool) -> Any:
    # Spaces at the end of a line would make a cell, or spoil a closing quote.
    trimmed = (line + "\n" for line in map(str.rstrip, lines, repeat(" \r\n")))
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict)


def _is_row(row: Row) -> bool:
    return len(row) > 1 or any(row)


def _fit(lines: list[str], separator: str) -> tuple[int, int, int]:
    """How well a separator splits the first rows: rows of data, digits in those, then cells."""
    if separator == " " and _has_comma_header(lines):
        return 0, 0, 0
    reader = _reader(lines, separator, strict=False)
    rows = filter(_is_row, (tuple(map(str.strip, cells[:SAMPLE])) for cells in reader))
    others = set(_SEPARATORS) - {separator, " "}
    clean = digits = cells = 0
    try:
        for row in islice(rows, SAMPLE):
            numbers = [cell for cell in row if cell[-1:] != "," and _ANY_NUMBER.fullmatch(cell)]
            if len(numbers) > 1 or (numbers and len(row) > 2):
                words = "".join(cell for cell in row if cell not in numbers)
                # A title has spaces too, and so has a label in a row with another separator.
                clean += separator not in ", " or others.isdisjoint(words)
                digits += sum(map(str.isdigit, "".join(numbers)))
            if len(row) > 1 and (numbers or not any(map(str.isalpha, "".join(row)))):
                cells += len(row)
    except csv.Error:
        return 0, 0, 0
    return clean, digits, cells


def _has_comma_header(lines: list[str]) -> bool:
    """Under `lat,lon`, the spaces in `59 54 N,10 45 E` separate no cells."""
    first, second, *_ = *lines[:2], ""
    alike = any(0 < first.count(mark) == second.count(mark) for mark in ",;")
    return alike and is_name(first) and len(first.split()) == 1


def _unit(cell: str) -> str:
    return match[0] if (match := _UNIT.search(cell)) else ""


def _read(joined: str, point: str) -> np.ndarray:
    """The values of the cells up to the first that is not a number with this decimal mark."""
    bad = _BAD_CELL[point].search(joined)
    assert bad  # The last NUL always matches.
    values = np.fromstring(joined[1 : bad.start()].translate(_TO_NUMPY[point]), sep=" ")
    return values[: np.argmax(np.append(np.abs(values) > LARGEST_NUMBER, True))]
