"""The generation loop: ask for children, evaluate them, and tell the search their scores."""

from typing import NamedTuple

import numpy as np

from islands.compiling import Hook, call, copy, inline, kernel, same
from islands.core.population import (
    BORN,
    CURSOR,
    EVALUATIONS,
    GENERATION,
    GIVEN,
    KEY,
    MADE,
    MEMBERS,
    NUMBER,
    SENT,
    TWIN,
    UNSCORED,
    WAITING,
    Population,
    account,
)
from islands.core.ranking import rank
from islands.core.rng import Rng, reseed
from islands.core.scores import VIOLATION
from islands.evaluation.evaluator import Evaluator, evaluate


class Plan(NamedTuple):
    """The hooks that make a generation, and their working space. `Steps` explains a search's."""

    create: Hook  # It takes a slot, and makes the first generation.
    propose: Hook
    repair: Hook  # It takes a slot.
    improve: Hook  # It takes a slot.
    look_up: Hook  # It takes a slot, and may give it a score from a cache, which makes it a twin.
    learn: Hook
    begin: Hook
    survive: Hook
    brood: int
    ahead: int
    parents: np.ndarray  # These are the slots of the latest child's two.
    queue: np.ndarray  # These slots were handed out by `ask`.
    hits: np.ndarray  # These slots were found by `tell` to meet the target.
    rng: Rng


@kernel
def evolve(
    population: Population,
    plan: Plan,
    evaluator: Evaluator,
    generation: int,
    evaluations: int,
    target: float,
) -> int:
    """Search until either total is reached, or return early how many children met the target.

    It can stop between any two children, and go on later as if it had not.
    """
    tally = population.tally
    while tally[EVALUATIONS] < evaluations and (
        tally[GENERATION] < generation or not tally[MEMBERS]
    ):
        wanted = min(evaluator.batch, evaluations - tally[EVALUATIONS])
        count = ask(population, plan, wanted, evaluator.recall)
        if count:
            evaluate(evaluator, population, plan.queue, count)
        hits = tell(population, plan, target)
        if hits:
            return hits
    return 0


@inline
def ask(population: Population, plan: Plan, wanted: int, recall: int) -> int:
    """Queue children that need scores, and return how many: fewer, if the search must wait."""
    tally, count = population.tally, 0
    while count < wanted and (tally[SENT] < tally[MADE] or _add_child(population, plan, recall)):
        slot = slot_of(population, tally[SENT])
        tally[SENT] += 1
        if population.states[slot] == UNSCORED:
            plan.queue[count] = slot
            count += 1
    return count


@inline
def tell(population: Population, plan: Plan, target: float) -> int:
    """Take in scores in order of birth, as far as they have come. Return the number of hits."""
    tally, scores, hits = population.tally, population.scores, 0
    while tally[CURSOR] < tally[SENT]:
        slot = slot_of(population, tally[CURSOR])
        if population.states[slot] == UNSCORED:
            break
        if population.states[slot] == TWIN:
            if scores[slot, VIOLATION] < 0:
                copy(scores[np.uint32(-1 - scores[slot, VIOLATION])], scores[slot])
        elif account(population, slot, target):
            plan.hits[hits] = slot
            hits += 1
        if plan.learn.address and tally[MEMBERS]:
            call(plan.learn, slot, tally[CURSOR])
        tally[CURSOR] += 1
    brood, first = brood_of(population, plan.brood), not tally[MEMBERS]
    if tally[CURSOR] == brood:
        choose_survivors(population, plan.survive, brood)
        next_generation(population, brood)
        if first and plan.begin.address:
            call(plan.begin)
    return hits


@inline
def slot_of(population: Population, number: int) -> int:
    """Return the slot of this generation's child with this number."""
    return np.uint32(population.ranking[np.uint64(population.tally[MEMBERS] + number)])  # type: ignore[return-value]


