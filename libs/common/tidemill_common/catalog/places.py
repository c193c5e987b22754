"""Datasets and folders as changes to the catalog find them, and the events that name them.

A change locks its datasets first, so the events of one dataset have their ids in the order of their commits.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import orjson

from tidemill_common.database.connections import Connection
from tidemill_common.events.writing import Chain, Event, add_events

FOLDER_OF_DATASET = "(SELECT path FROM folders WHERE id = d.folder_id)"


class Origin(NamedTuple):
    """The work that makes a change. Empty for a user's own."""

    run_id: int | None = None
    item_id: int | None = None
    chain: Chain = ()
    engine: str | None = None


BY_HAND = Origin()


class Dataset(NamedTuple):
    id: int
    name: str
    folder: str
    owner_id: int

    def describe(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name, "folder": self.folder}

    def event(self, kind: str, origin: Origin, **subject: object) -> Event:
        data = orjson.dumps({"dataset": self.describe(), **subject})
        return Event(kind, self.owner_id, data, self.id, origin.run_id, chain=origin.chain)


class Folder(NamedTuple):
    """`owner_id` is the user who acts in it, and to whom its events go."""

    id: int
    path: str
    owner_id: int

    def event(self, kind: str, origin: Origin, **subject: object) -> Event:
        data = orjson.dumps({"folder": {"id": self.id, "path": self.path}, **subject})
        return Event(kind, self.owner_id, data, None, origin.run_id, chain=origin.chain)


async def find_datasets(connection: Connection, ids: Collection[int], *, lock: bool) -> dict[int, Dataset]:
    """Those that have been deleted are left out."""
    if not ids:
        return {}
    rows = await connection.fetch(
        f"""SELECT id, name, {FOLDER_OF_DATASET}, owner_id FROM datasets d WHERE id = ANY($1)
            ORDER BY id {"FOR NO KEY UPDATE" if lock else ""}""",
        ids,
    )
    return {row["id"]: Dataset(*row) for row in rows}


async def ensure_folder(connection: Connection, path: str, owner_id: int, origin: Origin = BY_HAND) -> Folder:
    """The user's folder, made if it is missing. It cannot be removed until the transaction ends."""
    found = await connection.fetchval(
        """SELECT folder_id FROM folder_users
           WHERE folder_id = (SELECT id FROM folders WHERE path = $1) AND owner_id = $2 FOR SHARE""",
        path,
        owner_id,
    )
    if found:
        return Folder(found, path, owner_id)
    added = await connection.fetchval(
        """WITH new AS (INSERT INTO folders (path, owner_id) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id)
           INSERT INTO folder_users SELECT id, $2 FROM new UNION SELECT id, $2 FROM folders WHERE path = $1
           ON CONFLICT DO NOTHING RETURNING folder_id""",
        path,
        owner_id,
    )
    if not added:  # Another transaction has just made it.
        return await ensure_folder(connection, path, owner_id, origin)
    folder = Folder(added, path, owner_id)
    await add_events(connection, [folder.event("folder.added", origin)])
    return folder
