"""One group: what it has, what it lacks, and what is due to happen to it. Pure."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, Literal

import orjson
from asyncpg import Record

from tidemill_common.rules.needs import Assignment
from tidemill_common.rules.rule import Placement, Rule
from tidemill_common.rules.spec import Need
from tidemill_common.rules.subjects import Subject

# No group is flagged sooner, unless its rule says so.
LEAST_PATIENCE = timedelta(minutes=10)

Status = Literal["waiting", "fired", "expired"]


@dataclass(slots=True)
class GroupState:
    shape: str
    parts: list[str]
    # How many members it has of each `fits`, written as text.
    counts: dict[str, int] = field(default_factory=dict)
    # By need: `has` and `wants`, and where they apply `expected`, `area`, `uncovered` and `covered`.
    needs: dict[str, dict[str, Any]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    earliest: float | None = None
    latest: float | None = None
    # It has fired at its deadline without all that it needs.
    partial: bool = False
    # It has lost a member, and another group of its key may have one to spare.
    scattered: bool = False
    # Seconds after its opening at which to ask again whether it is overdue.
    patience: float = LEAST_PATIENCE.total_seconds()
    # For a Python rule: see `calls.py`.
    call: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Group:
    rule: Rule
    # 0 until it is stored.
    id: int
    key: str
    slot: bytes
    state: GroupState
    opened_at: datetime
    changed_at: datetime
    status: Status = "waiting"
    room: int | None = None
    overdue: bool = False
    firings: int = 0
    run_id: int | None = None
    call_at: datetime | None = None
    # Its id, or for a new one a number in the order of the ids to come.
    seniority: int = 0
    # The event that last changed it, in this transaction.
    event: Record | None = None
    # A member has left or changed, so what was worked out from the members must be worked out again.
    is_stale: bool = False
    # Since it was read, and so by the rule as it is now.
    is_tallied: bool = False
    new_boxes: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def open(cls, rule: Rule, placement: Placement, at: datetime) -> "Group":
        slot = rule.slot(placement.parts, placement.time)
        return cls(rule, 0, placement.label, slot, GroupState(rule.shape, placement.parts), at, at)

    @property
    def is_open(self) -> bool:
        """Whether its members can still come, go and change."""
        return self.status == "waiting" or self.room is not None

    @property
    def must_regroup(self) -> bool:
        return self.state.scattered or self.state.shape != self.rule.shape

    @property
    def is_ready(self) -> bool:
        return not (self.rule.when.rule or self.state.shape != self.rule.shape) and (
            not self.state.missing or self.state.partial
        )

    @property
    def deadline(self) -> datetime | None:
        return self.opened_at + self.rule.when.deadline if self.rule.when.deadline else None

    @property
    def quiet_at(self) -> datetime:
        return self.changed_at + self.rule.quiet if self.rule.is_open_ended else self.changed_at

    @property
    def overdue_at(self) -> datetime:
        return self.opened_at + (self.rule.when.overdue_after or timedelta(seconds=self.state.patience))

    @property
    def due_at(self) -> datetime | None:
        if self.status != "waiting":
            return None
        if self.must_regroup:
            return self.changed_at
        if self.rule.rests:
            return None
        times = [
            self.deadline,
            self.quiet_at if self.is_ready else None,
            None if self.overdue else self.overdue_at,
        ]
        return min(filter(None, times), default=None)

    def describe(self) -> dict[str, Any]:
        """For its events."""
        group = {"id": self.id, "key": self.key, "missing": self.state.missing}
        return {"job": {"id": self.rule.job_id, "name": self.rule.job_name}, "group": group}

    def distance_to(self, time: float) -> float:
        assert self.state.earliest is not None
        assert self.state.latest is not None
        return max(time - self.state.earliest, self.state.latest - time)

    def count(self, placement: Placement, change: int) -> None:
        counts, fits = self.state.counts, str(placement.fits)
        counts[fits] = counts.get(fits, 0) + change
        if not counts[fits]:
            del counts[fits]
        if change > 0:
            self._learn(placement)
        else:
            self.is_stale |= bool(placement.about or self.rule.when.within)

    def relearn(self, placements: Iterable[Placement]) -> None:
        self.state.needs, self.state.earliest, self.state.latest, self.new_boxes = {}, None, None, {}
        for placement in placements:
            self._learn(placement)
        self.is_stale = self.is_tallied = False

    def _learn(self, placement: Placement) -> None:
        state = self.state
        if self.rule.when.within and (time := placement.time) is not None:
            state.earliest = time if state.earliest is None else min(time, state.earliest)
            state.latest = time if state.latest is None else max(time, state.latest)
            self.slot = self.rule.slot(state.parts, state.earliest)
        for name, about in placement.about.items():
            known = state.needs.setdefault(name, {})
            if "area" in about and about["area"] != known.get("area") and len(known) > 0:
                self.is_stale = True  # The earlier boxes were laid on another area, or on none.
            known |= {fact: value for fact, value in about.items() if fact != "box"}
            if "box" in about:
                self.new_boxes.setdefault(name, []).append(about["box"])

    def lay_boxes(self) -> None:
        """Once for all that have come, since it costs more than counting them."""
        for name, boxes in self.new_boxes.items():
            from tidemill_common.rules.coverage import cover

            covers, known = self.rule.needs[name].covers, self.state.needs[name]
            assert covers
            if area := known.get("area") if isinstance(covers.area, str) else covers.area:
                known["uncovered"], known["covered"] = cover(area, known.get("uncovered"), boxes)
        self.new_boxes = {}

    def tally(self) -> None:
        """Work out what it has, what it lacks and what it has room for."""
        rule, state, self.is_tallied = self.rule, self.state, True
        if rule.when.rule:
            self.room = 1
            return
        state.missing, state.needs = [], {name: state.needs.get(name, {}) for name in rule.needs}
        wanted = tuple(map(_wanted, rule.needs.values(), state.needs.values()))
        assignment = _assigned(tuple(state.counts.items()), wanted)
        has, room = list(assignment.filled), assignment.room
        if rule.is_open_ended:
            endless = rule.open_ended_needs
            room |= endless
            for fits, count in state.counts.items():
                if left := count - sum(given[int(fits)] for given in assignment.given):
                    has[_first(int(fits) & endless)] += left
        for (name, need), count, wants in zip(rule.needs.items(), has, wanted, strict=True):
            known = state.needs[name]
            known["has"], known["wants"] = count, wants
            unknown = isinstance(need.expected, str) and "expected" not in known
            if count < wants or unknown or (need.covers and known.get("covered", 0) < need.covers.share):
                state.missing.append(name)
        self.room = room or None

    def needs_of(self, members: Sequence[int]) -> list[int]:
        """For each member's `fits`, the place of the need that it fills."""
        wanted = tuple(self.state.needs[name]["wants"] for name in self.rule.needs)
        places = [dict(given) for given in _assigned(tuple(self.state.counts.items()), wanted).given]
        endless, needs = self.rule.open_ended_needs, []
        for fits in members:
            need = next((need for need, free in enumerate(places) if free.get(fits, 0) > 0), None)
            need = _first(fits & endless or fits) if need is None else need
            places[need][fits] = places[need].get(fits, 0) - 1
            needs.append(need)
        return needs


