"""Point lists in CSV files. The rows can be written back unchanged, in another order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile

import numpy as np

from gaisland.formats.table import Row, Table, is_numeric, parse_table
from gaisland.formats.text import MAX_POINTS, FilePath, Text, read_text, split_ending

_HEADER_WITHIN = 200  # rows
_NAME_THEM = "name the two to use x and y in a header row"


@dataclass(frozen=True)
class PointList:
    text: Text
    rows: list[Row]
    points: np.ndarray

    def reordered(self, order: Sequence[int]) -> "PointList":
        """The file with row `order[k]` in place of row k, as read back from its new text."""
        lines = self.text.lines()
        result = lines.copy()
        for place, index in zip(self.rows, order, strict=True):
            row = self.rows[index]
            body, _ = split_ending("".join(lines[row.line - 1 : row.last_line]))
            _, ending = split_ending(lines[place.last_line - 1])
            spare = [""] * (place.last_line - place.line)
            result[place.line - 1 : place.last_line] = [body + ending, *spare]
        moved = parse_points(replace(self.text, content="".join(result)))
        if [row.cells for row in moved.rows] != [self.rows[index].cells for index in order]:
            raise self.text.error("would be read differently in another order; add a header row")
        return moved


def read_points(path: FilePath) -> np.ndarray:
    """The points of a CSV file, as an n x 2 array."""
    return parse_points(read_text(path)).points


def parse_points(text: Text) -> PointList:
    table = parse_table(text)
    rows = [row for row in table.rows if any(row.cells)]
    columns: list[int] = []
    for index, row in enumerate(rows[:_HEADER_WITHIN]):
        if columns := _named_columns(table, row):
            width = len(_names(table, row))
            # A row such as `#12,3.5,4.0` is a point with a label.
            rows = [
                row
                for row in rows[index + 1 :]
                if not row.is_comment() or all(is_numeric(row.cell(c)) for c in columns)
            ]
            break
    else:
        rows = [row for row in rows if not row.is_comment()]
        rows = list(dropwhile(lambda row: not row.has_numbers(), rows))
        width = len(rows[0].cells) if rows else 0
    if rows and rows[-1].cell(0).lower().rstrip(":") in ("total", "totals", "sum"):
        rows.pop()
    if not 1 <= len(rows) <= MAX_POINTS:
        raise text.error(f"has {len(rows):,} points; it needs from 1 to {MAX_POINTS:,}")

    for row in rows:
        # One separator too many would shift the columns: an unquoted comma, say.
        if any(row.cells[width:]):
            raise text.error(f"has more cells than the {width} of the first row", row.line)
    if len(rows[-1].cells) < width and rows[-1].last_line == text.line_at(len(text.content)):
        raise text.error(f"is truncated: the row has fewer than {width} cells", rows[-1].line)
    columns = columns or _unnamed_columns(table, rows)
    cells = [row.cell(column) for row in rows for column in columns]
    values = table.numbers(cells, [row.line for row in rows for _ in columns])
    return PointList(text, rows, values.reshape(-1, 2))


def _names(table: Table, row: Row) -> list[str]:
    """Between spaces, the `#` that comments a header out is not a column."""
    return row.cells[1:] if table.separator == " " and row.cells[0] == "#" else row.cells


def _named_columns(table: Table, row: Row) -> list[int]:
    """The x and y columns, if this row is a header that names them: `X`, `PosX`, `Mid X (mm)`."""
    if sum(map(is_numeric, row.cells)) > 1:
        return []
    words = [
        re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        for name in _names(table, row)
    ]
    found = []
    for axis in "xy":
        spellings = (axis, f"pos{axis}", f"{axis}pos", f"mid{axis}", f"{axis}coord")
        exact = [i for i, name in enumerate(words) if name == [axis]]
        found.append(exact or [i for i, name in enumerate(words) if _mentions(name, *spellings)])
    x, y = found
    if not x or not y or x == y:
        if any(name in (["lat"], ["latitude"]) for name in words):
            raise table.text.error(
                "latitude and longitude are not distances on a plane; project them to x and y,"
                " or use a TSPLIB file of type GEO",
                row.line,
            )
        return []
    if len(x) > 1 or len(y) > 1:
        raise table.text.error(f"several columns could be x or y; {_NAME_THEM}", row.line)
    return x + y


def _mentions(words: list[str], *spellings: str) -> bool:
    return any(word in spellings for word in words)


def _unnamed_columns(table: Table, rows: list[Row]) -> list[int]:
    """The only two columns of numbers, not counting a first one that numbers the rows."""
    sample = rows[:_HEADER_WITHIN]
    columns = [
        column
        for column in range(len(rows[0].cells))
        if 2 * sum(is_numeric(row.cell(column)) for row in sample) >= len(sample)
    ]
    if len(columns) == 3:
        labels = {row.cell(columns[0]) for row in rows}
        if any(labels == set(map(str, range(first, first + len(rows)))) for first in (0, 1)):
            del columns[0]
    if len(columns) != 2:
        cause = f"has {len(columns)} columns of numbers where two are needed"
        raise table.text.error(f"{cause}; {_NAME_THEM}", rows[0].line)
    return columns
