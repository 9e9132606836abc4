"""TSPLIB95 files: travelling salesman instances in, tours in and out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gaisland.formats.text import MAX_POINTS, FilePath, Text, quote, read_text, whole_if_possible

METRICS = ("EUC_2D", "CEIL_2D", "ATT", "GEO")

# Each triangle as NumPy lists it row by row. By columns, it is the opposite triangle by rows.
_TRIANGLES = {
    "UPPER_ROW": (np.triu_indices, 1),
    "LOWER_COL": (np.triu_indices, 1),
    "UPPER_DIAG_ROW": (np.triu_indices, 0),
    "LOWER_DIAG_COL": (np.triu_indices, 0),
    "LOWER_ROW": (np.tril_indices, -1),
    "UPPER_COL": (np.tril_indices, -1),
    "LOWER_DIAG_ROW": (np.tril_indices, 0),
    "UPPER_DIAG_COL": (np.tril_indices, 0),
}
_KEYWORD = re.compile(
    r"[\r\n][ \t]*+(?:(?P<section>[A-Z_]+_SECTION|EOF)\b[ \t]*:?"
    r"|(?P<key>[A-Z_]+)[ \t]*:(?P<value>[^\r\n]*))",
    re.IGNORECASE | re.ASCII,
)
_TELLTALE = re.compile(r"(?i)[\r\n][ \t]*+(?:NODE_COORD_SECTION|EDGE_WEIGHT_(?:TYPE|SECTION))")


@dataclass(frozen=True)
class Instance:
    """Either points with the name of their metric, or a matrix. Node k is row k - 1."""

    metric: str
    points: np.ndarray | None = None
    matrix: np.ndarray | None = None


def is_tsplib(text: Text) -> bool:
    return bool(_TELLTALE.search("\n" + text.content[:10_000]))


def read_tsplib(path: FilePath) -> Instance:
    return parse_tsplib(read_text(path))


def parse_tsplib(text: Text) -> Instance:
    file = _File(text)
    if "TYPE" in file.keys:
        file.choice("TYPE", ["TSP", "ATSP"])
    if "FIXED_EDGES_SECTION" in file.sections:
        raise file.error("FIXED_EDGES_SECTION", "fixed edges are not supported")
    if "EDGE_DATA_SECTION" in file.sections:
        cause = "a list of edges is not supported; give them as a CSV file with from, to and length"
        raise file.error("EDGE_DATA_SECTION", cause)
    metric = file.choice("EDGE_WEIGHT_TYPE", [*METRICS, "EXPLICIT"])
    if metric == "EXPLICIT":
        return Instance(metric, matrix=_matrix(file))
    return Instance(metric, points=_points(file))


def read_tour(path: FilePath) -> np.ndarray:
    """The visiting order in a `.tour` file, counting from 0."""
    file = _File(read_text(path))
    nodes = file.numbers("TOUR_SECTION")
    if -1 not in nodes:
        raise file.error("TOUR_SECTION", "is truncated: the tour does not end with -1")
    nodes = nodes[: np.argmax(nodes == -1)]
    size = file.dimension() if "DIMENSION" in file.keys else len(nodes)
    if not np.array_equal(np.sort(nodes), np.arange(1, size + 1)):
        raise file.error("TOUR_SECTION", f"the tour must list each node from 1 to {size} once")
    return nodes.astype(np.int64) - 1


def tour_text(order: Iterable[int]) -> str:
    """A visiting order that counts from 0, as the content of a `.tour` file."""
    nodes = [str(node + 1) for node in order]
    heading = ["NAME : gaisland", "TYPE : TOUR", f"DIMENSION : {len(nodes)}", "TOUR_SECTION"]
    return "\n".join([*heading, *nodes, "-1", "EOF", ""])


class _File:
    """The `KEY : value` lines of a file, and where each section's numbers lie."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.keys: dict[str, str] = {}
        self.sections: dict[str, tuple[int, int]] = {}
        self.offsets: dict[str, int] = {}
        previous = ""
        # With a line end put first, a match starts at the offset of its line in the text.
        for match in _KEYWORD.finditer("\n" + text.content):
            if previous in self.sections:
                self.sections[previous] = (self.sections[previous][0], match.start())
            name = previous = (match["section"] or match["key"]).upper()
            if name == "EOF":
                break
            if name in self.offsets and name != "COMMENT":
                raise text.error(f"{name} is given twice", text.line_at(match.start()))
            self.offsets[name] = match.start()
            if match["section"]:
                self.sections[name] = (match.end() - 1, len(text.content))
            else:
                self.keys[name] = match["value"]

    def error(self, name: str, cause: str) -> Exception:
        return self.text.error(cause, self.text.line_at(self.offsets[name]))

    def word(self, key: str) -> str:
        if key not in self.keys:
            raise self.text.error(f"has no '{key} : ...' line; is it a whole TSPLIB file?")
        return "".join(self.keys[key].upper().split()[:1])

    def choice(self, key: str, allowed: list[str]) -> str:
        if (word := self.word(key)) not in allowed:
            raise self.error(key, f"{key} {quote(word)} is not one of {', '.join(allowed)}")
        return word

    def dimension(self) -> int:
        word = self.word("DIMENSION")
        if not re.fullmatch("[0-9]{1,9}", word) or not 1 <= int(word) <= MAX_POINTS:
            raise self.error("DIMENSION", f"DIMENSION {quote(word)} is not 1 to {MAX_POINTS:,}")
        return int(word)

    def numbers(self, section: str, needed: int | None = None) -> np.ndarray:
        if section not in self.sections:
            raise self.text.error(f"has no {section}; is it truncated?")
        start, stop = self.sections[section]
        values = self.text.numbers(start, stop)
        if needed is not None and len(values) != needed:
            raise self.text.error(
                f"{section} {'is truncated' if len(values) < needed else 'is too long'}: DIMENSION"
                f" {self.dimension()} needs {needed:,} numbers, and it has {len(values):,}",
                self.text.line_at(len(self.text.content[:stop].rstrip())),
            )
        # EOF is optional, but a file that has neither it nor a line end may have lost digits.
        if needed and stop == len(self.text.content) and not self.text.content[-1].isspace():
            raise self.text.error(
                "may be truncated in its last number; if it is whole, add a line that says EOF",
                self.text.line_at(stop),
            )
        return values


