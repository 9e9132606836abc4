"""Other libraries as solvers `(task, seed)` for the tasks of real_suites.py."""

import functools

import numpy as np
from numba import njit
from real_suites import TOLERANCE


def _start(task, seed):
    return np.random.default_rng(seed).uniform(task.low, task.high)


def _rounded(task, x):
    x = np.array(x)
    x[: task.whole] = np.round(x[: task.whole])
    return np.clip(x, task.low, task.high)


def bipop(task, seed):
    """modcma's active BIPOP-CMA-ES, restarted from random points."""
    from modcma import c_maes as c

    c.utils.set_seed(seed)
    modules = c.parameters.Modules()
    modules.active = True
    modules.restart_strategy = c.options.RestartStrategy.BIPOP
    modules.center_placement = c.options.CenterPlacement.UNIFORM
    box = {"lb": task.low, "ub": task.high, "x0": _start(task, seed)}
    settings = c.parameters.Settings(len(task.low), modules, sigma0=2.0, budget=task.budget, **box)
    c.ModularCMAES(c.Parameters(settings)).run(task)


def lq_cma(task, seed):
    import cma

    options = {"seed": seed, "verbose": -9}
    cma.fmin_lq_surr2(task, _start(task, seed), 2.0, options, restarts=9)


def pycma(task, seed):
    """With its handling of integers, and a population that doubles at each restart."""
    import cma

    margin = 0.499 * (np.arange(len(task.low)) < task.whole)
    low, high = task.low - margin, task.high + margin
    options = {
        "seed": seed,
        "verbose": -9,
        "bounds": [low, high],
        "CMA_stds": high - low,
        "integer_variables": list(range(task.whole)),
        "popsize_factor": 2 ** min(seed % 1000, 8),
    }
    search = cma.CMAEvolutionStrategy(_start(task, seed), 0.2, options)
    while not search.stop():
        asked = search.ask()
        search.tell(asked, [task(_rounded(task, x)) for x in asked])


def pycma_with_penalty(task, seed):
    """With the task's own weights for its constraints. The population doubles at each restart."""
    import cma

    def merit(x):
        row = np.atleast_1d(task(x))
        return np.nan_to_num(row[0] + np.dot(task.weights, np.maximum(row[1:], 0)), nan=1e300)

    options = {"seed": seed, "verbose": -9, "bounds": [0, 1], "tolfun": 1e-6}
    options["popsize_factor"] = 2 ** min(seed % 1000, 8)
    cma.CMAEvolutionStrategy(_start(task, seed), 0.25, options).optimize(merit)


def cma_with_margin(task, seed):
    """`cmaes.CMAwM`, restarted likewise."""
    from cmaes import CMAwM

    size, span = len(task.low), task.high - task.low
    search = CMAwM(
        _start(task, seed),
        0.2,
        np.c_[task.low, task.high],
        1.0 * (np.arange(size) < task.whole),
        cov=np.diag(span**2),
        seed=seed,
        population_size=(4 + int(3 * np.log(size))) * 2 ** min(seed % 1000, 8),
    )
    while True:
        asked = [search.ask() for _ in range(search.population_size)]
        search.tell([(told, task(x)) for x, told in asked])
        if search.should_stop():
            return


