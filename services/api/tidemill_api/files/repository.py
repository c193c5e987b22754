from sqlalchemy import RowMapping, select
from sqlalchemy.ext.asyncio import AsyncConnection

from tidemill_api.authorization import visible
from tidemill_api.context import User
from tidemill_api.queries import Paging, Rows, find
from tidemill_common.database.schema import datasets, files


async def find_file(connection: AsyncConnection, caller: User, file_id: str) -> RowMapping:
    query = select(files).join(datasets, datasets.c.id == files.c.dataset_id)
    return await find(
        connection, query.where(visible(caller, datasets.c.owner_id)), files.c.id, file_id, "file"
    )


async def list_files(connection: AsyncConnection, dataset_id: int, paging: Paging, *, older: bool) -> Rows:
    query = select(files).where(files.c.dataset_id == dataset_id)
    return await paging.fetch(connection, query if older else query.where(files.c.current), files.c.id)
