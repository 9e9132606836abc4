"""CSV files of stops in degrees, of squares of distances, and of pairs."""

import contextlib
import csv
import io
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaisland.formats import roads
from gaisland.formats.tours import read_stops, read_tsp
from islands.core.errors import InputError

INF = math.inf
NAMES = ["Mill", "Quay", "Barn"]
TWO_WAY = [[0, 3, 5], [3, 0, 4.5], [5, 4.5, 0]]
SQUARE = ",Mill,Quay,Barn\nMill,0,3,5\nQuay,3,0,4.5\nBarn,5,4.5,0\n"
PAIRS = "from,to,km\nMill,Quay,3\nMill,Barn,5\nQuay,Barn,4.5\n"
TIMED = "origin,destination,km,minutes\nMill,Quay,3,7\nMill,Barn,5,8\nQuay,Barn,4.5,9\n"
PIVOT = (
    "Sum of km,Column Labels,,,\nRow Labels,Mill,Quay,Barn,Grand Total\n"
    "Mill,,3,5,8\nQuay,3,,4.5,7.5\nBarn,5,4.5,,9.5\nGrand Total,8,7.5,9.5,25\n"
)
DEGREES = "name,lat,lon\nOslo,59.913,10.752\nSuva,-18,178.442\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("stops") / "stops.csv"

    def save(content):
        file.write_bytes(content.encode())
        return file

    return save


@pytest.mark.parametrize(
    "content",
    [
        DEGREES,
        "name,lat,lon\nOslo,59.913°,10.752°\nSuva,-18°,178.442°\n",
        "stop_id,stop_name,stop_lon,stop_lat\n7,Oslo,10.752,59.913\n9,Suva,178.442,-18\n",
        "City;Latitude (deg);Longitude (deg)\nOslo;59,913;10,752\nSuva;-18;178,442\n",
        "GPSLat\tGPSLng\tPlace\n59.913\t10.752\tOslo\n-18\t178.442\tSuva\n",
        "X,Y,name,lat,long\n10.752,59.913,Oslo,59.913,10.752\n178.442,-18,Suva,-18,178.442\n",
        "name,lat,lon,from,to\nOslo,59.913,10.752,8,12\nSuva,-18,178.442,9,17\n",
    ],
)
def test_degrees_under_their_usual_names(saved, content):
    stops = read_stops(saved(content))
    assert (stops["metric"], stops["names"]) == ("haversine", ["Oslo", "Suva"])
    assert stops["points"].tolist() == [[59.913, 10.752], [-18, 178.442]]


