"""Any other database for which a SQLAlchemy dialect is installed."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import orjson
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, SQLAlchemyError

from tidemill import SetupError, TidemillError
from tidemill.tables import Column
from tidemill_common.access.redaction import HIDDEN, redact
from tidemill_workers.ingest.adapters.sql import network
from tidemill_workers.ingest.adapters.sql.batches import MAX_DIGITS, batches_of
from tidemill_workers.ingest.adapters.sql.session import ONE_SELECT, Field, Listed, Relation, Select, Session

_PACKAGES = {"duckdb": "duckdb-engine", "db2": "ibm-db-sa", "trino": "trino", "hana": "sqlalchemy-hana"}
_TIMEOUTS = {
    "pyodbc": "timeout",
    "pymssql": "login_timeout",
    "oracledb": "tcp_connect_timeout",
    "psycopg": "connect_timeout",
    "psycopg2": "connect_timeout",
}
# Not every database has read-only transactions, and some need no semicolon between statements.
_MAY_WRITE = re.compile(
    r"(?i);|(?<![a-z_])(insert|update|delete|merge|into|create|alter|drop|truncate|grant|revoke|deny|commit"
    r"|rollback|exec|execute|call|copy|attach|backup|restore|shutdown|kill|dbcc|open(rowset|query|datasource))\b"
)
_READ_ONLY = ("oracle", "postgresql", "redshift", "cockroachdb", "hana")


class OtherSession(Session):
    # SQL Server takes 2,100 parameters, and SQLite's parser 1,000 ORs.
    keys_per_select = 500

    @contextmanager
    def _connected(self) -> Iterator[None]:
        engine = self._engine()
        self._connection = engine.connect()
        try:
            with suppress(NotImplementedError):
                raw: Any = self._connection.connection.dbapi_connection
                levels = engine.dialect.get_isolation_level_values(raw)
                # On SQL Server it would lock every row that is read.
                if "REPEATABLE READ" in (levels or ()) and engine.name != "mssql":
                    self._connection.execution_options(isolation_level="REPEATABLE READ")
            if engine.name in _READ_ONLY:
                self._connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            self._inspector = sa.inspect(self._connection)
            yield
        finally:
            self._connection.close()

    def _engine(self) -> sa.Engine:
        target = self._target
        url = sa.URL.create(
            target.scheme,
            target.username,
            target.password,
            self._context.address_of(target.host) if target.host else None,
            target.port,
            network.regular_file(target.path, self._context) if target.path else target.database,
            target.options,
        )
        try:
            driver = url.get_driver_name()
            arguments: dict[str, Any] = {}
            if target.dialect == "duckdb":
                arguments = {"read_only": True, "config": {"enable_external_access": False}}
            elif driver in _TIMEOUTS:
                arguments = {_TIMEOUTS[driver]: network.CONNECT_SECONDS}
            if driver == "pyodbc" and target.dialect == "mssql":
                url = url.update_query_dict({"HostNameInCertificate": str(target.host)})
            engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
        except (NoSuchModuleError, ImportError) as error:
            module = (getattr(error, "name", None) or "").partition(".")[0]
            raise SetupError(
                f"The worker has no driver for {target.scheme} URLs. Check the spelling, or install it:\n"
                f"  pip install {module or _PACKAGES.get(target.dialect, f'sqlalchemy-{target.dialect}')}"
            ) from None
        if driver in _TIMEOUTS and not target.password:
            raise SetupError(
                f"Give a password for {target.place}: without one, {driver} would use the worker's own."
            )
        return engine

    def _explain(self, error: Exception) -> TidemillError | None:
        if not isinstance(error, SQLAlchemyError):
            return None
        message = redact(str(error.orig if isinstance(error, DBAPIError) else error))
        if self._target.password:
            message = message.replace(self._target.password, HIDDEN)
        passing = isinstance(error, DBAPIError) and (error.statement is None or error.connection_invalidated)
        return (TidemillError if passing else SetupError)(
            f"Cannot read {self._target.place}: {message[:500]}"
        )

    def _quote(self, name: str) -> str:
        dialect = self._connection.dialect
        stored = dialect.denormalize_name(name) if dialect.requires_name_normalize else name
        marks = dialect.identifier_preparer
        return (
            marks.initial_quote + stored.replace(marks.final_quote, 2 * marks.final_quote) + marks.final_quote
        )

    def _execute(self, sql: str, values: Sequence[Any] = ()) -> sa.CursorResult[Any]:
        # Any colon so far is the user's own. A NUL, which no name or query holds, marks a value's place.
        statement = sa.text(sql.replace(":", "\\:").replace("\0", ":"))
        statement = statement.bindparams(**{f"v{number}": value for number, value in enumerate(values, 1)})
        return self._connection.execute(statement, execution_options={"stream_results": True})

    def _row(self, sql: str) -> Sequence[Any]:
        return tuple(self._execute(sql).one())

    def _list(self, schema: str | None) -> dict[str, Listed]:
        names = (*self._inspector.get_table_names(schema), *self._inspector.get_view_names(schema))
        return {name: Listed(schema, name) for name in names}

    def _describe(self, sql: str, table: Listed | None) -> Relation:
        if not table:
            if found := _MAY_WRITE.search(str(self._settings.query)):
                raise SetupError(
                    f"{ONE_SELECT} On this database it cannot hold {found[0]!r}, even in quotes."
                )
            with closing(self._execute(f"SELECT * FROM {sql} WHERE 1 = 0")) as result:
                names = list(result.keys())
            return Relation(sql, [self._field_of(Column(name, ""), None) for name in names])
        fields = [
            self._field_of(Column(each["name"], str(each["type"]), each["nullable"]), each["type"])
            for each in self._inspector.get_columns(table.name, table.schema)
        ]
        key = self._inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"]
        return Relation(sql, fields, tuple(key))

    def _field_of(self, column: Column, declared: Any) -> Field:
        """Drivers differ in what they give for a type, so the values decide for all but text."""
        sql = self._quote(column.name)
        return Field(column, sql, pa.string(), None if isinstance(declared, sa.String) else sql)

    def _survey(self, relation: Relation, fields: list[Field]) -> Sequence[Any]:
        types: list[pa.DataType] = [pa.null()] * len(fields)
        with closing(
            self._execute(self._statement(Select(relation, fields), [each.sql for each in fields]))
        ) as result:
            while rows := result.fetchmany(1000):
                types = [_widened(*pair) for pair in zip(types, zip(*rows, strict=True), strict=True)]
        return types

    def _settle(self, column: Field, finding: Any) -> None:
        if pa.types.is_decimal128(finding):
            column.arrow = pa.decimal128(MAX_DIGITS, finding.scale)
        elif finding != pa.null() and not pa.types.is_decimal256(finding):
            column.arrow = finding

    def _bind(self, select: Select, column: Field, value: Any) -> str:
        select.values.append(value)
        return f"\0v{len(select.values)}"

    def _among(self, select: Select, columns: list[Field], keys: Sequence[Sequence[Any]]) -> str:
        # Not every database compares tuples.
        rows = (
            " AND ".join(
                self._compare(select, column, "=", part) for column, part in zip(columns, key, strict=True)
            )
            for key in keys
        )
        return f"({' OR '.join(rows)})"

    def _batches(self, select: Select, most_rows: int) -> Generator[pa.RecordBatch]:
        statement = self._statement(select, [each.sql for each in select.fields])
        with closing(self._execute(statement, select.values)) as result:
            yield from batches_of(result.fetchmany, select.schema, _convert, most_rows)


def _widened(so_far: pa.DataType, values: Sequence[Any]) -> pa.DataType:
    """The type that holds these values too. Text holds any."""
    if so_far == pa.string():
        return so_far
    try:
        found = pa.array(values).type
        if pa.types.is_timestamp(found) and found.tz:
            found = pa.timestamp("us", "UTC")
        if pa.types.is_nested(found) or isinstance(found, pa.BaseExtensionType):
            return pa.string()
        schemas = [pa.schema([("value", each)]) for each in (so_far, found)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.string()


def _convert(values: Sequence[Any], arrow: pa.DataType) -> "pa.Array[Any]":
    return pa.array([_as_text(value) for value in values] if arrow == pa.string() else values, arrow)


def _as_text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return orjson.dumps(value, default=str).decode()
    return None if value is None else str(value)
