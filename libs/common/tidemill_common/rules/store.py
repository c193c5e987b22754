"""Groups and members between the database and a `Board`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

import orjson
from asyncpg import Record

from tidemill_common.blobs.blobs import hold
from tidemill_common.database.connections import Connection, columns
from tidemill_common.rules.board import Board
from tidemill_common.rules.groups import (
    LEAST_PATIENCE,
    Group,
    GroupState,
    Member,
    dump_placement,
    parse_placement,
)
from tidemill_common.rules.rule import Placement, Rule
from tidemill_common.rules.subjects import Subject

Rules = Mapping[int, Rule]

GROUP_COLUMNS = """g.job_id, g.id, g.key, g.slot, g.state, g.opened_at, g.changed_at, g.status, g.room, g.overdue,
    g.firings, g.run_id, g.call_at"""
MEMBER_COLUMNS = "m.job_id, m.facts, m.placement, m.joined_at, m.event_id, m.problem, m.group_id, m.id"

# Of one key and one room, where a member's group is not simply the oldest.
_MOST_TO_CHOOSE_FROM = 10_000
_FEWEST_TO_JUDGE_BY = 5
_PATIENCE_WITHOUT_HISTORY = timedelta(days=2)


def group_of(row: Record, rule: Rule) -> Group:
    _, group_id, key, slot, state, *rest = row
    return Group(rule, group_id, key, slot, GroupState(**orjson.loads(state)), *rest)


def member_of(row: Record, rule: Rule) -> Member:
    subject, placement = Subject.parse(row["facts"]), parse_placement(row["placement"])
    return Member(
        rule, subject, placement, row["joined_at"], row["event_id"], None, row["problem"], row["id"]
    )


async def load_members(
    connection: Connection, board: Board, rules: Rules, keys: Collection[str], job_id: int | None = None
) -> None:
    """These subjects' memberships, with the groups that are still open."""
    rows = await connection.fetch(
        f"SELECT {MEMBER_COLUMNS} FROM members m WHERE subject = ANY($1) AND ($2::bigint IS NULL OR job_id = $2)",
        keys,
        job_id,
    )
    rows = [row for row in rows if row["job_id"] in rules]
    if group_ids := {row["group_id"] for row in rows} - {None}:
        await load_groups(
            connection, board, rules, "id = ANY($1) AND (status = 'waiting' OR room > 0)", group_ids
        )
    for row in rows:
        member = member_of(row, rules[row["job_id"]])
        member.group = board.groups.get(row["group_id"])
        board.members[member.subject.key][row["job_id"]] = member


async def load_groups(
    connection: Connection, board: Board, rules: Rules, where: str, *values: Any
) -> list[Group]:
    rows = await connection.fetch(f"SELECT {GROUP_COLUMNS} FROM groups g WHERE {where}", *values)
    return [board.put(group_of(row, rules[row["job_id"]])) for row in rows if row["job_id"] in rules]


async def load_open_groups(
    connection: Connection, board: Board, rules: Rules, placed: Iterable[tuple[Rule, Placement]]
) -> None:
    """As many as these members could join, however many more wait under their keys."""
    wanted: Counter[bytes] = Counter()
    for rule, placement in placed:
        if not rule.is_simple and not placement.problem:
            for slot in rule.slots_near(placement):
                # One more, so that a group that loses a member can see that it has a rival.
                wanted[slot] += _MOST_TO_CHOOSE_FROM if rule.when.within or rule.is_open_ended else 2
    if not wanted:
        return
    # The recursion skips through the index from one room to the next, over groups that are all alike.
    # Sorted, slots that share a page of the index come together.
    rows = await connection.fetch(
        f"""WITH RECURSIVE rooms (slot, most, room) AS (
                SELECT slot, most, 0::bigint FROM unnest($1::bytea[], $2::bigint[]) wanted (slot, most)
                UNION ALL SELECT slot, most, next.room FROM rooms r, LATERAL (
                    SELECT room FROM groups WHERE slot = r.slot AND room > r.room ORDER BY room LIMIT 1) next)
            SELECT found.* FROM rooms r, LATERAL (
                SELECT {GROUP_COLUMNS} FROM groups g WHERE slot = r.slot AND room = r.room ORDER BY id LIMIT r.most
            ) found WHERE r.room > 0""",
        *columns(sorted(wanted.items())),
    )
    for row in rows:
        board.put(group_of(row, rules[row["job_id"]]))


