"""Rules and files in bulk, and a stopwatch for the rulechecker."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import psycopg

from benchmarks import rules_engines
from benchmarks.stack import Servers, Services, services
from tidemill_common.blobs.blobs import StoredFile
from tidemill_common.catalog.adding import NewFile, add_files
from tidemill_common.catalog.places import find_datasets
from tidemill_common.database.connections import open_database
from tidemill_common.events.writing import Event, add_events
from tidemill_common.rules.listening import RULES_LOCK

DATASETS = 100
_FILES_AT_ONCE = 10_000


class Bench:
    def __init__(self, running: Services, database: psycopg.Connection[tuple[Any, ...]]) -> None:
        self.client = client = running.client
        self.database = database
        self._url = running.database_url
        self.datasets = [client.create_dataset(f"{number}", "/field")["id"] for number in range(DATASETS)]
        model = client.upload(client.create_dataset("model", "/model")["id"], b"reading", "model.dat")
        self._file = StoredFile("", model["media_type"], model["size"], model["digest"])

    def job(self, name: str, need: dict[str, Any], engine: str | None = "async-clock") -> dict[str, Any]:
        """All rules watch one folder. This one takes `<name>-<key>_<need>.dat`."""
        when = {
            "event": "file.added",
            "folder": "/field",
            "name": f"{name}-*",
            "key": ["folder", {"pattern": "^(.+)_"}],
            "need": {each: {"name": f"*_{each}*.dat"} | more for each, more in need.items()},
        }
        nodes = {"clock": {"engine": engine}, "save": {"engine": "output-writer", "after": ["clock"]}}
        return {"name": name, "when": when, "pipeline": {"nodes": nodes} if engine else None}

    def add(self, names: Iterable[str]) -> None:
        """Files and their events, by the code that stores an upload, since sending them is not what is measured."""
        asyncio.run(self._add(iter(names)))

    def seconds_to_check(self, names: Sequence[str]) -> float:
        """From letting the rulechecker at these files' events to its commit of the last."""
        self.catch_up()
        self.database.execute("SELECT pg_advisory_lock(%s, %s)", RULES_LOCK)
        self.add(names)
        last = self.value("SELECT max(id) FROM events")
        self.database.execute("CHECKPOINT")
        began = time.perf_counter()
        self.database.execute("SELECT pg_advisory_unlock(%s, %s)", RULES_LOCK)
        while not self.value("SELECT position FROM events WHERE id = %s", last):
            time.sleep(0.005)
        return time.perf_counter() - began

    def catch_up(self) -> None:
        while self.value("SELECT min(id) FROM events WHERE position IS NULL"):
            time.sleep(0.05)

    def groups(self) -> dict[tuple[str, int], int]:
        """How many groups there are of each status and number of stored members."""
        rows = self.database.execute(
            """SELECT status, size, count(*) FROM groups
               JOIN (SELECT group_id AS id, count(*) AS size FROM members GROUP BY 1) sizes USING (id)
               WHERE size = (SELECT sum(value::int) FROM json_each_text(state -> 'counts')) GROUP BY 1, 2"""
        )
        return {(status, size): count for status, size, count in rows}

    def value(self, query: str, *values: object) -> Any:
        [(found,)] = self.database.execute(query, values, prepare=False)
        return found

    async def _add(self, names: Iterator[str]) -> None:
        async with open_database(self._url) as database:
            while some := list(islice(names, _FILES_AT_ONCE)):
                async with database.transaction() as connection:
                    found = await find_datasets(connection, list(map(int, self.datasets)), lock=True)
                    datasets, events = list(found.values()), list[Event]()
                    files = [
                        NewFile(datasets[place % DATASETS], replace(self._file, name=name))
                        for place, name in enumerate(some)
                    ]
                    await add_files(connection, files, events)
                    await add_events(connection, events)


@contextmanager
def bench(on: Servers, workers: Sequence[Sequence[str]] = ()) -> Iterator[Bench]:
    with (
        services(on, workers, rules_engines.__file__) as running,
        psycopg.connect(running.database_url, autocommit=True) as database,
    ):
        yield Bench(running, database)
