"""What coordination costs as islands grow in number, and how long workers wait for each other."""

import collections
import contextlib
import itertools
import os
import pickle
import sys
import tempfile
import threading
import time
import timeit
import tracemalloc
from unittest.mock import patch

import numpy as np
from harness import ROOT, median, run_sections, table
from scipy.spatial.distance import cdist

import gaisland
from gaisland import request
from gaisland.config import model
from gaisland.session import CHECKPOINT_SECONDS, Session
from islands.island import Island
from islands.problems.trap import trap
from migration.epochs import AHEAD_FROM
from migration.executors import ray_start
from migration.hosting import HostedIslands
from migration.worker import Worker

sys.path.append(str(ROOT / "tests"))
from loopback_cluster import add_node, cluster_of

PLAIN = {"local_search": False}
ENDLESS = {"seed": 1, "stop": {"target": None, "seconds": 3600}}
EPOCHS = 6
WARM_SECONDS = 4


def watched(calls):
    """Record (worker, CPU seconds, bytes both ways) for each call of a worker."""
    advance = Worker.advance

    def recording(worker, tasks, seconds):
        started = time.thread_time()
        answer = advance(worker, tasks, 1e9)
        spent = time.thread_time() - started
        calls.append((worker, spent, len(pickle.dumps((tasks, answer), 5))))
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


def _problems():
    """Each with its config. None is given a target, so that it runs for as long as wanted."""
    rng = np.random.default_rng(0)
    floor = np.argwhere(np.ones((8, 10)))
    flow = np.triu(rng.integers(10, size=(80, 80)) * (rng.random((80, 80)) < 0.5), 1)
    return {
        "100-Queens, plain GA": (gaisland.queens(100), {"search": PLAIN}),
        "1000 queens": (gaisland.queens(1000), {}),
        "Magic square, order 20": (gaisland.magic_square(20), {}),
        "50 weighted queens": (gaisland.weighted_queens(rng.integers(100, size=(50, 50))), {}),
        "QAP, 50 random": (gaisland.qap(*rng.integers(100, size=(2, 50, 50))), {}),
        "QAP, 80 on a floor": (gaisland.qap(flow + flow.T, cdist(floor, floor, "cityblock")), {}),
        "Trap, 200 bits": (trap(200), {}),
        "Tour of 2,000 points": (gaisland.tsp(rng.random((2000, 2))), {}),
    }


@contextlib.contextmanager
def timed(owner, method, clock, note):
    """Call `note(seconds, *arguments)` after each call of a method."""
    original = getattr(owner, method)

    def timing(*arguments):
        started = clock()
        answer = original(*arguments)
        note(clock() - started, *arguments)
        return answer

    with patch.object(owner, method, timing):
        yield


def _evolve(problem, config, epochs, seconds):
    """Run for at least so many epochs and seconds. Return the last progress."""
    with contextlib.closing(gaisland.evolve(problem, **config | ENDLESS)) as run:
        for progress in run:
            if progress.epoch >= epochs and progress.seconds >= seconds:
                break
    return progress


def _trace(problem, config, epochs, seconds):
    """Return each island's CPU seconds in each epoch, and whether each could be begun ahead."""
    spent, known = collections.defaultdict(collections.Counter), {}

    def note(seconds, island, task):
        spent[task.epoch][island] += seconds
        if task.then:
            known[task.epoch + 1, island] = task.then.restart
        if known.get((task.epoch, island), task.restart) != task.restart:
            del known[task.epoch, island]  # a wrong guess

    with timed(Island, "stride", time.thread_time, note):
        _evolve(problem, config | {"workers": 1}, epochs, seconds)
    cells = [[(epoch, island) for island in spent[0]] for epoch in spent]
    times = np.array([[spent[epoch][island] for epoch, island in row] for row in cells])
    return times, np.array([[cell in known for cell in row] for row in cells])


def _efficiency(times, ahead, driver=0.0):
    """Replay a trace with a worker for each island, and `driver` seconds between epochs."""
    free, closed = np.zeros(times.shape[1]), [0.0, 0.0]
    for row, early in zip(times, ahead, strict=True):
        free = np.maximum(free, np.where(early, closed[-2], closed[-1])) + row
        closed.append(max(free.max(), closed[-1]) + driver)
    return times.mean(axis=1).sum() / closed[-1]


def _idle_share(problem, config, seconds):
    """Run on two threads. Return the share of the time in which they had nothing to do."""
    busy = []
    with (
        timed(Worker, "advance", time.perf_counter, lambda spent, *_: busy.append(spent)),
        timed(Worker, "work_ahead", time.perf_counter, lambda spent, *_: busy.append(spent)),
        contextlib.closing(gaisland.evolve(problem, workers=2, **config | ENDLESS)) as run,
    ):
        next(run)
        busy.clear()
        started = time.perf_counter()
        while time.perf_counter() < started + seconds and next(run, None):
            pass
        return 1 - sum(busy) / (2 * (time.perf_counter() - started))


def waiting(seconds=2.0, problems=("",)):
    rows = []
    for name, (problem, config) in _problems().items():
        if not any(part in name for part in problems):
            continue
        row = {"waiting, %": name}
        for islands in 4, 2:
            share = _idle_share(problem, config | {"islands": islands}, seconds)
            row[f"{islands} islands on 2 threads"] = 100 * share
        times, ahead = _trace(problem, config | {"islands": 8}, 20, 4 * seconds)
        row["8 on 8, replayed"] = 100 * (1 - _efficiency(times, ahead))
        row["the same, never ahead"] = 100 * (1 - _efficiency(times, ahead & False))
        rows.append(row)
    table(rows)


