"""The one place where a search's defaults, a problem's and a user's choices are put together."""

import dataclasses
import secrets
from typing import TYPE_CHECKING, Any

from gaisland.config.messages import one_of
from gaisland.config.reading import flattened
from islands.core.errors import InputError
from islands.core.settings import layered
from islands.gpu import sizing as gpu
from islands.gpu.support import can_run
from islands.problem import Problem
from islands.searches import (
    AUTO,
    FOR_FRONTS,
    SEARCHES,
    auto,
    parallel,
    search_named,
    settings_of,
    sizing,
)
from islands.searches.sizing import Defaults, Effort
from migration.evaluation.settings import usual_parallel
from migration.policies.settings import BUDGETS

if TYPE_CHECKING:
    from gaisland.config.model import Config

LEAST_ISLANDS = 4
#: The config key of each field of `Defaults` that has one to itself.
_KEYS = {
    "islands": "islands",
    "population": "population",
    "late": "migration.late",
    "migrants": "migration.migrants",
    "restart_after": "restart.after",
    "shelter": "restart.shelter",
    "stall": "stop.stall",
}


class Defaulting:
    """Works out what `chosen` leaves open. `given` holds the keys that the user really wrote."""

    def __init__(
        self, chosen: "Config", given: dict[str, Any], problem: Problem, cpus: int, compiled: bool
    ) -> None:
        self.problem, self._chosen = problem, chosen
        search = self._search_section()
        horizon = search.get("horizon", chosen.stop.evaluations)  # A resume keeps the first budget.
        on_large_cluster = bool(chosen.cluster) and cpus > parallel.MANY and "islands" not in given
        self._effort = effort = Effort(
            islands=chosen.islands if "islands" in given else max(cpus, LEAST_ISLANDS),
            compiled=compiled,
            evaluations=horizon if type(horizon) is int and horizon > 0 else None,
            population=chosen.population,
            search=search,
            budgeted=any(getattr(chosen.stop, budget) is not None for budget in BUDGETS),
            islands_chosen="islands" in given,
            cpus=cpus,
            parallel=chosen.evaluation.parallel
            or usual_parallel(chosen.islands if "islands" in given else cpus),
            parallel_chosen=chosen.evaluation.parallel is not None or on_large_cluster,
            given=_length(chosen.initial),
        )
        own = problem.defaults(effort) if callable(problem.defaults) else problem.defaults
        usual, own = self._usual_search(own)
        self._kind = one_of("search.type", _implied(search, problem, usual), [AUTO, *SEARCHES])
        self.check_suits("search.type", self._kind)
        self._own = own if self._kind == usual else {}  # They were chosen for another search.

    def _search_section(self) -> dict[str, Any]:
        return self._chosen.search

    def _usual_search(self, own: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """Return the search that runs unless one is asked for, and the problem's keys for it."""
        return _implied(own.get("search", {}), self.problem, _usual(self.problem)), own

    def _suggested(self, effort: Effort) -> Defaults:
        return parallel.lengthened(
            self.problem, effort, self._source.defaults(self.problem, effort)
        )

    @property
    def _source(self) -> Any:
        return auto if self._kind == AUTO else search_named(self._kind)

    def check_suits(self, key: str, kind: str) -> None:
        several = kind in FOR_FRONTS
        if several and not self.problem.several:
            raise InputError(f"{key}: {kind} needs a problem with several objectives")
        if self.problem.several and not several:
            raise InputError(f"{key}: {kind} is for one objective; use pareto or nsga2")

    @property
    def parallel(self) -> int:
        return self._effort.parallel

    def keys(self) -> dict[str, Any]:
        """Return a value for every key that has a default."""
        problem, chosen, own, kind = self.problem, self._chosen, self._own, self._kind
        effort = dataclasses.replace(
            self._effort,
            population=self._effort.population or own.get("population"),
            search=layered(own.get("search", {}), self._effort.search)
            if kind == AUTO
            else self._effort.search,
        )
        defaults = _overridden(self._suggested(effort), own)
        # Islands that the user numbered may share a few cores, and must run alike on any machine.
        on_cluster = effort.many_islands and not effort.islands_chosen and not defaults.islands
        if on_cluster and effort.compiled:
            defaults = self._source.for_cluster(problem, self._effort, defaults)
        if "every" in chosen.migration.model_fields_set:  # Only the default epochs allow for it.
            defaults = defaults.but(late=False)
        if chosen.stop.solutions > 1:
            defaults = sizing.for_collecting(defaults)
        defaults = defaults.but(
            islands=defaults.islands or effort.islands,
            stall=None if effort.budgeted else defaults.stall,
            search=layered(defaults.search, self._effort.search, {"type": kind}),
        )
        seed = secrets.randbelow(10**9)
        general = {"seed": seed, "compile": problem.compile, "stop": {"target": problem.target}}
        return layered(general, own, _as_keys(defaults))

    def of_search(self, kind: str, keys: dict[str, Any], population: int | None) -> Defaults:
        """Return the defaults of an entry in `per_island` that names its own type."""
        self.check_suits("search.per_island", kind)
        known = settings_of(kind).model_fields
        shared = {key: value for key, value in self._effort.search.items() if key in known}
        own = self._own if kind == self._kind else {}
        population = population or self._effort.population or own.get("population")
        effort = dataclasses.replace(self._effort, population=population, search=shared | keys)
        defaults = search_named(kind).defaults(self.problem, effort)
        search = layered(defaults.search, own.get("search", {}), shared)
        return defaults.but(search={key: search[key] for key in search if key in known})


class GpuDefaulting(Defaulting):
    """A GPU runs only some searches, and needs thousands of islands to fill it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        problem, effort = self.problem, self._effort
        self._on_gpu = gpu.usual_search(problem, effort) if self._kind == AUTO else self._kind
        population = effort.population or self._own.get("population")
        effort = dataclasses.replace(effort, population=population)
        self._effort = gpu.filled(problem, effort, self._on_gpu)

    def _search_section(self) -> dict[str, Any]:
        search = self._chosen.search
        return search if search.get("type") == AUTO else gpu.unasked(self.problem) | search

    def _usual_search(self, own: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        usual, own = super()._usual_search(own)
        if own.get("search") and can_run(usual, self.problem):
            return usual, own
        return gpu.usual_search(self.problem, self._effort), {} if own.get("search") else own

    def _suggested(self, effort: Effort) -> Defaults:
        return gpu.defaults(self.problem, effort, self._on_gpu, self._kind == AUTO)

    def of_search(self, kind: str, keys: dict[str, Any], population: int | None) -> Defaults:
        return gpu.with_width(super().of_search(kind, keys, population), self._effort, kind)

    def keys(self) -> dict[str, Any]:
        # News would take too long to go round a ring of many islands.
        mixed = {"migration": {"topology": "random"}} if self._effort.many_islands else {}
        return layered(mixed, super().keys())


def _length(initial: Any) -> int:
    """An earlier run, which is no list, gives only as many as there is room for."""
    rows = getattr(initial, "ndim", 0)
    return len(initial) if isinstance(initial, list | tuple) or rows else 0


def _usual(problem: Problem) -> str:
    """The problem's own operators ask for the search that uses them."""
    if problem.several:
        return FOR_FRONTS[0]
    return "ga" if problem.crossover or problem.mutation else auto.usual_search(problem)


def _implied(section: dict[str, Any], problem: Problem, usual: str) -> Any:
    """Return the type that a `search` section names, or else the first that has all its keys."""
    variants = section.get("per_island")
    variants = [v for v in variants if isinstance(v, dict)] if isinstance(variants, list) else []
    named = [part["type"] for part in (section, *variants) if "type" in part]
    if "type" in section or (named and len(named) == len(variants)):
        return named[0]
    parts = section, *(variant for variant in variants if "type" not in variant)
    keys = {key for part in parts for key in part} - {"per_island", "population"}
    # Where several have the keys, as with `width`, those that suit the genome come first.
    kinds = [usual, problem.genome.default_search, "ga", auto.only_search(problem), *SEARCHES]
    kinds = list(FOR_FRONTS) if problem.several else [k for k in kinds if k not in FOR_FRONTS]
    kinds = [kind for kind in kinds if kind != AUTO or not variants]
    known = (
        kind
        for kind in kinds
        if kind not in (AUTO, *SEARCHES) or keys <= settings_of(kind).model_fields.keys()
    )
    return next(known, problem.genome.default_search if usual == AUTO else usual)


def _overridden(defaults: Defaults, keys: dict[str, Any]) -> Defaults:
    flat, search = flattened(keys), layered(defaults.search, keys.get("search", {}))
    changes = {name: flat[key] for name, key in _KEYS.items() if key in flat}
    for name, end in ("shortest_epoch", "start"), ("longest_epoch", "end"):
        usual = flat.get("migration.every", getattr(defaults, name))
        changes[name] = flat.get(f"migration.every.{end}", usual)
    return defaults.but(**changes, search=search)


def _as_keys(defaults: Defaults) -> dict[str, Any]:
    start, end = defaults.shortest_epoch, defaults.longest_epoch
    every = {"start": start, "end": end} if start != end else start
    keys: dict[str, Any] = {"search": defaults.search, "migration": {"every": every}}
    for name, key in _KEYS.items():
        section, _, last = key.rpartition(".")
        (keys.setdefault(section, {}) if section else keys)[last] = getattr(defaults, name)
    return keys
