"""What a task asks of its extractor: one message about a dataset or an event, or one for each file."""

from dataclasses import dataclass
from typing import Any

import orjson

from tidemill import SetupError
from tidemill_common.blobs.blobs import StoredFile
from tidemill_common.clowder.declaration import Process
from tidemill_common.clowder.extractors import Extractor
from tidemill_common.database.connections import Connection
from tidemill_common.pipelines.plan import accepts
from tidemill_common.tasks.leases import Item, Lease, Member

Json = dict[str, Any]
# pyclowder republishes a failed job by itself until its count has come to this.
_NO_RETRIES = 10


@dataclass(frozen=True)
class Subject:
    """What the task is about."""

    dataset_id: int
    files: list[Json]
    # Those of a rule's members, by id.
    datasets: dict[str, Json]
    is_group: bool
    # Of a rule without `need`.
    event: Json | None


async def subject_of(connection: Connection, lease: Lease) -> Subject:
    item = lease.item
    assert item
    if lease.chunk or not item.dataset_id:
        raise SetupError("An extractor works on files and datasets, not on chunks or folders. Use an engine.")
    files = await _files_of(connection, item) + await _added_before(connection, lease, item)
    if not (cause := item.cause):
        return Subject(item.dataset_id, files, {}, is_group=False, event=None)
    members = [file for file in item.files if isinstance(file, Member)]
    is_group = any(each.need or each.dataset_id != item.dataset_id for each in members)
    # The event's own dataset is gone if that was the event.
    is_lone_event = not is_group or (cause.event or {}).get("type") == "dataset.removed"
    datasets = {key: {"name": each.get("name", "")} for key, each in cause.datasets.items()}
    return Subject(item.dataset_id, files, datasets, is_group, cause.event if is_lone_event else None)


async def _files_of(connection: Connection, item: Item) -> list[Json]:
    def described(file: StoredFile, file_id: int | None, dataset_id: int | None) -> Json:
        return {"id": file_id, "dataset_id": dataset_id, **file.describe()}

    if item.cause:
        members = (each for each in item.files if isinstance(each, Member) and each.digest)
        return [described(each, each.file_id, each.dataset_id) | {"need": each.need} for each in members]
    rows = await connection.fetch(
        "SELECT name, digest, id FROM files WHERE dataset_id = $1 AND item_id = $2", item.dataset_id, item.id
    )
    ids = {(name, digest): file_id for name, digest, file_id in rows}
    kept = (file for file in item.files if (file.name, file.digest) in ids)
    return [described(file, ids[file.name, file.digest], item.dataset_id) for file in kept]


async def _added_before(connection: Connection, lease: Lease, item: Item) -> list[Json]:
    """The files that the extractors in the node's `after` have uploaded."""
    rows = await connection.fetch(
        """SELECT f.id, f.dataset_id, f.name, f.media_type, f.size, f.digest FROM extractions e
           JOIN extraction_writes w ON w.extraction_id = e.id AND w.kind = 'files' JOIN files f ON f.id = w.made_id
           WHERE e.item_id = $1 AND e.node = ANY($2) AND f.current ORDER BY f.id""",
        item.id,
        lease.run.plan.by_name[lease.node].after,
    )
    return [dict(row) for row in rows]


def messages_for(extractor: Extractor, subject: Subject, options: Json) -> list[Json]:
    """Each lacks its `host`, `secretKey` and `jobid`."""
    activity = subject.event["type"].partition(".")[2] if subject.event else "submitted"
    shared = {
        "parameters": options if extractor.parameters == "object" else orjson.dumps(options).decode(),
        "retry_count": _NO_RETRIES,
        "flags": "",
        "activity": activity,
        "target": "{}",
        **({"action": "manual-submission"} if activity == "submitted" else {}),
    }
    return [shared | each for each in _resources(extractor.declaration.process, subject)]


def _resources(process: Process, subject: Subject) -> list[Json]:
    """pyclowder tells what a job is about by the words in its routing key."""
    event, dataset_id = subject.event or {}, subject.dataset_id
    happened = event.get("type", "file.added")
    if happened.startswith("metadata.") and process.metadata:
        return [_record(event, dataset_id)]
    files = [_file(file, dataset_id) for file in subject.files]
    types = tuple(process.media_types)
    matching = [each for each in files if accepts(types, each["source"]["mimeType"])]
    if process.takes_only_files:
        return matching
    is_one_file = len(files) == 1 and not subject.is_group and (not event or "file" in event)
    if happened == "file.submitted" or (is_one_file and not process.dataset):
        return files
    if not (happened.startswith("file.") and files):
        return [
            _dataset(dataset_id) | {"routing_key": f"clowder.dataset.{happened.removeprefix('dataset.')}"}
        ]
    of_dataset = files[-1] | {"routing_key": f"clowder.dataset.{happened}"}
    # One that declares both hears of a new file twice, as in Clowder.
    return [*matching, of_dataset] if happened == "file.added" and not subject.is_group else [of_dataset]


def _record(event: Json, dataset_id: int) -> Json:
    on = "file" if "file" in event else "dataset"
    about = _file(event["file"], dataset_id) if on == "file" else _dataset(dataset_id)
    # Under Clowder's own key, pyclowder would take the dataset for a file.
    is_mistaken = (event["type"], on) == ("metadata.removed", "dataset")
    key = "clowder.dataset.metadata.removed" if is_mistaken else f"clowder.{event['type']}.{on}"
    return about | {
        "routing_key": key,
        "resourceType": on,
        "resourceId": about["id"],
        "metadata": event["metadata"],
    }


def _file(file: Json, dataset_id: int) -> Json:
    file_id, words = str(file["id"]), file["media_type"].replace(".", "_").replace("/", ".")
    return {
        "routing_key": f"clowder.file.{words}",
        "id": file_id,
        "intermediateId": file_id,
        "datasetId": str(dataset_id),
        "filename": file["name"].rpartition("/")[2],
        "fileSize": str(file["size"]),
        "source": {
            "id": {"resourceType": "file", "id": file_id},
            "mimeType": file["media_type"],
            "extra": {},
        },
    }


def _dataset(dataset_id: int) -> Json:
    own = str(dataset_id)
    source = {"id": {"resourceType": "dataset", "id": own}, "extra": {}}
    return {"id": own, "intermediateId": own, "datasetId": own, "fileSize": "0", "source": source}
