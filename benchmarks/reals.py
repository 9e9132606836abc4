"""Real, mixed and constrained problems: evaluations and time to an answer, beside the peers.

Defaults were chosen on instances and seeds 1 to 7; the sections use 11 and up. With `--keep FILE`,
the peers' evaluation counts are stored there, and are not measured again.
"""

import contextlib
import json
import logging
import time
import warnings
from pathlib import Path

import numpy as np
import real_peers
import real_simulations
import real_suites as suites
from harness import median, pinned, run_sections, table
from numba import njit
from real_suites import mean_evaluations

import gaisland

FIRST = 11


def ours(task, seed, named=False, **keys):
    """An uncompiled fitness, which returns its constraints in an `Outcome`."""
    model, split = task, 1 + task.equalities
    if task.equalities + task.inequalities:

        def model(x):
            row = task(x)
            return gaisland.Outcome(row[0], row[split:], row[1:split])

    genome, fitness = gaisland.Real(len(task.low), task.low, task.high), model
    if named or task.whole:
        kinds = [gaisland.Int] * task.whole + [gaisland.Float] * (len(task.low) - task.whole)
        box = enumerate(zip(kinds, task.low, task.high, strict=True))
        genome = gaisland.Mixed({f"x{i}": kind(low, high) for i, (kind, low, high) in box})

        def fitness(x):
            return model(np.fromiter(x.values(), float))

    logging.getLogger("gaisland").setLevel(logging.ERROR)
    problem = gaisland.Problem(genome, fitness, tolerance=suites.TOLERANCE, compile=False)
    stop = {"evaluations": task.budget}
    with contextlib.suppress(gaisland.FitnessError):  # which is how the task ends a run
        gaisland.solve(problem, seed=seed, stop=stop, executor="threads", workers=1, **keys)
    assert task.solved or task.calls == task.budget
    raise suites.Finished


def ours_as_mixed(task, seed):
    ours(task, seed, named=True)


def measured(solver, suite, arguments, seed, keep=""):
    """Return each task's evaluations to each target."""
    warnings.simplefilter("ignore")
    key = " ".join(map(str, [solver.__name__, suite.__name__, *arguments, seed]))
    kept = json.loads(Path(keep).read_text()) if keep and Path(keep).exists() else {}
    if key not in kept:
        kept[key] = {task.name: task.run(solver, seed) for task in suite(*arguments)}
        if keep:
            Path(keep).write_text(json.dumps(kept))
    return kept[key]


def _over(solver, suite, size, instances, budget, keep=""):
    numbers = range(FIRST, FIRST + instances)
    return [
        r for i in numbers for r in measured(solver, suite, (size, i, budget), i, keep).values()
    ]


def _cell(runs, budget):
    solved = sum(hits[-1] is not None and hits[-1] <= budget for hits in runs)
    return f"{mean_evaluations(runs, budget):,.0f} ({solved}/{len(runs)})"


