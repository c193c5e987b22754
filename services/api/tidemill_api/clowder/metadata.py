"""Metadata, and the tags and sections that are kept as metadata."""

from typing import Literal

import orjson
from fastapi import APIRouter

from tidemill_api.clowder.files import DONE, describe_file, submit
from tidemill_api.clowder.grant import Grant, Granted, Json, Sent, number, out_of_reach
from tidemill_api.inputs import Text
from tidemill_common.catalog.places import find_datasets
from tidemill_common.catalog.removing import remove_records
from tidemill_common.catalog.submissions import InDataset
from tidemill_common.clowder.writes import made_by, made_earlier
from tidemill_common.database.connections import Connection
from tidemill_common.errors import Invalid, Mistake, NotFound
from tidemill_common.events.writing import Event

router = APIRouter()

Holder = Literal["files", "datasets"]
_CONTEXT = "https://clowder.ncsa.illinois.edu/contexts/metadata.jsonld"


async def place_of(grant: Grant, holder: Holder, sent: str) -> InDataset:
    if holder == "datasets":
        return InDataset((await grant.dataset(sent))["id"])
    file = await grant.file(sent)
    if not file["exists"]:
        raise NotFound("The file has been deleted.")
    return InDataset(file["dataset_id"], file["id"])


async def _add(grant: Grant, place: InDataset, content: object) -> Json:
    record = content if isinstance(content, dict) else {"value": content}

    async def make(connection: Connection, events: list[Event]) -> int:
        return (
            await submit(grant, connection, events, place, metadata=orjson.dumps(record))
        ).metadata_id or 0

    return {**DONE, "id": str(await grant.make_once("metadata", (*place, record), make))}


async def _records(grant: Grant, holder: Holder, its_id: int, extractor: str | None) -> list[Json]:
    rows = await grant.backend.database.pool.fetch(
        f"""SELECT id, content::json, engine, created_at FROM metadata
            WHERE {holder[:-1]}_id = $2 AND ($3::text IS NULL OR engine = $3)
              AND id NOT IN ({made_earlier("metadata", "$1")}) ORDER BY id""",
        grant.id,
        its_id,
        extractor,
    )
    on = {"resource_type": f"cat:{holder[:-1]}", "collection": holder, "resource_id": str(its_id)}
    return [
        {
            "id": str(record_id),
            "@context": [_CONTEXT],
            "attached_to": on,
            "resource": on,
            "created_at": created_at,
            "created": created_at,
            "agent": {
                "@type": "cat:extractor",
                "name": engine,
                "extractor_id": engine,
                "listener": {"name": engine},
            }
            if engine
            else {"@type": "cat:user", "name": "user"},
            "content": orjson.loads(content),
        }
        for record_id, content, engine, created_at in rows
    ]


@router.get("/{holder}/{its_id}/metadata.jsonld")
async def list_records(
    holder: Holder, its_id: str, grant: Granted, extractor: Text | None = None
) -> list[Json]:
    found = await (grant.file(its_id) if holder == "files" else grant.dataset(its_id))
    return await _records(grant, holder, found["id"], extractor)


@router.get("/{holder}/{its_id}/metadata")
async def get_metadata(
    holder: Holder, its_id: str, grant: Granted, extractor: Text | None = None
) -> Json | list[Json]:
    if holder == "files" and not grant.is_v2:
        return describe_file(await grant.file(its_id))
    return await list_records(holder, its_id, grant, extractor)


@router.get("/{holder}/{its_id}/technicalmetadatajson")
async def list_contents(holder: Holder, its_id: str, grant: Granted) -> list[Json]:
    return [record["content"] for record in await list_records(holder, its_id, grant)]


@router.post("/{holder}/{its_id}/metadata.jsonld")
async def add_record(holder: Holder, its_id: str, sent: Sent, grant: Granted) -> Json:
    content = sent.get("content", sent.get("contents"))
    if content is None:
        raise Invalid(Mistake(("content",), "Put the metadata here, as `get_metadata` does."))
    return await _add(grant, await place_of(grant, holder, its_id), content)


@router.post("/{holder}/{its_id}/metadata")
async def add_metadata(holder: Holder, its_id: str, sent: Sent, grant: Granted) -> Json:
    """In v1, this route takes the content bare."""
    is_wrapped = grant.is_v2 or ("content" in sent and "agent" in sent)
    return await add_record(holder, its_id, sent if is_wrapped else {"content": sent}, grant)


@router.delete("/{holder}/{its_id}/metadata.jsonld")
@router.delete("/{holder}/{its_id}/metadata")
async def delete_records(holder: Holder, its_id: str, grant: Granted, extractor: Text | None = None) -> Json:
    """By default its own, since pyclowder 3 leaves the filter out."""
    place = await place_of(grant, holder, its_id)
    records = await _records(grant, holder, number(its_id), extractor or grant.origin.engine)

    async def remove(connection: Connection, _: list[Event]) -> None:
        for dataset in (await find_datasets(connection, [place.dataset_id], lock=True)).values():
            await remove_records(connection, dataset, [int(each["id"]) for each in records], grant.origin)

    await grant.change(remove)
    return {**DONE, "count": len(records)}


@router.post("/sections")
async def add_section(sent: Sent, grant: Granted) -> Json:
    section = {key: value for key, value in sent.items() if key != "file_id"}
    return await _add(grant, await place_of(grant, "files", str(sent.get("file_id"))), {"section": section})


async def place_of_section(grant: Grant, sent: str) -> InDataset:
    file_id = await grant.backend.database.pool.fetchval(
        f"SELECT file_id FROM metadata WHERE id = $2 AND content ? 'section' AND id IN ({made_by('metadata', '$1')})",
        grant.id,
        number(sent),
    )
    if not file_id:
        raise out_of_reach("section", sent)
    return await place_of(grant, "files", str(file_id))


@router.post("/sections/{section_id}/tags")
async def tag_section(section_id: str, sent: Sent, grant: Granted) -> Json:
    place = await place_of_section(grant, section_id)
    return await _add(grant, place, {"section_id": section_id, "tags": _tags(sent)})


@router.post("/sections/{section_id}/description")
async def describe_section(section_id: str, sent: Sent, grant: Granted) -> Json:
    place = await place_of_section(grant, section_id)
    return await _add(grant, place, {"section_id": section_id, "description": sent.get("description")})


@router.post("/{holder}/{its_id}/tags")
async def add_tags(holder: Holder, its_id: str, sent: Sent, grant: Granted) -> Json:
    place, tags = await place_of(grant, holder, its_id), _tags(sent)
    return await _add(grant, place, {"tags": tags}) if tags else DONE


@router.get("/{holder}/{its_id}/tags")
async def list_tags(holder: Holder, its_id: str, grant: Granted) -> Json:
    contents = await list_contents(holder, its_id, grant)
    lists = (
        each["tags"] for each in contents if isinstance(each.get("tags"), list) and "section_id" not in each
    )
    return {"id": its_id, "tags": list(dict.fromkeys(str(tag) for tags in lists for tag in tags))}


def _tags(sent: Json) -> list[str]:
    tags = sent.get("tags")
    if not isinstance(tags, list) or not all(isinstance(tag, str | int | float) for tag in tags):
        raise Invalid(Mistake(("tags",), 'Send a list of words, as in {"tags": ["blurred"]}.'))
    return list(dict.fromkeys(filter(None, (str(tag).strip() for tag in tags))))
