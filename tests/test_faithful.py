"""Compiled code gives Python's answer, or hands the call to Python."""

import math
import random
import warnings

import numpy as np
import psutil
import pytest

from gaisland import Binary, FitnessError, Float, Int, Integer, Mixed, Problem, Real, solve
from islands.compiling.compiler import Compiler
from islands.core.scores import COST
from islands.evaluation import compile_check
from islands.evaluation.hooks import HookBuilder

SHORT = {"seed": 1, "stop": {"evaluations": 600}, "executor": "threads"}
EDGES = [0, 0, 1, 1, -1, 2, -2, 3, 5, -7, 64, 200, 10**5, 2**31, -(2**40), 2**52]
REALS = np.array([0.0, -0.0, 0.5, -1.5, 2.5, 3.0, 1e-3, 800.0, 1e300, np.inf, np.nan])
PRELUDE = """
def same(v): return v
def f(x, data):
    reals, listed = data
    i, j, m, n = int(x[1]), int(x[2]), x[3], x[4]
    p, q = float(reals[x[5]]), reals[x[6]]
    narrow = x.astype(np.int8)
"""
#: Forms of a whole number (W), a real (R) and a bool (B). Python's and NumPy's kinds are mixed.
LEAVES = {
    "W": ["i", "j", "m", "n", "i", "m", "2", "10", "-1", "len(x)", "narrow[3]", "listed[x[5] % 3]"],
    "R": ["p", "q", "p", "q", "0.5", "-2.0"],
    "B": ["i < j", "m < n", "p < q", "m != 0"],
}
FORMS = {
    "W": [
        *(f"W {sign} W" for sign in ("+", "-", "*", "//", "%", "**", "<<", ">>", "&", "^")),
        *("W ** 2", "-W", "~W", "abs(W)", "min(W, W)", "same(W)", "W if B else W", "B + B"),
        *("B * W", "int(R)", "round(R)", "math.floor(R)", "divmod(W, W)[1]", "x[W]", "listed[W]"),
        *("(W ** x[1:3]).sum()", "(x // W).sum()", "x[x[1:3]].sum()", "np.argsort(x)[0]"),
    ],
    "R": [
        *(f"{a} {sign} {b}" for sign in ("/", "//", "%", "**", "*") for a, b in ("RR", "RW", "WR")),
        *("W / W", "R - R", "max(R, R)", "min(R, R)", "math.sqrt(R)", "math.log(R)", "math.exp(R)"),
        *("math.sin(R)", "np.sqrt(R)", "np.log(R)", "same(R)", "(reals[:6] % R).sum()"),
    ],
    "B": ["W < W", "R <= R", "R == W", "not W", "B and B", "B | B", "W in x"],
}


def expression(kind, depth, rng):
    form = rng.choice(FORMS[kind] if depth else LEAVES[kind])
    parts = (expression(c, rng.randrange(depth), rng) if c in FORMS else c for c in form)
    return f"({''.join(parts)})"


def scorer(problem, falls_back):
    hooks = HookBuilder(problem, Compiler(), falls_back)
    genomes, scores = np.zeros((1, problem.genome.size), problem.genome.dtype), np.zeros((1, 2))
    hook = hooks.measure("fitness", genomes, scores, np.zeros(1, np.int32))
    assert not hooks.not_compiled, hooks.not_compiled

    def score(genes, hooks=hooks):
        genomes[0] = genes
        compile_check._run(hook)
        return scores[0, COST]

    return score


def differences(seed, count=30, inputs=60):
    """Return where one generated function's two forms differ, and the share compiled code took."""
    rng = random.Random(seed)
    lines = [expression(rng.choice("WR"), rng.choice([1, 2]), rng) for _ in range(count)]
    body = "".join(f"    if x[0] == {k}: return float{line}\n" for k, line in enumerate(lines))
    exec(PRELUDE + body + "    return 0.0", scope := {"np": np, "math": math})
    data = REALS, [0, 3, 2**40]
    compiled = scorer(Problem(Integer(7, -(2**52), 2**52), scope["f"], data), falls_back=False)
    found, answered = {}, 0
    for k in list(range(count)) * inputs:
        x = np.array([k, *rng.choices(EDGES, k=4), *rng.choices(range(len(REALS)), k=2)])
        try:
            ours = compiled(x)
        except Exception:
            continue
        answered += 1
        try:
            with warnings.catch_warnings(action="ignore"):
                theirs = scope["f"](x, data)
        except Exception as error:
            theirs = repr(error)
        if isinstance(theirs, str) or not np.isclose(ours, theirs, 1e-9, 0, equal_nan=True):
            found[lines[k]] = x[1:5].tolist(), REALS[x[5:]].tolist(), ours, theirs
    return found, answered / count / inputs


@pytest.mark.parametrize("seed", range(4, 8))
def test_generated_functions_agree_with_python_or_give_up(seed):
    found, share = differences(seed)
    assert not found
    assert share > 0.5


