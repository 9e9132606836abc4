"""The checkpoints from which a search begins: at first, and again if it finds its scores wrong."""

import dataclasses

import numpy as np

from gaisland.config import model
from gaisland.config.initial import starting_genomes
from gaisland.noise import planning
from islands.core.population import Individuals
from islands.core.scores import best_first
from islands.tasks import State
from migration.coordinator import Epoch
from migration.ledger import Ledger

CARRIED_SHARE = 0.25  # This share of a new search's first individuals may come from the old one.


def first(resolved: model.Resolved) -> Ledger:
    config, blueprint = resolved
    given = starting_genomes(config.initial, blueprint.problem.genome, resolved.room, config.seed)
    return _ledger(resolved, given)


def under_noise(noisy: model.Resolved, epoch: Epoch, given: np.ndarray) -> State | None:
    """Return the ledger of a search that averages, or None if the budget has no room for one."""
    budget = planning.searching(noisy.config).stop.evaluations or np.inf
    if budget < epoch.evaluations + noisy.room:
        return None
    # The first individuals were random, and would only narrow the new search.
    given = _carried(epoch.best, epoch, noisy.room) if epoch.number else given[: noisy.room]
    return _ledger(noisy, given).save()


def uncompiled(
    resolved: model.Resolved, epoch: Epoch, best: Individuals
) -> tuple[model.Resolved, State]:
    """Return the same run in plain Python, and its ledger. Only `best` has a score that holds."""
    config, blueprint = resolved
    problem = dataclasses.replace(blueprint.problem, compile=False)
    plain = model.Resolved(
        config.model_copy(update={"compile": False}),
        dataclasses.replace(blueprint, problem=problem, uncompiled=True),
    )
    return plain, _ledger(plain, _carried(best, epoch, plain.room)).save() | best.save("peak")


def _ledger(resolved: model.Resolved, given: np.ndarray) -> Ledger:
    problem = resolved.blueprint.problem
    return Ledger.new(resolved.config, given, problem.score_width, problem.objective_count)


def _carried(best: Individuals, epoch: Epoch, room: int) -> np.ndarray:
    """Return distinct genomes to begin again with: `best`, and then the members, best first."""
    members = Individuals.join([best.take([]), *epoch.members])
    genomes = [*best.genomes, *members.genomes[best_first(members.scores)]]
    distinct = list({genes.tobytes(): genes for genes in genomes}.values())
    return np.array(distinct[: max(1, int(CARRIED_SHARE * room))])
