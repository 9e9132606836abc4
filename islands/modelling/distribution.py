"""A normal distribution that drifts towards the best mean of a noisy fitness.

It follows the natural gradient, as xNES does (Glasmachers and others, 2010), on mirrored pairs.
Three things suit it to noise. Its samples grow with the run. It stops shrinking where noise would
drown the slopes that it measures. And its answer is an average of its centres (Polyak and
Juditsky, 1992), which is far nearer the optimum than any point that it has tried.
"""

from typing import NamedTuple

import numpy as np

from islands.modelling.cube import Cube

SAMPLES = 40  # A sample is this many times smaller than the run so far.
MOST_PAIRS = 256  # A sample has no more, so that a long run still moves often.
FIRST_WIDTH, WIDEST = 0.2, 0.3  # These standard deviations are shares of each gene's range.
OUTLIER = 25  # An outlier is this many times as far from the median as its sample's other end.
# The gauges: points learned from, and pairs in this sample; then running means of the share of
# noise, of its skew, of how often a sample has an outlier above or below, and of the variance;
# and the last sample's mean cost.
SEEN, PAIRS, NOISE, SKEW, ABOVE, BELOW, VARIANCE, LEVEL = range(8)


class State(NamedTuple):
    centre: np.ndarray
    average: np.ndarray  # It averages the recent centres.
    shape: np.ndarray  # It turns standard normal draws into steps.
    last_step: np.ndarray
    # Each of the cube's features has an entry, but only those of choices are used.
    odds: np.ndarray
    draws: np.ndarray
    points: np.ndarray
    gauges: np.ndarray


