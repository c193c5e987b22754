"""Filling sources, and reading them."""

import os
from pathlib import Path

LONG_AGO = 10**9


def write(path, content=b"text", modified=LONG_AGO):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    if modified:
        os.utime(path, (modified, modified))
    return path


async def listing(source, state=None):
    return {
        entry.name: entry async for entry in source.entries({} if state is None else state, refresh=False)
    }


async def fetched(source, entry, scratch):
    (file,) = await source.fetch(entry.locator, scratch)
    return file.content.read_bytes() if isinstance(file.content, Path) else file.content
