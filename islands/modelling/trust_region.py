"""Which point to try next: expected improvement (Jones and others, 1998) in a trust region.

The region grows on success and shrinks on failure, as in TuRBO (Eriksson and others, 2019). Only
the points nearest the best are modelled, so a suggestion takes as long late in a run as early.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from islands.modelling.cube import Cube
from islands.modelling.gaussian_process import GaussianProcess

FIRST_RADIUS, MOST_RADIUS = 0.4, 0.8  # They are shares of each variable's range.
# A suggestion is the best of some rounds of candidates, of which some are Newton steps.
ROUNDS, CANDIDATES, NEWTON_STEPS = 2, 48, 12
#: Gaps to the best are modelled as log(1 + gap / w), with w the likeliest of these, in median gaps.
WARPS = np.array([1000.0, 10.0, 1.0, 0.1])
# They count points, since a fit takes time with their number cubed.
MOST_MODELLED, MOST_PENDING = 200, 40


class Evidence(NamedTuple):
    points: np.ndarray
    violations: np.ndarray
    costs: np.ndarray  # They are not finite where the fitness failed.
    amounts: np.ndarray  # Each constraint has a column, and is met at 0 or less.
    pending: np.ndarray  # The scores of these points are still to come.


class Suggestion(NamedTuple):
    point: np.ndarray | None  # It is None if nothing near the best is new.
    leader: int  # This is the row of the best, which under noise is as the model sees it.
    estimate: float  # It estimates the leader's cost.
    promise: float  # The expected gain is this share of the values' range.


def resized(radius: float, improved: bool, size: int) -> float:
    return min(MOST_RADIUS, 1.5 * radius) if improved else radius * 0.5 ** (1 / (4 + size / 2))


class TrustRegion:
    """It lasts for one suggestion, and moves the kernel's `parameters` a step."""

    def __init__(
        self, cube: Cube, evidence: Evidence, centre: int, parameters: np.ndarray, noisy: bool
    ) -> None:
        self._cube, self._evidence, self._centre = cube, evidence, evidence.points[centre]
        self._origin = cube.features(self._centre)
        self._lengths = np.exp(parameters[0, : cube.size])
        offsets = cube.features(evidence.points) - self._origin
        distances = np.square(offsets / self._lengths[cube.owners]).sum(axis=1)
        near = np.argsort(distances, kind="stable")
        near = near[: min(MOST_MODELLED, (100 if noisy else 30) + 8 * cube.size)]
        sound = np.isfinite(evidence.costs[near])
        known, failed = near[sound], near[~sound]
        self._offsets, self._sound = offsets[near], sound
        others = np.vstack([offsets[failed], cube.features(evidence.pending) - self._origin])
        others = others[np.argsort(np.square(others).sum(axis=1), kind="stable")[:MOST_PENDING]]
        costs, amounts = evidence.costs[known], evidence.amounts[known]
        gaps = costs - costs.min()
        unit = np.median(gaps[gaps > 0]) if gaps.any() else 1.0
        warps = unit * (WARPS[:2] if noisy else WARPS)  # A logarithm would bias a mean.
        warped = np.log1p(gaps[:, None] / warps)
        self._middles = amounts.mean(axis=0)
        for _ in range(3 if len(near) < 2 * cube.size + 10 else 1):
            self._model = model = GaussianProcess(
                np.vstack([offsets[known], others]), len(known), cube.owners, parameters
            )
            centred = warped - warped.mean(axis=0)
            warp = (model.misfit(centred) + np.log(gaps[:, None] + warps).sum(axis=0)).argmin()
            model.fit(np.column_stack([centred[:, warp], amounts - self._middles]))
            model.adapt(noisy)
        self._range = np.ptp(warped[:, warp]) + 1e-300
        rivals = known[evidence.violations[known] <= evidence.violations[centre]]
        rivals = rivals if noisy else np.array([centre])
        means = model.predict(np.vstack([offsets[rivals], others[len(failed) :]])).means
        levels = means[: len(rivals), 0]
        self.leader, level = int(rivals[levels.argmin()]), levels.min()
        self.estimate = costs.min() + warps[warp] * np.expm1(level + warped[:, warp].mean())
        # A pending point that is expected to do better raises the bar.
        hopeful = means[len(rivals) :][(means[len(rivals) :, 1:] + self._middles <= 0).all(axis=1)]
        self._level = hopeful[:, 0].min(initial=level)

    def suggest(self, radius: float, tried: np.ndarray, rng: np.random.Generator) -> Suggestion:
        cube, centre = self._cube, self._centre
        aspect = np.sqrt(self._lengths / np.exp(np.log(self._lengths).mean()))
        reach = np.where(cube.unordered, 1.0, np.maximum(radius * aspect, cube.cells))
        best, top = None, -np.inf
        for round_ in range(ROUNDS):
            start = centre if best is None else best
            candidates = self._scattered(start, reach * 0.5**round_, rng)
            if not cube.unordered.all():
                candidates[:NEWTON_STEPS] = self._newton_steps(start, reach)
            candidates = cube.snapped(candidates.clip(centre - reach, centre + reach))
            merits = self._merits(cube.features(candidates) - self._origin)
            for i in np.argsort(-merits, kind="stable"):
                if merits[i] <= top:
                    break
                if not (tried == candidates[i]).all(axis=1).any():
                    best, top = candidates[i], merits[i]
                    break
        return Suggestion(best, self.leader, self.estimate, float(np.exp(top) / self._range))

    def _scattered(
        self, start: np.ndarray, reach: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Move any share of the coordinates, on many scales (Regis and Shoemaker, 2013)."""
        shape = CANDIDATES, self._cube.size
        moved = rng.random(shape) < rng.random((CANDIDATES, 1))
        moved[np.arange(CANDIDATES), rng.integers(shape[1], size=CANDIDATES)] = True
        scales = np.maximum(reach * 0.5 ** (4 * rng.random((CANDIDATES, 1))), self._cube.cells / 2)
        moves = np.where(
            self._cube.unordered, rng.random(shape), start + scales * rng.normal(size=shape)
        )
        return np.where(moved, moves, start)

    def _newton_steps(self, start: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """Go down the model's mean, with Levenberg's damping from slight to heavy."""
        cube, ordered = self._cube, ~self._cube.unordered
        gradient, hessian = self._model.curvature(cube.features(start) - self._origin)
        columns = ordered[cube.owners]
        gradient, hessian, at = gradient[columns], hessian[columns][:, columns], start[ordered]
        blocked = ((at <= 0) & (gradient > 0)) | ((at >= 1) & (gradient < 0))
        scale = reach[ordered] * ~blocked
        values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
        gradient = (gradient * scale) @ vectors
        damping = (np.linalg.norm(gradient) + 1e-30) * 2.5 ** np.arange(-7.0, 5.0)[:, None]
        steps = np.tile(start, (NEWTON_STEPS, 1))
        steps[:, ordered] -= (gradient / (values - min(values[0], 0) + damping)) @ vectors.T * scale
        return steps

    def _merits(self, offsets: np.ndarray) -> np.ndarray:
        """Return the log of the gain expected, times the chances of being feasible and sound."""
        means, deviations = self._model.predict(offsets)
        merits = log_ndtr(-(means[:, 1:] + self._middles) / deviations[:, 1:]).sum(axis=1)
        if not self._evidence.violations[self.leader]:
            z = (self._level - means[:, 0]) / deviations[:, 0]
            near = np.maximum(z, -6)  # Further out, the two terms cancel.
            gain = near * ndtr(near) + np.exp(-near * near / 2) / np.sqrt(2 * np.pi)
            merits += np.log(deviations[:, 0] * gain) - (z * z - near * near) / 2
        if not self._sound.all():
            apart = (offsets[:, None] - self._offsets) / self._lengths[self._cube.owners]
            weights = (np.square(apart).sum(axis=2) + 1e-30) ** -3
            merits += 4 * np.log(weights @ self._sound / weights.sum(axis=1) + 1e-300)
        return merits
