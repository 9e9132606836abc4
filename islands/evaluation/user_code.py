"""Users' functions, wrapped to look like built-in operators, compiled or interpreted."""

import collections
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from islands.compiling import Function, Kernel, as_outcome, copy, floats, frozen, merged, number
from islands.compiling.packing import Fields, Listed, Scratch, map_leaves
from islands.compiling.source import plain
from islands.core.errors import InputError
from islands.core.outcome import Outcome
from islands.core.rng import Rng
from islands.genomes import Genome, Mixed
from islands.operators import Operator
from islands.problem import CONSTRAINTS, Problem

MEASURES = ("fitness", *CONSTRAINTS)


def compilable(
    role: str,
    function: Function,
    extra: tuple[Any, ...],
    genome: Genome,
    several: bool = False,
    objectives: int = 1,
) -> Operator:
    """Return the operator for Numba. Raises TypeError where it is plain that it cannot compile.

    A measure gives one number, unless it may give `several` amounts, or has more `objectives`.
    """
    function, extra = plain(function), _typed(extra)
    if not hasattr(function, "__code__") or hasattr(function, "__self__"):
        raise TypeError(f"it is a {type(function).__name__}, not a plain function")
    function = Kernel(function)  # It is compiled even if it comes from an installed package.
    present, shown = genome.presenter()
    if role in MEASURES:

        @merged
        def measure(x: np.ndarray, data: Any) -> float:
            return number(function(present(x, data[0]), *data[1]))

        @merged
        def outcome(x: np.ndarray, data: Any) -> Any:
            value, inequalities, equalities = as_outcome(function(present(x, data[0]), *data[1]))
            return number(value), floats(inequalities), floats(equalities)

        @merged
        def amounts(x: np.ndarray, data: Any) -> Any:
            return floats(function(present(x, data[0]), *data[1]))

        @merged
        def values(x: np.ndarray, data: Any) -> Any:
            value, inequalities, equalities = as_outcome(function(present(x, data[0]), *data[1]))
            return floats(value), floats(inequalities), floats(equalities)

        if role == "fitness" and objectives > 1:
            return Operator(values, (shown, extra))
        whole = outcome if role == "fitness" else amounts
        return Operator(whole if several else measure, (shown, extra))
    if genome.coded:
        raise TypeError("it edits a dict of parameters, or items that are not whole numbers")
    is_valid = type(genome).is_valid

    @merged
    def keep(wide: np.ndarray, x: np.ndarray, rules: Any) -> None:
        if not is_valid(wide, rules):
            raise ValueError("it made an invalid genome")
        copy(wide, x)

    @merged
    def edit(x: np.ndarray, rng: Rng, data: Any) -> None:
        wide, rules, _, own = data
        copy(x, wide)
        _take_result(function(wide, rng, *own), wide)
        keep(wide, x, rules)

    @merged
    def cross(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, data: Any) -> None:
        wide, rules, other, own = data
        copy(a, wide)
        _take_result(function(wide, present(b, other), rng, *own), wide)
        keep(wide, child, rules)

    data = Scratch(genome.size, genome.wide), genome.data, shown, extra
    return Operator(cross if role == "crossover" else edit, data)


def _take_result(result: Any, wide: np.ndarray) -> None:
    if result is not None:
        if len(result) != len(wide):
            raise ValueError("it returned a genome of another length")
        for i in range(len(wide)):
            value = result[i]
            wide[i] = value
            if wide[i] != value:
                raise ValueError("it returned a gene of the wrong type")


def _typed(data: Any) -> Any:
    """Return dicts as named tuples and lists as arrays or tuples, which Numba can read."""
    if type(data) is dict:
        if not all(isinstance(key, str) for key in data):
            raise TypeError("its data holds a dict whose keys are not text; an array would compile")
        return _named_tuple(tuple(data))(*map(_typed, data.values()))
    if isinstance(data, list | range):
        if not all(np.isscalar(item) or isinstance(item, list | tuple) for item in data):
            return _typed(tuple(data))
        return frozen(np.array(data).view(Listed))
    if isinstance(data, tuple):
        items = [_typed(item) for item in data]
        return type(data)(*items) if hasattr(data, "_fields") else tuple(items)
    # Ray hands workers contiguous arrays, and a sum must add in one order everywhere.
    return map_leaves(_contiguous, data)


@functools.cache
def _named_tuple(fields: tuple[str, ...]) -> Any:
    """One class for all runs, since Numba keeps every type that it meets."""
    return type("Data", (collections.namedtuple("Data", fields, rename=True), Fields), {})


def _contiguous(leaf: Any) -> Any:
    return frozen(np.asarray(leaf, order="C")) if type(leaf) is np.ndarray else leaf


def interpreted(
    role: str, function: Function, extra: tuple[Any, ...], problem: Problem
) -> Operator:
    """Return the operator for the Python interpreter. Each call gets its own copy of the genome."""
    function, genome = plain(function), problem.genome
    names = problem.several.names if problem.several else ()

    def show(genes: np.ndarray) -> Any:
        x = genome.decode(genes)
        if isinstance(x, np.ndarray):
            x.setflags(write=False)
        return x

    def measure(x: np.ndarray, data: Any) -> Any:
        result = function(show(x), *data)
        return parts_of(result, names) if role == "fitness" else _amounts(result)

    def measure_batch(rows: np.ndarray, data: Any) -> Any:
        batch = [show(row) for row in rows] if isinstance(genome, Mixed) else show(rows)
        result = function(batch, *data)
        if role == "fitness":
            return _batch_parts(result, len(rows), names)
        return _batch_amounts(result, len(rows))

    def edit(x: np.ndarray, rng: Rng, data: Any) -> None:
        own = genome.decode(x)
        x[:] = _genes(genome, own, function(own, rng, *data))

    def cross(a: np.ndarray, b: np.ndarray, child: np.ndarray, rng: Rng, data: Any) -> None:
        own = genome.decode(a)
        child[:] = _genes(genome, own, function(own, show(b), rng, *data))

    if role in MEASURES:
        return Operator(measure_batch if problem.batch else measure, extra)
    return Operator(cross if role == "crossover" else edit, extra)


