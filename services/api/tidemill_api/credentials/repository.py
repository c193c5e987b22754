from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, RowMapping, cast, exists, func, select
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.ext.asyncio import AsyncConnection

from tidemill_api.authorization import visible
from tidemill_api.context import User
from tidemill_api.queries import AnySelect, Paging, Rows, find
from tidemill_common.database.schema import credentials, jobs, sources
from tidemill_common.errors import Conflict


def _credentials_of(caller: User) -> AnySelect:
    return select(credentials).where(visible(caller, credentials.c.owner_id))


async def find_credential(connection: AsyncConnection, caller: User, credential_id: str) -> RowMapping:
    return await find(connection, _credentials_of(caller), credentials.c.id, credential_id, "credential")


async def list_credentials(
    connection: AsyncConnection, caller: User, paging: Paging, name: str | None
) -> Rows:
    query = _credentials_of(caller)
    return await paging.fetch(
        connection, query if name is None else query.where(credentials.c.name == name), credentials.c.id
    )


async def credential_named(connection: AsyncConnection, caller: User, name: str) -> RowMapping | None:
    """`Conflict` if the name is another user's."""
    query = select(credentials, visible(caller, credentials.c.owner_id).label("is_visible"))
    stored = (await connection.execute(query.where(credentials.c.name == name))).mappings().one_or_none()
    if stored and not stored["is_visible"]:
        raise Conflict(f"Another user has a credential named {name!r}. Choose another name.")
    return stored


async def sources_using(connection: AsyncConnection, credential: RowMapping) -> Sequence[Row[Any]]:
    query = select(*sources.c["id", "name", "secret"]).where(_names_it(credential))
    return (await connection.execute(query.order_by(sources.c.id))).all()


async def jobs_using(connection: AsyncConnection, credential: RowMapping) -> Sequence[Row[Any]]:
    itself = jobs.c.spec["source"]["credential"].as_string() == credential["name"]
    chosen, is_own = cast(jobs.c.spec["sources"], JSONB), sources.c.owner_id == jobs.c.owner_id
    in_category = func.lower(chosen["category"].as_string()) == func.lower(sources.c.category)
    through_source = exists().where(
        _names_it(credential),
        (sources.c.id == jobs.c.source_id)
        | chosen.contains(func.jsonb_build_array(sources.c.name))
        | (is_own & ((jobs.c.spec["sources"].as_string() == "all") | in_category)),
    )
    query = select(*jobs.c["id", "name", "owner_id", "intake"]).where(
        jobs.c.deleted_at.is_(None), (itself & (jobs.c.owner_id == credential["owner_id"])) | through_source
    )
    return (await connection.execute(query.order_by(jobs.c.id))).all()


def _names_it(credential: RowMapping) -> Any:
    named = sources.c.source["credential"].as_string() == credential["name"]
    return named & (sources.c.owner_id == credential["owner_id"])
