"""QAPLIB and TSPLIB files."""

import contextlib
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gaisland.formats import text
from gaisland.formats.grid import read_grid
from gaisland.formats.points import read_points
from gaisland.formats.qaplib import read_qaplib
from gaisland.formats.tsplib import read_tour, read_tsplib, tour_text
from islands.core.errors import InputError

QAP = "2\n\n1 2\n3 4\n\n5 6\n7 8\n"
POINTS = """NAME: three
TYPE : TSP (made up)
DIMENSION: 3
EDGE_WEIGHT_TYPE : CEIL_2D
NODE_COORD_SECTION
 2 1.5e+01 -2
1 0 0
3 7 80
EOF
"""
MATRIX = np.array([[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]])
LAYOUTS = {
    "FULL_MATRIX": "99 1 2 3 1 99\n4 5 2 4 99 6 3 5 6 99",
    "UPPER_ROW": "1 2 3 4 5 6",
    "LOWER_ROW": "1 2 4 3 5 6",
    "UPPER_DIAG_ROW": "0 1 2 3 0 4 5 0 6 0",
    "LOWER_DIAG_ROW": "0 1 0 2 4 0 3 5 6 0",
    "UPPER_COL": "1 2 4 3 5 6",
    "LOWER_COL": "1 2 3 4 5 6",
    "UPPER_DIAG_COL": "0 1 0 2 4 0 3 5 6 0",
    "LOWER_DIAG_COL": "0 1 2 3 0 4 5 0 6 0",
}
ONE_WAY = "0 9 2 3 1 0 4 5 2 4 0 6 3 5 6 0"
READERS = [read_qaplib, read_tsplib, read_tour, read_grid, read_points]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "input").write_bytes(content.encode())
        return tmp_path / "input"

    return save


@pytest.mark.parametrize(
    "content",
    [
        "2,\r\n1,2\r\n3,4\r\n,\r\n5,6\r\n7,8\r\n",
        "2;\n1;2\n3;4\n5;6\n7;8",
        "# 2 halls, 2 machines\n2\nFlow:\n1, 2\n3, 4\nDistance:\n5, 6\n7, 8\nEOF\n\x1a",
    ],
)
def test_qaplib_from_a_spreadsheet_or_with_remarks(saved, content):
    assert np.array_equal(read_qaplib(saved(content)), np.arange(1, 9).reshape(2, 2, 2))


def explicit(layout, numbers):
    return (
        f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout} \n"
        f"EDGE_WEIGHT_SECTION\n{numbers}\nDISPLAY_DATA_SECTION\n1 0 0\n"
    )


