"""What an extractor says of itself, and what that means to Tidemill. Pure."""

import re
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tidemill_common.pipelines.plan import EngineSpec

TIMEOUT_SECONDS = 3600
ATTEMPTS = 3
# The kind of an extractor's result. It takes that too, so that one extractor can follow another.
RESULT_KIND = "data"

_TYPE = re.compile(r"(\*|[a-z0-9][\w.+-]*)(?:/(\*|[\w.+-]+\*?))?", re.ASCII)


def _as_texts(value: object) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


Patterns = Annotated[list[str], BeforeValidator(_as_texts), Field(max_length=500)]
Words = Annotated[str, BeforeValidator(lambda value: "" if value is None else str(value)[:2000])]


class Process(BaseModel):
    file: Patterns = []
    dataset: Patterns = []
    metadata: Patterns = []

    @cached_property
    def media_types(self) -> list[str]:
        found = (_TYPE.fullmatch(pattern.strip().lower().replace("#", "*") or "*") for pattern in self.file)
        return sorted({f"{match[1]}/{match[2] or '*'}" for match in found if match})

    @property
    def takes_only_files(self) -> bool:
        return bool(self.media_types) and not self.dataset and not self.metadata

    def rules(self) -> dict[str, dict[str, Any]]:
        """A job's `when` for each thing that it asks for, by a name for that."""
        rules: dict[str, dict[str, Any]] = {}
        if self.media_types:
            rules["file"] = {"event": "file.added", "type": self.media_types}
        for verb in ("added", "removed"):
            if _asks_for(self.dataset, "file", verb) or _asks_for(self.dataset, "files", verb):
                rules[f"dataset file.{verb}"] = {"event": f"file.{verb}"}
            for on in ("file", "dataset"):
                if _asks_for(self.metadata, verb, on):
                    rules[f"metadata {verb}.{on}"] = {"event": f"metadata.{verb}", "on": on}
        if "dataset file.added" in rules:
            # Its runs take the new file too.
            rules.pop("file", None)
        return rules


def _asks_for(patterns: list[str], *wanted: str) -> bool:
    halves = ([*re.split(r"[./]", pattern.strip() or "*"), "*"][:2] for pattern in patterns)
    return any(
        all(half in ("*", "#", word) for half, word in zip(pair, wanted, strict=True)) for pair in halves
    )


class Declaration(BaseModel):
    """The parts of `extractor_info.json` that count here."""

    model_config = ConfigDict(hide_input_in_errors=True)

    name: str
    version: Words = ""
    description: Words = ""
    process: Annotated[Process, BeforeValidator(lambda process: process or {})] = Process()
    # From its heartbeat: pyclowder 3.0.8 or later, which reads v2's lists of files as pages.
    reads_pages: bool = True

    def as_engine(self, name: str) -> EngineSpec:
        return EngineSpec(
            name=name,
            kind="cognition",
            takes=(*self.process.media_types, RESULT_KIND) if self.process.takes_only_files else ("*",),
            gives=RESULT_KIND,
            per_chunk=False,
            version=self.version,
            timeout=TIMEOUT_SECONDS,
            attempts=ATTEMPTS,
            description=self.description.strip().split("\n")[0],
            options_schema=None,
        )
