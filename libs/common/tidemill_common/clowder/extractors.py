"""The extractors that have registered, and who may use them."""

from collections.abc import Collection
from dataclasses import dataclass

from tidemill_common.clowder.declaration import Declaration
from tidemill_common.database.connections import Connection, Database

EXTRACTORS_CHANGED = "extractors"
# For the row `x`. A Tidemill engine keeps its name, even if it came later.
IS_UNSHADOWED = "NOT EXISTS (SELECT FROM engines WHERE name = x.name)"


@dataclass(frozen=True)
class Extractor:
    name: str
    queue: str
    declaration: Declaration
    # How it gets a node's `with`: as JSON "text", or as an "object".
    parameters: str


async def registered_extractors(database: Database) -> dict[str, Extractor]:
    rows = await database.pool.fetch(
        f"SELECT name, queue, info, parameters FROM extractors x WHERE {IS_UNSHADOWED}"
    )
    return {
        name: Extractor(name, queue, Declaration.model_validate_json(info), parameters)
        for name, queue, info, parameters in rows
    }


async def refusal(connection: Connection, engines: Collection[str], user_id: int) -> str | None:
    """Why this user's jobs may not use these engines, if they may not."""
    name = await connection.fetchval(
        f"""SELECT min(name) FROM extractors x WHERE name = ANY($1) AND enabled_by IS NULL AND {IS_UNSHADOWED}
            AND NOT (SELECT admin FROM users WHERE id = $2)""",
        list(engines),
        user_id,
    )
    return (
        name and f"The extractor {name} is not enabled. Ask an admin for `tidemill extractors enable {name}`."
    )
