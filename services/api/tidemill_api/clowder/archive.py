"""Files as a zip archive, written while it is sent."""

import time
import zipfile
from collections.abc import AsyncIterator
from pathlib import PurePosixPath

from tidemill_api.clowder.grant import Json
from tidemill_common.blobs.blobs import Blobs
from tidemill_common.catalog.file_names import export_paths


class _Pipe:
    def __init__(self) -> None:
        self._blocks: list[bytes] = []

    def write(self, block: bytes, /) -> int:
        self._blocks.append(block)
        return len(block)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass

    def drain(self) -> bytes:
        blocks, self._blocks = self._blocks, []
        return b"".join(blocks)


async def zipped(blobs: Blobs, files: list[Json]) -> AsyncIterator[bytes]:
    pipe, paths = _Pipe(), _paths(files)
    with zipfile.ZipFile(pipe, "w") as archive:
        for file in files:
            entry = zipfile.ZipInfo(f"data/{paths[file['id']]}", time.gmtime()[:6])
            entry.file_size = file["size"]
            with archive.open(entry, "w") as member:
                async for block in blobs.read(file["digest"], 0, file["size"]):
                    member.write(block)
                    yield pipe.drain()
    yield pipe.drain()


def _paths(files: list[Json]) -> dict[int, PurePosixPath]:
    """Extractors know files by their names, so members that share one go into folders and keep it."""
    first: dict[str, int] = {}
    return export_paths(
        (each["id"], each["name"] if is_first else f"{each['id']}/{each['name']}", True)
        for each in files
        for is_first in [first.setdefault(each["name"].casefold(), each["id"]) == each["id"]]
    )
