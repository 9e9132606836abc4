"""Reads a run's Arrow files, touching only the parts that were asked for."""

import bisect
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pyarrow as pa

from islands.core.errors import InputError
from migration.store import files, format_1
from migration.store.tables import COLUMNS, Columns

ISLAND_COLUMNS = {"island", "source", "target", "origin"}
ATTEMPTS = 5
FORMAT_KEY = b"gaisland_format"

P = ParamSpec("P")
T = TypeVar("T")


def _retried(read: Callable[P, T]) -> Callable[P, T]:
    """A run that resumes deletes its last files, perhaps just after we have listed them."""

    @functools.wraps(read)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(ATTEMPTS):
            try:
                return read(*args, **kwargs)
            except FileNotFoundError as error:
                missing = error
        raise InputError(f"the run folder is damaged: {missing}")

    return attempt


class Table:
    """One folder of Arrow files. They are mapped into memory, so what is skipped is never read."""

    def __init__(self, folder: Path, islands: int, genes: int, search: str) -> None:
        self._folder, self._islands, self._search = folder, islands, search
        file = folder / files.SCHEMA
        if not file.is_file():
            raise InputError(f"{folder.parent} is damaged: it has no {folder.name}/{file.name}")
        self._schema = self._open(file)[0]
        self.names: list[str] = self._schema.names
        if missing := set(COLUMNS[folder.name].split()) - set(self.names):
            raise InputError(f"{file} is damaged: it lacks the column {min(missing)}")
        if "genome" in self.names and genes != getattr(
            self._schema.field("genome").type, "list_size", None
        ):
            raise InputError(f"{file} is from another run: its genomes do not have {genes:,} genes")

    @_retried
    def read(
        self,
        names: Sequence[str],
        epochs: Sequence[int] | None = None,
        choose: Callable[[Columns], np.ndarray] | None = None,
    ) -> Columns:
        """Return columns of the batches that start at the sorted `epochs`, or of all.

        `choose` is given each batch, and returns the rows to keep.
        """
        nothing = _Views(pa.RecordBatch.from_pylist([], self._schema))
        pieces = {name: [nothing[name]] for name in names}
        for batch in map(_Views, self._batches(epochs)):
            rows = choose(batch) if choose else slice(None)
            for name, column in pieces.items():
                # It is copied, so that no file stays mapped: Windows could not delete it.
                piece = batch[name][rows]
                column.append(piece.copy() if isinstance(piece, np.ndarray) else piece)
        columns = {name: _joined(pieces.pop(name)) for name in list(pieces)}
        for name in ISLAND_COLUMNS & columns.keys():
            if not ((columns[name] >= 0) & (columns[name] < self._islands)).all():
                raise InputError(
                    f"{self._folder} is damaged or from another run: its column {name} "
                    f"names an island beyond the {self._islands:,} in {files.CONFIG}"
                )
        return columns

    @_retried
    def first_epochs(self, at_least: int | None = None) -> list[int]:
        """Return the epoch at which each batch starts; or of only the last files, if that many."""
        epochs: list[int] = []
        for first, last, file in reversed(files.parts(self._folder)):
            epochs += reversed([epoch for epoch, _ in self._contents(first, last, file)])
            if at_least is not None and len(epochs) >= at_least:
                break
        return epochs[::-1]

    def _open(self, file: Path) -> tuple[pa.Schema, list[pa.RecordBatch]]:
        schema, batches = _open(file)
        if self._folder.name == "history" and schema.metadata[FORMAT_KEY] == b"1":
            blank = pa.RecordBatch.from_pylist([], schema)
            blank, *batches = (format_1.history(old, self._search) for old in (blank, *batches))
            schema = blank.schema
        return schema, batches

    def _batches(self, epochs: Sequence[int] | None) -> Iterator[pa.RecordBatch]:
        def wanted(first: int, last: int) -> bool:
            return epochs is None or bisect.bisect(epochs, last) > bisect.bisect(epochs, first - 1)

        files.check_whole(self._folder)
        previous = -1
        for first, last, file in files.parts(self._folder):
            if first <= previous:
                raise InputError(f"{file} repeats epochs of the file before it; remove the copy")
            previous = last
            if wanted(first, last):
                yield from (b for at, b in self._contents(first, last, file) if wanted(at, at))

    def _contents(self, first: int, last: int, file: Path) -> Iterator[tuple[int, pa.RecordBatch]]:
        schema, batches = self._open(file)
        if schema != self._schema:
            raise InputError(f"{file} is damaged or from another run: its columns are different")
        for batch in filter(len, batches):
            epochs = batch["epoch"]
            start, end = epochs[0].as_py(), epochs[-1].as_py()
            if epochs.null_count or not first <= start <= end <= last:
                raise InputError(f"{file} is damaged: its rows are not those that its name gives")
            yield start, batch


class _Views(Columns):
    """A batch's columns as NumPy arrays over the file's own bytes, each made when first used."""

    def __init__(self, batch: pa.RecordBatch) -> None:
        self._batch = batch

    def __missing__(self, name: str) -> np.ndarray:
        column = self._batch[name]
        if name == "genome":
            genes = column.flatten().to_numpy(zero_copy_only=False)
            return genes.reshape(-1, column.type.list_size)
        return column if column.type == pa.string() else column.to_numpy(zero_copy_only=False)


def _joined(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    return pa.concat_arrays(pieces).to_pandas().array  # Text takes the form that pandas prefers.


def _open(file: Path) -> tuple[pa.Schema, list[pa.RecordBatch]]:
    try:
        with pa.memory_map(str(file)) as source:
            reader = pa.ipc.open_file(source)
            batches = [reader.get_batch(i) for i in range(reader.num_record_batches)]
            for batch in batches:
                batch.validate()
            written = (reader.schema.metadata or {}).get(FORMAT_KEY)
            reader.schema.names  # noqa: B018 (damage may leave a name that is not text)
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{file} is damaged or cannot be read: {error}") from None
    if written not in [b"%d" % number for number in range(1, files.FORMAT + 1)]:
        raise InputError(f"{file} is not a gaisland table of format {files.FORMAT} or earlier")
    return reader.schema, batches
