"""MySQL and MariaDB: values come as the server's text, and Arrow parses them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pymysql
from pymysql.constants import CR, ER, FIELD_TYPE, FLAG
from pymysql.converters import encoders
from pymysql.cursors import SSCursor

from tidemill import SetupError, TidemillError
from tidemill.tables import Column, Table
from tidemill_workers.ingest.adapters.sql import network
from tidemill_workers.ingest.adapters.sql.batches import MAX_DIGITS, batches_of
from tidemill_workers.ingest.adapters.sql.session import ONE_SELECT, Field, Listed, Relation, Select, Session

_BEGIN = (
    # The server gives up on a client that does not read for a minute, as a busy worker may not.
    f"SET time_zone = '+00:00', sql_select_limit = {2**64 - 1}, net_write_timeout = {network.STALL_SECONDS}",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
)
_TABLES = """
SELECT table_schema, table_name FROM information_schema.tables
WHERE table_schema = coalesce(%s, database()) AND table_type <> 'SEQUENCE'
"""
_BINARY = 63
_READ_ONLY = 1792
_NAMES = {code: name.lower() for name, code in vars(FIELD_TYPE).items() if name.isupper()} | {
    FIELD_TYPE.TINY: "tinyint",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.NEWDECIMAL: "decimal",
    FIELD_TYPE.VAR_STRING: "varchar",
    FIELD_TYPE.STRING: "char",
    FIELD_TYPE.ENUM: "enum",
}
_BITS = {"tinyint": 8, "smallint": 16, "year": 16, "mediumint": 32, "int": 32, "bigint": 64}
_NUMBERS: dict[str, pa.DataType] = {"float": pa.float32(), "double": pa.float64(), "bit": pa.uint64()}
_DATES: dict[str, pa.DataType] = {
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "timestamp": pa.timestamp("us", "UTC"),
}
_LOGIN = (ER.ACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR, ER.BAD_DB_ERROR, ER.HOST_NOT_PRIVILEGED, 1698)
_PASSING = (
    ER.CON_COUNT_ERROR,
    ER.TOO_MANY_USER_CONNECTIONS,
    ER.SERVER_SHUTDOWN,
    ER.LOCK_WAIT_TIMEOUT,
    ER.LOCK_DEADLOCK,
    ER.QUERY_INTERRUPTED,
    1412,  # The table was altered since the transaction began.
    1927,  # The connection was killed.
)


class MysqlSession(Session):
    quote_mark = "`"

    @contextmanager
    def _connected(self) -> Iterator[None]:
        self._address = self._context.address_of(self._target.host) if self._target.host else None
        self._connection = self._connect()
        with closing(self._connection):
            # PyMySQL has one limit for the login and for queries, and no public way to change it.
            self._connection._read_timeout = network.STALL_SECONDS
            for statement in _BEGIN:
                self._rows(statement)
            yield

    def tables(self) -> list[Table]:
        tables = super().tables()
        if not (tables or self._schema or self._target.database):
            raise SetupError("The URL names no database. End it with one, as in /shop, or set `schema`.")
        return tables

    def _connect(self) -> Any:
        target = self._target
        tls = network.tls_context(target, self._context)
        return pymysql.connect(
            host=self._address,
            port=target.port or 0,
            unix_socket=str(self._context.check_path(target.path)) if target.path else None,
            user=target.username,
            password=(target.password or "").encode(),
            database=self._schema or target.database or None,
            charset="utf8mb4",
            conv=dict(encoders.items()),
            local_infile=False,
            # Given no context, PyMySQL uses TLS if the server offers it.
            ssl=None if target.tls.mode == "prefer" and not target.tls.certificate else tls,
            ssl_disabled=tls is None,
            connect_timeout=network.CONNECT_SECONDS,
            read_timeout=network.CONNECT_SECONDS,
            program_name="tidemill",
        )

    def interrupt(self) -> None:
        """From any thread, once nobody waits for the statement. The session may just have ended."""
        with suppress(pymysql.MySQLError, TidemillError), closing(self._connect()) as other:
            other.query(f"KILL QUERY {self._connection.thread_id()}")

    def _explain(self, error: Exception) -> TidemillError | None:
        if not isinstance(error, pymysql.MySQLError):
            return None
        code, message = error.args[0], str(error.args[-1])[:500].rstrip(".")
        if code in _LOGIN:
            return network.refused_login(self._target, message)
        if code == CR.CR_SSL_CONNECTION_ERROR:
            return network.no_tls(self._target)
        if not isinstance(code, int) or not code or CR.CR_ERROR_FIRST <= code < 3000:
            cause = getattr(error, "original_exception", None) or error.__context__
            return network.network_failure(self._target, cause or ConnectionError(message or "it hung up"))
        if code in _PASSING:
            return TidemillError(f"The database says: {message}.")
        hint = ONE_SELECT if code in (ER.PARSE_ERROR, _READ_ONLY) else ""
        return SetupError(f"The database says: {message}. {hint}".strip())

    def _rows(self, sql: str, *values: Any) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(sql, values or None)
            return list(cursor.fetchall())

    def _row(self, sql: str) -> Sequence[Any]:
        return [int(value or 0) for value in self._rows(sql)[0]]

    def _list(self, schema: str | None) -> dict[str, Listed]:
        return {name: Listed(inside, name) for inside, name in self._rows(_TABLES, schema)}

    def _describe(self, sql: str, table: Listed | None) -> Relation:
        declared, key = {}, ()
        if table:
            declared = {
                row[0]: Column(row[0], _text(row[1]), row[2] == "YES")
                for row in self._rows(f"DESCRIBE {sql}")
            }
            key = tuple(row[4] for row in self._rows(f"SHOW KEYS FROM {sql}") if row[2] == "PRIMARY")
        else:
            # What parses both alone and in brackets is one SELECT, and cannot close the brackets itself.
            self._rows("PREPARE alone FROM %s", self._settings.query)
        with self._connection.cursor() as cursor:
            # By name, since * leaves out invisible columns.
            cursor.execute(f"SELECT {', '.join(map(self._quote, declared)) or '*'} FROM {sql} LIMIT 0")
            # The public description tells neither unsigned from signed nor bytes from text.
            fields = [self._field_of(each, declared.get(each.name)) for each in cursor._result.fields]
        return Relation(sql, fields, key)

    def _field_of(self, packet: Any, column: Column | None) -> Field:
        kind, sql, unsigned = (
            _NAMES.get(packet.type_code, ""),
            self._quote(packet.name),
            packet.flags & FLAG.UNSIGNED,
        )
        arrow: pa.DataType = pa.string()
        survey = None
        if kind in _BITS:
            if kind == "year" or not packet.flags & FLAG.ZEROFILL:
                arrow = getattr(pa, f"{'u' if unsigned else ''}int{_BITS[kind]}")()
        elif kind == "decimal":
            digits = packet.length - bool(packet.scale) - (not unsigned)
            arrow = pa.decimal128(min(max(digits, packet.scale, 1), MAX_DIGITS), packet.scale)
            if digits > MAX_DIGITS:
                survey = f"max(abs({sql}) >= 1{'0' * (MAX_DIGITS - packet.scale)})"
        elif kind in _DATES:
            arrow = _DATES[kind]
            # Such as 0000-00-00 and 2026-02-30.
            real = f"year({sql}) > 0 AND day({sql}) BETWEEN 1 AND day(last_day({sql}))"
            survey = f"max(year({sql}) IS NOT NULL AND NOT coalesce({real}, 0))"
        elif kind == "time":
            arrow, survey = pa.time64("us"), f"max(time_to_sec({sql}) < 0 OR hour({sql}) > 23)"
        elif kind in _NUMBERS:
            arrow = _NUMBERS[kind]
        elif packet.charsetnr == _BINARY and kind not in ("json", "null"):
            arrow = pa.binary()
        elif kind.endswith("blob"):
            kind = "text"
        return Field(column or Column(packet.name, kind), sql, arrow, survey, kind)

    def _bind(self, select: Select, column: Field, value: Any) -> str:
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC)
        elif isinstance(value, str) and (column.kind in _BITS or column.kind == "decimal"):
            # Text and a number would be compared as floats.
            with suppress(ArithmeticError):
                value = Decimal(value)
        # PyMySQL binds every value this way.
        return str(self._connection.cursor().mogrify("%s", (value,)))

    def _batches(self, select: Select, most_rows: int) -> Generator[pa.RecordBatch]:
        # The server prints only six digits of a FLOAT, and a BIT as bytes.
        widened = {"float": "{} + 0e0", "bit": "CAST({} AS UNSIGNED)"}
        expressions = [widened.get(each.kind, "{}").format(each.sql) for each in select.fields]
        cursor = self._connection.cursor(SSCursor)
        try:
            cursor.execute(self._statement(select, expressions))
            yield from batches_of(cursor.fetchmany, select.schema, _parse, most_rows)
        except GeneratorExit:
            # Closing the cursor reads all that is left, so make that little.
            self.interrupt()
            raise
        finally:
            if not self._connection.open and cursor._result:
                # Or PyMySQL would go on reading from the lost connection, when it is collected.
                cursor._result.unbuffered_active = False
            with suppress(pymysql.MySQLError):
                cursor.close()


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _parse(values: Sequence[Any], arrow: pa.DataType) -> "pa.Array[Any]":
    if arrow == pa.binary():
        return pa.array(values, arrow)
    if pa.types.is_time(arrow):
        values = [value and f"1970-01-01 {value}" for value in values]
    texts = pa.array(values, pa.string())
    if pa.types.is_time(arrow) or pa.types.is_timestamp(arrow):
        return texts.cast(pa.timestamp("us")).cast(arrow)
    return texts.cast(arrow)
