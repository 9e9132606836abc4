"""All that can be checked without a GPU: refusals, sizes, the simulator, and compiled kernels."""

import importlib.util
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from gpu_cases import job_shop, knapsack, mixed, on_both, reals, with_own_operators

import gaisland
from gaisland import request
from gaisland.config import model
from islands.compiling.packing import with_scratch
from islands.core.errors import FitnessError, InputError, RunError
from islands.core.rng import seeded
from islands.genomes import Binary, Int, Integer, Mixed, Permutation, Real, Subset
from islands.problem import Problem
from islands.problems.magic_square import magic_square
from islands.problems.queens import queens
from islands.problems.tsp import tsp

ROOT = Path(__file__).parents[1]
AMPERE, HOPPER = (8, 0), (9, 0)
needs_extra = pytest.mark.skipif(not importlib.util.find_spec("numba_cuda"), reason="no gpu extra")


def first_gene(x):
    return x[0]


@pytest.fixture
def without_ray(monkeypatch):
    monkeypatch.setattr("migration.executors.ray_start.session", None)


BITS = Problem(Binary(4), first_gene)
BOTH = {"a": "min", "b": "max"}
TWO = [{"type": "ga"}, {"type": "annealing"}]


@pytest.mark.parametrize(
    ("problem", "keys", "message"),
    [
        (queens(8), {"workers": 2, "executor": "threads"}, "several need executor ray"),
        (BITS, {"search": {"type": "mixing"}}, "mixing cannot run on a GPU"),
        (BITS, {"search": {"type": "auto", "per_island": TWO}}, "auto cannot hand islands"),
        (BITS, {"evaluation": {"on_error": "skip"}}, "on_error: skip"),
        (Problem(Binary(4), lambda x: (x[0], x[1]), objectives=BOTH), {}, "one objective"),
        (Problem(Real(2, 1, 9, log=True), first_gene), {"search": {"type": "de"}}, "without log"),
        (Problem(Binary(4), first_gene, noisy=True), {}, "a noisy fitness"),
        (Problem(Binary(4), lambda x: np.random.random()), {}, "a noisy fitness"),
        (Problem(Binary(4), first_gene, batch=True), {}, "a batch fitness"),
        (Problem(Binary(4), first_gene, compile=False), {}, "fitness runs only as plain Python"),
        (Problem(Binary(4), lambda x: os.getpid()), {}, r"only as plain Python \(.*getpid"),
    ],
)
def test_what_cannot_run_on_a_gpu_is_refused(without_ray, problem, keys, message):
    with pytest.raises(InputError, match=message):
        gaisland.solve(problem, **{"use_gpu": True, "executor": "ray"} | keys)


