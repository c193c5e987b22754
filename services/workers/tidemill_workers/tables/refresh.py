"""Brings a table's snapshot up to date with its source.

The previous snapshot is the only state. With no watermark to move, a row that one run did not read still
differs from the source at the next.
"""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path

import pyarrow as pa
import structlog

from tidemill import SetupError
from tidemill.tables import Range, Table, TableSession, TableSource
from tidemill_common.tables.extraction import Extraction
from tidemill_common.tables.parquet import read_batches, read_key, read_schema
from tidemill_common.tables.snapshots import (
    Snapshot,
    as_stored,
    check_columns,
    check_stop,
    stored_schema,
    write_snapshot,
)
from tidemill_common.validation import shown, suggest
from tidemill_workers.tables.haste import HastySession, TooHasty
from tidemill_workers.tables.refresh_plan import Limits, Mask, Plan, plan
from tidemill_workers.tables.refresh_requests import KeysNotFound, fetch_rows
from tidemill_workers.tables.refresh_selection import Selection, is_text

log = structlog.get_logger()

# Past this share of a table, one read of all of it is quicker than asking by key.
MOST_ROWS = 0.5


@dataclass(frozen=True, slots=True)
class Refreshed:
    """fetched_rows: how many of the snapshot's rows were read from the source in this refresh."""

    snapshot: Snapshot
    fetched_rows: int


def refresh(
    source: TableSource,
    session: TableSession,
    table: Table,
    previous: Path | None,
    options: Extraction,
    target: Path,
    scratch: Path,
    *,
    now: datetime,
    last_extracted_at: datetime | None = None,
    stop: threading.Event | None = None,
) -> Refreshed:
    """`previous` must come from the same source. Days, and times without a zone, are in the zone of `now`."""
    if table.cursor and not table.key:
        raise SetupError(
            f"{shown(table.name)} has a cursor but no key, so changed rows cannot be merged. "
            "Add `key`, or remove `cursor`."
        )
    if not options.history and not (table.cursor and (previous or options.is_limited)):
        if isinstance(session, HastySession) and not table.cursor:
            with suppress(TooHasty):
                return _take_whole(
                    table, session.read_hastily(table, options.rows_per_sql_batch), target, stop
                )
        return _take_whole(table, session.read(table, batch_rows=options.rows_per_sql_batch), target, stop)
    with session.read(table, batch_rows=1) as reader:
        schema = reader.schema
    check_columns(schema.names, table.key)
    _check_cursor(table, schema)
    work = _Refresh(source, Selection(session, table, schema, options, now), target, stop)
    if not table.cursor:
        return work.read_all()
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        return work.by_cursor(
            Limits.of(work.selection, table.cursor, last_extracted_at), previous, Path(folder)
        )


def _take_whole(
    table: Table, reader: pa.RecordBatchReader, target: Path, stop: threading.Event | None
) -> Refreshed:
    with reader:
        _check_cursor(table, reader.schema)
        snapshot = _write(table, reader, target, stop)
    return Refreshed(snapshot, snapshot.rows)


@dataclass(frozen=True)
class _Refresh:
    source: TableSource
    selection: Selection
    target: Path
    stop: threading.Event | None

    def read_all(self, within: Sequence[Range] = ()) -> Refreshed:
        with self.selection.read(within=within) as reader:
            snapshot = self._write(reader, self.target)
        return Refreshed(snapshot, snapshot.rows)

    def by_cursor(self, limits: Limits, previous: Path | None, scratch: Path) -> Refreshed:
        table, schema = self.selection.table, stored_schema(self.selection.schema)
        cursor, limited = limits.changed.column, self.selection.options.is_limited
        if not previous or read_schema(previous) != schema or read_key(previous) != table.key:
            if not limited or not is_text(schema.field(cursor).type):
                return self.read_all([limits.changed] if limited else [])
            # The source would compare times as text, so they are picked here.
            previous = self._write(schema.empty_table().to_reader(), scratch / "empty").path
        with self.selection.read(list(dict.fromkeys([*table.key, cursor]))) as reader:
            listing = self._write(reader, scratch / "listing").path
        planned = plan(self.selection, limits, listing, previous, scratch)
        check_stop(self.stop)
        if not limited and planned.fetch.sum() > MOST_ROWS * len(planned.fetch):
            return self.read_all()
        try:
            return self._merge(planned, listing, previous)
        except KeysNotFound:
            log.warning("refresh.keys_not_found", table=table.name)
            return self.read_all()

    def _merge(self, planned: Plan, listing: Path, previous: Path) -> Refreshed:
        selection, schema = self.selection, read_schema(previous)
        keys = _picked(listing, planned.fetch, selection.table.key)
        fetched = fetch_rows(
            self.source, selection.session, selection.table, keys, selection.options, self.stop
        )
        with closing(fetched):
            merged = chain(_picked(previous, planned.keep), (as_stored(batch, schema) for batch in fetched))
            snapshot = self._write(pa.RecordBatchReader.from_batches(schema, merged), self.target)
        return Refreshed(snapshot, int(planned.fetch.sum()))

    def _write(self, reader: pa.RecordBatchReader, path: Path) -> Snapshot:
        return _write(self.selection.table, reader, path, self.stop)


def _write(table: Table, reader: pa.RecordBatchReader, path: Path, stop: threading.Event | None) -> Snapshot:
    return write_snapshot(reader, path, key=table.key, origin=lambda: {"table": table.name}, stop=stop)


def _picked(path: Path, mask: Mask, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    end = 0
    for batch in read_batches(path, columns):
        start, end = end, end + batch.num_rows
        yield batch.filter(pa.array(mask[start:end]))


def _check_cursor(table: Table, schema: pa.Schema) -> None:
    if table.cursor and table.cursor not in schema.names:
        raise SetupError(
            f"The cursor {shown(table.cursor)} is not a column of {shown(table.name)}. "
            + suggest(table.cursor, schema.names)
        )
