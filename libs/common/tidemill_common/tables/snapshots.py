"""Writes a stream of rows as a snapshot: one Parquet file, whole or not at all."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from tidemill import BadInput, TidemillError
from tidemill_common.tables.parquet import KEY, ORIGIN, count_rows, read_schema
from tidemill_common.tables.values import Values, as_text, plain, type_name
from tidemill_common.validation import shown, suggest

# A row group is what a writer or a reader holds at once, and what a preview decodes.
GROUP_ROWS = 131_072
GROUP_BYTES = 24 * 2**20
SAMPLE_ROWS = 4096

# Parquet has no such interval, and Arrow cannot pick rows from a view.
_STORED_TYPES: dict[pa.DataType, pa.DataType] = {
    pa.month_day_nano_interval(): pa.string(),
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
}


class Stopped(TidemillError):
    """The caller asked for the work to end."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """columns: the `name` and `type` of each."""

    path: Path
    rows: int
    columns: list[dict[str, str]]


def write_snapshot(
    batches: pa.RecordBatchReader,
    target: Path,
    *,
    key: Sequence[str] = (),
    origin: Callable[[], dict[str, Any]] | None = None,
    stop: threading.Event | None = None,
) -> Snapshot:
    """Reads in the caller's thread while another writes, and closes `batches`. A failure leaves no file."""
    partial = target.with_name(f"{target.name}.partial")
    try:
        with batches:
            check_columns(batches.schema.names, key)
            ascending = _write(batches, partial, key, origin, stop)
        if key and not ascending:
            from tidemill_common.tables.keys import check_unique  # DuckDB is loaded only for this.

            check_unique(partial, key, target.parent)
        check_stop(stop)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return open_snapshot(target)


def open_snapshot(path: Path) -> Snapshot:
    columns = [{"name": field.name, "type": type_name(field.type)} for field in read_schema(path)]
    return Snapshot(path, count_rows(path), columns)


def stored_schema(schema: pa.Schema) -> pa.Schema:
    """As a snapshot gives it back: Parquet keeps whole seconds as milliseconds, and intervals are text."""
    return pa.schema([_stored_field(field) for field in schema])


def as_stored(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    columns = [as_text(column) if types.is_interval(column.type) else column for column in batch.columns]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def check_columns(names: Sequence[str], key: Sequence[str]) -> None:
    if not names:
        raise BadInput("The table has no columns. Select at least one.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BadInput(f"Several columns are named {shown(repeated[0])}. Give each its own name.")
    for name in key:
        if name not in names:
            raise BadInput(f"The key names {shown(name)}, which is not a column. {suggest(name, names)}")


def check_stop(stop: threading.Event | None) -> None:
    if stop and stop.is_set():
        raise Stopped("The refresh was stopped before it ended.")


def _write(
    batches: pa.RecordBatchReader,
    path: Path,
    key: Sequence[str],
    origin: Callable[[], dict[str, Any]] | None,
    stop: threading.Event | None,
) -> bool:
    """Whether the rows came in strictly ascending order of the key's first column, which proves it unique."""
    schema = stored_schema(batches.schema)
    groups = _groups(batches, schema, stop)
    group: pa.Table | None = next(groups, schema.empty_table())
    assert group is not None
    ascent = _Ascent(key[0] if key else None)
    options: dict[str, Any] = {
        "use_dictionary": _repetitive(group),
        "store_decimal_as_integer": True,
        # Those of text cost the most, and seldom let a query skip rows.
        "write_statistics": [field.name for field in schema if not types.is_string(field.type)],
    }
    with (
        pq.ParquetWriter(path, schema, compression="snappy", **options) as file,
        ThreadPoolExecutor(1) as pool,
    ):
        writing: Future[None] | None = None
        while group is not None:
            ascent.follow(group)
            if writing:
                writing.result()
            writing = pool.submit(file.write_table, group)
            group = next(groups, None)
        assert writing
        writing.result()
        footer = {KEY: list(key)} | ({ORIGIN: origin()} if origin else {})
        file.add_key_value_metadata({name.decode(): json.dumps(value) for name, value in footer.items()})
    return ascent.holds


def _groups(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, stop: threading.Event | None
) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        check_stop(stop)
        row_bytes = batch.nbytes // max(batch.num_rows, 1) + 1
        step = max(1, min(GROUP_ROWS, GROUP_BYTES // row_bytes) // 2)
        for start in range(0, batch.num_rows, step):
            held.append(as_stored(batch.slice(start, step), schema))
            rows += held[-1].num_rows
            size += held[-1].num_rows * row_bytes
            if rows >= GROUP_ROWS or size >= GROUP_BYTES:
                yield pa.Table.from_batches(held)
                held, rows, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)


def _repetitive(group: pa.Table) -> list[str]:
    """The columns worth a dictionary. Trying one on every column in every group doubles the time to write."""
    names = []
    for name, column in zip(group.column_names, group.slice(0, SAMPLE_ROWS).columns, strict=True):
        sample = plain(column.combine_chunks())
        if not types.is_nested(sample.type) and len(as_text(sample).unique()) < len(sample) / 2:
            names.append(name)
    return names


def _stored_field(field: "pa.Field[Any]") -> "pa.Field[Any]":
    # Always nullable: Arrow does not check a source's word for that.
    schema = pa.schema([(field.name, _STORED_TYPES.get(field.type, field.type))])
    sink = pa.BufferOutputStream()
    try:
        pq.ParquetWriter(sink, schema).close()
    except pa.ArrowException:
        raise BadInput(
            f"Column {shown(field.name)} has the type {field.type}, which a snapshot cannot hold. "
            "Cast it to text in a query, or leave it out."
        ) from None
    return pq.read_schema(pa.BufferReader(sink.getvalue())).field(0).remove_metadata()


class _Ascent:
    def __init__(self, column: str | None) -> None:
        self._column = column or ""
        self._last: list[Values] = []
        self.holds = column is not None

    def follow(self, group: pa.Table) -> None:
        if not self.holds or not group.num_rows:
            return
        column = group.column(self._column)
        if column.null_count or not (types.is_integer(column.type) or types.is_string(column.type)):
            self.holds = False
            return
        values: Values = pa.concat_arrays([*self._last, *column.chunks])
        self.holds = not pc.any(pc.greater_equal(values[:-1], values[1:])).as_py()
        self._last = [values[-1:]]
