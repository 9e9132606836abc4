"""Drill files and point lists, seen alike: moves to put in order, and a file to write again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from gaisland.formats import excellon
from gaisland.formats.excellon.numbers import ONE
from gaisland.formats.points import PointList, parse_points
from gaisland.formats.text import FilePath, Text, read_text
from gaisland.formats.tsplib import is_tsplib


@dataclass(frozen=True)
class Job:
    text: Text
    starts: np.ndarray  # Each move begins here.
    ends: np.ndarray  # A slot or a cut ends elsewhere than it starts.
    stretches: list[int]  # These are their sizes. Moves may change places only within a stretch.
    drills: np.ndarray  # Each move is made with this drill.
    is_hole: np.ndarray
    #: The job with its moves in another order, read back from its new text and checked.
    reordered: Callable[[Sequence[int]], "Job"]
    unit: str = "file units"
    assumed_digits: str | None = None
    diameters: dict[str, str] = field(default_factory=dict)


def read_job(path: FilePath, zeros: str | None, digits: str | None) -> Job:
    text = read_text(path)
    suffix = Path(path).suffix.lower()
    if excellon.is_gerber(text):
        raise text.error("is a Gerber file; export the holes as an Excellon (NC drill) file")
    if suffix in (".csv", ".tsv"):
        return _of_points(parse_points(text))
    if suffix in (".drl", ".drd", ".xln", ".exc") or excellon.is_excellon(text):
        return _of_board(excellon.parse_board(text, zeros, digits))
    if is_tsplib(text):
        raise text.error("is a TSPLIB file; run a config with problem: {type: tsp, file: ...}")
    return _of_points(parse_points(text))


def _of_board(board: excellon.Board) -> Job:
    moves = board.moves
    places = np.array([move.start + move.end for move in moves], float).reshape(-1, 4) / float(ONE)
    return Job(
        board.text,
        starts=places[:, :2],
        ends=places[:, 2:],
        stretches=[len(list(stretch)) for _, stretch in groupby(moves, lambda move: move.stretch)],
        drills=np.array([move.drill for move in moves], str),
        is_hole=np.array([move.kind == "hole" for move in moves], bool),
        reordered=lambda order: _of_board(excellon.reordered(board, order)),
        unit=board.numbers.unit,
        assumed_digits=board.numbers.assumed,
        diameters=board.diameters,
    )


def _of_points(listed: PointList) -> Job:
    size = len(listed.points)
    return Job(
        listed.table.text,
        starts=listed.points,
        ends=listed.points,
        stretches=[size],
        drills=np.full(size, "points"),
        is_hole=np.ones(size, bool),
        reordered=lambda order: _of_points(listed.reordered(order)),
    )
