"""The relay and its methods, on the kinds of problem that each is there for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from gaisland import (
    Choice,
    Float,
    InputError,
    Int,
    Mixed,
    Optimizer,
    Outcome,
    Problem,
    Real,
    Shares,
    solve,
)
from gaisland.config import model
from islands.continuous.quadratic_program import Program, project

WEIGHTS, CENTRE = np.arange(1.0, 11), np.linspace(-2, 2, 10)
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]


def evaluations(genome, fitness, target, search=None, seeds=3, limit=20_000, initial=None, **keys):
    """Return the median evaluations to the target."""
    problem = Problem(genome, fitness, compile=False, **keys)
    stop = {"target": target, "evaluations": limit}
    config = {"search": search or {}, "stop": stop, "initial": initial, "workers": 1}
    results = [solve(problem, seed=seed, **config) for seed in range(seeds)]
    return np.median([result.evaluations if result.solved else np.inf for result in results])


def ellipsoid(x):
    return np.sum(np.logspace(0, 6, 10) * (TURN @ (x - CENTRE)) ** 2)


def vessel(x):
    shell, head, r, length = x["shell"] / 16, x["head"] / 16, x["r"], x["length"]
    cost = (
        0.6224 * shell * r * length
        + 1.7781 * head * r**2
        + shell**2 * (3.1661 * length + 19.84 * r)
    )
    volume = np.pi * r**2 * (length + 4 / 3 * r)
    return Outcome(cost, (0.0193 * r - shell, 0.00954 * r - head, 1 - volume / 1296000))


VESSEL = Mixed(shell=Int(1, 99), head=Int(1, 99), r=Float(10, 200), length=Float(10, 200))


@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(1, 9))
def test_a_projection_meets_the_conditions_of_an_optimum(seed, size, count):
    rng, program = np.random.default_rng(seed), Program.new(size, count)
    normals, start = rng.normal(size=(count, size)), 3 * rng.normal(size=size)
    program.normals[:] = normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    program.limits[:] = limits = rng.normal(size=count) + 0.5
    point = start.copy()
    if project(point, program, count):
        slack, multipliers = limits - normals @ point, program.multipliers
        assert slack.min() > -1e-7 and multipliers.min() > -1e-7
        assert slack * multipliers == pytest.approx(0, abs=1e-5)
        assert point + multipliers @ normals == pytest.approx(start, abs=1e-6)
    else:  # by Farkas's lemma, some sum of the constraints reads 0 <= -1
        assert nnls(np.c_[normals, limits].T, np.r_[np.zeros(size), -1])[1] < 1e-6


@pytest.mark.parametrize(
    ("search", "most"),
    [({}, 600), ({"type": "cmaes"}, 6000), ({"type": "relay", "width": 8}, 1000)],
    ids=str,
)
def test_a_turned_valley(search, most):
    assert evaluations(Real(10, -3, 5), ellipsoid, 1e-8, search) < most


def test_a_separable_landscape_is_scanned():
    def rastrigin(x):
        return np.sum((x - CENTRE) ** 2 + 10 - 10 * np.cos(2 * np.pi * (x - CENTRE)))

    assert evaluations(Real(10, -5, 7), rastrigin, 1e-8) < 1500


@pytest.mark.parametrize(("search", "most"), [("sqp", 4000), ("cmaes", 12_000)])
def test_many_variables_need_no_matrix(search, most):
    weights, centre = np.logspace(0, 2, 40), np.linspace(-1.5, 1.5, 40)
    least = weights @ np.maximum(np.abs(centre) - 1, 0) ** 2
    keys = {"type": search, "full_matrix": 1}
    cost = lambda x: weights @ (x - centre) ** 2  # noqa: E731
    assert evaluations(Real(40, -1, 1), cost, least + 1e-4, keys, seeds=1) < most


def test_an_optimum_on_a_bound_is_found_exactly():
    problem = Problem(Real(10, -1, 0.7), lambda x: np.sum((x - CENTRE) ** 2), compile=False)
    solution = solve(problem, seed=1, stop={"evaluations": 300}).solution
    assert solution[:3].tolist() == [-1] * 3 and solution[7:].tolist() == [0.7] * 3


def test_an_optimum_at_the_edge_of_a_region_that_gives_nan():
    def cost(x):
        return np.sum((x - 1) ** 2) if x.sum() < 2 else np.nan

    assert evaluations(Real(4, -3, 3), cost, 1 + 1e-5) < 3000


@pytest.mark.parametrize(
    "spoil",
    [lambda v, x: v * (1 + 1e-6 * np.sin(1e11 * x.sum())), lambda v, x: float(f"{v:.6g}")],
    ids=["jitter", "rounding"],
)
def test_a_descent_copes_with_a_simulation_of_six_digits(spoil):
    def simulate(x):
        return Outcome(spoil(WEIGHTS @ x**2, x), spoil(1 - x.sum(), x))

    assert evaluations(Real(10, -1, 1), simulate, 1.001 / np.sum(1 / WEIGHTS), limit=2000) < 700


def test_a_descent_along_a_kinked_boundary_has_feasible_records():
    def design(x):
        return Outcome(-WEIGHTS @ x, np.max((TURN @ x) ** 2) + x @ x - 1)

    problem, stop = Problem(Real(10, -2, 2), design, compile=False), {"evaluations": 400}
    reach = np.abs(TURN @ WEIGHTS).sum() / np.sqrt(11)  # at a corner, so the optimum is further
    for seed in range(3):
        result = solve(problem, seed=seed, stop=stop)
        assert result.feasible and result.best < -reach


def test_a_given_point_is_followed_though_random_ones_are_better():
    def well(x):
        return (
            min(1.0, 1e4 * np.sum((x - 2) ** 2))
            if np.abs(x - 2).max() > 0.1
            else 300 * np.sum((x - 2) ** 2)
        )

    assert evaluations(Real(3, -5, 5), well, 1e-8, initial=[[2.09, 1.91, 2.05]]) < 60


def test_many_given_individuals_find_room():
    starts = np.random.default_rng(0).random((40, 2))
    result = solve(
        Problem(Real(2, 0, 1), np.sum, compile=False), initial=starts, stop={"generations": 0}
    )
    assert result.best == starts.sum(axis=1).min()


@pytest.mark.parametrize(("search", "most"), [("auto", 400), ("cmaes", 4000)])
def test_an_equality(search, most):
    target, keys = 1 / np.sum(1 / WEIGHTS) + 1e-5, {"equality": lambda x: x.sum() - 1}
    cost = lambda x: WEIGHTS @ x**2  # noqa: E731
    assert evaluations(Real(10, 0, 1), cost, target, {"type": search}, **keys) < most


def test_a_run_with_an_equality_ends_by_itself():
    def violation(x):
        return max(0.0, 25 - np.prod(x)) + max(0.0, abs(np.sum(x * x) - 40) - 1e-4)

    cost = lambda x: x[0] * x[3] * x[:3].sum() + x[2]  # noqa: E731
    result = solve(Problem(Real(4, 1, 5), cost, constraint=violation, compile=False), seed=4)
    assert result.best == pytest.approx(17.014, abs=1e-3) and result.evaluations < 20_000


def test_a_design_with_whole_numbers():
    def summed(x):
        return Outcome(vessel(x).value, sum(max(amount, 0) for amount in vessel(x).constraint))

    assert evaluations(VESSEL, vessel, 6059.714 * 1.0001) < 3000
    assert evaluations(VESSEL, summed, 6059.714 * 1.0001, seeds=5) < 10_000


@pytest.mark.parametrize("search", ["relay", "cmaes", "de", "sqp"])
def test_every_search_takes_every_kind_of_parameter(search):
    genome = Mixed(
        rate=Float(1e-6, 1, log=True),
        depth=Int(1, 1000, log=True),
        fixed=Float(2, 2),
        kind=Choice(["a", "b", "c"]),
        mix=Shares(3),
    )

    def cost(x):
        assert x["fixed"] == 2 and x["mix"].sum() == pytest.approx(1)
        scales = np.log(x["rate"] / 1e-4) ** 2 + np.log(x["depth"] / 7) ** 2
        return scales + (x["kind"] != "b") + np.sum((x["mix"] - [0.7, 0.3, 0]) ** 2)

    assert evaluations(genome, cost, 1e-6, {"type": search}, seeds=1) < 8000


@pytest.mark.parametrize(
    "genome", [Real(1, 3, 3), Real(1, 0, 1), Mixed(a=Choice([1, 2])), Mixed(a=Int(0, 3))], ids=repr
)
def test_the_smallest_genomes_and_a_flat_fitness(genome):
    assert solve(Problem(genome, lambda x: 1.0, compile=False), seed=1).best == 1


def test_asking_ahead_changes_nothing():
    def trials(count):
        optimizer, asked = Optimizer(Real(10, -3, 5), search={"type": "relay"}, seed=1), []
        while len(asked) < 600:
            asked += (batch := optimizer.ask(count))
            for trial in reversed(batch):
                optimizer.tell(trial, np.abs(TURN @ trial.x).sum())
        return [trial.x.tolist() for trial in asked[:600]]

    assert trials(1) == trials(5)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("budget", [10_000, 10**8])
def test_more_cpus_change_nothing_under_a_budget(budget, compiled):
    problem, given = (
        Problem(Real(10, -3, 5), ellipsoid),
        {"seed": 1, "stop": {"evaluations": budget}},
    )
    few, many = (model.resolve(given, problem, cpus, compiled).config for cpus in (4, 64))
    assert few.model_dump(exclude={"evaluation"}) == many.model_dump(exclude={"evaluation"})


def test_settings_still_name_their_search():
    problem = Problem(Real(10, -3, 5), ellipsoid)
    for keys, kind in (
        ({}, "auto"),
        ({"tournament": 3}, "ga"),
        ({"leaders": 0.3}, "de"),
        ({"width": 4}, "relay"),
    ):
        assert model.resolve({"search": keys}, problem, 4, True).config.search["type"] == kind
    with pytest.raises(InputError, match="sqp needs a real variable"):
        solve(Problem(Mixed(a=Int(0, 3)), len), search={"type": "sqp"})


def test_constraints_get_the_relay_even_on_a_small_budget():
    config = model.resolve({"stop": {"evaluations": 300}}, Problem(VESSEL, vessel), 4, False).config
    assert config.search["per_island"][0]["type"] == "relay"
