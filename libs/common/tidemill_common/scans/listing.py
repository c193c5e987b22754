"""What a source holds, written to a file as it is read, so that memory does not grow with it."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import orjson

from tidemill import Entry, SetupError
from tidemill.tables import Table
from tidemill_common.catalog.media_types import type_by_name
from tidemill_common.tasks.admission import hash_mark

MAX_ENTRIES = 5_000_000
_BATCH_BYTES = 1 << 20

Kind = Literal["tables", "files"]
# A key, a name, and facts as JSON. A file that is still being written has no facts.
Found = tuple[bytes, str, bytes | None]


class Listing:
    def __init__(self, path: Path, kind: Kind, begun_at: datetime) -> None:
        self.kind = kind
        self.begun_at = begun_at
        self.unsettled = False
        self._path = path
        self._count = 0
        path.write_bytes(b"")

    def add_table(self, table: Table, rows: int) -> None:
        facts = {"columns": table.columns, "key": table.key, "rows": rows}
        self._add([_line(table.name, table.name, facts)])

    def add_files(self, entries: list[Entry]) -> None:
        self.unsettled |= not all(entry.settled for entry in entries)
        self._add([_line(each.key, each.name, _facts(each) if each.settled else None) for each in entries])

    def batches(self) -> Iterator[list[Found]]:
        with self._path.open("rb") as file:
            while lines := file.readlines(_BATCH_BYTES):
                yield [
                    (bytes.fromhex(key), name, facts and orjson.dumps(facts))
                    for key, name, facts in map(orjson.loads, lines)
                ]

    def _add(self, lines: list[bytes]) -> None:
        self._count += len(lines)
        if self._count > MAX_ENTRIES:
            raise SetupError(
                f"A scan takes at most {MAX_ENTRIES:,} {self.kind}. Narrow the source, or split it in several."
            )
        with self._path.open("ab") as file:
            file.writelines(lines)


def _facts(entry: Entry) -> dict[str, Any]:
    return {
        "size": entry.size,
        "type": entry.media_type or type_by_name(entry.name) or None,
        "modified": entry.date,
        # Hashed, since an adapter may put anything in it.
        "version": hash_mark(entry.version)[:6].hex() if entry.version else None,
    }


def _line(key: str, name: str, facts: dict[str, Any] | None) -> bytes:
    storable = name.replace("\0", "\ufffd").encode(errors="backslashreplace").decode()
    row = hash_mark(f"{key}\0{name}").hex(), storable, facts
    return orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z)
