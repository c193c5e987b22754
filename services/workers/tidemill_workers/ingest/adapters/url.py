"""The `url` adapter: one file on the web, taken again whenever its content changes."""

import time
from collections.abc import AsyncIterator, Callable
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tidemill import Entry, File, Reach, SourceContext, adapter
from tidemill_common.access.redaction import redact_url
from tidemill_workers.ingest.adapters.addresses import SignedInWebSettings, name_in
from tidemill_workers.ingest.adapters.spool import MAX_DOWNLOAD_BYTES, Spool

if TYPE_CHECKING:
    from tidemill_workers.ingest.adapters.transfer import Answer, Web

# Some servers answer 304 wrongly, so their word is taken only for this long.
TRUST_SECONDS = 7 * 24 * 3600
# A listing reads this much. It knows a larger file by that, its size and the server's validator.
SAMPLE_BYTES = 1 << 20


class UrlSource:
    def __init__(self, settings: SignedInWebSettings, context: SourceContext) -> None:
        self._url = settings.url
        self._authorization = settings.authorization()
        self._context = context
        # A small file that the listing read, for the fetch that follows.
        self._held: tuple[Answer, bytes] | None = None

    def reach(self) -> Reach:
        return Reach(urls=(self._url,))

    async def entries(self, state: dict[str, Any], *, refresh: bool) -> AsyncIterator[Entry]:
        parts = urlsplit(self._url)
        # A new password does not make it another file.
        key = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
        known = state if state.get("key") == key else {}
        if found := await self._look(known):
            answer, body = found
            outline = body.outline(answer)
            digest = body.digest() if answer.whole else outline
            if outline and outline == known.get("outline"):
                digest = known["digest"]
            # Counted, so that content which changes back is taken again and ends up as the newest version.
            changes = state.get("changes", 0) + (known.get("digest", digest) != digest)
            state.update(
                key=key,
                digest=digest,
                outline=outline,
                size=body.size if answer.whole else answer.size,
                changes=changes,
                conditions=answer.conditions,
                read_at=time.time(),
            )
        self._held = (answer, body.sample) if found and body.size <= SAMPLE_BYTES else None
        yield Entry(
            key=key,
            name=name_in(self._url) or str(parts.hostname),
            locator=self._url,
            version=f"{state['changes']}-{state['digest']}",
            size=state.get("size"),
            metadata={"url": redact_url(key)},
        )

    async def fetch(self, locator: str, scratch: Callable[[], Path]) -> list[File]:
        from tidemill_workers.ingest.adapters.download import as_file, download

        held, self._held = self._held, None
        if not held or locator != self._url:
            return [await download(self._web(), locator, scratch)]
        spool = Spool(scratch)
        await spool.write(held[1])
        return [await as_file(locator, held[0], spool)]

    async def _look(self, known: dict[str, Any]) -> "tuple[Answer, _Body] | None":
        """Read as little as tells whether the file has changed. None if the server says that it has not."""
        web, body = self._web(), _Body()
        trusted = known and time.time() - known["read_at"] < TRUST_SECONDS
        # What was known by its digest alone can only be compared by its digest.
        sample = 0 if known and not known.get("outline") else SAMPLE_BYTES
        answer = await web.get_if_changed(
            self._url, body, known["conditions"] if trusted else {}, sample=sample
        )
        if answer and not answer.whole and body.outline(answer) != known.get("outline"):
            # Some servers make up a new validator for every answer.
            again = await web.get_if_changed(self._url, _Body(), answer.conditions, sample=1)
            if again and again.conditions != answer.conditions:
                answer = await web.get(self._url, body)
        return (answer, body) if answer else None

    def _web(self) -> "Web":
        from tidemill_workers.ingest.adapters.transfer import Web

        return Web(self._context.http, self._url, authorization=self._authorization)


class _Body:
    """Keeps the start of a body, and a digest of the rest."""

    limit = MAX_DOWNLOAD_BYTES

    def __init__(self) -> None:
        self._hash, self.sample, self.size = sha256(), b"", 0

    async def restart(self) -> None:
        self._hash, self.sample, self.size = sha256(), b"", 0

    async def write(self, data: bytes) -> None:
        self._hash.update(data)
        self.sample += data[: SAMPLE_BYTES - len(self.sample)]
        self.size += len(data)

    def digest(self) -> str:
        return self._hash.hexdigest()

    def outline(self, answer: "Answer") -> str:
        """What stands for the content without reading it all. Empty if the server gives no validator."""
        stated = f"{answer.conditions} {answer.size} ".encode()
        return sha256(stated + self.sample).hexdigest() if answer.conditions else ""


url = adapter("url", settings=SignedInWebSettings)(UrlSource)
