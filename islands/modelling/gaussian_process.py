"""A Gaussian process about one point: a Matérn 5/2 kernel on top of a quadratic trend.

See Rasmussen and Williams, Gaussian Processes for Machine Learning (2006), chapters 2 and 5.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

# After a logarithmic length for each coordinate, a kernel's parameters hold these logarithms.
SEPARABLE, COUPLED, NUGGET = -3, -2, -1
LEAST_NUGGET = -22.0
JITTER = 1e-12  # This share is first added to the diagonal, so that the kernel factorises.


class Prediction(NamedTuple):
    means: np.ndarray  # It has a row for each point, and a column for each output.
    deviations: np.ndarray


def first_parameters(size: int) -> np.ndarray:
    """Return a kernel's parameters, and under them the steps by which `adapt` moves them."""
    values = np.r_[np.full(size, np.log(0.5 * size**0.5)), -1.0, -2.0, -8.0]
    return np.array([values, np.full(size + 3, 0.2)])


class GaussianProcess:
    """`offsets` are features less those of the centre, and `owners` their coordinates.

    The first `known` rows have values. The others only lower the variance: they are being
    evaluated, or have failed (Desautels, Krause and Burdick, 2014).
    """

    def __init__(
        self, offsets: np.ndarray, known: int, owners: np.ndarray, parameters: np.ndarray
    ) -> None:
        self._owners, self._parameters, self._known = owners, parameters, known
        logs = parameters[0]
        self.spread = np.sqrt(np.square(offsets[:known]).sum() / known) + 1e-12
        self._inverse_lengths = 5**0.5 * np.exp(-logs[owners])
        self._units = offsets / self.spread
        self._scaled = offsets * self._inverse_lengths
        self._weights = np.exp(logs[SEPARABLE:])
        self._powers = self._powers_of(self._units)
        distance = _distances(self._scaled, self._scaled)
        decay = np.exp(-distance)
        self._slopes = (1 + distance) * decay
        self._trends = self._powers @ self._powers.T, np.square(self._units @ self._units.T)
        kernel = self._slopes + distance * distance * decay / 3
        kernel += self._weights[0] * self._trends[0] + self._weights[1] * self._trends[1]
        diagonal = kernel.diagonal().copy()
        for jitter in JITTER * 1000.0 ** np.arange(5):
            np.fill_diagonal(kernel, diagonal * (1 + jitter) + self._weights[2])
            factor, failed = lapack.dpotrf(kernel, lower=True)
            if not failed:
                break
        self._whitener = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    def _powers_of(self, units: np.ndarray) -> np.ndarray:
        return np.hstack([np.ones((len(units), 1)), units, units * units * units.shape[1] ** 0.5])

    def misfit(self, values: np.ndarray) -> np.ndarray:
        """Return the negative log likelihood of each column, apart from a constant."""
        whitened = self._whitener[: self._known, : self._known] @ values
        return self._known / 2 * np.log(np.square(whitened).sum(axis=0) + 1e-300)

    def fit(self, values: np.ndarray) -> None:
        """Take a column for each output. They share the kernel, which suits the first."""
        whitener = self._whitener[: self._known, : self._known]
        whitened = whitener @ values
        self._signals = np.sqrt(np.square(whitened).mean(axis=0)) + 1e-100
        self._alphas = whitener.T @ whitened

    def predict(self, offsets: np.ndarray) -> Prediction:
        units = offsets / self.spread
        powers = self._powers_of(units)
        distance = _distances(offsets * self._inverse_lengths, self._scaled)
        kernel = (1 + distance * (1 + distance / 3)) * np.exp(-distance)
        kernel += self._weights[0] * (powers @ self._powers.T)
        kernel += self._weights[1] * np.square(units @ self._units.T)
        prior = 1 + self._weights[0] * _squares(powers) + self._weights[1] * _squares(units) ** 2
        deviation = np.sqrt(np.maximum(prior - _squares(kernel @ self._whitener.T), JITTER))
        means = kernel[:, : self._known] @ self._alphas
        return Prediction(means, deviation[:, None] * self._signals)

    def curvature(self, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the Hessian of the first output's mean."""
        alphas, units, size = self._alphas[:, 0], self._units[: self._known], len(offset)
        apart = offset * self._inverse_lengths - self._scaled[: self._known]
        distance, apart = np.sqrt(_squares(apart)), apart * self._inverse_lengths
        decay = alphas * np.exp(-distance) / 3
        slopes = (1 + distance) * decay
        terms = self._weights[0] * alphas @ self._powers[: self._known]
        trend = self._weights[1] * (units.T * alphas) @ units
        trend = 2 * (trend + np.diag(terms[1 + size :] * size**0.5)) / self.spread**2
        gradient = terms[1 : 1 + size] / self.spread + trend @ offset - slopes @ apart
        bends = (apart.T * decay) @ apart - np.diag(slopes.sum() * self._inverse_lengths**2)
        return gradient, trend + bends

    def adapt(self, noisy: bool) -> None:
        """Move the parameters towards the likeliest, by Rprop (Riedmiller and Braun, 1993)."""
        known, (logs, steps) = slice(self._known), self._parameters
        whitener, alphas = self._whitener[known, known], self._alphas[:, 0] / self._signals[0]
        surprise = np.outer(alphas, alphas) - whitener.T @ whitener
        scaled, pulls = self._scaled[known], surprise * self._slopes[known, known]
        by_feature = pulls.sum(axis=0) @ scaled**2 - (scaled * (pulls @ scaled)).sum(axis=0)
        trends = [np.vdot(surprise, trend[known, known]) for trend in self._trends]
        by_length = np.bincount(self._owners, by_feature) / 3
        gradient = np.concatenate([by_length, self._weights * [*trends, surprise.trace()] / 2])
        # Normal priors: lengths are alike and near the points' spread, and the nugget is small.
        lengths = logs[:SEPARABLE]
        usual = lengths.mean()
        gradient[:SEPARABLE] -= 2 * (lengths - usual) + (usual - np.log(self.spread)) / len(lengths)
        gradient[SEPARABLE:NUGGET] -= logs[SEPARABLE:NUGGET] / 9
        gradient[NUGGET] -= (logs[NUGGET] - (0 if noisy else -10)) / 16
        sizes = np.abs(steps) * np.where(gradient * steps > 0, 1.3, 0.5)
        steps[:SEPARABLE] = sizes[:SEPARABLE].clip(0.03, 0.4)
        steps[SEPARABLE:] = sizes[SEPARABLE:].clip(0.1, 1.5)
        steps[gradient < 0] *= -1
        logs[:] = (logs + steps).clip(LEAST_NUGGET, 14)


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = (-2 * first) @ second.T
    squares += _squares(first)[:, None]
    squares += _squares(second)
    return np.sqrt(np.abs(squares, out=squares), out=squares)
