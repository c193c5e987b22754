"""A read that nobody waits for ends on the database too."""

import asyncio
import threading
from types import SimpleNamespace

from tests.support.databases import session_on
from tidemill_common.tables.sessions import open_session

pytest_plugins = ["tests.support.databases"]

ENDLESS = "SELECT count(*) AS n FROM n a, n b, n c, n d WHERE a.i + b.i + c.i + d.i = 5"


async def test_a_cancelled_read_ends_its_statement(any_database):
    def read(session):
        [table] = session.tables()
        began.set()
        try:
            session.read(table).read_all()
        finally:
            ended.set()

    async def refresh():
        source = SimpleNamespace(session=lambda: session_on(any_database, query=ENDLESS))
        async with open_session(source) as session:
            await session.call(read)

    began, ended = threading.Event(), threading.Event()
    rows = ", ".join(f"({i})" for i in range(300))
    any_database.execute("CREATE TABLE n (i integer)", f"INSERT INTO n VALUES {rows}")
    task = asyncio.create_task(refresh())
    assert await asyncio.to_thread(began.wait, 20)
    assert not await asyncio.to_thread(ended.wait, 0.2)
    task.cancel()
    assert await asyncio.to_thread(ended.wait, 20)