@pytest.mark.parametrize("executor", ["auto", "ray"])
def test_without_the_extra_nothing_runs(without_ray, monkeypatch, tmp_path, executor):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(RunError, match=r"gaisland\[gpu\]"):
        gaisland.solve(queens(8), use_gpu=True, executor=executor, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@needs_extra
def test_without_a_gpu_the_command_says_so(command):
    ended = command(
        "run", ROOT / "configs/q100.yaml", "--use-gpu", env={"CUDA_VISIBLE_DEVICES": ""}
    )
    assert ended.returncode == 1
    assert "needs an NVIDIA GPU" in ended.stderr and "Traceback" not in ended.stderr


@needs_extra
def test_the_kernels_run_in_the_simulator():
    """In a process of their own: numba-cuda chooses the simulator as it is imported."""
    line = [sys.executable, "-m", "pytest", "-q", "tests/test_gpu_runs.py"]
    env = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    ended = subprocess.run(line, env=env, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0 and " passed" in ended.stdout, ended.stdout


def resolved(source, **keys):
    asked = request.to_start(source, None, {"use_gpu": True, **keys})
    return model.resolve(asked.given, asked.problem, cpus=1, compiled=True)


@pytest.mark.parametrize(
    ("problem", "keys", "search", "islands", "population"),
    [
        (job_shop(), {}, "annealing", 528, 32),
        (job_shop(), {"search": {"type": "auto"}}, "annealing", 528, 32),
        (job_shop(), {"search": {"width": 1}}, "annealing", 4224, 32),
        (job_shop(), {"population": 1024}, "ga", 264, 1024),
        (job_shop(), {"search": {"tournament": 3}}, "ga", 528, 512),
        (job_shop(), {"islands": 7}, "annealing", 7, 32),
        (reals(), {}, "de", 2112, 32),
        (reals(), {"stop": {"evaluations": 160_000}}, "de", 10, 32),
        (mixed(), {"search": {"type": "auto"}}, "ga", 248, 512),
        (with_own_operators(), {}, "ga", 528, 512),
        (tsp(np.arange(20.0).reshape(10, 2)), {}, "annealing", 528, 32),
        (magic_square(5), {}, "ga", 2112, 2),
        (Problem(Binary(100_000), first_gene), {}, "annealing", 20, 32),
    ],
)
def test_use_gpu_alone_chooses_a_search_and_fills_the_device(
    problem, keys, search, islands, population
):
    config, blueprint = resolved(problem, **keys)
    ((settings, size),) = blueprint.searches
    assert (settings.type, config.islands, size) == (search, islands, population)


@pytest.mark.parametrize(
    ("search", "widths"),
    [
        ({}, [32]),
        ({"type": "auto"}, [32]),
        ({"type": "memetic"}, [32]),
        ({"width": 5}, [5]),
        ({"per_island": [{"type": "annealing"}, {"type": "memetic", "width": 1}]}, [32, 1]),
    ],
)
def test_a_walk_is_as_wide_as_a_warp_unless_asked_otherwise(search, widths):
    searches = resolved(job_shop(), search=search).blueprint.searches
    assert [spec.settings.width for spec in searches] == widths


def test_moves_are_on_and_a_local_search_function_is_off_unless_asked_for():
    def is_on(problem, **search):
        return bool(resolved(problem, search=search).blueprint.searches[0].settings.local_search)

    own = Problem(Binary(4), first_gene, local_search=lambda x, rng: None)
    assert is_on(queens(8)) and is_on(own, local_search=True)
    assert not is_on(own) and not is_on(own, type="auto")


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("q*.yaml")), ids=os.path.basename)
def test_the_shipped_configs_can_run(config):
    assert resolved(config).blueprint.gpu


@pytest.fixture
def compiled():
    """Within a test that uses this, kernels are compiled for a GPU, and run on the host."""
    pytest.importorskip("numba_cuda")
    from gpu_on_host import on_host

    with on_host():
        yield


def islands_of(source, **keys):
    from islands.gpu.device import DeviceIslands

    config, blueprint = resolved(source, **keys)
    return DeviceIslands(blueprint, blueprint.searches[0], [*range(config.islands)])


BRIEF = {"islands": 2, "seed": 1, "migration": {"every": 3}, "restart": {"after": 2, "shelter": 0}}
BRIEF |= {"stop": {"generations": 12, "target": None}, "snapshots": {"every": 2}}
COMPILED = {
    "ga": (lambda: queens(100), {"type": "ga", "local_search": False}),
    "moves": (lambda: magic_square(4), {"local_search": {"type": "annealing", "steps": 64}}),
    "annealing": (job_shop, {}),
    "de": (reals, {}),
    "mixed": (lambda: mixed(metals=(50, 30)), {}),  # text takes twice as long to compile
}


def skip_unless_all(wanted):
    if not wanted and os.environ.get("GPU_TESTS") != "all":
        pytest.skip("it compiles for long; set GPU_TESTS=all")