def scipy_de(task, seed):
    """One call gives the cost and the constraints, so a candidate counts once."""
    from scipy.optimize import NonlinearConstraint, differential_evolution

    rows = {}

    def row(x):
        if (key := x.tobytes()) not in rows:
            rows[key] = task(np.ascontiguousarray(x))
        return rows[key]

    def amounts(columns):
        found = np.array([task.amounts(row(x)) for x in np.atleast_2d(columns.T)]).T
        return found if columns.ndim == 2 else found[:, 0]

    options = {"integrality": np.arange(len(task.low)) < task.whole, "rng": seed, "tol": 1e-12}
    options |= {"bounds": np.c_[task.low, task.high], "maxiter": 10**9, "polish": False}
    if not task.equalities + task.inequalities:
        differential_evolution(task, **options)
        return
    differential_evolution(
        lambda columns: np.array([row(x)[0] for x in columns.T]),
        constraints=NonlinearConstraint(amounts, -np.inf, 0),
        popsize=max(4, 40 // len(task.low)),
        recombination=0.9,
        vectorized=True,
        updating="deferred",
        **options,
    )


def scipy_slsqp(task, seed):
    """From a random point, in a unit box, with a margin so that it ends on the feasible side.

    One call gives the cost and the constraints, so their gradients share their evaluations.
    """
    from scipy.optimize import minimize

    span, split = task.high - task.low, 1 + task.equalities

    @functools.cache
    def row(*point):
        return np.atleast_1d(task(_rounded(task, task.low + span * point)))

    def slack(point):
        equal, rest = row(*point)[1:split], row(*point)[split:]
        return np.r_[0.99 * TOLERANCE - equal, 0.99 * TOLERANCE + equal, -1e-7 - rest]

    start = (_start(task, seed) - task.low) / span
    scale = np.nan_to_num(abs(row(*start)[0])) + 1
    minimize(
        lambda point: row(*point)[0] / scale,
        start,
        method="SLSQP",
        bounds=[(0, 1)] * len(span),
        constraints={"type": "ineq", "fun": slack},
        options={"ftol": 1e-10, "maxiter": 100},
    )


def pymoo_de(task, seed):
    from pymoo.algorithms.soo.nonconvex.de import DE
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    class Wrapped(Problem):
        def _evaluate(self, xs, out):
            rows = [task(_rounded(task, x)) for x in xs]
            out["F"] = np.array([row[0] for row in rows])
            out["G"] = np.array([task.amounts(row) for row in rows])

    count = task.equalities + task.inequalities
    problem = Wrapped(n_var=len(task.low), n_ieq_constr=count, xl=task.low, xu=task.high)
    method = DE(pop_size=40, variant="DE/rand/1/bin", CR=0.9, F=0.7)
    minimize(problem, method, ("n_eval", task.budget), seed=seed)


def pygmo_de(task, seed):
    """Its self-adaptive penalty around differential evolution."""
    import pygmo

    class Wrapped:
        def fitness(self, x):
            return np.nan_to_num(task(_rounded(task, x)), nan=1e30)

        def get_bounds(self):
            return task.low, task.high

        def get_nec(self):
            return task.equalities

        def get_nic(self):
            return task.inequalities

    problem = pygmo.problem(Wrapped())
    problem.c_tol = [TOLERANCE] * task.equalities + [0.0] * task.inequalities
    inner = pygmo.de(1, F=0.7, ftol=0, xtol=0, seed=seed)
    method = pygmo.cstrs_self_adaptive(task.budget // 40, inner, seed)
    pygmo.algorithm(method).evolve(pygmo.population(problem, 40, seed=seed))


# These run an active CMA-ES at its usual population, and return the evaluations that they made.


def matrix_adaptation(function, size, budget, seed):
    from modcma import c_maes as c

    c.utils.set_seed(seed)
    modules = c.parameters.Modules()
    modules.active = True
    modules.matrix_adaptation = c.options.MatrixAdaptationType.MATRIX
    settings = c.parameters.Settings(
        size, modules, sigma0=2.0, budget=budget, x0=np.full(size, 3.0)
    )
    search = c.ModularCMAES(c.Parameters(settings))
    search.run(function)
    return search.p.stats.evaluations


@functools.cache
def _for_rows(function):
    return njit(lambda batch: np.array([function(x) for x in batch]))


def fcmaes_rust(function, size, budget, seed):
    from fcmaes_rust import ACMA

    population, none = 4 + int(3 * np.log(size)), np.empty(0)
    options = {"popsize": population, "max_evaluations": budget, "normalize": False, "seed": seed}
    search = ACMA(np.full(size, 3.0), none, none, np.full(size, 2.0), **options)
    score, done = _for_rows(function), 0
    while done < budget:
        done += population
        if search.tell(score(np.ascontiguousarray(search.ask()))):
            break
    return done
