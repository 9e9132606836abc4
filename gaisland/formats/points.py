"""Point lists in CSV files. The rows can be written back unchanged, in another order."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gaisland.formats.table import Row, Table, cell_of, is_comment, is_numeric, parse_table
from gaisland.formats.text import MAX_POINTS, FilePath, Text, read_text, split_ending

_HEADER_WITHIN = 200  # rows
_NAME_THEM = "name the two to use x and y in a header row"


@dataclass(frozen=True)
class PointList:
    table: Table  # a row per point
    points: np.ndarray

    def reordered(self, order: Sequence[int]) -> "PointList":
        """The file with row `order[k]` in place of row k, as read back from its new text."""
        text, rows = self.table.text, self.table.rows
        lines, (firsts, lasts) = text.lines(), self.table.lines.T.tolist()
        result = lines.copy()
        for first, last, index in zip(firsts, lasts, order, strict=True):
            body, _ = split_ending("".join(lines[firsts[index] - 1 : lasts[index]]))
            _, ending = split_ending(lines[last - 1])
            result[first - 1 : last] = [body + ending, *[""] * (last - first)]
        moved = parse_points(replace(text, content="".join(result)))
        if moved.table.rows != [rows[index] for index in order]:
            raise text.error("would be read differently in another order; add a header row")
        return moved


def read_points(path: FilePath) -> np.ndarray:
    """The points of a CSV file, as an n x 2 array."""
    return parse_points(read_text(path)).points


def parse_points(text: Text) -> PointList:
    table = parse_table(text).where(any)
    header, columns = _header(table)
    if columns:
        width = len(_names(table, table.rows[header]))
        # A row such as `#12,3.5,4.0` is a point with a label.
        table = table[header + 1 :].where(
            lambda row: not is_comment(row) or all(is_numeric(cell_of(row, c)) for c in columns)
        )
    else:
        table = table.where(lambda row: not is_comment(row))
        table = table[table.titles() :]
        width = len(table.rows[0]) if table.rows else 0
    if table.rows and table.rows[-1][0].lower().rstrip(":") in ("total", "totals", "sum"):
        table = table[:-1]
    rows = table.rows
    if not 1 <= len(rows) <= MAX_POINTS:
        raise text.error(f"has {len(rows):,} points; it needs from 1 to {MAX_POINTS:,}")

    for index, row in enumerate(rows):
        # One separator too many would shift the columns: an unquoted comma, say.
        if len(row) > width and any(row[width:]):
            raise table.error(f"has more cells than the {width} of the first row", index)
    if len(rows[-1]) < width and table.lines[-1, 1] == text.line_at(len(text.content)):
        raise table.error(f"is truncated: the row has fewer than {width} cells", -1)
    columns = columns or _unnamed_columns(table)
    cells = [cell_of(row, column) for row in rows for column in columns]
    return PointList(table, table.numbers(cells, per_row=2).reshape(-1, 2))


def _header(table: Table) -> tuple[int, list[int]]:
    """The first row that names the x and y columns, and those; or no columns."""
    for index in range(min(len(table.rows), _HEADER_WITHIN)):
        if columns := _named_columns(table, index):
            return index, columns
    return 0, []


def _names(table: Table, row: Row) -> Row:
    """Between spaces, the `#` that comments a header out is not a column."""
    return row[1:] if table.separator == " " and row[0] == "#" else row


def _named_columns(table: Table, index: int) -> list[int]:
    """The x and y columns, if this row is a header that names them: `X`, `PosX`, `Mid X (mm)`."""
    row = table.rows[index]
    if sum(map(is_numeric, row)) > 1:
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
            raise table.error(
                "latitude and longitude are not distances on a plane; project them to x and y,"
                " or use a TSPLIB file of type GEO",
                index,
            )
        return []
    if len(x) > 1 or len(y) > 1:
        raise table.error(f"several columns could be x or y; {_NAME_THEM}", index)
    return x + y


def _mentions(words: list[str], *spellings: str) -> bool:
    return any(word in spellings for word in words)


def _unnamed_columns(table: Table) -> list[int]:
    """The only two columns of numbers, not counting a first one that numbers the rows."""
    rows, sample = table.rows, table.rows[:_HEADER_WITHIN]
    counts = Counter(
        column for row in sample for column, cell in enumerate(row) if is_numeric(cell)
    )
    columns = [column for column in range(len(rows[0])) if 2 * counts[column] >= len(sample)]
    if len(columns) == 3:
        labels = {cell_of(row, columns[0]) for row in rows}
        if any(labels == set(map(str, range(first, first + len(rows)))) for first in (0, 1)):
            del columns[0]
    if len(columns) != 2:
        cause = f"has {len(columns)} columns of numbers where two are needed"
        raise table.error(f"{cause}; {_NAME_THEM}", 0)
    return columns
