"""A scan's events: one for all that it found changed, and one for each of the first changes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from tidemill_common.database.connections import Connection
from tidemill_common.events.writing import Event, add_events
from tidemill_common.scans.histories import History

CHANGES = ("appeared", "vanished", "changed")
COUNTS = (*CHANGES, "flagged")
MAX_EVENTS_OF_A_TYPE = 100


class Changed(NamedTuple):
    name: str
    change: str
    details: dict[str, Any]
    flag: str | None


class ScanEvents:
    def __init__(self, history: History, run_id: int, scan_id: int, *, is_first: bool) -> None:
        self._history = history
        self._run_id = run_id
        self._scan_id = scan_id
        self._is_first = is_first
        self._by_type: defaultdict[str, list[Changed]] = defaultdict(list)

    def note(self, changed: Changed) -> None:
        # All is new to a first scan, though nothing has happened at the source.
        if self._is_first:
            return
        for kind in (changed.change, "flagged") if changed.flag else (changed.change,):
            if len(noted := self._by_type[f"scan.entry_{kind}"]) < MAX_EVENTS_OF_A_TYPE:
                noted.append(changed)

    async def add(self, connection: Connection, counts: Mapping[str, int]) -> None:
        if not any(counts[name] for name in CHANGES):
            return
        history = self._history
        about = {
            "source": {"id": history.source_id, "name": history.name or None},
            "scan": {"id": self._scan_id, "first": self._is_first, **{name: counts[name] for name in COUNTS}},
        }
        events = [
            (kind, about | {"entry": changed._asdict()})
            for kind, noted in self._by_type.items()
            for changed in noted
        ]
        await add_events(
            connection,
            [
                Event(kind, history.owner_id, orjson.dumps(data), run_id=self._run_id)
                for kind, data in (*events, ("scan.changed", about))
            ],
        )