@dataclass(slots=True, eq=False)
class Member:
    rule: Rule
    subject: Subject
    placement: Placement
    joined_at: datetime
    event_id: int | None
    group: Group | None = None
    # It could join no group. One that has neither this nor `group` belongs to a group that has ended.
    problem: str | None = None
    # 0 until it is stored.
    id: int = 0

    @property
    def is_settled(self) -> bool:
        return not (self.group.is_open if self.group else self.problem)


def dump_placement(placement: Placement) -> bytes:
    return orjson.dumps(
        (placement.fits, placement.parts, placement.label, placement.time, placement.about, placement.problem)
    )


def parse_placement(stored: bytes) -> Placement:
    return Placement(*orjson.loads(stored))


def _wanted(need: Need, known: dict[str, Any]) -> int:
    if not need.expected:
        return need.count or need.at_least or 1
    expected = need.expected if isinstance(need.expected, int) else known.get("expected", 0)
    # Rounded first, or 7% of 100 would be 8.
    return max(need.at_least or 1, math.ceil(round(expected * (need.share or 1), 6)))


def _first(bits: int) -> int:
    return max(0, (bits & -bits).bit_length() - 1)


@lru_cache(maxsize=4096)
def _assigned(counts: tuple[tuple[str, int], ...], wanted: tuple[int, ...]) -> Assignment:
    return Assignment({int(fits): count for fits, count in counts}, wanted)
