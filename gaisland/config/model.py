"""A config with every default filled in."""

import math
from typing import Annotated, Any, NamedTuple

import psutil
from pydantic import Field

from gaisland.config.defaults import Defaulting, GpuDefaulting
from gaisland.config.messages import one_of, prefixed, validated
from islands.compiling.source import is_built_in
from islands.core.errors import InputError
from islands.core.settings import Count, Settings, layered
from islands.gpu.support import require_scorable, require_searches
from islands.island import Blueprint, SearchSpec
from islands.problem import Problem
from islands.searches import AUTO, SEARCHES, search_named, settings_of
from islands.searches.base import SearchSettings
from migration.evaluation.settings import Evaluation
from migration.executors.settings import ExecutorSettings
from migration.policies.settings import MAX_FULLY_CONNECTED, Policy

Population = Annotated[Count, Field(le=10_000_000)]


class _Size(Settings):
    population: Population | None


class Config(ExecutorSettings, Policy):
    problem: dict[str, Any] | None = None  # It is None for a Problem made in Python.
    population: Population | None = None
    initial: Any = None
    compile: bool | None = None
    use_gpu: bool = False
    evaluation: Evaluation = Field(default_factory=Evaluation)


class Resolved(NamedTuple):
    config: Config
    blueprint: Blueprint

    @property
    def room(self) -> int:
        """How many individuals the run can be given to start with."""
        return self.config.islands * self.blueprint.population

    def as_dict(self) -> dict[str, Any]:
        """Return the config as it is recorded: running it again repeats the run."""
        config = self.config.model_dump(mode="json", exclude={"initial"})
        first = ["problem", "islands", "population", "seed", "search"]
        return dict.fromkeys(first) | config


def check(given: dict[str, Any]) -> Config:
    """Check all that can be checked without the problem."""
    given = _without_blanks(given)
    stop = {"target": 0} | given["stop"] if isinstance(given.get("stop"), dict) else None
    return validated(
        Config, layered({"islands": 1, "seed": 0}, given, {"stop": stop} if stop else {})
    )


def resolve(given: dict[str, Any], problem: Problem, cpus: int, compiled: bool) -> Resolved:
    """Fill in what the user left out, and check the whole against the problem."""
    given = _without_blanks(given)
    if problem.several:
        given = _for_front(given, problem)
    if (chosen := check(given)).use_gpu:
        require_scorable(problem, chosen.evaluation.isolated)
    defaulting = GpuDefaulting if chosen.use_gpu else Defaulting
    defaults = defaulting(chosen, given, problem, cpus, compiled)
    config = validated(Config, layered(defaults.keys(), given))
    if config.evaluation.parallel is None:
        evaluation = config.evaluation.model_copy(update={"parallel": defaults.parallel})
        config = config.model_copy(update={"evaluation": evaluation})
    assert config.population is not None
    search, specs = _searches(config.search, config.population, defaults)
    _check_sizes(config, problem, specs)
    isolated, target = config.migration.topology == "none", config.stop.target
    largest = max(spec.population for spec in specs)
    blueprint = Blueprint(
        problem,
        tuple(specs),
        migrants=0 if isolated else min(config.migration.migrants, largest),
        seed=config.seed,
        target=math.nan if target is None else problem.sign * target,
        gpu=config.use_gpu,
        uncompiled=not compiled and not is_built_in(problem.fitness),
    )
    if config.use_gpu:
        require_searches(blueprint, search["type"])
    return Resolved(config.model_copy(update={"search": search}), blueprint)


def _for_front(given: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """Refuse what needs a single objective. `auto` is the usual search for several."""
    chosen = check(given)
    if chosen.use_gpu:
        raise InputError("use_gpu: the GPU takes one objective; leave it out")
    if problem.target is not None or (given.get("stop") or {}).get("target") is not None:
        raise InputError(
            "stop.target: has no meaning for several objectives; give a budget instead"
        )
    search = {key: value for key, value in chosen.search.items() if (key, value) != ("type", AUTO)}
    return given | {"search": search}


def _without_blanks(given: dict[str, Any]) -> dict[str, Any]:
    """At the top level null means the default, except where it could as well mean off."""
    for key, off in ("restart", "{after: null}"), ("migration", "{topology: none}"):
        if key in given and given[key] in (None, False):
            raise InputError(f"{key}: remove it for the default, or turn it off with {key}: {off}")
    known = Config.model_fields
    return {key: value for key, value in given.items() if value is not None or key not in known}


def _searches(
    section: dict[str, Any], population: int, defaults: Defaulting
) -> tuple[dict[str, Any], list[SearchSpec]]:
    """Return the `search` section as it is recorded, and what is dealt round the islands."""
    common = dict(section)
    variants = common.pop("per_island", None) or []
    if not isinstance(variants, list) or not all(isinstance(v, dict) for v in variants):
        raise InputError(
            "search.per_island: should be a list of search keys, "
            "such as [{type: ga, tournament: 2}, {type: de, population: 20}]"
        )
    settings = _settings("search", common, defaults.problem, population)
    specs, recorded = [], []
    for number, variant in enumerate(variants):
        where, keys = f"search.per_island[{number}]", dict(variant)
        size = validated(_Size, {"population": keys.pop("population", None)}, where).population
        if "type" in keys or common["type"] == AUTO:
            kind = one_of(f"{where}.type", keys.get("type"), SEARCHES)
            suited = defaults.of_search(kind, keys, size)
            size, keys = size or suited.population, layered(suited.search, keys)
        else:
            keys = layered(common, keys)
        spec = SearchSpec(
            _settings(where, keys, defaults.problem, size or population), size or population
        )
        specs.append(spec)
        # A search of its own is recorded whole, since its defaults follow a budget that may grow.
        whole = spec.settings.model_dump(mode="json") | {"population": spec.population}
        recorded.append(whole if "type" in variant else variant)
    search = settings.model_dump(mode="json") | ({"per_island": recorded} if recorded else {})
    return search, specs or [SearchSpec(settings, population)]


def _settings(
    where: str, keys: dict[str, Any], problem: Problem, population: int
) -> SearchSettings:
    model = settings_of(keys["type"])
    settings = validated(model, keys, where)
    with prefixed(where, keys=model.model_fields):
        settings.check(problem, population)
    return settings


def _check_sizes(config: Config, problem: Problem, specs: list[SearchSpec]) -> None:
    for settings, size in specs:
        if size < (least := search_named(settings.type).smallest_population):
            raise InputError(f"population: should be at least {least} (got {size})")
    population = max(spec.population for spec in specs)
    if config.migration.topology == "full" and config.islands > MAX_FULLY_CONNECTED:
        raise InputError(
            f"migration.topology: full allows {MAX_FULLY_CONNECTED} islands; use random"
        )
    genome_bytes = problem.genome.size * problem.genome.dtype.itemsize
    # Members and children, again for a checkpoint, and once more for working ahead.
    copies = 6 if config.migration.late else 4
    needed = copies * config.islands * population * (genome_bytes + 40)
    memory = psutil.virtual_memory().total
    if needed > memory:
        raise InputError(
            f"population: {config.islands} islands of {population:,} genomes of "
            f"{problem.genome.size:,} genes need {needed / 1e9:,.0f} GB, and this machine has "
            f"{memory / 1e9:.0f}; make them fewer or smaller"
        )
