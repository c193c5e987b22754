"""Turns a job's options into ranges of a table's columns, each in its column's own type."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

import pyarrow as pa
from pyarrow import types

from tidemill import SetupError
from tidemill.tables import Range, Table, TableSession
from tidemill_common.tables.extraction import Extraction, Period
from tidemill_common.tables.values import is_number, type_name
from tidemill_common.validation import shown


@dataclass(frozen=True)
class Selection:
    """The rows of a table that its history keeps. `schema` is the table's, as the source gives it."""

    session: TableSession
    table: Table
    schema: pa.Schema
    options: Extraction
    now: datetime

    @contextmanager
    def read(
        self, columns: Sequence[str] | None = None, within: Sequence[Range] = ()
    ) -> Iterator[pa.RecordBatchReader]:
        schema = self.schema if columns is None else pa.schema([self.schema.field(name) for name in columns])
        with closing(self._batches(self._history(), columns, within)) as batches:
            yield pa.RecordBatchReader.from_batches(schema, batches)

    def range(self, column: str, period: Period, option: str) -> Range:
        """A column of dates is in the period if any part of its day is."""
        field = self.schema.field(column)
        for bound in period:
            if bound is not None and not _fits(bound, field.type):
                raise SetupError(
                    f"`{option}` needs a column of {'numbers' if isinstance(bound, int) else 'dates or times'}, "
                    f"but {shown(column)} of {shown(self.table.name)} is {type_name(field.type)}. "
                    "Change the option or the column."
                )
        start, end = period
        zone = self.now.tzinfo
        return Range(
            column, as_bound(start, field.type, zone), as_bound(end, field.type, zone, round_up=True)
        )

    def _history(self) -> list[list[Range]]:
        history = self.options.history
        if not history or history.column not in self.schema.names:
            return [[]]
        ranges = [self.range(history.column, period, "history") for period in history.periods(self.now)]
        if is_text(self.schema.field(history.column).type):
            # A bare date sorts before every ISO time of its day, whether a T or a space follows it.
            ranges = [Range(r.column, *(at and str(at.date()) for at in (r.start, r.end))) for r in ranges]
        return [[each] for each in ranges]

    def _batches(
        self, history: list[list[Range]], columns: Sequence[str] | None, within: Sequence[Range]
    ) -> Generator[pa.RecordBatch, None, None]:
        for period in history:
            with self.session.read(
                self.table,
                columns=columns,
                within=[*period, *within],
                batch_rows=self.options.rows_per_sql_batch,
            ) as reader:
                yield from reader


def as_bound(value: Any, kind: pa.DataType, zone: tzinfo | None, *, round_up: bool = False) -> Any:
    if not isinstance(value, datetime):
        return value
    local = value.astimezone(zone)
    if types.is_date(kind):
        day: date = local.date()
        return day + timedelta(days=round_up and local.time() != time())
    if isinstance(kind, pa.TimestampType):
        return value.astimezone(UTC) if kind.tz else local.replace(tzinfo=None)
    return local


def is_text(kind: pa.DataType) -> bool:
    return type_name(kind) == "string"


def holds_times(kind: pa.DataType) -> bool:
    """SQLite keeps them as text."""
    return types.is_timestamp(kind) or types.is_date(kind) or is_text(kind)


def _fits(bound: datetime | int, kind: pa.DataType) -> bool:
    return is_number(kind) if isinstance(bound, int) else holds_times(kind)
