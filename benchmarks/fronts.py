"""Several objectives: gaisland beside pymoo, pygmo, fcmaes and jMetalPy."""

import itertools
import json
import logging
import math
import time
from pathlib import Path
from statistics import geometric_mean

import front_peers
import moocore
import numpy as np
from front_designs import DESIGNS
from front_suites import CASES, HALVES
from harness import median, medians, numbered, pinned, run_sections, table

import gaisland

BUDGET, POINTS = 25_000, 100
BUDGETS = 2000, 10_000, 40_000  # for the coupled problems
logging.getLogger("gaisland").setLevel(logging.ERROR)


def problem_of(case):
    family, count = case.family, case.objectives

    def free(x, number):
        return family(x, number)

    def constrained(x, number):
        row = family(x, number)
        count = 3 if number in (4, 8, 14) else 2
        return gaisland.Outcome(row[:count], constraint=row[count:])

    return gaisland.Problem(
        gaisland.Real(len(case.low), case.low, case.high),
        constrained if case.constraints else free,
        case.number,
        objectives={f"f{j}": "min" for j in range(count)},
        compile=True,
    )


def _final(runs):
    """Return the median hypervolume at the budget, of a peer's runs."""
    return median(volume for run in runs for spent, _, volume in run if spent == BUDGET)


def peers(baselines="front_peers.json", seeds=3):
    """Record the peers' progress. A slow one gets more than one seed only while it leads."""
    file = Path(baselines)
    known = json.loads(file.read_text()) if file.exists() else {}
    every = front_peers.FAST | front_peers.SLOW

    def run(case, peer, count):
        runs = known.setdefault(case.name, {}).setdefault(peer, [])
        budget = 2 * BUDGET if peer in front_peers.FAST else BUDGET
        for seed in numbered(count)[len(runs) :]:
            steps = every[peer](case, seed, budget)
            runs.append([(spent, seconds, case.hypervolume(xs)) for spent, seconds, xs in steps])
            file.write_text(json.dumps(known))

    for case in CASES[::2] + CASES[1::2]:
        for peer in every:
            if front_peers.suits(peer, case):
                run(case, peer, seeds if peer in front_peers.FAST else 1)
    for case in CASES:
        results = known[case.name]
        while len(results[leader := max(results, key=lambda p: _final(results[p]))]) < seeds:
            run(case, leader, seeds)


def _evaluations_to(case, target, seed):
    """Return when 100 points of the front first reach the target, and the last hypervolume."""
    volume = 0.0
    for step in gaisland.evolve(problem_of(case), seed=seed, stop={"evaluations": BUDGET}):
        costs = step.front.costs() / case.nadir
        if step.front_size and (step.result or moocore.hypervolume(costs, ref=1.1) >= target):
            volume = case.hypervolume(step.front.thinned(POINTS).solution)
            if volume >= target:
                return step.evaluations, volume
    return math.inf, volume


def _seconds_for(case, evaluations, seed):
    """Time a whole warm call of `solve` and the cut to 100 points, as the median of three."""
    times = []
    for _ in range(3):
        problem, started = problem_of(case), time.process_time()
        gaisland.solve(problem, seed=seed, stop={"evaluations": evaluations}).front.thinned(POINTS)
        times.append(time.process_time() - started)
    return median(times)


def _quickest(peers, target):
    """Return the least CPU time in which a peer's median run reaches the target."""
    curves = (np.median(runs, axis=0) for runs in peers.values())
    return min(seconds for curve in curves for _, seconds, volume in curve if volume >= target)


