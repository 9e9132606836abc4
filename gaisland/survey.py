"""A look round the best solution of a compiled run, for its plots and findings.

A compiled run keeps no trials, and its snapshots hold little but near-copies of the best. Compiled
calls are cheap and have no side effects, so a few more are made once the run is over. Some are
spread over the bounds, and some move one parameter alone. The others come from walkers that start
at the best solution and stay among those that are nearly as good. They step along their own
differences, and so follow a valley, as in the DE-MC of ter Braak (2006). The survey is outside the
budget, and changes nothing in the result.
"""

import io
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gaisland import catalog
from gaisland.parameters import CHOICE, SHARE, WHOLE, Parameters, bounds_of
from islands.core.population import Individuals
from islands.core.scores import COST, VIOLATION
from islands.evaluation import amounts

if TYPE_CHECKING:
    from gaisland.results import Result

LEAST_CALLS, MOST_CALLS, MOST_GENES = 200, 16_000, 2_000_000
# Its calls may take this share of the run's time, or these seconds if that is more.
SHARE_OF_RUN, SECONDS = 0.03, 0.02
SPREAD, MOST_SPREAD = 0.2, 1000  # These are its calls that are spread over the bounds.
SLICE_STEPS, HALVINGS = 20, 8
SHORTEST = 1e-4  # A step's length is a share of the way across the bounds.
ROUNDS, LEAST_WALKERS = 200, 12
KEPT, KEPT_GENES = 5000, 300_000  # Of a longer walk than this, an even share is kept.
NEAR, NEGLIGIBLE = 0.01, 1e-6  # These are the shares in `usual_margin`.


class Survey(NamedTuple):
    genes: np.ndarray
    scores: np.ndarray  # A row holds the violation, and then each cost.
    inequalities: np.ndarray  # It has a column for each constraint.
    equalities: np.ndarray
    spread: np.ndarray  # It is true for the rows that are spread over the bounds.

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        np.savez(stream, allow_pickle=False, **self._asdict())
        return stream.getvalue()


def usual_margin(best: float, random_costs: np.ndarray) -> float:
    """Return how much worse than the best cost a solution may be, and still be nearly as good.

    That is a small share of the best itself, unless it is next to zero or has a large offset. The
    way from the best to a random solution shows both.
    """
    gaps = np.abs(random_costs[np.isfinite(random_costs)] - best)
    gap = float(np.median(gaps[gaps > 0])) if gaps.any() else 0.0
    return float(np.clip(NEAR * abs(best), NEGLIGIBLE * gap, NEAR * gap))


def survey_of(result: "Result") -> Survey | None:
    """Return None where the run has trials, or where further calls would be unsafe or slow."""
    problem = result.problem
    if (
        len(result._trials)
        or result._genes is None
        or result.stopped_by in ("error", "interrupted", None)
        or catalog.type_of(problem) != catalog.OWN
        # The user's own operators may keep to rules that the fitness relies on.
        or any((problem.repair, problem.crossover, problem.mutation, problem.batch))
        or problem.compile is False
        or getattr(result._config, "use_gpu", False)  # Its time says nothing of a call on a CPU.
    ):
        return None
    parameters = Parameters.of(problem.genome.describe(), bounds_of(problem.genome))
    # This overrates a call, since the workers also searched and waited.
    call_seconds = max(result.search_seconds, 1e-9) * result.workers / result.evaluations
    affordable = max(SHARE_OF_RUN * result.search_seconds, SECONDS) / call_seconds
    calls = int(min(MOST_CALLS, affordable, MOST_GENES / problem.genome.size))
    if not parameters or calls < LEAST_CALLS:
        return None
    with np.errstate(all="ignore"):
        return _Surveyor(result, parameters).survey(calls)


