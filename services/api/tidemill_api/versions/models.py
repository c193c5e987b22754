from datetime import datetime
from typing import Any, Literal, Self

from sqlalchemy import RowMapping

from tidemill_api.answers import Answer

Kind = Literal["added", "removed", "changed"]
Row = dict[str, Any]


class RowCounts(Answer):
    added: int
    removed: int
    changed: int
    """Without a key, a changed row is one removed and one added."""


class TableColumn(Answer):
    name: str
    type: str
    """Arrow's name for it."""


class Retyped(Answer):
    name: str
    before: str
    after: str


class ColumnChanges(Answer):
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    retyped: tuple[Retyped, ...] = ()


class TableChanges(Answer):
    added: list[str]
    removed: list[str]
    changed: list[str]


class VersionTable(Answer):
    name: str
    dataset_id: str
    version_id: str
    rows: int


class Version(Answer):
    id: str
    dataset_id: str
    number: int
    """Counts up from 1 in its dataset."""
    rows: int
    changes: RowCounts
    """From the version that was the newest when it was made."""
    column_changes: ColumnChanges
    table_changes: TableChanges | None
    columns: list[TableColumn]
    key: list[str]
    tables: list[VersionTable] | None
    """Only of a data version, which has no columns or file of its own."""
    file_id: str | None
    size: int | None
    """Of its Parquet file, in bytes."""
    job_id: str
    run_id: str
    created_at: datetime

    @classmethod
    def of(cls, row: RowMapping, **more: Any) -> Self:
        changes = row["changes"]
        return super().of(
            row, column_changes=changes.get("columns", {}), table_changes=changes.get("tables"), **more
        )


class Compared(RowCounts):
    before_id: str | None
    """The version that is compared against. Null if there is none, and all rows are added."""
    after_id: str | None
    """Null for a table that is gone."""
    columns: ColumnChanges = ColumnChanges()


class ComparedTable(Compared):
    name: str


class Comparison(Compared):
    tables: list[ComparedTable] | None = None
    """Only of data versions: each table that differs. The counts above are their sums."""


class GeneratedTable(Answer):
    name: str
    """What a transform's mappings and rules call it."""
    dataset_id: str
    dataset: Literal["created", "left"]
    mapping: Literal["created", "left"]
    unmapped: list[str]
    """The table's columns that its mapping does not copy."""


class Generated(Answer):
    tables: list[GeneratedTable]
    dataset_id: str | None
    """The dataset of the job's data versions, if it has several tables."""
    notes: list[str]
    """What could not be generated, and why."""
