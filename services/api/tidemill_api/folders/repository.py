from base64 import urlsafe_b64decode, urlsafe_b64encode

import orjson

from tidemill_api.answers import Page
from tidemill_api.folders.models import Folder
from tidemill_api.metadata.models import Content
from tidemill_api.queries import Paging
from tidemill_common.catalog.folders import IS_SEEN
from tidemill_common.catalog.names import normalize_folder, prefix_below
from tidemill_common.database.connections import Connection
from tidemill_common.errors import Invalid, Mistake

# Parents have no rows unless they were made, so each row stands for the folders on its way too.
_FOLDERS = f"""
    SELECT DISTINCT $2 || array_to_string(parts[:depth], '/') COLLATE "C" AS path
    FROM folders f, string_to_array(substr(f.path, length($2) + 1), '/') parts,
         generate_series(1, CASE WHEN $3 THEN cardinality(parts) ELSE 1 END) depth
    WHERE starts_with(f.path, $2) AND f.path <> '/' AND f.path COLLATE "C" > $4 AND {IS_SEEN}
      AND $2 || array_to_string(parts[:depth], '/') COLLATE "C" > $4
      AND ($6::json IS NULL OR depth = cardinality(parts) AND EXISTS (
          SELECT FROM metadata
          WHERE folder_id = f.id AND ($1 IS NULL OR owner_id = $1) AND content @> $6::json::jsonb))
    ORDER BY 1 LIMIT $5"""


async def list_folders(
    connection: Connection,
    user_id: int | None,
    parent: str,
    below: bool,
    content: Content | None,
    paging: Paging,
) -> Page[Folder]:
    wanted = None if content is None else orjson.dumps(content)
    rows = await connection.fetch(
        _FOLDERS, user_id, prefix_below(parent), below, _path_in(paging.cursor), paging.limit + 1, wanted
    )
    folders = [Folder.at(row["path"]) for row in rows[: paging.limit]]
    cursor = urlsafe_b64encode(folders[-1].path.encode()).decode() if len(rows) > paging.limit else None
    return Page(items=folders, next=cursor)


def _path_in(cursor: str | None) -> str:
    try:
        return normalize_folder(urlsafe_b64decode(cursor or "").decode())
    except ValueError:
        raise Invalid(Mistake(("cursor",), "Send the `next` of the page before, or no cursor.")) from None
