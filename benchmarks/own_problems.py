"""Users' own fitness functions: compiled, uncompiled, slow, and real-valued."""

import contextlib
import itertools
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from engine import PLAIN, rate_of
from harness import median, medians, numbered, pinned, run_sections, table
from numba import njit

import gaisland

GENES, GOAL = 30, 1e-8

NEW_FITNESS = """
import sys, time, gaisland, peer_gas
from islands.compiling import compiler
shift = float(sys.argv[1])
problem = gaisland.Problem(gaisland.Permutation(100), lambda x: peer_gas.attacks(x) + shift)
started = time.perf_counter()
gaisland.solve(problem, stop={"generations": 1})
print(time.perf_counter() - started)
"""


def compiling():
    """A whole tiny run in a new process, after the imports. A new constant makes a new fitness."""

    def seconds(shift):
        command = [sys.executable, "-c", NEW_FITNESS, str(shift)]
        return float(subprocess.check_output(command, cwd=Path(__file__).parent))

    shifts = [time.time_ns() % 10**12 + i for i in range(4)]
    new, again = (median([seconds(shift) for shift in shifts][1:]) for _ in range(2))
    table([{"a new fitness, s": new, "the same again, s": again}])


def onemax(seeds=5):
    import peer_gas as peers

    problem = gaisland.Problem(gaisland.Binary(1000), lambda x: x.sum(), maximize=True)
    box = peers.Box(njit(fastmath=True)(lambda x: -x.sum()), 1000, 0, 1, whole=True)

    def ours(seed):
        search = {"tournament": 3, "crossover_rate": 0.9, "mutation_rate": 1.0}
        config = {"islands": 1, "population": 200, "stop": {"generations": 2000}}
        return rate_of(problem, search=search, seed=seed, **config)

    with pinned(1):
        pairs = [
            (ours(s), peers.pygmo_rate(box, 200, 200, s, cr=0.9, m=0.002, param_s=3))
            for s in numbered(seeds)
        ]
    mine, theirs = medians(pairs)
    table([{"OneMax, gaisland/s": mine, "pygmo sga/s": theirs, "ratio": mine / theirs}])


def uncompiled(seeds=5):
    import peer_gas as peers

    def cheap(x):
        return abs(x[0] - x[1]) + x[2]

    rows, stop = [], {"target": None, "seconds": 0.5}
    for genes in 20, 100:
        problem = gaisland.Problem(gaisland.Permutation(genes), cheap, compile=False)
        with pinned(1):
            pairs = [
                (
                    rate_of(problem, search=PLAIN, population=100, seed=seed, stop=stop),
                    peers.deap_rate(lambda xs: map(cheap, xs), genes, 400, 30, seed),
                )
                for seed in numbered(seeds)
            ]
        mine, theirs = medians(pairs)
        rows.append(
            {"genes": genes, "uncompiled/s": mine, "DEAP/s": theirs, "ratio": mine / theirs}
        )
    table(rows)


def slow():
    def fitness(x):
        until = time.thread_time() + 0.05
        while time.thread_time() < until:
            pass
        return float(x @ x)

    problem = gaisland.Problem(gaisland.Real(10, -1, 1), fitness)
    one, two = (
        gaisland.solve(problem, workers=n, seed=1, stop={"evaluations": 400}).search_seconds
        for n in (1, 2)
    )
    table([{"400 calls of 50 ms, one worker, s": one, "two, s": two, "speed-up": one / two}])


def rastrigin(x, shift):
    total = 0.0
    for i in range(len(x)):
        z = x[i] - shift[i]
        total += z * z + 10 - 10 * np.cos(2 * np.pi * z)
    return total


def rosenbrock(x, shift):
    total = 0.0
    for i in range(len(x) - 1):
        z, following = x[i] - shift[i] + 1, x[i + 1] - shift[i + 1] + 1
        total += 100 * (following - z * z) ** 2 + (1 - z) ** 2
    return total


def ackley(x, shift):
    squares = waves = 0.0
    for i in range(len(x)):
        z = x[i] - shift[i]
        squares, waves = squares + z * z, waves + np.cos(2 * np.pi * z)
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(squares / len(x))) - np.exp(waves / len(x))


def griewank(x, shift):
    squares, product = 0.0, 1.0
    for i in range(len(x)):
        z = x[i] - shift[i]
        squares, product = squares + z * z, product * np.cos(z / np.sqrt(i + 1))
    return squares / 4000 - product + 1


TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(GENES, GENES)))[0]
AXES = np.ascontiguousarray(TURN * np.logspace(0, 3, GENES)[:, None])


def rotated_ellipsoid(x, shift):
    total = 0.0
    for i in range(len(x)):
        z = 0.0
        for j in range(len(x)):
            z += AXES[i, j] * (x[j] - shift[j])
        total += z * z
    return total


class Reached(Exception):
    pass


def _timed(solver, function, shift, bound, seed, cap):
    """Restart a peer until it reaches the goal. A miss counts as the cap."""
    started = time.perf_counter()
    with contextlib.suppress(Reached):
        for attempt in itertools.count(1000 * seed):
            solver(function, shift, bound, attempt, started + cap)
            if time.perf_counter() > started + cap:
                break
    return min(cap, time.perf_counter() - started)


