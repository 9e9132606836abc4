"""What a run's samples show of each parameter.

Everything rests on the near-best solutions. Where they differ in a parameter, it is proved to be
loose. Where they agree, the search may only have converged, so it counts as well determined only
if other samples also show that the fitness depends on it.
"""

import dataclasses
import functools

import numpy as np
import pandas as pd
from scipy import special

from gaisland.analysis.run import Run
from gaisland.analysis.samples import distinct, samples_of
from gaisland.analysis.timeline import spread
from gaisland.parameters import CHOICE, REAL, SHARE, WHOLE
from gaisland.survey import usual_margin
from islands.core.errors import InputError

AT_BOUND, DETERMINED, PARTLY = "at a bound", "well determined", "partly determined"
LOOSE, UNCLEAR = "loose", "unclear"
VERDICTS = AT_BOUND, DETERMINED, PARTLY, LOOSE, UNCLEAR
NARROW, WIDE = 0.1, 0.3  # These are shares of the way across the bounds.
TOUCHING = 1e-3  # A value within this share of its bound may be at it.
ENOUGH = 10  # It takes this many solutions to say anything of their spread.
NOISY_TAIL = 0.05  # This share of the near-best solutions at each end may be there by luck.
CERTAIN = 4.0  # An influence of this many standard errors is no accident.
STRONG = 0.8  # Weaker correlations are not reported.
MANY = 12  # This many parameters show by their number what chance can do.
GROWING = 1.25  # A range that grew by this factor late in a survey would have grown further.
COMPARED = 300  # A regression or a matrix of correlations takes this many parameters.
CELLS = 20  # A near-best range is cut into cells, and each counts once in a correlation.
MOST_ROWS = 8000  # A regression or a correlation takes this many samples.


