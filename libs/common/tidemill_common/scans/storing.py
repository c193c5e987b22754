"""Storing a scan: only what differs from the catalog is read back and written."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import orjson
from asyncpg import Record

from tidemill import SetupError
from tidemill_common.database.connections import Connection, columns
from tidemill_common.scans.events import COUNTS, Changed, ScanEvents
from tidemill_common.scans.histories import DELETED, History, has_scan
from tidemill_common.scans.listing import Listing
from tidemill_common.tables.scans import RECENT_SCANS, Outlier, is_far_from_trend, scan_changes
from tidemill_common.tasks.pinned import PinnedRun

_TOTALS = ("entries", "rows", "bytes")
_FILES_PER_BATCH = 2000
# A table's facts may hold a thousand columns.
_TABLES_PER_BATCH = 100

# What has no facts is there, but still being written, and so stays as it was.
_DIFFERENCES = """
    SELECT e.id, f.key, coalesce(f.name, e.name) AS name, e.facts AS before, f.facts AS after, e.counts
    FROM (SELECT DISTINCT ON (key) * FROM found ORDER BY key, ctid) f
    FULL JOIN (SELECT * FROM scan_entries WHERE history_id = $1) e ON e.key = f.key
    WHERE f.key IS NULL OR (f.facts IS NOT NULL AND f.facts::text IS DISTINCT FROM e.facts::text)
    ORDER BY coalesce(f.name, e.name) COLLATE "C"
"""


async def store_scan(connection: Connection, history: History, run: PinnedRun, listing: Listing) -> None:
    """Within a transaction. A run stores one scan of a source, however often this is called."""
    if not await connection.fetchval(
        "SELECT id FROM scan_histories WHERE id = $1 FOR NO KEY UPDATE", history.id
    ):
        raise SetupError(DELETED)
    if await has_scan(connection, history, run.id):
        return
    earlier = await connection.fetch(
        "SELECT * FROM scans WHERE history_id = $1 ORDER BY history_id DESC, id DESC LIMIT $2",
        history.id,
        RECENT_SCANS,
    )
    # One that began later has been stored meanwhile. It is as good an answer, and this one would undo it.
    overtaken = bool(earlier) and earlier[0]["scanned_at"] > listing.begun_at
    kind, at = (
        (earlier[0]["kind"], earlier[0]["scanned_at"]) if overtaken else (listing.kind, listing.begun_at)
    )
    scan_id = await connection.fetchval(
        """INSERT INTO scans (history_id, job_id, run_id, kind, scanned_at) VALUES ($1, $2, $3, $4, $5)
           RETURNING id""",
        history.id,
        run.job_id,
        run.id,
        kind,
        at,
    )
    events = ScanEvents(history, run.id, scan_id, is_first=not earlier)
    scan = _Scan(connection, history.id, scan_id, at, earlier, events)
    if not overtaken:
        await scan.compare(listing)
    await connection.execute(
        f"UPDATE scans SET ({', '.join(_TOTALS + COUNTS)}) = ($2, $3, $4, $5, $6, $7, $8) WHERE id = $1",
        scan_id,
        *(scan.counts[name] for name in _TOTALS + COUNTS),
    )
    await events.add(connection, scan.counts)


@dataclass
class _Scan:
    connection: Connection
    history_id: int
    id: int
    at: datetime
    # Newest first.
    earlier: list[Record]
    events: ScanEvents
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        if self.earlier:
            self.counts.update({name: self.earlier[0][name] for name in _TOTALS})

    async def compare(self, listing: Listing) -> None:
        connection = self.connection
        await connection.execute(
            "CREATE TEMPORARY TABLE found (key bytea, name text, facts json) ON COMMIT DROP"
        )
        for batch in listing.batches():
            await connection.copy_records_to_table("found", schema_name="pg_temp", records=batch)
        differences = await connection.cursor(_DIFFERENCES, self.history_id)
        while rows := await differences.fetch(
            _FILES_PER_BATCH if listing.kind == "files" else _TABLES_PER_BATCH
        ):
            await self._apply(rows)

    async def _apply(self, rows: list[Record]) -> None:
        added, updated, removed, changes = [], [], [], []
        for row in rows:
            name = row["name"]
            before, after = (
                row[side] and {"name": name, **orjson.loads(row[side])} for side in ("before", "after")
            )
            self._total(before, -1)
            self._total(after, 1)
            counts, outlier = self._trend(row["counts"], after.get("rows") if after else None)
            if not after:
                removed.append(row["id"])
            elif before:
                updated.append((row["id"], row["after"], counts))
            else:
                added.append((self.history_id, row["key"], name, row["after"], self.id, counts))
            for change in scan_changes(filter(None, [before]), filter(None, [after])):
                changed = Changed(name, change.change, change.details, str(outlier) if outlier else None)
                self.counts[changed.change] += 1
                self.counts["flagged"] += bool(outlier)
                self.events.note(changed)
                changes.append((self.id, name, changed.change, orjson.dumps(changed.details), changed.flag))
        await self._copy("scan_entries", "history_id key name facts scan_id counts", added)
        await self._copy("scan_changes", "scan_id name change details flag", changes)
        if updated:
            await self.connection.execute(
                """UPDATE scan_entries e SET facts = u.facts, counts = u.counts, scan_id = $2
                   FROM unnest($3::bigint[], $4::json[], $5::json[]) u (id, facts, counts)
                   WHERE e.history_id = $1 AND e.id = u.id AND e.id = ANY($3)""",
                self.history_id,
                self.id,
                *columns(updated),
            )
        if removed:
            await self.connection.execute(
                "DELETE FROM scan_entries WHERE history_id = $1 AND id = ANY($2)", self.history_id, removed
            )

    def _total(self, entry: dict[str, Any] | None, sign: int) -> None:
        if entry:
            self.counts["entries"] += sign
            self.counts["rows"] += sign * (entry.get("rows") or 0)
            self.counts["bytes"] += sign * (entry.get("size") or 0)

    def _trend(self, stored: bytes | None, rows: int | None) -> tuple[bytes | None, Outlier | None]:
        """A table's latest counts with this one among them, and whether it is far from them."""
        if rows is None:
            return None, None
        counts = orjson.loads(stored) if stored else []
        if counts and counts[-1][1] == rows:
            return stored, None
        history = [
            (scan["scanned_at"], known[-1])
            for scan in self.earlier
            if (known := [count for since, count in counts if since <= scan["id"]])
        ]
        return orjson.dumps([*counts[-RECENT_SCANS:], [self.id, rows]]), is_far_from_trend(
            history, self.at, rows
        )

    async def _copy(self, table: str, names: str, rows: list[Any]) -> None:
        if rows:
            await self.connection.copy_records_to_table(table, columns=names.split(), records=rows)
