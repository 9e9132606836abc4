"""The individuals that a run starts from."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gaisland.config.messages import prefixed
from gaisland.results import Result
from islands.core.errors import InputError
from islands.genomes import Float, Genome, Mixed
from islands.operators.vectors import LOGARITHMIC, WHOLE

log = logging.getLogger("gaisland")


def starting_genomes(initial: Any, genome: Genome, room: int, seed: int) -> np.ndarray:
    """Return a list of solutions, or the best of an earlier run, as rows of stored genes."""
    with prefixed("initial"):
        if isinstance(initial, Result):
            initial = _carried_over(_best_of(initial, room), genome, seed)
        elif isinstance(initial, str | os.PathLike) or hasattr(initial, "populations"):
            path = Path(getattr(initial, "path", initial))
            if path.suffix == ".npy" and not path.is_dir():
                initial = _from_file(path, genome)
            elif path.is_file():
                raise InputError(
                    f"{path} is neither a run folder nor a .npy file; give its solutions as a list"
                )
            else:
                initial = _carried_over(_from_folder(path, genome, room), genome, seed)
    try:
        solutions = [] if initial is None else list(initial)
    except TypeError:
        raise InputError("initial: should be a list of solutions or an earlier run") from None
    if isinstance(initial, Mapping) or (solutions and all(map(np.isscalar, solutions))):
        raise InputError("initial: should be a list of solutions; for one, write initial=[x0]")
    if len(solutions) > room:
        raise InputError(
            f"initial: has {len(solutions)} individuals, and room for {room}; raise population"
        )
    genomes = np.zeros((len(solutions), genome.size), genome.dtype)
    for number, solution in enumerate(solutions):
        try:
            genomes[number] = genome.encode(solution)
        except ValueError as error:
            raise InputError(f"initial: individual {number} {error}") from None
    return genomes


def _best_of(result: Result, room: int) -> list[Any]:
    if result.problem.several and len(result.front):
        return result.front.thinned(room).solution.tolist()
    return [result.solution, *result.population][:room]


def _from_file(file: Path, genome: Genome) -> list[Any]:
    """Read the stored genes that a run folder keeps of its own `initial`."""
    try:
        with file.open("rb") as stream:
            rows = np.lib.format.read_array(stream, allow_pickle=False)
    except Exception as error:  # NumPy lets the errors of Python's parser through.
        raise InputError(f"{file} cannot be read: {getattr(error, 'strerror', error)}") from None
    if rows.ndim != 2 or rows.shape[1] != genome.size or rows.dtype.kind not in "biuf":
        raise InputError(f"{file} should hold a row of {genome.size} genes for each individual")
    with _fitting(file, genome):
        return [_decoded(genes, genome.describe(), genome) for genes in rows]


def _from_folder(path: Path, genome: Genome, room: int) -> list[Any]:
    from gaisland.analysis.run import load

    run = load(path)
    ours, theirs = genome.describe(), run.manifest["genome"]
    named = "parameters" in ours and "parameters" in theirs
    if not named and (ours["type"], ours["size"]) != (theirs["type"], theirs["size"]):
        raise InputError(f"{path} has {theirs['size']} {theirs['type']} genes, not {genome!r}")
    # The best may belong to an island that has restarted since.
    result = run.result or {}
    best = result.get("genes") or result.get("solution")
    rows = [*([best] if best else []), *run.fittest(room)["genome"]][:room]
    if run.objectives and len(front := run.front):
        rows = list(run.front_genes()[front.thinned(room).index])
    if not rows:
        raise InputError(f"{path} has saved no individual yet")
    with _fitting(path, genome):
        return [_decoded(_numbers(genes), theirs, genome) for genes in rows]


@contextlib.contextmanager
def _fitting(path: Path, genome: Genome) -> Iterator[None]:
    try:
        yield
    except (IndexError, TypeError, ValueError):
        raise InputError(f"{path} has genes that do not fit {genome!r}") from None


def _decoded(genes: np.ndarray, then: dict[str, Any], now: Any) -> Any:
    """Return what genes stood for in the genome described by `then`, in the terms of `now`."""
    if "parameters" in then:
        sizes = [part.get("size", 1) for part in then["parameters"].values()]
        pieces = zip(then["parameters"].items(), np.split(genes, np.cumsum(sizes)), strict=False)
        return {
            name: _decoded(piece, part, now.parameters[name])
            for (name, part), piece in pieces
            if name in now.parameters
        }
    values = genes.tolist()
    if "options" in then:
        values = [_option(int(gene), then["options"], now) for gene in values]
    elif "size" in then:
        return genes
    elif then["type"] == "int":
        return int(values[0])
    return values if "size" in then else values[0]


def _option(index: int, labels: list[Any], now: Any) -> Any:
    """A folder knows an object by its text, in which an address differs between processes."""
    old, new = (
        [re.sub(r" at 0x\w+", "", repr(label)) for label in options]
        for options in (labels, now.describe().get("options", []))
    )
    if old == new:
        return now.options[index]
    return now.options[new.index(old[index])] if old[index] in new else labels[index]


def _carried_over(solutions: list[Any], genome: Genome, seed: int) -> list[Any]:
    """Fit an earlier run's parameters to this one's by name. New ones are drawn at random."""
    if not isinstance(genome, Mixed) or not all(isinstance(s, Mapping) for s in solutions):
        return solutions
    parameters, rng, kept, faults = genome.parameters, np.random.default_rng(seed), [], []
    if not solutions or not parameters.keys() & solutions[0].keys():
        raise InputError(f"the earlier run has none of the parameters {', '.join(parameters)}")
    for old in solutions:
        new = {n: old[n] if n in old else _drawn(n, part, rng) for n, part in parameters.items()}
        try:
            genome.encode(new)
            kept.append(new)
        except ValueError as error:  # An option has gone, or a range is narrower.
            faults.append(error)
    if not kept:
        raise InputError(f"no individual of the earlier run fits: the best {faults[0]}")
    if faults:
        log.warning(f"initial: left out {len(faults):,} that no longer fit; one {faults[0]}.")
    return kept


def _drawn(name: str, part: Any, rng: np.random.Generator) -> Any:
    if not isinstance(part, Float):
        raise InputError(f"the earlier run has no {name!r}")
    if part.kind & WHOLE and not part.kind & LOGARITHMIC:
        return part.decode(rng.integers(int(part.low), int(part.high) + 1).item())
    share = rng.random()
    if part.kind & LOGARITHMIC:
        return part.decode(part.low * (part.high / part.low) ** share)
    return part.low + (part.high - part.low) * share


def _numbers(genes: Any) -> np.ndarray:
    """Integers stay as they are, since floats would round large ones."""
    row = np.asarray(genes)
    return row if row.dtype.kind in "iu" else row.astype(float)