@inline
def brood_of(population: Population, brood: int) -> int:
    """Return this generation's number of children. The first fills the population."""
    return brood if population.tally[MEMBERS] else len(population.ranking) // 2


@inline
def outstanding(population: Population) -> int:
    """Return how many children the search has proposed and not yet learned from."""
    return population.tally[MADE] - population.tally[CURSOR]


@inline
def wait(population: Population) -> None:
    """For `propose` to call instead of making a child, if it needs outstanding scores first."""
    population.tally[WAITING] = 1


@inline
def _add_child(population: Population, plan: Plan, recall: int) -> bool:
    """Make this generation's next child. Return False if there can be none yet."""
    tally, scores, number = population.tally, population.scores, population.tally[MADE]
    if number == brood_of(population, plan.brood):
        return False
    if outstanding(population) >= plan.ahead and tally[MEMBERS]:
        return False
    slot = slot_of(population, number)
    make_child(population, plan, slot, number)
    if tally[WAITING]:
        tally[WAITING] = 0
        if not outstanding(population):
            raise RuntimeError("the search waits for scores, but it has them all")
        return False
    twin = twin_of(population, plan, slot, number, recall)
    if twin < 0:
        population.states[slot], scores[slot, VIOLATION] = UNSCORED, 0.0
        if plan.look_up.address:
            call(plan.look_up, slot)
    elif _is_outstanding(population, twin):
        # It holds its twin's slot until that has a score.
        population.states[slot], scores[slot, VIOLATION] = TWIN, -1.0 - twin
    else:
        population.states[slot] = TWIN
        copy(scores[twin], scores[slot])
    tally[MADE] += 1
    return True


@inline
def make_child(population: Population, plan: Plan, slot: int, number: int) -> None:
    """Fill `slot` from the child's own random stream, so that no other child affects it."""
    origins, tally = population.origins, population.tally
    reseed(plan.rng, tally[KEY], tally[BORN] + number)
    if tally[MEMBERS]:
        plan.parents[0] = plan.parents[1] = population.ranking[0]
        call(plan.propose, slot, number)
        if tally[WAITING]:
            return
        origins[slot] = origins[np.uint32(plan.parents[0])]
    else:
        origins[slot] = tally[NUMBER]
        if number < tally[GIVEN]:
            return
        call(plan.create, slot, number)
        if tally[WAITING]:
            return
    if plan.repair.address:
        call(plan.repair, slot)
    if plan.improve.address:
        call(plan.improve, slot)


@inline
def twin_of(population: Population, plan: Plan, slot: int, number: int, recall: int) -> int:
    """Return the slot of an individual that is identical to the child, or -1."""
    raw, ranking, tally = population.raw, population.ranking, population.tally
    members, first, second = tally[MEMBERS], plan.parents[0], plan.parents[1]
    if members and recall >= 0:
        if same(raw[slot], raw[np.uint32(first)]):
            return first
        if second != first and same(raw[slot], raw[np.uint32(second)]):
            return second
    if recall > 0 and (members or number >= tally[GIVEN]):
        born = members + number
        for other in ranking[: min(members, recall)]:
            if same(raw[slot], raw[other]):
                return other
        for other in ranking[max(members, born - recall) : born]:
            if same(raw[slot], raw[other]):
                return other
    return -1


def _is_outstanding(population: Population, slot: int) -> bool:
    for number in range(population.tally[CURSOR], population.tally[MADE]):
        if slot_of(population, number) == slot:
            return True
    return False


def choose_survivors(population: Population, survive: Hook, brood: int) -> None:
    if population.tally[MEMBERS]:
        call(survive, brood)
    else:
        rank(population.scores, population.ranking[:brood], brood, population.spare)


def next_generation(population: Population, brood: int) -> None:
    tally = population.tally
    tally[GENERATION] += 1 if tally[MEMBERS] else 0
    tally[MEMBERS] = len(population.ranking) // 2
    tally[BORN] += brood
    tally[CURSOR] = tally[MADE] = tally[SENT] = 0