async def members_of(connection: Connection, groups: Collection[Group]) -> dict[Group, list[Member]]:
    """In the order in which they joined."""
    by_id = {group.id: group for group in groups}
    members: dict[Group, list[Member]] = {group: [] for group in groups}
    if groups:
        for row in await connection.fetch(
            f"SELECT {MEMBER_COLUMNS} FROM members m WHERE group_id = ANY($1) ORDER BY id", list(by_id)
        ):
            group = by_id[row["group_id"]]
            members[group].append(member_of(row, group.rule))
    return members


async def usual_patience(connection: Connection, job_id: int) -> timedelta:
    """Three times what nine in ten of the job's last groups took."""
    row = await connection.fetchrow(
        """SELECT count(*), percentile_disc(0.9) WITHIN GROUP (ORDER BY changed_at - opened_at) FROM (
               SELECT * FROM groups WHERE job_id = $1 AND status = 'fired' ORDER BY id DESC LIMIT 100) recent""",
        job_id,
    )
    assert row
    return max(LEAST_PATIENCE, 3 * row[1]) if row[0] >= _FEWEST_TO_JUDGE_BY else _PATIENCE_WITHOUT_HISTORY


async def save_members(connection: Connection, board: Board) -> None:
    """New groups get their ids here."""
    if new := [group for group in board.changed_groups if not group.id]:
        ids = await connection.fetch("SELECT nextval('groups_id_seq') FROM generate_series(1, $1)", len(new))
        for group, (group_id,) in zip(new, ids, strict=True):
            group.id = group_id
    if board.dropped_members:
        await connection.execute(
            """DELETE FROM members m USING unnest($1::text[], $2::bigint[]) dropped (subject, job_id)
               WHERE m.subject = dropped.subject AND m.job_id = dropped.job_id""",
            *columns(list(board.dropped_members)),
        )
    rows, held = [], []
    for member in board.changed_members:
        subject, group_id = member.subject, member.group.id if member.group else None
        about = (member.problem, dump_placement(member.placement), subject.dump())
        rows.append((subject.key, member.rule.job_id, group_id, *about, member.event_id, member.joined_at))
        if group_id and subject.removed and subject.file:
            held.append((subject.file["digest"], group_id))
    if rows:
        await connection.execute(
            """INSERT INTO members (subject, job_id, group_id, problem, placement, facts, event_id, joined_at)
               SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::json[], $6::json[],
                                    $7::bigint[], $8::timestamptz[])
               ON CONFLICT (subject, job_id) DO UPDATE
                   SET group_id = excluded.group_id, problem = excluded.problem, placement = excluded.placement,
                       facts = excluded.facts""",
            *columns(rows),
        )
    await hold(connection, "group_id", held)
    board.dropped_members.clear()
    board.changed_members.clear()


async def save_groups(connection: Connection, groups: Iterable[Group], not_before: datetime | None) -> None:
    """`not_before` puts off whatever is due."""

    def put_off(instant: datetime | None) -> datetime | None:
        return max(instant, not_before) if instant and not_before else instant

    rows, empty = [], []
    for group in groups:
        if group.status == "fired" and not group.firings:
            empty.append(group.id)
            continue
        place = (group.id, group.rule.job_id, group.key, group.slot, group.status, group.room)
        times = (group.opened_at, group.changed_at, put_off(group.due_at), put_off(group.call_at))
        rows.append((*place, orjson.dumps(group.state), group.overdue, group.firings, group.run_id, *times))
    if empty:
        await connection.execute("DELETE FROM groups WHERE id = ANY($1)", empty)
    if rows:
        await connection.execute(
            """INSERT INTO groups AS g (id, job_id, key, slot, status, room, state, overdue, firings, run_id,
                                        opened_at, changed_at, due_at, call_at)
               SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::bytea[], $5::text[], $6::bigint[],
                                    $7::json[], $8::bool[], $9::int[], $10::bigint[], $11::timestamptz[],
                                    $12::timestamptz[], $13::timestamptz[], $14::timestamptz[])
               ON CONFLICT (id) DO UPDATE
                   SET (slot, status, room, state, overdue, firings, run_id, opened_at, changed_at, due_at, call_at)
                       = (excluded.slot, excluded.status, excluded.room, excluded.state, excluded.overdue,
                          excluded.firings, excluded.run_id, excluded.opened_at, excluded.changed_at,
                          excluded.due_at, excluded.call_at)""",
            *columns(rows),
        )
