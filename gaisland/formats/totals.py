"""Rows that sum up other rows. A label alone does not make one: Total also sells petrol."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from gaisland.formats.table import Row, Table, has_numbers_in
from gaisland.formats.text import quote

_STEMS = "tota", "sum", "gesamt", "somme", "average", "mean"
_WORDS = "(?:sub)?totals?|totale|totaal|sums?|summe|gesamt|somme|average|mean"
_MENTION = re.compile(rf"\b(?:{_WORDS})\b", re.IGNORECASE)
_LABEL = re.compile(rf"(?:(?:grand|sub|row|column)[- ])?(?:{_WORDS})\s*(?:[:(].*)?", re.IGNORECASE)
_ROUNDING = 1e-3  # A sheet sums its exact values, and saves those that it shows.
_LEAST_ROWS = 4  # Fewer rows may add up to the next by chance.


class _Sums(NamedTuple):
    rows: int
    sums: np.ndarray
    slack: np.ndarray

    @staticmethod
    def of(rows: np.ndarray) -> "_Sums":
        return _Sums(len(rows), rows.sum(axis=0), _ROUNDING * np.abs(rows).sum(axis=0))

    def match(self, row: np.ndarray, as_mean: bool = False) -> bool:
        return bool((np.abs(self.sums - row * (self.rows if as_mean else 1)) <= self.slack).all())


def is_total(label: str) -> bool:
    return _LABEL.fullmatch(label) is not None


def adds_up(rows: np.ndarray, total: np.ndarray) -> bool:
    return _Sums.of(rows).match(total)


def not_a_sum(label: str) -> str:
    return f"{quote(label)} is not the sum of the other rows; delete the row, or rename it"


def values_without_totals(
    table: Table, columns: list[int], degrees: bool
) -> tuple[Table, np.ndarray]:
    """Return the rows that are no totals, and their numbers in `columns`."""
    end = len(table.rows)
    while end > 1 and _is_bare_total(table.rows[end - 1], columns):
        end -= 1
    table = table[:end]
    cells = list(itertools.chain.from_iterable(zip(*map(table.column, columns), strict=True)))
    values = table.numbers(cells, len(columns), degrees).reshape(-1, len(columns))
    label = next(column for column in range(len(columns) + 1) if column not in columns)
    labels, kept = table.column(label), np.ones(len(values), bool)
    words = "\n".join(labels).lower()
    if any(stem in words for stem in _STEMS):  # This is far quicker than the pattern.
        kept[_totals(table, values, labels)] = False
    if kept[-1] and _ends_in_sums(values[kept]):
        if _has_label(table.rows[-1], columns) or not _has_label(table.rows[0], columns):
            cause = "holds the sums of the rows above; delete it, or move it up if it is a point"
            raise table.error(cause, -1)
        kept[-1] = False
    return (table, values) if kept.all() else (table.only(kept), values[kept])


def _has_label(row: Row, columns: list[int]) -> bool:
    return any(cell for column, cell in enumerate(row) if column not in columns)


def _is_bare_total(row: Row, columns: list[int]) -> bool:
    """Whether it is a total of something else, such as `Total,,,45`."""
    return not has_numbers_in(row, columns) and is_total(next(filter(None, row)))


def _totals(table: Table, values: np.ndarray, labels: list[str]) -> list[int]:
    """The rows that mention a total, and that sum up either their group or all the others."""
    suspects = [i for i, label in enumerate(labels) if _MENTION.search(label)]
    # "North Total" may be a subtotal or a stop, so the sum of all is taken both ways.
    without = suspects, [i for i in suspects if is_total(labels[i])]
    everything = [_Sums.of(np.delete(values, rows, axis=0)) for rows in without]
    found = []
    for previous, index in itertools.pairwise([-1, *suspects]):
        label, group = labels[index].lower(), _Sums.of(values[previous + 1 : index])
        mean = "average" in label or "mean" in label
        if any(sums.rows > 1 and sums.match(values[index], mean) for sums in (group, *everything)):
            found.append(index)
        elif is_total(label) and label != "total":
            raise table.error(not_a_sum(labels[index]), index)
    return found


def _ends_in_sums(values: np.ndarray) -> bool:
    """Whether the last row is the sum of the others, and lies too far out for that to be chance."""
    others, last = values[:-1], values[-1]
    if len(others) < _LEAST_ROWS:
        return False
    return adds_up(others, last) and bool((np.abs(last) > np.abs(others).max(axis=0)).all())
