"""The HTTP of live streams, with every failure turned into a gap's cause."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from http.client import responses

import aiohttp
from aiohttp.connector import Connection

from tidemill_workers.ingest.adapters.live.model import Interruption
from tidemill_workers.ingest.adapters.transfer import Web, explain


class Requests:
    def __init__(self, http: aiohttp.ClientSession, source_url: str, authorization: str) -> None:
        self._web = Web(http, source_url, middlewares=(_accept_icy,), authorization=authorization)

    async def open(self, url: str, headers: Mapping[str, str] | None = None) -> aiohttp.ClientResponse:
        with explained():
            response = await self._web.open(url, headers or {})
        if response.status not in (200, 203, 206):
            response.close()
            raise Interruption(
                f"the server answered {response.status} {responses.get(response.status, '')}".strip()
            )
        return response

    async def read(
        self, url: str, limit: int, patience: float, part: range | None = None
    ) -> tuple[bytes, str]:
        """The body, or a part of it, and where it came from. `patience` is the longest pause."""
        headers = (
            {"Range": f"bytes={part.start}-{part.stop - 1}", "Accept-Encoding": "identity"} if part else {}
        )
        with explained():
            async with asyncio.timeout(patience):
                response = await self.open(url, headers)
        async with response:
            body = await read_all(blocks(response, patience), limit)
        return body[part.start : part.stop] if part and response.status != 206 else body, str(response.url)


async def blocks(response: aiohttp.ClientResponse, patience: float | None = None) -> AsyncIterator[bytes]:
    while True:
        with explained():
            async with asyncio.timeout(patience):
                data = await response.content.readany()
        if not data:
            return
        yield data


async def read_all(source: AsyncIterator[bytes], limit: int, head: bytes = b"") -> bytes:
    body = bytearray(head)
    async for data in source:
        body += data
        if len(body) > limit:
            raise Interruption(f"the server sent a playlist or segment over the limit of {limit >> 20} MiB")
    return bytes(body)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ClientResponseError, TimeoutError) as error:
        raise Interruption(explain(error)) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        raise Interruption("the connection dropped") from None


async def _accept_icy(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    request.response_class = _IcyResponse
    return await send(request)


class _IcyResponse(aiohttp.ClientResponse):
    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        if connection.transport is not None and connection.protocol is not None:
            connection.transport.set_protocol(_StatusLine(connection.transport, connection.protocol))
        return await super().start(connection)


class _StatusLine(asyncio.Protocol):
    """Respells SHOUTcast 1's "ICY 200 OK" as HTTP, and then steps aside."""

    def __init__(self, transport: asyncio.Transport, http: asyncio.Protocol) -> None:
        self._transport, self._http = transport, http
        self._head = b""

    def data_received(self, data: bytes) -> None:
        self._head += data
        if len(self._head) >= 4:
            self._transport.set_protocol(self._http)
            self._http.data_received(
                b"HTTP/1.0" + self._head[3:] if self._head[:4] == b"ICY " else self._head
            )

    def connection_lost(self, error: Exception | None) -> None:
        self._http.connection_lost(error)
