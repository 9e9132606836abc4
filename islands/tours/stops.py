"""A tour's arguments as users give them, checked and turned into arrays."""

import difflib
import reprlib
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import numpy as np

from islands.core.errors import InputError
from islands.tours.travel import MATRIX, METRICS

MAX_POINTS = 2_000_000
LARGEST = 1e100  # Squares and sums of such numbers stay finite.


def metric(name: Any) -> int:
    known = {metric: number for number, metric in enumerate(METRICS) if number != MATRIX}
    for metric, number in known.items():
        if metric.lower() == str(name).lower():
            return number
    raise InputError(f"metric: should be one of {', '.join(known)} (got {name!r})")


def points(value: Any, degrees: bool) -> np.ndarray:
    form = f"one or more rows of {_two_numbers(degrees)}"
    points = _numbers("points", value, form)
    if points.shape[1:] != (2,) or not len(points):
        raise InputError(
            f"points: should be {form}, not of shape {points.shape}; give distances as matrix="
        )
    if len(points) > MAX_POINTS:
        raise InputError(f"points: there are {len(points):,}, and the limit is {MAX_POINTS:,}")
    has_latitude = ["lat" in str(name).lower() for name in getattr(value, "columns", ())]
    if degrees and has_latitude == [False, True]:
        points = points[:, ::-1]
    _check_coordinates("points", points, degrees)
    return points


def place(key: str, value: Any, degrees: bool) -> np.ndarray:
    place = _numbers(key, value, _two_numbers(degrees))
    if place.shape != (2,):
        raise InputError(f"{key}: should be {_two_numbers(degrees)}")
    _check_coordinates(key, place, degrees)
    return place


def matrix(value: Any) -> np.ndarray:
    matrix = _numbers("matrix", value, "a square table of numbers")
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise InputError(f"matrix: should be a square table, not of shape {matrix.shape}")
    if hasattr(value, "columns") and value.columns.is_unique:
        columns = value.columns.get_indexer(value.index)
        # The columns are the same stops, perhaps in another order.
        if len(set(columns) - {-1}) == len(matrix):
            matrix = matrix[:, columns]
    np.fill_diagonal(matrix, 0)
    _check("matrix", matrix, matrix < 0, "a negative distance")
    unusable = ~(matrix <= LARGEST) & (matrix != np.inf)
    _check("matrix", matrix, unusable, f"but should be at most {LARGEST}, or inf for no road")
    shorter = np.minimum(matrix, matrix.T)
    # Computed distances differ in their last digits.
    return matrix if (matrix * (1 - 1e-9) > shorter).any() else shorter


def labels(table: Any) -> list[str] | None:
    """Return the labels of a DataFrame's rows, if they are text."""
    index = table.index if hasattr(table, "columns") and hasattr(table, "index") else ()
    return list(index) if len(index) and all(isinstance(name, str) for name in index) else None


def names(value: Iterable[Any] | None, size: int) -> list[str] | None:
    if value is None:
        return None
    if isinstance(value, str) or not np.iterable(value) or len(value := list(value)) != size:
        raise InputError(f"names: should be a list with a name for each of the {size:,} stops")
    return list(map(str, value))


def number(key: str, value: Any, size: int, names: list[str] | None, coordinates: bool) -> int:
    """Return the stop that `value` stands for. A name comes first, even if it is a number."""
    wanted = normalize("NFC", str(value))
    found = [i for i, name in enumerate(names or ()) if normalize("NFC", name) == wanted]
    if not found and isinstance(value, int):  # YAML reads 007 as 7.
        found = [i for i, name in enumerate(names or ()) if name.lstrip("0") == wanted]
    if len(found) > 1:
        raise InputError(f"{key}: the stops {reprlib.repr(found)} are all called {value!r}")
    if found:
        return found[0]
    if isinstance(value, int | np.integer) and not isinstance(value, bool) and 0 <= value < size:
        return int(value)
    forms = "two numbers, or " * coordinates + f"a stop's number from 0 to {size - 1:,}"
    close = difflib.get_close_matches(str(value)[:100], (names or [])[:10_000], 1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    raise InputError(
        f"{key}: should be {forms}{', or its name' * bool(names)} (got {reprlib.repr(value)}){hint}"
    )


def _two_numbers(degrees: bool) -> str:
    return "two numbers, " + ("latitude and longitude" if degrees else "x and y")


def _numbers(key: str, value: Any, form: str) -> np.ndarray:
    try:
        return np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{key}: should be {form}") from None


def _check_coordinates(key: str, numbers: np.ndarray, degrees: bool) -> None:
    cause = f"but should be a finite number, at most {LARGEST} in size"
    _check(key, numbers, ~(np.abs(numbers) <= LARGEST), cause)
    if degrees:
        cause = "but the order is latitude (up to 90 degrees), then longitude (up to 360)"
        _check(key, numbers, np.abs(numbers) > (90, 360), cause)


def _check(key: str, numbers: np.ndarray, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        where = [int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape)]
        raise InputError(f"{key}: {key}{where} is {numbers[tuple(where)]:g}, {cause}")
