"""The `folder` adapter: the files below a local folder, or one file."""

import asyncio
import os
import shutil
import stat
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic import Field

from tidemill import Entry, File, Reach, SetupError, SourceContext, TidemillError, adapter
from tidemill_common.catalog.media_types import HEAD_BYTES, identify
from tidemill_common.patterns import Glob
from tidemill_workers.ingest.adapters.fields import Pattern, SourceSettings
from tidemill_workers.ingest.adapters.scanning import Stamp, date_of, digests_of, printable, scan, shard_of
from tidemill_workers.ingest.adapters.settling import DEFAULT_SETTLE, Settle, time_to_settle, with_settled

# Up to this size, reading a file costs less than handing it to a thread.
SMALL_BYTES = 256 << 10

_FOLDER_FLAGS = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
# Without O_NONBLOCK, opening a FIFO that has taken a file's place would hang the worker.
_FILE_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class FolderSettings(SourceSettings):
    path: str = Field(min_length=1, max_length=4096, description="A folder, or one file.")
    pattern: Pattern = None
    settle: Settle = DEFAULT_SETTLE


class FolderSource:
    def __init__(self, settings: FolderSettings, context: SourceContext) -> None:
        self._path = settings.path
        self._glob = Glob(settings.pattern) if settings.pattern else None
        self._settle = settings.settle
        self._context = context

    def reach(self) -> Reach:
        return Reach(paths=(self._path,))

    async def entries(self, state: dict[str, Any], *, refresh: bool) -> AsyncIterator[Entry]:
        try:
            found = await asyncio.to_thread(scan, self._root, self._glob, self._context)
        except OSError as error:
            raise _unreadable(self._path, error) from None
        digests = await asyncio.to_thread(digests_of, found.files)
        listed = [] if refresh else state.get("listed", [])
        same = {shard for shard, digest in enumerate(listed) if digest == digests[shard]}

        async def changed() -> AsyncIterator[tuple[str, float]]:
            for path, stamp in found.files.items():
                if shard_of(path) not in same:
                    yield path, stamp.changed / 1e9

        async def unchanged(paths: list[str]) -> set[str]:
            return await asyncio.to_thread(self._unchanged, {path: found.files[path] for path in paths})

        if digests != listed:
            async for path, settled in with_settled(changed(), self._settle, unchanged):
                if not settled:
                    digests[shard_of(path)] = ""
                yield self._entry(path, found.files[path], settled)
        state["listed"] = digests
        # Raised last, so that one closed folder does not hold back the others.
        if found.errors:
            raise _unreadable(found.errors[0].filename, found.errors[0])

    async def fetch(self, locator: list[str], scratch: Callable[[], Path]) -> list[File]:
        path, version = os.fsdecode(locator[0].encode("latin-1")), locator[1]
        name = self._name(path)
        try:
            descriptor = self._open(self._absolute(path))
        except OSError as error:
            raise _unreadable(self._absolute(path), error) from None
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise SetupError(f"{name} is no longer a regular file.")
            stamp = Stamp.of(status)
            if stamp.version != version and time_to_settle(stamp.changed / 1e9, self._settle) > 0:
                raise TidemillError(f"{name} is still being written.")
            content: bytes | Path
            if stamp.size <= SMALL_BYTES:
                content = os.read(descriptor, stamp.size)
                head, size = content[:HEAD_BYTES], len(content)
            else:
                content = scratch() / uuid4().hex
                # The thread has its own descriptor, since it goes on if this task is cancelled.
                head, size = await asyncio.to_thread(_copy, os.dup(descriptor), content)
            if size != stamp.size or Stamp.of(os.fstat(descriptor)) != stamp:
                raise TidemillError(f"{name} changed while it was read.")
        finally:
            os.close(descriptor)
        return [File(name.rpartition("/")[2], identify(name, head), content)]

    @cached_property
    def _root(self) -> str:
        return str(self._context.check_path(self._path))

    def _absolute(self, path: str) -> str:
        return f"{self._root}/{path}" if path else self._root

    def _name(self, path: str) -> str:
        return printable(path or os.path.basename(self._path))

    def _unchanged(self, files: dict[str, Stamp]) -> set[str]:
        unchanged = set()
        for path, stamp in files.items():
            with suppress(OSError):
                if Stamp.of(os.stat(self._absolute(path))) == stamp:
                    unchanged.add(path)
        return unchanged

    def _entry(self, path: str, stamp: Stamp, settled: bool) -> Entry:
        name, version, date = self._name(path), stamp.version, date_of(stamp.modified / 1e9)
        # Latin-1 carries any bytes through JSON.
        locator = [os.fsencode(path).decode("latin-1"), version]
        return Entry(
            name, name, locator, version, date=date, size=stamp.size, name_is_path=True, settled=settled
        )

    def _open(self, path: str) -> int:
        # Below the checked root, a path without links needs no check of its own.
        if "/../" not in path:
            with suppress(OSError):
                return _open_without_links(path)
        return _open_without_links(str(self._context.check_path(path)))


def _open_without_links(path: str) -> int:
    """Opens one step at a time, so that a link put in the way after the check cannot lead elsewhere."""
    *folders, name = path.lstrip("/").split("/")
    parent = os.open("/", _FOLDER_FLAGS)
    try:
        for folder in folders:
            above, parent = parent, os.open(folder, _FOLDER_FLAGS, dir_fd=parent)
            os.close(above)
        return os.open(name, _FILE_FLAGS, dir_fd=parent)
    finally:
        os.close(parent)


def _copy(descriptor: int, target: Path) -> tuple[bytes, int]:
    with open(descriptor, "rb") as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy, 1 << 20)
        return os.pread(descriptor, HEAD_BYTES, 0), copy.tell()


def _unreadable(path: str, error: OSError) -> SetupError:
    fix = {
        FileNotFoundError: " Check the path, and that its disk is mounted on the worker.",
        PermissionError: " Give Tidemill's user permission to read it.",
    }.get(type(error), "")
    return SetupError(f"Cannot read {printable(path)}: {error.strerror}.{fix}")


folder = adapter("folder", settings=FolderSettings)(FolderSource)
