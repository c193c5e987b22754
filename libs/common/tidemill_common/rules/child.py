"""Calling a Python rule, in a process of its own so that it can hang or crash alone."""

import inspect
import signal
import time
from collections import defaultdict

import anyio
import orjson
from anyio import to_process

from tidemill import Check, SetupError, TidemillError
from tidemill_common.failures import as_tidemill_error
from tidemill_common.plugins import Registry, load_plugins

MAX_PROGRESS_BYTES = 1 << 20
_IMPORT_SECONDS = 120
_PROCESSES_PER_RULE = 2


class Hung(TidemillError):
    pass


class Children:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._limiters = defaultdict[str, anyio.CapacityLimiter](
            lambda: anyio.CapacityLimiter(_PROCESSES_PER_RULE)
        )

    async def ask(self, name: str, check: Check) -> Check:
        """The check as the rule has left it."""
        if not (rule := self._registry.rules.get(name)):
            raise SetupError(f"This process has no rule {name!r}. Add its plugin to TIDEMILL_PLUGINS.")
        async with self._limiters[name]:
            began = time.monotonic()
            try:
                with anyio.fail_after(rule.timeout + _IMPORT_SECONDS):
                    answer = await to_process.run_sync(
                        _call,
                        self._registry.rule_origins[name],
                        name,
                        check,
                        cancellable=True,
                        limiter=anyio.CapacityLimiter(1),
                    )
            except (anyio.BrokenWorkerProcess, TimeoutError):
                if time.monotonic() - began >= rule.timeout:
                    raise Hung(f"The rule timed out after {rule.timeout:g} s.") from None
                raise Hung("The rule's process died.") from None
        if isinstance(answer, TidemillError):
            raise answer
        return answer


def _call(origin: str, name: str, check: Check) -> Check | TidemillError:
    try:
        rule = load_plugins([origin]).rules[name]
        # The signal ends the process, even one whose parent has died.
        signal.setitimer(signal.ITIMER_REAL, rule.timeout)
        if inspect.iscoroutine(returned := rule(check)):
            anyio.run(lambda: returned)
        if len(progress := orjson.dumps(check.progress)) > MAX_PROGRESS_BYTES:
            raise SetupError(f"The rule's progress is over the limit of {MAX_PROGRESS_BYTES >> 20} MiB.")
        check.progress, check.missing = orjson.loads(progress), [str(need) for need in check.missing]
    except (Exception, SystemExit) as error:
        return as_tidemill_error(error)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return check
