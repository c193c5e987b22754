"""Follows records from one state of a table to the next, by comparing the two. It never touches users' SQL."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import duckdb
import orjson
import pyarrow as pa

from tidemill_common.tables.parquet import read_batches, read_schema
from tidemill_common.tables.values import as_json
from tidemill_workers.transform.states import Origin, State

_BATCH_ROWS = 16_384

# Rows that are equal pair off first, so that removing one of two rows with the same key is not a change.
_PAIR = """
INSERT INTO pairs
WITH earlier AS (
    SELECT *, row_number() OVER (PARTITION BY digest ORDER BY place) AS nth
    FROM (SELECT place, {digest} AS digest FROM {before} ANTI JOIN pairs ON place = pairs.earlier)
), later AS (
    SELECT *, row_number() OVER (PARTITION BY digest ORDER BY place) AS nth
    FROM (SELECT place, {digest} AS digest FROM {after} ANTI JOIN pairs ON place = pairs.later)
)
SELECT earlier.place, later.place, $same FROM earlier JOIN later USING (digest, nth)
"""
_NUMBER = """
CREATE TABLE {after}_records AS
SELECT later AS place, record FROM pairs JOIN {before}_records ON place = earlier
UNION ALL
SELECT place, $last + row_number() OVER (ORDER BY place) FROM {after} ANTI JOIN pairs ON place = later
"""
_CHANGES = """
WITH earlier AS (
    SELECT record, content FROM {before} JOIN {before}_records USING (place)
    ANTI JOIN (FROM pairs WHERE same) AS kept ON {before}.place = kept.earlier
), later AS (
    SELECT record, content FROM {after} JOIN {after}_records USING (place)
    ANTI JOIN (FROM pairs WHERE same) AS kept ON {after}.place = kept.later
)
SELECT record, earlier.content, later.content FROM earlier FULL JOIN later USING (record) ORDER BY record
"""


class Ledger:
    """For each state, it keeps every row as JSON, and the number of the record that the row is."""

    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self._database = database
        self._numbers = count()
        self._names: dict[State | None, str] = {None: "blank"}
        self._last_records: dict[Origin | str, int] = {}
        database.execute("CREATE TABLE blank (place BIGINT, content VARCHAR)")
        database.execute("CREATE TABLE blank_records (place BIGINT, record BIGINT)")

    def records(self, state: State) -> Iterator[tuple[int, str]]:
        """Each record's number and its values as JSON, in the table's order."""
        if state.rule is None:
            return enumerate((row for batch in _json_batches(state) for row in batch), 1)
        name = self._names[state]
        return self._rows(
            f"SELECT record, content FROM {name} JOIN {name}_records USING (place) ORDER BY place"
        )

    def follow(self, before: State | None, after: State) -> None:
        """Gives each row of `after` the number of the record that it carries on, or a new one."""
        names = {"before": self._load(before), "after": self._load(after)}
        self._database.execute("CREATE OR REPLACE TABLE pairs (earlier BIGINT, later BIGINT, same BOOLEAN)")
        old, new = set(read_schema(before.path).names if before else ()), set(read_schema(after.path).names)
        key = after.key if old >= set(after.key) else ()
        for columns, extract, same in (
            (sorted(old & new), "json_extract", old == new),
            (key, "json_extract_string", False),
        ):
            if columns:
                pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in columns]
                digest = f"md5_number(to_json({extract}(content, $pointers)))"
                self._database.execute(
                    _PAIR.format(digest=digest, **names), {"pointers": pointers, "same": same}
                )
        # A new record never takes the number of one that was dropped.
        family = after.origin or ""
        last = self._last_records.get(family, after.origin.rows if after.origin else 0)
        self._database.execute(_NUMBER.format(**names), {"last": last})
        [(highest,)] = self._rows(f"SELECT max(record) FROM {names['after']}_records")
        self._last_records[family] = max(last, highest or 0)

    def changes(self, before: State | None, after: State) -> Iterator[tuple[int, str | None, str | None]]:
        """Of the two states last followed: each record that differs, with its values before and after."""
        return self._rows(_CHANGES.format(before=self._names[before], after=self._names[after]))

    def forget(self, state: State) -> None:
        if name := self._names.pop(state, None):
            self._database.execute(f"DROP TABLE {name}; DROP TABLE {name}_records")

    def _load(self, state: State | None) -> str:
        if state is None or state in self._names:
            return self._names[state]
        name = self._names[state] = f"state_{next(self._numbers)}"
        self._database.execute(f"CREATE TABLE {name} AS FROM blank")
        start = 0
        for rows in _json_batches(state):
            batch = pa.table({"place": range(start, start + len(rows)), "content": rows})
            self._database.from_arrow(batch).insert_into(name)
            start += len(rows)
        if state.rule is None:
            self._database.execute(
                f"CREATE TABLE {name}_records AS SELECT place, place + 1 AS record FROM {name}"
            )
        return name

    def _rows(self, sql: str) -> Iterator[Any]:
        result = self._database.execute(sql)
        while rows := result.fetchmany(_BATCH_ROWS):
            yield from rows


def _json_batches(state: State) -> Iterator[list[str]]:
    for batch in read_batches(state.path):
        names = batch.schema.names
        for start in range(0, len(batch), _BATCH_ROWS):
            rows = zip(*map(as_json, batch.slice(start, _BATCH_ROWS).columns), strict=True)
            yield [orjson.dumps(dict(zip(names, row, strict=True))).decode() for row in rows]
