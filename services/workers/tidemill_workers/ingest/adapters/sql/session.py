"""What reading is alike in every database: choosing tables, settling types and writing the SELECT."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Self

import pyarrow as pa

from tidemill import SetupError, SourceContext, TidemillError
from tidemill.tables import Column, Range, Table
from tidemill_common.validation import as_declared, suggest
from tidemill_workers.ingest.adapters.sql.settings import Choice, SqlSettings

QUERY_NAME = "query"
ONE_SELECT = "A query must be one SELECT statement, which only reads."


@dataclass(frozen=True)
class Listed:
    """`ordinary` is false for what is read only if it is named, such as a partition."""

    schema: str | None
    name: str
    ordinary: bool = True


@dataclass
class Field:
    """A column, with its quoted name in `sql`.

    While it has a `survey`, an aggregate over the whole table, `arrow` is only what its declaration suggests.
    `kind` is for the dialect's own use.
    """

    column: Column
    sql: str
    arrow: pa.DataType
    survey: str | None = None
    kind: str = ""


@dataclass
class Relation:
    sql: str
    fields: list[Field]
    primary_key: tuple[str, ...] = ()


@dataclass
class Select:
    relation: Relation
    fields: list[Field]
    conditions: list[str] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(each.column.name, each.arrow) for each in self.fields])


class Session(ABC):
    """A `TableSession`."""

    keys_per_select = 5000
    quote_mark = '"'

    def __init__(self, settings: SqlSettings, context: SourceContext) -> None:
        self._settings = settings
        self._context = context
        self._target = settings.target()
        self._schema = settings.schema_name or self._target.schema
        self._listings: dict[str | None, dict[str, Listed]] = {}
        self._relations: dict[str, Relation] = {}
        self._reading: Generator[pa.RecordBatch] | None = None

    @abstractmethod
    def _connected(self) -> AbstractContextManager[None]:
        """Connects and begins a read-only transaction, which is never committed."""

    @abstractmethod
    def _explain(self, error: Exception) -> TidemillError | None:
        """The user's error for one of the driver's."""

    @abstractmethod
    def _list(self, schema: str | None) -> dict[str, Listed]: ...

    @abstractmethod
    def _describe(self, sql: str, table: Listed | None) -> Relation:
        """Without a `table`, it is the query, which is refused unless it is one SELECT."""

    @abstractmethod
    def _row(self, sql: str) -> Sequence[Any]: ...

    @abstractmethod
    def _bind(self, select: Select, column: Field, value: Any) -> str:
        """What stands for the value in a comparison with the column."""

    @abstractmethod
    def _batches(self, select: Select, most_rows: int) -> Generator[pa.RecordBatch]: ...

    def _settle(self, column: Field, finding: Any) -> None:
        """By default a survey looks for values that the Arrow type cannot hold. Text holds them all."""
        if finding:
            column.arrow = pa.string()

    def _compare(self, select: Select, column: Field, operator: str, value: Any) -> str:
        return f"{column.sql} {operator} {self._bind(select, column, value)}"

    def _among(self, select: Select, columns: list[Field], keys: Sequence[Sequence[Any]]) -> str:
        return f"({', '.join(column.sql for column in columns)}) IN ({self._tuples(select, columns, keys)})"

    @contextmanager
    def opened(self) -> Iterator[Self]:
        if reason := self._settings.missing_credential():
            raise SetupError(f"{reason} Give the source a credential.")
        connection = self._connected()
        with self._explained():
            connection.__enter__()
        try:
            yield self
        finally:
            try:
                self._abandon()
            finally:
                connection.__exit__(None, None, None)

    def tables(self) -> list[Table]:
        settings = self._settings
        with self._turn():
            if settings.query:
                return [self._table(QUERY_NAME, Choice(name=QUERY_NAME))]
            chosen: dict[str, Choice] = {}
            listing = self._listing(self._schema)
            for choice in [Choice(name=settings.table)] if settings.table else settings.tables or ():
                if settings.table or choice.name in listing or not set("*?[") & set(choice.name):
                    chosen[self._find(choice.name)[0]] = choice
                elif matches := _matching(choice.name, listing):
                    chosen |= {name: choice for name in matches if name not in chosen}
                else:
                    raise SetupError(f"No table matches {choice.name!r}. {_fix(choice.name, listing)}")
            chosen = chosen or {name: Choice(name=name) for name in _matching("*", listing)}
            return [self._table(name, choice) for name, choice in chosen.items()]

    def count(self, table: Table) -> int:
        with self._turn():
            return int(self._row(f"SELECT count(*) FROM {self._relation(table.name).sql}")[0])

    def read(
        self,
        table: Table,
        *,
        columns: Sequence[str] | None = None,
        within: Sequence[Range] = (),
        batch_rows: int = 65_536,
    ) -> pa.RecordBatchReader:
        with self._turn():
            select = self._select(table, columns)
            for bounds in within:
                column = self._field(table.name, bounds.column)
                for operator, value in ((">=", bounds.start), ("<", bounds.end)):
                    if value is not None:
                        select.conditions.append(self._compare(select, column, operator, value))
            return self._reader(select, batch_rows)

    def _reader(self, select: Select, batch_rows: int) -> pa.RecordBatchReader:
        self._reading = self._batches(select, batch_rows)
        return pa.RecordBatchReader.from_batches(select.schema, self._stream(self._reading))

    def read_rows(self, table: Table, keys: pa.Table) -> pa.Table:
        with self._turn():
            schema = self._select(table).schema
            columns = [self._field(table.name, name) for name in keys.column_names]
            # NULL equals nothing, so keys are asked for by which of their parts are there.
            groups: dict[tuple[bool, ...], list[list[Any]]] = {}
            asked = zip(*(part.to_pylist() for part in keys.columns), strict=True)
            for key in {repr(key): key for key in asked}.values():
                present = tuple(part is not None for part in key)
                groups.setdefault(present, []).append([part for part in key if part is not None])
            batches: list[pa.RecordBatch] = []
            step = max(1, self.keys_per_select // len(columns))
            for present, group in groups.items():
                compared = [column for column, there in zip(columns, present, strict=True) if there]
                for start in range(0, len(group), step):
                    select = self._select(table)
                    select.conditions += [f"{each.sql} IS NULL" for each in columns if each not in compared]
                    if compared:
                        select.conditions.append(self._among(select, compared, group[start : start + step]))
                    batches += self._batches(select, 65_536)
            return pa.Table.from_batches(batches, schema)

    def _quote(self, name: str) -> str:
        return self.quote_mark + name.replace(self.quote_mark, 2 * self.quote_mark) + self.quote_mark

    def _tuples(self, select: Select, columns: list[Field], keys: Sequence[Sequence[Any]]) -> str:
        rows = (
            ", ".join(self._bind(select, *pair) for pair in zip(columns, key, strict=True)) for key in keys
        )
        return ", ".join(f"({row})" for row in rows)

    def _statement(self, select: Select, expressions: Sequence[str]) -> str:
        where = f" WHERE {' AND '.join(select.conditions)}" if select.conditions else ""
        return f"SELECT {', '.join(expressions)} FROM {select.relation.sql}{where}"

    def _select(self, table: Table, columns: Sequence[str] | None = None) -> Select:
        relation = self._relation(table.name)
        fields = [self._field(table.name, name) for name in columns] if columns else relation.fields
        if not fields:
            raise SetupError(f"{table.name} has no columns. Leave it out of the source's tables.")
        self._settled(relation, fields)
        return Select(relation, fields)

    def _settled(self, relation: Relation, fields: list[Field]) -> None:
        if unsettled := [each for each in fields if each.survey]:
            for each, finding in zip(unsettled, self._survey(relation, unsettled), strict=True):
                self._settle(each, finding)
                each.survey = None

    def _survey(self, relation: Relation, fields: list[Field]) -> Sequence[Any]:
        return self._row(f"SELECT {', '.join(str(each.survey) for each in fields)} FROM {relation.sql}")

    def _table(self, name: str, choice: Choice) -> Table:
        relation = self._relation(name)
        named = choice.key or self._settings.key
        key = tuple(self._field(name, part).column.name for part in named) if named else relation.primary_key
        if cursor := choice.cursor or self._settings.cursor:
            cursor = self._field(name, cursor).column.name
            if not key:
                raise SetupError(
                    f"{name} has no primary key, and a cursor needs a key to merge changed rows by. Add 'key'."
                )
        return Table(name, tuple(each.column for each in relation.fields), key, cursor)

    def _field(self, table: str, name: str) -> Field:
        fields = {each.column.name: each for each in self._relation(table).fields}
        if found := fields.get(as_declared(name, fields)):
            return found
        raise SetupError(f"There is no column {name!r} in {table}. {suggest(name, fields)}")

    def _relation(self, name: str) -> Relation:
        if name not in self._relations:
            if self._settings.query:
                # On lines of its own, since it may end in a comment.
                relation = self._describe(f"(\n{self._settings.query}\n) q", None)
            else:
                table = self._find(name)[1]
                parts = (self._quote(part) for part in (table.schema, table.name) if part)
                relation = self._describe(".".join(parts), table)
            for column, times in Counter(each.column.name for each in relation.fields).items():
                if times > 1:
                    raise SetupError(f"The query has {times} columns named {column!r}. Rename them with AS.")
            self._relations[name] = relation
        return self._relations[name]

    def _find(self, name: str) -> tuple[str, Listed]:
        listing = self._listing(self._schema)
        if (declared := as_declared(name, listing)) in listing:
            return declared, listing[declared]
        schema, _, bare = name.rpartition(".")
        if schema and (declared := as_declared(bare, inside := self._listing(schema))) in inside:
            return f"{schema}.{declared}", inside[declared]
        raise SetupError(f"There is no table or view {name!r}. {_fix(name, listing)}")

    def _listing(self, schema: str | None) -> dict[str, Listed]:
        if schema not in self._listings:
            self._listings[schema] = self._list(schema)
        return self._listings[schema]

    def _stream(self, batches: Generator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with self._explained():
            # Not `yield from`, which would let the garbage collector use the connection.
            for batch in batches:  # noqa: UP028
                yield batch
        if self._reading is not batches:
            raise TidemillError("The session was used or closed before this table was read to its end.")

    def _abandon(self) -> None:
        """Closing an Arrow reader tells its source nothing, so the session's next use ends the statement."""
        reading, self._reading = self._reading, None
        if reading:
            with self._explained():
                reading.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        self._abandon()
        with self._explained():
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TidemillError:
            raise
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise SetupError(
                f"A value does not fit its column's type: {str(error)[:300]}. Cast the column to text in a query."
            ) from None
        except Exception as error:
            if explained := self._explain(error):
                raise explained from None
            raise


def _matching(glob: str, listing: dict[str, Listed]) -> list[str]:
    return sorted(
        name for name in listing if listing[name].ordinary and fnmatchcase(name.lower(), glob.lower())
    )


def _fix(name: str, listing: Collection[str]) -> str:
    if listing:
        return suggest(name, sorted(listing))
    return "No table is visible there: check the database, the schema and the user's rights."
