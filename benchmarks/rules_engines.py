"""Engines that say when they were started."""

import time

from tidemill import Task, engine


@engine("clock")
def clock(task: Task) -> dict[str, object]:
    return {"started": time.time(), "key": task.item, "inputs": len(task.inputs)}


@engine("async-clock")
async def async_clock(task: Task) -> object:
    return clock(task)
