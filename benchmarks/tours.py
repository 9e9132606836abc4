"""Tours beside LKH-3 (elkai) and fast-tsp, on two cores each.

    python benchmarks/tours.py --data TSPLIB_FOLDER [SOLVER...] [--instances ...] [--seeds ...]

The folder holds NAME.tsp files and best_known.csv. Each run is appended to --results, runs that
are already there are skipped, and the tables are made from that file.
"""

import argparse
import csv
import json
import math
import multiprocessing
import resource
import statistics
import time
from pathlib import Path

import numpy as np
from harness import median, pinned, table

import gaisland
from gaisland.formats.tsplib import read_tsplib

RACED = ["pcb442", "u1060", "pcb1173", "fl1577", "d2103", "pcb3038"]
BOARDS = [*RACED, "fl3795"]
LARGE = ["usa13509", "pla33810", "random100000"]
CAP = 10  # seconds; a miss counts as this
LADDER = [1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 5, CAP]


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
            with open(folder / "best_known.csv") as file:
                known = {row["name"]: int(row["best_known"]) for row in csv.DictReader(file)}
            self.optimum = known[name]
        # fast-tsp takes no seed, so every solver gets the points in an order drawn from it.
        self.points = np.random.default_rng(seed).permutation(points)

    def legs(self, a, b):
        exact = np.sqrt(((a - b) ** 2).sum(axis=-1))
        return {"EUC_2D": np.floor(exact + 0.5), "CEIL_2D": np.ceil(exact)}[self.metric]

    def gap(self, tour):
        assert sorted(tour) == list(range(len(self.points)))
        stops = self.points[tour]
        return 100 * (self.legs(stops, np.roll(stops, 1, axis=0)).sum() / self.optimum - 1)


