"""The peers on several objectives. Each yields (evaluations, CPU seconds, genomes) as it goes.

All have a population of 100, or 91 where it must fill a grid of three objectives. pygmo runs its
own C++ problems, and the others the same Numba functions as gaisland.
"""

import functools
import logging
import random
import time

import moocore
import numpy as np
from numba import njit

SIZE, STEP = 100, 2500


@functools.cache
def _batched(family):
    @njit
    def batch(xs, number, width):
        rows = np.empty((len(xs), width))
        for i in range(len(xs)):
            for j, value in enumerate(family(xs[i], number)):
                rows[i, j] = value
        return rows

    return batch


def batch_of(case):
    batch, width = _batched(case.family), case.objectives + case.constraints
    batch(case.low[None], case.number, width)
    return lambda xs: batch(np.ascontiguousarray(xs), case.number, width)


def _timed(advance, genomes, budget):
    """Call `advance`, which returns the evaluations so far, and look at the genomes at times."""
    spent, seconds = 0, 0.0
    for goal in range(STEP, budget + 1, STEP):
        started = time.process_time()
        while spent < goal:
            spent = advance()
        seconds += time.process_time() - started
        yield goal, seconds, genomes()


def pymoo(kind, case, seed, budget):
    from pymoo.algorithms.moo import nsga2, nsga3, sms
    from pymoo.core.problem import Problem
    from pymoo.util.ref_dirs import get_reference_directions

    batch, m = batch_of(case), case.objectives

    class Wrapped(Problem):
        def _evaluate(self, xs, out):
            rows = batch(xs)
            out["F"], out["G"] = rows[:, :m], rows[:, m:]

    if kind == "nsga3":
        parts = 99 if m == 2 else 12
        method = nsga3.NSGA3(get_reference_directions("das-dennis", m, n_partitions=parts))
    else:
        method = {"nsga2": nsga2.NSGA2, "sms": sms.SMSEMOA}[kind](pop_size=SIZE)
    shape = {"n_var": len(case.low), "n_obj": m, "n_ieq_constr": case.constraints}
    problem = Wrapped(xl=case.low, xu=case.high, **shape)
    method.setup(problem, termination=("n_eval", 2 * budget), seed=seed)

    def advance():
        method.next()
        return method.evaluator.n_eval

    return _timed(advance, lambda: method.pop.get("X"), budget)


def nsga3_on(fitness, genes, objectives, seed, budget):
    """Return the last population's costs on `fitness(x, objectives)`, over the unit cube."""
    from pymoo.algorithms.moo.nsga3 import NSGA3
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize
    from pymoo.util.ref_dirs import get_reference_directions

    batch = _batched(njit(fitness))

    class Wrapped(Problem):
        def _evaluate(self, xs, out):
            out["F"] = batch(xs, objectives, objectives)

    method = NSGA3(get_reference_directions("energy", objectives, SIZE, seed=1))
    problem = Wrapped(n_var=genes, n_obj=objectives, xl=0, xu=1)
    return minimize(problem, method, ("n_eval", budget), seed=seed).pop.get("F")


