"""Where a download goes, in flat memory."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from tidemill_common.catalog.media_types import HEAD_BYTES

MAX_DOWNLOAD_BYTES = 32 << 30
_BUFFER_BYTES = 1 << 20


class Spool:
    """Keeps a small body in memory and a larger one in scratch."""

    limit = MAX_DOWNLOAD_BYTES

    def __init__(self, scratch: Callable[[], Path]) -> None:
        self._scratch = scratch
        self._buffer = bytearray()
        self._path: Path | None = None
        self.head = b""
        self.size = 0

    async def restart(self) -> None:
        if self._path:
            await asyncio.to_thread(self._path.unlink)
        self._buffer, self._path, self.head, self.size = bytearray(), None, b"", 0

    async def write(self, data: bytes) -> None:
        self.head += data[: HEAD_BYTES - len(self.head)]
        self.size += len(data)
        self._buffer += data
        if len(self._buffer) >= _BUFFER_BYTES:
            await self._flush()

    async def content(self) -> bytes | Path:
        return await self._flush() if self._path else bytes(self._buffer)

    async def _flush(self) -> Path:
        self._path = self._path or self._scratch() / uuid4().hex
        await asyncio.to_thread(_append, self._path, self._buffer)
        self._buffer = bytearray()
        return self._path


def _append(path: Path, data: bytearray) -> None:
    with path.open("ab") as file:
        file.write(data)
