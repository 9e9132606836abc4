"""The few vector operations that the methods need.

They add in a fixed order, unlike BLAS, so a seed gives the same run on every processor.
"""

import math

import numpy as np


def dot(a: np.ndarray, b: np.ndarray) -> float:
    first = second = third = fourth = 0.0
    whole = len(a) // 4
    for i in range(whole):
        first += a[4 * i] * b[4 * i]
        second += a[4 * i + 1] * b[4 * i + 1]
        third += a[4 * i + 2] * b[4 * i + 2]
        fourth += a[4 * i + 3] * b[4 * i + 3]
    for i in range(4 * whole, len(a)):
        first += a[i] * b[i]
    return (first + second) + (third + fourth)


def length(a: np.ndarray) -> float:
    return math.sqrt(dot(a, a))


def fill(out: np.ndarray, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


def mix(out: np.ndarray, keep: float, other: np.ndarray, weight: float) -> None:
    """Set `out` to `keep * out + weight * other`."""
    for i in range(len(out)):
        out[i] = keep * out[i] + weight * other[i]


def add_rows(out: np.ndarray, rows: np.ndarray, weights: np.ndarray, count: int) -> None:
    """Add the first `count` rows, weighted, to `out`. Four at a time save loads and stores."""
    for block in range(count // 4):
        k = 4 * block
        a, b, c, d = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(len(out)):
            pair = a * rows[k, i] + b * rows[k + 1, i]
            out[i] += pair + (c * rows[k + 2, i] + d * rows[k + 3, i])
    for k in range(count // 4 * 4, count):
        mix(out, 1.0, rows[k], weights[k])


def orthonormalise(rows: np.ndarray, k: int, overlaps: np.ndarray) -> float:
    """Make row `k` a unit vector at right angles to those before. Return its unscaled length."""
    for i in range(k):
        overlaps[i] = dot(rows[i], rows[k])
        mix(rows[k], 1.0, rows[i], -overlaps[i])
    left = length(rows[k])
    mix(rows[k], 1 / max(left, 1e-150), rows[k], 0.0)
    return left


def set_diagonal(matrix: np.ndarray, value: float) -> None:
    """Make `matrix` a multiple of the identity."""
    for k in range(len(matrix)):
        fill(matrix[k], 0.0)
        matrix[k, k] = value


def vertex(a: float, fa: float, b: float, fb: float, c: float, fc: float) -> tuple[float, float]:
    """Return the lowest place of the parabola through three points, and its depth below `fb`."""
    left, right = (fb - fa) / (b - a), (fc - fb) / (c - b)
    curvature = (right - left) / (c - a)
    slope = left + curvature * (b - a)
    return b - slope / (2 * curvature), slope * slope / (4 * curvature)
