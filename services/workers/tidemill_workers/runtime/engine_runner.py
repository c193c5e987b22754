"""An engine's tasks: gather the inputs, ask the cache, run it, and pass its chunks on as they come."""

import asyncio
import hashlib
import os
from collections import deque
from contextlib import suppress
from functools import partial

import orjson

from tidemill import Chunk, Engine, Model, SetupError, TidemillError
from tidemill.engines import Options
from tidemill_common.backend import Backend
from tidemill_common.blobs.blobs import StoredFile
from tidemill_common.tasks.inputs import input_files, input_steps, is_unloaded, reads_chunk
from tidemill_common.tasks.leases import Cause, Lease, Member, Output, StoredChunk
from tidemill_common.tasks.reports import Cut, Done, Report
from tidemill_workers.output_writer.results import results_to_store
from tidemill_workers.output_writer.tables import publish_tables
from tidemill_workers.runtime.additions import store_additions
from tidemill_workers.runtime.attempt import Attempt
from tidemill_workers.runtime.hosts import ChildPool, Host, LoopHost
from tidemill_workers.runtime.invocation import InputOrder, MemberOrder, Order
from tidemill_workers.runtime.ledger import Ledger

_ASYNC_CONCURRENCY = 64
_ISOLATED_CONCURRENCY = 8
_CUTS_AHEAD = 1000
_PREPARE_SECONDS = 3600


class EngineRunner:
    def __init__(self, engine: Engine, backend: Backend, ledger: Ledger) -> None:
        self._engine = engine
        self._backend = backend
        self._ledger = ledger
        self._loop_host = LoopHost(engine, backend.blobs.store) if engine.is_async else None
        usual = _ASYNC_CONCURRENCY if self._loop_host else len(os.sched_getaffinity(0))
        self.concurrency = engine.concurrency or usual
        self._children = ChildPool(
            engine,
            backend.registry.origins[engine.name],
            backend.blobs.url,
            min(self.concurrency, _ISOLATED_CONCURRENCY) if self._loop_host else self.concurrency,
        )

    def attempts(self, lease: Lease) -> int:
        return lease.run.plan.by_name[lease.node].attempts

    async def run(self, attempt: Attempt) -> Report:
        lease = attempt.lease
        if lease.run.options_error:
            raise SetupError(lease.run.options_error)
        order = await self._order(attempt)
        timeout = lease.run.plan.by_name[lease.node].timeout
        # A task that lost a lease may be what killed its worker. In a child, it can take no other with it.
        if self._loop_host and (not lease.losses or self._engine.kind == "output-writer"):
            return await attempt.within(timeout, self._run_on(self._loop_host, attempt, order))
        async with self._children.borrow() as child:
            # A model's first download does not count against the task's own time.
            await attempt.within(max(timeout, _PREPARE_SECONDS), child.prepare(order.options))
            return await attempt.within(timeout, self._run_on(child, attempt, order))

    async def warm(self, options: Options) -> None:
        """Start a child and load the model while the item is still on its way. The task reports any error."""
        if not self._loop_host and self._children.is_empty:
            with suppress(TidemillError, TimeoutError):
                async with asyncio.timeout(_PREPARE_SECONDS), self._children.borrow() as child:
                    await child.prepare(orjson.dumps(options))

    async def tidy(self, *, closing: bool) -> None:
        self._children.retire(everything=closing)

    async def _order(self, attempt: Attempt) -> Order:
        lease = attempt.lease
        item, plan = lease.item, lease.run.plan
        assert item
        node, files, steps = plan.by_name[lease.node], input_files(lease), input_steps(lease)
        if any(is_unloaded(file) for file in files) or any(step not in item.outputs for step in steps):
            await self._ledger.inputs.submit(lease)
        inputs = [self._input(file, item.cause) for file in files]
        inputs += [
            InputOrder(step[0], plan.by_name[step[0]].gives, None, item.outputs[step].content)
            for step in steps
        ]
        if lease.chunk and not lease.chunk.file and reads_chunk(lease):
            cutter = plan.by_name[node.after[0]]
            inputs.append(InputOrder(cutter.name, cutter.gives, None, orjson.dumps(lease.chunk.data)))
        metadata = item.metadata if self._engine.uses_metadata else b"{}"
        options = orjson.dumps(node.options)
        # A cached result must not depend on which event it was.
        event = item.cause.event if item.cause and not self._engine.cache else None
        return Order(
            inputs, metadata, options, attempt.scratch_path, item.name, node.name, lease.attempt, event
        )

    def _input(self, file: StoredFile, cause: Cause | None) -> InputOrder:
        if not (cause and isinstance(file, Member)):
            return InputOrder(file.name, file.media_type, file.digest, file.content)
        dataset = dict(cause.datasets.get(str(file.dataset_id), {}))
        metadata = dataset.pop("metadata", {}) | file.metadata
        member = MemberOrder(
            file.need,
            dataset or None,
            str(file.file_id) if file.file_id else None,
            metadata if self._engine.uses_metadata else {},
            file.data,
        )
        content = file.content if file.digest else orjson.dumps(file.data)
        return InputOrder(file.name, file.media_type, file.digest or None, content, member)

    async def _run_on(self, host: Host, attempt: Attempt, order: Order) -> Done:
        engine, lease = self._engine, attempt.lease
        model = await host.prepare(order.options)
        made_by = orjson.dumps({"engine_version": engine.version, "model": model})
        key = cache_key(engine, model, order) if engine.cache else None
        if key and (cached := await self._ledger.cache.submit(key)):
            return Done(lease, Output(cached, made_by), cached=True)
        cuts = _Cuts()
        outcome = await host.run(order, partial(self._pass_on, attempt, cuts))
        # The count is sealed only once every chunk is committed.
        while cuts.uncommitted:
            await cuts.uncommitted.popleft()
        if outcome.files or outcome.metadata or outcome.tables:
            # Not cached, since the cache keeps no blobs.
            files, additions = await store_additions(self._backend.blobs, outcome, attempt.scratch)
            return Done(lease, Output(outcome.content, made_by, additions), files=files)
        results = results_to_store(lease, outcome.content) if engine.kind == "output-writer" else []
        for result in results:
            if result.output.additions:
                await publish_tables(self._backend, self._ledger, attempt, result)
        return Done(lease, Output(outcome.content, made_by), cache_key=key, results=results)

    async def _pass_on(self, attempt: Attempt, cuts: "_Cuts", chunk: Chunk) -> None:
        file = await self._backend.blobs.put(chunk.file, attempt.scratch) if chunk.file else None
        cut = Cut(attempt.lease, cuts.count, StoredChunk(chunk.start, chunk.end, file, chunk.data))
        cuts.count += 1
        cuts.uncommitted.append(self._ledger.reports.submit(cut))
        if len(cuts.uncommitted) > _CUTS_AHEAD:
            await cuts.uncommitted.popleft()


class _Cuts:
    __slots__ = ("count", "uncommitted")

    def __init__(self) -> None:
        self.count = 0
        self.uncommitted: deque[asyncio.Future[None]] = deque()


def cache_key(engine: Engine, model: Model | None, order: Order) -> bytes:
    inputs = [
        (each.name, each.media_type, each.digest or hashlib.sha256(each.content or b"").hexdigest())
        for each in order.inputs
    ]
    decisive = (
        engine.name,
        engine.version,
        model,
        orjson.loads(order.options),
        orjson.loads(order.metadata),
        inputs,
        *((each.member.need, each.member.metadata, each.member.data) for each in order.inputs if each.member),
    )
    return hashlib.sha256(orjson.dumps(decisive, option=orjson.OPT_SORT_KEYS)).digest()
