"""A scan is stored whole or not at all, once, and never over a later one."""

import asyncio
import threading

import pytest

from tests.support.waiting import wait_until
from tidemill import TidemillError
from tidemill_scheduler.service import run_sweeper
from tidemill_workers.ingest import scanner


@pytest.fixture
def after_first(monkeypatch):
    """Does something once, just after the real function has returned."""

    def patch(owner, name, then):
        real, calls = getattr(owner, name), []

        async def wrapped(*arguments):
            result = await real(*arguments)
            calls.append(result)
            if len(calls) == 1:
                await asyncio.to_thread(then)
            return result

        monkeypatch.setattr(owner, name, wrapped)

    return patch


def die():
    raise TidemillError("The worker died.")


@pytest.mark.parametrize(
    "step", [(scanner, "store_scan"), (scanner.Scanner, "_scan")], ids=["before", "after"]
)
def test_an_attempt_that_ends_before_or_after_its_commit_leaves_one_scan(scanning, after_first, step):
    after_first(*step, die)
    with scanning.api.enter(run_sweeper(scanning.api.backend)):
        run = scanning.run(scanning.job(source=scanning.database()))
    assert scanning.client.tasks(run["id"])[0]["attempt"] == 2
    assert run["note"] == "Found 2 tables (2 rows): 2 appeared."
    assert (list(scanning.changes(run)), scanning.events()) == (["old", "orders"], ["scan.changed"])


def test_a_run_that_is_cancelled_while_it_stores_leaves_nothing(scanning, after_first):
    client, cancelled = scanning.client, threading.Event()
    after_first(scanner, "store_scan", lambda: (client.cancel_run(client.runs()[0]["id"]), cancelled.set()))
    job = scanning.job(source=scanning.database())
    run = scanning.run(job, "cancelled")
    wait_until(cancelled.is_set)
    retried = client.retry_run(run["id"], wait=True)
    assert [(scan["run_id"], scan["appeared"]) for scan in client.scans()] == [(retried["id"], 2)]


def test_a_slow_scan_does_not_undo_one_that_began_later(scanning, after_first):
    client, source = scanning.client, scanning.store(scanning.database())

    def overtake():
        scanning.database("CREATE TABLE new (y text)")
        client.scan_source(source, wait=True)

    after_first(scanner.Scanner, "_list", overtake)
    assert (
        scanning.run(scanning.job(source="shop"))["note"] == "Found 3 tables (2 rows): nothing has changed."
    )
    assert [each["name"] for each in client.source_catalog(source)] == ["new", "old", "orders"]


def test_a_source_that_is_deleted_in_mid_scan_leaves_nothing(scanning, after_first):
    source = scanning.store(scanning.database())
    after_first(scanner.Scanner, "_list", lambda: scanning.client.delete_source(source))
    assert "was deleted" in scanning.client.scan_source(source, wait=True)["error"]
    assert not scanning.count("scan_entries")