@pytest.mark.parametrize("case", COMPILED)
def test_every_kernel_fits_sm_80_and_sm_90_at_the_default_sizes(case):
    skip_unless_all(case in ("ga", "annealing"))
    pytest.importorskip("numba_cuda")
    from islands.gpu.assembly import needs_of, without_device

    problem, search = COMPILED[case]
    with without_device():
        islands = islands_of(problem(), search=search)
        assert len(islands.kernels) == (4 if case == "annealing" else 5)
        for function, kernel in islands.kernels.items():
            seen = case != "ga" and function.__name__ in ("transfer", "welcome", "summarise")
            for capability in () if seen else (AMPERE, HOPPER):
                assert not needs_of(kernel, capability).excesses(islands.grids[function][1])


@pytest.mark.parametrize(
    ("problem", "search"), [*COMPILED.values(), (knapsack, {})], ids=[*COMPILED, "bits"]
)
def test_the_compiled_kernels_give_the_cpus_run(compiled, tmp_path, problem, search):
    skip_unless_all(problem is job_shop or problem is reals or search.get("type") == "ga")
    on_both(tmp_path, problem(), search=search, **BRIEF)


def test_the_shipped_config_works_in_shared_memory_without_spills(compiled):
    from islands.gpu.assembly import needs_of

    islands = islands_of(ROOT / "configs/q100-gpu.yaml")
    kernel = islands.kernels[islands.program.searching]
    needs = needs_of(kernel, HOPPER)
    assert not kernel.allocates and not needs.stack and not needs.spill_stores
    assert 0 < 6 * (needs.shared + 1024) <= 228 * 1024  # blocks on one of an H100's processors
    assert not re.search(r"\b(ld|st)\.[usfb]\d|call\.uni", kernel.compiled.inspect_asm(HOPPER))
    assert needs._replace(registers=65, shared=50_000).excesses(1024) == [
        "registers of a block",
        "shared memory",
    ]


def test_compiled_code_checks_indices(compiled):
    with pytest.raises(FitnessError, match=r"(?s)failed on genome \[(0\.[5-9]|1).*IndexError"):
        gaisland.solve(reals(edge=0.5), use_gpu=True, **BRIEF)


def test_arithmetic_that_would_differ_from_pythons_stops_the_run(compiled):
    problem = Problem(Mixed(power=Int(-2, 8)), lambda x: 1 / (10 ** x["power"] + 1e-9))
    with pytest.raises(RunError, match="not give Python's answer: it raises a whole number"):
        gaisland.solve(problem, use_gpu=True, population=32, **BRIEF)


def loops(x, table):
    total = 0.0
    for i in range(len(x) - 1, -3, -2):
        total += x[i] * i
    for _ in range(3, 3):
        total += 1000
    for place, gene in enumerate(x[::-2]):
        total += place * gene
    for row in table:
        total += row[-1]
    return total


def functions(x, table):
    return np.sum(np.sqrt(x) + np.exp(-x) + np.log1p(x) + np.floor(x)) + np.sqrt(x[0])


def algebra(x, table):
    return x @ table @ x + np.dot(table, x)[1] + np.linalg.norm(x)


def rearranged(x, table):
    shifted, places = np.sort(x), (x * 2).astype(np.int64)
    shifted[1:] = shifted[:-1]
    return np.where(x > 1, shifted, 7).sum() + table[places[1:], places[:-1]].sum()


@pytest.mark.parametrize("fitness", [loops, functions, algebra, rearranged])
def test_everyday_numpy_assembles_and_scores_as_in_python(compiled, tmp_path, fitness):
    from islands.gpu.assembly import needs_of

    table = np.random.default_rng(1).random((5, 5))
    problem = Problem(Real(5, 0, 2), fitness, table)
    islands = islands_of(problem)
    assert not needs_of(islands.kernels[islands.program.searching], HOPPER).excesses(32)
    run = gaisland.solve(problem, use_gpu=True, out=tmp_path / "run", **BRIEF)
    people = gaisland.load(run.run_dir).populations()
    np.testing.assert_allclose(people.fitness, [fitness(x, table) for x in people.genome], 1e-12)


