from datetime import datetime
from typing import Any, Literal

from tidemill_api.answers import Answer
from tidemill_api.differences import Difference


class Source(Answer):
    id: str
    name: str
    category: str | None
    owner_id: str
    source: dict[str, Any]
    """Its adapter and settings, with their secrets hidden. Sent back as they are, they keep them."""
    created_at: datetime
    updated_at: datetime


class SourcePreview(Answer):
    action: Literal["create", "update", "unchanged"]
    id: str | None
    """The stored source of this name."""
    name: str
    differences: list[Difference]
