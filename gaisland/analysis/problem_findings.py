"""Conclusions about the user's problem: its parameters, its constraints and its failures."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gaisland.analysis.landscape import DETERMINED, LOOSE, PARTLY, UNCLEAR, Landscape
from gaisland.analysis.study import Study
from gaisland.analysis.timeline import ROUNDING
from gaisland.analysis.wording import Finding, counted, listed, percent
from gaisland.parameters import CHOICE, SHARE
from gaisland.terminal import number


def findings_of(study: Study, result: dict[str, Any] | None) -> Iterator[Finding]:
    if study.is_about_parameters and study.landscape.feasible:
        yield from _better(study.landscape)
        yield from _bounds(study.landscape)
        yield from _spread(study.landscape)
        yield from _correlations(study.landscape)
    yield from _constraints((result or {}).get("constraints", []))
    yield from _failures(study, result)


def near_best(landscape: Landscape) -> str:
    """Say which solutions count as nearly the best."""
    if landscape.run.objectives:
        return f"{counted(len(landscape.near), 'point')} of the front"
    return f"{counted(len(landscape.near), 'solution')} within {landscape.margin:.2g} of the best"


def extent(landscape: Landscape, column: int) -> str:
    """Return a parameter's near-best values, with enough digits to tell the two ends apart."""
    parameter = landscape.parameters[column]
    if parameter.kind == CHOICE:
        values = np.unique(landscape.near[:, column])
        return " or ".join([*map(parameter.text, values[:4]), *["others"] * (len(values) > 4)])
    least, greatest = landscape.ranges[:, column]
    size = max(abs(least), abs(greatest))
    digits = int(np.clip(np.log10(size / (greatest - least)) + 2, 3, 8)) if least < greatest else 4
    return " to ".join(dict.fromkeys(parameter.text(end, digits) for end in (least, greatest)))


def _better(landscape: Landscape) -> Iterator[Finding]:
    if landscape.samples.surveyed and not (landscape.noisy or landscape.run.objectives):
        best = landscape.best_costs[0]
        found = landscape.samples.costs[landscape.is_near, 0].min(initial=best)
        if found < best - landscape.margin - ROUNDING * abs(best):
            fitness = number(landscape.run.sign * found)
            fact = f"A sample that was taken after the run reached {fitness}, and beats its best"
            yield Finding("progress", fact, "a larger budget may gain more")


def _bounds(landscape: Landscape) -> Iterator[Finding]:
    parameters = landscape.parameters
    for side, word, bounds in (-1, "lower", parameters.low), (1, "upper", parameters.high):
        columns = np.flatnonzero(landscape.bound == side)
        if not len(columns):
            continue
        if len(columns) == 1:
            only = parameters[columns[0]]
            fact = f"{only.name} is at its {word} bound, {only.text(bounds[columns[0]], 10)}"
        else:
            names = [f"{parameters[c].name} ({parameters[c].text(bounds[c], 10)})" for c in columns]
            fact = f"{listed(names)} are at their {word} bounds"
        advice = f"if {'it' if len(columns) == 1 else 'they'} can be widened, that may gain more"
        yield Finding("bounds", fact, advice * bool((landscape.kinds[columns] != SHARE).any()))


def _spread(landscape: Landscape) -> Iterator[Finding]:
    def of(verdict: str, order: np.ndarray) -> list[str]:
        columns = order[landscape.verdicts[order] == verdict]
        return [f"{landscape.parameters[c].name} ({extent(landscape, c)})" for c in columns]

    narrowest, among = np.argsort(landscape.widths, kind="stable"), near_best(landscape)
    facts = []
    for verdict, order in (DETERMINED, narrowest), (PARTLY, narrowest), (LOOSE, narrowest[::-1]):
        if names := of(verdict, order):
            facts.append(f"{listed(names)} {'is' if len(names) == 1 else 'are'} {verdict}")
    surveyed = landscape.samples.surveyed or landscape.run.objectives
    if DETERMINED in landscape.verdicts and not surveyed:
        facts.append("a search that converges can miss other values that do as well")
    if facts:
        yield Finding("parameters", f"Among the {among}, {'; '.join(facts)}")
    if names := landscape.parameters.column("name")[landscape.verdicts == UNCLEAR].tolist():
        fact = f"The run's samples cannot show how well {listed(names)}"
        yield Finding("parameters", f"{fact} {'is' if len(names) == 1 else 'are'} determined")


def _correlations(landscape: Landscape) -> Iterator[Finding]:
    if landscape.pairs and not landscape.run.objectives:
        names = landscape.parameters.column("name")
        pairs = [f"{names[a]} with {names[b]} ({value:+.2f})" for a, b, value in landscape.pairs]
        fact = f"Near the best, some parameters vary together: {listed(pairs)}"
        yield Finding("correlations", fact)


def _constraints(constraints: list[dict[str, Any]]) -> Iterator[Finding]:
    if broken := [each["name"] for each in constraints if not each["met"]]:
        yield Finding("constraints", f"The best solution breaks {listed(broken)}")
        return
    inequalities = [each for each in constraints if each["name"].startswith("constraint")]
    if binding := [each["name"] for each in inequalities if each["binds"]]:
        one = len(binding) == 1
        fact = f"At the best solution, {listed(binding)} {'has' if one else 'have'} no slack"
        yield Finding("constraints", fact, f"easing {'it' if one else 'them'} may gain more")
    elif inequalities:
        yield Finding("constraints", "Every inequality has slack at the best solution")


def _failures(study: Study, result: dict[str, Any] | None) -> Iterator[Finding]:
    samples = study.landscape.samples if study.is_about_parameters else None
    kept = int(samples.failed.sum()) if samples else 0
    if result and result["nan_evaluations"]:
        failed, total = result["nan_evaluations"], counted(result["evaluations"], "evaluation")
    elif samples and kept:
        failed, total = kept, counted(len(samples.failed), samples.noun)
    else:
        return
    fact = f"{failed:,} of {total} failed or gave NaN"
    places = [
        f"where {' and '.join(limit.words(study.landscape) for limit in region.limits)}, "
        f"{percent(region.failed / region.total)} did"
        for region in (study.regions if kept else [])
    ]
    if places:
        advice = "narrow the bounds, or mend the fitness there"
        yield Finding("failures", "; ".join([fact, *places]), advice)
    elif kept:
        yield Finding("failures", f"{fact}, with no clear pattern in the parameters")
    else:
        yield Finding("failures", fact)
