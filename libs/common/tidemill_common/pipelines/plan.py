"""A compiled pipeline: what a pipeline version stores, and what workers follow."""

from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from tidemill.engines import Engine, EngineKind

# The root of every plan: the task that fetches an item. No node may take this name.
INGEST = "ingest"


class EngineSpec(BaseModel, frozen=True):
    """What compiling needs to know of an engine, which may be installed on workers alone."""

    name: str
    kind: EngineKind
    takes: tuple[str, ...]
    gives: str
    per_chunk: bool
    version: str
    timeout: float
    attempts: int
    description: str
    options_schema: dict[str, Any] | None

    @classmethod
    def of(cls, engine: Engine) -> "EngineSpec":
        return cls(
            name=engine.name,
            kind=engine.kind,
            takes=engine.takes,
            gives=engine.gives,
            per_chunk=engine.per_chunk,
            version=engine.version,
            timeout=engine.timeout,
            attempts=engine.attempts,
            description=(engine.function.__doc__ or "").strip().split("\n")[0],
            options_schema=engine.options.model_json_schema() if engine.options else None,
        )


class PlanNode(BaseModel, frozen=True):
    """One node, with every default filled in.

    `after` is never empty: a node that reads the item is after `INGEST` alone. A `per_chunk` node is after
    exactly one node, which is of kind "chunk" or itself `per_chunk`; only such nodes follow a "chunk" node.
    """

    name: str
    engine: str
    kind: EngineKind
    after: tuple[str, ...]
    takes: tuple[str, ...]
    gives: str
    options: dict[str, Any]
    per_chunk: bool = False
    inserted: bool = False
    timeout: float
    attempts: int


class Plan(BaseModel, frozen=True):
    """Nodes in an order where each comes later than all that it is after. No nodes: ingest only."""

    nodes: tuple[PlanNode, ...] = ()

    @cached_property
    def by_name(self) -> dict[str, PlanNode]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def successors(self) -> dict[str, tuple[PlanNode, ...]]:
        return {
            name: tuple(node for node in self.nodes if name in node.after) for name in (INGEST, *self.by_name)
        }

    @cached_property
    def cutters(self) -> dict[str, str]:
        """For each per-chunk node, the node whose chunks it works on."""
        cutters: dict[str, str] = {}
        for node in self.nodes:
            if node.per_chunk:
                cutters[node.name] = cutters.get(node.after[0], node.after[0])
        return cutters


def pipeline_of(node: str) -> str:
    """Where a job has several pipelines, their nodes are named `pipeline.node`."""
    return node.rpartition(".")[0]


def accepts(takes: tuple[str, ...], given: str) -> bool:
    """Whether a media type or a result kind matches one of an engine's `takes`."""
    return any(fnmatchcase(given, pattern) for pattern in takes)
