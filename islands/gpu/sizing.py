"""The search that `use_gpu` alone runs, and how large.

The sizes are an H100's, so that a seed means one run on every GPU. They follow from its form and
from the answers that they reach on a CPU, and none has been timed.
"""

import dataclasses
from typing import Any

from islands.gpu.support import can_run
from islands.improvers import Moves
from islands.problem import Problem
from islands.searches import search_named, sizing
from islands.searches.sizing import Defaults, Effort
from islands.searches.walking import Walking, choices_of, moves_for, patience_for

PROCESSORS, WARP = 132, 32
SCHEDULERS = 4  # A processor runs this many warps at the same instant.
MOST_BYTES = 2**30  # All islands together may take this much.
# These are the fewest and most generations in an epoch. Those of `de` are quick, on many islands.
USUAL_EPOCHS, EPOCHS = (100, 2000), {"ga": (100, 400), "de": (400, 2000)}
WALK_BYTES = 400  # A walk remembers this much for each gene.


def usual_search(problem: Problem, effort: Effort) -> str:
    """Return what `auto` runs. A chain has no use for a population that the user asks for."""
    if problem.crossover or problem.mutation or problem.local_search:
        return "ga"
    if moves_for(problem.genome) and not effort.population:
        return "annealing"
    return "de" if can_run("de", problem) else "ga"


def unasked(problem: Problem) -> dict[str, Any]:
    """Return the search's keys that differ on a GPU. A local search may well be plain Python."""
    return {} if isinstance(problem.local_search, Moves | None) else {"local_search": False}


def filled(problem: Problem, effort: Effort, kind: str) -> Effort:
    """Return the effort with enough islands to fill a GPU, if memory and the budget allow."""
    genome, extra_bytes = problem.genome, 0
    if _is_walk(kind):  # Each island has a warp, or a thread if it scores one move at a time.
        each = WARP if effort.search.get("width") == 1 else SCHEDULERS
        population, islands = effort.population or WARP, PROCESSORS * each
        useful, extra_bytes = patience_for(problem, effort), WALK_BYTES * choices_of(genome)
    else:  # Each child has a thread. The host's share of an epoch grows with the islands.
        improving = _is_improving(problem, effort)
        usual = 12 if improving else 512 if kind == "ga" else WARP
        usual = max(4, min(usual, sizing.POPULATION_GENES // genome.size))
        population = effort.population or usual
        islands = min(16 * PROCESSORS, 2048 * PROCESSORS // population)
        useful = population * (20 if improving else 500)
    if not effort.islands_chosen:
        individual = genome.size * genome.dtype.itemsize + 8 * problem.score_width + 21
        islands = min(islands, MOST_BYTES // (4 * population * individual + extra_bytes))
        islands = max(1, min(islands, (effort.evaluations or islands * useful) // useful))
        effort = dataclasses.replace(effort, islands=islands, islands_chosen=True)
    if effort.evaluations and not effort.population:
        population = sizing.population_for(problem, effort, population, least=4)
    return dataclasses.replace(effort, population=population)


def defaults(problem: Problem, effort: Effort, kind: str, auto: bool) -> Defaults:
    """The GPU waits while the host migrates, so epochs are long."""
    own = search_named(kind).defaults(problem, effort).but(islands=effort.islands, late=False)
    if not _is_improving(problem, effort):
        shortest, longest = EPOCHS.get(kind, USUAL_EPOCHS)
        own = own.but(shortest_epoch=shortest, longest_epoch=longest)
    entry = {"type": kind} | unasked(problem)
    chosen = {"horizon": effort.evaluations, "per_island": [entry]}
    return own.but(search=chosen) if auto else with_width(own, effort, kind)


def with_width(defaults: Defaults, effort: Effort, kind: str) -> Defaults:
    """Have a walk score a move on each thread of a warp, unless the user asks for another width."""
    width = {"width": effort.search.get("width", WARP)} if _is_walk(kind) else {}
    return defaults.but(search=defaults.search | width)


def _is_walk(kind: str) -> bool:
    return issubclass(search_named(kind), Walking)


def _is_improving(problem: Problem, effort: Effort) -> bool:
    return bool(
        problem.local_search and (unasked(problem) | effort.search).get("local_search", True)
    )
