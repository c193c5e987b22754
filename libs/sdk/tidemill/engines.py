"""`@engine`, and what an engine is given."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tidemill.files import File

if TYPE_CHECKING:
    from pydantic import BaseModel

Options = dict[str, Any]
EngineKind = Literal["chunk", "cognition", "output-writer"]


@dataclass(slots=True)
class Input:
    """A file of the item, a chunk, or the result of a node before. A result is named after its node.

    What a rule chose also has its `need`, and its `dataset` as `{id, name, folder}`.
    """

    name: str
    media_type: str
    fetch: Callable[[], Path] = field(repr=False)
    data: Any = None
    metadata: dict[str, Any] = field(default_factory=dict)
    need: str | None = None
    dataset: dict[str, Any] | None = None
    file_id: str | None = None
    _path: Path | None = field(default=None, repr=False)

    @property
    def path(self) -> Path:
        """A local file to read, fetched on first use. For a result, it holds the JSON."""
        if self._path is None:
            self._path = self.fetch()
        return self._path


@dataclass(slots=True)
class Task:
    """One node on one item or chunk. Where a rule fired, `event` is the event that made it."""

    inputs: list[Input]
    options: Options
    make_scratch: Callable[[], Path] = field(repr=False)
    item: str = ""
    node: str = ""
    attempt: int = 1
    event: dict[str, Any] | None = None
    added_files: list[File] = field(default_factory=list, repr=False)
    added_tables: dict[str, Path] = field(default_factory=dict, repr=False)
    added_metadata: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @property
    def scratch(self) -> Path:
        """A folder for this attempt alone, removed when it ends."""
        return self.make_scratch()

    def needed(self, need: str) -> list[Input]:
        """The group's members for one need, in the order of their times or else their names."""
        return [each for each in self.inputs if each.need == need]

    def add_file(self, name: str, content: bytes | Path, media_type: str = "") -> None:
        """Give a file, which an output writer adds to the dataset. Its type defaults to what it looks like."""
        self.added_files.append(File(name, media_type, content))

    def add_table(self, name: str, parquet: Path) -> None:
        """Give a table. An output writer publishes the node's tables together, as a data version."""
        self.added_tables[name] = parquet

    def add_metadata(self, content: dict[str, Any]) -> None:
        """Give a metadata record, which an output writer adds to the dataset."""
        self.added_metadata.append(content)


@dataclass(frozen=True, slots=True)
class Chunk:
    """A piece that a generator engine yields: a file or data, at seconds on the item's timeline."""

    start: float = 0.0
    end: float = 0.0
    file: File | None = None
    data: Any = None


@dataclass(frozen=True, slots=True)
class Model:
    """What made a result. Cached results are reused only while `digest` stays the same."""

    name: str
    digest: str


@dataclass(frozen=True)
class Engine:
    name: str
    function: Callable[[Task], Any]
    takes: tuple[str, ...]
    gives: str
    kind: EngineKind
    options: "type[BaseModel] | None"
    version: str
    per_chunk: bool
    cache: bool
    uses_metadata: bool
    concurrency: int | None
    timeout: float
    attempts: int
    prepare: Callable[[Options], Model] | None
    missing_packages: Callable[[Options], list[str]] | None
    path_options: Callable[[Options], list[str]] | None

    def __call__(self, task: Task) -> Any:
        return self.function(task)

    @property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.function) or inspect.isasyncgenfunction(self.function)


def engine(
    name: str,
    *,
    takes: str | Sequence[str] = "*",
    gives: str = "data",
    options: "type[BaseModel] | None" = None,
    version: str = "1",
    per_chunk: bool = False,
    cache: bool = False,
    uses_metadata: bool = True,
    concurrency: int | None = None,
    timeout: float = 3600,
    attempts: int = 3,
    prepare: Callable[[Options], Model] | None = None,
    missing_packages: Callable[[Options], list[str]] | None = None,
    path_options: Callable[[Options], list[str]] | None = None,
    kind: EngineKind = "cognition",
) -> Callable[[Callable[[Task], Any]], Engine]:
    """Declare an engine. `def` runs in a warm child process, `async def` in the worker's loop.

    A returned dict is the node's result. A generator cuts the item instead: it yields `Chunk`s, the same
    ones in the same order on every attempt.

    takes: media type globs, result kinds, or "*" for anything.
    gives: the result's kind; for a generator, its chunks' media type or kind.
    options: a pydantic model that checks the node's `with` when the job is saved, and fills in defaults.
    version: change it when the same input would give another result.
    per_chunk: work on each chunk, with times relative to it. The results are merged for the next node.
    cache: reuse the result for equal inputs, options, version and model. Not for engines with side effects.
    uses_metadata: if false, inputs come without metadata, and so the cache ignores it.
    concurrency: tasks at once in one worker. Default: one per core for `def`, 64 for `async def`.
    timeout: seconds for one attempt.
    prepare: loads the model for these options, ahead of the tasks and in their process, and names it.
    missing_packages: the Debian packages that these options need and this machine lacks.
    path_options: which of these options name a local path. The API refuses one outside the allowed paths.
    """

    def declare(function: Callable[[Task], Any]) -> Engine:
        cuts = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        return Engine(
            name=name,
            function=function,
            takes=(takes,) if isinstance(takes, str) else tuple(takes),
            gives=gives,
            kind="chunk" if cuts else kind,
            options=options,
            version=version,
            per_chunk=per_chunk,
            cache=cache and not cuts,
            uses_metadata=uses_metadata,
            concurrency=concurrency,
            timeout=timeout,
            attempts=attempts,
            prepare=prepare,
            missing_packages=missing_packages,
            path_options=path_options,
        )

    return declare
