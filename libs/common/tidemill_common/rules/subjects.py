"""What rules look at: a file, a dataset or a metadata record, added or removed."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import orjson
from asyncpg import Record

from tidemill_common.events.writing import Chain

Kind = Literal["file", "dataset", "metadata"]


def subject_key(kind: str, subject_id: int, *, removed: bool = False) -> str:
    return f"removed {kind} {subject_id}" if removed else f"{kind} {subject_id}"


@dataclass(slots=True)
class Subject:
    kind: Kind
    id: int
    removed: bool
    owner_id: int
    folder: str
    # As in events. A record has those that it is on.
    dataset: dict[str, Any] | None
    file: dict[str, Any] | None
    # A record's, or all the metadata that a removed file or dataset had.
    content: dict[str, Any] | None
    chain: Chain
    # A dataset's files' media types.
    types: list[str] = field(default_factory=list)
    # Its dataset's and then its file's, if some rule asks. A member does not keep it.
    context: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return subject_key(self.kind, self.id, removed=self.removed)

    @property
    def name(self) -> str:
        named = self.file or self.dataset
        return str(named["name"]) if named else self.folder

    @property
    def on(self) -> str:
        return "file" if self.file else "dataset" if self.dataset else "folder"

    @property
    def metadata(self) -> dict[str, Any]:
        return self.context | self.content if self.content else self.context

    def dump(self) -> bytes:
        return orjson.dumps(
            (self.kind, self.id, self.removed, self.owner_id, self.folder)  # noqa: RUF005
            + (self.dataset, self.file, self.content, self.chain, self.types)
        )

    @classmethod
    def parse(cls, stored: bytes) -> "Subject":
        subject = cls(*orjson.loads(stored))
        subject.chain = tuple(subject.chain)
        return subject

    @classmethod
    def of_event(cls, event: Record, data: dict[str, Any]) -> "Subject":
        kind, _, verb = event["type"].partition(".")
        dataset, file = data.get("dataset"), data.get("file")
        return cls(
            kind,
            data["metadata_id"] if kind == "metadata" else data[kind]["id"],
            verb == "removed",
            event["owner_id"],
            dataset["folder"] if dataset else data["folder"]["path"],
            dataset,
            file,
            data.get("metadata"),
            tuple(event["chain"] or ()),
            data.get("types", []),
        )


class Sighting(NamedTuple):
    """A subject comes before the rules."""

    subject: Subject
    at: datetime
    event: Record | None = None
    # It is looked at again, since its place or its metadata has changed.
    again: bool = False
    before: Subject | None = None


class Gone(NamedTuple):
    """A subject that may be a member has been deleted or replaced."""

    key: str
    at: datetime
