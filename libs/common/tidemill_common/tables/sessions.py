"""A source's blocking session, for async callers."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, asynccontextmanager
from typing import Any, TypeVar

from tidemill.tables import TableSession, TableSource

Result = TypeVar("Result")

_INTERRUPT_SECONDS = 2


class Session:
    """All its work is done in one thread, as some drivers demand. `stop` is set once nobody waits for it."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._thread = ThreadPoolExecutor(1, "tables")
        self._stack = ExitStack()
        self._session: TableSession | None = None
        self._last_call: Future[Any] | None = None

    async def open(self, source: TableSource) -> None:
        def enter() -> None:
            self._session = self._stack.enter_context(source.session())

        await asyncio.wrap_future(self._thread.submit(enter))

    async def call(self, work: Callable[[TableSession], Result]) -> Result:
        assert self._session
        self._last_call = self._thread.submit(work, self._session)
        result: Result = await asyncio.wrap_future(self._last_call)
        return result

    def close(self, *, in_mid_call: bool) -> asyncio.Future[None]:
        self.stop.set()
        if in_mid_call and (interrupt := getattr(self._session, "interrupt", None)):
            threading.Thread(target=_until_ended, args=(interrupt, self._last_call), daemon=True).start()
        closed = asyncio.wrap_future(self._thread.submit(self._stack.close))
        self._thread.shutdown(wait=False)
        return closed


def _until_ended(interrupt: Callable[[], None], call: Future[Any] | None) -> None:
    """An interruption that falls between two statements stops neither."""
    while call and not call.done():
        interrupt()
        wait([call], _INTERRUPT_SECONDS)


@asynccontextmanager
async def open_session(source: TableSource) -> AsyncIterator[Session]:
    session = Session()
    try:
        await session.open(source)
        yield session
    except BaseException as error:
        # Not waited for: a cancelled call may go on until its server answers.
        closed = session.close(in_mid_call=isinstance(error, asyncio.CancelledError))
        closed.add_done_callback(lambda future: future.cancelled() or future.exception())
        raise
    await session.close(in_mid_call=False)
