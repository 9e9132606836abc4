"""Search time with default settings on queens, magic squares and quadratic assignment.

    python benchmarks/hard_problems.py [SECTION...] [--data FOLDER] [--instances ...]

FOLDER holds QAPLIB files and `best_known.csv`. Times are wall seconds of search, without
imports, compilation or the building of a peer's model.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
from harness import COMMAND, ROOT, median, table, wall_seconds
from migration_study import qaplib

import gaisland
from islands.problems.weighted_queens import random_weights

CP_SAT = {
    "default": {},
    "light": {"linearization_level": 0, "cp_model_probing_level": 0, "symmetry_level": 0},
}


def ours(problem, seeds, **config):
    """Return the median time of runs that must all reach their target."""
    gaisland.solve(problem, seed=0, **config)
    results = [gaisland.solve(problem, seed=seed, **config) for seed in seeds]
    assert all(r.solved and r.stopped_by in ("target", "solutions") for r in results)
    return median(result.search_seconds for result in results)


def deap_queens(size, seed):
    """DEAP at its best here: the best 10 of parents and children, with swaps only."""
    from deap import creator, tools
    from peer_gas import deap_queens as score

    random.seed(seed)
    started, population = time.perf_counter(), []
    children = [creator.Order(random.sample(range(size), size)) for _ in range(10)]
    while True:
        for child, attacks in zip(children, score(children), strict=True):
            child.fitness.values = (attacks,)
        population = tools.selBest(children + population, 10)
        if population[0].fitness.values[0] == 0:
            return time.perf_counter() - started
        children = [creator.Order(parent) for parent in tools.selTournament(population, 10, 5)]
        for child in children:
            i, j = random.randrange(size), random.randrange(size)
            child[i], child[j] = child[j], child[i]


def cp_sat(model, seed, cap, callback=None, **parameters):
    """Return the seconds taken, which are `cap` if it found nothing, and the solver."""
    from ortools.sat.python import cp_model

    solver = cp_model.CpSolver()
    usual = {"num_workers": 2, "random_seed": seed, "max_time_in_seconds": cap}
    for name, value in (usual | parameters).items():
        setattr(solver.parameters, name, value)
    solver.solve(model, callback)
    return min(solver.wall_time, cap), solver


def permutation_model(size):
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    x = [model.new_int_var(0, size - 1, "") for _ in range(size)]
    model.add_all_different(x)
    return model, x


def queens(args):
    deap_queens(8, 0)
    peer = median(deap_queens(100, seed) for seed in args.seeds)
    rows = []
    for size in 100, 10_000, 100_000, 1_000_000:
        seconds = ours(gaisland.queens(size), args.seeds)
        rows.append({"queens": size, "seconds": seconds, "ns per queen": seconds / size * 1e9})
    table(rows, f"DEAP solves 100 in {peer:.3g} s: {peer / rows[0]['seconds']:.0f}x as long")


def solutions(args, size=100, wanted=1000):
    from ortools.sat.python import cp_model

    class Counter(cp_model.CpSolverSolutionCallback):
        found = 0

        def on_solution_callback(self):
            self.found += 1
            if self.found == wanted:
                self.stop_search()

    model, x = permutation_model(size)
    for slope in 1, -1:
        model.add_all_different(x[row] + slope * row for row in range(size))
    middle_out = [x[row] for row in sorted(range(size), key=lambda row: abs(row - size / 2))]
    model.add_decision_strategy(
        middle_out, cp_model.CHOOSE_MIN_DOMAIN_SIZE, cp_model.SELECT_MEDIAN_VALUE
    )
    fixed = {"search_branching": cp_model.FIXED_SEARCH, "cp_model_presolve": False}
    seconds = {"gaisland": ours(ROOT / "configs/q100_solutions.yaml", args.seeds)}
    for name, settings in ("light", CP_SAT["light"]), ("first fail", CP_SAT["light"] | fixed):
        settings = settings | {"enumerate_all_solutions": True, "num_workers": 1}
        seconds[f"CP-SAT, {name}"] = median(
            cp_sat(model, seed, args.cap, Counter(), **settings)[0] for seed in args.seeds[:3]
        )
    table([seconds], f"Seconds for {wanted} solutions of {size}-Queens (cap {args.cap})")


def magic(args):
    orders = 10, 100, 200, 500
    table([{f"order {n}": ours(gaisland.magic_square(n), args.seeds) for n in orders}], "Seconds")


def given(args):
    """Puzzles made by blanking cells of a solved square."""
    rows = []
    for order, share in (10, 0.3), (10, 0.5), (10, 0.6), (20, 0.5), (100, 0.3), (100, 0.5):
        results = []
        for seed in args.seeds[:3]:
            full = gaisland.solve(gaisland.magic_square(order), seed=100 + seed).solution + 1
            kept = np.random.default_rng(seed).permutation(order**2) < share * order**2
            puzzle = gaisland.magic_square(order, (full * kept).reshape(order, order))
            results.append(gaisland.solve(puzzle, seed=seed, stop={"seconds": args.cap}))
        solved, seconds = sum(r.solved for r in results), [r.search_seconds for r in results]
        rows.append({"order": order, "given": share, "solved": solved, "seconds": median(seconds)})
    table(rows, f"Magic squares with given cells, three puzzles each (cap {args.cap})")


def magic_peer(args, order=10):
    model, x = permutation_model(order * order)
    square = np.array(x, object).reshape(order, order)
    for line in [*square, *square.T, square.diagonal(), square[::-1].diagonal()]:
        model.add(sum(line) == order * (order * order - 1) // 2)
    seconds = {
        name: median(cp_sat(model, seed, args.cap, **settings)[0] for seed in args.seeds[:5])
        for name, settings in CP_SAT.items()
    }
    table([seconds], f"CP-SAT's seconds for order {order} (cap {args.cap})")


def weighted(args):
    from ortools.sat.python import cp_model

    rows = []
    for size in 16, 30, 100:
        weights, model = random_weights(size, 1), cp_model.CpModel()
        board = np.array([[model.new_bool_var("") for _ in row] for row in weights], object)
        for line in [*board, *board.T]:
            model.add_exactly_one(line.tolist())
        for offset in range(1 - size, size):
            model.add_at_most_one(board.diagonal(offset).tolist())
            model.add_at_most_one(board[::-1].diagonal(offset).tolist())
        model.maximize(cp_model.LinearExpr.weighted_sum(list(board.flat), weights.ravel().tolist()))
        _, solver = cp_sat(model, 1, args.cap)
        problem = gaisland.weighted_queens(weights)
        result = gaisland.solve(problem, seed=1, stop={"seconds": args.cap})
        assert result.feasible
        peer = {"CP-SAT": solver.objective_value, "its bound": solver.best_objective_bound}
        rows.append({"queens": size, "gaisland": result.best} | peer)
    table(rows, f"Total weight after {args.cap} s")


def assignment(args):
    rows = []
    for name in args.instances:
        problem = qaplib(args.data, name)
        results = [gaisland.solve(problem, seed=s, stop={"seconds": args.cap}) for s in args.seeds]
        seconds = [result.search_seconds for result in results]
        gaps = [100 * (result.best / problem.target - 1) for result in results]
        rows.append(
            {
                "instance": name,
                "hits": f"{sum(result.solved for result in results)} of {len(results)}",
                "median s": median(seconds),
                "slowest s": max(seconds),
                "mean gap %": float(np.mean(gaps)),
            }
        )
    table(rows, f"To the best known cost (cap {args.cap})")


def command(args):
    """The whole command with its run folder, start-up included."""
    import resource
    import tempfile

    rows = []
    for name in "q100_solutions", "q1000000":
        with tempfile.TemporaryDirectory() as folder:
            config = ROOT / f"configs/{name}.yaml"
            runs = [
                wall_seconds(COMMAND, "run", config, "--out", f"{folder}/{i}") for i in range(3)
            ]
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
        rows.append({"config": name, "seconds": median(runs), "peak MB": peak})
    table(rows, "The whole command")


def main():
    sections = queens, solutions, magic, magic_peer, given, weighted, assignment, command
    known = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar=" ".join(known))
    parser.add_argument("--data", type=Path)
    parser.add_argument(
        "--instances",
        nargs="+",
        default=["nug30", "ste36a", "tai50b", "sko64", "tai100b", "tai40a"],
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(1, 11)))
    parser.add_argument("--cap", type=float, default=60, help="seconds for each run")
    args = parser.parse_args()
    for name in args.sections or [name for name in known if args.data or name != "assignment"]:
        known[name](args)


if __name__ == "__main__":
    main()
