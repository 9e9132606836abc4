"""Tours in degrees, with one-way and missing roads and with fixed stops, against brute force."""

import csv
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import gaisland
from gaisland import terminal, tsp
from islands.tours.assignment import cheapest_assignment


def solve(problem, **config):
    return gaisland.solve(problem, **{"seed": 1, "islands": 2, "workers": 1} | config)


def great_circles(places):
    lat, lon = np.radians(places).T
    across = np.cos(lat[:, None]) * np.cos(lat) * np.sin((lon[:, None] - lon) / 2) ** 2
    return 12742 * np.arcsin(np.sqrt(np.sin((lat[:, None] - lat) / 2) ** 2 + across).clip(max=1))


def score(matrix, order, closed=True):
    """The legs without a road, and the length."""
    assert sorted(order) == list(range(len(matrix)))
    legs = [matrix[a][b] for a, b in itertools.pairwise([*order, *order[:closed]]) if a != b]
    return legs.count(math.inf), sum(legs)


@st.composite
def small_routes(draw):
    n = draw(st.integers(1, 6))
    legs = st.sampled_from([0, 1, 2, 3, 5, 8, 13, 40, math.inf])
    matrix = np.array(draw(st.lists(legs, min_size=n * n, max_size=n * n)), float).reshape(n, n)
    if draw(st.booleans()):
        matrix = np.minimum(matrix, matrix.T)
    start, end = draw(st.permutations([*range(n), None, None]))[:2]
    shape = {} if draw(st.booleans()) else {"closed": False, "start": start, "end": end}
    return matrix, shape


@settings(max_examples=80)
@given(small_routes())
def test_a_few_stops_are_solved_exactly(route):
    (matrix, shape), closed = route, not route[1]

    def fits(order):
        return shape.get("start") in (None, order[0]) and shape.get("end") in (None, order[-1])

    result = solve(tsp(matrix=matrix, **shape))
    orders = filter(fits, itertools.permutations(range(len(matrix))))
    assert fits(result.solution)
    assert (result.violation, result.best) == score(matrix, result.solution, closed)
    assert (result.violation, result.best) == min(score(matrix, o, closed) for o in orders)
    assert result.feasible == (result.best < math.inf)


@pytest.mark.parametrize("forbidden", [None, 1e30, math.inf])
@pytest.mark.parametrize("closed", [True, False])
def test_a_planted_one_way_tour_is_found(closed, forbidden):
    rng, n = np.random.default_rng(0), 150
    matrix, planted = rng.integers(11, 200, (n, n)).astype(float), rng.permutation(n)
    if forbidden:
        matrix[rng.random((n, n)) < 0.9] = forbidden
    matrix[planted, np.roll(planted, -1)] = 10
    assert solve(tsp(matrix=matrix, closed=closed)).best == 10 * (n - (not closed))


def test_a_price_for_arriving_changes_no_tour():
    rng = np.random.default_rng(0)
    plain, tolls = great_circles(rng.random((80, 2))), rng.random(80) * 50
    one_way = solve(tsp(matrix=plain + tolls))
    assert one_way.best - tolls.sum() == pytest.approx(solve(tsp(matrix=plain)).best, rel=1e-3)


@given(n=st.integers(2, 30), seed=st.integers(0, 99), most=st.sampled_from([2, 1000]))
def test_the_prices_of_an_assignment_prove_it_cheapest(n, seed, most):
    costs = np.random.default_rng(seed).integers(0, most, (n, n))
    successor, leaving, arriving = cheapest_assignment(costs)
    np.fill_diagonal(costs, 10**9)
    least = costs[linear_sum_assignment(costs)].sum()
    assert sorted(successor) == list(range(n))
    assert costs[range(n), successor].sum() == least == leaving.sum() + arriving.sum()
    assert (costs >= leaving[:, None] + arriving).all()


@pytest.mark.parametrize("n", [9, 600])
@pytest.mark.parametrize(
    ("corner", "extent"),
    [
        ((59.7, 10.2), (0.6, 1.2)),
        ((-20, 175), (9, 10)),
        ((88, 0), (2, 360)),
        ((-90, 0), (180, 360)),
    ],
    ids=["town", "date line", "pole", "world"],
)
def test_degrees_give_the_tour_of_their_great_circles(corner, extent, n):
    places = np.random.default_rng(0).random((n, 2)) * extent + corner
    places[:, 1] = (places[:, 1] + 180) % 360 - 180
    km, stop = great_circles(places), {"generations": 30}
    result = solve(tsp(places, metric="haversine"), stop=stop)
    assert result.best == pytest.approx(score(km, result.solution)[1], rel=1e-10)
    assert result.best <= solve(tsp(matrix=km), stop=stop).best * (1.01 if n > 9 else 1 + 1e-10)


def test_a_path_in_degrees_runs_from_a_place_to_a_named_stop():
    stops = pd.DataFrame({"lon": [-179, 179, -178, 178], "lat": 0}, index=[*"abcd"])
    result = solve(tsp(stops, metric="haversine", closed=False, start=(0, 177), end="c"))
    assert result.solution.tolist() == [3, 1, 0, 2]
    assert result.best == pytest.approx(6371 * math.radians(5))


def test_a_frames_columns_are_matched_to_its_rows():
    frame = pd.DataFrame([[9, 1, 0], [1, 0, 9], [0, 9, 1]], index=[*"abc"], columns=[*"cba"])
    result = solve(tsp(matrix=frame, closed=False, start="b"))
    assert (result.solution.tolist(), result.best) == ([1, 2, 0], 2)


