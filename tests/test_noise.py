"""A random fitness is found out, searched for its best mean, and reported honestly."""

import os

import numpy as np
import pytest
from shared_cases import assert_same_run

import gaisland
from gaisland import Binary, Choice, Float, Int, Mixed, Optimizer, Problem, Real, solve

BOX = Real(4, -2, 2)


def truth(x):
    return ((x - 1) ** 2).sum()


def shaky(x):
    return truth(x) + np.random.normal(0, 0.3)


def plain(genome, fitness, **keywords):
    return Problem(genome, fitness, compile=False, **keywords)


def test_the_best_is_a_fresh_mean_and_the_seed_covers_numpy_compiled_or_not(caplog):
    config = {"seed": 1, "stop": {"evaluations": 3000, "target": -0.1}}
    np.random.seed(5)
    result = solve(Problem(BOX, shaky), **config)
    assert "The fitness is random" in caplog.text and "plain Python" not in caplog.text
    assert (result.solved, result.evaluations) == (False, 3000)
    assert truth(result.solution) < 0.01 and 0.01 < result.best_error < 0.03
    assert abs(result.best - truth(result.solution)) < 3 * result.best_error
    assert np.random.random() == np.random.RandomState(5).random()
    compiled, uncompiled = (
        solve(Problem(BOX, shaky, noisy=True, compile=choice), **config) for choice in (True, False)
    )
    assert compiled.best == pytest.approx(uncompiled.best) and len(uncompiled.trials) == 3000


def test_a_target_is_met_only_by_a_mean():
    result = solve(plain(BOX, shaky), seed=1, stop={"evaluations": 50_000, "target": 0.3})
    assert (result.solved, result.stopped_by) == (True, "target") and result.evaluations < 5000
    assert truth(result.solution) < 0.3


@pytest.mark.parametrize("search", ["auto", "ga"])
def test_rare_luck_is_found_where_it_makes_a_leader(search):
    rng, calls = np.random.default_rng(0), []

    def lucky(x):
        calls.append(x)
        return x.sum() - 50 * (len(calls) > 400 and rng.random() < 0.01)

    config = {"seed": 1, "search": {"type": search}, "stop": {"evaluations": 4000}, "workers": 1}
    result = solve(plain(Binary(40), lucky), **config)
    assert len(calls) == result.evaluations == len(result.trials) == 4000
    assert result.solution.sum() <= 3 and result.best > -3


def test_lopsided_noise_leads_to_the_best_mean_and_not_the_best_median():
    rng = np.random.default_rng(0)

    def risky(x):
        loss = 40 * (rng.random() < 0.1 * x["speed"] ** 2)
        return loss - 4 * x["speed"] + abs(x["gears"] - 4) + (x["tyre"] != "b")

    genome = Mixed(speed=Float(0, 1), gears=Int(1, 9), tyre=Choice(["a", "b", "c"]))
    solution = solve(plain(genome, risky), seed=1, stop={"evaluations": 6000}, workers=1).solution
    assert abs(solution["speed"] - 0.5) < 0.25 and (solution["gears"], solution["tyre"]) == (4, "b")


@pytest.mark.parametrize("budget, most", [(40, 2), (1500, 15)])
def test_a_steady_fitness_is_never_called_noisy_and_pays_little(budget, most):
    def steady(x):
        np.random.seed(3)
        return truth(x) * (1 + 1e-13 * os.urandom(1)[0]) + np.random.random()

    config = {"seed": 1, "search": {"type": "de"}, "stop": {"evaluations": budget}}
    result = solve(plain(BOX, steady), evaluation={"parallel": 8}, workers=1, **config)
    assert result.best_error is None and len(result.trials) == budget
    assert 0 < (result.trials.island == -1).sum() <= most
    assert (solve(plain(BOX, steady, noisy=False), **config).trials.island >= 0).all()


@pytest.mark.parametrize("budget", [120, 1500])
def test_a_noisy_run_that_is_left_and_resumed_is_the_same_run(budget, tmp_path):
    problem, config = plain(BOX, shaky), {"seed": 2, "stop": {"evaluations": budget}}
    straight = solve(problem, out=tmp_path / "straight", **config)
    for progress in gaisland.evolve(problem, out=tmp_path / "left", **config):
        if progress.epoch == 4:
            break
    for _ in range(2):  # the second finds nothing left to do
        resumed = gaisland.resume(tmp_path / "left", problem)
        assert (resumed.best, resumed.best_error) == (straight.best, straight.best_error)
        assert resumed.evaluations == len(resumed.trials) == budget
    assert_same_run(tmp_path / "straight", tmp_path / "left")
    assert truth(straight.solution) < 0.3


def test_an_optimizer_ends_its_budget_on_a_fresh_mean():
    optimizer, rng = (
        Optimizer(BOX, noisy=True, seed=1, stop={"evaluations": 1200}),
        np.random.default_rng(0),
    )
    while trials := optimizer.ask(7):
        for trial in reversed(trials):
            optimizer.tell(trial, truth(trial.x) + rng.normal(0, 0.3))
    result = optimizer.result
    assert (result.evaluations, result.stopped_by) == (1200, "evaluations")
    assert abs(result.best - truth(result.solution)) < 3 * result.best_error < 0.1


def test_noise_that_was_found_too_late_to_begin_again_is_still_known_on_resume(tmp_path):
    problem = Problem(Real(3, -1, 1), lambda x: x @ x + np.random.normal(), compile=False)
    config = {"islands": 3, "seed": 1, "stop": {"evaluations": 7}}
    first = gaisland.solve(problem, out=tmp_path / "run", **config)
    again = gaisland.resume(tmp_path / "run", problem)
    assert again.best_error is not None and again.best == first.best
    longer = gaisland.resume(tmp_path / "run", problem, stop={"evaluations": 400})
    assert longer.evaluations == 400 and longer.best_error > 0
