"""A scratch folder, which the next process to make one removes if this one is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch_root(home: Path) -> Iterator[str]:
    # In the home, so that a download becomes a blob by a rename.
    parent = home / "scratch"
    parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # Or a process beside us could find our folder before it is locked.
        with _locked(parent, fcntl.LOCK_EX):
            for other in parent.iterdir():
                with suppress(OSError), _locked(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(other)
            root = tempfile.mkdtemp(dir=parent)
            stack.enter_context(_locked(Path(root), fcntl.LOCK_EX))
        stack.callback(shutil.rmtree, root, ignore_errors=True)
        yield root


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
