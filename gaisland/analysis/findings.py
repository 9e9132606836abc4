"""Conclusions about the search, each with what to try where something could be better."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gaisland.analysis.run import Run
from gaisland.analysis.timeline import Timeline, beats, spread
from gaisland.analysis.wording import Finding, counted, percent
from gaisland.catalog import PROBLEMS
from gaisland.terminal import number

UNIFORM = 0.1  # Below this diversity, an island's members are near-copies.
ALIKE = 0.9  # Clones agree on this share of their genes.
LATE = 0.8  # A record after this share of the evaluations means that the run was still improving.
STALLED = 0.5  # A run with no record after this share had stalled.
SNAPSHOTS_COMPARED = 32

Result = dict[str, Any] | None


def findings_of(timeline: Timeline, result: Result) -> list[Finding]:
    if not len(timeline.records):
        return []
    if result and result.get("best_error") is not None:  # Its history holds only rough estimates.
        return []
    studies = [_progress, _searches]
    studies += [_diversity, _migration, _ancestry, _restarts] * timeline.run.has_folder
    found = [finding for study in studies for finding in study(timeline, result)]
    if result and result["solved"]:  # It did what was asked, so advice is for the next run.
        return [f._replace(advice=f.advice and f"if other runs stall, {f.advice}") for f in found]
    return found


def _met_target(timeline: Timeline) -> bool:
    run, last = timeline.run, timeline.records.iloc[-1]
    target = run.settings.get("stop.target")
    return isinstance(target, int | float) and last.violation == 0 >= run.sign * (
        last.best - target
    )


def _progress(timeline: Timeline, result: Result) -> Iterator[Finding]:
    last = (
        next(timeline.records.tail(1).itertuples()) if _met_target(timeline) else timeline.last_gain
    )
    spent = timeline.clock("evaluations")
    share = spent[timeline.epochs.searchsorted(last.epoch)] / max(1, spent[-1])
    best, when = number(last.best), f"in epoch {last.epoch:,} of {timeline.epochs[-1]:,}"
    again = "resume" if timeline.run.has_folder else "run again"
    if timeline.epochs[-1] == 0:
        when = "in the first population"
    if last.violation > 0:
        fact = f"Nothing is feasible; the least violation, {number(last.violation)}, came {when}"
        advice = "allow more time" if share > LATE else "check the constraint, or add a repair"
        yield Finding("progress", fact, advice)
    elif _met_target(timeline):
        fact = f"Island {last.island} reached {best}, which meets the target, {when}"
        if result and result["solved"] is False:
            more = f"{again} with a larger budget, if more exist"
            found = counted(len(timeline.run.solutions), "distinct solution")
            yield Finding("progress", f"{fact}, but the run found only {found}", more)
        else:
            yield Finding("progress", fact)
    elif timeline.epochs[-1] == 0:
        yield Finding("progress", f"The best of the first population is {best}")
    elif share > LATE:
        fact = f"The search was still improving, and reached {best} {when}"
        late = timeline.epochs[spent > LATE * spent[-1]][0]
        for earlier in timeline.records.query(f"epoch < {late} and violation == 0").best.tail(1):
            gain = number(float(f"{abs(earlier - last.best):.3g}"))
            fact += f"; the last {percent(1 - LATE)} of the evaluations gained {gain}"
        advice = f"for more, {again} with a larger budget"
        yield Finding("progress", fact, advice if result else "")
    else:
        fact = f"The best, {best}, came {when}; {percent(1 - share)} of the evaluations came later"
        advice = ""
        if share < STALLED:
            change = "a larger population" if len(timeline.restarts) else "restarts (restart.after)"
            change = "a larger budget" if _walks(timeline) else change
            advice = f"stop sooner or, if better exists, try {change}"
        yield Finding("progress", fact, advice)


def _searches(timeline: Timeline, result: Result) -> Iterator[Finding]:
    if len(timeline.searches) < 2:
        return
    winner, *others = timeline.searches.itertuples()
    fact = f"The best was found by {winner.search}, with {percent(winner.share)} of the evaluations"
    for other in others:
        found = "never led"
        if other.records:
            best = "nothing feasible" if other.violation else number(other.best)
            found = f"last led in epoch {int(other.epoch):,}, with {best}"
        fact += f"; {other.search} had {percent(other.share)} and {found}"
    yield Finding("searches", fact)


def _walks(timeline: Timeline) -> bool:
    """Whether the members only show where the searches have been, and are not bred from."""
    unbred = {"annealing", "memetic", "mixing", "relay", "cmaes", "sqp"}
    return set(timeline.searches.search) <= unbred


def _diversity(timeline: Timeline, result: Result) -> Iterator[Finding]:
    run, diversity, last = timeline.run, timeline.grid("diversity"), timeline.epochs[-1]
    if last == 0 or _walks(timeline):
        return
    uniform = diversity.max(1) < UNIFORM
    clones = _first_clones(run, timeline.epochs[uniform]) if run.islands > 1 else None
    if clones is not None and timeline.migrants.eval("accepted and epoch <= @clones").any():
        # A search that restarts without being told to works in rounds, each meant to converge.
        in_rounds = len(timeline.restarts) and not run.settings.get("restart.after")
        advice = "" if in_rounds else "migrate less often (migration.every)"
        yield _collapse(timeline, clones, f"All islands were clones by epoch {clones:,}", advice)
    elif clones is not None:
        fact = f"Without migrants, all islands came to the same genome by epoch {clones:,}"
        yield Finding("diversity", fact)
    elif uniform[-1] and (since := _start_of_last_streak(timeline, uniform)) < LATE * last:
        fact = f"Since epoch {since:,}, each island has held little but copies of its own best"
        yield _collapse(timeline, since, fact, "try a larger population or more mutation")
    elif len(now := diversity[-1][~np.isnan(diversity[-1])]):
        extent = " to ".join(dict.fromkeys([f"{now.min():.2f}", f"{now.max():.2f}"]))
        fact = f"Diversity in the last epoch is {extent}, where 0 is clones and 1 is random"
        yield Finding("diversity", fact)


def _collapse(timeline: Timeline, since: int, fact: str, advice: str) -> Finding:
    """Lost diversity is a fault only if progress ended with it."""
    improved = timeline.last_gain.epoch
    if improved > (since + timeline.epochs[-1]) / 2:
        return Finding("diversity", f"{fact}, yet the search improved until epoch {improved:,}")
    return Finding("diversity", fact, advice)


def _start_of_last_streak(timeline: Timeline, holds: np.ndarray) -> int:
    return int(timeline.epochs[len(holds) - holds[::-1].cumprod().sum()])


def _first_clones(run: Run, uniform_epochs: np.ndarray) -> int | None:
    """Return the first of these epochs with a snapshot in which the islands' bests are alike."""
    snapshots = run.snapshots if len(uniform_epochs) else []
    epochs = np.intersect1d(uniform_epochs, snapshots)
    if not len(epochs):
        return None
    first = np.stack(run.populations(snapshots[0], columns=["genome"]).genome)
    tolerance = 0.01 * np.ptp(first, axis=0) if first.dtype.kind == "f" else 0
    for epoch in epochs[spread(len(epochs), SNAPSHOTS_COMPARED, logarithmic=True)].tolist():
        leaders = run.leaders([epoch])
        if leaders.empty:  # The run has just resumed from before it.
            break
        genomes = np.stack(leaders.genome).astype(float)
        alike = (np.abs(genomes - genomes[0]) <= tolerance).mean(1).min() >= ALIKE
        if alike or (PROBLEMS[run.type].symmetric and leaders.fitness.nunique() == 1):
            return epoch
    return None