def test_x_and_y_come_before_degrees_unless_those_are_asked_for(saved):
    file = saved("x,y,lat,lon\n1,2,3,4\n5,6,7,8\n")
    assert read_stops(file)["points"][0].tolist() == [1, 2]
    assert read_stops(file, "haversine")["points"][0].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (SQUARE, NAMES),
        ("Distances in 2026;;;\n\n" + SQUARE.replace(",", ";").replace(".", ","), NAMES),
        ("km,Barn,Mill,Quay\nMill,5,-,3\nQuay,4.5,3,-\nBarn,-,5,4.5\n", NAMES),
        ("Mill Quay Barn\nMill 0 3 5\nQuay 3 0 4.5\nBarn 5 4.5 0\n", NAMES),
        (",Mill,Quay,Barn\nMill\nQuay,3\nBarn,5,4.5\n", NAMES),
        (",Mill,Quay,Barn\nMill,,3,5\nQuay,,,4.5\nBarn,,,\n", NAMES),
        (",Mill,Quay,Barn,Total\nMill,0,3,5,8\nQuay,3,0,4.5,7.5\nBarn,5,4.5,0,9.5\n", NAMES),
        (SQUARE + "Total,8,7.5,9.5\n", NAMES),
        (PIVOT, NAMES),
        ("u,v,weight\n1,2,3\n1,3,5\n2,3,4.5\n", ["1", "2", "3"]),
        ("node1,node2,distance\n1,2,3\n3,1,5\n2,3,4.5\n", ["1", "2", "3"]),
        ("from,to,edge_weight_km\nMill,Quay,3 km\nMill,Barn,5 km\nQuay,Barn,4.5 km\n", NAMES),
        (SQUARE.replace("Barn", "Total"), ["Mill", "Quay", "Total"]),
        (",X,Y,Z\nX,0,3,5\nY,3,0,4.5\nZ,5,4.5,0\n", ["X", "Y", "Z"]),
        ("Mill,Quay,Barn\n0,3,5\n3,0,4.5\n5,4.5,0\n", NAMES),
        ("Mill,0,3,5\nQuay,3,0,4.5\nBarn,5,4.5,0\n", NAMES),
        (",0,1,2\n0,0,3,5\n1,3,0,4.5\n2,5,4.5,0\n", ["0", "1", "2"]),
        ("0,1,2\n0,3,5\n3,0,4.5\n5,4.5,0\n", ["0", "1", "2"]),
        ("id,17,11,12\n17,0,3,5\n11,3,0,4.5\n12,5,4.5,0\n", ["17", "11", "12"]),
        ("# 3 stops\n0.0e+00 3 5\n3 0.0e+00 4.5\n5 4.5 0.0e+00\n", None),
        ("0\n3,0\n5,4.5,0\n", None),
        (PAIRS, NAMES),
        (PAIRS + "Quay,Mill,3\nBarn,Mill,5\nBarn,Quay,4.5\nMill,Mill,\nTotal,,25\n", NAMES),
        ("km;To;From\n3;Quay;Mill\n5;Mill;Barn\n4,5;Barn;Quay\n", NAMES),
        (",from_id,to_id,km\n0,7,8,3\n1,7,9,5\n2,8,9,4.5\n", ["7", "8", "9"]),
        ("Mill,Quay,3\nMill,Barn,5\nQuay,Barn,4.5\n", NAMES),
        ("city1,city2,km\nMill,Quay,3\nMill,Barn,5\nQuay,Barn,4.5\n", NAMES),
        (PAIRS.replace("Quay", "Que\u0301", 1).replace("Quay", "Qué"), ["Mill", "Qué", "Barn"]),
        (PAIRS.replace("Mill", "#1 Mill Rd 2"), ["#1 Mill Rd 2", "Quay", "Barn"]),
    ],
)
def test_distances_as_people_save_them(saved, content, names):
    stops = read_stops(saved(content))
    assert (stops["matrix"].tolist(), stops["names"]) == (TWO_WAY, names)


@pytest.mark.parametrize(
    "content",
    [
        "from,to,km\na,b,1\nb,a,2\nb,c,3\nc,a,4\n",
        ",a,b,c\na,0,1,\nb,2,0,3\nc,4,inf,0\n",
    ],
)
def test_one_pair_listed_both_ways_makes_every_road_one_way(saved, content):
    assert read_stops(saved(content))["matrix"].tolist() == [[0, 1, INF], [2, 0, 3], [4, INF, 0]]


def test_a_column_may_say_which_roads_are_one_way(saved):
    file = saved("from,to,km,oneway\na,b,1,1\nb,c,2,0\nc,a,3,1\n")
    assert read_stops(file)["matrix"].tolist() == [[0, 1, INF], [INF, 0, 2], [3, 2, 0]]


def test_stops_at_one_place_may_have_many_zeros(saved):
    rows = ["0,0,0,5"] * 3 + ["5,5,5,0"]
    assert read_stops(saved("\n".join(rows)))["matrix"][0].tolist() == [0, 0, 0, 5]


def test_one_height_in_several_spellings_is_a_plane(saved):
    assert read_stops(saved("x,y,z\n1,2,0\n3,4,0.0\n"))["points"].tolist() == [[1, 2], [3, 4]]


def test_column_chooses_the_values(saved):
    assert read_stops(saved(TIMED), column="km")["matrix"].tolist() == TWO_WAY
    assert read_stops(saved(TIMED), column="Minutes")["matrix"][0].tolist() == [0, 7, 8]