def test_a_product_is_rounded_before_it_is_added_and_a_loop_checks_no_index(compiled):
    def squares(x):
        total = 0.0
        for i in range(len(x)):
            total += x[i] * x[i]
        return total

    islands = islands_of(Problem(Real(150, 0, 1), squares))
    code = islands.kernels[islands.program.searching].compiled.inspect_asm(HOPPER)
    blocks = [part.partition(" bra")[0] for part in code.split("\n$L__")]
    (loop,) = (block for block in blocks if re.search(r"shared.f64\s+(%fd\d+),.*\n.*\1, \1", block))
    assert "mul.rn.f64" in loop and not re.search("fma|selp", loop) and loop.count("setp") == 1


def test_arrays_that_outgrow_the_heap_stop_the_run(compiled, monkeypatch):
    monkeypatch.setattr("islands.gpu.device.heap_bytes", lambda _: 1000)
    with pytest.raises(RunError, match="outgrown a thread's"):
        gaisland.solve(job_shop(), use_gpu=True, **BRIEF)


def test_kernels_come_from_the_disk_in_a_later_process(compiled, monkeypatch):
    islands_of(job_shop())
    monkeypatch.setattr("islands.gpu.compiler._loaded", {})
    monkeypatch.setattr("islands.gpu.target.widened", None)
    other = job_shop()
    other.data = other.data[::-1]
    assert gaisland.solve(other, use_gpu=True, **BRIEF | {"seed": 2}).evaluations > 500


WEIGHT = 2


@needs_extra
def test_a_kernel_is_compiled_again_when_a_global_changes(monkeypatch):
    from islands.gpu.program import Program

    def about():
        blueprint = resolved(Problem(Binary(4), lambda x: WEIGHT * x[0])).blueprint
        return repr([*Program(blueprint.problem, blueprint.searches[0]).parts.values()])

    before = about()
    assert about() == before
    monkeypatch.setitem(globals(), "WEIGHT", 3)
    assert about() != before


def test_closing_waits_for_no_call_and_frees_nothing_under_it(compiled, monkeypatch):
    from migration.worker.gpu import GpuWorker, _Group

    worker, within, leave = (
        GpuWorker(resolved(reals()).blueprint, None),
        *(threading.Event() for _ in "ab"),
    )
    worker.host([0], None)
    monkeypatch.setattr(_Group, "save", lambda _: (within.set(), leave.wait(), [{}])[2])
    (thread := threading.Thread(target=worker.save)).start()
    within.wait()
    worker.close()
    still_there = bool(worker._groups)
    leave.set()
    thread.join()
    assert still_there and not worker._groups


def test_a_fitness_that_only_the_cpu_can_compile_is_refused(compiled):
    with pytest.raises(InputError, match=r"fitness cannot be compiled for a GPU: it uses .append"):
        islands_of(Problem(Binary(4), lambda x: len([g for g in x if g])), population=4)


def jiggle(x, rng):
    rng.shuffle(x)
    x[rng.integers(1, len(x))] = rng.choice(rng.permutation(3)) * (rng.uniform() < rng.normal())


@pytest.mark.parametrize(
    "genome", [Permutation(9), Binary(9), Integer(9, 0, 3), Real(9, 0, 1), Subset(9, 3)], ids=repr
)
def test_every_operator_compiles(compiled, genome):
    from numba import typeof

    from islands.compiling.packing import as_words
    from islands.gpu.compiler import _built_ins
    from islands.gpu.target import widened

    x, rest = np.zeros(9, genome.dtype), (seeded(1), as_words(with_scratch(genome.data)))
    edits = dict.fromkeys([type(genome).create, *genome.mutations.values()], (x, *rest))
    edits |= {jiggle: (x, rest[0])} if isinstance(genome, Real) else {}
    for function, arguments in (
        edits | dict.fromkeys(genome.crossovers.values(), (x, x, x, *rest))
    ).items():
        with widened():
            code = _built_ins(function).compile_device(tuple(map(typeof, arguments)))
            assert ".target sm_90" in code.library.get_asm_str(HOPPER)
