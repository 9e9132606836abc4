"""The GPU path against its targets. Only `workers` can run without a GPU.

It runs from a checkout that is not installed, and needs no Ray.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile

from harness import ROOT, median, numbered, run_sections, table, wall_seconds

sys.path.insert(0, str(ROOT))

import gpu_peers
from gpu_problems import CONFIG, ON_CPU, users_problems

import gaisland
from gaisland.config.reading import read_config
from islands.core.errors import RunError
from islands.gpu.support import require_gpus
from migration.executors.launcher import usable_cpus


def gpu_name():
    """End the section if there is no GPU."""
    try:
        require_gpus(1)
    except RunError as error:
        sys.exit(str(error))
    from numba import cuda

    return os.fsdecode(cuda.get_current_device().name)


def tests():
    """No figure means anything unless these pass."""
    gpu_name()
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/test_gpu_runs.py"]
    if subprocess.run(command, cwd=ROOT).returncode:
        sys.exit("The hardware tests failed.")


def answers(seeds=3, seconds=3.0):
    """Default settings: does the GPU reach what all the cores do in ten times as long?"""
    title, rows = f"{gpu_name()} and {usable_cpus()} cores, median of {seeds} seeds", []
    for name, problem in users_problems().items():
        row = {"problem": name}
        for side, keys, budget in (
            ("CPU", ON_CPU, 10 * seconds),
            ("GPU", {"use_gpu": True}, seconds),
        ):
            runs = runs_of(problem, seeds, stop={"seconds": budget}, **keys)
            row[f"{side} best"] = f"{median(run.best for run in runs):.10g}"
            row[f"{side} seconds"] = median(run.search_seconds for run in runs)
            row[f"{side} million/s"] = median(map(rate_of, runs))
        rows.append(row | {"met": float(row["GPU best"]) <= float(row["CPU best"]) + 1e-8})
    table(rows, title)


def chains(seeds=3, seconds=3.0):
    """Annealing's default shape on a GPU, against a chain for each thread and other numbers."""
    title, rows = f"{gpu_name()}: the best in {seconds:g} s, median of {seeds} seeds", []
    problems = list(users_problems().items())[:2]
    for islands, width in (528, 32), (264, 32), (2112, 32), (4224, 1):
        row = {"islands": islands, "width": width}
        keys = {"use_gpu": True, "islands": islands, "search": {"width": width}}
        for name, problem in problems:
            runs = runs_of(problem, seeds, stop={"seconds": seconds}, **keys)
            row[name] = f"{median(r.best for r in runs):g} at {median(map(rate_of, runs)):.3g}M/s"
        rows.append(row)
    table(rows, title)


def runs_of(source, seeds, **keys):
    return [gaisland.solve(source, seed=seed, **keys) for seed in numbered(seeds)]


def rate_of(result):
    """Millions of evaluations per second of search, with migration and reports."""
    return result.evaluations / result.search_seconds / 1e6


def rate(source, seeds, seconds, **keys):
    stop = {"seconds": seconds, "target": None, "generations": None}
    return median(map(rate_of, runs_of(source, seeds, stop=stop, **keys)))


def rates(seeds=3, seconds=3.0):
    """The plain GA on 100-Queens. Each rival gets the number of islands that suits it best."""
    title = f"{gpu_name()}, median of {seeds} seeds"
    import cupy

    config, cpus = read_config(CONFIG), usable_cpus()
    islands, gpu = config["islands"], rate(CONFIG, seeds, seconds)
    cpu = max(rate(CONFIG, seeds, seconds, islands=n, **ON_CPU) for n in (cpus, islands))
    arrays = max(
        median(gpu_peers.cupy_rate(cupy, config, n, seed, seconds) for seed in numbered(seeds))
        for n in (islands // 8, islands, 4 * islands)
    )
    rivals = ("500 million/s", 500, 1), (f"CPU, {cpus} cores", cpu, 10), ("CuPy", arrays, 2)
    table([compared(gpu, *rival) for rival in rivals], title)


def compared(gpu, rival, theirs, times):
    row = {
        "against": rival,
        "its million/s": theirs,
        "GPU's": gpu,
        "GPU is": f"{gpu / theirs:.1f}x",
    }
    return row | {"target": f"{times}x", "met": gpu >= times * theirs}


def evosax(seeds=3, seconds=3.0):
    """evosax has no permutations, so both GAs run on Rastrigin."""
    title = f"{gpu_name()}, median of {seeds} seeds"
    if not importlib.util.find_spec("evosax"):
        print("\nSkipped: it needs evosax, and JAX for CUDA.")
        return
    problem = users_problems()["Rastrigin, 30-D"]
    gpu = rate(problem, seeds, seconds, use_gpu=True, search={"type": "ga"})
    theirs = max(
        median(gpu_peers.evosax_rate(*shape, seed, seconds) for seed in numbered(seeds))
        for shape in ((1, 65_536), (528, 512), (2112, 512))
    )
    import jax

    table([compared(gpu, f"evosax, on {jax.default_backend()}", theirs, 2)], title)


def start(seeds=3):
    """A whole process that only makes the first generation, with an empty cache and a full one."""
    title, rows = gpu_name(), []
    problems = {name: f"users_problems()[{name!r}]" for name in users_problems()}
    for name, source in ({"100-Queens": "CONFIG"} | problems).items():
        code = (
            f"from gpu import *; gaisland.solve({source}, use_gpu=True, stop={{'generations': 0}})"
        )
        with tempfile.TemporaryDirectory() as cache:
            options = {"cwd": ROOT / "benchmarks", "env": os.environ | {"NUMBA_CACHE_DIR": cache}}
            cold, *warm = (
                wall_seconds(sys.executable, "-c", code, **options) for _ in range(seeds + 1)
            )
        rows.append({"run": name, "first": cold, "warm": median(warm), "under 2": median(warm) < 2})
    table(rows, f"{title}, in seconds")


def workers(seeds=3, seconds=3.0):
    """The CPU's curve, for the same GA on 16 islands."""
    rows = [
        {"workers": n, "million/s": rate(CONFIG, seeds, seconds, islands=16, workers=n, **ON_CPU)}
        for n in (1, 2, 4, 8, 12, 16)
        if n <= usable_cpus()
    ]
    table(rows, f"100-Queens on {usable_cpus()} cores, median of {seeds} seeds")


def sizes(seeds=3):
    """Find the size below which the CPU wins."""
    title, rows = f"{gpu_name()}: million evaluations per second, by size", []
    for islands, population in (4, 64), (8, 250), (16, 512), (64, 512), (264, 512), (1056, 512):
        keys = {"islands": islands, "population": population}
        gpu, cpu = rate(CONFIG, seeds, 1, **keys), rate(CONFIG, seeds, 1, **keys, **ON_CPU)
        rows.append(keys | {"GPU": gpu, "CPU": cpu})
    table(rows, title)


if __name__ == "__main__":
    run_sections(tests, answers, rates, evosax, start, workers, sizes, chains)
