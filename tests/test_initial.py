"""Starting from given individuals, or from an earlier run."""

import shutil

import numpy as np
import pytest

import gaisland
from gaisland import Choice, Float, InputError, Int, Mixed, Problem, solve

QUICK = {"seed": 1, "islands": 1, "workers": 1, "population": 8, "search": {"type": "ga"}}


def test_a_recorded_config_repeats_a_run_that_had_initial(tmp_path):
    config = QUICK | {"problem": {"type": "queens", "size": 20}, "stop": {"evaluations": 8}}
    config["search"] = {"local_search": False}
    earlier = solve(gaisland.queens(20), out=tmp_path / "earlier")
    for name, initial in ("list", [earlier.solution]), ("folder", earlier.run_dir):
        solve(config, initial=initial, out=tmp_path / name)
    shutil.rmtree(earlier.run_dir)
    for name in "list", "folder":
        again = solve(tmp_path / name / "config.yaml")
        assert again.solution.tolist() == earlier.solution.tolist()


@pytest.mark.parametrize(
    ("name", "message"), [("start.npy", "cannot be read"), ("start.csv", "neither a run folder")]
)
def test_a_file_of_another_kind_is_refused(tmp_path, name, message):
    with (tmp_path / name).open("wb") as file:
        np.savez(file, [[1, 3, 0, 2]])
    with pytest.raises(InputError, match=message):
        solve(gaisland.queens(4), initial=tmp_path / name, **QUICK)


def tuning(**parameters):
    return Problem(Mixed(**parameters), lambda x: (x["k"] != "rbf") + x["r"], compile=False)


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    problem = tuning(k=Choice(["rbf", "poly"]), old=Int(0, 9), r=Float(0, 1))
    return solve(problem, out=tmp_path_factory.mktemp("run"), stop={"evaluations": 200}, **QUICK)


@pytest.mark.parametrize("form", [lambda result: result, lambda result: result.run_dir])
def test_parameters_and_choices_carry_over_by_name(before, form):
    problem = tuning(r=Float(0, 2), new=Int(1, 99, log=True), k=Choice(["lin", "poly", "rbf"]))
    after = solve(problem, initial=form(before), stop={"evaluations": 1}, **QUICK)
    assert (after.solution["k"], after.solution["r"]) == ("rbf", before.solution["r"])


def test_an_earlier_run_of_which_nothing_fits_is_refused(before):
    with pytest.raises(InputError, match=r"^initial: no individual .* has 'rbf' where"):
        solve(tuning(k=Choice(["lin"]), r=Float(0, 1)), initial=before.run_dir, **QUICK)
