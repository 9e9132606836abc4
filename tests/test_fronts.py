"""Several objectives, from a problem to its front, its folder and the command."""

import io
import itertools
import json
import math

import moocore
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from conftest import ROOT
from shared_cases import BUSY, assert_same_run

import cli
import gaisland
from gaisland import Binary, Choice, Float, InputError, Mixed, Outcome, Problem, Real, solve
from islands.searches import FOR_FRONTS

TWO = {"a": "min", "b": "max"}
ITEMS = np.random.default_rng(3).integers(1, 50, (3, 12))
searches = pytest.mark.parametrize("search", FOR_FRONTS)


def zdt(x):
    g = 1 + 3 * ((x[1] - 0.3) ** 2 + (x[2] - 0.6) ** 2 + (x[3] - 0.8) ** 2)
    return x[0], math.sqrt(x[0] * g) - g


def curve(fitness=zdt, **options):
    return Problem(Real(4, 0, 1), fitness, objectives=TWO, **options)


def plain(genome, fitness, objectives=TWO, **options):
    return Problem(genome, fitness, objectives=objectives, compile=False, **options)


def run(problem, evaluations, **config):
    return solve(problem, seed=1, stop={"evaluations": evaluations}, **config)


def values(front):
    return front.drop(columns=["island", "solution"]).to_numpy().tolist()


@pytest.mark.parametrize(("search", "evaluations"), [("pareto", 2000), ("nsga2", 6000)])
def test_the_front_is_true_and_nearly_whole(search, evaluations):
    result = run(curve(), evaluations, search={"type": search})
    front = result.front
    assert values(front) == [list(zdt(x)) for x in front.solution]
    assert moocore.is_nondominated(values(front), maximise=[False, True]).all()
    assert front.hypervolume({"a": 1.1, "b": -1.1}) > 0.873  # the whole has 0.8767
    assert result.best == front.knee()[["a", "b"]].to_dict()
    assert result.best["a"] == pytest.approx(0.25, abs=0.05)
    assert result.evaluations == evaluations


@searches
def test_compiled_plain_and_batch_give_one_run(search):
    problems = [
        curve(),
        curve(lambda x: dict(zip("ba", zdt(x)[::-1], strict=True)), compile=False),
        curve(lambda xs: [zdt(x) for x in xs], batch=True),
    ]
    config = {"search": {"type": search}, "population": 20, "migration": {"every": 5}, "seed": 1}
    config |= {"islands": 1, "stop": {"generations": 4}}
    first, *others = (values(solve(problem, **config).front) for problem in problems)
    assert others == [first, first]


@searches
def test_workers_and_pauses_change_nothing(search, tmp_path):
    config = BUSY | {"search": {"type": search, "archive": 30}, "population": 10, "islands": 3}
    config |= {"migration": {"every": 4, "late": search == "pareto"}}
    whole = solve(curve(), stop={"generations": 50}, out=tmp_path / "whole", workers=2, **config)
    solve(curve(), stop={"evaluations": 17}, out=tmp_path / "parts", workers=1, **config)
    for stop in {"evaluations": 333}, {"generations": 50}:
        parts = gaisland.resume(tmp_path / "parts", curve(), stop=stop)
    assert_same_run(tmp_path / "whole", tmp_path / "parts")
    assert len(whole.front) == 30
    assert (
        whole.front.to_csv() == parts.front.to_csv() == gaisland.load(parts.run_dir).front.to_csv()
    )


def test_with_no_budget_a_knapsack_ends_on_its_exact_front():
    def packed(x):
        cost, value, weight = ITEMS @ x
        return Outcome((cost, value), constraint=weight - 150)

    every = np.array(list(itertools.product([0, 1], repeat=12))) @ ITEMS.T
    exact = moocore.filter_dominated(every[every[:, 2] <= 150, :2], maximise=[False, True])
    result = solve(plain(Binary(12), packed), seed=1)
    assert result.stopped_by == "stall"
    assert values(result.front) == sorted(exact.tolist())


@pytest.mark.parametrize("genome", [gaisland.Permutation(5), gaisland.Subset(9, 3)], ids=repr)
def test_the_front_is_that_of_all_that_was_evaluated(genome):
    seen = []

    def fitness(x):
        seen.append([float(x @ ITEMS[j, : len(x)]) for j in range(2)])
        return seen[-1]

    front = run(plain(genome, fitness), 77).front
    assert len(seen) == 77
    assert values(front) == sorted(
        moocore.filter_dominated(np.array(seen), maximise=[False, True]).tolist()
    )


def test_scales_and_signs_change_nothing():
    def rescaled(x):
        a, b = zdt(x)
        return -a * 2.0**40, -b * 2.0**-40

    usual = run(curve(compile=False), 600).front
    other = run(plain(Real(4, 0, 1), rescaled, {"a": "max", "b": "min"}), 600).front
    assert np.array_equal(np.stack(usual.solution), np.stack(other.solution))


def test_many_objectives_close_in_on_their_front(tmp_path):
    def fitness(xs):
        shares = (xs[:, :6] + 1e-9) / (xs[:, :6] + 1e-9).sum(axis=1, keepdims=True)
        return shares * (1 + ((xs[:, 6:] - 0.3) ** 2).sum(axis=1, keepdims=True))

    names = dict.fromkeys(["seconds", "$b$", *"cdef"], "min")
    result = run(plain(Real(10, 0, 1), fitness, names, batch=True), 3000, out=tmp_path / "run")
    points = result.front.thinned(50).costs()
    assert np.median(points.sum(axis=1)) < 1.01
    assert (result.front.costs().max(axis=0) > 0.5).all()
    assert result.history.objective_seconds.iloc[-1] < 0.01
    assert gaisland.save_plot(result.run_dir, "front", tmp_path / "front.svg").exists()


