"""`gaisland drill`, and tours from files."""

import json
import math
import os
import signal
import subprocess
import sys
from itertools import chain, pairwise, permutations, product

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import gaisland
from gaisland import InputError
from gaisland.drilling import route, searches
from gaisland.drilling.report import showing_progress
from gaisland.formats.tsplib import read_tour

BOARD = ROOT / "configs" / "board.drl"
MEASURES = {
    "euclidean": math.hypot,
    "manhattan": lambda x, y: abs(x) + abs(y),
    "chebyshev": lambda x, y: max(abs(x), abs(y)),
}


def length(points, metric="euclidean"):
    return sum(MEASURES[metric](a[0] - b[0], a[1] - b[1]) for a, b in pairwise(points))


def travel(file, start, metric):
    """The sample board's travel, whose lines all have decimal points and both coordinates."""
    total = 0
    for line in file.read_text().splitlines():
        if line.startswith("X"):
            points = [tuple(map(float, part[1:].split("Y"))) for part in line.split("G85")]
            total, start = total + length([start, points[0]], metric), points[-1]
    return total


def lines_by_drill(file):
    return [sorted(part.splitlines()) for part in file.read_text().split("\nT")]


def scattered(file, sizes):
    rng = np.random.default_rng(1)
    holes = ["".join(f"X{x:.2f}Y{y:.2f}\n" for x, y in rng.random((n, 2)) * 90) for n in sizes]
    file.write_text("".join(f"T{t}C0.{t}\n{run}" for t, run in enumerate(holes, 1)) + "M30\n")
    return file


@pytest.mark.parametrize("metric", MEASURES)
def test_the_sample_board_gets_shorter_and_stays_the_same_board(tmp_path, metric):
    out, start = tmp_path / "fast.drl", (100, 64)
    result = gaisland.drill(BOARD, out, metric=metric, start=start, seed=1, islands=1, workers=1)
    assert lines_by_drill(out) == lines_by_drill(BOARD)
    assert result.before == pytest.approx(travel(BOARD, start, metric))
    assert result.after == pytest.approx(travel(out, start, metric))
    assert result.after == pytest.approx(sum(row.after for row in result.drills))
    assert result.after < 0.3 * result.before
    assert [(row.drill, row.holes) for row in result.drills][3:] == [("T4", 4), ("T5", 0)]
    assert os.listdir(tmp_path) == ["fast.drl"]
    assert gaisland.drill(out, metric=metric, start=start, seconds=0.001).after <= result.after


point = st.tuples(st.integers(0, 9), st.integers(0, 9))


@given(st.lists(st.lists(point, min_size=1, max_size=3), min_size=1, max_size=3))
def test_small_runs_are_joined_in_the_best_way(runs):
    points = np.array([*chain(*runs)], float)
    order = route.shortest_order(points, points, [*map(len, runs)], (0, 0), "euclidean", None, None)
    best = min(length([(0, 0), *chain(*way)]) for way in product(*map(permutations, runs)))
    assert length([(0, 0), *points[order]]) == pytest.approx(best)


def test_a_bad_search_cannot_lengthen_the_path():
    def shuffle(points, start, end):
        return np.random.default_rng(1).permutation(len(points))

    line = np.column_stack([np.arange(400.0), np.zeros(400)])
    order = route.shortest_order(line, line, [20, 380], (0, 0), "euclidean", shuffle, shuffle)
    assert order.tolist() == list(range(400))


@pytest.mark.parametrize("xs", [[5], [5, 2], [5, 2, 3], [4] * 9, [7, 1, 9, 3, 3, 8, 2, 5, 6, 4]])
def test_few_duplicate_and_collinear_rows(tmp_path, xs):
    def table(values):
        return "Note;X;Y\r\n" + "".join(f"=A{x};{x},0;0\r\n" for x in values)

    (tmp_path / "in.csv").write_bytes(table(xs).encode())
    assert gaisland.drill(tmp_path / "in.csv", tmp_path / "out.csv").after == max(xs)
    assert (tmp_path / "out.csv").read_bytes() == table(sorted(xs)).encode()


