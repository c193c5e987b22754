"""Sends events to the exchange, in order and at least once."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from tidemill_common.backend import Backend
from tidemill_common.database.connections import Database
from tidemill_common.database.signals import EVENTS_TAKEN
from tidemill_common.events.public import public_event
from tidemill_common.events.reading import EventFilter, read_events
from tidemill_common.loops import repeat

if TYPE_CHECKING:
    from tidemill_common.broker.exchange import EventExchange

BATCH = 1000
# Between batches that are not full, so that a busy installation sends few, large ones.
_GATHER_SECONDS = 0.05
# In case a signal is lost, the exchange is deleted, or the publisher whose turn it was has died.
_REST_SECONDS = 2


async def follow_and_publish(backend: Backend) -> None:
    """For ever. Any number may run: they take turns."""
    if not backend.settings.broker_url:
        # So that a broker which is set up later gets what happens from then on.
        await repeat("events.publish", partial(_pass_over, backend.database))
        return
    from tidemill_common.broker.exchange import EventExchange

    exchange = EventExchange(backend.settings.broker_url)

    async def step() -> float:
        while await publish_batch(backend.database, exchange):
            pass
        await asyncio.sleep(_GATHER_SECONDS)
        return _REST_SECONDS

    try:
        with backend.signals.watch(EVENTS_TAKEN) as taken:
            await repeat("events.publish", step, taken)
    finally:
        await exchange.close()


async def publish_batch(database: Database, exchange: "EventExchange") -> bool:
    """Whether more are waiting."""
    from tidemill_common.broker.exchange import TIMEOUT_SECONDS, Outgoing

    # Before the lock, so that a publisher without a broker does not keep the others from their turn. It
    # also declares the exchange, which consumers need before any event.
    await exchange.publish([])
    async with database.transaction() as connection:
        # The lock is the turn. The server takes it from a frozen publisher once it has waited for too long.
        turn = await connection.fetchrow(
            """SELECT published, set_config('idle_in_transaction_session_timeout', $1, true) FROM event_feed
               WHERE published < (SELECT max(position) FROM events) FOR UPDATE SKIP LOCKED""",
            f"{TIMEOUT_SECONDS + 10}s",
        )
        if not turn:
            return False
        rows, reached, more = await read_events(connection, EventFilter(), turn["published"], BATCH)
        await exchange.publish([Outgoing(row["type"], str(row["id"]), partial(_body, row)) for row in rows])
        await connection.execute("UPDATE event_feed SET published = $1", reached)
    return more


def _body(row: Any) -> bytes:
    return orjson.dumps(public_event(row))


async def _pass_over(database: Database) -> float:
    async with database.connection() as connection:
        await connection.execute(
            """UPDATE event_feed SET published = last FROM (SELECT max(position) AS last FROM events) newest
               WHERE published < last"""
        )
    return _REST_SECONDS