def ours(case, seconds):
    """Timed from the coordinates, so candidate lists and starting the islands count."""
    started, tours = time.perf_counter(), {}
    problem = gaisland.tsp(case.points, metric=case.metric)
    stop = {"seconds": seconds, "target": case.optimum}
    for progress in gaisland.evolve(problem, seed=case.seed, islands=4, workers=2, stop=stop):
        elapsed = time.perf_counter() - started
        tours |= {limit: progress for limit in (1, 10, 60) if elapsed <= limit}
        if elapsed > seconds:
            break
    found = elapsed <= seconds and case.gap(progress.solution) <= 0
    return {
        "seconds": elapsed if found else None,
        "gaps": {t: case.gap(p.solution) for t, p in tours.items() if p.solution is not None},
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def fast_tsp(case, _seconds):
    """It takes no target, so it gets a ladder of limits, and is charged only for the rung that
    succeeds, less half the step up to it. Its matrix is free, and later gaps are taken as 0."""
    from fast_tsp import find_tour

    matrix = case.legs(case.points[:, None], case.points).astype(np.int64)
    gaps = {}
    for limit in LADDER if case.name in RACED else (1, 10):
        gaps[limit] = case.gap(find_tour(matrix, limit, max_threads=2))
        if gaps[limit] <= 0:
            return {"seconds": limit / math.sqrt(2), "gaps": {1: 0, 10: 0} | gaps}
    return {"seconds": None, "gaps": gaps}


def lkh(case, _seconds):
    """Two seeds at once, told the optimum. The first to finish counts."""
    with multiprocessing.Pool(2) as pool:
        jobs = [(case, 2 * case.seed + i) for i in range(2)]
        tour, seconds = next(pool.imap_unordered(_lkh_run, jobs))
    found = tour and case.gap(tour) <= 0  # there is no tour if its ascent used up the time
    return {"seconds": seconds if found else None, "gaps": {}}


def _lkh_run(job):
    from elkai import _elkai  # the public interface has no seed and no limit

    case, seed = job
    settings = (
        f"PROBLEM_FILE = :stdin:\nSEED = {seed * 100_000 + 1}\nRUNS = 100000\n"
        f"OPTIMUM = {case.optimum}\nSTOP_AT_OPTIMUM = YES\nPOPULATION_SIZE = 1\n"
        f"TOTAL_TIME_LIMIT = {CAP}\n"
    )
    rows = "".join(f"{i} {x} {y}\n" for i, (x, y) in enumerate(case.points.tolist(), 1))
    problem = (
        f"TYPE : TSP\nDIMENSION : {len(case.points)}\nEDGE_WEIGHT_TYPE : {case.metric}\n"
        f"NODE_COORD_SECTION\n{rows}"
    )
    started = time.perf_counter()
    tour = _elkai.solve_problem(settings, problem)
    return [node - 1 for node in tour], time.perf_counter() - started


SOLVERS = {"gaisland": (ours, BOARDS + LARGE), "fast-tsp": (fast_tsp, BOARDS), "LKH": (lkh, RACED)}


def report(rows):
    def runs(solver, name):
        return [row for row in rows if (row["solver"], row["instance"]) == (solver, name)]

    def times(solver, names):
        return [min(row["seconds"] or CAP, CAP) for name in names for row in runs(solver, name)]

    def race(solver, name):
        hits = [row["seconds"] is not None for row in runs(solver, name)]
        return f"{median(times(solver, [name])):.3g} ({sum(hits)}/{len(hits)})" if hits else "-"

    def gap(solver, names, limit):
        gaps = [row["gaps"].get(str(limit)) for name in names for row in runs(solver, name)]
        return f"{statistics.fmean(gaps):.4f}" if gaps and None not in gaps else "-"

    means = {s: statistics.geometric_mean(times(s, RACED) or [math.nan]) for s in SOLVERS}
    lines = [{"": name} | {solver: race(solver, name) for solver in SOLVERS} for name in RACED]
    table([*lines, {"": "geometric mean"} | means], "Median seconds to the optimum (runs that hit)")
    columns = [(solver, limit) for limit in (1, 10) for solver in ("gaisland", "fast-tsp")]
    groups = {name: [name] for name in BOARDS} | {"mean": BOARDS}
    lines = [
        {"": label} | {f"{s}, {limit} s": gap(s, names, limit) for s, limit in columns}
        for label, names in groups.items()
    ]
    table(lines, "Mean gap, %")
    lines = [
        {"": name, "runs": len(runs("gaisland", name))}
        | {f"{limit} s": gap("gaisland", [name], limit) for limit in (10, 60)}
        | {"peak MB": max((row["peak MB"] for row in runs("gaisland", name)), default="-")}
        for name in LARGE
    ]
    table(lines, "Mean gap on large instances, %")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("solvers", nargs="*", default=list(SOLVERS), help=", ".join(SOLVERS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--instances", nargs="*")
    parser.add_argument("--seeds", nargs="*", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--seconds", type=float, default=60, help="gaisland's limit")
    parser.add_argument("--results", type=Path, default=Path("tours.jsonl"))
    options = parser.parse_args()
    options.results.touch()
    rows = [json.loads(line) for line in options.results.read_text().splitlines()]
    done = {(row["solver"], row["instance"], row["seed"]) for row in rows}
    for solver in options.solvers:
        run, names = SOLVERS[solver]
        for name in options.instances or names:
            for seed in (seed for seed in options.seeds if (solver, name, seed) not in done):
                case = Case(options.data, name, seed)
                if run is ours:  # imports and compiled code are loaded before the clock starts
                    warm = gaisland.tsp(case.points[: 40_000 if len(case.points) > 2**15 else 600])
                    gaisland.solve(warm, islands=1, workers=1, stop={"evaluations": 1})
                with pinned(2):
                    row = {"solver": solver, "instance": name, "seed": seed}
                    line = json.dumps(row | run(case, options.seconds))
                with options.results.open("a") as file:
                    print(line, file=file)
                rows.append(json.loads(line))
    report(rows)


if __name__ == "__main__":
    main()
