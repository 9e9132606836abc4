"""Delimited text as spreadsheets save it: any usual separator, and either decimal mark."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from gaisland.formats.text import LARGEST_NUMBER, Text, not_a_number, quote

_SEPARATORS = ",;\t| "
_SAMPLE_ROWS = 200

# Anything meant as a number, so that a row with a bad one is reported and not taken for a title.
_NUMERIC = re.compile(
    r"[-+\u2212]?(?:[.,]?[0-9][0-9.,'\u00a0\u202f]*(?:e[-+]?[0-9]+)?|nan|inf|infinity)"
    r"|#(?:N/A|[A-Z/0]+[!?])",
    re.IGNORECASE,
)
_GROUP_MARKS = {".": ",'\u00a0\u202f", ",": ".'\u00a0\u202f"}
_NUMBER = {
    point: re.compile(
        rf"[-+\u2212]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+)(?:[{point}][0-9]*)?"
        rf"|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for point, marks in _GROUP_MARKS.items()
}
_TO_PYTHON = {
    point: str.maketrans(point + "\u2212", ".-", marks) for point, marks in _GROUP_MARKS.items()
}


class Row(NamedTuple):
    cells: list[str]
    line: int  # its first line, counting from 1
    last_line: int  # a later one where a quoted cell holds a line break

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def has_numbers(self) -> bool:
        return any(map(is_numeric, self.cells))

    def is_comment(self) -> bool:
        return self.cell(0).startswith("#") and not is_numeric(self.cell(0))


def is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


@dataclass(frozen=True)
class Table:
    text: Text
    separator: str
    rows: list[Row]  # without empty lines, but with rows of empty cells

    def numbers(self, cells: Sequence[str], lines: Sequence[int]) -> np.ndarray:
        """The cells' values, under the one decimal mark that they all allow."""
        commas = self.separator == ";" or any("," in cell for cell in cells)
        readings = {point: _read(cells, point) for point in (".," if commas else ".")}
        whole = [point for point, values in readings.items() if len(values) == len(cells)]
        if not whole:
            bad = max(map(len, readings.values()))
            if any(_read([cells[bad]], point) for point in ".,"):
                cause = f"{quote(cells[bad])} has another decimal mark than the numbers before it"
                raise self.text.error(cause, lines[bad])
            raise self.text.error(not_a_number(cells[bad]), lines[bad])
        if len(whole) == 1 or readings["."] == readings[","]:
            return np.array(readings[whole[0]])
        # Every mark has three digits after it. Semicolons go with decimal commas, and a mark that
        # is in every number is not there to group thousands.
        doubtful = next(i for i, value in enumerate(readings["."]) if value != readings[","][i])
        mark = "," if "," in cells[doubtful] else "."
        if mark + self.separator == ",;" or (
            mark != self.separator and all(mark in cell for cell in cells)
        ):
            return np.array(readings[mark])
        raise self.text.error(
            f"the {mark!r} in {quote(cells[doubtful])} may mark decimals or thousands; save the"
            " numbers without thousands marks, or with a fourth decimal",
            lines[doubtful],
        )


def parse_table(text: Text) -> Table:
    lines = text.lines()
    separator = max(_SEPARATORS, key=lambda separator: _fit(lines, separator))
    rows: list[Row] = []
    try:
        rows.extend(_rows(lines, separator, strict=True))
    except csv.Error as error:
        line = rows[-1].last_line + 1 if rows else 1
        raise text.error(f"is truncated or has a stray quote ({error})", line) from None
    return Table(text, separator, rows)


def _rows(lines: list[str], separator: str, *, strict: bool) -> Iterator[Row]:
    # Spaces at the end of a line would make a cell, or spoil a closing quote.
    trimmed = (line.rstrip(" \r\n") + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    for cells in reader:
        if len(cells) > 1 or (cells and cells[0].strip()):
            yield Row([cell.strip() for cell in cells], line, reader.line_num)
        line = reader.line_num + 1


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How well a separator splits the first rows: digits in rows of several numbers, then cells."""
    try:
        rows = list(islice(_rows(lines, separator, strict=False), _SAMPLE_ROWS))
    except csv.Error:
        return 0, 0
    digits = cells = 0
    for row in rows:
        sample = row.cells[:_SAMPLE_ROWS]
        numbers = [c for c in sample if c[-1:] != "," and (_read([c], ".") or _read([c], ","))]
        if len(numbers) > 1:
            digits += sum(map(str.isdigit, "".join(numbers)))
        if len(sample) > 1 and (numbers or not any(map(str.isalpha, "".join(sample)))):
            cells += len(sample)
    return digits, cells


def _read(cells: Sequence[str], point: str) -> list[float]:
    """The values of the cells up to the first that is not a number with this decimal mark."""
    values = []
    for cell in cells:
        if not _NUMBER[point].fullmatch(cell):
            break
        if abs(value := float(cell.translate(_TO_PYTHON[point]))) > LARGEST_NUMBER:
            break
        values.append(value)
    return values
