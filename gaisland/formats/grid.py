"""A rectangle of numbers in a CSV file: cell weights, or the given cells of a square."""

import numpy as np

from gaisland.formats.table import Row, is_comment, is_numeric, parse_table
from gaisland.formats.text import FilePath, read_text

_BLANKS = {"", ".", "-", "_", "?"}


def read_grid(path: FilePath, blanks: bool = False) -> np.ndarray:
    """The grid as a 2-D float array, without any title, column names or row names.

    With `blanks`, a cell that is empty or holds one of `. - _ ?` is NaN, and a row of such cells
    is part of the grid. Without, such a cell is an error, and empty rows and columns are skipped.
    """
    table = parse_table(read_text(path))
    table = table.where(lambda row: not is_comment(row) and (blanks or any(row)))
    above = table.rows[: table.titles()]
    headings = [count for count, row in enumerate(above, 1) if any(map(_is_name, row))]
    table = table[max(headings, default=0) :]
    if not (rows := table.rows):
        raise table.text.error("has no rows of numbers")

    widths = [len(row) if blanks else _filled_width(row) for row in rows]
    for index, width in enumerate(widths):
        if width != widths[0]:
            cause = f"has {width} cells, but line {table.lines[0, 0]} has {widths[0]}"
            raise table.error(cause, index)
    first = 0
    while not blanks and not any(row[first] for row in rows):
        first += 1
    if widths[0] > first + 1 and all(_is_name(row[first]) for row in rows):
        first += 1

    cells = [cell for row in rows for cell in row[first : widths[0]]]
    if not blanks:
        return table.numbers(cells, widths[0] - first).reshape(len(rows), -1)
    given = np.array([cell not in _BLANKS for cell in cells]).reshape(len(rows), -1)
    grid = np.full(given.shape, np.nan)
    grid[given] = table.numbers([cell for cell in cells if cell not in _BLANKS], given.sum(axis=1))
    return _without_margin(grid)


def _without_margin(grid: np.ndarray) -> np.ndarray:
    """Drop blank rows or columns at one edge, where that is the only way to make a square."""
    if grid.shape[1] > len(grid):
        return grid[:, : len(grid)] if np.isnan(grid[:, len(grid) :]).all() else grid
    size, blank = grid.shape[1], np.isnan(grid).all(axis=1)
    if blank[size:].all() and not blank[0]:
        return grid[:size]
    return grid[-size:] if blank[:-size].all() and not blank[-1] else grid


def _is_name(cell: str) -> bool:
    return cell not in _BLANKS and not is_numeric(cell) and any(map(str.isalpha, cell))


def _filled_width(row: Row) -> int:
    return next(width for width in range(len(row), 0, -1) if row[width - 1])
