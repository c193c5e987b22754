"""`@adapter`, and what passes between a source and Tidemill."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tidemill.files import File

if TYPE_CHECKING:
    from aiohttp import ClientSession
    from pydantic import BaseModel

    from tidemill.streams import LiveSource
    from tidemill.tables import TableSource


@dataclass(slots=True)
class Entry:
    """One thing that a source lists. A job takes each (key, version) once.

    key: its identity, of any length; only a hash is stored. One key is one dataset.
    name: the dataset's name.
    locator: JSON that `fetch` needs to get it. It is stored encrypted.
    version: changes when the content does. Empty if the source cannot tell.
    aliases: more identities. An entry is a seen one if its key or any alias was seen as a key or alias.
    date: zone-aware, for the job's `since`. Undated entries are always taken.
    size: in bytes, and only if certain. Small items go through the pipeline many at a time.
    name_is_path: exports keep the name's slashes as folders.
    settled: false while it is still being written. It is then left to a later run.
    media_type: for scans, where the name is not a file's and so does not tell it.
    """

    key: str
    name: str
    locator: Any
    version: str = ""
    aliases: tuple[str, ...] = ()
    date: datetime | None = None
    size: int | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    name_is_path: bool = False
    settled: bool = True
    media_type: str = ""


@dataclass(frozen=True, slots=True)
class Reach:
    """What a source's settings name: web addresses, local paths, other servers, and datasets by path."""

    urls: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()


class SourceContext(Protocol):
    """An adapter's only way out: its members refuse what the job may not reach, with `SetupError`."""

    @property
    def http(self) -> "ClientSession": ...

    def check_path(self, path: str | Path) -> Path:
        """The path with its symlinks resolved, if the job may read it."""

    def address_of(self, host: str) -> str:
        """An address of the host that the job may reach. Connect to it, not to the name. It blocks."""

    def scratch(self) -> Path:
        """A folder for what a listing keeps for a fetch. It goes when the source is closed."""

    def snapshot_of(self, dataset: str) -> Path:
        """The newest version of a dataset that `reach` names, as a Parquet file."""


class Source(Protocol):
    """What `@adapter` decorates: a class made from the checked settings and a `SourceContext`."""

    def reach(self) -> Reach: ...

    def entries(self, state: dict[str, Any], *, refresh: bool) -> AsyncIterator[Entry]:
        """List what is there, seen or not, in the order to take it.

        `state` is JSON that the job keeps from one listing to the next; change it in place. Unless `refresh`
        is set, a source that can tell that nothing has changed may list nothing.
        """

    async def fetch(self, locator: Any, scratch: Callable[[], Path]) -> list[File]:
        """Get the entry's files. `scratch()` is a folder for those too large to hold as bytes."""


@dataclass(frozen=True)
class Adapter:
    name: str
    settings: "type[BaseModel]"
    open: "Callable[[Any, SourceContext], Source | LiveSource | TableSource]"

    @property
    def is_live(self) -> bool:
        return hasattr(self.open, "record")

    @property
    def gives_tables(self) -> bool:
        return hasattr(self.open, "session")


def adapter(
    name: str, *, settings: "type[BaseModel]"
) -> "Callable[[Callable[[Any, SourceContext], Source | LiveSource | TableSource]], Adapter]":
    """Declare an adapter. `settings` checks a job's `source`, less its `adapter` key."""
    return lambda source: Adapter(name, settings, source)
