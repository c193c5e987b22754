"""Deleting metadata, files and datasets, each with its events. The caller locks the datasets."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import orjson

from tidemill_common.blobs.blobs import let_go
from tidemill_common.catalog.adding import FILE_COLUMNS, record_event
from tidemill_common.catalog.places import BY_HAND, Dataset, Folder, Origin
from tidemill_common.database.connections import Connection
from tidemill_common.events.writing import Event, add_events

_PAGE = 2000


async def remove_records(
    connection: Connection, place: Dataset | Folder, ids: Collection[int], origin: Origin = BY_HAND
) -> None:
    """The caller has found them on the place, or on its files."""
    rows = await connection.fetch(
        f"""DELETE FROM metadata m WHERE id = ANY($1) RETURNING id, content::json,
                (SELECT to_json(file) FROM (SELECT {FILE_COLUMNS} FROM files f WHERE id = m.file_id) file)""",
        ids,
    )
    await add_events(
        connection,
        [
            record_event("metadata.removed", place, origin, record_id, content, file and orjson.loads(file))
            for record_id, content, file in sorted(map(tuple, rows))
        ],
    )


async def remove_files(
    connection: Connection, dataset: Dataset, ids: Collection[int], origin: Origin = BY_HAND
) -> None:
    """With their metadata. A current file takes its older versions with it."""
    rows = await connection.fetch(
        f"""DELETE FROM files f WHERE dataset_id = $1 AND id = ANY($2::bigint[] || ARRAY(
                SELECT older.id FROM files named JOIN files older
                    ON older.dataset_id = $1 AND md5(older.name) = md5(named.name) AND NOT older.current
                WHERE named.id = ANY($2) AND named.current))
            RETURNING {FILE_COLUMNS}, f.current, f.item_id""",
        dataset.id,
        list(ids),
    )
    if not rows:
        return
    records = defaultdict(list)
    for file_id, *record in await connection.fetch(
        "DELETE FROM metadata WHERE file_id = ANY($1) RETURNING file_id, id, content::json",
        [row["id"] for row in rows],
    ):
        records[file_id].append(record)
    events: list[Event] = []
    for row in sorted(rows, key=lambda row: row["id"]):
        file, own = dict(row), dict[str, Any]()
        more = {} if file.pop("current") else {"replaced": True}
        del file["item_id"]
        for record_id, content in sorted(records[file["id"]]):
            own |= orjson.loads(content)
            events.append(record_event("metadata.removed", dataset, origin, record_id, content, file))
        events.append(dataset.event("file.removed", origin, file=file, metadata=own, **more))
    await add_events(connection, events)
    await let_go(connection, [(row["digest"], row["item_id"]) for row in rows])


async def remove_dataset(connection: Connection, dataset: Dataset, origin: Origin = BY_HAND) -> None:
    """With all that it holds. What unfinished runs would have stored in it is dropped."""
    types: set[str] = set()
    last_id = 0
    while files := await connection.fetch(
        "SELECT id, media_type FROM files WHERE dataset_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        dataset.id,
        last_id,
        _PAGE,
    ):
        types.update(file["media_type"] for file in files)
        last_id = files[-1]["id"]
        await remove_files(connection, dataset, [file["id"] for file in files], origin)
    records = await connection.fetch(
        """WITH results AS (DELETE FROM results WHERE dataset_id = $1), dataset AS (DELETE FROM datasets WHERE id = $1)
           SELECT id, content::json FROM metadata WHERE dataset_id = $1 ORDER BY id""",
        dataset.id,
    )
    if records:
        await remove_records(connection, dataset, [record["id"] for record in records], origin)
    merged = {field: value for _, content in records for field, value in orjson.loads(content).items()}
    await add_events(
        connection, [dataset.event("dataset.removed", origin, metadata=merged, types=sorted(types))]
    )
