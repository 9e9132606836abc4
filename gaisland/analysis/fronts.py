"""What the commands say about a run with several objectives, and take from its front."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gaisland import front_text
from gaisland.analysis import findings
from gaisland.analysis.run import Run, Source, load
from gaisland.analysis.timeline import Timeline
from gaisland.analysis.wording import Finding, percent
from gaisland.folder import writing_to
from gaisland.front import Front
from islands.core.errors import InputError
from islands.pareto import indicators
from migration.store import files

GROWING = 1e-3  # A front still grows if a run's second half gained this share of its hypervolume.


def chosen(run: Source, knee: bool, weights: str | None, points: int | None) -> Front:
    """Return the rows that the options of `gaisland front` ask for."""
    front = load(run).front
    if knee + (weights is not None) + (points is not None) > 1:
        raise InputError("give only one of --knee, --weights and --points")
    if knee or weights is not None:
        return front.loc[
            [(front.by_weights(_read(weights)) if weights is not None else front.knee()).name]
        ]
    return front if points is None else front.thinned(points)


def _read(weights: str) -> dict[str, float]:
    pairs = [part.rpartition("=") for part in weights.split(",")]
    try:
        return {name.strip(): float(weight) for name, _, weight in pairs}
    except ValueError:
        raise InputError(f"weights: should be like cost=2,weight=1, not {weights!r}") from None


def save(front: Front, file: Path) -> Path:
    if os.path.lexists(file):
        raise InputError(f"{file} already exists and is never overwritten; choose another name")
    with writing_to(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        files.write_bytes(file, front.to_csv(lineterminator="\n").encode())
    return file


def outcome_so_far(run: Run) -> dict[str, Any]:
    """Return the keys of result.json that the last saved front gives."""
    assert run.objectives
    if not len(costs := run.front.costs()):
        return {}
    reference, knee = indicators.reference_for(costs), run.best()
    volume = indicators.hypervolume(costs, reference)
    figures = front_text.figures_of(run.objectives, costs, reference, volume)
    return {"front": figures, "best": knee.fitness, "solution": knee.solution}


def findings_of(timeline: Timeline, result: findings.Result) -> list[Finding]:
    if not timeline.run.front_snapshots:
        return findings.findings_of(timeline, result)
    front = timeline.run.front
    return [*_growth(timeline, front), *_makeup(timeline.run, front), *_sameness(timeline, front)]


def _growth(timeline: Timeline, front: Front) -> Iterator[Finding]:
    run, spent = timeline.run, timeline.clock("evaluations")
    early = np.intersect1d(timeline.epochs[2 * spent <= spent[-1]], run.front_snapshots)
    if not len(early):
        return
    reference = indicators.reference_for(front.costs())
    then, now = (
        indicators.hypervolume(table.costs(), reference)
        for table in (run.front_at(int(early[-1])), front)
    )
    when = f"After {spent[timeline.epochs.searchsorted(early[-1])]:,} of {spent[-1]:,} evaluations"
    fact = f"{when}, the front had {min(1, then / now):.2%} of its present hypervolume"
    yield Finding("progress", fact, "a larger budget may gain more" * (then < now * (1 - GROWING)))


def _makeup(run: Run, front: Front) -> Iterator[Finding]:
    if len(front) == 1:
        yield Finding("front", "One solution is the best found in every objective")
    elif len(front) == run.settings.get("search.archive"):
        fact = f"The front was thinned to {len(front):,} points"
        yield Finding("front", fact, "to keep more, raise search.archive")
    if run.islands > 1:
        shares = front.island.value_counts(normalize=True)
        fact = f"{len(shares):,} of {run.islands:,} islands found points of the front"
        yield Finding("front", f"{fact}; island {shares.index[0]} found {percent(shares.iloc[0])}")


def _sameness(timeline: Timeline, front: Front) -> Iterator[Finding]:
    diversity = timeline.grid("diversity")[-1].max()
    if len(front) > 1 and diversity < findings.UNIFORM:
        fact = (
            f"The members are much alike (diversity {diversity:.2f}, where 1 is random), "
            "so the front may hold only variants of one solution"
        )
        yield Finding("diversity", fact, "compare it with the front from another seed")
