"""The groups and members that one transaction has before it, and what sightings and time do to them. Pure."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import count
from operator import attrgetter
from typing import Literal, NamedTuple

from asyncpg import Record

from tidemill_common.rules.groups import Group, Member
from tidemill_common.rules.rule import Placement, Rule
from tidemill_common.rules.subjects import Gone, Sighting

LOOP = "It came of this job's own output, so taking it would make the job trigger itself."
_SENIORITY = attrgetter("seniority")


class Firing(NamedTuple):
    group: Group
    at: datetime
    event: Record | None
    # Tells the group's firings apart.
    version: str
    # What a Python rule has chosen: each member with its need, the pipelines, and the results' name.
    members: list[tuple[str | None, Member]] | None = None
    pipelines: list[str] | None = None
    name: str | None = None


class Notice(NamedTuple):
    type: Literal["group.expired", "group.overdue"]
    group: Group


class Board:
    def __init__(self, *, applying: bool = False) -> None:
        # The rule is being applied to what is there: it fires even while it rests, and no time passes.
        self.applying = applying
        self.groups: dict[int, Group] = {}
        # By subject and job.
        self.members: defaultdict[str, dict[int, Member]] = defaultdict(dict)
        # By slot and room, oldest first. Members fill the older of two groups first, so that is also fullest first.
        self._open: defaultdict[bytes, dict[int, list[Group]]] = defaultdict(dict)
        self._after_all_ids = count(1 << 63)
        self.changed_groups: dict[Group, None] = {}
        self.changed_members: dict[Member, None] = {}
        self.dropped_members: set[tuple[str, int]] = set()
        self.firings: list[Firing] = []
        self._fired: set[Group] = set()
        self.notices: list[Notice] = []
        self.loops: dict[Rule, Member] = {}
        # The first deadline of a stale group. No later step may be taken until `relearn` has been called.
        self.relearn_by: datetime | None = None

    def put(self, group: Group) -> Group:
        """Lay out a stored group, unless it is there already."""
        if group.id not in self.groups:
            self.groups[group.id], group.seniority = group, group.id
            self._list(group)
        return self.groups[group.id]

    def see(self, rule: Rule, sighting: Sighting, placement: Placement | None) -> None:
        subject, at, event = sighting.subject, sighting.at, sighting.event
        if member := self._open_member(subject.key, rule.job_id, at):
            if not sighting.again:
                return
            if placement and placement.seat == member.placement.seat:
                self._refresh(member, sighting, placement)
                return
            self._leave(member, at)
        elif rule.job_id in self.members[subject.key]:
            return
        elif (
            placement
            and sighting.before
            and (was := rule.place(sighting.before))
            and was.seat == placement.seat
        ):
            return  # It matched before this change too, so it is older than the rule.
        if placement:
            self.join(Member(rule, subject, placement, at, event["id"] if event else None), event)

    def lose(self, gone: Gone) -> None:
        for job_id in list(self.members.get(gone.key, ())):
            if member := self._open_member(gone.key, job_id, gone.at):
                self._leave(member, gone.at)

    def join(self, member: Member, event: Record | None) -> None:
        rule, placement, at = member.rule, member.placement, member.joined_at
        self.members[member.subject.key][rule.job_id] = member
        self.changed_members[member] = None
        member.problem = LOOP if rule.job_id in member.subject.chain else placement.problem
        if member.problem:
            if member.problem is LOOP:
                self.loops[rule] = member
            return
        group = member.group = self._group_for(rule, placement, at) or Group.open(rule, placement, at)
        group.seniority = group.seniority or next(self._after_all_ids)
        self._unlist(group)
        # If it has fired on this board, that run is yet to be made, and will get it whole.
        if group.status == "fired" and group not in self._fired:
            group.status, group.opened_at, group.overdue = "waiting", at, False
        group.opened_at, group.changed_at = min(at, group.opened_at), max(at, group.changed_at)
        group.event = event
        group.count(placement, 1)
        self._recount(group, at)
        if not rule.is_open_ended and group.is_ready and (self.applying or not rule.rests):
            self._fire(group, at)

    def settle(self, group: Group, now: datetime, patience: timedelta | None = None) -> None:
        """Do what is due. `patience` is how long this rule's groups may take, if that has been looked up."""
        self.changed_groups[group] = None
        if not group.is_open or group.state.shape != group.rule.shape:
            return
        if group.rule.when.rule and not group.state.counts:
            # There is nothing to ask about. One that has fired stays, with its progress.
            group.status, group.call_at, group.state.missing = "fired", None, []
            group.state.call.pop("failures", None)
            group.state.call.pop("error", None)
            return
        self._reckon(group)
        if group.status != "waiting" or group.rule.rests or self.applying:
            return
        if group.is_ready and group.quiet_at <= now:
            self._fire(group, now)
        elif not self._meet_deadline(group, now) and not group.overdue and group.overdue_at <= now:
            patience, waited = group.rule.when.overdue_after or patience, now - group.opened_at
            if patience and waited >= patience:
                group.overdue = True
                self.notices.append(Notice("group.overdue", group))
            elif patience:
                # Not straight to the end: what is usual becomes known as other groups fire.
                group.state.patience = min(patience, 4 * waited).total_seconds()

    def fire_if_ready(self, group: Group, now: datetime) -> None:
        """All that exists has been seen, so there is no straggler to wait for."""
        self.settle(group, now)
        if group.status != "waiting" or group.state.shape != group.rule.shape:
            return
        if group.is_ready:
            self._fire(group, now)
        elif group.deadline and group.deadline <= now:
            self._give_up(group, now)

    def relearn(self, gathered: Mapping[Group, list[Member]]) -> None:
        """For each stale group, from all its members."""
        for group, members in gathered.items():
            self._unlist(group)
            group.relearn(member.placement for member in members)
            self._list(group)
        self.relearn_by = None

    def dissolve(self, group: Group) -> None:
        """The caller places its members again."""
        self._unlist(group)
        group.state.counts = {}
        self._end(group, "fired")

    def _open_member(self, key: str, job_id: int, at: datetime) -> Member | None:
        member = self.members[key].get(job_id)
        if member and member.group:
            self._meet_deadline(member.group, at)
        return None if not member or member.is_settled else member

    def _group_for(self, rule: Rule, placement: Placement, at: datetime) -> Group | None:
        if rule.is_simple:
            return None
        within, time = rule.when.within, placement.time
        while True:
            lines = [
                line
                for slot in rule.slots_near(placement)
                for room, line in self._open.get(slot, {}).items()
                if room & placement.fits
            ]
            if within and time is not None:
                near = [(group.distance_to(time), group) for line in lines for group in line]
                distance, group = min(near, key=lambda each: (each[0], each[1].opened_at), default=(0, None))
                # Rounded, since times are floats.
                group = group if round(distance, 5) <= within.total_seconds() else None
            else:
                heads = (line[0] for line in lines) if not rule.is_open_ended else _all(lines)
                group = min(heads, key=_precedence, default=None)
            if not group or not self._meet_deadline(group, at):
                return group

    def _refresh(self, member: Member, sighting: Sighting, placement: Placement) -> None:
        was, subject = member.subject, sighting.subject
        if placement == member.placement and (was.dataset, was.file) == (subject.dataset, subject.file):
            return
        subject.chain = tuple(dict.fromkeys((*was.chain, *subject.chain)))
        has_news = placement.about != member.placement.about
        member.subject, member.placement = subject, placement
        self.changed_members[member] = None
        if member.group and has_news:
            member.group.is_stale, member.group.event = True, sighting.event
            self._note_change(member.group)

    def _leave(self, member: Member, at: datetime) -> None:
        rule, group = member.rule, member.group
        del self.members[member.subject.key][rule.job_id]
        self.changed_members.pop(member, None)
        self.dropped_members.add((member.subject.key, rule.job_id))
        if not group:
            return
        self._unlist(group)
        group.count(member.placement, -1)
        if not group.state.counts and not rule.when.rule:
            self._end(group, "fired")
        elif group.state.shape != rule.shape:
            self.changed_groups[group] = None
        else:
            # By time, a rival of those that stay may lie in any slot.
            has_rival = bool(rule.when.within or self._open.get(group.slot))
            group.state.scattered |= has_rival and not rule.is_open_ended
            self._recount(group, at)

    def _recount(self, group: Group, at: datetime) -> None:
        group.tally()
        self._list(group)
        self._note_change(group)
        if group.rule.when.rule:
            call = group.state.call
            call["changes"] = call.get("changes", 0) + 1
            # The wait after a failed call is not cut short.
            if not call.get("failures"):
                group.call_at = at + (group.rule.when.quiet or timedelta())

    def _note_change(self, group: Group) -> None:
        self.changed_groups[group] = None
        if group.is_stale and (deadline := self._deadline(group)):
            self.relearn_by = min(deadline, self.relearn_by or deadline)

    def _deadline(self, group: Group) -> datetime | None:
        if not group.rule.when.deadline or self.applying or group.rule.rests:
            return None
        return group.deadline if group.status == "waiting" and group.state.shape == group.rule.shape else None

    def _meet_deadline(self, group: Group, now: datetime) -> bool:
        """By the time of the event at hand, so that a rulechecker that is behind decides as one that is not."""
        if not (deadline := self._deadline(group)) or deadline > now:
            return False
        self._give_up(group, deadline)
        return True

    def _give_up(self, group: Group, at: datetime) -> None:
        group.event = None
        self._reckon(group)
        if group.is_ready or group.rule.when.on_deadline == "fire":
            group.state.partial = bool(group.state.missing)
            self._fire(group, at)
        else:
            self._unlist(group)
            self._end(group, "expired")
            self.notices.append(Notice("group.expired", group))

    def _reckon(self, group: Group) -> None:
        if group.is_tallied and not group.new_boxes:
            return
        self._unlist(group)
        group.lay_boxes()
        group.tally()
        self._list(group)

    def _fire(self, group: Group, at: datetime) -> None:
        group.firings += 1
        self.firings.append(Firing(group, at, group.event, str(group.firings)))
        self._fired.add(group)
        group.status = "fired"
        self.changed_groups[group] = None
        if not group.rule.is_open_ended:
            self._unlist(group)
            self._end(group, "fired")

    def _end(self, group: Group, status: Literal["fired", "expired"]) -> None:
        """One that ends as fired without a firing is deleted."""
        group.status, group.room, group.call_at = status, None, None
        self.changed_groups[group] = None

    def _list(self, group: Group) -> None:
        if group.room:
            insort(self._open[group.slot].setdefault(group.room, []), group, key=_SENIORITY)

    def _unlist(self, group: Group) -> None:
        if group.room and (lines := self._open.get(group.slot)) and (line := lines.get(group.room)):
            place = bisect_left(line, group.seniority, key=_SENIORITY)
            if place < len(line) and line[place] is group:
                del line[place]
                if not line:
                    del lines[group.room]


def _all(lines: list[list[Group]]) -> list[Group]:
    return [group for line in lines for group in line]


def _precedence(group: Group) -> tuple[bool, int, int]:
    """The fullest that waits, so that no two groups of a key each hold what the other lacks."""
    if group.status == "fired":
        return True, 0, -group.seniority
    return False, -sum(group.state.counts.values()), group.seniority
