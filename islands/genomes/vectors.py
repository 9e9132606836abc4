"""Genomes of independent genes, all of one type."""

from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from islands.core.errors import InputError
from islands.genomes.base import Genome
from islands.operators import vectors

LARGEST_INTEGER = 2**52  # Every range must be exact in a float.
LARGEST_REAL = 1e150  # Below it, sums and differences stay finite.


def checked_bounds(name: str, low: Any, high: Any, size: int, whole: bool) -> tuple[Any, Any]:
    """Return two bounds, each one number or one per gene, or say what is wrong with them."""
    limit = LARGEST_INTEGER if whole else LARGEST_REAL
    low, high = np.asarray(low), np.asarray(high)
    for bound in low, high:
        if bound.dtype.kind not in "iuf" or bound.shape not in ((), (size,)):
            raise InputError(f"{name}: a bound should be one number, or one for each gene")
        if not (np.abs(bound.astype(float)) <= limit).all():
            raise InputError(f"{name}: bounds should be finite, and within +-{limit:.1e}")
        if whole and (bound % 1 != 0).any():
            raise InputError(f"{name}: bounds should be whole numbers")
    if (low > high).any():
        raise InputError(f"{name}: low should not be above high")
    return low, high


def checked_scales(name: str, low: Any, log: Any, size: int) -> Any:
    """Return the kinds of genes on these scales, or say what is wrong with them."""
    log = np.asarray(log)
    if log.dtype.kind not in "bi" or log.shape not in ((), (size,)):
        raise InputError(f"{name}: log should be True or False, or one of them for each gene")
    if ((log != 0) & (low <= 0)).any():
        raise InputError(f"{name}: on a log scale, low should be above 0")
    return (vectors.LOGARITHMIC * (log != 0)).tolist()


def sized_bounds(name: str, size: Any, low: Any, high: Any) -> tuple[Any, ...]:
    """Return the size and both bounds, which may have come as a (low, high) for each gene."""
    if low is not None and high is not None:
        return size, low, high
    given = size if low is None else low
    pairs = np.array(given, object)
    if high is not None or pairs.ndim != 2 or pairs.shape[1] != 2:
        forms = f"{name}(3, 0, 5) or {name}([(0, 1), (2, 5)])"
        raise InputError(f"{name} needs a size, low and high, or a pair for each gene: {forms}")
    return len(pairs) if low is None else size, *pairs.T.tolist()


class Binary(Genome):
    """`size` genes, each 0 or 1."""

    crossovers = vectors.CROSSOVERS
    mutations = MappingProxyType({"flip": vectors.flip})
    default_crossover = "two_point"
    default_mutation = "flip"
    create = vectors.create_bits
    is_valid = vectors.is_valid
    rule = "hold only 0 and 1"

    def __init__(self, size: int) -> None:
        super().__init__(size, np.int8, 0, 1, vectors.WHOLE)


class Integer(Genome):
    """`size` whole numbers from `low` to `high`, both included, or a list of such pairs."""

    crossovers = vectors.CROSSOVERS
    mutations = MappingProxyType({"creep": vectors.creep, "reset": vectors.reset})
    default_crossover = "uniform"
    default_mutation = "creep"
    create = vectors.create_integers
    is_valid = vectors.is_valid

    def __init__(
        self, size: int | ArrayLike, low: ArrayLike | None = None, high: ArrayLike | None = None
    ) -> None:
        genes, low, high = sized_bounds("Integer", size, low, high)
        bounds = checked_bounds("Integer", low, high, genes, whole=True)
        super().__init__(genes, np.int64, *bounds, vectors.WHOLE)


class Real(Genome):
    """`size` real numbers from `low` to `high`, or a list with such a pair for each gene.

    With `log`, each factor of ten is as likely as any other. It too may be given per gene.
    """

    crossovers = MappingProxyType({"blend": vectors.blend, **vectors.CROSSOVERS})
    mutations = MappingProxyType({"gaussian": vectors.gaussian})
    default_crossover = "blend"
    default_mutation = "gaussian"
    create = vectors.create_reals
    is_valid = vectors.is_valid
    default_search = "de"

    def __init__(
        self,
        size: int | ArrayLike,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        log: ArrayLike = False,
    ) -> None:
        genes, low, high = sized_bounds("Real", size, low, high)
        bounds = checked_bounds("Real", low, high, genes, whole=False)
        super().__init__(genes, np.float64, *bounds, checked_scales("Real", bounds[0], log, genes))

    def describe(self) -> dict[str, Any]:
        log = np.asarray(self.limits[2], bool)
        return super().describe() | ({"log": log.tolist()} if log.any() else {})
