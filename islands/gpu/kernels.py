"""The kernels that run none of the problem's code."""

from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from islands.compiling import Hook
from islands.core.population import (
    CURSOR,
    EVALUATED,
    EVALUATIONS,
    GENERATION,
    HITS,
    MEMBERS,
    Individuals,
    Population,
    account,
)
from islands.core.scores import better
from islands.gpu.compiler import rebound
from islands.gpu.state import (
    FAILED,
    LAST_EVALUATION,
    LAST_HIT,
    NOTABLE,
    ORDINARY,
    UNBORN,
    Progress,
    export,
    export_hit,
    group_of,
    is_done,
)
from islands.operators import survival
from islands.operators.vectors import Bounds
from islands.searches import loop
from islands.searches.diversity import spacing, summed_entropy
from islands.searches.loop import brood_of, choose_survivors, next_generation
from islands.searches.members import admit, best_distinct, mean_cost

# These are rows of `Summary.outbox`, and the emigrants fill the rest.
RECORD, BEST, EMIGRANTS = 0, 1, 2

# `Program` fills these in for each kernel.
open_parts: Any = None
choose: Any = None


class Summary(NamedTuple):
    """What reports are made from."""

    outbox: Individuals
    emigrants: np.ndarray  # It counts them.
    means: np.ndarray
    entropies: np.ndarray  # Each thread has a sum.
    members: np.ndarray  # It lists their slots, best first.


class Arrivals(NamedTuple):
    """The migrants who come to the islands as an epoch starts."""

    everyone: Individuals
    edges: np.ndarray  # An island's migrants lie between its edge and the next.
    accepted: np.ndarray


def transfer(islands: np.ndarray, rows: np.ndarray, packed: np.ndarray, inward: int) -> None:
    """Copy the start of some islands' blocks into `packed`, or from it. A block per island."""
    block, own = islands[rows[cuda.blockIdx.x]], packed[cuda.blockIdx.x]
    for i in range(cuda.threadIdx.x, len(own), cuda.blockDim.x):
        if inward:
            block[i] = own[i]
        else:
            own[i] = block[i]


def welcome(islands: np.ndarray, constants: np.ndarray, arrivals: Arrivals) -> None:
    """Admit migrants. A thread per island."""
    island = cuda.grid(1)
    if island < len(islands):
        population, hook = open_parts(islands[island], constants)
        span = slice(arrivals.edges[island], arrivals.edges[island + 1])
        admit(population, hook, group_of(arrivals.everyone, span), arrivals.accepted[span])


def settle(islands: np.ndarray, constants: np.ndarray, progress: Progress) -> None:
    """Count the children as far as the limits allow. If that is all, choose the survivors.

    A block per island. Its threads must all reach each barrier, so whatever they branch on is
    changed only between two barriers.
    """
    island, thread, threads = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    tally = islands[island]
    if is_done(tally, progress.rules[island]):
        return
    population, survive, children = open_parts(tally, constants)
    brood = brood_of(population, children)
    verdicts = progress.verdicts[island, :brood]
    cuda.syncthreads()
    if thread == 0:
        _count(population, tally, verdicts, progress, island)
    cuda.syncthreads()
    for i in range(thread, brood, threads):
        verdicts[i] = UNBORN
    if tally[CURSOR] < brood:
        return
    choose(population, survive, brood)
    cuda.syncthreads()
    if thread == 0:
        next_generation(population, brood)


def _count(
    population: Population, tally: np.ndarray, verdicts: np.ndarray, progress: Progress, island: int
) -> None:
    """Go through the children in order, so as to stop at the very one where the CPU would.

    Those after it are dropped. Their streams make them again if the island goes on.
    """
    rules, cursor, ordinary = progress.rules[island], tally[CURSOR], 0
    room = rules[LAST_EVALUATION] - tally[EVALUATIONS]
    while cursor < len(verdicts) and room > 0:
        verdict = verdicts[cursor]
        if verdict == ORDINARY:
            ordinary, room = ordinary + 1, room - 1
        elif verdict == NOTABLE:
            slot, room = population.ranking[tally[MEMBERS] + cursor], room - 1
            if account(population, slot, progress.target):
                export_hit(population, slot, progress, island)
                if tally[HITS] >= rules[LAST_HIT]:
                    room = 0
        elif verdict == UNBORN:
            tally[FAILED] = 1
            break
        cursor += 1
    tally[CURSOR] = cursor
    if ordinary:
        tally[EVALUATIONS] += ordinary
        tally[EVALUATED] = tally[GENERATION]