class _Surveyor:
    def __init__(self, result: "Result", parameters: Parameters) -> None:
        from islands.compiling.compiler import Compiler
        from islands.evaluation.scorer import Scorer

        self._result, self._parameters = result, parameters
        self._scorer = Scorer(result.problem, Compiler())
        self._rng = np.random.default_rng(result.seed)
        self._genes, kinds = parameters.column("gene"), parameters.column("kind")
        self._whole, self._choice = np.isin(kinds, (WHOLE, CHOICE)), kinds == CHOICE
        fields = parameters.column("field")
        self._shares = [self._genes[fields == field] for field in set(fields[kinds == SHARE])]
        self._room = min(KEPT, KEPT_GENES // result.problem.genome.size)
        self._kept: list[tuple[np.ndarray, np.ndarray]] = []

    def survey(self, calls: int) -> Survey | None:
        result, spread = self._result, min(MOST_SPREAD, int(SPREAD * calls))
        best = np.asarray(result._genes)[None]
        if not self._scorer.is_all_compiled or not self._is_as_it_was(best):
            return None
        places = self._rng.random((spread, len(self._parameters)))
        random = self._keep(self._moved(best.repeat(spread, axis=0), places))
        if result._frontier and len(front := result._frontier.points.genomes):
            self._keep(front[:: 1 + len(front) // calls])  # This gives their constraints' amounts.
        elif result.feasible:
            cost, repeats = result.problem.sign * result.best, best.repeat(LEAST_WALKERS, axis=0)
            noise = np.nan_to_num(np.std(self._keep(repeats)[:, COST] - cost))
            limit = cost + max(usual_margin(cost, random[:, COST]), noise)
            sliced = self._slice(best, limit, calls // 2)
            self._walk(best, limit, calls - spread - sliced - len(repeats))
        genes, scores = map(np.concatenate, zip(*self._kept, strict=True))
        first, is_spread = result.problem.first_amount, np.arange(len(genes)) < spread
        return Survey(genes, scores[:, :first], *amounts.split(scores, first), is_spread)

    def _is_as_it_was(self, best: np.ndarray) -> bool:
        """A result may be plotted long after its run, when the problem's data has been edited."""
        result, cost = self._result, self._score(best)[0, COST]
        fitness = next(iter(result.best.values())) if result.problem.several else result.best
        return result.best_error is not None or np.isclose(result.problem.sign * cost, fitness)

    def _slice(self, best: np.ndarray, limit: float, most: int) -> int:
        """Move each parameter alone, both ways, in up to `most` calls. Return their number."""
        count = len(self._parameters)
        if 2 * count * (HALVINGS + 3) > most:
            return 0
        start = self._parameters.places(best[:, self._genes])
        columns, signs = np.tile(np.arange(count), 2), np.repeat([-1, 1], count)

        def at(lengths: np.ndarray | float) -> np.ndarray:
            places = start.repeat(2 * count, axis=0)
            places[np.arange(2 * count), columns] += signs * lengths
            return self._moved(best.repeat(2 * count, axis=0), places)

        # Bisection, on a log scale, finds the length at which each is no longer nearly as good.
        inside, outside = np.full(2 * count, SHORTEST), np.full(2 * count, 1.1)
        for _ in range(HALVINGS):
            middle = np.sqrt(inside * outside)
            good = _within(self._score(at(middle)), limit)
            inside, outside = np.where(good, middle, inside), np.where(good, outside, middle)
        steps = np.clip(min(most, self._room // 2) // (2 * count) - HALVINGS - 2, 1, SLICE_STEPS)
        for lengths in inside, outside, *np.geomspace(1, 0.01, steps):
            self._keep(at(lengths))
        return 2 * count * (HALVINGS + 2 + steps)

    def _walk(self, best: np.ndarray, limit: float, calls: int) -> None:
        count = max(LEAST_WALKERS, calls // ROUNDS)
        walkers = best.repeat(count, axis=0)
        if self._result._members:  # Other islands may have ended elsewhere in the valley.
            genomes, scores, _ = Individuals.join(self._result._members)
            others = self._rng.permutation(genomes[_within(scores, limit)])[: count // 2]
            walkers[: len(others)] = others
        rounds, stride = calls // count, 1 + calls // self._room
        for turn in range(rounds):
            proposed = self._moved(walkers, self._steps_from(walkers))
            scores = self._score(proposed) if (rounds - 1 - turn) % stride else self._keep(proposed)
            taken = _within(scores, limit)
            walkers[taken] = proposed[taken]
            # Two walkers join the outermost, which a plain walk would be slow to pass.
            values = walkers[:, self._rng.choice(self._genes)]
            if self._result.best_error is None:  # Under noise, the outermost is the luckiest.
                walkers[self._rng.integers(count, size=2)] = walkers[
                    [values.argmin(), values.argmax()]
                ]

    def _steps_from(self, walkers: np.ndarray) -> np.ndarray:
        """Return new places. Some walkers change one parameter, and the rest follow two others."""
        rng, parameters = self._rng, self._parameters
        places, count = parameters.places(walkers[:, self._genes]), len(walkers)
        first, second = places[rng.integers(count, size=(2, count))]
        steps = 10 ** rng.uniform(-1.5, 0.3, (count, 1)) * (first - second)
        # A little noise lets them out of a line or a corner.
        lengths = np.abs(steps).max(axis=1, keepdims=True).clip(1e-3)
        steps += 10 ** rng.uniform(-4, 0, (count, 1)) * lengths * rng.normal(size=steps.shape)
        alone = np.flatnonzero(rng.random(count) < 0.25)
        changed = rng.integers(len(parameters), size=len(alone))
        # No step is too short to reach the next whole number.
        shortest = np.where(self._whole, 1 / (parameters.high - parameters.low), SHORTEST)[changed]
        steps[alone] = 0
        steps[alone, changed] = rng.choice([-1, 1], len(alone)) * shortest ** rng.random(len(alone))
        places += steps
        places[alone, changed] = np.where(
            self._choice[changed], rng.random(len(alone)), places[alone, changed]
        )
        return places

    def _moved(self, genomes: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Return valid copies of the genomes, with their parameters at these places."""
        values, moved = self._parameters.values(places), genomes.copy()
        values, before = np.where(self._whole, values.round(), values), genomes[:, self._genes]
        # A value that has not moved is spared the rounding errors of the way there and back.
        moved[:, self._genes] = np.where(places == self._parameters.places(before), before, values)
        for genes in self._shares:
            total = moved[:, genes].sum(axis=1, keepdims=True)
            moved[:, genes] = np.where(total > 0, moved[:, genes] / total, genomes[:, genes])
        return moved

    def _score(self, genomes: np.ndarray) -> np.ndarray:
        return self._scorer.score_compiled(genomes, int(self._rng.integers(2**31)))

    def _keep(self, genomes: np.ndarray) -> np.ndarray:
        self._kept.append((genomes.copy(), scores := self._score(genomes)))
        return scores


def _within(scores: np.ndarray, limit: float) -> np.ndarray:
    return (scores[:, VIOLATION] == 0) & (scores[:, COST] <= limit)