def _migration(timeline: Timeline, result: Result) -> Iterator[Finding]:
    migrants = timeline.migrants
    if not len(migrants):
        if timeline.run.islands > 1 and timeline.epochs[-1] > 0:
            yield Finding("migration", "No migrants travelled, so each island searched alone")
        return
    total, helped = counted(len(migrants), "recorded migrant"), migrants.helped.sum()
    accepted = f"Of {total}, {percent(migrants.accepted.mean())} were accepted"
    if not migrants.accepted.any():
        fact = f"None of {total} was accepted; they were copies, too weak, or turned away"
        yield Finding("migration", fact)
    elif not helped:
        yield Finding("migration", f"{accepted}, but none was better than its new island's best")
    else:
        last = migrants.epoch[migrants.helped == 1].max()
        fact = f"{accepted}, and {helped:,.0f} beat their new island's best"
        yield Finding("migration", f"{fact}, the last in epoch {last:,}")


def _ancestry(timeline: Timeline, result: Result) -> Iterator[Finding]:
    origins = timeline.run.populations(-1, columns=["origin"]).origin
    if len(origins) and timeline.migrants.accepted.any() and not _walks(timeline):
        shares = origins.value_counts(normalize=True)
        survivors = f"Lines from {len(shares):,} of {timeline.run.islands:,} islands survive"
        leader = f"{percent(shares.iloc[0])} of the last snapshot descends from island"
        fact = (
            f"{survivors}; {leader}" if len(shares) > 1 else "All that is left descends from island"
        )
        yield Finding("ancestry", f"{fact} {shares.index[0]}")


def _restarts(timeline: Timeline, result: Result) -> Iterator[Finding]:
    restarts = timeline.restarts
    if not len(restarts) or (_walks(timeline) and not timeline.run.settings.get("restart.after")):
        return
    better, unaided = _recoveries(timeline)
    count = f"{better:,}" if better else "none"
    fact = f"Of {counted(len(restarts), 'restart')}, {count} led the island past its old best"
    if better and timeline.migrants.accepted.any():
        fact += f" ({unaided:,} before any migrant came)"
    last = timeline.last_gain
    earlier = restarts[restarts.epoch <= last.epoch]
    own = earlier.epoch[earlier.island == last.island]
    if len(own):
        came = f"on island {last.island}, after its restart in epoch {own.max():,}"
    else:
        came = "on an island that had not restarted" if len(earlier) else "before any restart"
    wasted = not better and timeline.run.settings.get("restart.after") and not _met_target(timeline)
    advice = "if better exists, raise restart.after or restart.shelter" if wasted else ""
    yield Finding("restarts", f"{fact}; the run's best came {came}", advice)


def _recoveries(timeline: Timeline) -> tuple[int, int]:
    """Count restarts after which the island beat what it gave up: in all, and with no migrant."""
    arrivals = dict(iter(timeline.migrants.query("accepted").groupby("target").epoch))
    better = unaided = 0
    for island, restarts in timeline.restarts.groupby("island"):
        starts = restarts.epoch.to_numpy()
        # This is the restart that each epoch follows.
        life = starts.searchsorted(timeline.epochs, "right") - 1
        given_up = restarts.violation.to_numpy(), timeline.run.sign * restarts.best.to_numpy()
        now = timeline.violation[:, island], timeline.cost[:, island]
        ahead = (life >= 0) & beats(*now, *(score[life] for score in given_up))
        aid = np.append(arrivals.get(island, []), np.inf)
        alone = timeline.epochs < aid[aid.searchsorted(starts)][life]
        better += len(np.unique(life[ahead]))
        unaided += len(np.unique(life[ahead & alone]))
    return better, unaided
