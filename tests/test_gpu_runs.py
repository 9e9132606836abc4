"""Runs on a GPU against the same runs on the CPU.

These need hardware, or NUMBA_ENABLE_CUDASIM=1, under which `test_gpu.py` runs them at tiny sizes.
"""

import sys
import threading

import numpy as np
import pytest
from gpu_cases import (
    assert_same,
    integers,
    job_shop,
    knapsack,
    mixed,
    on_both,
    reals,
    tables,
    with_own_operators,
)

import gaisland
from islands.core.errors import FitnessError, RunError
from islands.problems.magic_square import magic_square
from islands.problems.queens import queens

pytest.importorskip("numba_cuda")
from numba import cuda

from islands.gpu import device, program
from islands.gpu.compiler import SIMULATED

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not cuda.is_available(), reason="no GPU")]
SIZES = {"islands": 2, "population": 5} if SIMULATED else {"islands": 9, "population": 301}
QUEENS, GENERATIONS = (7, 4) if SIMULATED else (100, 40)


@pytest.fixture(autouse=True)
def like_hardware(monkeypatch):
    """Give the simulator few threads, which wrap integers and die without a word, as real ones."""
    if not SIMULATED:
        yield
        return
    from numba.cuda.simulator.kernel import BlockThread

    def run(thread):
        with np.errstate(all="ignore"):
            try:
                threading.Thread.run(thread)
            except IndexError:
                if thread._manager._f.__name__ not in ("breed", "chains"):
                    raise

    monkeypatch.setattr(BlockThread, "run", run)
    monkeypatch.setattr(device, "THREADS", 4)
    monkeypatch.setattr(program, "CHAIN_THREADS", 4)
    monkeypatch.setattr(program, "SETTLE_THREADS", 3)
    monkeypatch.setattr(device, "TRANSFER_THREADS", 2)
    monkeypatch.setattr(device, "SUMMARY_BLOCKS", 1)
    monkeypatch.setattr(device, "SUMMARY_THREADS", 2)
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # it waits at barriers by spinning
    yield
    sys.setswitchinterval(usual)


PLAIN = {"type": "ga", "local_search": False}
ANNEALING = {"type": "annealing", "first_cycle": 1}


