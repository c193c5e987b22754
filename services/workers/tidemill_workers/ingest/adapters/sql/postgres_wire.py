"""Connecting to PostgreSQL, and taking rows by COPY: Arrow parses them, so Python never touches one."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias

import asyncpg
import pyarrow as pa

from tidemill import SetupError, SourceContext
from tidemill_workers.ingest.adapters.sql import network
from tidemill_workers.ingest.adapters.sql.postgres_types import FIRST_LINE, parse
from tidemill_workers.ingest.adapters.sql.urls import Target

Connection: TypeAlias = "asyncpg.Connection[Any]"

BLOCK_BYTES = 2 << 20
# Keeps the server busy while the reader writes.
BYTES_AHEAD = 32 << 20


def connector(target: Target, context: SourceContext) -> Callable[[], Awaitable[Connection]]:
    host = context.address_of(target.host) if target.host else str(context.check_path(str(target.path)))
    if target.path and ".s.PGSQL." not in host:
        raise SetupError(f"{target.path} leads to something other than PostgreSQL's socket.")
    tls = network.tls_context(target, context)
    # asyncpg takes from the worker's environment and home whatever is left out here.
    attempt = partial(
        asyncpg.connect,
        host=host,
        port=target.port,
        user=target.username,
        password=target.password or "",
        database=target.database or target.username,
        direct_tls=False,
        target_session_attrs="any",
        timeout=network.CONNECT_SECONDS,
        statement_cache_size=0,
        server_settings={"application_name": "tidemill"},
    )

    async def connect() -> Connection:
        try:
            try:
                return await attempt(ssl=tls or False)
            except ConnectionError as error:
                if "rejected SSL upgrade" not in str(error):
                    raise
                if target.tls.mode != "prefer":
                    raise network.no_tls(target) from None
            return await attempt(ssl=False)
        except (asyncpg.InvalidAuthorizationSpecificationError, asyncpg.InvalidCatalogNameError) as error:
            raise network.refused_login(target, error.args[0]) from None

    return connect


class Copy:
    """One statement's rows, read a little ahead. It lives on the connection's loop."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._blocks: asyncio.Queue[pa.Table | Exception | None] = asyncio.Queue()
        self._ahead = 0
        self._taken = asyncio.Event()
        self._parts: list[bytes] = []
        self._size = 0
        self._wanted = True

    def start(self, connection: Connection, statement: str) -> None:
        self._connection = connection
        self._task = asyncio.create_task(self._run(statement))

    async def next_block(self) -> pa.Table | None:
        if isinstance(block := await self._blocks.get(), Exception):
            raise block
        if block is not None:
            self._ahead -= block.get_total_buffer_size()
            self._taken.set()
        return block

    async def stop(self, interrupt: Callable[[], Awaitable[None]]) -> None:
        """Leaves the connection ready for another statement, or else closed."""
        self._wanted = False
        self._taken.set()
        if self._task.done():
            return
        try:
            async with asyncio.timeout(2 * network.CONNECT_SECONDS):
                await interrupt()
                await self._task
        except Exception:
            self._connection.terminate()

    async def _run(self, statement: str) -> None:
        try:
            await self._connection.copy_from_query(statement, output=self._take, format="csv")
            await self._flush()
        except Exception as error:
            self._blocks.put_nowait(error)
        else:
            self._blocks.put_nowait(None)

    async def _take(self, rows: bytes) -> None:
        # The server sends a row to a message, and asyncpg hands over whole messages.
        self._parts.append(rows)
        self._size += len(rows)
        if self._size >= BLOCK_BYTES:
            await self._flush()

    async def _flush(self) -> None:
        parts, self._parts, self._size = self._parts, [], 0
        if not (parts and self._wanted):
            return
        try:
            block = parse(b"".join([FIRST_LINE, *parts]), self._schema)
        except pa.ArrowInvalid as error:
            self._blocks.put_nowait(error)
            self._wanted = False
            return
        self._blocks.put_nowait(block)
        self._ahead += block.get_total_buffer_size()
        while self._wanted and self._ahead > BYTES_AHEAD:
            self._taken.clear()
            await self._taken.wait()
