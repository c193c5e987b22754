from datetime import datetime
from typing import Any, Literal, Self

from sqlalchemy import RowMapping

from tidemill_api.answers import Answer

ChangeKind = Literal["appeared", "vanished", "changed"]


class Scan(Answer):
    id: str
    source_id: str | None
    """Null for a source that its job writes out."""
    source: str | None
    """The source's name."""
    job_id: str
    run_id: str
    kind: Literal["tables", "files"]
    scanned_at: datetime
    entries: int
    """How many tables or files the source held."""
    rows: int
    bytes: int
    appeared: int
    vanished: int
    changed: int
    flagged: int
    """How many tables have a row count far from its trend."""


class ScanChange(Answer):
    name: str
    change: ChangeKind
    details: dict[str, Any]
    """What appeared or vanished, whole. Otherwise `before` and `after` of each field, and `columns`."""
    flag: str | None
    """Why its row count is far from its trend."""


class ScannedColumn(Answer):
    name: str
    type: str
    """As the source names it."""
    nullable: bool


class ScanEntry(Answer):
    """A table has `columns`, `key` and `rows`. A file has the fields after those, where its source tells."""

    name: str
    source_id: str | None
    source: str | None
    scan_id: str
    """The last in which it appeared or changed."""
    columns: list[ScannedColumn] | None = None
    key: list[str] | None = None
    rows: int | None = None
    size: int | None = None
    type: str | None = None
    """The media type, by its name."""
    modified: datetime | None = None
    version: str | None = None
    """Changes when its content does."""

    @classmethod
    def of(cls, row: RowMapping, **more: Any) -> Self:
        return super().of(row, **row["facts"], **more)
