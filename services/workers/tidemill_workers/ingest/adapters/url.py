"""The `url` adapter: one file on the web, taken again whenever its content changes."""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tidemill import Entry, File, Reach, SourceContext, adapter
from tidemill_common.access.redaction import redact_url
from tidemill_workers.ingest.adapters.addresses import WebSettings, name_in
from tidemill_workers.ingest.adapters.spool import Spool

if TYPE_CHECKING:
    from tidemill_workers.ingest.adapters.transfer import Answer, Web

# Some servers answer 304 wrongly, so their word is taken only for this long.
TRUST_SECONDS = 7 * 24 * 3600


class UrlSource:
    def __init__(self, settings: WebSettings, context: SourceContext) -> None:
        self._url = settings.url
        self._name = name_in(self._url) or str(urlsplit(self._url).hostname)
        self._authorization = settings.authorization()
        self._context = context
        # What the listing has read, so that the fetch which follows need not transfer it again.
        self._held: tuple[Answer, _Body] | None = None

    def reach(self) -> Reach:
        return Reach(urls=(self._url,))

    async def entries(self, state: dict[str, Any], *, refresh: bool) -> AsyncIterator[Entry]:
        parts = urlsplit(self._url)
        address = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
        # A new password, token or signature does not make it another file.
        known = state if redact_url(state.get("key", "")) == redact_url(address) else {}
        key = known.get("key", address)
        trusted = (
            known.get("address", key) == address and time.time() - known.get("read_at", 0) < TRUST_SECONDS
        )
        body = _Body(self._context.scratch)
        if answer := await self._web().get_if_changed(
            self._url, body, known["conditions"] if trusted else {}
        ):
            digest = body.hash.hexdigest()
            # Counted, so that content which changes back is taken again and ends up as the newest version.
            changes = state.get("changes", 0) + (known.get("digest", digest) != digest)
            state.update(
                key=key,
                address=address,
                digest=digest,
                size=body.size,
                changes=changes,
                conditions=answer.conditions,
                read_at=time.time(),
            )
        self._held = (answer, body) if answer else None
        yield Entry(
            key=key,
            name=self._name,
            locator=self._url,
            version=f"{state['changes']}-{state['digest']}",
            size=state.get("size"),
            metadata={"url": redact_url(key)},
        )

    async def first_name(self) -> str:
        """For a test of the connection, since a listing reads the whole file."""
        with suppress(_Answered):
            await self._web().get(self._url, _Start(self._context.scratch))
        return self._name

    async def fetch(self, locator: str, scratch: Callable[[], Path]) -> list[File]:
        from tidemill_workers.ingest.adapters.download import as_file, download

        held, self._held = self._held, None
        if not held or locator != self._url:
            return [await download(self._web(), locator, scratch)]
        file = await as_file(locator, *held)
        if isinstance(file.content, Path):
            moved = await asyncio.to_thread(shutil.move, file.content, scratch())
            file = replace(file, content=Path(moved))
        return [file]

    def _web(self) -> "Web":
        from tidemill_workers.ingest.adapters.transfer import Web

        return Web(self._context.http, self._url, authorization=self._authorization)


class _Body(Spool):
    def __init__(self, scratch: Callable[[], Path]) -> None:
        super().__init__(scratch)
        self.hash = sha256()

    async def restart(self) -> None:
        await super().restart()
        self.hash = sha256()

    async def write(self, data: bytes) -> None:
        self.hash.update(data)
        await super().write(data)


class _Answered(Exception):
    pass


class _Start(Spool):
    async def write(self, data: bytes) -> None:
        raise _Answered


url = adapter("url", settings=WebSettings)(UrlSource)