def nsga2_on(design, seed, budgets, size):
    """Return the front of all that pymoo's NSGA-II has evaluated, at each of the budgets."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.ox import OrderCrossover
    from pymoo.operators.mutation.inversion import InversionMutation
    from pymoo.operators.sampling.rnd import PermutationRandomSampling
    from pymoo.optimize import minimize

    genome, batch, seen = design.genome, _batched(design.costs), []

    class Wrapped(Problem):
        def _evaluate(self, xs, out):
            seen.append(batch(np.ascontiguousarray(xs), design.data, 3))
            out["F"], out["G"] = seen[-1][:, :2], seen[-1][:, 2:]

    if genome.dtype.kind == "f":
        bounds = genome.bounds_of(slice(None))
        method, limits = NSGA2(size), {"xl": bounds.low, "xu": bounds.high}
    else:
        operators = {"crossover": OrderCrossover(), "mutation": InversionMutation()}
        method, limits = NSGA2(size, PermutationRandomSampling(), **operators), {}
    problem = Wrapped(n_var=genome.size, n_obj=2, n_ieq_constr=1, **limits)
    minimize(problem, method, ("n_eval", max(budgets)), seed=seed)
    parts = (np.concatenate(seen)[:budget] for budget in budgets)
    return [moocore.filter_dominated(rows[rows[:, 2] <= 0, :2]).tolist() for rows in parts]


def pygmo(kind, case, seed, budget):
    import pygmo as pg

    genes, number = len(case.low), case.number
    problem = {
        "zdt": lambda: pg.zdt(number, genes),
        "dtlz": lambda: pg.dtlz(number, genes, 3),
        "wfg": lambda: pg.wfg(number, genes, 3, 4),
    }[case.family.__name__]()
    size = 91 if kind == "moead" and case.objectives == 3 else SIZE
    options = {"m": 1 / genes, "eta_m": 20, "eta_c": 15} if kind == "nsga2" else {}
    method = pg.algorithm(getattr(pg, kind)(gen=STEP // size, seed=seed, **options))
    state = [pg.population(problem, size, seed=seed)]

    def advance():
        state[0] = method.evolve(state[0])
        return state[0].problem.get_fevals()

    return _timed(advance, lambda: state[0].get_x(), budget)


def mode(nsga_update, case, seed, budget):
    from fcmaes.modecpp import MODE_C
    from scipy.optimize import Bounds

    shape = case.objectives, case.constraints, Bounds(case.low, case.high), SIZE
    method = MODE_C(*shape, nsga_update=nsga_update, rg=np.random.default_rng(seed))
    batch, spent = batch_of(case), iter(range(SIZE, 2 * budget, SIZE))

    def advance():
        method.tell(batch(method.ask()))
        return next(spent)

    return _timed(advance, method.population, budget)


def smpso(case, seed, budget):
    from jmetal.algorithm.multiobjective.smpso import SMPSO
    from jmetal.core.problem import FloatProblem
    from jmetal.operator.mutation import PolynomialMutation
    from jmetal.util.archive import CrowdingDistanceArchive
    from jmetal.util.termination_criterion import StoppingByEvaluations

    class Wrapped(FloatProblem):
        def number_of_objectives(self):
            return case.objectives

        def number_of_constraints(self):
            return 0

        def name(self):
            return case.name

        def evaluate(self, solution):
            solution.objectives = case.family(np.array(solution.variables), case.number).tolist()
            return solution

    logging.disable(logging.INFO)
    random.seed(seed), np.random.seed(seed)
    problem = Wrapped()
    problem.lower_bound, problem.upper_bound = case.low.tolist(), case.high.tolist()
    method = SMPSO(
        problem=problem,
        swarm_size=SIZE,
        leaders=CrowdingDistanceArchive(SIZE),
        mutation=PolynomialMutation(1 / len(case.low), 20),
        termination_criterion=StoppingByEvaluations(budget),
        rng=np.random.default_rng(seed),
    )
    method.solutions = method.evaluate(method.create_initial_solutions())
    method.init_progress()

    def advance():
        method.step()
        method.update_progress()
        return method.evaluations

    return _timed(advance, lambda: [leader.variables for leader in method.result()], budget)


FAST = {
    "pygmo NSGA-II": functools.partial(pygmo, "nsga2"),
    "pygmo MOEA/D": functools.partial(pygmo, "moead"),
    "fcmaes MODE (NSGA-II)": functools.partial(mode, True),
    "fcmaes MODE (DE)": functools.partial(mode, False),
}
SLOW = {
    "pymoo NSGA-II": functools.partial(pymoo, "nsga2"),
    "pymoo NSGA-III": functools.partial(pymoo, "nsga3"),
    "pymoo SMS-EMOA": functools.partial(pymoo, "sms"),
    "jMetalPy SMPSO": smpso,
}


def suits(peer, case):
    """pygmo takes no constraints, so pymoo's NSGA-II stands in for its own there."""
    if case.constraints:
        return not peer.startswith(("pygmo", "jMetalPy"))
    return peer != "pymoo NSGA-II" and (peer != "pymoo NSGA-III" or case.objectives > 2)
