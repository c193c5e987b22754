"""The sources that a worker has open: one for each run, so that its downloads share connections."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from tidemill.adapters import Source
from tidemill.streams import LiveSource
from tidemill.tables import TableSource
from tidemill_common.access.guard import Guard
from tidemill_common.backend import Backend
from tidemill_common.jobs.intake import Intake
from tidemill_common.tasks.pinned import PinnedRun

_LINGER_SECONDS = 5


@dataclass(frozen=True)
class LocalJob:
    """The job that `tidemill run` works on, and the source that its file names."""

    id: int
    source: dict[str, Any]


@dataclass
class OpenSource:
    intake: Intake
    source: Source | LiveSource | TableSource
    guard: Guard
    users: int = 0
    last_used: float = 0

    @property
    def listed_source(self) -> Source:
        return cast(Source, self.source)

    @property
    def live_source(self) -> LiveSource:
        return cast(LiveSource, self.source)


class OpenSources:
    def __init__(self, backend: Backend, local_job: LocalJob | None) -> None:
        self._backend = backend
        self._local_job = local_job
        self._by_run: dict[int, OpenSource] = {}

    @contextmanager
    def use(self, run: PinnedRun) -> Iterator[OpenSource]:
        opened = self._by_run.get(run.id) or self._open(run)
        opened.users += 1
        try:
            yield opened
        finally:
            opened.users -= 1
            opened.last_used = time.monotonic()

    async def close_idle(self, *, everything: bool) -> None:
        for run_id, opened in list(self._by_run.items()):
            if everything or (not opened.users and time.monotonic() - opened.last_used > _LINGER_SECONDS):
                await self._by_run.pop(run_id).guard.close()

    def is_local(self, run: PinnedRun, intake: Intake) -> bool:
        # `tidemill run` may find a scheduled run of its job ahead of its own, and must be able to finish it.
        return run.local or (self._local_job is not None and self._local_job.source == intake.source)

    def _open(self, run: PinnedRun) -> OpenSource:
        backend = self._backend
        intake = Intake.decrypt(backend.vault, run.intake)
        local = self.is_local(run, intake)
        self._by_run[run.id] = OpenSource(
            intake, *intake.open(backend.registry, backend.settings, local=local)
        )
        return self._by_run[run.id]
