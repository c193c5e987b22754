"""A job's `extract`: which rows of a table a refresh reads, and in what portions."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Self

from dateutil.relativedelta import relativedelta
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from tidemill import SetupError
from tidemill.tables import Table
from tidemill_common.validation import Document, Fault, shown, suggest


def _position(value: object) -> datetime | date | int:
    if isinstance(value, str):
        try:
            text = value.strip()
            value = datetime.fromisoformat(text) if ":" in text else date.fromisoformat(text)
        except ValueError:
            pass
    if isinstance(value, date) and 1 < value.year < 9999:
        return value
    if type(value) is int and abs(value) < 2**63 - 1:
        return value
    raise ValueError(
        f"Expected a date (2026-03-31), a time (2026-03-31T18:00:00Z) or a whole number, not {shown(value)}."
    )


# A value of a cursor.
Position = Annotated[
    datetime | date | int,
    PlainValidator(_position, json_schema_input_type=datetime | date | int),
    PlainSerializer(lambda value: value if isinstance(value, int) else value.isoformat(), when_used="json"),
]
# From a start, included, to an end, left out. None is open.
Period = tuple[datetime | int | None, datetime | int | None]


class History(Document):
    column: str = Field(min_length=1, description="The column that dates a row.")
    years: int | None = Field(default=None, ge=1, le=200, description="Keep the rows of this many years.")
    month_ends: int | None = Field(
        default=None, ge=1, le=600, description="Keep the rows of the last day of this many past months."
    )

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if (self.years is None) == (self.month_ends is None):
            raise ValueError("Give either `years` or `month_ends`.")
        return self

    def periods(self, now: datetime) -> list[Period]:
        """Whole days in the zone of `now`. A month counts from its last day."""
        today = datetime.combine(now.date(), time(), now.tzinfo)
        if self.years:
            return [(today - relativedelta(years=self.years), None)]
        day = timedelta(days=1)
        ends = (
            (today + day).replace(day=1) - relativedelta(months=back) for back in range(self.month_ends or 0)
        )
        return [(end - day, end) for end in sorted(ends)]


class Extraction(Document):
    changed_from: Position | None = Field(default=None, description="Take changes from this cursor value on.")
    changed_to: Position | None = Field(default=None, description="Take changes up to this one, included.")
    history: History | None = None
    go_back_weeks: int = Field(
        default=0, ge=0, le=5200, description="Read again the rows of this long before the last extraction."
    )
    ids_per_batch: int = Field(default=20_000, ge=1, le=1_000_000, description="Changed rows held at once.")
    rows_per_sql_batch: int = Field(default=65_536, ge=1, le=1_000_000, description="Rows read at a time.")
    ids_per_request: int = Field(default=1000, ge=1, le=100_000, description="Keys asked for at a time.")
    parallel_requests: int = Field(default=1, ge=1, le=16, description="Requests for keys at once.")

    @model_validator(mode="after")
    def _from_before_to(self) -> Self:
        if self.changed_from is None or self.changed_to is None:
            return self
        if isinstance(self.changed_from, int) != isinstance(self.changed_to, int):
            raise Fault("Use numbers for both `changed_from` and `changed_to`, or for neither.", "changed_to")
        start, end = self.changed(UTC)
        if start >= end:  # type: ignore[operator]
            raise Fault("This is before `changed_from`, so no row would be read. Swap them.", "changed_to")
        return self

    @property
    def is_limited(self) -> bool:
        return self.changed_from is not None or self.changed_to is not None

    def changed(self, zone: tzinfo | None) -> Period:
        """`zone` is for dates, and for times that name none."""
        end = self.changed_to
        if isinstance(end, date):
            end += timedelta(microseconds=1) if isinstance(end, datetime) else timedelta(days=1)
        elif end is not None:
            end += 1
        return _in_zone(self.changed_from, zone), _in_zone(end, zone)

    def check(self, tables: Sequence[Table]) -> None:
        """Refuses an option that applies to none of a job's tables. A table that it does not fit is read whole."""
        if not tables:
            return
        if (self.is_limited or self.go_back_weeks) and not any(table.cursor for table in tables):
            raise SetupError(
                "`changed_from`, `changed_to` and `go_back_weeks` need a cursor, and no table has one. "
                "Give the source a `cursor`, or remove them."
            )
        names = dict.fromkeys(column.name for table in tables for column in table.columns)
        if self.history and self.history.column not in names:
            column = self.history.column
            raise SetupError(f"`history` names {shown(column)}, which no table has. {suggest(column, names)}")


def _in_zone(value: datetime | date | int | None, zone: tzinfo | None) -> datetime | int | None:
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=zone)
    return datetime.combine(value, time(), zone) if isinstance(value, date) else value
