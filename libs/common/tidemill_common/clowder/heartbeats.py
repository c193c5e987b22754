"""Registering extractors by their heartbeats, which anyone on the broker may send."""

import re

import orjson
from pydantic import ValidationError

from tidemill_common.backend import Backend
from tidemill_common.clowder.declaration import Declaration
from tidemill_common.clowder.extractors import EXTRACTORS_CHANGED
from tidemill_common.database.connections import Connection
from tidemill_common.database.signals import notify
from tidemill_common.errors import Invalid, Mistake
from tidemill_common.validation import check_plain, shown

MAX_BYTES = 1 << 20
MAX_EXTRACTORS = 1000

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.:+ -]{0,148}[A-Za-z0-9_])?")
_RESERVED_QUEUE = re.compile(r"(ingest(\.stream)?|chunk|output-writer|(cognition|tidemill|amq|error)\..*)")


async def register(backend: Backend, heartbeat: bytes) -> str:
    """Returns the name that the extractor has here. `Invalid` says why it was refused."""
    queue, declaration = _read(heartbeat)
    async with backend.database.transaction() as connection:
        name = await _name_for(connection, queue, declaration.name)
        engines = await connection.fetchval("SELECT ARRAY(SELECT name FROM engines)")
        if name.lower() in {engine.lower() for engine in (*engines, *backend.registry.engines)}:
            raise _refused(f"A Tidemill engine is named {shown(name)}. Give the extractor another name.")
        if (
            await connection.fetchval("SELECT count(*) FROM extractors WHERE name <> $1", name)
            >= MAX_EXTRACTORS
        ):
            raise _refused(f"There are {MAX_EXTRACTORS:,} extractors. Delete those that are gone for good.")
        await connection.execute(
            """INSERT INTO extractors (name, queue, info) VALUES ($1, $2, $3)
               ON CONFLICT (name) DO UPDATE SET queue = $2, info = $3, seen_at = now()""",
            name,
            queue,
            declaration.model_dump_json().encode(),
        )
        await notify(connection, [EXTRACTORS_CHANGED])
    return name


async def _name_for(connection: Connection, queue: str, name: str) -> str:
    """A private copy (EXTRACTOR_KEY) goes by its queue, where another has its name."""
    rows = await connection.fetch("SELECT name, queue FROM extractors WHERE name IN ($1, $2)", name, queue)
    queues = {row["name"]: row["queue"] for row in rows}
    return queue if queue in queues or queues.get(name, queue) != queue else name


def _read(heartbeat: bytes) -> tuple[str, Declaration]:
    if len(heartbeat) > MAX_BYTES:
        raise _refused(f"It has over {MAX_BYTES:,} bytes.")
    try:
        sent = orjson.loads(heartbeat)
    except orjson.JSONDecodeError:
        raise _refused("It is not JSON.") from None
    check_plain(sent)
    try:
        declaration = Declaration.model_validate(
            sent.get("extractor_info") if isinstance(sent, dict) else None
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(Mistake(("extractor_info", *first["loc"]), first["msg"])) from None
    queue = sent.get("queue") or declaration.name
    for name in (declaration.name, queue):
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise _refused(f"{shown(name)} is no name. Use up to 150 letters, digits, spaces and _.:+-")
    if _RESERVED_QUEUE.fullmatch(queue):
        raise _refused(f"The queue {shown(queue)} has another use. Give the extractor another name.")
    return queue, declaration.model_copy(update={"reads_pages": "owner" in sent})


def _refused(message: str) -> Invalid:
    return Invalid(Mistake((), message))
