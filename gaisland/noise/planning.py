"""How a run under noise is set up, and what it keeps back from its search."""

import dataclasses

from gaisland.config import model
from migration.policies.settings import Policy

# The share of the budget that goes to the final mean, and as much again to the race before it.
FRESH_SHARE, LEAST_FRESH, MOST_FRESH = 0.05, 30, 10_000
LEAST_FOR_RACE = 200  # A smaller budget leaves a race too few samples to decide anything.


def reserve(budget: float) -> int:
    """Return the evaluations that a noisy run keeps for its race and its fresh mean."""
    return for_mean(budget) + for_race(budget)


def for_mean(budget: float) -> int:
    return int(min(MOST_FRESH, max(FRESH_SHARE * budget, min(LEAST_FRESH, budget / 6))))


def for_race(budget: float) -> int:
    return int(min(MOST_FRESH, FRESH_SHARE * budget)) * (budget >= LEAST_FOR_RACE)


def for_noise(resolved: model.Resolved, cpus: int) -> model.Resolved:
    """Return what a run becomes under noise. The number of islands stays, as in its folder."""
    config, blueprint = resolved
    if not blueprint.problem.noisy:
        given, problem = resolved.as_dict(), dataclasses.replace(blueprint.problem, noisy=True)
        if config.search["type"] == "auto":
            given["search"] = {"type": "auto", "horizon": config.search["horizon"]}
            given = {
                key: given[key] for key in given.keys() - {"population", "migration", "restart"}
            }
        config, blueprint = model.resolve(given, problem, cpus, not blueprint.uncompiled)
    # An island's first emigrant is its leader, so it always names one.
    return model.Resolved(
        config, dataclasses.replace(blueprint, migrants=max(1, blueprint.migrants))
    )


def searching(config: Policy) -> Policy:
    """Return the limits of the search itself. Luck meets no target, and stalls no island."""
    budget = config.stop.evaluations
    stop: dict[str, float | None] = {
        "evaluations": budget and budget - reserve(budget),
        "target": None,
        "solutions": 1,
    }
    stop["seconds"] = config.stop.seconds and (1 - 2 * FRESH_SHARE) * config.stop.seconds
    restart = config.restart.model_copy(update={"after": None})
    return config.model_copy(
        update={"stop": config.stop.model_copy(update=stop), "restart": restart}
    )
