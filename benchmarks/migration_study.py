"""Does migration pay? Seconds of search per hit of the best known cost, on one core.

    python benchmarks/migration_study.py --data FOLDER [--problems ...] [--setups ...]

FOLDER holds QAPLIB files and `best_known.csv`. Each cell repeats seeded runs until it has used
`--seconds` of search. Rows are added to `--results`, and the table sums all the rows there,
so give a new `--first-seed` when adding to a cell.
"""

import argparse
import csv
import dataclasses
import itertools
import json
from pathlib import Path

from harness import table

import gaisland
from gaisland.formats.qaplib import read_qaplib
from islands.problems.trap import trap
from islands.settings import layered

TRAP_BITS = 100


def qaplib(folder, name):
    """Return an instance, with its best known cost as the target."""
    with open(folder / "best_known.csv") as file:
        best = {row["name"]: int(row["best_known"]) for row in csv.DictReader(file)}
    problem = gaisland.qap(*read_qaplib(folder / f"{name}.dat"))
    return dataclasses.replace(problem, target=best[name])


def improver_alone(problem):
    """Return the problem and config for runs of the local search from random starts."""
    size = problem.genome.size
    if problem.name != "qap":
        return problem, {"islands": 1, "population": 10_000, "stop": {"generations": 0}}
    # One long robust tabu search, which needs the target in order to stop there.
    search = {"type": "tabu", "steps": 500 * size**2, "tenure": 8 * size}
    moves = dataclasses.replace(problem.local_search, bound=problem.target, defaults=search)
    config = {"islands": 1, "stop": {"evaluations": 1}}
    return dataclasses.replace(problem, local_search=moves), config


def setups(problem):
    """Return the configs to compare. A lone population restarts by ending its run on a stall."""
    size, stall = (6, 15) if problem.name == "qap" else (12, 30)  # the defaults
    isolated = {"migration": {"topology": "none"}}
    alone = {"islands": 1, "stop": {"stall": stall}}
    return {
        "ring": {},
        "isolated": isolated,
        "isolated_large": isolated | {"population": 3 * size},
        "one": alone | {"population": 4 * size},
        "one_large": alone | {"population": 12 * size},
        "no_restarts": {"restart": {"after": None}},
    }


def measure(problem, setup, seconds, cap, first_seed):
    if setup == "improver":
        problem, config = improver_alone(problem)
    else:
        config = setups(problem)[setup]
    common = {"islands": 4, "workers": 1, "executor": "threads", "stop": {"seconds": cap}}
    config = layered(common, config)
    brief = {"stop": {"evaluations": 1}, "search": {"local_search": {"steps": 1}}}
    gaisland.solve(problem, **layered(config, brief))  # compiles
    row = {"cpu": 0.0, "hits": 0, "runs": 0}
    for seed in itertools.count(first_seed):
        result = gaisland.solve(problem, seed=seed, **config)
        row["cpu"] += result.search_seconds
        row["hits"] += result.solved
        row["runs"] += 1
        if row["cpu"] >= seconds:
            return row


def summary(results):
    totals = {}
    for row in map(json.loads, results.read_text().splitlines()):
        cell = totals.setdefault(row["setup"], {}).setdefault(row["problem"], [0.0, 0])
        cell[0], cell[1] = cell[0] + row["cpu"], cell[1] + row["hits"]
    problems = dict.fromkeys(name for cells in totals.values() for name in cells)

    def shown(cpu=0.0, hits=0):
        return f"{cpu / hits:.3g} ({hits})" if hits else f"none in {cpu:.0f} s"

    rows = [
        {"setup": setup} | {name: shown(*cells.get(name, ())) for name in problems}
        for setup, cells in totals.items()
    ]
    table(rows, "Seconds per hit on one core (hits)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--problems", nargs="*", default=["tai50b", "sko64", "tai100b", "trap"])
    parser.add_argument("--setups", nargs="*", default=[*setups(trap(TRAP_BITS)), "improver"])
    parser.add_argument("--seconds", type=float, default=60, help="for each cell")
    parser.add_argument("--cap", type=float, default=10, help="seconds for each run")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--results", type=Path, default=Path("migration_study.jsonl"))
    args = parser.parse_args()
    for name, setup in itertools.product(args.problems, args.setups):
        problem = trap(TRAP_BITS) if name == "trap" else qaplib(args.data, name)
        row = measure(problem, setup, args.seconds, args.cap, args.first_seed)
        with args.results.open("a") as file:
            print(json.dumps({"problem": name, "setup": setup} | row), file=file)
    summary(args.results)


if __name__ == "__main__":
    main()
