"""The searches that an island can run."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from islands.searches.base import Search

SEARCHES = {
    "ga": "islands.searches.ga:Genetic",
    "de": "islands.searches.de:DifferentialEvolution",
    "eax": "islands.searches.eax:EdgeAssembly",
}


def search_named(name: str) -> "type[Search]":
    return pkgutil.resolve_name(SEARCHES[name])
