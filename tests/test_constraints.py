"""Constraints as people have them: several, equalities, and together with the fitness."""

import json

import numpy as np
import pytest

import gaisland
from gaisland import Binary, FitnessError, InputError, Outcome, Problem, Real
from gaisland.analysis.summary import Summary
from gaisland.terminal import summary
from islands.evaluation import amounts
from islands.evaluation.compile_check import plain_score

PLANE = Real(2, -2, 2)


def squares(x):
    return x[0] * x[0] + x[1] * x[1]


def simulation(x):
    return gaisland.Outcome(squares(x), constraint=(1 - x[0], -5), equality=x[1] - 0.5)


def columns(xs):
    return 1 - xs[:, 0], np.full(len(xs), -5)


FORMS = {
    "outcome": {"fitness": simulation, "compile": True},
    "plain outcome": {"fitness": simulation, "compile": False},
    "list": {
        "fitness": squares,
        "constraint": [lambda x: 1 - x[0], lambda x: [-5]],
        "equality": lambda x: x[1:] - 0.5,
        "compile": True,
    },
    "batch": {
        "fitness": lambda xs: Outcome(squares(xs.T), equality=xs[:, 1] - 0.5),
        "constraint": lambda xs: np.column_stack(columns(xs)),
        "batch": True,
    },
    "batch of columns": {
        "fitness": lambda xs: squares(xs.T),
        "constraint": columns,
        "equality": lambda xs: xs[:, 1] - 0.5,
        "batch": True,
    },
    "batch of outcomes": {"fitness": lambda xs: [simulation(x) for x in xs], "batch": True},
}


def run(form):
    keys = {"islands": 2, "population": 12, "migration": {"every": 10}, "restart": {"after": None}}
    problem = Problem(PLANE, **FORMS[form], tolerance=0.01)
    return gaisland.solve(problem, search={"type": "de"}, seed=1, stop={"generations": 150}, **keys)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_run(form):
    result = run(form)
    assert result.feasible and result.best == pytest.approx(1 + 0.49**2, abs=1e-5)
    assert result.solution.tolist() == run("plain outcome").solution.tolist()
    score = plain_score(result.problem, np.array([0.25, 1.0]))
    assert score[:2] == pytest.approx([0.75 + 0.49, 1.0625])
    assert [part.tolist() for part in amounts.split(score, 2)] == [[0.75, -5], [0.5]]


def test_a_plain_simulation_is_called_once_for_each_evaluation():
    calls = []

    def counted(x):
        calls.append(x)
        return simulation(x)

    problem = Problem(PLANE, counted, compile=False)
    result = gaisland.solve(problem, seed=1, workers=1, stop={"evaluations": 77})
    assert len(calls) == result.evaluations == 77


def test_constraints_beyond_those_listed_still_count():
    problem = Problem(Binary(100), np.sum, constraint=lambda x: 0.5 - x, compile=False)
    score = plain_score(problem, np.arange(100) < 98)
    assert score[0] == 1.0 and amounts.split(score, 2)[0].tolist() == [-0.5] * 61


def test_an_outcome_from_code_that_cannot_be_read_still_counts():
    models = {"only": simulation}
    problem = Problem(PLANE, lambda x: models["only"](x), tolerance=0.01, compile=False)
    assert not problem.constrained
    result = gaisland.solve(problem, seed=1, stop={"evaluations": 5000})
    assert result.feasible and result.best == pytest.approx(1 + 0.49**2, abs=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"constraint": lambda x: (x[0] > 0, x[1])}, "not True or False"),
        ({"equality": lambda x: None}, "(?s)the equality failed.*row of numbers"),
        ({"constraint": lambda xs: np.zeros((1, 99)), "batch": True}, "one per genome"),
    ],
)
def test_a_wrong_amount_is_named(keys, message):
    fitness = (lambda xs: xs[:, 0]) if "batch" in keys else squares
    with pytest.raises(FitnessError, match=message):
        gaisland.solve(Problem(PLANE, fitness, **keys), stop={"generations": 0})


def test_a_wrong_keyword_is_refused():
    with pytest.raises(InputError, match="tolerance should be a number"):
        Problem(PLANE, squares, tolerance=-1)
    with pytest.raises(InputError, match="the equality should be a function"):
        Problem(PLANE, squares, equality=[squares, 3])


def test_the_result_says_which_constraints_bind_whatever_their_units(tmp_path):
    def limits(x):
        return 1e9 * (1 - x[0]), 1e-9 * (x[1] - 1)

    problem = Problem(
        PLANE, squares, constraint=limits, equality=lambda x: x[1] - 0.5, compile=False
    )
    result = gaisland.solve(problem, seed=1, stop={"evaluations": 10_000}, out=tmp_path / "a")
    assert [(each.name, each.met, each.binds) for each in result.constraints] == [
        ("constraint[0]", True, True),
        ("constraint[1]", True, False),
        ("equality[0]", True, True),
    ]
    assert [each.amount for each in result.constraints[:2]] == list(limits(result.solution))
    assert json.loads(result.to_json())["constraints"][1] == result.constraints[1]._asdict()
    for text in summary(result), Summary(gaisland.load(tmp_path / "a")).to_text():
        assert "constraint[0] binds\n" in text and "constraint[1] has a slack of 5" in text


def test_an_optimizer_is_told_outcomes():
    optimizer = gaisland.Optimizer(PLANE, seed=1)
    (trial,) = optimizer.ask()
    optimizer.tell(trial, Outcome(3.0, constraint=[-1.0, 0.25]))
    result = optimizer.result
    assert (result.best, result.feasible, result.violation) == (3.0, False, 0.25)
    assert [each.met for each in result.constraints] == [True, False]


@pytest.mark.parametrize(
    ("genome", "kind"),
    [(Real(3, -1, 1), kind) for kind in ("auto", "relay", "de", "surrogate", "averaging")]
    + [(Binary(40), kind) for kind in ("auto", "annealing", "memetic", "mixing")],
)
def test_a_constrained_run_resumes_as_if_it_had_not_stopped(genome, kind, tmp_path):
    problem = Problem(genome, np.sum, constraint=lambda x: 0.5 - x[0], compile=False)
    config = {"search": {"type": kind}, "seed": 1, "population": 8}
    straight = gaisland.solve(problem, stop={"generations": 8}, **config)
    gaisland.solve(problem, stop={"generations": 3}, out=tmp_path / "run", **config)
    resumed = gaisland.resume(tmp_path / "run", problem, stop={"generations": 8})
    assert (resumed.best, resumed.evaluations) == (straight.best, straight.evaluations)
    assert np.array_equal(resumed.population, straight.population)