def _points(file: _File) -> np.ndarray:
    size = file.dimension()
    rows = file.numbers("NODE_COORD_SECTION", 3 * size).reshape(size, 3)
    rows = rows[np.argsort(rows[:, 0])]
    first = 0 if rows[0, 0] == 0 else 1
    if not np.array_equal(rows[:, 0], np.arange(first, first + size)):
        raise file.error(
            "NODE_COORD_SECTION", f"rows must be 'node x y', with each node from 1 to {size} once"
        )
    return np.ascontiguousarray(rows[:, 1:])


def _matrix(file: _File) -> np.ndarray:
    size, section = file.dimension(), "EDGE_WEIGHT_SECTION"
    layout = file.choice("EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
    if layout == "FULL_MATRIX":
        matrix = file.numbers(section, size * size).reshape(size, size)
        if "TYPE" in file.keys and file.word("TYPE") == "TSP" and (matrix != matrix.T).any():
            i, j = np.unravel_index(np.argmax(matrix != matrix.T), matrix.shape)
            raise file.error(
                section,
                f"node {i + 1} to {j + 1} is {matrix[i, j]:g} but back is {matrix[j, i]:g}; for"
                " one-way distances, write TYPE : ATSP",
            )
    else:
        indices, offset = _TRIANGLES[layout]
        values = file.numbers(section, size * (size + 1) // 2 - size * abs(offset))
        rows, columns = indices(size, offset)
        matrix = np.zeros((size, size))
        matrix[rows, columns] = matrix[columns, rows] = values
    np.fill_diagonal(matrix, 0)  # It is never travelled, and often holds a large number.
    return whole_if_possible(matrix)
