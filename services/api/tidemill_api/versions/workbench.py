"""Room for a server's work on whole tables: how much runs at once, and the files that it reads."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from typing import Annotated, Literal
from uuid import uuid4

import structlog
from anyio import to_thread
from fastapi import Depends, HTTPException, Request
from sqlalchemy import RowMapping

from tidemill_api.context import context_of
from tidemill_common.backend import Backend
from tidemill_common.blobs.blobs import Blobs
from tidemill_common.blobs.scratch import scratch_root
from tidemill_common.errors import Unavailable

log = structlog.get_logger()

Work = Literal["previews", "comparisons", "CSV downloads", "discoveries"]

# Apart, so that slow downloads or a silent source hold up nothing else.
AT_ONCE: dict[Work, int] = {"previews": 4, "comparisons": 2, "CSV downloads": 8, "discoveries": 4}
QUEUE_SECONDS = 20


class Turns:
    def __init__(self) -> None:
        self._slots = {work: asyncio.Semaphore(count) for work, count in AT_ONCE.items()}

    async def take(self, work: Work, until: AsyncExitStack) -> None:
        try:
            async with asyncio.timeout(QUEUE_SECONDS):
                await until.enter_async_context(self._slots[work])
        except TimeoutError:
            detail = f"The server is busy with {AT_ONCE[work]} other {work}. Try again shortly."
            raise HTTPException(503, detail, {"Retry-After": "5"}) from None


class Workbench:
    """For one request. All that it gives is held until the answer has been sent."""

    def __init__(self, backend: Backend, turns: Turns, cleanup: AsyncExitStack) -> None:
        self.backend = backend
        self.cleanup = cleanup
        self._turns = turns
        self._scratch: Path | None = None

    async def wait_for_turn(self, work: Work) -> None:
        await self._turns.take(work, self.cleanup)

    def scratch(self) -> Path:
        if not self._scratch:
            folder = ExitStack()
            self.cleanup.push_async_callback(to_thread.run_sync, folder.close)
            self._scratch = Path(folder.enter_context(scratch_root(self.backend.settings.home)))
        return self._scratch

    async def copy_of(self, version: RowMapping) -> Path:
        path = self.scratch() / uuid4().hex
        try:
            await self.backend.blobs.fetch(version["digest"], version["size"], path)
        except Exception as error:  # Each store has errors of its own.
            raise _unreadable(version["digest"], error) from None
        return path

    def open(self, version: RowMapping) -> io.BufferedReader:
        """To read in another thread. Only the parts that are read are fetched."""
        return io.BufferedReader(_BlobFile(self.backend.blobs, version["digest"], version["size"]))


class _BlobFile(io.RawIOBase):
    def __init__(self, blobs: Blobs, digest: str, size: int) -> None:
        self._blobs, self._digest, self._size = blobs, digest, size
        self._loop = asyncio.get_running_loop()
        self._place = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._place, io.SEEK_END: self._size}[whence]
        return self._place

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        end = min(self._size, self._place + len(buffer))
        if end <= self._place:
            return 0
        content = asyncio.run_coroutine_threadsafe(self._fetch(self._place, end), self._loop).result()
        buffer[: len(content)] = content
        self._place += len(content)
        return len(content)

    async def _fetch(self, start: int, end: int) -> bytes:
        try:
            return b"".join([block async for block in self._blobs.read(self._digest, start, end)])
        except Exception as error:
            raise _unreadable(self._digest, error) from None


def _unreadable(digest: str, error: Exception) -> Unavailable:
    log.error("api.blob_unreadable", digest=digest, error=f"{type(error).__name__}: {error}")
    return Unavailable(
        "The version's file cannot be read. Give the API the TIDEMILL_STORAGE_URL or home that workers have."
    )


async def _workbench(request: Request) -> AsyncIterator[Workbench]:
    async with AsyncExitStack() as cleanup:
        yield Workbench(context_of(request).backend, request.app.state.turns, cleanup)


Bench = Annotated[Workbench, Depends(_workbench)]
