"""What coordination costs as islands grow in number, and how long workers wait for each other."""

import collections
import pickle
import time
import tracemalloc
from unittest.mock import patch

import numpy as np
from harness import median, run_sections, table

import gaisland
from islands.searches import sizing
from migration.executors import ray_start
from migration.worker import Worker

PLAIN = {"local_search": False}
EPOCHS = 6


def watched(calls):
    """Record (worker, CPU seconds, bytes both ways) for each call of a worker."""
    advance = Worker.advance

    def recording(worker, orders, seconds):
        started = time.thread_time()
        answer = advance(worker, orders, 1e9)
        spent = time.thread_time() - started
        calls.append((worker, spent, len(pickle.dumps((orders, answer), 5))))
        return answer

    return patch.object(Worker, "advance", recording)


def coordinator():
    rows = []
    for islands in 8, 64, 512, 4096:
        config = {"islands": islands, "workers": 2, "population": 20, "search": PLAIN, "seed": 1}
        run = gaisland.evolve(gaisland.queens(100), migration={"every": 1}, **config)
        calls, seconds = [], []
        next(run), next(run)
        with watched(calls):
            for _ in range(EPOCHS):
                started = time.thread_time()
                next(run)
                seconds.append(time.thread_time() - started)
        tracemalloc.start()
        next(run)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        run.close()
        rows.append(
            {
                "islands": islands,
                "coordinator, ms": 1e3 * median(seconds),
                "kB moved": sum(size for *_, size in calls) / EPOCHS / 1e3,
                "kB allocated": peak / 1e3,
                "calls per worker": len(calls) / EPOCHS / 2,
            }
        )
    table(rows, "Per epoch, 100-Queens")


def _waiting(problem, seconds_in_all, **config):
    """Time each island's epochs alone, as if it had a core to itself."""
    shares, calls = [], []
    with watched(calls):
        run = gaisland.evolve(
            problem, islands=8, workers=8, seed=1, stop={"target": None, "seconds": 600}, **config
        )
        for progress in run:
            by_worker = collections.Counter()
            for worker, seconds, _ in calls:
                by_worker[worker] += seconds
            calls.clear()
            shares.append(list(by_worker.values()))
            if progress.seconds > seconds_in_all:
                run.close()
    times = np.array(shares)
    pairs = times.reshape(len(times), 2, 4).sum(axis=2)
    return [100 * (1 - t.mean(axis=1).sum() / t.max(axis=1).sum()) for t in (pairs, times)]


def waiting():
    from islands.problems.qap import qap
    from islands.problems.tsp import tsp

    rng = np.random.default_rng(0)
    problems = {
        "100-Queens, plain GA": (gaisland.queens(100), {"search": PLAIN}),
        "1000 queens": (gaisland.queens(1000), {}),
        "magic square 20": (gaisland.magic_square(20), {}),
        "QAP 50": (qap(*rng.integers(100, size=(2, 50, 50))), {}),
        "tour of 2000": (tsp(rng.random((2000, 2))), {}),
    }
    rows = []
    for name, (problem, config) in problems.items():
        shared, alone = _waiting(problem, 3, **config)
        rows.append({"waiting, %": name, "4 islands a worker": shared, "1 island a worker": alone})
    table(rows)


def projection(cores=1000):
    """Add the driver's cost per Ray worker, measured on two, to a default epoch for `cores`."""
    config = {"islands": 2, "workers": 2, "executor": "ray", "search": PLAIN, "seed": 1}
    with ray_start.session(None, 2):
        run = gaisland.evolve(
            gaisland.queens(100),
            migration={"every": 1},
            stop={"target": None, "seconds": 600},
            **config,
        )
        next(run)
        started = time.process_time()
        for _ in range(1000):
            next(run)
        per_worker = (time.process_time() - started) / 2000
        run.close()
    result = gaisland.solve(
        gaisland.queens(100), workers=1, search=PLAIN, stop={"target": None, "seconds": 1}
    )
    per_child = result.search_seconds / (result.generations * len(result.population))
    epoch = per_child * sizing.EPOCH_WORK_PER_ISLAND * cores / (100 + sizing.CHILD_OVERHEAD)
    row = {"driver per worker, ms": 1e3 * per_worker, "default epoch, s": epoch}
    table(
        [row | {"coordination, %": 100 * cores * per_worker / (epoch + cores * per_worker)}],
        f"Projection for {cores} cores",
    )


if __name__ == "__main__":
    run_sections(coordinator, waiting, projection)
