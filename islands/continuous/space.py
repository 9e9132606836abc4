"""The coordinates in which the methods work: every ordered gene has a range of length 1.

Real genes come first, then whole numbers, and then labels: choices, and the items of a subset or
permutation, which keep their values. Fixed genes have no coordinate. Ranges are scaled but not
shifted, so a value near zero keeps its precision however wide the bounds are.
"""

import math
from typing import NamedTuple

import numpy as np

from islands.compiling import frozen, inline
from islands.compiling.packing import by_reference
from islands.genomes import Genome
from islands.operators.vectors import LOGARITHMIC, UNORDERED, WHOLE, Bounds

AXIS = np.dtype([("gene", "i8"), ("scale", "f8"), ("least", "f8"), ("most", "f8")])


@by_reference
class Space(NamedTuple):
    axes: np.ndarray  # It holds each coordinate's gene, its unit, and the gene's own bounds.
    box: Bounds  # It is in coordinates.
    reals: int
    ordered: int  # It counts the reals and the whole numbers.

    @staticmethod
    def of(genome: Genome) -> "Space":
        bounds = genome.bounds_of(slice(None))
        free = np.flatnonzero(bounds.low < bounds.high)
        free = free if len(free) else np.arange(1)
        genes = free[np.argsort(bounds.kinds[free] & (WHOLE | UNORDERED), kind="stable")]
        least, most, kinds = (column[genes] for column in bounds)
        ordered = kinds & UNORDERED == 0
        margin = np.where(ordered & (kinds & WHOLE != 0), 0.5, 0.0)
        ends = np.array([least - margin, most + margin])
        np.log(ends, out=ends, where=kinds & LOGARITHMIC != 0)
        scale = np.where(ordered & (ends[0] < ends[1]), ends[1] - ends[0], 1.0)
        axes = np.rec.fromarrays([genes, scale, least, most], AXIS).view(np.ndarray)
        box = Bounds(*map(frozen, (ends[0] / scale, ends[1] / scale, kinds)))
        return Space(axes, box, int((kinds & WHOLE == 0).sum()), int(ordered.sum()))


@inline
def to_gene(coordinate: float, space: Space, k: int) -> float:
    axis, kind = space.axes[k], space.box.kinds[k]
    value = coordinate * axis.scale
    if kind & LOGARITHMIC:
        value = math.exp(value)
    if kind & WHOLE:
        value = np.floor(value + 0.5)
    # The ends are exact, and a NaN from a method that has broken down stays within them.
    value = min(max(value, axis.least), axis.most) if coordinate > space.box.low[k] else axis.least
    return axis.most if coordinate >= space.box.high[k] else value


@inline
def to_coordinate(value: float, space: Space, k: int) -> float:
    scaled = math.log(value) if space.box.kinds[k] & LOGARITHMIC else value
    return scaled / space.axes[k].scale


@inline
def clipped(coordinate: float, space: Space, k: int) -> float:
    return min(max(coordinate, space.box.low[k]), space.box.high[k])


def snapped(coordinate: float, space: Space, k: int) -> float:
    """Return the coordinate of the nearest value that the gene can have."""
    return to_coordinate(to_gene(coordinate, space, k), space, k)


def cell(coordinate: float, space: Space, k: int) -> float:
    """Return the distance from a whole number to the next."""
    value = to_gene(coordinate, space, k)
    return to_coordinate(value + 0.5, space, k) - to_coordinate(value - 0.5, space, k)
