"""Users' functions: compiled or not, they give right answers or clear errors."""

import math
import random
import threading

import numba
import numpy as np
import pandas as pd
import pytest
from shared_cases import bowl, onemax, ones

import gaisland
from gaisland import (
    Binary,
    Choice,
    FitnessError,
    Float,
    InputError,
    Int,
    Integer,
    Mixed,
    Permutation,
    Problem,
    Real,
    solve,
)

SHORT = {"stop": {"generations": 10}, "seed": 1, "population": 12, "executor": "threads"}
SCALE = 1


def was_compiled(caplog):
    return "plain Python" not in caplog.text


def test_compiled_plain_and_batch_are_one_run(caplog):
    config = SHORT | {"migration": {"every": 3}, "restart": {"after": 2}, "search": {"type": "ga"}}
    compiled = solve(onemax(), **config)
    plain = solve(onemax(compile=False), **config)
    batch = solve(
        Problem(Binary(40), lambda rows: rows.sum(axis=1), maximize=True, batch=True), **config
    )
    assert was_compiled(caplog)
    assert np.array_equal(compiled.population, plain.population)
    assert np.array_equal(compiled.population, batch.population)


def weight(i, weights):
    return weights[i, i]


def weighted(x, data):
    (weights, offsets), factor, on = data["tables"], data["factor"], data["on"]
    return sum([weight(i, weights) * x[i] for i in range(len(x))]) * factor * on + offsets[1]


def test_data_of_any_mix_and_undecorated_helpers_compile(caplog):
    weights = np.asfortranarray(np.full((9, 9), 200, np.uint8))  # uint8 would overflow in Python
    data = {"tables": (weights, [0.5, 1.5]), "factor": np.int16(300), "on": True}
    result = solve(Problem(Binary(9), weighted, data, maximize=True), seed=1)
    assert was_compiled(caplog)
    assert result.best == 9 * 200 * 300 + 1.5


def test_default_arguments_and_code_without_a_module_compile(caplog):
    scope = {"weights": np.arange(4)}
    exec("fitness = lambda x, w=weights, k=2: k * (x * w).sum()", scope)
    assert solve(Problem(Binary(4), scope["fitness"], maximize=True), **SHORT).best == 12
    assert was_compiled(caplog)


def test_genes_are_int64_however_they_are_stored():
    assert solve(Problem(Permutation(200), lambda x: (x * x * x).sum()), **SHORT).best == 19900**2


def test_what_cannot_compile_says_why_once_or_refuses_if_forced(caplog):
    def fitness(x):
        return len({*map(str, x)} | {threading.current_thread().name[:0]})

    assert solve(Problem(Binary(5), fitness), **SHORT).best == 2
    assert caplog.text.count("plain Python") == 1
    with pytest.raises(InputError, match="cannot be compiled"):
        solve(Problem(Binary(5), fitness, compile=True))


def _counts(n):
    return np.zeros(n + 1).astype(int)


def test_the_reason_names_the_users_own_line_and_a_remedy(caplog):
    solve(Problem(Binary(5), lambda x: _counts(len(x))[0]), **SHORT)
    line = _counts.__code__.co_firstlineno + 1
    assert f"np.bool_ (test_own_problems.py, line {line}: return np.zeros" in caplog.text
    solve(Problem(Binary(5), lambda x, table: len(table), pd.DataFrame({"a": [1]})), **SHORT)
    assert ".to_numpy()" in caplog.text


def test_an_answer_that_compiling_would_change_is_not_used(caplog):
    def fitness(x):
        product = 1
        for _ in range(70):
            product *= 2
        return product * (1.0 + x[0])

    assert solve(Problem(Binary(3), fitness), **SHORT).best == 2.0**70
    assert "plain Python: it needs whole numbers beyond 64 bits" in caplog.text


def test_a_disagreement_only_at_the_best_is_caught():
    def fitness(x):
        return math.log(x.sum())  # -inf compiled, an error uncompiled

    with pytest.raises(gaisland.RunError, match=r"math domain error|positive"):
        solve(Problem(Binary(30), fitness), seed=1)


@pytest.mark.parametrize("decorate", [lambda f: f, numba.njit])
def test_a_changed_global_is_seen(decorate, monkeypatch):
    helper = decorate(lambda x: x.sum() * SCALE)
    problem = Problem(Binary(4), lambda x: helper(x), maximize=True)
    assert solve(problem, **SHORT).best == 4
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert solve(problem, **SHORT).best == 12


@pytest.mark.parametrize("compile", [None, False])
def test_an_error_shows_the_users_line_and_the_genome_and_keeps_the_run(compile, tmp_path):
    def fitness(x, table):
        return table[x.sum()]

    problem = Problem(Binary(30), fitness, np.arange(26.0), maximize=True, compile=compile)
    with pytest.raises(
        FitnessError, match=r"(?s)genome \[[01], .*table\[x.sum\(\)\].*IndexError"
    ) as caught:
        solve(problem, seed=1, out=tmp_path / "run", executor="threads")
    run = gaisland.load(tmp_path / "run")
    assert run.result["stopped_by"] == "error"
    assert run.result["best"] == caught.value.result.best == run.history.best.max() > 20


