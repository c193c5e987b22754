"""SQLite, whose columns may hold values of any type: each gets the Arrow type that holds all of its own."""

import re
import sqlite3
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa

from tidemill import SetupError, TidemillError
from tidemill.tables import Column
from tidemill_workers.ingest.adapters.sql import network
from tidemill_workers.ingest.adapters.sql.batches import MAX_DIGITS, batches_of
from tidemill_workers.ingest.adapters.sql.session import ONE_SELECT, Field, Listed, Relation, Select, Session

_TABLES = (
    "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_'"
)
_COLUMNS = 'SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1'
# Writes are left to mode=ro, since virtual tables prepare some when they are merely read.
_DENIED = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH, sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT)
_PRAGMAS = ("table_xinfo", "table_info", "data_version", "page_size")
_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_DECIMAL = re.compile(r"(?:DECIMAL|NUMERIC) *\( *(\d+) *, *(\d+) *\)")
_AFFINITIES: dict[str, pa.DataType] = {
    "INT": pa.int64(),
    "BLOB": pa.binary(),
    "REAL|FLOA|DOUB|NUM|DEC": pa.float64(),
}
# A float holds this many decimal digits exactly.
_FLOAT_DIGITS = 15


class SqliteSession(Session):
    @contextmanager
    def _connected(self) -> Iterator[None]:
        uri = Path(network.regular_file(str(self._target.path), self._context)).as_uri()
        self._connection = sqlite3.connect(
            f"{uri}?mode=ro", network.CONNECT_SECONDS, uri=True, isolation_level=None, check_same_thread=False
        )
        with closing(self._connection):
            self._connection.create_function("tidemill_text", 1, _as_text, deterministic=True)
            for statement in ("PRAGMA query_only = ON", "BEGIN", "SELECT count(*) FROM sqlite_master"):
                self._execute(statement).fetchall()
            self._connection.set_authorizer(_authorize)
            self._connection.set_progress_handler(lambda: time.monotonic() > self._deadline, 1_000_000)
            yield

    def interrupt(self) -> None:
        """From another thread, once nobody waits for the statement. The session may just have ended."""
        with suppress(sqlite3.ProgrammingError):
            self._connection.interrupt()

    def _execute(self, sql: str, values: Sequence[Any] = ()) -> sqlite3.Cursor:
        self._deadline = time.monotonic() + network.STALL_SECONDS
        return self._connection.execute(sql, values)

    def _explain(self, error: Exception) -> TidemillError | None:
        if not isinstance(error, sqlite3.Error):
            return None
        message = f"Cannot read {self._target.path}: {str(error)[:300].rstrip('.')}."
        if getattr(error, "sqlite_errorname", "").startswith(
            ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR")
        ):
            return TidemillError(message)
        wrong_query = re.search("syntax|one statement|authoriz", message)
        return SetupError(f"{message} {ONE_SELECT}" if wrong_query else message)

    def _row(self, sql: str) -> Sequence[Any]:
        return tuple(self._execute(sql).fetchall()[0])

    def _list(self, schema: str | None) -> dict[str, Listed]:
        tables = self._execute(_TABLES).fetchall() if schema in (None, "main") else []
        # A full-text or spatial index keeps its data in tables named after it.
        virtual = (
            "|".join(re.escape(name) for name, sql in tables if sql.startswith("CREATE VIRTUAL")) or "(?!)"
        )
        shadow = re.compile(
            f"({virtual})_(data|idx|content|docsize|config|seg(ments|dir)|stat|node|parent|rowid)"
        )
        return {name: Listed(None, name, not shadow.fullmatch(name)) for name, _ in tables}

    def _describe(self, sql: str, table: Listed | None) -> Relation:
        if table:
            rows = self._execute(_COLUMNS, [table.name]).fetchall()
        else:
            # What parses both alone and in brackets is one SELECT, and cannot close the brackets itself.
            self._execute(f"EXPLAIN {self._settings.query}").close()
            rows = [
                (each[0], "", False, 0) for each in self._execute(f"SELECT * FROM {sql} LIMIT 0").description
            ]
        fields = [
            self._field_of(Column(name, declared, not required)) for name, declared, required, _ in rows
        ]
        key = sorted((place, name) for name, *_, place in rows if place)
        return Relation(sql, fields, tuple(name for _, name in key))

    def _field_of(self, column: Column) -> Field:
        sql, declared = self._quote(column.name), column.type.upper()
        arrow = next(
            (arrow for words, arrow in _AFFINITIES.items() if re.search(words, declared)), pa.string()
        )
        fits = "0"
        if declared.startswith("BOOL"):
            arrow, fits = pa.bool_(), f"typeof({sql}) = 'integer' AND {sql} IN (0, 1)"
        elif (size := _DECIMAL.fullmatch(declared)) and int(size[2]) < int(size[1]) <= MAX_DIGITS:
            digits, scale = int(size[1]), int(size[2])
            arrow = pa.decimal128(digits, scale)
            whole = (
                f"typeof({sql}) = 'integer' AND {sql} > -1e{digits - scale} AND {sql} < 1e{digits - scale}"
            )
            limit = f"1e{min(digits - scale, _FLOAT_DIGITS)}"
            fits = f"{whole} OR typeof({sql}) = 'real' AND round({sql}, {scale}) = {sql} AND abs({sql}) < {limit}"
        long = f"typeof({sql}) = 'integer' AND {sql} NOT BETWEEN -{2**53} AND {2**53}"
        found = f"CASE WHEN {long} THEN 'long' ELSE nullif(typeof({sql}), 'null') END"
        survey = f"group_concat(DISTINCT {found}) || CASE WHEN min({sql} IS NULL OR {fits}) THEN ',fits' ELSE '' END"
        return Field(column, sql, arrow, survey)

    def _settle(self, column: Field, finding: Any) -> None:
        found = set((finding or "fits").split(","))
        if "fits" in found:
            return
        if found <= {"integer", "long"}:
            column.arrow = pa.int64()
        elif found <= {"integer", "real"}:
            column.arrow = pa.float64()
        elif found == {"blob"}:
            column.arrow = pa.binary()
        else:
            column.arrow = pa.string()
            # Rows are then chosen by the same text that they are read as.
            column.sql = column.sql if found == {"text"} else f"tidemill_text({column.sql})"

    def _bind(self, select: Select, column: Field, value: Any) -> str:
        if isinstance(value, Decimal):
            value = int(value) if value == int(value) and abs(value) < 2**63 else float(value)
        select.values.append(str(value) if isinstance(value, date) else value)
        return "?"

    def _compare(self, select: Select, column: Field, operator: str, value: Any) -> str:
        self._settled(select.relation, [column])
        if not isinstance(value, date):
            return super()._compare(select, column, operator, value)
        if column.arrow != pa.string():
            raise SetupError(f"{column.column.name} holds numbers, so it cannot be compared with a date.")
        # As text, 2026-01-01T08:00 would come after 2026-01-01 09:00.
        return f"julianday({column.sql}) {operator} julianday({self._bind(select, column, value)})"

    def _among(self, select: Select, columns: list[Field], keys: Sequence[Sequence[Any]]) -> str:
        # Without the SELECT, a key of several columns would not use its index.
        rows = self._tuples(select, columns, keys)
        return f"({', '.join(column.sql for column in columns)}) IN (SELECT * FROM (VALUES {rows}))"

    def _batches(self, select: Select, most_rows: int) -> Generator[pa.RecordBatch]:
        statement = self._statement(select, [each.sql for each in select.fields])
        with closing(self._execute(statement, select.values)) as cursor:
            for batch in batches_of(cursor.fetchmany, select.schema, _convert, most_rows):
                yield batch
                self._deadline = time.monotonic() + network.STALL_SECONDS


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    denied = (
        action in _DENIED
        or (action == sqlite3.SQLITE_PRAGMA and first not in _PRAGMAS)
        or (action == sqlite3.SQLITE_FUNCTION and second in _FUNCTIONS)
    )
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK


def _as_text(value: Any) -> str | None:
    """SQLite's own cast drops a float's last digits, and takes any bytes for text."""
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    return None if value is None else str(value)


def _convert(values: Sequence[Any], arrow: pa.DataType) -> "pa.Array[Any]":
    if pa.types.is_decimal(arrow):
        return pa.array([_as_text(value) for value in values], pa.string()).cast(arrow)
    return pa.array(values, pa.int64()).cast(arrow) if arrow == pa.bool_() else pa.array(values, arrow)