def bbob(sizes=(5, 10, 20, 40), keep=""):
    """Mean evaluations to the 51 targets, and in brackets the runs that reached the last."""
    for size in map(int, sizes):
        instances, budget = min(3, 40 // size), 10_000 * size
        mine = _over(ours, suites.bbob, size, instances, budget)
        bipop = _over(real_peers.bipop, suites.bbob, size, instances, budget, keep)
        row = {
            "variables": size,
            "gaisland": _cell(mine, budget),
            "BIPOP": _cell(bipop, budget),
            "ratio": mean_evaluations(bipop, budget) / mean_evaluations(mine, budget),
            "COCO's record": _cell(list(suites.bbob_record(size)), budget),
        }
        table([row])
        ratios = [
            mean_evaluations(bipop[f::24], budget) / mean_evaluations(mine[f::24], budget)
            for f in range(24)
        ]
        print("\nBy function:", *(f"f{f} {ratio:.2g}," for f, ratio in enumerate(ratios, 1)))


def short_bbob(size=10, budget=2000, keep=""):
    """A budget that pycma's lq-CMA-ES can afford. Then the same functions as `Mixed` floats."""
    solvers = {"Real": (ours, ""), "Mixed": (ours_as_mixed, ""), "lq": (real_peers.lq_cma, keep)}
    runs = {n: _over(s, suites.bbob, size, 1, budget, kept) for n, (s, kept) in solvers.items()}
    table([{name: _cell(each, budget) for name, each in runs.items()}])


def mixed_integer(mixed_sizes=(5, 10, 20), keep=""):
    peers = real_peers.pycma, real_peers.cma_with_margin, real_peers.scipy_de
    for size in map(int, mixed_sizes):
        arguments = suites.mixed_integer, size, 2 if size <= 10 else 1, 2000 * size
        runs = {"gaisland": _over(ours, *arguments)}
        runs |= {peer.__name__: _over(peer, *arguments, keep) for peer in peers}
        mine, *theirs = (mean_evaluations(each, 2000 * size) for each in runs.values())
        cells = {name: _cell(each, 2000 * size) for name, each in runs.items()}
        table([{"variables": size, **cells, "ratio": min(theirs) / mine}])


def constrained(seeds=3, limit=20_000, keep=""):
    """Median evaluations to 0.01%, for each problem. A miss counts as twice the limit."""
    peers = real_peers.scipy_slsqp, real_peers.scipy_de, real_peers.pymoo_de, real_peers.pygmo_de
    counts = {}
    for solver in ours, *peers:
        kept = "" if solver is ours else keep
        numbers = range(FIRST, FIRST + seeds)
        runs = [measured(solver, suites.constrained, (limit,), seed, kept) for seed in numbers]
        counts[solver.__name__] = [
            median(r[name][0] or 2 * limit for r in runs) for name in runs[0]
        ]
    counts["best peer for each"] = np.min(list(counts.values())[1:], axis=0).tolist()
    rows = [{"": name} | {s: c[i] for s, c in counts.items()} for i, name in enumerate(runs[0])]
    table([*rows, {"": "mean"} | {s: _cell([[n] for n in c], limit) for s, c in counts.items()}])


def simulations(runs=10, keep=""):
    """The median excess over the best known cost, in per cent, at each of three budgets."""
    peers = real_peers.pycma_with_penalty, real_peers.scipy_slsqp, real_peers.scipy_de
    excesses, suite = np.r_[np.inf, 100 * real_simulations.GAPS], real_simulations.simulations
    for budget in 300, 1500, 10_000:
        rows = {name: {f"{budget:,} evaluations": name} for name in real_simulations.SIMULATIONS}
        for solver in ours, *peers:
            kept, numbers = "" if solver is ours else keep, range(FIRST, FIRST + runs)
            each = [measured(solver, suite, (budget,), seed, kept) for seed in numbers]
            for name, row in rows.items():
                excess = median(excesses[sum(map(bool, run[name]))] for run in each)
                row[solver.__name__] = f"{float(f'{excess:.2g}'):g}"
        table(list(rows.values()))


def cassini(seeds=3, trajectories=1_500_000):
    numbers = range(FIRST, FIRST + seeds)
    runs = [measured(ours, suites.cassini, (trajectories,), seed) for seed in numbers]
    table([{name: hits[0] or "missed" for name, hits in run.items()} for run in runs])


def ellipsoid(x):
    total, weight, step = 0.0, 1.0, 1e6 ** (1 / (len(x) - 1))
    for value in x:
        total += weight * value * value
        weight *= step
    return total


def cma_rate(seeds=5):
    """Evaluations a second. A short run has the usual population; a long one also restarts."""
    rows, compiled = [], njit(ellipsoid)
    for size in 10, 40:
        problem, budget = gaisland.Problem(gaisland.Real(size, -5, 10), ellipsoid), 400 * size

        def mine(seed, budget, problem=problem):
            keys = {"search": {"type": "cmaes"}, "stop": {"evaluations": budget}}
            return budget / gaisland.solve(problem, seed=seed, **keys).search_seconds

        def rate(peer, seed, size=size, budget=budget):
            started = time.perf_counter()
            return peer(compiled, size, budget, seed) / (time.perf_counter() - started)

        with pinned(1):
            row = {"variables": size}
            for name, length in ("gaisland, short", budget), ("gaisland, long", 100_000):
                row[name] = median(mine(seed, length) for seed in range(seeds))
            for peer in real_peers.matrix_adaptation, real_peers.fcmaes_rust:
                row[peer.__name__] = median(rate(peer, seed) for seed in range(1, seeds + 1))
        rows.append(row)
    table(rows)


def many_cores(seeds=3, evaluations=10_000):
    """Defaults follow the budget alone; islands that are asked for share it."""
    import ioh

    rows = []
    for islands in None, 4, 16, 64:
        errors = []
        for number in 1, 3, 8, 10, 15, 21:
            f = ioh.get_problem(number, FIRST, 10)
            problem = gaisland.Problem(gaisland.Real(10, -5, 5), f, compile=False)
            keys = {"islands": islands, "stop": {"evaluations": evaluations}, "executor": "threads"}
            bests = [gaisland.solve(problem, seed=seed, **keys).best for seed in range(seeds)]
            errors.append(max(median(bests) - f.optimum.y, 1e-8))
        rows.append({"islands": islands or "default", "error": np.exp(np.log(errors).mean())})
    table(rows)


if __name__ == "__main__":
    counts = bbob, short_bbob, mixed_integer, constrained, simulations, cassini
    run_sections(*counts, cma_rate, many_cores)