@pytest.mark.parametrize("body", ["", "T1\r\nG00X1.Y1.\r\nM15\r\nG01X2.\r\nM16\r\n"])
def test_a_board_without_holes_is_copied(tmp_path, body):
    content = f"\ufeffM48\r\nMETRIC\r\n%\r\n{body}M30".encode()
    (tmp_path / "in.txt").write_bytes(content)
    assert "Total" in str(gaisland.drill(tmp_path / "in.txt", tmp_path / "out.txt"))
    assert (tmp_path / "out.txt").read_bytes() == content


@pytest.mark.parametrize("name", ["holes.gbr", "holes.drl"])
def test_a_gerber_file_is_called_one(tmp_path, name):
    (tmp_path / name).write_text("%FSLAX45Y45*%\n%MOMM*%\nD10*\nX+300Y+200D03*\nM02*\n")
    with pytest.raises(InputError, match=r"is a Gerber file.*Excellon"):
        gaisland.drill(tmp_path / name)


def test_nothing_is_overwritten_unasked_and_the_input_never(tmp_path):
    file, other = scattered(tmp_path / "in.drl", [5]), tmp_path / "other.drl"
    content = file.read_bytes()
    os.link(file, tmp_path / "alias.drl")
    other.write_text("precious")
    for out, overwrite, cause in [
        (file, True, "is the input"),
        (tmp_path / "alias.drl", True, "is the input"),
        (other, False, "already exists"),
        (tmp_path, True, "not a regular file"),
        (tmp_path / "missing" / "out.drl", False, "cannot write"),
    ]:
        with pytest.raises(InputError, match=cause):
            gaisland.drill(file, out, overwrite=overwrite)
    assert (file.read_bytes(), other.read_text()) == (content, "precious")
    gaisland.drill(file, other, overwrite=True)
    assert lines_by_drill(other) == lines_by_drill(file)


