"""The parts that searches for several objectives are made of, against moocore and brute force."""

import itertools

import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from islands.compiling.packing import with_scratch
from islands.core.population import Individuals
from islands.core.rng import seeded
from islands.genomes import Real
from islands.operators import polynomial
from islands.pareto import incumbents, indicators, subsets, volumes
from islands.pareto.archive import best_front
from islands.pareto.sorting import Sorting, rank_by_fronts

seeds = st.integers(0, 2**32)


def as_scores(costs):
    return np.column_stack([np.zeros(len(costs)), costs])


def sphere(seed, count, objectives):
    points = np.abs(np.random.default_rng(seed).normal(size=(count, objectives)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def front_of(costs, size):
    some = Individuals(costs, as_scores(costs), np.arange(len(costs)))
    return best_front(some, costs.shape[1], size).genomes


def ranked(scores):
    work = with_scratch(Sorting.scratch(len(scores), scores.shape[1] - 1))
    slots = np.arange(len(scores), dtype=np.int32)
    with np.errstate(all="ignore"):
        rank_by_fronts(scores, slots, work)
    return slots.tolist(), work.fronts


@given(seeds, st.integers(2, 4), st.sampled_from([3, 6, 1000]))
def test_fronts_are_numbered_as_moocore_does(seed, objectives, levels):
    rng = np.random.default_rng(seed)
    costs = rng.permutation(np.unique(rng.integers(levels, size=(40, objectives)), axis=0))
    slots, fronts = ranked(as_scores(costs))
    theirs = moocore.pareto_rank(costs)
    assert fronts.tolist() == (theirs - theirs.min()).tolist()
    assert sorted(slots, key=lambda slot: fronts[slot]) == slots


def test_the_crowded_come_later_then_repeats_then_the_infeasible():
    line = [(0, 0, 10), (0, 1, 9), (0, 2, 8), (0, 6, 4), (0, 10, 0)]
    others = [(0, 6, 4), (1e-300, -5, -5), (2, -9, -9), (0, -9, np.inf)]
    assert ranked(np.array(line + others))[0] == [0, 4, 3, 2, 1, 5, 6, 7, 8]


@given(seeds, st.integers(2, 5), st.sampled_from([4, 1000]))
def test_an_archive_with_room_is_the_exact_front(seed, objectives, levels):
    costs = np.random.default_rng(seed).integers(levels, size=(150, objectives)).astype(float)
    exact = np.unique(moocore.filter_dominated(costs), axis=0)
    assert sorted(front_of(costs, 150).tolist()) == exact.tolist()


@pytest.mark.parametrize("objectives", [2, 3])
def test_a_full_archive_is_even_on_any_scale_and_keeps_the_extremes(objectives):
    points, scales = sphere(1, 5000, objectives) ** 2, np.array([1e-9, 1e9, 1])[:objectives]
    kept = front_of(points * scales, 100) / scales
    apart = np.linalg.norm(kept[:, None] - kept, axis=2) + 9 * np.eye(100)
    holes = np.linalg.norm(points[:, None] - kept, axis=2).min(axis=1)
    assert kept.min(axis=0) == pytest.approx(points.min(axis=0))
    assert holes.max() < 2 * np.median(apart.min(axis=1))


@given(seeds, st.booleans())
def test_contributions_are_exact_and_name_all_whom_they_touch(seed, on_a_grid):
    points = sphere(seed, 15, 3)
    points = moocore.filter_dominated(points.round(1) if on_a_grid else points)
    inside, touching = np.zeros((2, 20), np.int32)
    exact = moocore.hv_contributions(points, ref=1.1)
    volume = volumes.contribution(points.T, len(points), 0, np.full(3, 1.1), inside, touching)
    changed = ~np.isclose(moocore.hv_contributions(points[1:], ref=1.1), exact[1:], atol=1e-12)
    assert volume == pytest.approx(exact[0])
    assert {*np.flatnonzero(changed) + 1} <= {*touching[1 : touching[0]]}


@given(seeds, st.integers(1, 5))
def test_of_two_objectives_the_best_subset_is_chosen(seed, size):
    points = indicators.scaled(
        np.sort(np.random.default_rng(seed).random((8, 2)), axis=0) * [1, -1]
    )
    areas = {
        rows: moocore.hypervolume(points[list(rows)], ref=1.1)
        for rows in itertools.combinations(range(8), size)
    }
    assert areas[tuple(subsets.fittest(points, size))] == pytest.approx(max(areas.values()))


@pytest.mark.parametrize("objectives", [3, 5])
def test_of_more_the_subset_beats_any_drawn_by_lot(objectives):
    points = sphere(2, 300, objectives)
    chosen = points[subsets.fittest(points, 20)]
    others = (moocore.hypervolume(part, ref=1.1) for part in np.split(points, 15))
    assert len(np.unique(chosen, axis=0)) == 20
    assert moocore.hypervolume(chosen, ref=1.1) > max(others)


def test_the_estimated_hypervolume_is_close_on_any_scale():
    scales = 10.0 ** np.arange(-6, 9, 3)
    points = sphere(3, 50, 5) * scales
    exact = moocore.hypervolume(points, ref=1.1 * scales)
    assert indicators.hypervolume(points, 1.1 * scales) == pytest.approx(exact, rel=0.005)


@pytest.mark.parametrize("beyond", [(-0.1, 2.0), (2.0, -0.1)])
def test_an_incumbent_follows_an_end_of_the_front_outwards(beyond):
    aims = incumbents.directions(3, 2)
    few = incumbents.Incumbents.empty(np.arange(3), aims, constrained=True)
    scores = as_scores([(0.3, 0.3), (1, 0), (0, 1), beyond])
    assert [incumbents.improve(few, score) for score in scores[:3]] == [0, 1, 2]
    assert incumbents.improve(few, scores[3]) == (2 if beyond[0] < 0 else 1)


def test_the_knee_is_the_bulge_or_else_the_middle():
    assert indicators.knee(np.array([(0, 1000), (1, 300), (5, 290), (10, 0)])) == 1
    assert indicators.knee(np.array([(0, 10), (3, 9.5), (7, 7), (10, 0)])) == 2


def test_the_classic_operators_have_their_published_spread():
    spread, rng = polynomial.Spread.of(Real(2000, -9, 9).data, eta=2), seeded(1)
    child, steps = np.zeros(2000), np.zeros((500, 4))
    with np.errstate(over="ignore"):
        polynomial.sbx(np.full(2000, -1.0), np.ones(2000), child, rng, spread)
        for x in steps:
            polynomial.polynomial(x, rng, spread)
    betas = np.abs(child[child != -1])
    assert len(betas) == pytest.approx(1000, rel=0.1)
    assert [(betas < b).mean() for b in (0.8, 2)] == pytest.approx([0.256, 0.9375], abs=0.04)
    assert np.count_nonzero(steps) == pytest.approx(500, rel=0.15)
    assert np.median(np.abs(steps[steps != 0])) / 18 == pytest.approx(1 - 0.5 ** (1 / 3), rel=0.2)
