"""The fast way through a large PostgreSQL table: several connections each take a range of its pages at a time."""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import asyncpg
import pyarrow as pa
from anyio.from_thread import BlockingPortal

from tidemill import TidemillError
from tidemill_workers.ingest.adapters.sql import network
from tidemill_workers.ingest.adapters.sql.postgres_packing import MOST_COLUMNS, Ambiguous, Packing
from tidemill_workers.ingest.adapters.sql.postgres_wire import Connection
from tidemill_workers.ingest.adapters.sql.session import Select

Packed = tuple[Packing, Sequence[Any]]

CONNECTIONS = min(4, max(2, os.cpu_count() or 1))
FEWEST_PAGES = 1024
MOST_PAGES_AT_ONCE = 512
RANGE_BYTES = 2 << 20

# No row unless it suits. Ranges of pages came with PostgreSQL 14, and say nothing of the size of TOAST values.
_PAGES = """
SELECT pg_relation_size(oid) / current_setting('block_size')::integer FROM pg_class
WHERE oid = $1::text::regclass AND relkind = 'r' AND NOT relhassubclass AND has_table_privilege(oid, 'SELECT')
  AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap')
  AND coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0) < 1 << 20
  AND current_setting('server_version_num')::integer >= 140000
"""
_PLAN = "SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0"


async def pages_of(connection: Connection, select: Select) -> int:
    """Zero if COPY suits it better."""
    if select.conditions or len(select.fields) > MOST_COLUMNS:
        return 0
    # Takes the lock that keeps the rows in their pages.
    await connection.execute(f"SELECT {select.fields[0].sql} FROM {select.relation.sql} LIMIT 0")
    pages: int = await connection.fetchval(_PAGES, select.relation.sql) or 0
    return pages if pages >= FEWEST_PAGES else 0


class PageReader:
    def __init__(self, portal: BlockingPortal, select: Select) -> None:
        self._portal = portal
        self._select = select
        self._packing = Packing(select)
        self._idle: asyncio.Queue[Connection] = asyncio.Queue()
        self._others: list[Connection] = []

    def read(
        self, pages: int, first: Connection, join: Callable[[], Awaitable[Connection]]
    ) -> Generator[pa.Table]:
        """In the table's order. `join` gives another connection that sees the same moment."""
        pending: deque[tuple[range, Future[Packed]]] = deque()
        start, step = 0, 4
        try:
            self._portal.call(self._gather, first, join)
            while start < pages or pending:
                while start < pages and len(pending) < 3 * CONNECTIONS:
                    span, start = range(start, start + step), start + step
                    pending.append((span, self._portal.start_task_soon(self._fetch, span)))
                span, future = pending.popleft()
                block = self._unpack(span, *future.result())
                fitting = len(span) * RANGE_BYTES // max(1, block.get_total_buffer_size())
                step = max(1, min(MOST_PAGES_AT_ONCE, 4 * len(span), fitting))
                if block.num_rows:
                    yield block
        finally:
            wait([future for _, future in pending])
            for connection in self._others:
                self._portal.call(connection.terminate)

    async def _gather(self, first: Connection, join: Callable[[], Awaitable[Connection]]) -> None:
        async def add() -> None:
            # A server with no connection to spare is read through fewer.
            with suppress(asyncpg.PostgresError, OSError, TidemillError):
                self._others.append(other := await join())
                # Waiting behind an ALTER TABLE, which waits for the first connection, would never end.
                await other.execute(f"LOCK {self._select.relation.sql} IN ACCESS SHARE MODE NOWAIT; {_PLAN}")
                self._idle.put_nowait(other)

        await first.execute(_PLAN)
        self._idle.put_nowait(first)
        await asyncio.gather(*(add() for _ in range(CONNECTIONS - 1)))

    def _unpack(self, span: range, packing: Packing, row: Sequence[Any]) -> pa.Table:
        while True:
            try:
                return packing.unpack(row)
            except Ambiguous as found:
                self._packing = Packing(self._select, self._packing.careful | {found.column})
                packing, row = self._portal.call(self._fetch, span)

    async def _fetch(self, span: range) -> Packed:
        connection = await self._idle.get()
        try:
            packing, bounds = self._packing, ((span.start, 0), (span.stop, 0))
            statement = f"{packing.sql} WHERE ctid >= $1 AND ctid < $2"
            return packing, tuple(
                (await connection.fetch(statement, *bounds, timeout=network.STALL_SECONDS))[0]
            )
        finally:
            self._idle.put_nowait(connection)
