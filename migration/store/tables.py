"""Epochs as the rows of each table."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from islands.core.population import Individuals
from islands.core.scores import COST, VIOLATION
from islands.problem import Problem
from migration.coordinator import Epoch
from migration.store import history
from migration.store.files import FORMAT, FRONTS, TABLES

Columns = dict[str, np.ndarray]
#: Epochs, each with the search time at its end.
Timed = list[tuple[Epoch, float]]

_TYPES = {
    **dict.fromkeys(["epoch", "generation", "evaluations", "front_size"], np.int64),
    **dict.fromkeys(["island", "source", "target", "origin"], np.int32),
    **dict.fromkeys(["fitness", "violation", "best", "mean", "diversity", "seconds"], np.float64),
    "accepted": np.bool_,
    "search": np.bytes_,
}
COLUMNS = {
    "history": " ".join(history.ROW.names or ()),
    "migrations": "epoch source target fitness origin accepted",
    "restarts": "epoch island best violation",
    "populations": "epoch generation island fitness violation origin genome",
    "solutions": "epoch island fitness genome",
    "fronts": "epoch island genome",
}


class Tables:
    """Each table's method yields its record batches, with fitness in the user's sign."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._sign = problem, problem.sign
        self.names = (*TABLES, FRONTS) if problem.several else TABLES
        self._no_genomes = np.zeros((0, problem.genome.size), problem.genome.dtype)

    def write(self, table: str, batches: list[Columns], file: BinaryIO) -> None:
        names = self._columns(table)
        empty = {name: self._no_genomes if name == "genome" else np.zeros(0) for name in names}
        schema = _batch(empty, names).schema.with_metadata({"gaisland_format": str(FORMAT)})
        options = pa.ipc.IpcWriteOptions(allow_64bit=True)  # A snapshot may pass 2**31 genes.
        with pa.ipc.new_file(file, schema, options=options) as writer:
            for columns in batches:
                writer.write_batch(_batch(columns, names))

    def _columns(self, table: str) -> list[str]:
        """Several objectives each add one, except to the tables that are about a single best."""
        more = history.front_columns if table == "history" else history.objective_columns
        objectives = None if table in ("restarts", "solutions") else self._problem.several
        return [*COLUMNS[table].split(), *more(objectives)]

    def _values(self, scores: np.ndarray) -> Columns:
        objectives = self._problem.several
        values: Any = objectives.values(scores).T if objectives else []
        return dict(zip(history.objective_columns(objectives), values, strict=True))

    def history(self, epochs: Timed) -> Iterator[Columns]:
        rows = [row for timed in epochs for row in history.rows_of(*timed, self._problem)]
        return _from_rows(self._columns("history"), rows)

    def migrations(self, epochs: Timed) -> Iterator[Columns]:
        pieces = []
        for epoch, _ in epochs:
            sources, targets, admitted, migrants = epoch.transfers
            accepted = admitted.copy()
            accepted[admitted] = np.concatenate([report.accepted for report in epoch.reports])
            number, fitness = (
                np.full(len(sources), epoch.number),
                self._sign * migrants.scores[:, COST],
            )
            values = self._values(migrants.scores).values()
            pieces.append((number, sources, targets, fitness, migrants.origins, accepted, *values))
        if any(len(piece[0]) for piece in pieces):
            columns = map(np.concatenate, zip(*pieces, strict=True))
            yield dict(zip(self._columns("migrations"), columns, strict=True))

    def restarts(self, epochs: Timed) -> Iterator[Columns]:
        rows = [
            (epoch.number, island, self._sign * cost, violation)
            for epoch, _ in epochs
            for island, (violation, cost) in epoch.restarts.items()
        ]
        return _from_rows(self._columns("restarts"), rows)

    def populations(self, epochs: Timed) -> Iterator[Columns]:
        """One batch per snapshot, so that a reader can take one without touching the rest."""
        for epoch, _ in epochs:
            groups = [(i, r.members) for i, r in enumerate(epoch.reports) if r.members is not None]
            yield from self._individuals(epoch, groups)

    def solutions(self, epochs: Timed) -> Iterator[Columns]:
        for epoch, _ in epochs:
            yield from self._individuals(epoch, epoch.solutions)

    def fronts(self, epochs: Timed) -> Iterator[Columns]:
        """The run's front is kept whenever its populations are."""
        for epoch, _ in epochs:
            if epoch.members and epoch.frontier and len(epoch.frontier.costs):
                genomes, scores, islands = epoch.frontier.points
                number = np.full(len(islands), epoch.number)
                yield {"epoch": number, "island": islands, "genome": genomes} | self._values(scores)

    def _individuals(
        self, epoch: Epoch, groups: list[tuple[int, Individuals]]
    ) -> Iterator[Columns]:
        if groups:
            genomes, scores, origins = Individuals.join([group for _, group in groups])
            islands = np.repeat([i for i, _ in groups], [len(group.origins) for _, group in groups])
            yield {
                "epoch": np.full(len(islands), epoch.number),
                "generation": np.array([report.generation for report in epoch.reports])[islands],
                "island": islands,
                "fitness": self._sign * scores[:, COST],
                "violation": scores[:, VIOLATION],
                "origin": origins,
                "genome": genomes,
            } | self._values(scores)


def _from_rows(names: list[str], rows: list[tuple]) -> Iterator[Columns]:
    if rows:
        columns = map(np.array, zip(*rows, strict=True))
        yield dict(zip(names, columns, strict=True))


def _batch(columns: Columns, names: list[str]) -> pa.RecordBatch:
    arrays = [_array(np.ascontiguousarray(columns[name], _TYPES.get(name))) for name in names]
    return pa.RecordBatch.from_arrays(arrays, names)


def _array(values: np.ndarray) -> pa.Array:
    """Like `pa.array`, which would import pandas and double a short run's time."""
    if values.ndim == 2:
        genes = _array(values.ravel())
        kind = pa.list_(genes.type, values.shape[1])
        return pa.Array.from_buffers(kind, len(values), [None], children=[genes])
    if values.dtype.kind == "S":
        letters, ends = values.view(np.uint8), np.zeros(len(values) + 1, np.int32)
        np.cumsum(np.strings.str_len(values), out=ends[1:])
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(letters[letters > 0])]
        return pa.Array.from_buffers(pa.string(), len(values), buffers)
    content = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(content)])
