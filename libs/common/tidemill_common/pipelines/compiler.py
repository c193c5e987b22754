"""Turns a pipeline into a `Plan`, or says what is wrong with it. Pure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from tidemill import Engine
from tidemill_common.durations import format_duration
from tidemill_common.errors import Invalid, Mistake
from tidemill_common.pipelines.plan import INGEST, EngineSpec, Plan, PlanNode, accepts
from tidemill_common.pipelines.spec import NodeSpec, PipelineSpec
from tidemill_common.validation import MAX_MISTAKES, Place, as_declared, dump, shown, suggest, validate

CHUNK = "chunk"
DEFAULT_CHUNK_LENGTH = timedelta(minutes=15)

AnyEngine = Engine | EngineSpec


def compile_pipeline(
    pipeline: PipelineSpec | None,
    engines: Mapping[str, AnyEngine],
    chunk_length: timedelta = DEFAULT_CHUNK_LENGTH,
) -> Plan:
    """An `EngineSpec` stands for an engine that only workers have; its options pass unchecked.

    The paths of the mistakes are those in a job.
    """
    nodes = {
        name: node.model_copy(update={"engine": as_declared(node.engine, engines)})
        for name, node in (pipeline.nodes if pipeline else {}).items()
    }
    return _Compiler(nodes, engines, format_duration(chunk_length)).plan()


def compile_pipelines(
    pipelines: Mapping[str, PipelineSpec], engines: Mapping[str, AnyEngine], chunk_length: timedelta
) -> Plan:
    """One plan, in which each pipeline's nodes are named `pipeline.node`."""
    nodes, mistakes = [], []
    for name, pipeline in sorted(pipelines.items()):
        try:
            for node in compile_pipeline(pipeline, engines, chunk_length).nodes:
                after = tuple(each if each == INGEST else f"{name}.{each}" for each in node.after)
                nodes.append(node.model_copy(update={"name": f"{name}.{node.name}", "after": after}))
        except Invalid as error:
            for mistake in error.mistakes:
                is_inside = mistake.path[0] == "pipeline"
                mistakes.append(
                    replace(mistake, path=("pipelines", name, *mistake.path[1:])) if is_inside else mistake
                )
    if mistakes:
        raise Invalid(*mistakes[:MAX_MISTAKES])
    return Plan(nodes=tuple(nodes))


def _mistake(node: str, below: Place, message: str) -> Mistake:
    return Mistake(("pipeline", "nodes", node, *below), message)


