"""A tour's result in the user's terms: files for its run folder, and lines for a terminal."""

import csv
import io
import math
from pathlib import Path

from gaisland.formats.spreadsheet import quoted, unquoted
from gaisland.formats.text import BOM, quote
from gaisland.formats.tsplib import tour_text
from gaisland.results import Result
from islands.problems.tsp import TourProblem

SHOWN_STOPS, SHOWN_GAPS = 50, 5


def tour_file(result: Result) -> bytes:
    return tour_text(result.solution).encode()


def route_file(result: Result) -> bytes:
    """A CSV file with a row for each stop, in the order of the visits."""
    route, stream = _route(result), io.StringIO()
    if "name" in route:
        route["name"] = [quoted(name) for name in route["name"]]
    for key in "leg", "total":
        route[key] = [_rounded(length) for length in route[key]]
    stream.write(",".join(route) + "\r\n")
    csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC).writerows(zip(*route.values(), strict=True))
    content = stream.getvalue()
    # Excel needs the mark to read accents. Names in another encoding are written as they came.
    mark = "" if content.encode(errors="ignore").isascii() else BOM
    return (mark + content).encode(errors="surrogateescape")


def names_in(run: Path) -> list[str]:
    """Return the names along the route in a run folder, or none if it has no such names."""
    try:
        with open(run / "route.csv", encoding="utf-8-sig", errors="replace", newline="") as stream:
            names = [row["name"] or "" for row in csv.DictReader(stream)]
    except (OSError, KeyError, csv.Error):
        return []
    return [unquoted(name) for name in names]


def remarks(result: Result) -> list[str]:
    """The stops by name, and the legs that have no road."""
    route, lines = _route(result), []
    stops = route.get("name", route["stop"])

    def called(place: int) -> str:
        stop = stops[place % len(stops)]
        return quote(stop) if "name" in route else str(stop)

    if "name" in route:
        shown = ", ".join(map(called, range(min(len(stops), SHOWN_STOPS))))
        lines.append(f"Route: {shown}{', ...' * (len(stops) > SHOWN_STOPS)} (see route.csv)")
    if gaps := [place for place, leg in enumerate(route["leg"]) if leg == math.inf]:
        shown = ", nor ".join(f"from {called(i)} to {called(i + 1)}" for i in gaps[:SHOWN_GAPS])
        more = f", nor for {len(gaps) - SHOWN_GAPS:,} more legs" * (len(gaps) > SHOWN_GAPS)
        lines.append(
            "No route along the roads was found, which does not prove that there is none. In the"
            f" nearest to one, there is no road {shown}{more}."
        )
    return lines


def _route(result: Result) -> dict[str, list]:
    assert isinstance(result.problem, TourProblem)
    return result.problem.route(result.solution)


def _rounded(length: float) -> float:
    """Without the last digits, which sums of decimals get wrong."""
    return int(length) if length.is_integer() else float(f"{length:.14g}")
