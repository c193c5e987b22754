"""An item's way through a plan: which tasks follow from each one that ends. No I/O."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import orjson

from tidemill_common.pipelines.plan import INGEST, Plan, accepts, pipeline_of

# The index of a task that works on the whole item.
WHOLE = -1

Step = tuple[str, int]


def skipped_nodes(
    plan: Plan, media_types: Iterable[str], pipelines: Collection[str] | None = None
) -> list[str]:
    """The nodes that take none of the item's files, those that follow only such, and other pipelines'."""
    given = set(media_types)
    skipped: list[str] = []
    for node in plan.nodes:
        if pipelines is not None and pipeline_of(node.name) not in pipelines:
            skipped.append(node.name)
        elif node.after == (INGEST,):
            if not any(accepts(node.takes, media_type) for media_type in given):
                skipped.append(node.name)
        elif all(before in skipped for before in node.after):
            skipped.append(node.name)
    return skipped


@dataclass(slots=True)
class Progress:
    """Each method takes something that has happened exactly once, and returns the tasks to create."""

    # Tasks that exist and have not ended. At zero, so has the item.
    open: int = 0
    skipped: list[str] = field(default_factory=list)
    # Ended nodes that a join waits for. A plain chain records nothing, and so costs no write.
    ended: list[str] = field(default_factory=list)
    # Chunks so far: cut by a chunk node, or finished by a per-chunk node.
    chunks: dict[str, int] = field(default_factory=dict)
    # Chunk nodes whose count is final.
    sealed: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, stored: bytes | None) -> "Progress":
        return cls(**orjson.loads(stored)) if stored else cls()

    def begin(self, plan: Plan, skipped: list[str]) -> list[Step]:
        """The item's files are stored. Nothing else of it is open."""
        self.skipped = skipped
        steps = [(node.name, WHOLE) for node in plan.successors[INGEST] if node.name not in self.skipped]
        self.open = len(steps)
        return steps

    def cut(self, plan: Plan, node: str, index: int) -> list[Step]:
        # Unlike the rest, this may be heard twice: a retried chunker cuts again from its first chunk.
        if index != self.chunks.get(node, 0):
            return []
        self.chunks[node] = index + 1
        steps = [(after.name, index) for after in plan.successors[node]]
        self.open += len(steps)
        return steps

    def finish(self, plan: Plan, node: str, index: int) -> list[Step]:
        steps: list[Step] = []
        if index != WHOLE:
            self.chunks[node] = self.chunks.get(node, 0) + 1
            steps += [(after.name, index) for after in plan.successors[node] if after.per_chunk]
            steps += self._end_if_all_chunks_done(plan, node)
        elif plan.by_name[node].kind == "chunk":
            self.sealed.append(node)
            for worker in plan.nodes:
                if worker.per_chunk and plan.cutters[worker.name] == node:
                    steps += self._end_if_all_chunks_done(plan, worker.name)
        else:
            steps += self._end(plan, node)
        self.open += len(steps) - 1
        return steps

    def fail(self) -> None:
        self.open -= 1

    def _end_if_all_chunks_done(self, plan: Plan, node: str) -> list[Step]:
        cutter = plan.cutters[node]
        if cutter in self.sealed and self.chunks.get(node, 0) == self.chunks.get(cutter, 0):
            return self._end(plan, node)
        return []

    def _end(self, plan: Plan, node: str) -> list[Step]:
        successors = [after for after in plan.successors[node] if not after.per_chunk]
        if any(len(after.after) > 1 for after in successors):
            self.ended.append(node)
        return [
            (after.name, WHOLE)
            for after in successors
            if all(before == node or before in self.ended or before in self.skipped for before in after.after)
        ]
