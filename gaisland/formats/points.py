"""Point lists in CSV files. The rows can be written back unchanged, in another order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gaisland.formats.headers import NAME_THEM, Header, find_header, header_at, is_pair
from gaisland.formats.roads import lists_roads
from gaisland.formats.table import (
    SAMPLE,
    UNITS,
    Row,
    Table,
    cell_of,
    counts_rows,
    has_numbers_in,
    is_comment,
    is_name,
    is_numeric,
    is_quantity,
    parse_table,
)
from gaisland.formats.text import MAX_POINTS, FilePath, Text, quote, read_text, split_ending
from gaisland.formats.totals import values_without_totals

_AS_A_TOUR = "to order its stops, run a config with problem: {type: tsp, file: ...}"
_UNIT_NAME = re.compile(rf"[(\[]?(?:{UNITS}|inch|deg|degrees)[)\]]?")


@dataclass(frozen=True)
class PointList:
    table: Table  # It has a row for each point.
    points: np.ndarray
    degrees: bool  # The points are latitude and longitude, rather than x and y.
    header: Header | None
    columns: list[int]

    def names(self) -> list[str] | None:
        """The column that is called a name; else the first of text; else an id."""
        words = self.header.words if self.header else [[]] * len(self.table.rows[0])
        others = [i for i in range(len(words)) if i not in self.columns]
        numeric, first = self.table.numeric_columns(), self.table.rows[0]
        found = (
            [i for i in others if "name" in words[i]]
            or [i for i in others if i not in numeric and cell_of(first, i)]
            or [i for i in others if {"id", "stop", "node"}.intersection(words[i])]
        )
        return next(filter(any, map(self.table.column, found)), None)

    def check_flat(self) -> None:
        """Refuse points that differ in height, since their distances would be wrong."""
        if self.header is None or self.degrees:
            return
        for column in self.header.axis("z"):
            table = self.table.only(np.fromiter(map(is_quantity, self.table.column(column)), bool))
            heights = table.numbers(table.column(column), 1)
            if (differs := heights != heights[:1]).any():
                raise table.error(
                    f"the points differ in {quote(self.header.cells[column])}, but a tour is on a"
                    " plane; give their distances as a table, or rename the column to ignore it",
                    int(differs.argmax()),
                )

    def reordered(self, order: Sequence[int]) -> "PointList":
        """The file with row `order[k]` in place of row k, checked against its new text."""
        text, rows = self.table.text, self.table.rows
        lines, (firsts, lasts) = text.lines(), self.table.lines.T.tolist()
        result = lines.copy()
        for first, last, index in zip(firsts, lasts, order, strict=True):
            body, _ = split_ending("".join(lines[firsts[index] - 1 : lasts[index]]))
            _, ending = split_ending(lines[last - 1])
            result[first - 1 : last] = [body + ending, *[""] * (last - first)]
        moved = parse_table(replace(text, content="".join(result))).where(any)
        # The rows are known to be points, so they are not judged again in their new order.
        spans = np.subtract(lasts, firsts)
        moved = moved.only(np.isin(moved.lines[:, 1], lasts + np.cumsum(spans[order] - spans)))
        if moved.rows != [rows[index] for index in order]:
            raise text.error("would be read differently in another order; add a header row")
        return replace(self, table=moved, points=self.points[order])


def read_points(path: FilePath) -> np.ndarray:
    """The points on a plane that a CSV file lists, as an n x 2 array."""
    listed = parse_points(read_text(path))
    listed.check_flat()
    return listed.points


def parse_points(text: Text) -> PointList:
    """Points as seen from above, where any z is a depth. What only a tour can use is refused."""
    table = parse_table(text).where(any)
    header = find_header(table)
    if lists_roads(table, header):
        raise text.error(f"lists distances between pairs of stops, not points; {_AS_A_TOUR}")
    listed = points_in(table, header)
    if listed.degrees:
        assert header is not None
        raise table.error(f"latitude and longitude are not on a plane; {_AS_A_TOUR}", header.row)
    return listed


def points_in(
    table: Table, header: Header | None, degrees: bool = False, advice: str = ""
) -> PointList:
    """Read the points under `header`, if one names them. Take them as `degrees` if possible.

    `advice` is added to the error for a table that does not look like points at all.
    """
    if header:
        columns, degrees = _named_columns(table, header, degrees)
        _check_above(table[: header.row], header, columns)
        table = _rows_under(table, header, columns)
    else:
        table, header, columns = _unnamed_columns(table, advice)
    if not 1 <= len(table.rows) <= MAX_POINTS:
        cause = f"has {len(table.rows):,} points; it needs from 1 to {MAX_POINTS:,}"
        raise table.text.error(cause)
    table.check_width(len(header.cells if header else table.rows[0]))
    table, points = values_without_totals(table, columns, degrees)
    if degrees:
        _check_degrees(table, points)
    return PointList(table, points, degrees, header, columns)


def _rows_under(table: Table, header: Header, columns: list[int]) -> Table:
    """The rows below a header, without comments, a row of units or repeats of the header."""
    table = table[header.row + 1 :].without_comments(lambda row: has_numbers_in(row, columns))
    if table.rows and all(_UNIT_NAME.fullmatch(cell_of(table.rows[0], i)) for i in columns):
        table = table[1:]
    # Between spaces, `Cust No.` is two cells, which would shift the names after it.
    widest = max(map(len, table.rows[:SAMPLE]), default=len(header.cells))
    if table.separator == " " and widest < len(header.cells) and max(columns) > 1:
        raise table.error(
            f"has {widest} cells under a header of {len(header.cells)} words; give each column a"
            " name of one word, or separate the cells with commas",
            0,
        )
    return table.where(header.cells.__ne__)


def _named_columns(table: Table, header: Header, degrees: bool) -> tuple[list[int], bool]:
    """The columns x and y, or latitude and longitude, and whether they are the latter."""
    (x, y), (latitude, longitude) = header.plane(), header.degrees()
    if is_pair(latitude, longitude) and not degrees:
        # Maps export the degrees twice, or head them `x (lon)`.
        sample = table[header.row + 1 : header.row + SAMPLE]
        degrees = not is_pair(x, y) or sample.column(latitude[0]) in map(sample.column, x + y)
    if degrees and not is_pair(latitude, longitude):
        cause = "x may be latitude or longitude; name the columns latitude and longitude"
        raise table.error(cause, header.row)
    first, second = (latitude, longitude) if degrees else (x, y)
    if len(first) > 1 or len(second) > 1:
        names = ", ".join(quote(header.cells[i]) for i in sorted({*first, *second})[:8])
        raise table.error(f"several columns could be coordinates: {names}; {NAME_THEM}", header.row)
    return first + second, degrees


def _check_above(titles: Table, header: Header, columns: list[int]) -> None:
    """Sorting a sheet can leave its header among the points."""
    for index, row in enumerate(titles.rows):
        if len(row) == len(header.cells) and has_numbers_in(row, columns) and not is_comment(row):
            raise titles.error("is a point above the header; move it down, or delete it", index)


def _unnamed_columns(table: Table, advice: str) -> tuple[Table, Header | None, list[int]]:
    """The rows of points, any header, and the only two columns of numbers besides a count."""
    uncommented = table[:SAMPLE].where(lambda row: not is_comment(row))
    columns = uncommented.numeric_columns() or table.numeric_columns()
    if len(columns) < 2:
        columns = uncommented.numeric_columns(is_quantity) or columns
    if not columns:
        raise table.text.error(f"has no rows of numbers{advice}")
    header = None
    first = next((i for i, row in enumerate(table.rows) if has_numbers_in(row, columns)), 0)
    width = len(table.rows[first])
    for index in reversed(range(first)):
        above = header_at(table, index)
        if _is_header(above.cells, columns) and not (is_comment(above.cells) and columns[0]):
            header, table, width = above, table[index + 1 :], len(above.cells)
            break
    else:
        # Among labelled points, a label alone is a point that lacks its place.
        titles = [_is_title(row, columns, width) for row in table.rows[:first]]
        apart = np.flatnonzero(np.diff(table.lines[: first + 1, 0]) > 1)
        for index in range(apart[-1] + 1 if len(apart) else 0):
            titles[index] |= not any(is_quantity(cell_of(table.rows[index], c)) for c in columns)
        table = table[[*titles, False].index(False) :]
    table = table.without_comments(lambda row: len(row) == width and has_numbers_in(row, columns))

    if not table.rows:
        raise table.text.error(f"has no rows of numbers{advice}")
    if header and header.mentions_degrees():
        raise table.error(f"has only one of latitude and longitude; {NAME_THEM}", 0)
    if not header and table.rows[0] in (("0", "1"), ("", "0", "1")) and table.separator != " ":
        if table.rows[0][0]:
            raise table.error(
                "may be a point, or the column numbers that pandas writes; put x,y above it if it"
                " is a point, or else in its place",
                0,
            )
        table = table[1:]
    if len(columns) == 3 and counts_rows(table.column(columns[0])):
        del columns[0]
    if len(columns) != 2:
        cause = f"has {len(columns)} columns of numbers where two are needed"
        raise table.error(f"{cause}; {NAME_THEM}{advice}", 0)
    return table, header, columns


def _is_header(row: Row, columns: list[int]) -> bool:
    """Whether it has different names over the columns. One that counts the rows needs none."""
    names = [cell_of(row, column) for column in columns[-2:]]
    return all(map(is_name, names)) and len(set(names)) == len(names)


def _is_title(row: Row, columns: list[int], width: int) -> bool:
    if is_comment(row):
        return True
    if columns[0] and len(row) == width:
        return False
    return all(is_name(cell) or not cell for cell in row[:1]) and not any(map(is_numeric, row))


def _check_degrees(table: Table, points: np.ndarray) -> None:
    for name, values, limit in zip(("latitude", "longitude"), points.T, (90, 360), strict=True):
        if (beyond := np.abs(values) > limit).any():
            cause = f"a {name} of {values[beyond][0]:g} is not between -{limit} and {limit} degrees"
            raise table.error(f"{cause}; are the columns swapped?", int(beyond.argmax()))