@dataclass
class _Compiler:
    nodes: Mapping[str, NodeSpec]
    engines: Mapping[str, AnyEngine]
    chunk_length: str
    mistakes: list[Mistake] = field(default_factory=list)
    planned: dict[str, PlanNode] = field(default_factory=dict)

    def plan(self) -> Plan:
        self.mistakes += islice(self._unknown_names(), MAX_MISTAKES)
        order = self._order()
        # A misspelt name or a cycle leaves dead ends behind it, which are not faults of their own.
        is_sound = not self.mistakes
        for name in order:
            if len(self.mistakes) < MAX_MISTAKES and (engine := self.engines.get(self.nodes[name].engine)):
                self._add(name, engine)
        if is_sound:
            self.mistakes += self._dead_ends()
        if self.mistakes:
            raise Invalid(*list(dict.fromkeys(self.mistakes))[:MAX_MISTAKES])
        return Plan(nodes=tuple(self.planned.values()))

    def _unknown_names(self) -> Iterator[Mistake]:
        for name, node in self.nodes.items():
            if node.engine not in self.engines:
                fix = suggest(node.engine, sorted(self.engines))
                yield _mistake(
                    name,
                    ("engine",),
                    f"Unknown engine {shown(node.engine)}. {fix} Your own need TIDEMILL_PLUGINS.",
                )
            seen = set()
            for index, earlier in enumerate(node.after):
                if earlier in seen:
                    yield _mistake(name, ("after", index), f"{shown(earlier)} is listed twice. Remove one.")
                elif earlier not in self.nodes:
                    others = [other for other in self.nodes if other != name]
                    fix = "To read the ingested item, leave out `after`."
                    fix = suggest(earlier, others) if others and earlier != INGEST else fix
                    yield _mistake(name, ("after", index), f"No node is named {shown(earlier)}. {fix}")
                seen.add(earlier)

    def _order(self) -> list[str]:
        """Each node after those that it reads, and by name otherwise, since JSONB keeps no order of keys."""
        graph = {name: sorted(self.nodes.keys() & set(self.nodes[name].after)) for name in sorted(self.nodes)}
        sorter = TopologicalSorter(graph)
        try:
            sorter.prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            loop = " after ".join(cycle if len(cycle) <= 10 else [*cycle[:5], "...", *cycle[-2:]])
            message = f"These nodes wait for each other: {loop}. Remove one of those links."
            self.mistakes.append(_mistake(cycle[0], ("after",), message))
        order: list[str] = []
        while ready := sorted(sorter.get_ready()):
            order += ready
            sorter.done(*ready)
        return order

    def _add(self, name: str, engine: AnyEngine) -> None:
        node = self.nodes[name]
        after = node.after or (self._item_for(name, engine),)
        before = [self.planned[earlier] for earlier in after if earlier in self.planned]
        self.mistakes += self._bad_links(name, engine)
        per_chunk = len(before) == 1 and (
            before[0].kind == "chunk"
            or (before[0].per_chunk and engine.per_chunk and engine.kind == "cognition")
        )
        options = self._options(engine, node.options, ("pipeline", "nodes", name, "with"))
        tuned = {"timeout": node.timeout and node.timeout.total_seconds(), "attempts": node.attempts}
        settings = {key: value for key, value in tuned.items() if value}
        self._plan(name, engine, after=after, options=options, per_chunk=per_chunk, **settings)

    def _plan(self, name: str, engine: AnyEngine, **settings: Any) -> None:
        of_engine = {key: getattr(engine, key) for key in ("kind", "takes", "gives", "timeout", "attempts")}
        self.planned[name] = PlanNode(name=name, engine=engine.name, **of_engine | settings)

    def _item_for(self, name: str, engine: AnyEngine) -> str:
        """The node that hands the item to one with no `after`: the ingest task, or the shared chunk node."""
        takes_media = any(pattern.startswith(("audio/", "video/")) for pattern in engine.takes)
        if not (engine.per_chunk and engine.kind == "cognition" and takes_media):
            return INGEST
        if not (chunker := self.engines.get(CHUNK)):
            message = f"{engine.name} works on chunks, but no engine is named {CHUNK!r}. Add one as a plugin."
            self.mistakes.append(_mistake(name, ("engine",), message))
            return INGEST
        if not _may_take(engine, chunker.gives):
            return INGEST  # The chunks would be of no use to it, as sound alone is to a video engine.
        # No user's node begins with an underscore.
        shared = f"_{CHUNK}" if any(taken.casefold() == CHUNK for taken in self.nodes) else CHUNK
        if shared not in self.planned:
            self._plan(
                shared, chunker, after=(INGEST,), options=self._options(chunker, {}, ()), inserted=True
            )
        return shared

    def _options(self, engine: AnyEngine, written: dict[str, Any], at: Place) -> dict[str, Any]:
        inherits_length = engine.name == CHUNK and "length" not in written
        options = written | {"length": self.chunk_length} if inherits_length else written
        if not isinstance(engine, Engine) or not engine.options:
            return options
        try:
            return dump(validate(engine.options, options, at))
        except Invalid as error:
            for mistake in error.mistakes:
                is_the_jobs = inherits_length and mistake.path == (*at, "length")
                self.mistakes.append(Mistake(("chunk_length",), mistake.message) if is_the_jobs else mistake)
            return options

    def _bad_links(self, name: str, engine: AnyEngine) -> Iterator[Mistake]:
        after = self.nodes[name].after
        if not after and engine.kind == "output-writer":
            yield _mistake(
                name, ("after",), "An output writer needs `after`: the nodes whose results it stores."
            )
        elif not after and not any("/" in pattern or not pattern.strip("*") for pattern in engine.takes):
            takes = " or ".join(engine.takes)
            message = f"{engine.name} takes {takes}, which only a node gives. {self._givers(name, engine)}"
            yield _mistake(name, ("after",), message)
        for index, earlier in enumerate(after):
            if earlier in self.nodes and (problem := self._link_problem(name, engine, earlier)):
                yield _mistake(name, ("after", index), problem)

    def _link_problem(self, name: str, engine: AnyEngine, earlier: str) -> str | None:
        if not (before := self.engines.get(self.nodes[earlier].engine)):
            return None
        if before.kind == "output-writer":
            return f"{earlier!r} is an output writer, which gives nothing. Name the nodes before it instead."
        if before.kind == "chunk":
            if engine.kind == "output-writer":
                return f"{earlier!r} gives chunks, which are not stored. Name a node that works on them."
            if engine.kind == "chunk":
                return f"{earlier!r} gives chunks, which cannot be cut again. Remove one of the two nodes."
            if len(set(self.nodes[name].after)) > 1:
                return f"This node runs on each chunk of {earlier!r}, so list nothing else. Join them later."
        if not _may_take(engine, before.gives):
            takes = " or ".join(engine.takes)
            mismatch = f"{engine.name} takes {takes}, but {earlier!r} gives {before.gives}."
            return f"{mismatch} {self._givers(name, engine)}"
        return None

    def _givers(self, name: str, engine: AnyEngine) -> str:
        """The fix for a node that is not given what it takes."""
        useful = sorted(
            other.name
            for other in self.engines.values()
            if other.kind != "output-writer" and _may_take(engine, other.gives)
        )
        nodes = [repr(other) for other, node in self.nodes.items() if node.engine in useful and other != name]
        if nodes:
            return f"Put it `after` {' or '.join(nodes[:5])}."
        if any("/" in pattern for pattern in engine.takes):
            return "To read the ingested item, leave out `after`."
        makers = [other for other in useful if other != engine.name]
        return f"Put it `after` a node of {' or '.join(makers[:5]) or 'an engine that gives that'}."

    def _dead_ends(self) -> Iterator[Mistake]:
        """Whatever reaches no writer leads to one of these."""
        followed = {earlier for node in self.nodes.values() for earlier in node.after}
        writer = next((name for name, node in self.planned.items() if node.kind == "output-writer"), None)
        if writer and not self.nodes[writer].after:
            return  # Mending that mends these.
        for name, node in self.planned.items():
            if name in followed or node.inserted or node.kind == "output-writer":
                continue
            if node.kind == "chunk":
                yield _mistake(name, (), "Nothing reads its chunks. Put a node `after` it, or remove it.")
                continue
            fix = f"Add a node such as save: {{engine: output-writer, after: [{name}]}}."
            fix = f"Add it to the `after` of {writer!r}, or remove it." if writer else fix
            yield _mistake(name, (), f"Its result reaches no output writer, so it would be lost. {fix}")


def _may_take(engine: AnyEngine, gives: str) -> bool:
    # What an engine gives may be a glob too.
    return accepts(engine.takes, gives) or any(fnmatchcase(pattern, gives) for pattern in engine.takes)
