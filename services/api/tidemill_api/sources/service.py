"""Checking and saving stored sources for a caller."""

from typing import Any

from sqlalchemy import Row
from sqlalchemy.ext.asyncio import AsyncConnection

from tidemill_api.context import User
from tidemill_api.differences import changed_secrets, compare
from tidemill_api.jobs.reach import check_source_reach
from tidemill_api.sources import repository
from tidemill_api.sources.models import SourcePreview
from tidemill_common.backend import Backend
from tidemill_common.errors import Conflict
from tidemill_common.jobs.checking import check_source
from tidemill_common.jobs.intake import Intake
from tidemill_common.jobs.sources import lock_sources, save_source, shown_source


async def preview(backend: Backend, caller: User, document: object) -> SourcePreview:
    spec = check_source(document, backend.registry)
    async with backend.database.begin() as connection:
        stored = await repository.stored_source_named(connection, caller, spec.name)
    settings = await _reachable_settings(backend, spec.source, stored)
    if not stored:
        return SourcePreview(action="create", id=None, name=spec.name, differences=[])
    shown = shown_source(backend.registry, settings)
    differences = [
        *compare(("category",), stored.category, spec.category),
        *compare(("source",), stored.source, shown),
        *changed_secrets(backend.vault.decrypt(stored.secret), stored.source, settings, shown),
    ]
    return SourcePreview(
        action="update" if differences else "unchanged", id=stored.id, name=spec.name, differences=differences
    )


async def save(backend: Backend, caller: User, document: object, source_id: str | None = None) -> int:
    """Create it, or update the one with this id."""
    async with backend.database.begin() as connection:
        stored = await _stored(connection, caller, source_id)
    spec = check_source(document, backend.registry)
    # It may wait on a name server, so it comes before the lock.
    settings = await _reachable_settings(backend, spec.source, stored)
    async with backend.database.begin() as connection:
        await lock_sources(connection)
        stored = await _stored(connection, caller, source_id)
        namesake = await repository.stored_source_named(connection, caller, spec.name)
        if namesake and not (stored and stored.id == namesake.id):
            raise Conflict(
                f"There is already a source named {spec.name!r}. Update it, or choose another name."
            )
        return await save_source(connection, backend, spec, settings, caller.id, stored)


async def _stored(connection: AsyncConnection, caller: User, source_id: str | None) -> Row[Any] | None:
    if source_id is None:
        return None
    found = await repository.find_source(connection, caller, source_id)
    return await repository.stored_source_named(connection, caller, found["name"])


async def _reachable_settings(
    backend: Backend, settings: dict[str, Any], stored: Row[Any] | None
) -> dict[str, Any]:
    if stored and settings == stored.source:
        # Read from the API and sent back, with its secrets hidden.
        settings = backend.vault.decrypt(stored.secret)
    await check_source_reach(backend, Intake(settings, None))
    return settings
