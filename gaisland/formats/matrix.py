"""Distances in a CSV file that has a row and a column for each stop."""

from collections import Counter
from dataclasses import replace

import numpy as np

from gaisland.formats.roads import NO_ROAD, Distances, check_stops, completed, composed, lengths
from gaisland.formats.table import (
    SAMPLE,
    Row,
    Table,
    cell_of,
    counts_rows,
    filled_width,
    has_numbers,
    is_numeric,
)
from gaisland.formats.text import quote
from gaisland.formats.totals import is_total

_MOST_TITLES = 20  # So many rows may stand above the header.


def matrix_in(table: Table, names_points: bool) -> Distances | None:
    """Return the distances, or None if the table is not a square of them.

    It is one if its rows and columns have the same names; or else if its diagonal is all alike,
    unless its header `names_points`.
    """
    widest = max(map(len, table.rows[:SAMPLE] + table.rows[-SAMPLE:]), default=0)
    if not 0 < len(table.rows) <= widest + SAMPLE:
        return None
    if table.separator != " ":  # A corner that reads `#` starts no comment.
        table = replace(table, rows=[("", *r[1:]) if r[0] == "#" else r for r in table.rows])
    table = table.where(any)
    table = table.only(np.array([row[0][:1] != "#" or _is_row(row) for row in table.rows], bool))
    margin = min((next(i for i, cell in enumerate(row) if cell) for row in table.rows), default=0)
    inset = replace(table, rows=[row[margin:] for row in table.rows])
    for top in range(min(_MOST_TITLES, len(table.rows) - 2)):
        if found := _with_both_names(inset[top + 1 :], _trimmed(inset.rows[top])):
            return found
    return None if names_points else _by_diagonal(inset)


def _is_entry(cell: str) -> bool:
    return not cell or cell in NO_ROAD or is_numeric(cell)


def _is_row(row: Row) -> bool:
    return has_numbers(row[1:]) and all(map(_is_entry, row[1:]))


def _is_zero(cell: str) -> bool:
    return bool(cell) and not cell.strip("0.,Ee+")


def _trimmed(row: Row) -> Row:
    return row[: filled_width(row)]


def _with_both_names(body: Table, header: Row) -> Distances | None:
    """Columns are matched to rows by name, so they may come in another order."""
    names, header = list(map(composed, body.column(0))), tuple(map(composed, header))
    cornered = header[0] not in names or len(header) == len(names) + 1
    across = list(header[cornered:])
    shared = set(names) & set(across) - {""}
    if len(shared) < 2 or 2 * len(shared) <= max(len(names), len(across)):
        return None
    if any(map(is_numeric, across)):
        # These may be distances: a symmetric table's first row equals its first column.
        beside_names = len(body.rows[-1]) > len(across)
        if len(shared) < len(across) or (is_numeric(header[0]) if cornered else not beside_names):
            return None
        blank_diagonal = all(cell_of(row, i) == header[0] for i, row in enumerate(body.rows, 1))
        if cornered and _is_entry(header[0]) and blank_diagonal and not counts_rows(names):
            cause = "its first row and column may be names or distances; put 0 on the diagonal"
            raise body.text.error(cause)

    # A stop that is called Total has a row and a column, and is no distance from itself.
    corner = cell_of(body.rows[-1], len(across))
    filler = cell_of(body.rows[0], across.index(names[0]) + 1) if names[0] in across else None
    own = names[-1] == across[-1] and (_is_zero(corner) or corner == filler)
    if is_total(across[-1]) and not own and across[-1] not in names[:-1]:
        body = replace(body, rows=[row[: len(across)] for row in body.rows])
        del across[-1]
    if is_total(names[-1]) and names[-1] not in across:
        body, names = body[:-1], names[:-1]
    for side, listed, others in ("row", names, across), ("column", across, names):
        counts = Counter(listed)
        if twice := [name for name in listed if counts[name] > 1]:
            raise body.text.error(f"has more than one {side} for {quote(twice[0])}")
        if absent := [name for name in others if name not in counts]:
            note = body.if_a_note(names.index(absent[0])) if side == "column" else ""
            raise body.text.error(f"has no {side} for {quote(absent[0])}{note}")
    place = {name: i for i, name in enumerate(across, 1)}
    return _distances(body, [place[name] for name in names], names)


def _by_diagonal(table: Table) -> Distances | None:
    top = table.titles()
    header, body = _trimmed(table.rows[top - 1]) if top else (), table[top:]
    if not body.rows:
        return None
    width = max(map(filled_width, body.rows))
    if len(body.rows) == width + 1 > 3 and _is_zero(body.rows[1][0]):  # The header holds numbers.
        header, body = _trimmed(body.rows[0]), body[1:]
    size, firsts = len(body.rows), body.column(0)
    named = int(width > size or not any(map(_is_entry, firsts)))
    diagonal = {cell_of(row, i) for i, row in enumerate(body.rows, named)}
    zeros = all(map(_is_zero, diagonal))
    filler = len(diagonal) == 1 and width - named == size > (2 if diagonal <= {"", *NO_ROAD} else 3)
    if size < 2 or width - named > size or not (zeros or filler):
        return None
    mirrored = size == 2 and body.rows[0][named + 1 :][:1] == body.rows[1][named:][:1]
    if size == 2 and (not mirrored or _is_zero(body.rows[1][named])):
        return None
    if size == 2 or (size == 3 and not named and not header and counts_rows(firsts)):
        raise body.error(
            "may be distances or points; name the stops along both edges, or head the columns"
            " of points x and y",
            0,
        )
    across = list(header[-size:]) if len(header) in (size, size + 1) else None
    if table.separator == " " and across and len(header) > size:
        across = None  # These are the words of a title.
    return _distances(body, list(range(named, named + size)), firsts if named else across)


def _distances(body: Table, columns: list[int], names: list[str] | None) -> Distances:
    """Read the cells in `columns`, which are in the order of the rows."""
    size, width = len(columns), max(columns) + 1
    check_stops(body, size)
    body.without_comments(lambda row: True)  # This refuses a row that may be commented out.
    body.check_width(width)
    cells = [
        "" if i == j else cell_of(row, column)  # The diagonal is often filler.
        for i, row in enumerate(body.rows)
        for j, column in enumerate(columns)
    ]
    listed = lengths(body, cells, size).reshape(size, size)
    upper = np.tri(size, k=-1, dtype=bool).T
    halves = listed[upper], listed.T[upper]
    if not any(np.isnan(half).all() for half in halves):
        for index, row in enumerate(body.rows):
            # A lost cell would shift all those after it.
            if len(row) < width - (columns[index] == width - 1):
                raise body.error(f"has {len(row)} cells where {width} are needed", index)
    if size > 2 and sorted(bool((half == 0).all()) for half in halves) == [False, True]:
        raise body.text.error(
            "has only zeros on one side of its diagonal, which would make those legs free; leave"
            " the cells empty if roads are two-way"
        )
    if _zeros_may_be_gaps(listed):
        raise body.text.error(
            "has many zeros, which may be free legs or missing roads; write inf for no road, or"
            " list the legs in columns from, to and distance if they are free"
        )
    return Distances(completed(listed), names if names and any(names) else None)


def _zeros_may_be_gaps(listed: np.ndarray) -> bool:
    """An adjacency matrix has 0 for no road. Stops at one place have their zeros in common."""
    free = listed == 0
    if 4 * free.sum() < free.size or np.isinf(listed).any():
        return False
    np.fill_diagonal(free, True)
    place = free.argmax(axis=1)
    return not np.array_equal(free, place[:, None] == place)
