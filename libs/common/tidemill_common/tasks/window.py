"""How many of a run's items are in flight, and how urgent they are.

The rest wait as rows, with no task and no worker, so a backfill neither fills the disk nor starves other runs.
"""

from collections import defaultdict
from typing import NamedTuple

from asyncpg import Record

from tidemill_common.database.connections import Connection, columns
from tidemill_common.runs.kinds import Priority
from tidemill_common.runs.state import RunState
from tidemill_common.tasks.leases import ITEM_COLUMNS

STATE_COLUMNS = "i.id, i.run_id, i.name, i.weight, i.status, i.progress, i.error, i.fault, i.known_bad"

# In units of weight: 1,024 small items, or 8 that are large or of unknown size.
WINDOW = 1024
_HEAVIEST = 128
_BYTES_PER_WEIGHT = 1 << 20
# A run with more items is a backlog.
FEW_ITEMS = 8
_BACKLOG_HEAD = 32


def weigh(size: int | None) -> int:
    return _HEAVIEST if size is None else min(_HEAVIEST, 1 + size // _BYTES_PER_WEIGHT)


class Released(NamedTuple):
    row: Record
    priority: int
    # The queue of each task that an earlier run left unfinished, and that is now queued again.
    resumed: list[str]


async def release(connection: Connection, run: RunState) -> list[Released]:
    """Let in as many waiting items as there is room for, oldest first. The caller holds the run's lock."""
    rows = await connection.fetch(
        f"""UPDATE items i SET status = CASE WHEN dataset_id IS NULL THEN 'claimed' ELSE 'stored' END
            WHERE id = ANY(ARRAY(
                SELECT id FROM (
                    SELECT id, sum(weight) OVER (ORDER BY id) AS load FROM items
                    WHERE run_id = $1 AND status = 'waiting' ORDER BY id LIMIT $2::int) next
                WHERE load <= $2::int))
            RETURNING {STATE_COLUMNS}, {ITEM_COLUMNS}""",
        run.pinned.id,
        WINDOW - run.load,
    )
    rows.sort(key=lambda row: row["id"])
    priorities = {row["id"]: _priority(run, run.released + place) for place, row in enumerate(rows)}
    run.released += len(rows)
    run.load += sum(row["weight"] for row in rows)

    resumed = defaultdict(list)
    if begun := [(row["id"], priorities[row["id"]]) for row in rows if row["progress"]]:
        requeued = await connection.fetch(
            """UPDATE tasks t SET status = 'queued', run_id = $3, priority = begun.priority, failures = 0,
                                  losses = 0, queued_at = now(), finished_at = NULL
               FROM unnest($1::bigint[], $2::smallint[]) begun (item_id, priority)
               WHERE t.item_id = begun.item_id AND t.status IN ('failed', 'cancelled')
               RETURNING t.item_id, t.queue""",
            *columns(begun),
            run.pinned.id,
        )
        for item_id, queue in requeued:
            resumed[item_id].append(queue)
    return [Released(row, priorities[row["id"]], resumed[row["id"]]) for row in rows]


def _priority(run: RunState, place: int) -> int:
    if run.admitted <= FEW_ITEMS or run.pinned.priority in (Priority.STREAM, Priority.BACKLOG):
        return run.pinned.priority
    # So that a middling run does not wait out the whole window of a huge one.
    return Priority.BACKLOG_HEAD if place < _BACKLOG_HEAD else Priority.BACKLOG
