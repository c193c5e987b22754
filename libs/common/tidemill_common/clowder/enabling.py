"""An enabled extractor's `process` declaration, kept as ordinary rule jobs."""

from typing import Any

from sqlalchemy import Row, delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tidemill_common.backend import Backend
from tidemill_common.clowder.declaration import Declaration
from tidemill_common.clowder.extractors import EXTRACTORS_CHANGED
from tidemill_common.database.schema import extractors, jobs
from tidemill_common.database.signals import CHANNEL
from tidemill_common.errors import Conflict, NotFound
from tidemill_common.jobs.arming import mark_deleted
from tidemill_common.jobs.checking import check_job
from tidemill_common.jobs.saving import draft_job, lock_job_named, pin_job, save_job
from tidemill_common.runs.state import Ending
from tidemill_common.runs.stopping import stop_runs
from tidemill_common.runs.watching import unfinished_runs
from tidemill_common.validation import shown

NODE = "extract"


async def change_extractor(backend: Backend, name: str, *, forget: bool = False, **values: Any) -> None:
    """Set these columns, and bring its jobs into step."""
    async with backend.database.begin() as connection:
        changed = update(extractors).where(extractors.c.name == name.replace("\0", "?"))
        extractor = (
            await connection.execute(changed.values(name=extractors.c.name, **values).returning(extractors))
        ).first()
        if not extractor:
            raise NotFound(
                f"No extractor named {shown(name)} has registered. Start it on Tidemill's RabbitMQ."
            )
        kept = await _save_jobs(connection, backend, extractor) if extractor.enabled_by and not forget else []
        stale = jobs.c.id.in_({*extractor.job_ids} - {*kept}) & jobs.c.deleted_at.is_(None)
        dropped = list(await connection.scalars(select(jobs.c.id).where(stale).order_by(jobs.c.id)))
        for job_id in dropped:
            await mark_deleted(connection, job_id)
        in_step = changed.values(job_ids=kept, followed=extractor.info["process"])
        await connection.execute(delete(extractors).where(extractors.c.name == name) if forget else in_step)
        await connection.execute(select(func.pg_notify(CHANNEL, EXTRACTORS_CHANGED)))
    ending = Ending("cancelled", f"The extractor {name} no longer runs on these events.")
    for job_id in dropped:
        await stop_runs(backend, {run.id: ending for run in await unfinished_runs(backend.database, job_id)})


async def _save_jobs(connection: AsyncConnection, backend: Backend, extractor: Row[Any]) -> list[int]:
    declaration, job_ids = Declaration.model_validate(extractor.info), []
    for label, when in declaration.process.rules().items():
        document = job_of(extractor.name, label, when | {"folder": extractor.folder})
        job = check_job(document, backend.registry, {extractor.name: declaration.as_engine(extractor.name)})
        stored = await lock_job_named(connection, job.spec.name)
        if stored and stored.id not in extractor.job_ids:
            raise Conflict(f"The extractor needs the job name {job.spec.name!r}. Rename the job that has it.")
        owner_id = stored.owner_id if stored else extractor.enabled_by
        draft = await draft_job(connection, backend, job, owner_id, stored)
        pin = await pin_job(connection, backend.vault, draft, owner_id, stored)
        job_ids.append(await save_job(connection, draft, pin, owner_id, stored, applied=True))
    return job_ids


def job_of(name: str, label: str, when: dict[str, Any]) -> dict[str, Any]:
    nodes = {NODE: {"engine": name}, "save": {"engine": "output-writer", "after": [NODE]}}
    return {
        "name": f"{name} ({label})",
        "when": when,
        "folder": f"/extractors/{name}",
        "pipeline": {"nodes": nodes},
    }
