"""The files, tables and metadata that an engine gives beside its result, kept until an output writer stores them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import orjson

from tidemill import File, SetupError
from tidemill_common.blobs.blobs import Blobs, StoredFile
from tidemill_common.catalog.media_types import HEAD_BYTES, type_of
from tidemill_common.catalog.names import file_name
from tidemill_common.errors import Invalid
from tidemill_common.tables.versions import PARQUET
from tidemill_common.validation import check_plain, shown
from tidemill_workers.runtime.invocation import Outcome


async def store_additions(
    blobs: Blobs, outcome: Outcome, scratch: Callable[[], Path]
) -> tuple[list[StoredFile], bytes]:
    """The stored files, and the JSON that names them and holds the metadata."""
    records = [orjson.loads(content) for content in outcome.metadata]
    try:
        for record in records:
            check_plain(record)
    except Invalid as error:
        raise SetupError(f"The engine's metadata cannot be stored: {error}") from None
    files = []
    for file in outcome.files:
        try:
            name = file_name(file.name)
            media_type = file.media_type or type_of(name, _head(file.content))
        except (ValueError, OSError) as error:
            raise SetupError(f"The engine's file {shown(file.name)} cannot be stored: {error}") from None
        files.append(await blobs.put(replace(file, name=name, media_type=media_type), scratch))
    tables = [await blobs.put(File(name, PARQUET, path), scratch) for name, path in outcome.tables.items()]
    named = {"files": [file.describe() for file in files], "tables": [table.describe() for table in tables]}
    return files + tables, orjson.dumps(named | {"metadata": records})


def _head(content: bytes | Path) -> bytes:
    if isinstance(content, bytes):
        return content[:HEAD_BYTES]
    with content.open("rb") as file:
        return file.read(HEAD_BYTES)
