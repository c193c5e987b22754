"""A DuckDB that joins and groups snapshots of any size in bounded memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from tidemill import SetupError
from tidemill_common.tables.parquet import read_batches, read_schema
from tidemill_common.tables.values import Values

MEMORY_MB = 96
MOST_MEMORY_MB = 4096

Conversion = Callable[[Values], Values]


@contextmanager
def spilling_database(scratch: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    pa.default_memory_pool().release_unused()
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        config: dict[str, Any] = {
            "memory_limit": f"{MEMORY_MB}MB",
            "threads": 1,  # Each thread needs memory of its own.
            "temp_directory": folder,
            "preserve_insertion_order": False,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false")
            yield database


def attach(
    database: duckdb.DuckDBPyConnection, name: str, path: Path, columns: Mapping[str, tuple[str, Conversion]]
) -> None:
    """Lets SQL read a snapshot's columns, converted, under names of our own, with each row's `place`.

    Users' names never reach SQL, which would not tell `a` from `A`.
    """
    database.register(name, _Stream(path, columns))


def fetch_all(
    database: duckdb.DuckDBPyConnection, query: str, parameters: Mapping[str, Any] | None = None
) -> list[tuple[Any, ...]]:
    """Allows more memory until the query fits. DuckDB spills any number of rows, but holds thousands at once."""
    megabytes = MEMORY_MB
    while True:
        try:
            return database.execute(query, parameters).fetchall()
        except duckdb.OutOfMemoryException:
            megabytes *= 2
            if megabytes > MOST_MEMORY_MB:
                raise SetupError(
                    f"These rows cannot be compared in {MOST_MEMORY_MB:,} MB of memory and the free disk space. "
                    "Leave out the largest columns, or make room on the disk."
                ) from None
            database.execute(f"SET memory_limit = '{megabytes}MB'")


def all_same(left: str, right: str, names: Iterable[str]) -> str:
    """SQL for two rows that agree in these columns, where null equals null."""
    return " AND ".join(f"{left}.{name} IS NOT DISTINCT FROM {right}.{name}" for name in names) or "true"


class _Stream:
    """Not a RecordBatchReader, which can be read once only, and which DuckDB reads ahead of without bound."""

    def __init__(self, path: Path, columns: Mapping[str, tuple[str, Conversion]]) -> None:
        self._path, self._columns = path, columns
        empty = pa.RecordBatch.from_pylist([], read_schema(path))
        self._schema = self._convert(empty, 0).schema

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reader: Any = pa.RecordBatchReader.from_batches(self._schema, self._batches())
        return reader.__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in read_batches(
            self._path, list(dict.fromkeys(name for name, _ in self._columns.values()))
        ):
            yield self._convert(batch, start)
            start += batch.num_rows

    def _convert(self, batch: pa.RecordBatch, start: int) -> pa.RecordBatch:
        converted = {alias: convert(batch.column(name)) for alias, (name, convert) in self._columns.items()}
        return pa.record_batch({"place": pa.array(np.arange(start, start + batch.num_rows)), **converted})
