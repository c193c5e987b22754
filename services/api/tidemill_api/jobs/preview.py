"""What saving a job would change, and what its next run would take. It stores nothing."""

import asyncio
from typing import Any, Literal, cast

from sqlalchemy import Row

from tidemill import TidemillError
from tidemill.adapters import Source
from tidemill_api.context import User
from tidemill_api.differences import Difference, changed_secrets, compare
from tidemill_api.jobs import repository, service
from tidemill_api.jobs.models import Forecast, JobPreview
from tidemill_api.runs.repository import last_runs
from tidemill_common.access.redaction import hide_secrets, redact
from tidemill_common.backend import Backend
from tidemill_common.jobs.arming import next_fire
from tidemill_common.jobs.intake import Intake
from tidemill_common.jobs.saving import Draft
from tidemill_common.jobs.source_state import load_source_state
from tidemill_common.rules.summary import summarize_rule
from tidemill_common.tasks.admission import Identity, find_seen, identify

# Above the longest that a folder's listing waits for files to settle.
LISTING_SECONDS = 20


async def preview_job(backend: Backend, caller: User, document: object) -> JobPreview:
    job = await service.check(backend, document)
    async with backend.database.begin() as connection:
        stored = await repository.stored_job_named(connection, caller, job.spec.name)
        version = stored and await repository.stored_version(connection, stored.pipeline_version_id)
        has_run = bool(stored and await last_runs(connection, [stored.id]))
    draft = await service.reachable_draft(backend, job, caller, stored)
    action: Literal["create", "update", "unchanged"] = "create"
    differences = []
    if stored and not service.is_free(stored, caller):
        differences = _differences(backend, stored, version, draft)
        action = "update" if differences or not stored.applied else "unchanged"
    paused = bool(stored and stored.paused)
    return JobPreview(
        action=action,
        id=stored.id if stored else None,
        name=job.spec.name,
        differences=differences,
        schedule_summary=service.in_words(draft.spec.get("schedule")),
        rule_summary=job.spec.when and summarize_rule(job.spec.when),
        paused=paused,
        next_fire_at=None if paused else next_fire(draft.spec, draft.made_at),
        has_run=has_run,
        items=None
        if not draft.intake.lists_items(backend.registry)
        else await _forecast(backend, stored.id if stored else None, draft.intake),
    )


def _differences(backend: Backend, stored: Row[Any], version: Any, draft: Draft) -> list[Difference]:
    differences = list(compare((), stored.spec, draft.spec))
    if all(isinstance(spec.get("source"), dict) for spec in (stored.spec, draft.spec)):
        before = Intake.decrypt(backend.vault, stored.intake).source
        differences += changed_secrets(
            before, stored.spec["source"], draft.intake.source, draft.spec["source"]
        )
    if differences or version.digest == draft.pipeline_digest:
        return differences
    # The same document compiles to another plan once an engine's defaults have changed.
    plan = hide_secrets(draft.job.plan.model_dump(mode="json"))
    in_options = Difference(field="pipeline", before=None, after=None, secret=True)
    return list(compare(("plan",), _by_name(version.plan), _by_name(plan))) or [in_options]


def _by_name(plan: dict[str, Any]) -> dict[str, Any]:
    return {node["name"]: node for node in plan["nodes"]}


async def _forecast(backend: Backend, job_id: int | None, intake: Intake) -> Forecast:
    pool, state = backend.database.pool, dict[str, Any]()
    if job_id:
        async with pool.acquire() as connection:
            state, _ = await load_source_state(connection, backend.vault, job_id, intake)
    unseen: set[Identity] = set()
    source, guard = intake.open(backend.registry, backend.settings)
    limit, problem = asyncio.timeout(LISTING_SECONDS), None
    try:
        async with limit:
            async for entries in intake.batches(cast(Source, source).entries(state, refresh=True)):
                async with pool.acquire() as connection:
                    identities, _ = await identify(connection, job_id, entries)
                    seen = await find_seen(connection, job_id, identities) if job_id else {}
                unseen.update(identity for identity in identities if seen.get(identity, True))
    except Exception as error:  # An adapter may raise anything.
        if limit.expired():
            problem = f"Listing it takes more than {LISTING_SECONDS} seconds."
        else:
            problem = str(error) if isinstance(error, TidemillError) else f"{type(error).__name__}: {error}"
    finally:
        await guard.close()
    return Forecast(count=len(unseen), error=problem and redact(problem).encode(errors="replace").decode())
