"""A rectangle of numbers in a CSV file: cell weights, or the given cells of a square."""

from itertools import takewhile

import numpy as np

from gaisland.formats.table import Row, is_numeric, parse_table
from gaisland.formats.text import FilePath, read_text

_BLANKS = {"", ".", "-", "_", "?"}


def read_grid(path: FilePath, blanks: bool = False) -> np.ndarray:
    """The grid as a 2-D float array, without any title, column names or row names.

    With `blanks`, a cell that is empty or holds one of `. - _ ?` is NaN, and a row of such cells
    is part of the grid. Without, such a cell is an error, and empty rows and columns are skipped.
    """
    table = parse_table(read_text(path))
    rows = [row for row in table.rows if not row.is_comment() and (blanks or any(row.cells))]
    above = takewhile(lambda row: not row.has_numbers(), rows)
    headings = [count for count, row in enumerate(above, 1) if any(map(_is_name, row.cells))]
    rows = rows[max(headings, default=0) :]
    if not rows:
        raise table.text.error("has no rows of numbers")

    widths = [len(row.cells) if blanks else _filled_width(row) for row in rows]
    for row, width in zip(rows, widths, strict=True):
        if width != widths[0]:
            cause = f"has {width} cells, but line {rows[0].line} has {widths[0]}"
            raise table.text.error(cause, row.line)
    first = 0
    while not blanks and not any(row.cells[first] for row in rows):
        first += 1
    if widths[0] > first + 1 and all(_is_name(row.cells[first]) for row in rows):
        first += 1

    cells = np.array([row.cells[first : widths[0]] for row in rows], dtype=object)
    given = np.array([[not blanks or cell not in _BLANKS for cell in row] for row in cells])
    lines = np.repeat([row.line for row in rows], given.sum(axis=1))
    grid = np.full(cells.shape, np.nan)
    grid[given] = table.numbers(cells[given].tolist(), lines.tolist())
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
    return max(column for column, cell in enumerate(row.cells, 1) if cell)
