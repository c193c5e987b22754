"""`@rule`, and what a Python rule is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True, slots=True, eq=False)
class Member:
    """A file, dataset or metadata record that has been gathered under the key."""

    kind: Literal["file", "dataset", "metadata"]
    id: str
    name: str
    # These two are of the file, or of the one that a record is on.
    media_type: str
    size: int
    dataset: dict[str, Any] | None
    metadata: dict[str, Any]
    # It has come since the rule last answered for this key.
    new: bool


class Decision(NamedTuple):
    members: list[tuple[str | None, Member]]
    pipelines: list[str] | None
    name: str | None


@dataclass(slots=True)
class Check:
    """One key's members, oldest first. `progress` is JSON that is stored together with what the rule fires."""

    key: str
    members: list[Member]
    progress: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    # What the group is shown to wait for.
    missing: list[str] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list, repr=False)

    def files(self, type: str = "*", name: str = "*") -> list[Member]:
        """The files whose media type and name match these globs, in any letter case."""
        return [
            member
            for member in self.members
            if member.kind == "file"
            and fnmatchcase(member.media_type, type.lower())
            and fnmatchcase(member.name.rpartition("/")[2].lower(), name.lower())
        ]

    def require(self, **needs: str) -> dict[str, Member] | None:
        """The newest file for each need, or None while some are missing. A glob with a slash is a media type."""
        found = {
            need: self.files(type=glob) if "/" in glob else self.files(name=glob)
            for need, glob in needs.items()
        }
        lacking = [need for need, files in found.items() if not files]
        self.missing += lacking
        return None if lacking else {need: files[-1] for need, files in found.items()}

    def fire(
        self,
        members: Iterable[Member] | Mapping[str, Member | Iterable[Member]],
        *,
        pipelines: str | Iterable[str] | None = None,
        name: str | None = None,
    ) -> None:
        """Start a run on these members, given by need or as a list. The same call never fires twice for a key.

        pipelines: which of the job's `pipelines`. Default: all.
        name: of the dataset for its results. Default: the key.
        """
        chosen: list[tuple[str | None, Member]] = []
        for need, some in members.items() if isinstance(members, Mapping) else [(None, members)]:
            chosen += [(need, member) for member in ([some] if isinstance(some, Member) else some)]
        if not chosen or not {member for _, member in chosen} <= set(self.members):
            raise ValueError("fire() takes one or more of check.members.")
        names = [pipelines] if isinstance(pipelines, str) else pipelines
        self.decisions.append(Decision(chosen, None if names is None else sorted(names), name))


@dataclass(frozen=True)
class Rule:
    name: str
    function: Callable[[Check], object]
    timeout: float

    def __call__(self, check: Check) -> object:
        return self.function(check)


def rule(name: str, *, timeout: float = 30) -> Callable[[Callable[[Check], object]], Rule]:
    """Declare a rule, which a job names as `when.rule`. It is called in a child process when a key's members change.

    It may be called more than once for one change, so it should only decide: one answer alone counts.
    """
    return lambda function: Rule(name, function, timeout)
