"""What passes between a source of tables and Tidemill. Rows travel as Arrow."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from tidemill.adapters import Reach

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, slots=True)
class Column:
    """`type` is the source's own name for it."""

    name: str
    type: str
    nullable: bool = True


@dataclass(frozen=True, slots=True)
class Table:
    """key: the columns that tell its rows apart. cursor: a column that changes whenever its row does."""

    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    cursor: str | None = None


@dataclass(frozen=True, slots=True)
class Range:
    """The rows whose `column` is at least `start` and below `end`. None leaves that side open."""

    column: str
    start: Any = None
    end: Any = None


class TableSession(Protocol):
    """A read-only view of the source, at one moment if it can give that. Its methods block.

    A reader is read to its end, or closed, before the session is used again.
    """

    def tables(self) -> list[Table]:
        """Those that the source's settings select."""

    def count(self, table: Table) -> int: ...

    def read(
        self,
        table: Table,
        *,
        columns: Sequence[str] | None = None,
        within: Sequence[Range] = (),
        batch_rows: int = 65_536,
    ) -> "pa.RecordBatchReader":
        """The rows that are in all of the ranges. A column has one type, whichever rows are read."""

    def read_rows(self, table: Table, keys: "pa.Table") -> "pa.Table":
        """The whole rows with these keys. The columns of `keys` are the key's."""


class TableSource(Protocol):
    """What `@adapter` decorates, for a source of tables: each refresh of a table makes a snapshot."""

    def reach(self) -> Reach: ...

    def session(self) -> AbstractContextManager[TableSession]:
        """Called in a thread. Several sessions may be open at once."""
