"""PostgreSQL, through asyncpg on a thread of the session's own."""

import asyncio
from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import asyncpg
import pyarrow as pa
from anyio.from_thread import start_blocking_portal

from tidemill import SetupError, TidemillError
from tidemill.tables import Column, Table
from tidemill_workers.ingest.adapters.sql import network, postgres_types
from tidemill_workers.ingest.adapters.sql.batches import MAX_DIGITS
from tidemill_workers.ingest.adapters.sql.postgres_packing import is_checked_on_the_way
from tidemill_workers.ingest.adapters.sql.postgres_pages import PageReader, pages_of
from tidemill_workers.ingest.adapters.sql.postgres_wire import Connection, Copy, connector
from tidemill_workers.ingest.adapters.sql.session import ONE_SELECT, Field, Listed, Relation, Select, Session
from tidemill_workers.tables.haste import TooHasty

T = TypeVar("T")

# LOCAL, so that nothing stays behind on a pooler's connection.
_BEGIN = """
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL jit = off; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL synchronize_seqscans = off
"""
_TABLES = """
SELECT nspname, relname, $1::text IS NOT NULL OR pg_table_is_visible(c.oid),
       NOT relispartition AND relispopulated
       AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
  AND coalesce(nspname = $1::text, nspname !~ '^pg_' AND nspname <> 'information_schema')
"""
_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod), NOT attnotnull, format_type(base, -1),
       format_type(base, greatest(atttypmod, typtypmod)), array_position(conkey, attnum)
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p',
LATERAL coalesce(nullif(typbasetype, 0), atttypid) AS base
WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_TYPES = "SELECT format_type(type, -1) FROM unnest($1::oid[]) WITH ORDINALITY t (type, place) ORDER BY place"
# The classes of SQLSTATE that may pass: connection, rollback, resources, operator, system.
_PASSING = ("08", "40", "53", "57", "58")


