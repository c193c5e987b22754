from typing import Annotated

from fastapi import APIRouter, Query
from sqlalchemy import RowMapping
from sqlalchemy.ext.asyncio import AsyncConnection

from tidemill_api.answers import Page
from tidemill_api.authorization import Caller
from tidemill_api.context import Shared, Transaction
from tidemill_api.inputs import Body, takes
from tidemill_api.jobs.repository import find_job, find_job_id
from tidemill_api.queries import MAX_LIMIT, Paged, Paging
from tidemill_api.rules import repository, service
from tidemill_api.rules.models import DryRun, Group, GroupWithMembers, Member, tallies
from tidemill_common.jobs.spec import JobSpec
from tidemill_common.rules.groups import Status

router = APIRouter(tags=["rules"])


@router.get("/jobs/{job_id}/groups")
async def list_groups(
    job_id: str,
    paging: Paged,
    caller: Caller,
    connection: Transaction,
    status: Status | None = None,
    overdue: Annotated[bool, Query(description="Only those that have waited unusually long.")] = False,
) -> Page[Group]:
    """Oldest first."""
    found = await find_job_id(connection, caller, job_id, even_deleted=True)
    return (await repository.list_groups(connection, found, paging, status, overdue=overdue)).page(Group.of)


@router.get("/jobs/{job_id}/unplaced")
async def list_unplaced(job_id: str, paging: Paged, caller: Caller, connection: Transaction) -> Page[Member]:
    """What matches the job's rule but can join no group, each with the reason."""
    job = await find_job(connection, caller, job_id)
    names = list(job["document"].get("when", {}).get("need", ()))
    return (await repository.list_unplaced(connection, job["id"], paging)).page(
        lambda row: Member.of_row(row, names)
    )


@router.get("/groups/{group_id}")
async def get_group(group_id: str, caller: Caller, connection: Transaction) -> GroupWithMembers:
    """What it has, what it lacks, since when, and which run it fired."""
    group = await repository.find_group(connection, caller, group_id)
    return GroupWithMembers.of(group, members=(await _members(connection, group, Paging(100, None))).items)


@router.get("/groups/{group_id}/members")
async def list_members(group_id: str, paging: Paged, caller: Caller, connection: Transaction) -> Page[Member]:
    """In the order in which they came."""
    return await _members(connection, await repository.find_group(connection, caller, group_id), paging)


@router.post("/jobs/dry-run", openapi_extra=takes(JobSpec))
async def dry_run_rule(
    body: Body,
    caller: Caller,
    backend: Shared,
    limit: Annotated[
        int, Query(ge=1, le=MAX_LIMIT, description="The most groups of each kind to list.")
    ] = 100,
) -> DryRun:
    """What a job's rule would fire on the data that is there. It stores nothing. A run of the job does it."""
    return await service.try_rule(backend, caller, body, limit)


async def _members(connection: AsyncConnection, group: RowMapping, paging: Paging) -> Page[Member]:
    names = list(tallies(group["state"]["needs"]))
    return (await repository.list_members(connection, group["id"], paging)).page(
        lambda row: Member.of_row(row, names)
    )