@pytest.mark.parametrize(
    "option",
    [
        {"metric": "far"},
        {"start": (1, math.nan)},
        {"start": 3},
        {"seconds": -1},
        {"workers": 0},
        {"zeros": "both"},
        {"digits": "24"},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        gaisland.drill(BOARD, **option)


def test_ctrl_c_writes_the_best_so_far(tmp_path, monkeypatch):
    from gaisland.session import Session

    step = Session.step

    def step_and_interrupt(session):
        progress = step(session)
        signal.raise_signal(signal.SIGINT)
        return progress

    monkeypatch.setattr(Session, "step", step_and_interrupt)
    file, out = scattered(tmp_path / "in.drl", [400, 500]), tmp_path / "out.drl"
    result = gaisland.drill(file, out, seconds=100)
    assert result.interrupted
    assert result.drills[0].after < result.drills[0].before / 5
    assert lines_by_drill(out) == lines_by_drill(file)


@pytest.mark.parametrize(("size", "seconds"), [(10, None), (10, 1e-6), (50, 1e-6)])
def test_many_small_stretches_start_the_islands_only_once(tmp_path, monkeypatch, size, seconds):
    runs = []
    monkeypatch.setattr(
        searches, "evolve", lambda *a, **k: runs.append(a) or gaisland.evolve(*a, **k)
    )
    result = gaisland.drill(scattered(tmp_path / "in.drl", [size] * 20), seconds=seconds, seed=1)
    assert len(runs) == 1
    assert result.after < 20 * 90 * 0.9 * math.sqrt(size)  # what the best open paths measure


def test_ctrl_c_between_searches_keeps_what_they_found(tmp_path):
    lines, file = [], scattered(tmp_path / "in.drl", [40, 40, 40])

    def interrupt_the_second(line):
        lines.append(line)
        if len(lines) == 2:
            raise KeyboardInterrupt

    result = gaisland.drill(file, tmp_path / "out.drl", progress=interrupt_the_second)
    assert result.interrupted
    assert result.drills[0].after < result.drills[0].before / 3
    assert lines_by_drill(tmp_path / "out.drl") == lines_by_drill(file)


def test_ray_starts_once_and_writes_the_same_file(tmp_path, monkeypatch):
    import ray

    starts, used, init = [], [], ray.init
    monkeypatch.setattr(ray, "init", lambda *a, **k: starts.append(init(*a, **k)))

    def evolve(*arguments, **keys):
        *_, last = gaisland.evolve(*arguments, **keys)
        used.append(last.result.executor)
        yield last

    monkeypatch.setattr(searches, "evolve", evolve)
    monkeypatch.setattr(searches, "SMALL", 10)
    file = scattered(tmp_path / "in.drl", [20, 9, 25])
    for executor in "threads", "ray":
        gaisland.drill(file, tmp_path / executor, seed=3, islands=2, workers=1, executor=executor)
    assert (len(starts), used.count("ray"), ray.is_initialized()) == (1, 2, False)
    assert (tmp_path / "ray").read_bytes() == (tmp_path / "threads").read_bytes()


def test_the_command(command, tmp_path):
    (tmp_path / "in.drl").write_text("M48\nINCH\n%\nT1\nX15Y0\nX125Y0\nM30\n")
    refused = command("drill", "in.drl", "-o", "out.drl")
    assert refused.returncode == 2
    assert "in.drl, line 5" in refused.stderr and "--zeros" in refused.stderr
    assert not (tmp_path / "out.drl").exists()

    line = "drill", "in.drl", "-o", "out.drl", "--zeros", "LZ", "--start", "-1,0"
    printed = command(*line, "--metric", "manhattan").stdout
    assert "Total 2 18.50 16.00 13.5% Manhattan travel in inch" in " ".join(printed.split())
    assert "assume --digits 2.4" in printed
    assert json.loads(command(*line, "--overwrite", "--json").stdout)["drills"][0]["after"] == 16


def test_progress_names_each_search_and_ends_at_the_travel(tmp_path):
    lines, file = [], scattered(tmp_path / "in.drl", [9, 30])
    result = gaisland.drill(file, seed=1, islands=1, workers=1, progress=lines.append)
    assert "Ordering holes 1 to 9 of 39" in lines
    stage, _, length = lines[-1].partition(": travel ")
    assert stage == "Ordering holes 10 to 39 of 39"
    assert float(length) == pytest.approx(result.drills[1].after, rel=0.1)


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_shows_progress(monkeypatch, capsys, terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    with showing_progress() as show:
        show("Ordering holes")
    out, err = capsys.readouterr()
    assert (out, "Ordering holes" in err) == ("", terminal)


def test_the_sample_config_leaves_its_tour(tmp_path):
    result = gaisland.solve(ROOT / "configs" / "tsp.yaml", out=tmp_path / "run")
    stops = np.loadtxt(ROOT / "configs" / "stops.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    order = read_tour(tmp_path / "run" / "best.tour")
    assert length(stops[[*order, order[0]]]) == pytest.approx(result.best)


@pytest.mark.parametrize(
    ("rest", "keys", "best"),
    [
        ("CEIL_2D\nNODE_COORD_SECTION\n1 0 0\n2 1 1\n3 2 0", {}, 6),
        ("CEIL_2D\nNODE_COORD_SECTION\n1 0 0\n2 1 1\n3 2 0", {"metric": "chebyshev"}, 4),
        ("EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 1 0\n3 2 0", {"closed": False, "start": [9, 0]}, 9),
        ("EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n3 4 5", {}, 12),
    ],
)
def test_a_tsplib_file_brings_its_own_distances(tmp_path, rest, keys, best):
    (tmp_path / "three.txt").write_text(f"DIMENSION: 3\nEDGE_WEIGHT_TYPE: {rest}\nEOF\n")
    assert gaisland.solve({"type": "tsp", "file": str(tmp_path / "three.txt"), **keys}).best == best


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigterm_writes_the_best_so_far(tmp_path):
    file, out = scattered(tmp_path / "in.drl", [400, 500]), tmp_path / "out.drl"
    script = (
        "import signal, gaisland.__main__; from gaisland.session import Session as S\n"
        "S._record = lambda *_: signal.raise_signal(signal.SIGTERM)\n"
        "gaisland.__main__.main()"
    )
    line = [sys.executable, "-c", script, "drill", file, "-o", out, "--seconds", "100"]
    assert subprocess.run(line, cwd=ROOT, capture_output=True).returncode == 130
    assert lines_by_drill(out) == lines_by_drill(file)
    assert out.read_text() != file.read_text()
