"""Decides, from a listing of keys and cursors, which rows to fetch and which to keep."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from pyarrow import types

from tidemill import SetupError
from tidemill.tables import Range
from tidemill_common.tables.parquet import count_rows
from tidemill_common.tables.spilling import all_same, attach, fetch_all, spilling_database
from tidemill_common.tables.values import Values, comparable, is_number, plain
from tidemill_common.validation import shown
from tidemill_workers.tables.refresh_selection import Selection, as_bound, holds_times, is_text

Mask = npt.NDArray[np.bool_]

_PLACES_AT_ONCE = 65_536


@dataclass(frozen=True, slots=True)
class Plan:
    """fetch: a flag for each row of the listing. keep: one for each row of the previous snapshot."""

    fetch: Mask
    keep: Mask


@dataclass(frozen=True, slots=True)
class Limits:
    """Values of the cursor. changed: where changes are taken. go_back: from where rows are read again.

    extracted: the last extraction, if the cursor can tell the time.
    """

    changed: Range
    go_back: Any
    extracted: Any

    @classmethod
    def of(cls, selection: Selection, cursor: str, last_extracted_at: datetime | None) -> "Limits":
        options, zone = selection.options, selection.now.tzinfo
        kind = selection.schema.field(cursor).type
        last = last_extracted_at or selection.now
        since = last - timedelta(weeks=options.go_back_weeks) if options.go_back_weeks else None
        option = "changed_to" if options.changed_from is None else "changed_from"
        return cls(
            selection.range(cursor, options.changed(zone), option),
            selection.range(cursor, (since, None), "go_back_weeks").start,
            as_bound(last, kind, zone) if holds_times(kind) else None,
        )


def plan(selection: Selection, limits: Limits, listing: Path, previous: Path, scratch: Path) -> Plan:
    cursor = limits.changed.column
    keys = {f"k{index}": (name, comparable) for index, name in enumerate(selection.table.key)}
    columns = keys | {"cursor": (cursor, comparable), "ordered": (cursor, _ordered)}
    text = is_text(selection.schema.field(cursor).type)
    result = Plan(np.zeros(count_rows(listing), bool), np.zeros(count_rows(previous), bool))
    with spilling_database(scratch) as database:
        database.execute("SET TimeZone = ?", [getattr(selection.now.tzinfo, "key", "UTC")])
        for name, path in {"listed": listing, "held": previous}.items():
            attach(database, f"{name}_rows", path, columns)
            moment = "TRY_CAST(ordered AS TIMESTAMPTZ)" if text else "ordered"
            database.execute(f"CREATE VIEW {name} AS SELECT *, {moment} AS moment FROM {name}_rows")
        bounds = {"start": limits.changed.start, "end": limits.changed.end, "go_back": limits.go_back}
        if text and any(bounds.values()):
            unread = "SELECT cursor FROM listed WHERE cursor IS NOT NULL AND moment IS NULL LIMIT 1"
            if example := database.execute(unread).fetchone():
                raise SetupError(
                    f"The cursor {shown(cursor)} holds {shown(example[0])}, which is not an ISO 8601 date or "
                    "time. Choose another cursor, or remove the options that need a date."
                )
        parameters = bounds | {"extracted": limits.extracted}
        fetch_all(database, f"CREATE TEMP TABLE planned AS {_query(list(keys))}", parameters)
        for batch in database.table("planned").to_arrow_reader(_PLACES_AT_ONCE):
            result.fetch[batch.column("fetch_at").drop_null().to_numpy()] = True
            result.keep[batch.column("keep_at").drop_null().to_numpy()] = True
    return result


def _query(keys: list[str]) -> str:
    """A row with a new cursor is fetched if that is within the limits, and else stays as it is held.

    A row with the cursor that is held is fetched if it could hide a change, whatever the limits: after this
    run it may be neither the newest nor recent, and nothing would bring it up again. A cursor in the future
    is not taken for the newest, or it would hide the ties of the present.
    """
    return f"""
        WITH newest AS (
            SELECT max(ordered) AS ordered, coalesce(max(moment) FILTER (moment <= $extracted), max(moment)) AS moment
            FROM held
        ), decided AS (
            SELECT listed.place AS listed_at, held.place AS held_at, coalesce(CASE
                WHEN listed.cursor IS NULL THEN held.place IS NOT NULL AND held.cursor IS NULL
                                                OR $start IS NULL AND $end IS NULL
                WHEN listed.cursor = held.cursor THEN listed.ordered = newest.ordered
                                                OR listed.moment >= newest.moment OR listed.moment >= $go_back
                ELSE ($start IS NULL OR listed.moment >= $start) AND ($end IS NULL OR listed.moment < $end)
            END, false) AS wanted
            FROM listed LEFT JOIN held ON {all_same("listed", "held", keys)} CROSS JOIN newest
        )
        SELECT if(wanted, listed_at, NULL) AS fetch_at, if(wanted, NULL, held_at) AS keep_at FROM decided
    """


def _ordered(cursors: Values) -> Values:
    """In a type that DuckDB orders. Rounding here can only make more rows tie."""
    cursors = plain(cursors)
    kind = cursors.type
    if types.is_timestamp(kind):
        return cursors.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
    if is_number(kind) and not types.is_integer(kind):
        return cursors.cast(pa.float64())
    return cursors if types.is_date(kind) else comparable(cursors)
