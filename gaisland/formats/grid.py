"""A rectangle of numbers in a CSV file: cell weights, or the given cells of a square."""

import numpy as np

from gaisland.formats import totals
from gaisland.formats.table import Row, Table, counts_rows, filled_width, is_numeric, parse_table
from gaisland.formats.text import FilePath, quote, read_text

_BLANKS = {"", ".", "-", "_", "?"}


def read_grid(path: FilePath, blanks: bool = False) -> np.ndarray:
    """The grid as a 2-D float array, without any title, names or totals.

    With `blanks`, a cell that is empty or holds one of `. - _ ?` is NaN, and a row of such cells
    is part of the grid. Without, such a cell is an error, and empty rows and columns are skipped.
    """
    table = parse_table(read_text(path)).where(lambda row: blanks or any(row))
    width = len(table.rows[-1]) if table.rows else 0
    table = table.without_comments(lambda row: len(row) == width > 2 and _is_named_row(row))
    above = table.rows[: table.titles()]
    top = max((count for count, row in enumerate(above, 1) if any(map(_is_name, row))), default=0)
    numbered = _is_numbered(table.rows[top:])
    header = table.rows[top + numbered - 1] if top + numbered else ()
    table = table[top + numbered :]
    if not (rows := table.rows):
        raise table.text.error("has no rows of numbers")

    widths = [len(row) if blanks else filled_width(row) for row in rows]
    if totals.is_total(rows[-1][0]) and widths[-1] == widths[0] - 1:
        widths[-1] += 1  # A sum of the sums is often left out.
        rows[-1] = *rows[-1][: widths[0] - 1], "0"
    for index, width in enumerate(widths):
        if width != widths[0]:
            cause = f"has {width} cells, but line {table.lines[0, 0]} has {widths[0]}"
            raise table.error(cause, index)
    first = 0
    while not blanks and not any(row[first] for row in rows):
        first += 1
    labels = [row[first] for row in rows]
    # R and spreadsheets number the rows, under an empty corner.
    counted = header[:1] == ("",) and not first and len(rows) > 1 and counts_rows(labels)
    named = widths[0] > first + 1 and (numbered or counted or all(map(_is_name, labels)))
    first += named

    cells = [cell for row in rows for cell in row[first : widths[0]]]
    if blanks:
        given = np.array([cell not in _BLANKS for cell in cells]).reshape(len(rows), -1)
        grid = np.full(given.shape, np.nan)
        grid[given] = table.numbers([cell for cell in cells if cell not in _BLANKS], given.sum(1))
    else:
        grid = table.numbers(cells, widths[0] - first).reshape(len(rows), -1)
    last_column = next(filter(None, reversed(header)), "") if len(header) > 1 else ""
    grid = _without_totals(table, grid, rows[-1][first - 1] if named else "", last_column, blanks)
    return _without_margin(grid) if blanks else grid


def _is_named_row(row: Row) -> bool:
    return not any(map(_is_name, row[1:])) and any(map(is_numeric, row[1:]))


def _is_numbered(rows: list[Row]) -> bool:
    """Whether the first row and column only count the others, as pandas writes them."""
    if len(rows) < 3 or is_numeric(rows[0][0]):
        return False
    across, down = list(filter(None, rows[0][1:])), [row[0] for row in rows[1:]]
    return counts_rows(across) and across == down


def _without_totals(
    table: Table, grid: np.ndarray, last_row: str, last_column: str, blanks: bool
) -> np.ndarray:
    """Drop a last row or column that is named as a total, which has to be one."""
    below = len(grid) > 1 and totals.is_total(last_row)
    beside = grid.shape[1] > 1 and totals.is_total(last_column)
    rows, columns = grid.shape[0] - below, grid.shape[1] - beside
    inner = grid[:rows, :columns]
    if blanks:  # The totals of a square are those of its solution.
        return inner
    if below and not totals.adds_up(inner, grid[-1, :columns]):
        raise table.error(totals.not_a_sum(last_row), -1)
    if beside and not totals.adds_up(inner.T, grid[:rows, -1]):
        raise table.text.error(f"the column {quote(last_column)} is not the sum of the others")
    unnamed = not (below or beside) and min(grid.shape) > 3 and grid[-1, -1]
    if unnamed and all(totals.adds_up(side[:-1], side[-1]) for side in (grid, grid.T)):
        raise table.error("the last row and column are sums of the others; delete them", -1)
    return inner


def _without_margin(grid: np.ndarray) -> np.ndarray:
    """Drop blank rows or columns at one edge, where that is the only way to make a square."""
    if grid.shape[1] > len(grid):
        return grid[:, : len(grid)] if np.isnan(grid[:, len(grid) :]).all() else grid
    size, blank = grid.shape[1], np.isnan(grid).all(axis=1)
    if blank[size:].all() and not blank[0]:
        return grid[:size]
    return grid[-size:] if blank[:-size].all() and not blank[-1] else grid


def _is_name(cell: str) -> bool:
    return not is_numeric(cell) and (cell[:1] == "#" or any(map(str.isalpha, cell)))
