import asyncio
import json
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from urllib.parse import urlsplit
from uuid import uuid4

import aio_pika
import pytest

from tests.api.test_events import TAKE
from tests.support.waiting import eventually
from tidemill_common.broker import exchange
from tidemill_common.events import publishing
from tidemill_common.events.writing import Event, add_events
from tidemill_common.loops import background


@pytest.fixture
def name(monkeypatch):
    """Of the exchange: other tests share the broker."""
    monkeypatch.setattr(exchange, "EXCHANGE", f"events.{uuid4().hex}")
    return exchange.EXCHANGE


@asynccontextmanager
async def consuming(broker_url, name, key):
    received = []

    async def keep(message):
        received.append(message)

    async with await aio_pika.connect(broker_url) as connection:
        channel = await connection.channel()
        queue = await channel.declare_queue(exclusive=True)
        await queue.bind(await channel.declare_exchange(name, "topic", durable=True), key)
        await queue.consume(keep, no_ack=True)
        yield received


def publisher(mill, broker_url):
    settings = mill.backend.settings.model_copy(update={"broker_url": broker_url})
    return publishing.follow_and_publish(replace(mill.backend, settings=settings))


async def happen(mill, kinds):
    async with mill.backend.database.transaction() as connection:
        await add_events(connection, [Event(kind, 1, b'{"file": {"id": 5}}') for kind in kinds])
        await connection.execute(TAKE)


async def published_up_to(mill, position):
    await eventually(lambda: mill.count(f"event_feed WHERE published = {position}"))


def positions(received):
    return [json.loads(message.body)["position"] for message in received]


async def test_two_publishers_send_each_event_once_in_order_and_skip_keys_that_nobody_takes(
    mill, broker_url, name, monkeypatch
):
    monkeypatch.setattr(publishing, "BATCH", 30)
    bodies, real = [], publishing._body
    monkeypatch.setattr(publishing, "_body", lambda row: bodies.append(row["type"]) or real(row))
    async with (
        consuming(broker_url, name, "file.*") as received,
        background(publisher(mill, broker_url), publisher(mill, broker_url)),
    ):
        await happen(mill, ["file.added", "file.added", "run.failed", "file.removed", "run.failed"] * 18)
        await published_up_to(mill, 90)
        await eventually(lambda: len(received) == 54)
    assert positions(received) == [n + 1 for n in range(90) if n % 5 in (0, 1, 3)]
    assert bodies.count("run.failed") == 3
    first, event = received[0], json.loads(received[0].body)
    assert (first.routing_key, first.message_id, first.delivery_mode) == ("file.added", event["id"], 2)
    assert event["file"] == {"id": "5"}


async def test_events_wait_while_the_broker_is_away(mill, broker_url, name):
    address, links, is_up, refused = urlsplit(broker_url), [], True, []

    async def copy(reader, writer):
        with suppress(OSError):
            while block := await reader.read(65536):
                writer.write(block)
        writer.close()

    async def relay(reader, writer):
        if not is_up:
            refused.append(writer.close())
            return
        links.append(writer)
        far_reader, far_writer = await asyncio.open_connection(address.hostname, address.port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        relayed = broker_url.replace(f":{address.port}", f":{server.sockets[0].getsockname()[1]}")
        async with consuming(broker_url, name, "#") as received, background(publisher(mill, relayed)):
            await happen(mill, ["file.added"])
            await published_up_to(mill, 1)
            is_up = False
            links[0].transport.abort()
            await happen(mill, ["file.added"] * 2)
            await eventually(lambda: refused)
            await published_up_to(mill, 1)
            is_up = True
            await eventually(lambda: positions(received) == [1, 2, 3])


async def test_without_a_broker_the_place_only_advances(mill):
    await happen(mill, ["file.added"] * 3)
    async with background(publishing.follow_and_publish(mill.backend)):
        await published_up_to(mill, 3)
    assert await mill.count("event_feed") == 1
