"""Taking events, and keeping groups' time: each a batch in one transaction."""

from collections.abc import Awaitable, Callable

import orjson
import structlog
from asyncpg import Record

from tidemill_common.backend import Backend
from tidemill_common.database.connections import LONG_PATIENCE_SECONDS, is_outage
from tidemill_common.database.signals import EVENTS_TAKEN, notify
from tidemill_common.events.public import PUBLIC_COLUMNS
from tidemill_common.events.writing import Event, add_events
from tidemill_common.failures import as_tidemill_error
from tidemill_common.rules.index import RuleIndex
from tidemill_common.rules.sightings import steps_of
from tidemill_common.rules.sitting import Sitting
from tidemill_common.rules.store import usual_patience

log = structlog.get_logger()

BATCH = 2000
_BATCH_BYTES = 8 << 20

Step = Callable[[Sitting, int], Awaitable[int]]


class Checker:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.index = RuleIndex()

    async def take_events(self) -> int:
        """Returns how many it took."""
        return await self._sit(_take_events, _skip_event)

    async def keep_time(self) -> int:
        """Returns how many groups were due."""
        return await self._sit(_keep_time, _put_off_group)

    async def catch_up(self) -> None:
        """With all that has happened until now."""
        pool = self._backend.database.pool
        last = await pool.fetchval("SELECT max(id) FROM events WHERE position IS NULL")
        while await pool.fetchval("SELECT min(id) <= $1 FROM events WHERE position IS NULL", last):
            await self.take_events()
        while await self.keep_time() == BATCH:
            pass

    async def _sit(self, step: Step, give_up: Callable[[Sitting, str], Awaitable[None]]) -> int:
        """A batch that cannot be stored is halved, so that one event or group does not stop the others."""
        backend, limit, cause = self._backend, BATCH, ""
        while True:
            try:
                async with backend.database.transaction(LONG_PATIENCE_SECONDS) as connection:
                    sitting = await Sitting.begin(connection, backend.pinned_runs, self.index)
                    if not limit:
                        await give_up(sitting, cause)
                        return 1
                    count = await step(sitting, limit)
            except Exception as error:
                if is_outage(error) or not limit:
                    raise
                limit, cause = limit // 2, str(as_tidemill_error(error))
            else:
                backend.broker.hint(sitting.queues)
                return count


async def _number(sitting: Sitting, limit: int) -> list[Record]:
    """Give the oldest events their positions. Without rules there is no need to read them."""
    events = await sitting.connection.fetch(
        f"""WITH next AS (
                SELECT id AS event_id, row_number() OVER w AS place,
                       sum(pg_column_size(data)) OVER w - pg_column_size(data) AS bytes_before
                FROM (SELECT id, data FROM events WHERE position IS NULL ORDER BY id LIMIT $1) oldest
                WINDOW w AS (ORDER BY id))
            UPDATE events SET position = place + (SELECT coalesce(max(position), 0) FROM events)
            FROM next WHERE id = event_id AND bytes_before < $2
            RETURNING {f"{PUBLIC_COLUMNS}, chain" if sitting.index.rules else "id"}""",
        limit,
        _BATCH_BYTES,
    )
    if events:
        await notify(sitting.connection, [EVENTS_TAKEN])
    return sorted(events, key=lambda event: event["id"])


async def _take_events(sitting: Sitting, limit: int) -> int:
    events = await _number(sitting, limit)
    if events and sitting.index.rules:
        async for steps in steps_of(sitting.connection, sitting.index, events):
            await sitting.hear(steps)
            await sitting.close(events[-1]["created_at"])
    return len(events)


async def _skip_event(sitting: Sitting, cause: str) -> None:
    for event in await _number(sitting, 1):
        log.error("event.skipped", event_id=event["id"], error=cause)
        data = orjson.dumps(
            {"event_id": event["id"], "message": f"No rule could be checked against it: {cause}"}
        )
        await add_events(
            sitting.connection, [Event("event.skipped", event["owner_id"], data, event["dataset_id"])]
        )


async def _keep_time(sitting: Sitting, limit: int) -> int:
    connection = sitting.connection
    # No later than the events have been taken, or a group could expire with its last member in line.
    now = await connection.fetchval(
        "SELECT least($1, (SELECT created_at FROM events WHERE position IS NULL ORDER BY id LIMIT 1))",
        sitting.now,
    )
    due = await connection.fetch(
        """UPDATE groups SET due_at = NULL
           WHERE id = ANY(ARRAY(SELECT id FROM groups WHERE due_at <= $1 ORDER BY due_at LIMIT $2)) RETURNING id""",
        now,
        limit,
    )
    if not due:
        return 0
    groups = await sitting.groups(
        "id = ANY($1) AND status = 'waiting' ORDER BY id", [row["id"] for row in due]
    )
    await sitting.regroup([group for group in groups if group.must_regroup])
    judged = {group.rule.job_id for group in groups if not group.overdue and group.overdue_at <= now}
    patience = {job_id: await usual_patience(connection, job_id) for job_id in judged}
    for group in groups:
        sitting.board.settle(group, now, patience.get(group.rule.job_id))
    await sitting.close(now)
    return len(due)


async def _put_off_group(sitting: Sitting, cause: str) -> None:
    group_id = await sitting.connection.fetchval(
        """UPDATE groups SET due_at = now() + interval '1 minute'
           WHERE id = (SELECT id FROM groups WHERE due_at <= now() ORDER BY due_at LIMIT 1) RETURNING id"""
    )
    log.error("group.put_off", group_id=group_id, error=cause)
