"""A table as one step of a transform left it, and where its records came from."""

from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidemill_common.tables.mappings import Mapping
from tidemill_common.tables.parquet import count_rows, read_origin, rows_at
from tidemill_common.validation import shown


class Origin:
    """A table that the transform was given. Its records are numbered from 1, in the snapshot's order."""

    def __init__(self, table: str, path: Path, mapping: Mapping | None) -> None:
        self.table = table
        self.mapping = mapping
        self.rows = count_rows(path)
        footer = read_origin(path) or {}
        self._lines: list[list[int]] = footer.get("lines") or []
        self._source: dict[str, Any] = {name: footer[name] for name in ("file", "table") if name in footer}

    def source_of(self, record: int) -> dict[str, Any]:
        """Its file and line, or its table at the source, as far as the snapshot knows them."""
        if found := bisect_right(self._lines, record - 1, key=lambda start: start[0]):
            row, line = self._lines[found - 1]
            return self._source | {"line": line + record - 1 - row}
        return self._source


@dataclass(frozen=True, eq=False)
class State:
    """rule: the last that wrote it. Until one has, its rows are the origin's records, in their order."""

    table: str
    path: Path
    key: tuple[str, ...]
    origin: Origin | None
    rule: str | None = None

    @property
    def rows(self) -> int:
        return count_rows(self.path)

    def describe(self, place: int) -> str:
        """The row at this place, for an error."""
        [row] = rows_at(self.path, [place])
        details = [f"{name} = {shown(row[name])}" for name in self.key]
        if self.rule or not self.origin:
            named = f"row {place + 1} of {self.table} as rule {self.rule!r} left it"
        else:
            named = f"record {place + 1} of {self.table}"
            source = self.origin.source_of(place + 1)
            if "line" in source:
                details.insert(0, f"{source.get('file')}, line {source['line']}")
        return f"{named} ({'; '.join(details)})" if details else named