def _assigns(x):
    x[0] = 0
    return x.sum()


def _sorts(x):
    x.sort()
    return x[0]


@pytest.mark.parametrize("fitness", [_assigns, _sorts])
def test_a_write_to_x_is_an_error(fitness):
    with pytest.raises(FitnessError, match="work on a copy"):
        solve(Problem(Binary(5), fitness), **SHORT)


@pytest.mark.parametrize("compile", [None, False])
def test_nan_is_counted_and_never_wins_or_migrates(compile, tmp_path):
    problem = Problem(Real(2, -1, 1), lambda x: x[0] if x[0] > 0.6 else np.nan, compile=compile)
    result = solve(problem, out=tmp_path / "r", **SHORT)
    assert result.best > 0.6
    assert result.nan_evaluations > 0
    assert gaisland.load(tmp_path / "r").migrations.fitness.notna().all()
    with pytest.raises(FitnessError, match="NaN for all"):
        solve(Problem(Binary(3), lambda x: np.nan, compile=compile), **SHORT)


@pytest.mark.parametrize("search", ["ga", "auto"])
def test_calls_equal_evaluations_and_the_budget_holds(search, tmp_path):
    calls = []
    problem = Problem(Binary(60), lambda x: calls.append(x) or x.sum())
    result = solve(
        problem,
        search={"type": search},
        stop={"evaluations": 200},
        seed=1,
        out=tmp_path / "r",
        executor="threads",
    )
    assert len(calls) == result.evaluations == 200
    assert result.generations >= 4  # the default population leaves room to evolve
    assert len({x.tobytes() for x in calls}) > 190


def test_a_quick_uncompiled_job_does_not_start_ray():
    assert solve(bowl(compile=False), stop={"evaluations": 50}).executor == "threads"


def test_feasible_beats_infeasible_and_otherwise_the_least_violation_wins():
    capped = solve(onemax(20, constraint=lambda x: x.sum() - 7), seed=1)
    assert (capped.best, capped.feasible) == (7, True)
    hopeless = solve(onemax(20, constraint=lambda x: x.sum() + 1), seed=1, stop={"target": 0})
    assert (hopeless.best, hopeless.violation, hopeless.feasible, hopeless.solved) == (
        0,
        1,
        False,
        False,
    )


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"constraint": lambda x: x.sum() <= 2}, "not True or False"),
        ({"fitness": lambda x: (x.sum(), x[0])}, "one number"),
        ({"fitness": lambda x: None}, "one number"),
        ({"fitness": lambda rows: rows.sum(), "batch": True}, "one per genome"),
        ({"mutation": lambda x, rng: x * 0}, "(?s)mutation failed.*invalid genome"),
        ({"mutation": lambda x, rng: rng.poisson(2)}, "it has random, integers"),
        ({"mutation": lambda x, rng: rng.integers(2, size=5)}, "no size"),
        ({"repair": lambda x, rng: x[1:]}, "(?s)repair failed.*invalid genome"),
    ],
)
def test_bad_output_is_named(options, complaint):
    with pytest.raises(FitnessError, match=complaint):
        solve(Problem(Permutation(5), **{"fitness": ones} | options), **SHORT)


def _stir(x):
    np.random.shuffle(x)


class _Stirrer:
    def mutate(self, x, rng):
        self.stir(x)

    def stir(self, x):
        _stir(x)


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Problem(5, ones), "genome"),
        (lambda: Problem(Binary(5), ones, data=1), r"fitness\(x, data\)"),
        (lambda: onemax(mutation=lambda x, rng: np.random.shuffle(x)), "global random"),
        (lambda: onemax(mutation=lambda x, rng: random.shuffle(x)), "global random"),
        (lambda: onemax(mutation=lambda x, rng: _stir(x)), "global random"),
        (lambda: onemax(mutation=_Stirrer().mutate), "global random"),
        (lambda: Binary(0), "size"),
        (lambda: Integer(3, 2, 1), "above high"),
        (lambda: Integer(3, 0, 1.5), "whole"),
        (lambda: Real(3, 0, np.inf), "finite"),
        (lambda: Integer(3, -(2**63), 0), "within"),
        (lambda: Real(3, [0, 0], 1), "each gene"),
        (lambda: Real(3), r"Real\(\[\(0, 1\), \(2, 5\)\]\)"),
        (lambda: Integer([(0, 1), (2,)]), "a pair for each gene"),
        (lambda: Real([(0, 1), (2, None)]), "one number"),
        (lambda: Real(3, [(0, 1), (2, 5)]), "each gene"),
        (lambda: solve(onemax(3), evaluations=100), "stop={'evaluations': 100}"),
        (lambda: solve(onemax(3), initial=np.ones(3)), r"initial=\[x0\]"),
        (lambda: Float(0, 1, log=True), "above 0"),
        (lambda: Mixed(a=(0, 1)), "named parameters"),
        (lambda: solve(onemax(3), initial=[[0, 1, 2]]), "individual 0 should hold only 0 and 1"),
        (lambda: solve(onemax(3), initial=[[0, 1]]), "3 numbers"),
        (lambda: solve(onemax(3), initial=[[0, 1, 0.5]]), "whole"),
        (lambda: solve(onemax(1), initial=[[0]] * 99, population=4, islands=4), "raise population"),
        (lambda: solve(onemax(), sede=1), "did you mean seed"),
    ],
)
def test_bad_input_is_named(make, complaint):
    with pytest.raises(InputError, match=complaint):
        make()


