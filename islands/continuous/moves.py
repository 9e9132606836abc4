"""Random changes to a row of the batch, as hooks. Those for labels are compiled only if needed."""

import numpy as np

from islands.compiling import Hook, call
from islands.compiling.packing import with_scratch
from islands.continuous.batch import DONOR
from islands.continuous.space import Space, cell, clipped, snapped
from islands.core.rng import Rng, below, unit
from islands.evaluation.hooks import HookBuilder
from islands.operators import groups
from islands.operators.vectors import once_more


def hooks_for(hooks: HookBuilder, points: np.ndarray, space: Space) -> tuple[Hook, ...]:
    """Return a batch's `scatter`, `kick`, `nudge` and `breed_labels`."""
    relabel = nudge = breed = Hook()
    bound = points, space, hooks.rng
    if space.ordered < len(space.axes):
        layout = hooks.problem.genome.data
        table = layout.groups[layout.groups[:, groups.KIND] != groups.SHARES]
        place = dict(zip(space.axes["gene"].tolist(), range(len(space.axes)), strict=True))
        rows = [(kind, place[a], place[a] + b - a, -1) for kind, a, b, _ in table if a in place]
        moved = np.array(rows, np.int64).reshape(-1, 4)
        layout = with_scratch(layout._replace(bounds=space.box, groups=moved))
        relabel = hooks.bind(_relabel, points, hooks.rng, layout)
        breed = hooks.bind(_breed_labels, *bound, layout, relabel)
    if space.reals < len(space.axes):
        nudge = hooks.bind(_nudge, *bound, relabel)
    return hooks.bind(_scatter, *bound, relabel), hooks.bind(_kick, *bound, nudge), nudge, breed


def _relabel(row: int, k: int, points: np.ndarray, rng: Rng, layout: groups.Layout) -> None:
    groups.relabel(points[row], k, rng, layout)


def _scatter(row: int, points: np.ndarray, space: Space, rng: Rng, relabel: Hook) -> None:
    """Move a point anywhere."""
    for k in range(space.ordered):
        points[row, k] = space.box.low[k] + unit(rng)
    for k in range(space.ordered, len(space.axes)):
        for _ in range(1 + below(rng, 4)):
            call(relabel, row, k)


def _kick(row: int, points: np.ndarray, space: Space, rng: Rng, nudge: Hook) -> None:
    """Move a point enough to leave its basin: a few genes a long way, or all a little."""
    reach, chosen, few = 0.03 ** unit(rng), below(rng, space.reals), below(rng, 2)
    if nudge.address and (below(rng, 4) or not space.reals):
        reach, few = 0.01, 0  # The reals only leave any kink that they are on.
        call(nudge, row)
        while once_more(rng):
            call(nudge, row)
    for k in range(space.reals):
        if not few or k == chosen or below(rng, 2 * space.reals) == 0:
            step = reach * (unit(rng) - unit(rng)) * (1.0 if few else 0.5)
            points[row, k] = clipped(points[row, k] + step, space, k)


def _nudge(row: int, points: np.ndarray, space: Space, rng: Rng, relabel: Hook) -> None:
    """Change one label or whole number. A number mostly goes to the next."""
    k = space.reals + below(rng, len(space.axes) - space.reals)
    if k >= space.ordered:
        call(relabel, row, k)
        return
    here = snapped(points[row, k], space, k)
    step = max(cell(here, space, k), 0.5 * unit(rng) ** 3 * below(rng, 2)) * (2 * below(rng, 2) - 1)
    inside = here + step == clipped(here + step, space, k)
    points[row, k] = clipped(here + step if inside else here - step, space, k)


def _breed_labels(
    row: int, points: np.ndarray, space: Space, rng: Rng, layout: groups.Layout, relabel: Hook
) -> None:
    """Labels have no mean or difference, so they are crossed with the row `DONOR` and mutated."""
    point, taking = points[row], False
    for k in range(space.ordered, len(point)):
        within = False
        for group in layout.groups:
            within |= group[groups.START] < k < group[groups.END]
        taking = taking if within else below(rng, 3) == 0
        if taking:
            point[k] = points[DONOR, k]
    while below(rng, 4) == 0:
        call(relabel, row, space.ordered + below(rng, len(point) - space.ordered))