@pytest.mark.parametrize("content", ["A,0,0\nB,3,0\nC,3,4\n", "1,0,0\n2,3,0\n3,3,4\n"])
def test_three_points_are_no_square_of_distances(saved, content):
    assert read_stops(saved(content))["points"].tolist() == [[0, 0], [3, 0], [3, 4]]


def test_a_name_that_is_a_number_comes_before_the_number(saved):
    travel = read_tsp(saved("from,to,km\n1,2,3\n2,3,4\n"), closed=False, start=1, end="3").data
    assert (travel.start, travel.end) == (0, 2)


GEO = "DIMENSION: 2\nEDGE_WEIGHT_TYPE: GEO\nNODE_COORD_SECTION\n1 59.91 10.75\n2 60.39 5.32\nEOF\n"


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (TIMED, {}, "several columns of values; .* 'km', 'minutes'"),
        (TIMED, {"column": "miles"}, "no one column 'miles'; .* 'km', 'minutes'"),
        (TIMED.partition("\n")[2], {}, "needs a header"),
        (SQUARE, {"column": "km"}, "column: is for a table with columns from and to"),
        (PAIRS, {"metric": "euclidean"}, "takes no metric"),
        (PAIRS + "Mill,Quay,4\n", {}, "line 2: 'Mill' to 'Quay' is 3 here, but 4"),
        (PAIRS + "Mill,Inn,\n", {}, "line 5: a distance is missing"),
        (PAIRS + "MILL.,Inn,4\n", {}, "line 5: 'MILL.' may be the stop 'Mill'"),
        (PAIRS + "Mill,,4\n", {}, "line 5: a stop's name is missing"),
        (PAIRS + "Mill,Inn,-1\n", {}, "line 5: '-1' is a negative"),
        (PAIRS + "Mill,Inn, East,4\n", {}, "line 5: has more cells"),
        (PAIRS + "#Mill,Inn,4\n", {}, "line 5: '#Mill' may start a comment"),
        ("Mill,Inn,far\n" + PAIRS.partition("\n")[2], {}, "line 1: 'far'"),
        (SQUARE.rpartition("Barn")[0], {}, "no row for 'Barn'"),
        (SQUARE.replace("Quay,3,0", "Quay,0"), {}, "line 3: has 3 cells where 4"),
        (SQUARE.replace("4.5,0", "NaN,0"), {}, "line 4: 'NaN'"),
        ("0,3,5\n0,0,4\n0,0,0\n", {}, "only zeros on one side"),
        ("0,1,2\n1,0,3\n2,3,0\n", {}, "may be distances or points"),
        (",5,3\n5,,4\n3,4,\n", {}, "may be names or distances"),
        ("0,1,2,3\n1,0,2,3\n", {}, "Distances need a square"),
        ("lat,lon\n10,59\n120,30\n", {}, "line 3: a latitude of 120"),
        (DEGREES, {"metric": "GEO"}, "its metric is haversine"),
        ("x,y\n1,2\n", {"metric": "haversine"}, "x may be latitude or longitude"),
        ("x,y,z\n0,0,0\n0,0,100\n", {}, "line 3: the points differ in 'z'"),
        ("name,lat,lon\nA,59° 54 N,10° 45 W\n", {}, "line 2: .*a minus sign for south and west"),
        ("from,to,km,one way\na,b,1,-1\n", {}, "line 2: '-1' should be yes"),
        ("0,3,0,2\n3,0,4,0\n0,4,0,0\n2,0,0,0\n", {}, "free legs or missing roads"),
        (GEO.replace("GEO", "EUC_2D").replace("5.32", "10.5"), {}, "EUC_2D rounds each distance"),
        (GEO.replace("EOF", "EDGE_DATA_SECTION\n1 2\n-1"), {}, "a list of edges is not supported"),
        (GEO, {}, "haversine if they are decimal degrees"),
    ],
)
def test_doubts_are_named(saved, content, keys, message):
    with pytest.raises(InputError, match=message):
        read_stops(saved(content), **keys)