def _defaults_for(cores, problem, config, islands):
    """Return the config that `cores` CPUs get by default, cut down to a few islands."""
    chosen = model.resolve(config, problem, cores, True).as_dict()
    keys = "population", "search", "migration", "restart"
    config = {key: chosen[key] for key in keys} | {"islands": islands}
    if isinstance(every := config["migration"]["every"], dict):
        config["migration"]["every"] = every["start"]  # the shortest are the hardest on the driver
    return config


def _children(config):
    population = config["search"].get("first_population", config["population"])
    return population * config["migration"]["every"]


def _driver_seconds(problem, config, workers):
    """Return the driver's CPU time for one Ray worker in an epoch, and in a checkpoint."""
    saves, config = [], config | {"islands": workers, "workers": workers, "executor": "ray"}
    # As many bytes travel, with less to wait for.
    config["migration"] = config["migration"] | {"every": 1}
    if isinstance(config["search"].get("local_search"), dict):
        config["search"] = config["search"] | {"local_search": False}
    with (
        tempfile.TemporaryDirectory() as out,
        timed(HostedIslands, "save", time.process_time, lambda spent, _: saves.append(spent)),
        contextlib.closing(gaisland.evolve(problem, out=out, **config | ENDLESS)) as run,
    ):
        ticks = [time.process_time() for _ in itertools.islice(run, AHEAD_FROM + 12)]
    return median(np.diff(ticks[AHEAD_FROM:])) / workers, median(saves) / workers


def projection(cores=1000, workers=8):
    """Replay measured epochs on `cores` imagined workers, behind a driver of measured speed."""
    rows, rng = [], np.random.default_rng(0)
    with ray_start.session(None, workers):
        for name, (problem, config) in _problems().items():
            if problem.target is not None and not config and name != "Trap, 200 bits":
                continue  # its first epoch solves it
            # The short epochs of 24 cores are measured and stretched. Long ones would vary less.
            full, short = (_defaults_for(count, problem, config, 8) for count in (cores, 24))
            with patch("migration.epochs.AHEAD_FROM", 0):
                small, ahead = (rows[2:32] for rows in _trace(problem, short, 31, 0))
            epoch = small.mean() * _children(full) / _children(short)
            call, save = _driver_seconds(problem, full, workers)
            driver = cores * (call + save * epoch / CHECKPOINT_SECONDS)
            # Each imagined island follows a measured one for five epochs, and then another.
            followed = rng.integers(8, size=(len(small) // 5, cores)).repeat(5, axis=0)
            times = np.take_along_axis(small, followed, axis=1) * epoch / small.mean()
            ahead = np.take_along_axis(ahead, followed, axis=1)
            rows.append(
                {
                    "problem": name,
                    "population": full["population"],
                    "epoch, s": epoch,
                    "driver's calls, s": cores * call,
                    "a checkpoint, s": cores * save,
                    "efficiency, %": 100
                    * _efficiency(*(np.tile(a, (10, 1)) for a in (times, ahead)), driver),
                }
            )
    table(rows, f"Projection for {cores} cores")


@contextlib.contextmanager
def sleeping_run(cluster, workers, call, search="auto"):
    """Run a fitness that sleeps, with default settings. Yield what measures its rate."""

    def fitness(x):
        time.sleep(call * float(os.environ.get("SLOWDOWN", 1)))
        return float(x @ x)

    def follow(session):
        while not (progress := session.step()).result:
            note(progress)

    def note(progress):
        counts.append((time.monotonic(), progress.evaluations))

    def rate(seconds):
        """Return the evaluations per second, by the wall clock, from now on."""
        started = time.monotonic()
        time.sleep(seconds + 1)  # for a count that lies beyond the end
        first, last = np.interp([started, started + seconds], *zip(*counts, strict=True))
        return (last - first) / seconds

    problem, counts = gaisland.Problem(gaisland.Binary(5000), fitness, compile=False), []
    config = ENDLESS | {"address": cluster.address, "workers": workers, "search": {"type": search}}
    # Quick calls are not sent one by one: whole islands go to the workers, as when compiled.
    config |= {"islands": workers} if call < 0.005 else {}
    with contextlib.ExitStack() as stack:
        with patch("migration.executors.actors.STRAGGLER_SECONDS", 100):  # begin with them all
            session = Session(request.to_start(problem, None, config), stack, note)
        driver = threading.Thread(target=follow, args=(session,))
        driver.start()
        stack.callback(driver.join)
        stack.callback(session.interrupt)
        time.sleep(WARM_SECONDS)
        yield rate


def uneven(nodes=4, seconds=15.0, call=0.02, search="auto"):
    """Half the nodes take twice as long over each call."""
    with cluster_of(*[1] * (nodes // 2)) as cluster:
        with patch.dict(os.environ, SLOWDOWN="2"):
            for _ in range(nodes // 2):
                add_node(cluster, 1)
        with sleeping_run(cluster, nodes, call, search) as rate:
            done = rate(seconds)
    # A sleep lasts a little longer than it is asked to.
    lasts = [
        median(timeit.repeat(lambda s=s: time.sleep(s), number=1, repeat=200))
        for s in (call, 2 * call)
    ]
    capacity = nodes // 2 * sum(1 / seconds for seconds in lasts)
    table([{"capacity, per s": capacity, "done": done, "%": 100 * done / capacity}])


if __name__ == "__main__":
    run_sections(coordinator, waiting, projection, uneven)
