"""The `tsp` problem type: a tour through the stops of a TSPLIB or CSV file."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import StrictInt

from gaisland.formats.headers import find_header
from gaisland.formats.matrix import matrix_in
from gaisland.formats.points import points_in
from gaisland.formats.roads import lists_roads, roads_in
from gaisland.formats.table import parse_table
from gaisland.formats.text import Text, read_text
from gaisland.formats.tsplib import is_tsplib, parse_tsplib
from islands.core.errors import InputError
from islands.problem import Problem
from islands.problems.tsp import tsp

Metric = Literal[
    "euclidean", "manhattan", "chebyshev", "haversine", "EUC_2D", "CEIL_2D", "ATT", "GEO"
]
#: A stop's number or name, or coordinates.
Place = StrictInt | str | tuple[float, float]

_OR_DISTANCES = ". Distances need a square with 0 on its diagonal, or columns called from and to"


def read_tsp(
    file: Path,
    metric: Metric | None = None,
    closed: bool = True,
    start: Place | None = None,
    end: Place | None = None,
    column: str | None = None,
) -> Problem:
    """By default the metric is the file's own: TSPLIB's, haversine for degrees, else Euclidean."""
    return tsp(**read_stops(file, metric, column), closed=closed, start=start, end=end)


def read_stops(file: Path, metric: str | None = None, column: str | None = None) -> dict[str, Any]:
    """Return what a file says, as arguments for `tsp`."""
    text = read_text(file)
    if Path(file).suffix.lower() in (".tsp", ".atsp") or is_tsplib(text):
        stops, has_pairs = _from_tsplib(text, metric), False
    else:
        stops, has_pairs = _from_csv(text, metric, column)
    if metric and "matrix" in stops:
        raise InputError(f"metric: {file} lists distances and no points, so it takes no metric")
    if column is not None and not has_pairs:
        raise InputError(f"column: is for a table with columns from and to, and {file} has none")
    return stops


def _from_tsplib(text: Text, metric: str | None) -> dict[str, Any]:
    instance = parse_tsplib(text)
    if instance.points is None:
        return {"matrix": instance.matrix}
    # Two in five decimal fractions would be 60 minutes or more. TSPLIB's own files have a few.
    if instance.metric == "GEO" and not metric and np.mean(abs(instance.points) % 1 > 0.605) > 0.15:
        raise text.error(
            "GEO reads 10.30 as 10 degrees and 30 minutes, and many of these numbers have over 60"
            " minutes; set the problem's metric to haversine if they are decimal degrees, or to GEO"
        )
    if instance.metric != "GEO" and not metric and 0 < np.ptp(instance.points, axis=0).max() <= 1:
        raise text.error(
            f"{instance.metric} rounds each distance to a whole number, and these points lie within"
            f" 1 of each other; set the problem's metric to euclidean, or to {instance.metric}"
        )
    return {"points": instance.points, "metric": metric or instance.metric}


def _from_csv(text: Text, metric: str | None, column: str | None) -> tuple[dict[str, Any], bool]:
    """Also return whether the file lists pairs."""
    table = parse_table(text).where(any)
    header = find_header(table)
    if square := matrix_in(table, names_points=header is not None):
        return square._asdict(), False
    if lists_roads(table, header):
        return roads_in(table, header, column)._asdict(), True
    listed = points_in(table, header, metric == "haversine", _OR_DISTANCES)
    listed.check_flat()
    if listed.degrees and metric not in (None, "haversine"):
        raise InputError(f"metric: {text.path} is in decimal degrees, so its metric is haversine")
    metric = "haversine" if listed.degrees else metric or "euclidean"
    return {"points": listed.points, "metric": metric, "names": listed.names()}, False
