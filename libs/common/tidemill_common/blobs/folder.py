"""Blobs in a folder."""

import asyncio
import errno
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

_READ_BYTES = 1 << 20


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def _path(self, digest: str) -> Path:
        return self.root / digest[:2] / digest

    def put(self, digest: str, source: Path) -> None:
        target = self._path(digest)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                _place(source, target)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                # A rename is atomic only within one file system.
                with tempfile.TemporaryDirectory(dir=self.root) as near:
                    _place(Path(shutil.copy(source, near)), target)
        # Also when it was there: its writer may have died before this step.
        sync_path(target.parent)
        sync_path(self.root)

    def fetch(self, digest: str, target: Path) -> None:
        target.symlink_to(self._path(digest).resolve(strict=True))

    async def read(self, digest: str, start: int, end: int) -> AsyncIterator[bytes]:
        with self._path(digest).open("rb", buffering=0) as file:
            for offset in range(start, end, _READ_BYTES):
                yield await asyncio.to_thread(os.pread, file.fileno(), min(_READ_BYTES, end - offset), offset)

    def delete(self, digest: str) -> None:
        self._path(digest).unlink(missing_ok=True)


def _place(source: Path, target: Path) -> None:
    source.chmod(0o444)
    sync_path(source)
    source.replace(target)
