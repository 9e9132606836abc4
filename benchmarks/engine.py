"""The plain GA's rate, its scaling, and what Ray, snapshots and start-up cost."""

import os
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import (
    COMMAND,
    ROOT,
    median,
    medians,
    numbered,
    pinned,
    run_sections,
    table,
    wall_seconds,
)

import gaisland

PLAIN = {
    "type": "ga",
    "local_search": False,
    "crossover": "ox",
    "mutation": "swap",
    "tournament": 5,
    "survival": "best",
    "mutation_rate": 0.8,
}


def rate_of(problem, **config):
    result = gaisland.solve(problem, **config)
    return result.evaluations / result.search_seconds


def plain_rate(problem, seed, **config):
    """The first 200 generations of one population of 2000, while it is still diverse."""
    usual = {"population": 2000, "migration": {"every": 50}}
    config = usual | {"stop": {"target": None, "generations": 200}} | config
    return rate_of(problem, islands=1, workers=1, search=PLAIN, seed=seed, **config)


def attacks_in(x, counts):
    for i in range(len(counts)):
        counts[i] = 0
    pairs = 0
    for row in range(len(x)):
        up, down = row + x[row], 3 * len(x) - row + x[row]
        pairs += counts[up] + counts[down]
        counts[up] += 1
        counts[down] += 1
    return pairs


def rate(seeds=5):
    import peer_gas as peers

    box = peers.Box(peers.attacks_of_free_columns, 100, 0, 99, whole=True)
    own = gaisland.Problem(gaisland.Permutation(100), peers.attacks)
    thrifty = gaisland.Problem(
        gaisland.Permutation(100), attacks_in, gaisland.Scratch(400, "int32")
    )
    contenders = {
        "gaisland, built in": lambda seed: plain_rate(gaisland.queens(100), seed),
        "gaisland, a user's function": lambda seed: plain_rate(own, seed),
        "gaisland, the same with Scratch": lambda seed: plain_rate(thrifty, seed),
        "pygmo sga": lambda seed: peers.pygmo_rate(box, 2000, 50, seed, cr=1.0, m=0.01, param_s=5),
        "DEAP": lambda seed: peers.deap_rate(peers.deap_queens, 100, 2000, 6, seed),
    }
    with pinned(1):
        trials = [[run(seed) for run in contenders.values()] for seed in numbered(seeds)]
    rates = medians(trials)
    rows = zip(contenders, rates, strict=True)
    table(
        [{"100-Queens": name, "offspring/s": r, "built in is": rates[0] / r} for name, r in rows],
        "One core, population 2000",
    )


def size(seeds=5):
    rows = []
    for n in 100, 1000, 10_000:
        short = {"population": 500, "stop": {"target": None, "generations": 60}}
        with pinned(1):
            seconds = 1 / median(
                plain_rate(gaisland.queens(n), s, **short) for s in numbered(seeds)
            )
        rows.append({"queens": n, "ns per offspring": seconds * 1e9, "per gene": seconds * 1e9 / n})
    table(rows, "One core, population 500")


def workers():
    """The same run each time, about ten seconds long on two workers."""
    rows, stop = [], {"target": None, "generations": 200_000}
    for executor, count in ("ray", 1), ("ray", 2), ("threads", 2):
        config = {"executor": executor, "workers": count, "search": PLAIN, "seed": 1, "islands": 4}
        runs = [gaisland.solve(gaisland.queens(100), stop=stop, **config) for _ in range(3)]
        seconds = median(run.search_seconds for run in runs)
        rows.append({"executor": executor, "workers": count, "seconds": seconds})
    table([row | {"speed-up": rows[0]["seconds"] / row["seconds"]} for row in rows])


def snapshots():
    def seconds(out):
        started = time.perf_counter()
        stop = {"target": None, "generations": 30_000}
        gaisland.solve(gaisland.queens(100), search=PLAIN, seed=1, stop=stop, out=out)
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as folder:
        seconds(Path(folder, "warm"))
        pairs = [(seconds(None), seconds(Path(folder, str(i)))) for i in range(3)]
    bare, saved = medians(pairs)
    table(
        [{"no folder, s": bare, "default snapshots, s": saved, "cost, %": 100 * (saved / bare - 1)}]
    )


# Ray as it comes, except that it keeps to this machine: see the variables below.
BARE_RAY = """
import ray
ray.init("local", include_dashboard=False, logging_level="ERROR")
ray.shutdown()
"""


def startup():
    config = str(ROOT / "configs" / "q100.yaml")
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # or it asks cloud metadata
        quiet = {
            "HOME": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        threads = COMMAND, "run", config, "--executor", "threads"
        commands = {
            "bare Ray start and stop": ([sys.executable, "-c", BARE_RAY], quiet),
            "q100 on Ray": ([COMMAND, "run", config], {}),
            "import numba": ([sys.executable, "-c", "import numba"], {}),
            "q100 on threads": (threads, {}),
            "gaisland --help": ([COMMAND, "--help"], {}),
        }
        wall_seconds(*threads, cwd=home)
        times = [
            [wall_seconds(*c, cwd=home, env=os.environ | env) for c, env in commands.values()]
            for _ in range(3)
        ]
        cold = wall_seconds(*threads, cwd=home, env=os.environ | {"NUMBA_CACHE_DIR": home})
    usual = dict(zip(commands, medians(times), strict=True))
    usual["q100 on threads, first run ever"] = cold
    table([{"command": name, "seconds": seconds} for name, seconds in usual.items()])


def memory():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        config = {"search": PLAIN, "migration": {"every": 1}, "population": 50, "out": folder}
        for progress in gaisland.evolve(
            gaisland.queens(100), stop={"target": None, "generations": 20_001}, **config
        ):
            if progress.epoch in (2000, 5000, 10_000, 20_000):
                rows.append(
                    {"epoch": progress.epoch, "MB": psutil.Process().memory_info().rss / 1e6}
                )
    table(rows)


if __name__ == "__main__":
    run_sections(rate, size, workers, snapshots, startup, memory)