class Landscape:
    """`within` is how much worse than the best a near-best solution may be."""

    def __init__(self, run: Run, within: float | None = None) -> None:
        self.run, self.samples, self.result = run, samples_of(run), run.result or {}
        self.noisy = self.result.get("best_error") is not None
        parameters, samples = run.parameter_list, self.samples
        genes = parameters.column("gene").astype(int)
        self.values = samples.genes[:, genes].astype(float)
        self.kinds, self.bounded = parameters.column("kind"), ~np.isnan(parameters.low)
        best, self.best_costs, self.feasible = self._best()
        self.best = best[genes].astype(float)
        seen = np.vstack([self.values, self.best])
        low = np.where(self.bounded, parameters.low, seen.min(axis=0))
        high = np.where(self.bounded, parameters.high, seen.max(axis=0))
        self.parameters = parameters = dataclasses.replace(parameters, low=low, high=high)
        self.places, self.best_place = parameters.places(self.values), parameters.places(self.best)
        if run.objectives:
            front = run.front_genes()[:, genes].astype(float)
            self.margin, self.near = 0.0, front
            self.is_near = np.isin(_keys(self.values), _keys(front))
        else:
            self.margin = self._margin() if within is None else within
            limit = self.best_costs[0] + self.margin
            self.is_near = (samples.violation == 0) & (samples.costs[:, 0] <= limit)
            near = np.vstack([self.best[None][: self.feasible], self.values[self.is_near]])
            self.near = near[distinct(near)] if parameters else near

    @functools.cached_property
    def ranges(self) -> np.ndarray:
        """The least and the greatest near-best value of each parameter."""
        tail = NOISY_TAIL * self.noisy
        near = self.near if len(self.near) else self.best[None]
        least, greatest = np.quantile(near, [tail, 1 - tail], axis=0, method="nearest")
        return np.array([np.fmin(least, self.best), np.fmax(greatest, self.best)])

    @functools.cached_property
    def widths(self) -> np.ndarray:
        """Those ranges as shares of the bounds. Two options of a choice are all of its width."""
        least, greatest = self.parameters.places(self.ranges)
        return np.where(self.kinds == CHOICE, greatest > least, greatest - least)

    @functools.cached_property
    def bound(self) -> np.ndarray:
        """For each parameter, -1 or 1 if the best is at its lower or upper bound, and else 0."""
        gap = np.minimum(self.best_place, 1 - self.best_place)
        # In very wide bounds, an optimum may be close to one and still stand clear of it.
        touches = gap <= np.clip(self.widths / 20, 1e-9, TOUCHING) * (self.kinds != WHOLE)
        few = (self.kinds == WHOLE) & (self.parameters.high - self.parameters.low < 3)
        counts = self.bounded & (self.kinds != CHOICE) & ~few & (self.widths < WIDE)
        return np.where(touches & counts, np.sign(self.best_place - 0.5), 0).astype(int)

    @functools.cached_property
    def influence(self) -> np.ndarray:
        """How surely the score worsens as each parameter leaves its best, in standard errors.

        Ranks are regressed on all distances at once, and within each stage, since every parameter
        of a converging search nears its last value, whether or not that gains anything.
        """
        # Most of a long run may be spent among the near-best, where there is nothing to learn.
        sides = np.flatnonzero(~self.is_near), np.flatnonzero(self.is_near)
        rows = np.concatenate([side[spread(len(side), MOST_ROWS // 2)] for side in sides])
        samples, stages = self.samples, self.samples.stage[rows]
        distances = np.abs(self.places[rows] - self.best_place)
        distances = np.where(self.kinds == CHOICE, distances > 0, distances)
        scores = pd.DataFrame(
            {"violation": samples.violation[rows], "cost": samples.costs[rows, 0]}
        )
        scores.loc[samples.failed[rows]] = np.inf
        ranks = scores.groupby(["violation", "cost"]).ngroup()
        table = pd.DataFrame(np.column_stack([distances, ranks])).groupby(stages).rank(pct=True)
        table = (table - table.groupby(stages).transform("mean")).to_numpy()
        sizes = np.linalg.norm(table, axis=0)
        table = table / np.where(sizes > 1e-9, sizes, np.inf)
        alone = table[:, :-1].T @ table[:, -1]
        chosen = np.argsort(-alone)[: min(COMPARED, len(rows) // 3)]
        x, y = table[:, chosen], table[:, -1]
        inverse = np.linalg.inv(x.T @ x + 1e-6 * np.eye(len(chosen)))
        slopes, freedom = inverse @ alone[chosen], len(rows) - len(chosen) - len(set(stages))
        variance = max(np.sum((y - x @ slopes) ** 2), 1e-12) / max(1, freedom)
        influence = np.zeros(len(alone))
        influence[chosen] = slopes / np.sqrt(variance * inverse.diagonal())
        return influence

    @functools.cached_property
    def matters(self) -> np.ndarray:
        """Whether the samples show that the score depends on each parameter."""
        # Nothing gains by leaving its best, so among many, such results show what chance can do.
        chance = -np.quantile(self.influence, 0.02) if len(self.influence) >= MANY else 0
        moved = self.values != self.best
        alone = (moved.sum(axis=1) == 1) & ~self.is_near & (not self.noisy)
        if self.samples.genes.shape[1] > len(self.parameters):  # Other genes may have moved too.
            alone &= self.samples.surveyed
        # A move that went far beyond the near-best range says nothing of where that ends.
        short = np.abs(self.places[alone] - self.best_place) <= np.fmax(NARROW, 1.5 * self.widths)
        short |= (self.kinds == CHOICE) | (self.kinds == WHOLE) & (
            np.abs(self.values[alone] - self.best) == 1
        )
        return (self.influence > max(CERTAIN, chance)) | (moved[alone] & short).any(axis=0)

    @functools.cached_property
    def _explored(self) -> np.ndarray | bool:
        """Whether a survey had stopped finding further near-best values of each parameter."""
        rows = np.flatnonzero(self.is_near)
        if not self.samples.surveyed or self.noisy or not len(rows):
            return True
        if self.samples.equalities.size:  # No random step keeps to an equality.
            return False
        early = np.vstack([self.best_place, self.places[rows[rows < 0.7 * len(self.places)]]])
        return self.widths <= GROWING * np.ptp(early, axis=0) + TOUCHING

    @functools.cached_property
    def verdicts(self) -> np.ndarray:
        shown = self.matters & (self._explored | (self.widths > NARROW))
        shown &= len(self.values) >= 3 * ENOUGH
        if self.run.objectives:  # A front is meant to be spread, so its agreeing is no accident.
            shown = np.full(len(shown), len(self.near) >= ENOUGH)
        narrow = self.widths <= NARROW
        for a, b, _ in self.pairs * (not self.run.objectives):  # A valley is as long for both.
            narrow[[a, b]] = narrow[[a, b]].all()
        cases = [self.bound != 0, self.widths >= WIDE, ~shown, narrow]
        return np.select(cases, [AT_BOUND, LOOSE, UNCLEAR, DETERMINED], PARTLY)

    @functools.cached_property
    def by_influence(self) -> np.ndarray:
        """The parameters, those that the score follows most clearly first."""
        if self.samples.surveyed:  # Its ranges are measured, and say more.
            return np.lexsort((self.widths, self.bound != 0))
        return np.lexsort((-self.influence, self.widths >= WIDE))

    @functools.cached_property
    def correlations(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The parameters that vary, their rank correlations, and how many solutions show them.

        On the way to the best, all parameters move at once. So what only follows the fitness, or
        the order of the evaluations, is taken out.
        """
        columns = np.flatnonzero((self.kinds != CHOICE) & (self.widths > 1e-9))
        columns = np.sort(columns[np.argsort(-self.widths[columns])[:COMPARED]])
        if len(columns) < 2:
            return columns, np.eye(len(columns)), len(self.near)
        if self.run.objectives:
            near, trends = (
                self.parameters.places(self.near)[:, columns],
                np.zeros((len(self.near), 0)),
            )
        else:
            rows = np.flatnonzero(self.is_near)
            rows = rows[spread(len(rows), MOST_ROWS)]
            near, trends = self.places[rows][:, columns], self.samples.costs[rows]
            trends = trends if self.samples.surveyed else np.column_stack([trends, rows])
        # The crowd at the point where the search converged would outvote all the rest.
        kept = distinct((CELLS * (near - near[:1]) / self.widths[columns]).round() + 0.0)
        ranks, trends = (
            pd.DataFrame(part[kept]).rank().to_numpy() - (len(kept) + 1) / 2
            for part in (near, trends)
        )
        rest = ranks - trends @ np.linalg.lstsq(trends, ranks)[0]
        rest /= np.linalg.norm(ranks, axis=0).clip(1e-9)
        return columns, rest.T @ rest, len(kept)

    @functools.cached_property
    def pairs(self) -> list[tuple[int, int, float]]:
        """The pairs whose correlation is strong and unlikely to be chance, the strongest first."""
        columns, matrix, count = self.correlations
        if count < ENOUGH or len(columns) < 2:
            return []
        # Many parameters that all move in a few directions show only the path of a search.
        if len(columns) >= MANY and np.trace(matrix) ** 2 < np.sum(matrix**2) * len(columns) / 4:
            return []
        chance = np.tanh(-special.ndtri(0.001 / len(columns) ** 2) / np.sqrt(count - 3))
        found = np.argwhere(np.triu(np.abs(matrix), 1) >= max(STRONG, chance))
        pairs = [(int(columns[i]), int(columns[j]), float(matrix[i, j])) for i, j in found]
        pairs = [(a, b, value) for a, b, value in pairs if self.matters[[a, b]].any()]
        return sorted(pairs, key=lambda pair: -abs(pair[2]))

    def table(self) -> pd.DataFrame:
        """Return a row for each parameter. The range of a choice is left empty."""
        each = self.parameters.each
        least, greatest = np.where(self.kinds == CHOICE, np.nan, self.ranges)
        low, high = np.where(
            self.bounded & (self.kinds != CHOICE),
            [self.parameters.low, self.parameters.high],
            np.nan,
        )
        best = [parameter.value(gene) for parameter, gene in zip(each, self.best, strict=True)]
        columns = {"best": best, "least": least, "greatest": greatest, "low": low, "high": high}
        names = pd.Index(self.parameters.column("name"), name="parameter")
        return pd.DataFrame(columns | {"verdict": self.verdicts}, names)

    def _best(self) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return the genes and the costs of the result, the knee or the best sample."""
        run, result, samples = self.run, self.result, self.samples
        if run.objectives and len(front := run.front):
            knee = front.knee().name
            return run.front_genes()[knee], front.costs()[knee], True
        if not run.objectives and result.get("best") is not None:
            genes = result.get("genes") or result["solution"]
            if np.shape(genes) != samples.genes.shape[1:] or np.asarray(genes).dtype.kind in "OU":
                raise InputError(f"{run.path}: its result does not fit its genome")
            return np.array(genes), run.signs * result["best"], result["feasible"]
        if samples.failed.all():
            return np.full(samples.genes.shape[1], np.nan), np.nan * run.signs, False
        row = np.lexsort((samples.costs[:, 0], samples.violation, samples.failed))[0]
        return samples.genes[row], samples.costs[row], bool(samples.violation[row] == 0)

    def _margin(self) -> float:
        samples, best = self.samples, self.best_costs[0]
        costs, usable = samples.costs[:, 0], np.isfinite(samples.costs[:, 0])
        margin = usual_margin(
            best, costs[samples.stage == 0][: None if samples.surveyed else ENOUGH]
        )
        if self.noisy and usable.any():
            distances = np.abs(self.places[usable] - self.best_place).max(axis=1, initial=0)
            margin = max(margin, costs[usable][np.argsort(distances)[: 2 * ENOUGH]].std())
        if np.isin(self.kinds, (REAL, SHARE)).any():  # A short run has few solutions near its best.
            gaps = np.sort(costs[usable & (samples.violation == 0)] - best)
            margin = gaps[: min(ENOUGH, len(gaps) // 5)].max(initial=margin)
        return float(margin)


def _keys(rows: np.ndarray) -> np.ndarray:
    """Return a number for each row, the same for equal rows."""
    return pd.util.hash_pandas_object(pd.DataFrame(rows).assign(_=0), index=False).to_numpy()