@pytest.mark.parametrize(
    "content", [QAP, "\ufeff" + QAP.replace("\n", "\r\n"), "2 70" + QAP[1:], "2 1 2 3 4 5 6 7 8"]
)
def test_qaplib_keeps_asymmetry_and_diagonals(saved, content):
    flow, distance = read_qaplib(saved(content))
    assert (flow.tolist(), distance.tolist()) == ([[1, 2], [3, 4]], [[5, 6], [7, 8]])
    assert flow.dtype == distance.dtype == np.int64


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (QAP[:-3], "line 7: is truncated"),
        (QAP + "9", "line 8: has too many"),
        (QAP.replace("6", "nan"), "line 6: 'nan' is not a number"),
        (QAP.replace("3", "3,5"), "line 4: '3,5' is not a number"),
        (QAP.replace("4", "1e99").replace("\n", "\r"), "line 4: '1e99'"),
        ("\n-2\n", "line 2: the first number is the size"),
        ("1000000000\n1 2", "is truncated"),
    ],
)
def test_bad_qaplib(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_qaplib(saved(content))


@pytest.mark.parametrize(
    "content", [POINTS, POINTS.lower(), POINTS.replace("\n", " \r\n\r\n"), POINTS[:-4]]
)
def test_tsplib_points_are_in_node_order(saved, content):
    instance = read_tsplib(saved(content))
    assert instance.metric == "CEIL_2D"
    assert instance.points.tolist() == [[0, 0], [15, -2], [7, 80]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_symmetric_layout(saved, layout):
    assert np.array_equal(read_tsplib(saved(explicit(layout, LAYOUTS[layout]))).matrix, MATRIX)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("TYPE: TSP\n" + explicit("FULL_MATRIX", ONE_WAY), "1 to 2 is 9.*TYPE : ATSP"),
        (POINTS.replace("TSP", "CVRP"), "line 2: TYPE 'CVRP'"),
        (POINTS.replace("CEIL_2D", "EUC_3D"), "line 4: .*not one of EUC_2D"),
        (POINTS.replace("3 7 80\n", ""), "line 7: .*truncated"),
        (POINTS[:-6], "line 8: may be truncated"),
        (POINTS.replace("-2", "NaN"), "line 6: 'NaN'"),
        (POINTS.replace("3 7", "2 7"), "each node from 1 to 3 once"),
        (POINTS.replace(": 3", ": 99999999999"), "line 3: DIMENSION"),
        (POINTS.replace("EOF", "FIXED_EDGES_SECTION\n1 2\n-1"), "line 9: fixed edges"),
        ("DIMENSION: 2\n" + POINTS, "line 4: DIMENSION is given twice"),
        (explicit("UPPER_ROW", "1 2").replace(": 4", ": 900000"), "truncated"),
    ],
)
def test_bad_tsplib(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_tsplib(saved(content))


def test_a_row_of_an_atsp_file_is_the_node_left(saved):
    matrix = read_tsplib(saved("TYPE: ATSP\n" + explicit("FULL_MATRIX", ONE_WAY))).matrix
    assert (matrix[0, 1], matrix[1, 0]) == (9, 1)


def test_tours_count_from_one(saved):
    content = tour_text(np.array([2, 0, 1]))
    assert content.endswith("DIMENSION : 3\nTOUR_SECTION\n3\n1\n2\n-1\nEOF\n")
    assert read_tour(saved(content)).tolist() == [2, 0, 1]


@pytest.mark.parametrize("read", READERS)
def test_unusable_files_are_named(read, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_CHARACTERS", 100)
    for content, cause in [
        (" \n", "is empty"),
        ("1\0", "is not plain"),
        ("1 " * 51, "is too large"),
    ]:
        with pytest.raises(InputError, match=f"input: {cause}"):
            read(saved(content))
    for path in (tmp_path, tmp_path / "missing"):
        with pytest.raises(InputError, match="cannot be read"):
            read(path)


@pytest.mark.parametrize(
    ("read", "sample"),
    [
        (read_qaplib, QAP),
        (read_tsplib, POINTS),
        (read_tsplib, explicit("UPPER_ROW", LAYOUTS["UPPER_ROW"])),
        (read_tour, "TOUR_SECTION\n2\n1\n-1\n"),
        (read_grid, "a;b\n1,5;2\n3;4\n"),
        (lambda path: read_grid(path, blanks=True), "1,,3\n,,\n.,5,\n"),
        (read_points, 'name,x,y\n"a,b",1,2\nc,3.5,4\n'),
        (read_points, "1 2\n3 4\n"),
    ],
)
@settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_without_a_crash(read, sample, saved, data):
    junk = st.text('0123456789 \t\r\n,;:.-+e"#xnai\u00a0\u0663\x1c', max_size=4) | st.text(
        max_size=2
    )
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(sample)))
        sample = sample[:start] + data.draw(junk) + sample[start + data.draw(st.integers(0, 9)) :]
    with contextlib.suppress(InputError):
        result = read(saved(sample))
        assert not isinstance(result, np.ndarray) or not np.isinf(result).any()


def test_readers_load_neither_numba_nor_ray():
    modules = ", ".join(
        f"gaisland.formats.{name}" for name in ("grid", "points", "qaplib", "tsplib")
    )
    check = f"import sys, {modules}; assert not {{'numba', 'ray'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
