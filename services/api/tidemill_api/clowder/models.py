from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field
from sqlalchemy import RowMapping

from tidemill_api.answers import Answer
from tidemill_common.catalog.names import FolderPath
from tidemill_common.validation import Document

Parameters = Literal["text", "object"]


class ExtractorChange(Document):
    enabled: bool | None = Field(default=None, description="Its `process` fires, and every user may use it.")
    folder: FolderPath | None = Field(default=None, description="`process` fires only in and below it.")
    parameters: Parameters | None = Field(default=None, description="How it gets a node's `with`.")


class Extractor(Answer):
    name: str
    version: str
    description: str
    process: dict[str, list[str]]
    queue: str
    instances: int
    """How many of its processes a worker last saw."""
    enabled: bool
    folder: str
    parameters: Parameters
    job_ids: list[str]
    """The jobs that its `process` has become."""
    seen_at: datetime
    """Its last heartbeat."""

    @classmethod
    def of(cls, row: RowMapping, **more: Any) -> Self:
        return cls.model_validate({**row["info"], **row, "enabled": bool(row["enabled_by"])})


class Message(Answer):
    id: str
    task_id: str
    attempt: int
    engine: str
    kind: Literal["waiting", "start", "processing", "skip", "done", "error", "refused"]
    text: str
    created_at: datetime


class Preview(Answer):
    id: str
    kind: Literal["preview", "thumbnail"]
    name: str
    media_type: str
    size: int
    details: dict[str, Any]
    """What its extractor said of it."""
    engine: str
    run_id: str
    created_at: datetime
