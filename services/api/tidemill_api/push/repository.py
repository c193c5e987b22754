from collections.abc import Sequence
from datetime import datetime

from asyncpg import Record
from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from tidemill_common.database.connections import Database
from tidemill_common.database.schema import push_tokens


async def token_created_at(connection: AsyncConnection, job_id: int) -> datetime | None:
    found = await connection.execute(select(push_tokens.c.created_at).where(push_tokens.c.job_id == job_id))
    return found.scalar_one_or_none()


async def set_token(connection: AsyncConnection, job_id: int, digest: bytes) -> None:
    await connection.execute(
        insert(push_tokens)
        .values(job_id=job_id, digest=digest)
        .on_conflict_do_update(index_elements=["job_id"], set_={"digest": digest, "created_at": func.now()})
    )


async def delete_token(connection: AsyncConnection, job_id: int) -> None:
    await connection.execute(delete(push_tokens).where(push_tokens.c.job_id == job_id))


async def read_items(database: Database, item_ids: Sequence[int]) -> dict[int, Record]:
    rows = await database.pool.fetch(
        "SELECT id AS item_id, run_id, status FROM items WHERE id = ANY($1)", item_ids
    )
    return {row["item_id"]: row for row in rows}
