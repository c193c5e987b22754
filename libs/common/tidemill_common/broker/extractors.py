"""RabbitMQ as Clowder extractors use it: their heartbeats, their queues and their replies."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractIncomingMessage, AbstractQueue
from aio_pika.exceptions import ChannelClosed

from tidemill_common.access.redaction import redact
from tidemill_common.errors import Unavailable

HEARTBEAT_EXCHANGE = "extractors"
HEARTBEAT_QUEUE = "tidemill.extractors"
_KEPT_HEARTBEATS = 10_000
_TIMEOUT_SECONDS = 10
# A message's lifetime is a 32-bit count of milliseconds.
_LONGEST_SECONDS = 4_000_000


class ExtractorLink:
    """One connection. Replies come to a queue that ends with it."""

    def __init__(
        self,
        url: str,
        on_heartbeat: Callable[[bytes], Awaitable[None]],
        on_reply: Callable[[bytes, str | None], None],
    ) -> None:
        self._url = url
        self._on_heartbeat = on_heartbeat
        self._on_reply = on_reply
        self._connection: AbstractConnection | None = None
        self._channel: AbstractChannel | None = None
        self._asking: AbstractChannel | None = None
        self._one_question = asyncio.Lock()
        self._reply_queue = ""

    @property
    def reply_queue(self) -> str | None:
        """None while it is not connected, and another name after that."""
        return self._reply_queue if self._channel and not self._channel.is_closed else None

    async def connect(self) -> None:
        await self.close()
        async with _talking():
            self._connection = await aio_pika.connect(self._url)
            channel = await self._connection.channel(publisher_confirms=True)
            await channel.set_qos(prefetch_count=1)
            self._reply_queue = f"tidemill.replies.{uuid4().hex}"
            replies = await channel.declare_queue(self._reply_queue, exclusive=True)
            await replies.consume(self._reply, no_ack=True)
            await (await _heartbeats(channel)).consume(self._heartbeat)
            self._channel = channel

    async def close(self) -> None:
        connection, self._connection, self._channel, self._asking = self._connection, None, None, None
        if connection:
            with suppress(Exception):
                await asyncio.wait_for(connection.close(), 2)

    async def consumers(self, queue: str) -> int:
        # Asking about a missing queue closes the channel, so questions have one of their own.
        async with self._one_question, _talking():
            if not self._connection:
                raise ConnectionError("not connected")
            if not self._asking or self._asking.is_closed:
                self._asking = await self._connection.channel(publisher_confirms=False)
            try:
                found = await self._asking.declare_queue(queue, passive=True)
            except ChannelClosed:
                self._asking = None
                return 0
            return found.declaration_result.consumer_count or 0

    async def send(self, queue: str, job_id: str, body: bytes, seconds: float) -> None:
        """The broker drops it if no extractor has taken it in that time."""
        message = aio_pika.Message(
            body,
            content_type="application/json",
            delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
            correlation_id=job_id,
            reply_to=self._reply_queue,
            expiration=min(seconds, _LONGEST_SECONDS),
        )
        async with _talking():
            if not self._channel:
                raise ConnectionError("not connected")
            await self._channel.default_exchange.publish(message, queue, mandatory=False)

    async def _reply(self, message: AbstractIncomingMessage) -> None:
        self._on_reply(message.body, message.correlation_id)

    async def _heartbeat(self, message: AbstractIncomingMessage) -> None:
        await self._on_heartbeat(message.body)
        # Unacknowledged, it only comes again.
        with suppress(Exception):
            await message.ack()


async def keep_heartbeats(url: str) -> None:
    """Have the broker hold them until a worker listens. An extractor's next one is five minutes away."""
    async with _talking(), await aio_pika.connect(url) as connection:
        await _heartbeats(await connection.channel())


async def _heartbeats(channel: AbstractChannel) -> AbstractQueue:
    exchange = await channel.declare_exchange(HEARTBEAT_EXCHANGE, aio_pika.ExchangeType.FANOUT, durable=True)
    queue = await channel.declare_queue(
        HEARTBEAT_QUEUE, durable=True, arguments={"x-max-length": _KEPT_HEARTBEATS}
    )
    await queue.bind(exchange)
    return queue


@asynccontextmanager
async def _talking() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            yield
    except (Exception, asyncio.CancelledError) as error:
        # aiormq cancels the calls in flight when its connection drops.
        if (current := asyncio.current_task()) and current.cancelling():
            raise
        raise Unavailable(
            f"RabbitMQ cannot be reached: {redact(str(error)) or type(error).__name__}."
        ) from None
