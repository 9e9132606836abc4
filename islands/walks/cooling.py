"""What steers a walk between generations: its temperature, its penalty and its choice of moves.

No temperature suits every fitness, so the schedule is of the share of losing moves that pass. The
best share still differs widely between problems, so it is corrected by how far the walk gets.
The penalty on violation follows the walk, so that it spends some time on each side of a limit.
"""

import math
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from islands.compiling import Function, inline
from islands.compiling.packing import by_reference
from islands.core.population import MEMBERS, Population
from islands.core.scores import VIOLATION
from islands.walks.memory import fill_wheel
from islands.walks.walk import BETA, COSTS, NEUTRAL, PENALTY, SWEPT, TAKEN, VIOLATIONS, Walk

HOTTEST, COLDEST = 0.04, 0.0015  # These are the shares at the two ends of the schedule.
PLATEAU = 25.0  # Neutral moves keep a walk moving, and it then needs less heat, by this factor.
AMPLE = 200  # With fewer evaluations for each gene, there is no time to recover from full heat.
LOOKS = 24  # We look this often in a schedule at how far the walk has come.
# Two looks are this many evaluations for each gene apart, so that all could have changed.
SHORTEST_LOOK = 5
FARTHEST, NEAREST = 0.6, 0.2  # These shares of the genome should change between two looks.
COOLEST, WARMEST = -2.5, 2.0  # They limit `CORRECTION`.
STAGES = 8  # Each stage of the schedule remembers its temperature for the next cooling.
MOST_SHARE = 0.3  # If more of the losing moves passed, the walk would be a random one.
MOST_WEIGHT = 7.0  # It limits `WEIGHT` on either side, to about a factor of a thousand.
QUENCH = 12  # The last cooling is this many times shorter than the rest.
INFEASIBLE = 0.5  # The walk may be infeasible for this share of its time.
REFILL_EVERY = 512  # This many evaluations are enough for each arm's record to have changed.

# `Cooling.controls`
PROGRESS = 0  # The search moves this from 0 to 1 through the schedule.
LENGTH = 1  # The schedule is planned for this many evaluations.
# They count generations since the last reheating, and those of them past the schedule.
WORKED, QUENCHED = 2, 3
EVIDENCE = 4  # The temperature has been judged on this many moves since then.
FLATNESS = 5  # This share of moves is neutral.
WEIGHT = 6  # This is the logarithm of the penalty, over the usual ratio of cost to violation.
# They count evaluations since the arms' wheel was filled, and since the last look.
UNFILLED, UNSEEN = 7, 8
SEEN = 9  # It is set if there has been a look since the reheating.
CORRECTION = 10  # This is the logarithm of a factor on the schedule's shares.
CONTROLS = 11


@by_reference
class Cooling(NamedTuple):
    controls: np.ndarray
    stages: np.ndarray  # Each stage of the schedule last had this inverse temperature.

    @staticmethod
    def new() -> "Cooling":
        return Cooling(np.zeros(CONTROLS), np.zeros(STAGES))


def steering(kind: ModuleType) -> Function:
    """Return the step that follows each generation, for one of the modules of moves."""
    travelled = kind.travelled

    def steer(population: Population, walk: Walk, state: Any, cooling: Cooling) -> None:
        controls, brood, genes = cooling.controls, population.tally[MEMBERS], len(walk.x)
        controls[UNSEEN] += brood
        if controls[UNSEEN] >= max(controls[LENGTH] / LOOKS, SHORTEST_LOOK * genes):
            _correct_schedule(controls, travelled(walk.x, state), genes)
        _set_temperature(cooling, walk.gauges, genes, brood)
        if walk.gauges[VIOLATIONS]:
            _set_penalty(controls, walk.gauges, brood)
        controls[UNFILLED] += brood
        if controls[UNFILLED] >= min(REFILL_EVERY, controls[LENGTH] / LOOKS):
            controls[UNFILLED] = 0
            fill_wheel(state.arms)

    return steer


@inline
def _correct_schedule(controls: np.ndarray, travel: float, genes: int) -> None:
    """Warm a walk that gets nowhere, and cool one that forgets where it was."""
    if controls[SEEN] and controls[PROGRESS] < 1:
        wanted = FARTHEST * math.exp(max(controls[PROGRESS], 0.0) * math.log(NEAREST / FARTHEST))
        error = math.log((wanted + 0.5 / genes) / (travel + 0.5 / genes))
        warmest = WARMEST * min(1.0, controls[LENGTH] / (4 * AMPLE * genes))
        controls[CORRECTION] = min(max(controls[CORRECTION] + 0.7 * error, COOLEST), warmest)
    controls[SEEN], controls[UNSEEN] = 1, 0


@inline
def _set_temperature(cooling: Cooling, gauges: np.ndarray, genes: int, brood: int) -> None:
    """Move the temperature until the scheduled share of losing moves pass, or else quench."""
    controls, beta = cooling.controls, gauges[BETA]
    controls[FLATNESS] += 0.02 * (gauges[NEUTRAL] / brood - controls[FLATNESS])
    if controls[PROGRESS] < 1:
        cooled = controls[PROGRESS] * math.log(COLDEST / HOTTEST)
        share = HOTTEST * math.exp(controls[CORRECTION] + cooled)
        share = min(share, MOST_SHARE) * min(1.0, controls[LENGTH] / (AMPLE * genes))
        wanted = gauges[SWEPT] * share / (1 + PLATEAU * controls[FLATNESS])
        controls[WORKED] += 1
        controls[EVIDENCE] += wanted + gauges[TAKEN]
        error = (gauges[TAKEN] - wanted) * max(0.01, 2 / (4 + controls[EVIDENCE]))
        cooling.stages[max(0, int(controls[PROGRESS] * STAGES))] = beta
    else:
        controls[QUENCHED] += 1
        error = 3 * QUENCH / (QUENCH + controls[WORKED])
    if beta:
        beta *= math.exp(min(max(error, -1.0), 1.0))
        gauges[BETA] = min(max(beta, 1e-250), 1e250)
    gauges[SWEPT] = gauges[TAKEN] = gauges[NEUTRAL] = 0.0


@inline
def _set_penalty(controls: np.ndarray, gauges: np.ndarray, brood: int) -> None:
    """Raise the penalty while the walk is infeasible, and lower it while it is feasible."""
    allowed = INFEASIBLE if controls[PROGRESS] < 1 else INFEASIBLE / 4
    pace = brood * max(3e-4, 20 / (200 + controls[LENGTH]))
    weight = controls[WEIGHT] + pace * ((gauges[VIOLATION] > 0) - allowed)
    controls[WEIGHT] = min(max(weight, -MOST_WEIGHT), MOST_WEIGHT)
    gauges[PENALTY] = math.exp(controls[WEIGHT]) * (gauges[COSTS] / gauges[VIOLATIONS] or 1.0)


@inline
def is_frozen(cooling: Cooling) -> bool:
    return cooling.controls[QUENCHED] * QUENCH > cooling.controls[WORKED]


@inline
def reheat(cooling: Cooling, gauges: np.ndarray, progress: float, length: float) -> None:
    """Take up the schedule at `progress`, and plan for `length` evaluations."""
    controls = cooling.controls
    controls[PROGRESS], controls[LENGTH] = progress, length
    controls[WORKED] = controls[QUENCHED] = controls[EVIDENCE] = controls[SEEN] = 0
    gauges[BETA] = cooling.stages[max(0, int(progress * STAGES))]