@pytest.mark.parametrize("keys", [{"search": {"type": "ga"}}, {"initial": [[2, 3, 0, 1]]}])
def test_fixed_stops_hold_in_any_search_and_from_any_start(keys):
    matrix = [[0, 2, 5, 7], [2, 0, 4, 8], [5, 4, 0, 3], [7, 8, 3, 0]]
    result = solve(
        tsp(matrix=matrix, closed=False, start=1, end=2), stop={"generations": 3}, **keys
    )
    assert (result.solution.tolist(), result.best) == ([1, 0, 3, 2], 12)


def test_a_fixed_stop_stays_apart_from_its_twin():
    result = solve(tsp([(0, 0), (0, 0), (2, 0), (1, 0), (2, 0)], closed=False, start=1, end=2))
    assert result.solution.tolist() == [1, 0, 3, 4, 2]


@pytest.mark.parametrize("n", [200, 700])
def test_one_far_point_does_not_spoil_the_tour_of_the_rest(n):
    near, lengths = np.random.default_rng(0).random((n, 2)), []
    for far in 1e3, 1e12:
        order = solve(tsp([(far, far), *near]), stop={"generations": 60}).solution[1:] - 1
        lengths.append(np.hypot(*np.diff(near[order], axis=0).T).sum())
    assert lengths[1] < 1.005 * lengths[0]


def route_of(folder):
    with open(folder / "route.csv", encoding="utf-8-sig", newline="") as file:
        return [list(row.values()) for row in csv.DictReader(file)]


def test_a_table_of_roads_comes_back_as_names_and_legs(tmp_path):
    roads = "Mill,Quay,0.1,9\nMill,Barn,5,9\nQuay,Barn,4,9\nQuay,Café,0.2,9\nBarn,Café,3,9\n"
    (tmp_path / "roads.csv").write_text("from,to,km,minutes\n" + roads, encoding="utf-8")
    keys = {"type": "tsp", "file": str(tmp_path / "roads.csv"), "column": "km"}
    result = solve(keys, out=tmp_path / "tour")
    assert route_of(tmp_path / "tour") == [
        ["Mill", "0", "0.1", "0.1"],
        ["Quay", "1", "0.2", "0.3"],
        ["Café", "3", "3", "3.3"],
        ["Barn", "2", "5", "8.3"],
    ]
    assert "Route: 'Mill', 'Quay', 'Café', 'Barn'" in terminal.summary(result)
    solve(keys | {"closed": False, "start": "Quay", "end": 0}, out=tmp_path / "path")
    assert gaisland.resume(tmp_path / "path").best == pytest.approx(8.2)
    assert [row[::2] for row in route_of(tmp_path / "path")] == [
        ["Quay", "0.2"],
        ["Café", "3"],
        ["Barn", "5"],
        ["Mill", "0"],
    ]


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    risky, plain = ["=1+1", " @x", "-2", "007", "3-4", "1e5"], ["12", "1 Main St", 'a;"b",\n=c']
    line = np.c_[np.arange(9), np.zeros(9)]
    solve(tsp(line, closed=False, start=(-1, 0), names=risky + plain), out=tmp_path)
    assert [row[0] for row in route_of(tmp_path)] == ["start", *("'" + n for n in risky), *plain]


def streets(n, two_way):
    """A planted tour that winds through a grid, and a few more roads between neighbours."""
    rng, cells = np.random.default_rng(0), np.arange(n * n).reshape(n, n)
    places = np.argwhere(cells >= 0)
    apart = np.abs(places[:, None] - places).max(axis=2)
    roads = (apart == 1) & (rng.random(apart.shape) < (0.12 if two_way else 0.3))
    cells[1::2, 1:] = cells[1::2, :0:-1].copy()
    planted = np.r_[cells[:, 1:].ravel(), cells[::-1, 0]]
    roads[planted, np.roll(planted, -1)] = True
    matrix = np.where(roads, rng.integers(1, 100, roads.shape), np.inf)
    return np.minimum(matrix, matrix.T) if two_way else matrix


@pytest.mark.parametrize("two_way", [False, True])
@pytest.mark.parametrize("shape", [{}, {"closed": False}, {"closed": False, "start": 1, "end": 0}])
def test_the_first_tour_keeps_to_sparse_roads(two_way, shape):
    matrix = streets(16, two_way)
    result = solve(tsp(matrix=matrix, **shape), stop={"evaluations": 2})
    assert score(matrix, result.solution, not shape) == (0, result.best)
    assert "start" not in shape or (result.solution[0], result.solution[-1]) == (1, 0)


def test_patching_gives_up_where_two_loops_meet_at_one_stop():
    matrix = np.full((7, 7), math.inf)
    matrix[:4, :4] = matrix[3:, 3:] = 1
    assert solve(tsp(matrix=matrix)).violation == 1


def test_a_tour_that_needs_a_missing_road_says_which():
    matrix = [[0, 1, 1], [1, 0, math.inf], [1, math.inf, 0]]
    result = solve(tsp(matrix=matrix, names=["Mill", "Quay", "Inn"]))
    assert (result.feasible, result.best) == (False, math.inf)
    assert "there is no road from 'Quay' to 'Inn'." in terminal.summary(result)
    assert "does not prove that there is none" in terminal.summary(result)
