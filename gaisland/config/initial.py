"""The individuals that a run starts from."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from gaisland.results import Result
from islands.errors import InputError
from islands.genomes import Genome


def starting_genomes(initial: Any, genome: Genome, room: int) -> np.ndarray:
    """Return a list of solutions, or the best of an earlier run, as rows of stored genes."""
    if isinstance(initial, Result):
        initial = [initial.solution, *initial.population][:room]
    elif isinstance(initial, str | os.PathLike) or hasattr(initial, "populations"):
        initial = _from_folder(Path(getattr(initial, "path", initial)), genome, room)
    try:
        solutions = [] if initial is None else list(initial)
    except TypeError:
        raise InputError("initial: should be a list of solutions or an earlier run") from None
    if len(solutions) > room:
        raise InputError(
            f"initial: has {len(solutions)} individuals, and room for {room}; raise population"
        )
    genomes = np.zeros((len(solutions), genome.size), genome.dtype)
    for number, solution in enumerate(solutions):
        try:
            genomes[number] = genome.encode(solution)
        except (InputError, ValueError) as error:
            raise InputError(f"initial: individual {number} {error}") from None
    return genomes


def _from_folder(path: Path, genome: Genome, room: int) -> list[Any]:
    from gaisland.analysis.run import load

    run = load(path)
    ours, theirs = genome.describe(), run.manifest["genome"]
    if (ours["type"], ours["size"]) != (theirs["type"], theirs["size"]):
        raise InputError(
            f"initial: {path} has {theirs['size']} {theirs['type']} genes, not {genome!r}"
        )
    last = run.populations(epoch=-1)
    last = last.sort_values(
        ["violation", "fitness"], ascending=[True, not run.maximize], kind="stable"
    )
    members = [genome.decode(np.asarray(genes)) for genes in last["genome"][:room]]
    # The best may belong to an island that has restarted since.
    result = run.result or {}
    genes = result.get("genes") or result.get("solution")
    best = [np.asarray(genes)] if genes else []
    return [*map(genome.decode, best), *members][:room]
