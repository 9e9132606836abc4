"""Tours beside LKH-3 (elkai) and fast-tsp, on two cores each. A miss counts as the cap."""

import collections
import itertools
import math
import multiprocessing
import resource
import statistics
import time

import numpy as np
from harness import best_known, median, numbered, pinned, run_sections, table

import gaisland
from gaisland.formats.tsplib import read_tsplib

BOARDS = "pcb442", "u1060", "pcb1173", "fl1577", "d2103", "pcb3038", "fl3795"
UNRACED = {"fl3795"}  # only its gaps are compared
LADDER = 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 5


class Case:
    def __init__(self, folder, name, seed):
        self.name, self.seed = name, seed
        if name.startswith("random"):
            n = int(name.removeprefix("random"))
            points, self.metric = np.random.default_rng(0).random((n, 2)) * 1e6, "EUC_2D"
            self.optimum = 0.7124e6 * math.sqrt(n)  # an estimate: the limit for large n
        else:
            instance = read_tsplib(folder / f"{name}.tsp")
            points, self.metric = instance.points, instance.metric
            self.optimum = best_known(folder)[name]
        # fast-tsp takes no seed, so every solver gets the points in an order drawn from it.
        self.points = np.random.default_rng(seed).permutation(points)

    def legs(self, a, b):
        exact = np.sqrt(((a - b) ** 2).sum(axis=-1))
        return {"EUC_2D": np.floor(exact + 0.5), "CEIL_2D": np.ceil(exact)}[self.metric]

    def gap(self, tour):
        assert sorted(tour) == list(range(len(self.points)))
        stops = self.points[tour]
        return 100 * (self.legs(stops, np.roll(stops, 1, axis=0)).sum() / self.optimum - 1)


# A solver returns its seconds to the optimum, or None, and its gap at each of the rising `limits`.


def ours(case, limits):
    """Timed from the coordinates, so candidate lists and starting the islands count."""
    warm = gaisland.tsp(case.points[: 40_000 if len(case.points) > 2**15 else 600])
    gaisland.solve(warm, islands=1, workers=1, stop={"evaluations": 1})  # loads the compiled code
    started, tours, cap = time.perf_counter(), {}, limits[-1]
    problem = gaisland.tsp(case.points, metric=case.metric)
    stop = {"seconds": cap, "target": case.optimum}
    for progress in gaisland.evolve(problem, seed=case.seed, islands=4, workers=2, stop=stop):
        elapsed = time.perf_counter() - started
        tours |= {limit: progress for limit in limits if elapsed <= limit}
        if elapsed > cap:
            break
    found = elapsed <= cap and case.gap(progress.solution) <= 0
    gaps = {t: case.gap(p.solution) for t, p in tours.items() if p.solution is not None}
    return elapsed if found else None, gaps


def fast_tsp(case, limits):
    """It takes no target, so it gets a ladder of limits, and is charged only for the rung that
    succeeds, less half the step up to it. Its matrix is free, and later gaps are taken as 0."""
    from fast_tsp import find_tour

    matrix = case.legs(case.points[:, None], case.points).astype(np.int64)
    rungs = [rung for rung in LADDER if rung < limits[-1] and case.name not in UNRACED]
    gaps = dict.fromkeys(limits, 0)
    for limit in sorted({*rungs, *limits}):
        gaps[limit] = case.gap(find_tour(matrix, limit, max_threads=2))
        if gaps[limit] <= 0:
            return limit / math.sqrt(2), gaps
    return None, gaps


def lkh(case, limits):
    """Two seeds at once, told the optimum. The first to finish counts."""
    if case.name in UNRACED:
        return None, {}
    with multiprocessing.get_context("fork").Pool(2) as pool:
        jobs = [(case, 2 * case.seed + i, limits[-1]) for i in range(2)]
        try:
            tour, seconds = pool.imap_unordered(_lkh_run, jobs).next(limits[-1] + 1)
        except multiprocessing.TimeoutError:  # its ascent does not watch the clock
            return None, {}
    found = tour and case.gap(tour) <= 0  # there is no tour if its ascent used up the time
    return seconds if found else None, {}


def _lkh_run(job):
    from elkai import _elkai  # the public interface has no seed and no limit

    case, seed, cap = job
    settings = (
        f"PROBLEM_FILE = :stdin:\nSEED = {seed * 100_000 + 1}\nRUNS = 100000\n"
        f"OPTIMUM = {case.optimum}\nSTOP_AT_OPTIMUM = YES\nPOPULATION_SIZE = 1\n"
        f"TOTAL_TIME_LIMIT = {cap}\n"
    )
    rows = "".join(f"{i} {x} {y}\n" for i, (x, y) in enumerate(case.points.tolist(), 1))
    problem = (
        f"TYPE : TSP\nDIMENSION : {len(case.points)}\nEDGE_WEIGHT_TYPE : {case.metric}\n"
        f"NODE_COORD_SECTION\n{rows}"
    )
    started = time.perf_counter()
    tour = _elkai.solve_problem(settings, problem)
    return [node - 1 for node in tour], time.perf_counter() - started


SOLVERS = {"gaisland": ours, "fast-tsp": fast_tsp, "LKH-3": lkh}


def mean_gap(runs, limit):
    return statistics.fmean(gaps.get(limit, math.nan) for _, gaps in runs)


@pinned(2)
def tours(tsplib, instances=BOARDS, seeds=5, cap=10.0):
    limits, runs = (cap / 10, cap), collections.defaultdict(list)
    for name, seed, solver in itertools.product(instances, numbered(seeds), SOLVERS):
        runs[solver, name].append(SOLVERS[solver](Case(tsplib, name, seed), limits))

    def of(solver, names):
        return [run for name in names for run in runs[solver, name]]

    def times(solver, names):
        return [min(seconds or cap, cap) for seconds, _ in of(solver, names)]

    def race(solver, name):
        hits = sum(seconds is not None for seconds, _ in runs[solver, name])
        return f"{median(times(solver, [name])):.3g} ({hits}/{seeds})"

    if raced := [name for name in instances if name not in UNRACED]:
        rows = [{"": name} | {solver: race(solver, name) for solver in SOLVERS} for name in raced]
        means = {solver: statistics.geometric_mean(times(solver, raced)) for solver in SOLVERS}
        rows.append({"": "Geometric mean of all runs"} | means)
        table(rows, f"Median seconds to the optimum, and the runs that reached it (cap {cap:g})")
    columns = list(itertools.product(limits, ("gaisland", "fast-tsp")))
    groups = {name: [name] for name in instances} | {"Mean": instances}
    rows = [
        {"": label} | {f"{s}, {limit:g} s": mean_gap(of(s, names), limit) for limit, s in columns}
        for label, names in groups.items()
    ]
    table(rows, "Mean gap, %")


@pinned(2)
def large(tsplib, instances=("usa13509", "pla33810", "random100000"), seeds=1, cap=60.0):
    rows, limits = [], (cap / 6, cap)
    for name in instances:
        runs = [ours(Case(tsplib, name, seed), limits) for seed in numbered(seeds)]
        gaps = {f"{limit:g} s": mean_gap(runs, limit) for limit in limits}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        rows.append({"": name} | gaps | {"peak MB so far": peak})
    table(rows, "Mean gap on large instances, %")


if __name__ == "__main__":
    run_sections(tours, large)
