"""CSV point lists and grids."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaisland.formats.grid import read_grid
from gaisland.formats.points import parse_points
from gaisland.formats.text import Text
from islands.core.errors import InputError

NAN = np.nan


def points(content):
    return parse_points(Text("list.csv", content)).points.tolist()


@pytest.fixture
def grid(tmp_path):
    def read(content, **options):
        (tmp_path / "grid.csv").write_bytes(content.encode())
        return read_grid(tmp_path / "grid.csv", **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "1.5,2\n-3,1400.25",
        "x,y\r\n1.5,2\r\n\r\n-3,1400.25\r\n,\r\n",
        "Y;X\r2;1,5\r1.400,25;-3\r",
        "sep=;\nx;y\n1.5;2\n-3;1400.25\n",
        "1,5\t2\n\u22123\t1400,25\n",
        "1,5 2\n-3 1400,25\n",
        "# x y\n  1.5   2.0e0 \n# a remark\n -3  1.40025E+03\n",
        'Board 7,,\nMade,2026,\n\nRef,Mid X (mm),Mid Y (mm)\n"J1, top","1.5",2\n#2,-3,"1,400.25"\n',
        "id,PosX,PosY,rotation\n7,1.5,2,90\n9,-3,1400.25,\n",
        "east,north\n1.5, 2\n-3, 1400.25\n",
        "2,1.5,2\n1,-3,1400.25\n",
        "name, x, y\npad 1, 1.5, 2\npad 2, -3, 1400.25\nTotal, -1.5, 1402.25\n",
        "pad 10,1.5,2\npad 11,-3,1400.25\n",
        "pad 1|1.5|2\npad 2|-3|1400.25\n",
        "name,east,north\n#1 Main St,1.5,2\nOak Ave,-3,1400.25\n",
        'name,x,y\n"#Oak",1.5,2\n# a remark, on 2 stops\nElm,-3,1400.25\n',
        "#ff0000,1.5,2\n#00ff00,-3,1400.25\n",
        "name,x,y\nShell,1.5,2\nTotal,-3,1400.25\n",
        "name,x,y\nA,1.5,2\nB,-3,1400.25\nGrand Total,-1.5,1402.25\nAverage,-0.75,701.13\n",
        "name,x,y,kg\nA,1.5,2,1\nB,-3,1400.25,2\nTotal,,,3\n",
        "My stops,,\n\nA,1.5,2\nB,-3,1400.25\n",
        "My stops\nA,1.5,2\nB,-3,1400.25\n",
        "Stops by x, y\nname,x,y\nA,1.5,2\nB,-3,1400.25\n",
        ",0,1\n0,1.5,2\n1,-3,1400.25\n",
        "x,y,z\n1.5,2,-1.6\n-3,1400.25,-2\n",
        "Designator,Mid X,Mid Y,Rotation\nC1,1.5mm,2mm,90\nC2,-3mm,1400.25mm,0\n",
        "Drill 0.8mm\n1.5 2\n-3 1400.25\n",
        "size,east,north\n0.8mm,1.5,2\n1mm,-3,1400.25\n",
        "name,x,y\n#1 Main St,1.5 m,2 m\nTotal,-3 m,1400.25 m\n",
        "1,5 mm;2 mm\n-3 mm;1.400,25 mm\n",
        "name,x,y\n,(mm),(mm)\nA,1.5,2\nname,x,y\nB,-3,1400.25\n",
        "Point,Northing,Easting,Elevation\n101,2,1.5,9\n102,1400.25,-3,8\n",
    ],
)
def test_points_as_people_save_them(content):
    assert points(content) == [[1.5, 2], [-3, 1400.25]]


@pytest.mark.parametrize("content", ["1,250;3\n", "1.250;3.000\n", "1.250,3\n", "1,250\t3,000\n"])
def test_three_decimals_are_not_taken_for_thousands(content):
    assert points(content) == [[1.25, 3]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\nnan,4\n", "line 3: 'nan' is not a number"),
        ("nan,nan\n1,2\n3,4\n", "line 1: 'nan'"),
        ("x,y\n1,2\n#N/A,4\n", "line 3: '#N/A'"),
        ("1,oops\n1,2\n3,4\n", "line 1: 'oops'"),
        ("x,y\n1,2\n3,\n", "line 3: a number is missing"),
        ("x,y,name\n1,2,a\n3,4", "line 3: is truncated"),
        ('x,y,name\n1,2,a\n3,4,"b', "line 3: is truncated"),
        ("x,y\n1,5,2,5\n", "line 2: has more cells"),
        ("x;y\n1.234;5\n", "line 2: .*decimals or thousands"),
        ("x;y\n1.5;2\n3,5;4\n", "line 3: '3,5' has another decimal mark"),
        ("5,1,2\n9,3,4\n", "3 columns of numbers"),
        ("Mid X,Mid Y,Pad X,Pad Y\n1,2,3,4\n", "line 1: several columns"),
        ("city,lat,lon\nOslo,59.9,10.7\n", "line 1: latitude"),
        ("stop_name,stop_lat,stop_lon\nA,59.91,10.75\n", "line 1: latitude"),
        ("City,Latitude (deg),Longitude (deg)\nA,59.91,10.75\n", "line 1: latitude"),
        ("name,lat,height\nA,59.91,10\n", "only one of latitude and longitude"),
        ("a,b,metres,seconds\nMill,Quay,3,2\nMill,Inn,4,3\nQuay,Inn,5,4\n", "pairs of stops"),
        ("name,x,y\nA,1,2\n#B,3,4\n", "line 3: '#B' may start a comment or be a label"),
        ("id,x,y\n1,1,2\n#2,3,4\n", "line 3: '#2' may start a comment"),
        ("A,1mm,2mm\nB,3,4\nC,5,6\n", "line 2: '3' is not in the unit of '1mm'"),
        ("x,y\n1 m,2 m\n3 mm,4 mm\n", "line 3: '3 mm' is not in the unit of '1 m'"),
        ("1,2\n3,4mm\n", "line 2: '4mm' is not in the unit of '1'"),
        ("1x,2x\n3,4\n5,6\n", "line 1: '1x'"),
        ("59°,10°\n60°,5°\n", "line 1: .*name columns of degrees latitude"),
        ("CUST NO. X Y DEMAND\n1 40 50 0\n2 45 68 10\n", "line 2: has 4 cells under a header of 5"),
        ("name,x,y\nA,1,2\n\nSource: us\n", "line 4: .*if 'Source: us' is a note"),
        ("A,,\nB,3,4\nC,5,6\n", "line 1: a number is missing"),
        ("A,tbd,tbd\nB,3,4\nC,5,6\n", "line 1: 'tbd'"),
        ("A,1,2\nname,x,y\nB,3,4\n", "line 1: is a point above the header"),
        ("0,1\n10.5,20.5\n30.5,40.5\n", "line 1: may be a point, or .* pandas"),
        ("x;y\n1,250;980\n950;12,400\n", "line 2: .*decimals or thousands"),
        ("name,x,y\nA,1,2\nB,3,4\nGrand Total,5,7\n", "line 4: 'Grand Total' is not the sum"),
        ("x,y\n1,2\n3,4\n5,6\n7,8\n16,20\n", "line 6: holds the sums"),
        ("x,y\n", "has 0 points"),
        ('x,y\n1,2\n\n"3,4\n', "line 4: is truncated"),
        ("x,y\n1,2\n3,1e16\n5,6\n", "line 3: '1e16' is not a number"),
        ('x,y\n1,2\n"3\n4",5\n', "line 3: .* is not a number"),
        pytest.param("x,y\n" + "1," * 20_000, "line 2: has over 16,384 cells", id="wide"),
    ],
)
def test_bad_points(content, message):
    with pytest.raises(InputError, match=f"list.csv.*{message}"):
        points(content)


@given(
    st.lists(st.tuples(*[st.integers(-(10**9), 10**9)] * 2), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), (" ", "."), ("|", ".")]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_any_points_are_read_as_written(cents, marks, ending, grouped):
    (separator, point), expected = marks, [[x / 100, y / 100] for x, y in cents]
    local = str.maketrans(".,", ",." if point == "," else ".,")
    form = '"{:,.2f}"' if grouped else "{:.2f}"
    rows = [["x", "y"], *([form.format(v).translate(local) for v in row] for row in expected)]
    assert points(ending.join(map(separator.join, rows))) == expected


def test_rows_move_whole_and_the_rest_stays():
    content = 'Title\r\nname;x;y\r\n"two\nlines";1,0;2\r\n\r\nb\udce9; 3;4\r\nc;5;06'
    moved = parse_points(Text("list.csv", content, "\ufeff")).reordered([2, 1, 0])
    assert moved.table.text.encoded() == (
        b'\xef\xbb\xbfTitle\r\nname;x;y\r\nc;5;06\r\n\r\nb\xe9; 3;4\r\n"two\nlines";1,0;2'
    )


@pytest.mark.parametrize(
    "content",
    [
        "1,2.5\n3,4",
        "\ufeffWeights;;\r\n;;\r\n1;2,5;\r\n3;4;\r\n;;\r\n",
        ",a,b\nfirst,1,2.5\nsecond,3,4\n",
        "# weights\n 1  2.5\n\n 3  4\n",
        ",1,2.5\n,3,4\n",
        ",a,b,Total\n#1,1,2.5,3.5\n#2,3,4,7\nTotal,4,6.5,10.5\n",
        ",a,b,Sum\nr,1,2.5,3.5\ns,3,4,7\nSum,4,6.5,\n",
        ",0,1\n0,1,2.5\n1,3,4\n",
        '"","V1","V2"\n"1",1,2.5\n"2",3,4\n',
    ],
)
def test_grids_as_people_save_them(grid, content):
    assert grid(content).tolist() == [[1, 2.5], [3, 4]]


@pytest.mark.parametrize(
    "content",
    [
        ",A,B,C\n1,,,\n2,,5,\n3,4,,\n",
        ",,\n,5,\n4,,\n",
        "Givens\n\t\t\n\t5\t\n4\t\t\n\n",
        ". . .\n_ 5 ?\n4 - .\n",
    ],
)
def test_blank_cells_and_rows_keep_their_places(grid, content):
    expected = [[NAN, NAN, NAN], [NAN, 5, NAN], [4, NAN, NAN]]
    assert np.array_equal(grid(content, blanks=True), expected, equal_nan=True)


@pytest.mark.parametrize("content", ["1,,\n,4,\n", "1,\n,4\n,\n", ",\nMy title,\n,\n1,\n,4\n"])
def test_a_blank_margin_is_not_part_of_a_square(grid, content):
    assert np.array_equal(grid(content, blanks=True), [[1, NAN], [NAN, 4]], equal_nan=True)


@pytest.mark.parametrize(
    ("content", "blanks", "message"),
    [
        ("1,2,3\n4,,6\n", False, "line 2: a number is missing"),
        ("1,2\n3\n", True, "line 2: has 1 cells, but line 1 has 2"),
        ("1,2\nNaN,4\n", True, "line 2: 'NaN'"),
        ("1,,\n,,\n,x2,3\n", True, "line 3: 'x2'"),
        ("r,1,2\ns,3,4\nTotal,4,7\n", False, "line 3: 'Total' is not the sum"),
        ("1,1,1,3\n" * 3 + "3,3,3,9\n", False, "line 4: the last row and column are sums"),
        ("a,b\n", False, "no rows of numbers"),
    ],
)
def test_bad_grids(grid, content, blanks, message):
    with pytest.raises(InputError, match=message):
        grid(content, blanks=blanks)
