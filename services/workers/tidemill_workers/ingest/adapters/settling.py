"""Holds back the files that may still be being written."""

import asyncio
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Container
from datetime import timedelta
from typing import Annotated, TypeVar

from pydantic import Field

from tidemill_common.durations import Duration

# A listing waits this long at most for files to settle. The others are left to a later run.
MAX_WAIT_SECONDS = 10
DEFAULT_SETTLE = timedelta(seconds=2)

Settle = Annotated[Duration, Field(description="How long a file must hold still. PT0S turns it off.")]
Found = TypeVar("Found")


def time_to_settle(changed_at: float, settle: timedelta) -> float:
    # Never more than `settle`: a file server's clock may be ahead.
    return settle.total_seconds() + min(0, changed_at - time.time())


async def with_settled(
    files: AsyncIterable[tuple[Found, float]],
    settle: timedelta,
    unchanged: Callable[[list[Found]], Awaitable[Container[Found]]],
) -> AsyncIterator[tuple[Found, bool]]:
    """Turns each file's time of change into whether it has held still. Young files come last, after a wait."""
    young, ready_at = [], 0.0
    async for file, changed_at in files:
        remaining = time_to_settle(changed_at, settle)
        if 0 < remaining <= MAX_WAIT_SECONDS:
            young.append(file)
            ready_at = max(ready_at, time.monotonic() + remaining)
        else:
            yield file, remaining <= 0
    if young:
        await asyncio.sleep(ready_at - time.monotonic())
        still = await unchanged(young)
        for file in young:
            yield file, file in still
