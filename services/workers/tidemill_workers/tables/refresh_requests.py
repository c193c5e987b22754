"""Fetches rows by key, in requests that may go over several sessions at once."""

import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

import pyarrow as pa

from tidemill.tables import Table, TableSession, TableSource
from tidemill_common.tables.extraction import Extraction
from tidemill_common.tables.snapshots import check_stop


class KeysNotFound(Exception):
    """The source does not answer for just the keys that it listed, as with a null key."""


def fetch_rows(
    source: TableSource,
    session: TableSession,
    table: Table,
    keys: Iterable[pa.RecordBatch],
    options: Extraction,
    stop: threading.Event | None,
) -> Generator[pa.RecordBatch, None, None]:
    with ExitStack() as stack:
        count = options.parallel_requests if options.parallel_requests > 1 else 0
        lanes = [stack.enter_context(_Lane(source)) for _ in range(count)]
        for batch in _portions(keys, options.ids_per_batch):
            requests = list(_portions(batch.to_batches(), options.ids_per_request))
            answers = [lane.read_rows(table, request) for request, lane in zip(requests, cycle(lanes))]
            for request in requests:
                check_stop(stop)
                rows = answers.pop(0).result() if lanes else None
                # Another session sees a later moment, at which a listed row may be gone.
                if rows is None or rows.num_rows != request.num_rows:
                    rows = session.read_rows(table, request)
                if rows.num_rows != request.num_rows:
                    raise KeysNotFound
                yield from rows.to_batches()


def _portions(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    rest: pa.Table | None = None
    for batch in batches:
        rest = pa.Table.from_batches([*(rest.to_batches() if rest else ()), batch])
        while rest.num_rows >= rows:
            yield rest.slice(0, rows)
            rest = rest.slice(rows)
    if rest:
        yield rest


class _Lane:
    """A session that is opened when first needed, and used and closed in the one thread that opened it."""

    def __init__(self, source: TableSource) -> None:
        self._source = source
        self._thread = ThreadPoolExecutor(1)
        self._stack = ExitStack()
        self._session: TableSession | None = None
        self._closing = False

    def __enter__(self) -> "_Lane":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        with self._thread:
            self._thread.submit(self._stack.close).result()

    def read_rows(self, table: Table, keys: pa.Table) -> "Future[pa.Table | None]":
        return self._thread.submit(self._read_rows, table, keys)

    def _read_rows(self, table: Table, keys: pa.Table) -> pa.Table | None:
        if self._closing:
            return None
        if self._session is None:
            self._session = self._stack.enter_context(self._source.session())
        return self._session.read_rows(table, keys)
