"""Why a call was refused, on its run. pyclowder passes on only the status, and sometimes not that."""

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from tidemill import TidemillError
from tidemill_common.clowder.keys import hide_keys
from tidemill_common.database.connections import Database
from tidemill_common.failures import storable

REFUSALS = (TidemillError, HTTPException, RequestValidationError)
# Of one attempt.
MAX_REFUSALS = 20

_NOT_SERVED = "Tidemill does not serve this call."


async def tell_run(database: Database, extraction_id: int, request: Request, error: Exception) -> None:
    reason = error.detail if isinstance(error, HTTPException) else str(error)
    if isinstance(error, RequestValidationError):
        reason = _NOT_SERVED
    await database.pool.execute(
        """INSERT INTO run_messages (run_id, task_id, attempt, engine, kind, text)
           SELECT run_id, task_id, attempt, extractor, 'refused', $2 FROM extractions e WHERE id = $1 AND $3 > (
               SELECT count(*) FROM run_messages
               WHERE (run_id, task_id, attempt, kind) = (e.run_id, e.task_id, e.attempt, 'refused'))""",
        extraction_id,
        storable(hide_keys(f"{request.method} {request.url.path}: {reason}")),
        MAX_REFUSALS,
    )


def not_served() -> HTTPException:
    return HTTPException(404, _NOT_SERVED)