def config(search=PLAIN, **keys):
    return {
        **SIZES,
        "seed": 3,
        "search": search,
        "migration": {"every": GENERATIONS // 4},
        "stop": {"generations": GENERATIONS, "target": None},
        "snapshots": {"every": 1},
    } | keys


CASES = {
    "queens": (lambda: queens(QUEENS), PLAIN),
    "magic": (lambda: magic_square(3), PLAIN | {"survival": "generational", "crossover_rate": 0.5}),
    "moves": (lambda: magic_square(4), {"local_search": {"type": "annealing", "steps": 64}}),
    "unlike": (knapsack, {"per_island": [{"type": "ga", "parents": 2}, ANNEALING]}),
    "integer": (integers, PLAIN | {"mutation": "reset"}),
    "operators": (with_own_operators, {"crossover": "cycle"}),
    "annealing": (integers, ANNEALING),
    "a thread each": (job_shop, ANNEALING | {"width": 1}),
    "job shop": (job_shop, ANNEALING),
    "memetic": (knapsack, {"type": "memetic"}),
}
if SIMULATED:  # a GPU rounds fractions otherwise
    CASES |= {"de": (reals, {"type": "de"}), "mixed": (lambda: mixed((50, 30)), PLAIN)}


@pytest.mark.parametrize("case", CASES)
def test_a_run_equals_the_cpus(tmp_path, case):
    problem, search = CASES[case]
    result = on_both(tmp_path, problem(), **config(search, restart={"after": 1, "shelter": 0}))
    found = tables(result.run_dir)
    assert len(found["restarts"]) and found["migrations"].accepted.any()
    assert bool(result.nan_evaluations) == (problem is integers)


@pytest.mark.parametrize("local_bytes", [0, 10_000])
def test_arenas_in_global_or_local_memory_change_nothing(tmp_path, monkeypatch, local_bytes):
    monkeypatch.setattr(program, "SHARED_BYTES", 0)
    monkeypatch.setattr(program, "LOCAL_BYTES", local_bytes)
    monkeypatch.setattr(device, "MOST_THREADS", 4)  # so a generation takes several launches
    on_both(tmp_path, queens(QUEENS), **config(initial=[list(range(QUEENS))] * 3))


@pytest.mark.parametrize(("share", "search"), [(0.4, PLAIN), (2.7, PLAIN), (2.7, ANNEALING)])
def test_a_budget_is_kept_exactly_in_mid_generation(tmp_path, share, search):
    budget = int(share * SIZES["islands"] * SIZES["population"])
    keys = config(search, stop={"evaluations": budget})
    assert on_both(tmp_path, integers(), **keys).evaluations == budget


@pytest.mark.parametrize("search", [PLAIN, ANNEALING])
def test_solutions_are_collected_as_on_the_cpu(tmp_path, monkeypatch, search):
    monkeypatch.setattr(device, "HITS_KEPT", 2)
    wanted = 12 if SIMULATED else 500
    keys = config(search, stop={"target": 3, "solutions": wanted})
    assert len(on_both(tmp_path, integers(), **keys).solutions) == wanted


@pytest.mark.parametrize("search", [PLAIN, ANNEALING])
def test_a_resumed_run_equals_the_straight_one(tmp_path, search):
    problem, keys = knapsack(), config(search, use_gpu=True, restart={"after": None})
    straight = gaisland.solve(problem, out=tmp_path / "straight", **keys)
    early = {"evaluations": straight.evaluations // 2 + 1, "target": None}
    same = gaisland.load(straight.run_dir).config["search"]
    gaisland.solve(problem, out=tmp_path / "resumed", **keys | {"stop": early, "search": same})
    assert_same(gaisland.resume(tmp_path / "resumed", problem, stop=keys["stop"]), straight)


@pytest.mark.skipif(SIMULATED, reason="there they equal the CPU's")
@pytest.mark.parametrize("search", [PLAIN, {"type": "de"}])
def test_real_genomes_repeat_stay_in_bounds_and_score_as_in_python(tmp_path, search):
    keys = config(search, use_gpu=True)
    first, second = (gaisland.solve(reals(), out=tmp_path / name, **keys) for name in "ab")
    assert_same(first, second)
    people = gaisland.load(first.run_dir).populations()
    genomes = np.stack(people.genome)
    assert ((genomes >= -1) & (genomes <= [1, 2, 3])).all()
    assert np.allclose(people.fitness, 1 + ((genomes - 0.5) ** 2).sum(axis=1), rtol=1e-12)
    assert first.best < 1.001


@pytest.mark.skipif(SIMULATED, reason="it would take the simulator hours")
@pytest.mark.parametrize(("problem", "best"), [(mixed, 2), (reals, 1), (integers, 0)])
def test_the_default_sizes_solve_small_problems(problem, best):
    result = gaisland.solve(problem(), use_gpu=True, seed=1, stop={"generations": 200})
    assert result.best == pytest.approx(best, abs=1e-3) and result.violation == 0


def test_an_index_out_of_bounds_is_reported_with_its_genome():
    with pytest.raises(FitnessError, match=r"(?s)failed on genome \[(0\.[5-9]|1).*IndexError"):
        gaisland.solve(reals(edge=0.5), **config({"type": "de"}, use_gpu=True))


def test_a_failure_in_any_of_a_chains_threads_is_reported():
    problem = gaisland.Problem(gaisland.Integer(3, 0, 40), lambda x, t: t[x[0]], -np.arange(40))
    keys = config(ANNEALING, use_gpu=True, initial=[[0, 0, 0]] * 2 * 4, stop={"generations": 500})
    with pytest.raises(FitnessError, match=r"(?s)failed on genome \[40.*IndexError"):
        gaisland.solve(problem, **keys | {"islands": 2, "population": 4})


def test_too_little_memory_is_an_error_before_ray_starts(monkeypatch):
    context = type(cuda.current_context())
    little = cuda.current_context().get_memory_info()._replace(free=10**7)
    monkeypatch.setattr(context, "get_memory_info", lambda _: little)
    monkeypatch.setattr("migration.executors.ray_start.session", None)
    with pytest.raises(RunError, match=r"GB on the GPU, which has 0\.01 GB free"):
        gaisland.solve(queens(8), use_gpu=True, executor="ray")


@pytest.mark.skipif(SIMULATED, reason="whole blocks take the simulator too long")
def test_a_ray_worker_hosts_the_islands(tmp_path):
    pytest.importorskip("ray")
    ray, threads = (
        gaisland.solve(queens(QUEENS), out=tmp_path / name, **config(use_gpu=True, executor=name))
        for name in ("ray", "threads")
    )
    assert (ray.executor, ray.workers) == ("ray", 1)
    assert_same(ray, threads)


@pytest.mark.skipif(SIMULATED, reason="the simulator's memory is the host's")
@pytest.mark.parametrize("problem", [lambda: queens(100), knapsack])
def test_memory_is_flat_over_ten_runs(problem):
    free = []
    for _ in range(10):
        gaisland.solve(problem(), **config(use_gpu=True, islands=128))
        free.append(cuda.current_context().get_memory_info().free)
    assert free == [free[0]] * 10