@searches
def test_what_is_not_finite_never_joins_the_front(search):
    def fitness(x):
        return (0, math.nan) if x[1] > 0.7 else (math.inf, 9) if x[1] > 0.5 else zdt(x)

    result = run(curve(fitness, compile=False), 300, search={"type": search})
    assert result.nan_evaluations > 0
    assert 0 < max(x[1] for x in result.front.solution) <= 0.5


def test_rounding_alone_keeps_no_point_on_the_front():
    optimizer = gaisland.Optimizer(Real(4, 0, 1), objectives=TWO, seed=1)
    for trial, told in zip(optimizer.ask(3), [(0, -9), (1e-17, 0), (1, 1)], strict=True):
        optimizer.tell(trial, told)
    assert optimizer.result.front.b.tolist() == [0, 1]


def test_with_nothing_feasible_the_front_is_empty(tmp_path):
    problem = curve(constraint=lambda x: 1 + x[0], compile=False)
    result = run(problem, 300, out=tmp_path / "run")
    assert (result.feasible, len(result.front)) == (False, 0)
    assert result.violation == pytest.approx(1)
    assert "nothing feasible" in CliRunner().invoke(cli.main, ["show", str(result.run_dir)]).output
    with pytest.raises(InputError, match="empty"):
        result.front.knee()


def test_an_optimizer_is_told_in_any_order_and_its_csv_stays_text():
    genome = Mixed(size=Float(0, 1), kind=Choice(["=cmd()", " =1+1", "007"]))
    optimizer, told = gaisland.Optimizer(genome, objectives=TWO, seed=1), []
    for _ in range(30):
        for trial in optimizer.ask(5)[::-1]:
            told.append(trial.x["size"])
            optimizer.tell(trial, (told[-1], told[-1]))
    last = optimizer.ask(3)[-1]
    optimizer.tell(last, (-1, -1))
    front = optimizer.result.front
    assert front.a.tolist() == [-1, *sorted(set(told))]
    assert set(pd.read_csv(io.StringIO(front.to_csv())).kind) == {"'=cmd()", "' =1+1", "'007"}


def test_a_run_can_start_from_another_s_front(tmp_path):
    first = run(curve(), 1500, out=tmp_path / "run")
    for initial in first, first.run_dir:
        again = run(curve(), 20, initial=initial, population=20)
        assert values(again.front) == values(first.front.thinned(20))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: plain(Binary(3), sum, ["a", "b"]), "should be a dict"),
        (lambda: plain(Binary(3), sum, {"a": "min", "b": "most"}), 'b should be "min" or "max"'),
        (lambda: plain(Binary(3), sum, {"a": "min", "solution": "min"}), "rename"),
        (lambda: curve(noisy=True), "needs one objective"),
        (lambda: curve(maximize=True), "leave out maximize"),
        (lambda: solve(curve(), stop={"target": 0}), "stop.target"),
        (lambda: solve(curve(), search={"type": "de"}), "use pareto or nsga2"),
        (lambda: solve(gaisland.queens(8), search={"type": "nsga2"}), "several objectives"),
        (lambda: run(curve(), 99).front.by_weights({"c": 1}), "weights"),
        (lambda: run(curve(), 99).front.hypervolume([1]), "a number for each of a, b"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_a_fitness_must_return_each_objective():
    with pytest.raises(gaisland.FitnessError, match="a number for each of a, b"):
        solve(curve(lambda x: (1, 2, 3), compile=False))


def test_parallel_calls_change_nothing_and_are_kept_as_trials():
    config = {"search": {"lag": 8}, "population": 16, "migration": {"every": 2}}
    one, four = (
        run(curve(compile=False), 100, evaluation={"parallel": n}, **config) for n in (1, 4)
    )
    assert values(one.front) == values(four.front)
    assert four.trials[["a", "b"]].to_numpy().tolist() == [[*zdt(x)] for x in four.trials.solution]


def test_one_named_objective_is_an_ordinary_problem():
    assert run(plain(Binary(5), np.sum, {"ones": "max"}), 200, search={"type": "ga"}).best == 5


def test_the_sample_config_through_the_command(tmp_path):
    def command(*words):
        done = CliRunner().invoke(cli.main, list(map(str, words)), catch_exceptions=False)
        return done.output

    out = tmp_path / "run"
    solve(ROOT / "configs" / "knapsack2.yaml", seed=1, islands=2, out=out, executor="threads")
    loaded, table = gaisland.load(out), pd.read_csv(out / "front.csv")
    figures = json.loads(command("show", out, "--json"))["front"]
    reference = list(figures["reference"].values())
    volume = moocore.hypervolume(table[["profit", "goodwill"]], ref=reference, maximise=True)
    assert figures["hypervolume"] == pytest.approx(volume) == loaded.history.hypervolume.iloc[-1]
    assert set(table.island) == {0, 1}
    for frame in loaded.history, loaded.migrations, loaded.populations().query("violation == 0"):
        assert table.goodwill.max() in set(frame.goodwill)
    assert command("front", out) == (out / "front.csv").read_text()
    assert (
        command("front", out, "--weights", "goodwill=1").split()[1:]
        == command("front", out).split()[-1:]
    )
    assert "never overwritten" in command("front", out, "--knee", "-o", out / "front.csv")
    command("report", out, "-o", tmp_path / "report.html")
    assert "The best trade-offs found" in (tmp_path / "report.html").read_text("utf-8")
    (out / "result.json").unlink()
    assert f"Killed: a front of {len(table)} points" in command("show", out)
