"""Finds the record that a statement fails on, which DuckDB's errors do not say."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tidemill import BadInput, SetupError, TidemillError
from tidemill_workers.tables.sandbox import Sandbox
from tidemill_workers.transform.states import State

SEARCH_SECONDS = 30


@contextmanager
def failing_as(step: str) -> Iterator[None]:
    try:
        yield
    except TidemillError as error:
        raise located(error, step) from None


def located(error: TidemillError, step: str, records: str = "") -> TidemillError:
    kind = next(kind for kind in (BadInput, SetupError, TidemillError) if isinstance(error, kind))
    return kind(f"{step}{records and f', at {records}'}: {error}")


@contextmanager
def searching(sandbox: Sandbox) -> Iterator[None]:
    """A search that runs out of time or meets another failure ends quietly, with what it has found."""
    timer = threading.Timer(SEARCH_SECONDS, sandbox.interrupt)
    timer.start()
    try:
        with suppress(TidemillError):
            yield
    finally:
        timer.cancel()


def failure_of(sandbox: Sandbox, sql: str) -> BadInput | None:
    try:
        for _ in sandbox.select(sql):
            pass
    except BadInput as error:
        return error
    return None


def isolate(sandbox: Sandbox, sql: str, state: State) -> tuple[int, BadInput] | None:
    """The place of a row that is enough to make the statement fail. The table is left narrowed to it."""

    def failure_on(rows: range) -> BadInput | None:
        sandbox.narrow(state.table, rows)
        return failure_of(sandbox, sql)

    rows = range(state.rows)
    if not failure_on(range(0)):
        while len(rows) > 1:
            first, second = rows[: len(rows) // 2], rows[len(rows) // 2 :]
            rows = first if failure_on(first) else second
        if error := failure_on(rows):
            return rows.start, error
    sandbox.narrow(state.table, None)
    return None
