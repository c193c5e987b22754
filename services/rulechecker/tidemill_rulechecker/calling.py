"""Python rules, each job's in a task of its own, so that a slow one holds up no other."""

import asyncio

import structlog

from tidemill_common.backend import Backend
from tidemill_common.loops import repeat
from tidemill_common.rules import calls
from tidemill_common.rules.child import Children
from tidemill_common.rules.index import RuleIndex
from tidemill_common.rules.rule import Rule
from tidemill_common.rules.sitting import Sitting

log = structlog.get_logger()

_LONGEST_REST = 10.0


class Caller:
    def __init__(self, backend: Backend, index: RuleIndex) -> None:
        self._backend = backend
        self._index = index
        self._children = Children(backend.registry)
        self._going: dict[int, asyncio.Task[None]] = {}
        self.wake = asyncio.Event()

    async def call_forever(self) -> None:
        try:
            await repeat("rules.call", self._start_due, self.wake)
        finally:
            going = list(self._going.values())
            for task in going:
                task.cancel()
            await asyncio.gather(*going, return_exceptions=True)

    async def _start_due(self) -> float:
        idle = {
            job_id: rule
            for job_id, rule in self._index.rules.items()
            if rule.when.rule and not rule.rests and job_id not in self._going
        }
        if not idle:
            return _LONGEST_REST
        rest = _LONGEST_REST
        async with self._backend.database.connection() as connection:
            rows = await connection.fetch(
                """SELECT job.id, extract(epoch FROM min - clock_timestamp())::float FROM unnest($1::bigint[]) job (id),
                   LATERAL (SELECT min(call_at) FROM groups WHERE job_id = job.id) first WHERE min IS NOT NULL""",
                list(idle),
            )
        for job_id, due_in in rows:
            if due_in <= 0:
                self._going[job_id] = asyncio.create_task(self._call(idle[job_id]))
            else:
                rest = min(rest, due_in)
        return rest

    async def _call(self, rule: Rule) -> None:
        backend = self._backend
        try:
            if made := await calls.make_calls(backend.database, self._children, rule):
                async with backend.database.transaction() as connection:
                    sitting = await Sitting.begin(connection, backend.pinned_runs, self._index)
                    # After a pause or an edit, the answers are to a question that no longer stands.
                    if self._index.rules.get(rule.job_id) is rule:
                        await calls.store_answers(sitting, made)
                        await sitting.close(sitting.now)
                backend.broker.hint(sitting.queues)
        except Exception as error:
            log.warning(
                "loop.failed", loop="rules.call", job_id=rule.job_id, error=f"{type(error).__name__}: {error}"
            )
            await asyncio.sleep(1)
        finally:
            del self._going[rule.job_id]
            self.wake.set()