def test_too_many_stops_are_refused_before_their_square_is_made(saved):
    rows = "".join(f"{i},{i + 1},1\n" for i in range(roads.MAX_STOPS))
    with pytest.raises(InputError, match=r"5,001 stops, and the limit .* is 5,000"):
        read_stops(saved("from,to,km\n" + rows))


@given(st.integers(4, 7), st.integers(0, 999), st.sampled_from(",;\t"), st.integers(0, 4))
def test_any_square_is_read_as_written(saved, n, seed, separator, layout):
    matrix = np.random.default_rng(seed).integers(1, 3000, (n, n)) * (1 - np.eye(n, dtype=int))
    names, rows = [f"Gate {i} north" for i in range(n)], matrix.astype(str).tolist()
    if layout == 4:
        rows = [[names[i], names[j], rows[i][j]] for i in range(n) for j in range(n)]
    if layout & 1:
        rows = [[name, *row] for name, row in zip(names, rows, strict=True)]
    if layout & 2:
        rows.insert(0, [""] * (layout & 1) + names)
    stops = read_stops(saved("\n".join(map(separator.join, rows))))
    assert (stops["matrix"].tolist(), stops["names"]) == (
        matrix.tolist(),
        names if layout else None,
    )


@st.composite
def dressed_tables(draw):
    """Return a file as a spreadsheet might save it, and the points or distances that it holds."""
    n, rng = draw(st.integers(4, 7)), np.random.default_rng(draw(st.integers(0, 999)))
    labels = ["Mill", "Old Inn", "No. 7, rear", "1 Main St", "Malmö", 'The "Quay"', "a;b", "B12"]
    names = draw(st.permutations(labels))[:n]
    separator, point = draw(st.sampled_from([",.", ";,", ";.", "\t,", "\t.", "|.", ",,"]))
    values = rng.integers(1, 10**6, (n, n)) / draw(st.sampled_from([1, 100])) * (1 - np.eye(n))
    form = draw(st.sampled_from(["{:.10g}", "{:.2f}", "{:,.2f}", "{:.8E}", "{:.2f} km"]))
    local = str.maketrans(".,", ",." if point == "," else ".,")
    cells = [[form.format(value).translate(local) for value in row] for row in values]
    kind = draw(st.sampled_from(["points", "square", "pairs"]))
    if kind == "points":
        rows = [["name", "x", "y", "kg"], *([names[i], *cells[i][:3]] for i in range(n))]
        values = values[:, :2]
    elif kind == "square":
        rows = [[draw(st.sampled_from(["", "km"])), *names]]
        rows += [[name, *row] for name, row in zip(names, cells, strict=True)]
    else:
        rows = [["from", "to", "km"]]
        rows += [[names[i], names[j], cells[i][j]] for i in range(n) for j in range(n)]
    width = len(rows[0])
    if draw(st.booleans()):
        rows.insert(draw(st.integers(0, len(rows))), [""] * width)
    if draw(st.booleans()):
        rows[:0] = [["Week 12, north"] + [""] * (width - 1), [""] * width]
    left, right = ([""] * draw(st.integers(0, 1)) for _ in range(2))
    stream = io.StringIO()
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(stream, delimiter=separator, quoting=quoting)
    writer.writerows([*left, *row, *right] for row in rows)
    return stream.getvalue(), values.tolist(), names


@given(dressed_tables())
def test_a_table_reads_the_same_however_it_is_saved(saved, case):
    content, values, names = case
    stops = read_stops(saved(content))
    assert (stops.get("points", stops.get("matrix")).tolist(), stops["names"]) == (values, names)


@settings(max_examples=300)
@given(st.sampled_from([SQUARE, PAIRS, TIMED, DEGREES, "0,3,5\n3,0,4\n5,4,0\n"]), st.data())
def test_a_damaged_file_is_read_or_refused_without_a_crash(saved, sample, data):
    junk = st.text('012 \t\n,;.-"#x', max_size=4) | st.sampled_from(["Total", "inf", "\n\n"])
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(sample)))
        sample = sample[:start] + data.draw(junk) + sample[start + data.draw(st.integers(0, 20)) :]
    with contextlib.suppress(InputError):
        assert read_tsp(saved(sample)).genome.size
