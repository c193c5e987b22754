"""Reading a whole table on the word of its declared types, which spares a pass to check them."""

from typing import TYPE_CHECKING, Protocol, runtime_checkable

from tidemill import TidemillError
from tidemill.tables import Table

if TYPE_CHECKING:
    import pyarrow as pa


class TooHasty(TidemillError):
    """A value does not fit its declared type, or none could be checked on the way. Use the session's `read`."""


@runtime_checkable
class HastySession(Protocol):
    def read_hastily(self, table: Table, batch_rows: int) -> "pa.RecordBatchReader":
        """What `read` would give, unless this or its reader raises `TooHasty`."""