class PostgresSession(Session):
    keys_per_select = 100_000

    @contextmanager
    def _connected(self) -> Iterator[None]:
        self._connect = connector(self._target, self._context)
        with start_blocking_portal(backend_options={"use_uvloop": True}) as self._portal:
            self._connection = self._portal.call(self._connect)
            try:
                self._call(self._connection.execute, self._begin())
                self._backend = self._call(self._connection.fetchval, "SELECT pg_backend_pid()")
                self._call(self._connection.execute, "SAVEPOINT start")
                yield
            finally:
                self._portal.call(self._connection.terminate)

    def _begin(self) -> str:
        return _BEGIN + (
            f"; SET LOCAL search_path = {self._quote(self._schema)}, public" if self._schema else ""
        )

    def _explain(self, error: Exception) -> TidemillError | None:
        if isinstance(error, OSError | asyncpg.InterfaceError | asyncpg.PostgresConnectionError):
            return network.network_failure(self._target, error)
        if not isinstance(error, asyncpg.PostgresError):
            return None
        state = error.sqlstate or ""
        hint = ONE_SELECT if state in ("42601", "25006", "0A000") else getattr(error, "hint", None) or ""
        message = f"PostgreSQL says: {error.args[0][:500]}. {hint}".strip()
        return TidemillError(message) if state.startswith(_PASSING) else SetupError(message)

    def _call(self, function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        async def limited() -> T:
            async with asyncio.timeout(network.STALL_SECONDS):
                return await function(*arguments)

        return self._portal.call(limited)

    def _afresh(self, function: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Undoes first what the statement before may have left: an error, or a setting that a query changed."""
        self._call(self._connection.execute, "ROLLBACK TO start")
        return self._call(function, *arguments)

    def _list(self, schema: str | None) -> dict[str, Listed]:
        return {
            name if visible else f"{inside}.{name}": Listed(inside, name, ordinary)
            for inside, name, visible, ordinary in self._afresh(self._connection.fetch, _TABLES, schema)
        }

    def _describe(self, sql: str, table: Listed | None) -> Relation:
        if table:
            rows = [tuple(row) for row in self._afresh(self._connection.fetch, _COLUMNS, sql)]
        else:
            # What parses both alone and in brackets is one SELECT, and cannot close the brackets itself.
            prepare = partial(self._connection.prepare, name="")
            self._afresh(prepare, self._settings.query)
            columns = self._call(prepare, f"SELECT * FROM {sql}").get_attributes()
            kinds = self._call(self._connection.fetch, _TYPES, [column.type.oid for column in columns])
            rows = [(c.name, kind, True, kind, kind, None) for c, (kind,) in zip(columns, kinds, strict=True)]
        fields = [
            postgres_types.field_of(Column(name, shown, nullable), self._quote(name), kind, declared)
            for name, shown, nullable, kind, declared, _ in rows
        ]
        key = sorted((place, name) for name, *_, place in rows if place)
        return Relation(sql, fields, tuple(name for _, name in key))

    def _row(self, sql: str) -> Sequence[Any]:
        return tuple(self._afresh(self._connection.fetch, sql)[0])

    def _settle(self, column: Field, finding: Any) -> None:
        if column.arrow == pa.null():
            column.arrow = pa.decimal128(MAX_DIGITS, finding) if finding >= 0 else pa.string()
        else:
            super()._settle(column, finding)

    def _setting(self, select: Select, value: str | list[str]) -> str:
        """COPY takes no parameters, so values are bound to settings, which the statement reads."""
        select.values.append(value)
        return f"current_setting('tidemill.value{len(select.values)}')"

    def _bind(self, select: Select, column: Field, value: Any) -> str:
        kind = column.kind
        if isinstance(value, datetime) and kind.startswith(("date", "timestamp")):
            kind = "timestamptz"
        elif pa.types.is_integer(column.arrow):
            kind = "bigint" if isinstance(value, int) else "numeric"
        return f"(SELECT {self._setting(select, postgres_types.as_text(value))}::{kind})"

    def _among(self, select: Select, columns: list[Field], keys: Sequence[Sequence[Any]]) -> str:
        parts = ([postgres_types.as_text(value) for value in part] for part in zip(*keys, strict=True))
        lists = ", ".join(f"{self._setting(select, part)}::text[]" for part in parts)
        names = ", ".join(f"k{number}" for number in range(len(columns)))
        casts = ", ".join(f"k{number}::{column.kind}" for number, column in enumerate(columns))
        return f"({', '.join(each.sql for each in columns)}) IN (SELECT {casts} FROM unnest({lists}) k ({names}))"

    def read_hastily(self, table: Table, batch_rows: int) -> pa.RecordBatchReader:
        with self._turn():
            relation = self._relation(table.name)
            if not any(map(is_checked_on_the_way, relation.fields)):
                raise TooHasty
            self._settled(relation, [each for each in relation.fields if not is_checked_on_the_way(each)])
            return self._reader(Select(relation, relation.fields), batch_rows)

    def _batches(self, select: Select, most_rows: int) -> Generator[pa.RecordBatch]:
        self._call(self._connection.execute, "ROLLBACK TO start")
        if not self._settings.query and (pages := self._call(pages_of, self._connection, select)):
            blocks = self._by_pages(select, pages)
        elif any(each.survey for each in select.fields):
            raise TooHasty
        else:
            blocks = self._by_copy(select)
        with closing(blocks):
            for block in blocks:
                yield from block.to_batches(most_rows)

    def _by_pages(self, select: Select, pages: int) -> Generator[pa.Table]:
        # A moment cannot be shared from inside a savepoint. The table's lock is kept.
        self._call(self._connection.execute, "RELEASE start")
        moment = self._call(self._connection.fetchval, "SELECT pg_export_snapshot()")
        self._call(self._connection.execute, "SAVEPOINT start")

        async def join() -> Connection:
            other = await self._connect()
            try:
                await other.execute(f"{self._begin()}; SET TRANSACTION SNAPSHOT '{moment}'")
            except BaseException:
                other.terminate()
                raise
            return other

        return PageReader(self._portal, select).read(pages, self._connection, join)

    def _by_copy(self, select: Select) -> Generator[pa.Table]:
        for number, value in enumerate(select.values, 1):
            text = "$1::text[]::text" if isinstance(value, list) else "$1"
            bind = f"SELECT set_config('tidemill.value{number}', {text}, true) = ''"
            self._call(self._connection.execute, bind, value)
        statement = self._statement(select, [postgres_types.expression(each) for each in select.fields])
        copy = Copy(select.schema)
        self._portal.call(copy.start, self._connection, statement)
        try:
            while (block := self._call(copy.next_block)) is not None:
                yield block
        finally:
            self._portal.call(copy.stop, self._interrupt)

    def interrupt(self) -> None:
        """From another thread, once nobody waits for the statement. The session may just have ended."""
        with suppress(RuntimeError, OSError, TidemillError, asyncpg.PostgresError, CancelledError):
            self._portal.call(self._interrupt)

    async def _interrupt(self) -> None:
        # Cancelling asyncpg's task in the middle of a COPY would cost the connection, and so the moment.
        other = await self._connect()
        try:
            await other.execute("SELECT pg_cancel_backend($1)", self._backend)
        finally:
            other.terminate()
