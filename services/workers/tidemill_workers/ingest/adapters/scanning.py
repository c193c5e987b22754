"""Finds the regular files below a folder."""

import os
import stat
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

import structlog

from tidemill import SetupError, SourceContext
from tidemill_common.patterns import Glob

# A subfolder that holds a file of this name is left out.
IGNORE_MARK = ".tidemillignore"
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".opdownload", ".tmp", ".temp")
_LEFT_OUT_ENDINGS = (*_UNFINISHED, ".aria2", ".ytdl", ".!qb", ".!ut", "~")
_HOUSEKEEPING = frozenset(
    {
        "thumbs.db",
        "desktop.ini",
        "lost+found",
        "@eadir",
        "__macosx",
        "$recycle.bin",
        "system volume information",
    }
)
# A listing is remembered as this many digests, so that one new file has few others listed with it.
SHARDS = 256

log = structlog.get_logger()


class Stamp(NamedTuple):
    """What changes when a file does. A copy may set `modified` to any time, but not `changed`."""

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @property
    def version(self) -> str:
        return f"{self.size}-{self.modified}"


@dataclass
class Scan:
    """`files` is by path from the root, which is "" if the root is itself a file."""

    files: dict[str, Stamp] = field(default_factory=dict)
    errors: list[OSError] = field(default_factory=list)


def printable(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def date_of(seconds: float) -> datetime | None:
    try:
        return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError):
        return None


def shard_of(path: str) -> int:
    return crc32(path.encode(errors="surrogatepass")) % SHARDS


def digests_of(files: dict[str, Stamp]) -> list[str]:
    """For each shard, a digest of its files' paths and versions."""
    digests = [blake2b(digest_size=12) for _ in range(SHARDS)]
    for path, stamp in files.items():
        digests[shard_of(path)].update(f"{path}\0{stamp.version}\0".encode(errors="surrogatepass"))
    return [digest.hexdigest() for digest in digests]


def scan(root: str, glob: Glob | None, context: SourceContext) -> Scan:
    status = os.stat(root)
    if stat.S_ISREG(status.st_mode):
        return Scan({"": Stamp.of(status)} if not glob or glob.matches(os.path.basename(root)) else {})
    found = Scan()
    visited = set()
    # Linked folders wait at the far end, so that a folder with two names is listed under its own.
    folders = deque([(root, "")])
    while folders:
        folder, prefix = folders.pop()
        if folder in visited:
            continue
        visited.add(folder)
        try:
            with os.scandir(folder) as listing:
                children = sorted(listing, key=lambda child: child.name)
        except OSError as error:
            if not prefix or not isinstance(error, FileNotFoundError):
                found.errors.append(error)
            continue
        if prefix and any(child.name == IGNORE_MARK for child in children):
            continue
        for child in children:
            if is_left_out(child.name):
                continue
            path = prefix + child.name
            try:
                if child.is_dir(follow_symlinks=False):
                    folders.append((child.path, f"{path}/"))
                elif child.is_symlink() and not (target := _link_target(child.path, root, context)):
                    continue
                elif child.is_dir():
                    folders.appendleft((target, f"{path}/"))
                elif child.is_file() and (not glob or glob.matches(path)):
                    found.files[path] = Stamp.of(child.stat())
            except FileNotFoundError:
                continue
            except OSError as error:
                found.errors.append(error)
    return found


def is_left_out(name: str) -> bool:
    name = name.lower()
    return name.startswith((".", "~$")) or name.endswith(_LEFT_OUT_ENDINGS) or name in _HOUSEKEEPING


def _link_target(link: str, root: str, context: SourceContext) -> str:
    """Where a link leads. Empty if that is nowhere, out of bounds, or back above the root."""
    try:
        target = str(context.check_path(link))
    except SetupError as refusal:
        log.warning("folder.link_skipped", reason=str(refusal))
        return ""
    return target if os.path.exists(target) and not root.startswith(os.path.join(target, "")) else ""
