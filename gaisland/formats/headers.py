"""What the names in a header row say about their columns."""

import re
from typing import NamedTuple

from gaisland.formats.table import SAMPLE, Row, Table, is_quantity

NAME_THEM = "name the two to use x and y, or latitude and longitude, in a header row"

_LATITUDE = re.compile(r"\w*lat|\w*latitud(?:e|ine)?|breite(?:ngrad)?")
_LONGITUDE = re.compile(r"\w*(?:long?|lng)|\w*longitud(?:e|ine)?|l(?:ä|ae)nge(?:ngrad)?")
_EXACT_DEGREES = {"lat", "latitude"}, {"lon", "long", "lng", "longitude"}
_SURVEYED = {"x": "easting", "y": "northing"}
_ENDS = (
    {"from", "origin", "orig", "source", "src", "start", "input", "von"},
    {"to", "destination", "dest", "target", "dst", "end", "nach"},
)
#: What may follow `from` in the name of a column of stops. Of several, the first is the surest.
_KINDS_OF_LABEL = "", "id", "code", "name", "stop", "node", "city", "place", "location", "station"
_LENGTHS = {"distance", "dist", "length", "weight", "cost", "km", "miles", "time", "minutes"}


class Header(NamedTuple):
    row: int
    cells: Row

    @property
    def words(self) -> list[list[str]]:
        """Each name's words: `stop_lat` and `StopLat` both have two."""
        spaced = (re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in self.cells)
        return [re.findall(r"[^\W\d_]+", name) for name in spaced]

    def axis(self, axis: str) -> list[int]:
        """The columns that could be x, y or z: `X`, `PosX`, `Mid X (mm)`, `Easting`."""
        words = self.words
        spellings = {axis, f"pos{axis}", f"{axis}pos", f"mid{axis}", f"{axis}coord"}
        return (
            [i for i, name in enumerate(words) if name == [axis]]
            or [i for i, name in enumerate(words) if spellings.intersection(name)]
            or [i for i, name in enumerate(words) if _SURVEYED.get(axis) in name]
        )

    def plane(self) -> tuple[list[int], list[int]]:
        return self.axis("x"), self.axis("y")

    def degrees(self) -> tuple[list[int], list[int]]:
        """The columns that could be latitude, and those that could be longitude."""
        words = self.words
        latitude, longitude = (
            [i for i, name in enumerate(words) if exact.issuperset(name) and name]
            or [i for i, name in enumerate(words) if exact.intersection(name)]
            or [i for i, name in enumerate(words) if any(map(spelling.fullmatch, name))]
            for exact, spelling in zip(_EXACT_DEGREES, (_LATITUDE, _LONGITUDE), strict=True)
        )
        return latitude, longitude

    def mentions_degrees(self) -> bool:
        return any(exact.intersection(name) for name in self.words for exact in _EXACT_DEGREES)

    def ends(self) -> tuple[list[int], list[int]]:
        """The columns that name where a road comes from, and where it goes; the surest first."""
        words = [set(name) for name in self.words]
        # Edge lists have headers such as `u,v,weight` or `node1,node2,distance`.
        if len(words) > 2 and words[2] & _LENGTHS:
            alike = words[0] == words[1] and words[0].intersection(_KINDS_OF_LABEL)
            if alike or words[:2] in ([{"u"}, {"v"}], [{"i"}, {"j"}]):
                return [0], [1]
        origins, destinations = (
            [
                i
                for kind in _KINDS_OF_LABEL
                for i, name in enumerate(words)
                if len(name & end) == 1 and name - end <= set(_KINDS_OF_LABEL)
                if kind in (name - end or {""})
            ]
            for end in _ENDS
        )
        return origins, destinations

    def one_way(self) -> int | None:
        """The column that says whether a road is one-way, as OpenStreetMap's `oneway` does."""
        return next((i for i, name in enumerate(self.words) if "".join(name) == "oneway"), None)

    def names_points(self) -> bool:
        return is_pair(*self.plane()) or is_pair(*self.degrees())

    def names_roads(self) -> bool:
        """A stop may have a `from` and a `to` as well: its opening hours."""
        located = any(len(a) == len(b) == 1 for a, b in (self.plane(), self.degrees()))
        return len(self.cells) > 2 and is_pair(*self.ends()) and not located


def is_pair(first: list[int], second: list[int]) -> bool:
    return bool(first and second and first != second)


def header_at(table: Table, index: int) -> Header:
    """Between spaces, the `#` that comments a header out is not a column."""
    row = table.rows[index]
    return Header(index, row[1:] if table.separator == " " and row[0] == "#" else row)


def find_header(table: Table) -> Header | None:
    """The row that names coordinates or the ends of roads. A title above it may mention them."""
    found = None
    for index, row in enumerate(table.rows[:SAMPLE]):
        numbers = sum(map(is_quantity, row[:SAMPLE]))
        if numbers and found:
            break
        if numbers <= 1 and len(row) <= SAMPLE * 5:
            header = header_at(table, index)
            remark = found and row[0][:1] == "#"
            if not remark and (header.names_points() or header.names_roads()):
                found = header
    return found