def parts_of(
    result: Any, names: tuple[str, ...] = ()
) -> tuple[Any, Sequence[float], Sequence[float]]:
    """Return the fitness, the inequalities and the equalities in what a fitness returned.

    With the `names` of several objectives, the fitness is a list of their values.
    """
    if names:
        result = result if isinstance(result, Outcome) else Outcome(result)
        values = _objectives(result.value, names)
        return values, _amounts(result.constraint), _amounts(result.equality)
    if type(result) in (float, np.float64, int, np.int64):
        return result, (), ()
    if isinstance(result, Outcome):
        amounts = _amounts(result.constraint), _amounts(result.equality)
        return _numbers(result.value, ()).item(), *amounts
    return _numbers(result, ()).item(), (), ()


def _batch_parts(result: Any, count: int, names: tuple[str, ...]) -> tuple[np.ndarray, ...]:
    """A batch gives one `Outcome` of arrays, or an `Outcome` for each genome."""
    if isinstance(result, list | tuple) and any(isinstance(item, Outcome) for item in result):
        parts = (parts_of(item, names) for item in result)
        result = Outcome(*map(list, zip(*parts, strict=True)))
    result = result if isinstance(result, Outcome) else Outcome(result)
    amounts = _batch_amounts(result.constraint, count), _batch_amounts(result.equality, count)
    if names:
        return _batch_objectives(result.value, count, names), *amounts
    return _numbers(result.value, (count,)), *amounts


def _objectives(value: Any, names: tuple[str, ...]) -> list[float]:
    """They come in order, or in a dict by name. One NaN, as for a failure, stands for them all."""
    numbers = _as_array(_in_order(value, names))
    if _is_real(numbers) and numbers.shape == () and numbers != numbers:
        return [math.nan] * len(names)
    if not _is_real(numbers) or numbers.squeeze().shape != (len(names),):
        raise InputError(
            f"it should return a number for each of {', '.join(names)}, not {value!r:.80}"
        )
    return numbers.astype(float).ravel().tolist()


def _batch_objectives(value: Any, count: int, names: tuple[str, ...]) -> np.ndarray:
    """Return a row for each genome. A tuple or dict of arrays holds one for each objective."""
    rows = _as_array(_in_order(value, names))
    rows = rows.T if isinstance(value, tuple | dict) else rows
    if not _is_real(rows) or rows.shape != (count, len(names)):
        raise InputError(
            f"it should return {count} rows of {', '.join(names)}, one per genome, "
            f"not an array of shape {rows.shape}"
        )
    return rows.astype(float)


def _in_order(value: Any, names: tuple[str, ...]) -> Any:
    named = isinstance(value, dict) and value.keys() == set(names)
    return [value[name] for name in names] if named else value


def _amounts(value: Any) -> list[float]:
    return [value] if type(value) is float else _array_of_amounts(value).ravel().tolist()


def _batch_amounts(value: Any, count: int) -> np.ndarray:
    """Return a row for each genome. A tuple of arrays holds one for each constraint."""
    if isinstance(value, tuple) and not value:
        return np.zeros((count, 0))
    rows = _array_of_amounts(value)
    rows = rows.T if isinstance(value, tuple) else rows
    if rows.size and (len(np.atleast_1d(rows)) != count or rows.ndim > 2):
        raise InputError(
            f"it should return {count} amounts or rows of amounts, one per genome, "
            f"not an array of shape {rows.shape}"
        )
    return np.array(rows.reshape(count, -1), order="C")


def _array_of_amounts(value: Any) -> np.ndarray:
    amounts = _as_array(value)
    items = value if isinstance(value, list | tuple) else [amounts]
    if any(_as_array(item).dtype == bool for item in items if type(item) is not float):
        raise InputError(
            "it should return an amount that is 0 or less when it is met, not True or False"
        )
    if not _is_real(amounts):
        raise InputError(f"it should return a number or a row of numbers, not {value!r:.80}")
    return amounts.astype(float)


def _as_array(value: Any) -> np.ndarray:
    try:
        return np.asarray(value)
    except ValueError:  # Its items differ in length.
        return np.asarray(None)


def _is_real(numbers: np.ndarray) -> bool:
    return numbers.dtype.kind in "biuf" or all(hasattr(n, "as_integer_ratio") for n in numbers.flat)


def _numbers(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return numbers of this shape. Each may come in a tuple, list or array of its own."""
    numbers = _as_array(value)
    if numbers.size == math.prod(shape) == max(numbers.shape, default=1):
        numbers = numbers.reshape(shape)
    if numbers.shape != shape or not _is_real(numbers):
        wanted = f"{shape[0]} numbers, one per genome" if shape else "one number"
        hint = "; name several with objectives=" * (numbers.ndim > len(shape) and numbers.size > 1)
        raise InputError(f"it should return {wanted}, not {value!r:.80}{hint}")
    return numbers


def _genes(genome: Genome, edited: Any, returned: Any) -> np.ndarray:
    solution = edited if returned is None else returned
    try:
        return genome.encode(solution)
    except InputError as error:
        raise InputError(f"it made an invalid genome, which {error}: {solution!r:.200}") from None
