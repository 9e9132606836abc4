"""One look at a run: what is asked of it, and the measures that its plots and findings share."""

import functools
import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gaisland import catalog
from gaisland.analysis.failures import Region, regions_of
from gaisland.analysis.landscape import Landscape
from gaisland.analysis.run import Run
from gaisland.analysis.timeline import CLOCKS, Timeline
from gaisland.config.messages import one_of
from gaisland.parameters import MOST
from islands.core.errors import InputError


@dataclass
class Study:
    """The fields after `run` are the options of `plot`. Each measure is worked out once."""

    run: Run
    epoch: int | None = None
    against: str | None = None
    within: float | None = None
    parameters: Iterable[str] | None = None
    objective: str | None = None

    def __post_init__(self) -> None:
        run, within = self.run, self.within
        if self.against is not None:
            one_of("against", self.against, CLOCKS)
        if within is not None:
            if not isinstance(within, numbers.Real) or not 0 <= within < math.inf:
                raise InputError(f"within: should be a number, 0 or more, not {within!r}")
            if run.objectives:
                raise InputError("within: needs one objective; with several, the front is studied")
        if self.objective is not None:
            if not run.objectives:
                raise InputError("objective: this run has only one")
            one_of("objective", self.objective, run.objectives.names)

    @functools.cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.run)

    @functools.cached_property
    def landscape(self) -> Landscape:
        return Landscape(self.run, self.within)

    @functools.cached_property
    def regions(self) -> list[Region]:
        return regions_of(self.landscape)

    @property
    def is_about_parameters(self) -> bool:
        """Whether findings and reports should speak of them without being asked."""
        return self.run.type == catalog.OWN and not self.why_no_parameters()

    def why_no_parameters(self) -> str:
        genome = self.run.manifest["genome"]
        if self.run.parameter_list:
            return ""
        if genome["size"] > MOST:
            return f"at most {MOST:,} parameters are studied, and this run has {genome['size']:,}"
        return (
            f"this run's {genome['type']} genome has no numbers or choices that vary on their own"
        )

    def why_no_constraints(self) -> str:
        run, result = self.run, self.run.result
        if result and result.get("constraints"):
            return ""
        if self.is_about_parameters:
            samples = self.landscape.samples
            if samples.inequalities.size or samples.equalities.size:
                return ""
        if result and "constraints" not in result:
            return "the version of gaisland that wrote this run kept no constraint's amount"
        if result and not run.objectives:
            return "this run's problem was given no constraints"
        return "no constraint's amount has been recorded for this run"

    def chosen(self, most: int, order: np.ndarray) -> np.ndarray:
        """Return the parameters that were asked for, or else the first few of `order`."""
        if self.parameters is None:
            return np.arange(len(order)) if len(order) <= most else order[:most]
        each = self.run.parameter_list.each
        groups: dict[str, list[int]] = {}
        for column, parameter in enumerate(each):
            for name in {parameter.field, parameter.name}:
                groups.setdefault(name, []).append(column)
        names = [self.parameters] if isinstance(self.parameters, str) else self.parameters
        if not isinstance(names, Iterable) or not (names := list(names)):
            raise InputError(f"parameters: should be a list of names, such as [{each[0].name!r}]")
        columns = [
            column for name in names for column in groups[one_of("parameters", name, groups)]
        ]
        return np.array(list(dict.fromkeys(columns)))
