"""What differs between two snapshots, whatever the order of their rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tidemill_common.tables.keys import find_repeat
from tidemill_common.tables.parquet import count_rows, read_batches, read_key, read_schema, rows_at
from tidemill_common.tables.scans import column_changes
from tidemill_common.tables.spilling import Conversion, all_same, attach, fetch_all, spilling_database
from tidemill_common.tables.values import (
    Values,
    as_text,
    comparable,
    is_number,
    type_name,
    without_exponents,
    without_trailing_zeros,
)
from tidemill_common.tables.viewing import preview

Kind = Literal["added", "removed", "changed"]


@dataclass(frozen=True, slots=True)
class Changes:
    """Counts of rows. columns: the names `added` and `removed`, and `retyped` as `{name, before, after}`."""

    added: int
    removed: int
    changed: int
    columns: dict[str, list[Any]]

    @property
    def same(self) -> bool:
        return not (self.added or self.removed or self.changed or any(self.columns.values()))


def compare(old: Path | None, new: Path, key: Sequence[str], scratch: Path) -> Changes:
    """Rows are compared in the columns that both have, and by value where a column's type changed.

    Without a key that is unique in both, a changed row is one removed and one added, and repeats are counted.
    """
    columns = column_changes(_types(old) if old else {}, _types(new))
    if old is None or not _shared(old, new):
        return Changes(count_rows(new), count_rows(old) if old else 0, 0, columns)
    if _same_in_order(old, new):
        return Changes(0, 0, 0, columns)
    with _differing(old, new, _usable(key, old, new, scratch), scratch) as database:
        counts = dict(fetch_all(database, "SELECT kind, sum(copies) FROM differing GROUP BY kind"))
    return Changes(counts.get("added", 0), counts.get("removed", 0), counts.get("changed", 0), columns)


def differences(
    old: Path | None, new: Path, key: Sequence[str], scratch: Path, kind: Kind, offset: int, limit: int
) -> list[dict[str, Any]]:
    """A page of the rows that `compare` counts, in their snapshot's order. A changed one is `{key, before, after}`."""
    if old is None or not _shared(old, new):
        whole = {"added": new, "removed": old}.get(kind)
        return preview(whole, offset, limit) if whole else []
    with _differing(old, new, _usable(key, old, new, scratch), scratch) as database:
        places = fetch_all(
            database,
            "SELECT before, after FROM (SELECT *, unnest(range(least(copies, $end))) FROM differing) "
            "WHERE kind = $kind ORDER BY after, before LIMIT $limit OFFSET $offset",
            {"kind": kind, "limit": limit, "offset": offset, "end": offset + limit},
        )
    before = [] if kind == "added" else rows_at(old, [place for place, _ in places])
    after = [] if kind == "removed" else rows_at(new, [place for _, place in places])
    if kind != "changed":
        return before or after
    return [
        {"key": {name: now[name] for name in key}, "before": then, "after": now}
        for then, now in zip(before, after, strict=True)
    ]


@contextmanager
def _differing(
    old: Path, new: Path, key: Sequence[str], scratch: Path
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Has a view, `differing`: the kind of each difference, its places before and after, and its copies."""
    before, after = read_schema(old), read_schema(new)
    columns = {
        f"c{index}": (name, _conversion(before.field(name).type, after.field(name).type))
        for index, name in enumerate(_shared(old, new))
    }
    keys = [alias for alias, (name, _) in columns.items() if name in key]
    with spilling_database(scratch) as database:
        attach(database, "earlier", old, columns)
        attach(database, "later", new, columns)
        query = _by_key(keys, list(columns)) if keys else _by_count(list(columns))
        database.execute(f"CREATE VIEW differing AS {query}")
        yield database


def _by_key(keys: list[str], columns: list[str]) -> str:
    return f"""
        SELECT CASE WHEN earlier.place IS NULL THEN 'added' WHEN later.place IS NULL THEN 'removed' ELSE 'changed' END
               AS kind, earlier.place AS before, later.place AS after, 1 AS copies
        FROM later FULL JOIN earlier ON {all_same("earlier", "later", keys)}
        WHERE earlier.place IS NULL OR later.place IS NULL OR NOT ({all_same("earlier", "later", columns)})
    """


def _by_count(columns: list[str]) -> str:
    return f"""
        SELECT if(sum(sign) > 0, 'added', 'removed') AS kind, abs(sum(sign))::BIGINT AS copies,
               min(place) FILTER (sign < 0) AS before, min(place) FILTER (sign > 0) AS after
        FROM (SELECT *, -1 AS sign FROM earlier UNION ALL SELECT *, 1 FROM later)
        GROUP BY {", ".join(columns)} HAVING sum(sign) <> 0
    """


def _conversion(before: pa.DataType, after: pa.DataType) -> Conversion:
    if before == after:
        return comparable
    if is_number(before) and is_number(after):
        return lambda values: without_trailing_zeros(without_exponents(as_text(values)))
    if types.is_temporal(before) and types.is_temporal(after):
        return _midnight_as_date
    return lambda values: comparable(as_text(values))


def _midnight_as_date(values: Values) -> Values:
    return pc.replace_substring_regex(as_text(values), "T00:00:00$", "")


def _usable(key: Sequence[str], old: Path, new: Path, scratch: Path) -> Sequence[str]:
    """A job's key may have changed since either snapshot was made."""
    if not key or not set(key) <= set(_shared(old, new)):
        return ()
    unchecked = (path for path in (old, new) if set(read_key(path)) != set(key))
    return () if any(find_repeat(path, key, scratch) for path in unchecked) else key


def _same_in_order(old: Path, new: Path) -> bool:
    """The usual way of being the same, which needs no join."""
    pairs = zip_longest(read_batches(old), read_batches(new))
    return count_rows(old) == count_rows(new) and all(
        one and other and one.equals(other) for one, other in pairs
    )


def _types(path: Path) -> dict[str, str]:
    return {field.name: type_name(field.type) for field in read_schema(path)}


def _shared(old: Path, new: Path) -> list[str]:
    before = _types(old)
    return [name for name in _types(new) if name in before]