class Distribution:
    def __init__(self, cube: Cube) -> None:
        self._cube, self._ordered = cube, ~cube.unordered
        self._choices = np.flatnonzero(cube.unordered)
        size = int(self._ordered.sum())
        self.state = State(
            centre=np.zeros(size),
            average=np.zeros(size),
            shape=np.zeros((size, size)),
            last_step=np.zeros(size),
            odds=np.zeros(len(cube.owners)),
            draws=np.zeros((2 * MOST_PAIRS, size)),
            points=np.zeros((2 * MOST_PAIRS, cube.size)),
            gauges=np.zeros(8),
        )

    def start_at(self, point: np.ndarray) -> None:
        state, owners = self.state, self._cube.owners
        state.centre[:] = state.average[:] = point[self._ordered]
        state.shape[:], state.last_step[:] = FIRST_WIDTH * np.eye(len(state.shape)), 0
        state.odds[:], state.gauges[:] = 1 / np.bincount(owners)[owners], 0

    @property
    def sample_size(self) -> int:
        return 2 * int(self.state.gauges[PAIRS])

    def draw(self, rng: np.random.Generator, least: int) -> np.ndarray:
        """Return a new sample. Its first pair comes twice, to show how much is noise."""
        state, cube = self.state, self._cube
        wanted = max(least / 2, 4 + cube.size / 2, state.gauges[SEEN] / SAMPLES / 2)
        state.gauges[PAIRS] = pairs = min(MOST_PAIRS, int(wanted))
        draws, points = state.draws[: 2 * pairs], state.points[: 2 * pairs]
        draws[::2] = rng.normal(size=draws[::2].shape)
        draws[1::2] = -draws[::2]
        points[:, self._ordered] = state.centre + draws @ state.shape.T
        for choice in self._choices:
            odds = state.odds[cube.owners == choice]
            points[:, choice] = (rng.choice(len(odds), len(points), p=odds) + 0.5) / len(odds)
        draws[2:4], points[2:4] = draws[:2], points[:2]
        return points.clip(0, 1)

    def learn(self, violations: np.ndarray, costs: np.ndarray) -> None:
        state, count = self.state, self.sample_size
        merits = self._merits(violations, costs)
        state.gauges[SEEN] += count
        if len(state.centre):
            self._move(merits, state.draws[:count])
        if len(self._choices):
            chosen = self._cube.features(state.points[:count]) > 0
            state.odds[:] *= np.exp((merits @ chosen / count / (state.odds + 0.1)).clip(-1, 1) / 2)
            sizes = np.bincount(self._cube.owners)[self._cube.owners]
            state.odds[:] = np.maximum(state.odds, 0.2 / sizes / len(self._choices))
            state.odds[:] /= np.bincount(self._cube.owners, state.odds)[self._cube.owners]

    def _merits(self, violations: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Ranks withstand outliers, but lead to the best median. So lopsided noise needs values."""
        gauges = self.state.gauges
        sound = (violations == 0) & np.isfinite(costs)
        ranks = np.where(sound, _ranks(np.where(sound, costs, np.inf)), len(costs) + 1.0)
        ranks[~sound] = sound.sum() + _ranks(violations[~sound])
        ranks = _standard(ranks)
        if sound.sum() < 4:
            return -ranks
        least, middle, most = np.percentile(costs[sound], [0, 50, 100])
        gauges[LEVEL] = costs[sound].mean()
        gauges[NOISE] += 0.15 * (np.square(ranks[:2] - ranks[2:4]).mean() / 2 - gauges[NOISE])
        skew = (most + least - 2 * middle) / (most - least + 1e-300)
        gauges[SKEW] += 0.05 * (skew - gauges[SKEW])
        outliers = (
            most - middle > OUTLIER * (middle - least),
            middle - least > OUTLIER * (most - middle),
        )
        gauges[[ABOVE, BELOW]] += 0.02 * (outliers - gauges[[ABOVE, BELOW]])
        trust = np.clip(3 * abs(gauges[SKEW]) - 0.5, 0, 1) * min(1, 20 * gauges[NOISE])
        trust = max(trust, self._rare_events)
        values = np.where(sound, costs, most)
        # A sample without the rare event must not be scaled up to count as much as one with it.
        gauges[VARIANCE] += (1 - 0.95 * self._rare_events) * (values.var() - gauges[VARIANCE])
        variance = max(gauges[VARIANCE], values.var() / 9)
        values = (values - values.mean()) / np.sqrt(variance + 1e-300)
        return -(trust * values + (1 - trust) * ranks) if sound.mean() > 0.7 else -ranks

    @property
    def _rare_events(self) -> float:
        """How sure it is, from 0 to 1, that outliers come, and all on one side."""
        above, below = self.state.gauges[[ABOVE, BELOW]]
        return float(np.clip(3 * abs(above - below) / (above + below + 0.05) - 1.2, 0, 1))

    def _move(self, merits: np.ndarray, draws: np.ndarray) -> None:
        state, (count, size) = self.state, draws.shape
        step, bend = merits @ draws / count, (draws.T * merits) @ draws / count
        growth = np.trace(bend) / size
        rate = 1.2 * count / (count + size * size)
        values, vectors = np.linalg.eigh(bend - growth * np.eye(size))
        # Shrinking waits until the points' distance from the centre explains this much.
        # Skewed noise tends to fall with the cost, so that shrinking cures it.
        noise = max(min(1.0, 2 * state.gauges[NOISE]), self._rare_events)
        lasting = max(noise * (1 - abs(state.gauges[SKEW])), self._rare_events / 4)
        needed = 0.8 * lasting * count ** (-1 / 3) * (2 / size) ** 0.5
        lengths = np.linalg.norm(step) * np.linalg.norm(state.last_step)
        onward = step @ state.last_step / (lengths + 1e-30)  # This is the cosine between two steps.
        scale = 0.5 * (growth + needed) + 0.3 * onward * np.linalg.norm(step) / size**0.5
        state.centre[:] += 1.4 * state.shape @ step
        state.last_step[:] = step
        state.shape[:] = state.shape @ (vectors * np.exp((rate * values + scale) / 2)) @ vectors.T
        deviations = np.linalg.norm(state.shape, axis=1)
        held = deviations.clip(np.maximum(0.3 * self._cube.cells[self._ordered], 1e-14), WIDEST)
        state.shape[:] *= (held / deviations)[:, None]
        state.centre[:] = state.centre.clip(-held / 2, 1 + held / 2)
        pace = min(1.0, max(4 * count / state.gauges[SEEN], (1 - noise) ** 4))
        state.average[:] += pace * (state.centre - state.average)

    def answers(self) -> np.ndarray:
        """Return the averaged centre and the latest one, each with the likeliest choices."""
        state, cube = self.state, self._cube
        points = np.zeros((2, cube.size))
        points[:, self._ordered] = state.average, state.centre
        for choice in self._choices:
            odds = state.odds[cube.owners == choice]
            points[:, choice] = (odds.argmax() + 0.5) / len(odds)
        return points.clip(0, 1)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share a rank. SciPy's would take a second to import."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right") + 1) / 2


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-300)
