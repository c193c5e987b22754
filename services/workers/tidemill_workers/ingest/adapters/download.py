"""Downloads a URL as a typed, safely named file, in flat memory."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from pathvalidate import sanitize_filename

from tidemill import File
from tidemill_common.catalog.media_types import HEAD_BYTES, extension_for, identify, type_by_name
from tidemill_workers.ingest.adapters.addresses import name_in
from tidemill_workers.ingest.adapters.transfer import Web

MAX_DOWNLOAD_BYTES = 32 << 30
_BUFFER_BYTES = 1 << 20
_MAX_NAME_BYTES = 200


async def download(web: Web, url: str, scratch: Callable[[], Path], stated_type: str = "") -> File:
    spool = _Spool(scratch)
    answer = await web.get(url, spool)
    names = [_base_name(name) for name in (answer.file_name, name_in(url), name_in(answer.url))]
    name = next(filter(type_by_name, names), "") or next(filter(None, names), "download")
    media_type = identify(name, spool.head, stated_type, type_by_name(names[1]), answer.media_type)
    if not type_by_name(name):
        name += extension_for(media_type)
    return File(name, media_type, await spool.content())


def _base_name(name: str) -> str:
    name = name.encode(errors="replace").decode().replace("\\", "/").rpartition("/")[2]
    # Cut from the front, which keeps the extension.
    name = name.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore")
    return str(sanitize_filename(name)).lstrip(". -")


class _Spool:
    """Keeps a small body in memory and a larger one in scratch."""

    limit = MAX_DOWNLOAD_BYTES

    def __init__(self, scratch: Callable[[], Path]) -> None:
        self._scratch = scratch
        self._buffer = bytearray()
        self._path: Path | None = None
        self.head = b""

    async def restart(self) -> None:
        if self._path:
            await asyncio.to_thread(self._path.unlink)
        self._buffer, self._path, self.head = bytearray(), None, b""

    async def write(self, data: bytes) -> None:
        self.head += data[: HEAD_BYTES - len(self.head)]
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
