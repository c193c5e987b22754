"""The parts of a job that say which tables it refreshes, and what it keeps of them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tidemill_common.catalog.names import Name
from tidemill_common.tables.extraction import Extraction
from tidemill_common.tables.mappings import Key
from tidemill_common.tables.reading import Reading
from tidemill_common.validation import Document


class Snapshotting(Document):
    dataset: Name | None = Field(
        default=None, description="The dataset in the job's folder to refresh. Jobs that name one share it."
    )
    keep: int | None = Field(
        default=None, ge=1, description="Delete all but the job's last this many versions."
    )
    key: Key = Field(default=(), description="For files: the columns that tell rows apart.")
    read: Reading | None = Field(default=None, description="For files: what cannot be told from them.")


class Category(Document):
    category: Name


def _selection(sources: object) -> object:
    if isinstance(sources, str):
        return "all" if sources.strip().lower() == "all" else [sources]
    return sources


def _true_is_default(value: object) -> object:
    return {} if value is True else value


def _switch(value: object) -> object:
    return None if value is False else _true_is_default(value)


Selection = Annotated[
    Literal["all"] | Category | Annotated[list[Name], Field(min_length=1, max_length=1000)],
    BeforeValidator(_selection),
]
SnapshotOption = Annotated[Snapshotting | None, BeforeValidator(_switch)]
ExtractOption = Annotated[Extraction | Literal[False] | None, BeforeValidator(_true_is_default)]


class Refreshing(Document):
    """All that a run of a job with snapshots needs besides its sources."""

    snapshot: Snapshotting = Snapshotting()
    extract: Extraction | Literal[False] = Extraction()
    timezone: str = "UTC"

    def dump(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)
