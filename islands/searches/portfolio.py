"""What `auto` runs on permutations, subsets, bits and whole numbers."""

import math
from typing import Any

from islands.genomes import Binary, Integer
from islands.problem import Problem
from islands.searches import parallel
from islands.searches.sizing import FEW_ISLANDS, Defaults, Effort
from islands.searches.walking import WIDEST, Walking, choices_of, pacing, patience_for

# In evaluations for each gene: the least budgets at which these searches can repay their share.
# Mixing's is for bits, and grows with the values that a gene has.
MIXING_PAYS, MEMETIC_PAYS = 100, 1000
THIRD_PAYS = 10_000_000  # It takes this many evaluations for a third search to repay compiling it.
FEW_VALUES = 4  # If a gene has more values, mixing's climbs take too long.
ALL_CHOICES = 4_000_000  # All busy islands together have no more genes, for the sake of memory.
AMPLE = 1000  # A budget keeps one more island busy for each this many thorough coolings.


def defaults(problem: Problem, effort: Effort) -> Defaults:
    """Splitting a budget of evaluations only thins it, so then one island's worth does the work."""
    kinds, budget = _searches(problem, effort), effort.evaluations
    if effort.islands_chosen:
        islands, kinds = effort.islands, kinds[: effort.islands]
        busy = 1 if budget and islands == len(kinds) else islands
    else:
        affordable = budget // (AMPLE * patience_for(problem, effort)) if budget else effort.cpus
        busy = max(1, min(effort.cpus, affordable, ALL_CHOICES // choices_of(problem.genome)))
        islands = max(busy, len(kinds))
    paced = pacing(problem, effort)
    keys = {"width": min(paced.population, WIDEST)} if problem.batch else {}
    entries: dict[str, dict[str, Any]] = {kind: {"type": kind} | keys for kind in kinds}
    if (width := parallel.width(problem, effort)) > 1:
        paced = paced.but(population=effort.population or max(paced.population, width))
        entries["annealing"] |= {"width": width, "population": paced.population}
    if budget:
        entries["annealing"]["cold_by"] = max(1, (budget // paced.population - islands) // busy)
    # Islands are dealt round the workers. Of two, one thus has annealing to itself.
    dealt = [entries[kind] for kind in ("mixing", "annealing", "memetic") if kind in entries]
    if busy > FEW_ISLANDS and effort.compiled and not effort.islands_chosen:
        paced = Walking.for_cluster(problem, effort, paced)
    return paced.but(islands=islands, search={"horizon": budget, "busy": busy, "per_island": dealt})


def _searches(problem: Problem, effort: Effort) -> list[str]:
    """Return the searches that suit a problem and its budget, the most useful first."""
    genome, budget, kinds = problem.genome, effort.evaluations or math.inf, ["annealing"]
    # Mixing asks for one score at a time, and never crosses infeasible ground.
    if isinstance(genome, Binary | Integer) and not (problem.batch or problem.constrained):
        others = int((genome.data.high - genome.data.low).max())
        if others < FEW_VALUES and budget >= MIXING_PAYS * others**2 * genome.size:
            kinds.append("mixing")
    if budget >= MEMETIC_PAYS * genome.size and (
        len(kinds) == 1 or THIRD_PAYS <= budget < math.inf
    ):
        kinds.append("memetic")
    return kinds