def _sort(scores: np.ndarray, spare: np.ndarray, count: int) -> int:
    """Sort the slots `spare[:count]` as `rank` does; return where in `spare` they end up.

    A merge sort by the whole block: each slot finds its place in the other run by bisection.
    """
    source, target, width = 0, len(spare) // 2, 1
    cuda.syncthreads()
    while width < count:
        for i in range(cuda.threadIdx.x, count, cuda.blockDim.x):
            slot, own = spare[source + i], i & -width
            other = own ^ width
            start = low = min(other, count)
            high = min(other + width, count)
            while low < high:
                middle = (low + high) >> 1
                rival = spare[source + middle]
                ahead = (
                    better(scores, rival, slot) if own < other else not better(scores, slot, rival)
                )
                low, high = (middle + 1, high) if ahead else (low, middle)
            spare[target + min(own, other) + (i - own) + (low - start)] = slot
        cuda.syncthreads()
        source, target, width = target, source, 2 * width
    return source


def _copy_together(source: np.ndarray, target: np.ndarray) -> None:
    cuda.syncthreads()
    for i in range(cuda.threadIdx.x, len(source), cuda.blockDim.x):
        target[i] = source[i]
    cuda.syncthreads()


def _rank_together(scores: np.ndarray, ranking: np.ndarray, _keep: int, spare: np.ndarray) -> None:
    _copy_together(ranking, spare)
    start = _sort(scores, spare, len(ranking))
    _copy_together(spare[start : start + len(ranking)], ranking)


def choose_alone(population: Population, survive: Hook, brood: int) -> None:
    if cuda.threadIdx.x == 0:
        choose_survivors(population, survive, brood)


# The GA's survival, with the whole block sharing each copy and each sort.
keep_best_together = rebound(survival.keep_best, copy=_copy_together, rank=_rank_together)
choose_together = rebound(loop.choose_survivors, rank=_rank_together)


def summarise(
    islands: np.ndarray,
    constants: np.ndarray,
    summary: Summary,
    counts: np.ndarray,
    symbols: np.ndarray,
) -> None:
    """Fill in `summary`. A block takes one island at a time; the last two are its working space."""
    block, thread, threads = cuda.blockIdx.x, cuda.threadIdx.x, cuda.blockDim.x
    for island in range(block, len(islands), cuda.gridDim.x):
        population, genomes, bounds, columns, c_log_c = open_parts(islands[island], constants)
        _, scores, _, ranking, _, tally, spare = population
        count = tally[MEMBERS] + tally[CURSOR]
        for i in range(thread, count, threads):
            spare[i] = ranking[i]
        start = _sort(scores, spare, count if tally[CURSOR] else 0)
        members = spare[start : start + min(count, len(ranking) // 2)]
        for i in range(thread, len(members), threads):
            summary.members[island, i] = members[i]
        if count:
            own, (genes, bins, direct) = slice(thread, len(bounds.low), threads), columns
            summary.entropies[island, thread] = summed_entropy(
                genomes,
                members[:: spacing(len(members))],
                Bounds(bounds.low[own], bounds.high[own], bounds.kinds[own]),
                (genes[own], bins[own], direct),
                (counts[block, thread], symbols[block, thread], c_log_c),
            )
        if thread == 0:
            outbox = group_of(summary.outbox, island)
            export(population, len(scores) - 1, outbox, RECORD)
            export(population, members[0] if count else len(scores) - 1, outbox, BEST)
            summary.means[island] = mean_cost(scores, members)
            chosen = outbox.origins[EMIGRANTS:]  # Each slot is read before its origin replaces it.
            summary.emigrants[island] = emigrants = best_distinct(population, chosen)
            for i in range(emigrants):
                export(population, chosen[i], outbox, EMIGRANTS + i)
