"""The improvers that judge one proposed move at a time."""

import math
from typing import Any

import numpy as np

from islands.compiling import Function
from islands.core.rng import Rng
from islands.improvers.neighbourhood import Neighbourhood

STAGES = 64  # Each has a constant temperature, so that no step need work out a power.
SAMPLE = 64  # A temperature is taken from this many moves.
# The right temperature depends on the problem, so by default each child draws its own, and
# selection keeps those that were right. At the hottest, a typical move is `TYPICAL_MOVE`
# temperatures. The draw spans a factor of `SPAN`, and a child then cools by `COOLING`.
TYPICAL_MOVE, SPAN, COOLING = 3, 64.0, 4
HOPELESS = 16  # A loss of this many temperatures would pass once in ten million tries.


def descent(neighbourhood: Neighbourhood) -> Function:
    """Take every move that does no harm, so that plateaus are crossed."""
    start, change, propose, apply = neighbourhood

    def descend(x: np.ndarray, rng: Rng, data: Any) -> None:
        plan, _, own = data
        cost, improved = start(x, own), 0
        for step in range(plan.steps):
            if cost <= plan.floor or step - improved > plan.patience:
                return
            move = propose(x, rng, *own)
            loss = change(x, move, plan.last_penalty, own)
            if loss <= 0:
                apply(x, move, *own)
                cost += loss
                if loss < 0:
                    improved = step + 1

    return descend


def annealing(neighbourhood: Neighbourhood) -> Function:
    """Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983), with a rising penalty."""
    start, change, propose, apply = neighbourhood

    def typical_change(x: np.ndarray, rng: Rng, own: Any) -> float:
        total, count = 0.0, 0
        for _ in range(SAMPLE):
            size = abs(change(x, propose(x, rng, *own), 0.0, own))
            if 0 < size < math.inf:
                total, count = total + size, count + 1
        return total / count if count else 1.0

    def anneal(x: np.ndarray, rng: Rng, data: Any) -> None:
        plan, _, own = data
        cost, hot, cold = start(x, own), plan.hot, plan.cold
        if cost <= plan.floor:
            return
        if not hot:
            hot = typical_change(x, rng, own) / TYPICAL_MOVE / SPAN ** rng.random()
            cold = hot / COOLING
        for stage in range(STAGES):
            temperature = _between(hot, cold, stage)
            penalty = _between(plan.first_penalty, plan.last_penalty, stage)
            for _ in range((plan.steps + stage) // STAGES):
                move = propose(x, rng, *own)
                loss = change(x, move, penalty, own)
                if loss <= 0 or (
                    loss < HOPELESS * temperature and rng.random() < math.exp(-loss / temperature)
                ):
                    apply(x, move, *own)
                    cost += loss
                    if cost <= plan.floor:
                        return

    return anneal


def _between(first: float, last: float, stage: int) -> float:
    return first if first == last else first * (last / first) ** (stage / (STAGES - 1))