def awkward(x):
    table = np.ones((4, 2))
    table[:, 0] += table[:, 1]
    if x[0] == 1:
        table[1:, 0] += table[:-1, 0]
    if x[0] != 2:
        price = 2.675 if x[0] == 3 else 2.671
    return table.sum() + round(price, 2) + table[:, 0][(table[:, 1] > 0)[: 4 - x[0] // 4]][0]


def test_statements_that_numba_reads_otherwise_are_left_to_python():
    compiled = scorer(Problem(Integer(1, 0, 4), awkward), falls_back=False)
    assert compiled([0]) == awkward(np.array([0]))
    for gene, reason in enumerate(["overlapping", "not yet set", "rounds a tie", "a mask"], 1):
        with pytest.raises(Exception, match=reason):
            compiled([gene])


def narrow_calls(x):
    small, other = x.astype(np.int8)[1], int(x[2])
    if x[0] == 0:
        return divmod(small, other)[1]
    if x[0] == 1:
        return divmod(small, other)[0] * 3
    return pow(small, other) if x[0] == 2 else np.add(small, other) * 2


def test_functions_keep_a_narrow_type_narrow_as_operators_do():
    compiled = scorer(Problem(Integer(3, -999, 999), narrow_calls), falls_back=False)
    for call in range(4):
        assert compiled([call, 7, 2]) == narrow_calls(np.array([call, 7, 2]))
    for genes in [0, -5, 200], [1, -128, -1], [1, 100, 1], [2, 7, 3], [3, 99, 99], [3, 60, 9]:
        with pytest.raises(Exception, match="overflows int8"):
            compiled(genes)


def sums(x, data):
    reals, short = data
    n = x[0]
    exact = np.sum(reals[:n]) + short[:n].sum() + (reals[:n] > 0).sum() + x.sum()
    return exact + np.ones((2, 3))[:, 1].sum() + np.sum(np.ones((2, 3)), axis=0)[0]


def test_sums_round_exactly_as_numpys_do():
    reals = np.random.default_rng(0).normal(size=20_000) * 1e6
    data = reals, reals.astype(np.float32)
    compiled = scorer(Problem(Integer(1, 0, 20_000), sums, data), falls_back=False)
    for n in *range(300), 1001, 8193, 20_000:
        assert compiled([n]) == sums(np.array([n]), data)


def bonus(x, extra):
    return x[0] + (extra[x[0]] if x[0] in extra else 0)  # noqa: SIM401


def test_a_dict_with_number_keys_is_left_to_python(caplog):
    problem = Problem(Integer(1, 0, 50), bonus, {17: 500, 23: 300}, maximize=True)
    assert solve(problem, **SHORT).best == 517
    assert "a dict whose keys are not text" in caplog.text


def test_a_negative_power_is_worked_out_by_python_within_a_compiled_run(caplog):
    genome = Mixed(a=Float(0, 0), e=Int(-2, 8))
    problem = Problem(genome, lambda x: 0.01 / 10 ** x["e"] + 10 ** x["e"])
    assert solve(problem, **SHORT).best == 0.2
    assert "plain Python" not in caplog.text


def per_item(x):
    return 12 / int(x.sum())


def test_pythons_zero_divisor_is_an_error_shown_once_and_numpys_is_not():
    assert solve(Problem(Binary(3), lambda x: 12 / x.sum(), maximize=True), **SHORT).best == np.inf
    with pytest.raises(FitnessError, match=r"genome \[0, 0, 0\]") as caught:
        solve(Problem(Binary(3), per_item), **SHORT)
    assert [str(caught.value).count(text) for text in ("Traceback", "File ", "ZeroDiv")] == [1] * 3


def forgiving(x, rng):
    k = rng.integers(3)
    try:
        x[rng.integers(len(x))] = 8 // k
    except Exception:
        x[0] = rng.integers(9)


def test_an_operator_that_python_takes_over_draws_the_same_numbers(caplog):
    runs = [
        solve(Problem(Integer(9, 0, 9), lambda x: -x[1], mutation=forgiving, compile=c), **config)
        for c in (True, False)
        for config in [SHORT | {"population": 8, "stop": {"generations": 5}, "islands": 1}]
    ]
    assert np.array_equal(*(run.population for run in runs))


def hungry(x):
    counts, spare = np.ones(100_000), np.zeros((3, 4), dtype=int)
    return float(counts[0]) / int(x[0]) + spare.sum() + np.full(2, 0.5)[-1]


def test_giving_up_frees_what_was_allocated():
    score, memory = scorer(Problem(Binary(1), hungry), falls_back=False), psutil.Process()
    assert score([1]) == 1.5
    before = memory.memory_info().rss
    for _ in range(300):
        with pytest.raises(Exception, match="divides by zero"):
            score([0])
    assert memory.memory_info().rss - before < 50e6  # 240 MB if none was freed


NOISE, PRICES = np.random.default_rng(0), {"a": 1}


def shares(x):
    x /= x.sum()
    return x[0]


@pytest.mark.parametrize(
    ("fitness", "data", "reason"),
    [
        (shares, None, "it writes to x"),
        (lambda x: x.sum() + NOISE.normal(), None, "it uses a NumPy Generator"),
        (lambda x: PRICES["a"], None, "it uses the global dict PRICES; pass that in data"),
        (lambda x: sum(v for v in x), None, "put that in square brackets"),
        (lambda x: np.pad(x, 1)[0], None, "it uses numpy.pad, which cannot be compiled"),
        (lambda x: x.flat[9], None, "it indexes .flat"),
        (lambda x, d: "b" in d, {"a": "b"}, "its data holds a str"),
        (
            lambda x, d: max(d),
            {"a": 1},
            'a dict in its data other than as data["name"]',
        ),
        (lambda x, d: len(d + d), [1, 2], "a whole list in its data"),
        (lambda x, on: on is True, True, "compares numbers with `is`"),
    ],
)
def test_what_stays_uncompiled_says_why_in_the_users_terms(fitness, data, reason):
    check = compile_check.try_compiling(Problem(Real(3, 0.1, 1), fitness, data))
    assert reason in check.interpreted["fitness"]
