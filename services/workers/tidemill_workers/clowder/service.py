"""A worker's side of Clowder: it registers extractors, and keeps a lane for each."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import structlog

from tidemill_common.backend import Backend
from tidemill_common.broker.base import queue_name
from tidemill_common.broker.extractors import ExtractorLink
from tidemill_common.clowder.address import facade_url
from tidemill_common.clowder.extractors import EXTRACTORS_CHANGED, registered_extractors
from tidemill_common.clowder.heartbeats import register
from tidemill_common.database.connections import outlast_outages
from tidemill_common.errors import Unavailable
from tidemill_common.loops import background, repeat
from tidemill_workers.clowder.lane import ExtractorLane
from tidemill_workers.clowder.replies import read_reply
from tidemill_workers.clowder.runner import ExtractorRunner, Inboxes
from tidemill_workers.clowder.waiting import show_state

log = structlog.get_logger()

_LOOK_SECONDS = 2
# An extractor's first heartbeat comes just before it listens.
_SOON_SECONDS = 0.2


class Extractors:
    def __init__(
        self,
        backend: Backend,
        broker_url: str,
        cluster: str | None,
        add_lane: Callable[[str, ExtractorRunner], ExtractorLane],
    ) -> None:
        self._backend = backend
        self._cluster = cluster
        self._add_lane = add_lane
        self._link = ExtractorLink(broker_url, self._on_heartbeat, self._on_reply)
        self._inboxes: Inboxes = {}
        self._lanes: dict[str, ExtractorLane] = {}
        self._claiming = AsyncExitStack()
        self._is_outdated = True
        self._wake = asyncio.Event()

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """For as long as tasks run, which is longer than they are claimed."""
        try:
            with suppress(Unavailable):
                await self._link.connect()
            yield
        finally:
            await self._link.close()

    @asynccontextmanager
    async def claiming(self) -> AsyncIterator[None]:
        self._backend.signals.subscribe(EXTRACTORS_CHANGED, self._on_change)
        try:
            async with self._claiming, background(repeat("extractors.watch", self._look, self._wake)):
                yield
        finally:
            self._backend.signals.unsubscribe(EXTRACTORS_CHANGED, self._on_change)

    def _on_change(self) -> None:
        self._is_outdated = True
        self._wake.set()

    def _on_reply(self, body: bytes, correlation_id: str | None) -> None:
        if (reply := read_reply(body, correlation_id)) and reply.job_id in self._inboxes:
            self._inboxes[reply.job_id].put_nowait(reply)

    async def _on_heartbeat(self, body: bytes) -> None:
        try:
            name = await outlast_outages(partial(register, self._backend, body))
            await self._follow_declaration(name)
        except Exception as error:
            log.warning("extractor.heartbeat_refused", error=f"{type(error).__name__}: {error}")

    async def _follow_declaration(self, name: str) -> None:
        behind = """SELECT true FROM extractors WHERE name = $1 AND enabled_by IS NOT NULL
                    AND followed IS DISTINCT FROM (info -> 'process')::jsonb"""
        if await self._backend.database.pool.fetchval(behind, name):
            # It brings SQLAlchemy with it.
            from tidemill_common.clowder.enabling import change_extractor

            await change_extractor(self._backend, name)

    async def _look(self) -> float:
        if changed := self._is_outdated:
            self._is_outdated = False
            try:
                await self._load()
            except Exception:
                self._is_outdated = True
                raise
        try:
            if not self._link.reply_queue:
                await self._link.connect()
            counts = {
                name: await self._link.consumers(lane.runner.extractor.queue)
                for name, lane in self._lanes.items()
            }
        except Unavailable as error:
            await self._link.close()
            await self._apply(dict.fromkeys(self._lanes, 0), str(error))
        else:
            await self._apply(counts, None)
        return _SOON_SECONDS if changed else _LOOK_SECONDS

    async def _load(self) -> None:
        for name, extractor in (await registered_extractors(self._backend.database)).items():
            if name in self._lanes:
                self._lanes[name].runner.extractor = extractor
            elif name not in self._backend.registry.engines:
                runner = ExtractorRunner(extractor, self._backend, self._link, self._inboxes)
                lane = self._lanes[name] = self._add_lane(
                    queue_name("cognition", name, self._cluster), runner
                )
                await self._claiming.enter_async_context(background(lane.claim_forever()))

    async def _apply(self, counts: dict[str, int], trouble: str | None) -> None:
        if not counts:
            return
        if not await facade_url(self._backend):
            trouble = "No API has run yet, and extractors need one. Start `tidemill serve api`."
        for name, count in counts.items():
            self._lanes[name].resize(0 if trouble else count)
        await show_state(self._backend.database, self._cluster, counts, trouble)
