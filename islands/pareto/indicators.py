"""Figures for a whole front, which is given as rows of costs that are all minimised."""

import numpy as np

from islands.pareto.elite import MARGIN

EXACT_UP_TO = 4  # With more objectives, the time for an exact hypervolume explodes.
FINE, ROUGH = 2**15, 2**9  # It is then estimated along this many directions.
BULGE = 0.01  # To have a knee, a scaled front must pass the plane through its corners by this much.


def hypervolume(costs: np.ndarray, reference: np.ndarray, directions: int = FINE) -> float:
    """Return the volume that the costs dominate, as far as the reference point."""
    import moocore  # Only a run with several objectives pays for loading it.

    costs = costs[(costs < reference).all(axis=1)]
    if not len(costs):
        return 0.0
    if costs.shape[1] <= EXACT_UP_TO:
        return float(moocore.hypervolume(costs, ref=reference))
    sides = reference - costs.min(axis=0)  # Directions are even only in a cube.
    share = moocore.hv_approx((costs - reference) / sides, ref=0.0, nsamples=directions)
    return float(share * sides.prod())


def reference_for(costs: np.ndarray) -> np.ndarray:
    """Return a point a little beyond the worst of each cost."""
    worst, span = costs.max(axis=0), np.ptp(costs, axis=0)
    return worst + MARGIN * np.where(span > 0, span, np.where(worst != 0, np.abs(worst), 1))


def scaled(costs: np.ndarray) -> np.ndarray:
    """Return each cost on a scale from 0 at its best to 1 at its worst."""
    span = np.ptp(costs, axis=0)
    return (costs - costs.min(axis=0)) / np.where(span > 0, span, 1)


def knee(costs: np.ndarray) -> int:
    """Return the row at which the front bulges most (Das, 1999), or else the most balanced."""
    points = scaled(costs)
    sums = points.sum(axis=1)
    inside = (points[sums.argmin()] > 1e-9) | ~points.any(axis=0)
    bulges = sums.min() < 1 - BULGE and inside.all()
    return int(sums.argmin() if bulges else points.max(axis=1).argmin())
