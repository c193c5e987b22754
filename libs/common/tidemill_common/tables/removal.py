"""Deleting versions, by hand or because their job keeps only its last few. The caller locks the datasets."""

from collections.abc import Collection, Sequence

from tidemill_common.catalog.places import Dataset, Origin
from tidemill_common.catalog.removing import remove_files
from tidemill_common.database.connections import Connection
from tidemill_common.errors import Conflict
from tidemill_common.events.writing import add_events


async def versions_in_use(connection: Connection, dataset_ids: Collection[int]) -> dict[int, str]:
    """By the id of each version that a data version names, the newest such, in words."""
    rows = await connection.fetch(
        """SELECT DISTINCT ON (1) (t ->> 'version_id')::bigint, w.number, d.name
           FROM versions w JOIN datasets d ON d.id = w.dataset_id, json_array_elements(w.tables) t
           WHERE w.job_id = ANY(ARRAY(SELECT job_id FROM datasets WHERE id = ANY($1))) AND w.file_id IS NULL
             AND (t ->> 'dataset_id')::bigint = ANY($1)
           ORDER BY 1, w.id DESC""",
        dataset_ids,
    )
    return {version_id: f"version {number} of {name}" for version_id, number, name in rows}


async def check_not_in_use(connection: Connection, dataset_id: int) -> None:
    if used := await versions_in_use(connection, [dataset_id]):
        raise Conflict(
            f"It holds a table of {used[max(used)]}. Delete the data versions that name it, or their dataset, first."
        )


async def versions_among(connection: Connection, dataset: Dataset, file_id: int) -> dict[int, int | None]:
    """The file and the older ones that would go with it, each with the number of the version that it holds."""
    rows = await connection.fetch(
        """SELECT f.id, v.number FROM files named
           JOIN files f ON f.dataset_id = $1 AND md5(f.name) = md5(named.name) AND (named.current OR f.id = named.id)
           LEFT JOIN versions v ON v.file_id = f.id WHERE named.id = $2 AND named.dataset_id = $1""",
        dataset.id,
        file_id,
    )
    return {row["id"]: row["number"] for row in rows}


async def prune(
    connection: Connection, job_id: int, keep: int, datasets: Sequence[Dataset], origin: Origin
) -> None:
    """All but the job's last `keep` versions of each, and those that a data version still names."""
    old = await connection.fetch(
        """SELECT v.id, v.dataset_id, v.file_id FROM unnest($1::bigint[]) d (id), LATERAL (
               SELECT * FROM versions WHERE dataset_id = d.id AND job_id = $2 ORDER BY number DESC OFFSET $3) v""",
        [dataset.id for dataset in datasets],
        job_id,
        keep,
    )
    # Data versions go first, since that frees their tables.
    for of_tables in (False, True):
        doomed = [row for row in old if bool(row["file_id"]) == of_tables]
        ids = {row["dataset_id"] for row in doomed}
        used = await versions_in_use(connection, ids) if of_tables and ids else {}
        for dataset in (each for each in datasets if each.id in ids):
            its_own = [row["id"] for row in doomed if row["dataset_id"] == dataset.id]
            await remove_versions(connection, dataset, [each for each in its_own if each not in used], origin)


async def remove_versions(
    connection: Connection, dataset: Dataset, ids: Sequence[int], origin: Origin
) -> None:
    """With their files."""
    if not ids:
        return
    gone = await connection.fetch(
        "DELETE FROM versions WHERE id = ANY($1) AND dataset_id = $2 RETURNING id, number, file_id",
        ids,
        dataset.id,
    )
    await add_events(
        connection,
        [
            dataset.event("version.removed", origin, version={"id": each["id"], "number": each["number"]})
            for each in gone
        ],
    )
    await remove_only(connection, dataset, [each["file_id"] for each in gone if each["file_id"]], origin)


async def remove_only(
    connection: Connection, dataset: Dataset, file_ids: Sequence[int], origin: Origin
) -> None:
    """The newest that is left of each name becomes the current one."""
    # A current file would take the older ones of its name with it, and they their versions.
    await connection.execute(
        """WITH heirs AS (
               SELECT doomed.id AS doomed, max(older.id) AS heir FROM files doomed JOIN files older
                   ON older.dataset_id = $1 AND md5(older.name) = md5(doomed.name) AND older.id <> ALL($2)
               WHERE doomed.id = ANY($2) AND doomed.dataset_id = $1 AND doomed.current GROUP BY doomed.id)
           UPDATE files SET current = (id = heir) FROM heirs WHERE id IN (doomed, heir)""",
        dataset.id,
        file_ids,
    )
    await remove_files(connection, dataset, file_ids, origin)
