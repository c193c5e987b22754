"""Downloads a URL as a typed, safely named file, in flat memory."""

from collections.abc import Callable
from pathlib import Path

from pathvalidate import sanitize_filename

from tidemill import File
from tidemill_common.catalog.media_types import extension_for, identify, type_by_name
from tidemill_workers.ingest.adapters.addresses import name_in
from tidemill_workers.ingest.adapters.spool import Spool
from tidemill_workers.ingest.adapters.transfer import Answer, Web

_MAX_NAME_BYTES = 200


async def download(web: Web, url: str, scratch: Callable[[], Path], stated_type: str = "") -> File:
    spool = Spool(scratch)
    return await as_file(url, await web.get(url, spool), spool, stated_type)


async def as_file(url: str, answer: Answer, spool: Spool, stated_type: str = "") -> File:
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