def _pygmo(name, size):
    def solver(function, shift, bound, seed, deadline):
        import peer_gas as peers
        import pygmo

        class Shifted(peers.Box):
            def fitness(self, x):
                if (value := function(x, shift)) <= GOAL:
                    raise Reached
                return (value,)

        generations = 500_000 // size
        method = getattr(pygmo, name)(generations, ftol=1e-12, xtol=1e-12, seed=seed)
        box = Shifted(None, GENES, -bound, bound)
        pygmo.algorithm(method).evolve(pygmo.population(box, size, seed=seed))

    return solver


@njit
def _columns(function, batch, shift):
    return np.array([function(x, shift) for x in batch])


def _scipy(**settings):
    def solver(function, shift, bound, seed, deadline):
        from scipy.optimize import differential_evolution

        def batch(columns):
            values = _columns(function, np.ascontiguousarray(columns.T), shift)
            if values.min() <= GOAL or time.perf_counter() > deadline:
                raise Reached
            return values

        fixed = {"vectorized": True, "updating": "deferred", "polish": False, "popsize": 2}
        bounds = [(-bound, bound)] * GENES
        differential_evolution(
            batch, bounds, maxiter=10**9, tol=1e-10, rng=seed, **fixed, **settings
        )

    return solver


@njit
def _with_gradient(function, x, shift):
    gradient, moved = np.empty(len(x)), x.copy()
    for i in range(len(x)):
        moved[i] = x[i] + 1e-6
        above = function(moved, shift)
        moved[i] = x[i] - 1e-6
        gradient[i], moved[i] = (above - function(moved, shift)) / 2e-6, x[i]
    return function(x, shift), gradient


def _lbfgs(memory):
    """SciPy's L-BFGS-B from a random point, with compiled central differences."""

    def solver(function, shift, bound, seed, deadline):
        from scipy.optimize import minimize

        def both(x):
            value, gradient = _with_gradient(function, x, shift)
            if value <= GOAL or time.perf_counter() > deadline:
                raise Reached
            return value, gradient

        start = np.random.default_rng(seed).uniform(-bound, bound, GENES)
        options = {"maxcor": memory, "ftol": 1e-14, "gtol": 1e-9}
        bounds = [(-bound, bound)] * GENES
        minimize(both, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options)

    return solver


def _fcmaes(name):
    def solver(function, shift, bound, seed, deadline):
        import importlib

        from scipy.optimize import Bounds

        found = importlib.import_module(f"fcmaes.{name}").minimize(
            lambda x: function(x, shift),
            bounds=Bounds([-bound] * GENES, [bound] * GENES),
            popsize=16 * 2 ** min(seed % 1000, 6),
            stop_fitness=GOAL,
            max_evaluations=200_000,
            rg=np.random.default_rng(seed),
        )
        if found.fun <= GOAL:
            raise Reached

    return solver


# Each peer is credited with whichever of its settings is best on each function.
PEERS = {
    "sade": [_pygmo("sade", 20), _pygmo("sade", 50)],
    "de1220": [_pygmo("de1220", 20), _pygmo("de1220", 50)],
    "scipy DE": [
        _scipy(recombination=0.0, mutation=0.5, strategy="rand1bin"),
        _scipy(recombination=0.9),
    ],
    "L-BFGS-B": [_lbfgs(10), _lbfgs(40)],
    "fcmaes": [_fcmaes("crfmnescpp"), _fcmaes("cmaescpp")],
}


BOUNDS = {rastrigin: 5.12, rosenbrock: 7.5, ackley: 32.0, griewank: 600.0, rotated_ellipsoid: 5.0}


def real_valued(seeds=5, cap=0.4):
    rows = []
    for function, bound in BOUNDS.items():
        span = -0.7 * bound, 0.7 * bound
        shifts = {s: np.random.default_rng(s).uniform(*span, GENES) for s in numbered(seeds)}
        compiled = njit(function)
        _columns(compiled, np.zeros((1, GENES)), shifts[1]), compiled(shifts[1], shifts[1])
        _with_gradient(compiled, shifts[1], shifts[1])
        row, ours = {"seconds to 1e-8": function.__name__}, []
        with pinned(1):
            for seed, shift in shifts.items():
                problem = gaisland.Problem(gaisland.Real(GENES, -bound, bound), function, shift)
                result = gaisland.solve(problem, seed=seed, stop={"target": GOAL, "seconds": cap})
                ours.append(result.search_seconds)
            row["gaisland"] = median(ours)
            for name, solvers in PEERS.items():
                row[name] = min(
                    median(_timed(s, compiled, x, bound, n, cap) for n, x in shifts.items())
                    for s in solvers
                )
        rows.append(row)
    means = {name: np.exp(np.log([row[name] for row in rows]).mean()) for name in list(rows[0])[1:]}
    ratios = {name: float(mean / means["gaisland"]) for name, mean in means.items()}
    table([*rows, {"seconds to 1e-8": "geometric mean, over ours", **ratios}])


if __name__ == "__main__":
    run_sections(compiling, onemax, uncompiled, slow, real_valued)
