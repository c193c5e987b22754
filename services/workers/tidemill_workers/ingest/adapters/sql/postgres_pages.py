"""The fast way through a large PostgreSQL table: several connections each take a range of its pages at a time.

The server packs each column of a range into one string of bytes. That costs it less than sending rows,
and leaves the worker almost nothing to parse.
"""

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import asyncpg
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anyio.from_thread import BlockingPortal

from tidemill import TidemillError
from tidemill_workers.ingest.adapters.sql import network, postgres_types
from tidemill_workers.ingest.adapters.sql.postgres_wire import Connection
from tidemill_workers.ingest.adapters.sql.session import Field, Select

CONNECTIONS = min(4, max(2, os.cpu_count() or 1))
FEWEST_PAGES = 1024
MOST_PAGES_AT_ONCE = 512
RANGE_BYTES = 2 << 20
# A SELECT has room for 1,664 values, and a column may take two.
MOST_COLUMNS = 800

# No row unless it suits. Ranges of pages came with PostgreSQL 14, and say nothing of the size of TOAST values.
_PAGES = """
SELECT pg_relation_size(oid) / current_setting('block_size')::integer FROM pg_class
WHERE oid = $1::text::regclass AND relkind = 'r' AND NOT relhassubclass AND has_table_privilege(oid, 'SELECT')
  AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap')
  AND coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0) < 1 << 20
  AND current_setting('server_version_num')::integer >= 140000
"""
_PLAN = "SET LOCAL enable_seqscan = off; SET LOCAL max_parallel_workers_per_gather = 0"

_DAYS_TO_2000 = 10_957
# The function that gives a type's bytes, their layout, and what to add to count from 1970.
_FIXED = {
    "boolean": ("boolsend", "?", 0),
    "smallint": ("int2send", ">i2", 0),
    "integer": ("int4send", ">i4", 0),
    "bigint": ("int8send", ">i8", 0),
    "real": ("float4send", ">f4", 0),
    "double precision": ("float8send", ">f8", 0),
    "date": ("date_send", ">i4", _DAYS_TO_2000),
    "time without time zone": ("time_send", ">i8", 0),
    "timestamp without time zone": ("timestamp_send", ">i8", _DAYS_TO_2000 * 86_400_000_000),
    "timestamp with time zone": ("timestamptz_send", ">i8", _DAYS_TO_2000 * 86_400_000_000),
}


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
        packed = ", ".join(map(_packed, select.fields))
        self._statement = f"SELECT {packed} FROM {select.relation.sql} WHERE ctid >= $1 AND ctid < $2"
        self._idle: asyncio.Queue[Connection] = asyncio.Queue()
        self._others: list[Connection] = []

    def read(
        self, pages: int, first: Connection, join: Callable[[], Awaitable[Connection]]
    ) -> Generator[pa.Table]:
        """In the table's order. `join` gives another connection that sees the same moment."""
        pending: deque[tuple[int, Future[Sequence[Any]]]] = deque()
        start, step, schema = 0, 4, self._select.schema
        try:
            self._portal.call(self._gather, first, join)
            while start < pages or pending:
                while start < pages and len(pending) < 3 * CONNECTIONS:
                    pending.append((step, self._portal.start_task_soon(self._fetch, start, start + step)))
                    start += step
                taken, future = pending.popleft()
                values, size = iter(row := future.result()), 1
                if row[0] is not None:
                    block = pa.table([_unpacked(each, values) for each in self._select.fields], schema=schema)
                    size = block.get_total_buffer_size()
                    yield block
                step = max(1, min(MOST_PAGES_AT_ONCE, 4 * taken, taken * RANGE_BYTES // size))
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

    async def _fetch(self, start: int, end: int) -> Sequence[Any]:
        connection = await self._idle.get()
        try:
            rows = await connection.fetch(
                self._statement, (start, 0), (end, 0), timeout=network.STALL_SECONDS
            )
            return tuple(rows[0])
        finally:
            self._idle.put_nowait(connection)


def _is_fixed(column: Field) -> bool:
    return column.kind in _FIXED and column.arrow != pa.string()


def _packed(column: Field) -> str:
    sql = postgres_types.expression(column)
    if _is_fixed(column):
        send, layout, _ = _FIXED[column.kind]
        # Each value but the first follows a byte that says whether it is there. The count tells for the first.
        value = f"coalesce({send}({sql}), E'\\\\x{'00' * np.dtype(layout).itemsize}')"
        there = f"CASE WHEN {sql} IS NULL THEN E'\\\\x00'::bytea ELSE E'\\\\x01' END"
        return f"string_agg({value}, {there}), count({sql})"
    # For some types, such as char(n) and inet, a cast is not what COPY would print.
    plain = column.kind in ("text", "character varying", "numeric", "uuid", "json", "jsonb")
    text = f"{sql}::text" if plain else f"CASE WHEN num_nulls({sql}) = 0 THEN concat({sql}) END"
    # Text never holds the byte 00, and UTF-8 never FF.
    return f"string_agg(coalesce(textsend({text}), E'\\\\xff'), E'\\\\x00')"


def _unpacked(column: Field, values: Iterator[Any]) -> Any:
    packed = next(values)
    if not _is_fixed(column):
        ends = pa.py_buffer(np.array([0, len(packed)], np.int32).data)
        whole: Any = pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(packed)])  # type: ignore[list-item]
        parts: Any = pc.split_pattern(whole, b"\0").values  # type: ignore[call-overload]
        if b"\xff" in packed:
            parts = pc.if_else(pc.equal(parts, pa.scalar(b"\xff")), pa.scalar(None, pa.binary()), parts)
        return postgres_types.from_text(parts.cast(pa.string()), column.arrow)
    _, layout, shift = _FIXED[column.kind]
    cells = np.frombuffer(b"\0" + packed, [("there", "?"), ("value", layout)])
    there, numbers = cells["there"].copy(), cells["value"].astype(np.dtype(layout).newbyteorder("="))
    count = next(values)
    there[0] = count > np.count_nonzero(there)
    array = pa.array(numbers + shift if shift else numbers, mask=None if count == len(there) else ~there)
    return array.view(column.arrow)
