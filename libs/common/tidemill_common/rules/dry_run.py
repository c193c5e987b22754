"""What a rule would fire on the data that is there. It stores nothing."""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tidemill_common.database.connections import Database
from tidemill_common.rules import calls
from tidemill_common.rules.board import Board
from tidemill_common.rules.child import Children
from tidemill_common.rules.groups import Group, Member
from tidemill_common.rules.inputs import Chosen, by_need
from tidemill_common.rules.reading import PAGE, Walk, folder_records, walks_for
from tidemill_common.rules.rule import Rule
from tidemill_common.rules.subjects import Sighting, Subject

MAX_MEMBERS = 200_000
MAX_SECONDS = 20


@dataclass
class Foreseen:
    group: Group
    members: list[Member]
    fires: bool
    # Every member has been in a firing of the stored job.
    fired_before: bool
    error: str | None = None

    @property
    def chosen(self) -> Chosen:
        return (
            [(None, each) for each in self.members]
            if self.group.rule.when.rule
            else by_need(self.group, self.members)
        )


@dataclass
class DryRun:
    groups: list[Foreseen] = field(default_factory=list)
    unplaced: list[Member] = field(default_factory=list)
    # False if it stopped at a limit.
    is_whole: bool = True


async def dry_run(database: Database, children: Children, rule: Rule) -> DryRun:
    outcome, board, now = DryRun(), Board(applying=True), datetime.now(UTC)
    give_up_at, fired = time.monotonic() + MAX_SECONDS, set[str]()

    async def show(subjects: list[Subject]) -> None:
        placed = [(subject, placement) for subject in subjects if (placement := rule.place(subject))]
        for subject, placement in placed:
            board.see(rule, Sighting(subject, now), placement)
        rows = await database.pool.fetch(
            """SELECT subject FROM members m WHERE subject = ANY($1) AND job_id = $2
               AND (SELECT status FROM groups WHERE id = m.group_id) = 'fired'""",
            [subject.key for subject, _ in placed],
            rule.job_id,
        )
        fired.update(row["subject"] for row in rows)
        outcome.is_whole = len(board.changed_members) < MAX_MEMBERS and time.monotonic() < give_up_at

    async with database.connection() as connection:
        records = await folder_records(connection, rule)
    await show(records)
    walk: Walk | None
    async for walk in walks_for(database, rule):
        while walk and outcome.is_whole:
            async with database.connection() as connection:
                page, walk = await walk.step(connection, types=rule.reads_types)
            await show(page.subjects)
        if not outcome.is_whole:
            break

    gathered: dict[Group, list[Member]] = {group: [] for group in board.changed_groups}
    for member in board.changed_members:
        (gathered[member.group] if member.group else outcome.unplaced).append(member)
    board.relearn({group: members for group, members in gathered.items() if group.is_stale})
    for number, (group, members) in enumerate(gathered.items()):
        if not number % PAGE:
            await asyncio.sleep(0)  # The API has others to answer.
        before = all(member.subject.key in fired for member in members)
        if not rule.when.rule:
            board.fire_if_ready(group, now)
            outcome.groups.append(Foreseen(group, members, group.status == "fired", before))
        elif time.monotonic() < give_up_at:
            async with database.connection() as connection:
                [call] = await calls.calls_for(connection, {group: members})
            await calls.ask(children, call)
            group.state.missing = call.check.missing
            fires = bool(call.check.decisions) and not call.error
            outcome.groups.append(Foreseen(group, members, fires, before, call.error))
        else:
            outcome.is_whole = False
    return outcome
