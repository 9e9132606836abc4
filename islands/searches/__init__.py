"""The searches that an island can run."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from islands.searches.base import Search, SearchSettings

AUTO = "auto"  # It is no search itself, but a choice among those below.
SEARCHES = {
    "ga": "islands.searches.ga:Genetic",
    "de": "islands.searches.de:DifferentialEvolution",
    "pareto": "islands.searches.pareto:Pareto",
    "nsga2": "islands.searches.nsga2:Nsga2",
    "eax": "islands.searches.eax:EdgeAssembly",
    "annealing": "islands.searches.annealing:Annealing",
    "memetic": "islands.searches.memetic:Memetic",
    "mixing": "islands.searches.mixing:Mixing",
    "surrogate": "islands.searches.surrogate:Surrogate",
    "averaging": "islands.searches.averaging:Averaging",
    "relay": "islands.searches.relay:Relay",
    "cmaes": "islands.searches.relay:CovarianceAdaptation",
    "sqp": "islands.searches.relay:QuadraticProgramming",
}
# These are for several objectives, and the first is the usual one.
FOR_FRONTS = ("pareto", "nsga2")


def search_named(name: str) -> "type[Search]":
    return pkgutil.resolve_name(SEARCHES[name])


def settings_of(name: str) -> "type[SearchSettings]":
    """Return the model of a `search` section of this type."""
    if name == AUTO:
        return pkgutil.resolve_name("islands.searches.auto:AutoSettings")
    return search_named(name).Settings