def _measured(case, peers, seeds):
    """Return a row of the table, the median evaluations, and two speed-ups if we got there."""
    target, best = max((_final(runs), peer) for peer, runs in peers.items())
    runs = {seed: _evaluations_to(case, target, seed) for seed in numbered(seeds)}
    seed = sorted(runs, key=runs.get)[seeds // 2]
    spent, theirs = runs[seed][0], _quickest(peers, target)
    row = {"Problem": case.name, "Best peer": best, "Its hypervolume": f"{target:.4f}"}
    row["Seeds there"] = sum(run[0] < math.inf for run in runs.values())
    row["Our evaluations"] = f"**missed** ({medians(runs.values())[1]:.4f})"
    row |= {"Our ms": "", "Without set-up": "", "Quickest peer, ms": round(1000 * theirs)}
    if spent == math.inf:
        return row, 2 * BUDGET, None
    whole = _seconds_for(case, spent, seed)
    search = whole - _seconds_for(case, 1, seed)
    row |= {"Our evaluations": spent, "Our ms": round(1000 * whole)}
    return row | {"Without set-up": round(1000 * search)}, spent, (theirs / whole, theirs / search)


def suites(baselines="front_peers.json", seeds=5, halves=tuple(HALVES)):
    """The way to the hypervolume that each problem's best peer has. A miss counts as 50,000."""
    known = json.loads(Path(baselines).read_text())
    for half in halves:
        with pinned(1):
            results = [_measured(case, known[case.name], seeds) for case in HALVES[half]]
        rows, counts, ratios = zip(*results, strict=True)
        whole, search = map(geometric_mean, zip(*filter(None, ratios), strict=True))
        table(rows, half)
        print(f"\nGeometric means: {geometric_mean(counts):,.0f} evaluations; where we got there,")
        print(f"{whole:.1f} times as quick, or {search:.1f} without set-up.", flush=True)


def _rate(case, seed, evaluations, **config):
    problem, started = problem_of(case), time.process_time()
    result = gaisland.solve(problem, seed=seed, stop={"evaluations": evaluations}, **config)
    return result.evaluations / (time.process_time() - started), result


def nsga2(seeds=3, evaluations=100_000):
    """Evaluations per CPU second, with a population of 100, and the last one's hypervolume."""
    rows = []
    for case in (case for case in CASES if case.name in ("ZDT1", "ZDT4", "DTLZ2")):
        with pinned(1):
            _rate(case, 0, 1000, search={"type": "nsga2"})
            runs = [_rate(case, s, evaluations, search={"type": "nsga2"}) for s in numbered(seeds)]
            figures = {"gaisland": [(rate, case.hypervolume(r.population)) for rate, r in runs]}
            for name, peer in front_peers.FAST.items():
                ends = [list(peer(case, seed, evaluations))[-1] for seed in numbered(seeds)]
                figures[name] = [(spent / took, case.hypervolume(xs)) for spent, took, xs in ends]
        cells = {name: "{:,.0f} ({:.4f})".format(*medians(runs)) for name, runs in figures.items()}
        rows.append({"Problem": case.name} | cells)
    table(rows)


def populations(evaluations=300_000):
    """Microseconds of CPU per child, and that over the square of log2 of the population."""
    rows = []
    cases = [case for case in CASES if case.name in ("ZDT1", "DTLZ2")]
    for search, case in itertools.product(("nsga2", "pareto"), cases):
        row = {"Search": search, "Problem": case.name}
        _rate(case, 0, 1000, search={"type": search})
        for size in 100, 1000, 10_000:
            rate, _ = _rate(case, 1, evaluations, search={"type": search}, population=size)
            row[f"{size:,}"] = f"{1e6 / rate:.2f} ({1e6 / rate / math.log2(size) ** 2:.4f})"
        rows.append(row)
    table(rows)


def _sphere(x, count):
    """DTLZ2 with any number of objectives, and with its optimum moved off the centre."""
    radius, costs = 1 + ((x[count - 1 :] - 0.37) ** 2).sum(), np.zeros(count)
    for j in range(count - 1):
        costs[j] = radius * math.sin(x[j] * math.pi / 2)
        radius *= math.cos(x[j] * math.pi / 2)
    costs[count - 1] = radius
    return costs


def many(seeds=1):
    """Hypervolume of 100 points, beside NSGA-III with the same number of directions."""
    rows = []
    for count in 5, 10:
        genes, names = count + 9, {f"f{j}": "min" for j in range(count)}
        problem = gaisland.Problem(gaisland.Real(genes, 0, 1), _sphere, count, objectives=names)
        fronts = {"pymoo NSGA-III, 25,000": [], "Ours, 25,000": [], "Ours, 5,000": []}
        for seed in numbered(seeds):
            theirs, *ours = fronts.values()
            theirs.append(front_peers.nsga3_on(_sphere, genes, count, seed, BUDGET))
            for found, budget in zip(ours, (BUDGET, 5000), strict=True):
                result = gaisland.solve(problem, seed=seed, stop={"evaluations": budget})
                found.append(result.front.thinned(POINTS).costs())
        volumes = {
            name: f"{median(moocore.hv_approx(f, ref=1.1) for f in found) / 1.1**count:.4f}"
            for name, found in fronts.items()
        }
        rows.append({"Objectives": count} | volumes)
    table(rows)


def design_problem(design):
    costs = design.costs

    def free(x, data):
        return costs(x, data)[:2]

    def constrained(x, data):
        first, second, broken = costs(x, data)
        return gaisland.Outcome((first, second), constraint=broken)

    fitness, objectives = constrained if design.constrained else free, {"a": "min", "b": "min"}
    return gaisland.Problem(
        design.genome, fitness, design.data, objectives=objectives, compile=True
    )


def _fronts(problem, seed, **config):
    stops = ({"evaluations": budget} for budget in BUDGETS)
    return [gaisland.solve(problem, seed=seed, stop=s, **config).front.costs() for s in stops]


def others(baselines="front_peers.json", seeds=5):
    """Coupled problems. Each figure is a share of the hypervolume of all runs together."""
    file, rows = Path(baselines), []
    known = json.loads(file.read_text()) if file.exists() else {}
    for name, design in DESIGNS.items():
        problem, theirs = design_problem(design), known.setdefault(name, [])
        for seed in numbered(seeds)[len(theirs) :]:
            theirs.append(front_peers.nsga2_on(design, seed, BUDGETS, 50))
            file.write_text(json.dumps(known))
        classic = {"search": {"type": "nsga2"}, "population": 50}
        runs = {
            "pymoo NSGA-II": [[np.reshape(f, (-1, 2)) for f in run] for run in theirs[:seeds]],
            "nsga2": [_fronts(problem, seed, **classic) for seed in numbered(seeds)],
            "pareto": [_fronts(problem, seed) for seed in numbered(seeds)],
        }
        best = moocore.filter_dominated(np.vstack([r[-1] for rs in runs.values() for r in rs]))
        volume = moocore.Hypervolume(ref=best.max(axis=0) + 0.1 * np.ptp(best, axis=0))
        row = {"Problem": name}
        for search, found in runs.items():
            shares = medians([volume(front) / volume(best) for front in run] for run in found)
            row[search] = " / ".join(f"{100 * share:.1f}" for share in shares)
        rows.append(row)
    table(rows)


def _packed(x, items):
    values, weights, capacity = items
    totals = np.zeros(len(values))
    for j in range(len(values)):
        for i in range(len(x)):
            totals[j] += x[i] * values[j, i]
    return gaisland.Outcome(totals, constraint=(x * weights).sum() - capacity)


def knapsacks(knapsack_fronts, seeds=3, seconds=2.0):
    """Against exact fronts. The tight reference lies a tenth of the front's range behind it."""
    rows = []
    for file in sorted(knapsack_fronts.glob("*.in")):
        size, count, capacity, *rest = map(int, file.read_text().split())
        items = np.reshape(rest[: size * (count + 1)], (size, -1)).T.copy()
        exact = np.reshape(rest[size * (count + 1) + 1 :], (-1, count))
        objectives = {f"value{j}": "max" for j in range(count)}
        data = items[1:], items[0], capacity
        problem = gaisland.Problem(gaisland.Binary(size), _packed, data, objectives=objectives)
        corners = np.zeros(count), exact.min(axis=0) - 0.1 * np.ptp(exact, axis=0)
        runs = []
        with pinned(1):
            gaisland.solve(problem, stop={"evaluations": 1000})
            for seed in numbered(seeds):
                result = gaisland.solve(problem, seed=seed, stop={"seconds": seconds})
                xs = np.stack(result.front.solution)
                found = (xs @ items[1:].T)[xs @ items[0] <= capacity]
                shares = [
                    moocore.hypervolume(-found, ref=-corner)
                    / moocore.hypervolume(-exact, ref=-corner)
                    for corner in corners
                ]
                hits = len({*map(tuple, found)} & {*map(tuple, exact)}) / len(exact)
                runs.append((*shares, hits, result.evaluations))
        origin, tight, hits, evaluations = medians(runs)
        rows.append(
            {
                "Instance": file.stem,
                "Exact points": len(exact),
                "Hypervolume from 0": f"{origin:.4%}",
                "From the tight reference": f"{tight:.3%}",
                "Exact points found": f"{hits:.1%}",
                "Evaluations": int(evaluations),
            }
        )
    table(rows)


if __name__ == "__main__":
    run_sections(peers, suites, nsga2, populations, many, others, knapsacks)
