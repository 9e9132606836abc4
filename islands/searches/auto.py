"""`search.type: auto`: the searches that the islands share out, chosen from the problem's form."""

import math

from islands.continuous.space import Space
from islands.core.settings import Count
from islands.genomes import Binary
from islands.problem import Problem
from islands.searches import AUTO, modelled, parallel, portfolio, search_named
from islands.searches.base import SearchSettings
from islands.searches.sizing import Defaults, Effort
from islands.searches.walking import moves_for

FEW_EVALUATIONS = 1000  # Within this budget, a surrogate model is worth its arithmetic.
# With many calls at once, a budget is still small if it lasts this many rounds of them, up to a
# size at which the model's own time would hold the calls up.
FEW_ROUNDS, MOST_WHEN_WIDE = 100, 5000
# The genes for which a Gaussian process, and a full covariance matrix, can be learned in time.
MOST_MODELLED, MOST_AVERAGED = 40, 100
# A budget must allow this many, for SQP to meet constraints better than a model.
SQP_GRADIENTS = 25
MOST_REALS = 100_000  # Beyond this many, the relay would need too much memory.


class AutoSettings(SearchSettings):
    # The run plans for this many evaluations, which is its first budget.
    horizon: Count | None = None
    busy: Count | None = None  # An epoch has this many islands' worth of work, by default all.


def usual_search(problem: Problem) -> str:
    """Return the type that a run gets if neither it nor its problem asks for one."""
    if (moves_for(problem.genome) or _is_real(problem)) and problem.local_search is None:
        return AUTO
    return problem.genome.default_search


def defaults(problem: Problem, effort: Effort) -> Defaults:
    """Each entry of `per_island` needs only its type. The search's own defaults fill it in."""
    operators = problem.crossover or problem.mutation or problem.local_search
    if kind := _for_expensive_or_noisy(problem, effort):
        return _alone(kind, problem, effort)
    walks = moves_for(problem.genome) and not operators
    if parallel.is_wide(problem, effort) and (walks or only_search(problem) == "relay"):
        # The relay's descents are mostly one call at a time, but only they meet constraints well.
        samples = not (walks or problem.constrained) and Space.of(problem.genome).ordered
        kind = "annealing" if walks else "cmaes" if samples else "relay"
        return parallel.spread(kind, problem, effort, _alone(kind, problem, effort))
    if walks:
        return portfolio.defaults(problem, effort)
    return _alone(only_search(problem), problem, effort)


def _for_expensive_or_noisy(problem: Problem, effort: Effort) -> str | None:
    """Return the search for a small budget or a random fitness, or None if the usual ones will do.

    The relay meets constraints far better than a model does, and a walk suits bits better.
    """
    genome, budget, few = problem.genome, effort.evaluations or math.inf, FEW_EVALUATIONS
    if parallel.is_wide(problem, effort):  # Other searches would have too few generations.
        few = min(MOST_WHEN_WIDE, max(few, FEW_ROUNDS * effort.parallel))
    models = modelled.suits(problem) and not isinstance(genome, Binary) and not problem.local_search
    if models and budget <= few and genome.size <= MOST_MODELLED and not _for_sqp(problem, budget):
        return "surrogate"
    if problem.noisy:
        return "averaging" if models and genome.size <= MOST_AVERAGED else "ga"
    return None


def _for_sqp(problem: Problem, budget: float) -> bool:
    """Whether there are constraints on reals, and evaluations for enough gradients."""
    if problem.equality:
        return True
    # An Optimizer only has room for some.
    stated = problem.constrained and problem.constraint != ()
    reals = _is_real(problem) and Space.of(problem.genome).reals
    affordable = budget >= SQP_GRADIENTS * (problem.genome.size + 1)
    return bool(stated and reals and not problem.noisy and affordable)


def _alone(kind: str, problem: Problem, effort: Effort) -> Defaults:
    """Return the defaults with which `auto` runs one search and no other."""
    search = {"horizon": effort.evaluations, "per_island": [{"type": kind}]}
    return search_named(kind).defaults(problem, effort).but(search=search)


def for_cluster(problem: Problem, effort: Effort, defaults: Defaults) -> Defaults:
    kind = _for_expensive_or_noisy(problem, effort) or only_search(problem)
    return search_named(kind).for_cluster(problem, effort, defaults)


def _is_real(problem: Problem) -> bool:
    return problem.genome.dtype.kind == "f" and problem.genome.size <= MOST_REALS


def only_search(problem: Problem) -> str:
    """Return the search for a genome that no walk can move. The relay is a portfolio in itself."""
    if problem.crossover or problem.mutation:
        return "ga"
    return "relay" if _is_real(problem) else problem.genome.default_search