@pytest.mark.parametrize("kind", [Real, Integer])
def test_bounds_may_be_pairs(kind):
    pairs = [(0, 1), (-4, 5)]
    for genome in kind(pairs), kind(2, pairs), kind(np.array(pairs)):
        assert (genome.size, *map(list, genome.data[:2])) == (2, [0, -4], [1, 5])


def test_own_operators_give_the_same_run_compiled_or_not(caplog):
    def crossover(a, b, rng):
        return np.where(np.arange(len(a)) < rng.integers(len(a)), a, b)

    def mutation(x, rng):
        x[rng.integers(1, len(x))] = (
            rng.integers(10) if rng.random() < 0.5 else min(9, int(abs(rng.normal())))
        )
        rng.shuffle(x[:3])

    def repair(x, rng):
        x[0] = 4

    def local_search(x, rng):
        x[1] = 9

    operators = {
        "crossover": crossover,
        "mutation": mutation,
        "repair": repair,
        "local_search": local_search,
    }
    config = SHORT | {"migration": {"every": 3}, "restart": {"after": None}}
    one, other = (
        solve(Problem(Integer(8, 0, 9), ones, compile=c, **operators), **config)
        for c in (None, False)
    )
    assert was_compiled(caplog)
    assert np.array_equal(one.population, other.population)
    assert all(x[:2].tolist() == [4, 9] for x in one.population)


@pytest.mark.parametrize("compile", [True, False])
def test_mixed_parameters_arrive_and_return_by_name(compile, tmp_path):
    def fitness(x):
        miss = abs(np.log10(x["rate"]) + 3) + abs(x["depth"] - 7) + abs(x["share"] - 0.25)
        return miss + (x["kernel"] != "räumlich") + abs(x["width"] - 64)

    genome = Mixed(
        rate=Float(1e-6, 1, log=True),
        kernel=Choice(["a", "räumlich", "c"]),
        depth=Int(1, 9),
        share=Float(0, 1),
        width=Choice([16, 64, 256]),
    )
    problem = Problem(genome, fitness, compile=compile)
    result = solve(problem, seed=1, stop={"target": 0.01}, out=tmp_path / "r", executor="threads")
    wanted = {"rate": 1e-3, "kernel": "räumlich", "depth": 7, "share": 0.25, "width": 64}
    numbers = {name: pytest.approx(wanted[name], rel=0.05) for name in ("rate", "share")}
    assert result.solution == wanted | numbers
    assert type(result.solution["depth"]) is int
    assert gaisland.load(tmp_path / "r").result["solution"] == result.solution
    assert solve(problem, initial=tmp_path / "r", stop={"generations": 0}).best == result.best


def test_given_individuals_are_dealt_round_the_islands(tmp_path):
    given = np.eye(40, dtype=int)[:6]
    solve(onemax(), initial=given, islands=4, stop={"generations": 0}, out=tmp_path / "r")
    start = gaisland.load(tmp_path / "r").populations().query("fitness == 1")
    assert sorted(
        (int(x.argmax()), i) for x, i in zip(start.genome, start.island, strict=True)
    ) == [(k, k % 4) for k in range(6)]


def test_an_earlier_run_can_be_the_start(tmp_path):
    earlier = solve(onemax(300), out=tmp_path / "r", **SHORT)
    for initial in earlier, tmp_path / "r", gaisland.load(tmp_path / "r"):
        assert solve(onemax(300), initial=initial, stop={"generations": 0}).best == earlier.best


def test_an_earlier_best_is_carried_over_though_its_island_lost_it(tmp_path):
    search = {"survival": "generational", "elites": 0, "mutation_rate": 1.0}
    earlier = solve(
        onemax(),
        initial=[np.ones(40)],
        search=search | {"crossover": "uniform", "tournament": 1},
        migration={"topology": "none"},
        out=tmp_path / "r",
        **SHORT,
    )
    assert max(x.sum() for x in earlier.population) < 40
    assert solve(onemax(), initial=tmp_path / "r", stop={"generations": 0}).best == 40


def test_evolve_is_solve_an_epoch_at_a_time_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = list(gaisland.evolve(onemax(), migration={"every": 4}, **SHORT))
    assert [step.generation for step in steps] == [0, 4, 8, 10]
    assert [step.result is None for step in steps] == [True, True, True, False]
    assert np.array_equal(
        steps[-1].result.population, solve(onemax(), migration={"every": 4}, **SHORT).population
    )
    assert not list(tmp_path.iterdir())
