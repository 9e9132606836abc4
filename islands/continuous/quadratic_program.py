"""The nearest point that meets linear constraints, by Goldfarb and Idnani's dual method (1983)."""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import copy
from islands.compiling.packing import by_reference
from islands.continuous.algebra import dot, fill, length, mix, orthonormalise

DEPENDENT = 1e-10  # A normal this close to the span of the active ones adds no direction.


@by_reference
class Program(NamedTuple):
    """The constraints are `normals @ point <= limits`. Each normal has length 1 or 0."""

    normals: np.ndarray
    limits: np.ndarray
    scales: np.ndarray  # These brought each to that length.
    multipliers: np.ndarray
    active: np.ndarray
    basis: np.ndarray  # These are the active normals, made orthonormal.
    triangle: np.ndarray  # It holds the active normals in that basis.
    release: np.ndarray  # Each active multiplier falls this fast as a new one rises.

    @staticmethod
    def new(size: int, constraints: int) -> "Program":
        most = size + 1
        limits, scales, multipliers = np.zeros((3, constraints))
        factors = np.zeros((most, size)), np.zeros((most, most)), np.zeros(most)
        normals, active = np.zeros((constraints, size)), np.zeros(most, np.int64)
        return Program(normals, limits, scales, multipliers, active, *factors)


def project(point: np.ndarray, program: Program, constraints: int) -> bool:
    """Move `point` to the nearest feasible one, and set the multipliers. False if there is none."""
    multipliers, active = program.multipliers, program.active
    fill(multipliers, 0.0)
    count = factored = 0
    entering, rounding = -1, 1e-15 * length(point)
    for _ in range(5 * constraints):
        if entering < 0:
            entering = _most_broken(point, program, constraints, rounding)
            if entering < 0:
                return True
        active[count] = entering
        for k in range(factored, count + 1):
            copy(program.normals[active[k]], program.basis[k])
            program.triangle[k, k] = orthonormalise(program.basis, k, program.triangle[k])
        rise, leaving = _longest_rise(point, program, count)
        if not rise < math.inf:
            return False
        mix(point, 1.0, program.basis[count], -rise * program.triangle[count, count])
        multipliers[entering] += rise
        for k in range(count):
            multipliers[active[k]] -= rise * program.release[k]
        if leaving < 0:
            count, factored, entering = count + 1, count + 1, -1
        else:
            multipliers[active[leaving]] = 0.0
            copy(active[leaving + 1 : count], active[leaving:])
            count, factored = count - 1, leaving
    return False


def _most_broken(point: np.ndarray, program: Program, constraints: int, worst: float) -> int:
    found = -1
    for j in range(constraints):
        excess = dot(program.normals[j], point) - program.limits[j]
        if (excess > worst) & (program.multipliers[j] == 0):
            found, worst = j, excess
    return found


def _longest_rise(point: np.ndarray, program: Program, count: int) -> tuple[float, int]:
    """The entering multiplier rises until its constraint holds, or the one returned falls to 0."""
    active, triangle, release = program.active, program.triangle, program.release
    rise, leaving, free = math.inf, -1, triangle[count, count]
    if (free > DEPENDENT) & (count < len(point)):
        entering = active[count]
        rise = (dot(program.normals[entering], point) - program.limits[entering]) / (free * free)
    for k in range(count - 1, -1, -1):
        rate = triangle[count, k]
        for i in range(k + 1, count):
            rate -= triangle[i, k] * release[i]
        release[k] = rate / triangle[k, k]
        if (release[k] > DEPENDENT) & (program.multipliers[active[k]] < rise * release[k]):
            rise, leaving = program.multipliers[active[k]] / release[k], k
    return rise, leaving
