"""One transaction's work on groups.

Rulecheckers take turns, a batch at a time, so each sees groups as the last left them, and a group fires once.
Whoever changes a job waits for the turn too, and so a batch never meets half of an edit.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

import orjson

from tidemill_common.database.connections import Connection
from tidemill_common.events.writing import Event, add_events
from tidemill_common.rules import store
from tidemill_common.rules.board import Board, Notice
from tidemill_common.rules.firing import add_to_run, start_runs
from tidemill_common.rules.groups import Group, Member
from tidemill_common.rules.index import RuleIndex
from tidemill_common.rules.inputs import parcels_for
from tidemill_common.rules.listening import RULES_LOCK
from tidemill_common.rules.reading import Context
from tidemill_common.rules.rule import Placement, Rule
from tidemill_common.rules.subjects import Gone, Sighting, Subject
from tidemill_common.runs.state import RunState
from tidemill_common.tasks.pinned import PinnedRuns
from tidemill_common.validation import shown


class Sitting:
    def __init__(
        self,
        connection: Connection,
        pinned_runs: PinnedRuns,
        index: RuleIndex,
        now: datetime,
        run: RunState | None,
    ) -> None:
        self.connection = connection
        self.index = index
        self.now = now
        # To hint after the commit.
        self.queues: set[str] = set()
        self._pinned_runs = pinned_runs
        self._run = run
        self.board = Board(applying=bool(run))

    @classmethod
    async def begin(
        cls, connection: Connection, pinned_runs: PinnedRuns, index: RuleIndex, run: RunState | None = None
    ) -> "Sitting":
        """With a locked run, what fires becomes that run's items."""
        now = await connection.fetchval(
            "SELECT clock_timestamp() FROM pg_advisory_xact_lock($1, $2)", *RULES_LOCK
        )
        await index.refresh(connection)
        return cls(connection, pinned_runs, index, now, run)

    async def groups(self, where: str, *values: object) -> list[Group]:
        return await store.load_groups(self.connection, self.board, self.index.rules, where, *values)

    async def hear(self, steps: Sequence[Sighting | Gone], only: Rule | None = None) -> None:
        """Put the steps before the rules that listen, or before the one that is being applied."""
        board, rules = self.board, self.index.rules
        await self._fill([step.subject for step in steps if isinstance(step, Sighting) and not step.again])
        hearers = [self._hearers(step, only) for step in steps]
        keys = {
            step.key if isinstance(step, Gone) else step.subject.key
            for step, its_hearers in zip(steps, hearers, strict=True)
            if its_hearers or isinstance(step, Gone) or step.again
        }
        if not keys:
            return
        await store.load_members(self.connection, board, rules, keys, only.job_id if only else None)
        placed: list[list[tuple[Rule, Placement | None]]] = []
        leaving: list[Member] = []
        # By subject: the rules that an earlier one of these steps may make it a member of.
        takers = defaultdict[str, list[Rule]](list)
        for step, its_hearers in zip(steps, hearers, strict=True):
            if isinstance(step, Gone):
                leaving += board.members.get(step.key, {}).values()
                placed.append([])
                continue
            key = step.subject.key
            if step.again:
                # Those that have it as a member hear of it wherever it has gone.
                leaving += (members := board.members.get(key, {}).values())
                taken = {member.rule for member in members if member.is_settled}
                asked = dict.fromkeys([*its_hearers, *takers[key], *(member.rule for member in members)])
                its_hearers = [rule for rule in asked if rule not in taken]
            placed.append([(rule, rule.place(step.subject)) for rule in its_hearers])
            takers[key] += [rule for rule, placement in placed[-1] if placement and rule not in takers[key]]
        seats = [(rule, placement) for some in placed for rule, placement in some if placement]
        seats += [(member.rule, member.placement) for member in leaving if not member.is_settled]
        await store.load_open_groups(self.connection, board, rules, seats)
        for step, some in zip(steps, placed, strict=True):
            if board.relearn_by and board.relearn_by <= step.at:
                await self._save_members()
            if isinstance(step, Gone):
                board.lose(step)
            else:
                for rule, placement in some:
                    board.see(rule, step, placement)

    async def regroup(self, groups: Collection[Group]) -> None:
        """Place their members again, as the rule is now. They keep the times at which they came."""
        members = [
            member for some in (await store.members_of(self.connection, groups)).values() for member in some
        ]
        await self._fill([member.subject for member in members])
        placed = [(member, member.rule.place(member.subject)) for member in members]
        seats = [(member.rule, placement) for member, placement in placed if placement]
        await store.load_open_groups(self.connection, self.board, self.index.rules, seats)
        for group in groups:
            self.board.dissolve(group)
        for member, placement in sorted(placed, key=lambda pair: pair[0].joined_at):
            self.board.dropped_members.add((member.subject.key, member.rule.job_id))
            if placement:
                member.placement = placement
                self.board.join(member, None)

    async def close(self, now: datetime, put_off: timedelta | None = None) -> None:
        """Do what is due by `now`, start what has fired, and store it all. The board is then cleared."""
        connection, board = self.connection, self.board
        await self._save_members()
        for group in list(board.changed_groups):
            board.settle(group, now)
        events = [_notice_event(notice) for notice in board.notices]
        events += [_loop_event(rule, member) for rule, member in board.loops.items()]
        if parcels := await parcels_for(connection, board.firings) if board.firings else []:
            if self._run:
                await add_to_run(connection, self._run, parcels, events)
            else:
                self.queues |= await start_runs(connection, self._pinned_runs, parcels, events)
        await store.save_groups(connection, board.changed_groups, now + put_off if put_off else None)
        await add_events(connection, events)
        self.board = Board(applying=board.applying)

    async def _save_members(self) -> None:
        await store.save_members(self.connection, self.board)
        stale = [group for group in self.board.changed_groups if group.is_stale and group.is_open]
        self.board.relearn(await store.members_of(self.connection, stale))

    def _hearers(self, step: Sighting | Gone, only: Rule | None) -> list[Rule]:
        if isinstance(step, Gone):
            return []
        if only:
            return [only]
        assert step.event
        return self.index.candidates(step.subject, step.event["id"])

    async def _fill(self, subjects: list[Subject]) -> None:
        asked = list(filter(self.index.asks_about, subjects))
        context = await Context.of(self.connection, asked, types=bool(self.index.minding_types))
        for subject in asked:
            context.fill(subject)


def _notice_event(notice: Notice) -> Event:
    group = notice.group
    what = "expired" if notice.type == "group.expired" else "has waited unusually long"
    lacks = f" It lacks: {', '.join(group.state.missing)}." if group.state.missing else ""
    data = group.describe() | {"message": f"The group {shown(group.key)} {what}.{lacks}"}
    return Event(notice.type, group.rule.owner_id, orjson.dumps(data), job_id=group.rule.job_id)


def _loop_event(rule: Rule, member: Member) -> Event:
    subject = member.subject
    data = {
        "job": {"id": rule.job_id, "name": rule.job_name},
        "through": [str(job_id) for job_id in subject.chain],
        "message": f"The {subject.kind} {shown(subject.name)} was not taken. {member.problem}",
    }
    dataset_id = subject.dataset["id"] if subject.dataset else None
    return Event("job.looping", rule.owner_id, orjson.dumps(data), dataset_id, job_id=rule.job_id)
