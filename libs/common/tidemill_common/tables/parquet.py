"""Reads a snapshot's file, one row group at a time."""

import json
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tidemill_common.tables.values import as_json

ORIGIN = b"tidemill.origin"
KEY = b"tidemill.key"
BATCH_ROWS = 8192

Readable = Path | IO[bytes]


def read_schema(path: Readable) -> pa.Schema:
    with pq.ParquetFile(path) as file:
        return file.schema_arrow.remove_metadata()


def count_rows(path: Readable) -> int:
    return pq.read_metadata(path).num_rows


def read_origin(path: Path) -> dict[str, Any] | None:
    origin: dict[str, Any] | None = _footer(path, ORIGIN)
    return origin


def read_key(path: Path) -> tuple[str, ...]:
    """The key that was found unique when the snapshot was written."""
    return tuple(_footer(path, KEY) or ())


def read_batches(path: Readable, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Small ones, decoded in this thread: Arrow's allocator keeps much of what each of its threads has freed."""
    names = None if columns is None else list(columns)
    # Reading ahead pays only where each read is a request.
    with pq.ParquetFile(path, pre_buffer=not isinstance(path, Path)) as file:
        # Group by group, since a group's size is bounded in bytes and a batch's is not.
        for group in range(file.num_row_groups):
            yield from file.iter_batches(BATCH_ROWS, [group], names, use_threads=False)


def rows_at(path: Readable, places: Sequence[int]) -> list[dict[str, Any]]:
    """Rows for JSON, by their places in the file. Only the row groups that hold them are read."""
    wanted = sorted(set(places))
    rows: list[dict[str, Any]] = []
    with pq.ParquetFile(path) as file:
        end = 0
        for group in range(file.num_row_groups):
            start, end = end, end + file.metadata.row_group(group).num_rows
            if here := wanted[bisect_left(wanted, start) : bisect_left(wanted, end)]:
                rows += _json_rows(file.read_row_group(group), [place - start for place in here])
    found = dict(zip(wanted, rows, strict=True))
    return [found[place] for place in places]


def _json_rows(table: pa.Table, places: list[int]) -> list[dict[str, Any]]:
    columns = [as_json(column.combine_chunks()) for column in table.take(places).columns]
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]


def _footer(path: Path, name: bytes) -> Any:
    return json.loads((pq.read_metadata(path).metadata or {}).get(name, b"null"))
